//! Test data in any type and layout.

use fastrand::Rng;
use half::{bf16, f16};
use rukh_math::{Element, Tensor, Type};

#[derive(Clone)]
enum Memory {
    F16(Vec<f16>),
    Bf16(Vec<bf16>),
    F32(Vec<f32>),
    F64(Vec<f64>),
}

macro_rules! each {
    ($memory:expr, $values:ident => $body:expr) => {
        match $memory {
            Memory::F16($values) => $body,
            Memory::Bf16($values) => $body,
            Memory::F32($values) => $body,
            Memory::F64($values) => $body,
        }
    };
}

/// Its gaps hold NaN, which would spoil a result if they were read.
#[derive(Clone)]
pub struct Array {
    pub ty: Type,
    pub lens: Vec<usize>,
    strides: Vec<usize>,
    memory: Memory,
}

#[allow(unsafe_code, reason = "a view can be made in no other way")]
fn view<'a, E: Element>(memory: &'a mut [E], lens: &[usize], strides: &[usize]) -> Tensor<'a> {
    assert!(Tensor::extent(lens, strides).is_some_and(|extent| extent <= memory.len()));
    // SAFETY: the extent was just checked. A test runs one operation at a time, on outputs that do not overlap.
    unsafe { Tensor::from_raw(memory.as_mut_ptr().cast(), E::TYPE, lens, strides) }
}

/// With no gaps, and its last axis innermost.
pub fn packed<'a, E: Element>(memory: &'a mut [E], lens: &[usize]) -> Tensor<'a> {
    let strides: Vec<usize> = (0..lens.len()).map(|axis| lens[axis + 1..].iter().product()).collect();
    view(memory, lens, &strides)
}

/// Each index of a box, with the last axis innermost.
pub fn indices(lens: &[usize]) -> impl Iterator<Item = Vec<usize>> + use<> {
    let lens = lens.to_vec();
    (0..lens.iter().product()).map(move |mut flat: usize| {
        let mut index = vec![0; lens.len()];
        for (at, len) in index.iter_mut().zip(&lens).rev() {
            *at = flat % len;
            flat /= len;
        }
        index
    })
}

pub fn flat(lens: &[usize], index: &[usize]) -> usize {
    lens.iter().zip(index).fold(0, |flat, (len, at)| flat * len + at % len)
}

impl Array {
    /// Packed, with its second axis last, or in any order and with gaps.
    pub fn random(random: &mut Rng, ty: Type, lens: &[usize]) -> Self {
        let mut order: Vec<usize> = (0..lens.len()).collect();
        let kind = random.u8(..4);
        match kind {
            0 if lens.len() > 1 => order[1..].rotate_left(1),
            1 => random.shuffle(&mut order),
            _ => {}
        }
        let mut strides = vec![0; lens.len()];
        let mut size = if kind == 1 { random.usize(1..3) } else { 1 };
        for axis in order.into_iter().rev() {
            strides[axis] = size;
            size = size * lens[axis].max(1) + if kind == 1 { random.usize(..3) } else { 0 };
        }
        let memory = match ty {
            Type::F16 => Memory::F16(vec![f16::NAN; size]),
            Type::Bf16 => Memory::Bf16(vec![bf16::NAN; size]),
            Type::F32 => Memory::F32(vec![f32::NAN; size]),
            _ => Memory::F64(vec![f64::NAN; size]),
        };
        let mut array = Self { ty, lens: lens.to_vec(), strides, memory };
        array.fill(|_| random.f64() * 2.0 - 1.0);
        array
    }

    fn places(&self) -> Vec<usize> {
        let along = |places: Vec<usize>, (len, stride): (&usize, &usize)| {
            places.into_iter().flat_map(|place| (0..*len).map(move |at| place + at * stride)).collect()
        };
        self.lens.iter().zip(&self.strides).fold(vec![0], along)
    }

    pub fn fill(&mut self, mut value: impl FnMut(usize) -> f64) {
        for (at, place) in self.places().into_iter().enumerate() {
            each!(&mut self.memory, values => values[place] = Element::from_double(value(at)));
        }
    }

    pub fn values(&self) -> Vec<f64> {
        self.places().into_iter().map(|place| each!(&self.memory, values => values[place].to_double())).collect()
    }

    pub fn tensor(&mut self) -> Tensor<'_> {
        each!(&mut self.memory, values => view(values, &self.lens, &self.strides))
    }

    /// By MIOpenDriver's measure and tolerances, times `slack`. Also no one value may be far off, nor a gap written.
    /// Infinities and NaNs must be exactly where they are expected.
    #[track_caller]
    pub fn assert_close(&self, expected: &[f64], slack: f64, what: &dyn std::fmt::Debug) {
        let tolerance = slack
            * match self.ty {
                Type::F16 => 1e-3,
                Type::Bf16 => 8e-3,
                Type::F32 => 1.5e-6,
                _ => 1e-14,
            };
        let all = self.values();
        assert_eq!(all.len(), expected.len());
        let (finite, others): (Vec<_>, Vec<_>) = all.iter().zip(expected).partition(|(_, want)| want.is_finite());
        for (value, want) in others {
            assert!(value == want || value.is_nan() && want.is_nan(), "{value} is not {want} in {what:?}");
        }
        let (values, expected): (Vec<f64>, Vec<f64>) = finite.into_iter().unzip();
        let scale = expected.iter().fold(0.25, |scale: f64, value| scale.max(value.abs()));
        let errors = || values.iter().zip(&expected).map(|(value, expected)| (value - expected).abs() / scale);
        let mean = (errors().map(|error| error * error).sum::<f64>() / values.len().max(1) as f64).sqrt();
        assert!(mean <= tolerance && errors().all(|error| error <= 20.0 * tolerance), "error {mean:e} in {what:?}");
        let written = each!(&self.memory, values => values.iter().filter(|value| !value.is_nan()).count());
        assert_eq!(written, all.iter().filter(|value| !value.is_nan()).count(), "a gap was written in {what:?}");
    }
}

pub fn any_type(random: &mut Rng) -> Type {
    [Type::F32, Type::F32, Type::F16, Type::Bf16][random.usize(..4)]
}

/// Small more often than large.
pub fn up_to(random: &mut Rng, most: usize) -> usize {
    (most as f64 + 1.0).powf(random.f64()) as usize
}
