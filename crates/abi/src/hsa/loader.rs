//! AMD's extension that tells where code objects were loaded. Programs get its functions in a table.

use super::executable::{self, EXECUTABLES, LOADED, Loaded};
use super::status::{Code, Status};
use super::{Answer, Visitor, answer, require, visit};
use crate::handles::Handle;
use crate::pointers::Out;
use std::ffi::c_int;
use std::sync::Arc;

/// How many functions each minor version has.
pub const TABLE_LENGTHS: [usize; 4] = [3, 5, 6, 7];
const IN_MEMORY: u32 = 2;

pub fn table() -> [usize; 7] {
    [
        query_host_address as *const (),
        query_segment_descriptors as *const (),
        query_executable as *const (),
        iterate_loaded_code_objects as *const (),
        loaded_code_object_get_info as *const (),
        create_reader_from_part_of_file as *const (),
        iterate_executables as *const (),
    ]
    .map(|function| function as usize)
}

fn loaded_at(address: u64) -> Result<Arc<Loaded>, Code> {
    LOADED.all().into_iter().find(|loaded| loaded.module.addresses().contains(&address)).ok_or(Code::INVALID_ARGUMENT)
}

extern "C" fn query_host_address(address: u64, on_host: Out<u64>) -> Code {
    guarded!("hsa_ven_amd_loader_query_host_address", (address, on_host), || loaded_at(address)
        .and_then(|_| Ok(on_host.set(address)?)))
}

extern "C" fn query_executable(address: u64, executable: Out<Handle>) -> Code {
    guarded!("hsa_ven_amd_loader_query_executable", (address, executable), || Ok(
        executable.set(loaded_at(address)?.executable)?
    ))
}

/// Each code object is one segment. With no room given, it only counts them.
extern "C" fn query_segment_descriptors(descriptors: Out<[u64; 8]>, count: Out<usize>) -> Code {
    guarded!("hsa_ven_amd_loader_query_segment_descriptors", (descriptors, count), || {
        let all = LOADED.all();
        require(descriptors.is_null() == (count.get()? == 0))?;
        if descriptors.is_null() {
            return Ok(count.set(all.len())?);
        }
        (count.get()? == all.len()).then_some(()).ok_or(Code::INCOMPATIBLE_ARGUMENTS)?;
        Ok(descriptors.set_all(all.iter().map(|loaded| {
            let (file, image) = (&loaded.reader.bytes, loaded.module.addresses());
            let (agent, executable) = (loaded.agent.handle(), loaded.executable.0 as u64);
            [
                agent,
                executable,
                IN_MEMORY.into(),
                file.as_ptr() as u64,
                file.len() as u64,
                0,
                image.start,
                image.end - image.start,
            ]
        }))?)
    })
}

extern "C" fn iterate_loaded_code_objects(
    handle: Handle,
    visitor: Option<extern "C" fn(Handle, Handle, usize) -> Code>,
    data: usize,
) -> Code {
    guarded!("hsa_ven_amd_loader_executable_iterate_loaded_code_objects", (handle, visitor, data), || {
        let visitor = visitor.ok_or(Code::INVALID_ARGUMENT)?;
        let all = executable::with_executable(handle, |executable| Ok(executable.loaded.clone()))?;
        all.into_iter().try_for_each(|loaded| visitor(handle, loaded, data).into_status())
    })
}

fn describe(loaded: &Loaded, attribute: u32, value: Answer) -> Status {
    const OF_AN_AGENT: u32 = 2;
    let (reader, image) = (&loaded.reader, loaded.module.addresses());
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

extern "C" fn loaded_code_object_get_info(loaded: Handle, attribute: u32, value: Answer) -> Code {
    guarded!("hsa_ven_amd_loader_loaded_code_object_get_info", (loaded, attribute, value), || {
        describe(&*LOADED.get(loaded).ok_or(Code::INVALID_CODE_OBJECT)?, attribute, value)
    })
}

extern "C" fn create_reader_from_part_of_file(descriptor: c_int, offset: u64, size: u64, reader: Out<Handle>) -> Code {
    let name = "hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size";
    guarded!(name, (descriptor, offset, size, reader), || executable::read_file(descriptor, offset, Some(size), reader))
}

extern "C" fn iterate_executables(visitor: Visitor<Handle>, data: usize) -> Code {
    guarded!("hsa_ven_amd_loader_iterate_executables", (visitor, data), || visit(EXECUTABLES.handles(), visitor, data))
}
