//! The gradient of the weights is a sum over all pixels. This shares it out, and keeps it accurate.

use rukh_tensor::Team;
use rukh_tensor::scratch::Scratch;

/// After so many tiles a running sum is put aside, so that it never dwarfs what is added to it.
const RUN: usize = 64;
const LARGE: usize = 256 << 10;

pub(super) struct Sum {
    /// Parts of the result, each of `size` values.
    pub blocks: usize,
    pub size: usize,
    /// Parts of the pixels.
    pub tiles: usize,
}

impl Sum {
    /// `add` gets a block and a tile, and `finish` a block and its total. The order of the additions does not depend on
    /// which thread is quicker.
    pub fn run(
        self,
        team: &Team,
        add: impl Fn(usize, usize, &mut [f32]) + Sync,
        finish: impl Fn(usize, &mut [f32]) + Sync,
    ) {
        // Each share has sums of its own to clear and to add, which for large ones costs more than waiting does.
        let tasks = if self.size > LARGE { team.threads } else { team.enough_tasks() };
        let shares = tasks.div_ceil(self.blocks).min(self.tiles);
        let sum_share = |block: usize, share: usize| {
            let tiles = share * self.tiles / shares..(share + 1) * self.tiles / shares;
            total(rukh_tensor::tiles::parts(tiles, RUN).map(|run| {
                let mut sums = Scratch::zeroed(self.size);
                run.for_each(|tile| add(block, tile, &mut sums));
                sums
            }))
        };
        if shares == 1 {
            return team.for_each(self.blocks, |block| finish(block, &mut sum_share(block, 0)));
        }
        let sums = team.map(self.blocks * shares, |task| sum_share(task / shares, task % shares));
        team.for_each(self.blocks, |block| {
            let mut all = Scratch::zeroed(self.size);
            sums[block * shares..][..shares].iter().for_each(|share| add_to(&mut all, share));
            finish(block, &mut all);
        });
    }
}

fn total(runs: impl Iterator<Item = Scratch<f32>>) -> Scratch<f32> {
    let add = |mut total: Scratch<f32>, run: Scratch<f32>| {
        add_to(&mut total, &run);
        total
    };
    runs.reduce(add).expect("each share has a tile")
}

fn add_to(total: &mut [f32], part: &[f32]) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
}
