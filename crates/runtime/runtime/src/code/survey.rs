//! Finds the device code in the files that a process has loaded. A library may ask for the device before it registers
//! its kernels, and OpenMP's are never registered.
#![allow(unsafe_code, reason = "it reads the sections of loaded files")]

use super::binary::Wrapper;
use crate::host;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ReadCache};
use rukh_object::Target;

#[derive(Default)]
pub struct Survey {
    pub wrappers: Vec<Wrapper>,
    /// The targets of each file that has OpenMP's images.
    pub offloaded: Vec<Vec<Target>>,
}

pub fn loaded_files() -> Survey {
    let mut survey = Survey::default();
    for (path, base) in host::loaded_objects() {
        // The main program has no name.
        let path = if path.as_os_str().is_empty() { "/proc/self/exe".into() } else { path };
        let Ok(file) = std::fs::File::open(path).map(ReadCache::new) else { continue };
        let Ok(file) = ElfFile64::<object::Endianness, _>::parse(&file) else { continue };
        let in_memory = |name| {
            let section = file.section_by_name(name).filter(|section| section.address() != 0)?;
            // SAFETY: the file is loaded, and the bytes are only read during this call.
            unsafe { host::readable_from(base.wrapping_add(section.address())) }.get(..section.size() as usize)
        };
        survey.wrappers.extend(in_memory(".hipFatBinSegment").unwrap_or_default().as_chunks().0);
        // LLVM gives the images a section, and GCC puts them among the constants.
        let of_gcc = || file.section_by_name(".gnu.offload_funcs").and_then(|_| in_memory(".rodata"));
        if let Some(images) = in_memory(".llvm.offloading").or_else(of_gcc) {
            let entries = rukh_object::embedded(images).into_iter().flat_map(|found| found.entries).flatten();
            survey.offloaded.push(entries.map(|entry| entry.target).collect());
        }
    }
    survey
}
