//! The inner loop of GEMM. Unlike [`super::Product`] it takes strides, so it can work on the program's own matrices.

use super::{Isa, Kernel, Lanes, Simd, Vector, prefetch};
use crate::{Real, Tensor};
use std::ops::Range;

/// The rows of a register tile. Its columns are those of a [panel](Simd::panel).
pub const TILE_ROWS: usize = 6;
const WIDEST_PANEL: usize = 64;
const LINE_BYTES: usize = 64;

/// The part of a block that lies in one triangle of the whole matrix, with the diagonal.
#[derive(Clone, Copy)]
pub struct Triangle {
    pub is_lower: bool,
    /// The column of the block in which its first row meets the diagonal.
    pub diagonal: isize,
}

impl Triangle {
    /// For the part of the block that starts so many rows down, and so many columns to the right.
    pub fn moved(self, rows: usize, columns: usize) -> Self {
        Self { diagonal: self.diagonal + rows as isize - columns as isize, ..self }
    }

    /// Those of a row's `columns` that are in the triangle.
    #[inline(always)]
    pub fn columns_of(self, row: usize, columns: usize) -> Range<usize> {
        let diagonal = self.diagonal + row as isize;
        if self.is_lower {
            0..(diagonal + 1).clamp(0, columns as isize) as usize
        } else {
            diagonal.clamp(0, columns as isize) as usize..columns
        }
    }
}

impl Simd {
    /// Asks for the lines that `axis` steps through, if each of them is a short run of memory.
    pub fn prefetch_lines(self, lines: &Tensor<'_>, axis: usize) {
        const LONGEST_RUN: usize = 2 << 10;
        let size = lines.ty.size();
        let run = lines.count() / lines.lens()[axis].max(1) * size;
        for line in (0..lines.lens()[axis] as isize).take_while(|_| run <= LONGEST_RUN) {
            let start = lines.base.wrapping_offset(line * lines.strides()[axis] * size as isize);
            (0..run + LINE_BYTES).step_by(LINE_BYTES).for_each(|offset| prefetch(start.wrapping_add(offset)));
        }
    }
}

/// The right-hand side of a [`Block`].
#[derive(Clone, Copy)]
pub enum Right<'a, T> {
    /// `[depth, columns]`. Its columns are adjacent, and make whole vectors.
    InPlace(Tensor<'a>),
    /// Panels that start `spacing` apart, each with a row of `width` elements for each step of the sums.
    Packed { panels: &'a [T], width: usize, spacing: usize },
}

/// `c = alpha × a × b + beta × c`, on real matrices of `T`. If `beta` is 0, `c` is not read.
pub struct Block<'a, T> {
    pub alpha: T,
    pub beta: T,
    /// `[rows, depth]`
    pub a: Tensor<'a>,
    pub b: Right<'a, T>,
    /// `[rows, columns]`, with adjacent columns.
    pub c: Tensor<'a>,
    /// The rest of `c` is neither read nor written. It counts columns in groups of `parts`.
    pub triangle: Option<Triangle>,
    pub parts: usize,
}

impl<T: Real> Block<'_, T> {
    pub fn run(self, simd: Simd) {
        let Self { alpha, beta, a, b, c, triangle, parts } = self;
        let &[rows, depth] = a.lens() else { panic!("a is a matrix") };
        let &[_, columns] = c.lens() else { panic!("c is a matrix") };
        assert!(a.ty == T::TYPE && c.ty == T::TYPE && c.lens()[0] == rows && c.is_dense_along(1));
        let panel = simd.panel::<T>();
        let lanes = simd.lanes::<T>();
        let (b, b_step, b_spacing) = match b {
            Right::InPlace(b) => {
                assert!(b.ty == T::TYPE && b.lens() == [depth, columns] && b.is_dense_along(1) && columns % lanes == 0);
                (b.base.cast_const().cast(), b.strides()[0], panel)
            }
            Right::Packed { panels, width, spacing } => {
                assert!(width >= panel.min(columns.next_multiple_of(lanes)) && spacing >= depth * width);
                assert!(panels.len() >= columns.div_ceil(panel) * spacing);
                (panels.as_ptr(), width as isize, spacing)
            }
        };
        let kernel = Checked {
            alpha,
            beta,
            rows,
            columns,
            depth,
            a: a.base.cast(),
            a_row: a.strides()[0],
            a_step: a.strides()[1],
            b,
            b_step,
            b_spacing,
            c: c.base.cast(),
            c_row: c.strides()[0],
            triangle,
            parts,
        };
        // SAFETY: the types and the sizes were checked above.
        unsafe { simd.run(kernel) };
    }
}

struct Checked<T> {
    alpha: T,
    beta: T,
    rows: usize,
    columns: usize,
    depth: usize,
    a: *const T,
    a_row: isize,
    a_step: isize,
    b: *const T,
    b_step: isize,
    b_spacing: usize,
    c: *mut T,
    c_row: isize,
    triangle: Option<Triangle>,
    parts: usize,
}

/// Where the sums of a tile wait if only some of them are to be stored.
type Spill<T> = [[T; WIDEST_PANEL]; TILE_ROWS];

impl<T: Real> Kernel for Checked<T> {
    /// A few rows of `a` stay in the first cache while all of `b` passes by, and `c` is written in the order of memory.
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        let lanes = T::Vector::<I>::LANES;
        let panel = lanes * if I::IS_ROOMY { 4 } else { 2 };
        let mut spill: Spill<T> = [[T::zero(); WIDEST_PANEL]; TILE_ROWS];
        for row in (0..self.rows).step_by(TILE_ROWS) {
            let height = TILE_ROWS.min(self.rows - row);
            let first = self.columns_of(row);
            let last = self.columns_of(row + height - 1);
            for (turn, index) in (first.start / panel..last.end.div_ceil(panel)).enumerate() {
                self.prefetch_row(row + TILE_ROWS, turn);
                let column = index * panel;
                let vectors = panel.min(last.end - column).div_ceil(lanes);
                let is_whole = last.start <= column && column + vectors * lanes <= first.end;
                let b = self.b.add(index * self.b_spacing);
                let tile = Tile { row, height, column, b, spill: if is_whole { None } else { Some(&mut spill) } };
                match vectors {
                    4 if I::IS_ROOMY => self.tile::<T::Vector<I>, 4>(tile),
                    3 if I::IS_ROOMY => self.tile::<T::Vector<I>, 3>(tile),
                    2 => self.tile::<T::Vector<I>, 2>(tile),
                    _ => self.tile::<T::Vector<I>, 1>(tile),
                }
                if !is_whole {
                    self.store_spilled::<T::Vector<I>>(&spill, row..row + height, column..column + panel);
                }
            }
        }
    }
}

struct Tile<'s, T> {
    row: usize,
    height: usize,
    column: usize,
    b: *const T,
    spill: Option<&'s mut Spill<T>>,
}

impl<T: Real> Checked<T> {
    #[inline(always)]
    fn columns_of(&self, row: usize) -> Range<usize> {
        let Some(triangle) = self.triangle else { return 0..self.columns };
        let numbers = triangle.columns_of(row, self.columns / self.parts);
        numbers.start * self.parts..numbers.end * self.parts
    }

    /// The first tiles of each row of tiles fetch a row of `a` each for the next, which may be far away in memory.
    #[inline(always)]
    fn prefetch_row(&self, first: usize, turn: usize) {
        if turn < TILE_ROWS && first + turn < self.rows && self.a_step == 1 {
            let start = self.a.wrapping_offset((first + turn) as isize * self.a_row);
            for offset in (0..self.depth * size_of::<T>()).step_by(LINE_BYTES) {
                prefetch(start.wrapping_byte_add(offset));
            }
        }
    }

    #[inline(always)]
    unsafe fn tile<V: Vector<T>, const VECTORS: usize>(&self, tile: Tile<'_, T>) {
        match tile.height {
            ..=2 => self.sum::<V, 2, VECTORS>(tile),
            3..=4 => self.sum::<V, 4, VECTORS>(tile),
            _ => self.sum::<V, TILE_ROWS, VECTORS>(tile),
        }
    }

    /// A row past the end repeats the last, and is not stored.
    #[inline(always)]
    unsafe fn sum<V: Vector<T>, const ROWS: usize, const VECTORS: usize>(&self, tile: Tile<'_, T>) {
        let Tile { row: first, height, column, mut b, spill } = tile;
        let c = self.c.offset(first as isize * self.c_row).add(column);
        let mut rows = [self.a; ROWS];
        for row in 0..ROWS {
            let own = row.min(height - 1) as isize;
            rows[row] = self.a.offset((first as isize + own) * self.a_row);
            prefetch(c.wrapping_offset(own * self.c_row).wrapping_add(VECTORS * V::LANES - 1));
        }
        let mut sums = [[V::splat(T::zero()); VECTORS]; ROWS];
        let mut step = 0;
        for _ in 0..self.depth {
            let mut columns = sums[0];
            for vector in 0..VECTORS {
                columns[vector] = V::load(b.add(vector * V::LANES));
            }
            for row in 0..ROWS {
                let factor = V::splat(rows[row].offset(step).read_unaligned());
                for vector in 0..VECTORS {
                    sums[row][vector] = factor.mul_add(columns[vector], sums[row][vector]);
                }
            }
            b = b.wrapping_offset(self.b_step);
            step += self.a_step;
        }
        if let Some(spill) = spill {
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    sums[row][vector].write(spill[row].as_mut_ptr().add(vector * V::LANES), V::LANES);
                }
            }
            return;
        }
        for row in 0..ROWS {
            if row < ROWS - 1 || height == ROWS {
                for vector in 0..VECTORS {
                    self.store(sums[row][vector], c.offset(row as isize * self.c_row).add(vector * V::LANES), V::LANES);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store<V: Vector<T>>(&self, sums: V, to: *mut T, count: usize) {
        let scaled = sums.mul(V::splat(self.alpha));
        let result = if self.beta.is_zero() { scaled } else { V::read(to, count).mul_add(V::splat(self.beta), scaled) };
        result.write(to, count);
    }

    #[inline(always)]
    unsafe fn store_spilled<V: Vector<T>>(&self, spill: &Spill<T>, rows: Range<usize>, columns: Range<usize>) {
        for (row, sums) in rows.zip(spill) {
            let wanted = self.columns_of(row);
            let end = wanted.end.min(columns.end);
            for column in (wanted.start.max(columns.start)..end).step_by(V::LANES) {
                let count = V::LANES.min(end - column);
                let sums = <V as Lanes<T>>::read(sums.as_ptr().add(column - columns.start), count);
                self.store(sums, self.c.offset(row as isize * self.c_row).add(column), count);
            }
        }
    }
}
