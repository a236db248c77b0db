//! The timeline of a run. Its processes append spans to one file, which then becomes a trace in Chrome's JSON format.

use rukh_settings::variable;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

static SPANS: LazyLock<Option<PathBuf>> = LazyLock::new(|| rukh_settings::path(variable::SPANS));

/// Streams are shown as threads, with ids that Linux never gives.
const FIRST_STREAM: u32 = 1 << 23;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Track {
    Thread(u32),
    /// The null stream has no id.
    Stream {
        device: usize,
        id: Option<u64>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Span {
    name: String,
    category: String,
    program: String,
    process: u32,
    track: Track,
    start: SystemTime,
    time: Duration,
    details: Value,
}

impl Span {
    pub fn new(name: &str, category: &str, track: Track, start: Instant, time: Duration, details: Value) -> Self {
        /// The one clock is steady, and the other means the same to every process.
        static ANCHOR: LazyLock<(Instant, SystemTime)> = LazyLock::new(|| (Instant::now(), SystemTime::now()));
        static PROGRAM: LazyLock<Option<String>> =
            LazyLock::new(|| Some(std::env::current_exe().ok()?.file_name()?.to_string_lossy().into_owned()));
        let (steady, common) = *ANCHOR;
        Self {
            name: name.to_owned(),
            category: category.to_owned(),
            program: PROGRAM.clone().unwrap_or_default(),
            process: std::process::id(),
            track,
            start: common + start.saturating_duration_since(steady) - steady.saturating_duration_since(start),
            time,
            details,
        }
    }
}

pub fn is_wanted() -> bool {
    SPANS.is_some()
}

pub fn add(span: impl FnOnce() -> Span) {
    let Some(path) = &*SPANS else { return };
    // In one write, so that lines do not mix. The file is not kept open, since the program may close what it likes.
    let append = || {
        let line = serde_json::to_string(&span())? + "\n";
        OpenOptions::new().append(true).open(path)?.write_all(line.as_bytes())
    };
    append().unwrap_or_else(|error| crate::lost("trace", &error));
}

/// Times count from `origin`.
pub(crate) fn export(spans: &Path, origin: SystemTime, trace: &Path) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(trace)?);
    let mut separator = "";
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut put = |event: Value| write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","));
    let mut processes = HashSet::new();
    let mut streams = HashMap::new();
    let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
    for line in BufReader::new(File::open(spans)?).split(b'\n') {
        // A full disk leaves half of a line.
        let Ok(span) = serde_json::from_slice::<Span>(&line?) else { continue };
        let pid = span.process;
        if processes.insert(pid) {
            put(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": span.program}}))?;
        }
        let tid = match span.track {
            Track::Thread(id) => id,
            Track::Stream { device, id } => {
                let next = FIRST_STREAM + streams.len() as u32;
                let tid = *streams.entry((pid, span.track)).or_insert(next);
                if tid == next {
                    let stream = id.map_or("null stream".to_owned(), |id| format!("stream {id}"));
                    let name = format!("GPU {device}, {stream}");
                    put(json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}}))?;
                }
                tid
            }
        };
        put(json!({
            "ph": "X",
            "name": span.name,
            "cat": span.category,
            "pid": pid,
            "tid": tid,
            "ts": microseconds(span.start.duration_since(origin).unwrap_or_default()),
            "dur": microseconds(span.time),
            "args": span.details,
        }))?;
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}
