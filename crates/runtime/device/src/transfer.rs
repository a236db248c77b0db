//! Copies and fills.

use crate::Subject;
use rukh_check::streams::Effects;
use rukh_memory::{Allocation, Bytes, Intent, Trace};
use rukh_report::{Finding, FindingKind};
use rukh_settings::Checks;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What one worker takes at a time.
const CHUNK_BYTES: usize = 1 << 20;
/// Each row that lies on a real GPU takes a round trip, so a transfer of more brings its memory to the host.
const MOST_ROWS_ON_CARD: usize = 256;

/// Rows that start `pitch` bytes apart, in layers that start `layer_pitch` bytes apart.
#[derive(Clone)]
pub struct Block {
    pub bytes: Bytes,
    pub pitch: usize,
    pub layer_pitch: usize,
}

/// The bytes of a row, the rows of a layer, and the layers.
pub type Extent = [usize; 3];

impl Block {
    pub fn row(bytes: Bytes) -> Self {
        Self { bytes, pitch: 0, layer_pitch: 0 }
    }

    /// How many bytes lie before this byte of this row of this layer.
    pub fn offset([pitch, layer_pitch]: [usize; 2], [x, y, z]: [usize; 3]) -> Option<usize> {
        layer_pitch.checked_mul(z)?.checked_add(pitch.checked_mul(y)?)?.checked_add(x)
    }

    /// How many bytes an extent reaches over.
    pub fn reach(pitches: [usize; 2], [width, height, depth]: Extent) -> Option<usize> {
        Self::offset(pitches, [width, height.saturating_sub(1), depth.saturating_sub(1)])
    }

    fn rows(&self, [width, height, depth]: Extent) -> impl Iterator<Item = Range<u64>> {
        let starts = (0..depth).flat_map(move |z| (0..height).map(move |y| self.locate(0, y, z) as u64));
        let first = self.bytes.range().start;
        starts.map(move |start| first + start..first + start + width as u64)
    }

    fn is_on_device(&self) -> bool {
        self.bytes.allocation().is_some_and(|allocation| allocation.record.is_on_device())
    }

    fn locate(&self, x: usize, y: usize, z: usize) -> usize {
        z * self.layer_pitch + y * self.pitch + x
    }
}

enum Source {
    Block(Block),
    Pattern([u8; 4]),
}

pub struct Transfer {
    to: Block,
    from: Source,
    extent: Extent,
    /// The call that made it, if a check may have to name that.
    trace: Option<Trace>,
}

fn trace_for_checks() -> Option<Trace> {
    Checks::chosen().observe().then(Trace::here)
}

impl Transfer {
    pub fn copy(to: Block, from: Block, extent: Extent) -> Self {
        Self { to, from: Source::Block(from), extent, trace: trace_for_checks() }
    }

    pub fn fill(to: Block, pattern: [u8; 4], extent: Extent) -> Self {
        Self { to, from: Source::Pattern(pattern), extent, trace: trace_for_checks() }
    }

    pub fn size(&self) -> usize {
        self.extent.into_iter().fold(1, usize::saturating_mul)
    }

    /// Whether the workers would be quicker than the calling thread.
    pub fn is_large(&self) -> bool {
        self.size() > 2 * CHUNK_BYTES
    }

    pub fn run(&self) {
        if self.check() {
            self.run_part(0, self.size());
        }
    }

    fn source(&self) -> Option<&Block> {
        if let Source::Block(from) = &self.from { Some(from) } else { None }
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.source().into_iter().chain([&self.to])
    }

    /// `is_queued` says that the host goes on meanwhile.
    pub(crate) fn effects(&self, is_queued: bool) -> Effects {
        // No command that is still under way can use the program's own memory.
        let rows = |block: Option<&Block>| {
            block
                .filter(|block| block.bytes.allocation().is_some())
                .into_iter()
                .flat_map(|it| it.rows(self.extent))
                .collect()
        };
        let is_watched = |from: &&Block| {
            is_queued && from.bytes.allocation().is_some() && !from.is_on_device() && from.bytes.length() == self.size()
        };
        let source = self.source().filter(is_watched).map(|from| &from.bytes);
        Effects::of_transfer(self.trace.clone().unwrap_or_default(), rows(Some(&self.to)), rows(self.source()), source)
    }

    /// Tells whether it can run.
    fn check(&self) -> bool {
        if let Some((from, trace)) = self.source().zip(self.trace.as_ref()).filter(|_| !self.to.is_on_device()) {
            from.bytes
                .allocation()
                .inspect(|source| rukh_check::check_copy_to_host(source, from.rows(self.extent), trace));
        }
        self.check_still_mapped()
    }

    /// A program may free memory that it has registered while a transfer is queued. That is a finding.
    fn check_still_mapped(&self) -> bool {
        let has_source = self.source().is_none_or(|from| from.bytes.is_still_mapped(Intent::Read));
        let is_mapped = has_source && self.to.bytes.is_still_mapped(Intent::Write);
        if !is_mapped {
            let message = "a queued copy or fill uses registered memory that the program has freed since";
            Finding::new(FindingKind::UseAfterFree, message).report();
        }
        is_mapped
    }

    /// `start` and `end` count the bytes of all rows, without the gaps between them.
    fn run_part(&self, mut start: usize, end: usize) {
        let [width, height, depth] = self.extent;
        if height.saturating_mul(depth) > MOST_ROWS_ON_CARD {
            self.blocks().for_each(|block| block.bytes.keep_on_host());
        }
        while start < end {
            let x = start % width;
            let y = start / width % height;
            let z = start / width / height;
            let to = self.to.locate(x, y, z);
            let length = (width - x).min(end - start);
            match &self.from {
                Source::Block(from) => self.to.bytes.copy_from(to, &from.bytes, from.locate(x, y, z), length),
                Source::Pattern(pattern) => self.to.bytes.fill(to, length, *pattern),
            }
            start += length;
        }
    }
}

/// A transfer that workers share.
pub(crate) struct Chunked {
    pub transfer: Transfer,
    chunk: usize,
    next: AtomicUsize,
    is_mapped: OnceLock<bool>,
}

impl Chunked {
    pub fn new(transfer: Transfer) -> Self {
        // Pieces of ranges that overlap could not be copied in any order.
        let overlaps = matches!(&transfer.from, Source::Block(from) if from.bytes.overlaps(&transfer.to.bytes));
        let is_on_card = transfer.blocks().any(|block| block.bytes.allocation().is_some_and(Allocation::is_away));
        let chunk = if overlaps || is_on_card { transfer.size() } else { CHUNK_BYTES };
        Self { transfer, chunk, next: AtomicUsize::new(0), is_mapped: OnceLock::new() }
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject::Transfer { bytes: self.transfer.size(), is_fill: matches!(self.transfer.from, Source::Pattern(_)) }
    }

    pub fn has_work(&self) -> bool {
        self.next.load(Relaxed) < self.transfer.size()
    }

    pub fn is_worth_sharing(&self) -> bool {
        self.next.load(Relaxed) + self.chunk < self.transfer.size()
    }

    pub fn run(&self) {
        while self.has_work() {
            let start = self.next.fetch_add(self.chunk, Relaxed);
            if *self.is_mapped.get_or_init(|| self.transfer.check()) {
                self.transfer.run_part(start, self.transfer.size().min(start + self.chunk));
            }
        }
    }
}
