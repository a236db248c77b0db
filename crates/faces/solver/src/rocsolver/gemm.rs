//! `rocsolver::rocsolver_gemm`, a private template that AMD's test program imports. The list of symbols has its C++
//! names. It is rocBLAS's product, with an offset and an increment for each matrix.

use rukh_ffi::export;
use rukh_math::Type;
use rukh_math::blas::{Gemm, Matrices};
use rukh_operand::blas::{
    Answer, C, Call, D, ElementType, FactorPointer, MemberShape, RawOperation, Rocblas, S, Spacing, Z,
};
use rukh_operand::{Status, decode, ensure};
use rukh_runtime::{Address, Handle};

type Face = rukh_operand::Face<Rocblas>;

struct Operand {
    address: Address,
    offset: i64,
    /// To the next row, and to the next column.
    strides: [i64; 2],
    spacing: Spacing,
}

fn multiply(
    call: &Call,
    element: ElementType,
    [trans_a, trans_b]: [RawOperation; 2],
    sizes: [i64; 3],
    [alpha, beta]: [FactorPointer; 2],
    [a, b, c]: [Operand; 3],
) -> Status {
    let trans_a = decode!("transA", trans_a)?;
    let trans_b = decode!("transB", trans_b)?;
    ensure!(sizes.iter().all(|&size| size >= 0), Size, "m, n or k is negative");
    let [m, n, k] = sizes.map(|size| size as usize);
    if m == 0 || n == 0 || call.count == 0 {
        return Ok(());
    }
    let batch = |name, lens, operand: Operand, transposes| {
        let [down, across] = operand.strides;
        let shape = MemberShape::strided(name, lens, if transposes { [across, down] } else { [down, across] });
        call.batch(shape.with_offset(operand.offset), element, operand.address, operand.spacing)
    };
    let a = batch("A", [m, k], a, trans_a.transposes)?;
    let b = batch("B", [k, n], b, trans_b.transposes)?;
    let c = batch("C", [m, n], c, false)?;
    let alpha = call.factor("alpha", element, alpha)?;
    let beta = call.factor("beta", element, beta)?;
    call.run_each(m as f64 * n as f64 * k as f64 / 16.0, [a, b, c], move |team, [a, b, c]| {
        let gemm = Gemm { alpha: alpha.get(), beta: beta.get(), conjugates: [trans_a.conjugates, trans_b.conjugates] };
        let matrices = &|_| Matrices { a, b, c };
        if element.ty == Type::F32 { gemm.run::<f32>(team, 1, matrices) } else { gemm.run::<f64>(team, 1, matrices) }
    })
}

macro_rules! products {
    ($($element:ident)*) => {$(
        products!($element i32 "_strided" Spacing::Stride);
        products!($element i64 "_strided" Spacing::Stride);
        products!($element i32 "_listed" |_| Spacing::List);
        products!($element i64 "_listed" |_| Spacing::List);
    )*};
    ($element:ident $int:ident $form:literal $spacing:expr) => {
        export!(named ["rocsolver_gemm_", stringify!($element), "_", stringify!($int), $form] (
            handle: Handle, trans_a: RawOperation, trans_b: RawOperation, m: $int, n: $int, k: $int,
            alpha: FactorPointer, a: Address, shift_a: i64, inca: $int, lda: $int, stride_a: i64,
            b: Address, shift_b: i64, incb: $int, ldb: $int, stride_b: i64,
            beta: FactorPointer, c: Address, shift_c: i64, incc: $int, ldc: $int, stride_c: i64,
            count: $int, _work: Address,
        ) -> Answer {
            let spacing: fn(i64) -> Spacing = $spacing;
            let operand = |address, offset, strides: [$int; 2], stride| {
                Operand { address, offset, strides: strides.map(i64::from), spacing: spacing(stride) }
            };
            Answer::of(handle, count, &|call| {
                let a = operand(a, shift_a, [inca, lda], stride_a);
                let b = operand(b, shift_b, [incb, ldb], stride_b);
                let c = operand(c, shift_c, [incc, ldc], stride_c);
                multiply(call, $element, [trans_a, trans_b], [m, n, k].map(i64::from), [alpha, beta], [a, b, c])
            })
        });
    };
}

products!(S D C Z);
