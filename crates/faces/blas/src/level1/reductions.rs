//! The routines that make a number of each vector: dot, nrm2, asum, iamax and iamin. An empty vector gives 0.

use super::cycles;
use crate::arguments::{Count, arguments};
use crate::datatype::{Datatype, I32, choose};
use crate::export::functions;
use crate::operands::{Typed, Vector};
use rukh_math::blas::vector::{self, magnitude, norm};
use rukh_math::{Team, Tensor, Type};
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{BF, C, Call, D, ElementType, H, ResultPointer, S, Z};
use rukh_operand::{Status, ensure};

/// Where positions go, which have the function's width.
struct Positions(ResultPointer, ElementType);

arguments! {
    for Positions: |arguments, name| {
        let element = if arguments.function.is_wide { ElementType::real(Type::U64) } else { I32 };
        Ok(Self(ResultPointer::read(arguments, name)?, element))
    };
}

/// `types` are those of the vectors and of the result.
fn inner_product(
    call: &Call,
    [element, result_element]: [ElementType; 2],
    conjugates: bool,
    n: i64,
    [x, y]: [Vector; 2],
    result: ResultPointer,
) -> Status {
    let batches = [x.of(n).batch(call, element)?, y.of(n).batch(call, element)?];
    call.run_for_results(result_element, result, cycles(n), batches, move |team, [x, y]| {
        vector::dot(team, result_element.ty, x, y, conjugates)
    })
}

type Summary = fn(&Team, Tensor<'_>) -> f64;

/// From 1.
fn greatest(team: &Team, x: Tensor<'_>) -> f64 {
    vector::extreme(team, x, true).map_or(0.0, |index| (index + 1) as f64)
}

fn least(team: &Team, x: Tensor<'_>) -> f64 {
    vector::extreme(team, x, false).map_or(0.0, |index| (index + 1) as f64)
}

/// `types` are those of the vector and of the result.
fn summarise(
    handle: &Context,
    summary: Summary,
    [element, result_element]: [ElementType; 2],
    n: i64,
    x: Vector,
    count: Count,
    result: ResultPointer,
) -> Status {
    ensure!(!result.is_null(), Pointer, "result is null");
    let Some(call) = count.start_on_vectors(handle, 1)? else { return Ok(()) };
    // A routine on one vector takes it as empty unless it runs forwards.
    let x = x.of(if x.increment > 0 { n } else { 0 }).batch(&call, element)?;
    call.run_for_results(result_element, result, cycles(n), [x], move |team, [x]| summary(team, x).into())
}

functions!(
    #[both(every: hdot Hdot(H, false), bfdot Bfdot(BF, false), sdot Sdot(S, false), ddot Ddot(D, false))]
    #[both(every: cdotu Cdotu(C, false), zdotu Zdotu(Z, false), cdotc Cdotc(C, true), zdotc Zdotc(Z, true))]
    #[rocblas(templates: internal_sdot(S, false))]
    fn dot<const element: ElementType, const conjugates: bool>(
        handle: Context,
        n: i64,
        x: Vector,
        y: Vector,
        count: Count,
        result: ResultPointer,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, 1)? else { return Ok(()) };
        inner_product(&call, [element; 2], conjugates, n, [x, y], result)
    }

    #[rocblas(every "_ex": dot(false), dotc(true))]
    #[hipblas(every "Ex": Dot(false), Dotc(true))]
    fn dot_ex<const conjugates: bool>(
        handle: Context,
        n: i64,
        x: Typed<Vector>,
        y: Typed<Vector>,
        count: Count,
        result: ResultPointer,
        result_type: Datatype,
        execution_type: Datatype,
    ) -> Status {
        const TYPES: [[ElementType; 4]; 8] =
            [[H; 4], [H, H, H, S], [BF, BF, BF, S], [S; 4], [S, S, D, D], [D; 4], [C; 4], [Z; 4]];
        let Some(call) = count.start_on_vectors(&handle, 1)? else { return Ok(()) };
        let types = [x.ty, y.ty, result_type, execution_type];
        let [element, _, result_element, _] = choose("x_type, y_type, result_type and execution_type", types, &TYPES)?;
        inner_product(&call, [element, result_element], conjugates, n, [x.operand, y.operand], result)
    }

    #[both(every: snrm2 Snrm2(S, norm), dnrm2 Dnrm2(D, norm), scnrm2 Scnrm2(C, norm), dznrm2 Dznrm2(Z, norm))]
    #[both(every: sasum Sasum(S, magnitude), dasum Dasum(D, magnitude))]
    #[both(every: scasum Scasum(C, magnitude), dzasum Dzasum(Z, magnitude))]
    fn measure<const element: ElementType, const summary: Summary>(
        handle: Context,
        n: i64,
        x: Vector,
        count: Count,
        result: ResultPointer,
    ) -> Status {
        summarise(&handle, summary, [element, ElementType::real(element.ty)], n, x, count, result)
    }

    #[rocblas(every "_ex": nrm2)]
    #[hipblas(every "Ex": Nrm2)]
    fn nrm2_ex(
        handle: Context,
        n: i64,
        x: Typed<Vector>,
        count: Count,
        result: ResultPointer,
        result_type: Datatype,
        execution_type: Datatype,
    ) -> Status {
        const TYPES: [[ElementType; 3]; 6] = [[H, H, S], [BF, BF, S], [S; 3], [D; 3], [C, S, S], [Z, D, D]];
        let types = [x.ty, result_type, execution_type];
        let [element, result_element, _] = choose("x_type, result_type and execution_type", types, &TYPES)?;
        summarise(&handle, norm, [element, result_element], n, x.operand, count, result)
    }

    #[both(every: isamax Isamax(S, greatest), idamax Idamax(D, greatest))]
    #[both(every: icamax Icamax(C, greatest), izamax Izamax(Z, greatest))]
    #[both(every: isamin Isamin(S, least), idamin Idamin(D, least), icamin Icamin(C, least), izamin Izamin(Z, least))]
    fn locate<const element: ElementType, const summary: Summary>(
        handle: Context,
        n: i64,
        x: Vector,
        count: Count,
        result: Positions,
    ) -> Status {
        let Positions(result, result_element) = result;
        summarise(&handle, summary, [element, result_element], n, x, count, result)
    }
);
