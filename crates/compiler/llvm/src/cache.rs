//! Compiled code on disk. An entry is named by the hash of all that made it. It holds a checksum, and then an object
//! file or the limit that the compile passed.

use crate::limits::Limits;
use crate::{Failure, Llvm, Reply};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub const MOST_BYTES: u64 = 512 << 20;
pub const SUFFIX: &str = "rukh-code";
/// No object file starts so.
const OVER_LIMIT: &[u8] = b"over the limit: ";

/// The entries that one build of rukh makes with one LLVM.
pub struct Cache {
    directory: PathBuf,
    maker: blake3::Hasher,
}

impl Cache {
    /// `build` must differ for any two builds of rukh.
    pub fn new(directory: &Path, build: &[u8], llvm: &Llvm) -> io::Result<Self> {
        let library = llvm.path().metadata()?;
        // A failure holds only under the limits that it passed.
        let limits = Limits::of_module("");
        let description = format!("{build:?} {:?} {} {} {limits:?}\n", llvm.path(), library.len(), library.mtime());
        let mut maker = blake3::Hasher::new();
        maker.update(description.as_bytes());
        Ok(Self { directory: std::path::absolute(directory)?, maker })
    }

    /// The path of the entry for whatever these parts describe.
    pub fn entry(&self, parts: &[&[u8]]) -> PathBuf {
        let mut key = self.maker.clone();
        for part in parts {
            key.update(&part.len().to_le_bytes()).update(part);
        }
        self.directory.join(entry_name(&key.finalize()))
    }
}

fn entry_name(key: &blake3::Hash) -> String {
    format!("{}.{SUFFIX}", &key.to_hex()[..40])
}

/// An entry is run as code, so it counts only if no one else could have written it.
pub fn is_private(metadata: &fs::Metadata) -> bool {
    #[allow(unsafe_code, reason = "std has no way to ask for the user")]
    // SAFETY: geteuid only reads.
    let user = unsafe { libc::geteuid() };
    metadata.uid() == user && metadata.mode() & 0o022 == 0
}

/// The name is part of the checksum, so an entry is good under no other.
fn checksum(path: &Path, object: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(path.file_name().unwrap_or_default().as_encoded_bytes()).update(object).finalize()
}

/// What came of a module, if it has been compiled before.
pub fn load_reply(path: &Path) -> Option<Reply> {
    let content = load(path)?;
    Some(match content.strip_prefix(OVER_LIMIT) {
        Some(limit) => Err(Failure::OverLimit(String::from_utf8_lossy(limit).into_owned())),
        None => Ok(content),
    })
}

/// Other failures are not kept, since they may not come again.
pub(crate) fn store_reply(path: &Path, reply: &Reply) -> io::Result<()> {
    match reply {
        Ok(object) => store(path, object),
        Err(Failure::OverLimit(limit)) => store(path, &[OVER_LIMIT, limit.as_bytes()].concat()),
        Err(_) => Ok(()),
    }
}

/// A damaged entry is a miss.
fn load(path: &Path) -> Option<Vec<u8>> {
    let mut file = File::open(path).ok()?;
    let mut bytes = Vec::new();
    file.metadata().ok().filter(is_private)?;
    file.read_to_end(&mut bytes).ok()?;
    let (_, object) =
        bytes.split_first_chunk::<{ blake3::OUT_LEN }>().filter(|(sum, object)| checksum(path, object) == **sum)?;
    // The oldest entries go first, so one that is used must look new.
    let _ = file.set_modified(SystemTime::now());
    Some(object.to_vec())
}

pub(crate) fn make_directory_of(entry: &Path) -> io::Result<&Path> {
    let directory = entry.parent().ok_or(io::ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    Ok(directory)
}

fn store(path: &Path, object: &[u8]) -> io::Result<()> {
    let directory = make_directory_of(path)?;
    let mut file = tempfile::Builder::new().suffix(&format!(".{SUFFIX}")).tempfile_in(directory)?;
    file.write_all(checksum(path, object).as_bytes())?;
    file.write_all(object)?;
    file.persist(path)?;
    trim(directory, SUFFIX, MOST_BYTES)
}

/// The files with this suffix, each with its last use and its size, the oldest first.
pub fn entries(directory: &Path, suffix: &str) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
    let entries =
        fs::read_dir(directory)?.flatten().filter(|entry| entry.path().extension().is_some_and(|it| it == suffix));
    let described = entries
        .filter_map(|entry| entry.metadata().and_then(|file| Ok((file.modified()?, file.len(), entry.path()))).ok());
    let mut entries: Vec<_> = described.collect();
    entries.sort();
    Ok(entries)
}

/// Removes the entries that were used longest ago, and no file that is not an entry.
pub fn trim(directory: &Path, suffix: &str, most_bytes: u64) -> io::Result<()> {
    let mut kept = 0;
    for (_, size, path) in entries(directory, suffix)?.into_iter().rev() {
        kept += size;
        if kept > most_bytes {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    fn entry(directory: &Path, key: &str) -> PathBuf {
        let path = directory.join(entry_name(&blake3::hash(key.as_bytes())));
        store(&path, key.as_bytes()).unwrap();
        path
    }

    #[test]
    fn an_entry_that_is_damaged_misplaced_or_open_to_others_is_a_miss() {
        let directory = tempfile::tempdir().unwrap();
        let [whole, cut, misplaced, open] =
            ["whole", "cut", "misplaced", "open"].map(|key| entry(directory.path(), key));
        File::options().write(true).open(&cut).unwrap().set_len(34).unwrap();
        fs::copy(&whole, &misplaced).unwrap();
        fs::set_permissions(&open, fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!([whole, cut, misplaced, open].map(|path| load(&path)), [Some(b"whole".to_vec()), None, None, None]);
    }

    #[test]
    fn trimming_keeps_the_latest_entries_and_other_files() {
        let directory = tempfile::tempdir().unwrap();
        let old = entry(directory.path(), "old");
        let new = entry(directory.path(), "new");
        let other = directory.path().join("notes");
        fs::write(&other, [0; 100]).unwrap();
        File::open(&old).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        trim(directory.path(), SUFFIX, 40).unwrap();
        assert_eq!([old, new, other].map(|path| path.exists()), [false, true, true]);
    }
}
