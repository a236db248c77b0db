//! Copies and fills.

use rukh_memory::Bytes;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What one worker takes at a time.
const CHUNK_BYTES: usize = 1 << 20;

/// Rows that start `pitch` bytes apart.
#[derive(Clone)]
pub struct Rectangle {
    pub bytes: Bytes,
    pub pitch: usize,
}

impl Rectangle {
    /// How many bytes the rows reach over.
    pub fn extent(pitch: usize, width: usize, height: usize) -> Option<usize> {
        pitch.checked_mul(height.saturating_sub(1))?.checked_add(width)
    }
}

enum Source {
    Rectangle(Rectangle),
    Pattern([u8; 4]),
}

pub struct Transfer {
    to: Rectangle,
    from: Source,
    width: usize,
    height: usize,
}

impl Transfer {
    pub fn copy(to: Rectangle, from: Rectangle, width: usize, height: usize) -> Self {
        Self { to, from: Source::Rectangle(from), width, height }
    }

    pub fn fill(to: Rectangle, pattern: [u8; 4], width: usize, height: usize) -> Self {
        Self { to, from: Source::Pattern(pattern), width, height }
    }

    pub fn size(&self) -> usize {
        self.width * self.height
    }

    /// Whether the workers would be quicker than the calling thread.
    pub fn is_large(&self) -> bool {
        self.size() > 2 * CHUNK_BYTES
    }

    pub fn run(&self) {
        self.run_part(0, self.size());
    }

    /// `start` and `end` count the bytes of all rows, without the gaps between them.
    fn run_part(&self, mut start: usize, end: usize) {
        while start < end {
            let (row, column) = (start / self.width, start % self.width);
            let (to, length) = (row * self.to.pitch + column, (self.width - column).min(end - start));
            match &self.from {
                Source::Rectangle(from) => self.to.bytes.copy_from(to, &from.bytes, row * from.pitch + column, length),
                Source::Pattern(pattern) => self.to.bytes.fill(to, length, *pattern),
            }
            start += length;
        }
    }
}

/// A transfer that workers share.
pub(crate) struct Chunked {
    transfer: Transfer,
    chunk: usize,
    next: AtomicUsize,
}

impl Chunked {
    pub fn new(transfer: Transfer) -> Self {
        // Pieces of ranges that overlap could not be copied in any order.
        let overlaps = matches!(&transfer.from, Source::Rectangle(from) if from.bytes.overlaps(&transfer.to.bytes));
        Self { chunk: if overlaps { transfer.size() } else { CHUNK_BYTES }, transfer, next: AtomicUsize::new(0) }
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
            self.transfer.run_part(start, self.transfer.size().min(start + self.chunk));
        }
    }
}
