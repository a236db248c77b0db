//! Which bytes of some memory have been written.

use std::alloc::{Layout, alloc_zeroed};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A bit for each byte. Only the pages with a bit that was set take memory. Bytes past its end count as written.
pub struct Written {
    words: Box<[AtomicU64]>,
    /// At least so many words from the first on are full.
    full_words: AtomicUsize,
}

impl Written {
    /// With no byte written. `None` if the host has no room.
    pub fn new(bytes: u64) -> Option<Self> {
        let count = bytes.div_ceil(64).max(1) as usize;
        // SAFETY: the size is not 0, zeros are valid cells, and a box frees by this same layout.
        let words = unsafe {
            let first = std::ptr::NonNull::new(alloc_zeroed(Layout::array::<AtomicU64>(count).ok()?))?;
            Box::from_raw(std::ptr::slice_from_raw_parts_mut(first.as_ptr().cast::<AtomicU64>(), count))
        };
        let written = Self { words, full_words: AtomicUsize::new(0) };
        written.set(bytes..u64::MAX, true);
        Some(written)
    }

    /// The words that a range lies in, each with the offset of its first byte and the range's bits there.
    #[inline]
    fn words(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &AtomicU64, u64)> {
        let end = range.end.min(64 * self.words.len() as u64);
        let numbers = if range.start < end { range.start / 64..end.div_ceil(64) } else { 0..0 };
        numbers.map(move |number| {
            let first = 64 * number;
            let after = 64 * number + 64;
            let bits = u64::MAX << range.start.saturating_sub(first) & u64::MAX >> after.saturating_sub(end);
            (first, &self.words[number as usize], bits)
        })
    }

    #[inline]
    pub fn has_all(&self, range: Range<u64>) -> bool {
        self.words(range).all(|(_, word, bits)| word.load(Relaxed) & bits == bits)
    }

    pub fn is_whole(&self) -> bool {
        let known = self.full_words.load(Relaxed);
        let full = known + self.words[known..].iter().take_while(|word| word.load(Relaxed) == u64::MAX).count();
        // It fails if a byte has become unwritten meanwhile.
        self.full_words.compare_exchange(known, full, Relaxed, Relaxed).is_ok() && full == self.words.len()
    }

    #[inline]
    pub fn set(&self, range: Range<u64>, is_written: bool) {
        if !is_written {
            self.full_words.fetch_min((range.start / 64) as usize, Relaxed);
        }
        for (_, word, bits) in self.words(range) {
            let wanted = if is_written { bits } else { 0 };
            match () {
                () if word.load(Relaxed) & bits == wanted => {}
                () if bits == u64::MAX => word.store(wanted, Relaxed),
                () if is_written => _ = word.fetch_or(bits, Relaxed),
                () => _ = word.fetch_and(!bits, Relaxed),
            }
        }
    }

    /// The stretches of the range that were not written.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut gaps: Vec<Range<u64>> = Vec::new();
        for (first, word, bits) in self.words(range) {
            let mut missing = !word.load(Relaxed) & bits;
            while missing != 0 {
                let skipped = missing.trailing_zeros();
                let length = (missing >> skipped).trailing_ones();
                let gap = first + u64::from(skipped)..first + u64::from(skipped + length);
                missing &= u64::MAX.checked_shl(skipped + length).unwrap_or(0);
                match gaps.last_mut() {
                    Some(last) if last.end == gap.start => last.end = gap.end,
                    _ => gaps.push(gap),
                }
            }
        }
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_list_of_booleans() {
        const BYTES: u64 = 300;
        let mut random = fastrand::Rng::with_seed(1);
        let written = Written::new(BYTES).expect("it is small");
        let mut model = [false; BYTES as usize];
        for _ in 0..2000 {
            let [changed, asked] = [0; 2].map(|_| {
                let start = random.u64(..BYTES);
                start..BYTES.min(start + random.u64(..150))
            });
            let is_written = random.bool();
            written.set(changed.clone(), is_written);
            changed.for_each(|at| model[at as usize] = is_written);
            let missing: Vec<_> = asked.clone().filter(|&at| !model[at as usize]).collect();
            assert_eq!(written.has_all(asked.clone()), missing.is_empty());
            assert_eq!(written.gaps(asked).into_iter().flatten().collect::<Vec<_>>(), missing);
        }
        assert!(written.has_all(BYTES..BYTES + 1000));
        written.set(0..BYTES, true);
        assert!(written.is_whole());
        written.set(70..71, false);
        assert!(!written.is_whole());
    }
}
