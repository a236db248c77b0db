//! Runs the program as a child, so that its findings can change the exit status. In all else it stands aside.
#![allow(unsafe_code, reason = "std has no signals")]

use crate::options::{Options, put_first};
use crate::{OWN_FAILURE, carried, recording};
use anyhow::{Context, Result};
use rukh_report::{ReportFile, Tally};
use rukh_settings::variable;
use rukh_terminal::{Paint, complain};
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::{io, mem, ptr};

/// As a shell has them.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

pub fn run(options: &Options, recording: &recording::Flags, program: &[OsString]) -> Result<ExitCode> {
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).envs(options.environment()?);
    let report = own_report(options)?;
    let write = |how: &dyn Fn(ReportFile<'_>) -> io::Result<()>| {
        let written =
            |path: &PathBuf| how(ReportFile(path)).with_context(|| format!("cannot write the report {path:?}"));
        report.as_ref().map_or(Ok(()), written)
    };
    write(&|report| report.write(&[]))?;
    let directory = tempfile::Builder::new().prefix("findings-").tempdir_in(carried::lay_out()?);
    let directory = directory.or_else(|_| tempfile::tempdir()).context("cannot make a temporary directory")?;
    let tally = Tally::new(directory.path()).context("cannot make a temporary file")?;
    command.envs([put_first(variable::TALLIES, directory.path(), directory.path())]);
    let recorder = recording.prepare(&mut command)?;

    let signals = Signals::block();
    let child = match signals.spawn(&mut command) {
        Ok(child) => child,
        Err(error) => {
            complain(&format!("cannot run {:?}: {error}", program[0]));
            return Ok(if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }.into());
        }
    };
    let status = signals.forward_to(child, || tally.mention_running())?;
    let findings = tally.findings().context("cannot read the findings")?;
    let _ = io::stderr().write_all(rukh_report::summary(&findings, Paint::of(&io::stderr())).as_bytes());
    write(&|report| report.settle(&findings))?;
    if !recorder.map_or(Ok(true), recording::Recorder::present)? {
        return Ok(OWN_FAILURE.into());
    }
    if !findings.is_empty() && options.error_exitcode != 0 {
        return Ok(options.error_exitcode.into());
    }
    drop(directory);
    Ok(status.signal().map_or_else(|| status.code().unwrap_or(0) as u8, die_of).into())
}

/// The report, unless it is that of an enclosing `rukh run`.
fn own_report(options: &Options) -> Result<Option<PathBuf>> {
    let inherited = std::env::var_os(variable::TALLIES).and(rukh_settings::path(variable::REPORT));
    Ok(options.report()?.filter(|path| Some(path) != inherited.as_ref()))
}

/// Signals are blocked, and taken one at a time.
struct Signals {
    blocked: libc::sigset_t,
    original: libc::sigset_t,
}

impl Signals {
    fn block() -> Self {
        // SAFETY: a set of signals is plain data, and the process has one thread.
        unsafe {
            let mut signals: Self = mem::zeroed();
            libc::sigfillset(&mut signals.blocked);
            // The terminal stops and continues both processes together.
            [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU]
                .into_iter()
                .for_each(|signal| _ = libc::sigdelset(&mut signals.blocked, signal));
            libc::sigprocmask(libc::SIG_BLOCK, &signals.blocked, &mut signals.original);
            // If this were ignored, the child's status would be lost.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            signals
        }
    }

    fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let original = self.original;
        // SAFETY: both calls are safe between fork and exec.
        let prepare = move || unsafe {
            // SIGKILL cannot be forwarded.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::sigprocmask(libc::SIG_SETMASK, &original, ptr::null_mut());
            Ok(())
        };
        // SAFETY: as above.
        unsafe { command.pre_exec(prepare) }.spawn()
    }

    fn forward_to(&self, mut child: Child, on_interrupt: impl Fn()) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // SAFETY: the description is plain data. The child has not been collected, so its id is still its own.
            unsafe {
                let mut info: libc::siginfo_t = mem::zeroed();
                let signal = libc::sigwaitinfo(&self.blocked, &mut info);
                if signal == libc::SIGINT {
                    on_interrupt();
                }
                // What the kernel sends for a key has reached the child already. A hang-up may go to the leader alone.
                let is_ours_alone = info.si_code <= 0 && info.si_pid() != child.id() as libc::pid_t
                    || [libc::SIGHUP, libc::SIGALRM].contains(&signal);
                if signal > 0 && signal != libc::SIGCHLD && is_ours_alone {
                    libc::kill(child.id() as libc::pid_t, signal);
                }
            }
        }
    }
}

/// Ends as the child did. If that cannot be, gives the status that a shell would show.
fn die_of(signal: i32) -> u8 {
    // SAFETY: the calls change only this process, which has nothing left to do.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        let mut only = mem::zeroed();
        libc::sigaddset(&mut only, signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &only, ptr::null_mut());
        libc::raise(signal);
    }
    128 + signal as u8
}
