//! `--profile`, `--trace` and `--log api`.

use crate::support::{Ran, build, finish, rukh, source};
use crate::{assert_fails, assert_has};
use serde_json::{Value, json};
use std::path::PathBuf;

fn timeline() -> PathBuf {
    build(&source("clients/timeline.hip"), "gfx1030", &[])
}

/// The cells of the first row that ends so.
#[track_caller]
fn row<'r>(ran: &'r Ran, end: &str) -> Vec<&'r str> {
    let line = ran.errors.lines().find(|line| line.ends_with(end)).unwrap_or_else(|| panic!("{}", ran.errors));
    line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect()
}

#[test]
fn the_table_adds_up_all_processes_however_they_end() {
    for engine in ["interp", "jit"] {
        let mut command = rukh();
        command.args(["run", "--profile", "--engine", engine, "sh", "-c", r#"cd /; "$0"; "$1" run "$0""#]);
        let ran = finish(command.arg(timeline()).arg(env!("CARGO_BIN_EXE_rukh")));
        assert_eq!((ran.status, ran.errors.matches("times are this CPU's").count()), (3, 1), "{ran:#?}");
        for (kernel, launches) in [("brief(int*)", "6"), ("lengthy(int*)", "2")] {
            assert_eq!([2, 6].map(|column| row(&ran, kernel)[column]), [launches, engine]);
        }
    }
    assert_eq!(
        finish(rukh().args(["run", "true"]).env("RUKH_PROFILE", "1")).errors,
        "rukh: profile: no kernel ran to its end\n"
    );
}

#[test]
fn the_counters_are_exact() {
    const THREADS: usize = 2 * 3 * 128;
    let program = build(&source("clients/counted.hip"), "gfx1030", &["--offload-arch=gfx803"]);
    for (gpu, waves) in [("gfx803", THREADS / 64), ("gfx1030", THREADS / 32)] {
        let ran = finish(rukh().args(["run", "--profile=counters", "--gpu", gpu]).arg(&program));
        let titles = row(&ran, "  line");
        let cell = |line: u32, title| {
            row(&ran, &format!("counted.hip:{line}"))[titles.iter().position(|&it| it == title).unwrap()]
        };
        for (line, title, count) in [
            (5, "instructions", 41 * waves),
            (5, "VALU", 10 * waves),
            (5, "SALU", 31 * waves),
            (10, "VALU", 2 * waves),
            (17, "LDS", waves),
            (17, "bank conflicts", 0),
            (18, "bank conflicts", THREADS / 32),
            (19, "bank conflicts", 31 * THREADS / 32),
            (20, "bank conflicts", 0),
            (21, "VMEM", waves),
            (21, "uncoalesced", 0),
            (22, "uncoalesced", waves),
            (23, "uncoalesced", waves),
        ] {
            assert_eq!(cell(line, title), count.to_string(), "{title} of line {line} on {gpu}:\n{}", ran.errors);
        }
        assert_eq!([5, 10].map(|line| cell(line, "lane use")), ["100.0%", "25.0%"]);
    }
}

#[test]
fn a_library_is_profiled_and_logged_by_its_calls() {
    let ran = finish(rukh().args("run --profile --log api MIOpenDriver conv -F 1 -i 3".split(' ')));
    assert_eq!([2, 6].map(|column| row(&ran, "  miopenConvolutionForward")[column]), ["3", "library"]);
    assert_eq!(ran.errors.matches(": miopenConvolutionForward(handle=").count(), 3);
}

#[test]
fn the_trace_has_calls_kernels_and_copies_in_their_order() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let ran = finish(rukh().args(["run", "--trace"]).arg(file.path()).arg(timeline()));
    assert_eq!((ran.status, &*ran.errors), (3, ""));
    let trace: Value = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
    let named = |name| Vec::from_iter(trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["name"] == name));
    assert_eq!(["brief(int*)", "hipLaunchKernel", "thread_name"].map(|name| named(name).len()), [3, 4, 2]);

    let [malloc, brief, lengthy, copy, wrong] =
        ["hipMalloc", "brief(int*)", "lengthy(int*)", "copy", "hipSetDevice"].map(|name| named(name)[0]);
    let number = |event: &Value, field| event[field].as_f64().unwrap();
    for pair in [malloc, brief, lengthy, copy, wrong].windows(2) {
        assert!(
            pair[0]["ph"] == "X" && number(pair[0], "ts") + number(pair[0], "dur") <= number(pair[1], "ts"),
            "{pair:?}"
        );
    }
    assert!(brief["tid"] != lengthy["tid"] && lengthy["tid"] == copy["tid"] && malloc["tid"] == malloc["pid"]);
    assert_eq!((&lengthy["args"]["grid"], &copy["args"]["bytes"]), (&json!([4, 2, 1]), &json!(2048)));
    assert_eq!(wrong["args"]["result"], "hipErrorInvalidDevice");
}

#[test]
fn the_log_has_each_call_with_its_arguments_and_its_result() {
    let ran = finish(rukh().args(["run", "--log", "api"]).arg(timeline()));
    let allocation = format!("->{}, size=4096) = hipSuccess\n", ran.output.trim_end());
    let parts =
        [&allocation, "grid=[4, 2, 1], block=[128, 1, 1]", "// lengthy(int*)\n", "=7) = hipErrorInvalidDevice\n"];
    assert_has(&ran.errors, &parts);
    assert_has(&ran.errors, &[": hipMemcpyDtoH(to="]);
    assert_has(
        &finish(rukh().args(["run", "rocminfo"]).env("RUKH_LOG", "api")).errors,
        &["hsa_init() = HSA_STATUS_SUCCESS"],
    );
}

#[test]
fn mistakes_are_named_before_the_program_runs() {
    let run = |flags: &[&str]| finish(rukh().arg("run").args(flags).arg("true"));
    assert_fails(&run(&["--profile=all"]), 2, "times and counters");
    assert_fails(&run(&["--log", "all"]), 2, "the only log is api");
    assert_fails(&run(&["--trace", "/no/such/place"]), 125, "cannot write the trace");
}
