//! An access that observers are told of.

use super::{HALF, Machine};
use crate::plan::{AccessStep, Slot};
use rukh_exec::{Outcome, Shared, Touch, WaveState};
use rukh_ir::Action;

impl Machine {
    #[inline(always)]
    pub(super) fn observed_access(&mut self, step: &AccessStep, wave: &WaveState, shared: &mut Shared) -> Outcome<()> {
        let mask = self.uniform(step.mask);
        let lanes = shared.header.lanes as usize;
        if mask == 0 {
            return Ok(());
        }
        // Only the texture unit knows its addresses.
        if matches!(step.access.action, Action::Image(_)) {
            return self.access(step, wave.index, shared);
        }
        let base = self.uniform(step.base);
        let mut addresses = [[0; HALF]; 2];
        let address = |index| step.access.address(base, index, step.index.1);
        for (half, addresses) in addresses[..lanes / HALF].iter_mut().enumerate() {
            match step.index.0 {
                Slot::Uniform(index) => addresses.fill(address(self.uniform(index))),
                Slot::Varying(planes) => {
                    let [low, high] = planes.map(|plane| &self.planes[plane as usize][half].0);
                    for (lane, place) in addresses.iter_mut().enumerate() {
                        *place = address(u64::from(low[lane]) | u64::from(high[lane]) << 32);
                    }
                }
            }
        }
        let mut observers = std::mem::take(&mut self.observers);
        let operand = &|number: usize, lane| self.get(step.data[number], lane);
        let touch = Touch {
            access: &step.access,
            mask,
            addresses: &addresses.as_flattened()[..lanes],
            operand,
            is_compiled: false,
        };
        observers.iter_mut().for_each(|observer| observer.access(&touch, wave, shared));
        let outcome = self.move_words(step, shared).map_or_else(|| self.access(step, wave.index, shared), Ok);
        observers.iter_mut().for_each(|observer| observer.accessed());
        self.observers = observers;
        outcome
    }
}
