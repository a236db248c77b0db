//! Recurrent networks.
//!
//! Sequences are packed: there is a row for each sequence that still goes on at the first step, then for each at the
//! second, and so on, and the longer sequences come first. States are `[layers × directions, batch, hidden]`, and may
//! have rows for more sequences than run. An input or an output may also be [padded].

mod cell;
mod padded;
mod weights;

pub use cell::Cell;
pub use weights::{Network, Side};

use crate::layers::{Dropout, Generator, copy, map, sum_to};
use rukh_math::blas::{Gemm, Matrices};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::{Blend, OwnMemory, Team, Tensor};
use std::ops::Range;

/// A task copies the state's matrix at each step, which fewer sequences would not repay.
const LEAST_SEQUENCES: usize = 12;

pub struct Recurrence {
    pub network: Network,
    /// How many sequences go on at each step.
    pub batches: Vec<usize>,
    /// Where the longest sequence is in the states and in padded tensors, then the next, and so on. If the list is
    /// empty, they are in that order already.
    pub order: Vec<usize>,
    /// What a padded output gets beyond the ends of its sequences, unless it stays as it is.
    pub padding: Option<f32>,
    /// In training, it acts on each layer's output but the last.
    pub dropout: Option<Dropout>,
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

/// As MIOpen does, it clears the results' rows for sequences that do not run.
fn clear_spare_rows(team: &Team, recurrence: &Recurrence, results: States<'_>) {
    for state in results.into_iter().flatten() {
        for rank in recurrence.batches[0]..state.lens()[1] {
            map(team, [], state.at(1, recurrence.sequence(rank)), Blend::REPLACE, |[]| 0.0f32);
        }
    }
}

impl Recurrence {
    pub fn rows(&self) -> usize {
        self.batches.iter().sum()
    }

    fn sequence(&self, rank: usize) -> usize {
        self.order.get(rank).copied().unwrap_or(rank)
    }

    /// The `f32`s that the forward pass leaves for the others.
    pub fn reserve_count(&self) -> usize {
        self.rows().saturating_mul(self.reserve_per_row())
    }

    pub fn reserve_per_row(&self) -> usize {
        let network = &self.network;
        let dropped = if self.dropout.is_some() { 2 * (network.layers - 1) } else { 0 };
        network.layers * self.saved_per_row() + dropped * network.directions * network.hidden
    }

    fn saved_per_row(&self) -> usize {
        3 * (self.network.directions * self.network.hidden + self.network.rows())
    }

    /// The dropout between a layer and the one before, with its mask and its result. They end the reserve.
    fn dropout_before<'a>(&self, reserve: Tensor<'a>, layer: usize) -> Option<(Dropout, [Tensor<'a>; 2])> {
        let dropout = self.dropout.filter(|_| layer > 0)?;
        let layers = self.network.layers;
        let all = reserve.narrowed(0, layers * self.rows() * self.saved_per_row()..self.reserve_count());
        let pair = all.split(0, layers - 1).at(0, layer - 1).split(0, 2);
        Some((dropout, [0, 1].map(|which| pair.at(0, which).split(0, self.rows()))))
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
        let size = self.rows() * self.saved_per_row();
        self.saved(reserve.narrowed(0, layer * size..(layer + 1) * size))
    }

    /// `x` is `[rows, input]`, and `y` `[rows, directions × hidden]`. Training has a reserve, and the generator of
    /// its dropout. Without it, no gradients can follow.
    pub fn forward(
        &self,
        team: &Team,
        [x, weights, y]: [Tensor<'_>; 3],
        states: [States<'_>; 2],
        training: Option<(Tensor<'_>, Generator)>,
    ) {
        self.reading(team, x, |x| {
            self.writing(team, y, |y| self.forward_packed(team, [x, weights, y], states, training))
        });
        clear_spare_rows(team, self, states[1]);
    }

    fn forward_packed(
        &self,
        team: &Team,
        [x, weights, y]: [Tensor<'_>; 3],
        states: [States<'_>; 2],
        mut training: Option<(Tensor<'_>, Generator)>,
    ) {
        let reserve = training.map(|(reserve, _)| reserve);
        let network = &self.network;
        let own_count = self.rows() * (3 * network.directions * network.hidden + network.rows());
        let mut own = Scratch::<f32>::new(if reserve.is_some() { 0 } else { own_count });
        let own_lens = [own.len()];
        let own = Tensor::packed(&mut own, &own_lens);
        let mut input = x;
        for layer in 0..network.layers {
            let saved = reserve.map_or_else(|| self.saved(own), |reserve| self.saved_in(reserve, layer));
            if let Some((reserve, generator)) = &mut training
                && let Some((dropout, [mask, dropped])) = self.dropout_before(*reserve, layer)
            {
                dropout.draw(team, *generator, mask);
                dropout.apply(team, input, mask, dropped);
                // Not its successor, which is the next call's.
                *generator = Generator(!generator.successor().0);
                input = dropped;
            }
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
        self.reading(team, dy, |dy| {
            self.writing(team, dx, |dx| self.backward_data_packed(team, [dy, weights, dx], states, reserve));
        });
        clear_spare_rows(team, self, states[1]);
    }

    fn backward_data_packed(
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
            if let Some((dropout, [mask, _])) = self.dropout_before(reserve, layer) {
                dropout.apply(team, between, mask, between);
            }
        }
    }

    /// It needs what [`Self::backward_data`] left in the reserve.
    pub fn backward_weights(&self, team: &Team, x: Tensor<'_>, gradients: Tensor<'_>, reserve: Tensor<'_>) {
        self.reading(team, x, |x| self.backward_weights_packed(team, x, gradients, reserve));
    }

    fn backward_weights_packed(&self, team: &Team, x: Tensor<'_>, gradients: Tensor<'_>, reserve: Tensor<'_>) {
        let network = &self.network;
        let mut input = x;
        for layer in 0..network.layers {
            let saved = self.saved_in(reserve, layer);
            if let Some((_, [_, dropped])) = self.dropout_before(reserve, layer) {
                input = dropped;
            }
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

    /// Visits the row of each of the task's sequences in a state, and in the task's copy of it.
    fn for_each_state(&self, task: &Task, all: Tensor<'_>, own: &mut [f32], visit: impl Fn(&Tensor<'_>, &Tensor<'_>)) {
        let all = all.at(0, task.layer * self.network.directions + task.direction);
        for (rank, own) in task.sequences.clone().zip(own.chunks_mut(self.network.hidden)) {
            visit(&all.at(0, self.sequence(rank)), &Tensor::packed(own, &[self.network.hidden]));
        }
    }

    /// Runs `work` on copies of the task's states, from the first pair of tensors to the second.
    fn with_states(
        &self,
        team: &Team,
        task: &Task,
        [from, to]: [States<'_>; 2],
        work: impl FnOnce(&mut [f32], &mut [f32]),
    ) {
        let [mut h, mut c] = from.map(|all| {
            let mut own = Scratch::zeroed(task.sequences.len() * self.network.hidden);
            if let Some(all) = all {
                self.for_each_state(task, all, &mut own, |row, own| team.simd.copy(row, own));
            }
            own
        });
        work(&mut h, &mut c);
        for (mut own, all) in [h, c].into_iter().zip(to) {
            if let Some(all) = all {
                self.for_each_state(task, all, &mut own, |row, own| team.simd.copy(own, row));
            }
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
