//! The findings of this process. Each is explained once, and counted after that.

use crate::terminal::Paint;
use crate::{Finding, ReportFile, Suppressions, tally, text};
use rukh_settings::variable;
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

#[derive(Default)]
struct Ledger {
    suppressions: Suppressions,
    /// What the tallies know each key by. `None` for one that is suppressed.
    ids: HashMap<String, Option<String>>,
    findings: Vec<Finding>,
}

static LISTENER: OnceLock<fn(&Finding)> = OnceLock::new();

/// The listener hears of each new finding on the thread that has it, and may keep that thread waiting.
pub fn on_finding(listener: fn(&Finding)) {
    let _ = LISTENER.set(listener);
}

/// Reports that what `key` stands for has happened so many times. `explain` runs only if it had not before.
pub fn count(key: String, times: u64, explain: impl FnOnce() -> Finding) {
    static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(|| {
        let suppressions = rukh_settings::path(variable::SUPPRESSIONS).map(|path| Suppressions::read(&path));
        let suppressions = suppressions.and_then(|read| read.inspect_err(|reason| crate::error(reason)).ok());
        Mutex::new(Ledger { suppressions: suppressions.unwrap_or_default(), ..Ledger::default() })
    });
    let mut ledger = LEDGER.lock().unwrap_or_else(PoisonError::into_inner);
    match ledger.ids.get(&key) {
        Some(Some(id)) => tally::add_more(id, times),
        Some(None) => {}
        None => {
            let id = ledger.add(Finding { count: times, ..explain() });
            let added = ledger.findings.last().filter(|_| id.is_some()).cloned();
            ledger.ids.insert(key, id);
            drop(ledger);
            LISTENER.get().zip(added).inspect(|(listener, finding)| listener(finding));
        }
    }
}

impl Ledger {
    fn add(&mut self, finding: Finding) -> Option<String> {
        if self.suppressions.cover(&finding) {
            return None;
        }
        crate::print(&text::render(&finding, true, Paint::of(&std::io::stderr())));
        let id = format!("{}-{}", std::process::id(), self.findings.len());
        tally::add_first(&id, &finding);
        self.findings.push(finding);
        if let Some(path) = rukh_settings::path(variable::REPORT)
            && let Err(error) = ReportFile(&path).add_last(&self.findings)
        {
            crate::note(&format!("cannot write to the report {}: {error}", path.display()));
        }
        Some(id)
    }
}
