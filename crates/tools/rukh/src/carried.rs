//! Lays out the libraries that this executable carries, where programs can load them.

use crate::disuse;
use anyhow::{Context, Result, ensure};
use rukh_llvm::cache::is_private;
use std::collections::BTreeSet;
use std::fs::{DirBuilder, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

// From `build/table.rs`. A file is its row's name, its path and its bytes; an alias ends with its file's path.
include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The rows that a list for `--system` names. `libfoo.so.1` stands for `foo`.
pub fn parse_names(list: &str) -> Result<BTreeSet<&'static str>, String> {
    let names: BTreeSet<_> = FILES.iter().map(|file| file.0).filter(|name| !name.is_empty()).collect();
    let find = |given: &str| {
        let stem = given.split(".so").next().unwrap_or(given);
        let found = names.iter().find(|name| name.eq_ignore_ascii_case(stem.strip_prefix("lib").unwrap_or(stem)));
        let all = || Vec::from_iter(names.iter().copied()).join(", ");
        found.copied().ok_or_else(|| format!("rukh has no {given:?} to leave out; it has {}", all()))
    };
    list.split(',').map(str::trim).filter(|given| !given.is_empty()).map(find).collect()
}

/// A directory like `all`, without the named rows. What it holds is what the loader replaces.
pub fn without(all: &Path, names: &BTreeSet<&str>) -> Result<PathBuf> {
    if names.is_empty() {
        return Ok(all.to_owned());
    }
    let directory = all.join(format!("without-{}", short_hash(names)));
    let rows = FILES.iter().map(|file| (file.0, file.1)).chain(ALIASES.iter().map(|alias| (alias.0, alias.1)));
    for (_, path) in rows.filter(|(name, _)| !names.contains(name)) {
        link(&directory.join(path), &all.join(path))?;
    }
    Ok(directory)
}

/// A directory in which this executable has other names.
pub fn links_to_self(all: &Path, names: &[&str]) -> Result<PathBuf> {
    let own = std::env::current_exe().context("cannot find rukh's own file")?;
    let directory = all.join(format!("names-{}", short_hash(&own)));
    names.iter().try_for_each(|name| link(&directory.join(name), &own)).map(|()| directory)
}

/// A file in `directory` with this text, which stays for other runs.
pub fn text_file(directory: &Path, stem: &str, text: &str) -> Result<PathBuf> {
    let path = directory.join(format!("{stem}-{}", short_hash(&text)));
    put(&path, text.as_bytes()).map(|()| path)
}

/// Makes a directory unless it exists. Other runs may be doing the same, and must never see half of it.
pub fn make_whole(directory: &Path, fill: impl FnOnce(&Path) -> std::io::Result<()>) -> std::io::Result<()> {
    if directory.exists() {
        return Ok(());
    }
    let partial = tempfile::tempdir_in(directory.parent().unwrap_or(directory))?;
    fill(partial.path())?;
    std::fs::rename(partial.path(), directory).or_else(|error| if directory.exists() { Ok(()) } else { Err(error) })
}

/// For the files of one run. It is beside the libraries if it can be, since programs may clear or hide `/tmp`.
pub fn temporary_directory(purpose: &str) -> Result<tempfile::TempDir> {
    let parent = lay_out()?;
    disuse::remove_unused(&parent, |name| name.starts_with(purpose));
    let directory = tempfile::Builder::new().prefix(purpose).tempdir_in(&parent);
    let failure = || format!("cannot make a directory in {parent:?}, nor in {:?}", std::env::temp_dir());
    let directory = directory.or_else(|_| tempfile::tempdir()).with_context(failure)?;
    disuse::claim(directory.path())?;
    Ok(directory)
}

pub fn short_hash(value: &impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
}

/// Each build has a directory of its own. It is not in the cache, which a user may clear while programs run.
pub fn lay_out() -> Result<PathBuf> {
    let own = rukh_settings::user_directory("XDG_DATA_HOME", ".local/share").and_then(|root| lay_out_in(&root).ok());
    own.map_or_else(
        || {
            let root = std::path::absolute(std::env::temp_dir())?.join(format!("rukh-{}", user()));
            lay_out_in(&root)
                .with_context(|| format!("cannot put rukh's libraries in the home directory, nor in {root:?}"))
        },
        Ok,
    )
}

#[allow(unsafe_code, reason = "std has no way to ask for the user")]
fn user() -> u32 {
    // SAFETY: geteuid only reads.
    unsafe { libc::geteuid() }
}

#[allow(unsafe_code, reason = "std has no way to ask for a mount's flags")]
fn forbids_programs(directory: &Path) -> bool {
    let Ok(handle) = std::fs::File::open(directory) else { return false };
    // SAFETY: the description is plain data, which the call fills in.
    unsafe {
        let mut file_system: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(handle.as_raw_fd(), &mut file_system) == 0 && file_system.f_flag & libc::ST_NOEXEC != 0
    }
}

fn lay_out_in(root: &Path) -> Result<PathBuf> {
    ensure!(
        !root.as_os_str().as_encoded_bytes().iter().any(|byte| b":;$".contains(byte)),
        "the loader cannot take a path with `:`, `;` or `$`"
    );
    let directory = root.join(BUILD);
    DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
    ensure!(root.symlink_metadata()?.uid() == user() && is_private(&root.metadata()?), "others can write to it");
    ensure!(!forbids_programs(&directory), "its file system is mounted noexec");
    disuse::claim(&directory)?;
    let is_build = |name: &str| name.len() == BUILD.len() && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    disuse::remove_unused(root, |name| is_build(name) && name != BUILD);

    FILES.iter().try_for_each(|(_, path, bytes)| put(&directory.join(path), bytes))?;
    ALIASES.iter().try_for_each(|(_, alias, file)| link(&directory.join(alias), Path::new(file)))?;
    rukh_settings::mark_used(&directory);
    Ok(directory)
}

fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().context("a file has no directory")?;
    DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    Ok(parent)
}

fn put(path: &Path, bytes: &[u8]) -> Result<()> {
    if !path.metadata().is_ok_and(|file| file.len() == bytes.len() as u64) {
        // Other runs may be doing the same, and must never see half of a file.
        let mut file = tempfile::NamedTempFile::new_in(make_parent(path)?)?;
        file.as_file_mut().write_all(bytes).with_context(|| format!("cannot write {path:?}"))?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        file.into_temp_path().persist(path)?;
    }
    Ok(())
}

fn link(path: &Path, target: &Path) -> Result<()> {
    if !path.is_symlink() {
        make_parent(path)?;
        symlink(target, path).or_else(|error| if path.is_symlink() { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}
