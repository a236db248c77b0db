//! Runs each case of `bugs.hip` and `correct.hip`, and holds its findings against the marks in its source.

use crate::support::{build, finish, rukh, run_with_report, source};
use serde_json::Value;
use std::path::{Path, PathBuf};

struct Case {
    name: String,
    flags: Vec<String>,
    ending: String,
    /// Each kind with its line, if the mark is on a line of code.
    marks: Vec<(String, Option<u64>)>,
}

fn cases(file: &str) -> Vec<Case> {
    let mut cases: Vec<Case> = Vec::new();
    for (line, number) in std::fs::read_to_string(source("checks").join(file)).unwrap().lines().zip(1..) {
        if let Some(heading) = line.strip_prefix("// == ") {
            let [name, flags, ending] = *Vec::from_iter(heading.split('|').map(str::trim)) else { panic!("{line}") };
            let flags = flags.split_whitespace().map(str::to_owned).collect();
            cases.push(Case { name: name.to_owned(), flags, ending: ending.to_owned(), marks: Vec::new() });
        } else if let Some((code, kind)) = line.split_once("// finding: ") {
            cases.last_mut().unwrap().marks.push((kind.to_owned(), (!code.is_empty()).then_some(number)));
        }
    }
    cases
}

pub fn program(file: &str, gpu: &str, flags: &[&str]) -> PathBuf {
    build(&source("checks").join(file), gpu, flags)
}

/// Either access of a race may be the one that is blamed.
fn matches(finding: &Value, (kind, line): &(String, Option<u64>), has_lines: bool) -> bool {
    let is_at = |site: &Value| !has_lines || line.is_none_or(|line| site["line"] == line);
    let is_pair = kind == "race" || kind == "barrier-divergence";
    finding["kind"] == **kind && (is_at(finding) || is_pair && is_at(&finding["related"][0]))
}

fn complaint(case: &Case, program: &Path, engine: &str, has_lines: bool) -> Option<String> {
    let flags = case.flags.iter().map(String::as_str).chain(["--engine", engine, program.to_str().unwrap()]);
    let (ran, findings) = run_with_report(&Vec::from_iter(flags), Path::new(&case.name));
    let is_right = case.marks.iter().all(|mark| findings.iter().any(|finding| matches(finding, mark, has_lines)))
        && findings.iter().all(|finding| case.marks.iter().any(|mark| matches(finding, mark, has_lines)))
        && ran.status == if case.marks.is_empty() { 0 } else { 99 }
        && ran.output.trim_end().ends_with(&case.ending);
    (!is_right).then(|| format!("== {} on {engine}: status {}\n{}{}", case.name, ran.status, ran.output, ran.errors))
}

/// On two targets they run on the JIT too. `exempt` names cases that such a build cannot pass.
fn check(file: &str, gpu: &str, flags: &[&str], exempt: &[&str]) {
    let program = program(file, gpu, flags);
    let mut complaints = Vec::new();
    for case in cases(file).iter().filter(|case| !exempt.contains(&&*case.name)) {
        let engines =
            if flags.is_empty() && ["gfx1030", "gfx90a"].contains(&gpu) { &["interp", "jit"][..] } else { &["interp"] };
        complaints
            .extend(engines.iter().filter_map(|engine| complaint(case, &program, engine, !flags.contains(&"-g0"))));
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

macro_rules! builds {
    ($($(#[$tier:meta])* $name:ident: $file:literal $gpu:literal $flags:tt $exempt:tt;)*) => {$(
        #[test]
        $(#[$tier])*
        fn $name() {
            check($file, $gpu, &$flags, &$exempt);
        }
    )*};
}

builds! {
    bugs_on_gfx1030: "bugs.hip" "gfx1030" [] [];
    bugs_on_gfx942: "bugs.hip" "gfx942" [] [];
    bugs_on_gfx1100: "bugs.hip" "gfx1100" [] [];
    bugs_on_gfx1201: "bugs.hip" "gfx1201" [] [];
    #[ignore = "full tier"] bugs_on_gfx803: "bugs.hip" "gfx803" [] [];
    #[ignore = "full tier"] bugs_on_gfx90a: "bugs.hip" "gfx90a" [] [];
    #[ignore = "full tier"] bugs_in_wide_waves: "bugs.hip" "gfx1100-wave64" [] [];
    // Only the debug information has the bounds of shared arrays.
    #[ignore = "full tier"] bugs_without_lines: "bugs.hip" "gfx900" ["-g0"] ["into_the_next_shared_array"];
    correct_on_gfx1030: "correct.hip" "gfx1030" [] [];
    #[ignore = "full tier"] correct_on_gfx803: "correct.hip" "gfx803" [] [];
    #[ignore = "full tier"] correct_on_gfx90a: "correct.hip" "gfx90a" [] [];
    #[ignore = "full tier"] correct_on_gfx942: "correct.hip" "gfx942" [] [];
    #[ignore = "full tier"] correct_on_gfx1100: "correct.hip" "gfx1100" [] [];
    #[ignore = "full tier"] correct_on_gfx1201: "correct.hip" "gfx1201" [] ["grid_barrier"];
    #[ignore = "full tier"] correct_unoptimised: "correct.hip" "gfx1030" ["-O0"] [];
    // Only the lines can tell its atomic stores of different values from plain ones.
    #[ignore = "full tier"] correct_without_lines: "correct.hip" "gfx900" ["-g0"] ["atomic_stores"];
}

/// Takes out what differs from run to run, or from machine to machine.
fn steady(text: &str) -> String {
    let text = text.replace(&format!("{}/", source("checks").display()), "");
    let mut words: Vec<_> = text.split(' ').map(str::to_owned).collect();
    for at in 0..words.len() {
        let digits =
            words[at].strip_prefix("0x").map_or(0, |rest| rest.chars().take_while(char::is_ascii_hexdigit).count());
        if digits >= 10 {
            words[at].replace_range(..2 + digits, "0x…");
        } else if words.get(at + 1).is_some_and(|unit| unit.starts_with("s\n")) {
            words[at] = "…".to_owned();
        }
    }
    words.join(" ")
}

#[test]
fn messages_are_those_of_the_snapshot() {
    let program = program("bugs.hip", "gfx1030", &[]);
    let path = source("checks/messages.txt");
    let message = |case: &Case| {
        let mut command = rukh();
        command.args(["run", "--threads", "1", "--engine", "interp"]).args(&case.flags).arg(&program).arg(&case.name);
        format!("== {}\n{}\n", case.name, steady(&finish(&mut command).errors))
    };
    let messages: String = cases("bugs.hip").iter().map(message).collect();
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &messages).unwrap();
    }
    let snapshot = std::fs::read_to_string(path).unwrap();
    for (now, before) in messages.split("\n== ").zip(snapshot.split("\n== ")) {
        assert!(now == before, "UPDATE_SNAPSHOTS=1 accepts this:\n{now}\nin place of:\n{before}");
    }
    assert_eq!(messages.len(), snapshot.len());
}
