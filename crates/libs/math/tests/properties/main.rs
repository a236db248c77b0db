//! Holds every operation, on every instruction set that this CPU has, against plain loops in doubles.

mod array;
mod blas;
mod convolution;
mod gemm;
mod layers;
mod normalisation;
mod recurrent;
mod reduction;

use rukh_math::{Simd, Team};

/// Runs `case` with a seed of its own each time, and with teams of several kinds.
#[allow(clippy::print_stdout, reason = "a failure shows its seed")]
fn for_seeds(count: u64, case: impl Fn(&mut fastrand::Rng, &Team)) {
    let levels: Vec<_> = Simd::available().collect();
    for seed in 0..count {
        let mut random = fastrand::Rng::with_seed(seed);
        let team = &Team::new(levels[random.usize(..levels.len())], [1, 2, 2, 16][random.usize(..4)]);
        println!("seed {seed}: {:?} with {} threads", team.simd, team.threads);
        std::thread::scope(|scope| {
            team.join(|_| {
                scope.spawn(|| team.join(|_| unreachable!("there is a leader")));
                case(&mut random, team);
            });
        });
    }
}
