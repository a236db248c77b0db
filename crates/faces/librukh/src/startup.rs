//! Makes the platform when it is first needed. This is the one place that picks engines.

use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache};
use rukh_device::{Config, Platform, Threads};
use rukh_exec::{Accelerator, Engine};
use rukh_ffi::gate;
use rukh_interp::Interpreter;
use rukh_jit::{Jit, Policy, Simd, Tools};
use rukh_runtime::code::binary;
use rukh_runtime::host;
use rukh_runtime::process::{self, SPACE};
use rukh_settings::{Denormals, EngineChoice, Settings};
use rukh_vulkan::Vulkan;
use std::fs::File;
use std::sync::Arc;

/// The loader runs it before the constructors of the program, and of each library that needs this one.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn on_load() {
        process::install(start);
        gate::install();
        rukh_report::on_finding(|finding| {
            rukh_finding();
            rukh_debug::stop_at_finding(finding);
        });
    }
    on_load
};

/// The loader runs it after the destructors of the program, and of each library that needs this one.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn at_exit() {
        if let Some(platform) = process::started() {
            let _ = gate::pass("__exit", || platform.inspection.conclude(&SPACE));
        }
    }
    at_exit
};

/// For a breakpoint of the host's debugger. It runs once for each finding, when that has been printed.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn rukh_finding() {
    // Without an effect, the call would be optimised away.
    std::hint::black_box("rukh_finding");
}

fn start() -> Result<Platform, String> {
    let settings = Settings::from_environment()?;
    host::own_directory().inspect(|directory| rukh_settings::mark_used(directory));
    crate::tensorflow::name_missing_tools();
    let engine = engine(settings.engine, Simd::of_host(settings.vector_bits))?;
    let watch = rukh_profile::is_wanted().then_some(rukh_profile::watch as _);
    let threads = Threads { prepare: host::prepare_thread, borrow: host::borrow_thread, watch };
    let accelerator = (settings.engine == EngineChoice::Vulkan).then(|| vulkan(&settings)).transpose()?;
    Platform::new(Config {
        settings,
        engine,
        accelerator,
        debugger: rukh_debug::attach(host::prepare_thread),
        prepare_launch: rukh_profile::count,
        space: SPACE.clone(),
        binaries: binary::targets,
        threads,
    })
}

/// The driver's threads inherit their float modes from the one that opens it.
fn vulkan(settings: &Settings) -> Result<Arc<dyn Accelerator>, String> {
    let mut vulkan = host::with_ieee_modes(|| Vulkan::open(settings.vulkan_device.as_deref()))?;
    if settings.vulkan_denormals == Denormals::Flush {
        vulkan.allow_flushing();
    }
    Ok(Arc::new(vulkan))
}

fn engine(choice: EngineChoice, simd: Result<Simd, &'static str>) -> Result<Box<dyn Engine>, String> {
    let policy = match choice {
        EngineChoice::Interp => return Ok(Box::new(Interpreter)),
        EngineChoice::Auto | EngineChoice::Vulkan => Policy::WhenHot,
        EngineChoice::Jit => {
            simd?;
            rukh_llvm::Llvm::find().map_err(|error| format!("the JIT was asked for, but {error}"))?;
            Policy::Always
        }
    };
    let helper = host::own_directory().unwrap_or_default().join(rukh_llvm::HELPER_NAME);
    let cache = rukh_settings::cache_directory().zip(build_id());
    Ok(Box::new(Jit::new(Box::new(Interpreter), policy, Tools { simd, helper, cache })))
}

/// The linker's hash of this library. The build script asks for one.
fn build_id() -> Option<Vec<u8>> {
    let file = ReadCache::new(File::open(host::own_directory()?.join("librukh.so")).ok()?);
    let header = FileHeader64::<LittleEndian>::parse(&file).ok()?;
    let segments = header.program_headers(LittleEndian, &file).ok()?;
    let mut notes = segments.iter().filter_map(|segment| segment.notes(LittleEndian, &file).ok()?).flatten().flatten();
    let id = notes.find(|note| (note.name(), note.n_type(LittleEndian)) == (ELF_NOTE_GNU, NT_GNU_BUILD_ID))?;
    Some(id.desc().to_vec())
}
