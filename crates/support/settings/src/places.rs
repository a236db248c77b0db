//! Where things are: by the user's variables, and by the habits of distributions.

use crate::variable;
use std::env;
use std::fs::{File, FileTimes};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// rukh's folder under an XDG base directory.
pub fn user_directory(variable: &str, under_home: &str) -> Option<PathBuf> {
    let absolute = |name| path(name).filter(|path| path.is_absolute());
    Some(absolute(variable).or_else(|| Some(absolute("HOME")?.join(under_home)))?.join("rukh"))
}

pub fn cache_directory() -> Option<PathBuf> {
    path(variable::CACHE_DIR).or_else(|| user_directory("XDG_CACHE_HOME", ".cache"))
}

/// The file that holds all of rukh's runtime.
pub const LIBRARY_NAME: &str = "librukh.so";

/// Tells other builds that this directory of libraries is in use. Some file systems do not note reads by themselves.
pub fn mark_used(directory: &Path) {
    let read_now = FileTimes::new().set_accessed(SystemTime::now());
    // Where the file cannot be changed, it cannot be removed either.
    let _ = File::open(directory.join(LIBRARY_NAME)).and_then(|library| library.set_times(read_now));
}

/// The directories of a variable such as `PATH`.
pub fn paths(name: &str) -> Vec<PathBuf> {
    path(name).map(|list| env::split_paths(&list).collect()).unwrap_or_default()
}

/// Where what is installed under a prefix has its libraries.
pub fn library_directories(prefix: impl AsRef<Path>) -> [PathBuf; 3] {
    [&format!("lib/{}-linux-gnu", env::consts::ARCH), "lib64", "lib"].map(|name| prefix.as_ref().join(name))
}

/// None, if the directory cannot be read.
pub fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
