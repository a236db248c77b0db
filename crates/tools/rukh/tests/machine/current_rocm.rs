//! Today's tools, in roots with ROCm 6.4 and 7.2. `scripts/test --rocm` runs these.

use crate::support::{finish, in_root};
use std::process::Command;

/// Runs a script in an empty folder, and gives its output.
fn run(release: &str, packages: &str, flags: &[&str], script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("cd \"$0\"\n{script}");
    let ran = finish(in_root(release, packages).arg("run").args(flags).args(["sh", "-ec", &script]).arg(folder.path()));
    assert!(ran.status == 0, "{ran:?}");
    ran.output
}

#[test]
#[ignore = "needs a root with a current ROCm"]
fn amds_tools_list_the_devices() {
    for (command, marks) in [
        ("rocminfo", ["gfx90a", "gfx1100"]),
        ("rocm-smi", ["0x740f", "0x744c"]),
        ("rocm-smi --showproductname", ["gfx90a", "Radeon RX 7900 XTX"]),
        ("amd-smi list", ["0000:01:00.0", "0000:02:00.0"]),
    ] {
        let output = run("rocm7", "rocm-smi,amd-smi", &["--gpu", "mi210,rx7900xtx"], command);
        assert!(marks.iter().all(|mark| output.contains(mark)), "{command}: {output}");
    }
}

#[test]
#[ignore = "needs a root with a current ROCm"]
fn a_build_finds_the_device_and_records_no_path_of_this_build_of_rukh() {
    let script = r#"echo 'int main() {}' >empty.hip
        hipcc --offload-arch=native -### -c empty.hip 2>&1 | grep -q gfx942
        printf 'cmake_minimum_required(VERSION 3.21)\nproject(p HIP)\n' >CMakeLists.txt
        cmake -B build >/dev/null
        grep -r --exclude=CMakeConfigureLog.yaml "$(dirname "$LD_AUDIT")" build || true
        grep '^CMAKE_HIP_COMPILER:.*/rukh/' build/CMakeCache.txt || true"#;
    assert_eq!(run("rocm6", "cmake,make", &["--gpu", "gfx942"], script), "");
}

/// It is here because it mounts, as the roots do.
#[test]
#[ignore = "needs root"]
fn a_home_that_is_full_or_runs_no_programs_is_passed_over() {
    let attempt = |options: &str, temporary: &str| {
        let folder = tempfile::tempdir().unwrap();
        let script = format!(
            "cd \"$1\"; mkdir home other; mount -t tmpfs -o {options} none home
            XDG_DATA_HOME=$PWD/home TMPDIR=$PWD/{temporary} exec \"$0\" run rocminfo"
        );
        let mut command = Command::new("unshare");
        finish(command.args(["--mount", "sh", "-ec", &script, env!("CARGO_BIN_EXE_rukh")]).arg(folder.path()))
    };
    for options in ["noexec", "size=64k"] {
        assert_eq!(attempt(options, "other").status, 0, "{options}");
    }
    let ran = attempt("size=64k", "home");
    assert!(ran.errors.contains("librukh.so\": No space left"), "{ran:?}");
}

#[test]
#[ignore = "needs a root with a current ROCm"]
fn openmp_gets_the_device_that_it_was_built_for() {
    let script = r#"printf '%s\n' '#include <omp.h>' 'int main(void) { int on_host = 1;' \
            '#pragma omp target map(on_host)' 'on_host = omp_is_initial_device(); return on_host; }' >target.c
        clang-21 -O2 -fopenmp --offload-arch=gfx1100 target.c -o target
        ./target"#;
    run("rocm6", "libomp-21-dev,liboffload-21-dev", &["--require-gpu"], script);
}
