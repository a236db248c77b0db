//! Commands from a pipe.

use crate::support::{Ran, finish, rukh};
use crate::{app, line};
use std::path::Path;
use std::process::Command;

/// `rukh` is the command that starts rukh.
fn debug_by(mut rukh: Command, flags: &[&str], program: &Path, arguments: &[&str], commands: &str) -> Ran {
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, commands).unwrap();
    finish(rukh.arg("debug").args(flags).arg(program).args(arguments).stdin(script.reopen().unwrap()))
}

/// Each command comes with a text that its output must have. All must succeed.
fn converse_by(rukh: Command, flags: &[&str], program: &Path, arguments: &[&str], steps: &[(&str, &str)]) {
    let commands: String = steps.iter().map(|(command, _)| format!("{command}\n")).collect();
    let ran = debug_by(rukh, flags, program, arguments, &commands);
    let mut rest = &*ran.output;
    for (command, expected) in steps {
        let Some((_, after)) = rest.split_once(expected) else {
            panic!("`{command}` must give `{expected}`: {ran:#?}")
        };
        rest = after;
    }
    assert_eq!(ran.status, 0, "{ran:#?}");
}

fn converse(program: &Path, steps: &[(&str, &str)]) {
    converse_by(rukh(), &[], program, &[], steps);
}

fn at(mark: &str) -> String {
    format!("app.hip:{}\n", line(mark))
}

fn break_at(mark: &str) -> String {
    format!("break app.hip:{}", line(mark))
}

fn looks_at_a_thread(rukh: Command, program: &Path) {
    let steps = [
        (&*break_at("mirrors"), "Breakpoint 1"),
        ("run", &at("mirrors")),
        ("thread 21", "thread (21, 0, 0)"),
        ("print mine", "mine = 63\n"),
        ("print point", "point = {x = 68, y = 1.5}\n"),
        ("info args", "origin = {x = 5, y = 3.0}\n"),
        ("print tile[63 - threadIdx.x]", " = 126\n"),
        ("print marks", "marks = {-7, -7, -7, -7}\n"),
        ("lanes mine", "thread (31, 0, 0): 93\n"),
        ("block 2", "block (2, 0, 0), thread (21, 0, 0)"),
        ("print mine", "mine = 2063\n"),
        (&break_at("doubles"), "Breakpoint 2"),
        ("continue", &at("doubles")),
        ("print value", "value = 2126\n"),
        ("backtrace", &format!("#1  spread(int*, Point) at {}", crate::source("debugger/app.hip").display())),
        ("up", &at("calls")),
        ("print mirrored", "mirrored = 2126\n"),
        ("delete", ""),
        ("continue", "the last is 9187\nThe program has ended with status 0.\n"),
    ];
    converse_by(rukh, &[], program, &[], &steps);
}

#[test]
fn unoptimised_code_shows_every_variable() {
    for gpu in ["gfx1030", "gfx90a", "gfx1100"] {
        looks_at_a_thread(rukh(), &app(gpu, "-O0"));
    }
}

#[test]
fn a_thread_steps_over_into_and_out_of_a_call() {
    let steps = [
        (&*format!("{} if threadIdx.x == 40 && blockIdx.x == 1", break_at("mirrors")), "Breakpoint 1"),
        ("run", "Breakpoint 1, block (1, 0, 0), thread (40, 0, 0)"),
        ("next", &at("calls")),
        ("step", &at("doubles")),
        ("next", "return doubled;"),
        ("print doubled", "doubled = 2138\n"),
        ("finish", &at("calls")),
        ("next", &at("writes")),
        ("info locals", "result = 2138\n"),
        ("stepi", ": "),
        ("info registers", "exec = 0xffffffff\n"),
    ];
    converse(&app("gfx1030", "-O0"), &steps);
}

#[test]
fn a_watchpoint_names_the_thread_that_writes() {
    let steps = [
        ("break spread", "Breakpoint 1"),
        ("run", "Breakpoint 1, block (0, 0, 0)"),
        ("delete", ""),
        ("watch total", "Watchpoint 2: total = 0\n"),
        ("continue", "total has changed from 0 to 4348\nblock (2, 0, 0), thread (5, 0, 0)"),
    ];
    converse(&app("gfx1030", "-O0"), &steps);
}

#[test]
fn what_optimisation_has_removed_is_said_to_be_gone() {
    let steps = [
        (&*break_at("discards"), "Breakpoint 1"),
        ("run", &at("discards")),
        ("print unused", "unused = <optimised out>\n"),
    ];
    converse(&app("gfx1030", "-O2"), &steps);
}

#[test]
fn a_finding_stops_the_kernel_before_its_effect() {
    let program = app("gfx1030", "-O0");
    let steps = [
        ("run", "Stopped at a finding: a 4-byte write"),
        ("where", &at("overruns")),
        ("print index", "index = 260\n"),
        ("continue", "The program has ended with status 99."),
    ];
    converse_by(rukh(), &["--check", "memory"], &program, &["overrun"], &steps);
    // The first wave's last lane has written there, and the second wave has not yet.
    let steps = [("run", "races with a write by another wave"), ("print *out", "*out = 41\n")];
    converse_by(rukh(), &["--check", "race"], &program, &["collide"], &steps);
}

#[test]
fn a_command_that_fails_says_why_and_the_rest_go_on() {
    let commands =
        "\u{feff}print mine\r\n\r\nfly\r\nbreak spread\r\nrun\r\nthread 64\r\nprint nothing\r\nprint 6 * 7\r\n";
    let ran = debug_by(rukh(), &[], &app("gfx1030", "-O0"), &[], commands);
    for cause in ["`fly` is no command", "no thread (64, 0, 0) in a block of (64, 1, 1)", "there is no `nothing` here"]
    {
        assert!(ran.errors.contains(cause), "{cause}: {ran:#?}");
    }
    assert!(ran.status == 1 && ran.output.ends_with("6 * 7 = 42\n"), "{ran:#?}");
}

mod current_rocm {
    use crate::support::{in_root, source};
    use rukh_testkit::check_tool;

    #[test]
    #[ignore = "needs roots with a current ROCm"]
    fn todays_hipcc_is_understood() {
        for (release, gpu) in [("rocm6", "gfx1100"), ("rocm7", "gfx942")] {
            let folder = tempfile::tempdir().unwrap();
            let program = folder.path().join("app");
            let mut build = in_root(release, "hipcc");
            build.args(["run", "hipcc", "-O0", "-g", &format!("--offload-arch={gpu}")]);
            check_tool(build.arg(source("debugger/app.hip")).arg("-o").arg(&program), b"");
            super::looks_at_a_thread(in_root(release, "hipcc"), &program);
        }
    }
}
