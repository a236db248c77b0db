//! gemm_ex3, which multiplied 8-bit floats on gfx94x from ROCm 5.7 to 6.4.

use super::gemm::Product;
use super::mixed::require_same_layout;
use crate::arguments::Count;
use crate::datatype::Datatype;
use crate::export::functions;
use crate::operands::{Matrix, Scalar, Typed};
use crate::update::Types;
use rukh_math::Type::{self, E4m3Fnuz, E5m2Fnuz};
use rukh_math::blas::Matrices;
use rukh_math::blas::matrix::Rounded;
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{Answer, BF, ElementType, H, Operation, Rocblas, S};
use rukh_operand::{Queue, Status, ensure, refuse};
use std::ffi::c_int;

fn element_of(datatype: Datatype) -> Status<ElementType> {
    match (datatype.raw, datatype.element) {
        (170, _) => Ok(ElementType::real(E4m3Fnuz)),
        (171, _) => Ok(ElementType::real(E5m2Fnuz)),
        (_, Some(element)) if [H, BF, S].contains(&element) => Ok(element),
        (raw, _) => Err(refuse!(Unsupported, "a matrix has the type {raw}, which is not supported")),
    }
}

/// What `rocblas_computetype` rounds `a` and `b` to.
fn roundings(compute_type: c_int, inputs: [ElementType; 2]) -> Status<[Type; 2]> {
    match compute_type {
        300 if inputs.iter().all(|input| input.size() == 1) => Ok(inputs.map(|input| input.ty)),
        301 => Ok([E4m3Fnuz, E4m3Fnuz]),
        302 => Ok([E4m3Fnuz, E5m2Fnuz]),
        303 => Ok([E5m2Fnuz, E4m3Fnuz]),
        304 => Ok([E5m2Fnuz, E5m2Fnuz]),
        _ => Err(refuse!(Unsupported, "compute_type is {compute_type}, which does not go with a_type and b_type")),
    }
}

functions!(
    #[rocblas(narrow "_ex3": gemm)]
    fn gemm_ex3(
        handle: Context,
        trans_a: Operation,
        trans_b: Operation,
        m: usize,
        n: usize,
        k: usize,
        alpha: Scalar,
        a: Typed<Matrix>,
        b: Typed<Matrix>,
        beta: Scalar,
        c: Typed<Matrix>,
        d: Typed<Matrix>,
        count: Count,
        compute_type: c_int,
    ) -> Status<Answer> {
        let processor = Queue::new(handle.stream)?.device().identity().target.processor;
        if !processor.starts_with("gfx94") {
            return Ok(Answer::Refused(
                Rocblas::ARCH_MISMATCH,
                format!("it needs gfx94x, and the device is {processor}"),
            ));
        }
        let product = Product::new([trans_a, trans_b], [m, n, k], [alpha, beta], [a.operand, b.operand, c.operand])?;
        let product = product.written_to(c.operand, d.operand)?;
        let Some(call) = product.start(&handle, count)? else { return Ok(Answer::Ran(Ok(()))) };
        require_same_layout(c.operand, d.operand)?;
        ensure!(c.ty.raw == d.ty.raw, Unsupported, "c_type is not d_type");
        let inputs = [element_of(a.ty)?, element_of(b.ty)?];
        let [a_rounding, b_rounding] = roundings(compute_type, inputs)?;
        let (mut update, old) = product.update(Types::mixed(inputs[0], element_of(d.ty)?, S));
        update.inputs[1].element = Some(inputs[1]);
        let status = update.run_from(&call, old, move |work| {
            work.each(|team, [a, b], c| {
                let mut a = Rounded::new(team, a, a_rounding);
                let mut b = Rounded::new(team, b, b_rounding);
                let matrices = Matrices { a: a.tensor(), b: b.tensor(), c };
                work.gemm([false; 2]).run::<f32>(team, 1, &|_| matrices);
            });
        });
        Ok(status.into())
    }
);
