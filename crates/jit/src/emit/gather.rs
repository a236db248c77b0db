//! Reads from an address of its own for each lane. All of them must be within bounds.

use super::values::Room;
use super::writer::{I32, I64, Operand, Ty, assign};
use super::{Emitter, Simd};

impl Emitter<'_> {
    /// From each origin, an element for each lane, so many units further on.
    pub(super) fn gather(&mut self, element: Ty, origins: &[Operand], unit: Ty, indices: &Operand) -> Vec<Operand> {
        let lanes = indices.ty.lanes.unwrap_or(1);
        if self.simd == Simd::Avx512 && [I32, I64].contains(&element) {
            let each = origins.iter().map(|origin| {
                let pointers = self.out.index(origin, unit, indices);
                self.out.gather(element, &pointers)
            });
            return each.collect();
        }
        // No gather takes short elements. That of AVX2 is seldom quicker than a load for each lane, and often far slower.
        let (room, one) = (self.spill(indices, Room::Index), indices.ty.one());
        let mut parts = vec![Vec::new(); origins.len()];
        for first in (0..lanes).step_by(8) {
            let mut rows = vec![Operand::new(element.times(8), "poison"); origins.len()];
            for lane in 0..8 {
                let index = self.out.spilled_lane(one, &room, first + lane);
                let index = self.out.cast("zext", &index, I64);
                for (row, origin) in rows.iter_mut().zip(origins) {
                    let pointer = self.out.index(origin, unit, &index);
                    let read = self.out.load(element, &pointer);
                    *row = assign!(self.out, row.ty, "insertelement {row}, {read}, i32 {lane}");
                }
            }
            parts.iter_mut().zip(rows).for_each(|(part, row)| part.push(row));
        }
        parts.iter().map(|part| self.out.concatenate(part)).collect()
    }

    /// For a multiple of four words that lie together. Each lane's are read four at a time, and then sorted by word.
    pub(super) fn gather_words(&mut self, origin: &Operand, unit: Ty, indices: &Operand, count: u32) -> Vec<Operand> {
        let indices = self.out.per_lane(indices);
        let (room, width) = (self.spill(&indices, Room::Index), self.simd.bits() / 32);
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
                let mut mix = |a: &Operand, b: &Operand, picks: [u32; 4]| {
                    let pick = |at: u32| at / 4 * 4 + picks[at as usize % 4] % 4 + picks[at as usize % 4] / 4 * width;
                    self.out.shuffle(a, Some(b), (0..width).map(pick))
                };
                for (half, picks) in [[0, 4, 1, 5], [2, 6, 3, 7]].into_iter().enumerate() {
                    let (upper, lower) = (mix(&a, &b, picks), mix(&c, &d, picks));
                    parts[2 * half].push(mix(&upper, &lower, [0, 1, 4, 5]));
                    parts[2 * half + 1].push(mix(&upper, &lower, [2, 3, 6, 7]));
                }
            }
        }
        parts.iter().map(|part| self.out.concatenate(part)).collect()
    }
}
