//! Collects the findings of all processes of a run, for its summary, its report and its exit status.

use crate::options::{Options, put_first};
use anyhow::{Context, Result};
use rukh_report::terminal::Paint;
use rukh_report::{ReportFile, Tally};
use rukh_settings::variable;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Collector<'d> {
    pub tally: Tally<'d>,
    /// `None` also if it is that of an enclosing `rukh run`.
    report: Option<PathBuf>,
}

impl<'d> Collector<'d> {
    /// Empties the report, and makes the command tell of its findings.
    pub fn prepare(options: &Options, directory: &'d Path, command: &mut Command) -> Result<Self> {
        let inherited = std::env::var_os(variable::TALLIES).and(rukh_settings::path(variable::REPORT));
        let report = options.report()?.filter(|path| Some(path) != inherited.as_ref());
        let tally = Tally::new(directory).with_context(|| format!("cannot make a file in {directory:?}"))?;
        command.envs([put_first(variable::TALLIES, directory, directory)]);
        let collector = Self { tally, report };
        collector.write(|report| report.write(&[])).map(|()| collector)
    }

    /// Prints the summary and settles the report. Tells whether there was a finding.
    pub fn present(self) -> Result<bool> {
        let findings = self.tally.findings().context("cannot read the findings")?;
        let _ = io::stderr().write_all(rukh_report::summary(&findings, Paint::of(&io::stderr())).as_bytes());
        self.write(|report| report.settle(&findings)).map(|()| !findings.is_empty())
    }

    fn write(&self, how: impl FnOnce(ReportFile<'_>) -> io::Result<()>) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        how(ReportFile(path)).with_context(|| format!("cannot write the report {path:?}"))
    }
}
