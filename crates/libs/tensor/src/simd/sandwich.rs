//! Winograd's transforms, on vectors of channels: `M · X · Nᵀ` for constant `M` and `N`. All sizes of filter share six
//! points, so they differ only in how many powers of those they use.

use super::{Isa, Kernel, Simd, Vector};

/// With infinity, where the polynomials are evaluated. These lose fewer bits than the usual 0, ±1 and ±2.
const POINTS: [f64; 5] = [0.0, 0.625, -0.625, 1.5, -1.5];

/// The coefficients of `Π (x − point)` over all points but one.
const fn vanishing(but: usize) -> [f64; 6] {
    let mut polynomial = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    let mut point = 0;
    while point < POINTS.len() {
        let mut power = if point == but { 0 } else { 6 };
        while power > 0 {
            power -= 1;
            polynomial[power] = if power > 0 { polynomial[power - 1] } else { 0.0 } - POINTS[point] * polynomial[power];
        }
        point += 1;
    }
    polynomial
}

/// Evaluates a polynomial of `N` coefficients at each point, and may divide by what [`vanishing`] is there.
const fn evaluation<const N: usize>(is_scaled: bool) -> [[f32; N]; 6] {
    let mut matrix = [[0.0; N]; 6];
    let mut point = 0;
    while point < POINTS.len() {
        let mut value = 1.0;
        let mut other = 0;
        let mut power = 0;
        while is_scaled && other < POINTS.len() {
            value /= if other == point { 1.0 } else { POINTS[point] - POINTS[other] };
            other += 1;
        }
        while power < N {
            matrix[point][power] = value as f32;
            value = value * POINTS[point];
            power = power + 1;
        }
        point += 1;
    }
    matrix[5][N - 1] = 1.0;
    matrix
}

const fn transposed<const N: usize>(matrix: [[f32; N]; 6]) -> [[f32; 6]; N] {
    let mut result = [[0.0; 6]; N];
    let mut at = 0;
    while at < 6 * N {
        result[at % N][at / N] = matrix[at / N][at % N];
        at += 1;
    }
    result
}

const INTERPOLATION: [[f32; 6]; 6] = {
    let mut matrix = [[0.0; 6]; 6];
    let mut at = 0;
    while at < 36 {
        matrix[at / 6][at % 6] = vanishing(at / 6)[at % 6] as f32;
        at += 1;
    }
    matrix
};

#[derive(Clone, Copy)]
pub enum Transform {
    /// Each of these three gives terms.
    FromInput,
    FromFilter,
    FromOutput,
    /// And these take them.
    ToFilter,
    ToOutput,
}

/// A square whose entries are runs of channels.
pub struct Grid<S> {
    pub values: S,
    /// From one row to the next, and from one column to the next.
    pub strides: [usize; 2],
}

impl Transform {
    pub const MOST_TAPS: usize = 5;

    /// Along an axis of a square, for so many taps. With one tap, the axis stays as it is.
    pub fn terms(taps: usize) -> usize {
        if taps == 1 { 1 } else { 6 }
    }

    pub fn outputs(taps: usize) -> usize {
        Self::terms(taps) + 1 - taps
    }

    /// How many values it takes along an axis, and how many it gives.
    fn sides(self, taps: usize) -> [usize; 2] {
        let terms = Self::terms(taps);
        match self {
            Self::FromInput => [terms, terms],
            Self::FromFilter => [taps, terms],
            Self::FromOutput => [Self::outputs(taps), terms],
            Self::ToFilter => [terms, taps],
            Self::ToOutput => [terms, Self::outputs(taps)],
        }
    }

    /// `taps` are those along the height and the width, and `width` counts the channels, in whole vectors.
    pub fn run(self, simd: Simd, taps: [usize; 2], from: Grid<&[f32]>, to: Grid<&mut [f32]>, width: usize) {
        assert!(taps.iter().all(|taps| (1..=Self::MOST_TAPS).contains(taps)) && taps != [1, 1]);
        let sides = taps.map(|taps| self.sides(taps));
        let extent =
            |side: usize, [row, column]: [usize; 2]| (sides[0][side] - 1) * row + (sides[1][side] - 1) * column + width;
        assert!(extent(0, from.strides) <= from.values.len() && extent(1, to.strides) <= to.values.len());
        let is_of_filter = matches!(self, Self::FromFilter | Self::ToFilter);
        // SAFETY: both squares were just checked.
        unsafe { simd.run(Sandwich { sides, is_of_filter, from, to, width }) };
    }
}

struct Sandwich<'a> {
    sides: [[usize; 2]; 2],
    is_of_filter: bool,
    from: Grid<&'a [f32]>,
    to: Grid<&'a mut [f32]>,
    width: usize,
}

/// Multiplies each of some lines of a square by a matrix. The strides are along a line, and from one to the next.
struct Pass {
    sides: [usize; 2],
    lines: usize,
    from: (*const f32, [usize; 2]),
    to: (*mut f32, [usize; 2]),
}

impl Kernel for Sandwich<'_> {
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        /// The channels that are between the two passes at once.
        const RUN: usize = 64;
        let Self { sides: [down, across], from, to, .. } = self;
        #[repr(align(64))]
        struct Half(std::mem::MaybeUninit<[f32; 36 * RUN]>);
        let mut half = Half(std::mem::MaybeUninit::uninit());
        let half = half.0.as_mut_ptr().cast::<f32>();
        let mut first = 0;
        while first < self.width {
            let source = from.values.as_ptr().add(first);
            let target = to.values.as_mut_ptr().add(first);
            // Where only one axis is transformed, its pass goes straight from the source to the target.
            let between = if across[0] == 1 { (target, to.strides) } else { (half, [6 * RUN, RUN]) };
            let rows = if down[0] == 1 { (source, [from.strides[1], 0]) } else { (half.cast_const(), [RUN, 6 * RUN]) };
            let passes = [
                Pass { sides: down, lines: across[0], from: (source, from.strides), to: between },
                Pass { sides: across, lines: down[1], from: rows, to: (target, [to.strides[1], to.strides[0]]) },
            ];
            for pass in &passes {
                pass.run::<I::Single>(self.is_of_filter, RUN.min(self.width - first) / I::Single::LANES);
            }
            first += RUN;
        }
    }
}

impl Pass {
    #[inline(always)]
    unsafe fn run<V: Vector<f32>>(&self, is_of_filter: bool, vectors: usize) {
        macro_rules! by_sides {
            ($($side:literal)*) => {
                match (self.sides, is_of_filter) {
                    ([6, 6], _) => self.apply::<V, 6, 6>(&INTERPOLATION, vectors),
                    $(
                        ([$side, 6], true) => self.apply::<V, $side, 6>(&const { evaluation(true) }, vectors),
                        ([$side, 6], false) => self.apply::<V, $side, 6>(&const { evaluation(false) }, vectors),
                        ([6, $side], true) => {
                            self.apply::<V, 6, $side>(&const { transposed(evaluation(true)) }, vectors)
                        }
                        ([6, $side], _) => self.apply::<V, 6, $side>(&const { transposed(evaluation(false)) }, vectors),
                    )*
                    _ => {}
                }
            };
        }
        by_sides!(2 3 4 5);
    }

    #[inline(always)]
    unsafe fn apply<V: Vector<f32>, const FROM: usize, const TO: usize>(
        &self,
        matrix: &[[f32; FROM]; TO],
        vectors: usize,
    ) {
        let (from, [from_step, from_line]) = self.from;
        let (to, [to_step, to_line]) = self.to;
        for line in 0..self.lines {
            for vector in 0..vectors {
                let mut values = [V::splat(0.0); FROM];
                for at in 0..FROM {
                    values[at] = V::load(from.add(line * from_line + at * from_step + vector * V::LANES));
                }
                let values = times(matrix, values);
                for at in 0..TO {
                    values[at].store(to.add(line * to_line + at * to_step + vector * V::LANES), false);
                }
            }
        }
    }
}

/// The matrix is a constant by the time this is compiled, so its zeros and ones cost nothing.
#[inline(always)]
unsafe fn times<V: Vector<f32>, const FROM: usize, const TO: usize>(
    matrix: &[[f32; FROM]; TO],
    values: [V; FROM],
) -> [V; TO] {
    let mut sums = [V::splat(0.0); TO];
    for row in 0..TO {
        let mut is_first = true;
        for column in 0..FROM {
            let factor = matrix[row][column];
            let value = values[column];
            if factor != 0.0 {
                sums[row] =
                    if is_first { value.mul(V::splat(factor)) } else { value.mul_add(V::splat(factor), sums[row]) };
                is_first = false;
            }
        }
    }
    sums
}
