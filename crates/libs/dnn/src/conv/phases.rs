//! The data's gradient as forward convolutions. Inputs that are a stride apart are read by the same taps, so each such
//! phase is a convolution of the output's gradient with those taps, turned round.

use super::{Algorithm, Axis, Convolution, Direction, Shape, store_zeros};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::points;
use rukh_tensor::{Blend, OwnMemory, Team, Tensor};

struct Phase {
    inputs: usize,
    /// The taps are this one, and each `period`th before it.
    last_tap: usize,
    period: usize,
    taps: usize,
    axis: Axis,
}

impl Shape {
    fn phase(&self, along: usize, first: usize) -> Phase {
        let axis = self.axes[along];
        let taps = self.filter()[along];
        let (period, dilation) = axis.period();
        let distance = |tap: usize| axis.input(0, tap) - first as isize;
        let last_tap = (0..taps).rev().take(period).find(|&tap| distance(tap) % axis.stride as isize == 0);
        let (last_tap, taps) = last_tap.map_or((0, 0), |tap| (tap, tap / period + 1));
        let inputs = (self.x[2 + along] - first).div_ceil(axis.stride);
        Phase {
            inputs,
            last_tap,
            period,
            taps,
            axis: Axis { stride: 1, dilation, pad: distance(last_tap) / axis.stride as isize },
        }
    }

    /// The phase that starts at these inputs. `turned` has the gradient as its input, and its channels in that order.
    pub(super) fn phase_of<'a>(&self, mut turned: Convolution<'a>, firsts: &[usize]) -> Convolution<'a> {
        for (along, &first) in firsts.iter().enumerate() {
            let phase = self.phase(along, first);
            turned.y = turned.y.stepped(2 + along, first, self.axes[along].stride as isize, phase.inputs);
            turned.w = turned.w.stepped(2 + along, phase.last_tap, -(phase.period as isize), phase.taps);
            turned.axes[along] = phase.axis;
        }
        turned
    }

    pub(super) fn phase_counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.axes[axis].stride.min(self.x[2 + axis]))
    }

    /// A forward convolution like the largest phase, and how many phases have any taps.
    pub(super) fn typical_phase(&self) -> (Self, usize) {
        let (inputs, outputs) = self.channels();
        let mut phase = Self { x: self.y, w: self.w, y: self.x, axes: self.axes };
        let mut count = 1;
        phase.w[0] = inputs * self.groups();
        phase.w[1] = outputs;
        for (along, axis) in self.axes.iter().enumerate() {
            let (period, dilation) = axis.period();
            count *= period.min(self.w[2 + along]).min(self.phase_counts()[along]);
            phase.w[2 + along] = self.w[2 + along].div_ceil(period);
            phase.y[2 + along] = self.x[2 + along].div_ceil(axis.stride);
            phase.axes[along] =
                Axis { stride: 1, dilation, pad: ((phase.w[2 + along] - 1) * dilation) as isize - axis.pad };
        }
        (phase, count)
    }
}

pub(super) fn data(team: &Team, convolution: &Convolution<'_>, algorithm: Algorithm, blend: Blend) {
    let shape = convolution.shape();
    let groups = shape.groups();
    let (inputs, outputs) = shape.channels();
    // Groups of `[c, k, …]`. One view can seldom say that for them all, so they are copied, a bounded number at once.
    let turned = convolution.w.split(0, groups).swapped(1, 2);
    let at_once = ((1 << 20) / (inputs * outputs * shape.taps())).max(1);
    for groups in rukh_tensor::tiles::parts(0..groups, at_once) {
        let turned = turned.narrowed(0, groups.clone());
        let mut copy = None;
        let w = turned.merged(0).unwrap_or_else(|| {
            let lens = [groups.len() * inputs, outputs, shape.w[2], shape.w[3], shape.w[4]];
            Tensor::packed(copy.insert(Scratch::<f32>::of(team.simd, &turned)), &lens)
        });
        let x = convolution.y.narrowed(1, groups.start * outputs..groups.end * outputs);
        let y = convolution.x.narrowed(1, groups.start * inputs..groups.end * inputs);
        for firsts in points(&shape.phase_counts().map(|count| 0..count)) {
            let forward = shape.phase_of(Convolution { x, w, y, axes: shape.axes }, &firsts);
            match forward.w.count() {
                0 => store_zeros(team, forward.y, blend),
                _ => forward.run(team, Direction::Forward, algorithm, blend),
            }
        }
    }
}
