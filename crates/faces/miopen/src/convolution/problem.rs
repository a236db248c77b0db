//! One convolution whose descriptors have been checked against each other.

use super::algorithm::{RawAlgorithm, solution_id};
use super::descriptor::{CONVOLUTIONS, Descriptor};
use crate::context::Call;
use crate::tensor;
use rukh_math::conv::{Algorithm, Axis, Convolution, Direction, Shape};
use rukh_math::{Blend, Team};
use rukh_operand::{Operand, Queue, Status, decode, ensure, refuse};
use rukh_runtime::{Address, Handle};

/// Its tensors are `[x, w, y]`, as the program sees them.
pub struct Problem {
    pub direction: Direction,
    pub convolution: Descriptor,
    pub tensors: [tensor::Descriptor; 3],
}

fn names(direction: Direction) -> [&'static str; 3] {
    match direction {
        Direction::Forward => ["x", "w", "y"],
        Direction::Data => ["dx", "w", "dy"],
        Direction::Weights => ["x", "dw", "dy"],
    }
}

impl Problem {
    pub fn new(direction: Direction, convolution: Handle, [x, w, y]: [Handle; 3]) -> Status<Self> {
        let convolution = CONVOLUTIONS.get("convDesc", convolution)?;
        let names = names(direction);
        let [x, w, y] = [tensor::floats(names[0], x)?, tensor::floats(names[1], w)?, tensor::floats(names[2], y)?];
        let lens = convolution.output_lens((names[0], &x.lens), (names[1], &w.lens))?;
        ensure!(lens == y.lens, Size, "{}Desc is {:?}, and the output is {lens:?}", names[2], y.lens);
        ensure!(x.ty == w.ty, Value, "{}Desc holds {:?}, and {}Desc holds {:?}", names[0], x.ty, names[1], w.ty);
        Ok(Self { direction, convolution, tensors: [x, w, y] })
    }

    /// A transposed convolution is the gradient of a plain one, in which `x` and `y` have changed places.
    fn as_plain<T>(&self, [x, w, y]: [T; 3]) -> (Direction, [T; 3]) {
        match (self.convolution.is_transposed, self.direction) {
            (false, direction) => (direction, [x, w, y]),
            (true, Direction::Forward) => (Direction::Data, [y, w, x]),
            (true, Direction::Data) => (Direction::Forward, [y, w, x]),
            (true, Direction::Weights) => (Direction::Weights, [y, w, x]),
        }
    }

    fn axes(&self) -> [Axis; 3] {
        let Descriptor { pads, strides, dilations, .. } = &self.convolution;
        let axis = |own: usize| Axis { stride: strides[own], dilation: dilations[own], pad: pads[own] as isize };
        [0, 1, 2].map(|along| (along + pads.len()).checked_sub(3).map_or(Axis::PLAIN, axis))
    }

    /// With a guess at their cycles, the quickest first.
    pub fn algorithms(&self) -> Vec<(Algorithm, f64)> {
        let (direction, [x, w, y]) = self.as_plain(self.tensors.each_ref().map(|tensor| {
            let mut lens = [tensor.lens[0], tensor.lens[1], 1, 1, 1];
            lens[7 - tensor.lens.len()..].copy_from_slice(&tensor.lens[2..]);
            lens
        }));
        Shape { x, w, y, axes: self.axes() }.algorithms(Queue::simd(), direction)
    }

    /// A program may bring a number from another library's Find. If that cannot do it, the best guess does.
    pub fn numbered(&self, wanted: RawAlgorithm) -> Status<(Algorithm, f64)> {
        let wanted = decode!("algo", wanted)?;
        let all = self.algorithms();
        Ok(*all.iter().find(|(algorithm, _)| Some(*algorithm) == wanted).unwrap_or(&all[0]))
    }

    pub fn solution(&self, id: u64) -> Status<(Algorithm, f64)> {
        let found = self.algorithms().into_iter().find(|(algorithm, _)| solution_id(*algorithm) == id);
        found.ok_or_else(|| refuse!(Value, "solution_id {id} is not among this convolution's solutions"))
    }

    fn work(
        &self,
        call: &Call,
        addresses: [Address; 3],
        algorithm: Algorithm,
        blend: Blend,
    ) -> Status<impl Fn(&Team) + Clone + use<>> {
        let names = names(self.direction);
        let operand =
            |at: usize| call.operand(names[at], &self.tensors[at].in_three_dimensions(names[at])?, addresses[at]);
        let (direction, operands) = self.as_plain([operand(0)?, operand(1)?, operand(2)?]);
        let axes = self.axes();
        Ok(move |team: &Team| {
            let [x, w, y] = operands.each_ref().map(Operand::tensor);
            Convolution { x, w, y, axes }.run(team, direction, algorithm, blend);
        })
    }

    pub fn run(
        &self,
        call: &Call,
        addresses: [Address; 3],
        (algorithm, cycles): (Algorithm, f64),
        blend: Blend,
    ) -> Status {
        call.run(cycles, self.work(call, addresses, algorithm, blend)?)
    }

    /// The milliseconds of each algorithm that has a chance, the quickest first. As in MIOpen, it writes the output.
    pub fn measure(&self, call: &Call, addresses: [Address; 3], is_exhaustive: bool) -> Status<Vec<(Algorithm, f32)>> {
        /// One run of this length is not spoilt by cold caches and fresh pages.
        const LONG_MILLISECONDS: f32 = 200.0;
        let all = self.algorithms();
        let rounds = if is_exhaustive { 5 } else { 3 };
        // An algorithm is tried if its guess is at most so many times the best.
        let margin = if is_exhaustive { 20.0 } else { 2.0 };
        let mut times: Vec<_> = all
            .iter()
            .filter(|(_, cycles)| *cycles <= margin * all[0].1)
            .map(|&guess| (guess, f32::INFINITY))
            .collect();
        for round in 0..rounds {
            let best = times.iter().fold(f32::INFINITY, |best, (_, time)| best.min(*time));
            // The first run pays for the output's pages, so the second round still has them all.
            let is_worth_another =
                |time: f32| round == 0 || time < LONG_MILLISECONDS && (round == 1 || time < 1.5 * best);
            for ((algorithm, cycles), time) in times.iter_mut().filter(|(_, time)| is_worth_another(*time)) {
                *time = time.min(call.time(*cycles, self.work(call, addresses, *algorithm, Blend::REPLACE)?)?);
            }
        }
        times.sort_by(|a, b| a.1.total_cmp(&b.1));
        Ok(times.into_iter().map(|((algorithm, _), time)| (algorithm, time)).collect())
    }
}
