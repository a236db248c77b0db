//! Reads from an address of its own for each lane. All of them must be within bounds.

use super::Emitter;
use super::values::Room;
use rukh_llvm::writer::{I32, I64, Operand, Ty, assign, put};

impl Emitter<'_> {
    /// From each origin, an element for each lane, so many units further on. Short ones are widened to words.
    ///
    /// Lanes above the last of the mask may get anything.
    pub(super) fn gather(
        &mut self,
        element: Ty,
        origins: &[Operand],
        (unit, indices): (Ty, &Operand),
        mask: &Operand,
    ) -> Vec<Operand> {
        let lanes = indices.ty.lanes.unwrap_or(1);
        let width = self.simd.words();
        let result = if element == I64 { I64 } else { I32 };
        if self.simd.has_fast_gather() && element == result {
            let each = origins.iter().map(|origin| {
                let pointers = self.out.index(origin, unit, indices);
                self.out.gather(element, &pointers)
            });
            return each.collect();
        }
        // No gather takes short elements.
        let room = self.spill(indices, Room::Index);
        let one = indices.ty.one();
        let results: Vec<_> = (0..origins.len()).map(|at| self.room(Room::Result(at))).collect();
        let mask = self.out.cast("zext", mask, I64);
        let idle = self.out.count_zeros("ctlz", &mask);
        let end = self.out.binary("sub", &Operand::new(I64, 64), &idle);
        let end = self.out.math("umin", &[&end, &Operand::new(I64, lanes)]);
        self.for_each_slice(width, &end, |Emitter { out, .. }, first| {
            let room = out.index(&room, one, first);
            let mut rows = vec![Operand::new(element.times(width), "poison"); origins.len()];
            for lane in 0..width {
                let index = out.spilled_lane(one, &room, lane);
                let index = out.cast("zext", &index, I64);
                for (row, origin) in rows.iter_mut().zip(origins) {
                    let pointer = out.index(origin, unit, &index);
                    let read = out.load(element, &pointer);
                    *row = assign!(out, row.ty, "insertelement {row}, {read}, i32 {lane}");
                }
            }
            for (row, results) in rows.iter().zip(&results) {
                let wide = out.convert("zext", row, result.element);
                let pointer = out.index(results, result, first);
                // Or LLVM stores it in halves, which a load of the whole has to wait for.
                put!(out, "store volatile {wide}, {pointer}, align 1");
            }
        });
        results.iter().map(|room| self.out.load(result.times(lanes), room)).collect()
    }

    /// For a multiple of four words that lie together. Each lane's are read four at a time, and then sorted by word.
    pub(super) fn gather_words(&mut self, origin: &Operand, unit: Ty, indices: &Operand, count: u32) -> Vec<Operand> {
        let indices = self.out.per_lane(indices);
        let room = self.spill(&indices, Room::Index);
        let width = self.simd.words();
        let mut parts = vec![Vec::new(); count as usize];
        for first in (0..self.out.lanes).step_by(width as usize) {
            let mut rows = vec![Vec::new(); count as usize];
            // Shuffles are quickest within 128 bits, so those of a register are for lanes four apart.
            for lane in (0..4).flat_map(|row| (first + row..first + width).step_by(4)) {
                let index = self.out.spilled_lane(indices.ty.one(), &room, lane);
                let index = self.out.cast("zext", &index, I64);
                let pointer = self.out.index(origin, unit, &index);
                for (four, rows) in rows.chunks_mut(4).enumerate() {
                    rows[lane as usize % 4].push(self.out.load_at(I32.times(4), &pointer, 16 * four));
                }
            }
            for (rows, parts) in rows.chunks(4).zip(parts.chunks_mut(4)) {
                let [a, b, c, d] = [0, 1, 2, 3].map(|row| self.out.concatenate(&rows[row]));
                parts.iter_mut().zip(self.transpose([&a, &b, &c, &d])).for_each(|(part, words)| part.push(words));
            }
        }
        parts.iter().map(|part| self.out.concatenate(part)).collect()
    }
}
