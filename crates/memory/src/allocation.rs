//! One allocation, and the budget that it counts against.

use crate::pages::{PAGE, Pages};
use crate::space::Quarantine;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// A loaded code object, with its variables.
    Image,
    Pinned,
    Managed,
    /// The program's own memory.
    Registered,
}

/// What is known of an allocation, also after it is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub start: u64,
    pub size: u64,
    pub kind: Kind,
    /// The device that was current when it was made.
    pub device: usize,
    /// As the program gave them.
    pub flags: u32,
}

impl Record {
    pub fn end(&self) -> u64 {
        self.start + self.size
    }

    /// What a kernel may touch: whole pages, as on hardware.
    pub fn pages(&self) -> Range<u64> {
        self.start / PAGE * PAGE..self.end().next_multiple_of(PAGE)
    }

    /// Whether only its device, and that one's peers, can reach it.
    pub fn is_on_device(&self) -> bool {
        matches!(self.kind, Kind::Device | Kind::Image)
    }
}

pub struct Allocation {
    pub record: Record,
    pub(crate) budget: Option<Arc<Budget>>,
    /// `None` for the program's own memory.
    pub(crate) pages: Option<(Pages, Arc<Quarantine>)>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some((pages, quarantine)) = self.pages.take() {
            quarantine.admit(self.record, pages);
        }
    }
}

/// How much of some memory is taken.
pub struct Budget {
    pub total: u64,
    used: AtomicU64,
}

impl Budget {
    pub fn new(total: u64) -> Arc<Self> {
        Arc::new(Self { total, used: AtomicU64::new(0) })
    }

    pub fn available(&self) -> u64 {
        self.total - self.used.load(Relaxed)
    }

    pub(crate) fn take(&self, size: u64) -> bool {
        let more =
            |used: u64| used.checked_add(size.checked_next_multiple_of(PAGE)?).filter(|&used| used <= self.total);
        self.used.fetch_update(Relaxed, Relaxed, more).is_ok()
    }

    pub(crate) fn give_back(&self, size: u64) {
        self.used.fetch_sub(size.next_multiple_of(PAGE), Relaxed);
    }
}
