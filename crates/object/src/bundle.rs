//! The list of code objects in what a program hands to the runtime.

use crate::code_object::target_of;
use crate::{Error, Target};

const SIGNATURE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// Far above any real bundle. With no length to go by, these keep a damaged count from being believed.
const MOST_ENTRIES: u64 = 4096;
const LONGEST_ID: u64 = 1024;

pub struct Entry<'a> {
    pub target: Target,
    /// The code object starts here; more may follow it.
    pub bytes: &'a [u8],
}

/// The code objects of a bundle, or a bare code object by itself. `image` may run on past the end of either.
pub fn entries(image: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    match image.strip_prefix(SIGNATURE) {
        Some(list) => bundle_entries(image, list),
        None if image.starts_with(b"CCOB") => Err(Error::Compressed),
        None => Ok(vec![Entry { target: target_of(image)?, bytes: image }]),
    }
}

fn bundle_entries<'a>(image: &'a [u8], mut list: &[u8]) -> Result<Vec<Entry<'a>>, Error> {
    let count = at_most(take_number(&mut list)?, MOST_ENTRIES, "number of entries")?;
    let mut entries = Vec::new();
    for _ in 0..count {
        let (offset, size) = (take_number(&mut list)?, take_number(&mut list)?);
        let length = at_most(take_number(&mut list)?, LONGEST_ID, "length of an entry's id")?;
        let id = String::from_utf8_lossy(list.split_off(..length as usize).ok_or(Error::Truncated("an entry's id"))?);
        if !id.contains("amdgcn") || size == 0 {
            continue;
        }
        let bytes = image.get(offset as usize..).and_then(|rest| rest.get(..size as usize));
        let bytes = bytes.ok_or(Error::Truncated("a code object"))?;
        // Older kinds of entry do not name their features.
        let named = id.find("gfx").filter(|_| id.starts_with("hipv4")).and_then(|at| Target::parse(&id[at..]));
        entries.push(Entry { target: named.map_or_else(|| target_of(bytes), Ok)?, bytes });
    }
    Ok(entries)
}

fn take_number(list: &mut &[u8]) -> Result<u64, Error> {
    let (number, rest) = list.split_first_chunk().ok_or(Error::Truncated("the bundle's list of entries"))?;
    *list = rest;
    Ok(u64::from_le_bytes(*number))
}

fn at_most(number: u64, limit: u64, what: &str) -> Result<u64, Error> {
    let complaint = || Error::Inconsistent(format!("the bundle's {what} is {number}, and the limit is {limit}"));
    (number <= limit).then_some(number).ok_or_else(complaint)
}
