//! Finds the device code in any file. Compilers put it in `.hip_fatbin`, but libraries also keep it in plain arrays.

use crate::{Entry, Error, bundle, compressed, entries, whole_object};
use memchr::memmem;

/// How a 64-bit ELF file for AMD's HSA starts.
const CODE_OBJECT: &[u8] = b"\x7fELF\x02\x01\x01\x40";

/// A bundle, or a code object by itself.
pub struct Embedded<'a> {
    pub offset: usize,
    pub is_bundle: bool,
    /// An error may only mean that other data looks like the start of one.
    pub entries: Result<Vec<Entry<'a>>, Error>,
}

/// In the order of the file.
pub fn embedded(file: &[u8]) -> Vec<Embedded<'_>> {
    let signatures = [bundle::SIGNATURE, compressed::SIGNATURE, CODE_OBJECT];
    let mut starts: Vec<_> = signatures.iter().flat_map(|signature| memmem::find_iter(file, signature)).collect();
    starts.sort_unstable();
    let mut found = Vec::new();
    let mut end = 0;
    for offset in starts {
        if offset as u64 >= end {
            let image = &file[offset..];
            let is_bundle = !file[offset..].starts_with(CODE_OBJECT);
            let entries = if is_bundle { entries(image) } else { whole_object(image).and_then(entries) };
            let length = entries.iter().flatten().map(|entry| match entry.is_compressed() {
                true => compressed::stated_length(image).unwrap_or(0),
                false => entry.end(),
            });
            end = length.max().unwrap_or(0).saturating_add(offset as u64);
            found.push(Embedded { offset, is_bundle, entries });
        }
    }
    found
}
