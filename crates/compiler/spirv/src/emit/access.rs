//! Decides which memory each lane of an access goes to, and whether it may.

use super::memories::{Memory, Place, Request};
use super::{Emitter, Parts, ty_of};
use crate::interface::Event;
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
        let routes = self.routes(value, access, &is_active);
        let count = if access.action == Action::Store { 0 } else { access.count.into() };
        let of_part = |part: usize| {
            let data = args.data.iter().map(|&data| self.get(data, part as u32)).collect();
            let request = &Request { access, data };
            let zeros = vec![self.writer.constant(ty_of(access.element_type()), 0); count];
            routes.iter().map(|route| route[part]).fold(zeros, |otherwise, (place, goes)| {
                self.writer.choose(goes, || self.perform(place, request), || otherwise)
            })
        };
        let by_part: Vec<_> = (0..is_active.len()).map(of_part).collect();
        // Invocations that each read a word which others are writing might not agree.
        let settled = |element| if access.coherent && !inst.varying { self.made_uniform(element) } else { element };
        let element = |number| -> Parts<'w> { by_part.iter().map(|elements| settled(elements[number])).collect() };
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

    fn routes(&self, value: Value, access: &Access, is_active: &[Val<'w>]) -> Vec<Route<'w>> {
        let address = self.plan.addresses.of(value);
        // To leave a lane out costs a branch, and one that is not active may read anything.
        let always = vec![self.writer.always(); is_active.len()];
        let goes = if access.action == Action::Load { &always } else { is_active };
        match access.space {
            Space::Lds => Vec::from_iter(self.to_lds(value, goes)),
            Space::Private => Vec::from_iter(self.to_private(value, access, is_active, goes)),
            _ if !address.may_be_local => vec![self.to_global(value, is_active, goes)],
            _ => {
                let constant = self.writer.constant(Ty::U64, address.constant);
                let high = |part| self.total(&address.sum, None, constant, part).high();
                let highs: Parts<'w> = (0..self.parts).map(high).collect();
                let lanes_where = |holds: &dyn Fn(Val<'w>) -> Val<'w>| -> Parts<'w> {
                    highs.iter().zip(is_active).map(|(&high, is_active)| is_active.and(holds(high))).collect()
                };
                let [lds, private] = [Space::LDS_APERTURE, Space::PRIVATE_APERTURE].map(u64::from);
                let in_lds = &lanes_where(&|high| high.equals(lds));
                let in_private = &lanes_where(&|high| high.equals(private));
                let in_global = &lanes_where(&|high| high.differs(lds) & high.differs(private));
                let global = self.to_global(value, in_global, in_global);
                let local = [self.to_lds(value, in_lds), self.to_private(value, access, in_private, in_private)];
                local.into_iter().flatten().chain([global]).collect()
            }
        }
    }

    fn to_global(&self, value: Value, is_wanted: &[Val<'w>], goes: &[Val<'w>]) -> Route<'w> {
        let addresses = &self.plan.addresses;
        let address = addresses.of(value);
        let number = address.group.expect("each access of global memory has one");
        let offset = address.constant.wrapping_sub(addresses.groups[number].lowest);
        // A driver may make a scalar load of a uniform one, and those ignore the lowest bits.
        let varies = address.sum.terms.iter().any(|&term| self.function[term].varying);
        let is_aligned = address.is_aligned || self.target.allows_unaligned && varies;
        let place = |start| Place { memory: Memory::Global, start, offset, is_aligned };
        self.translate(number, is_wanted).into_iter().map(place).zip(goes.iter().copied()).collect()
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
