//! The routines, under LAPACK's names. Pivots come as an address, and the stride between a batch's members.

use crate::operands::{INTEGERS, Place, Solver, integers, store_integers};
use rukh_ffi::enumeration;
use rukh_math::blas::Field;
use rukh_math::lapack::Dense;
use rukh_operand::blas::{ElementType, Operation, RawOperation, RawSide, RawTriangle, Side, Triangle};
use rukh_operand::{Status, decode, ensure, refuse};
use rukh_runtime::Address;
use std::ffi::c_int;

enumeration! {
    /// `hipsolverEigMode_t`: whether the eigenvectors are wanted.
    pub RawJob: bool { 201 => false, 202 => true }
}

/// The LU factorisation. Without a place for the pivots, it does not pivot.
pub fn getrf<F: Field>(solver: Solver, [m, n]: [c_int; 2], a: Place, pivots: (Address, i64), info: Address) -> Status {
    let a = solver.matrices("A", [m, n], a)?;
    let has_pivots = !pivots.0.is_null();
    let pivots = solver.vectors("ipiv", INTEGERS, if has_pivots { m.min(n) } else { 0 }, pivots)?;
    solver.run(m.max(n), Some(info), [a, pivots], move |simd, [a, pivots]| {
        let mut matrix = Dense::<F>::load(simd, &a);
        let swaps = matrix.factor_lu(has_pivots);
        matrix.store(simd, &a);
        if has_pivots {
            store_integers(simd, &swaps, &pivots);
        }
        matrix.first_zero_pivot()
    })
}

/// Solves a system from its LU factors.
pub fn getrs<F: Field>(
    solver: Solver,
    operation: RawOperation,
    [n, count]: [c_int; 2],
    [a, b]: [Place; 2],
    pivots: (Address, i64),
    info: Option<Address>,
) -> Status {
    let a = solver.matrices("A", [n, n], a)?;
    let b = solver.matrices("B", [n, count], b)?;
    let Operation { transposes, conjugates } = decode!("trans", operation)?;
    let pivots = solver.vectors("ipiv", INTEGERS, n, pivots)?;
    solver.run(n.max(count), info, [a, b, pivots], move |simd, [a, b, pivots]| {
        let mut x = Dense::<F>::load(simd, &b);
        Dense::load(simd, &a).solve_lu(&integers(simd, &pivots), transposes, conjugates, &mut x);
        x.store(simd, &b);
        0
    })
}

/// Inverts a matrix from its LU factors.
pub fn getri<F: Field>(solver: Solver, n: c_int, a: Place, pivots: (Address, i64), info: Address) -> Status {
    let a = solver.matrices("A", [n, n], a)?;
    let pivots = solver.vectors("ipiv", INTEGERS, n, pivots)?;
    solver.run(n, Some(info), [a, pivots], move |simd, [a, pivots]| {
        let factors = Dense::<F>::load(simd, &a);
        if factors.first_zero_pivot() == 0 {
            let mut inverse = Dense::identity(n as usize, n as usize);
            factors.solve_lu(&integers(simd, &pivots), false, false, &mut inverse);
            inverse.store(simd, &a);
        }
        factors.first_zero_pivot()
    })
}

/// The Cholesky factorisation.
pub fn potrf<F: Field>(solver: Solver, fill: RawTriangle, n: c_int, a: Place, info: Address) -> Status {
    let a = solver.matrices("A", [n, n], a)?;
    let is_lower = decode!("uplo", fill)? == Triangle::Lower;
    solver.run(n, Some(info), [a], move |simd, [a]| {
        let lower = if is_lower { a } else { a.swapped(0, 1) };
        let mut matrix = Dense::<F>::load(simd, &lower);
        let outcome = matrix.factor_cholesky();
        matrix.store(simd, &lower);
        outcome
    })
}

/// The QR factorisation, with Q as Householder reflectors.
pub fn geqrf<F: Field>(solver: Solver, [m, n]: [c_int; 2], a: Place, scales: Address, info: Address) -> Status {
    let a = solver.matrices("A", [m, n], a)?;
    let scales = solver.vectors("tau", solver.element, m.min(n), (scales, 0))?;
    solver.run(m.max(n), Some(info), [a, scales], move |simd, [a, scales]| {
        let mut matrix = Dense::<F>::load(simd, &a);
        F::store(simd, &matrix.factor_qr(), &scales);
        matrix.store(simd, &a);
        0
    })
}

/// Makes Q from its reflectors.
pub fn ungqr<F: Field>(solver: Solver, [m, n, k]: [c_int; 3], a: Place, scales: Address, info: Address) -> Status {
    ensure!(m >= n && n >= k && k >= 0, Size, "m, n and k are {m}, {n} and {k}, and must not rise");
    let a = solver.matrices("A", [m, n], a)?;
    let scales = solver.vectors("tau", solver.element, k, (scales, 0))?;
    solver.run(m, Some(info), [a, scales], move |simd, [a, scales]| {
        let mut q = Dense::identity(m as usize, n as usize);
        Dense::load(simd, &a).apply_q(&F::load(simd, &scales), false, &mut q);
        q.store(simd, &a);
        0
    })
}

/// Multiplies by Q, from its reflectors.
pub fn unmqr<F: Field>(
    solver: Solver,
    side: RawSide,
    operation: RawOperation,
    [m, n, k]: [c_int; 3],
    [a, c]: [Place; 2],
    scales: Address,
    info: Address,
) -> Status {
    let is_on_right = decode!("side", side)? == Side::Right;
    let operation = decode!("trans", operation)?;
    ensure!(
        !solver.element.is_complex || operation.transposes == operation.conjugates,
        Value,
        "trans must conjugate too"
    );
    let order = if is_on_right { n } else { m };
    ensure!(k <= order, Size, "k is {k}, and Q has {order} rows");
    let a = solver.matrices("A", [order, k], a)?;
    let c = solver.matrices("C", [m, n], c)?;
    let scales = solver.vectors("tau", solver.element, k, (scales, 0))?;
    solver.run(m.max(n), Some(info), [a, c, scales], move |simd, [a, c, scales]| {
        // `c × q` is `(qᴴ × cᴴ)ᴴ`.
        let turned = |matrix: Dense<F>| if is_on_right { matrix.transposed(true) } else { matrix };
        let mut product = turned(Dense::load(simd, &c));
        Dense::load(simd, &a).apply_q(&F::load(simd, &scales), operation.transposes != is_on_right, &mut product);
        turned(product).store(simd, &c);
        0
    })
}

/// The eigenvalues and eigenvectors of a Hermitian matrix.
pub fn heevd<F: Field>(
    solver: Solver,
    job: RawJob,
    fill: RawTriangle,
    n: c_int,
    a: Place,
    values: Address,
    info: Address,
) -> Status {
    let wants_vectors = decode!("jobz", job)?;
    let is_lower = decode!("uplo", fill)? == Triangle::Lower;
    let a = solver.matrices("A", [n, n], a)?;
    let values = solver.vectors("D", ElementType::real(solver.element.ty), n, (values, 0))?;
    solver.run(n, Some(info), [a, values], move |simd, [a, values]| {
        let Some((found, vectors)) = Dense::<F>::load(simd, &a).eigen(is_lower) else { return 1 };
        Field::store(simd, &found, &values);
        if wants_vectors {
            vectors.store(simd, &a);
        }
        0
    })
}

/// The singular value decomposition.
pub fn gesvd<F: Field>(
    solver: Solver,
    jobs: [u8; 2],
    [m, n]: [c_int; 2],
    [a, u, v]: [Place; 3],
    values: Address,
    info: Address,
) -> Status {
    ensure!(jobs != *b"OO", Value, "jobu and jobv cannot both overwrite A");
    let vectors = |name, job, place, full, thin| match job {
        b'A' => solver.matrices(name, [full, full], place),
        b'S' => solver.matrices(name, thin, place),
        b'O' => solver.matrices("A", thin, a),
        b'N' => solver.matrices(name, [0, 0], Place::single(Address::NULL, 0)),
        _ => Err(refuse!(Value, "the job for {name} is {job}, and not A, S, O or N")),
    };
    let u = vectors("U", jobs[0], u, m, [m, m.min(n)])?;
    let v = vectors("V", jobs[1], v, n, [m.min(n), n])?;
    let a = solver.matrices("A", [m, n], a)?;
    let values = solver.vectors("S", ElementType::real(solver.element.ty), m.min(n), (values, 0))?;
    let is_full = jobs[usize::from(m < n)] == b'A';
    solver.run(m.max(n), Some(info), [a, u, v, values], move |simd, [a, u, v, values]| {
        let Some(found) = Dense::<F>::load(simd, &a).singular(is_full) else { return 1 };
        Field::store(simd, &found.values, &values);
        if jobs[0] != b'N' {
            found.left.store(simd, &u);
        }
        if jobs[1] != b'N' {
            found.right.transposed(true).store(simd, &v);
        }
        0
    })
}
