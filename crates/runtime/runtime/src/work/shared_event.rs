//! An event that several processes can record and wait for. Its state is a page that all of them map.

use crate::Result;
use crate::memory::sharing;
use crate::process::{SPACE, platform};
use rukh_device::{Device, Failure, Stream, Work, spin_until};
use rukh_memory::{Allocation, MemoryKind, PAGE, Record, SharedFile, SharedName};
use rukh_report::Finding;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// Nothing tells of another process's writes, or of its end.
const POLL_INTERVAL: Duration = Duration::from_micros(200);
const POLLS_BETWEEN_ROLL_CALLS: u64 = 256;
/// The first word counts the records. The latest so many have two words each: who made it, and its number once it
/// is reached.
const KEPT_RECORDS: u64 = 255;

pub(crate) struct SharedEvent {
    page: Arc<Allocation>,
}

/// One time that the event was recorded.
#[derive(Clone)]
pub(crate) struct Occurrence {
    page: Arc<Allocation>,
    number: u64,
}

/// A process's id and the time of its start, since ids are used again. `None` once it has ended.
fn identity_of(process: u32) -> Option<u64> {
    let status = std::fs::read(format!("/proc/{process}/stat")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let mut fields = status.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    let start: u64 = fields.nth(18)?.parse().ok()?;
    Some(start << 32 | u64::from(process))
}

impl SharedEvent {
    fn of(shared: SharedFile) -> Result<Self> {
        let page = sharing::map(shared, PAGE, MemoryKind::Runtime, Record::NO_DEVICE)?;
        // No kernel needs it, and it lasts for as long as it is held.
        SPACE.free(page.record.start, |_| true);
        Ok(Self { page })
    }

    pub fn create() -> Result<Self> {
        Self::of(SharedFile::create(PAGE).map_err(|error| sharing::refused("an event", error))?)
    }

    pub fn open(name: SharedName) -> Result<Self> {
        Self::of(sharing::open(name)?)
    }

    pub fn name(&self) -> Option<SharedName> {
        self.page.shared_name()
    }

    pub fn record(&self, stream: &Arc<Stream>) -> Result {
        stream.device.known_status()?;
        let number = self.page.words()[0].fetch_add(1, SeqCst) + 1;
        let occurrence = Occurrence { page: self.page.clone(), number };
        occurrence.recorder().store(identity_of(std::process::id()).unwrap_or(0), SeqCst);
        let reach = move || {
            rukh_check::streams::note_unseen_order();
            occurrence.reached().fetch_max(number, SeqCst);
        };
        platform()?.submit_anyway(stream, Work::instant(reach));
        Ok(())
    }

    /// The latest record, unless that is reached.
    pub fn pending(&self) -> Option<Occurrence> {
        let latest = Occurrence { page: self.page.clone(), number: self.page.words()[0].load(SeqCst) };
        (!latest.is_reached()).then_some(latest)
    }
}

impl Occurrence {
    fn recorder(&self) -> &AtomicU64 {
        &self.page.words()[(1 + self.number % KEPT_RECORDS * 2) as usize]
    }

    fn reached(&self) -> &AtomicU64 {
        &self.page.words()[(2 + self.number % KEPT_RECORDS * 2) as usize]
    }

    fn is_reached(&self) -> bool {
        self.reached().load(SeqCst) >= self.number
    }

    /// If it can never be reached, the device fails, so that no later work reads what was not written.
    pub fn check_recorder(&self, device: &Device) {
        let recorder = self.recorder().load(SeqCst);
        let process = recorder as u32;
        if recorder != 0 && identity_of(process) != Some(recorder) && !self.is_reached() {
            let reason = format!("process {process} has ended before its stream reached the event");
            let finding = Finding { device: Some(device.index), ..Finding::not_done("the wait for an event", &reason) };
            device.fail(Failure::Other, || finding.report());
        }
    }

    pub fn wait(&self, device: &Device) {
        spin_until(|| self.is_reached());
        let mut polls = 0u64;
        while !self.is_reached() && !device.is_halted() {
            std::thread::sleep(POLL_INTERVAL);
            polls += 1;
            if polls.is_multiple_of(POLLS_BETWEEN_ROLL_CALLS) {
                self.check_recorder(device);
            }
        }
    }
}
