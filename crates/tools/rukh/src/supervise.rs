//! Runs the program as a child, so that its findings can change the exit status. In all else it stands aside.

use crate::findings::Collector;
use crate::options::Options;
use crate::signals::{Signals, die_of};
use crate::{OWN_FAILURE, carried, recording};
use anyhow::Result;
use rukh_report::terminal::complain;
use rukh_settings::variable;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};

/// As a shell has them.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const NO_WORK: u8 = 98;

pub fn run(
    options: &Options,
    recording: &recording::Flags,
    program: &[OsString],
    needs_work: bool,
) -> Result<ExitCode> {
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).envs(options.environment(Some(program[0].as_ref()))?);
    // A `rukh run` inside this one may well have nothing to compute.
    command.env_remove(variable::REQUIRE_GPU);
    let directory = carried::temporary_directory("findings-")?;
    let findings = Collector::prepare(options, directory.path(), &mut command)?;
    let recorder = recording.prepare(&mut command)?;

    let signals = Signals::block();
    let child = match signals.spawn(&mut command) {
        Ok(child) => child,
        Err(error) => {
            complain(&format!("cannot run {:?}: {error}", program[0]));
            return Ok(if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }.into());
        }
    };
    let status = signals.forward_to(child, || findings.tally.mention_running())?;
    let was_idle = !findings.tally.has_seen_work();
    let has_findings = findings.present()?;
    if !recorder.map_or(Ok(true), recording::Recorder::present)? {
        return Ok(OWN_FAILURE.into());
    }
    if has_findings && options.error_exitcode != 0 {
        return Ok(options.error_exitcode.into());
    }
    if needs_work && was_idle {
        complain("no kernel and no call of a maths library ran on the GPU, and --require-gpu is set");
        if status.success() {
            return Ok(NO_WORK.into());
        }
    }
    drop(directory);
    Ok(status.signal().map_or_else(|| status.code().unwrap_or(0) as u8, die_of).into())
}
