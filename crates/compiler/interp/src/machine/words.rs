//! The quick way for the commonest accesses: plain loads and stores of aligned words, all within bounds.

use super::{HALF, Machine};
use crate::plan::{AccessStep, Plane, Slot};
use rukh_exec::{Shared, locate};
use rukh_ir::{Action, Space};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

trait Memory {
    fn get(&self, word: usize) -> u32;
    fn set(&mut self, word: usize, value: u32);
}

impl Memory for &mut [[u8; 4]] {
    #[inline(always)]
    fn get(&self, word: usize) -> u32 {
        u32::from_le_bytes(self[word])
    }

    #[inline(always)]
    fn set(&mut self, word: usize, value: u32) {
        self[word] = value.to_le_bytes();
    }
}

impl Memory for &[AtomicU32] {
    #[inline(always)]
    fn get(&self, word: usize) -> u32 {
        self[word].load(Relaxed)
    }

    #[inline(always)]
    fn set(&mut self, word: usize, value: u32) {
        self[word].store(value, Relaxed);
    }
}

impl Machine {
    /// `None`, with nothing done, if the access is of another kind.
    #[inline(always)]
    pub(super) fn move_words(&mut self, step: &AccessStep, shared: &mut Shared) -> Option<()> {
        let access = &step.access;
        let mask = self.uniform(step.mask);
        let (Slot::Varying(index), index_type) = step.index else {
            return None;
        };
        let slots = match access.action {
            _ if access.coherent || access.size < 4 || access.space == Space::Private || mask == 0 => return None,
            Action::Load => &step.results,
            // Another thread must not see a part of these.
            Action::Store if access.space != Space::Lds && matches!(access.bytes(), 8 | 16) => return None,
            Action::Store => &step.data,
            Action::Atomic(_) | Action::Image(_) => return None,
        };
        let mut planes = SmallVec::<[Plane; 8]>::new();
        for slot in slots {
            let Slot::Varying(pair) = slot else { return None };
            planes.extend_from_slice(&pair[..usize::from(access.size) / 4]);
        }

        // An inactive lane takes the place of the first active one, so that no loop below has to know of it.
        let base = self.uniform(step.base);
        let halves = shared.header.lanes as usize / HALF;
        let first = access.address(base, self.get(step.index.0, mask.trailing_zeros() as usize), index_type);
        (locate(access.space, first).0 != Space::Private).then_some(())?;
        let mut distances = [[0i32; HALF]; 2];
        let mut stray = first % 4;
        for (half, distances) in distances[..halves].iter_mut().enumerate() {
            let [low, high] = index.map(|plane| &self.planes[plane as usize][half].0);
            for (lane, distance) in distances.iter_mut().enumerate() {
                let whole = access
                    .address(base, u64::from(low[lane]) | u64::from(high[lane]) << 32, index_type)
                    .wrapping_sub(first);
                let whole = whole & (mask >> (half * HALF + lane) & 1).wrapping_neg();
                *distance = whole as i32 >> 2;
                stray |= whole ^ (i64::from(*distance) << 2) as u64;
            }
        }
        let all = distances[..halves].as_flattened();
        let (least, most) =
            all.iter().fold((0, 0), |(least, most), &distance| (distance.min(least), distance.max(most)));
        let start = first.checked_add_signed(4 * i64::from(least)).filter(|_| stray == 0)?;
        let count = (most - least) as usize + planes.len();
        let places = &distances.map(|half| half.map(|distance| (distance - least) as u32))[..halves];

        if access.space == Space::Lds {
            let words = shared.lds.as_chunks_mut().0.get_mut(start as usize / 4..)?.get_mut(..count)?;
            self.transfer(access.action, words, places, mask, &planes);
        } else {
            let span = shared.view.span(start, rukh_exec::intent_of(access.action))?;
            self.transfer(access.action, span.words(start, count)?, places, mask, &planes);
        }
        Some(())
    }

    #[inline(always)]
    fn transfer(
        &mut self,
        action: Action,
        mut memory: impl Memory,
        places: &[[u32; HALF]],
        mut mask: u64,
        planes: &[Plane],
    ) {
        if action == Action::Load {
            for (word, &plane) in planes.iter().enumerate() {
                for (half, places) in self.planes[plane as usize].iter_mut().zip(places) {
                    half.0
                        .iter_mut()
                        .zip(places)
                        .for_each(|(value, &place)| *value = memory.get(place as usize + word));
                }
            }
        } else if let (&[plane], true) = (planes, mask.count_ones() as usize == places.len() * HALF) {
            for (half, places) in self.planes[plane as usize].iter().zip(places) {
                half.0.iter().zip(places).for_each(|(&value, &place)| memory.set(place as usize, value));
            }
        } else {
            while mask != 0 {
                let lane = mask.trailing_zeros() as usize;
                let place = places[lane / HALF][lane % HALF] as usize;
                planes.iter().enumerate().for_each(|(word, &plane)| memory.set(place + word, self.lane(plane, lane)));
                mask &= mask - 1;
            }
        }
    }
}
