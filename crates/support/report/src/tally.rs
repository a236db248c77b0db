//! The directory through which processes tell `rukh run` of their findings, and of kernels that are taking long.

use crate::terminal::Paint;
use crate::{Finding, file, text};
use rukh_settings::variable;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

const FINDINGS: &str = "findings";
/// Exists once a kernel or a library's work was queued.
const WORKED: &str = "worked";
const RUNNING: &str = "running";

/// A line of the file of findings.
#[derive(Serialize, Deserialize)]
enum Entry {
    First(String, Box<Finding>),
    More(String, u64),
}

/// That of the innermost run comes first.
fn directories() -> Vec<PathBuf> {
    std::env::var_os(variable::TALLIES).iter().flat_map(std::env::split_paths).collect()
}

fn add(entry: &Entry) {
    let line = serde_json::to_string(entry).unwrap_or_default() + "\n";
    // A tally is gone once its `rukh run` has ended.
    directories().iter().for_each(|directory| _ = file::append(&directory.join(FINDINGS), false, &line));
}

pub(crate) fn add_first(id: &str, finding: &Finding) {
    add(&Entry::First(id.to_owned(), Box::new(finding.clone())));
}

pub(crate) fn add_more(id: &str, times: u64) {
    add(&Entry::More(id.to_owned(), times));
}

/// Tells that this process has given the device something to compute.
#[inline]
pub fn note_work() {
    static IS_TOLD: AtomicBool = AtomicBool::new(false);
    if !IS_TOLD.load(Relaxed) {
        directories().iter().for_each(|directory| _ = fs::File::create(directory.join(WORKED)));
        IS_TOLD.store(true, Relaxed);
    }
}

/// The side of `rukh run`.
pub struct Tally<'p>(&'p Path);

impl<'p> Tally<'p> {
    pub fn new(directory: &'p Path) -> io::Result<Self> {
        fs::write(directory.join(FINDINGS), "").map(|()| Self(directory))
    }

    pub fn has_seen_work(&self) -> bool {
        self.0.join(WORKED).exists()
    }

    /// In the order in which they were met.
    pub fn findings(&self) -> io::Result<Vec<Finding>> {
        let mut findings = Vec::new();
        let mut positions = HashMap::new();
        for line in BufReader::new(fs::File::open(self.0.join(FINDINGS))?).split(b'\n') {
            match serde_json::from_slice(&line?) {
                Ok(Entry::First(id, finding)) => {
                    positions.insert(id, findings.len());
                    findings.push(*finding);
                }
                Ok(Entry::More(id, times)) => {
                    positions.get(&id).into_iter().for_each(|&at| findings[at].count += times)
                }
                // A full disk, or another version of rukh, must not turn a finding into a clean run.
                Err(_) => findings
                    .push(Finding { count: 1, ..Finding::new(crate::FindingKind::Internal, "a finding was lost") }),
            }
        }
        Ok(findings)
    }

    /// Says where the waves of each kernel that is taking long were last seen.
    pub fn mention_running(&self) {
        let paths = fs::read_dir(self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == RUNNING)) {
            let seen = fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            seen.inspect(|seen| crate::print(&text::render(seen, false, Paint::of(&io::stderr()))));
        }
    }
}

/// What `rukh run` says of a kernel if the user interrupts it. The program itself may be dead by then.
pub struct Progress(PathBuf);

impl Progress {
    /// `None` outside `rukh run`.
    pub fn new() -> Option<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let name = format!("{}-{}.{RUNNING}", std::process::id(), NEXT.fetch_add(1, Relaxed));
        Some(Self(directories().first()?.join(name)))
    }

    pub fn update(&self, seen: &Finding) {
        let partial = self.0.with_extension("");
        let _ = fs::write(&partial, seen.to_json()).and_then(|()| fs::rename(partial, &self.0));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
