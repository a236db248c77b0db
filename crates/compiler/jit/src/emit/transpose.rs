//! Memory has the four words of a lane together, as in a `float4`, and registers have one word of several lanes.

use super::Emitter;
use rukh_ir::{Access, Rows};
use rukh_llvm::writer::{I32, Operand};
use std::ops::Range;

impl Emitter<'_> {
    /// Turns round the square of four words by four registers in each 128 bits.
    pub(super) fn transpose(&mut self, [a, b, c, d]: [&Operand; 4]) -> [Operand; 4] {
        let width = a.ty.lanes.unwrap_or(1);
        let mut mix = |a: &Operand, b: &Operand, picks: [u32; 4]| {
            let pick = |at: u32| at / 4 * 4 + picks[at as usize % 4] % 4 + picks[at as usize % 4] / 4 * width;
            self.out.shuffle(a, Some(b), (0..width).map(pick))
        };
        let halves = [[0, 4, 1, 5], [2, 6, 3, 7]].map(|picks| [mix(a, b, picks), mix(c, d, picks)]);
        [0, 1, 2, 3].map(|word| mix(&halves[word / 2][0], &halves[word / 2][1], [[0, 1, 4, 5], [2, 3, 6, 7]][word % 2]))
    }

    /// Whether an access goes best this way.
    pub(super) fn moves_quads(&self, access: &Access, rows: Rows) -> bool {
        !self.simd.has_two_source_permute() && (access.size, access.count, rows.stride) == (4, 4, 16) && rows.lanes >= 8
    }

    /// Each of the four words, for a row of lanes that lie so many bytes apart.
    pub(super) fn load_quads(&mut self, start: &Operand, lanes: u32, stride: i64) -> Vec<Operand> {
        let width = self.simd.words().min(lanes);
        let mut parts = vec![Vec::new(); 4];
        for first in (0..lanes).step_by(width as usize) {
            let [a, b, c, d] = [0, 1, 2, 3].map(|lane| {
                let quad = |lane: u32| self.out.load_at(I32.times(4), start, stride * i64::from(lane));
                let quads: Vec<_> = (first + lane..first + width).step_by(4).map(quad).collect();
                self.out.concatenate(&quads)
            });
            parts.iter_mut().zip(self.transpose([&a, &b, &c, &d])).for_each(|(part, words)| part.push(words));
        }
        parts.iter().map(|part| self.out.concatenate(part)).collect()
    }

    /// The words of some lanes, as they lie in memory.
    pub(super) fn join_quads(&mut self, words: [&Operand; 4], lanes: Range<u32>) -> Operand {
        let mut parts = Vec::new();
        for first in lanes.step_by(8) {
            let [a, b, c, d] = words.map(|word| self.out.shuffle(word, None, first..first + 8));
            let by_lane = self.transpose([&a, &b, &c, &d]);
            for half in [0, 4] {
                let picks = || (half..half + 4).chain(half + 8..half + 12);
                parts.extend(by_lane.chunks(2).map(|two| self.out.shuffle(&two[0], Some(&two[1]), picks())));
            }
        }
        self.out.concatenate(&parts)
    }
}
