//! A routine's arguments: kinds of elements, factors, and results.

use super::batch::{Batch, Members};
use super::context::Call;
use crate::library::{Operand, Queue, Status, choose, ensure, host_values, refuse};
use parking_lot::Mutex;
use rukh_math::blas::{Complex64, Field};
use rukh_math::{Team, Tensor, Type};
use std::ffi::c_int;
use std::sync::Arc;

/// What an element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub ty: Type,
    pub is_complex: bool,
}

/// By the letters in the routines' names.
pub const H: Kind = Kind::real(Type::F16);
pub const BF: Kind = Kind::real(Type::Bf16);
pub const S: Kind = Kind::real(Type::F32);
pub const D: Kind = Kind::real(Type::F64);
pub const C: Kind = Kind { is_complex: true, ..S };
pub const Z: Kind = Kind { is_complex: true, ..D };

impl Kind {
    pub const fn real(ty: Type) -> Self {
        Self { ty, is_complex: false }
    }

    /// From a `rocblas_datatype`.
    pub fn of(name: &str, code: c_int) -> Status<Self> {
        Ok(match code {
            150 => H,
            151 => S,
            152 => D,
            154 => C,
            155 => Z,
            160 => Self::real(Type::I8),
            162 => Self::real(Type::I32),
            168 => BF,
            _ => return Err(refuse!(Unsupported, "{name} is {code}, which is not supported")),
        })
    }

    pub fn parts(self) -> usize {
        1 + usize::from(self.is_complex)
    }

    /// The lengths of `count` packed elements.
    fn lens(self, count: usize) -> Vec<usize> {
        [count, 2][..self.parts()].to_vec()
    }
}

/// A `rocblas_operation`.
#[derive(Clone, Copy, Default)]
pub struct Operation {
    pub transposes: bool,
    pub conjugates: bool,
}

impl Operation {
    pub fn of(name: &str, code: c_int) -> Status<Self> {
        choose(name, code, 111, &[(false, false), (true, false), (true, true)])
            .map(|(transposes, conjugates)| Self { transposes, conjugates })
    }
}

/// A factor, which is read when the work's turn comes if it is in device memory.
#[derive(Clone)]
pub enum Factor {
    Known(Complex64),
    Stored(Kind, Operand),
}

fn number(kind: Kind, parts: &[f64]) -> Complex64 {
    Complex64::new(parts[0], if kind.is_complex { parts[1] } else { 0.0 })
}

impl Factor {
    pub fn get(&self) -> Complex64 {
        match self {
            Self::Known(value) => *value,
            Self::Stored(kind, operand) => number(*kind, &f64::load(Queue::simd(), &operand.tensor())),
        }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Known(Complex64::ZERO))
    }

    pub fn is_one(&self) -> bool {
        matches!(self, Self::Known(Complex64::ONE))
    }
}

impl Call {
    pub fn factor(&self, name: &str, kind: Kind, address: u64) -> Status<Factor> {
        if self.uses_device_pointers {
            return Ok(Factor::Stored(kind, self.queue.packed(name, address, kind.ty, &kind.lens(1))?));
        }
        Ok(Factor::Known(number(kind, &host_values(name, address, kind.ty, kind.parts())?)))
    }

    /// Runs `body` on each member of the batches, with the whole team if they are few.
    pub fn run_each<const N: usize>(
        &self,
        cycles: f64,
        batches: [Batch; N],
        body: impl Fn(&Team, [Tensor<'_>; N]) + Send + Sync + 'static,
    ) -> Status {
        let work = self.for_each_member(batches, move |team, _, members| body(team, members));
        self.queue.try_run(cycles * self.count as f64, work)
    }

    fn for_each_member<const N: usize, Body: Fn(&Team, usize, [Tensor<'_>; N]) + Send + Sync + 'static>(
        &self,
        batches: [Batch; N],
        body: Body,
    ) -> impl Fn(&Team) -> Status + Send + Sync + use<N, Body> {
        let count = self.count;
        move |team| {
            let all = Members::of_all(&batches)?;
            team.share_out(count, |team, index| body(team, index, all.each_ref().map(|members| members.at(index))));
            Ok(())
        }
    }

    /// Writes a number for each member. If they go to the host, it waits for them.
    pub fn run_for_results<const N: usize>(
        &self,
        (kind, address): (Kind, u64),
        cycles: f64,
        batches: [Batch; N],
        body: impl Fn(&Team, [Tensor<'_>; N]) -> Complex64 + Send + Sync + 'static,
    ) -> Status {
        let store = move |to: Tensor<'_>, index: usize, value: Complex64| {
            let parts = [value.re, value.im];
            f64::store(Queue::simd(), &parts[..kind.parts()], &to.narrowed(0, index..index + 1));
        };
        let lens = kind.lens(self.count);
        let cycles = cycles * self.count as f64;
        if self.uses_device_pointers || self.count == 0 {
            let results = self.queue.packed("result", address, kind.ty, &lens)?;
            let work = self.for_each_member(batches, move |team, index, members| {
                store(results.tensor(), index, body(team, members));
            });
            return self.queue.try_run(cycles, work);
        }
        ensure!(address != 0, Pointer, "result is null");
        let values = Arc::new(Mutex::new(vec![Complex64::ZERO; self.count]));
        let shared = values.clone();
        let work = self.for_each_member(batches, move |team, index, members| {
            let value = body(team, members);
            shared.lock()[index] = value;
        });
        self.queue.run_and_wait(cycles, work)?;
        // SAFETY: the program vouches for room for the results there.
        let results =
            unsafe { Tensor::from_raw(address as *mut u8, kind.ty, &lens, &[kind.parts(), 1][..kind.parts()]) };
        values.lock().iter().enumerate().for_each(|(index, &value)| store(results, index, value));
        Ok(())
    }
}
