//! The `ROCM_PATH` of a run. TensorFlow compiles with the device libraries and the linker below it, and tinygrad loads
//! HIP from it.
//!
//! Other tools look there too, `hipcc` among them, so it mirrors the user's installation by links and adds what that
//! lacks. CMake records paths in the mirror, so its name stays the same when rukh or ROCm is upgraded.

use crate::carried::short_hash;
use anyhow::{Context, Result};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ReadCache};
use rukh_llvm::rocm::{DEVICE_LIBRARIES, LINKER, Prefixes};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

const VARIABLE: &str = "ROCM_PATH";
const HIP: &str = "lib/libamdhip64.so";
/// In a mirror, a link to what it mirrors.
const ORIGINAL: &str = ".rukh-original";
/// A link whose text tells what the mirror was last made from.
const STAMP: &str = ".rukh-stamp";
/// A link to the original's folder of clang.
const CLANG: &str = ".rukh-clang";
const CLANG_VARIABLE: &str = "HIP_CLANG_PATH";

/// The user's own, also inside a run.
pub fn given() -> Option<PathBuf> {
    let path = std::path::absolute(rukh_settings::path(VARIABLE)?).ok()?;
    Some(fs::read_link(path.join(ORIGINAL)).unwrap_or(path))
}

/// Gives the variables to set for `program`, or for any. `libraries` is the directory of those that the run uses, and
/// the mirror is made in `home`.
pub fn prepare(program: Option<&Path>, libraries: &Path, home: &Path) -> Result<Vec<(&'static str, OsString)>> {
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
        return Ok(vec![(VARIABLE, original.into())]);
    }
    // A directory's time changes with its list of names.
    let times =
        ["", "bin", "lib", "llvm/bin"].map(|path| original.join(path).metadata().and_then(|it| it.modified()).ok());
    let stamp = PathBuf::from(short_hash(&(&added, times)));
    let additions = Vec::from_iter(added.iter().map(|(path, _)| path));
    let mirror = home.join(format!("rocm-{}", short_hash(&(original, additions))));
    if fs::read_link(mirror.join(STAMP)).ok().as_ref() != Some(&stamp) {
        let _ = fs::remove_file(mirror.join(CLANG));
        // The stamp comes last, so that no other run takes the mirror for whole before it is.
        let mut all = links(original, &added).into_iter().chain([(STAMP.into(), stamp)]);
        all.try_for_each(|(path, target)| set_link(&mirror.join(path), &target))
            .with_context(|| format!("cannot make {mirror:?}"))?;
    }
    // Asking takes longer than all the rest of a first run, and a program with kernels is hardly a build.
    if !mirror.join(CLANG).is_symlink()
        && !program.is_some_and(has_device_code)
        && let Some(folder) = clang_folder(original)
    {
        set_link(&mirror.join(CLANG), &folder).with_context(|| format!("cannot make {mirror:?}"))?;
    }
    // With this, a build takes its compiler from the original, and also works on a machine without the mirror.
    let clang = fs::read_link(mirror.join(CLANG)).ok().filter(|_| rukh_settings::path(CLANG_VARIABLE).is_none());
    Ok([(VARIABLE, mirror.into())].into_iter().chain(clang.map(|folder| (CLANG_VARIABLE, folder.into()))).collect())
}

fn has_device_code(program: &Path) -> bool {
    let Ok(file) = fs::File::open(program).map(ReadCache::new) else { return false };
    ElfFile64::<Endianness, _>::parse(&file).is_ok_and(|elf| elf.section_by_name(".hip_fatbin").is_some())
}

fn clang_folder(original: &Path) -> Option<PathBuf> {
    let mut hipconfig = Command::new(original.join("bin/hipconfig"));
    let output = hipconfig.arg("--hipclangpath").env(VARIABLE, original).env_remove(CLANG_VARIABLE).output().ok()?;
    Some(PathBuf::from(OsStr::from_bytes(output.stdout.trim_ascii()))).filter(|folder| folder.is_dir())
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

/// In one step, since other runs may be using the mirror.
fn set_link(path: &Path, target: &Path) -> io::Result<()> {
    if symlink(target, path).is_ok() || fs::read_link(path).is_ok_and(|old| old == target) {
        return Ok(());
    }
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent)?;
    let link = tempfile::Builder::new().make_in(parent, |temporary| symlink(target, temporary))?;
    Ok(link.persist(path)?)
}
