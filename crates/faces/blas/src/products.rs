//! The routines that are products of matrices: gemm, gemv and ger.

use crate::routine::routine;
use rukh_math::blas::vector::{Term, combine};
use rukh_math::blas::{Complex64, Gemm, Matrices};
use rukh_math::{Tensor, Type};
use rukh_operand::blas::{
    Batch, C, Call, D, DataType, ElementType, Factor, FactorPointer, H, MemberShape, Members, Operation, RawOperation,
    S, Spacing, Z,
};
use rukh_operand::{Status, at_least, decode, ensure, in_field};
use rukh_runtime::Address;
use std::ffi::c_int;

/// `d = alpha × a × b + beta × c`
struct Product {
    /// That of the factors and of the sums.
    element: ElementType,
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
                    in_field!(self.element, combine(team, copy, all[2].at(index)));
                });
            }
            let matrices = &|index| {
                let [a, b, c] = as_matrices(all.each_ref().map(|members| members.at(index)));
                Matrices { a, b, c }
            };
            // Doubles hold every sum of 8-bit products exactly.
            let gemm = Gemm { alpha, beta, conjugates: self.conjugates };
            if self.element.ty.fits_single() {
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
    element: ElementType,
    address: Address,
    leading: c_int,
    spacing: Spacing,
}

/// `None` if there is nothing to do.
fn gemm(
    call: &Call,
    element: ElementType,
    operations: [RawOperation; 2],
    [m, n, k]: [c_int; 3],
    [alpha, beta]: [FactorPointer; 2],
    [a, b, c]: [Matrix; 3],
    d: Option<Matrix>,
) -> Status<Option<Product>> {
    let on_a = decode!("transA", operations[0])?;
    let on_b = decode!("transB", operations[1])?;
    let m = at_least("m", m, 0)?;
    let n = at_least("n", n, 0)?;
    let k = at_least("k", k, 0)?;
    let a_shape = MemberShape::matrix("A", [m, k], a.leading, on_a)?;
    let b_shape = MemberShape::matrix("B", [k, n], b.leading, on_b)?;
    let c_shape = MemberShape::matrix("C", [m, n], c.leading, Operation::default())?;
    let d_name = if d.is_some() { "D" } else { "C" };
    let d = d.unwrap_or(c);
    let d_shape = MemberShape::matrix(d_name, [m, n], d.leading, Operation::default())?;
    if m == 0 || n == 0 || call.count == 0 {
        return Ok(None);
    }
    ensure!(c.address != d.address || c.leading == d.leading, Size, "C is D, but ldc is not ldd");
    let alpha = if k == 0 { Factor::Known(Complex64::ZERO) } else { call.factor("alpha", element, alpha)? };
    let beta = call.factor("beta", element, beta)?;
    if alpha.is_zero() && beta.is_one() && c == d {
        return Ok(None);
    }
    let input = |factor, matrix: Matrix, shape| {
        call.scaled_batch(factor, shape, matrix.element, matrix.address, matrix.spacing)
    };
    let batches =
        [input(&alpha, a, a_shape)?, input(&alpha, b, b_shape)?, call.batch(d_shape, d.element, d.address, d.spacing)?];
    let c = (c != d).then(|| input(&beta, c, c_shape)).transpose()?;
    let conjugates = [on_a.conjugates, on_b.conjugates];
    Ok(Some(Product { element, lens: [m, n, k], factors: [alpha, beta], conjugates, batches, c }))
}

routine! {
    ["hgemm" => H, "sgemm" => S, "dgemm" => D, "cgemm" => C, "zgemm" => Z]
    |call, element: ElementType|
    (
        on_a: RawOperation, on_b: RawOperation, m: c_int, n: c_int, k: c_int, alpha: FactorPointer, a: Address,
        lda: c_int => a_spacing, b: Address, ldb: c_int => b_spacing, beta: FactorPointer, c: Address,
        ldc: c_int => c_spacing,
    )
    {
        let matrices = [(a, lda, a_spacing), (b, ldb, b_spacing), (c, ldc, c_spacing)];
        let matrices = matrices.map(|(address, leading, spacing)| Matrix { element, address, leading, spacing });
        let product = gemm(call, element, [on_a, on_b], [m, n, k], [alpha, beta], matrices, None)?;
        product.map_or(Ok(()), |product| product.run(call, |all| all))
    }
}

routine! {
    ["gemm" "_ex" => ()]
    |call, _only: ()|
    (
        on_a: RawOperation, on_b: RawOperation, m: c_int, n: c_int, k: c_int, alpha: FactorPointer, a: Address,
        a_type: DataType, lda: c_int => a_spacing, b: Address, b_type: DataType, ldb: c_int => b_spacing,
        beta: FactorPointer, c: Address, c_type: DataType, ldc: c_int => c_spacing, d: Address, d_type: DataType,
        ldd: c_int => d_spacing,
    )
    then (compute_type: DataType, _algorithm: c_int, _solution: i32, flags: u32)
    {
        const PACKED_BY_FOURS: u32 = 1;
        // The program only asks whether its solution fits. Every index stands for rukh's one solution.
        const CHECK_SOLUTION_INDEX: u32 = 8;
        let input = ElementType::of("a_type", a_type)?;
        let output = ElementType::of("d_type", d_type)?;
        let element = ElementType::of("compute_type", compute_type)?;
        let is_known = match input.ty {
            Type::I8 => output == ElementType::real(Type::I32) && element == output && flags & PACKED_BY_FOURS == 0,
            Type::F16 | Type::Bf16 => {
                element == S && [input, S].contains(&output) || [input, output, element] == [H; 3]
            }
            _ => [output, element] == [input; 2] && input.ty != Type::I32,
        };
        ensure!(
            is_known && b_type == a_type && c_type == d_type,
            Unsupported,
            "a_type {}, b_type {}, c_type {}, d_type {}, compute_type {} and flags {flags} do not go together",
            a_type.0, b_type.0, c_type.0, d_type.0, compute_type.0
        );

        let matrix = |element, address, leading, spacing| Matrix { element, address, leading, spacing };
        let matrices =
            [matrix(input, a, lda, a_spacing), matrix(input, b, ldb, b_spacing), matrix(output, c, ldc, c_spacing)];
        let d = matrix(output, d, ldd, d_spacing);
        let product = gemm(call, element, [on_a, on_b], [m, n, k], [alpha, beta], matrices, Some(d))?;
        product.filter(|_| flags & CHECK_SOLUTION_INDEX == 0).map_or(Ok(()), |product| product.run(call, |all| all))
    }
}

pub fn strided_vector(name: &'static str, len: usize, increment: c_int) -> Status<MemberShape> {
    ensure!(increment != 0, Size, "inc{name} is 0");
    Ok(MemberShape::vector(name, len, increment))
}

routine! {
    ["sgemv" => S, "dgemv" => D, "cgemv" => C, "zgemv" => Z]
    |call, element: ElementType|
    (
        operation: RawOperation, m: c_int, n: c_int, alpha: FactorPointer, a: Address, lda: c_int => a_spacing,
        x: Address, incx: c_int => x_spacing, beta: FactorPointer, y: Address, incy: c_int => y_spacing,
    )
    {
        let operation = decode!("trans", operation)?;
        let m = at_least("m", m, 0)?;
        let n = at_least("n", n, 0)?;
        let rows = if operation.transposes { n } else { m };
        let columns = if operation.transposes { m } else { n };
        let a_shape = MemberShape::matrix("A", [rows, columns], lda, operation)?;
        let x_shape = strided_vector("x", columns, incx)?;
        let y_shape = strided_vector("y", rows, incy)?;
        if m == 0 || n == 0 || call.count == 0 {
            return Ok(());
        }
        let alpha = call.factor("alpha", element, alpha)?;
        let beta = call.factor("beta", element, beta)?;
        if alpha.is_zero() && beta.is_one() {
            return Ok(());
        }
        let batches = [
            call.scaled_batch(&alpha, a_shape, element, a, a_spacing)?,
            call.scaled_batch(&alpha, x_shape, element, x, x_spacing)?,
            call.batch(y_shape, element, y, y_spacing)?,
        ];
        let conjugates = [operation.conjugates, false];
        Product { element, lens: [rows, 1, columns], factors: [alpha, beta], conjugates, batches, c: None }
            .run(call, |[a, x, y]| [a, x.repeated(1, 1), y.repeated(1, 1)])
    }
}

routine! {
    [
        "sger" => (S, false), "dger" => (D, false), "cgeru" => (C, false), "zgeru" => (Z, false),
        "cgerc" => (C, true), "zgerc" => (Z, true),
    ]
    |call, variant: (ElementType, bool)|
    (
        m: c_int, n: c_int, alpha: FactorPointer, x: Address, incx: c_int => x_spacing, y: Address,
        incy: c_int => y_spacing, a: Address, lda: c_int => a_spacing,
    )
    {
        let (element, conjugates) = variant;
        let m = at_least("m", m, 0)?;
        let n = at_least("n", n, 0)?;
        let x_shape = strided_vector("x", m, incx)?;
        let y_shape = strided_vector("y", n, incy)?;
        let a_shape = MemberShape::matrix("A", [m, n], lda, Operation::default())?;
        if m == 0 || n == 0 || call.count == 0 {
            return Ok(());
        }
        let alpha = call.factor("alpha", element, alpha)?;
        if alpha.is_zero() {
            return Ok(());
        }
        let batches = [
            call.scaled_batch(&alpha, x_shape, element, x, x_spacing)?,
            call.scaled_batch(&alpha, y_shape, element, y, y_spacing)?,
            call.batch(a_shape, element, a, a_spacing)?,
        ];
        let factors = [alpha, Factor::Known(Complex64::ONE)];
        Product { element, lens: [m, n, 1], factors, conjugates: [false, conjugates], batches, c: None }
            .run(call, |[x, y, a]| [x.repeated(1, 1), y.repeated(0, 1), a])
    }
}
