//! The quick way for spills and local variables: whole words at one private address for all lanes.

use super::{HALF, Machine};
use crate::plan::{AccessStep, Slot};
use rukh_exec::{Shared, lanes_of, locate};
use rukh_ir::{Action, Space};

impl Machine {
    /// `None`, with nothing done, if the access is of another kind.
    #[inline(always)]
    pub(super) fn move_local(&mut self, step: &AccessStep, wave: u32, shared: &mut Shared) -> Option<()> {
        let access = &step.access;
        let mask = self.uniform(step.mask);
        let (index, index_type) = step.index;
        (access.may_be_private(&shared.header) && access.size >= 4).then_some(())?;
        let first = self.get(index, lanes_of(mask).next()?);
        let (space, offset) = locate(access.space, access.address(self.uniform(step.base), first, index_type));
        let is_inside = space == Space::Private && offset + access.bytes() <= shared.header.private_bytes.into();
        (is_inside && offset % 4 == 0).then_some(())?;
        let lanes = shared.header.lanes as usize;
        let differing = (0..lanes).fold(0, |all, lane| all | u64::from(self.get(index, lane) != first) << lane);
        (differing & mask == 0).then_some(())?;

        // The same word of all lanes lies together.
        let start = wave as usize * shared.private_bytes_per_wave() + offset as usize * lanes;
        let mut rows = shared.private[start..].as_chunks_mut::<4>().0.chunks_exact_mut(lanes);
        let words = usize::from(access.size) / 4;
        match access.action {
            Action::Load => {
                for slot in &step.results {
                    let Slot::Varying(planes) = slot else { return None };
                    for (&plane, row) in planes[..words].iter().zip(&mut rows) {
                        for (half, row) in self.planes[plane as usize].iter_mut().zip(row.chunks_exact(HALF)) {
                            half.0.iter_mut().zip(row).for_each(|(value, &word)| *value = u32::from_le_bytes(word));
                        }
                    }
                }
            }
            Action::Store => {
                for &slot in &step.data {
                    for (word, row) in (0..words).zip(&mut rows) {
                        lanes_of(mask)
                            .for_each(|lane| row[lane] = ((self.get(slot, lane) >> (32 * word)) as u32).to_le_bytes());
                    }
                }
            }
            Action::Atomic(_) | Action::Image(_) => return None,
        }
        Some(())
    }
}
