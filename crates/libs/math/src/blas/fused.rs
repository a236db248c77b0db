//! A matrix product with the element-wise steps that follow it in a network.
//!
//! With `z = alpha × scales × (a × b) + beta × c + bias`, the result is `d = scale × activation(z)`. A tile's sums go
//! through all steps while they are in the cache, and are rounded once.

use super::{Gemm, Matrices};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::{Tiles, even_part};
use rukh_tensor::with_element;
use rukh_tensor::{Blend, Element, OwnMemory, Real, Simd, Team, Tensor, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FusedActivation {
    None,
    Relu,
    /// In its form with `tanh`.
    Gelu,
    /// `z` times the slope of GELU at the saved values.
    GeluGradient,
    Swish,
    Sigmoid,
    Clamp {
        least: f32,
        most: f32,
    },
}

/// A factor of the product.
#[derive(Clone, Copy)]
pub struct FusedInput<'a> {
    /// A matrix, or one with each axis cut in two, which may then be larger than it has to be.
    pub matrix: Tensor<'a>,
    /// The type that its elements are rounded to first.
    pub rounding: Option<Type>,
}

/// Matrices are `[m, k]`, `[k, n]` or `[m, n]`. Vectors have an element for each row, unless they say otherwise.
pub struct Fused<'a> {
    pub alpha: f64,
    pub beta: f64,
    pub depth: usize,
    /// They have no effect if `alpha` is 0.
    pub inputs: [FusedInput<'a>; 2],
    /// It is not read if `beta` is 0.
    pub c: Tensor<'a>,
    pub d: Tensor<'a>,
    pub row_scales: Vec<Tensor<'a>>,
    pub column_scales: Option<Tensor<'a>>,
    pub bias: Option<Tensor<'a>>,
    pub activation: FusedActivation,
    /// It gets `saved_scale × z`. The gradient of GELU reads it instead.
    pub saved: Option<Tensor<'a>>,
    pub saved_scale: f64,
    pub scale: f64,
    /// It gets the sum of each row of `activation(z)`.
    pub row_sums: Option<Tensor<'a>>,
    pub wants_largest: bool,
}

/// What one tile adds to the results that cover all of them.
struct Summary {
    first_row: usize,
    row_sums: Vec<f64>,
    largest: f64,
}

impl Fused<'_> {
    /// Gives the largest magnitude of `activation(z)`, if that is wanted. `sums` is `F32` or `F64`.
    pub fn run(&self, team: &Team, sums: Type) -> f64 {
        let &[m, n] = self.d.lens() else { panic!("d is a matrix") };
        let mut copies = self.inputs.map(|input| input.copy(team.simd));
        let [a, b] = copies.each_mut();
        let a = self.inputs[0].plain(a, [m, self.depth]);
        let b = self.inputs[1].plain(b, [self.depth, n]);
        if self.is_plain() {
            multiply(Gemm::real(self.alpha, self.beta), team, sums, Matrices { a, b, c: self.d });
            return 0.0;
        }

        let mut size = [even_part(n, 384, 6), even_part(m, 256, 16)];
        while Tiles::of_size(&[n, m], &size).count() < team.threads && size.iter().any(|&len| len > 32) {
            let longer = usize::from(size[1] >= size[0]);
            size[longer] = size[longer].div_ceil(32) * 16;
        }
        let tiles = Tiles::of_size(&[n, m], &size);
        let tile = if sums == Type::F32 { Self::tile::<f32> } else { Self::tile::<f64> };
        let summaries = team.map(tiles.count(), |index| tile(self, &team.alone(), [a, b], &tiles.get(index)));
        if let Some(to) = self.row_sums {
            let mut totals = vec![0.0; m];
            for Summary { first_row, row_sums, .. } in &summaries {
                totals[*first_row..].iter_mut().zip(row_sums).for_each(|(total, sum)| *total += sum);
            }
            Blend::REPLACE.store(team.simd, &mut totals, &[1], &to);
        }
        summaries.iter().fold(0.0, |largest, summary| summary.largest.max(largest))
    }

    /// Whether it is only a GEMM.
    fn is_plain(&self) -> bool {
        let has_vectors = !self.row_scales.is_empty() || self.column_scales.is_some() || self.bias.is_some();
        let has_other_results = self.saved.is_some() || self.row_sums.is_some() || self.wants_largest;
        let is_in_place = self.beta == 0.0 || self.c.base() == self.d.base() && self.c.strides() == self.d.strides();
        let changes_nothing = self.activation == FusedActivation::None && self.scale == 1.0 && self.d.ty() != Type::I8;
        !has_vectors && !has_other_results && is_in_place && changes_nothing
    }

    /// `tile` has the columns, and then the rows. Scratch memory lies column by column.
    fn tile<T: Real>(&self, team: &Team, [a, b]: [Tensor<'_>; 2], tile: &[std::ops::Range<usize>]) -> Summary {
        let [columns, rows] = tile else { unreachable!("a tile has two axes") };
        let height = rows.len();
        let lens = &[columns.len(), height];
        let own = |matrix: Tensor<'_>| Scratch::<T>::of(team.simd, &matrix.swapped(0, 1).tile(0, tile));
        let own_rows = |vector: &Tensor<'_>| Scratch::<T>::of(team.simd, &vector.narrowed(0, rows.clone()));
        let store = |values: &mut [T], scale: f64, to: Tensor<'_>| {
            let to = to.swapped(0, 1).tile(0, tile);
            if to.ty() != Type::I8 && to.ty() != Type::I32 {
                return Blend { alpha: scale, beta: 0.0 }.store(team.simd, values, &[height, 1], &to);
            }
            values.iter_mut().for_each(|value| *value = T::from_double((value.to_double() * scale).round_ties_even()));
            Blend::REPLACE.store(team.simd, values, &[height, 1], &to);
        };

        let mut z = Scratch::<T>::new(columns.len() * height);
        let a = a.narrowed(0, rows.clone());
        let b = b.narrowed(1, columns.clone());
        let c = Tensor::packed(&mut z, lens).swapped(0, 1);
        multiply(Gemm::real(self.alpha, 0.0), team, T::TYPE, Matrices { a, b, c });
        for scales in self.row_scales.iter().map(own_rows) {
            z.chunks_mut(height).for_each(|column| combine(column, &scales, |z, scale| z * scale));
        }
        if let Some(scales) = self.column_scales {
            let scales = Scratch::<T>::of(team.simd, &scales.narrowed(0, columns.clone()));
            for (column, &scale) in z.chunks_mut(height).zip(scales.iter()) {
                column.iter_mut().for_each(|z| *z *= scale);
            }
        }
        if self.beta != 0.0 {
            let beta = T::from_double(self.beta);
            combine(&mut z, &own(self.c), |z, c| z + beta * c);
        }
        if let Some(bias) = self.bias.as_ref().map(own_rows) {
            z.chunks_mut(height).for_each(|column| combine(column, &bias, |z, bias| z + bias));
        }
        match self.saved {
            Some(saved) if self.activation == FusedActivation::GeluGradient => {
                combine(&mut z, &own(saved), |z, saved| z * gelu_slope(saved));
            }
            Some(saved) => store(&mut z.to_vec(), self.saved_scale, saved),
            None => {}
        }
        self.activation.apply(&mut z);

        let mut row_sums = vec![0.0; if self.row_sums.is_some() { height } else { 0 }];
        for column in z.chunks(height) {
            row_sums.iter_mut().zip(column).for_each(|(sum, z)| *sum += z.to_double());
        }
        let watched = if self.wants_largest { &z[..] } else { &[] };
        let largest = watched.iter().fold(T::zero(), |largest, z| largest.max(z.abs())).to_double();
        store(&mut z, self.scale, self.d);
        Summary { first_row: rows.start, row_sums, largest }
    }
}

fn multiply(gemm: Gemm, team: &Team, sums: Type, matrices: Matrices<'_>) {
    if sums == Type::F32 { gemm.run::<f32>(team, 1, &|_| matrices) } else { gemm.run::<f64>(team, 1, &|_| matrices) }
}

fn combine<T: Real>(values: &mut [T], others: &[T], function: impl Fn(T, T) -> T) {
    values.iter_mut().zip(others).for_each(|(value, &other)| *value = function(*value, other));
}

impl<'a> FusedInput<'a> {
    /// A packed copy, if the product cannot take the matrix as it is.
    fn copy(&self, simd: Simd) -> Option<Scratch<f32>> {
        (self.rounding.is_some() || self.matrix.lens().len() == 4).then(|| {
            let mut copy = Scratch::<f32>::of(simd, &self.matrix);
            if let Some(ty) = self.rounding {
                with_element!(ty, E => for value in copy.iter_mut() {
                    *value = E::from_double(f64::from(*value)).to_double() as f32;
                });
            }
            copy
        })
    }

    fn plain<'c>(&self, copy: &'c mut Option<Scratch<f32>>, lens: [usize; 2]) -> Tensor<'c>
    where
        'a: 'c,
    {
        let Some(copy) = copy else { return self.matrix };
        let columns = self.matrix.lens()[self.matrix.lens().len() / 2..].iter().product();
        Tensor::new(copy, &lens, &[columns, 1])
    }
}

fn sigmoid<T: Real>(x: T) -> T {
    T::one() / (T::one() + (-x).exp())
}

/// GELU is `x × sigmoid(x × (LINEAR + CUBIC × x²))`, since `(1 + tanh(u)) / 2` is `sigmoid(2u)`.
const LINEAR: f64 = 2.0 * 0.797_884_560_802_865_4;
const CUBIC: f64 = LINEAR * 0.044_715;

fn gelu_gate<T: Real>(x: T) -> T {
    sigmoid(x * (T::from_double(LINEAR) + T::from_double(CUBIC) * x * x))
}

fn gelu_slope<T: Real>(x: T) -> T {
    let gate = gelu_gate(x);
    gate + x * gate * (T::one() - gate) * (T::from_double(LINEAR) + T::from_double(3.0 * CUBIC) * x * x)
}

impl FusedActivation {
    fn apply<T: Real>(self, values: &mut [T]) {
        fn each<T: Real>(values: &mut [T], function: impl Fn(T) -> T) {
            values.iter_mut().for_each(|value| *value = function(*value));
        }
        match self {
            Self::None | Self::GeluGradient => {}
            Self::Relu => each(values, |z| if z < T::zero() { T::zero() } else { z }),
            Self::Gelu => each(values, |z| z * gelu_gate(z)),
            Self::Swish => each(values, |z| z * sigmoid(z)),
            Self::Sigmoid => each(values, sigmoid),
            Self::Clamp { least, most } => {
                let least = T::from_double(least.into());
                let most = T::from_double(most.into());
                each(values, |z| z.min(most).max(least));
            }
        }
    }
}
