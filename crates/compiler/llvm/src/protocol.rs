//! Messages to and from the helper. Each is a tag byte and then a fixed number of byte strings, each after its length.

use crate::Failure;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The tags of requests. The first two come with the parts of a job.
const COMPILE: u8 = b'O';
const COMPILE_PLAINLY: u8 = b'0';
/// The program is ending in good order, so a compile that is under way may still go to the cache.
pub(crate) const FAREWELL: u8 = b'F';

/// The tags of replies, each with one part.
const OBJECT: u8 = b'o';
const REJECTED: u8 = b'r';
const OVER_LIMIT: u8 = b'l';
/// A whole reply, for a signal handler to write.
pub(crate) const CRASH_REPLY: [u8; 9] = [b'c', 0, 0, 0, 0, 0, 0, 0, 0];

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

/// How hard LLVM tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Full,
    /// No optimisation, for a module that LLVM has failed on.
    Plain,
}

/// A job as it travels.
pub(crate) struct Request {
    pub effort: Effort,
    parts: [Vec<u8>; 7],
}

impl Request {
    pub fn new(job: &Job, effort: Effort, cache_entry: Option<&Path>) -> Self {
        let [triple, cpu, features, passes, ir] =
            [job.triple, job.cpu, job.features, job.passes, job.ir].map(Vec::from);
        let bytes = |path: Option<&Path>| path.map_or(Vec::new(), |path| path.as_os_str().as_bytes().to_vec());
        Self { effort, parts: [triple, cpu, features, passes, ir, bytes(job.bitcode), bytes(cache_entry)] }
    }

    pub fn job(&self) -> Job<'_> {
        let [triple, cpu, features, passes, ir] =
            std::array::from_fn(|at| str::from_utf8(&self.parts[at]).unwrap_or_default());
        Job { triple, cpu, features, passes, bitcode: self.path(5), ir }
    }

    pub fn cache_entry(&self) -> Option<&Path> {
        self.path(6)
    }

    fn path(&self, at: usize) -> Option<&Path> {
        (!self.parts[at].is_empty()).then(|| Path::new(OsStr::from_bytes(&self.parts[at])))
    }

    pub fn send(&self, stream: &mut impl Write) -> io::Result<()> {
        let tag = if self.effort == Effort::Full { COMPILE } else { COMPILE_PLAINLY };
        send(stream, tag, &self.parts.each_ref().map(Vec::as_slice))
    }

    /// `None` for a [`FAREWELL`].
    pub fn receive(stream: &mut impl Read) -> io::Result<Option<Self>> {
        let effort = match receive_tag(stream)? {
            COMPILE => Effort::Full,
            COMPILE_PLAINLY => Effort::Plain,
            _ => return Ok(None),
        };
        Ok(Some(Self { effort, parts: receive_parts(stream)? }))
    }
}

/// An object file, or why there is none.
pub type Reply = Result<Vec<u8>, Failure>;

pub(crate) fn send_reply(stream: &mut impl Write, reply: &Reply) -> io::Result<()> {
    match reply {
        Ok(object) => send(stream, OBJECT, &[object]),
        Err(Failure::OverLimit(limit)) => send(stream, OVER_LIMIT, &[limit.as_bytes()]),
        Err(other) => send(stream, REJECTED, &[other.to_string().as_bytes()]),
    }
}

pub(crate) fn receive_reply(stream: &mut impl Read) -> io::Result<Reply> {
    let tag = receive_tag(stream)?;
    let [part] = receive_parts(stream)?;
    Ok(match tag {
        OBJECT => Ok(part),
        REJECTED => Err(Failure::Rejected(String::from_utf8_lossy(&part).into_owned())),
        OVER_LIMIT => Err(Failure::OverLimit(String::from_utf8_lossy(&part).into_owned())),
        _ => Err(Failure::Crashed),
    })
}

fn send(stream: &mut impl Write, tag: u8, parts: &[&[u8]]) -> io::Result<()> {
    stream.write_all(&[tag])?;
    for part in parts {
        stream.write_all(&(part.len() as u64).to_le_bytes())?;
        stream.write_all(part)?;
    }
    Ok(())
}

fn receive_tag(stream: &mut impl Read) -> io::Result<u8> {
    let mut tag = [0];
    stream.read_exact(&mut tag)?;
    Ok(tag[0])
}

fn receive_parts<const N: usize>(stream: &mut impl Read) -> io::Result<[Vec<u8>; N]> {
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
