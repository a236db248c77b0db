//! What is to be transformed, and how it lies in memory.

use rukh_ffi::{In, enumeration};
use rukh_math::fourier::Fourier;
use rukh_math::{Tensor, Type};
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

enumeration! {
    /// `hipDataType`: the type of a part, and whether a number is complex.
    pub DataType: (Type, bool) {
        0 => (Type::F32, false),
        1 => (Type::F64, false),
        2 => (Type::F16, false),
        4 => (Type::F32, true),
        5 => (Type::F64, true),
        6 => (Type::F16, true),
    }
}

impl Transform {
    pub fn of(raw: RawType) -> Status<Self> {
        raw.get().ok_or_else(|| refuse!(Value, "type is {:#x}, which is none of its values", raw.0))
    }

    pub fn between(input: DataType, output: DataType, execution: DataType) -> Status<Self> {
        let (ty, is_complex) = input.get().ok_or_else(|| refuse!(Unsupported, "inputType is {}", input.0))?;
        ensure!(execution.get() == Some((ty, true)), Value, "executionType is not complex with the input's precision");
        match output.get() {
            Some((same, true)) if same == ty && is_complex => Ok(Self { form: Form::Complex, ty }),
            Some((same, true)) if same == ty => Ok(Self { form: Form::FromReal, ty }),
            Some((same, false)) if same == ty && is_complex => Ok(Self { form: Form::ToReal, ty }),
            _ => Err(refuse!(Value, "no transform leads from inputType {} to outputType {}", input.0, output.0)),
        }
    }

    /// How many real numbers an element has.
    pub fn parts(self, side: Side) -> usize {
        if matches!((self.form, side), (Form::FromReal, Side::Input) | (Form::ToReal, Side::Output)) { 1 } else { 2 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Input,
    Output,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Input, Self::Output];
}

/// How the elements of one side lie. The axes are the batch's and the transform's, and strides are in elements.
#[derive(Clone, PartialEq, Eq)]
pub struct Layout {
    pub lens: Vec<usize>,
    pub strides: Vec<usize>,
    ty: Type,
    parts: usize,
}

/// With no gaps, but for lines that have room for `line` elements.
fn packed_strides(lens: &[usize], line: usize) -> Vec<usize> {
    let last = lens.len() - 1;
    let stride = |axis| lens[axis + 1..last].iter().fold(line, |stride: usize, &len| stride.saturating_mul(len));
    (0..last).map(stride).chain([1]).collect()
}

impl Layout {
    pub fn element_size(&self) -> usize {
        self.parts * self.ty.size()
    }

    pub fn byte_size(&self) -> Status<usize> {
        let extent = Tensor::extent(&self.lens, &self.strides).ok_or_else(|| refuse!(Size, "the data is too large"))?;
        Ok(extent * self.element_size())
    }

    pub fn packed(&self) -> Self {
        Self { strides: packed_strides(&self.lens, self.lens[self.lens.len() - 1]), ..self.clone() }
    }

    /// It has one more axis, for the parts of a number.
    pub fn operand(&self, queue: &Queue, name: &str, address: Address) -> Status<Operand> {
        let lens = [&self.lens[..], &[self.parts]].concat();
        let strides: Vec<_> = self.strides.iter().map(|stride| stride.saturating_mul(self.parts)).chain([1]).collect();
        queue.operand(name, address, self.ty, &lens, &strides)
    }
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
    pub fn new(lens: &[impl Into<i64> + Copy], transform: Transform, batch: impl Into<i64>) -> Status<Self> {
        let lens = lens.iter().map(|&len| positive("a length", len)).collect::<Status<_>>()?;
        let batch = positive("batch", batch)?;
        Ok(Self { transform, batch, lens, strides: None, single: Default::default(), double: Default::default() })
    }

    pub fn many<I: Into<i64> + Copy>(
        rank: c_int,
        lens: In<I>,
        input: Embedding<I>,
        output: Embedding<I>,
        transform: Transform,
        batch: I,
    ) -> Status<Self> {
        ensure!(input.stored.is_null() == output.stored.is_null(), Value, "only one of inembed and onembed is null");
        let is_negative = rank < 0 || input.is_negative() || output.is_negative();
        ensure!(!is_negative, Value, "the rank, a stride or a distance is negative");
        ensure!((1..=3).contains(&rank), Size, "rank is {rank}, and must be 1, 2 or 3");
        let lens = (0..rank as usize).map(|axis| get("n", lens, axis)).collect::<Status<Vec<_>>>()?;
        ensure!(lens.iter().all(|&len| len.into() >= 0), Value, "a length is negative");
        let mut problem = Self::new(&lens, transform, batch)?;
        if !input.stored.is_null() {
            let strides = |embedding: Embedding<I>| embedding.strides(lens.len(), problem.batch);
            problem.strides = Some([strides(input)?, strides(output)?]);
        }
        Ok(problem)
    }

    pub fn layout(&self, side: Side, is_in_place: bool) -> Layout {
        let parts = self.transform.parts(side);
        let last = self.lens.len();
        let mut lens = [&[self.batch], &self.lens[..]].concat();
        // The transform of a real line is symmetric, so only its first half is stored.
        let half = lens[last] / 2 + 1;
        if self.transform.form != Form::Complex && parts == 2 {
            lens[last] = half;
        }
        // A real line that is transformed in place is padded to the size of its transform.
        let line = if parts == 1 && is_in_place { 2 * half } else { lens[last] };
        let given = self.strides.as_ref().map(|strides| strides[side as usize].clone());
        let strides = given.unwrap_or_else(|| packed_strides(&lens, line));
        Layout { lens, strides, ty: self.transform.ty, parts }
    }
}
