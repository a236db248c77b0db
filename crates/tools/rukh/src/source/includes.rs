//! Source files, and the headers of the user's own that they include.

use anyhow::{Context, Result, ensure};
use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

const LONGEST: u64 = 256 << 20;

pub struct Source {
    /// Absolute, and without `..`, as clang looks it up.
    pub path: PathBuf,
    pub shown: PathBuf,
    /// The user named it.
    pub is_named: bool,
    pub text: Vec<u8>,
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    let file = std::fs::File::open(path);
    file.and_then(|file| file.take(LONGEST + 1).read_to_end(&mut text))
        .with_context(|| format!("cannot read {path:?}"))?;
    ensure!(text.len() as u64 <= LONGEST, "{path:?} is longer than the limit for source, 256 MiB");
    let is_wide = text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff");
    ensure!(!is_wide, "{path:?} is in UTF-16, which clang does not read; save it as UTF-8");
    ensure!(!text.iter().take(1024).any(|&byte| byte == 0), "{path:?} is not text");
    Ok(text)
}

/// Those of `-I` and its kin among a compiler's flags.
pub fn directories(flags: &[OsString]) -> Vec<PathBuf> {
    let directory = |(at, flag): (usize, &OsString)| {
        let rest = ["-I", "-isystem", "-iquote"].iter().find_map(|it| flag.as_bytes().strip_prefix(it.as_bytes()))?;
        Some(PathBuf::from(if rest.is_empty() { flags.get(at + 1)? } else { OsStr::from_bytes(rest) }))
    };
    flags.iter().enumerate().filter_map(directory).collect()
}

fn without_dots(path: &Path) -> Result<PathBuf> {
    let mut plain = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir { _ = plain.pop() } else { plain.push(component) }
    }
    Ok(plain)
}

/// The headers that one file includes, whatever its conditions say.
fn included(path: &Path, text: &[u8], directories: &[PathBuf]) -> Vec<PathBuf> {
    let find = |(name, is_quoted): (String, bool)| {
        let places = path.parent().filter(|_| is_quoted).into_iter().chain(directories.iter().map(|it| &**it));
        places.map(|directory| directory.join(&name)).find(|header| header.is_file())
    };
    // ROCm's own headers name CUDA's on purpose.
    let is_own = |header: &PathBuf| !header.ancestors().any(|it| it.join("hip/hip_version.h").exists());
    rukh_hipify::includes(text).into_iter().filter_map(find).filter(is_own).collect()
}

/// The sources, and every header that they reach.
pub fn closure(sources: &[PathBuf], directories: &[PathBuf]) -> Result<Vec<Source>> {
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    let mut waiting = Vec::from_iter(sources.iter().rev().cloned());
    while let Some(shown) = waiting.pop() {
        let path = without_dots(&shown)?;
        let is_named = sources.contains(&shown);
        if seen.insert(path.clone()) {
            // The compiler will say what is wrong with a header, if it needs it.
            let text = read(&shown).or_else(|error| if is_named { Err(error) } else { Ok(Vec::new()) })?;
            waiting.extend(included(&shown, &text, directories));
            files.push(Source { path, shown, is_named, text });
        }
    }
    Ok(files)
}

/// What the headers beside a source declare.
pub fn names_declared_for(path: &Path, text: &[u8]) -> BTreeSet<String> {
    let headers = closure(&included(path, text, &[]), &[]).unwrap_or_default();
    headers.iter().flat_map(|header| rukh_hipify::declared_names(&header.text)).collect()
}
