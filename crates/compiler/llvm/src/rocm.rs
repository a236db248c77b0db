//! Finds what turns LLVM's output into a code object: AMD's device libraries, and lld.

use rukh_settings::{children, library_directories};
use std::path::{Path, PathBuf};

/// Where ROCm keeps them, below `ROCM_PATH`.
pub const DEVICE_LIBRARIES: &str = "amdgcn/bitcode";
pub const LINKER: &str = "llvm/bin/ld.lld";

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Missing {
    #[error("found no AMD device libraries (ocml.bc); install the package rocm-device-libs")]
    DeviceLibraries,
    #[error("found no ld.lld; install the package lld")]
    Linker,
}

/// Directories that software is installed under, the best first.
pub struct Prefixes(pub Vec<PathBuf>);

impl Prefixes {
    /// `rocm` comes first. Bazel may clear the environment, so the usual places do not depend on it.
    pub fn usual(rocm: Option<PathBuf>) -> Self {
        let bins = rukh_settings::paths("PATH").into_iter().filter(|bin| bin.is_absolute() && bin.ends_with("bin"));
        let fixed = ["/opt/rocm", "/usr", "/usr/local"].map(PathBuf::from);
        Self(rocm.into_iter().chain(fixed).chain(bins.filter_map(|bin| bin.parent().map(Path::to_owned))).collect())
    }

    /// The directory with `ocml.bc` and its kin.
    pub fn device_libraries(&self) -> Result<PathBuf, Missing> {
        let holding = |parent: PathBuf| Some(parent.join(DEVICE_LIBRARIES)).filter(|it| it.join("ocml.bc").is_file());
        let within = |prefix: &PathBuf| {
            let plain = [prefix.clone()].into_iter().chain(library_directories(prefix)).find_map(holding);
            // Newer packages put them among clang's own files.
            plain.or_else(|| {
                let debian = newest_first(&prefix.join("lib"), "llvm-").map(|llvm| llvm.join("lib/clang"));
                let clangs = ["lib/clang", "lib/llvm/lib/clang", "lib64/rocm/llvm/lib/clang"].map(|it| prefix.join(it));
                let mut versions = debian.chain(clangs).flat_map(|clang| newest_first(&clang, ""));
                versions.find_map(|version| holding(version.join("lib")).or_else(|| holding(version)))
            })
        };
        self.0.iter().find_map(within).ok_or(Missing::DeviceLibraries)
    }

    /// lld tells its job by its name, so this is a path that ends with `ld.lld`.
    pub fn linker(&self) -> Result<PathBuf, Missing> {
        let within = |prefix: &PathBuf| {
            let debian = newest_first(&prefix.join("lib"), "llvm-").map(|llvm| llvm.join("bin/ld.lld"));
            [prefix.join(LINKER)].into_iter().chain(debian).chain([prefix.join("bin/ld.lld")]).find(|it| it.is_file())
        };
        self.0.iter().find_map(within).ok_or(Missing::Linker)
    }
}

/// The children that are named by `stem` and a version.
pub fn newest_first(directory: &Path, stem: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let major = |path: &Path| path.file_name()?.to_str()?.strip_prefix(stem)?.split('.').next()?.parse::<u32>().ok();
    let mut found: Vec<_> = children(directory).filter_map(|path| Some((major(&path)?, path))).collect();
    found.sort();
    found.into_iter().rev().map(|(_, path)| path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_is_found_and_what_is_missing_is_named_by_its_package() {
        let root = tempfile::tempdir().unwrap();
        let prefixes = Prefixes(vec![root.path().to_owned()]);
        assert!(prefixes.linker().unwrap_err().to_string().ends_with("the package lld"));
        assert!(prefixes.device_libraries().unwrap_err().to_string().ends_with("the package rocm-device-libs"));

        let bitcode = "lib/llvm-17/lib/clang/17/amdgcn/bitcode";
        for file in ["lib/llvm-9/bin/ld.lld", "lib/llvm-17/bin/ld.lld", "bin/ld.lld", &format!("{bitcode}/ocml.bc")] {
            std::fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(file), "").unwrap();
        }
        assert_eq!(prefixes.linker().unwrap(), root.path().join("lib/llvm-17/bin/ld.lld"));
        assert_eq!(prefixes.device_libraries().unwrap(), root.path().join(bitcode));
    }
}
