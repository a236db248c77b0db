//! Threads that do something when signals meet their conditions.

use super::signal::{Bell, Condition, Signal};
use super::status::{Code, Status};
use crate::gate;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// The program's handlers may block, so copies have a thread of their own.
pub static HANDLERS: Watcher = Watcher::new("rukh-handlers");
pub static COPIES: Watcher = Watcher::new("rukh-copies");

struct Watch {
    conditions: Vec<(Signal, Condition)>,
    /// It tells whether to go on watching.
    action: Box<dyn FnMut() -> bool + Send>,
}

impl Watch {
    fn is_due(&self) -> bool {
        self.conditions.iter().all(|(signal, condition)| signal.meets(*condition))
    }
}

pub struct Watcher {
    name: &'static str,
    /// Those that its thread has not taken yet. `None` while it has no thread.
    new: Mutex<Option<Vec<Watch>>>,
    /// A thread ends when this changes.
    generation: AtomicU64,
}

impl Watcher {
    const fn new(name: &'static str) -> Self {
        Self { name, new: Mutex::new(None), generation: AtomicU64::new(0) }
    }

    pub fn watch(
        &'static self,
        conditions: Vec<(Signal, Condition)>,
        action: impl FnMut() -> bool + Send + 'static,
    ) -> Status {
        let mut new = self.new.lock();
        if new.is_none() {
            let generation = self.generation.load(SeqCst);
            gate::spawn(self.name, move || self.run(generation)).map_err(|_| Code::OUT_OF_RESOURCES)?;
        }
        new.get_or_insert_default().push(Watch { conditions, action: Box::new(action) });
        drop(new);
        Bell::common().ring();
        Ok(())
    }

    fn run(&self, generation: u64) {
        let (mut watches, is_over) = (Vec::new(), || self.generation.load(SeqCst) != generation);
        while !is_over() {
            watches.extend(self.new.lock().iter_mut().filter(|_| !is_over()).flat_map(std::mem::take));
            watches.retain_mut(|watch: &mut Watch| is_over() || !watch.is_due() || (watch.action)());
            let has_new = || self.new.lock().as_ref().is_some_and(|new| !new.is_empty());
            Bell::common().wait(None, || is_over() || watches.iter().any(Watch::is_due) || has_new());
        }
    }
}

pub fn stop_all() {
    for watcher in [&HANDLERS, &COPIES] {
        let mut new = watcher.new.lock();
        watcher.generation.fetch_add(1, SeqCst);
        *new = None;
    }
    Bell::common().ring();
}
