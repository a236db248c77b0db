//! HSA, and AMD's own tools and HIP on top of it.

mod support;

use rukh_testkit::check_tool;
use std::process::Command;
use support::{Ran, build, finish, rukh, source};

fn on_two_devices(arguments: &[&str]) -> Ran {
    finish(rukh().args(["run", "--gpu", "gfx902,gfx803"]).args(arguments))
}

#[test]
fn a_client_dispatches_waits_and_copies_in_two_sessions() {
    let directory = tempfile::tempdir().unwrap();
    let [client, kernel] = ["client", "kernel"].map(|name| directory.path().join(name).display().to_string());
    let mut host = Command::new("clang++-22");
    check_tool(host.arg(source("clients/hsa_client.cpp")).args(["-w", "-lhsa-runtime64", "-o", &client]), b"");
    let mut device = Command::new("clang-22");
    device.args(["-x", "hip", "-O2", "-nogpulib", "-nogpuinc", "--cuda-device-only", "--no-gpu-bundle-output"]);
    check_tool(device.args(["--offload-arch=gfx803", "-o", &kernel]).arg(source("clients/hsa_kernel.hip")), b"");
    for engine in ["interp", "jit"] {
        // HIP's variable hides nothing from HSA.
        let ran = on_two_devices(&["--engine", engine, "env", "HIP_VISIBLE_DEVICES=1", &client, &kernel]);
        assert_eq!((ran.status, &*ran.output), (99, "both sessions were right\n"), "{}", ran.errors);
        assert!(ran.errors.contains("error[not-done]") && ran.errors.contains("its type is 77"), "{ran:?}");
        assert!(ran.errors.contains("out-of-bounds  2x"), "{ran:?}");
    }
}

#[test]
fn rocminfo_and_the_enumerator_list_the_devices() {
    let ran = on_two_devices(&["rocminfo"]);
    let values = |key| ran.output.lines().filter_map(move |line| Some(line.trim().strip_prefix(key)?.trim()));
    let names: Vec<_> = values("Name:").skip(1).collect();
    assert_eq!(names, ["gfx902", "amdgcn-amd-amdhsa--gfx902:xnack-", "gfx803", "amdgcn-amd-amdhsa--gfx803"]);
    assert_eq!(values("Compute Unit:").skip(1).collect::<Vec<_>>(), ["11", "36"]);
    assert_eq!((ran.status, &*ran.errors), (0, ""));

    let ran = on_two_devices(&["rocm_agent_enumerator"]);
    assert_eq!((ran.status, &*ran.output, &*ran.errors), (0, "gfx000\ngfx902\ngfx803\n", ""));
}

#[test]
fn hipcc_builds_for_the_devices_unasked() {
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("square").display().to_string();
    let built = on_two_devices(&["hipcc", &source("programs/square.hip").display().to_string(), "-o", &program]);
    assert_eq!(built.status, 0, "{built:?}");
    for visible in ["HIP_VISIBLE_DEVICES=0", "HIP_VISIBLE_DEVICES=1"] {
        let ran = on_two_devices(&["env", visible, &program]);
        assert!(ran.status == 0 && ran.errors.is_empty() && ran.output.contains("squares are right"), "{ran:?}");
    }
}

#[test]
fn amds_own_hip_runs_on_it() {
    for (name, text) in [("square", "squares are right"), ("device_printf", "1 2 3 4 5 6 7 8 9 10 11 12")] {
        let program = build(&source(&format!("programs/{name}.hip")), "gfx906", &[]);
        // Only AMD's HIP keeps this log.
        let ran = finish(rukh().args(["run", "--system", "amdhip64"]).arg(program).env("AMD_LOG_LEVEL", "3"));
        assert!(ran.status == 0 && ran.output.contains(text) && ran.errors.contains("hipLaunchKernel"), "{ran:?}");
    }
}
