//! Batches of Fourier transforms, an axis at a time.

pub use rukh_fft::{Lines, TransformKind, double, single};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::{Tiles, packed_strides};
use rukh_tensor::{Blend, OwnMemory, Real, Team, Tensor};

/// Of the lines that one task transforms together. Enough lie side by side to use whole cache lines along any axis.
const TILE_ELEMENTS: usize = 8 << 10;
const LEAST_LINES: usize = 8;

pub struct Fourier<T> {
    kind: TransformKind,
    /// For each axis after the batch's.
    lines: Vec<Lines<T>>,
}

impl<T: Real> Fourier<T> {
    /// `plan` is [`single`] or [`double`]. Only the last axis is ever real.
    pub fn new(kind: TransformKind, lens: &[usize], plan: fn(TransformKind, usize) -> Lines<T>) -> Self {
        let others = if matches!(kind, TransformKind::Forward | TransformKind::FromReal) {
            TransformKind::Forward
        } else {
            TransformKind::Inverse
        };
        let line = |(axis, &len)| plan(if axis + 1 == lens.len() { kind } else { others }, len);
        Self { kind, lines: lens.iter().enumerate().map(line).collect() }
    }

    /// The tensors are `[batch, lens…, parts]`, with 1 part if real and 2 if complex. They may overlap only if
    /// `overlap` says so, or if they are one view.
    pub fn run(&self, team: &Team, from: Tensor<'_>, to: Tensor<'_>, scale: f64, overlap: bool) {
        let last = self.lines.len();
        // A real result has no room for what comes before it.
        let is_apart = overlap || self.kind == TransformKind::ToReal && last > 1;
        let mut copy = is_apart.then(|| Scratch::<T>::of(team.simd, &from));
        let from = copy.as_mut().map_or(from, |copy| Tensor::packed(copy, from.lens()));
        if self.kind == TransformKind::ToReal {
            (1..last).for_each(|axis| self.along(team, axis, from, from, 1.0));
            self.along(team, last, from, to, scale);
        } else {
            self.along(team, last, from, to, scale);
            (1..last).for_each(|axis| self.along(team, axis, to, to, 1.0));
        }
    }

    fn along(&self, team: &Team, axis: usize, from: Tensor<'_>, to: Tensor<'_>, scale: f64) {
        let last = self.lines.len();
        let order: Vec<_> = (0..=last).filter(|&other| other != axis).chain([axis, last + 1]).collect();
        let from = from.permuted(&order);
        let to = to.permuted(&order);
        let tiles = Tiles::new(&to.lens()[..last], (TILE_ELEMENTS / to.lens()[last]).max(LEAST_LINES));
        team.for_each(tiles.count(), |task| {
            let from = from.tile(0, &tiles.get(task));
            let to = to.tile(0, &tiles.get(task));
            let mut results = Scratch::new(to.count());
            self.lines[axis - 1](&mut Scratch::of(team.simd, &from), &mut results);
            Blend { alpha: scale, beta: 0.0 }.store(team.simd, &mut results, &packed_strides(to.lens(), 1), &to);
        });
    }
}
