//! Holds random functions on the device against the same on the host. `docs/testing.md` has the details.

mod random_program;
mod support;

use libtest_mimic::{Arguments, Failed, Trial};
use rukh_testkit::check_tool;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each family as clang 22 names it, and as clang 15 does if it knows it.
const FAMILIES: [(&str, Option<&str>); 13] = [
    ("gfx701", Some("gfx701")),
    ("gfx803", Some("gfx803")),
    ("gfx900", Some("gfx900")),
    ("gfx906", Some("gfx906")),
    ("gfx908", Some("gfx908")),
    ("gfx90a", Some("gfx90a")),
    ("gfx942", Some("gfx940")),
    ("gfx950", None),
    ("gfx1010", Some("gfx1010")),
    ("gfx1030", Some("gfx1030")),
    ("gfx1100", Some("gfx1100")),
    ("gfx1150", None),
    ("gfx1200", None),
];
const FLAGS: [&str; 5] = ["-std=c++17", "-w", "-ffp-contract=off", "-fwrapv", "-fno-strict-aliasing"];

/// clang 15 never finishes a few of the programs.
fn with_time_limit(compiler: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--verbose", "60", compiler]);
    command
}

/// Compiles the text, unless that has been done before.
fn compile(command: &mut Command, text: &str) -> Result<PathBuf, Failed> {
    let (mut hasher, scratch) = (DefaultHasher::new(), Path::new(env!("CARGO_TARGET_TMPDIR")));
    (format!("{command:?}"), text).hash(&mut hasher);
    let path = scratch.join(format!("random-{:x}", hasher.finish()));
    if !path.exists() {
        let (source, partial) =
            (path.with_extension("cpp"), tempfile::NamedTempFile::new_in(scratch)?.into_temp_path());
        std::fs::write(&source, text)?;
        check_tool(command.args(FLAGS).arg(source).arg("-o").arg(&partial), b"");
        partial.persist(&path)?;
    }
    Ok(path)
}

fn check(seed: u64, (compiler, target, options): (&str, &str, &[&str]), engines: &str) -> Result<(), Failed> {
    let (text, mut host, mut device) =
        (random_program::generate(seed), with_time_limit("clang++-22"), with_time_limit(compiler));
    let host =
        compile(host.args(["-march=x86-64-v3", "-Xclang", "-ffloat16-excess-precision=none", "-lamdhip64"]), &text)?;
    device.args(["-x", "hip", "--cuda-device-only", "-nogpuinc", "-nogpulib", "-fno-gpu-flush-denormals-to-zero"]);
    let code = compile(device.arg(format!("--offload-arch={target}")).args(options), &text)?;
    for engine in engines.split(',') {
        let ran = support::finish(support::rukh().args(["run", "--engine", engine]).arg(&host).arg(&code));
        if ran.status != 0 || ran.output != "all agree\n" || ran.errors.contains("stay on the interpreter") {
            return Err(format!("{engine}: {} {}: {ran:?}", host.display(), code.display()).into());
        }
    }
    Ok(())
}

fn main() {
    let programs = std::env::var("RANDOM_PROGRAMS").map_or(2, |count| count.parse().expect("a number of programs"));
    let (engines, mut trials) = (std::env::var("RANDOM_ENGINES").ok(), Vec::new());
    for seed in 0..programs {
        for (number, (family, older)) in (0..).zip(FAMILIES) {
            // Each family takes its turn with each compiler, level and size of wave.
            let turn = seed + number + number / 4;
            let (compiler, target) =
                older.filter(|_| turn % 2 == 0).map_or(("clang++-22", family), |older| ("clang++-15", older));
            let mut options = vec![if (turn / 2) % 2 == 0 { "-O2" } else { "-O0" }];
            options.extend((family.starts_with("gfx1") && (turn / 4) % 2 == 1).then_some("-mwavefrontsize64"));
            // Without optimisation and with a later version, clang 22 has these two read address 0xc0 in a callee.
            options.extend((matches!(family, "gfx701" | "gfx803")).then_some("-mcode-object-version=4"));
            // LLVM takes a minute over all of an unoptimised program, so that is done only on request.
            let usual = if options[0] == "-O2" { "interp,jit" } else { "interp" };
            let engines = engines.clone().unwrap_or_else(|| usual.to_owned());
            let name = format!("{family} seed {seed} {compiler} {}", options.join(" "));
            trials.push(
                Trial::test(name, move || check(seed, (compiler, target, &options), &engines))
                    .with_ignored_flag(seed > 0),
            );
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
