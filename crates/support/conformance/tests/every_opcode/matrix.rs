//! MFMA and WMMA, from where the manuals put each element. The operands are small whole numbers, so sums are exact.

use crate::numbers::Type;
use crate::wave::{SOURCES, Wave};
use fastrand::Rng;
use rukh_conformance::State;
use rukh_isa::{Field, Generation, Instruction, Opcode};

/// A lane, and an element of its registers.
type Place = (usize, usize);

struct Shape {
    size: usize,
    depth: usize,
    blocks: usize,
    lanes: usize,
    generation: Generation,
    /// Of `A`, `B` and the result.
    types: [Type; 3],
    is_sparse: bool,
}

/// Random settings of the modifiers that the opcode has.
pub fn changes(rng: &mut Rng, opcode: &Opcode) -> Vec<(Field, u32)> {
    match opcode.name {
        name if name.ends_with("f8f6f4") => vec![(Field::NegHi, rng.u32(..5)), (Field::Neg, rng.u32(..5))],
        name if name.contains("_iu") => vec![(Field::Neg, rng.u32(..4))],
        name if name.starts_with("v_mfma") => vec![(Field::Neg, rng.u32(..8))],
        _ => Vec::new(),
    }
}

impl Shape {
    fn of(w: &Wave<'_>) -> Self {
        let name = w.instruction.opcode.name;
        let [cbsz, _, blgp] = w.instruction.matrix_controls();
        let sizes = name.split('_').nth(3).expect("a shape");
        let last = sizes.rsplit('x').next().expect("a depth");
        let (depth, joined) = last.split_at(last.find(char::is_alphabetic).unwrap_or(last.len()));
        let sources = match &w.types[1..] {
            _ if name.ends_with("f8f6f4") => {
                [cbsz, blgp].map(|code| w.ty(["fp8", "bf8", "fp6", "bf6", "fp4"][code as usize]))
            }
            [] => [w.ty(joined); 2],
            named => [named[0], named[named.len() - 1]],
        };
        let size = sizes.split('x').next().and_then(|size| size.parse().ok()).expect("a size");
        let lanes = w.lanes();
        let result = w.result_type();
        let blocks =
            if name.contains("mfma") { w.places(Field::Dst, 0).len() * 32 / result.bits * 64 / size / size } else { 1 };
        let depth = depth.parse().expect("a depth");
        let is_sparse = name.starts_with("v_s");
        Self {
            size,
            depth,
            blocks,
            lanes,
            generation: w.instruction.generation(),
            types: [sources[0], sources[1], result],
            is_sparse,
        }
    }

    /// Row or column `at` of `A` or `B`, at depth `k` of the `depth` that its registers hold.
    fn input(&self, source: usize, block: usize, at: usize, k: usize, depth: usize) -> Place {
        let bits = self.types[source].bits;
        if self.generation == Generation::Gfx11 {
            return (at, k);
        }
        if self.generation == Generation::Gfx12 {
            return self.gfx12_input(bits, at, k, depth, self.is_sparse && source == 1);
        }
        let run = depth * self.size * self.blocks / 64;
        if run * bits == 256 {
            let half = k / (depth / 2);
            let k = k % (depth / 2);
            return (at + self.size * (k / (run / 2)), half * run / 2 + k % (run / 2));
        }
        (at + self.size * (block + self.blocks * (k / run)), k % run)
    }

    /// A lane holds runs of 64 bits, or of twice that in the dense matrix of a sparse product.
    fn gfx12_input(&self, bits: usize, at: usize, k: usize, depth: usize, is_doubled: bool) -> Place {
        let run = (if is_doubled { 128 } else { 64 } / bits).min(depth / 2);
        let group = k / run % 2;
        let item = k / run / 2 * run + k % run;
        match self.lanes == 64 && depth * bits > 64 {
            true => (at + 16 * group + 32 * (item / (depth / 4)), item % (depth / 4)),
            false => (at + 16 * group, item),
        }
    }

    fn output(&self, block: usize, row: usize, column: usize) -> Place {
        let groups = self.lanes / self.size;
        let size = self.size;
        match self.generation {
            Generation::Gfx11 => (column + 16 * (row % groups), row / groups * 32 / self.types[2].bits),
            Generation::Gfx12 if self.lanes == 32 => (column + 16 * (row / 8), row % 8),
            Generation::Gfx12 => (column + 16 * (row / 8) + 32 * (row / 4 % 2), row % 4),
            _ if self.types[2].bits == 64 && size == 4 => (16 * row + 4 * block + column, 0),
            _ if self.types[2].bits == 64 => (column + 16 * (row % 4), row / 4),
            _ if size == 4 => (4 * block + column, row),
            _ => (column + size * (row / 4 % groups), block * size * size / 64 + row / 4 / groups * 4 + row % 4),
        }
    }
}

pub fn prepare(rng: &mut Rng, instruction: &Instruction, state: &mut State) {
    let start = state.clone();
    let mut w = Wave::new(instruction, &start, &start);
    let shape = Shape::of(&w);
    let addend = if shape.is_sparse { Field::Dst } else { Field::Src2 };
    for lane in 0..shape.lanes {
        w.lane = lane;
        for (field, ty) in [Field::Src0, Field::Src1, addend].into_iter().zip(shape.types) {
            for at in 0..w.places(field, 0).len() * 32 / ty.bits {
                // gfx11 wants the same sources in each group of 16 lanes.
                let copied = (shape.generation == Generation::Gfx11 && lane >= 16 && field != addend)
                    .then(|| w.bits_in(&w.wanted, lane % 16, field, ty.bits, at));
                let fresh = if ty.is_float() { ty.nearest(rng.i32(-2..=3).into()) } else { rng.u64(..) };
                w.put(field, ty.bits, at, copied.unwrap_or(fresh).into());
            }
        }
        // Each four bits name two of four places, the lower first.
        (0..8 * usize::from(shape.is_sparse))
            .for_each(|at| w.put(Field::Src2, 4, at, [4, 8, 12, 9, 13, 14][rng.usize(..6)]));
    }
    *state = w.wanted;
}

pub fn model(w: &mut Wave<'_>) {
    let shape = Shape::of(w);
    let instruction = w.instruction;
    let signs = instruction.field(Field::Neg) as usize;
    let result = shape.types[2];
    let moves_b = instruction.opcode.name.starts_with("v_mfma")
        && result.bits < 64
        && !instruction.opcode.name.ends_with("f8f6f4");
    let value = |w: &Wave<'_>, source: usize, field, (lane, at): Place| {
        let ty = shape.types[source];
        let has_sign = signs >> source & 1 != 0;
        let moved = [
            lane,
            lane % 32,
            lane % 32 + 32,
            (lane + 16) % 64,
            lane % 16,
            lane % 16 + 16,
            lane % 16 + 32,
            lane % 16 + 48,
        ];
        let bits = w.bits_in(w.start, if source == 1 && moves_b { moved[signs] } else { lane }, field, ty.bits, at);
        match ty.name {
            "f64" if has_sign => -ty.float(bits),
            "iu8" | "iu4" if !has_sign => bits as f64,
            _ if ty.is_float() => ty.float(bits),
            _ => ty.integer(bits) as f64,
        }
    };
    let held = if shape.is_sparse { shape.depth / 2 } else { shape.depth };
    for (block, row) in (0..shape.blocks).flat_map(|block| (0..shape.size).map(move |row| (block, row))) {
        let of_row = (0..held).map(|k| {
            let place @ (lane, at) = shape.input(0, block, row, k, held);
            let k = if shape.is_sparse { k / 2 * 4 + w.bits_in(w.start, lane, Field::Src2, 2, at) as usize } else { k };
            (k, value(w, 0, SOURCES[0], place))
        });
        let of_row: Vec<_> = of_row.collect();
        for column in 0..shape.size {
            let place @ (lane, at) = shape.output(block, row, column);
            let start = value(w, 2, if shape.is_sparse { Field::Dst } else { Field::Src2 }, place);
            let sum = of_row.iter().fold(start, |sum, &(k, a)| {
                sum + a * value(w, 1, SOURCES[1], shape.input(1, block, column, k, shape.depth))
            });
            w.lane = lane;
            // The sign of a zero depends on the order of the sum.
            if result.is_float() {
                w.put_float(result, at, sum, f64::MIN_POSITIVE)
            } else {
                w.put(Field::Dst, 32, at, sum as i128)
            }
        }
    }
}
