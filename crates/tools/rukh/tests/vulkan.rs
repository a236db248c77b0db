//! `--engine vulkan` on Mesa's software driver: self-checking programs of `programs/`, and what stays on the CPU.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod support;

use serde_json::Value;
use support::{Ran, build, finish, on_lavapipe, rukh, run_with_report_by, source};

fn run(name: &str, gpu: &str, subgroup_size: u32, flags: &[&str]) -> (Ran, Vec<Value>) {
    let path = source(&format!("programs/{name}.hip"));
    let text = std::fs::read_to_string(&path).unwrap();
    let of_compiler = text.lines().filter_map(|line| line.strip_prefix("// cc: ")).flat_map(str::split_whitespace);
    let program = build(&path, gpu, &Vec::from_iter(of_compiler));
    let flags = [&["--engine", "vulkan", "--profile"], flags].concat();
    let (ran, findings) = run_with_report_by(on_lavapipe(&mut rukh(), subgroup_size), &flags, &program);
    assert!(!ran.output.contains("Validation"), "{name}: {}", ran.output);
    (ran, findings)
}

fn assert_right_on_the_device(names: &[&str], gpu: &str, subgroup_size: u32) {
    for name in names {
        let (ran, _) = run(name, gpu, subgroup_size, &[]);
        assert!(ran.status == 0 && ran.errors.contains("  vulkan  "), "{name} on {gpu}: {ran:#?}");
    }
}

#[test]
fn narrow_waves_run_in_four_parts() {
    let names = ["atomics_together_and_apart", "divergent_loops", "float_divide_and_root", "unoptimised_build"];
    assert_right_on_the_device(&names, "gfx1030", 8);
}

#[test]
fn wide_waves_run_in_subgroups_of_sixteen() {
    assert_right_on_the_device(&["shuffles_and_votes", "short_wave_masks", "symbols"], "gfx90a", 16);
    assert_right_on_the_device(&["classify_every_half", "square"], "gfx803", 16);
}

#[test]
fn waves_may_wait_at_different_barriers() {
    assert_right_on_the_device(&["waves_out_of_step"], "gfx1030", 8);
}

#[test]
fn the_programs_float_modes_and_its_exit_do_not_harm_the_driver() {
    assert_right_on_the_device(&["host_float_modes", "static_destructors"], "gfx1030", 8);
    assert_right_on_the_device(&["own_module"], "gfx90a", 16);
}

#[test]
#[ignore = "full tier"]
fn programs_that_take_the_driver_long_to_compile() {
    let names = ["access_patterns", "neighbouring_waves", "thread_bounds", "waves_in_assembly"];
    for subgroup_size in [8, 16] {
        assert_right_on_the_device(&names, "gfx1030", subgroup_size);
    }
}

#[test]
fn a_bad_address_is_the_finding_that_the_cpu_gives() {
    let (ran, findings) = run("use_after_free", "gfx1030", 8, &[]);
    let program = build(&source("programs/use_after_free.hip"), "gfx1030", &[]);
    let (_, wanted) = run_with_report_by(&mut rukh(), &[], &program);
    let facts = |finding: &Value| ["kind", "kernel", "line", "instruction"].map(|field| finding[field].clone());
    assert!(ran.status == 99 && ran.errors.contains("  vulkan  "), "{ran:#?}");
    assert_eq!(facts(&findings[0]), facts(&wanted[0]));
}

/// Without a profile, which would keep the launches apart. `switches` are for `_RUKH_VULKAN`.
fn run_with_switches(name: &str, switches: &str) -> (Ran, Vec<Value>) {
    let program = build(&source(&format!("programs/{name}.hip")), "gfx1030", &[]);
    let mut command = rukh();
    let (ran, findings) = run_with_report_by(
        on_lavapipe(&mut command, 8).env("_RUKH_VULKAN", switches),
        &["--engine", "vulkan"],
        &program,
    );
    assert!(!ran.output.contains("Validation"), "{name}: {}", ran.output);
    (ran, findings)
}

#[test]
fn memory_moves_to_the_card_and_comes_home_only_for_the_cpu() {
    let (ran, _) = run_with_switches("memory_changes_hands", "moves,tells");
    assert!(ran.status == 0 && ran.errors.contains("launches run together"), "{ran:#?}");
    let count = |news| ran.errors.matches(news).count();
    assert_eq!([count("5000 bytes go to the card"), count("5000 bytes come home")], [2, 2], "{ran:#?}");
}

#[test]
fn programs_do_not_notice_that_their_memory_moves() {
    for name in ["static_destructors", "pitched_rectangles", "graph_by_capture", "overlapping_rows"] {
        let (ran, _) = run_with_switches(name, "moves");
        assert_eq!(ran.status, 0, "{name}: {ran:#?}");
    }
}

#[test]
fn shaders_may_keep_to_what_vulkan_promises() {
    for name in ["float_divide_and_root", "classify_every_half"] {
        let (ran, _) = run_with_switches(name, "plain,tells");
        assert!(ran.status == 0 && ran.errors.contains("own instructions do for []"), "{name}: {ran:#?}");
    }
}

#[test]
fn a_fault_cancels_the_launches_behind_it() {
    let (ran, findings) = run_with_switches("fault_among_queued_launches", "");
    assert!(ran.output == "the rest were dropped\n" && findings.len() == 1, "{ran:#?}");
}

#[test]
fn a_loop_that_the_driver_cuts_short_is_an_error() {
    let (ran, _) = run("long_loop", "gfx1030", 8, &[]);
    assert!(ran.output.contains("hipErrorLaunchFailure") && ran.errors.contains("cut a long loop short"), "{ran:#?}");
}

#[test]
fn an_allocation_may_be_larger_than_any_buffer() {
    let (ran, _) = run("huge_allocation", "gfx1030", 8, &["--memory", "6G"]);
    assert!(ran.status == 0 && !ran.errors.contains("on the CPU because"), "{ran:#?}");
}

#[test]
fn what_cannot_go_runs_on_the_cpu_and_the_profile_says_why() {
    for (name, flags, reason) in [
        ("spin_lock", &[][..], "it may wait for other threads"),
        ("calls_and_recursion", &[], "it makes calls that cannot be inlined"),
        ("divergent_loops", &["--check", "race"], "it is checked"),
    ] {
        let (ran, _) = run(name, "gfx1030", 8, flags);
        assert!(ran.status == 0 && ran.errors.contains(reason), "{name}: {ran:#?}");
    }
}

#[test]
fn devices_are_listed_and_a_wrong_choice_names_them() {
    let listed = finish(on_lavapipe(&mut rukh(), 16).args(["gpus", "--vulkan", "--json"]));
    let devices: Vec<Value> = serde_json::from_str(&listed.output).unwrap();
    let lavapipe = devices.iter().find(|device| device["kind"] == "cpu").unwrap();
    assert!(lavapipe["subgroup_size"] == 16 && lavapipe["lacks"] == Value::Array(Vec::new()), "{lavapipe}");

    let (ran, _) = run("divergent_loops", "gfx1030", 8, &["--vulkan-device", "nonesuch"]);
    assert!(ran.status != 0 && ran.errors.contains("no Vulkan device is \"nonesuch\"; there are"), "{ran:#?}");
}

#[test]
fn the_validation_layers_are_there_to_complain() {
    let mut command = rukh();
    let ran = finish(on_lavapipe(&mut command, 8).env("VK_LOADER_DEBUG", "layer").args(["gpus", "--vulkan"]));
    assert!(ran.errors.contains("Insert instance layer \"VK_LAYER_KHRONOS_validation\""), "{ran:#?}");
}

#[test]
fn the_software_gpu_does_not_hide_a_cards_own_files() {
    let is_seen = |engine| finish(rukh().args(["run", "--engine", engine, "test", "-d", "/dev/dri/renderD192"])).status;
    // The view has a folder of that name, and a machine has a device or nothing.
    assert_eq!([is_seen("auto"), is_seen("vulkan")], [0, 1]);
}
