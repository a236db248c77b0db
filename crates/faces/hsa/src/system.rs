//! What the runtime says of itself.

use crate::agent::Agent;
use crate::answer::{Answer, answer};
use crate::extension::{self, IMAGES, LOADER, PROFILER, VERSION};
use crate::session::{Face, platform};
use crate::status::{Code, Status, require};
use crate::{image, image_copy, loader};
use rukh_aql::clock::{TIMESTAMP_HZ, timestamp};
use rukh_ffi::{Out, export};
use std::ffi::c_char;

const EXTENSION_NAMES: [(u16, &std::ffi::CStr); 7] = [
    (0, c"HSA_EXTENSION_FINALIZER"),
    (IMAGES, c"HSA_EXTENSION_IMAGES"),
    (2, c"HSA_EXTENSION_PERFORMANCE_COUNTERS"),
    (3, c"HSA_EXTENSION_PROFILING_EVENTS"),
    (PROFILER, c"HSA_EXTENSION_AMD_PROFILER"),
    (LOADER, c"HSA_EXTENSION_AMD_LOADER"),
    (0x202, c"HSA_EXTENSION_AMD_AQLPROFILE"),
];

fn minor_version(extension: u16, major: u16) -> Result<Option<u16>, Code> {
    require(extension <= 3 || (PROFILER..=0x203).contains(&extension))?;
    Ok([(IMAGES, 0), (PROFILER, 0), (LOADER, 3)]
        .into_iter()
        .find(|known| (known.0, 1) == (extension, major))
        .map(|known| known.1))
}

fn supports(extension: u16, major: u16, minor: u16, result: Out<bool>) -> Status {
    Ok(result.set(minor_version(extension, major)?.is_some_and(|newest| minor <= newest))?)
}

fn supports_major(extension: u16, major: u16, minor: Out<u16>, result: Out<bool>) -> Status {
    let found = minor_version(extension, major)?;
    minor.set(found.unwrap_or(0))?;
    Ok(result.set(found.is_some())?)
}

fn write_table(extension: u16, major: u16, functions: usize, table: Out<usize>) -> Status {
    require(functions > 0 && !table.is_null())?;
    let all = match (extension, major) {
        (LOADER, 1) => loader::table().to_vec(),
        (IMAGES, 1) => image::table(image_copy::table()).to_vec(),
        _ => return Err(Code::ERROR),
    };
    Ok(table.set_all(all.into_iter().take(functions))?)
}

export!(
    fn hsa_system_get_info(attribute: u32, value: Answer) -> Status {
        const LARGE_MODEL: u32 = 1;
        match attribute {
            0 | 0x207 => answer(value, VERSION.0),
            1 => answer(value, VERSION.1),
            2 => answer(value, timestamp()),
            3 => answer(value, TIMESTAMP_HZ),
            // The longest wait, and that bytes are little-endian.
            4 => answer(value, u64::MAX),
            5 => answer(value, 0u32),
            6 => answer(value, LARGE_MODEL),
            7 => answer(value, extension::supported()),
            0x200 => answer(value, concat!("rukh ", env!("CARGO_PKG_VERSION"), "\0").as_ptr()),
            // That kernels reach the program's memory, and that they retry their faults.
            0x202 | 0x206 => answer(value, platform()?.agents.iter().any(|device| device.reaches_pageable())),
            // Memory that migrates, `mwaitx` and DMA buffers; then virtual memory.
            0x201 | 0x203 | 0x204 => answer(value, false),
            0x205 => answer(value, true),
            0x208 => answer(value, 6u16),
            _ => Err(Code::INVALID_ARGUMENT),
        }
    }

    fn hsa_extension_get_name(extension: u16, name: Out<*const c_char>) -> Status {
        Ok(name
            .set(EXTENSION_NAMES.iter().find(|known| known.0 == extension).ok_or(Code::INVALID_ARGUMENT)?.1.as_ptr())?)
    }

    fn hsa_system_extension_supported(extension: u16, major: u16, minor: u16, result: Out<bool>) -> Status {
        supports(extension, major, minor, result)
    }

    fn hsa_system_major_extension_supported(extension: u16, major: u16, minor: Out<u16>, result: Out<bool>) -> Status {
        supports_major(extension, major, minor, result)
    }

    fn hsa_agent_extension_supported(
        extension: u16,
        agent: Agent,
        major: u16,
        minor: u16,
        result: Out<bool>,
    ) -> Status {
        agent.device().and(supports(extension, major, minor, result))
    }

    fn hsa_agent_major_extension_supported(
        extension: u16,
        agent: Agent,
        major: u16,
        minor: Out<u16>,
        result: Out<bool>,
    ) -> Status {
        agent.device().and(supports_major(extension, major, minor, result))
    }

    fn hsa_system_get_extension_table(extension: u16, major: u16, minor: u16, table: Out<usize>) -> Status {
        let lengths = if extension == IMAGES { &[image::FIRST_TABLE_LENGTH][..] } else { &loader::TABLE_LENGTHS };
        write_table(extension, major, *lengths.get(usize::from(minor)).ok_or(Code::INVALID_ARGUMENT)?, table)
    }

    fn hsa_system_get_major_extension_table(extension: u16, major: u16, bytes: usize, table: Out<usize>) -> Status {
        write_table(extension, major, bytes / size_of::<usize>(), table)
    }

    /// There is nothing to log.
    fn hsa_amd_enable_logging() -> Status {
        Ok(())
    }
);
