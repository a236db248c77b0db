//! The Cholesky factorisation, and what follows from it.

use super::as_lower;
use crate::array::Place;
use crate::call::Call;
use rukh_lapack::{cholesky, triangular};
use rukh_operand::blas::Triangle;

pub fn potrf(call: &mut Call, uplo: Triangle, n: usize, a: Place) {
    let a = call.matrix(a, n, n);
    call.run([n, n, n / 6], move |member| Ok(cholesky::factor(member.threads, as_lower(uplo, member.matrix(a)))));
}

/// `potrs`, or if it has to factor the matrix first, `posv`.
pub fn solve(call: &mut Call, is_factored: bool, uplo: Triangle, n: usize, nrhs: usize, a: Place, b: Place) {
    let a = call.matrix(a, n, n);
    let b = call.matrix(b, n, nrhs);
    call.run([n, nrhs + if is_factored { 0 } else { n / 6 }, n], move |member| {
        let l = as_lower(uplo, member.matrix(a));
        let info = if is_factored { 0 } else { cholesky::factor(member.threads, l) };
        if info == 0 {
            cholesky::solve(member.threads, l, member.matrix(b));
        }
        Ok(info)
    });
}

pub fn potri(call: &mut Call, uplo: Triangle, n: usize, a: Place) {
    let a = call.matrix(a, n, n);
    call.run([n, n, n / 2], move |member| Ok(cholesky::invert(member.threads, as_lower(uplo, member.matrix(a)))));
}

pub fn lauum(call: &mut Call, uplo: Triangle, n: usize, a: Place) {
    let a = call.matrix(a, n, n);
    call.run([n, n, n / 6], move |member| {
        triangular::square(member.threads, as_lower(uplo, member.matrix(a)));
        Ok(0)
    });
}
