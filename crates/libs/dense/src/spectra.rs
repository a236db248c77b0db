//! Eigenvalues and singular values, by divide and conquer.
//!
//! faer's tolerances are absolute, so the largest element of an input should be near 1. Each function gives `None` if
//! the iteration does not converge. Problems smaller than `leaf` are left to the QR algorithm.

use crate::views::Number;
use crate::{Element, Matrix, Owned, Threads, by_element};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors, SelfAdjointEvdParams};
use faer::linalg::svd::{self, ComputeSvdVectors, SvdParams};
use faer::{Auto, ColMut, ColRef, Par};

fn workspace(size: StackReq) -> MemBuffer {
    MemBuffer::try_new(size).expect("the host has no memory left")
}

/// The eigenvalues of a symmetric tridiagonal matrix, from the lowest up, and its eigenvectors in doubles. Those have
/// no columns unless they are wanted.
#[inline(never)]
pub fn tridiagonal_eigen(
    threads: Threads,
    diagonal: Vec<f64>,
    beside: Vec<f64>,
    wants_vectors: bool,
    leaf: usize,
) -> Option<(Vec<f64>, Owned)> {
    threads.lend(move |par| {
        let order = diagonal.len();
        let mut values = vec![0.0; order];
        let vectors = Owned::zeros(Element::F64, order, if wants_vectors { order } else { 0 });
        let params = SelfAdjointEvdParams { recursion_threshold: leaf, ..Auto::<f64>::auto() }.into();
        // The size for a dense matrix is enough for a tridiagonal one.
        let mut workspace = workspace(match wants_vectors {
            true => evd::self_adjoint_evd_scratch::<f64>(order, ComputeEigenvectors::Yes, par, params),
            false => faer::linalg::temp_mat_scratch::<f64>(order, 1).array(2),
        });
        let outcome = evd::tridiagonal_self_adjoint_evd(
            ColRef::from_slice(&diagonal).as_diagonal(),
            ColRef::from_slice(&beside).as_diagonal(),
            ColMut::from_slice_mut(&mut values).as_diagonal_mut(),
            wants_vectors.then(|| vectors.view().output()),
            par,
            MemStack::new(&mut workspace),
            params,
        );
        outcome.ok().map(|()| (values, vectors))
    })
}

/// `a = left × values × rightᴴ`, with the largest value first.
pub struct Svd {
    pub values: Vec<f64>,
    pub left: Owned,
    pub right: Owned,
}

/// `counts` says how many left and right vectors are wanted: none, one for each value, or all.
#[inline(never)]
pub fn svd(threads: Threads, a: Owned, counts: [usize; 2], leaf: usize) -> Option<Svd> {
    threads.lend(move |par| by_element!(a.view().element(), svd_as(par, a.view(), counts, leaf)))
}

fn svd_as<T: Number>(par: Par, a: Matrix, counts: [usize; 2], leaf: usize) -> Option<Svd> {
    let rank = a.rows().min(a.columns());
    let values = Owned::zeros(a.element(), rank, 1);
    let [left, right] = [0, 1].map(|side| Owned::zeros(a.element(), a.lens()[side], counts[side]));
    let [left_job, right_job] = counts.map(|count| match count {
        0 => ComputeSvdVectors::No,
        _ if count == rank => ComputeSvdVectors::Thin,
        _ => ComputeSvdVectors::Full,
    });
    // A tall matrix is the caller's to reduce to a square one.
    let params = SvdParams { recursion_threshold: leaf, qr_ratio_threshold: f64::INFINITY, ..Auto::<T>::auto() }.into();
    let mut workspace = workspace(svd::svd_scratch::<T>(a.rows(), a.columns(), left_job, right_job, par, params));
    let outcome = svd::svd(
        a.input::<T>(),
        values.view().output().col_mut(0).as_diagonal_mut(),
        (counts[0] > 0).then(|| left.view().output()),
        (counts[1] > 0).then(|| right.view().output()),
        par,
        MemStack::new(&mut workspace),
        params,
    );
    outcome.ok().map(|()| Svd { values: values.view().reals(), left, right })
}
