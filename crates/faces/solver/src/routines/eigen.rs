//! Eigenvalues and eigenvectors of Hermitian matrices. Each driver divides and conquers, whatever its name says.

use super::as_lower;
use crate::arguments::{HostInt, Range};
use crate::array::Place;
use crate::call::Call;
use crate::member::{Member, Slot};
use rukh_lapack::eigen::{self, Pencil, Selection};
use rukh_lapack::{Matrix, cholesky, copy, fill};
use rukh_operand::blas::Triangle;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The `info` of a matrix that is not finite, or does not converge. Its values are all NaN.
pub fn failure(values: Matrix) -> usize {
    fill(values, f64::NAN);
    1
}

/// Some of the eigenvalues or singular values, as the arguments name them.
#[derive(Clone, Copy)]
pub struct Wanted {
    range: Range,
    bounds: [f64; 2],
    /// The first and the last, from 1.
    indices: [i64; 2],
    count: Tally,
}

/// Where the number of the values that were found goes.
#[derive(Clone, Copy)]
pub enum Tally {
    Nowhere,
    Device(Place),
    Host(Option<HostInt>),
}

/// What [`Wanted`] comes to.
pub struct Choice {
    pub selection: Selection,
    /// No more values than this can be found.
    pub most: usize,
    /// Room for so many vectors is needed at once. For a range of values, the rest is checked when they are known.
    pub least: usize,
    on_device: Option<Slot>,
    on_host: Option<Arc<AtomicUsize>>,
}

impl Wanted {
    pub const ALL: Self = Self::new(Range::All, [0.0; 2], [0; 2], Tally::Nowhere);

    pub const fn new(range: Range, bounds: [f64; 2], indices: [i64; 2], count: Tally) -> Self {
        Self { range, bounds, indices, count }
    }

    /// Among `n` values, none of which is below `lowest`.
    pub fn choose(self, call: &mut Call, n: usize, lowest: f64) -> Choice {
        let [low, high] = self.bounds;
        let [first, last] = self.indices;
        let (selection, least, most) = match self.range {
            Range::All => (Selection::All, n, n),
            Range::Values => {
                call.require("vl", lowest <= low && low < high, "be below vu, and not negative for singular values");
                (Selection::Between(low, high), n.min(1), n)
            }
            Range::Indices => {
                let is_right = first >= 1 && (0..=n as i64).contains(&last) && (n == 0 || first <= last);
                call.require(
                    "il",
                    is_right,
                    "be at least 1 and at most iu, which must be at most the number of values",
                );
                let positions = if is_right && n > 0 { first as usize - 1..last as usize } else { 0..0 };
                (Selection::Positions(positions.clone()), positions.len(), positions.len())
            }
        };
        let mut choice = Choice { selection, most, least, on_device: None, on_host: None };
        match self.count {
            Tally::Device(place) => choice.on_device = Some(call.integers(place.packed(1), 1)),
            Tally::Host(to) => choice.on_host = to.map(|to| call.awaited("nev", to)),
            Tally::Nowhere => {}
        }
        choice
    }
}

impl Choice {
    pub fn report(&self, member: &Member, count: usize) {
        self.on_device.into_iter().for_each(|slot| member.set_integers(slot, &[count as i64]));
        self.on_host.iter().for_each(|result| result.store(count, Relaxed));
    }
}

/// What Jacobi's method would tell of its sweeps. None is made, and nothing is left beside the diagonal.
pub fn no_sweeps(call: &mut Call, residual: Place, max_sweeps: i64, sweeps: Place) {
    call.at_least("max_sweeps", max_sweeps, 1);
    call.zeroed_reals(residual.packed(1), 1);
    call.zeroed_integers(sweeps.packed(1), 1);
}

#[derive(Clone, Copy)]
pub struct Problem {
    wants_vectors: bool,
    uplo: Triangle,
    n: usize,
    a: Place,
    pencil: Option<(Pencil, Place)>,
}

impl Problem {
    pub fn new(wants_vectors: bool, uplo: Triangle, n: usize, a: Place) -> Self {
        Self { wants_vectors, uplo, n, a, pencil: None }
    }

    pub fn with(self, pencil: Pencil, b: Place) -> Self {
        Self { pencil: Some((pencil, b)), ..self }
    }

    /// `syevd` and `sygvd`: the vectors replace the matrix.
    pub fn solve(self, call: &mut Call, values: Place) {
        self.solve_some(call, Wanted::ALL, values, self.a);
    }

    /// With LAPACK's workspace `E`, which ends as the elements beside the diagonal.
    pub fn solve_beside(self, call: &mut Call, values: Place, beside: Place) {
        call.zeroed_reals(beside, self.n);
        self.solve(call, values);
    }

    /// With a list of the vectors that did not converge.
    pub fn solve_listing(self, call: &mut Call, wanted: Wanted, values: Place, vectors: Place, failures: Place) {
        call.zeroed_integers(failures, if self.wants_vectors { self.n } else { 0 });
        self.solve_some(call, wanted, values, vectors);
    }

    /// `syevx` and `sygvx`. `vectors` may be the matrix.
    pub fn solve_some(self, call: &mut Call, wanted: Wanted, values: Place, vectors: Place) {
        let Self { wants_vectors, uplo, n, .. } = self;
        let choice = wanted.choose(call, n, f64::NEG_INFINITY);
        let a = call.matrix(self.a, n, n);
        let pencil = self.pencil.map(|(pencil, b)| (pencil, call.matrix(b, n, n)));
        let values = call.reals(values, choice.most);
        let vectors = wants_vectors.then(|| call.matrix(vectors, n, choice.least));
        call.run([n, n, n.saturating_mul(3)], move |member| {
            let threads = member.threads;
            let a = as_lower(uplo, member.matrix(a));
            let pencil = pencil.map(|(pencil, b)| (pencil, as_lower(uplo, member.matrix(b))));
            choice.report(member, 0);
            if let Some((pencil, l)) = pencil {
                match cholesky::factor(threads, l) {
                    0 => pencil.reduce(threads, a, l),
                    info => return Ok(n + info),
                }
            }
            let Some(found) = eigen::of_hermitian(threads, a, &choice.selection, wants_vectors) else {
                return Ok(failure(member.matrix(values)));
            };
            if let Some(vectors) = vectors {
                pencil.into_iter().for_each(|(pencil, l)| pencil.restore(threads, l, found.vectors.view()));
                copy(found.vectors.view(), member.resized(vectors, [n, found.values.len()])?);
            }
            member.matrix(values).set_reals(&found.values);
            choice.report(member, found.values.len());
            Ok(0)
        });
    }
}

pub fn sygst(call: &mut Call, pencil: Pencil, uplo: Triangle, n: usize, a: Place, b: Place) {
    let slots = [a, b].map(|place| call.matrix(place, n, n));
    call.run([n; 3], move |member| {
        let [a, l] = slots.map(|slot| as_lower(uplo, member.matrix(slot)));
        pencil.reduce(member.threads, a, l);
        Ok(0)
    });
}
