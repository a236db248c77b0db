//! From a code address to the source, by DWARF.

use gimli::{Dwarf, EndianArcSlice, LittleEndian};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection};
use std::collections::BTreeSet;
use std::sync::Mutex;

#[derive(Clone, Debug)]
pub struct Frame {
    pub function: Option<String>,
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
}

impl Frame {
    pub fn is_in_system_header(&self) -> bool {
        is_system_header(&self.file)
    }

    /// The innermost outside the system's and HIP's headers, or else the outermost.
    pub fn of_user(frames: &[Self]) -> Option<&Self> {
        frames.iter().find(|frame| !frame.is_in_system_header()).or(frames.last())
    }
}

pub fn is_system_header(path: &str) -> bool {
    ["/usr/include/", "/include/hip/", "/include/c++/", "/lib/clang/", "/opt/rocm"]
        .iter()
        .any(|part| path.contains(part))
}

/// A C++ name as it was written. Any other stays as it is.
pub fn demangle(name: &str) -> String {
    // The demangler takes only ASCII. So each other character gives way to a code of as many bytes, and comes back.
    let others = BTreeSet::from_iter(name.chars().filter(|character| !character.is_ascii()));
    let code =
        |(other, letter): (char, char)| (other.to_string(), format!("${letter}{}", "_".repeat(other.len_utf8() - 2)));
    let codes = Vec::from_iter(others.into_iter().zip(('a'..='z').chain('A'..='Z').chain('0'..='9')).map(code));
    let coded = codes.iter().fold(name.to_owned(), |name, (other, code)| name.replace(other, code));
    let symbol = cpp_demangle::Symbol::new(&coded).ok().filter(|_| name.starts_with("_Z"));
    let Some(plain) = symbol.and_then(|symbol| symbol.demangle(&Default::default()).ok()) else {
        return name.to_owned();
    };
    codes.iter().fold(plain, |plain, (other, code)| plain.replace(code, other))
}

pub(crate) type Reader = EndianArcSlice<LittleEndian>;

pub(crate) fn dwarf_of<'data>(elf: &impl Object<'data>) -> Option<Dwarf<Reader>> {
    let section = |name| elf.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default();
    Dwarf::load(|id| Ok::<_, ()>(EndianArcSlice::new(section(id.name()).into(), LittleEndian))).ok()
}

/// The debugging information of an ELF file. Each part is parsed when it is first needed.
pub(crate) struct Lines(Mutex<addr2line::Context<Reader>>);

impl Lines {
    pub fn read(file: &[u8]) -> Option<Self> {
        Self::of(&ElfFile64::<object::LittleEndian>::parse(file).ok()?)
    }

    pub fn of<'data>(elf: &impl Object<'data>) -> Option<Self> {
        Some(Self(Mutex::new(addr2line::Context::from_dwarf(dwarf_of(elf)?).ok()?)))
    }

    pub fn frames(&self, address: u64) -> Option<Vec<Frame>> {
        let context = self.0.lock().ok()?;
        let mut found = context.find_frames(address).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Ok(Some(frame)) = found.next() {
            let function = frame.function.and_then(|function| Some(demangle(&function.raw_name().ok()?)));
            if let Some(addr2line::Location { file: Some(file), line: Some(line), column }) = frame.location {
                frames.push(Frame {
                    function,
                    file: file.to_owned(),
                    line,
                    column: column.filter(|&column| column > 0),
                });
            }
        }
        Some(frames)
    }
}
