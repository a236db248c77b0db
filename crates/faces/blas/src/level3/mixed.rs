//! The products whose types are arguments: gemm_ex and its relatives.
//!
//! rocBLAS has many kernels for a product, which it calls solutions. rukh has one, and every index stands for it.

use super::gemm::Product;
use crate::arguments::{Count, Stride, arguments, choice};
use crate::context::PACKED_INT8;
use crate::datatype::{Datatype, I8, I32, choose};
use crate::export::functions;
use crate::operands::{Matrix, Place, Scalar, Shaped, Typed};
use crate::update::Types;
use rukh_ffi::Out;
use rukh_math::blas::matrix::Semiring;
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{BF, C, D, ElementType, H, MemberShape, Operation, S, Z};
use rukh_operand::{Status, ensure, get, put, refuse};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

/// Of `rocblas_gemm_flags`. Until ROCm 6, 8-bit matrices could be packed by fours.
const PACKED_BY_FOURS: u32 = 1;
/// The program only asks whether its solution fits.
const CHECK_SOLUTION_INDEX: u32 = 8;
const ONLY_SOLUTION: c_int = 1;

/// `types` are those of `a`, `b`, `c`, `d` and the sums.
fn product_types(types: [Datatype; 5], flags: u32) -> Status<Types> {
    const SUPPORTED: [[ElementType; 5]; 10] = [
        [H; 5],
        [H, H, H, H, S],
        [H, H, S, S, S],
        [BF, BF, BF, BF, S],
        [BF, BF, S, S, S],
        [S; 5],
        [D; 5],
        [C; 5],
        [Z; 5],
        [I8, I8, I32, I32, I32],
    ];
    let [input, _, output, _, sums] = choose("a_type, b_type, c_type, d_type and compute_type", types, &SUPPORTED)?;
    ensure!(input != I8 || flags & PACKED_BY_FOURS == 0, Unsupported, "8-bit matrices that are packed by fours");
    Ok(Types::mixed(input, output, sums))
}

pub fn require_same_layout(c: Matrix, d: Matrix) -> Status {
    ensure!(!c.starts_like(d) || c.leading == d.leading, Size, "C is D, but ldc is not ldd");
    Ok(())
}

/// With no list, `size` gets the number of solutions. Otherwise it says how many the list has room for.
fn list_solutions(list: Out<c_int>, size: Out<c_int>) -> Status {
    if list.is_null() {
        return put("list_size", &size, 1);
    }
    if get("list_size", size.read_only(), 0)? > 0 { put("list_array", &list, ONLY_SOLUTION) } else { Ok(()) }
}

/// hipBLAS's `hipblasGemmAlgo_t`, which has one value.
struct Algorithm;

/// hipBLAS's `hipblasGemmFlags_t`, which only the functions `WithFlags` have. It takes one flag at a time.
struct Flags(u32);

/// `hipblasComputeType_t`, or before ROCm 7 a datatype.
struct ComputeType(Datatype);

/// A matrix of `gemm_ext2`, with a stride for its rows and one for its columns.
struct Strided {
    place: Place,
    ty: Datatype,
    strides: [i64; 2],
}

arguments! {
    for Algorithm: |arguments, name| choice(arguments, name, None, |raw| (raw == 160).then_some(Self));
    for Flags: |arguments, name| match arguments.function.name.contains("WithFlags") {
        true => choice(arguments, name, None, |raw| matches!(raw, 0 | 2 | 4 | 8 | 16).then_some(Self(raw as u32))),
        false => Ok(Self(0)),
    };
    for ComputeType: |arguments, name| {
        let datatype = Datatype::read_any(arguments, name);
        let element = match datatype.raw {
            0 => Some(H),
            2 => Some(S),
            7 => Some(D),
            9 => Some(I32),
            150.. => datatype.element,
            _ => None,
        };
        Ok(Self(Datatype { element, ..datatype }))
    };
    for Strided: |arguments, name| {
        let place = Place::single(name, Address::read(arguments, name)?);
        let ty = Datatype::read(arguments, "type")?;
        let strides = [Stride::read(arguments, "row_stride")?.0, Stride::read(arguments, "col_stride")?.0];
        Ok(Self { place, ty, strides })
    };
}

impl ComputeType {
    /// `hipblasComputeType_t` names only a precision, so the sums are complex if the inputs are.
    fn for_inputs(self, input: Datatype) -> Datatype {
        let is_complex = input.element.is_some_and(|element| element.is_complex);
        Datatype { element: self.0.element.map(|element| ElementType { is_complex, ..element }), ..self.0 }
    }
}

impl Strided {
    fn of(&self, lens: [usize; 2]) -> Status<Shaped> {
        let name = self.place.name;
        ensure!(self.strides.iter().all(|&stride| stride >= 0), Size, "a stride of {name} is negative");
        Ok(self.place.with(MemberShape::strided(name, lens, self.strides)))
    }
}

functions!(
    #[rocblas(every "_ex": gemm)]
    fn gemm_ex(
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
        compute_type: Datatype,
        _algo: c_int,
        _solution_index: c_int,
        flags: u32,
    ) -> Status {
        let product = Product::new([trans_a, trans_b], [m, n, k], [alpha, beta], [a.operand, b.operand, c.operand])?;
        let product = product.written_to(c.operand, d.operand)?;
        let Some(call) = product.start(&handle, count)? else { return Ok(()) };
        d.operand.place.require()?;
        require_same_layout(c.operand, d.operand)?;
        let is_retyped = c.operand.starts_like(d.operand) && c.ty.raw != d.ty.raw;
        ensure!(!is_retyped, Value, "C is D, but c_type is not d_type");
        let types = product_types([a.ty, b.ty, c.ty, d.ty, compute_type], flags)?;
        if flags & CHECK_SOLUTION_INDEX == 0 { product.run(&handle, &call, types) } else { Ok(()) }
    }

    #[hipblas(every "Ex": Gemm)]
    #[hipblas(every "ExWithFlags": Gemm)]
    fn hipblas_gemm_ex(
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
        count: Count,
        compute_type: ComputeType,
        _algo: Algorithm,
        flags: Flags,
    ) -> Status {
        let compute_type = compute_type.for_inputs(a.ty);
        let Flags(flags) = flags;
        let layout = if handle.int8_layout == PACKED_INT8 { PACKED_BY_FOURS } else { 0 };
        product_types([a.ty, b.ty, c.ty, c.ty, compute_type], layout)?;
        gemm_ex(handle, trans_a, trans_b, m, n, k, alpha, a, b, beta, c, c, count, compute_type, 0, 0, flags)
    }

    #[rocblas(narrow "_ex_get_solutions": gemm)]
    fn get_solutions(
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
        compute_type: Datatype,
        algo: c_int,
        flags: u32,
        list_array: Out<c_int>,
        list_size: Out<c_int>,
    ) -> Status {
        let flags = flags | CHECK_SOLUTION_INDEX;
        gemm_ex(handle, trans_a, trans_b, m, n, k, alpha, a, b, beta, c, d, count, compute_type, algo, 0, flags)?;
        list_solutions(list_array, list_size)
    }

    #[rocblas(single "_ex_get_solutions_by_type": gemm, gemm_batched)]
    fn get_solutions_by_type(
        handle: Handle,
        input_type: Datatype,
        output_type: Datatype,
        compute_type: Datatype,
        flags: u32,
        list_array: Out<c_int>,
        list_size: Out<c_int>,
    ) -> Status {
        rukh_operand::blas::context::find(handle)?;
        product_types([input_type, input_type, output_type, output_type, compute_type], flags)?;
        list_solutions(list_array, list_size)
    }

    #[rocblas(single: gemm_ext2)]
    fn gemm_ext2(
        handle: Context,
        m: usize,
        n: usize,
        k: usize,
        alpha: Scalar,
        a: Strided,
        b: Strided,
        beta: Scalar,
        c: Strided,
        d: Strided,
        count: Count,
        compute_type: Datatype,
        _algo: c_int,
        _solution_index: c_int,
        flags: u32,
    ) -> Status {
        let is_in_place = (c.place.address, c.strides) == (d.place.address, d.strides);
        let product = Product {
            lens: [m, n, k],
            conjugates: [false; 2],
            factors: [alpha, beta],
            inputs: [a.of([m, k])?, b.of([k, n])?],
            output: d.of([m, n])?,
            old: (!is_in_place).then_some(c.of([m, n])?),
            triangle: None,
        };
        let Some(call) = product.start(&handle, count)? else { return Ok(()) };
        product.run(&handle, &call, product_types([a.ty, b.ty, c.ty, d.ty, compute_type], flags)?)
    }

    #[rocblas(single: geam_ex)]
    fn geam_ex(
        handle: Context,
        trans_a: Operation,
        trans_b: Operation,
        m: Status<usize>,
        n: Status<usize>,
        k: Status<usize>,
        alpha: Scalar,
        a: Typed<Matrix>,
        b: Typed<Matrix>,
        beta: Scalar,
        c: Typed<Matrix>,
        d: Typed<Matrix>,
        count: Count,
        compute_type: Datatype,
        geam_ex_op: c_int,
    ) -> Status {
        ensure!(!trans_a.conjugates && !trans_b.conjugates, Value, "trans_a or trans_b conjugates");
        let lens = [m?, n?, k?];
        let product = Product::new([trans_a, trans_b], lens, [alpha, beta], [a.operand, b.operand, c.operand])?;
        let product = product.written_to(c.operand, d.operand)?;
        require_same_layout(c.operand, d.operand)?;
        let Some(call) = product.start(&handle, count)? else { return Ok(()) };
        d.operand.place.require()?;
        let types = [a.ty, b.ty, c.ty, d.ty, compute_type];
        let [element, ..] =
            choose("a_type, b_type, c_type, d_type and compute_type", types, &[[H; 5], [S; 5], [D; 5]])?;
        let semiring = match geam_ex_op {
            0 => Semiring::MinPlus,
            1 => Semiring::PlusMin,
            _ => return Err(refuse!(Unsupported, "geam_ex_op is {geam_ex_op}, which is none of its values")),
        };
        let (update, _) = product.update(Types::all(element));
        // With `alpha` at 0 and `beta` at 1, a minimum can still change D. An update that copies C is never skipped.
        let old = c.operand.of([lens[0], lens[1]])?;
        update.run_from(&call, Some(old), move |work| {
            work.each(|team, [a, b], d| semiring.multiply(team, work.factors().map(|factor| factor.re), [a, b, d]));
        })
    }
);
