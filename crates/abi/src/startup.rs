//! Makes the platform when it is first needed. This is the one place that picks engines.

use crate::host;
use rukh_device::{Config, Platform, Threads};
use rukh_exec::Engine;
use rukh_interp::{Interpreter, ObservedInterpreter};
use rukh_jit::{Jit, Policy, Simd};
use rukh_memory::AddressSpace;
use rukh_settings::{Checks, EngineChoice, Settings};
use std::sync::{Arc, LazyLock, OnceLock};

/// It exists before the devices do, since a program's managed variables are made while it loads.
pub static SPACE: LazyLock<Arc<AddressSpace>> = LazyLock::new(|| Arc::new(AddressSpace::new(Checks::chosen().memory)));

/// Never dropped, so that it serves static destructors and nothing waits at exit.
static PLATFORM: OnceLock<Option<Platform>> = OnceLock::new();

/// `None`, after a message, if it cannot be had.
pub fn platform() -> Option<&'static Platform> {
    PLATFORM.get_or_init(|| start().inspect_err(|reason| rukh_report::error(reason)).ok()).as_ref()
}

pub fn started() -> Option<&'static Platform> {
    PLATFORM.get()?.as_ref()
}

/// The loader runs it after the destructors of the program, and of each library that needs this one.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn at_exit() {
        if let Some(platform) = started() {
            let _ = crate::gate::pass("__exit", || platform.inspection.conclude(&SPACE));
        }
    }
    at_exit
};

fn start() -> Result<Platform, String> {
    let binaries = crate::hip::targets;
    let settings = Settings::from_environment()?;
    host::own_directory().inspect(|directory| rukh_settings::mark_used(directory));
    crate::tensorflow::name_missing_tools();
    let engine = engine(settings.engine, Simd::of_host(settings.vector_bits))?;
    let watch = rukh_profile::is_wanted().then_some(rukh_profile::watch as _);
    let threads = Threads { prepare: host::prepare_thread, borrow: host::borrow_thread, watch };
    let (observed_engine, prepare_launch) = (Box::new(ObservedInterpreter), rukh_profile::count);
    Platform::new(Config { settings, engine, observed_engine, prepare_launch, space: SPACE.clone(), binaries, threads })
}

fn engine(choice: EngineChoice, simd: Result<Simd, &'static str>) -> Result<Box<dyn Engine>, String> {
    let policy = match choice {
        EngineChoice::Interp => return Ok(Box::new(Interpreter)),
        EngineChoice::Auto => Policy::WhenHot,
        EngineChoice::Jit => {
            simd?;
            rukh_llvm::Llvm::find().map_err(|error| format!("the JIT was asked for, but {error}"))?;
            Policy::Always
        }
    };
    let helper = host::own_directory().unwrap_or_default().join(rukh_llvm::HELPER_NAME);
    Ok(Box::new(Jit::new(Box::new(Interpreter), policy, simd, helper, rukh_settings::cache_directory())))
}
