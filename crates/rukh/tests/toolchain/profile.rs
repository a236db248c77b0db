//! `--profile`, `--trace` and `--log api`.

use crate::support::{Ran, build, finish, rukh, source};
use crate::{assert_fails, assert_has};
use serde_json::{Value, json};
use std::path::PathBuf;

fn two_streams() -> PathBuf {
    build(&source("clients/two_streams.hip"), "gfx1030", &[])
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
        let ran = finish(command.arg(two_streams()).arg(env!("CARGO_BIN_EXE_rukh")));
        assert_eq!((ran.status, ran.errors.matches("times are this CPU's").count()), (3, 1), "{ran:#?}");
        for (kernel, launches) in [("brief(int*)", "6"), ("lengthy(int*)", "2")] {
            assert_eq!([2, 6].map(|column| row(&ran, kernel)[column]), [launches, engine]);
        }
    }
    assert_eq!(finish(rukh().args(["run", "true"]).env("RUKH_PROFILE", "1")).errors, "rukh: profile: no kernel ran\n");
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
    let ran = finish(rukh().args(["run", "--trace"]).arg(file.path()).arg(two_streams()));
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
    let ran = finish(rukh().args(["run", "--log", "api"]).arg(two_streams()));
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
