//! The QR algorithm, for a small symmetric tridiagonal matrix.

use crate::Matrix;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, SelfAdjointEvdParams};
use faer::{Auto, Par};

/// All are in doubles. The eigenvalues replace the diagonal. It gives `None` if the iteration does not converge.
#[inline(never)]
pub fn tridiagonal_eigen(diagonal: Matrix, beside: Matrix, vectors: Matrix) -> Option<()> {
    let given = diagonal.reals();
    let params = SelfAdjointEvdParams { recursion_threshold: usize::MAX, ..Auto::<f64>::auto() }.into();
    let mut workspace = MemBuffer::new(faer::linalg::temp_mat_scratch::<f64>(given.len(), 1).array(3));
    let outcome = evd::tridiagonal_self_adjoint_evd::<f64>(
        faer::ColRef::from_slice(&given).as_diagonal(),
        beside.input().col(0).as_diagonal(),
        diagonal.output().col_mut(0).as_diagonal_mut(),
        Some(vectors.output()),
        Par::Seq,
        MemStack::new(&mut workspace),
        params,
    );
    outcome.ok()
}
