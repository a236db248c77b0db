//! Atomics on global memory, once each lane's address is known to be within bounds.

use super::Emitter;
use super::access::PendingAccess;
use super::indexed::{Steps, apply};
use super::values::Room;
use rukh_ir::{Atomic, Op};
use rukh_llvm::writer::{BOOL, I64, Operand, Writer, assign, put};

/// LLVM's name for it. `None` for a compare-and-swap, which is another instruction.
fn operation(atomic: Atomic) -> Option<&'static str> {
    Some(match atomic {
        Atomic::CompareExchange => return None,
        Atomic::Exchange => "xchg",
        Atomic::Combine(Op::Add) => "add",
        Atomic::Combine(Op::Sub) => "sub",
        Atomic::Combine(Op::And) => "and",
        Atomic::Combine(Op::Or) => "or",
        Atomic::Combine(Op::Xor) => "xor",
        Atomic::Combine(Op::MinS) => "min",
        Atomic::Combine(Op::MaxS) => "max",
        Atomic::Combine(Op::MinU) => "umin",
        Atomic::Combine(Op::MaxU) => "umax",
        Atomic::Combine(Op::FAdd) => "fadd",
        _ => unreachable!("the plan leaves {atomic:?} to the runtime"),
    })
}

/// Gives the old value, and whether it was the one expected.
fn compare_exchange(out: &mut Writer, pointer: &Operand, expected: &Operand, new: &Operand) -> (Operand, Operand) {
    let pair = assign!(out, new.ty, "cmpxchg {pointer}, {expected}, {new} seq_cst seq_cst");
    let pair = format!("{{{}, i1}} {}", new.ty, pair.name);
    (assign!(out, new.ty, "extractvalue {pair}, 0"), assign!(out, BOOL, "extractvalue {pair}, 1"))
}

impl Emitter<'_> {
    pub(super) fn global_atomic(&mut self, pending: &mut PendingAccess<'_>, atomic: Atomic, steps: &Steps) {
        let origin = self.out.cast("ptrtoint", &steps.origin, I64);
        let origin = self.out.cast("trunc", &origin, steps.steps.ty.one());
        let offsets = self.out.with_constant("mul", &steps.steps, steps.scale);
        let low_bits = self.out.binary("add", &offsets, &origin);
        let low_bits = self.out.with_constant("and", &low_bits, pending.access.size - 1);
        let is_misaligned = self.out.with_constant("icmp ne", &low_bits, 0);
        let conditions =
            [self.in_no_lane(pending, &is_misaligned), self.out.with_constant("icmp ne", &pending.mask, 0)];
        let holds = self.all(&conditions);
        self.out.continue_if(&holds, &pending.slow, true);

        let (units, unit) = self.in_units(steps, &steps.steps);
        let indices = self.spill(&units, Room::Index);
        let first = self.out.count_zeros("cttz", &pending.mask);
        let apart = self.out.fresh("apart");
        let first = self.out.load_element(units.ty.one(), &indices, &first);
        let differs = self.out.binary("icmp ne", &units, &first);
        let is_one_place = self.in_no_lane(pending, &differs);
        self.out.continue_if(&is_one_place, &apart, false);
        let pointer = self.out.index(&steps.origin, unit, &first);
        self.all_at_once(pending, &pointer);

        self.out.start(&apart);
        self.each_lane(pending, |out, lane, data| {
            let index = out.load_element(units.ty.one(), &indices, lane);
            let pointer = out.index(&steps.origin, unit, &index);
            let Some(name) = operation(atomic) else {
                return Some(compare_exchange(out, &pointer, &data[1], &data[0]).0);
            };
            let ty = if name == "fadd" {
                data[0].ty.with(if pending.access.size == 8 { "double" } else { "float" })
            } else {
                data[0].ty
            };
            let operand = out.cast("bitcast", &data[0], ty);
            let old = assign!(out, ty, "atomicrmw {name} {pointer}, {operand} seq_cst");
            Some(out.cast("bitcast", &old, data[0].ty))
        });
        self.arrive_with_old_values(pending);
    }

    /// Lanes with one address take their turns on a copy, and one locked instruction puts that back.
    fn all_at_once(&mut self, pending: &mut PendingAccess<'_>, pointer: &Operand) {
        let again = self.out.fresh("again");
        let ty = pending.element();
        let copy = self.room(Room::Result(1));
        self.out.jump(&again);
        self.out.start(&again);
        let old = assign!(self.out, ty, "load atomic {ty}, {pointer} seq_cst, align {}", pending.access.size);
        self.out.store(&old, &copy);
        self.each_lane(pending, |out, _, data| apply(out, pending, &copy, data));
        let new = self.out.load(ty, &copy);
        let done = self.out.fresh("done");
        let (_, has_worked) = compare_exchange(&mut self.out, pointer, &old, &new);
        put!(self.out, "br {has_worked}, label %{done}, label %{again}");
        self.out.start(&done);
        self.arrive_with_old_values(pending);
    }
}
