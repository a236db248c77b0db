//! Copies the inputs that a tile of outputs reads, with their padding, so that the inner loops test nothing.

use super::{Axis, Shape, inside};
use rukh_tensor::scratch::{Scratch, pitch};
use rukh_tensor::tiles::{Tile, lens_of, offsets, packed_strides, points};
use rukh_tensor::{OwnMemory, Simd, Tensor};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// Whichever is quickest to copy.
    Any,
    /// Neighbouring outputs read neighbouring values. Any run of them can be read as whole vectors.
    Strips,
    /// Each pixel has whole vectors of channels.
    ChannelsLast,
    /// The same, with no gaps between the pixels.
    Vectors,
}

/// One axis of a window. It is cut into pieces when the stride or the dilation would leave gaps.
#[derive(Clone, Copy)]
struct Span {
    /// Tap `t` reads piece `t % pieces`, from `t / pieces × shift` on.
    pieces: usize,
    shift: usize,
    len: usize,
    /// From one value of a piece to the next, in the input.
    step: usize,
}

impl Span {
    fn new(axis: Axis, taps: usize, outputs: usize, layout: Layout) -> Self {
        let (period, shift) = axis.period();
        let by_phase =
            Self { pieces: period.min(taps), shift, len: outputs + (taps - 1) / period * shift, step: axis.stride };
        let by_tap = Self { pieces: taps, len: outputs, ..by_phase };
        let cut = if by_phase.size() <= by_tap.size() { by_phase } else { by_tap };
        let len = (outputs - 1) * axis.stride + (taps - 1) * axis.dilation + 1;
        let can_be_whole = layout != Layout::Strips && len <= cut.size().saturating_add(cut.size() / 2);
        if can_be_whole { Self { pieces: 1, shift: axis.dilation, len, step: 1 } } else { cut }
    }

    fn size(self) -> usize {
        self.pieces.saturating_mul(self.len)
    }
}

fn spans(shape: &Shape, pixels: &[usize], layout: Layout) -> [Span; 3] {
    [0, 1, 2].map(|axis| Span::new(shape.axes[axis], shape.filter()[axis], pixels[1 + axis], layout))
}

/// How many values of each channel a tile of `[n, d, h, w]` outputs needs, and how many of them are in one piece.
pub(super) fn sizes(shape: &Shape, pixels: &[usize], layout: Layout) -> (usize, usize) {
    let spans = spans(shape, pixels, layout);
    spans.iter().fold((pixels[0], pixels[0]), |(all, piece), span| (all * span.size(), piece * span.len))
}

/// Narrows `[n, channels, d, h, w]` to a tile of `[n, d, h, w]` and some channels.
pub(super) fn part<'a>(tensor: Tensor<'a>, pixels: &Tile, channels: Range<usize>) -> Tensor<'a> {
    tensor.narrowed(0, pixels[0].clone()).narrowed(1, channels).tile(2, &pixels[1..])
}

/// The strides of `[n, channels, d, h, w]`, from those of `[n, d, h, w]`.
pub(super) fn with_channels(pixel: &[usize], channel: usize) -> [usize; 5] {
    [pixel[0], channel, pixel[1], pixel[2], pixel[3]]
}

pub(super) struct Window {
    pub values: Scratch<f32>,
    /// From one channel to the next.
    pub channel: usize,
    /// From one output to the next, along `[n, d, h, w]`.
    pub pixel: [usize; 4],
    /// Where each tap of the first output is.
    pub taps: Vec<usize>,
}

impl Window {
    pub fn load(
        simd: Simd,
        shape: &Shape,
        x: Tensor<'_>,
        pixels: &Tile,
        channels: Range<usize>,
        layout: Layout,
    ) -> Self {
        let spans = spans(shape, &lens_of(pixels), layout);
        let lens = [pixels[0].len(), spans[0].len, spans[1].len, spans[2].len];
        let count = channels.len();
        let plane = lens.iter().product::<usize>();
        let (channel, innermost, piece_size) = match layout {
            Layout::ChannelsLast => (1, pitch::<f32>(count), plane * pitch::<f32>(count)),
            Layout::Vectors => {
                let width = count.next_multiple_of(simd.lanes::<f32>());
                (1, width, plane * width)
            }
            Layout::Any if x.is_innermost(1) => (1, count + count / 256 * 16, plane * (count + count / 256 * 16)),
            _ => (pitch::<f32>(plane), 1, count * pitch::<f32>(plane)),
        };
        let strides = packed_strides(&lens, innermost);
        let pieces = spans.map(|span| span.pieces);
        let piece_strides = packed_strides(&pieces, piece_size);
        let first = |axis: usize, piece: usize| shape.axes[axis].input(pixels[1 + axis].start, piece);
        let present =
            |axis: usize, piece| inside(first(axis, piece), spans[axis].step, spans[axis].len, 0..shape.x[2 + axis]);

        let mut values = Scratch::new(pieces.iter().product::<usize>() * piece_size + simd.lanes::<f32>());
        let is_padded = |axis: usize| (0..pieces[axis]).any(|piece| present(axis, piece).len() < spans[axis].len);
        let reads_gaps =
            layout == Layout::Strips || layout != Layout::Any && !count.is_multiple_of(simd.lanes::<f32>());
        if reads_gaps || (0..3).any(is_padded) {
            values.fill(0.0);
        }
        let x = x.narrowed(0, pixels[0].clone()).narrowed(1, channels);
        for piece in points(&pieces.map(|count| 0..count)) {
            let mut from = x;
            let mut start = 0;
            for (axis, piece) in piece.into_iter().enumerate() {
                let present = present(axis, piece);
                let step = spans[axis].step;
                let input = first(axis, piece) + (present.start * step) as isize;
                from = from.stepped(2 + axis, input as usize, step as isize, present.len());
                start += piece * piece_strides[axis] + present.start * strides[1 + axis];
            }
            if from.count() > 0 {
                simd.copy(&from, &Tensor::new(&mut values[start..], from.lens(), &with_channels(&strides, channel)));
            }
        }

        let mut taps = vec![0];
        let mut pixel = [strides[0]; 4];
        for (axis, span) in spans.iter().enumerate() {
            let along =
                |tap| tap % span.pieces * piece_strides[axis] + tap / span.pieces * span.shift * strides[1 + axis];
            let along: Vec<usize> = (0..shape.filter()[axis]).map(along).collect();
            taps = taps.iter().flat_map(|outer| along.iter().map(move |inner| outer + inner)).collect();
            pixel[1 + axis] = strides[1 + axis] * (shape.axes[axis].stride / span.step);
        }
        Self { values, channel, pixel, taps }
    }

    /// Where each tap of each of the first channels is, in the order of a filter's weights.
    pub fn terms(&self, channels: usize) -> Vec<usize> {
        let mut terms = Vec::with_capacity(channels * self.taps.len());
        (0..channels).for_each(|channel| terms.extend(self.taps.iter().map(|tap| channel * self.channel + tap)));
        terms
    }

    /// Where each output's first tap is.
    pub fn outputs(&self, pixels: &Tile) -> Vec<usize> {
        offsets(0, &lens_of(pixels), &self.pixel)
    }
}
