//! Where things are: by the user's variables, and by the habits of distributions.

use crate::variable;
use std::env;
use std::path::{Path, PathBuf};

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
