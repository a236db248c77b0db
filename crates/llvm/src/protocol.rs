//! Messages to and from the helper: a fixed number of byte strings, each after its length.
//!
//! A request holds the CPU, the path of the cache entry (or nothing) and the IR. A reply holds an error message (or
//! nothing) and the object file.

use std::io::{self, Read, Write};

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
