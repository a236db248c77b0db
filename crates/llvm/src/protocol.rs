//! Messages to and from the helper: a fixed number of byte strings, each after its length.
//!
//! A request holds the parts of a job, and the path of the cache entry (or nothing). A reply holds an error message (or
//! nothing) and the object file.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Textual IR, and how to make an object file of it.
pub struct Job<'a> {
    pub triple: &'a str,
    pub cpu: &'a str,
    pub features: &'a str,
    /// As `opt -passes` takes them.
    pub passes: &'a str,
    /// A library to link in before the passes.
    pub bitcode: Option<&'a Path>,
    pub ir: &'a str,
}

impl<'a> Job<'a> {
    pub(crate) fn request(&self, entry: &'a Path) -> [&'a [u8]; 7] {
        let [triple, cpu, features, passes, ir] =
            [self.triple, self.cpu, self.features, self.passes, self.ir].map(str::as_bytes);
        let [bitcode, entry] = [self.bitcode.unwrap_or(Path::new("")), entry].map(|path| path.as_os_str().as_bytes());
        [triple, cpu, features, passes, ir, bitcode, entry]
    }

    /// With the cache entry.
    pub(crate) fn of_request(request: &'a [Vec<u8>; 7]) -> (Self, Option<&'a Path>) {
        let [triple, cpu, features, passes, ir] =
            std::array::from_fn(|at| str::from_utf8(&request[at]).unwrap_or_default());
        let [bitcode, entry] =
            [5, 6].map(|at| (!request[at].is_empty()).then(|| Path::new(OsStr::from_bytes(&request[at]))));
        (Self { triple, cpu, features, passes, bitcode, ir }, entry)
    }
}

pub(crate) fn send(stream: &mut impl Write, parts: &[&[u8]]) -> io::Result<()> {
    parts
        .iter()
        .try_for_each(|part| stream.write_all(&(part.len() as u64).to_le_bytes()).and_then(|()| stream.write_all(part)))
}

pub(crate) fn receive<const N: usize>(stream: &mut impl Read) -> io::Result<[Vec<u8>; N]> {
    let mut parts = [const { Vec::new() }; N];
    for part in &mut parts {
        let mut length = [0; 8];
        stream.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        if stream.by_ref().take(length).read_to_end(part)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(parts)
}
