//! The list of code objects in what a program hands to the runtime.

use crate::code_object::target_of;
use crate::{Error, Target, compressed};
use std::borrow::Cow;
use std::io::{self, Read};

pub(crate) const SIGNATURE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// Far above any real bundle. With no length to go by, these keep a damaged count from being believed.
const MOST_ENTRIES: u64 = 4096;
const LONGEST_ID: u64 = 1024;

pub struct Entry<'a> {
    pub target: Target,
    image: &'a [u8],
    offset: u64,
    size: u64,
}

impl<'a> Entry<'a> {
    pub fn is_compressed(&self) -> bool {
        self.image.starts_with(compressed::SIGNATURE)
    }

    /// Where it ends in its bundle, once that is unpacked.
    pub(crate) fn end(&self) -> u64 {
        self.offset.saturating_add(self.size)
    }

    /// The code object, and perhaps more after it. Of a compressed bundle, only this much is kept in memory.
    pub fn bytes(&self) -> Result<Cow<'a, [u8]>, Error> {
        let bytes = if self.is_compressed() {
            let mut reader = compressed::unpack(self.image)?;
            let mut bytes = Vec::new();
            io::copy(&mut reader.by_ref().take(self.offset), &mut io::sink())?;
            reader.take(self.size).read_to_end(&mut bytes)?;
            (bytes.len() as u64 == self.size).then_some(Cow::Owned(bytes))
        } else {
            self.image.get(self.offset as usize..).and_then(|rest| rest.get(..self.size as usize)).map(Cow::Borrowed)
        };
        bytes.ok_or(Error::Truncated("a code object"))
    }
}

/// The code objects of a bundle, or a bare code object by itself. `image` may run on past the end of either.
pub fn entries(image: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    match image {
        _ if image.starts_with(SIGNATURE) => bundle_entries(image, &mut &*image),
        _ if image.starts_with(compressed::SIGNATURE) => bundle_entries(image, &mut compressed::unpack(image)?),
        _ => Ok(vec![Entry { target: target_of(image)?, image, offset: 0, size: image.len() as u64 }]),
    }
}

fn bundle_entries<'a>(image: &'a [u8], list: &mut dyn Read) -> Result<Vec<Entry<'a>>, Error> {
    if take(list, SIGNATURE.len() as u64, "the bundle's signature")? != SIGNATURE {
        return Err(Error::Compressed("what it holds is not a bundle".to_owned()));
    }
    let count = at_most(take_number(list)?, MOST_ENTRIES, "number of entries")?;
    let mut entries = Vec::new();
    for _ in 0..count {
        let offset = take_number(list)?;
        let size = take_number(list)?;
        let length = at_most(take_number(list)?, LONGEST_ID, "length of an entry's id")?;
        let id = String::from_utf8_lossy(&take(list, length, "an entry's id")?).into_owned();
        // The others are for the host, or are SPIR-V (`spirv64-amd-amdhsa--amdgcnspirv`), which is no machine code.
        if !id.contains("amdgcn-") || size == 0 {
            continue;
        }
        let named = id.find("gfx").and_then(|at| Target::parse(&id[at..]));
        let mut entry = Entry { target: named.clone().unwrap_or_else(|| Target::plain(&id)), image, offset, size };
        // Older kinds of entry do not name their features, and are not compressed.
        if image.starts_with(SIGNATURE) {
            let bytes = entry.bytes()?;
            entry.target = named.filter(|_| id.starts_with("hipv4")).map_or_else(|| target_of(&bytes), Ok)?;
        }
        entries.push(entry);
    }
    Ok(entries)
}

fn take(list: &mut dyn Read, count: u64, what: &'static str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    (list.take(count).read_to_end(&mut bytes)? as u64 == count).then_some(bytes).ok_or(Error::Truncated(what))
}

fn take_number(list: &mut dyn Read) -> Result<u64, Error> {
    Ok(take(list, 8, "the bundle's list of entries")?
        .iter()
        .rev()
        .fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

fn at_most(number: u64, limit: u64, what: &str) -> Result<u64, Error> {
    let complaint = || Error::Inconsistent(format!("the bundle's {what} is {number}, and the limit is {limit}"));
    (number <= limit).then_some(number).ok_or_else(complaint)
}
