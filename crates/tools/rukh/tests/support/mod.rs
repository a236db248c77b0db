//! Builds programs with hipcc, and runs them under rukh.
#![allow(dead_code, clippy::unwrap_used, reason = "each test uses its own part, and fails by panicking")]

use rukh_testkit::check_tool;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Only a guard against a test that hangs.
const MOST_SECONDS: &str = "300";

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

fn is_newer_than_hipcc(gpu: &str) -> bool {
    ["gfx94", "gfx95", "gfx11", "gfx12"].iter().any(|family| gpu.starts_with(family)) || gpu.ends_with("-generic")
}

/// clang 22 with hipcc's headers and device libraries, which take a newer processor for the last of its kind.
fn newer_compiler(gpu: &str, is_wide: bool) -> Command {
    let is_rdna = gpu.starts_with("gfx1");
    let (lanes, wide) = if is_rdna && !is_wide { (32, "off") } else { (64, "on") };
    let libraries = format!(
        "hip ocml ockl oclc_daz_opt_off oclc_unsafe_math_off oclc_finite_only_off oclc_correctly_rounded_sqrt_on \
         oclc_abi_version_500 oclc_wavefrontsize64_{wide} oclc_isa_version_{}",
        if is_rdna { "1030" } else { "900" }
    );
    let mut clang = Command::new("clang++-22");
    clang.args([
        "-x",
        "hip",
        "-nogpulib",
        "--rocm-path=/usr",
        "-lamdhip64",
        &format!("-D__AMDGCN_WAVEFRONT_SIZE={lanes}"),
    ]);
    for library in libraries.split(' ') {
        let path = format!("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode/{library}.bc");
        clang.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang", &path]);
    }
    clang.args(is_wide.then_some("-mwavefrontsize64"));
    clang
}

/// A target may end in `-wave64`. The result is kept, by the text of the source and the flags.
pub fn build(path: &Path, gpu: &str, flags: &[&str]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    let [check, fourier, cases] = ["programs/check.h", "programs/fourier.h", "checks/cases.h"].map(source);
    let texts = [path, &check, &fourier, &cases].map(|path| std::fs::read(path).unwrap());
    (path, texts, flags).hash(&mut hasher);
    let binary = scratch().join(format!("{}-{gpu}-{:x}", path.file_stem().unwrap().display(), hasher.finish()));
    if !binary.exists() {
        let partial = tempfile::NamedTempFile::new_in(scratch()).unwrap().into_temp_path();
        let (gpu, is_wide) = gpu.strip_suffix("-wave64").map_or((gpu, false), |gpu| (gpu, true));
        let mut hipcc = if is_wide || flags.contains(&"--offload-compress") || is_newer_than_hipcc(gpu) {
            newer_compiler(gpu, is_wide)
        } else {
            Command::new("hipcc")
        };
        hipcc.args(["-std=c++17", "-O2", "-g", "-w", &format!("--offload-arch={gpu}")]).args(flags);
        check_tool(hipcc.arg(path).arg("-o").arg(&partial), b"");
        partial.persist(&binary).unwrap();
    }
    binary
}

/// With none of the user's settings, and a cache of the tests' own.
pub fn rukh() -> Command {
    isolated(Command::new("timeout"))
}

fn enter_root(release: &str, packages: &str) -> Command {
    let mut command = Command::new(source("../../../../scripts/rocm-root"));
    command.args([release, "--with", packages]);
    command
}

/// Where the root `rocm6` or `rocm7` lies, once it has these packages. They have commas between them.
pub fn root_with(release: &str, packages: &str) -> PathBuf {
    check_tool(enter_root(release, packages).arg("true"), b"");
    rukh_settings::user_directory("XDG_CACHE_HOME", ".cache").unwrap().with_file_name("rukh-roots").join(release)
}

/// [`rukh`] inside such a root.
pub fn in_root(release: &str, packages: &str) -> Command {
    root_with(release, packages);
    let mut command = enter_root(release, packages);
    command.arg("timeout");
    let mut command = isolated(command);
    // The script finds the roots by that variable.
    command.env_remove("XDG_CACHE_HOME").envs(std::env::var_os("XDG_CACHE_HOME").map(|home| ("XDG_CACHE_HOME", home)));
    command.env("RUKH_CACHE_DIR", scratch().join("cache/rukh"));
    // Each root is a system of its own, whose mirror of `/usr` links to other files.
    command.env("XDG_DATA_HOME", scratch().join("data").join(release));
    command
}

/// The directory of rukh's libraries.
pub fn libraries() -> PathBuf {
    let output = finish(rukh().args(["run", "printenv", "LD_LIBRARY_PATH"])).output;
    output.trim().split(':').next().unwrap().into()
}

/// `command` ends with `timeout`.
fn isolated(mut command: Command) -> Command {
    command.args(["--foreground", MOST_SECONDS, env!("CARGO_BIN_EXE_rukh")]);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("RUKH_") && text != "RUKH_LLVM"
            || text.starts_with("HSA_")
            || text.ends_with("_VISIBLE_DEVICES")
        {
            command.env_remove(&name);
        }
    }
    command.env("XDG_DATA_HOME", scratch().join("data")).env("XDG_CACHE_HOME", scratch().join("cache"));
    command
}

/// On a CPU without AVX-512, `--vector-bits 512` then still runs the JIT's wide forms.
pub fn emulate_avx512(command: &mut Command) -> &mut Command {
    command.env("_RUKH_EMULATE_AVX512", "1")
}

/// `--engine vulkan` then gets Mesa's software driver with subgroups of 8 or 16. Vulkan's validation layers check
/// each call and each module, and complain on the standard output.
pub fn on_lavapipe(command: &mut Command, subgroup_size: u32) -> &mut Command {
    command.env("RUKH_VULKAN_DEVICE", "llvmpipe").env("LP_NATIVE_VECTOR_WIDTH", (32 * subgroup_size).to_string());
    command.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
}

#[derive(Debug)]
pub struct Ran {
    /// Negative for a signal.
    pub status: i32,
    pub output: String,
    pub errors: String,
}

pub fn finish(command: &mut Command) -> Ran {
    let done = command.output().unwrap();
    let status = done.status.code().or(done.status.signal().map(|signal| -signal)).unwrap();
    Ran {
        status,
        output: String::from_utf8_lossy(&done.stdout).into(),
        errors: String::from_utf8_lossy(&done.stderr).into(),
    }
}

/// Runs a program with these flags of `rukh run`, and gives its findings too.
pub fn run_with_report(flags: &[&str], program: &Path) -> (Ran, Vec<serde_json::Value>) {
    run_with_report_by(&mut rukh(), flags, program)
}

/// `command` is [`rukh`] with its environment set.
pub fn run_with_report_by(command: &mut Command, flags: &[&str], program: &Path) -> (Ran, Vec<serde_json::Value>) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let ran = finish(command.args(["run", "--report"]).arg(report.path()).args(flags).arg(program));
    (
        ran,
        std::fs::read_to_string(report.path())
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    )
}

/// It has code for gfx803, gfx902 and gfx1030.
pub fn list_devices() -> PathBuf {
    let flags = ["--offload-arch=gfx803", "--offload-arch=gfx902"];
    build(&source("clients/list_devices.hip"), "gfx1030", &flags)
}

/// It has code for gfx803 alone.
pub fn square() -> PathBuf {
    build(&source("programs/square.hip"), "gfx803", &[])
}
