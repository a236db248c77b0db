//! Joins two halves that have been solved.
//!
//! For eigenvalues, the block is `d + factor × z × zᵀ` in the basis of the halves' vectors, where `d` is diagonal. For
//! singular values it is `d` with `z` in place of one row, whose own element of `d` is 0. Its square then has the first
//! form too.

use super::secular::Equation;
use crate::Threads;
use crate::moves::{copy, gather_columns, rotate, unit_scale};
use crate::panels::{cycles, task_count};
use crate::products::set_product;
use rukh_dense::{Element, Matrix, Owned};

/// The most vectors that one task makes. More would not stay in the cache.
const STRIP: usize = 96;

/// The halves' vectors, side by side. Those of the first are zero from the row `cut` on, and the others above it.
#[derive(Clone, Copy)]
pub struct Basis<'a> {
    pub vectors: Matrix<'a>,
    pub cut: usize,
}

/// In which rows a vector of a basis may be other than zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Support {
    Top,
    Both,
    Bottom,
}

/// A value that the merge changes.
#[derive(Clone, Copy)]
struct Pole {
    column: usize,
    value: f64,
    weight: f64,
    support: Support,
}

/// The block's values and vectors replace the halves'.
pub struct Merge<'a> {
    pub values: Matrix<'a>,
    /// `z`.
    pub weights: Vec<f64>,
    pub factor: f64,
    /// Where the second half's values start. For singular values, the one before is that of `z`'s row.
    pub cut: usize,
    /// The eigenvectors, or the right singular vectors.
    pub right: Basis<'a>,
    pub left: Option<Basis<'a>>,
    pub is_svd: bool,
}

impl Merge<'_> {
    fn bases(&self) -> impl Iterator<Item = Basis<'_>> {
        [Some(self.right), self.left].into_iter().flatten()
    }

    pub fn run(self, threads: Threads) {
        let values = self.values.reals();
        let largest = |values: &[f64]| values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        let size = largest(&values).max(self.factor * largest(&self.weights));
        if size < f64::MIN_POSITIVE {
            return;
        }
        // With all near 1, no square or product of differences overflows or vanishes.
        let scale = unit_scale(Element::F64, size);
        let poles = self.deflate(&values, scale, f64::EPSILON * size * scale);
        if poles.is_empty() {
            return;
        }
        // A weight has the unit of a value for singular values, and that of its root for eigenvalues.
        let factor = if self.is_svd { 1.0 } else { (self.factor * scale).recip() };
        let weighted = poles.iter().map(|pole| (pole.value, pole.weight));
        let equation = Equation::solve(threads, weighted, factor, self.is_svd);
        self.turn_bases(threads, &poles, &equation);
        (0..poles.len()).for_each(|root| self.values.set(root, 0, equation.value(root) / scale));
    }

    /// Sets aside each value whose weight is negligible, or becomes so by a rotation with a neighbour's vector. The
    /// others rise, are further apart than the tolerance, and are scaled.
    fn deflate(&self, values: &[f64], scale: f64, tolerance: f64) -> Vec<Pole> {
        let pole_at = |column: usize| {
            let support = if column < self.cut { Support::Top } else { Support::Bottom };
            Pole { column, value: values[column] * scale, weight: self.weights[column] * self.factor * scale, support }
        };
        let is_row = |column: usize| self.is_svd && column + 1 == self.cut;
        let mut candidates = Vec::with_capacity(values.len());
        let others = (0..values.len()).filter(|&column| !is_row(column)).map(pole_at);
        candidates.extend(others.filter(|pole| pole.weight.abs() > tolerance));
        candidates.sort_unstable_by(|one, other| one.value.total_cmp(&other.value));

        let mut poles: Vec<Pole> = Vec::with_capacity(values.len());
        for mut pole in candidates {
            if let Some(&last) = poles.last() {
                let squares = last.weight.powi(2) + pole.weight.powi(2);
                let gap = pole.value - last.value;
                if (gap * last.weight * pole.weight).abs() <= tolerance * squares {
                    let [cosine, sine] = [pole.weight, -last.weight].map(|weight| weight / squares.sqrt());
                    for basis in self.bases() {
                        rotate(basis.vectors.transposed(), [last.column, pole.column], cosine, sine);
                    }
                    let shift = gap * sine * sine;
                    self.values.set(last.column, 0, (last.value + shift) / scale);
                    let support = if last.support == pole.support { pole.support } else { Support::Both };
                    pole = Pole { value: pole.value - shift, weight: squares.sqrt(), support, ..pole };
                    poles.pop();
                }
            }
            poles.push(pole);
        }
        // The pole of `z`'s own row always stays, so its weight and its neighbour are kept away from 0.
        if self.is_svd {
            poles.first_mut().into_iter().for_each(|first| first.value = first.value.max(tolerance));
            let own = pole_at(self.cut - 1);
            let weight = own.weight.abs().max(tolerance).copysign(own.weight);
            poles.insert(0, Pole { weight, support: Support::Both, ..own });
        }
        poles
    }

    /// The new vectors take the first columns, and those that were set aside move out of their way.
    fn turn_bases(&self, threads: Threads, poles: &[Pole], equation: &Equation) {
        let count = poles.len();
        // In this order, the zeros of a basis are two blocks, which the products leave out.
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&index| poles[index].support);
        let before = |support| order.partition_point(|&index| poles[index].support < support);
        let terms = [0..before(Support::Bottom), before(Support::Both)..count];
        let columns: Vec<usize> = order.iter().map(|&index| poles[index].column).collect();
        let gather = |basis: Basis| {
            let old = Owned::zeros(Element::F64, basis.vectors.rows(), count);
            gather_columns(basis.vectors, &columns, old.view());
            old
        };
        let sides = [Some(self.right), self.left].map(|basis| basis.map(|basis| (basis, gather(basis))));
        self.make_room(poles);

        let formula = equation.vectors(&order);
        let tasks = task_count(threads, cycles(Element::F64, self.right.vectors.rows() + 64, count, count) / 2.0);
        let width = count.div_ceil(count.div_ceil(STRIP).next_multiple_of(tasks)).next_multiple_of(4);
        threads.for_each(count.div_ceil(width), &|task| {
            let roots = task * width..count.min((task + 1) * width);
            let mut memory = vec![0.0; count * roots.len()];
            for (is_left, side) in [false, true].into_iter().zip(&sides) {
                let Some((basis, old)) = side else { continue };
                formula.write(roots.clone(), is_left, &mut memory);
                let new = Matrix::of_doubles(&mut memory, count);
                for (rows, terms) in [0..basis.cut, basis.cut..basis.vectors.rows()].into_iter().zip(terms.clone()) {
                    let result = basis.vectors.block(rows.clone(), roots.clone());
                    set_product(Threads::ONE, result, old.view().block(rows, terms.clone()), new.block(terms, ..));
                }
            }
        });
    }

    fn make_room(&self, poles: &[Pole]) {
        if poles.len() == self.values.rows() {
            return;
        }
        let mut is_pole = vec![false; self.values.rows()];
        poles.iter().for_each(|pole| is_pole[pole.column] = true);
        let in_the_way = (0..poles.len()).filter(|&column| !is_pole[column]);
        for (from, to) in in_the_way.zip((poles.len()..is_pole.len()).filter(|&column| is_pole[column])) {
            self.values.set(to, 0, self.values.get(from, 0));
            self.bases().for_each(|basis| copy(basis.vectors.column(from), basis.vectors.column(to)));
        }
    }
}
