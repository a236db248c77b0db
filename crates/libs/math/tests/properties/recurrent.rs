//! Padded sequences and dropout, on a stack of plain cells that runs each sequence alone.

use crate::array::{Array, packed, up_to};
use crate::for_seeds;
use crate::layers::gradient;
use rukh_dnn::layers::{Dropout, Generator};
use rukh_dnn::recurrent::{Cell, Network, Recurrence, Side};
use rukh_math::{Team, Type};

const PADDING: f64 = 0.5;

struct Case {
    recurrence: Recurrence,
    lengths: Vec<usize>,
    /// `[steps, batch, hidden]`, which `x` and `y` both have.
    lens: [usize; 3],
}

impl Case {
    fn outputs(&self, team: &Team, x: &mut [f32], weights: &mut [f32]) -> Vec<f32> {
        let mut y = vec![0.0; x.len()];
        let mut reserve = vec![0.0f32; self.recurrence.reserve_count()];
        let [count, reserved] = [weights.len(), reserve.len()];
        let tensors = [packed(x, &self.lens), packed(weights, &[count]), packed(&mut y, &self.lens)];
        self.recurrence.forward(team, tensors, [[None; 2]; 2], Some((packed(&mut reserve, &[reserved]), Generator(1))));
        y
    }

    /// What dropout multiplies by between the two layers. Two layers that pass their input on show it.
    fn factors(&mut self, team: &Team) -> Vec<f32> {
        let network = self.recurrence.network;
        let mut weights = vec![0.0; network.weight_count()];
        for layer in 0..2 {
            weights[network.matrices(layer, Side::Input)].iter_mut().step_by(network.hidden + 1).for_each(|w| *w = 1.0);
        }
        self.recurrence.network.cell = Cell::Relu;
        let factors = self.outputs(team, &mut vec![1.0; self.lens.iter().product()], &mut weights);
        self.recurrence.network = network;
        factors
    }

    /// `y`, and then the last states.
    fn definition(&self, factors: &[f32], [x, weights, first_states]: [&[f64]; 3]) -> Vec<f64> {
        let [_, batch, hidden] = self.lens;
        let mut y = vec![PADDING; x.len()];
        let mut states = first_states.to_vec();
        for (sequence, &length) in self.lengths.iter().enumerate() {
            for step in 0..length {
                let row = (step * batch + sequence) * hidden..(step * batch + sequence + 1) * hidden;
                let mut input = x[row.clone()].to_vec();
                for layer in 0..2 {
                    let state = &mut states[(layer * batch + sequence) * hidden..][..hidden];
                    let product = |side, vector: &[f64], unit: usize| -> f64 {
                        let matrix = &weights[self.recurrence.network.matrices(layer, side)];
                        matrix[unit * hidden..].iter().zip(vector).map(|(w, value)| w * value).sum()
                    };
                    let unit = |unit| (product(Side::Input, &input, unit) + product(Side::State, state, unit)).tanh();
                    let output: Vec<f64> = (0..hidden).map(unit).collect();
                    state.copy_from_slice(&output);
                    y[row.clone()].copy_from_slice(&output);
                    input =
                        output.iter().zip(&factors[row.clone()]).map(|(h, &factor)| h * f64::from(factor)).collect();
                }
            }
        }
        [y, states].concat()
    }
}

#[test]
fn padded_sequences_with_dropout() {
    for_seeds(12, |random, team| {
        let lens @ [steps, batch, hidden] = [up_to(random, 4), up_to(random, 15), up_to(random, 4)];
        let lengths: Vec<usize> = (0..batch).map(|_| random.usize(1..=steps)).collect();
        let mut order: Vec<usize> = (0..batch).collect();
        order.sort_by_key(|&sequence| steps - lengths[sequence]);
        let batches = (0..lengths[order[0]]).map(|step| lengths.iter().filter(|&&len| len > step).count()).collect();
        let network = Network {
            cell: Cell::Tanh,
            input: hidden,
            hidden,
            layers: 2,
            directions: 1,
            has_biases: false,
            skips_input: false,
        };
        let dropout = random.bool().then_some(Dropout { rate: 0.5 });
        let recurrence = Recurrence { network, batches, order, padding: Some(PADDING as f32), dropout };
        let mut case = Case { recurrence, lengths, lens };
        let factors = case.factors(team);
        assert!(dropout.is_none() || factors.iter().all(|factor| [0.0, 2.0, PADDING as f32].contains(factor)));

        let [mut x, mut y, mut dy, mut dx] = [0; 4].map(|_| Array::random(random, Type::F32, &lens));
        let [mut hx, mut hy, mut dhy, mut dhx] = [0; 4].map(|_| Array::random(random, Type::F32, &[2, batch, hidden]));
        let [mut w, mut dw] = [0; 2].map(|_| Array::random(random, Type::F32, &[network.weight_count()]));
        let mut reserve = vec![0.0f32; case.recurrence.reserve_count()];
        let reserve = packed(&mut reserve, &[case.recurrence.reserve_count()]);
        let states = [[Some(hx.tensor()), None], [Some(hy.tensor()), None]];
        case.recurrence.forward(team, [x.tensor(), w.tensor(), y.tensor()], states, Some((reserve, Generator(1))));
        case.recurrence.padding = Some(0.0);
        let states = [[Some(dhy.tensor()), None], [Some(dhx.tensor()), None]];
        case.recurrence.backward_data(team, [dy.tensor(), w.tensor(), dx.tensor()], states, reserve);
        case.recurrence.backward_weights(team, x.tensor(), dw.tensor(), reserve);

        let [x, w, hx] = [x, w, hx].map(|array| array.values());
        let expected = case.definition(&factors, [&x, &w, &hx]);
        y.assert_close(&expected[..x.len()], 1.0, &lens);
        hy.assert_close(&expected[x.len()..], 1.0, &lens);
        let gradients = [dy.values(), dhy.values()].concat();
        dx.assert_close(&gradient(&x, &gradients, |x| case.definition(&factors, [x, &w, &hx])), 2.0, &lens);
        dw.assert_close(&gradient(&w, &gradients, |w| case.definition(&factors, [&x, w, &hx])), 2.0, &lens);
        dhx.assert_close(&gradient(&hx, &gradients, |hx| case.definition(&factors, [&x, &w, hx])), 2.0, &lens);
    });
}
