//! What becomes of findings: counts, filters, SARIF and the disassembly. Also the order of waves, and Ctrl-C.

use crate::cases::program;
use crate::support::{Ran, build, finish, rukh, run_with_report, source};
use serde_json::{Value, json};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

fn run_bug(flags: &[&str], name: &str) -> (Ran, Vec<Value>) {
    let program = program("bugs.hip", "gfx1030", &[]);
    run_with_report(&[flags, &[program.to_str().unwrap()]].concat(), Path::new(name))
}

#[test]
fn the_report_has_the_final_count_and_both_threads() {
    let (_, findings) = run_bug(&["--check", "race", "--threads", "1"], "unguarded_counter");
    let first = &findings[0];
    assert_eq!((&first["count"], &first["workgroup"]), (&json!(15), &json!([1, 0, 0])), "{first}");
    assert_eq!(first["related"][0]["workgroup"], json!([0, 0, 0]));

    let (_, findings) = run_bug(&["--check", "race"], "one_byte_of_a_word");
    assert_eq!(
        (&findings[0]["thread"], &findings[0]["related"][0]["thread"]),
        (&json!([127, 0, 0]), &json!([6, 0, 0]))
    );
}

#[test]
fn compiled_code_names_the_same_thread_and_calls() {
    for name in ["write_past_end", "dynamic_shared_too_small", "stale_pointer"] {
        let [interpreted, compiled] = ["interp", "jit"].map(|engine| {
            let (_, findings) = run_bug(&["--check", "memory", "--engine", engine], name);
            ["workgroup", "thread", "stack"].map(|field| findings[0][field].clone())
        });
        assert_eq!(interpreted, compiled, "{name}");
    }
}

#[test]
fn a_check_that_was_not_asked_for_is_silent() {
    for (check, name) in
        [("race", "write_past_end"), ("memory,wait,uninit", "unguarded_counter"), ("race", "buffers_leak")]
    {
        let (ran, _) = run_bug(&["--check", check], name);
        assert_eq!((ran.status, &*ran.errors), (0, ""), "{name}");
    }
}

#[test]
fn kernels_can_be_chosen_and_findings_suppressed() {
    let status = |flags: &[&str]| run_bug(&[&["--check", "race"], flags].concat(), "missing_barrier").0;
    assert_eq!(status(&["--check-kernels", "other,rev*"]).status, 99);
    let left_out = status(&["--check-kernels", "other"]);
    assert!(left_out.status == 0 && left_out.errors.contains("no kernel that ran matches"), "{left_out:?}");

    let file = tempfile::NamedTempFile::new().unwrap();
    let with = |rules: &str| {
        std::fs::write(&file, rules).unwrap();
        status(&["--suppressions", file.path().to_str().unwrap()])
    };
    assert_eq!((with("race: reverse").status, with("leak: reverse").status), (0, 99));
    let wrong = with("# ours\nraces: reverse");
    assert!(wrong.status == 2 && wrong.errors.contains(":2: \"races\" is no kind"), "{wrong:?}");
}

#[test]
fn a_sarif_report_holds_the_findings_of_all_processes() {
    let directory = tempfile::tempdir().unwrap();
    let program = program("bugs.hip", "gfx1030", &[]);
    let results = |script: &str| {
        let path = directory.path().join("findings.sarif");
        let mut command = rukh();
        command.current_dir(source("")).args(["run", "--check", "race", "--report"]).arg(&path);
        finish(command.args(["sh", "-c", script]).arg(&program));
        let log: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert_eq!((&log["version"], &log["runs"][0]["tool"]["driver"]["name"]), (&json!("2.1.0"), &json!("rukh")));
        log["runs"][0]["results"].as_array().unwrap().clone()
    };
    let both = results(r#""$0" stale_pointer; "$0" one_byte_of_a_word"#);
    assert_eq!(Vec::from_iter(both.iter().map(|result| &result["ruleId"])), ["use-after-free", "race"]);
    let place = &both[1]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "checks/bugs.hip");
    assert_eq!(place["region"]["startLine"], both[1]["properties"]["finding"]["line"]);
    assert_eq!(both[0]["relatedLocations"][1]["message"]["text"], "freed here");
    assert!(results("true").is_empty());
}

#[test]
fn without_lines_the_code_around_the_instruction_is_shown() {
    let (ran, findings) = run_with_report(&[], &build(&source("clients/overrun.hip"), "gfx1030", &["-g0"]));
    let lines = findings[0]["disassembly"].as_array().unwrap();
    let own = lines[3].as_str().unwrap();
    assert!(own.starts_with('>') && own.contains("global_atomic_add") && lines.len() > 4, "{lines:?}");
    assert!(ran.errors.contains(own) && ran.errors.contains("build with -g"), "{ran:?}");
}

#[test]
fn a_seed_gives_another_order_and_always_the_same() {
    let program = program("correct.hip", "gfx1030", &[]);
    let order = |flags: &[&str]| -> Vec<u32> {
        let ran = finish(rukh().arg("run").args(flags).arg(&program).arg("order"));
        ran.output.split(' ').filter_map(|word| word.parse().ok()).collect()
    };
    let usual = order(&["--threads", "1"]);
    let mut shuffled = order(&["--shuffle", "1"]);
    assert_eq!(shuffled, order(&["--shuffle", "1", "--threads", "4"]));
    assert_ne!(shuffled, order(&["--shuffle", "2"]));
    // Each workgroup signs four times.
    assert!(!shuffled.iter().map(|wave| wave / 4).is_sorted() && !shuffled.chunks(4).all(<[u32]>::is_sorted));
    shuffled.sort_unstable();
    assert_eq!((&usual, &shuffled), (&Vec::from_iter(0..24), &usual));
}

#[test]
fn workgroups_that_wait_for_earlier_ones_can_be_shuffled() {
    let program = program("correct.hip", "gfx1030", &[]);
    let ran = finish(rukh().args(["run", "--shuffle", "5", "--check", "race"]).arg(program).arg("flags"));
    assert_eq!((ran.status, &*ran.errors), (0, ""));
}

#[test]
fn an_interrupt_says_where_the_waves_are() {
    // The program's shell says which directory this run keeps its news in.
    let note = tempfile::NamedTempFile::new().unwrap();
    let mut command = rukh();
    command.args(["run", "sh", "-c", r#"printf %s "$_RUKH_TALLIES" >"$1"; exec "$0" flag_never_set"#]);
    let child =
        command.arg(program("bugs.hip", "gfx1030", &[])).arg(note.path()).stderr(Stdio::piped()).spawn().unwrap();
    let has_news = || {
        let files = std::fs::read_dir(std::fs::read_to_string(&note).unwrap()).into_iter().flatten().flatten();
        files.into_iter().any(|file| file.path().extension().is_some_and(|extension| extension == "running"))
    };
    (0..6000).take_while(|_| !has_news()).for_each(|_| std::thread::sleep(Duration::from_millis(20)));
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    let errors = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(errors.contains("the kernel has been running for") && errors.contains("while (*flag == 0)"), "{errors}");
}

#[test]
fn an_allocation_is_traced_to_its_line_of_python() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("leaky.py");
    let lines = [
        "import ctypes",
        "hip = ctypes.CDLL('libamdhip64.so')",
        "def allocate():",
        "    hip.hipMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(100))",
        "allocate()",
    ];
    std::fs::write(&script, lines.join("\n")).unwrap();
    let (ran, findings) = run_with_report(&["--check", "leak", "python3"], &script);
    assert_eq!(ran.status, 99, "{ran:?}");
    let frames = findings[0]["stack"].as_array().unwrap().iter();
    let of_script = frames.filter(|frame| frame["file"] == json!(script));
    let places = Value::from_iter(of_script.map(|frame| json!([frame["function"], frame["line"]])));
    assert_eq!(places, json!([["allocate", 4], ["<module>", 5]]), "{ran:?}");
}
