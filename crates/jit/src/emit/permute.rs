//! Picks words by a vector of indices from a few registers, which is many times quicker than a gather.

use super::access::Job;
use super::indexed::Steps;
use super::writer::{I32, I64, Operand};
use super::{Emitter, Simd};

impl Emitter<'_> {
    fn register_words(&self) -> u32 {
        self.simd.bits() / 32
    }

    fn register_of(&mut self, vector: &Operand, number: u32) -> Operand {
        let words = self.register_words();
        self.out.shuffle(vector, None, number * words..(number + 1) * words)
    }

    /// For one register of indices. `table` is a power of two of registers, and the indices wrap at its end.
    fn pick(&mut self, table: &[Operand], indices: &Operand) -> Operand {
        match (self.simd, table) {
            (Simd::Avx512, [low, high]) => {
                self.out.intrinsic("x86.avx512.vpermi2var.d.512", &[], Some(low.ty), &[low, indices, high])
            }
            (Simd::Avx2, [only]) => self.out.intrinsic("x86.avx2.permd", &[], Some(only.ty), &[only, indices]),
            _ => {
                let (low, high) = table.split_at(table.len() / 2);
                let half = self.out.with_constant("and", indices, low.len() as u32 * self.register_words());
                let is_low = self.out.with_constant("icmp eq", &half, 0);
                let (low, high) = (self.pick(low, indices), self.pick(high, indices));
                self.out.select(&is_low, &low, &high)
            }
        }
    }

    /// Each lane reads the lane that it names.
    pub(super) fn permute(&mut self, from: &Operand, lanes: &Operand) -> Operand {
        let (numbers, lanes) = (0..self.out.lanes / self.register_words(), self.out.per_lane(lanes));
        let table: Vec<_> = numbers.clone().map(|number| self.register_of(from, number)).collect();
        let picked = numbers.map(|number| {
            let indices = self.register_of(&lanes, number);
            self.pick(&table, &indices)
        });
        let picked: Vec<_> = picked.collect();
        self.out.concatenate(&picked)
    }

    /// Words whose pattern could not be proved often lie close together: in a row, all the same, turned round, clamped
    /// at an edge. Each register of lanes gets a window of two registers of memory, around its first and last lane.
    pub(super) fn try_windows(&mut self, job: &mut Job<'_>, steps: &Steps) {
        let (words, lanes, per_word) = (self.register_words(), self.out.lanes, 4 / steps.scale);
        let ends = [0, words - 1]
            .map(|end| self.out.shuffle(&steps.steps, None, (0..lanes).map(|lane| lane / words * words + end)));
        let nearer = self.out.math("umin", &[&ends[0], &ends[1]]);
        let (lead, reach) = (self.out.constant(nearer.ty, words / 2 * per_word), (2 * words - 1) * per_word);
        let last_start = self.out.with_constant("sub", &steps.count, reach + 1);
        let (starts, last_start) = (self.out.math("usub.sat", &[&nearer, &lead]), self.out.per_lane(&last_start));
        let starts = self.out.math("umin", &[&starts, &last_start]);

        let offsets = self.out.binary("sub", &steps.steps, &starts);
        let stray = self.out.with_constant("and", &offsets, !reach as i32);
        let is_outside = self.out.with_constant("icmp ne", &stray, 0);
        let conditions = [self.in_no_lane(job, &is_outside), self.out.with_constant("icmp ugt", &steps.count, reach)];
        let (holds, scattered) = (self.all(&conditions), self.out.fresh("scattered"));
        self.out.continue_if(&holds, &scattered, false);

        let indices = self.out.with_constant("lshr", &offsets, per_word.ilog2());
        let picked = (0..lanes / words).map(|number| {
            let start = self.out.extract(&starts, &Operand::new(I32, number * words));
            let start = self.out.cast("zext", &start, I64);
            let (start, unit) = self.in_units(steps, &start);
            let window = self.out.index(&steps.origin, unit, &start);
            let table = [0, 4 * words].map(|offset| self.out.load_at(I32.times(words), &window, offset));
            let indices = self.register_of(&indices, number);
            self.pick(&table, &indices)
        });
        let picked: Vec<_> = picked.collect();
        let all = self.out.concatenate(&picked);
        // An address that is the same for the whole wave has a result of one word.
        let read = if job.result.lanes.is_some() { all } else { self.out.extract(&all, &Operand::new(I32, 0)) };
        self.arrive(job, &vec![read; job.wanted.len()]);
        self.out.start(&scattered);
    }
}
