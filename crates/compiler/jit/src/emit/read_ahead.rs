//! Serves a [`Walk`] from a buffer, which holds the next few elements of each lane.

use super::Emitter;
use super::access::PendingAccess;
use super::indexed::Steps;
use super::values::parameter;
use rukh_ir::Value;
use rukh_llvm::writer::{I32, I64, Operand, Ty};
use rukh_plan::walk::Walk;

/// How much each lane reads at once.
const WORDS_AHEAD: u32 = 8;

/// The variables of a walk: the position that was read from, the lanes that it was read for, and the buffer.
pub(super) fn variables(load: Value, lanes: u32) -> [(Operand, Ty); 3] {
    [("position", I64), ("readers", Ty::integer(lanes)), ("ahead", I32.times(WORDS_AHEAD * lanes))]
        .map(|(name, ty)| (parameter(&format!("{name}.{}", load.index())), ty))
}

impl Emitter<'_> {
    pub(super) fn clear_read_ahead_buffer(&mut self, load: Value) {
        let [_, (readers, ty), _] = variables(load, self.out.lanes);
        self.out.store(&Operand::new(ty, 0), &readers);
    }

    /// The part of the address that all lanes share.
    fn position(&mut self, pending: &PendingAccess<'_>, walk: &Walk) -> Operand {
        let Some(counter) = walk.counter.map(|counter| self.get(counter)) else { return self.get(pending.args.base) };
        let wide = self.out.cast("zext", &counter, I64);
        self.out.with_constant("mul", &wide, pending.access.scale)
    }

    pub(super) fn try_read_ahead_buffer(&mut self, pending: &mut PendingAccess<'_>, walk: &Walk) {
        let [start, readers] = [0, 1].map(|at| {
            let (variable, ty) = &variables(pending.value, self.out.lanes)[at];
            self.out.load(*ty, variable)
        });
        let position = self.position(pending, walk);
        let alignment = pending.access.size.min(4);
        let distance = self.out.binary("sub", &position, &start);
        let served = self.out.binary("and", &pending.mask, &readers);
        let misalignment = self.out.with_constant("and", &distance, alignment - 1);
        let conditions = [
            self.out.with_constant("icmp ule", &distance, u64::from(4 * WORDS_AHEAD) - pending.access.bytes()),
            self.out.with_constant("icmp eq", &misalignment, 0),
            self.out.binary("icmp eq", &served, &pending.mask),
        ];
        let holds = self.all(&conditions);
        let missed = self.out.fresh("missed");
        self.out.continue_if(&holds, &missed, false);
        self.take_from_buffer(pending, &distance);
        self.out.start(&missed);
    }

    fn take_from_buffer(&mut self, pending: &mut PendingAccess<'_>, distance: &Operand) {
        let [.., (buffer, _)] = variables(pending.value, self.out.lanes);
        let vector = I32.times(self.out.lanes);
        let first = self.out.with_constant("lshr", distance, 2);
        let bits = self.out.with_constant("shl", distance, 3);
        let first = self.out.index(&buffer, vector, &first);
        let bits = self.out.cast("trunc", &bits, I32);
        let read = self.elements_of_words(pending, &bits, |emitter, word| {
            emitter.out.load_element(vector, &first, &Operand::new(I32, word))
        });
        self.arrive(pending, &read);
    }

    /// Near the end of an allocation this does nothing.
    pub(super) fn try_reading_ahead(&mut self, pending: &mut PendingAccess<'_>, walk: &Walk, steps: &Steps) {
        let further = (u64::from(4 * WORDS_AHEAD) - pending.access.bytes()).div_ceil(steps.scale.into());
        let count = self.out.math("usub.sat", &[&steps.count, &Operand::new(steps.count.ty, further)]);
        let is_outside = self.out.binary("icmp uge", &steps.steps, &count);
        let conditions = [self.in_no_lane(pending, &is_outside), self.out.with_constant("icmp ne", &count, 0)];
        let holds = self.all(&conditions);
        let near_end = self.out.fresh("near.end");
        self.out.continue_if(&holds, &near_end, true);

        let safe = self.active_or_zero(pending, &steps.steps);
        let (units, unit) = self.in_units(steps, &safe);
        let [(start, _), (readers, _), (buffer, _)] = variables(pending.value, self.out.lanes);
        for (at, word) in self.gather_words(&steps.origin, unit, &units, WORDS_AHEAD).iter().enumerate() {
            self.out.store_at(word, &buffer, at * 4 * self.out.lanes as usize);
        }
        let position = self.in_side_branch(|emitter| emitter.position(pending, walk));
        self.out.store(&position, &start);
        self.out.store(&pending.mask, &readers);
        self.take_from_buffer(pending, &Operand::new(I64, 0));
        self.out.start(&near_end);
    }
}
