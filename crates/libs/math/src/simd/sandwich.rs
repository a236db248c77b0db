//! The transforms of Winograd's F(4×4, 3×3): `M · X · Mᵀ` for a constant `M`, on vectors of channels.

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
    /// Each of these three gives 6×6 terms.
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
    /// `width` counts the channels, in whole vectors.
    pub fn run(self, simd: Simd, from: Grid<&[f32]>, to: Grid<&mut [f32]>, width: usize) {
        let sides = match self {
            Self::FromInput => [6, 6],
            Self::FromFilter => [3, 6],
            Self::FromOutput => [4, 6],
            Self::ToFilter => [6, 3],
            Self::ToOutput => [6, 4],
        };
        let extent = |side: usize, [row, column]: [usize; 2]| (side - 1) * (row + column) + width;
        assert!(extent(sides[0], from.strides) <= from.values.len() && extent(sides[1], to.strides) <= to.values.len());
        // SAFETY: both squares were just checked.
        unsafe { simd.run(Sandwich { transform: self, from, to, width }) };
    }
}

struct Sandwich<'a> {
    transform: Transform,
    from: Grid<&'a [f32]>,
    to: Grid<&'a mut [f32]>,
    width: usize,
}

impl Kernel for Sandwich<'_> {
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        match self.transform {
            Transform::FromInput => self.apply::<I::Single, 6, 6>(&INTERPOLATION),
            Transform::FromFilter => self.apply::<I::Single, 3, 6>(&const { evaluation(true) }),
            Transform::FromOutput => self.apply::<I::Single, 4, 6>(&const { evaluation(false) }),
            Transform::ToFilter => self.apply::<I::Single, 6, 3>(&const { transposed(evaluation(true)) }),
            Transform::ToOutput => self.apply::<I::Single, 6, 4>(&const { transposed(evaluation(false)) }),
        }
    }
}

impl Sandwich<'_> {
    #[inline(always)]
    unsafe fn apply<V: Vector<f32>, const FROM: usize, const TO: usize>(self, matrix: &[[f32; FROM]; TO]) {
        let mut half = [[V::splat(0.0); FROM]; TO];
        for vector in 0..self.width / V::LANES {
            let from = self.from.values.as_ptr().add(vector * V::LANES);
            let to = self.to.values.as_mut_ptr().add(vector * V::LANES);
            for column in 0..FROM {
                let mut values = [V::splat(0.0); FROM];
                for row in 0..FROM {
                    values[row] = V::load(from.add(row * self.from.strides[0] + column * self.from.strides[1]));
                }
                let values = times(matrix, values);
                for row in 0..TO {
                    half[row][column] = values[row];
                }
            }
            for row in 0..TO {
                let values = times(matrix, half[row]);
                for column in 0..TO {
                    values[column].store(to.add(row * self.to.strides[0] + column * self.to.strides[1]), false);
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
