//! Convolution of signed bytes. It runs in `f32`, in parts that are small enough for every sum to be exact.

use super::{Algorithm, Convolution, Direction};
use crate::layers::map;
use rukh_tensor::OwnMemory;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::Tiles;
use rukh_tensor::{Blend, Team, Type};

/// A product is at most 2¹⁴, and an `f32` holds every integer up to 2²⁴.
const EXACT_TERMS: usize = 1 << 10;

impl Convolution<'_> {
    /// The forward direction. A sum that is too large for an integer `y` wraps round. The algorithm may not be
    /// Winograd's, whose transforms have fractions.
    pub fn run_on_bytes(&self, team: &Team, algorithm: Algorithm, blend: Blend) {
        assert_ne!(algorithm, Algorithm::Winograd);
        let shape = self.shape();
        let parts = Tiles::new(&shape.w[1..], EXACT_TERMS);
        if parts.count() == 1 && blend == Blend::REPLACE && self.y.ty() != Type::I8 {
            return self.run(team, Direction::Forward, algorithm, blend);
        }
        let mut sums = Scratch::<f32>::new(self.y.count());
        let mut totals = Scratch::<f64>::zeroed(self.y.count());
        let sums = self.y.alike_in(&mut sums);
        let totals = self.y.alike_in(&mut totals);
        let (inputs, outputs) = shape.channels();
        for part in parts.iter() {
            // A view cannot have some channels of each of several groups.
            let at_once = if part[0].len() == inputs { shape.y[1] } else { outputs };
            for written in rukh_tensor::tiles::parts(0..shape.y[1], at_once) {
                let mut own = Convolution { y: sums, ..*self }.for_channels(written, part[0].clone());
                for along in 0..3 {
                    own = own.narrowed(along, 0..shape.y[2 + along], part[1 + along].clone());
                }
                own.run(team, Direction::Forward, algorithm, Blend::REPLACE);
            }
            map(team, [totals, sums], totals, Blend::REPLACE, |[total, sum]: [f64; 2]| total + sum);
        }
        let ty = self.y.ty();
        map(team, [totals], self.y, blend, |[total]: [f64; 1]| match ty {
            Type::I8 => f64::from(total as i64 as i8),
            _ => f64::from(total as i64 as i32),
        });
    }
}
