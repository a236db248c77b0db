//! The system's HIP headers, and the compiler that goes with them.

use anyhow::{Context, Result, bail, ensure};
use rukh_llvm::rocm::{Prefixes, newest_first};
use rukh_llvm::tool;
use rukh_settings::{library_directories, paths};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

const VERSION_HEADER: &str = "include/hip/hip_version.h";
const PACKAGES: &str = "install the package hipcc (Debian, Ubuntu, Fedora), or rocm-hip-sdk from AMD";

pub struct Installation {
    prefixes: Prefixes,
    /// Where the headers are, or would be.
    pub root: PathBuf,
    /// `None` without headers.
    pub version: Option<String>,
}

fn joined(flag: &str, path: &Path) -> OsString {
    OsString::from_iter([flag.as_ref(), path.as_os_str()])
}

impl Installation {
    pub fn find() -> Self {
        let given = crate::rocm_path::given();
        let prefixes = Prefixes::usual(given.clone());
        let root = prefixes.0.iter().find(|prefix| prefix.join(VERSION_HEADER).exists()).cloned();
        let root = root.or(given).unwrap_or_else(|| "/opt/rocm".into());
        let header = fs::read_to_string(root.join(VERSION_HEADER)).unwrap_or_default();
        let number = |part| header.split_once(&format!("#define HIP_VERSION_{part} "))?.1.split_whitespace().next();
        let version =
            ["MAJOR", "MINOR", "PATCH"].map(number).into_iter().collect::<Option<Vec<_>>>().map(|it| it.join("."));
        Self { prefixes, root, version }
    }

    fn hipcc(&self) -> Option<PathBuf> {
        // A distribution's is on the PATH, if it is wanted.
        let own = Some(self.root.join("bin")).filter(|_| !self.root.starts_with("/usr"));
        paths("PATH").into_iter().chain(own).map(|bin| bin.join("hipcc")).find(|it| it.is_file())
    }

    /// The best first.
    pub fn clangs(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let numbered = paths("PATH").into_iter().flat_map(|bin| newest_first(&bin, "clang++-"));
        let plain = [self.root.join("llvm/bin")].into_iter().chain(paths("PATH")).map(|bin| bin.join("clang++"));
        plain.chain(numbered).filter(|clang| clang.is_file())
    }

    /// It changes when the compiler or the headers do.
    pub fn stamp(&self) -> impl std::fmt::Debug {
        let compiler = self.hipcc().or_else(|| self.clangs().next());
        let time = compiler.as_ref().and_then(|compiler| compiler.metadata().ok()?.modified().ok());
        (compiler, time, &self.version, env::var_os("HIPCC_COMPILE_FLAGS_APPEND"), env::var_os("CPATH"))
    }

    pub fn has_library(&self, name: &str) -> bool {
        library_directories(&self.root).iter().any(|directory| directory.join(format!("lib{name}.so")).exists())
    }

    /// Its messages go to the standard error. `last` are flags that must follow the sources.
    pub fn compile(&self, flags: &[OsString], sources: &[PathBuf], last: &[OsString], output: &Path) -> Result<()> {
        let command = |compiler: &Path, own_flags: &[OsString]| {
            let mut command = Command::new(compiler);
            // hipcc hands what follows `-o` to a shell without escaping it.
            command.args(own_flags).args(flags).arg(joined("--output=", output));
            for source in sources {
                command.args(["-x", "hip"]).arg(if source.starts_with("/") {
                    source.clone()
                } else {
                    Path::new(".").join(source)
                });
            }
            // An object or a library among the flags is no source.
            let has_files = last.iter().any(|flag| Path::new(flag).is_file());
            command.args(if has_files { &["-x", "none"][..] } else { &[] }).args(last).stdin(Stdio::null());
            command
        };
        let mut command = match self.hipcc() {
            Some(hipcc) => command(&hipcc, &[]),
            None => {
                ensure!(
                    self.clangs().next().is_some(),
                    "found no compiler for HIP, neither hipcc nor clang++; {PACKAGES}"
                );
                ensure!(
                    self.version.is_some(),
                    "found no headers of HIP; install the package libamdhip64-dev, or hip-dev from AMD"
                );
                let own_flags = self.clang_flags()?;
                // A clang that is newer than the device libraries refuses them.
                let accepts = |clang: &PathBuf| {
                    let mut dry_run = command(clang, &own_flags);
                    let plan = tool::run(dry_run.arg("-###").stdout(Stdio::null()).stderr(Stdio::piped()));
                    plan.is_ok_and(|plan| {
                        plan.status.success() && !String::from_utf8_lossy(&plan.stderr).contains("error: ")
                    })
                };
                let Some(clang) = self.clangs().find(accepts) else {
                    bail!("no clang++ on the PATH accepts these flags, targets and device libraries; {PACKAGES}");
                };
                command(&clang, &own_flags)
            }
        };
        let compiler = PathBuf::from(command.get_program());
        let failure = || format!("{} could not build {}", compiler.display(), sources[0].display());
        let ended = tool::run(command.stdout(io::stderr())).with_context(failure)?;
        ensure!(ended.status.success(), failure());
        Ok(())
    }

    /// What hipcc would add.
    fn clang_flags(&self) -> Result<Vec<OsString>> {
        let mut flags = vec![
            joined("--rocm-path=", &self.root),
            joined("--rocm-device-lib-path=", &self.prefixes.device_libraries()?),
            format!("--hip-version={}", self.version.as_deref().unwrap_or_default()).into(),
            "-Wl,--no-as-needed".into(),
        ];
        flags.extend(library_directories(&self.root).map(|directory| joined("-L", &directory)));
        flags.extend(["-lamdhip64", "-pthread"].map(OsString::from));
        Ok(flags)
    }
}
