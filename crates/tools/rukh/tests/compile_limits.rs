//! Compilers that never end, take all memory or crash, and what is left of them when rukh is killed.
#![allow(clippy::unwrap_used, reason = "the helpers of tests fail by panicking")]

mod support;

use rukh_testkit::check_tool;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use support::{Ran, build, finish, rukh, source};
use tempfile::TempDir;

/// Limits that no test waits for.
const LOOSE: &str = "100000,100000";
const TIGHT: &str = "2,400";

/// A directory with a faulty LLVM, its log of failures, and a cache.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        let real = rukh_llvm::Llvm::find().unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-Wl,--no-as-needed"]).arg(source("clients/faulty_llvm.c")).arg(real.path());
        cc.arg(format!("-Wl,-rpath,{}", real.path().parent().unwrap().display()));
        check_tool(cc.arg("-o").arg(bench.path("libLLVM-faulty.so")), b"");
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn rukh(&self, fault: &str, limits: &str) -> Command {
        let mut command = rukh();
        command.env("RUKH_LLVM", self.path("libLLVM-faulty.so")).env("RUKH_CACHE_DIR", self.path("cache"));
        command.env("FAULT", fault).env("FAULT_LOG", self.path("log")).env("_RUKH_COMPILE_LIMITS", limits);
        command
    }

    fn client(&self, name: &str, fault: &str, limits: &str) -> Command {
        let mut command = self.rukh(fault, limits);
        command.args(["run", "--engine", "jit", "--threads", "2"]).arg(build(&source(name), "gfx900", &[]));
        command
    }

    /// Checks their results. `variables` are set for the faulty LLVM.
    fn three_kernels(&self, fault: &str, variables: &[&str]) -> Ran {
        let mut command = self.client("clients/three_kernels.hip", fault, TIGHT);
        let ran = finish(command.envs(variables.iter().map(|name| (name, "1"))).stdin(Stdio::null()));
        assert_eq!((ran.status, &*ran.output), (0, "1\n2\n3\n"), "{}", ran.errors);
        ran
    }

    /// Gives it once its first kernel is stuck in LLVM.
    fn two_streams(&self, fault: &str) -> Child {
        let mut command = self.client("clients/two_streams.hip", fault, LOOSE);
        let child = command.env("FAULT_ONCE", "1").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        wait_until(|| !self.failed().is_empty());
        child
    }

    /// The process of each failure so far.
    fn failed(&self) -> Vec<u32> {
        let log = std::fs::read_to_string(self.path("log")).unwrap_or_default();
        log.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// `rukh run` on a source file, with a hipcc whose child spins.
    fn endless_build(&self, limits: &str) -> Command {
        let script = "#!/bin/sh\nsh -c 'trap \"\" TERM; echo $$ >> \"$FAULT_LOG\"; while :; do :; done'\nexit $?\n";
        std::fs::write(self.path("hipcc"), script).unwrap();
        std::fs::set_permissions(self.path("hipcc"), std::fs::Permissions::from_mode(0o755)).unwrap();
        std::fs::write(self.path("app.hip"), "int main() {}").unwrap();
        let mut command = self.rukh("", limits);
        command.env("PATH", format!("{}:/usr/bin:/bin", self.0.path().display()));
        command.arg("run").arg(self.path("app.hip"));
        command
    }
}

/// Its bound is only a guard against a test that hangs.
fn wait_until(holds: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("it never came true");
}

fn wait_for_end(process: u32) {
    wait_until(|| std::fs::read_link(format!("/proc/{process}/exe")).is_err());
}

fn kill(process: u32) {
    check_tool(Command::new("sh").args(["-c", "kill -KILL $0", &process.to_string()]), b"");
}

/// The child is `timeout`, whose own child is rukh.
fn kill_rukh(mut child: Child) {
    let rukh = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id())).unwrap();
    let input = child.stdin.take();
    kill(rukh.trim().parse().unwrap());
    child.wait().unwrap();
    drop(input);
}

#[test]
fn a_compile_that_passes_a_limit_is_made_plainly_and_never_tried_again() {
    for (fault, reason) in [("spin", "more than 2 s of CPU time"), ("grow", "more than 400 MiB of memory")] {
        let bench = Bench::new();
        // The second run has the same fault for any module that it optimises.
        for variables in [&["FAULT_ONCE"][..], &[]] {
            let errors = bench.three_kernels(fault, variables).errors;
            assert!(errors.contains("plainer form") && errors.contains(reason), "{errors}");
            assert!(!errors.contains("interpreter"), "{errors}");
            assert_eq!(bench.failed().len(), 1);
        }
        wait_for_end(bench.failed()[0]);
    }
}

#[test]
fn a_crash_is_not_remembered_and_the_interpreter_is_the_last_resort() {
    let bench = Bench::new();
    let errors = bench.three_kernels("crash", &["FAULT_IN_ALL_FORMS"]).errors;
    assert!(errors.contains("stay on the interpreter") && errors.contains("died"), "{errors}");
    let errors = bench.three_kernels("crash", &[]).errors;
    assert!(errors.contains("plainer form") && !errors.contains("interpreter"), "{errors}");
    assert_eq!(bench.three_kernels("none", &[]).errors, "");
}

#[test]
fn time_without_a_core_does_not_count() {
    assert_eq!(Bench::new().three_kernels("dawdle", &["FAULT_ONCE"]).errors, "");
}

#[test]
fn a_later_kernel_does_not_wait_for_an_endless_compile() {
    let bench = Bench::new();
    let mut child = bench.two_streams("wait");
    writeln!(child.stdin.take().unwrap()).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"2\n");
}

#[test]
fn a_compile_may_finish_for_the_cache_after_the_program_has_returned() {
    let bench = Bench::new();
    assert!(bench.two_streams("wait").wait().unwrap().success());
    // A helper that is going to give up has noticed by then.
    std::thread::sleep(Duration::from_millis(500));
    let helper = bench.failed()[0];
    std::fs::remove_file(bench.path("log")).unwrap();
    wait_for_end(helper);
    assert_eq!(bench.path("cache").read_dir().unwrap().count(), 1);
}

#[test]
fn kernels_that_still_wait_for_a_compiler_at_exit_reach_the_cache() {
    let bench = Bench::new();
    let mut command = bench.rukh("wait", LOOSE);
    command.arg("run").arg(build(&source("clients/hot_kernels.hip"), "gfx900", &[]));
    assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
    // Each compile waits while the log is there, and puts it back.
    let count = || bench.path("cache").read_dir().map_or(0, Iterator::count);
    wait_until(|| std::fs::remove_file(bench.path("log")).is_err() && count() >= 5);
}

#[test]
fn the_helper_ends_with_a_killed_rukh_and_remembers_nothing() {
    let bench = Bench::new();
    kill_rukh(bench.two_streams("spin"));
    wait_for_end(bench.failed()[0]);
    assert!(!bench.path("cache").exists());
}

#[test]
fn a_kernel_whose_helper_is_killed_stays_on_the_interpreter() {
    let bench = Bench::new();
    let errors = std::thread::scope(|scope| {
        let run = scope.spawn(|| bench.three_kernels("wait", &["FAULT_ONCE"]));
        wait_until(|| !bench.failed().is_empty());
        kill(bench.failed()[0]);
        run.join().unwrap().errors
    });
    assert!(errors.contains("stay on the interpreter") && errors.contains("killed"), "{errors}");
    assert_eq!(bench.path("cache").read_dir().unwrap().count(), 2);
}

/// It only compiles for AVX-512, so the CPU need not have that.
#[test]
fn llvm_finishes_the_mask_logic_of_a_short_wave() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = rukh();
    command.args(["run", "--engine", "jit"]).arg(build(&source("programs/short_wave_masks.hip"), "gfx90a", &[]));
    assert_eq!(finish(command.env("_RUKH_EMULATE_AVX512", "1").env("_RUKH_DUMP", directory.path())).status, 0);
    let mut files = directory.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let text = files.find(|path| path.extension().is_some_and(|it| it == "ll")).unwrap();
    let script = "ulimit -t 60; opt-22 -passes='mem2reg,instcombine<no-verify-fixpoint>' \"$0\" | \
                  llc-22 -mcpu=x86-64-v4 -o /dev/null";
    check_tool(Command::new("sh").args(["-c", script]).arg(text), b"");
}

#[test]
fn a_compiler_of_source_has_a_deadline() {
    let ran = finish(&mut Bench::new().endless_build(TIGHT));
    assert!(ran.status == 125 && ran.errors.contains("the limit is 2 s"), "{ran:?}");
}

#[test]
fn a_compiler_of_source_and_its_children_end_with_a_killed_rukh() {
    let bench = Bench::new();
    let child = bench.endless_build(LOOSE).spawn().unwrap();
    wait_until(|| !bench.failed().is_empty());
    kill_rukh(child);
    wait_for_end(bench.failed()[0]);

    // A build on a later day clears up.
    let scratch = bench.path("cache").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::File::open(&scratch).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    finish(&mut bench.endless_build("1,400"));
    assert!(!scratch.exists());
}
