//! Operations on matrices that are no products. A complex matrix has a third axis, for its parts.

use super::Complex64;
use super::number::{Number, Numbers, add, in_numbers};
use rukh_tensor::tiles::Tiles;
use rukh_tensor::with_element;
use rukh_tensor::{Element, Team, Tensor, Type};
use std::ops::Range;

pub(super) fn is_complex(matrix: &Tensor<'_>) -> bool {
    matrix.lens().len() == 3
}

/// Runs `body` on the ranges of rows and columns of each tile. Tiles are broad enough for a transposed operand to fill
/// its cache lines.
fn for_tiles(team: &Team, matrix: &Tensor<'_>, body: &(dyn Fn(&[Range<usize>]) + Sync)) {
    const ELEMENTS: usize = 4096;
    const LEAST_COLUMNS: usize = 16;
    let lens = &matrix.lens()[..2];
    let rows = lens[0].clamp(1, ELEMENTS / lens[1].clamp(1, LEAST_COLUMNS));
    let tiles = Tiles::of_size(lens, &[rows, ELEMENTS / rows]);
    team.for_each(tiles.count(), |tile| body(&tiles.get(tile)));
}

/// A tile, in the order that loads it column by column.
fn by_columns<'a>(matrix: Tensor<'a>, tile: &[Range<usize>]) -> Tensor<'a> {
    matrix.tile(0, tile).swapped(0, 1)
}

/// `factor × matrix`, which is not read if the factor is 0.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub factor: Complex64,
    pub matrix: Tensor<'a>,
    pub is_conjugated: bool,
}

/// Writes the sum of the terms. One of them may be the output.
pub fn combine(team: &Team, terms: &[Term<'_>], to: Tensor<'_>) {
    fn run<N: Number>(team: &Team, terms: &[Term<'_>], to: Tensor<'_>) {
        for_tiles(team, &to, &|tile| {
            let scaled = terms.iter().map(|term| {
                let factor = if term.is_conjugated { term.factor.conj() } else { term.factor };
                let mut values = Numbers::<N>::load_scaled(team.simd, factor, &by_columns(term.matrix, tile));
                values.conjugate_if(term.is_conjugated);
                values
            });
            let sum = scaled.reduce(|mut sum, term| {
                add(&mut sum, &term);
                sum
            });
            sum.expect("a sum has a term").store(team.simd, &by_columns(to, tile));
        });
    }
    in_numbers!(to.ty(), is_complex(&to), run(team, terms, to));
}

pub fn copy(team: &Team, from: Tensor<'_>, to: Tensor<'_>) {
    combine(team, &[Term { factor: Complex64::ONE, matrix: from, is_conjugated: false }], to);
}

/// The product of each two elements that have the same place.
pub fn multiply_elements(team: &Team, a: Tensor<'_>, b: Tensor<'_>, to: Tensor<'_>) {
    fn run<N: Number>(team: &Team, a: Tensor<'_>, b: Tensor<'_>, to: Tensor<'_>) {
        for_tiles(team, &to, &|tile| {
            let mut products = Numbers::<N>::load(team.simd, &by_columns(a, tile));
            let factors = Numbers::<N>::load(team.simd, &by_columns(b, tile));
            products.iter_mut().zip(factors.iter()).for_each(|(product, &factor)| *product *= factor);
            products.store(team.simd, &by_columns(to, tile));
        });
    }
    in_numbers!(to.ty(), is_complex(&to), run(team, a, b, to));
}

/// Clears the imaginary parts of a complex matrix's diagonal.
pub fn make_diagonal_real(team: &Team, matrix: Tensor<'_>) {
    let imaginary = matrix.at(2, 1).diagonal();
    Numbers::<f64>::zeroed(imaginary.count()).store(team.simd, &imaginary);
}

/// A copy of a real matrix in singles, with each value rounded to a narrower type.
pub struct Rounded {
    values: Numbers<f32>,
    lens: [usize; 2],
}

impl Rounded {
    pub fn new(team: &Team, matrix: Tensor<'_>, ty: Type) -> Self {
        let mut values = Numbers::<f32>::load(team.simd, &matrix);
        let round: fn(f64) -> f64 = with_element!(ty, E => |value| E::from_double(value).to_double());
        values.iter_mut().for_each(|value| *value = round((*value).into()) as f32);
        Self { values, lens: [matrix.lens()[0], matrix.lens()[1]] }
    }

    pub fn tensor(&mut self) -> Tensor<'_> {
        self.values.tensor(&self.lens)
    }
}

/// A real matrix product with other operations in place of the sum and the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Semiring {
    /// `c[i, j]` becomes the least of `beta × c[i, j]` and each `alpha × (a[i, k] + b[k, j])`.
    MinPlus,
    /// `c[i, j]` becomes the sum of `beta × c[i, j]` and each `min(alpha × a[i, k], alpha × b[k, j])`.
    PlusMin,
}

impl Semiring {
    /// The matrices are `a`, `b` and `c`. A factor of 0 leaves its matrices unread.
    pub fn multiply(self, team: &Team, factors: [f64; 2], matrices: [Tensor<'_>; 3]) {
        if matrices[2].ty().fits_single() {
            self.run::<f32>(team, factors, matrices);
        } else {
            self.run::<f64>(team, factors, matrices);
        }
    }

    fn run<N: Number + PartialOrd>(self, team: &Team, [alpha, beta]: [f64; 2], [a, b, c]: [Tensor<'_>; 3]) {
        const DEPTH: usize = 64;
        let least = |first: N, second: N| if second < first { second } else { first };
        for_tiles(team, &c, &|tile| {
            let height = tile[0].len();
            let mut results = Numbers::<N>::load_scaled(team.simd, beta.into(), &by_columns(c, tile));
            for terms in rukh_tensor::tiles::parts(0..a.lens()[1], DEPTH) {
                let load = |matrix, tile: &[Range<usize>]| {
                    Numbers::<N>::load_scaled(team.simd, alpha.into(), &by_columns(matrix, tile))
                };
                let left = load(a, &[tile[0].clone(), terms.clone()]);
                let right = load(b, &[terms.clone(), tile[1].clone()]);
                for (results, right) in results.chunks_mut(height).zip(right.chunks(terms.len())) {
                    for (left, &right) in left.chunks(height).zip(right) {
                        let pairs = results.iter_mut().zip(left);
                        match self {
                            Self::MinPlus => pairs.for_each(|(result, &left)| *result = least(*result, left + right)),
                            Self::PlusMin => pairs.for_each(|(result, &left)| *result += least(left, right)),
                        }
                    }
                }
            }
            results.store(team.simd, &by_columns(c, tile));
        });
    }
}
