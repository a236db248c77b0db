//! Which code a region holds, and where its blocks start.

use crate::{Kernel, control};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// LLVM's time grows with the square of some functions' size, so more code than this is compiled in parts.
const PART_BYTES: u64 = 32 << 10;

pub(crate) struct Reach {
    pub block_starts: FxHashSet<u64>,
    /// The code beyond belongs to other regions.
    part: Range<u64>,
    /// The pc of each instruction that can be reached, in this part or another.
    instructions: FxHashSet<u64>,
    /// It covers all of those that can be decoded.
    pub span: Range<u64>,
    pub has_calls: bool,
    /// It traps or asks the host for something, as the code behind `assert` and `printf` does.
    pub has_rare_work: bool,
}

impl Reach {
    pub fn new(kernel: &Kernel, start: u64) -> Self {
        Self::walk(kernel, start, false)
    }

    /// The whole of a function: it is not cut into parts, and goes on after each call.
    pub fn of_function(kernel: &Kernel, start: u64) -> Self {
        Self::walk(kernel, start, true)
    }

    fn walk(kernel: &Kernel, start: u64, is_function: bool) -> Self {
        let mut block_starts = FxHashSet::from_iter([start]);
        let mut seen = FxHashSet::default();
        let mut pending = vec![start & !3];
        let mut bytes = 0;
        let mut span = start & !3..start & !3;
        let mut loops = Vec::new();
        let mut has_calls = false;
        let mut has_rare_work = false;
        while let Some(pc) = pending.pop() {
            let Some(instruction) = seen.insert(pc).then(|| kernel.decode(pc).ok()).flatten() else { continue };
            let target = control::branch_target(&instruction, pc);
            let after = pc + instruction.size as u64;
            bytes += after - pc;
            let is_call = matches!(instruction.opcode.name, "s_swappc_b64" | "s_call_b64");
            let goes_on = control::falls_through(&instruction) || is_call && is_function;
            has_calls |= is_call;
            has_rare_work |= matches!(instruction.opcode.name, "s_trap" | "s_sendmsg");
            span = span.start.min(pc)..span.end.max(after);
            loops.extend(target.filter(|&target| target <= pc && pc - target < PART_BYTES).map(|target| target..after));
            block_starts.extend(target);
            pending.extend(target.into_iter().chain(goes_on.then_some(after)));
        }
        if bytes <= PART_BYTES || is_function {
            return Self { block_starts, part: 0..u64::MAX, instructions: seen, span, has_calls, has_rare_work };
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
        Self { block_starts, part, instructions: seen, span, has_calls, has_rare_work }
    }

    /// Whether the region goes on at a pc.
    pub fn holds(&self, pc: u64) -> bool {
        self.part.contains(&pc) && self.instructions.contains(&(pc & !3))
    }
}
