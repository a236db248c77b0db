//! Recurrent networks.
//!
//! Sequences are packed: there is a row for each sequence that still goes on at the first step, then for each at the
//! second, and so on, and the longer sequences come first. States are `[layers × directions, batch, hidden]`, and may
//! have rows for more sequences than run.

mod cell;
mod weights;

pub use cell::Cell;
pub use weights::{Network, Side};

use crate::blas::{Gemm, Matrices};
use crate::layers::{map, sum_to};
use crate::scratch::Scratch;
use crate::{Blend, Team, Tensor};
use std::ops::Range;

/// A task copies the state's matrix at each step, which fewer sequences would not repay.
const LEAST_SEQUENCES: usize = 12;

pub struct Recurrence {
    pub network: Network,
    /// How many sequences go on at each step.
    pub batches: Vec<usize>,
}

/// The hidden state and the cell's. One that is missing counts as zeros, or is not wanted.
pub type States<'a> = [Option<Tensor<'a>>; 2];

/// What a layer keeps, each as `[rows, directions × size]`. The gradients are there only in training.
#[derive(Clone, Copy)]
struct Saved<'a> {
    output: Tensor<'a>,
    before: Tensor<'a>,
    kept: Tensor<'a>,
    gates: Tensor<'a>,
    d_input: Tensor<'a>,
    d_own: Tensor<'a>,
}

/// Some sequences in one direction of one layer.
struct Task {
    layer: usize,
    direction: usize,
    sequences: Range<usize>,
}

fn multiply(team: &Team, a: Tensor<'_>, b: Tensor<'_>, c: Tensor<'_>, beta: f64) {
    Gemm::real(1.0, beta).run::<f32>(team, 1, &|_| Matrices { a, b, c });
}

fn copy(team: &Team, from: Tensor<'_>, to: Tensor<'_>) {
    map(team, [from], to, Blend::REPLACE, |[value]: [f32; 1]| value);
}

impl Recurrence {
    pub fn rows(&self) -> usize {
        self.batches.iter().sum()
    }

    /// The `f32`s that the forward pass leaves for the others.
    pub fn reserve_count(&self) -> usize {
        let network = &self.network;
        self.rows().saturating_mul(network.layers * 3 * (network.directions * network.hidden + network.rows()))
    }

    fn saved<'a>(&self, reserve: Tensor<'a>) -> Saved<'a> {
        let narrow = self.network.directions * self.network.hidden;
        let wide = self.network.rows();
        let mut rest = reserve;
        let [output, before, kept, gates, d_input, d_own] = [narrow, narrow, narrow, wide, wide, wide].map(|size| {
            let count = rest.count().min(size * self.rows());
            let all = rest;
            rest = all.narrowed(0, count..all.count());
            all.narrowed(0, 0..count).split(0, self.rows())
        });
        Saved { output, before, kept, gates, d_input, d_own }
    }

    fn saved_in<'a>(&self, reserve: Tensor<'a>, layer: usize) -> Saved<'a> {
        self.saved(reserve.split(0, self.network.layers).at(0, layer))
    }

    /// `x` is `[rows, input]`, and `y` `[rows, directions × hidden]`. Without a reserve, no gradients can follow.
    pub fn forward(
        &self,
        team: &Team,
        [x, weights, y]: [Tensor<'_>; 3],
        states: [States<'_>; 2],
        reserve: Option<Tensor<'_>>,
    ) {
        let network = &self.network;
        let own_count = self.rows() * (3 * network.directions * network.hidden + network.rows());
        let mut own = Scratch::<f32>::new(if reserve.is_some() { 0 } else { own_count });
        let own_lens = [own.len()];
        let own = Tensor::packed(&mut own, &own_lens);
        let mut input = x;
        for layer in 0..network.layers {
            let saved = reserve.map_or_else(|| self.saved(own), |reserve| self.saved_in(reserve, layer));
            if network.columns(layer, Side::Input) == 0 {
                let times = network.rows() / network.hidden;
                copy(team, input.repeated(1, times), saved.gates.split(1, times));
            } else {
                multiply(team, input, network.matrix(weights, layer, Side::Input).swapped(0, 1), saved.gates, 0.0);
            }
            self.for_each_task(team, layer, |team, task| self.advance(team, task, weights, saved, states));
            input = saved.output;
        }
        copy(team, input, y);
    }

    /// `states` are the gradients of the last states, and of the first.
    pub fn backward_data(
        &self,
        team: &Team,
        [dy, weights, dx]: [Tensor<'_>; 3],
        states: [States<'_>; 2],
        reserve: Tensor<'_>,
    ) {
        let network = &self.network;
        let mut between = Scratch::<f32>::of(team.simd, &dy);
        let between = Tensor::packed(&mut between, dy.lens());
        for layer in (0..network.layers).rev() {
            let saved = self.saved_in(reserve, layer);
            self.for_each_task(team, layer, |team, task| self.retreat(team, task, [weights, between], saved, states));
            if network.columns(layer, Side::Input) == 0 {
                sum_to(
                    team,
                    saved.d_input.split(1, network.rows() / network.hidden),
                    dx.repeated(1, 1),
                    Blend::REPLACE,
                );
            } else {
                let matrix = network.matrix(weights, layer, Side::Input);
                multiply(team, saved.d_input, matrix, if layer == 0 { dx } else { between }, 0.0);
            }
        }
    }

    /// It needs what [`Self::backward_data`] left in the reserve.
    pub fn backward_weights(&self, team: &Team, x: Tensor<'_>, gradients: Tensor<'_>, reserve: Tensor<'_>) {
        let network = &self.network;
        let mut input = x;
        for layer in 0..network.layers {
            let saved = self.saved_in(reserve, layer);
            multiply(team, saved.d_input.swapped(0, 1), input, network.matrix(gradients, layer, Side::Input), 0.0);
            for direction in 0..network.directions {
                let [d_own, before] = [saved.d_own, saved.before].map(|all| self.one_way(all, 1, direction));
                let matrix = self.one_way(network.matrix(gradients, layer, Side::State), 0, direction);
                multiply(team, d_own.swapped(0, 1), before, matrix, 0.0);
            }
            for (side, terms) in [(Side::Input, saved.d_input), (Side::State, saved.d_own)] {
                if network.has_biases {
                    sum_to(
                        team,
                        terms,
                        gradients.narrowed(0, network.biases(layer, side)).repeated(0, 1),
                        Blend::REPLACE,
                    );
                }
            }
            input = saved.output;
        }
    }

    fn one_way<'a>(&self, all: Tensor<'a>, axis: usize, direction: usize) -> Tensor<'a> {
        all.split(axis, self.network.directions).at(axis, direction)
    }

    fn for_each_task(&self, team: &Team, layer: usize, work: impl Fn(&Team, &Task) + Sync) {
        let directions = self.network.directions;
        let batch = self.batches[0];
        let size = batch.div_ceil(team.threads.div_ceil(directions)).max(LEAST_SEQUENCES);
        team.share_out(directions * batch.div_ceil(size), |team, index| {
            let first = index / directions * size;
            work(team, &Task { layer, direction: index % directions, sequences: first..batch.min(first + size) });
        });
    }

    /// The task's rows at each step, in the order of its direction. They are always its first sequences.
    fn steps(&self, task: &Task) -> Vec<Range<usize>> {
        let Range { start, end } = task.sequences.clone();
        let mut first = 0;
        let rows = self.batches.iter().take_while(|&&batch| batch > start).map(|&batch| {
            first += batch;
            first - batch + start..first - batch + end.min(batch)
        });
        let mut rows: Vec<_> = rows.collect();
        if task.direction == 1 {
            rows.reverse();
        }
        rows
    }

    fn state_of<'a>(&self, task: &Task, all: Option<Tensor<'a>>) -> Option<Tensor<'a>> {
        Some(all?.at(0, task.layer * self.network.directions + task.direction).narrowed(0, task.sequences.clone()))
    }

    /// Runs `work` on copies of the task's states, from the first pair of tensors to the second.
    fn with_states(
        &self,
        team: &Team,
        task: &Task,
        [from, to]: [States<'_>; 2],
        work: impl FnOnce(&mut [f32], &mut [f32]),
    ) {
        let lens = [task.sequences.len(), self.network.hidden];
        let load = |all| self.state_of(task, all).map(|own| Scratch::of(team.simd, &own));
        let [mut h, mut c] = from.map(|all| load(all).unwrap_or_else(|| Scratch::zeroed(lens[0] * lens[1])));
        work(&mut h, &mut c);
        for (mut values, all) in [h, c].into_iter().zip(to) {
            self.state_of(task, all)
                .into_iter()
                .for_each(|own| team.simd.copy(&Tensor::packed(&mut values, &lens), &own));
        }
    }

    fn advance(&self, team: &Team, task: &Task, weights: Tensor<'_>, saved: Saved<'_>, states: [States<'_>; 2]) {
        let network = &self.network;
        let simd = team.simd;
        let n = network.hidden;
        let wide = network.rows() / network.directions;
        let matrix = self.one_way(network.matrix(weights, task.layer, Side::State), 0, task.direction).swapped(0, 1);
        // Turned once here, and not at each step.
        let mut turned = Scratch::<f32>::of(simd, &matrix);
        let matrix = Tensor::packed(&mut turned, &[n, wide]);
        let [input_biases, own_biases] = [Side::Input, Side::State].map(|side| {
            Scratch::<f32>::of(
                simd,
                &self.one_way(weights.narrowed(0, network.biases(task.layer, side)), 0, task.direction),
            )
        });
        self.with_states(team, task, states, |h, c| {
            for rows in self.steps(task) {
                let count = rows.len();
                let here = |all| self.one_way(all, 1, task.direction).narrowed(0, rows.clone());
                let store = |values: &mut [f32], all| simd.copy(&Tensor::packed(values, here(all).lens()), &here(all));
                let mut gates = Scratch::<f32>::of(simd, &here(saved.gates));
                let mut own = Scratch::new(count * wide);
                let mut kept = Scratch::new(count * n);
                store(h, saved.before);
                multiply(team, Tensor::packed(h, &[count, n]), matrix, Tensor::packed(&mut own, &[count, wide]), 0.0);
                for (row, (gates, own)) in gates.chunks_mut(wide).zip(own.chunks_mut(wide)).enumerate() {
                    gates.iter_mut().zip(input_biases.iter()).for_each(|(sum, bias)| *sum += bias);
                    own.iter_mut().zip(own_biases.iter()).for_each(|(sum, bias)| *sum += bias);
                    let [h, c, kept] = [&mut *h, c, &mut kept].map(|all| &mut all[row * n..][..n]);
                    network.cell.forward(gates, own, h, c, kept);
                }
                store(&mut gates, saved.gates);
                store(&mut kept, saved.kept);
                store(h, saved.output);
            }
        });
    }

    fn retreat(
        &self,
        team: &Team,
        task: &Task,
        [weights, dy]: [Tensor<'_>; 2],
        saved: Saved<'_>,
        states: [States<'_>; 2],
    ) {
        let network = &self.network;
        let simd = team.simd;
        let n = network.hidden;
        let wide = network.rows() / network.directions;
        let matrix = self.one_way(network.matrix(weights, task.layer, Side::State), 0, task.direction);
        self.with_states(team, task, states, |dh, dc| {
            for rows in self.steps(task).into_iter().rev() {
                let count = rows.len();
                let here = |all| self.one_way(all, 1, task.direction).narrowed(0, rows.clone());
                let [dy, gates, before, kept] =
                    [dy, saved.gates, saved.before, saved.kept].map(|all| Scratch::<f32>::of(simd, &here(all)));
                dh.iter_mut().zip(dy.iter()).for_each(|(sum, term)| *sum += term);
                let [mut d_input, mut d_own] = [(); 2].map(|()| Scratch::new(count * wide));
                for (row, (d_input, d_own)) in d_input.chunks_mut(wide).zip(d_own.chunks_mut(wide)).enumerate() {
                    let own = row * n..(row + 1) * n;
                    let gates = &gates[row * wide..][..wide];
                    let gradients = [&mut dh[own.clone()], &mut dc[own.clone()], d_input, d_own];
                    network.cell.backward([gates, &before[own.clone()], &kept[own]], gradients);
                }
                let [d_input, d_own] = [&mut d_input, &mut d_own].map(|values| Tensor::packed(values, &[count, wide]));
                simd.copy(&d_input, &here(saved.d_input));
                simd.copy(&d_own, &here(saved.d_own));
                multiply(team, d_own, matrix, Tensor::packed(dh, &[count, n]), 1.0);
            }
        });
    }
}
