//! Numbers in the program's own memory, whose type depends on another argument.

use crate::{Queue, Status, refuse};
use rukh_ffi::{In, Out};
use rukh_math::blas::Field;
use rukh_math::{Tensor, Type};

pub fn host_values(name: &str, from: In<u8>, ty: Type, count: usize) -> Status<Vec<f64>> {
    let mut bytes = vec![0; count * ty.size()];
    from.copy_to(&mut bytes).map_err(|_| refuse!(Pointer, "{name} is null"))?;
    Ok(f64::load(Queue::simd(), &view(&mut bytes, ty)))
}

pub fn put_host_values(name: &str, to: &Out<u8>, ty: Type, values: &[f64]) -> Status {
    let mut bytes = vec![0; values.len() * ty.size()];
    f64::store(Queue::simd(), values, &view(&mut bytes, ty));
    crate::put_all(name, to, bytes)
}

#[allow(unsafe_code, reason = "the type of the elements is not known until the call")]
fn view(bytes: &mut [u8], ty: Type) -> Tensor<'_> {
    // SAFETY: the elements lie within the bytes, which the view borrows. One thread copies to or from it.
    unsafe { Tensor::from_raw(bytes.as_mut_ptr(), ty, &[bytes.len() / ty.size()], &[1]) }
}
