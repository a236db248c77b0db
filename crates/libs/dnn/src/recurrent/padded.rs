//! Sequences of unlike lengths in any order, each padded to the same number of steps: `[steps, batch, size]`.

use super::Recurrence;
use crate::layers::map;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::{Blend, OwnMemory, Team, Tensor};

impl Recurrence {
    /// Copies between the rows of a padded tensor and those of a packed one, in the direction that `copy` gives them.
    fn for_each_row<'a>(
        &self,
        team: &Team,
        [padded, packed]: [Tensor<'a>; 2],
        copy: impl Fn(&Tensor<'a>, &Tensor<'a>) + Sync,
    ) {
        let firsts = self.batches.iter().scan(0, |next, batch| Some(std::mem::replace(next, *next + batch)));
        let firsts: Vec<usize> = firsts.collect();
        team.for_each(self.batches.len(), |step| {
            for rank in 0..self.batches[step] {
                copy(&padded.at(0, step).at(0, self.sequence(rank)), &packed.at(0, firsts[step] + rank));
            }
        });
    }

    /// Gives `work` the packed form of an input, which may be packed already.
    pub(super) fn reading(&self, team: &Team, input: Tensor<'_>, work: impl FnOnce(Tensor<'_>)) {
        let &[_, _, size] = input.lens() else { return work(input) };
        let mut packed = Scratch::<f32>::new(self.rows() * size);
        let packed = Tensor::packed(&mut packed, &[self.rows(), size]);
        self.for_each_row(team, [input, packed], |padded, packed| team.simd.copy(padded, packed));
        work(packed);
    }

    /// `work` writes the packed form of an output, which may be packed itself.
    pub(super) fn writing(&self, team: &Team, output: Tensor<'_>, work: impl FnOnce(Tensor<'_>)) {
        let &[_, _, size] = output.lens() else { return work(output) };
        let mut packed = Scratch::<f32>::new(self.rows() * size);
        let packed = Tensor::packed(&mut packed, &[self.rows(), size]);
        work(packed);
        if let Some(padding) = self.padding {
            map(team, [], output, Blend::REPLACE, |[]| padding);
        }
        self.for_each_row(team, [output, packed], |padded, packed| team.simd.copy(packed, padded));
    }
}
