//! Plane rotations: rot and rotm apply one, and rotg and rotmg find one.

use super::cycles;
use crate::arguments::{Count, out_at};
use crate::datatype::{Datatype, choose};
use crate::export::functions;
use crate::operands::{Packed, Scalar, Typed, Vector};
use rukh_ffi::Out;
use rukh_math::blas::rotation::{self, Givens, Parameters, Weighted};
use rukh_math::blas::{Complex64, Field, vector};
use rukh_math::{Team, Tensor};
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{BF, C, Call, D, ElementType, H, S, Spacing, Z};
use rukh_operand::{Status, ensure, get, host_values, put_host_values};

/// How many numbers describe a modified rotation.
const PARAMETERS: usize = 5;

/// `types` are those of the vectors and of the sine.
fn rotate(call: &Call, [element, sine]: [ElementType; 2], n: i64, [x, y]: [Vector; 2], [c, s]: [Scalar; 2]) -> Status {
    let batches = [x.of(n).batch(call, element)?, y.of(n).batch(call, element)?];
    let c = c.factor(call, ElementType::real(sine.ty), false)?;
    let s = s.factor(call, sine, false)?;
    call.run_each(cycles(n), batches, move |team, [x, y]| {
        vector::transform(team, [c.get(), s.get(), -s.get().conj(), c.get()], x, y);
    })
}

fn rotate_by(team: &Team, parameters: &[f64], x: Tensor<'_>, y: Tensor<'_>) {
    if let Some(matrix) = rotation::modified_matrix(std::array::from_fn(|at| parameters[at])) {
        vector::transform(team, matrix.map(Complex64::from), x, y);
    }
}

/// Where a member of a batch lies in the host's memory. A list of pointers lies there too.
#[allow(unsafe_code, reason = "only the handle's pointer mode says that the pointer is the host's")]
fn on_host(numbers: Packed, element: ElementType, index: usize) -> Status<Out<u8>> {
    let Packed(place) = numbers;
    place.require()?;
    // SAFETY: the caller has found the handle in the host's pointer mode, in which C vouches for these pointers.
    unsafe {
        Ok(out_at(match place.spacing {
            Spacing::List => get(place.name, out_at::<u64>(place.address.0).read_only(), index)?,
            Spacing::Stride(stride) => {
                place.address.0.wrapping_add_signed(stride.wrapping_mul((index * element.size()) as i64))
            }
        }))
    }
}

/// A few numbers that lie where the handle's pointer mode says.
#[derive(Clone, Copy)]
struct Numbers {
    place: Packed,
    element: ElementType,
    len: usize,
    is_written: bool,
}

impl Numbers {
    fn one(place: Packed, element: ElementType) -> Self {
        Self { place, element, len: 1, is_written: true }
    }
}

/// Lets `change` work on each member of the batches. It gets their real and imaginary parts.
fn change_numbers<const N: usize>(call: &Call, all: [Numbers; N], change: fn(&mut [Vec<f64>; N])) -> Status {
    all.iter().try_for_each(|numbers| numbers.place.0.require())?;
    if call.uses_device_pointers {
        let batches = all.iter().map(|numbers| numbers.place.of(numbers.len).batch(call, numbers.element));
        let batches = batches.collect::<Status<Vec<_>>>()?.try_into().ok().expect("there is a batch for each");
        let is_written = all.map(|numbers| numbers.is_written);
        return call.run_each::<N>(cycles(100), batches, move |team, tensors| {
            let mut values = tensors.map(|tensor| f64::load(team.simd, &tensor));
            change(&mut values);
            (0..N).filter(|&at| is_written[at]).for_each(|at| f64::store(team.simd, &values[at], &tensors[at]));
        });
    }
    // Earlier work may write them, if they are in pinned memory.
    call.try_to_wait();
    for index in 0..call.count {
        let mut values = [const { Vec::new() }; N];
        for (values, Numbers { place, element, len, .. }) in values.iter_mut().zip(all) {
            let from = on_host(place, element, index)?.read_only();
            *values = host_values(place.0.name, from, element.ty, len * element.parts())?;
        }
        change(&mut values);
        for (values, Numbers { place, element, is_written, .. }) in values.iter().zip(all) {
            if is_written {
                put_host_values(place.0.name, &on_host(place, element, index)?, element.ty, values)?;
            }
        }
    }
    Ok(())
}

fn find_rotation([a, b, c, s]: &mut [Vec<f64>; 4]) {
    let givens = match (&a[..], &b[..]) {
        (&[a_re, a_im], &[b_re, b_im]) => Givens::complex(Complex64::new(a_re, a_im), Complex64::new(b_re, b_im)),
        _ => {
            let (givens, code) = Givens::real(a[0], b[0]);
            b[0] = code;
            givens
        }
    };
    let parts = a.len();
    a.copy_from_slice(&[givens.r.re, givens.r.im][..parts]);
    s.copy_from_slice(&[givens.s.re, givens.s.im][..parts]);
    c[0] = givens.c;
}

fn find_modified_rotation([d1, d2, x1, y1, param]: &mut [Vec<f64>; 5]) {
    let mut vector = Weighted { weights: [d1[0], d2[0]], x: x1[0], y: y1[0] };
    let mut parameters: Parameters = std::array::from_fn(|at| param[at]);
    vector.rotate(&mut parameters);
    param.copy_from_slice(&parameters);
    [d1[0], d2[0]] = vector.weights;
    x1[0] = vector.x;
}

functions!(
    #[both(every: srot Srot(S, S), drot Drot(D, D), crot Crot(C, C), zrot Zrot(Z, Z))]
    #[both(every: csrot Csrot(C, S), zdrot Zdrot(Z, D))]
    fn rot<const element: ElementType, const sine: ElementType>(
        handle: Context,
        n: i64,
        x: Vector,
        y: Vector,
        c: Scalar,
        s: Scalar,
        count: Count,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, n)? else { return Ok(()) };
        rotate(&call, [element, sine], n, [x, y], [c, s])
    }

    #[rocblas(every "_ex": rot)]
    #[hipblas(every "Ex": Rot)]
    fn rot_ex(
        handle: Context,
        n: i64,
        x: Typed<Vector>,
        y: Typed<Vector>,
        c: Scalar,
        s: Scalar,
        cs_type: Datatype,
        count: Count,
        execution_type: Datatype,
    ) -> Status {
        const TYPES: [[ElementType; 4]; 8] =
            [[H, H, H, S], [BF, BF, BF, S], [S; 4], [D; 4], [C; 4], [C, C, S, C], [Z; 4], [Z, Z, D, Z]];
        let Some(call) = count.start_on_vectors(&handle, n)? else { return Ok(()) };
        let types = [x.ty, y.ty, cs_type, execution_type];
        let [element, _, sine, _] = choose("x_type, y_type, cs_type and execution_type", types, &TYPES)?;
        rotate(&call, [element, sine], n, [x.operand, y.operand], [c, s])
    }

    #[both(every: srotm Srotm(S), drotm Drotm(D))]
    fn rotm<const element: ElementType>(
        handle: Context,
        n: i64,
        x: Vector,
        y: Vector,
        param: Packed,
        count: Count,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, n)? else { return Ok(()) };
        param.0.require()?;
        let vectors = || Ok([x.of(n).batch(&call, element)?, y.of(n).batch(&call, element)?]);
        if call.uses_device_pointers {
            let [x, y] = vectors()?;
            let batches = [param.of(PARAMETERS).batch(&call, element)?, x, y];
            return call.run_each(cycles(n), batches, |team, [param, x, y]| {
                rotate_by(team, &f64::load(team.simd, &param), x, y);
            });
        }
        if !count.is_plain {
            vectors()?;
        }
        ensure!(count.is_plain, Unsupported, "a batch needs its parameters in device memory, and that pointer mode");
        let parameters = host_values("param", on_host(param, element, 0)?.read_only(), element.ty, PARAMETERS)?;
        if rotation::modified_matrix(std::array::from_fn(|at| parameters[at])).is_none() {
            return Ok(());
        }
        call.run_each(cycles(n), vectors()?, move |team, [x, y]| rotate_by(team, &parameters, x, y))
    }

    #[both(every: srotg Srotg(S), drotg Drotg(D), crotg Crotg(C), zrotg Zrotg(Z))]
    fn rotg<const element: ElementType>(
        handle: Context,
        first: Packed,
        second: Packed,
        cosine: Packed,
        sine: Packed,
        count: Count,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, 1)? else { return Ok(()) };
        let [a, b, s] = [first, second, sine].map(|place| Numbers::one(place, element));
        change_numbers(&call, [a, b, Numbers::one(cosine, ElementType::real(element.ty)), s], find_rotation)
    }

    #[both(every: srotmg Srotmg(S), drotmg Drotmg(D))]
    fn rotmg<const element: ElementType>(
        handle: Context,
        d1: Packed,
        d2: Packed,
        x1: Packed,
        y1: Packed,
        param: Packed,
        count: Count,
    ) -> Status {
        let Some(call) = count.start_on_vectors(&handle, 1)? else { return Ok(()) };
        let [d1, d2, x1, y1, param] = [d1, d2, x1, y1, param].map(|place| Numbers::one(place, element));
        let all = [d1, d2, x1, Numbers { is_written: false, ..y1 }, Numbers { len: PARAMETERS, ..param }];
        change_numbers(&call, all, find_modified_rotation)
    }
);
