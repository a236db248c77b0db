//! One ELF code object: its image in memory, its symbols and its kernels.

use crate::debug_info::DebugInfo;
use crate::lines::Lines;
use crate::{Descriptor, Error, Frame, KernelInfo, Target, metadata};
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

type Header = FileHeader64<LE>;

/// Code addresses are kept in 32 bits. Data may lie above.
pub(crate) const CODE_LIMIT: u64 = 1 << 31;
const METADATA_NOTE: u32 = 32;

/// Machine code, and where it lies in its object's image.
#[derive(Clone)]
pub struct Code {
    pub address: u64,
    pub bytes: Arc<[u8]>,
}

impl Code {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    /// Empty outside the code.
    pub fn from(&self, address: u64) -> &[u8] {
        self.bytes.get(address.wrapping_sub(self.address) as usize..).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub address: u64,
    pub size: u64,
    /// It is data that other objects may name.
    pub is_global_data: bool,
    is_function: bool,
}

pub struct CodeObject {
    pub target: Target,
    pub code: Code,
    /// How much memory [`Self::load`] needs.
    pub image_size: u64,
    /// For `printf` into a buffer, as the metadata has them.
    pub print_formats: Vec<String>,
    file: Vec<u8>,
    lines: OnceLock<Option<Lines>>,
    debug_info: OnceLock<Option<DebugInfo>>,
    /// Each segment's address, and its bytes in the file.
    segments: Vec<(u64, Range<usize>)>,
    symbols: HashMap<String, Symbol>,
    kernels: HashMap<String, KernelInfo>,
}

fn header(bytes: &[u8]) -> Result<&Header, Error> {
    match bytes {
        _ if !bytes.starts_with(&elf::ELFMAG) => Err(Error::UnknownFormat),
        _ if bytes.len() < size_of::<Header>() => Err(Error::Truncated("the ELF header")),
        _ => Header::parse(bytes).ok().filter(|header| header.e_machine(LE) == elf::EM_AMDGPU).ok_or(Error::NotAmdGpu),
    }
}

fn version(header: &Header) -> u32 {
    u32::from(header.e_ident.abi_version) + 2
}

pub(crate) fn target_of(bytes: &[u8]) -> Result<Target, Error> {
    header(bytes).map(|header| Target::from_elf_flags(header.e_flags(LE), version(header)))
}

/// The code object that `bytes` start with, and no more.
pub fn whole_object(bytes: &[u8]) -> Result<&[u8], Error> {
    trim(header(bytes)?, bytes)
}

/// The file ends with the last thing that its headers name.
fn trim<'a>(header: &Header, bytes: &'a [u8]) -> Result<&'a [u8], Error> {
    let segments = header.program_headers(LE, bytes).map_err(|_| Error::Truncated("the table of segments"))?;
    let sections = header.section_headers(LE, bytes).map_err(|_| Error::Truncated("the table of sections"))?;
    let tables =
        [(header.e_phoff(LE), size_of_val(segments) as u64), (header.e_shoff(LE), size_of_val(sections) as u64)];
    let parts = segments
        .iter()
        .map(|segment| segment.file_range(LE))
        .chain(sections.iter().filter_map(|section| section.file_range(LE)));
    let end = parts
        .chain(tables)
        .fold(size_of::<Header>() as u64, |end, (offset, size)| end.max(offset.saturating_add(size)));
    bytes.get(..end as usize).ok_or(Error::Truncated("a segment or a section"))
}

impl CodeObject {
    /// Copies what it needs, since a program may free or unload the bytes. They may run on past the object.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let header = header(bytes)?;
        if !(3..=6).contains(&version(header)) {
            return Err(Error::Version(version(header)));
        }
        if header.e_type(LE) != elf::ET_DYN {
            return Err(Error::NotLinked);
        }
        let file = trim(header, bytes)?;
        let code = Code { address: 0, bytes: Arc::default() };
        let mut object = Self {
            target: target_of(file)?,
            code,
            image_size: 0,
            print_formats: Vec::new(),
            file: file.to_vec(),
            lines: OnceLock::new(),
            debug_info: OnceLock::new(),
            segments: Vec::new(),
            symbols: HashMap::new(),
            kernels: HashMap::new(),
        };
        for segment in header.program_headers(LE, file)? {
            if segment.p_type(LE) == elf::PT_LOAD {
                object.add_segment(segment)?;
            }
            for note in segment.notes(LE, file)?.into_iter().flatten() {
                let note = note?;
                if note.name() == b"AMDGPU" && note.n_type(LE) == METADATA_NOTE {
                    let metadata = metadata::parse(note.desc())?;
                    object.kernels.extend(metadata.kernels.into_iter().map(|kernel| (kernel.name.clone(), kernel)));
                    object.print_formats.extend(metadata.print_formats);
                }
            }
        }
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            let table = header.sections(LE, file)?.symbols(LE, file, kind)?;
            for symbol in table.iter().filter(|symbol| symbol.is_definition(LE)) {
                let name = String::from_utf8_lossy(table.symbol_name(LE, symbol)?).into_owned();
                let is_global_data = symbol.st_type() == elf::STT_OBJECT && !symbol.is_local();
                let address = symbol.st_value(LE);
                let size = symbol.st_size(LE);
                let is_function = symbol.st_type() == elf::STT_FUNC;
                object.symbols.insert(name, Symbol { address, size, is_global_data, is_function });
            }
        }
        Ok(object)
    }

    fn add_segment(&mut self, segment: &ProgramHeader64<LE>) -> Result<(), Error> {
        let address = segment.p_vaddr(LE);
        let (offset, size) = segment.file_range(LE);
        let end = address.saturating_add(segment.p_memsz(LE).max(size));
        let range = offset as usize..(offset + size) as usize;
        if segment.p_flags(LE) & elf::PF_X != 0 {
            if end > CODE_LIMIT || !self.code.bytes.is_empty() {
                return Err(Error::Inconsistent("its code is not one segment within the first 2 GiB".to_owned()));
            }
            self.code = Code { address, bytes: self.file[range.clone()].into() };
        }
        self.image_size = self.image_size.max(end);
        self.segments.push((address, range));
        Ok(())
    }

    /// Gives `write` each piece of an image that starts at `base`, with its offset. The rest of the image is zero.
    /// `external` gives the address of a symbol that the object does not define.
    pub fn load(
        &self,
        base: u64,
        external: impl Fn(&str) -> Option<u64>,
        mut write: impl FnMut(u64, &[u8]),
    ) -> Result<(), Error> {
        self.segments.iter().for_each(|(address, range)| write(*address, &self.file[range.clone()]));
        let file = &self.file[..];
        let sections = header(file)?.sections(LE, file)?;
        for section in sections.iter().filter(|section| section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0) {
            let Some((relocations, symbols)) = section.rela(LE, file)? else { continue };
            let symbols = sections.symbol_table_by_index(LE, file, symbols)?;
            for relocation in relocations {
                let symbol = match relocation.r_sym(LE, false) {
                    0 => base,
                    index => match symbols.symbol(SymbolIndex(index as usize))? {
                        symbol if !symbol.is_undefined(LE) => base.wrapping_add(symbol.st_value(LE)),
                        symbol => {
                            let name = String::from_utf8_lossy(symbols.symbol_name(LE, symbol)?);
                            external(&name)
                                .or(symbol.is_weak().then_some(0))
                                .ok_or_else(|| Error::Undefined(name.into_owned()))?
                        }
                    },
                };
                let value = symbol.wrapping_add_signed(relocation.r_addend.get(LE)).to_le_bytes();
                // ABS32_LO and ABS32, ABS32_HI, ABS64 and RELATIVE64.
                let bytes = match relocation.r_type(LE, false) {
                    0 => continue,
                    1 | 6 => &value[..4],
                    2 => &value[4..],
                    3 | 13 => &value[..],
                    other => return Err(Error::Relocation(other)),
                };
                let at = relocation.r_offset.get(LE);
                if at.saturating_add(bytes.len() as u64) > self.image_size {
                    return Err(Error::Truncated("a relocation"));
                }
                write(at, bytes);
            }
        }
        Ok(())
    }

    /// Only a symbol that lies within the image.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.get(name).copied().filter(|symbol| symbol.address.saturating_add(symbol.size) <= self.image_size)
    }

    /// In no order.
    pub fn global_data(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().filter(|(_, symbol)| symbol.is_global_data).map(|(name, _)| &**name)
    }

    /// Kernels and what they call, in no order.
    pub fn functions(&self) -> impl Iterator<Item = (&str, Symbol)> {
        self.symbols.iter().filter(|(_, symbol)| symbol.is_function).map(|(name, symbol)| (&**name, *symbol))
    }

    /// All data that has a name and a size, in no order.
    pub fn variables(&self) -> impl Iterator<Item = (&str, Symbol)> {
        let is_variable =
            |name: &str, symbol: &Symbol| !symbol.is_function && symbol.size > 1 && !name.ends_with(".kd");
        self.symbols.iter().map(|(name, symbol)| (&**name, *symbol)).filter(move |(name, it)| is_variable(name, it))
    }

    /// It is empty without `-g`.
    pub fn debug_info(&self) -> Option<&DebugInfo> {
        self.debug_info.get_or_init(|| DebugInfo::read(&self.file)).as_ref()
    }

    /// Of the format, from 3 to 6.
    pub fn version(&self) -> u32 {
        header(&self.file).map_or(0, version)
    }

    /// In no order.
    pub fn kernels(&self) -> impl Iterator<Item = &KernelInfo> {
        self.kernels.values()
    }

    pub fn kernel(&self, name: &str) -> Option<&KernelInfo> {
        self.kernels.get(name)
    }

    pub fn descriptor(&self, kernel: &KernelInfo) -> Result<Descriptor, Error> {
        let address = self.symbol(&kernel.symbol).ok_or_else(|| Error::Undefined(kernel.symbol.clone()))?.address;
        let mut holders = self
            .segments
            .iter()
            .filter_map(|(start, range)| self.file[range.clone()].get(address.checked_sub(*start)? as usize..));
        let bytes = holders.find_map(<[u8]>::first_chunk).ok_or(Error::Truncated("a kernel's descriptor"))?;
        let descriptor = Descriptor::parse(bytes, address);
        if self.code.from(descriptor.entry).is_empty() {
            return Err(Error::Inconsistent(format!("the kernel `{}` starts outside the code", kernel.name)));
        }
        Ok(descriptor)
    }

    /// The source of the instruction at `address`, from the innermost inlined function out. Empty without `-g`.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let lines = self.lines.get_or_init(|| Lines::read(&self.file));
        lines.as_ref().and_then(|lines| lines.frames(address)).unwrap_or_default()
    }
}
