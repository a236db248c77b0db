//! One allocation, and the budget that it counts against.

use crate::custody::Whereabouts;
use crate::pages::{PAGE, Pages};
use crate::space::Quarantine;
use crate::{History, Intent, SharedFile, SharedName, Trace, Written, is_accessible};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    /// A loaded code object, with its variables.
    Image,
    Pinned,
    Managed,
    /// The program's own memory.
    Registered,
    /// A stretch of a reservation that has memory mapped into it.
    Mapped,
    /// What the runtime shares with kernels, such as signals.
    Runtime,
}

/// What is known of an allocation, also after it is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub start: u64,
    pub size: u64,
    pub kind: MemoryKind,
    /// The device that was current when it was made.
    pub device: usize,
    /// As the program gave them.
    pub flags: u32,
    /// No other allocation has it, even at the same address.
    pub serial: u64,
}

impl Record {
    /// The owner of what no device's reset may free.
    pub const NO_DEVICE: usize = usize::MAX;

    pub(crate) fn new(start: u64, size: u64, kind: MemoryKind, device: usize, flags: u32) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self { start, size, kind, device, flags, serial: NEXT.fetch_add(1, Relaxed) }
    }

    pub fn holds(&self, address: u64, size: u64) -> bool {
        address >= self.start && address < self.end() && size <= self.end() - address
    }

    pub fn end(&self) -> u64 {
        self.start + self.size
    }

    /// What a kernel may touch: whole pages, as on hardware.
    pub fn pages(&self) -> Range<u64> {
        self.start / PAGE * PAGE..self.end().next_multiple_of(PAGE)
    }

    /// Whether only its device, and that one's peers, can reach it.
    pub fn is_on_device(&self) -> bool {
        matches!(self.kind, MemoryKind::Device | MemoryKind::Image | MemoryKind::Mapped)
    }
}

pub struct Allocation {
    pub record: Record,
    pub(crate) budget: Option<Arc<Budget>>,
    backing: Backing,
    /// A bit for each device that can reach it without being its device's peer.
    guests: AtomicU64,
    /// The stretches that some devices may only read, each with a bit for those that may write it.
    protected: Mutex<Vec<(Range<u64>, u64)>>,
    /// Of an image: the size of each variable that the program has asked for, by its address.
    variables: Mutex<BTreeMap<u64, u64>>,
    history: Mutex<Option<History>>,
    written: OnceLock<Written>,
    has_unseen_writes: AtomicBool,
    /// How many threads the last launch had that wrote to it, if writes are followed.
    pub writer_threads: AtomicU64,
    is_withdrawn: AtomicBool,
    /// Once other processes can map its pages.
    shared: OnceLock<SharedFile>,
    pub(crate) whereabouts: Whereabouts,
}

pub(crate) enum Backing {
    Own(Pages, Arc<Quarantine>),
    Reservation(#[allow(dead_code, reason = "it keeps the pages mapped")] Arc<Pages>),
    Program,
}

impl Allocation {
    pub(crate) fn new(record: Record, budget: Option<Arc<Budget>>, backing: Backing) -> Arc<Self> {
        Arc::new(Self {
            record,
            budget,
            backing,
            guests: AtomicU64::new(0),
            protected: Mutex::default(),
            variables: Mutex::default(),
            history: Mutex::default(),
            written: OnceLock::new(),
            has_unseen_writes: AtomicBool::new(false),
            writer_threads: AtomicU64::new(0),
            is_withdrawn: AtomicBool::new(false),
            shared: OnceLock::new(),
            whereabouts: Whereabouts::default(),
        })
    }

    /// Notes that the calling thread is giving it to the program.
    pub fn note_made(&self, made: Trace) {
        let history = History { process: std::process::id(), made, freed: None };
        *self.history.lock() = Some(history);
    }

    /// Notes that the program is giving it back, unless it has before.
    pub fn note_freed(&self) {
        if let Some(history) = &mut *self.history.lock() {
            history.freed.get_or_insert_with(Trace::here);
        }
    }

    pub fn history(&self) -> Option<History> {
        self.history.lock().clone()
    }

    /// Starts to keep track of the bytes that are written. None has been so far.
    pub fn follow_writes(&self) {
        Written::new(self.record.size).map(|written| self.written.set(written));
    }

    /// For a user that may write anywhere in it without saying so.
    pub fn stop_following_writes(&self) {
        self.has_unseen_writes.store(true, Relaxed);
    }

    /// By offset. `None` if all its bytes count as written.
    #[inline]
    pub fn written(&self) -> Option<&Written> {
        self.written.get().filter(|_| !self.has_unseen_writes.load(Relaxed))
    }

    /// While it is withdrawn, it keeps its addresses and counts as freed.
    pub fn set_withdrawn(&self, is_withdrawn: bool) {
        self.is_withdrawn.store(is_withdrawn, Relaxed);
    }

    pub(crate) fn is_withdrawn(&self) -> bool {
        self.is_withdrawn.load(Relaxed)
    }

    pub fn guests(&self) -> u64 {
        self.guests.load(Relaxed)
    }

    pub fn set_guests(&self, devices: u64) {
        self.guests.store(devices, Relaxed);
    }

    /// By a kernel that reaches the memory of these devices.
    pub fn is_reached_from(&self, devices: u64) -> bool {
        !self.record.is_on_device() || devices & (1 << self.record.device | self.guests()) != 0
    }

    /// Replaces the list of stretches that only some devices may write. It is in the order of their addresses.
    pub fn protect(&self, stretches: Vec<(Range<u64>, u64)>) {
        *self.protected.lock() = stretches;
    }

    /// The largest part of `within` that holds `address`, and that one of these devices may write.
    pub fn writable_around(&self, address: u64, mut within: Range<u64>, devices: u64) -> Option<Range<u64>> {
        for (stretch, _) in self.protected.lock().iter().filter(|(_, writers)| writers & devices == 0) {
            if stretch.end <= address {
                within.start = within.start.max(stretch.end);
            } else {
                within.end = within.end.min(stretch.start);
            }
        }
        within.contains(&address).then_some(within)
    }

    /// A card's driver pins the memory that a program registers. rukh cannot, so the program may have unmapped it
    /// since.
    pub fn host_allows(&self, intent: Intent) -> bool {
        self.record.kind != MemoryKind::Registered || is_accessible(self.record.start, self.record.size, intent)
    }

    pub fn note_variable(&self, address: u64, size: u64) {
        self.variables.lock().insert(address, size);
    }

    /// As the program sees it: each variable of an image is an allocation of its own.
    pub fn record_at(&self, address: u64) -> Record {
        let variables = self.variables.lock();
        let before = variables.range(..=address).next_back();
        let variable = before.map(|(&start, &size)| Record { start, size, ..self.record });
        variable.filter(|variable| variable.holds(address, 1)).unwrap_or(self.record)
    }

    /// Gives its pages back to the host, and keeps its addresses. What it holds afterwards is not defined.
    pub fn discard(&self) {
        if let Backing::Own(pages, _) = &self.backing {
            pages.discard();
        }
    }

    /// `None` until it is shared.
    pub fn shared_name(&self) -> Option<SharedName> {
        self.shared.get().map(SharedFile::name)
    }

    /// Moves its bytes to pages that other processes can map, at the same address. A write meanwhile would be lost.
    pub fn share(&self) -> io::Result<SharedName> {
        const PIECE: usize = 16 * PAGE as usize;
        static ZEROS: [u8; PIECE] = [0; PIECE];
        if let Some(name) = self.shared_name() {
            return Ok(name);
        }
        self.stay_home();
        let shared = SharedFile::create(self.record.size.next_multiple_of(PAGE))?;
        let pages = self.own_pages()?;
        // SAFETY: its own pages stay mapped while it is held.
        let bytes = unsafe { std::slice::from_raw_parts(pages.start as *const u8, shared.size as usize) };
        // What was never touched must not start to take memory.
        let mut used = bytes.chunks(PIECE).zip((0..).step_by(PIECE)).filter(|(piece, _)| !ZEROS.starts_with(piece));
        used.try_for_each(|(piece, offset)| shared.file.write_all_at(piece, offset))?;
        self.adopt(shared)
    }

    /// Puts shared memory in the place of its own.
    pub fn adopt(&self, shared: SharedFile) -> io::Result<SharedName> {
        if shared.size != self.record.size.next_multiple_of(PAGE) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        self.stay_home();
        self.own_pages()?.cover(self.record.start, &shared)?;
        self.stop_following_writes();
        Ok(self.shared.get_or_init(|| shared).name())
    }

    /// Puts shared memory of one page in the place of one of its own, or with `None` zeros.
    pub fn cover_page(&self, offset: u64, shared: Option<&SharedFile>) -> io::Result<()> {
        let pages = self.own_pages()?;
        let start = pages.start + offset;
        match shared {
            Some(shared) => pages.cover(start, shared)?,
            None => pages.uncover(start, PAGE),
        }
        Ok(())
    }

    pub(crate) fn own_pages(&self) -> io::Result<&Pages> {
        if let Backing::Own(pages, _) = &self.backing { Ok(pages) } else { Err(io::ErrorKind::Unsupported.into()) }
    }

    /// The memory as cells that the host and kernels can share. Empty unless it is the runtime's own.
    pub fn words(&self) -> &[AtomicU64] {
        let count = if self.record.kind == MemoryKind::Runtime { self.record.size as usize / 8 } else { 0 };
        // SAFETY: such an allocation has whole pages of its own, which stay mapped while it is held.
        if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.record.start as *const _, count) } }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Backing::Own(pages, quarantine) = std::mem::replace(&mut self.backing, Backing::Program) {
            self.shared.take().inspect(|shared| pages.uncover(pages.start, shared.size));
            if self.is_away() {
                pages.uncover(pages.start, self.record.size.next_multiple_of(PAGE));
            }
            quarantine.admit(self.record, self.history.get_mut().take(), pages);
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

    /// For memory that counts only for a part of its life.
    pub fn lease(self: &Arc<Self>, size: u64) -> Option<Lease> {
        self.take(size).then(|| Lease { budget: self.clone(), size })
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

/// A share of a budget, which goes back when this is dropped.
pub struct Lease {
    budget: Arc<Budget>,
    size: u64,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.give_back(self.size);
    }
}
