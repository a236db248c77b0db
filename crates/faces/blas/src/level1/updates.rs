//! scal, axpy, copy and swap.

use super::cycles;
use crate::arguments::Count;
use crate::datatype::{Datatype, choose};
use crate::export::functions;
use crate::operands::{Scalar, Typed, Vector};
use crate::update::{Types, Update};
use rukh_math::Team;
use rukh_math::Tensor;
use rukh_math::blas::vector;
use rukh_operand::Status;
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{BF, C, Call, D, ElementType, H, S, Z};

fn scale(call: &Call, n: i64, types: Types, alpha: Scalar, x: Vector) -> Status {
    let update = Update { types, alpha: Scalar::ZERO, beta: alpha, inputs: [], output: x.of(n), cycles: cycles(n) };
    update.run(call, |work| work.each(|team, [], x| vector::scale(team, work.beta, x)))
}

fn add_multiple(call: &Call, n: i64, types: Types, alpha: Scalar, x: Vector, y: Vector) -> Status {
    let update = Update { types, alpha, beta: Scalar::ONE, inputs: [x.of(n)], output: y.of(n), cycles: cycles(n) };
    update.run(call, |work| work.each(|team, [x], y| vector::add_multiple(team, work.alpha, x, y)))
}

/// The types of `alpha`, of the vectors and of the arithmetic that `axpy_ex` takes.
const AXPY_TYPES: [[ElementType; 3]; 9] =
    [[H; 3], [H, H, S], [S, H, S], [BF, BF, S], [S, BF, S], [S; 3], [D; 3], [C; 3], [Z; 3]];

type Move = fn(&Team, Tensor<'_>, Tensor<'_>);

functions!(
    #[both(every: sscal Sscal(S, S), dscal Dscal(D, D), cscal Cscal(C, C), zscal Zscal(Z, Z))]
    #[both(every: csscal Csscal(C, S), zdscal Zdscal(Z, D))]
    pub fn scal<const element: ElementType, const factor: ElementType>(
        handle: Context,
        n: i64,
        alpha: Scalar,
        x: Vector,
        count: Count,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, n.min(x.increment))? else { return Ok(()) };
        x.place.require()?;
        scale(&call, n, Types::mixed(element, element, factor), alpha, x)
    }

    #[rocblas(every "_ex": scal)]
    #[hipblas(every "Ex": Scal)]
    fn scal_ex(
        handle: Context,
        n: i64,
        alpha: Scalar,
        alpha_type: Datatype,
        x: Typed<Vector>,
        count: Count,
        execution_type: Datatype,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, n.min(x.operand.increment))? else { return Ok(()) };
        let supported = [&AXPY_TYPES[..], &[[S, C, C], [D, Z, Z]]].concat();
        let types = [alpha_type, x.ty, execution_type];
        let [factor, element, _] = choose("alpha_type, x_type and execution_type", types, &supported)?;
        scale(&call, n, Types::mixed(element, element, factor), alpha, x.operand)
    }

    #[both(every: haxpy Haxpy(H), saxpy Saxpy(S), daxpy Daxpy(D), caxpy Caxpy(C), zaxpy Zaxpy(Z))]
    pub fn axpy<const element: ElementType>(
        handle: Context,
        n: i64,
        alpha: Scalar,
        x: Vector,
        y: Vector,
        count: Count,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, n)? else { return Ok(()) };
        add_multiple(&call, n, Types::all(element), alpha, x, y)
    }

    #[rocblas(every "_ex": axpy)]
    #[hipblas(every "Ex": Axpy)]
    fn axpy_ex(
        handle: Context,
        n: i64,
        alpha: Scalar,
        alpha_type: Datatype,
        x: Typed<Vector>,
        y: Typed<Vector>,
        count: Count,
        execution_type: Datatype,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, n)? else { return Ok(()) };
        let supported = AXPY_TYPES.map(|[factor, element, execution]| [factor, element, element, execution]);
        let types = [alpha_type, x.ty, y.ty, execution_type];
        let [factor, element, ..] = choose("alpha_type, x_type, y_type and execution_type", types, &supported)?;
        add_multiple(&call, n, Types::mixed(element, element, factor), alpha, x.operand, y.operand)
    }

    #[both(every: scopy Scopy(S, vector::copy), dcopy Dcopy(D, vector::copy))]
    #[both(every: ccopy Ccopy(C, vector::copy), zcopy Zcopy(Z, vector::copy))]
    #[both(every: sswap Sswap(S, vector::swap), dswap Dswap(D, vector::swap))]
    #[both(every: cswap Cswap(C, vector::swap), zswap Zswap(Z, vector::swap))]
    fn copy_or_swap<const element: ElementType, const operation: Move>(
        handle: Context,
        n: i64,
        x: Vector,
        y: Vector,
        count: Count,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, n)? else { return Ok(()) };
        let batches = [x.of(n).batch(&call, element)?, y.of(n).batch(&call, element)?];
        call.run_each(cycles(n), batches, move |team, [x, y]| operation(team, x, y))
    }
);
