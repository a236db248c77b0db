//! The loss of connectionist temporal classification, and its gradient.

use rukh_tensor::scratch::Scratch;
use rukh_tensor::{OwnMemory, Team, Tensor};

#[derive(Clone, Copy)]
pub struct Ctc {
    pub blank: usize,
    /// If not, the scores are logarithms of probabilities, and the gradient is by the probabilities.
    pub applies_softmax: bool,
}

pub struct Labelled {
    pub labels: Vec<usize>,
    pub steps: usize,
}

/// The logarithm of a sum of numbers that are given by theirs.
fn log_sum(terms: &[f64]) -> f64 {
    let greatest = terms.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if greatest.is_infinite() {
        greatest
    } else {
        greatest + terms.iter().map(|term| (term - greatest).exp()).sum::<f64>().ln()
    }
}

/// For each step and each place of `path`, the logarithm of the probability of getting there, that step included.
fn arrivals<'a>(path: &[usize], steps: impl Iterator<Item = &'a [f64]>) -> Vec<Vec<f64>> {
    // Before the first step, all stand before the first label.
    let start: Vec<_> = (0..path.len()).map(|place| if place == 0 { 0.0 } else { f64::NEG_INFINITY }).collect();
    let mut all: Vec<Vec<f64>> = Vec::new();
    for logs in steps {
        let before = all.last().unwrap_or(&start);
        // A blank may be passed over, unless it parts two labels that are alike.
        let reach = |place: usize| if place >= 2 && path[place] != path[place - 2] { 2 } else { place.min(1) };
        all.push(
            (0..path.len()).map(|place| log_sum(&before[place - reach(place)..=place]) + logs[path[place]]).collect(),
        );
    }
    all
}

impl Ctc {
    /// `scores` and `gradients` are `[steps, batch, classes]`. Past a sequence's end the gradient is 0.
    pub fn run(self, team: &Team, sequences: &[Labelled], [scores, losses, gradients]: [Tensor<'_>; 3]) {
        let classes = scores.lens()[2];
        team.for_each(sequences.len(), |index| {
            let Labelled { labels, steps } = &sequences[index];
            let gradients = gradients.at(1, index);
            let mut logs = Scratch::<f64>::of(team.simd, &scores.at(1, index).narrowed(0, 0..*steps));
            for row in logs.chunks_mut(classes).filter(|_| self.applies_softmax) {
                let total = log_sum(row);
                row.iter_mut().for_each(|log| *log -= total);
            }
            let path: Vec<_> = labels.iter().flat_map(|&label| [self.blank, label]).chain([self.blank]).collect();
            let reversed: Vec<_> = path.iter().rev().copied().collect();
            let ahead = arrivals(&path, logs.chunks(classes));
            let behind = arrivals(&reversed, logs.chunks(classes).rev());
            let whole = ahead.last().map_or(0.0, |last| log_sum(&last[path.len().saturating_sub(2)..]));

            let mut slopes = Scratch::<f64>::zeroed(gradients.count());
            for (step, (slopes, logs)) in slopes.chunks_mut(classes).zip(logs.chunks(classes)).enumerate() {
                let through = ahead[step].iter().zip(behind[steps - 1 - step].iter().rev()).map(|(a, b)| a + b);
                // Both ways count this step.
                let times = if self.applies_softmax { 1.0 } else { 2.0 };
                for (log, &class) in through.zip(&path).filter(|(log, _)| *log != f64::NEG_INFINITY) {
                    slopes[class] -= (log - times * logs[class] - whole).exp();
                }
                if self.applies_softmax {
                    slopes.iter_mut().zip(logs).for_each(|(slope, log)| *slope += log.exp());
                }
            }
            team.simd.copy(&Tensor::packed(&mut slopes, gradients.lens()), &gradients);
            team.simd.copy(&Tensor::packed(&mut [-whole], &[1]), &losses.narrowed(0, index..index + 1));
        });
    }
}
