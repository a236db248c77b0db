//! Lets more workgroups start when those that run do not finish.
//!
//! They may be waiting for one that has not started, with no instruction that shows it. They may also just be long, and
//! then more of them at once only cost memory. So the number of extra workgroups starts at none, and doubles each time
//! that a while passes in which no long workgroup finishes.

use parking_lot::Mutex;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Admission(Mutex<State>);

#[derive(Default)]
struct State {
    since: Option<Instant>,
    extra_groups: usize,
}

impl Admission {
    /// A workgroup that took several turns has finished.
    pub fn note_progress(&self) {
        self.0.lock().since = None;
    }

    /// How many workgroups may by now be alive beside those that the workers run.
    pub fn extra_groups(&self) -> usize {
        let now = Instant::now();
        let state = &mut *self.0.lock();
        if now.duration_since(*state.since.get_or_insert(now)) >= PATIENCE {
            state.since = Some(now);
            state.extra_groups = state.extra_groups.saturating_mul(2).max(1);
        }
        state.extra_groups
    }
}
