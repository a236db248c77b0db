//! A routine's arguments: batches of matrices and vectors, factors, and results.

use super::context::Call;
use crate::library::{Operand, Queue, Status, choose, ensure, refuse};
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

/// How a batch's members are found.
#[derive(Clone, Copy)]
pub enum Spacing {
    /// So many elements apart.
    Stride(i64),
    /// By a list of pointers in device memory.
    List,
}

/// The lengths and the strides, in elements, of each member. A negative stride starts at the far end.
pub struct Layout {
    name: &'static str,
    lens: Vec<usize>,
    strides: Vec<i64>,
}

impl Layout {
    pub fn vector(name: &'static str, len: usize, increment: c_int) -> Self {
        Self { name, lens: vec![len], strides: vec![increment.into()] }
    }

    /// `lens` are those after the operation.
    pub fn matrix(name: &'static str, lens: [usize; 2], leading: c_int, operation: Operation) -> Status<Self> {
        let rows = lens[usize::from(operation.transposes)];
        ensure!(
            i64::from(leading) >= rows as i64,
            Size,
            "ld{} is {leading}, and {name} has {rows} rows",
            name.to_lowercase()
        );
        Ok(Self {
            name,
            lens: lens.into(),
            strides: if operation.transposes { vec![leading.into(), 1] } else { vec![1, leading.into()] },
        })
    }

    /// With no elements along an axis, so that its pointer is not looked at.
    pub fn unread(mut self, is_unread: bool, axis: usize) -> Self {
        self.lens[axis] *= usize::from(!is_unread);
        self
    }
}

#[derive(Clone)]
pub struct Batch {
    /// One for each member, or one for all. The first axis is along the batch.
    operands: Vec<Operand>,
    reversed: Vec<usize>,
}

impl Batch {
    pub fn at(&self, index: usize) -> Tensor<'_> {
        let (operand, index) = if self.operands.len() == 1 { (0, index) } else { (index, 0) };
        self.reversed.iter().fold(self.operands[operand].tensor(), |tensor, &axis| tensor.reversed(axis)).at(0, index)
    }
}

/// A factor, which is read when the work's turn comes if it is in device memory.
#[derive(Clone)]
pub enum Factor {
    Known(Complex64),
    Stored(Kind, Operand),
}

fn first_of(kind: Kind, tensor: &Tensor<'_>) -> Complex64 {
    if kind.is_complex { Complex64::load(Queue::simd(), tensor)[0] } else { f64::load(Queue::simd(), tensor)[0].into() }
}

impl Factor {
    pub fn get(&self) -> Complex64 {
        match self {
            Self::Known(value) => *value,
            Self::Stored(kind, operand) => first_of(*kind, &operand.tensor()),
        }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Known(Complex64::ZERO))
    }
}

impl Call {
    pub fn batch(&self, layout: Layout, kind: Kind, mut address: u64, spacing: Spacing) -> Status<Batch> {
        let Layout { name, lens, strides } = layout;
        let (count, stride) = match spacing {
            Spacing::Stride(stride) => (self.count, stride),
            Spacing::List if lens.contains(&0) => (self.count, 0),
            Spacing::List => (1, 0),
        };
        if stride < 0 {
            // Unlike a vector's, this pointer is to the first member.
            address = address.wrapping_add_signed(
                stride.wrapping_mul((count.max(1) - 1) as i64 * (kind.parts() * kind.ty.size()) as i64),
            );
        }
        let signed = [&[stride], &strides[..]].concat();
        let reversed = (0..signed.len()).filter(|&axis| signed[axis] < 0).collect();
        let strides = signed.iter().map(|stride| (stride.unsigned_abs() as usize).saturating_mul(kind.parts()));
        let strides: Vec<usize> = strides.chain(kind.is_complex.then_some(1)).collect();
        let all_lens = [&[count], &lens[..], &kind.lens(0)[1..]].concat();
        let operand = |name: &str, address| self.queue.operand(name, address, kind.ty, &all_lens, &strides);

        let operands = if matches!(spacing, Spacing::Stride(_)) || lens.contains(&0) || self.count == 0 {
            vec![if self.count == 0 {
                self.queue.operand(name, 0, kind.ty, &[0], &[0])?
            } else {
                operand(name, address)?
            }]
        } else {
            let list = self.queue.memory(name, address, 8 * self.count)?;
            // Work in the stream may yet write the list, and a bad pointer in it has to be refused now.
            if !self.queue.is_capturing() {
                self.queue.wait()?;
            }
            let member = |index: usize| {
                let mut pointer = [0; 8];
                list.read(8 * index, &mut pointer);
                operand(&format!("{name}[{index}]"), u64::from_ne_bytes(pointer))
            };
            (0..self.count).map(member).collect::<Status<_>>()?
        };
        Ok(Batch { operands, reversed })
    }

    pub fn factor(&self, name: &str, kind: Kind, address: u64) -> Status<Factor> {
        if self.uses_device_pointers {
            return Ok(Factor::Stored(kind, self.queue.packed(name, address, kind.ty, &kind.lens(1))?));
        }
        ensure!(address != 0, Pointer, "{name} is null");
        // SAFETY: the program vouches for a value of this kind there.
        Ok(Factor::Known(first_of(kind, &unsafe {
            Tensor::from_raw(address as *mut u8, kind.ty, &kind.lens(1), &[2, 1][..kind.parts()])
        })))
    }

    /// Runs `body` on each member, with the whole team if they are few.
    pub fn run_each(&self, cycles: f64, body: impl Fn(&Team, usize) + Send + Sync + 'static) -> Status {
        let count = self.count;
        self.queue.run(cycles * count as f64, move |team| team.share_out(count, &body))
    }

    /// Writes a number for each member. If they go to the host, it waits for them.
    pub fn run_for_results(
        &self,
        kind: Kind,
        address: u64,
        cycles: f64,
        body: impl Fn(&Team, usize) -> Complex64 + Send + Sync + 'static,
    ) -> Status {
        let store = move |to: Tensor<'_>, index: usize, value: Complex64| {
            let to = to.narrowed(0, index..index + 1);
            if kind.is_complex {
                Field::store(Queue::simd(), &[value], &to)
            } else {
                Field::store(Queue::simd(), &[value.re], &to)
            }
        };
        let lens = kind.lens(self.count);
        if self.uses_device_pointers || self.count == 0 {
            let results = self.queue.packed("result", address, kind.ty, &lens)?;
            return self.run_each(cycles, move |team, index| store(results.tensor(), index, body(team, index)));
        }
        ensure!(address != 0, Pointer, "result is null");
        let values = Arc::new(Mutex::new(vec![Complex64::ZERO; self.count]));
        let shared = values.clone();
        self.run_each(cycles, move |team, index| {
            let value = body(team, index);
            shared.lock()[index] = value;
        })?;
        self.queue.wait()?;
        // SAFETY: the program vouches for room for the results there.
        let results =
            unsafe { Tensor::from_raw(address as *mut u8, kind.ty, &lens, &[kind.parts(), 1][..kind.parts()]) };
        values.lock().iter().enumerate().for_each(|(index, &value)| store(results, index, value));
        Ok(())
    }
}
