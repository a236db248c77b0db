//! The routines that are products of matrices: gemm, gemv and ger.

use super::batch::{Batch, Layout, Members, Spacing};
use super::context::Call;
use super::operands::{C, D, Factor, H, Kind, Operation, S, Z};
use crate::handles::Handle;
use crate::library::{Status, at_least, ensure};
use rukh_math::blas::vector::{Term, combine};
use rukh_math::blas::{Complex64, Gemm, Matrices};
use rukh_math::{Tensor, Type};
use std::ffi::c_int;

/// `d = alpha × a × b + beta × c`
struct Product {
    /// What the factors are, and the sums.
    kind: Kind,
    /// `[m, n, k]`
    lens: [usize; 3],
    factors: [Factor; 2],
    conjugates: [bool; 2],
    /// `[a, b, d]`
    batches: [Batch; 3],
    /// Unless it is `d`.
    c: Option<Batch>,
}

impl Product {
    /// `as_matrices` gets the members of `batches`.
    fn run(self, call: &Call, as_matrices: for<'a> fn([Tensor<'a>; 3]) -> [Tensor<'a>; 3]) -> Status {
        let count = call.count;
        let [m, n, k] = self.lens.map(|len| len as f64);
        call.queue.try_run(count as f64 * (m * n * k / 16.0 + m * n + m * k + n * k), move |team| {
            let [alpha, beta] = self.factors.each_ref().map(Factor::get);
            let all = Members::of_all(&self.batches)?;
            if let Some(c) = self.c.as_ref().filter(|_| beta != Complex64::ZERO) {
                let c = c.members()?;
                team.share_out(count, |team, index| {
                    let copy = &[Term { factor: Complex64::ONE, tensor: c.at(index), is_conjugated: false }];
                    in_field!(self.kind, combine(team, copy, all[2].at(index)));
                });
            }
            let matrices = &|index| {
                let [a, b, c] = as_matrices(all.each_ref().map(|members| members.at(index)));
                Matrices { a, b, c }
            };
            // Doubles hold every sum of 8-bit products exactly.
            let gemm = Gemm { alpha, beta, conjugates: self.conjugates };
            if self.kind.ty.fits_single() {
                gemm.run::<f32>(team, count, matrices);
            } else {
                gemm.run::<f64>(team, count, matrices);
            }
            Ok(())
        })
    }
}

/// A matrix as the program gives it.
#[derive(Clone, Copy, PartialEq)]
struct Matrix {
    kind: Kind,
    address: u64,
    leading: c_int,
    spacing: Spacing,
}

/// `None` if there is nothing to do.
fn gemm(
    call: &Call,
    kind: Kind,
    operations: [c_int; 2],
    [m, n, k]: [c_int; 3],
    [alpha, beta]: [u64; 2],
    [a, b, c]: [Matrix; 3],
    d: Option<Matrix>,
) -> Status<Option<Product>> {
    let on_a = Operation::of("transA", operations[0])?;
    let on_b = Operation::of("transB", operations[1])?;
    let m = at_least("m", m, 0)?;
    let n = at_least("n", n, 0)?;
    let k = at_least("k", k, 0)?;
    let a_layout = Layout::matrix("A", [m, k], a.leading, on_a)?;
    let b_layout = Layout::matrix("B", [k, n], b.leading, on_b)?;
    let c_layout = Layout::matrix("C", [m, n], c.leading, Operation::default())?;
    let d_name = if d.is_some() { "D" } else { "C" };
    let d = d.unwrap_or(c);
    let d_layout = Layout::matrix(d_name, [m, n], d.leading, Operation::default())?;
    if m == 0 || n == 0 || call.count == 0 {
        return Ok(None);
    }
    ensure!(c.address != d.address || c.leading == d.leading, Size, "C is D, but ldc is not ldd");
    let alpha = if k == 0 { Factor::Known(Complex64::ZERO) } else { call.factor("alpha", kind, alpha)? };
    let beta = call.factor("beta", kind, beta)?;
    if alpha.is_zero() && beta.is_one() && c == d {
        return Ok(None);
    }
    let input =
        |factor, matrix: Matrix, layout| call.scaled_batch(factor, layout, matrix.kind, matrix.address, matrix.spacing);
    let batches =
        [input(&alpha, a, a_layout)?, input(&alpha, b, b_layout)?, call.batch(d_layout, d.kind, d.address, d.spacing)?];
    let c = (c != d).then(|| input(&beta, c, c_layout)).transpose()?;
    let conjugates = [on_a.conjugates, on_b.conjugates];
    Ok(Some(Product { kind, lens: [m, n, k], factors: [alpha, beta], conjugates, batches, c }))
}

routine!(["hgemm" "": H, "sgemm" "": S, "dgemm" "": D, "cgemm" "": C, "zgemm" "": Z] |call, kind: Kind|
    (on_a: c_int, on_b: c_int, m: c_int, n: c_int, k: c_int, alpha: u64, a: u64, lda: c_int => a_spacing, b: u64,
        ldb: c_int => b_spacing, beta: u64, c: u64, ldc: c_int => c_spacing) () {
    let matrices = [(a, lda, a_spacing), (b, ldb, b_spacing), (c, ldc, c_spacing)];
    let matrices = matrices.map(|(address, leading, spacing)| Matrix { kind, address, leading, spacing });
    let product = gemm(call, kind, [on_a, on_b], [m, n, k], [alpha, beta], matrices, None)?;
    product.map_or(Ok(()), |product| product.run(call, |all| all))
});

routine!(["gemm" "_ex": ()] |call, _only: ()|
    (on_a: c_int, on_b: c_int, m: c_int, n: c_int, k: c_int, alpha: u64, a: u64, a_type: c_int, lda: c_int => a_spacing,
        b: u64, b_type: c_int, ldb: c_int => b_spacing, beta: u64, c: u64, c_type: c_int, ldc: c_int => c_spacing,
        d: u64, d_type: c_int, ldd: c_int => d_spacing)
    (compute_type: c_int, _algorithm: c_int, _solution: i32, flags: u32) {
    const PACKED_BY_FOURS: u32 = 1;
    // The program only asks whether its solution fits the arguments. Every index stands for rukh's one solution.
    const CHECK_SOLUTION_INDEX: u32 = 8;
    let input = Kind::of("a_type", a_type)?;
    let output = Kind::of("d_type", d_type)?;
    let kind = Kind::of("compute_type", compute_type)?;
    let is_known = match input.ty {
        Type::I8 => (output, kind) == (Kind::real(Type::I32), output) && flags & PACKED_BY_FOURS == 0,
        Type::F16 | Type::Bf16 => kind == S && [input, S].contains(&output) || [input, output, kind] == [H; 3],
        _ => [output, kind] == [input; 2] && input.ty != Type::I32,
    };
    ensure!(is_known && (b_type, c_type) == (a_type, d_type), Unsupported,
        "a_type {a_type}, b_type {b_type}, c_type {c_type}, d_type {d_type}, \
         compute_type {compute_type} and flags {flags} do not go together");
    let matrix = |kind, address, leading, spacing| Matrix { kind, address, leading, spacing };
    let matrices =
        [matrix(input, a, lda, a_spacing), matrix(input, b, ldb, b_spacing), matrix(output, c, ldc, c_spacing)];
    let d = matrix(output, d, ldd, d_spacing);
    let product = gemm(call, kind, [on_a, on_b], [m, n, k], [alpha, beta], matrices, Some(d))?;
    product.filter(|_| flags & CHECK_SOLUTION_INDEX == 0).map_or(Ok(()), |product| product.run(call, |all| all))
});

pub fn strided_vector(name: &'static str, len: usize, increment: c_int) -> Status<Layout> {
    ensure!(increment != 0, Size, "inc{name} is 0");
    Ok(Layout::vector(name, len, increment))
}

routine!(["sgemv" "": S, "dgemv" "": D, "cgemv" "": C, "zgemv" "": Z] |call, kind: Kind|
    (operation: c_int, m: c_int, n: c_int, alpha: u64, a: u64, lda: c_int => a_spacing, x: u64, incx: c_int => x_spacing,
        beta: u64, y: u64, incy: c_int => y_spacing) () {
    let operation = Operation::of("trans", operation)?;
    let m = at_least("m", m, 0)?;
    let n = at_least("n", n, 0)?;
    let rows = if operation.transposes { n } else { m };
    let columns = if operation.transposes { m } else { n };
    let a_layout = Layout::matrix("A", [rows, columns], lda, operation)?;
    let x_layout = strided_vector("x", columns, incx)?;
    let y_layout = strided_vector("y", rows, incy)?;
    if m == 0 || n == 0 || call.count == 0 {
        return Ok(());
    }
    let alpha = call.factor("alpha", kind, alpha)?;
    let beta = call.factor("beta", kind, beta)?;
    if alpha.is_zero() && beta.is_one() {
        return Ok(());
    }
    let batches = [
        call.scaled_batch(&alpha, a_layout, kind, a, a_spacing)?,
        call.scaled_batch(&alpha, x_layout, kind, x, x_spacing)?,
        call.batch(y_layout, kind, y, y_spacing)?,
    ];
    let conjugates = [operation.conjugates, false];
    Product { kind, lens: [rows, 1, columns], factors: [alpha, beta], conjugates, batches, c: None }
        .run(call, |[a, x, y]| [a, x.repeated(1, 1), y.repeated(1, 1)])
});

routine!(["sger" "": (S, false), "dger" "": (D, false), "cgeru" "": (C, false), "zgeru" "": (Z, false),
    "cgerc" "": (C, true), "zgerc" "": (Z, true)] |call, which: (Kind, bool)|
    (m: c_int, n: c_int, alpha: u64, x: u64, incx: c_int => x_spacing, y: u64, incy: c_int => y_spacing,
        a: u64, lda: c_int => a_spacing) () {
    let (kind, conjugates) = which;
    let m = at_least("m", m, 0)?;
    let n = at_least("n", n, 0)?;
    let x_layout = strided_vector("x", m, incx)?;
    let y_layout = strided_vector("y", n, incy)?;
    let a_layout = Layout::matrix("A", [m, n], lda, Operation::default())?;
    if m == 0 || n == 0 || call.count == 0 {
        return Ok(());
    }
    let alpha = call.factor("alpha", kind, alpha)?;
    if alpha.is_zero() {
        return Ok(());
    }
    let batches = [
        call.scaled_batch(&alpha, x_layout, kind, x, x_spacing)?,
        call.scaled_batch(&alpha, y_layout, kind, y, y_spacing)?,
        call.batch(a_layout, kind, a, a_spacing)?,
    ];
    let factors = [alpha, Factor::Known(Complex64::ONE)];
    Product { kind, lens: [m, n, 1], factors, conjugates: [false, conjugates], batches, c: None }
        .run(call, |[x, y, a]| [x.repeated(1, 1), y.repeated(0, 1), a])
});
