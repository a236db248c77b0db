//! From a place in the file of the host's program, or of a library, to its function and source.

use crate::lines::Lines;
use crate::{Frame, demangle};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};
use std::ops::Range;

pub struct HostFile {
    /// Each one's bytes in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    functions: Vec<(Range<u64>, String)>,
    lines: Option<Lines>,
}

/// What a file says of one of its instructions.
pub struct HostPlace {
    /// As the file's own tables count it, and as `addr2line` takes it.
    pub address: u64,
    pub function: Option<String>,
    /// From the innermost inlined function out. Empty without `-g`.
    pub frames: Vec<Frame>,
}

impl HostFile {
    pub fn open(path: &str) -> Option<Self> {
        let file = ReadCache::new(std::fs::File::open(path).ok()?);
        let elf = ElfFile64::<object::LittleEndian, _>::parse(&file).ok()?;
        let range = |(start, size): (u64, u64)| start..start.saturating_add(size);
        let segments = elf.segments().map(|segment| (range(segment.file_range()), segment.address())).collect();
        let functions = elf.symbols().chain(elf.dynamic_symbols()).filter(|symbol| symbol.kind() == SymbolKind::Text);
        let functions = functions.filter_map(|it| Some((range((it.address(), it.size())), it.name().ok()?.to_owned())));
        Some(Self { segments, functions: functions.collect(), lines: Lines::of(&elf) })
    }

    pub fn place(&self, offset: u64) -> Option<HostPlace> {
        let (bytes, start) = self.segments.iter().find(|(bytes, _)| bytes.contains(&offset))?;
        let address = start.wrapping_add(offset - bytes.start);
        let function = self.functions.iter().find(|(code, _)| code.contains(&address)).map(|(_, name)| demangle(name));
        let frames = self.lines.as_ref().and_then(|lines| lines.frames(address)).unwrap_or_default();
        Some(HostPlace { address, function, frames })
    }
}
