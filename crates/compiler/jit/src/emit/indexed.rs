//! Accesses whose addresses have no known pattern: each lane is checked, then gathered or scattered.

use super::access::{Bounds, PendingAccess};
use super::values::{Room, parameter, wave_context};
use super::{Emitter, ops};
use crate::calls::WaveContext;
use crate::x86::address_unit;
use rukh_ir::{Action, Atomic, Space};
use rukh_llvm::writer::{I32, I64, Operand, POINTER, Ty, Writer};
use rukh_plan::access::{FoundRows, Indexed};
use std::mem::offset_of;

const FEW_LANES: u32 = 8;
const LANES_PER_ITERATION: u32 = 4;
/// How far after a found row to prefetch.
const BYTES_AHEAD: u64 = 2048;
const LINE: usize = 64;

/// Lane `l` goes to `origin + steps[l] * scale`, and may if `steps[l] < count`, both unsigned.
pub(super) struct Steps {
    pub origin: Operand,
    pub steps: Operand,
    /// For a 32-bit index in bytes or elements, what it is at step 0.
    pub first_index: Option<Operand>,
    pub scale: u32,
    pub count: Operand,
}

impl Emitter<'_> {
    pub(super) fn by_index(&mut self, pending: &mut PendingAccess<'_>, indexed: &Indexed) {
        let walk = self.storage.walks.get(&pending.value);
        if let Some(walk) = walk {
            self.try_read_ahead_buffer(pending, walk);
        }
        let index = self.get(pending.args.index);
        match pending.access.space {
            Space::Private => self.try_local_variable(pending),
            _ if pending.access.may_be_private(&self.function.header) => self.leave_if_private(pending, &index),
            _ => {}
        }
        let bounds = self.bounds(pending, pending.access.bytes());
        let index = self.out.per_lane(&index);
        let steps = match pending.access.space {
            Space::Private => self.private_steps(pending, &index, &bounds),
            Space::Lds => Steps {
                origin: parameter("lds"),
                steps: index,
                first_index: Some(Operand::new(I32, 0)),
                scale: 1,
                count: self.out.cast("trunc", &bounds.count, I32),
            },
            Space::Global | Space::Flat => self.global_steps(pending, &index, &bounds),
        };
        if let Some(found_rows) = &indexed.found_rows {
            self.try_rows(pending, &steps, found_rows);
        }
        if indexed.tries_windows {
            self.try_windows(pending, &steps);
        }
        if let Some(walk) = walk {
            self.try_reading_ahead(pending, walk, &steps);
        }
        if indexed.needs_check {
            let is_outside = self.out.binary("icmp uge", &steps.steps, &steps.count);
            let conditions =
                [self.in_no_lane(pending, &is_outside), self.out.with_constant("icmp ne", &steps.count, 0)];
            let holds = self.all(&conditions);
            self.out.continue_if(&holds, &pending.slow, true);
        }
        match pending.access.action {
            Action::Load => self.load_each(pending, &steps),
            Action::Atomic(atomic) if pending.is_global() => self.global_atomic(pending, atomic, &steps),
            Action::Store | Action::Atomic(_) => self.store_each(pending, &steps),
            Action::Image(_) => unreachable!("the runtime serves images"),
        }
    }

    /// Counts from the lowest index that the site allows, so that one comparison checks both ends.
    fn global_steps(&mut self, pending: &PendingAccess<'_>, index: &Operand, bounds: &Bounds) -> Steps {
        let access = pending.access;
        let base = self.get(pending.args.base);
        if index.ty.element == "i64" {
            let address = self.address(access, &base, index);
            let origin = self.pointer(pending, &bounds.lowest);
            let steps = self.out.binary("sub", &address, &bounds.lowest);
            return Steps { origin, steps, first_index: None, scale: 1, count: bounds.count.clone() };
        }
        let scale = i64::from(access.scale);
        let least = if access.signed { i64::from(i32::MIN) } else { 0 };
        // Both ends are counted from the least index there is, so that the divisions see no negative number.
        let zero = self.out.with_constant("add", &base, least * scale);
        let lowest = self.out.binary("sub", &bounds.lowest, &zero);
        let highest = self.out.binary("add", &lowest, &bounds.count);
        let [first, end] = [lowest, highest].map(|distance| {
            let distance = self.out.math("smax", &[&distance, &Operand::new(I64, 0)]);
            let rounded = self.out.with_constant("add", &distance, scale - 1);
            let index = self.out.with_constant("udiv", &rounded, scale);
            self.out.math("umin", &[&index, &Operand::new(I64, 1u64 << 32)])
        });
        let count = self.out.math("usub.sat", &[&end, &first]);
        let count = self
            .out
            .math("umin", &[&count, &Operand::new(I64, i32::MAX as u32 / (access.scale / address_unit(access.scale)))]);
        let offset = self.out.with_constant("mul", &first, scale);
        let origin = self.out.binary("add", &zero, &offset);
        let first = self.out.with_constant("add", &first, least);
        let first = self.out.cast("trunc", &first, I32);
        Steps {
            origin: self.pointer(pending, &origin),
            steps: self.out.binary("sub", index, &first),
            first_index: Some(first),
            scale: access.scale,
            count: self.out.cast("trunc", &count, I32),
        }
    }

    /// An element that is out of bounds or lies across two words gets a step that no count allows.
    fn private_steps(&mut self, pending: &PendingAccess<'_>, index: &Operand, bounds: &Bounds) -> Steps {
        let lanes = self.out.lanes;
        let count = self.out.cast("trunc", &bounds.count, I32);
        let word = self.out.with_constant("and", index, -4);
        let byte = self.out.with_constant("and", index, 3);
        let row = self.out.with_constant("mul", &word, lanes);
        let column = self.out.binary("add", &byte, &Operand::vector(I32, (0..lanes).map(|lane| 4 * lane)));
        let conditions = [
            self.out.binary("icmp ult", index, &count),
            self.out.with_constant("icmp sle", &byte, 4 - pending.access.bytes() as i64),
        ];
        let is_valid = self.all(&conditions);
        let steps = self.out.binary("add", &row, &column);
        let steps = self.out.select(&is_valid, &steps, &Operand::new(I32, -1));
        let count = Operand::new(I32, self.function.header.private_bytes * lanes);
        Steps {
            origin: self.invariant(POINTER, &wave_context(), offset_of!(WaveContext, private)),
            steps,
            first_index: None,
            scale: 1,
            count,
        }
    }

    /// Addresses that could not be proved adjacent often are, within each row of the workgroup.
    fn try_rows(&mut self, pending: &mut PendingAccess<'_>, steps: &Steps, found: &FoundRows) {
        let wave = self.out.lanes;
        let step = pending.access.bytes() / u64::from(steps.scale);
        let scattered = self.out.fresh("scattered");
        let lanes = u32::from(found.transfer.rows.lanes);
        let (shape, shift) = match found.parts.zip(steps.first_index.as_ref()) {
            Some((parts, first_index)) => {
                let [shift, shape] = parts.map(|part| self.get(part));
                (self.out.per_lane(&shape), Some((shift, first_index)))
            }
            _ => (steps.steps.clone(), None),
        };
        let firsts = self.out.shuffle(&shape, None, (0..wave).map(|lane| lane / lanes * lanes));
        let columns = Operand::vector(firsts.ty.one(), (0..wave).map(|lane| u64::from(lane % lanes) * step));
        let expected = self.out.binary("add", &firsts, &columns);
        let differs = self.out.binary("icmp ne", &shape, &expected);
        let room =
            self.out.math("usub.sat", &[&steps.count, &Operand::new(steps.count.ty, u64::from(lanes - 1) * step)]);
        let firsts = (0..wave).step_by(lanes as usize).map(|lane| {
            let lane = Operand::new(I32, lane);
            let first = self.out.extract(&shape, &lane);
            let Some((shift, first_index)) = &shift else { return first };
            let shift = self.out.extract(shift, &lane);
            let index = self.out.binary("add", &first, &shift);
            self.out.binary("sub", &index, first_index)
        });
        let firsts: Vec<_> = firsts.collect();
        let mut conditions: Vec<_> = firsts.iter().map(|first| self.out.binary("icmp ult", first, &room)).collect();
        conditions.push(self.in_no_lane(pending, &differs));
        let holds = self.all(&conditions);
        self.out.continue_if(&holds, &scattered, false);
        let starts = firsts.iter().map(|first| {
            let (first, unit) = self.in_units(steps, first);
            self.out.index(&steps.origin, unit, &first)
        });
        let starts: Vec<_> = starts.collect();
        if found.prefetches {
            for line in (0..u64::from(lanes) * pending.access.bytes()).step_by(LINE) {
                let ahead = self.out.offset(&starts[0], BYTES_AHEAD + line);
                self.prefetch(&ahead);
            }
        }
        self.transfer_rows(pending, found.transfer, &starts);
        self.out.start(&scattered);
    }

    /// The steps are within their count, so they fit the signed 32-bit index of a gather.
    pub(super) fn in_units(&mut self, steps: &Steps, which: &Operand) -> (Operand, Ty) {
        (
            self.out.with_constant("mul", which, steps.scale / address_unit(steps.scale)),
            Ty::integer(8 * address_unit(steps.scale)),
        )
    }

    /// Inactive lanes read the first element, so a gather needs no mask and fetches no line in vain.
    pub(super) fn active_or_zero(&mut self, pending: &PendingAccess<'_>, steps: &Operand) -> Operand {
        let active = self.lane_bits(&pending.mask);
        self.out.select(&active, steps, &Operand::new(steps.ty.one(), 0))
    }

    fn load_each(&mut self, pending: &mut PendingAccess<'_>, steps: &Steps) {
        let safe = self.active_or_zero(pending, &steps.steps);
        if pending.access.bytes() == 16 && pending.access.space != Space::Private {
            let (units, unit) = self.in_units(steps, &safe);
            let words = self.gather_words(&steps.origin, unit, &units, 4);
            let read = self.elements_of_words(pending, &Operand::new(I32, 0), |_, word| words[word as usize].clone());
            return self.arrive(pending, &read);
        }
        let origins: Vec<_> =
            pending.wanted.iter().map(|&at| self.out.offset(&steps.origin, at * pending.access.size)).collect();
        let (units, unit) = self.in_units(steps, &safe);
        if self.simd.has_fast_gather()
            && pending.access.size >= 4
            && self.function.constant(pending.args.mask).is_none()
        {
            // The last steps of a tree, and the one thread that finishes a job, leave most of a wave idle.
            let is_short = self.out.with_constant("icmp ult", &pending.mask, 1 << FEW_LANES);
            let long = self.out.fresh("long");
            self.out.continue_if(&is_short, &long, false);
            let first = self.out.shuffle(&units, None, 0..FEW_LANES);
            let read = self.gather(pending.element(), &origins, (unit, &first), &pending.mask);
            let lanes = self.out.lanes;
            let read: Vec<_> =
                read.iter().map(|few| self.out.shuffle(few, None, (0..lanes).map(|lane| lane % FEW_LANES))).collect();
            self.arrive(pending, &read);
            self.out.start(&long);
        }
        let read = self.gather(pending.element(), &origins, (unit, &units), &pending.mask);
        self.arrive(pending, &read);
    }

    /// Stores and LDS atomics go lane by lane, since their order shows.
    fn store_each(&mut self, pending: &mut PendingAccess<'_>, steps: &Steps) {
        let (units, unit) = self.in_units(steps, &steps.steps);
        let indices = self.spill(&units, Room::Index);
        let store = |out: &mut Writer, pending: &PendingAccess<'_>, lane: &Operand, data: &[Operand]| {
            let index = out.load_element(units.ty.one(), &indices, lane);
            let pointer = out.index(&steps.origin, unit, &index);
            apply(out, pending, &pointer, data)
        };
        let rooms = self.spill_data(pending);
        if pending.access.action == Action::Store {
            // A whole wave needs no search for each next lane.
            let some = self.out.fresh("some");
            let is_full = self.out.with_constant("icmp eq", &pending.mask, -1);
            self.out.continue_if(&is_full, &some, false);
            self.for_each_slice(
                LANES_PER_ITERATION,
                &Operand::new(I64, self.out.lanes),
                |Emitter { out, .. }, first| {
                    for further in 0..LANES_PER_ITERATION {
                        let lane = out.with_constant("add", first, further);
                        let data = data_of_lane(out, pending, &rooms, &lane);
                        store(out, pending, &lane, &data);
                    }
                },
            );
            self.arrive(pending, &[]);
            self.out.start(&some);
        }
        self.each_spilled_lane(pending, &rooms, |out, lane, data| store(out, pending, lane, data));
        self.arrive_with_old_values(pending);
    }

    /// Gives the room of each operand that varies.
    fn spill_data(&mut self, pending: &PendingAccess<'_>) -> Vec<Option<Operand>> {
        let place = |(number, data): (usize, &Operand)| data.ty.lanes.map(|_| self.spill(data, Room::Operand(number)));
        pending.data.iter().enumerate().map(place).collect()
    }

    /// `body` gets each active lane with its operands, and gives the old value if it is an atomic.
    pub(super) fn each_lane(
        &mut self,
        pending: &PendingAccess<'_>,
        body: impl FnOnce(&mut Writer, &Operand, &[Operand]) -> Option<Operand>,
    ) {
        let rooms = self.spill_data(pending);
        self.each_spilled_lane(pending, &rooms, body);
    }

    fn each_spilled_lane(
        &mut self,
        pending: &PendingAccess<'_>,
        rooms: &[Option<Operand>],
        body: impl FnOnce(&mut Writer, &Operand, &[Operand]) -> Option<Operand>,
    ) {
        let ty = pending.result.one();
        let results = self.room(Room::Result(0));
        self.out.for_each_lane(&pending.mask, |out, lane| {
            let data = data_of_lane(out, pending, rooms, lane);
            if let Some(old) = body(out, lane, &data).filter(|_| !pending.wanted.is_empty()) {
                let result = out.index(&results, ty, lane);
                out.store(&old, &result);
            }
        });
    }

    pub(super) fn arrive_with_old_values(&mut self, pending: &mut PendingAccess<'_>) {
        let results = self.room(Room::Result(0));
        let read: Vec<_> = pending.wanted.iter().map(|_| self.out.load(pending.result, &results)).collect();
        self.arrive(pending, &read);
    }
}

fn data_of_lane(
    out: &mut Writer,
    pending: &PendingAccess<'_>,
    rooms: &[Option<Operand>],
    lane: &Operand,
) -> Vec<Operand> {
    let of_lane = |(data, room): (&Operand, &Option<Operand>)| {
        room.as_ref().map_or_else(|| data.clone(), |room| out.load_element(pending.result.one(), room, lane))
    };
    pending.data.iter().zip(rooms).map(of_lane).collect()
}

/// Stores one lane's elements.
pub(super) fn store_lane(out: &mut Writer, pending: &PendingAccess<'_>, pointer: &Operand, data: &[Operand]) {
    let elements: Vec<_> = data.iter().map(|data| out.cast("trunc", data, pending.element())).collect();
    if !pending.access.is_indivisible_group() {
        for (at, element) in elements.iter().enumerate() {
            out.store_at(element, pointer, at * usize::from(pending.access.size));
        }
        return;
    }
    let ty = pending.element().times(elements.len() as u32);
    let mut whole = Operand::new(ty, "poison");
    for (at, element) in elements.iter().enumerate() {
        whole = out.result(ty, &format!("insertelement {whole}, {element}, i32 {at}"));
    }
    let bits = 8 * pending.access.bytes() as u32;
    let whole = if bits <= 64 { out.cast("bitcast", &whole, Ty::integer(bits)) } else { whole };
    // LLVM does not split a volatile store.
    out.line(&format!("store volatile {whole}, {pointer}, align 1"));
}

/// One lane's store, or its atomic on memory that no other thread touches.
pub(super) fn apply(
    out: &mut Writer,
    pending: &PendingAccess<'_>,
    pointer: &Operand,
    data: &[Operand],
) -> Option<Operand> {
    let Action::Atomic(atomic) = pending.access.action else {
        store_lane(out, pending, pointer, data);
        return None;
    };
    let old = out.load(pending.element(), pointer);
    let new = match atomic {
        Atomic::Combine(op) => {
            ops::inline(out, op, &[old.clone(), data[0].clone()]).expect("it combines by a plain operation")
        }
        Atomic::CompareExchange => {
            let is_expected = out.binary("icmp eq", &old, &data[1]);
            out.select(&is_expected, &data[0], &old)
        }
        _ => data[0].clone(),
    };
    out.store(&new, pointer);
    Some(old)
}
