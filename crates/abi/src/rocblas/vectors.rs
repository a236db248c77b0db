//! The routines on vectors, and geam. As in BLAS, a length below 1 is no error, and means nothing to do.

use super::batch::{Batch, Layout, Spacing};
use super::context::Call;
use super::operands::{BF, C, D, H, Kind, Operation, S, Z};
use crate::handles::Handle;
use crate::library::{Status, at_least, ensure};
use rukh_math::blas::Complex64;
use rukh_math::blas::vector::{self, Term};
use rukh_math::{Tensor, Type};
use std::ffi::c_int;

/// For one element.
const CYCLES: f64 = 3.0;

/// A vector as the program gives it: its kind, address, increment and spacing.
type Vector = (Kind, u64, c_int, Spacing);

fn find(call: &Call, name: &'static str, n: c_int, (kind, address, increment, spacing): Vector) -> Status<Batch> {
    call.batch(Layout::vector(name, n.max(0) as usize, increment), kind, address, spacing)
}

/// Routines on one vector take it as empty unless it runs forwards.
fn find_alone(call: &Call, n: c_int, x: Vector) -> Status<Batch> {
    find(call, "x", if x.2 > 0 { n } else { 0 }, x)
}

fn cycles(n: c_int) -> f64 {
    CYCLES * f64::from(n.max(0))
}

fn term(factor: Complex64, tensor: Tensor<'_>) -> Term<'_> {
    Term { factor, tensor, is_conjugated: false }
}

/// For the `_ex` forms. Sums are in doubles, whatever `execution_type` asks for.
fn kinds<const N: usize>(codes: [(&str, c_int); N], execution_type: c_int) -> Status<[Kind; N]> {
    let execution = Kind::of("execution_type", execution_type)?;
    let mut kinds = [execution; N];
    for (kind, (name, code)) in kinds.iter_mut().zip(codes) {
        *kind = Kind::of(name, code)?;
        let is_float = !matches!(kind.ty, Type::I8 | Type::I32);
        ensure!(
            is_float && (execution.is_complex || !kind.is_complex),
            Unsupported,
            "{name} {code} does not go with execution_type {execution_type}"
        );
    }
    Ok(kinds)
}

fn same_field(x: Kind, y: Kind) -> Status {
    ensure!(x.is_complex == y.is_complex, Unsupported, "only one of x_type and y_type is complex");
    Ok(())
}

fn scal(call: &Call, n: c_int, (alpha_kind, alpha): (Kind, u64), x: Vector) -> Status {
    if n <= 0 || x.2 <= 0 || call.count == 0 {
        return Ok(());
    }
    let alpha = call.factor("alpha", alpha_kind, alpha)?;
    // A real factor scales each part alone. As a complex one, its 0 would make a NaN of an infinite part.
    let field = Kind { is_complex: alpha_kind.is_complex && x.0.is_complex, ..x.0 };
    call.run_each(cycles(n), [find(call, "x", n, x)?], move |team, [x]| {
        let alpha = alpha.get();
        if alpha != Complex64::ONE {
            in_field!(field, vector::scale(team, alpha, x));
        }
    })
}

routine!(["sscal" "": [S, S], "dscal" "": [D, D], "cscal" "": [C, C], "zscal" "": [Z, Z], "csscal" "": [S, C], "zdscal" "": [D, Z]]
    |call, kinds: [Kind; 2]| (n: c_int, alpha: u64, x: u64, incx: c_int => spacing) () {
    scal(call, n, (kinds[0], alpha), (kinds[1], x, incx, spacing))
});

routine!(["scal" "_ex": ()] |call, _only: ()|
    (n: c_int, alpha: u64, alpha_type: c_int, x: u64, x_type: c_int, incx: c_int => spacing) (execution_type: c_int) {
    let [alpha_kind, kind] = kinds([("alpha_type", alpha_type), ("x_type", x_type)], execution_type)?;
    scal(call, n, (alpha_kind, alpha), (kind, x, incx, spacing))
});

fn axpy(call: &Call, n: c_int, (alpha_kind, alpha): (Kind, u64), x: Vector, y: Vector) -> Status {
    same_field(x.0, y.0)?;
    if n <= 0 || call.count == 0 {
        return Ok(());
    }
    let alpha = call.factor("alpha", alpha_kind, alpha)?;
    if alpha.is_zero() {
        return Ok(());
    }
    let (kind, address, increment, spacing) = x;
    let x = call.scaled_batch(&alpha, Layout::vector("x", n as usize, increment), kind, address, spacing)?;
    call.run_each(cycles(n), [x, find(call, "y", n, y)?], move |team, [x, y]| {
        in_field!(kind, vector::combine(team, &[term(alpha.get(), x), term(Complex64::ONE, y)], y));
    })
}

routine!(["haxpy" "": H, "saxpy" "": S, "daxpy" "": D, "caxpy" "": C, "zaxpy" "": Z] |call, kind: Kind|
    (n: c_int, alpha: u64, x: u64, incx: c_int => x_spacing, y: u64, incy: c_int => y_spacing) () {
    axpy(call, n, (kind, alpha), (kind, x, incx, x_spacing), (kind, y, incy, y_spacing))
});

routine!(["axpy" "_ex": ()] |call, _only: ()|
    (n: c_int, alpha: u64, alpha_type: c_int, x: u64, x_type: c_int, incx: c_int => x_spacing, y: u64, y_type: c_int,
        incy: c_int => y_spacing) (execution_type: c_int) {
    let kinds = kinds([("alpha_type", alpha_type), ("x_type", x_type), ("y_type", y_type)], execution_type)?;
    axpy(call, n, (kinds[0], alpha), (kinds[1], x, incx, x_spacing), (kinds[2], y, incy, y_spacing))
});

routine!(["scopy" "": S, "dcopy" "": D, "ccopy" "": C, "zcopy" "": Z] |call, kind: Kind|
    (n: c_int, x: u64, incx: c_int => x_spacing, y: u64, incy: c_int => y_spacing) () {
    let x = find(call, "x", n, (kind, x, incx, x_spacing))?;
    let y = find(call, "y", n, (kind, y, incy, y_spacing))?;
    call.run_each(cycles(n), [x, y], move |team, [x, y]| {
        in_field!(kind, vector::combine(team, &[term(Complex64::ONE, x)], y));
    })
});

routine!(["sswap" "": S, "dswap" "": D, "cswap" "": C, "zswap" "": Z] |call, kind: Kind|
    (n: c_int, x: u64, incx: c_int => x_spacing, y: u64, incy: c_int => y_spacing) () {
    let x = find(call, "x", n, (kind, x, incx, x_spacing))?;
    let y = find(call, "y", n, (kind, y, incy, y_spacing))?;
    call.run_each(cycles(n), [x, y], move |team, [x, y]| in_field!(kind, vector::swap(team, x, y)))
});

fn dot(call: &Call, n: c_int, x: Vector, y: Vector, conjugates: bool, result: (Kind, u64)) -> Status {
    same_field(x.0, y.0)?;
    let kind = x.0;
    let batches = [find(call, "x", n, x)?, find(call, "y", n, y)?];
    call.run_for_results(result, cycles(n), batches, move |team, [x, y]| {
        in_field!(kind, vector::dot(team, x, y, conjugates))
    })
}

routine!(["hdot" "": (H, false), "bfdot" "": (BF, false), "sdot" "": (S, false), "ddot" "": (D, false), "cdotu" "": (C, false),
    "zdotu" "": (Z, false), "cdotc" "": (C, true), "zdotc" "": (Z, true)] |call, which: (Kind, bool)|
    (n: c_int, x: u64, incx: c_int => x_spacing, y: u64, incy: c_int => y_spacing) (result: u64) {
    let (kind, conjugates) = which;
    dot(call, n, (kind, x, incx, x_spacing), (kind, y, incy, y_spacing), conjugates, (kind, result))
});

routine!(["dot" "_ex": false, "dotc" "_ex": true] |call, conjugates: bool|
    (n: c_int, x: u64, x_type: c_int, incx: c_int => x_spacing, y: u64, y_type: c_int, incy: c_int => y_spacing)
    (result: u64, result_type: c_int, execution_type: c_int) {
    let kinds = kinds([("x_type", x_type), ("y_type", y_type), ("result_type", result_type)], execution_type)?;
    dot(call, n, (kinds[0], x, incx, x_spacing), (kinds[1], y, incy, y_spacing), conjugates, (kinds[2], result))
});

/// What a routine makes of one vector.
#[derive(Clone, Copy)]
enum Summary {
    Norm,
    Magnitude,
    /// The position, from 1, of the greatest or else of the least.
    Extreme(bool),
}
use Summary::{Extreme, Magnitude, Norm};

fn summarise(call: &Call, summary: Summary, n: c_int, x: Vector, result: (Kind, u64)) -> Status {
    let kind = x.0;
    call.run_for_results(result, cycles(n), [find_alone(call, n, x)?], move |team, [x]| {
        Complex64::from(match summary {
            Norm => in_field!(kind, vector::norm(team, x)),
            Magnitude => in_field!(kind, vector::magnitude(team, x)),
            Extreme(greatest) => in_field!(kind, vector::extreme(team, x, greatest)).map_or(0.0, |at| (at + 1) as f64),
        })
    })
}

routine!(["snrm2" "": (S, Norm), "dnrm2" "": (D, Norm), "scnrm2" "": (C, Norm), "dznrm2" "": (Z, Norm),
    "sasum" "": (S, Magnitude), "dasum" "": (D, Magnitude), "scasum" "": (C, Magnitude), "dzasum" "": (Z, Magnitude),
    "isamax" "": (S, Extreme(true)), "idamax" "": (D, Extreme(true)), "icamax" "": (C, Extreme(true)), "izamax" "": (Z, Extreme(true)),
    "isamin" "": (S, Extreme(false)), "idamin" "": (D, Extreme(false)), "icamin" "": (C, Extreme(false)), "izamin" "": (Z, Extreme(false))]
    |call, which: (Kind, Summary)| (n: c_int, x: u64, incx: c_int => spacing) (result: u64) {
    let (kind, summary) = which;
    let result_type = if matches!(summary, Extreme(_)) { Type::I32 } else { kind.ty };
    summarise(call, summary, n, (kind, x, incx, spacing), (Kind::real(result_type), result))
});

routine!(["nrm2" "_ex": ()] |call, _only: ()|
    (n: c_int, x: u64, x_type: c_int, incx: c_int => spacing) (result: u64, result_type: c_int, execution_type: c_int) {
    let [result_kind] = kinds([("result_type", result_type)], execution_type)?;
    summarise(call, Norm, n, (Kind::of("x_type", x_type)?, x, incx, spacing), (result_kind, result))
});

routine!(["sgeam" "": S, "dgeam" "": D, "cgeam" "": C, "zgeam" "": Z] |call, kind: Kind|
    (on_a: c_int, on_b: c_int, m: c_int, n: c_int, alpha: u64, a: u64, lda: c_int => a_spacing, beta: u64, b: u64,
        ldb: c_int => b_spacing, c: u64, ldc: c_int => c_spacing) () {
    let (on_a, on_b, lens) = (Operation::of("transA", on_a)?, Operation::of("transB", on_b)?, [at_least("m", m, 0)?, at_least("n", n, 0)?]);
    let (a_layout, b_layout) = (Layout::matrix("A", lens, lda, on_a)?, Layout::matrix("B", lens, ldb, on_b)?);
    let c_layout = Layout::matrix("C", lens, ldc, Operation::default())?;
    if lens.contains(&0) || call.count == 0 {
        return Ok(());
    }
    for (name, address, leading, operation) in [("A", a, lda, on_a), ("B", b, ldb, on_b)] {
        ensure!(address != c || leading == ldc && !operation.transposes, Size, "{name} is C, but lies another way");
    }
    let alpha = call.factor("alpha", kind, alpha)?;
    let beta = call.factor("beta", kind, beta)?;
    let batches = [
        call.scaled_batch(&alpha, a_layout, kind, a, a_spacing)?,
        call.scaled_batch(&beta, b_layout, kind, b, b_spacing)?,
        call.batch(c_layout, kind, c, c_spacing)?,
    ];
    call.run_each(cycles(m) * f64::from(n), batches, move |team, [a, b, c]| {
        let terms = [(&alpha, a, on_a), (&beta, b, on_b)].map(|(factor, matrix, operation)| {
            Term { factor: factor.get(), tensor: matrix.swapped(0, 1), is_conjugated: operation.conjugates }
        });
        in_field!(kind, vector::combine(team, &terms, c.swapped(0, 1)));
    })
});
