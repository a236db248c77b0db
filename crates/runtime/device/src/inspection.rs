//! What the user has asked to have checked, and in which kernels.

use rukh_memory::AddressSpace;
use rukh_settings::{Checks, Pattern, Settings};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub struct Inspection {
    checks: Checks,
    kernels: Vec<Pattern>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) shuffle: Option<u64>,
    /// Whether the patterns have left out a kernel, and whether they have chosen one.
    outcomes: [AtomicBool; 2],
}

impl Inspection {
    pub(crate) fn new(settings: &Settings) -> Self {
        let Settings { checks, timeout, shuffle, .. } = *settings;
        Self { checks, kernels: settings.checked_kernels.clone(), timeout, shuffle, outcomes: Default::default() }
    }

    /// For a launch of the kernel with this name.
    #[inline]
    pub(crate) fn checks(&self, name: &str) -> Checks {
        if self.kernels.is_empty() {
            return self.checks;
        }
        let is_chosen = self.kernels.iter().any(|pattern| pattern.matches_function(name));
        self.outcomes[usize::from(is_chosen)].store(true, Relaxed);
        if is_chosen { self.checks } else { Checks::default() }
    }

    /// For when the program has ended.
    pub fn conclude(&self, space: &AddressSpace) {
        if self.outcomes.each_ref().map(|outcome| outcome.load(Relaxed)) == [true, false] {
            rukh_report::note("no kernel that ran matches --check-kernels, so none was checked");
        }
        if self.checks.leak {
            rukh_check::explain::leaks(space);
        }
    }
}
