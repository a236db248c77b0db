//! Holds random code on the device against the same on the host. `docs/testing.md` has the details.

mod functions;
mod kernels;
#[path = "../support/mod.rs"]
mod support;
mod targets;

use kernels::KERNELS_PER_PROGRAM;
use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use targets::{FAMILIES, NEW_CLANG, Target, clang, compile};

/// How many kernels each tier draws.
const QUICK_KERNELS: usize = 100;
const FULL_KERNELS: usize = 500;
/// Only a guard against a launch that hangs.
const LAUNCH_SECONDS: &str = "30";

/// The program that runs random kernels on the host and on the device.
static KERNELS_HOST: LazyLock<Result<PathBuf, Failed>> = LazyLock::new(|| {
    let mut command = clang(NEW_CLANG);
    command.args(["-std=c++20", "-O2", "-D__HIP_PLATFORM_AMD__", "-lamdhip64"]);
    compile(&mut command, &[kernels::PRELUDE, include_str!("kernels/host.cpp")].concat())
});

/// What rukh says when a kernel did not compile as it should, though its results may be right.
const COMPILE_FAILURES: [&str; 2] = ["stay on the interpreter", "in a plainer form"];

/// Runs a host program with these flags of `rukh run`, and perhaps in one form of compiled code. It must print
/// `verdict` and nothing else.
fn run(form: Option<&str>, flags: &[&str], program: &[&Path], verdict: &str) -> Result<(), String> {
    let mut command = support::rukh();
    command.envs(form.map(|form| ("_RUKH_FORM", form)));
    if flags.contains(&"vulkan") {
        support::on_lavapipe(&mut command, if flags.contains(&"512") { 16 } else { 8 });
    }
    support::emulate_avx512(&mut command).arg("run").args(flags).args(program);
    let ran = support::finish(&mut command);
    let has_compiled = !COMPILE_FAILURES.iter().any(|note| ran.errors.contains(note));
    if ran.status == 0 && ran.output == verdict && has_compiled {
        return Ok(());
    }
    let files: Vec<_> = program.iter().map(|path| path.display().to_string()).collect();
    Err(format!(
        "{}rukh run {} {}: status {}\n{}{}",
        form.map(|form| format!("_RUKH_FORM={form} ")).unwrap_or_default(),
        flags.join(" "),
        files.join(" "),
        ran.status,
        ran.output,
        ran.errors
    ))
}

fn check_functions(seed: u64, target: &Target, engines: &str) -> Result<(), Failed> {
    let text = functions::generate(seed);
    let mut for_host = clang(NEW_CLANG);
    for_host.args(["-std=c++17", "-fwrapv", "-march=x86-64-v3", "-lamdhip64"]);
    for_host.args(["-Xclang", "-ffloat16-excess-precision=none"]);
    let host = compile(&mut for_host, &text)?;
    let code = compile(target.command().arg("-fwrapv"), &text)?;
    for engine in engines.split(',') {
        run(None, &["--engine", engine], &[&host, &code], "all agree\n")?;
    }
    Ok(())
}

fn check_kernels(seed: u64, target: &Target) -> Result<(), Failed> {
    let text = kernels::generate(seed, target.lanes);
    let host = KERNELS_HOST.clone()?;
    let library = compile(clang(NEW_CLANG).args(["-std=c++20", "-fno-exceptions", "-shared", "-fPIC"]), &text)?;
    let code = compile(&mut target.command(), &text)?;
    let verdict = format!("{KERNELS_PER_PROGRAM} agree\n");
    if std::env::var("RANDOM_ENGINES").is_ok_and(|engines| engines == "vulkan") {
        // A time limit would keep the kernels on the CPU.
        let flags = ["--engine", "vulkan", "--vector-bits", ["512", "256"][seed as usize / 2 % 2]];
        return Ok(run(None, &flags, &[&host, &library, &code], &verdict)?);
    }
    let compiled = ["256", "512"].map(|bits| ["inline", "compact"].map(|form| ("jit", bits, Some(form))));
    let engines = [("interp", "256", None)].into_iter().chain(compiled.into_iter().flatten());
    let failures = engines.filter_map(|(engine, bits, form)| {
        let flags = ["--engine", engine, "--vector-bits", bits, "--timeout", LAUNCH_SECONDS];
        run(form, &flags, &[&host, &library, &code], &verdict).err()
    });
    let failures: String = failures.collect();
    if failures.is_empty() { Ok(()) } else { Err(failures.into()) }
}

fn count(variable: &str) -> Option<usize> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

fn function_trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for seed in 0..count("RANDOM_PROGRAMS").unwrap_or(2) {
        for family in 0..FAMILIES.len() {
            // Each family takes its turn with each compiler, level and size of wave.
            let turn = seed + family + family / 4;
            let is_optimised = turn & 2 == 0;
            let target = Target::new(family, turn & 1 == 0, turn & 4 != 0, if is_optimised { "-O2" } else { "-O0" });
            // LLVM takes a minute over all of an unoptimised program, so that is done only on request.
            let usual = if is_optimised { "interp,jit" } else { "interp" };
            let engines = std::env::var("RANDOM_ENGINES").unwrap_or(usual.to_owned());
            let name = format!("functions {seed} {target}");
            let trial = Trial::test(name, move || check_functions(seed as u64, &target, &engines));
            trials.push(trial.with_ignored_flag(seed > 0));
        }
    }
    trials
}

/// Every other program has waves of 32 lanes, since only those are paired.
fn kernel_target(seed: usize) -> Target {
    const FIRST_WITH_WAVE32: usize = 8;
    let mut rng = fastrand::Rng::with_seed(!(seed as u64));
    let is_wave64 = seed % 2 == 1;
    let first = if is_wave64 { 0 } else { FIRST_WITH_WAVE32 };
    // The step has no factor in common with either number of families, so each gets its turn.
    let family = first + (1 + seed / 2 * 4) % (FAMILIES.len() - first);
    let level = ["-O1", "-O2", "-O2", "-O3", "-Os"][rng.usize(..5)];
    let mut target = Target::new(family, seed.is_multiple_of(3), is_wave64, level);
    if family >= FIRST_WITH_WAVE32 && rng.bool() {
        target.options.push("-mcumode");
    }
    if rng.bool() {
        target.options.push("-munsafe-fp-atomics");
    }
    target
}

fn kernel_trials() -> Vec<Trial> {
    let asked = count("RANDOM_KERNELS");
    let seeds = 0..asked.unwrap_or(FULL_KERNELS).div_ceil(KERNELS_PER_PROGRAM);
    let trial = |seed: usize| {
        let target = kernel_target(seed);
        let is_quick = seed * KERNELS_PER_PROGRAM < asked.unwrap_or(QUICK_KERNELS);
        let name = format!("kernels {seed} {target}");
        Trial::test(name, move || check_kernels(seed as u64, &target)).with_ignored_flag(!is_quick)
    };
    seeds.map(trial).collect()
}

fn main() {
    let mut trials = function_trials();
    trials.extend(kernel_trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
