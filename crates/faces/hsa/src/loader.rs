//! AMD's extension that tells where code objects were loaded. Programs get its functions in a table.

use crate::answer::{Answer, Visitor, answer, visit};
use crate::executable::{self, EXECUTABLES, LOADED, Loaded};
use crate::status::{Code, Face, Status, require, require_or};
use rukh_ffi::{Out, export};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;
use std::sync::Arc;

/// How many functions each minor version has.
pub const TABLE_LENGTHS: [usize; 4] = [3, 5, 6, 7];
const IN_MEMORY: u32 = 2;

pub fn table() -> [usize; 7] {
    [
        hsa_ven_amd_loader_query_host_address as *const (),
        hsa_ven_amd_loader_query_segment_descriptors as *const (),
        hsa_ven_amd_loader_query_executable as *const (),
        hsa_ven_amd_loader_executable_iterate_loaded_code_objects as *const (),
        hsa_ven_amd_loader_loaded_code_object_get_info as *const (),
        hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size as *const (),
        hsa_ven_amd_loader_iterate_executables as *const (),
    ]
    .map(|function| function as usize)
}

fn loaded_at(address: Address) -> Result<Arc<Loaded>, Code> {
    LOADED.all().into_iter().find(|loaded| loaded.module.addresses().contains(&address.0)).ok_or(Code::INVALID_ARGUMENT)
}

/// As `hsa_ven_amd_loader_segment_descriptor_t`. Each code object is one segment.
fn segment(loaded: &Loaded) -> [u64; 8] {
    let file = &loaded.reader.bytes;
    let image = loaded.module.addresses();
    [
        loaded.agent.handle(),
        loaded.executable.0 as u64,
        IN_MEMORY.into(),
        file.as_ptr() as u64,
        file.len() as u64,
        0,
        image.start,
        image.end - image.start,
    ]
}

fn describe(loaded: &Loaded, attribute: u32, value: Answer) -> Status {
    const OF_AN_AGENT: u32 = 2;
    let reader = &loaded.reader;
    let image = loaded.module.addresses();
    match attribute {
        1 => answer(value, loaded.executable),
        2 => answer(value, OF_AN_AGENT),
        3 => answer(value, loaded.agent),
        4 => answer(value, IN_MEMORY),
        5 => answer(value, reader.bytes.as_ptr()),
        6 => answer(value, reader.bytes.len()),
        // How far it was moved, and where it starts.
        8 | 9 => answer(value, image.start),
        10 => answer(value, image.end - image.start),
        11 => answer(value, reader.uri.len() as u32),
        12 => Ok(value.set_all(reader.uri.bytes())?),
        _ => Err(Code::INVALID_ARGUMENT),
    }
}

export!(
    fn hsa_ven_amd_loader_query_host_address(address: Address, on_host: Out<Address>) -> Status {
        loaded_at(address)?;
        Ok(on_host.set(address)?)
    }

    fn hsa_ven_amd_loader_query_executable(address: Address, executable: Out<Handle>) -> Status {
        Ok(executable.set(loaded_at(address)?.executable)?)
    }

    /// With no room given, it only counts them.
    fn hsa_ven_amd_loader_query_segment_descriptors(descriptors: Out<[u64; 8]>, count: Out<usize>) -> Status {
        let all = LOADED.all();
        require(descriptors.is_null() == (count.get()? == 0))?;
        if descriptors.is_null() {
            return Ok(count.set(all.len())?);
        }
        require_or(count.get()? == all.len(), Code::INCOMPATIBLE_ARGUMENTS)?;
        Ok(descriptors.set_all(all.iter().map(|loaded| segment(loaded)))?)
    }

    fn hsa_ven_amd_loader_executable_iterate_loaded_code_objects(
        handle: Handle,
        visitor: Option<extern "C" fn(Handle, Handle, usize) -> Code>,
        data: usize,
    ) -> Status {
        let visitor = visitor.ok_or(Code::INVALID_ARGUMENT)?;
        let all = executable::with_executable(handle, |executable| Ok(executable.loaded.clone()))?;
        all.into_iter().try_for_each(|loaded| visitor(handle, loaded, data).into_status())
    }

    fn hsa_ven_amd_loader_loaded_code_object_get_info(loaded: Handle, attribute: u32, value: Answer) -> Status {
        describe(&*LOADED.get(loaded).ok_or(Code::INVALID_CODE_OBJECT)?, attribute, value)
    }

    fn hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size(
        descriptor: c_int,
        offset: u64,
        size: u64,
        reader: Out<Handle>,
    ) -> Status {
        executable::read_file(descriptor, offset, Some(size), reader)
    }

    fn hsa_ven_amd_loader_iterate_executables(visitor: Visitor<Handle>, data: usize) -> Status {
        visit(EXECUTABLES.handles(), visitor, data)
    }
);
