//! The wave slots of a device, which give the waves that are alive at once different hardware ids.

use parking_lot::Mutex;
use rukh_ir::Placement;
use rukh_settings::Model;
use std::sync::Arc;

/// A bit for each wave slot and each workgroup number that is taken. No model has more than 64 slots.
#[derive(Clone, Copy, Default)]
struct Multiprocessor {
    slots: u64,
    groups: u64,
}

#[derive(Default)]
pub(crate) struct Slots {
    multiprocessors: Mutex<Vec<Multiprocessor>>,
}

/// The slots of one workgroup, which are free again when this is dropped.
pub(crate) struct Reservation {
    owner: Arc<Slots>,
    slots: u64,
    pub placement: Placement,
}

impl Slots {
    /// Takes adjacent slots on the multiprocessor with the fewest waves. `None` if the device is full.
    pub fn reserve(self: &Arc<Self>, model: &Model, waves: u32) -> Option<Reservation> {
        let slot_count = model.threads_per_multiprocessor() / model.wave_size();
        let run = u64::MAX >> (u64::BITS - waves);
        let mut all = self.multiprocessors.lock();
        all.resize(model.multiprocessors() as usize, Multiprocessor::default());

        let with_room = all.iter_mut().zip(0..).filter_map(|(unit, number)| {
            let first_slot = (0..=slot_count - waves).find(|first| unit.slots & run << first == 0)?;
            Some((unit, number, first_slot))
        });
        let (unit, multiprocessor, first_slot) = with_room.min_by_key(|(unit, ..)| unit.slots.count_ones())?;
        let placement = Placement { multiprocessor, group: unit.groups.trailing_ones(), first_slot };
        let slots = run << first_slot;
        unit.slots |= slots;
        unit.groups |= 1 << placement.group;
        Some(Reservation { owner: self.clone(), slots, placement })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let unit = &mut self.owner.multiprocessors.lock()[self.placement.multiprocessor as usize];
        unit.slots &= !self.slots;
        unit.groups &= !(1 << self.placement.group);
    }
}
