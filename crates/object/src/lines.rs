//! From a code address to the source, by DWARF.

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection};

#[derive(Clone, Debug)]
pub struct Frame {
    pub function: Option<String>,
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
}

/// A C++ name as it was written. Any other stays as it is.
pub fn demangle(name: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle(&Default::default()).ok()).unwrap_or_else(|| name.to_owned())
}

pub(crate) fn frames(file: &[u8], address: u64) -> Option<Vec<Frame>> {
    let elf = ElfFile64::<object::LittleEndian>::parse(file).ok()?;
    let section = |name| elf.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default();
    let dwarf = Dwarf::load(|id| Ok::<_, ()>(EndianSlice::new(section(id.name()), LittleEndian))).ok()?;
    let context = addr2line::Context::from_dwarf(dwarf).ok()?;
    let (mut found, mut frames) = (context.find_frames(address).skip_all_loads().ok()?, Vec::new());
    while let Ok(Some(frame)) = found.next() {
        let function = frame.function.and_then(|function| Some(demangle(&function.raw_name().ok()?)));
        if let Some(addr2line::Location { file: Some(file), line: Some(line), column }) = frame.location {
            frames.push(Frame { function, file: file.to_owned(), line, column: column.filter(|&column| column > 0) });
        }
    }
    Some(frames)
}
