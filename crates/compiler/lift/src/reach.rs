//! Which code a region holds, and where its blocks start.

use crate::{Kernel, control};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// LLVM's time grows with the square of some functions' size, so more code than this is compiled in parts.
const PART_BYTES: u64 = 32 << 10;

pub(crate) struct Reach {
    pub block_starts: FxHashSet<u64>,
    /// The code beyond belongs to other regions.
    pub part: Range<u64>,
}

impl Reach {
    pub fn new(kernel: &Kernel, start: u64) -> Self {
        let mut block_starts = FxHashSet::from_iter([start]);
        let mut seen = FxHashSet::default();
        let mut pending = vec![start & !3];
        let mut bytes = 0;
        let mut loops = Vec::new();
        while let Some(pc) = pending.pop() {
            let Some(instruction) = seen.insert(pc).then(|| kernel.decode(pc).ok()).flatten() else { continue };
            let target = control::branch_target(&instruction, pc);
            let after = pc + instruction.size as u64;
            bytes += after - pc;
            loops.extend(target.filter(|&target| target <= pc && pc - target < PART_BYTES).map(|target| target..after));
            block_starts.extend(target);
            pending.extend(target.into_iter().chain(control::falls_through(&instruction).then_some(after)));
        }
        if bytes <= PART_BYTES {
            return Self { block_starts, part: 0..u64::MAX };
        }

        // Parts meet at fixed places, so that regions with other starts agree on them. A loop is kept whole.
        loops.sort_by_key(|span| span.start);
        let boundary = |near: u64| {
            let is_around = |span: &Range<u64>, at| span.start < at && at < span.end && span.end < near + PART_BYTES;
            let at = loops.iter().fold(near, |at, span| if is_around(span, at) { span.end } else { at });
            seen.iter().copied().filter(|&pc| pc >= at).min().unwrap_or(u64::MAX)
        };
        let below = start.saturating_sub(start.wrapping_sub(kernel.descriptor.entry) % PART_BYTES);
        let [before, near, next] = [below.saturating_sub(PART_BYTES), below, below + PART_BYTES].map(boundary);
        let part = if start < near { before.min(start)..near } else { near..next };
        block_starts.insert(part.end);
        Self { block_starts, part }
    }
}
