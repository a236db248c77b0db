//! The `ROCM_PATH` of a run. TensorFlow compiles with the device libraries and the linker below it, and tinygrad loads
//! HIP from it.
//!
//! Other tools look there too, `hipcc` among them, so it mirrors the user's installation by links and adds what that
//! lacks.

use crate::carried::{make_whole, short_hash};
use anyhow::{Context, Result};
use rukh_llvm::rocm::{DEVICE_LIBRARIES, LINKER, Prefixes};
use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub const VARIABLE: &str = "ROCM_PATH";
const HIP: &str = "lib/libamdhip64.so";
/// In a mirror, a link to what it mirrors.
const ORIGINAL: &str = ".rukh-original";

/// The user's own, also inside a run.
pub fn given() -> Option<PathBuf> {
    let path = std::path::absolute(rukh_settings::path(VARIABLE)?).ok()?;
    Some(fs::read_link(path.join(ORIGINAL)).unwrap_or(path))
}

/// `libraries` is the directory of those that the run uses. The mirror is made in there.
pub fn prepare(libraries: &Path) -> Result<PathBuf> {
    let given = given();
    let prefixes = Prefixes::usual(given.clone());
    let installed = || prefixes.0.iter().find(|prefix| prefix.ends_with("rocm") && prefix.is_dir());
    let with_hipcc = || prefixes.0.iter().find(|prefix| prefix.join("bin/hipcc").exists());
    let original = given.as_ref().or_else(installed).or_else(with_hipcc).map_or(Path::new("/opt/rocm"), |path| path);

    let hip = Some(libraries.join("libamdhip64.so")).filter(|hip| hip.exists());
    let wanted = [(DEVICE_LIBRARIES, prefixes.device_libraries().ok()), (LINKER, prefixes.linker().ok()), (HIP, hip)];
    let lacking = wanted.into_iter().filter(|(path, _)| !original.join(path).exists());
    let added: Vec<_> = lacking.filter_map(|(path, target)| Some((path, target?))).collect();
    if added.is_empty() {
        return Ok(original.to_owned());
    }
    // A directory's time changes with its list of names.
    let times =
        ["", "bin", "lib", "llvm/bin"].map(|path| original.join(path).metadata().and_then(|it| it.modified()).ok());
    let mirror = libraries.join(format!("rocm-{}", short_hash(&(original, &added, times))));
    make_whole(&mirror, |partial| fill(partial, &links(original, &added)))
        .with_context(|| format!("cannot make {mirror:?}"))?;
    Ok(mirror)
}

/// Each path in the mirror, with its target.
fn links(original: &Path, added: &[(&str, PathBuf)]) -> BTreeMap<PathBuf, PathBuf> {
    let mut links = BTreeMap::from([(ORIGINAL.into(), original.to_owned())]);
    let mut mirror = |directory: &Path, source: PathBuf, is_chosen: fn(&str) -> bool| {
        let entries = fs::read_dir(source).into_iter().flatten().flatten();
        let chosen = entries.filter(|entry| is_chosen(&entry.file_name().to_string_lossy()));
        links.extend(chosen.map(|entry| (directory.join(entry.file_name()), entry.path())));
    };
    let opened: Vec<_> = added.iter().flat_map(|(path, _)| Path::new(path).ancestors().skip(1)).collect();
    opened.iter().for_each(|directory| mirror(directory, original.join(directory), |_| true));
    // Once there is an `llvm/bin`, Debian's hipcc looks for clang there, and for clang's headers beside it.
    if opened.contains(&Path::new("llvm")) && !original.join("llvm").exists() {
        mirror(Path::new("llvm"), original.to_owned(), |name| name.starts_with("lib"));
        mirror(Path::new("llvm/bin"), original.join("bin"), |name| name.contains("clang") || name.starts_with("ll"));
    }
    links.retain(|path, _| !opened.contains(&&**path));
    links.extend(added.iter().map(|(path, target)| (path.into(), target.clone())));
    links
}

fn fill(mirror: &Path, links: &BTreeMap<PathBuf, PathBuf>) -> io::Result<()> {
    for (path, target) in links {
        fs::create_dir_all(mirror.join(path.parent().unwrap_or(path)))?;
        symlink(target, mirror.join(path))?;
    }
    Ok(())
}
