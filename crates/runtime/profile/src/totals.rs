//! What the launches of each kernel add up to. A process has a file for each kernel, and writes it again after every
//! launch.

use crate::counts::Counts;
use rukh_settings::variable;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

static DIRECTORY: LazyLock<Option<PathBuf>> = LazyLock::new(|| rukh_settings::path(variable::TOTALS));

#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    pub launches: u64,
    pub time: Duration,
    pub shortest: Option<Duration>,
    pub longest: Duration,
    engines: BTreeSet<String>,
    /// How many launches the Vulkan device has left to the CPU, by the reason.
    pub refusals: BTreeMap<String, u64>,
    /// By file and line. Code without either has the empty name, or line 0.
    pub counts: BTreeMap<String, BTreeMap<u32, Counts>>,
}

impl Totals {
    pub fn of_one(time: Duration, engines: impl IntoIterator<Item = &'static str>) -> Self {
        let engines = engines.into_iter().map(str::to_owned).collect();
        Self { launches: 1, time, shortest: Some(time), longest: time, engines, ..Self::default() }
    }

    fn add(&mut self, other: Self) {
        self.launches += other.launches;
        self.time += other.time;
        self.shortest = self.shortest.into_iter().chain(other.shortest).min();
        self.longest = self.longest.max(other.longest);
        self.engines.extend(other.engines);
        other.refusals.into_iter().for_each(|(reason, count)| *self.refusals.entry(reason).or_default() += count);
        for (file, lines) in other.counts {
            lines.into_iter().for_each(|(line, counts)| self.count(&file, line, counts));
        }
    }

    pub fn count(&mut self, file: &str, line: u32, counts: Counts) {
        *self.counts.entry(file.to_owned()).or_default().entry(line).or_default() += counts;
    }

    pub fn engine(&self) -> String {
        Vec::from_iter(self.engines.iter().map(String::as_str)).join("+")
    }
}

pub fn is_wanted() -> bool {
    DIRECTORY.is_some()
}

pub fn add(name: &str, more: Totals) {
    /// By process too, since a forked child starts with its parent's.
    static ALL: Mutex<BTreeMap<(u32, String), (PathBuf, Totals)>> = Mutex::new(BTreeMap::new());
    let Some(directory) = &*DIRECTORY else { return };
    let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    let number = all.len();
    let (path, totals) = all.entry((process, name.to_owned())).or_insert_with(|| {
        // A process keeps its id when it starts another program.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        (directory.join(format!("{process}-{number}-{now}")), Totals::default())
    });
    totals.add(more);
    // The file is not emptied first, in case the process ends just then. The directory goes with its `rukh run`.
    let write = || {
        let text = serde_json::to_vec(&(name, &*totals))?;
        OpenOptions::new().write(true).create(true).truncate(false).open(&*path)?.write_all(&text)
    };
    write().unwrap_or_else(|error| crate::lost("profile", &error));
}

/// Those of all processes, by name.
pub fn read(directory: &Path) -> io::Result<BTreeMap<String, Totals>> {
    let mut all = BTreeMap::<String, Totals>::new();
    for file in fs::read_dir(directory)? {
        let text = fs::read(file?.path())?;
        // The end of a longer text may follow.
        if let Some(Ok((name, totals))) = serde_json::Deserializer::from_slice(&text).into_iter().next() {
            all.entry(name).or_default().add(totals);
        }
    }
    Ok(all)
}
