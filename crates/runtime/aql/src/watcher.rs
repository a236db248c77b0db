//! Threads that do something when signals meet their conditions.

use crate::clock::timestamp;
use crate::condition_variable::ANY_SIGNAL;
use crate::signal::{Condition, Signal};
use parking_lot::Mutex;
use rukh_check::streams::note_unseen_order;
use rukh_device::{Device, Stream, Transfer, Work};
use rukh_runtime::process::{self, start};
use rukh_runtime::{Error, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// The program's handlers may block, so copies have a thread of their own.
pub static HANDLERS: Watcher = Watcher::new("rukh-handlers");
static COPIES: Watcher = Watcher::new("rukh-copies");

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
    ) -> Result {
        let mut new = self.new.lock();
        if new.is_none() {
            let generation = self.generation.load(SeqCst);
            process::spawn(self.name, move || self.run(generation)).map_err(|_| Error::OutOfMemory)?;
        }
        new.get_or_insert_default().push(Watch { conditions, action: Box::new(action) });
        drop(new);
        ANY_SIGNAL.notify();
        Ok(())
    }

    fn run(&self, generation: u64) {
        let mut watches = Vec::new();
        let is_over = || self.generation.load(SeqCst) != generation;
        while !is_over() {
            watches.extend(self.new.lock().iter_mut().filter(|_| !is_over()).flat_map(std::mem::take));
            watches.retain_mut(|watch: &mut Watch| is_over() || !watch.is_due() || (watch.action)());
            let has_new = || self.new.lock().as_ref().is_some_and(|new| !new.is_empty());
            ANY_SIGNAL.wait(None, || is_over() || watches.iter().any(Watch::is_due) || has_new());
        }
    }
}

/// Does the transfer once each of the signals is 0, and then completes `completion`. A large one goes to the workers of
/// `device`, if there is one.
pub fn start_transfer(
    transfer: Transfer,
    device: Option<&'static Arc<Device>>,
    dependencies: Vec<Signal>,
    completion: Signal,
) -> Result {
    let platform = start()?;
    let mut pending = Some(transfer);
    let mut run = move || {
        let Some(transfer) = pending.take() else { return false };
        let start = timestamp();
        match device.filter(|device| transfer.is_large() && !device.is_halted()) {
            Some(device) => {
                let stream = Stream::new(device.clone(), false, 0);
                note_unseen_order();
                platform.submit_anyway(&stream, Work::transfer(transfer));
                platform.submit_anyway(&stream, Work::instant(move || completion.complete(start)));
            }
            None => {
                transfer.run();
                completion.complete(start);
            }
        }
        false
    };
    if dependencies.iter().all(|signal| signal.meets(Condition::IS_ZERO)) {
        run();
        return Ok(());
    }
    COPIES.watch(dependencies.into_iter().map(|signal| (signal, Condition::IS_ZERO)).collect(), run)
}

pub fn stop_all() {
    for watcher in [&HANDLERS, &COPIES] {
        let mut new = watcher.new.lock();
        watcher.generation.fetch_add(1, SeqCst);
        *new = None;
    }
    ANY_SIGNAL.notify();
}
