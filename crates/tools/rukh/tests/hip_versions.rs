//! Each soname of HIP, against the header of its release, and the manual's table of functions.

mod support;

use rukh_testkit::check_tool;
use std::collections::BTreeSet;
use std::process::Command;
use support::{build, finish, libraries, rukh, source};

fn client_of(major: u32) -> String {
    let scratch = env!("CARGO_TARGET_TMPDIR");
    let headers =
        check_tool(Command::new(source("../../../../scripts/hip-headers")).args([&major.to_string(), scratch]), b"");
    let program = format!("{scratch}/any_version-{major}");
    let mut clang = Command::new("clang++-22");
    clang.args([
        "-x",
        "hip",
        "-std=c++17",
        "-O1",
        "-w",
        "-nogpulib",
        "-nogpuinc",
        "--offload-arch=gfx906",
        "-no-hip-rt",
    ]);
    clang.args(["-D__HIP_PLATFORM_AMD__", "-D__HIP_PLATFORM_HCC__", "-D__HIP_ROCclr__", &format!("-DMAJOR={major}")]);
    clang.arg(format!("-I{}", String::from_utf8_lossy(&headers).trim())).arg(source("clients/any_version.hip"));
    check_tool(clang.arg("-L").arg(libraries()).args([&format!("-l:libamdhip64.so.{major}"), "-o", &program]), b"");
    program
}

fn check_version(major: u32, expected: &str) {
    let ran = finish(rukh().args(["run", "--memory", "1G", &client_of(major)]));
    assert_eq!((ran.status, ran.output.trim(), &*ran.errors), (0, expected, ""), "version {major}");
}

#[test]
fn programs_for_versions_five_and_seven_run() {
    check_version(5, "50221153");
    check_version(7, "70125424");
}

#[test]
#[ignore = "the headers come in large wheels"]
fn programs_for_versions_three_four_and_six_run() {
    check_version(3, "305");
    check_version(4, "40521401");
    check_version(6, "60443482");
}

#[test]
fn the_plain_name_follows_the_first_soname_or_else_the_variable() {
    let script = "import ctypes, sys
libraries, version = [ctypes.CDLL(name) for name in sys.argv[1:]], ctypes.c_int()
for library in libraries:
    library.hipRuntimeGetVersion(ctypes.byref(version))
    print(version.value // 100000 or version.value, end=' ')";
    let versions = |chosen: &str, names: &[&str]| {
        finish(rukh().args(["run", "python3", "-c", script]).args(names).env("RUKH_HIP_ABI", chosen))
    };
    assert_eq!(versions("", &["libamdhip64.so"]).output, "604 ");
    assert_eq!(versions("5.7", &["libamdhip64.so"]).output, "507 ");
    assert_eq!(versions("5.7", &["libamdhip64.so.7", "libamdhip64.so.5", "libamdhip64.so"]).output, "701 507 701 ");
    assert_eq!(versions("", &["libhip_hcc.so", "/opt/rocm/lib/libamdhip64.so"]).output, "305 305 ");
    assert!(versions("eight", &["libamdhip64.so"]).errors.contains("RUKH_HIP_ABI is \"eight\""));
}

#[test]
fn hiprtc_is_the_systems_or_is_named_as_missing() {
    let program = build(&source("clients/compile_at_run_time.hip"), "gfx900", &[]);
    let ran = finish(rukh().args(["run", "--gpu", "gfx900"]).arg(program));
    assert_eq!((ran.status, &*ran.output, &*ran.errors), (0, "42\n", ""));
    // Debian has no ROCm 4.
    let script = "import ctypes; print(ctypes.CDLL('libamdhip64.so.4').hiprtcVersion(0, 0))";
    let ran = finish(rukh().args(["run", "python3", "-c", script]));
    assert!(ran.output == "11\n" && ran.errors.contains("hiprtcVersion needs ROCm's own hiprtc"), "{ran:?}");
}

fn exports(library: &str) -> BTreeSet<String> {
    let mut list = Command::new("llvm-nm-22");
    let names = check_tool(list.args(["-D", "--defined-only", "-j"]).arg(libraries().join(library)), b"");
    let names = String::from_utf8_lossy(&names);
    // What has no version is a version's own name. C++ names are second names of listed functions, and
    // the one for debuggers is data.
    names
        .lines()
        .filter_map(|line| line.split_once('@'))
        .filter(|(name, version)| *name != &version[1..] && !name.starts_with("_Z") && !name.starts_with("_amdgpu"))
        .map(|(name, _)| name.to_owned())
        .collect()
}

#[test]
fn the_manual_gives_the_state_of_every_function() {
    let built = check_tool(Command::new("llvm-nm-22").args(["-D", "-j"]).arg(libraries().join("librukh.so")), b"");
    let manual = include_str!("../../../../docs/functions.md");
    let built: BTreeSet<_> = std::str::from_utf8(&built).unwrap().lines().collect();
    let is_built =
        |name: &str| ["rukh_hip_", "rukh_hsa_"].iter().any(|prefix| built.contains(&*format!("{prefix}{name}")));
    let mut exported = &exports("libamdhip64.so.7") | &exports("libhsa-runtime64.so.1");
    for row in manual.lines().skip_while(|line| *line != "## HIP").filter(|line| line.contains("| `")) {
        let [_, _, state, names, _] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{row}") };
        for pattern in names.split('`').skip(1).step_by(2) {
            let fits =
                |name: &String| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
            let fitting: Vec<_> = exported.iter().filter(|name| fits(name)).cloned().collect();
            assert!(!fitting.is_empty(), "{pattern} is not exported, or is listed twice");
            for name in fitting {
                assert_eq!(is_built(&name), state != "not supported", "{name} is listed as: {state}");
                exported.remove(&name);
            }
        }
    }
    assert!(exported.is_empty(), "the manual lacks {exported:?}");
}

#[test]
fn the_minor_version_comes_from_the_mark_of_amds_compiler() {
    let directory = tempfile::tempdir().unwrap();
    let text = r#"__asm__(".ident \"AMD clang version 15.0.0 (llvm-project roc-5.4.3 23045)\"");
        int printf(const char*, ...), hipRuntimeGetVersion(int*), version;
        int main() { return hipRuntimeGetVersion(&version), printf("%d", version / 100000), 0; }"#;
    let program = directory.path().join("marked");
    check_tool(Command::new("clang-22").args(["-x", "c", "-", "-lamdhip64", "-o"]).arg(&program), text.as_bytes());
    assert_eq!(finish(rukh().arg("run").arg(program)).output, "504");
}

#[test]
fn no_function_crashes_on_null_pointers_or_invented_handles() {
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("senseless");
    check_tool(Command::new("clang-22").arg(source("clients/senseless_calls.c")).arg("-o").arg(&program), b"");
    // These are ROCm's, return a structure, or would call the zeros.
    let left_out = ["hiprtc", "hipCreateChannelDesc", "hsa_iterate_agents", "hsa_amd_async_function"];
    let mut names = &exports("libamdhip64.so.7") | &exports("libhsa-runtime64.so.1");
    names.retain(|name| !left_out.iter().any(|start| name.starts_with(start)));
    let ran = finish(rukh().arg("run").arg(program).args(&names));
    assert_eq!((ran.status, ran.output.lines().count()), (0, 2 * names.len()), "{:?}", ran.output.lines().last());
    assert!(!ran.errors.contains("panicked"), "{}", ran.errors);
}
