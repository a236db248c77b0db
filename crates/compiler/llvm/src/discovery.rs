//! Finds the shared libraries of LLVM on this machine, without loading any.

use rukh_settings::{children, library_directories, variable};
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

const OLDEST: u32 = 15;
/// A Rust toolchain has a short linker script under a library's name.
const SMALLEST_LIBRARY: u64 = 1 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub enum NotFound {
    #[error(
        "found no libLLVM of version {OLDEST} or later; install your system's libllvm package, or set RUKH_LLVM to one"
    )]
    Anywhere,
    #[error("RUKH_LLVM is {0:?}, which is neither a libLLVM nor a directory with one")]
    Named(PathBuf),
}

/// The libraries to try, the best first. There is at least one.
#[derive(Clone, Debug)]
pub struct Llvm(pub(crate) Vec<PathBuf>);

impl Llvm {
    pub fn find() -> Result<Self, NotFound> {
        let (found, otherwise) = match rukh_settings::path(variable::LLVM) {
            Some(file) if file.is_file() => return Ok(Self(vec![std::path::absolute(&file).unwrap_or(file)])),
            Some(directory) => {
                (libraries_in(vec![directory.join("lib"), directory.clone()]), NotFound::Named(directory))
            }
            None => (libraries_in(usual_directories()), NotFound::Anywhere),
        };
        if found.is_empty() { Err(otherwise) } else { Ok(Self(found)) }
    }

    pub fn path(&self) -> &Path {
        &self.0[0]
    }
}

fn usual_directories() -> Vec<PathBuf> {
    let mut directories: Vec<_> = ["/usr", "/usr/local"].into_iter().flat_map(library_directories).collect();
    let rocm = rukh_settings::path("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into());
    directories.extend([rocm.join("llvm/lib"), rocm.join("lib/llvm/lib")]);

    // Asking rustc for its sysroot would take longer than most compiles.
    let rustc = rukh_settings::paths("PATH").into_iter().find(|bin| bin.is_absolute() && bin.join("rustc").exists());
    directories.extend(rustc.as_deref().and_then(Path::parent).map(|prefix| prefix.join("lib")));
    let beside_cargo = rustc.as_deref().and_then(|bin| bin.ancestors().nth(2)).map(|home| home.join(".rustup"));
    let rustups = [
        rukh_settings::path("RUSTUP_HOME"),
        rukh_settings::path("HOME").map(|home| home.join(".rustup")),
        beside_cargo,
    ];
    let toolchains = rustups.into_iter().flatten().flat_map(|rustup| children(&rustup.join("toolchains")));
    directories.extend(toolchains.map(|toolchain| toolchain.join("lib")));
    directories
}

fn libraries_in(directories: Vec<PathBuf>) -> Vec<PathBuf> {
    let files = directories.iter().flat_map(|directory| children(directory));
    let mut found: Vec<_> =
        files.filter_map(|path| Some((rank(path.file_name()?.to_str()?)?, path.canonicalize().ok()?))).collect();
    found.retain(|(_, path)| path.metadata().is_ok_and(|file| file.len() >= SMALLEST_LIBRARY));
    found.sort_by_key(|&(rank, _)| rank);
    found.dedup();
    found.into_iter().map(|(_, path)| path).collect()
}

/// The newest release comes first. A nightly toolchain's LLVM may be no release, so it comes after all that are.
fn rank(name: &str) -> Option<(bool, Reverse<u32>)> {
    let version =
        name.strip_prefix("libLLVM-").or_else(|| name.strip_prefix("libLLVM.so.")).filter(|_| name.contains(".so"))?;
    let major = version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().filter(|&major| major >= OLDEST)?;
    Some((name.contains("nightly"), Reverse(major)))
}
