//! `c = alpha × a × b + beta × c`.
//!
//! A complex product is a real one of twice the depth and width, in which each number of `b` is a 2×2 block.

use super::Complex64;
use crate::panel::{self, Panel};
use crate::scratch::{Scratch, pitch};
use crate::simd::Product;
use crate::tiles::{Tiles, even_part, offsets, parts};
use crate::{Blend, Real, Simd, Team, Tensor};

/// The sides of one task's sums, and the bytes of a row of its copy of `a`.
const ROWS: usize = 516;
const COLUMNS: usize = 512;
const DEPTH_BYTES: usize = 1024;

/// `[m, k]`, `[k, n]` and `[m, n]`.
#[derive(Clone, Copy)]
pub struct Matrices<'a> {
    pub a: Tensor<'a>,
    pub b: Tensor<'a>,
    pub c: Tensor<'a>,
}

/// If `alpha` is 0, `a` and `b` are not read. If `beta` is 0, `c` is not.
#[derive(Clone, Copy)]
pub struct Gemm {
    pub alpha: Complex64,
    pub beta: Complex64,
    /// Of `a`, and of `b`.
    pub conjugates: [bool; 2],
}

impl Gemm {
    pub fn real(alpha: f64, beta: f64) -> Self {
        Self { alpha: alpha.into(), beta: beta.into(), conjugates: [false; 2] }
    }

    /// A batch of products of one shape, with sums in `T`.
    pub fn run<'a, T: Real>(mut self, team: &Team, count: usize, batch: &(dyn Fn(usize) -> Matrices<'a> + Sync)) {
        let Some(c) = (count > 0).then(|| batch(0).c).filter(|c| c.count() > 0) else { return };
        let simd = team.simd;
        let parts = c.lens().get(2).copied().unwrap_or(1);
        let mut lens = [count, c.lens()[0], c.lens()[1]];
        // Vectors should go the way that `c` lies, unless that leaves them half empty.
        let is_wide = |axis: usize| c.lens()[axis] * parts >= 2 * simd.lanes::<T>();
        let is_turned = if is_wide(0) && is_wide(1) { c.strides()[0] < c.strides()[1] } else { lens[1] > lens[2] };
        if is_turned {
            lens.swap(1, 2);
            self.conjugates.reverse();
        }

        let panel = simd.panel::<T>() / parts;
        let mut size = [1, even_part(lens[1], ROWS, 6), even_part(lens[2], COLUMNS / parts, panel)];
        // Smaller tiles cost more copies, so they are only for when a thread would be idle for long.
        while Some(Tiles::of_size(&lens, &size).count())
            .is_some_and(|tasks| tasks < team.enough_tasks() && tasks % team.threads != 0)
        {
            match (size[1] > 48, size[2] > panel) {
                (true, false) => size[1] = even_part(lens[1], size[1].div_ceil(12) * 6, 6),
                (true, true) if size[1] > size[2] => size[1] = even_part(lens[1], size[1].div_ceil(12) * 6, 6),
                (_, true) => size[2] = even_part(lens[2], size[2].div_ceil(2 * panel) * panel, panel),
                (false, false) => break,
            }
        }
        let tasks = Tiles::of_size(&lens, &size);
        team.for_each(tasks.count(), |task| {
            let task = tasks.get(task);
            let Matrices { a, b, c } = batch(task[0].start);
            let (a, b, c) = if is_turned { (b.swapped(0, 1), a.swapped(0, 1), c.swapped(0, 1)) } else { (a, b, c) };
            let a = a.narrowed(0, task[1].clone());
            let b = b.narrowed(1, task[2].clone());
            let c = c.tile(0, &task[1..]);
            let with_parts = |tensor: Tensor<'a>| if parts == 1 { tensor.repeated(2, 1) } else { tensor };
            self.tile::<T>(simd, with_parts(a), with_parts(b), with_parts(c));
        });
    }

    /// Here real matrices have the third axis too.
    fn tile<T: Real>(&self, simd: Simd, a: Tensor<'_>, b: Tensor<'_>, c: Tensor<'_>) {
        let height = c.lens()[0];
        let size = c.lens()[2];
        let depth = if self.alpha == Complex64::ZERO { 0 } else { a.lens()[1] };
        let panels = panel::cut::<T>(simd, 0..c.lens()[1] * size);
        let panel_size = height * simd.panel::<T>();
        let mut sums = if depth == 0 { Scratch::zeroed } else { Scratch::<T>::new }(panels.len() * panel_size);
        let numbers = |panel: &Panel| panel.columns.start / size..panel.columns.end / size;

        let at_once = even_part(depth, DEPTH_BYTES / size_of::<T>() / size, simd.lanes::<T>());
        let pitch = pitch::<T>(at_once * size);
        let mut right = Scratch::new(at_once * size * simd.panel::<T>());
        let mut left = Scratch::new(height * pitch);
        let rows = &offsets(0, &[height], &[pitch]);
        for terms in parts(0..depth, at_once) {
            let from = a.narrowed(1, terms.clone());
            let steps = &offsets(0, &[terms.len() * size], &[1]);
            simd.copy(&from, &Tensor::new(&mut left, from.lens(), &[pitch, size, 1]));
            for (panel @ &Panel { width, .. }, c) in panels.iter().zip(sums.chunks_mut(panel_size)) {
                let from = b.tile(0, &[terms.clone(), numbers(panel)]);
                let b = &mut right[..steps.len() * width];
                panel.clear_gaps(b);
                simd.copy(&from, &Tensor::new(b, from.lens(), &[size * width, size, 1]));
                if size == 2 {
                    self.make_blocks(b, width);
                }
                Product { a: &left, rows, steps, b, width, c, targets: None, accumulate: terms.start > 0 }.run(simd);
            }
        }
        for (panel, sums) in panels.iter().zip(sums.chunks_mut(panel_size)) {
            self.store(simd, sums, &[panel.width, size, 1], &c.narrowed(1, numbers(panel)));
        }
    }

    /// Each even row holds numbers, which meet the real parts of `a`. The next gets them times i, for the imaginary.
    fn make_blocks<T: Real>(&self, panel: &mut [T], width: usize) {
        let [a_sign, b_sign] = self.conjugates.map(|is_conjugated| if is_conjugated { -T::one() } else { T::one() });
        for (real, imaginary) in panel.chunks_exact_mut(2 * width).map(|rows| rows.split_at_mut(width)) {
            for (number, turned) in real.chunks_exact_mut(2).zip(imaginary.chunks_exact_mut(2)) {
                number[1] *= b_sign;
                turned[0] = -a_sign * number[1];
                turned[1] = a_sign * number[0];
            }
        }
    }

    fn store<T: Real>(&self, simd: Simd, sums: &mut [T], strides: &[usize], to: &Tensor<'_>) {
        let Self { alpha, beta, .. } = *self;
        if (alpha.im, beta.im) == (0.0, 0.0) {
            return Blend { alpha: alpha.re, beta: beta.re }.store(simd, sums, strides, to);
        }
        let mut old = Scratch::<T>::zeroed(sums.len());
        if beta != Complex64::ZERO {
            simd.copy(to, &Tensor::new(&mut old, to.lens(), strides));
        }
        let number = |parts: &[T]| Complex64::new(parts[0].to_double(), parts[1].to_double());
        for (sum, old) in sums.chunks_exact_mut(2).zip(old.chunks_exact(2)) {
            let result = alpha * number(sum) + beta * number(old);
            sum[0] = T::from_double(result.re);
            sum[1] = T::from_double(result.im);
        }
        Blend::REPLACE.store(simd, sums, strides, to);
    }
}
