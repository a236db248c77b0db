//! The `--report` file: a line of JSON for each finding, or by its name one SARIF log.

use crate::{Finding, sarif};
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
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

    /// For a process that has just met the last of its findings. Those of other processes stay.
    pub(crate) fn add_last(&self, findings: &[Finding]) -> io::Result<()> {
        let Some(last) = findings.last() else { return Ok(()) };
        if !self.is_sarif() {
            return append(self.0, true, &line(last));
        }
        let is_stream = fs::metadata(self.0).is_ok_and(|file| !file.is_file());
        if is_stream { self.write(findings) } else { self.add_to_log(last) }
    }

    /// A log is one document, so it is read and written again, under a lock.
    fn add_to_log(&self, finding: &Finding) -> io::Result<()> {
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(self.0)?;
        // On a file system without locks, a report that may lose a race is better than none.
        let _ = file.lock();
        let mut old = Vec::new();
        let written = file.read_to_end(&mut old).and_then(|_| {
            let mut all = sarif::findings(&old);
            all.push(finding.clone());
            self.write(&all)
        });
        // Closing would not release the lock if another thread has forked meanwhile.
        let _ = file.unlock();
        written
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sarif_log_keeps_the_findings_of_other_writers() -> io::Result<()> {
        let directory = tempfile::tempdir()?;
        let path = &directory.path().join("findings.sarif");
        let names = ["a", "b", "c", "d"];
        std::thread::scope(|scope| {
            for name in names {
                scope.spawn(move || ReportFile(path).add_last(&[Finding::not_done(name, "")]).expect("it is written"));
            }
        });
        let log: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
        let results = log["runs"][0]["results"].as_array().expect("it is a log");
        let mut found: Vec<_> = results.iter().map(|it| it["properties"]["finding"]["kernel"].as_str()).collect();
        found.sort();
        assert_eq!(found, names.map(Some));
        assert!(results.iter().all(|result| result["ruleId"] == "not-done"));
        Ok(())
    }
}
