//! A program or a library, and its dynamic symbols.

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use rukh_inspect::scan::{self, Links, is_of_rocm};
use rukh_settings::LIBRARY_NAME;
use rukh_settings::soname::Soname;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The section of a shim that holds the functions which only say "not supported".
const LACKING: &str = ".lacking";

pub type Names = BTreeSet<String>;

pub struct Binary {
    /// As it was found, which is what its `$ORIGIN` follows.
    pub path: PathBuf,
    /// Without links.
    pub real_path: PathBuf,
    pub links: Links,
    bytes: memmap2::Mmap,
    imports: OnceCell<Names>,
    exports: OnceCell<Names>,
}

/// A library's name without `lib`, `.so`, a version or a wheel's hash. Any other file's is empty.
pub fn stem(name: &str) -> &str {
    Soname::of(name.as_bytes()).and_then(|soname| str::from_utf8(soname.stem).ok()).unwrap_or_default()
}

impl Binary {
    /// `None` unless it is an ELF file of 64 bits.
    pub fn open(path: &Path) -> Option<Rc<Self>> {
        let real_path = path.canonicalize().ok().filter(|path| path.is_file())?;
        let bytes = scan::map(path).ok()?;
        ElfFile64::<Endianness>::parse(&*bytes).ok()?;
        let links = scan::File { path, bytes: &bytes }.links();
        let path = path.to_owned();
        Some(Rc::new(Self { path, real_path, links, bytes, imports: OnceCell::new(), exports: OnceCell::new() }))
    }

    pub fn name(&self) -> &str {
        self.links.soname.as_deref().or_else(|| self.path.file_name()?.to_str()).unwrap_or_default()
    }

    pub fn stem(&self) -> &str {
        stem(self.name())
    }

    pub fn is_shim(&self) -> bool {
        self.links.needed.iter().any(|name| name == LIBRARY_NAME)
    }

    pub fn is_client(&self) -> bool {
        !self.is_shim() && self.links.needed.iter().any(|name| is_of_rocm(name))
    }

    fn names(&self, is_chosen: impl Fn(&ElfFile64<'_>, &ElfSymbol64<'_, '_>) -> bool) -> Names {
        let Ok(file) = ElfFile64::parse(&*self.bytes) else { return Names::new() };
        let chosen = file.dynamic_symbols().filter(|symbol| is_chosen(&file, symbol));
        chosen.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect()
    }

    /// Those that it cannot do without.
    pub fn imports(&self) -> &Names {
        self.imports.get_or_init(|| self.names(|_, symbol| symbol.is_undefined() && !symbol.is_weak()))
    }

    pub fn exports(&self) -> &Names {
        self.exports.get_or_init(|| self.names(|_, symbol| !symbol.is_undefined()))
    }

    /// Which of these it exports. For a large library, that is much quicker than listing all.
    pub fn exports_among(&self, names: &Names) -> Names {
        self.names(|_, symbol| !symbol.is_undefined() && symbol.name().is_ok_and(|name| names.contains(name)))
    }

    /// For a shim, the functions that it exports and rukh has not built.
    pub fn lacking(&self) -> Names {
        self.names(|file, symbol| {
            let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
            section.is_some_and(|section| section.name() == Ok(LACKING))
        })
    }

    pub fn is_python_module(&self) -> bool {
        self.exports().iter().any(|name| name.starts_with("PyInit_"))
    }
}
