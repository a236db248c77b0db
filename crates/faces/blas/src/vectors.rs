//! The routines on vectors. As in BLAS, a length below 1 is no error, and means nothing to do.

use crate::routine::routine;
use Summary::{Greatest, Least, Magnitude, Norm};
use rukh_math::blas::Complex64;
use rukh_math::blas::vector::{self, Term};
use rukh_math::{Tensor, Type};
use rukh_operand::blas::{
    BF, Batch, C, Call, D, DataType, ElementType, FactorPointer, H, MemberShape, ResultPointer, S, Spacing, Z,
};
use rukh_operand::{Status, ensure, in_field};
use rukh_runtime::Address;
use std::ffi::c_int;

/// For one element.
pub const CYCLES: f64 = 3.0;

/// A vector as the program gives it.
#[derive(Clone, Copy)]
struct Vector {
    element: ElementType,
    address: Address,
    increment: c_int,
    spacing: Spacing,
}

impl Vector {
    fn new(element: ElementType, address: Address, increment: c_int, spacing: Spacing) -> Self {
        Self { element, address, increment, spacing }
    }

    fn batch(self, call: &Call, name: &'static str, n: c_int) -> Status<Batch> {
        let shape = MemberShape::vector(name, n.max(0) as usize, self.increment);
        call.batch(shape, self.element, self.address, self.spacing)
    }
}

fn cycles(n: c_int) -> f64 {
    CYCLES * f64::from(n.max(0))
}

fn term(factor: Complex64, tensor: Tensor<'_>) -> Term<'_> {
    Term { factor, tensor, is_conjugated: false }
}

/// For the `_ex` forms. Sums are in doubles, whatever `execution_type` asks for.
fn element_types<const N: usize>(codes: [(&str, DataType); N], execution_type: DataType) -> Status<[ElementType; N]> {
    let execution = ElementType::of("execution_type", execution_type)?;
    let mut elements = [execution; N];
    for (element, (name, code)) in elements.iter_mut().zip(codes) {
        *element = ElementType::of(name, code)?;
        let is_float = !matches!(element.ty, Type::I8 | Type::I32);
        ensure!(
            is_float && (execution.is_complex || !element.is_complex),
            Unsupported,
            "{name} {} does not go with execution_type {}",
            code.0,
            execution_type.0
        );
    }
    Ok(elements)
}

fn same_field(x: ElementType, y: ElementType) -> Status {
    ensure!(x.is_complex == y.is_complex, Unsupported, "only one of x_type and y_type is complex");
    Ok(())
}

fn scal(call: &Call, n: c_int, alpha_element: ElementType, alpha: FactorPointer, x: Vector) -> Status {
    if n <= 0 || x.increment <= 0 || call.count == 0 {
        return Ok(());
    }
    let alpha = call.factor("alpha", alpha_element, alpha)?;
    // A real factor scales each part alone. As a complex one, its 0 would make a NaN of an infinite part.
    let field = ElementType { is_complex: alpha_element.is_complex && x.element.is_complex, ..x.element };
    call.run_each(cycles(n), [x.batch(call, "x", n)?], move |team, [x]| {
        let alpha = alpha.get();
        if alpha != Complex64::ONE {
            in_field!(field, vector::scale(team, alpha, x));
        }
    })
}

routine! {
    [
        "sscal" => [S, S], "dscal" => [D, D], "cscal" => [C, C], "zscal" => [Z, Z], "csscal" => [S, C],
        "zdscal" => [D, Z],
    ]
    |call, elements: [ElementType; 2]|
    (n: c_int, alpha: FactorPointer, x: Address, incx: c_int => spacing)
    {
        let [alpha_element, x_element] = elements;
        scal(call, n, alpha_element, alpha, Vector::new(x_element, x, incx, spacing))
    }
}

routine! {
    ["scal" "_ex" => ()]
    |call, _only: ()|
    (n: c_int, alpha: FactorPointer, alpha_type: DataType, x: Address, x_type: DataType, incx: c_int => spacing)
    then (execution_type: DataType)
    {
        let [alpha_element, element] = element_types([("alpha_type", alpha_type), ("x_type", x_type)], execution_type)?;
        let x = Vector::new(element, x, incx, spacing);
        scal(call, n, alpha_element, alpha, x)
    }
}

fn axpy(call: &Call, n: c_int, alpha_element: ElementType, alpha: FactorPointer, x: Vector, y: Vector) -> Status {
    same_field(x.element, y.element)?;
    if n <= 0 || call.count == 0 {
        return Ok(());
    }
    let alpha = call.factor("alpha", alpha_element, alpha)?;
    if alpha.is_zero() {
        return Ok(());
    }
    let Vector { element, address, increment, spacing } = x;
    let x = call.scaled_batch(&alpha, MemberShape::vector("x", n as usize, increment), element, address, spacing)?;
    call.run_each(cycles(n), [x, y.batch(call, "y", n)?], move |team, [x, y]| {
        in_field!(element, vector::combine(team, &[term(alpha.get(), x), term(Complex64::ONE, y)], y));
    })
}

routine! {
    ["haxpy" => H, "saxpy" => S, "daxpy" => D, "caxpy" => C, "zaxpy" => Z]
    |call, element: ElementType|
    (n: c_int, alpha: FactorPointer, x: Address, incx: c_int => x_spacing, y: Address, incy: c_int => y_spacing)
    {
        let x = Vector::new(element, x, incx, x_spacing);
        let y = Vector::new(element, y, incy, y_spacing);
        axpy(call, n, element, alpha, x, y)
    }
}

routine! {
    ["axpy" "_ex" => ()]
    |call, _only: ()|
    (
        n: c_int, alpha: FactorPointer, alpha_type: DataType, x: Address, x_type: DataType, incx: c_int => x_spacing,
        y: Address, y_type: DataType, incy: c_int => y_spacing,
    )
    then (execution_type: DataType)
    {
        let types = [("alpha_type", alpha_type), ("x_type", x_type), ("y_type", y_type)];
        let [alpha_element, x_element, y_element] = element_types(types, execution_type)?;
        let x = Vector::new(x_element, x, incx, x_spacing);
        let y = Vector::new(y_element, y, incy, y_spacing);
        axpy(call, n, alpha_element, alpha, x, y)
    }
}

routine! {
    ["scopy" => S, "dcopy" => D, "ccopy" => C, "zcopy" => Z]
    |call, element: ElementType|
    (n: c_int, x: Address, incx: c_int => x_spacing, y: Address, incy: c_int => y_spacing)
    {
        let x = Vector::new(element, x, incx, x_spacing).batch(call, "x", n)?;
        let y = Vector::new(element, y, incy, y_spacing).batch(call, "y", n)?;
        call.run_each(cycles(n), [x, y], move |team, [x, y]| {
            in_field!(element, vector::combine(team, &[term(Complex64::ONE, x)], y));
        })
    }
}

routine! {
    ["sswap" => S, "dswap" => D, "cswap" => C, "zswap" => Z]
    |call, element: ElementType|
    (n: c_int, x: Address, incx: c_int => x_spacing, y: Address, incy: c_int => y_spacing)
    {
        let x = Vector::new(element, x, incx, x_spacing).batch(call, "x", n)?;
        let y = Vector::new(element, y, incy, y_spacing).batch(call, "y", n)?;
        call.run_each(cycles(n), [x, y], move |team, [x, y]| in_field!(element, vector::swap(team, x, y)))
    }
}

fn dot(
    call: &Call,
    n: c_int,
    x: Vector,
    y: Vector,
    conjugates: bool,
    (result_element, result): (ElementType, ResultPointer),
) -> Status {
    same_field(x.element, y.element)?;
    let element = x.element;
    let batches = [x.batch(call, "x", n)?, y.batch(call, "y", n)?];
    call.run_for_results(result_element, result, cycles(n), batches, move |team, [x, y]| {
        in_field!(element, vector::dot(team, x, y, conjugates))
    })
}

routine! {
    [
        "hdot" => (H, false), "bfdot" => (BF, false), "sdot" => (S, false), "ddot" => (D, false),
        "cdotu" => (C, false), "zdotu" => (Z, false), "cdotc" => (C, true), "zdotc" => (Z, true),
    ]
    |call, variant: (ElementType, bool)|
    (n: c_int, x: Address, incx: c_int => x_spacing, y: Address, incy: c_int => y_spacing)
    then (result: ResultPointer)
    {
        let (element, conjugates) = variant;
        let x = Vector::new(element, x, incx, x_spacing);
        let y = Vector::new(element, y, incy, y_spacing);
        dot(call, n, x, y, conjugates, (element, result))
    }
}

routine! {
    ["dot" "_ex" => false, "dotc" "_ex" => true]
    |call, conjugates: bool|
    (
        n: c_int, x: Address, x_type: DataType, incx: c_int => x_spacing, y: Address, y_type: DataType,
        incy: c_int => y_spacing,
    )
    then (result: ResultPointer, result_type: DataType, execution_type: DataType)
    {
        let types = [("x_type", x_type), ("y_type", y_type), ("result_type", result_type)];
        let [x_element, y_element, result_element] = element_types(types, execution_type)?;
        let x = Vector::new(x_element, x, incx, x_spacing);
        let y = Vector::new(y_element, y, incy, y_spacing);
        dot(call, n, x, y, conjugates, (result_element, result))
    }
}

/// What a routine makes of one vector.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Summary {
    Norm,
    Magnitude,
    /// The position, from 1, of the greatest element.
    Greatest,
    Least,
}

fn summarise(
    call: &Call,
    summary: Summary,
    n: c_int,
    x: Vector,
    (result_element, result): (ElementType, ResultPointer),
) -> Status {
    let element = x.element;
    // A routine on one vector takes it as empty unless it runs forwards.
    let x = x.batch(call, "x", if x.increment > 0 { n } else { 0 })?;
    call.run_for_results(result_element, result, cycles(n), [x], move |team, [x]| {
        Complex64::from(match summary {
            Norm => in_field!(element, vector::norm(team, x)),
            Magnitude => in_field!(element, vector::magnitude(team, x)),
            Greatest | Least => {
                let index = in_field!(element, vector::extreme(team, x, summary == Greatest));
                index.map_or(0.0, |index| (index + 1) as f64)
            }
        })
    })
}

routine! {
    [
        "snrm2" => (S, Norm), "dnrm2" => (D, Norm), "scnrm2" => (C, Norm), "dznrm2" => (Z, Norm),
        "sasum" => (S, Magnitude), "dasum" => (D, Magnitude), "scasum" => (C, Magnitude), "dzasum" => (Z, Magnitude),
        "isamax" => (S, Greatest), "idamax" => (D, Greatest), "icamax" => (C, Greatest), "izamax" => (Z, Greatest),
        "isamin" => (S, Least), "idamin" => (D, Least), "icamin" => (C, Least), "izamin" => (Z, Least),
    ]
    |call, variant: (ElementType, Summary)|
    (n: c_int, x: Address, incx: c_int => spacing)
    then (result: ResultPointer)
    {
        let (element, summary) = variant;
        let result_type = if matches!(summary, Greatest | Least) { Type::I32 } else { element.ty };
        let x = Vector::new(element, x, incx, spacing);
        summarise(call, summary, n, x, (ElementType::real(result_type), result))
    }
}

routine! {
    ["nrm2" "_ex" => ()]
    |call, _only: ()|
    (n: c_int, x: Address, x_type: DataType, incx: c_int => spacing)
    then (result: ResultPointer, result_type: DataType, execution_type: DataType)
    {
        let [result_element] = element_types([("result_type", result_type)], execution_type)?;
        let x = Vector::new(ElementType::of("x_type", x_type)?, x, incx, spacing);
        summarise(call, Norm, n, x, (result_element, result))
    }
}
