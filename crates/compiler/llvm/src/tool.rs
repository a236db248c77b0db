//! Runs a compiler or a linker so that none of its processes outlives its limits, or this process.
//!
//! A driver such as hipcc starts processes of its own, which a signal to it alone would leave running. So all run in a
//! process group, whose leader is a shell that reads a pipe. The pipe closes however this process ends, and the shell
//! then ends the group.

use crate::limits::{Limits, Usage};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};

/// The compiler gets a moment to remove its temporary files.
const GUARD: &str = "trap '' TERM HUP; read line; kill -s TERM 0; sleep 1; kill -s KILL 0";

/// Like [`Command::output`], but it captures only the streams that the caller has piped.
pub fn run(command: &mut Command) -> io::Result<Output> {
    let limits = Limits::of_tool();
    let mut guard = start_guard()?;
    let lifeline = guard.stdin.take();
    let earlier = Usage::of_children();
    command.process_group(guard.id() as i32);
    set_limits(command, limits);

    let (finished, wait_for_finish) = mpsc::channel::<()>();
    let timer = std::thread::Builder::new().spawn(move || {
        let is_late = wait_for_finish.recv_timeout(limits.clock_time()) == Err(RecvTimeoutError::Timeout);
        lifeline.filter(|_| !is_late)
    })?;
    let output = command.spawn().and_then(Child::wait_with_output);
    drop(finished);
    let lifeline = timer.join().unwrap_or_default();
    end_group(guard)?;

    let output = output?;
    if output.status.success() {
        return Ok(output);
    }
    if lifeline.is_none() {
        return Err(io::Error::other(format!("it did not finish in {} s", limits.clock_time().as_secs())));
    }
    // A driver's status does not say why its child died, and the system enforces the limit by a rough count.
    let cpu_time = Usage::of_children().cpu_time.saturating_sub(earlier.cpu_time);
    if cpu_time > limits.cpu_time() / 2 {
        let taken = cpu_time.as_secs_f64();
        let most = limits.cpu_seconds;
        return Err(io::Error::other(format!("it failed after {taken:.0} s of CPU time, and the limit is {most} s")));
    }
    Ok(output)
}

fn start_guard() -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", GUARD]).env_remove("LD_PRELOAD").env_remove("LD_AUDIT").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

#[allow(unsafe_code, reason = "std cannot signal a group")]
fn end_group(mut guard: Child) -> io::Result<()> {
    // SAFETY: the guard has not been collected, so the group's id is still its own.
    unsafe { libc::killpg(guard.id() as libc::pid_t, libc::SIGKILL) };
    guard.wait().map(drop)
}

/// The command's own children inherit them.
#[allow(unsafe_code, reason = "std has no resource limits")]
fn set_limits(command: &mut Command, limits: Limits) {
    let prepare = move || {
        for (resource, most) in [(libc::RLIMIT_CPU, limits.cpu_seconds), (libc::RLIMIT_DATA, limits.mebibytes << 20)] {
            let mut limit = libc::rlimit { rlim_cur: most, rlim_max: most };
            // SAFETY: both calls only read or write `limit`.
            unsafe {
                libc::getrlimit(resource, &mut limit);
                limit.rlim_cur = limit.rlim_cur.min(most);
                limit.rlim_max = limit.rlim_max.min(most);
                libc::setrlimit(resource, &limit);
            }
        }
        // SAFETY: it changes only this process. The group is not the terminal's, and must still be able to write there.
        unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
        Ok(())
    };
    // SAFETY: all its calls are safe between fork and exec.
    unsafe { command.pre_exec(prepare) };
}
