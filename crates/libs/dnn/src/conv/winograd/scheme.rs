//! Cuts a filter into pieces that Winograd's transforms can take.
//!
//! Along an axis, F(7 − r, r) gives `7 − r` outputs of `r` taps from 6 products. A longer filter is a sum of pieces of
//! `r` taps, and a strided one of pieces whose taps are a stride apart. The pieces then count as more input channels.

use crate::conv::{Axis, Convolution, Shape};
use rukh_tensor::simd::Transform;
use rukh_tensor::tiles::points;

#[derive(Clone, Copy)]
pub(in crate::conv) struct Scheme {
    /// Of a piece, along depth, height and width. An axis with 1 is not transformed, and the depth never is.
    pub taps: [usize; 3],
    pub pieces: usize,
    /// `[n, d, h, w]`, in squares of outputs.
    pub squares: [usize; 4],
}

impl Scheme {
    /// The outputs of a square, along height and width.
    pub fn sides(&self) -> [usize; 2] {
        self.transformed().map(Transform::outputs)
    }

    pub fn transformed(&self) -> [usize; 2] {
        [self.taps[1], self.taps[2]]
    }

    /// The products of a square, for each piece and pair of channels.
    pub fn terms(&self) -> usize {
        self.transformed().map(Transform::terms).iter().product()
    }

    /// A shape whose filter also has the taps that short pieces lack, and which of its taps is the first of each piece.
    pub fn cover(&self, mut shape: Shape) -> (Shape, Vec<usize>) {
        let firsts = [0, 1, 2].map(|along| shape.first_taps(along, self.taps[along]));
        let mut places = vec![0];
        for (along, firsts) in firsts.iter().enumerate() {
            let len = firsts[firsts.len() - 1] + (self.taps[along] - 1) * shape.axes[along].stride + 1;
            shape.w[2 + along] = len;
            places = places.iter().flat_map(|outer| firsts.iter().map(move |first| outer * len + first)).collect();
        }
        (shape, places)
    }

    /// Each piece as a convolution. Its filter may have fewer taps than the scheme.
    pub fn cut<'a>(&self, whole: &Convolution<'a>) -> Vec<Convolution<'a>> {
        let shape = whole.shape();
        let firsts = [0, 1, 2].map(|along| shape.first_taps(along, self.taps[along]));
        let piece = |chosen: rukh_tensor::tiles::Lens| {
            let mut piece = *whole;
            for along in 0..3 {
                let Axis { stride, .. } = shape.axes[along];
                let first = firsts[along][chosen[along]];
                let count = (shape.w[2 + along] - first).div_ceil(stride).min(self.taps[along]);
                piece.w = piece.w.stepped(2 + along, first, stride as isize, count);
                piece.axes[along] = Axis { stride, dilation: stride, pad: -shape.axes[along].input(0, first) };
            }
            piece
        };
        points(&firsts.each_ref().map(|firsts| 0..firsts.len())).map(piece).collect()
    }
}

impl Shape {
    /// The first tap of each piece of so many taps.
    fn first_taps(&self, along: usize, taps: usize) -> Vec<usize> {
        let stride = self.axes[along].stride;
        (0..self.w[2 + along]).filter(|tap| (tap / stride).is_multiple_of(taps)).collect()
    }

    /// The one with the fewest products, if it transforms anything.
    pub(in crate::conv) fn scheme(&self) -> Option<Scheme> {
        // More would make a task's inputs, and one panel of weights, too large.
        const MOST_INPUTS: usize = 4096;
        const MOST_TAPS: usize = 256;
        // It rounds in proportion to a whole square, which a few small results would not hide.
        const FEWEST: usize = 4;
        let (inputs, outputs) = self.channels();
        if inputs.min(outputs) < FEWEST || self.taps() > MOST_TAPS {
            return None;
        }
        let squares = |along: usize, taps| self.y[2 + along].div_ceil(Transform::outputs(taps));
        let pieces = |along: usize, taps| self.first_taps(along, taps).len();
        let taps = [0, 1, 2].map(|along| {
            let most = if along > 0 && self.axes[along].dilation == 1 { Transform::MOST_TAPS } else { 1 };
            let products = |&taps: &usize| pieces(along, taps) * Transform::terms(taps) * squares(along, taps);
            (1..=most).min_by_key(products).unwrap_or(1)
        });
        let scheme = Scheme {
            taps,
            pieces: (0..3).map(|along| pieces(along, taps[along])).product(),
            squares: [self.y[0], self.y[2], squares(1, taps[1]), squares(2, taps[2])],
        };
        (taps != [1; 3] && scheme.pieces * inputs <= MOST_INPUTS).then_some(scheme)
    }
}
