//! Picks words by a vector of indices from a few registers, which is many times quicker than a gather.

use super::Emitter;
use super::access::PendingAccess;
use super::indexed::Steps;
use crate::x86;
use rukh_llvm::writer::{I32, I64, Operand};

impl Emitter<'_> {
    fn register_of(&mut self, vector: &Operand, number: u32) -> Operand {
        let words = self.simd.words();
        self.out.shuffle(vector, None, number * words..(number + 1) * words)
    }

    /// For one register of indices. `table` is a power of two of registers, and the indices wrap at its end.
    fn pick(&mut self, table: &[Operand], indices: &Operand) -> Operand {
        if let Some(picked) = x86::permute(&mut self.out, self.simd, table, indices) {
            return picked;
        }
        let (low, high) = table.split_at(table.len() / 2);
        let half = self.out.with_constant("and", indices, low.len() as u32 * self.simd.words());
        let is_low = self.out.with_constant("icmp eq", &half, 0);
        let from_low = self.pick(low, indices);
        let from_high = self.pick(high, indices);
        self.out.select(&is_low, &from_low, &from_high)
    }

    /// Each lane reads the lane that it names.
    pub(super) fn permute(&mut self, from: &Operand, lanes: &Operand) -> Operand {
        let numbers = 0..self.out.lanes / self.simd.words();
        let lanes = self.out.per_lane(lanes);
        let table: Vec<_> = numbers.clone().map(|number| self.register_of(from, number)).collect();
        let picked = numbers.map(|number| {
            let indices = self.register_of(&lanes, number);
            self.pick(&table, &indices)
        });
        let picked: Vec<_> = picked.collect();
        self.out.concatenate(&picked)
    }

    /// Elements whose pattern could not be proved often lie close together: in a row, all the same, turned round,
    /// clamped at an edge. Each register of lanes gets a window of two registers of memory, around its first and last
    /// lane.
    pub(super) fn try_windows(&mut self, pending: &mut PendingAccess<'_>, steps: &Steps) {
        let words = self.simd.words();
        let lanes = self.out.lanes;
        let size = u32::from(pending.access.size.min(4));
        let reach = (8 * words - size) / steps.scale;
        let ends = [0, words - 1]
            .map(|end| self.out.shuffle(&steps.steps, None, (0..lanes).map(|lane| lane / words * words + end)));
        let [nearer, further] = ["umin", "umax"].map(|which| self.out.math(which, &[&ends[0], &ends[1]]));
        // A quarter of the window lies before the nearer lane, or less if the further one needs it.
        let [lead, rest] = [2 * words / steps.scale, reach].map(|steps| self.out.constant(nearer.ty, steps));
        let candidates =
            [(&nearer, &lead), (&further, &rest)].map(|(lane, before)| self.out.math("usub.sat", &[lane, before]));
        let starts = self.out.math("umax", &[&candidates[0], &candidates[1]]);
        let last_start = self.out.with_constant("sub", &steps.count, reach + 1);
        let last_start = self.out.per_lane(&last_start);
        let starts = self.out.math("umin", &[&starts, &last_start]);

        let offsets = self.out.binary("sub", &steps.steps, &starts);
        let stray = self.out.with_constant("and", &offsets, !reach as i32);
        let is_outside = self.out.with_constant("icmp ne", &stray, 0);
        let conditions =
            [self.in_no_lane(pending, &is_outside), self.out.with_constant("icmp ugt", &steps.count, reach)];
        let holds = self.all(&conditions);
        let scattered = self.out.fresh("scattered");
        self.out.continue_if(&holds, &scattered, false);

        let indices = self.out.with_constant("lshr", &offsets, (4 / steps.scale).ilog2());
        let windows: Vec<_> = (0..lanes / words)
            .map(|number| {
                let start = self.out.extract(&starts, &Operand::new(I32, number * words));
                let start = self.out.cast("zext", &start, I64);
                let (start, unit) = self.in_units(steps, &start);
                (self.out.index(&steps.origin, unit, &start), self.register_of(&indices, number))
            })
            .collect();
        let within_word = self.out.with_constant("mul", &offsets, 8 * steps.scale);
        let read = self.elements_of_words(pending, &within_word, |emitter, word| {
            let picked = windows.iter().map(|(window, indices)| {
                let table = [0, words].map(|half| emitter.out.load_at(I32.times(words), window, 4 * (word + half)));
                emitter.pick(&table, indices)
            });
            let picked: Vec<_> = picked.collect();
            emitter.out.concatenate(&picked)
        });
        self.arrive(pending, &read);
        self.out.start(&scattered);
    }
}
