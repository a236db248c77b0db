//! From what a user names to the files that it stands for.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Prints where a package lies, by the name that it is imported or installed by. It imports no package.
const FIND_PACKAGE: &str = r#"
import sys
sys.path = [path for path in sys.path if path]
import importlib.metadata, importlib.util, os
name = sys.argv[1]
spec = importlib.util.find_spec(name) if name.isidentifier() else None
if spec:
    paths = spec.submodule_search_locations or [spec.origin]
else:
    package = importlib.metadata.distribution(name)
    paths = {package.locate_file(file.parts[0]) for file in package.files if file.parts[0] != ".."}
sys.stdout.buffer.write(b"\0".join(map(os.fsencode, paths)))
"#;

/// A path, or else an installed Python package, or else a program on the `PATH`.
pub fn locate(name: &Path) -> Result<Vec<PathBuf>, String> {
    let is_bare = name.components().count() == 1 && name.is_relative();
    match name.metadata() {
        Ok(_) => Ok(vec![name.to_owned()]),
        Err(_) if is_bare => {
            // A package's command is a script, which says nothing of its code.
            let found = python_package(name).or_else(|| Some(vec![on_path(name)?]));
            found.ok_or_else(|| format!("{name:?} is not a file, a program on the PATH or a package of python3"))
        }
        Err(error) => Err(format!("cannot read {name:?}: {error}")),
    }
}

fn on_path(name: &Path) -> Option<PathBuf> {
    rukh_settings::paths("PATH").into_iter().map(|directory| directory.join(name)).find(|path| path.is_file())
}

fn python_package(name: &Path) -> Option<Vec<PathBuf>> {
    use std::os::unix::ffi::OsStrExt;
    let ask = |python| Command::new(python).args(["-c", FIND_PACKAGE]).arg(name).stdin(Stdio::null()).output().ok();
    let output = ["python3", "python"].into_iter().filter_map(ask).find(|output| output.status.success())?;
    let paths = output.stdout.split(|&byte| byte == 0).map(|path| PathBuf::from(std::ffi::OsStr::from_bytes(path)));
    let mut paths: Vec<_> = paths.filter(|path| path.exists()).collect();
    paths.sort();
    (!paths.is_empty()).then_some(paths)
}
