//! Keeps the time of a launch: stops it at its limit, and says where its waves are if it takes long.

use parking_lot::Mutex;
use rukh_check::explain::Stall;
use rukh_report::Progress;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// So often `rukh run` is told where the waves are, in case the user interrupts the program.
const PROGRESS: Duration = Duration::from_millis(500);
/// Without a limit, a kernel is named once it has run for so long.
const SUSPICIOUS: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Watchdog {
    pub limit: Option<Duration>,
    start: OnceLock<Instant>,
    told: Mutex<Told>,
}

#[derive(Default)]
struct Told {
    when: Duration,
    progress: Option<Progress>,
}

impl Watchdog {
    /// `None` while there is nothing to do. The clock starts when it is first asked, after one turn of bounded length.
    #[inline]
    pub fn elapsed(&self) -> Option<Duration> {
        let elapsed = self.start.get_or_init(Instant::now).elapsed();
        (elapsed >= self.limit.unwrap_or(PROGRESS).min(PROGRESS)).then_some(elapsed)
    }

    pub fn is_over(&self, elapsed: Duration) -> bool {
        self.limit.is_some_and(|limit| elapsed >= limit)
    }

    pub fn tell(&self, stall: &Stall<'_>) {
        let Some(mut told) = self.told.try_lock().filter(|told| stall.elapsed >= told.when + PROGRESS) else { return };
        let mut seen = stall.progress();
        let before = std::mem::replace(&mut told.when, stall.elapsed);
        told.progress = told.progress.take().or_else(Progress::new);
        told.progress.iter().for_each(|progress| progress.update(&seen));
        if self.limit.is_none() && before < SUSPICIOUS && stall.elapsed >= SUSPICIOUS {
            seen.notes.push("it goes on; --timeout SECONDS would stop it".to_owned());
            seen.mention();
        }
    }
}
