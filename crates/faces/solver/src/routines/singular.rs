//! The singular value decomposition. Each driver, whatever method its name says, divides and conquers.

use super::adjoint_if;
use super::eigen::{Wanted, failure};
use super::tridiagonal::diagonals;
use crate::array::Place;
use crate::call::Call;
use rukh_lapack::{Matrix, Owned, Threads, copy, product, singular};
use rukh_operand::blas::Triangle;
use rukh_operand::refuse;

/// Which singular vectors of one side are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vectors {
    All,
    /// One for each value.
    Thin,
    /// The same, in place of the matrix.
    Overwrite,
    None,
}

#[derive(Clone, Copy)]
pub struct Problem {
    /// For the left side, and for the right.
    jobs: [Vectors; 2],
    sizes: [usize; 2],
    a: Place,
    /// LAPACK gives the adjoint of the right vectors, which makes them rows.
    has_right_rows: bool,
}

impl Problem {
    pub fn new(jobs: [Vectors; 2], m: usize, n: usize, a: Place) -> Self {
        Self { jobs, sizes: [m, n], a, has_right_rows: true }
    }

    pub fn with_right_columns(self) -> Self {
        Self { has_right_rows: false, ..self }
    }

    /// `gesvd`. The places are those of the values, and of the left and the right vectors.
    pub fn solve(self, call: &mut Call, places: [Place; 3]) {
        self.solve_some(call, Wanted::ALL, places);
    }

    /// With a list of the vectors that did not converge.
    pub fn solve_listing(self, call: &mut Call, wanted: Wanted, places: [Place; 3], failures: Place) {
        let rank = self.sizes[0].min(self.sizes[1]);
        call.zeroed_integers(failures, if self.jobs == [Vectors::None; 2] { 0 } else { rank });
        self.solve_some(call, wanted, places);
    }

    /// `gesvdx`.
    pub fn solve_some(self, call: &mut Call, wanted: Wanted, [values, left, right]: [Place; 3]) {
        let Self { jobs, sizes, .. } = self;
        let [m, n] = sizes;
        let rank = m.min(n);
        if jobs == [Vectors::Overwrite; 2] {
            call.blame("A", refuse!(Value, "the left and the right vectors cannot both overwrite A"));
        }
        let choice = wanted.choose(call, rank, 0.0);
        let a = call.matrix(self.a, m, n);
        let values = call.reals(values, choice.most);
        let are_rows = [false, self.has_right_rows];
        let slots = [0, 1].map(|side| {
            let place = [left, right][side];
            let unused = call.unused_matrix(place);
            match jobs[side] {
                // rocSOLVER writes no vectors of an empty matrix.
                Vectors::All => call.matrix(place, sizes[side], sizes[side] * rank.min(1)),
                Vectors::Thin if are_rows[side] => call.matrix(place, choice.most, n),
                Vectors::Thin => call.matrix(place, sizes[side], choice.least),
                Vectors::Overwrite => a,
                Vectors::None => unused,
            }
        });
        let counts = [0, 1].map(|side| match jobs[side] {
            Vectors::All => sizes[side],
            Vectors::Thin | Vectors::Overwrite => rank,
            Vectors::None => 0,
        });
        call.run([m, n, rank.saturating_mul(4)], move |member| {
            choice.report(member, 0);
            if rank == 0 {
                return Ok(0);
            }
            let Some(found) = singular::decompose(member.threads, member.matrix(a), counts) else {
                return Ok(failure(member.matrix(values)));
            };
            let chosen = singular::select(&choice.selection, &found.values);
            for (side, vectors) in [&found.left, &found.right].into_iter().enumerate() {
                let vectors = match jobs[side] {
                    Vectors::None => continue,
                    Vectors::All => vectors.view(),
                    Vectors::Thin | Vectors::Overwrite => vectors.view().block(.., chosen.clone()),
                };
                let vectors = adjoint_if(are_rows[side], vectors);
                copy(vectors, member.resized(slots[side], vectors.lens())?);
            }
            choice.report(member, chosen.len());
            member.matrix(values).set_reals(&found.values[chosen]);
            Ok(0)
        });
    }
}

/// `target = rotationᵀ × target`.
fn turn(threads: Threads, rotation: &Owned, target: Matrix) {
    if !target.is_empty() {
        copy(product(threads, rotation.view().transposed(), target).view(), target);
    }
}

/// The sizes are `n`, `nv`, `nu` and `nc`.
pub fn bdsqr(call: &mut Call, uplo: Triangle, sizes: [usize; 4], matrix: [Place; 2], [v, u, c]: [Place; 3]) {
    let [n, nv, nu, nc] = sizes;
    let matrix = diagonals(call, n, matrix);
    let [v, c] = [(v, nv), (c, nc)].map(|(place, columns)| {
        let unused = call.unused_matrix(place);
        if columns > 0 { call.matrix(place, n, columns) } else { unused }
    });
    let u = call.matrix(u, nu, n);
    let vectors = (nv + nu + nc > 0).then(|| call.element());
    call.run([n; 3], move |member| {
        let threads = member.threads;
        let matrix = matrix.map(|slot| member.matrix(slot));
        let Some(found) = singular::of_bidiagonal(threads, matrix, uplo == Triangle::Lower, vectors) else {
            return Ok(failure(matrix[0]));
        };
        matrix[0].set_reals(&found.values);
        turn(threads, &found.right, member.matrix(v));
        turn(threads, &found.left, member.matrix(u).transposed());
        turn(threads, &found.left, member.matrix(c));
        Ok(0)
    });
}

/// The places are those of `D`, `E`, `S`, `Z` and `ifail`. Each column of `Z` gets a left vector above a right one.
pub fn bdsvdx(call: &mut Call, uplo: Triangle, job: Vectors, wanted: Wanted, n: usize, places: [Place; 5]) {
    let [diagonal, beside, values, vectors, failures] = places;
    let wants_vectors = job != Vectors::None;
    let choice = wanted.choose(call, n, 0.0);
    let matrix = diagonals(call, n, [diagonal, beside]);
    let values = call.reals(values, choice.most);
    let vectors = if wants_vectors { call.matrix(vectors, 2 * n, choice.least) } else { call.unused_matrix(vectors) };
    call.zeroed_integers(failures, if wants_vectors { n } else { 0 });
    let element = wants_vectors.then(|| call.element());
    call.run([n; 3], move |member| {
        choice.report(member, 0);
        let matrix = matrix.map(|slot| member.matrix(slot));
        let Some(found) = singular::of_bidiagonal(member.threads, matrix, uplo == Triangle::Lower, element) else {
            return Ok(failure(member.matrix(values)));
        };
        let chosen = singular::select(&choice.selection, &found.values);
        if wants_vectors {
            let vectors = member.resized(vectors, [2 * n, chosen.len()])?;
            copy(found.left.view().block(.., chosen.clone()), vectors.block(..n, ..));
            copy(found.right.view().block(.., chosen.clone()), vectors.block(n.., ..));
        }
        choice.report(member, chosen.len());
        member.matrix(values).set_reals(&found.values[chosen]);
        Ok(0)
    });
}
