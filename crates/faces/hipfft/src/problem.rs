//! What is to be transformed, and how it lies in memory.

use rukh_ffi::{In, enumeration};
use rukh_math::Type;
use rukh_math::fourier::Fourier;
use rukh_operand::{Operand, Queue, Status, ensure, get, refuse};
use rukh_runtime::Address;
use std::ffi::c_int;
use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Complex,
    FromReal,
    ToReal,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Transform {
    pub form: Form,
    /// That of a real number, or of each part of a complex one.
    pub ty: Type,
}

impl Transform {
    pub const C2C: Self = Self { form: Form::Complex, ty: Type::F32 };
    pub const R2C: Self = Self { form: Form::FromReal, ty: Type::F32 };
    pub const C2R: Self = Self { form: Form::ToReal, ty: Type::F32 };
    pub const Z2Z: Self = Self { form: Form::Complex, ty: Type::F64 };
    pub const D2Z: Self = Self { form: Form::FromReal, ty: Type::F64 };
    pub const Z2D: Self = Self { form: Form::ToReal, ty: Type::F64 };
}

enumeration! {
    /// `hipfftType`.
    pub RawType: Transform {
        0x29 => Transform::C2C,
        0x2a => Transform::R2C,
        0x2c => Transform::C2R,
        0x69 => Transform::Z2Z,
        0x6a => Transform::D2Z,
        0x6c => Transform::Z2D,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Input,
    Output,
}

/// How the input or the output lies in memory, as the program says it.
#[derive(Clone, Copy)]
pub struct Embedding<I> {
    /// The lengths that the array is stored with.
    stored: In<I>,
    /// Between its elements.
    stride: i64,
    /// Between the members of the batch.
    distance: i64,
}

impl<I: Into<i64> + Copy> Embedding<I> {
    pub fn new(stored: In<I>, stride: I, distance: I) -> Self {
        Self { stored, stride: stride.into(), distance: distance.into() }
    }

    fn is_negative(self) -> bool {
        self.stride < 0 || self.distance < 0
    }

    /// In elements, the batch's first.
    fn strides(self, rank: usize, batch: usize) -> Status<Vec<usize>> {
        let mut strides = vec![positive("a stride", self.stride)?];
        for axis in (1..rank).rev() {
            let len = positive("a stored length", get("embed", self.stored, axis)?)?;
            strides.insert(0, strides[0].saturating_mul(len));
        }
        strides.insert(0, if batch > 1 { positive("a distance", self.distance)? } else { 0 });
        Ok(strides)
    }
}

pub struct Problem {
    pub transform: Transform,
    batch: usize,
    pub lens: Vec<usize>,
    /// For each [`Side`], in elements, the batch's first. By default there are no gaps.
    strides: Option<[Vec<usize>; 2]>,
    /// Forward and inverse. Each is made when it first runs.
    pub single: [OnceLock<Fourier<f32>>; 2],
    pub double: [OnceLock<Fourier<f64>>; 2],
}

fn positive(name: &str, value: impl Into<i64>) -> Status<usize> {
    let value = value.into();
    ensure!(value > 0, Size, "{name} is {value}, and must be at least 1");
    Ok(value as usize)
}

impl Problem {
    pub fn new(lens: &[impl Into<i64> + Copy], ty: RawType, batch: impl Into<i64>) -> Status<Self> {
        let transform = ty.get().ok_or_else(|| refuse!(Value, "type is {:#x}, which is none of its values", ty.0))?;
        let lens = lens.iter().map(|&len| positive("a length", len)).collect::<Status<_>>()?;
        let batch = positive("batch", batch)?;
        Ok(Self { transform, batch, lens, strides: None, single: Default::default(), double: Default::default() })
    }

    pub fn many<I: Into<i64> + Copy>(
        rank: c_int,
        lens: In<I>,
        input: Embedding<I>,
        output: Embedding<I>,
        ty: RawType,
        batch: I,
    ) -> Status<Self> {
        ensure!(input.stored.is_null() == output.stored.is_null(), Value, "only one of inembed and onembed is null");
        let is_negative = rank < 0 || input.is_negative() || output.is_negative();
        ensure!(!is_negative, Value, "the rank, a stride or a distance is negative");
        ensure!((1..=3).contains(&rank), Size, "rank is {rank}, and must be 1, 2 or 3");
        let lens = (0..rank as usize).map(|axis| get("n", lens, axis)).collect::<Status<Vec<_>>>()?;
        ensure!(lens.iter().all(|&len| len.into() >= 0), Value, "a length is negative");
        let mut problem = Self::new(&lens, ty, batch)?;
        if !input.stored.is_null() {
            let strides = |embedding: Embedding<I>| embedding.strides(lens.len(), problem.batch);
            problem.strides = Some([strides(input)?, strides(output)?]);
        }
        Ok(problem)
    }

    /// With its strides. Its axes are the batch's, the transform's, and one for the parts of a number.
    pub fn operand(
        &self,
        queue: &Queue,
        side: Side,
        address: Address,
        is_in_place: bool,
    ) -> Status<(Operand, Vec<usize>)> {
        let Transform { form, ty } = self.transform;
        let is_real = matches!((form, side), (Form::FromReal, Side::Input) | (Form::ToReal, Side::Output));
        let parts = if is_real { 1 } else { 2 };
        let last = self.lens.len();
        let mut lens = [&[self.batch], &self.lens[..], &[parts]].concat();
        // The transform of a real line is symmetric, so only its first half is stored.
        let half = lens[last] / 2 + 1;
        if form != Form::Complex && !is_real {
            lens[last] = half;
        }
        // A real line that is transformed in place is padded to the size of its transform.
        let line = if is_real && is_in_place { 2 * half } else { lens[last] };
        let packed = |axis| lens[axis + 1..last].iter().fold(line, |stride: usize, &len| stride.saturating_mul(len));
        let given = self.strides.as_ref().map(|strides| strides[side as usize].clone());
        let strides = given.unwrap_or_else(|| (0..last).map(packed).chain([1]).collect());
        let strides: Vec<_> = strides.into_iter().map(|stride| stride.saturating_mul(parts)).chain([1]).collect();
        let name = if side == Side::Input { "idata" } else { "odata" };
        Ok((queue.operand(name, address, ty, &lens, &strides)?, strides))
    }
}
