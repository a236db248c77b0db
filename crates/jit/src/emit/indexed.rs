//! Accesses whose addresses have no known pattern: each lane is checked, then gathered or scattered.

use super::access::{Bounds, Job};
use super::values::{Room, more, parameter};
use super::writer::{I32, I64, Operand, POINTER, Ty};
use super::{Emitter, ops};
use crate::calls::More;
use rukh_ir::{Action, Atomic, Rows, Space};
use std::mem::offset_of;

/// Lane `l` goes to `origin + steps[l] * scale`, and may if `steps[l] < count`, both unsigned.
struct Steps {
    origin: Operand,
    steps: Operand,
    scale: u32,
    count: Operand,
}

impl Emitter<'_> {
    pub(super) fn by_index(&mut self, job: &mut Job<'_>) {
        let (index, bounds) = (self.get(job.args.index), self.bounds(job, job.access.bytes()));
        let index = self.out.per_lane(&index);
        let steps = match job.access.space {
            Space::Private => self.private_steps(job, &index, &bounds),
            Space::Lds => Steps {
                origin: parameter("lds"),
                steps: index,
                scale: 1,
                count: self.out.cast("trunc", &bounds.count, I32),
            },
            Space::Global | Space::Flat => self.global_steps(job, &index, &bounds),
        };
        if job.is_global() && job.access.bytes().is_multiple_of(steps.scale.into()) {
            self.try_one_row(job, &steps);
        }
        let is_outside = self.out.binary("icmp uge", &steps.steps, &steps.count);
        let conditions = [self.in_no_lane(job, &is_outside), self.out.with_constant("icmp ne", &steps.count, 0)];
        let holds = self.all(&conditions);
        self.out.continue_if(&holds, &job.slow, true);
        if job.access.action == Action::Load { self.load_each(job, &steps) } else { self.store_each(job, &steps) }
    }

    /// Counts from the lowest index that the site allows, so that one comparison checks both ends.
    fn global_steps(&mut self, job: &Job<'_>, index: &Operand, bounds: &Bounds) -> Steps {
        let (access, base) = (job.access, self.get(job.args.base));
        if index.ty.element == "i64" {
            let address = self.address(access, &base, index);
            let (origin, steps) = (self.pointer(job, &bounds.lowest), self.out.binary("sub", &address, &bounds.lowest));
            return Steps { origin, steps, scale: 1, count: bounds.count.clone() };
        }
        let (scale, least) = (i64::from(access.scale), if access.signed { i64::from(i32::MIN) } else { 0 });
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
        let count =
            self.out.math("umin", &[&count, &Operand::new(I64, i32::MAX as u32 / (access.scale / unit(access.scale)))]);
        let offset = self.out.with_constant("mul", &first, scale);
        let (origin, first) = (self.out.binary("add", &zero, &offset), self.out.with_constant("add", &first, least));
        let first = self.out.cast("trunc", &first, I32);
        Steps {
            origin: self.pointer(job, &origin),
            steps: self.out.binary("sub", index, &first),
            scale: access.scale,
            count: self.out.cast("trunc", &count, I32),
        }
    }

    /// An element that is out of bounds or lies across two words gets a step that no count allows.
    fn private_steps(&mut self, job: &Job<'_>, index: &Operand, bounds: &Bounds) -> Steps {
        let (lanes, count) = (self.out.lanes, self.out.cast("trunc", &bounds.count, I32));
        let (word, byte) = (self.out.with_constant("and", index, -4), self.out.with_constant("and", index, 3));
        let row = self.out.with_constant("mul", &word, lanes);
        let column = self.out.binary("add", &byte, &Operand::vector(I32, (0..lanes).map(|lane| 4 * lane)));
        let conditions = [
            self.out.binary("icmp ult", index, &count),
            self.out.with_constant("icmp sle", &byte, 4 - job.access.bytes() as i64),
        ];
        let (is_valid, steps) = (self.all(&conditions), self.out.binary("add", &row, &column));
        let steps = self.out.select(&is_valid, &steps, &Operand::new(I32, -1));
        let count = Operand::new(I32, self.function.header.private_bytes * lanes);
        Steps { origin: self.invariant(POINTER, &more(), offset_of!(More, private)), steps, scale: 1, count }
    }

    /// Addresses that could not be proved adjacent often are.
    fn try_one_row(&mut self, job: &mut Job<'_>, steps: &Steps) {
        let (lanes, step, scattered) =
            (self.out.lanes, job.access.bytes() / u64::from(steps.scale), self.out.fresh("scattered"));
        let first = self.out.extract(&steps.steps, &Operand::new(I32, 0));
        let expected =
            self.out.binary("add", &first, &Operand::vector(first.ty, (0..lanes).map(|lane| u64::from(lane) * step)));
        let differs = self.out.binary("icmp ne", &steps.steps, &expected);
        let room = self.out.math("usub.sat", &[&steps.count, &Operand::new(first.ty, u64::from(lanes - 1) * step)]);
        let conditions = [self.in_no_lane(job, &differs), self.out.binary("icmp ult", &first, &room)];
        let holds = self.all(&conditions);
        self.out.continue_if(&holds, &scattered, false);
        let (first, unit) = self.in_units(steps, &first);
        let start = self.out.index(&steps.origin, unit, &first);
        self.transfer_rows(job, Rows { lanes: lanes as u8, stride: job.access.bytes() as i32 }, &[start]);
        self.out.start(&scattered);
    }

    /// The steps are within their count, so they fit the signed 32-bit index of a gather.
    fn in_units(&mut self, steps: &Steps, which: &Operand) -> (Operand, Ty) {
        (self.out.with_constant("mul", which, steps.scale / unit(steps.scale)), Ty::integer(8 * unit(steps.scale)))
    }

    fn load_each(&mut self, job: &mut Job<'_>, steps: &Steps) {
        // Inactive lanes read something that is within bounds, so the gather needs no mask.
        let last = self.out.with_constant("sub", &steps.count, 1);
        let last = self.out.per_lane(&last);
        let safe = self.out.math("umin", &[&steps.steps, &last]);
        let safe = if job.access.space == Space::Private {
            self.out.with_constant("and", &safe, -i32::from(job.access.size))
        } else {
            safe
        };
        let origins: Vec<_> =
            job.wanted.iter().map(|&at| self.out.offset(&steps.origin, at * job.access.size)).collect();
        let (units, unit) = self.in_units(steps, &safe);
        let read = self.gather(job.element(), &origins, unit, &units);
        self.arrive(job, &read);
    }

    /// Stores and LDS atomics go lane by lane, since their order shows.
    fn store_each(&mut self, job: &mut Job<'_>, steps: &Steps) {
        let (ty, element, (units, unit)) = (job.result.one(), job.element(), self.in_units(steps, &steps.steps));
        let (indices, results) = (self.spill(&units, Room::Index), self.room(Room::Result(0)));
        let place = |(number, data): (usize, &Operand)| data.ty.lanes.map(|_| self.spill(data, Room::Operand(number)));
        let rooms: Vec<_> = job.data.iter().enumerate().map(place).collect();
        self.out.for_each_lane(&job.mask, |out, lane| {
            let of_lane = |out: &mut super::Writer, room, ty| {
                let pointer = out.index(room, ty, lane);
                out.load(ty, &pointer)
            };
            let index = of_lane(out, &indices, units.ty.one());
            let pointer = out.index(&steps.origin, unit, &index);
            for (at, (data, room)) in job.data.iter().zip(&rooms).enumerate() {
                let mut new = room.as_ref().map_or_else(|| data.clone(), |room| of_lane(out, room, ty));
                if let Action::Atomic(atomic) = job.access.action {
                    let old = out.load(ty, &pointer);
                    if !job.wanted.is_empty() {
                        let result = out.index(&results, ty, lane);
                        out.store(&old, &result);
                    }
                    if let Atomic::Combine(op) = atomic {
                        new = ops::inline(out, op, &[old, new]).expect("an atomic combines by a plain operation");
                    }
                }
                let new = out.cast("trunc", &new, element);
                out.store_at(&new, &pointer, at * usize::from(job.access.size));
            }
        });
        let read: Vec<_> = job.wanted.iter().map(|_| self.out.load(job.result, &results)).collect();
        self.arrive(job, &read);
    }
}

/// The largest factor of a scale that an x86 address can apply by itself.
fn unit(scale: u32) -> u32 {
    1 << scale.trailing_zeros().min(3)
}
