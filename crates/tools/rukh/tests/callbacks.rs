//! Calls through a pointer from one code object into another, as the callbacks of rocFFT make.

mod support;

use serde_json::Value;
use support::{Ran, build, finish, rukh, source};

const CALLEE: &str = "clients/callback.hip";
const CALLER: &str = "clients/callback_host.hip";

/// Gives the findings too.
fn run(gpu: &str, flags: &[&str], bug: Option<&str>) -> (Ran, Vec<Value>) {
    let callees = ["-DFACTOR=2", "-DFACTOR=3"].map(|factor| build(&source(CALLEE), gpu, &["--genco", factor]));
    let report = tempfile::NamedTempFile::new().expect("a file");
    let mut command = rukh();
    command.args(["run", "--report"]).arg(report.path()).args(flags);
    let ran = finish(command.arg(build(&source(CALLER), gpu, &[])).args(callees).args(bug));
    let findings = std::fs::read_to_string(report.path()).expect("the report");
    (ran, findings.lines().map(|line| serde_json::from_str(line).expect("JSON")).collect())
}

/// Whether a finding's stack has the line of a source that ends in this comment.
fn names_line(finding: &Value, file: &str, comment: &str) -> bool {
    let text = std::fs::read_to_string(source(file)).expect("the source");
    let number = 1 + text.lines().position(|line| line.ends_with(comment)).expect("the comment");
    let is_it = |frame: &Value| frame["line"] == number && frame["file"].as_str().is_some_and(|it| it.ends_with(file));
    finding["stack"].as_array().is_some_and(|stack| stack.iter().any(is_it))
}

const WAYS: [[&str; 2]; 3] = [["--engine", "interp"], ["--engine", "jit"], ["--check", "wait,uninit"]];

#[test]
fn a_kernel_calls_whatever_code_is_loaded_now() {
    for gpu in ["gfx900", "gfx1030"] {
        for flags in WAYS {
            let (ran, _) = run(gpu, &flags, None);
            assert_eq!((ran.status, &*ran.output, &*ran.errors), (0, "right\n", ""), "{gpu} with {flags:?}");
        }
    }
}

#[test]
fn a_finding_in_the_callee_names_the_lines_of_both_objects() {
    for flags in WAYS {
        let (ran, findings) = run("gfx1030", &flags, Some("null"));
        let [finding] = &findings[..] else { panic!("{flags:?}: {}", ran.errors) };
        assert_eq!(finding["kind"], "out-of-bounds");
        assert!(names_line(finding, CALLEE, "// the read"), "{flags:?}: {finding}");
        assert!(names_line(finding, CALLER, "// the call"), "{flags:?}: {finding}");
    }
}

#[test]
fn a_call_into_unloaded_code_is_a_finding_at_the_call() {
    for flags in WAYS {
        let (ran, findings) = run("gfx1030", &flags, Some("unloaded"));
        let [finding] = &findings[..] else { panic!("{flags:?}: {}", ran.errors) };
        assert_eq!(finding["message"], "the kernel jumped to where there is no code");
        assert!(names_line(finding, CALLER, "// the call"), "{flags:?}: {finding}");
    }
}
