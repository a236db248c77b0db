//! Where the loader would find a library.

use crate::binary::Binary;
use rukh_settings::soname::{Soname, file_name};
use rukh_settings::{LIBRARY_NAME, library_directories};
use std::cell::LazyCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub struct Search {
    /// That of rukh's libraries. The audit library describes its folders.
    directory: PathBuf,
    /// `LD_LIBRARY_PATH`, without rukh's own.
    library_path: Vec<PathBuf>,
    /// The file that `ldconfig` writes. It holds the whole path of each library as a C string.
    cache: LazyCell<Vec<u8>>,
}

impl Search {
    pub fn new(directory: &Path, library_path: &OsStr) -> Self {
        let listed = std::env::split_paths(library_path).filter(|_| !library_path.is_empty());
        Self {
            directory: directory.to_owned(),
            library_path: listed.filter(|it| !it.join(LIBRARY_NAME).exists()).collect(),
            cache: LazyCell::new(|| std::fs::read("/etc/ld.so.cache").unwrap_or_default()),
        }
    }

    fn own(&self, folder: &str, name: &str) -> Option<PathBuf> {
        let Soname { stem, suffix } = Soname::of(name.as_bytes())?;
        let path = self.directory.join(folder).join(OsStr::from_bytes(&[b"lib", stem, suffix].concat()));
        path.exists().then_some(path)
    }

    /// What rukh puts in place of a library of this name.
    pub fn replacement(&self, name: &str) -> Option<Rc<Binary>> {
        Binary::open(&self.own("", name)?)
    }

    pub fn fallback(&self, name: &str) -> Option<Rc<Binary>> {
        Binary::open(&self.own("fallback", name)?)
    }

    /// Whether rukh has the library, and may leave it to AMD's unasked.
    pub fn is_optional(&self, name: &str) -> bool {
        self.own("optional", name).is_some()
    }

    /// What `asker` would get without rukh. `others` are the rest of its process, whose `DT_RPATH` it may inherit.
    pub fn installed(&self, name: &str, asker: Option<&Binary>, others: &[Rc<Binary>]) -> Option<Rc<Binary>> {
        let open = |path: PathBuf| Binary::open(&path).filter(|file| !file.is_shim());
        if name.contains('/') {
            return open(name.into());
        }
        let of_asker = |is_runpath| asker.filter(|it| it.links.has_runpath == is_runpath).into_iter();
        let inherited = others.iter().map(|other| &**other).filter(|other| !other.links.has_runpath);
        let inherited = inherited.filter(|_| !asker.is_some_and(|asker| asker.links.has_runpath));
        let first = of_asker(false).chain(inherited).flat_map(|file| &file.links.directories);
        let last = of_asker(true).flat_map(|file| &file.links.directories);
        let mut listed = first.chain(&self.library_path).chain(last).map(|directory| directory.join(name));
        listed.find_map(open).or_else(|| {
            let texts = self.cache.split(|&byte| byte == 0);
            let cached = texts.filter(|path| path.starts_with(b"/") && file_name(path) == name.as_bytes());
            let usual = ["/", "/usr"].into_iter().flat_map(library_directories).map(|it| it.join(name));
            cached.map(|path| OsStr::from_bytes(path).into()).chain(usual).find_map(open)
        })
    }
}
