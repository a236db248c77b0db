//! Walks files, directories and wheels, and gives the bytes of each file that may hold device code.

use rukh_object::{Embedded, embedded};
use std::collections::HashSet;
use std::fs;
use std::io::{Cursor, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// An ELF file, an archive, and the two kinds of bundle.
const SIGNATURES: [&[u8; 4]; 4] = [b"\x7fELF", b"!<ar", b"__CL", b"CCOB"];
const ZIP: &[u8] = b"PK\x03\x04";
/// A member of a wheel is unpacked into memory. The largest in AMD's wheels have about 2 GiB.
const LARGEST_MEMBER: u64 = 8 << 30;

pub struct File<'a> {
    /// For a member of a wheel, the wheel's path and the member's after it.
    pub path: &'a Path,
    pub bytes: &'a [u8],
}

impl<'a> File<'a> {
    /// Its bundles and code objects. It is an error if the file is one itself, and that is damaged.
    pub fn code(&self) -> Result<Vec<Embedded<'a>>, String> {
        let mut found = embedded(self.bytes);
        if let Some(Embedded { offset: 0, entries: Err(error), .. }) = found.first() {
            return Err(format!("cannot read {:?}: {error}", self.path));
        }
        let section = super::links::section_offset(self.bytes, ".hip_fatbin");
        if let Some(Err(error)) = found.iter().find(|it| Some(it.offset) == section).map(|it| &it.entries) {
            return Err(format!("cannot read the device code of {:?}: {error}", self.path));
        }
        found.retain(|it| it.entries.as_ref().is_ok_and(|entries| !entries.is_empty()));
        Ok(found)
    }
}

type Visitor<'v> = &'v mut dyn FnMut(File<'_>) -> Result<(), String>;

/// A file that is named is visited whatever it is; of those in directories and wheels, only binaries are.
pub fn visit(paths: &[PathBuf], visitor: Visitor<'_>) -> Result<(), String> {
    let mut seen = HashSet::new();
    let mut waiting: Vec<(PathBuf, bool)> = paths.iter().rev().map(|path| (path.clone(), true)).collect();
    while let Some((path, is_named)) = waiting.pop() {
        let cannot_read = |error: &dyn std::fmt::Display| format!("cannot read {path:?}: {error}");
        let metadata = match path.metadata() {
            Ok(metadata) if seen.insert((metadata.dev(), metadata.ino())) => metadata,
            Err(error) if is_named => return Err(cannot_read(&error)),
            _ => continue,
        };
        if metadata.is_dir() {
            let entries = rukh_settings::children(&path);
            let is_wanted = |it: &PathBuf| !(it.is_dir() && (it.is_symlink() || it.ends_with(HEADERS)));
            let mut children: Vec<_> = entries.filter(is_wanted).map(|child| (child, false)).collect();
            children.sort_by(|a, b| b.cmp(a));
            waiting.extend(children);
        } else if !metadata.is_file() && is_named {
            return Err(cannot_read(&"it is not a regular file"));
        } else if is_named || metadata.is_file() && fs::File::open(&path).is_ok_and(|mut it| start(&mut it).is_some()) {
            let bytes = map(&path).map_err(|error| cannot_read(&error))?;
            if bytes.starts_with(ZIP) {
                visit_members(&path, &bytes, visitor)?;
            } else {
                visitor(File { path: &path, bytes: &bytes })?;
            }
        }
    }
    Ok(())
}

/// TensorFlow keeps a copy of RCCL among its headers, which is never loaded.
const HEADERS: &str = "include";

/// The first bytes, if they are those of a binary.
fn start(file: &mut impl Read) -> Option<[u8; 4]> {
    let mut start = [0; 4];
    file.read_exact(&mut start).ok()?;
    SIGNATURES.contains(&&start).then_some(start)
}

#[allow(unsafe_code, reason = "libraries of several GiB are mapped, not read")]
pub fn map(path: &Path) -> std::io::Result<memmap2::Mmap> {
    // SAFETY: the bytes are only read, by parsers that trust none of them.
    unsafe { memmap2::Mmap::map(&fs::File::open(path)?) }
}

fn visit_members(path: &Path, bytes: &[u8], visitor: Visitor<'_>) -> Result<(), String> {
    let damaged = |error: &dyn std::fmt::Display| format!("cannot unpack {path:?}: {error}");
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&error))?;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).map_err(|error| damaged(&error))?;
        let name = member.name().trim_start_matches('/').to_owned();
        let Some(start) = start(&mut member).filter(|_| !name.split('/').any(|part| part == HEADERS)) else { continue };
        let size = member.size();
        let mut bytes = start.to_vec();
        if size > LARGEST_MEMBER || bytes.try_reserve_exact(size as usize).is_err() {
            return Err(damaged(&format!("{name} has {size} bytes; the limit is 8 GiB, or the memory that is free")));
        }
        member.take(size).read_to_end(&mut bytes).map_err(|error| damaged(&error))?;
        visitor(File { path: &path.join(name), bytes: &bytes })?;
    }
    Ok(())
}
