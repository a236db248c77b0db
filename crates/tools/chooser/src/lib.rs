//! Decides whether a process gets rukh's library or AMD's, and says why one will not load. Private to rukh.
//!
//! The audit library runs this as a program whenever the loader begins to search for a maths library, or is about to
//! give up on any of ROCm's. The loader works breadth first, and the file that needs AMD's library may not be loaded
//! yet. So the chooser predicts all that the loader is going to load (`closure`), and applies its `rule` to that. It
//! keeps no state: what it chose before shows in the files that the process has mapped.

mod binary;
mod closure;
mod forecast;
mod rule;
mod search;

use binary::Binary;
use closure::Process;
pub use forecast::Forecast;
use search::Search;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

/// The arguments are its own path, the library's name, the path of the file that asks for it, `LD_LIBRARY_PATH`, and
/// two descriptors: the process's `/proc/self/maps`, and a file for the answer. That is the path of AMD's library as a
/// C string, or nothing.
pub fn main(arguments: &[OsString]) -> Option<()> {
    let [own, name, asker, library_path, mappings, answer] = arguments else { return None };
    let search = Search::new(Path::new(own).parent()?, library_path);
    let loaded = mapped_files(inherited(mappings)?)?;
    let process = Process { search: &search, loaded, asked: name.to_str()?, asker: Binary::open(Path::new(asker)) };
    let amds = rule::choose(&process)?;
    inherited(answer)?.write_all(&[amds.as_os_str().as_bytes(), b"\0"].concat()).ok()
}

#[allow(unsafe_code, reason = "std cannot take over a descriptor safely")]
fn inherited(number: &OsStr) -> Option<File> {
    let descriptor = number.to_str()?.parse().ok().filter(|&descriptor| descriptor >= 0)?;
    // SAFETY: the audit library opened it for this process, and nothing else here uses it.
    Some(unsafe { File::from_raw_fd(descriptor) })
}

/// The program and its libraries.
fn mapped_files(mut mappings: File) -> Option<Vec<Rc<Binary>>> {
    let mut text = Vec::new();
    mappings.read_to_end(&mut text).ok()?;
    let is_code = |line: &&[u8]| line.split(|&byte| byte == b' ').nth(1).is_some_and(|access| access.contains(&b'x'));
    let lines = text.split(|&byte| byte == b'\n').filter(is_code);
    let paths: BTreeSet<_> = lines.filter_map(|line| Some(&line[line.iter().position(|&it| it == b'/')?..])).collect();
    Some(paths.into_iter().filter_map(|path| Binary::open(Path::new(OsStr::from_bytes(path)))).collect())
}
