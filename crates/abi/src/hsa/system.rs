//! Starting and stopping the runtime, and what it says of itself.

use super::agent::Agent;
use super::status::{Code, Status};
use super::{Answer, answer, executable, loader, memory, queue, require, signal, watcher};
use crate::pointers::Out;
use parking_lot::Mutex;
use rukh_device::{Platform, WALL_CLOCK_HZ};
use std::ffi::c_char;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// Timestamps count nanoseconds.
pub const TICKS_PER_SECOND: u64 = 1_000_000_000;
pub const VERSION: (u16, u16) = (1, 1);
const PROFILER: u16 = 0x200;
const LOADER: u16 = 0x201;
const EXTENSION_NAMES: [(u16, &std::ffi::CStr); 7] = [
    (0, c"HSA_EXTENSION_FINALIZER"),
    (1, c"HSA_EXTENSION_IMAGES"),
    (2, c"HSA_EXTENSION_PERFORMANCE_COUNTERS"),
    (3, c"HSA_EXTENSION_PROFILING_EVENTS"),
    (PROFILER, c"HSA_EXTENSION_AMD_PROFILER"),
    (LOADER, c"HSA_EXTENSION_AMD_LOADER"),
    (0x202, c"HSA_EXTENSION_AMD_AQLPROFILE"),
];

/// How many calls of `hsa_init` have not been matched by `hsa_shut_down`.
static USERS: AtomicU32 = AtomicU32::new(0);
/// Held while that number changes.
static CHANGING: Mutex<()> = Mutex::new(());

pub fn platform() -> Result<&'static Platform, Code> {
    crate::startup::started().filter(|_| USERS.load(SeqCst) > 0).ok_or(Code::NOT_INITIALIZED)
}

/// It counts from the host's start, as AMD's does. Clients compare it with the host's own clocks.
pub fn timestamp() -> u64 {
    rukh_exec::nanoseconds()
}

/// What a kernel's real-time clock showed at a timestamp. A signal keeps its times in these ticks.
pub fn to_agent_ticks(timestamp: u64) -> u64 {
    timestamp / (TICKS_PER_SECOND / WALL_CLOCK_HZ)
}

pub fn from_agent_ticks(ticks: u64) -> u64 {
    ticks.saturating_mul(TICKS_PER_SECOND / WALL_CLOCK_HZ)
}

/// A bit for each extension.
pub fn extensions() -> [u8; 128] {
    std::array::from_fn(|at| if at == usize::from(PROFILER / 8) { 0b11 } else { 0 })
}

fn minor_version(extension: u16, major: u16) -> Result<Option<u16>, Code> {
    require(extension <= 3 || (PROFILER..=0x203).contains(&extension))?;
    Ok([(PROFILER, 0), (LOADER, 3)].into_iter().find(|known| (known.0, 1) == (extension, major)).map(|known| known.1))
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
    ((extension, major) == (LOADER, 1)).then_some(()).ok_or(Code::ERROR)?;
    Ok(table.set_all(loader::table().into_iter().take(functions))?)
}

#[unsafe(export_name = "rukh_hsa_hsa_init")]
extern "C" fn hsa_init() -> Code {
    guarded!("hsa_init", (), || {
        // What each device is must not change once a program has seen it.
        crate::startup::platform().ok_or(Code::ERROR)?.agents.iter().for_each(|device| drop(device.identity()));
        let _changing = CHANGING.lock();
        let one_more = |users: u32| (users < i32::MAX as u32).then_some(users + 1);
        USERS.fetch_update(SeqCst, SeqCst, one_more).map(drop).map_err(|_| Code::REFCOUNT_OVERFLOW)
    })
}

export!(
    /// The last call frees all that HSA made. It stops kernels that still run.
    fn hsa_shut_down() -> Status {
        let _changing = CHANGING.lock();
        if USERS.fetch_update(SeqCst, SeqCst, |users| users.checked_sub(1)).map_err(|_| Code::NOT_INITIALIZED)? == 1 {
            let owners: [fn(); 5] =
                [queue::destroy_all, watcher::stop_all, executable::destroy_all, memory::free_all, signal::destroy_all];
            owners.into_iter().for_each(|destroy| destroy());
        }
        Ok(())
    }

    fn hsa_system_get_info(attribute: u32, value: Answer) -> Status {
        const LARGE_MODEL: u32 = 1;
        match attribute {
            0 | 0x207 => answer(value, VERSION.0),
            1 => answer(value, VERSION.1),
            2 => answer(value, timestamp()),
            3 => answer(value, TICKS_PER_SECOND),
            // The longest wait, and that bytes are little-endian.
            4 => answer(value, u64::MAX),
            5 => answer(value, 0u32),
            6 => answer(value, LARGE_MODEL),
            7 => answer(value, extensions()),
            0x200 => answer(value, concat!("rukh ", env!("CARGO_PKG_VERSION"), "\0").as_ptr()),
            // Memory that migrates, `mwaitx`, DMA buffers and retried faults; then virtual memory.
            0x201..=0x204 | 0x206 => answer(value, false),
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
        write_table(
            extension,
            major,
            *loader::TABLE_LENGTHS.get(usize::from(minor)).ok_or(Code::INVALID_ARGUMENT)?,
            table,
        )
    }

    fn hsa_system_get_major_extension_table(extension: u16, major: u16, bytes: usize, table: Out<usize>) -> Status {
        write_table(extension, major, bytes / size_of::<usize>(), table)
    }

    /// There is nothing to log.
    fn hsa_amd_enable_logging() -> Status {
        Ok(())
    }
);
