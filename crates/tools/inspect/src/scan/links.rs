//! What a host's ELF file says of the libraries that it needs.

use super::File;
use object::read::elf::{Dyn, ElfFile64};
use object::{Endianness, Object, ObjectSection, elf};
use rukh_settings::soname::Soname;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Links {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// Its `DT_RPATH` and `DT_RUNPATH`.
    pub directories: Vec<PathBuf>,
    /// They are a `DT_RUNPATH`, which the loader searches after `LD_LIBRARY_PATH`, and not before.
    pub has_runpath: bool,
    /// The symbol versions that it needs, such as `hip_4.2`.
    pub versions: Vec<String>,
}

/// Whether a soname is that of one of ROCm's libraries.
pub fn is_of_rocm(soname: &str) -> bool {
    Soname::of(soname.as_bytes()).is_some_and(Soname::is_of_rocm)
}

pub(crate) fn section_offset(bytes: &[u8], name: &str) -> Option<usize> {
    Some(ElfFile64::<Endianness>::parse(bytes).ok()?.section_by_name(name)?.file_range()?.0 as usize)
}

impl File<'_> {
    /// None if it is not linked dynamically, or not an ELF file at all.
    pub fn links(&self) -> Links {
        self.read_links().unwrap_or_default()
    }

    fn read_links(&self) -> Option<Links> {
        let file = ElfFile64::<Endianness>::parse(self.bytes).ok()?;
        let bytes = self.bytes;
        let endian = file.endian();
        let sections = file.elf_section_table();
        let (entries, strings) = sections.dynamic(endian, bytes).ok()??;
        let strings = sections.strings(endian, bytes, strings).ok()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let tagged = |tag| {
            let entries = entries.iter().filter(move |entry| entry.tag32(endian) == Some(tag));
            entries.filter_map(move |entry| entry.string(endian, strings).ok()).map(text)
        };
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.to_owned());
        let origin = real.parent().unwrap_or(Path::new(".")).to_string_lossy();
        let lists = tagged(elf::DT_RPATH).chain(tagged(elf::DT_RUNPATH));
        let lists = lists.map(|list| list.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin));
        let directories = lists.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>()).collect();

        let mut versions = Vec::new();
        if let Ok(Some((mut needs, _))) = sections.gnu_verneed(endian, bytes) {
            while let Ok(Some((_, mut names))) = needs.next() {
                while let Ok(Some(name)) = names.next() {
                    versions.extend(name.name(endian, strings).map(text));
                }
            }
        }
        let needed = tagged(elf::DT_NEEDED).collect();
        let has_runpath = tagged(elf::DT_RUNPATH).next().is_some();
        Some(Links { soname: tagged(elf::DT_SONAME).next(), needed, directories, has_runpath, versions })
    }
}
