//! One step of one sequence. Each row holds its gates one after another, in MIOpen's order.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    Relu,
    Tanh,
    /// Input, forget, output and candidate.
    Lstm,
    /// Update, reset and candidate. The reset gate applies after the product with the state.
    Gru,
}

fn logistic(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

/// Quicker than the C library's, and its absolute error is as small.
fn tanh(x: f32) -> f32 {
    if x.abs() < 0.04 { x - x * x * x / 3.0 } else { 2.0 * logistic(2.0 * x) - 1.0 }
}

impl Cell {
    pub fn gates(self) -> usize {
        match self {
            Self::Relu | Self::Tanh => 1,
            Self::Lstm => 4,
            Self::Gru => 3,
        }
    }

    /// `gates` come as the input's share, and leave activated. `own` is the state's share. `kept` gets what
    /// [`Self::backward`] needs besides.
    pub(super) fn forward(self, gates: &mut [f32], own: &[f32], h: &mut [f32], c: &mut [f32], kept: &mut [f32]) {
        let n = h.len();
        for j in 0..n {
            let mut gate = |index: usize, share: f32, activate: fn(f32) -> f32| {
                let at = index * n + j;
                gates[at] = activate(gates[at] + share * own[at]);
                gates[at]
            };
            match self {
                Self::Relu => h[j] = gate(0, 1.0, |x| if x < 0.0 { 0.0 } else { x }),
                Self::Tanh => h[j] = gate(0, 1.0, tanh),
                Self::Lstm => {
                    let [input, forget, output] = [0, 1, 2].map(|index| gate(index, 1.0, logistic));
                    kept[j] = c[j];
                    c[j] = forget * c[j] + input * gate(3, 1.0, tanh);
                    h[j] = output * tanh(c[j]);
                }
                Self::Gru => {
                    let [update, reset] = [0, 1].map(|index| gate(index, 1.0, logistic));
                    kept[j] = own[2 * n + j];
                    h[j] = update * h[j] + (1.0 - update) * gate(2, reset, tanh);
                }
            }
        }
    }

    /// Gives the gradients of the input's and the state's shares. `dh` keeps only what does not pass through those.
    pub(super) fn backward(self, [gates, before, kept]: [&[f32]; 3], [dh, dc, d_input, d_own]: [&mut [f32]; 4]) {
        let n = dh.len();
        for j in 0..n {
            let gate = |index: usize| gates[index * n + j];
            let d = std::mem::take(&mut dh[j]);
            let slope = |index: usize| gate(index) * (1.0 - gate(index));
            let tanh_slope = |value: f32| 1.0 - value * value;
            let gradients: &[f32] = match self {
                Self::Relu => &[if gate(0) > 0.0 { d } else { 0.0 }],
                Self::Tanh => &[d * tanh_slope(gate(0))],
                Self::Lstm => {
                    let squashed = tanh(gate(1) * kept[j] + gate(0) * gate(3));
                    let d_cell = dc[j] + d * gate(2) * tanh_slope(squashed);
                    dc[j] = d_cell * gate(1);
                    let d_candidate = d_cell * gate(0) * tanh_slope(gate(3));
                    &[d_cell * gate(3) * slope(0), d_cell * kept[j] * slope(1), d * squashed * slope(2), d_candidate]
                }
                Self::Gru => {
                    let d_candidate = d * (1.0 - gate(0)) * tanh_slope(gate(2));
                    dh[j] = d * gate(0);
                    &[d * (before[j] - gate(2)) * slope(0), d_candidate * kept[j] * slope(1), d_candidate]
                }
            };
            for (index, &gradient) in gradients.iter().enumerate() {
                let share = if self == Self::Gru && index == 2 { gate(1) } else { 1.0 };
                d_input[index * n + j] = gradient;
                d_own[index * n + j] = share * gradient;
            }
        }
    }
}
