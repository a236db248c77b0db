//! From the host's addresses to the card's: through a window if that holds all lanes, and else by the tables of pages.

use super::{Emitter, Parts};
use crate::interface::{Event, Launch, Window, data_offset, pages};
use crate::plan::{Group, Sum};
use crate::writer::{Ty, Val};
use rukh_ir::{Action, Space, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::MemoryAccess;
use std::mem::offset_of;

/// If loops use more windows, each is read where it is used, since they would not all fit in scalar registers.
const MOST_KEPT_WINDOWS: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct WindowFields<'w> {
    shift: Val<'w>,
    base: Val<'w>,
    places: Val<'w>,
}

#[derive(Clone)]
pub(super) struct Translation<'w> {
    /// The card's, of a group's lowest byte. A lane that is not wanted, or is local, gets one that it may read.
    pub addresses: Parts<'w>,
    /// Unless this holds, no lane is local.
    pub has_left_window: Val<'w>,
}

impl Group {
    /// Atomics must be aligned.
    fn needed_zeros(&self) -> Option<u64> {
        matches!(self.members[0].1.action, Action::Atomic(_)).then_some(self.bytes - 1)
    }
}

impl<'w> Emitter<'w> {
    pub(super) fn windows_of_loops(&self) -> FxHashMap<usize, WindowFields<'w>> {
        let groups = self.plan.addresses.groups.iter().filter(|group| group.is_in_loop);
        let numbers: FxHashSet<_> = groups.filter_map(|group| Some(group.window?.0)).collect();
        let kept = numbers.iter().filter(|_| numbers.len() <= MOST_KEPT_WINDOWS);
        kept.map(|&number| (number, self.read_window(number))).collect()
    }

    fn read_window(&self, number: usize) -> WindowFields<'w> {
        let field = |offset, ty| self.of_launch(data_offset(number) + offset, ty);
        WindowFields {
            shift: field(offset_of!(Window, shift), Ty::U64),
            base: field(offset_of!(Window, base), Ty::U64),
            places: field(offset_of!(Window, places), Ty::U32),
        }
    }

    /// A sum plus a uniform addend, whose type it has. One term may be left out.
    pub(super) fn total(&self, sum: &Sum, without: Option<Value>, addend: Val<'w>, part: u32) -> Val<'w> {
        let terms = sum.terms.iter().filter(|&&term| Some(term) != without);
        let terms = terms.map(|&term| self.get(term, part).resize(addend.ty));
        match sum.is_rounded {
            true => (terms.fold(addend.like(0), |total, term| total + term) & !3) + addend,
            false => terms.fold(addend, |total, term| total + term),
        }
    }

    /// Of the wanted lanes: those in LDS, those in private memory, and the others.
    pub(super) fn lanes_by_memory(&self, group: &Group, is_wanted: &[Val<'w>]) -> [Parts<'w>; 3] {
        let constant = self.writer.constant(Ty::U64, group.lowest);
        let highs: Parts<'w> =
            (0..self.parts).map(|part| self.total(&group.sum, None, constant, part).high()).collect();
        let lanes_where = |holds: &dyn Fn(Val<'w>) -> Val<'w>| -> Parts<'w> {
            highs.iter().zip(is_wanted).map(|(&high, is_wanted)| is_wanted.and(holds(high))).collect()
        };
        let [lds, private] = [Space::LDS_APERTURE, Space::PRIVATE_APERTURE].map(u64::from);
        [
            lanes_where(&|high| high.equals(lds)),
            lanes_where(&|high| high.equals(private)),
            lanes_where(&|high| high.differs(lds) & high.differs(private)),
        ]
    }

    pub(super) fn translate(&self, number: usize, is_wanted: &[Val<'w>]) -> Translation<'w> {
        let group = &self.plan.addresses.groups[number];
        let translate = || match group.window {
            Some((window, root)) => self.through_window(group, window, root, is_wanted),
            None => Translation { addresses: self.by_pages(group, is_wanted), has_left_window: self.writer.always() },
        };
        self.translations.borrow_mut().entry(number).or_insert_with(translate).clone()
    }

    fn through_window(
        &self,
        group: &Group,
        window: usize,
        root: Option<Value>,
        is_wanted: &[Val<'w>],
    ) -> Translation<'w> {
        let window = self.kept_windows.get(&window).copied().unwrap_or_else(|| self.read_window(window));
        let mut misses = Vec::new();
        let mut on_card = Vec::new();
        for (&is_wanted, part) in is_wanted.iter().zip(0..) {
            let place = self.total(&group.sum, root, window.shift, part);
            let fits = place.is_below(window.places.resize(Ty::U64));
            // A window for atomics starts at a page.
            let fits = group.needed_zeros().map_or(fits, |zeros| fits & (place.low() & zeros).equals(0));
            let needs_no_stand_in = is_wanted.is_always() || group.writes;
            let place = if needs_no_stand_in { place.low() } else { fits.select(place.low(), 0) };
            misses.push(is_wanted.and(!fits));
            on_card.push(window.base + place.resize(Ty::U64));
        }
        let has_left_window = self.any(&misses);
        let addresses = self.writer.choose(has_left_window, || self.by_pages(group, is_wanted), || on_card);
        Translation { addresses, has_left_window }
    }

    fn by_pages(&self, group: &Group, is_wanted: &[Val<'w>]) -> Parts<'w> {
        let field = |offset| self.of_launch(offset, Ty::U64);
        let in_global = group.may_be_local.then(|| self.lanes_by_memory(group, is_wanted));
        let is_wanted = in_global.as_ref().map_or(is_wanted, |[.., in_global]| in_global);
        let mut addresses = Vec::new();
        let mut is_at_fault = Vec::new();
        let mut on_card = Vec::new();
        for (&is_wanted, part) in is_wanted.iter().zip(0..) {
            let address = self.total(&group.sum, None, self.writer.constant(Ty::U64, group.lowest), part);
            let [mut is_valid, mut found] = self.look_up(group, address);
            if !group.writes {
                let place = address - field(offset_of!(Launch, data));
                let length = field(offset_of!(Launch, data_bytes));
                let is_data = place.is_below(length) & (place + (group.bytes - 1)).is_below(length);
                is_valid = is_valid | is_data;
                found = is_data.select(field(offset_of!(Launch, data_on_card)) + place, found);
            }
            addresses.push(address);
            is_at_fault.push(is_wanted.and(!is_valid));
            on_card.push(is_valid.select(found, field(offset_of!(Launch, spare_page))));
        }
        let members = group.members.iter().map(|&(constant, access)| (constant.wrapping_sub(group.lowest), access));
        self.note_lanes(Event::Outside(members.collect()), &is_at_fault, &addresses);
        on_card
    }

    /// Whether the tables allow the accesses, and the card's address if so.
    fn look_up(&self, group: &Group, address: Val<'w>) -> [Val<'w>; 2] {
        let entry_of = |table: Val<'w>, number: Val<'w>| {
            let place = table + ((number.low() & ((1 << pages::TABLE_BITS) - 1)) << 3).resize(Ty::U64);
            self.writer.pointer_to(Ty::U64, place).load_with(&[MemoryAccess::ALIGNED.bits(), 8])
        };
        let page = address >> u64::from(pages::PAGE_BITS);
        let stretch = page >> u64::from(pages::TABLE_BITS);
        let entry = entry_of(entry_of(self.of_launch(offset_of!(Launch, directory), Ty::U64), stretch), page);
        let right = self.writer.constant(Ty::U32, if group.writes { pages::WRITABLE } else { pages::READABLE });
        let page_bytes = 1 << pages::PAGE_BITS;
        let ends_here = (address.low() & (page_bytes - 1)).is_below(page_bytes + 1 - group.bytes);
        let wanted = ends_here.select(right, right | pages::CONTINUED);
        let is_valid = (entry.low() & wanted).equals(wanted) & stretch.is_below(1 << pages::TABLE_BITS);
        let is_valid = group.needed_zeros().map_or(is_valid, |zeros| is_valid & (address.low() & zeros).equals(0));
        [is_valid, address + (entry & !pages::FLAGS)]
    }
}
