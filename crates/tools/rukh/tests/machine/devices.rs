//! Which devices a program gets, and whether it used one.

use crate::support::{build, finish, rukh, source, square};

fn agents(variable: &str, value: &str) -> String {
    let ran = finish(rukh().args(["run", "--gpu", "gfx906,gfx1032", "rocminfo"]).env(variable, value));
    let names = ran.output.lines().filter_map(|line| line.strip_prefix("  Name:")).map(str::trim);
    Vec::from_iter(names.skip(1)).join(" ")
}

#[test]
fn one_device_can_be_overridden_or_picked_by_its_uuid() {
    assert_eq!(agents("HSA_OVERRIDE_GFX_VERSION_2", "10.3.0"), "gfx906 gfx1030");
    let listing = finish(rukh().args(["run", "--gpu", "gfx906,gfx1032", "rocminfo"])).output;
    let uuid = listing.split_whitespace().rfind(|word| word.starts_with("GPU-")).unwrap();
    assert_eq!(agents("ROCR_VISIBLE_DEVICES", &format!("{uuid},0")), "gfx1032 gfx906");
}

#[test]
fn code_counts_before_its_library_has_registered_it() {
    let library = build(&source("clients/asks_early.hip"), "gfx803", &["-shared", "-fPIC"]);
    let ran =
        finish(rukh().args(["run", "python3", "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])"]).arg(library));
    assert_eq!((&*ran.output, &*ran.errors), ("gfx803\n", ""));
}

#[test]
fn a_run_that_must_use_the_gpu_fails_if_it_does_not() {
    let run = |script: &str| finish(rukh().args(["run", "--require-gpu", "sh", "-c", script]).arg(square()));
    let idle = run("rocminfo >/dev/null");
    assert!(idle.status == 98 && idle.errors.contains("no kernel"), "{idle:?}");
    assert_eq!(run("exit 3").status, 3);
    assert_eq!(run("\"$0\"").status, 0);
    assert_eq!(finish(rukh().args(["run", "true"]).env("RUKH_REQUIRE_GPU", "1")).status, 98);
    assert_eq!(finish(rukh().args(["run", "true"]).env("RUKH_REQUIRE_GPU", "")).status, 0);
    let library_call = "MIOpenDriver conv -n 1 -c 1 -H 4 -W 4 -k 1 -F 1";
    assert_eq!(run(library_call).status, 0);
}
