//! One convolution whose descriptors have been checked against each other.

use super::algorithm::{RawAlgorithm, milliseconds, solution_id};
use super::descriptor::{CONVOLUTIONS, Descriptor};
use crate::arguments::try_each;
use crate::context::{Call, Work};
use crate::tensor::{self, Given};
use rukh_dnn::conv::{Algorithm, Axis, Convolution, Direction, Shape};
use rukh_math::{Blend, Team, Tensor, Type};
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

/// A transposed convolution is the gradient of a plain one, in which `x` and `y` have changed places.
fn as_plain<T>(is_transposed: bool, direction: Direction, [x, w, y]: [T; 3]) -> (Direction, [T; 3]) {
    match (is_transposed, direction) {
        (false, direction) => (direction, [x, w, y]),
        (true, Direction::Forward) => (Direction::Data, [y, w, x]),
        (true, Direction::Data) => (Direction::Forward, [y, w, x]),
        (true, Direction::Weights) => (Direction::Weights, [y, w, x]),
    }
}

/// A problem with its algorithm, which needs only its tensors to run.
#[derive(Clone, Copy)]
pub struct Layer {
    is_transposed: bool,
    direction: Direction,
    axes: [Axis; 3],
    algorithm: Algorithm,
    pub cycles: f64,
}

impl Layer {
    pub fn run(&self, team: &Team, tensors: [Tensor<'_>; 3], blend: Blend) {
        let in_three_dimensions =
            tensors.map(|tensor| (tensor.lens().len()..5).fold(tensor, |own, _| own.repeated(2, 1)));
        let (direction, [x, w, y]) = as_plain(self.is_transposed, self.direction, in_three_dimensions);
        let convolution = Convolution { x, w, y, axes: self.axes };
        match w.ty() {
            Type::I8 => convolution.run_on_bytes(team, self.algorithm, blend),
            _ => convolution.run(team, direction, self.algorithm, blend),
        }
    }
}

impl Problem {
    pub fn new(direction: Direction, convolution: Handle, tensors: [Handle; 3]) -> Status<Self> {
        let convolution = CONVOLUTIONS.get("convDesc", convolution)?;
        let given = try_each([0, 1, 2], |at| Given::new((names(direction)[at], tensors[at], Address::NULL)))?;
        Self::described(direction, convolution, given.map(|given| given.descriptor))
    }

    pub fn described(direction: Direction, convolution: Descriptor, tensors: [tensor::Descriptor; 3]) -> Status<Self> {
        let names = names(direction);
        let [x, w, y] = &tensors;
        let is_float8 = |tensor: &tensor::Descriptor| matches!(tensor.ty, Type::E4m3Fnuz | Type::E5m2Fnuz);
        if x.ty == Type::I8 {
            let is_plain = direction == Direction::Forward && !convolution.is_transposed;
            ensure!(is_plain, Value, "a convolution of bytes has no gradients, and cannot be transposed");
        } else {
            let mut wider = tensors.iter().zip(names).filter(|(tensor, _)| !is_float8(tensor));
            wider.try_for_each(|(tensor, name)| tensor.check_floats(name))?;
        }
        let lens = convolution.output_lens((names[0], &x.lens), (names[1], &w.lens))?;
        ensure!(lens == y.lens, Size, "{}Desc is {:?}, and the output is {lens:?}", names[2], y.lens);
        let are_alike = x.ty == w.ty || is_float8(x) && is_float8(w);
        ensure!(are_alike, Value, "{}Desc holds {:?}, and {}Desc holds {:?}", names[0], x.ty, names[1], w.ty);
        Ok(Self { direction, convolution, tensors })
    }

    fn axes(&self) -> [Axis; 3] {
        let Descriptor { pads, strides, dilations, .. } = &self.convolution;
        let axis = |own: usize| Axis { stride: strides[own], dilation: dilations[own], pad: pads[own] as isize };
        [0, 1, 2].map(|along| (along + pads.len()).checked_sub(3).map_or(Axis::PLAIN, axis))
    }

    /// With a guess at their cycles, the quickest first.
    pub fn algorithms(&self) -> Vec<(Algorithm, f64)> {
        let lens = self.tensors.each_ref().map(|tensor| {
            let mut lens = [tensor.lens[0], tensor.lens[1], 1, 1, 1];
            lens[7 - tensor.lens.len()..].copy_from_slice(&tensor.lens[2..]);
            lens
        });
        let (direction, [x, w, y]) = as_plain(self.convolution.is_transposed, self.direction, lens);
        let mut all = Shape { x, w, y, axes: self.axes() }.algorithms(Queue::simd(), direction);
        all.retain(|&(algorithm, _)| algorithm != Algorithm::Winograd || self.tensors[0].ty != Type::I8);
        all
    }

    /// The same, in milliseconds.
    pub fn guesses(&self) -> Vec<(Algorithm, f32)> {
        self.algorithms().into_iter().map(|(algorithm, cycles)| (algorithm, milliseconds(cycles))).collect()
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

    pub fn layer(&self, (algorithm, cycles): (Algorithm, f64)) -> Layer {
        let is_transposed = self.convolution.is_transposed;
        Layer { is_transposed, direction: self.direction, axes: self.axes(), algorithm, cycles }
    }

    pub fn work(&self, call: &Call, addresses: [Address; 3], choice: (Algorithm, f64), blend: Blend) -> Status<Work> {
        let names = names(self.direction);
        let operands = try_each([0, 1, 2], |at| call.operand(names[at], &self.tensors[at], addresses[at]))?;
        let layer = self.layer(choice);
        Ok(Work::new(layer.cycles, move |team| layer.run(team, operands.each_ref().map(Operand::tensor), blend)))
    }

    /// The milliseconds of each algorithm that has a chance, the quickest first. As in MIOpen, it writes the output.
    pub fn measure(&self, call: &Call, addresses: [Address; 3], is_exhaustive: bool) -> Status<Vec<(Algorithm, f32)>> {
        /// One run of this length is not spoilt by cold caches and fresh pages.
        const LONG_MILLISECONDS: f32 = 200.0;
        let is_exhaustive = is_exhaustive || call.searches_exhaustively();
        if !is_exhaustive && !self.convolution.is_measured() {
            return Ok(self.guesses());
        }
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
            for (guess, time) in times.iter_mut().filter(|(_, time)| is_worth_another(*time)) {
                *time = time.min(call.time(self.work(call, addresses, *guess, Blend::REPLACE)?)?);
            }
        }
        times.sort_by(|a, b| a.1.total_cmp(&b.1));
        Ok(times.into_iter().map(|((algorithm, _), time)| (algorithm, time)).collect())
    }
}
