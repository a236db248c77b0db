//! The `--report` file: a line of JSON for each finding, or by its name one SARIF log.

use crate::{Finding, sarif};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

pub struct ReportFile<'p>(pub &'p Path);

impl ReportFile<'_> {
    fn is_sarif(&self) -> bool {
        let name = self.0.to_string_lossy().to_ascii_lowercase();
        name.ends_with(".sarif") || name.ends_with(".sarif.json")
    }

    pub fn write(&self, findings: &[Finding]) -> io::Result<()> {
        fs::write(self.0, if self.is_sarif() { sarif::log(findings) } else { findings.iter().map(line).collect() })
    }

    /// For a process that has just met the last of its findings.
    pub(crate) fn add_last(&self, findings: &[Finding]) -> io::Result<()> {
        match findings.last() {
            Some(last) if !self.is_sarif() => append(self.0, true, &line(last)),
            _ => self.write(findings),
        }
    }

    /// Puts in the findings of all processes with their final counts. Lines that went to a stream stay as they are.
    pub fn settle(&self, findings: &[Finding]) -> io::Result<()> {
        let is_file = fs::symlink_metadata(self.0).is_ok_and(|file| file.is_file());
        let is_outdated = self.is_sarif() || is_file && findings.iter().any(|finding| finding.count > 1);
        if is_outdated && !findings.is_empty() { self.write(findings) } else { Ok(()) }
    }
}

fn line(finding: &Finding) -> String {
    finding.to_json() + "\n"
}

/// In one write, so that the lines of several processes do not mix.
pub(crate) fn append(path: &Path, create: bool, text: &str) -> io::Result<()> {
    OpenOptions::new().append(true).create(create).open(path)?.write_all(text.as_bytes())
}
