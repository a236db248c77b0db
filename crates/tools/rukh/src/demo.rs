//! `rukh demo`: this executable runs itself under `rukh run`, as an ordinary client of `libamdhip64.so.5`.
#![allow(unsafe_code, reason = "it is a client of a C library")]

use crate::options::Options;
use crate::{print, recording, supervise};
use anyhow::{Context, Result, ensure};
use libloading::Library;
use rukh_llvm::Llvm;
use rukh_settings::{EngineChoice, Settings};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::process::ExitCode;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

/// Built from `demo/mandelbrot.hip`, whose first lines say how.
const CODE: &[u8] = include_bytes!("../demo/mandelbrot.co");
const WIDTH: usize = 1536;
const HEIGHT: usize = 1024;
const MOST_STEPS: u32 = 256;
const BLOCK: [u32; 2] = [64, 4];
const TIMED_RUNS: usize = 5;

type Pointer = *mut c_void;

pub fn start(mut options: Options, recording: &recording::Flags) -> Result<ExitCode> {
    if options.engine() == EngineChoice::Auto && Llvm::find().is_ok() {
        options.engine = Some("jit".to_owned());
    }
    supervise::run(&options, recording, &[std::env::current_exe()?.into(), "demo-client".into()], false)
}

/// Calls a function of HIP with these arguments, and fails if it does.
macro_rules! hip {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        // SAFETY: the types are those of HIP's header, and each pointer is good for the call.
        let status = unsafe {
            let function = $library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name).as_bytes())?;
            function($($argument),*)
        };
        ensure!(status == 0, "{} failed with error {status}", stringify!($name));
    }};
}

pub fn client() -> Result<ExitCode> {
    // SAFETY: the library is rukh's own.
    let library = unsafe { Library::new("libamdhip64.so.5") }.context("cannot load HIP")?;
    let mut module = null_mut();
    let mut kernel = null_mut();
    let mut image = null_mut();
    let mut name = [0u8; 256];
    let mut width = WIDTH as u32;
    let mut steps = vec![0u32; WIDTH * HEIGHT];
    hip!(library, hipModuleLoadData(&mut module => &mut Pointer, CODE.as_ptr() => *const u8));
    hip!(library, hipDeviceGetName(name.as_mut_ptr() => *mut u8, 256 => c_int, 0 => c_int));
    hip!(library, hipModuleGetFunction(
        &mut kernel => &mut Pointer,
        module => Pointer,
        c"mandelbrot".as_ptr() => *const c_char
    ));
    hip!(library, hipMalloc(&mut image => &mut Pointer, size_of_val(&steps[..]) => usize));

    let mut arguments: [Pointer; 2] = [(&raw mut image).cast(), (&raw mut width).cast()];
    let mut run = || -> Result<Duration> {
        let start = Instant::now();
        let [x, y] = BLOCK;
        hip!(library, hipModuleLaunchKernel(
            kernel => Pointer,
            WIDTH as u32 / x => u32,
            HEIGHT as u32 / y => u32,
            1 => u32,
            x => u32,
            y => u32,
            1 => u32,
            0 => u32,
            null_mut() => Pointer,
            arguments.as_mut_ptr() => *mut Pointer,
            null_mut() => Pointer
        ));
        hip!(library, hipDeviceSynchronize());
        Ok(start.elapsed())
    };
    let first = run()?;
    let best = (0..TIMED_RUNS).try_fold(first, |best, _| run().map(|time| best.min(time)))?;
    hip!(library, hipMemcpyDtoH(steps.as_mut_ptr() => *mut u32, image => Pointer, size_of_val(&steps[..]) => usize));

    let start = Instant::now();
    let wrong = steps.iter().enumerate().filter(|&(at, &steps)| steps != steps_on_host(at % WIDTH, at / WIDTH)).count();
    let on_host = start.elapsed();
    ensure!(wrong == 0, "{wrong} of {} pixels differ from the host's", steps.len());

    let engine = match (Settings::from_environment().map(|settings| settings.engine), Llvm::find()) {
        (Ok(EngineChoice::Jit), Ok(llvm)) => format!("JIT, with {}", llvm.path().display()),
        (Ok(EngineChoice::Vulkan), _) => "Vulkan".to_owned(),
        _ => "interpreter".to_owned(),
    };
    let report = format!(
        "{}\n\
         device   {}\n\
         engine   {engine}\n\
         checked  all {} pixels equal the host's\n\
         time     {best:.1?} a launch ({first:.1?} for the first); the host's plain loop took {on_host:.1?}\n",
        picture(&steps),
        CStr::from_bytes_until_nul(&name)?.to_string_lossy(),
        steps.len(),
    );
    print(report)
}

fn steps_on_host(column: usize, row: usize) -> u32 {
    let scale = 3.0 / WIDTH as f32;
    let real = column as f32 * scale - 2.125;
    let imaginary = row as f32 * scale - 1.0;
    let mut x = 0f32;
    let mut y = 0f32;
    let mut steps = 0;
    while steps < MOST_STEPS && x * x + y * y < 4.0 {
        let next_x = x * x - y * y + real;
        y = 2.0 * x * y + imaginary;
        x = next_x;
        steps += 1;
    }
    steps
}

fn picture(steps: &[u32]) -> String {
    let shade = |steps: &u32| char::from(b"   .:-+*#"[steps.max(&1).ilog2() as usize]);
    let line = |row: &[u32]| row.iter().step_by(WIDTH / 64).map(shade).collect::<String>().trim_end().to_owned() + "\n";
    steps.chunks(WIDTH).skip(32).step_by(48).map(line).collect()
}
