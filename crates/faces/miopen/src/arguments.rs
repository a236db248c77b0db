//! The factors and lists that many functions take or give.

use rukh_ffi::{In, Out};
use rukh_math::Blend;
use rukh_operand::{Status, at_least, ensure, get, put, refuse};
use std::ffi::c_int;

/// A layer's factors are floats on the host, whatever the tensors hold.
pub fn blend(alpha: In<f32>, beta: In<f32>) -> Status<Blend> {
    Ok(Blend { alpha: get("alpha", alpha, 0)?.into(), beta: get("beta", beta, 0)?.into() })
}

/// `count` integers, each at least `least`.
pub fn list(name: &str, from: In<c_int>, count: usize, least: c_int) -> Status<Vec<usize>> {
    (0..count).map(|at| at_least(&format!("{name}[{at}]"), get(name, from, at)?, least)).collect()
}

pub fn try_each<A, B, const N: usize>(all: [A; N], function: impl FnMut(A) -> Status<B>) -> Status<[B; N]> {
    let mut results = all.into_iter().map(function).collect::<Status<Vec<B>>>()?.into_iter();
    Ok(std::array::from_fn(|_| results.next().expect("each has a result")))
}

/// For a result that C takes as an `int`.
pub fn ints(name: &str, values: &[usize]) -> Status<Vec<c_int>> {
    values
        .iter()
        .map(|&value| value.try_into().map_err(|_| refuse!(Size, "{name} would be {value}, more than an int holds")))
        .collect()
}

/// For results that each have an argument of their own.
pub fn put_each(name: &str, to: &[&Out<c_int>], values: &[usize]) -> Status {
    ensure!(to.len() == values.len(), Value, "{name} has another number of dimensions than this function is for");
    to.iter().zip(ints(name, values)?).try_for_each(|(to, value)| put("a result's pointer", to, value))
}
