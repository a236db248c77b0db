//! The installed ROCm: its release, and its libraries.

use rukh_settings::{HipVersion, children, library_directories};
use serde::Serialize;
use std::path::{Path, PathBuf};

pub const HIP: &str = "libamdhip64.so";

#[derive(Serialize)]
pub struct Rocm {
    /// As it is written there, such as `6.2.1-112`.
    pub version: String,
    /// `None` for one that is only supposed.
    pub path: Option<String>,
    #[serde(skip)]
    pub directories: Vec<PathBuf>,
}

impl Rocm {
    pub fn find(named: Option<&Path>) -> Result<Option<Self>, String> {
        let Some(named) = named else {
            let usual = ["/opt/rocm", "/usr", "/usr/local"].map(PathBuf::from);
            return Ok(rukh_settings::path("ROCM_PATH").into_iter().chain(usual).find_map(|root| Self::at(&root)));
        };
        let supposed = Self { version: named.to_string_lossy().trim().to_owned(), path: None, directories: Vec::new() };
        let found = if named.is_dir() { Self::at(named) } else { supposed.release().map(|_| supposed) };
        found.map(Some).ok_or_else(|| format!("{named:?} is neither a directory with ROCm nor a version such as 6.2"))
    }

    fn at(root: &Path) -> Option<Self> {
        let directories = library_directories(root).into_iter().chain([root.join("hip/lib")]).collect();
        let mut rocm = Self { version: String::new(), path: Some(root.display().to_string()), directories };
        let stated =
            [".info/version", ".info/version-dev"].iter().find_map(|it| std::fs::read_to_string(root.join(it)).ok());
        // Distributions leave that file out, and HIP's library has the release in its name.
        let of_hip = || rocm.versions_of(HIP).into_iter().max_by_key(|it| (parse_release(it), it.len()));
        rocm.version = stated.map(|text| text.trim_start_matches('\u{feff}').trim().to_owned()).or_else(of_hip)?;
        Some(rocm)
    }

    pub fn release(&self) -> Option<HipVersion> {
        parse_release(&self.version)
    }

    /// What follows `stem` and a dot in the names of its libraries.
    fn versions_of(&self, stem: &str) -> Vec<String> {
        let files = self.directories.iter().flat_map(|directory| children(directory));
        files
            .filter_map(|file| Some(file.file_name()?.to_str()?.strip_prefix(stem)?.strip_prefix('.')?.to_owned()))
            .collect()
    }
}

/// From such as `6`, `5.7.1` or `6.2.1-112`.
pub fn parse_release(text: &str) -> Option<HipVersion> {
    let mut numbers = text.split(['.', '-']).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next().unwrap_or(Ok(0)).ok()?))
}
