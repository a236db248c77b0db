//! `--profile` and `--trace`: the files in which the processes of a run record their work, and what becomes of them.

use crate::{carried, library};
use anyhow::{Context, Result};
use clap::Args;
use rukh_settings::request::{Recording, Request};
use rukh_settings::{Profile, variable};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;
use tempfile::TempDir;

#[derive(Args)]
#[group(id = "recording")]
#[command(next_help_heading = "Profiling")]
pub struct Flags {
    /// Prints each kernel's launches, time and engine at the end; `counters` adds exact counts by source line
    #[arg(
        long,
        env = variable::PROFILE,
        value_name = "times|counters",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "times",
        value_parser = crate::options::checked(str::parse::<Profile>),
    )]
    profile: Option<String>,
    /// Writes a timeline of calls, kernels and copies, which ui.perfetto.dev opens
    #[arg(long, env = variable::TRACE, value_name = "FILE")]
    trace: Option<OsString>,
}

pub struct Recorder {
    recording: Recording,
    _directory: TempDir,
}

impl Flags {
    /// Makes the command record, if that was asked for.
    pub fn prepare(&self, command: &mut Command) -> Result<Option<Recorder>> {
        let profile = self.profile.as_deref().and_then(|name| name.parse::<Profile>().ok());
        let trace = self.trace.as_deref().filter(|path| !path.is_empty()).map(Path::new);
        if profile.is_none() && trace.is_none() {
            return Ok(None);
        }
        // A `rukh run` inside this one then adds to the same files.
        command.env_remove(variable::PROFILE).env_remove(variable::TRACE);
        let directory = carried::temporary_directory("recording-")?;
        let mut recording = Recording { totals: None, trace: None, start: SystemTime::now() };
        if let Some(profile) = profile {
            let totals = recording.totals.insert(directory.path().join("totals"));
            fs::create_dir(&totals)?;
            command.env(variable::TOTALS, totals);
            command.env(variable::COUNTERS, if profile == Profile::Counters { "1" } else { "" });
        }
        if let Some(trace) = trace {
            // Better now than after a long run.
            File::create(trace).with_context(|| format!("cannot write the trace {trace:?}"))?;
            let (spans, _) = recording.trace.insert((directory.path().join("spans"), trace.to_owned()));
            File::create(&spans)?;
            command.env(variable::SPANS, spans);
        }
        Ok(Some(Recorder { recording, _directory: directory }))
    }
}

impl Recorder {
    /// Tells whether that could be done. If not, the reason has been printed.
    pub fn present(self) -> Result<bool> {
        library::ask(&Request::Present(self.recording)).map(|status| status == 0)
    }
}
