//! The routines, under LAPACK's names. Each describes its arrays to the call, and leaves a body for each member.

pub mod cholesky;
pub mod eigen;
pub mod indefinite;
pub mod lu;
pub mod reductions;
pub mod reflectors;
pub mod singular;
pub mod tridiagonal;

use crate::call::Call;
use rukh_lapack::Matrix;
use rukh_operand::blas::{Operation, Triangle};
use rukh_operand::refuse;

/// The view whose lower triangle is the stored one of a Hermitian matrix, or of its Cholesky factor.
fn as_lower(uplo: Triangle, a: Matrix) -> Matrix {
    if uplo == Triangle::Lower { a } else { a.adjoint() }
}

fn reversed_if(is_reversed: bool, a: Matrix) -> Matrix {
    if is_reversed { a.reversed() } else { a }
}

fn adjoint_if(is_adjoint: bool, a: Matrix) -> Matrix {
    if is_adjoint { a.adjoint() } else { a }
}

/// For the routines that take only the transpose of a real matrix, and only the adjoint of a complex one.
fn is_adjoint(call: &mut Call, trans: Operation) -> bool {
    if trans.transposes && trans.conjugates != call.element().is_complex() {
        let refusal = refuse!(Value, "trans must conjugate a complex matrix, and must not conjugate a real one");
        call.blame("trans", refusal);
    }
    trans.transposes
}
