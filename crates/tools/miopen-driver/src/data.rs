//! Tensors on the host: their values, and the bytes that the device holds for them.

use anyhow::{Context, Result, bail};
use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Single,
    Half,
    Brain,
}

impl Precision {
    pub fn size(self) -> usize {
        if self == Self::Single { 4 } else { 2 }
    }

    /// MIOpen's.
    pub fn tolerance(self) -> f64 {
        match self {
            Self::Single => 1.5e-6,
            Self::Half => 8.2e-3,
            Self::Brain => 6.56e-2,
        }
    }

    pub fn encode(self, value: f32, bytes: &mut [u8]) {
        match self {
            Self::Single => bytes.copy_from_slice(&value.to_ne_bytes()),
            Self::Half => bytes.copy_from_slice(&f16::from_f32(value).to_ne_bytes()),
            Self::Brain => bytes.copy_from_slice(&bf16::from_f32(value).to_ne_bytes()),
        }
    }

    fn decode(self, bytes: &[u8]) -> f32 {
        match self {
            Self::Single => f32::from_ne_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
            Self::Half => f16::from_ne_bytes([bytes[0], bytes[1]]).into(),
            Self::Brain => bf16::from_ne_bytes([bytes[0], bytes[1]]).into(),
        }
    }
}

/// An error, where a plain `vec!` would abort.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).with_context(|| format!("the host has no room for {len} values"))?;
    values.resize(len, value);
    Ok(values)
}

#[derive(Clone)]
pub struct TensorShape {
    pub precision: Precision,
    /// `[n, c, …]`
    pub lens: Vec<usize>,
    pub strides: Vec<usize>,
}

impl TensorShape {
    /// `name` is such as `NHWC`, or empty.
    pub fn new(precision: Precision, lens: &[usize], name: &str) -> Result<Self> {
        let order: Vec<usize> = match (name, lens.len()) {
            ("", _) | ("NCHW", 4) | ("NCDHW", 5) => (0..lens.len()).collect(),
            ("NHWC", 4) => vec![0, 2, 3, 1],
            ("CHWN", 4) => vec![1, 2, 3, 0],
            ("NDHWC", 5) => vec![0, 2, 3, 4, 1],
            _ => bail!("{name:?} is not a layout for {} spatial dimensions", lens.len() - 2),
        };
        let mut strides = vec![0; lens.len()];
        let mut size = 1usize;
        for axis in order.into_iter().rev() {
            strides[axis] = size;
            size = size
                .checked_mul(lens[axis])
                .filter(|&size| size < 1 << 56)
                .with_context(|| format!("a tensor of {lens:?} is too large"))?;
        }
        Ok(Self { precision, lens: lens.to_vec(), strides })
    }

    pub fn count(&self) -> usize {
        self.lens.iter().product()
    }

    pub fn size(&self) -> usize {
        self.count() * self.precision.size()
    }

    /// In the order of `lens`, whatever the layout.
    pub fn values(&self, bytes: &[u8]) -> Result<Vec<f32>> {
        let size = self.precision.size();
        let last = self.lens.len() - 1;
        let mut values = filled(0.0, self.count())?;
        for (row, values) in values.chunks_mut(self.lens[last]).enumerate() {
            let along = |(rest, start): (usize, usize), axis: usize| {
                (rest / self.lens[axis], start + rest % self.lens[axis] * self.strides[axis])
            };
            let start = (0..last).rev().fold((row, 0), along).1;
            for (column, value) in values.iter_mut().enumerate() {
                *value = self.precision.decode(&bytes[(start + column * self.strides[last]) * size..][..size]);
            }
        }
        Ok(values)
    }

    /// Values spread evenly over a range.
    pub fn random(&self, seed: u64, low: f32, high: f32) -> Result<Vec<u8>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = filled(0, self.size())?;
        bytes
            .chunks_exact_mut(self.precision.size())
            .for_each(|bytes| self.precision.encode(low + (high - low) * random.f32(), bytes));
        Ok(bytes)
    }
}
