//! Decides which memory each lane of an access goes to, and whether it may.

use super::memories::{Memory, Place, Request};
use super::windows::Translation;
use super::{Emitter, Parts, ty_of};
use crate::interface::Event;
use crate::plan::Group;
use crate::writer::{Ty, Val};
use rukh_ir::{Access, Action, Kind, Space, Value};
use spirv::Scope;

/// The way of an access into one memory. It has each part's place, and whether its lanes go there.
type Route<'w> = Vec<(Place<'w>, Val<'w>)>;

impl<'w> Emitter<'w> {
    pub(super) fn access(&self, value: Value, access: &Access) {
        let inst = &self.function[value];
        let args = access.split(&inst.args);
        self.keep_order(access);
        let is_active: Parts<'w> = match inst.varying {
            true => (0..self.parts).map(|part| self.lane_bit(args.mask, part)).collect(),
            false => vec![self.has_lanes(args.mask)],
        };
        // What a branch loads first could not be used after it.
        self.plan.operands(value, self.target).into_iter().for_each(|operand| _ = self.get(operand, 0));
        let count = if access.action == Action::Store { 0 } else { access.count.into() };
        // Gives each part's elements, one part after another.
        let perform = |routes: &[Route<'w>]| -> Vec<Val<'w>> {
            let of_part = |part: usize| {
                let data = args.data.iter().map(|&data| self.get(data, part as u32)).collect();
                let request = &Request { access, data };
                let zeros = vec![self.writer.constant(ty_of(access.element_type()), 0); count];
                routes.iter().map(|route| route[part]).fold(zeros, |otherwise, (place, goes)| {
                    self.writer.choose(goes, || self.perform(place, request), || otherwise)
                })
            };
            (0..is_active.len()).flat_map(of_part).collect()
        };
        let read = self.by_routes(value, access, &is_active, perform);
        // Invocations that each read a word which others are writing might not agree.
        let settled = |&element| if access.coherent && !inst.varying { self.made_uniform(element) } else { element };
        let element = |number| -> Parts<'w> { read[number..].iter().step_by(count).map(settled).collect() };
        self.elements.borrow_mut().insert(value, (0..count).map(element).collect());
    }

    fn has_lanes(&self, mask: Value) -> Val<'w> {
        match self.function.constant(mask) {
            Some(bits) => self.writer.constant(Ty::Bool, (bits != 0).into()),
            None => self.get(mask, 0).differs(0),
        }
    }

    /// Machine code counts on its lanes being in step, and a driver may reorder what it takes to be independent. A
    /// release is only a wait in machine code, so in a kernel with fences each atomic may be meant as one.
    fn keep_order(&self, access: &Access) {
        if access.space == Space::Private {
            return;
        }
        let writes = access.action != Action::Load;
        let [has_read, has_written] = self.unordered.get();
        if has_written || has_read && writes {
            self.barrier(Scope::Subgroup);
        }
        if self.has_fences && access.space != Space::Lds && matches!(access.action, Action::Atomic(_)) {
            self.fence();
        }
        self.unordered.set([!writes, writes]);
    }

    fn by_routes(
        &self,
        value: Value,
        access: &Access,
        is_active: &[Val<'w>],
        perform: impl Fn(&[Route<'w>]) -> Vec<Val<'w>>,
    ) -> Vec<Val<'w>> {
        let address = self.plan.addresses.of(value);
        // To leave a lane out costs a branch, and one that is not active may read anything.
        let always = vec![self.writer.always(); is_active.len()];
        let goes = if access.action == Action::Load { &always } else { is_active };
        let Some(number) = address.group else {
            return perform(&Vec::from_iter(match access.space {
                Space::Lds => self.to_lds(value, goes),
                _ => self.to_private(value, access, is_active, goes),
            }));
        };
        let group = &self.plan.addresses.groups[number];
        let Translation { addresses, has_left_window } = self.translate(number, is_active);
        let all_global = || perform(&[self.to_global(value, group, &addresses, goes)]);
        let anywhere = || {
            let [in_lds, in_private, in_global] = &self.lanes_by_memory(group, is_active);
            let local = [self.to_lds(value, in_lds), self.to_private(value, access, in_private, in_private)];
            let global = self.to_global(value, group, &addresses, in_global);
            perform(&Vec::from_iter(local.into_iter().flatten().chain([global])))
        };
        if group.may_be_local { self.writer.choose(has_left_window, anywhere, all_global) } else { all_global() }
    }

    fn to_global(&self, value: Value, group: &Group, on_card: &[Val<'w>], goes: &[Val<'w>]) -> Route<'w> {
        let address = self.plan.addresses.of(value);
        let offset = address.constant.wrapping_sub(group.lowest);
        // A driver may make a scalar load of a uniform one, and those ignore the lowest bits.
        let varies = address.sum.terms.iter().any(|&term| self.function[term].varying);
        let is_aligned = address.is_aligned || self.target.allows_unaligned && varies;
        let place = |start| Place { memory: Memory::Global, start, offset, is_aligned };
        on_card.iter().copied().map(place).zip(goes.iter().copied()).collect()
    }

    fn local_place(&self, value: Value, memory: Memory<'w>, part: u32) -> Place<'w> {
        let address = self.plan.addresses.of(value);
        let start = self.total(&address.sum, None, self.writer.word(0), part);
        Place { memory, start, offset: address.constant & u64::from(u32::MAX), is_aligned: address.is_aligned }
    }

    /// Whether the bounds of a local address show that the access ends within so many bytes.
    fn is_surely_within(&self, value: Value, bytes: u32) -> bool {
        let inst = &self.function[value];
        let Kind::Access(access) = inst.kind else { return false };
        let args = access.split(&inst.args);
        let highest = self.function[args.base].upper_bound().saturating_add(self.function[args.index].upper_bound());
        highest.saturating_add(access.bytes()) <= bytes.into()
    }

    fn to_lds(&self, value: Value, goes: &[Val<'w>]) -> Option<Route<'w>> {
        let bytes = self.function.header.lds_bytes?.next_multiple_of(4);
        // The card's own bound would not keep a stray store from the votes.
        let is_bounded = self.is_surely_within(value, bytes) || self.target.bounds_lds && self.resume.is_none();
        let memory = Memory::Lds(self.lds?, (!is_bounded).then_some(bytes.into()));
        Some(goes.iter().zip(0..).map(|(&goes, part)| (self.local_place(value, memory, part), goes)).collect())
    }

    fn to_private(&self, value: Value, access: &Access, is_wanted: &[Val<'w>], goes: &[Val<'w>]) -> Option<Route<'w>> {
        let bytes = self.function.header.private_bytes;
        let address = self.plan.addresses.of(value);
        let mut fits = vec![self.writer.always(); goes.len()];
        if !self.is_surely_within(value, bytes) {
            let ty = if access.space == Space::Flat { Ty::U64 } else { Ty::U32 };
            let constant = self.writer.constant(ty, address.constant);
            let whole = |part| self.total(&address.sum, None, constant, part).resize(Ty::U64);
            let addresses: Parts<'w> = (0..self.parts).map(whole).collect();
            let places = (u64::from(bytes) + 1).saturating_sub(access.bytes());
            fits = addresses.iter().map(|address| address.low().is_below(places)).collect();
            let misses: Parts<'w> =
                is_wanted.iter().zip(&fits).map(|(is_wanted, &fits)| is_wanted.and(!fits)).collect();
            let event = Event::Outside(vec![(0, *access)]);
            self.writer.when(self.any(&misses), || self.note_lanes(event, &misses, &addresses));
        }
        let memory = Memory::Private(self.private?);
        let of_part = |part: usize| {
            let place = self.local_place(value, memory, part as u32);
            (place.further(part as u64 * u64::from(bytes)), goes[part].and(fits[part]))
        };
        Some((0..goes.len()).map(of_part).collect())
    }
}
