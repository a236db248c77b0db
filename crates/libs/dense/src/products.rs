//! Products and triangular systems, on one thread. A view that is not full must be square.

use crate::views::Number;
use crate::{Matrix, Structure, by_element};
use faer::linalg::matmul::{self, triangular};
use faer::linalg::triangular_solve;
use faer::{Accum, Par};

/// `c = factor × a × b`, or with `adds`, `c += factor × a × b`.
#[inline(never)]
pub fn multiply(c: Matrix, adds: bool, factor: f64, a: Matrix, b: Matrix) {
    by_element!(c.element(), multiply_as(c, adds, factor, a, b));
}

fn multiply_as<T: Number>(c: Matrix, adds: bool, factor: f64, a: Matrix, b: Matrix) {
    let mode = if adds { Accum::Add } else { Accum::Replace };
    let factor = T::from_f64_impl(factor);
    let [a_conjugation, b_conjugation] = [a, b].map(|input| input.conjugation_for(c));
    if [a, b, c].iter().all(|matrix| matrix.structure() == Structure::Full) {
        let [a, b] = [a, b].map(Matrix::input::<T>);
        return matmul::matmul_with_conj(c.output::<T>(), mode, a, a_conjugation, b, b_conjugation, factor, Par::Seq);
    }
    triangular::matmul_with_conj(
        c.output::<T>(),
        c.block_structure(),
        mode,
        a.input::<T>(),
        a.block_structure(),
        a_conjugation,
        b.input::<T>(),
        b.block_structure(),
        b_conjugation,
        factor,
        Par::Seq,
    );
}

/// `b = a⁻¹ × b`, where `a` is triangular.
#[inline(never)]
pub fn solve(a: Matrix, b: Matrix) {
    by_element!(b.element(), solve_as(a, b));
}

fn solve_as<T: Number>(a: Matrix, b: Matrix) {
    use triangular_solve::*;
    let conjugation = a.conjugation_for(b);
    let triangle = a.input::<T>();
    let b = b.output::<T>();
    match a.structure() {
        Structure::Lower => solve_lower_triangular_in_place_with_conj(triangle, conjugation, b, Par::Seq),
        Structure::Upper => solve_upper_triangular_in_place_with_conj(triangle, conjugation, b, Par::Seq),
        Structure::UnitLower => solve_unit_lower_triangular_in_place_with_conj(triangle, conjugation, b, Par::Seq),
        Structure::UnitUpper => solve_unit_upper_triangular_in_place_with_conj(triangle, conjugation, b, Par::Seq),
        Structure::Full => panic!("the matrix is not triangular"),
    }
}
