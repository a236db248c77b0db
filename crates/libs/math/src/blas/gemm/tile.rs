//! Computes one tile of a product, as Goto and van de Geijn describe: a block of `b` is packed to stay in the second
//! cache, and the rows of `a` pass by it. Whichever matrix the inner loop can take as it lies is not copied.
//!
//! A complex product is a real one of twice the depth and width, in which each number of `b` is a 2×2 block.

use super::{Gemm, Matrices, is_dense, real_rows};
use crate::blas::Complex64;
use rukh_tensor::scratch::{Scratch, pitch};
use rukh_tensor::simd::{Block, Right, Triangle};
use rukh_tensor::tiles::{even_part, parts};
use rukh_tensor::{OwnMemory, Real, Simd, Tensor};

/// The terms of each sum that one pass adds, unless the tile is narrow.
pub(super) const DEPTH: usize = 256;
/// The size of a packed block of `b`: half of a small second cache.
pub(super) const BLOCK_BYTES: usize = 256 << 10;
/// With at most this many rows, `b` is used too seldom to be worth packing.
pub(super) const STREAMING_ROWS: usize = 12;
/// The most rows of a complex product that is not worth making blocks for.
const THIN_ROWS: usize = 32;
/// A matrix that reaches over no more than this can be read in any order.
const NEAR_BYTES: usize = 32 << 10;
/// How many rows of a matrix the hardware can prefetch at once.
const STREAMS: usize = 16;
/// The rows of `a` that are copied at once.
const COPIED_ROWS: usize = 96;

fn is_near(matrix: &Tensor<'_>) -> bool {
    let reach: usize =
        matrix.lens().iter().zip(matrix.strides()).map(|(len, stride)| len * stride.unsigned_abs()).sum();
    reach * matrix.ty().size() <= NEAR_BYTES
}

/// Copies a matrix a few lines at a time, if `axis` is the one that steps from line to line.
fn copy_in_strips(simd: Simd, from: Tensor<'_>, to: Tensor<'_>, axis: usize) {
    if from.strides()[axis].abs() <= 2 || is_near(&from) {
        return simd.copy(&from, &to);
    }
    let lines = from.lens()[axis];
    for strip in parts(0..lines, STREAMS) {
        simd.prefetch_lines(&from.narrowed(axis, strip.end..lines.min(strip.end + STREAMS)), axis);
        simd.copy(&from.narrowed(axis, strip.clone()), &to.narrowed(axis, strip));
    }
}

impl Gemm {
    /// Whether the inner loop can write `c` itself.
    pub(super) fn sums_in_place<T: Real>(&self, c: &Tensor<'_>) -> bool {
        is_dense(c, 1) && c.ty() == T::TYPE && self.has_real_factors()
    }

    pub(super) fn tile<T: Real>(&self, simd: Simd, matrices: Matrices<'_>, triangle: Option<Triangle>) {
        let Matrices { a, b, c } = matrices;
        let has_terms = self.alpha != Complex64::ZERO && a.lens()[1] > 0;
        let is_thin = a.lens()[0] <= THIN_ROWS && a.count() * size_of::<T>() <= BLOCK_BYTES && triangle.is_none();
        if has_terms && is_thin && matrices.parts() == 2 && is_dense(&b, 1) {
            return self.thin_complex_tile::<T>(simd, matrices);
        }
        if has_terms
            && self.sums_in_place::<T>(&c)
            && let Some(c) = real_rows(c)
        {
            return self.add_product::<T>(simd, Matrices { a, b, c }, triangle);
        }
        let mut sums = if has_terms { Scratch::<T>::new(c.count()) } else { Scratch::zeroed(c.count()) };
        if has_terms {
            self.bare().add_product::<T>(simd, Matrices { a, b, c: packed_like(&mut sums, &c) }, triangle);
        }
        self.store_tile(simd, &mut sums, c, triangle);
    }

    /// To make blocks of `b` would take longer than the product. So the real and the imaginary parts of a row of `a`
    /// are two real rows, which both meet `b` as it is.
    fn thin_complex_tile<T: Real>(&self, simd: Simd, Matrices { a, b, c }: Matrices<'_>) {
        let &[height, depth, _] = a.lens() else { unreachable!("a matrix has an axis for its parts") };
        let width = 2 * c.lens()[1];
        let mut parts_of_a = Scratch::<T>::of(simd, &a.swapped(1, 2));
        let mut products = Scratch::<T>::new(2 * height * width);
        let real = Matrices {
            a: Tensor::packed(&mut parts_of_a, &[2 * height, depth, 1]),
            b: real_rows(b).expect("the caller has checked it").repeated(2, 1),
            c: Tensor::packed(&mut products, &[2 * height, width]),
        };
        self.bare().add_product::<T>(simd, real, None);
        let mut sums = Scratch::<T>::new(height * width);
        for (sums, products) in sums.chunks_mut(width).zip(products.chunks(2 * width)) {
            self.join_parts(simd, products, sums);
        }
        self.store(simd, &mut sums, &c);
    }

    /// `products` has a row of `b` times the real parts of `a`, and then the same times the imaginary parts.
    pub(super) fn join_parts<T: Real>(&self, simd: Simd, products: &[T], sums: &mut [T]) {
        let [a_sign, b_sign] = self.signs::<T>();
        let (by_real, by_imaginary) = products.as_chunks::<2>().0.split_at(sums.len() / 2);
        let sums = sums.as_chunks_mut::<2>().0;
        simd.vectorized(
            #[inline(always)]
            |_| {
                for ((sum, by_real), by_imaginary) in sums.iter_mut().zip(by_real).zip(by_imaginary) {
                    let real = by_real[0] - a_sign * b_sign * by_imaginary[1];
                    *sum = [real, b_sign * by_real[1] + a_sign * by_imaginary[0]];
                }
            },
        );
    }

    /// Singles hold a sum of 1,024 products of bytes exactly, and doubles the sum of those sums.
    pub(super) fn tile_of_bytes(&self, simd: Simd, matrices: Matrices<'_>, triangle: Option<Triangle>) {
        const EXACT_TERMS: usize = 1024;
        let Matrices { a, b, c } = matrices;
        let depth = if self.alpha == Complex64::ZERO { 0 } else { a.lens()[1] };
        let mut totals = Scratch::<f64>::zeroed(c.count());
        let mut sums = Scratch::<f32>::new(c.count());
        for terms in parts(0..depth, EXACT_TERMS) {
            let a = a.narrowed(1, terms.clone());
            let b = b.narrowed(0, terms);
            self.bare().add_product::<f32>(simd, Matrices { a, b, c: packed_like(&mut sums, &c) }, triangle);
            totals.iter_mut().zip(sums.iter()).for_each(|(total, &sum)| *total += f64::from(sum));
        }
        self.store_tile(simd, &mut totals, c, triangle);
    }

    /// Without its factors.
    fn bare(&self) -> Self {
        Self { alpha: Complex64::ONE, beta: Complex64::ZERO, ..*self }
    }

    fn store_tile<T: Real>(&self, simd: Simd, sums: &mut [T], c: Tensor<'_>, triangle: Option<Triangle>) {
        let Some(triangle) = triangle else { return self.store(simd, sums, &c) };
        let parts = c.lens()[2];
        for (row, sums) in sums.chunks_mut(c.lens()[1] * parts).enumerate() {
            let columns = triangle.columns_of(row, c.lens()[1]);
            let sums = &mut sums[columns.start * parts..columns.end * parts];
            self.store(simd, sums, &c.at(0, row).narrowed(0, columns));
        }
    }

    /// Here `c` is a real matrix of `T` with adjacent columns, the factors are real, and the sums are not empty.
    fn add_product<T: Real>(&self, simd: Simd, Matrices { a, b, c }: Matrices<'_>, triangle: Option<Triangle>) {
        let &[height, depth, size] = a.lens() else { unreachable!("a matrix has an axis for its parts") };
        let columns = c.lens()[1];
        let lanes = simd.lanes::<T>();

        let could_b_stay = b.ty() == T::TYPE && size == 1 && b.is_dense_along(1) && columns.is_multiple_of(lanes);
        let is_b_streamed = could_b_stay && height <= STREAMING_ROWS && columns > simd.panel::<T>() && !is_near(&b);
        let does_b_stay = is_b_streamed || could_b_stay && height <= COPIED_ROWS && is_near(&b);
        let deepest = (BLOCK_BYTES / 4 / size_of::<T>() / columns).clamp(DEPTH, 4 * DEPTH);
        let at_once = even_part(depth, if is_b_streamed { STREAMS } else { deepest / size }, lanes).min(depth);
        let mut packed = (!does_b_stay).then(|| Panels::<T>::new(simd, at_once * size, columns));

        let does_a_stay = a.ty() == T::TYPE && (is_dense(&a, 1) || size == 1 && (depth <= 8 || is_near(&a)));
        let rows_at_once = if does_a_stay { height } else { COPIED_ROWS.min(height) };
        let pitch = pitch::<T>(at_once * size);
        let mut copy = (!does_a_stay).then(|| Scratch::<T>::new(rows_at_once * pitch));

        for terms in parts(0..depth, at_once) {
            let b = b.narrowed(0, terms.clone());
            let b = match &mut packed {
                Some(panels) => panels.pack(simd, b, self.signs()),
                None => Right::InPlace(b.at(2, 0)),
            };
            let alpha = T::from_double(self.alpha.re);
            let beta = if terms.start == 0 { T::from_double(self.beta.re) } else { T::one() };
            for rows in parts(0..height, rows_at_once) {
                let mut a = a.tile(0, &[rows.clone(), terms.clone()]);
                if let Some(copy) = &mut copy {
                    let to = Tensor::new(copy, a.lens(), &[pitch, size, 1]);
                    copy_in_strips(simd, a, to, 1);
                    a = to;
                }
                let a = a.merged(1).expect("the parts of its numbers are adjacent");
                let triangle = triangle.map(|triangle| triangle.moved(rows.start, 0));
                Block { alpha, beta, a, b, c: c.narrowed(0, rows), triangle, parts: size }.run(simd);
            }
        }
    }
}

/// Scratch memory as the real matrix that stands in for `c`.
fn packed_like<'s, T: Real>(sums: &'s mut [T], c: &Tensor<'_>) -> Tensor<'s> {
    Tensor::packed(sums, &[c.lens()[0], c.lens()[1] * c.lens()[2]])
}

/// Room for a packed block of `b`.
struct Panels<T> {
    memory: Scratch<T>,
    width: usize,
    spacing: usize,
}

impl<T: Real> Panels<T> {
    /// For so many real rows and columns.
    fn new(simd: Simd, depth: usize, columns: usize) -> Self {
        let width = simd.panel::<T>().min(columns.next_multiple_of(simd.lanes::<T>()));
        let spacing = pitch::<T>(depth * width);
        let mut memory = Scratch::new(columns.div_ceil(width) * spacing);
        // Nothing reads what the spare lanes give, but subnormal leftovers in them would be slow.
        memory[columns / width * spacing..].fill(T::zero());
        Self { memory, width, spacing }
    }

    /// `signs` are those of the imaginary parts of `a` and of `b`.
    fn pack(&mut self, simd: Simd, b: Tensor<'_>, signs: [T; 2]) -> Right<'_, T> {
        let Self { width, spacing, .. } = *self;
        let &[depth, columns, size] = b.lens() else { unreachable!("a matrix has an axis for its parts") };
        let whole = columns * size / width;
        let in_whole = whole * width / size;
        if whole > 0 {
            let from = b.narrowed(1, 0..in_whole).split(1, whole);
            let to = Tensor::new(&mut self.memory, from.lens(), &[size * width, spacing, size, 1]);
            copy_in_strips(simd, from, to, 0);
        }
        if in_whole < columns {
            let from = b.narrowed(1, in_whole..columns);
            simd.copy(&from, &Tensor::new(&mut self.memory[whole * spacing..], from.lens(), &[size * width, size, 1]));
        }
        if size == 2 {
            for panel in self.memory.chunks_mut(spacing) {
                simd.vectorized(
                    #[inline(always)]
                    |_| make_blocks(&mut panel[..2 * depth * width], width, signs),
                );
            }
        }
        Right::Packed { panels: &self.memory, width, spacing }
    }
}

/// Each even row holds numbers, which meet the real parts of `a`. The next gets them times i, for the imaginary.
#[inline(always)]
fn make_blocks<T: Real>(panel: &mut [T], width: usize, [a_sign, b_sign]: [T; 2]) {
    // Rows are too short for the compiler to find vectors in a loop over their numbers.
    #[inline(always)]
    fn turn<T: Real, const RUN: usize>(real: &mut [T], imaginary: &mut [T], signs: [T; 4]) {
        for (numbers, turned) in real.as_chunks_mut::<RUN>().0.iter_mut().zip(imaginary.as_chunks_mut::<RUN>().0) {
            let old = *numbers;
            *numbers = std::array::from_fn(|at| signs[at % 2] * old[at]);
            *turned = std::array::from_fn(|at| signs[2 + at % 2] * old[at ^ 1]);
        }
    }
    let signs = [T::one(), b_sign, -a_sign * b_sign, a_sign];
    for (real, imaginary) in panel.chunks_exact_mut(2 * width).map(|rows| rows.split_at_mut(width)) {
        if width.is_multiple_of(8) {
            turn::<T, 8>(real, imaginary, signs)
        } else {
            turn::<T, 2>(real, imaginary, signs)
        }
    }
}
