//! Another order for a launch's workgroups.

/// Workgroups change places only within windows that a device holds all at once. A kernel may wait for the workgroups
/// before its own, and those must not be kept from starting.
pub(crate) struct Shuffle {
    seed: u64,
    whole: Vec<u32>,
    /// Where the last window starts, if that is short, and its order.
    last: (u64, Vec<u32>),
}

impl Shuffle {
    pub fn new(seed: u64, count: u64, window: u64) -> Self {
        let order = |length: u64| {
            let mut order: Vec<_> = (0..length as u32).collect();
            fastrand::Rng::with_seed(seed).shuffle(&mut order);
            order
        };
        Self { seed, whole: order(window.min(count)), last: (count / window * window, order(count % window)) }
    }

    /// The number of the workgroup that has this turn.
    pub fn workgroup(&self, turn: u64) -> u64 {
        let window = self.whole.len() as u64;
        match turn.checked_sub(self.last.0) {
            Some(at) => self.last.0 + u64::from(self.last.1[at as usize]),
            None => turn / window * window + u64::from(self.whole[(turn % window) as usize]),
        }
    }

    /// What orders that workgroup's waves.
    pub fn waves(&self, turn: u64) -> fastrand::Rng {
        fastrand::Rng::with_seed(fastrand::Rng::with_seed(self.seed).u64(..) ^ turn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_workgroup_has_one_turn_within_its_window() {
        for count in [1, 7, 16, 32, 45] {
            let shuffle = Shuffle::new(3, count, 16);
            let mut order: Vec<_> = (0..count).map(|turn| shuffle.workgroup(turn)).collect();
            assert!(order.iter().zip(0..).all(|(number, turn)| number / 16 == turn / 16));
            assert_eq!(order.is_sorted(), count == 1);
            order.sort_unstable();
            assert!(order.into_iter().eq(0..count));
        }
    }
}
