//! What stores to global memory have overwritten, so that they can be undone.

use crate::Shared;
use rukh_memory::Intent;
use std::ops::Range;

#[derive(Default)]
pub struct StoreLog {
    /// Each with where its old bytes start.
    ranges: Vec<(Range<u64>, usize)>,
    bytes: Vec<u8>,
}

impl StoreLog {
    pub fn clear(&mut self) {
        self.ranges.clear();
        self.bytes.clear();
    }

    /// How much memory it takes.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ranges[..])
    }

    /// For bytes that are about to be written. Those beyond the kernel's reach are left out.
    #[inline]
    pub fn note(&mut self, range: Range<u64>, shared: &mut Shared) {
        let Some(span) = shared.view.span(range.start, Intent::Write) else { return };
        let range = range.start..range.end.min(span.range().end);
        let first = self.bytes.len();
        span.append_to(range.clone(), &mut self.bytes);
        self.ranges.push((range, first));
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.ranges.iter().map(|(range, _)| range.clone())
    }

    pub fn undo(&mut self, shared: &mut Shared) {
        for (range, first) in self.ranges.drain(..).rev() {
            let Some(span) = shared.view.span(range.start, Intent::Write) else { continue };
            range.zip(&self.bytes[first..]).for_each(|(address, &byte)| _ = span.write(address, 1, byte.into()));
        }
        self.bytes.clear();
    }
}
