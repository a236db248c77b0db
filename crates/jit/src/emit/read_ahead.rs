//! Serves a [`Walk`] from a buffer, which holds the next few elements of each lane.

use super::Emitter;
use super::access::Job;
use super::indexed::Steps;
use super::values::parameter;
use crate::plan::walk::Walk;
use crate::writer::{I32, I64, Operand, Ty};
use rukh_ir::Value;

/// How much each lane reads at once.
const WORDS_AHEAD: u32 = 8;

/// The variables of a walk: the position that was read from, the lanes that it was read for, and the buffer.
pub(super) fn variables(load: Value, lanes: u32) -> [(Operand, Ty); 3] {
    [("position", I64), ("readers", Ty::integer(lanes)), ("ahead", I32.times(WORDS_AHEAD * lanes))]
        .map(|(name, ty)| (parameter(&format!("{name}.{}", load.index())), ty))
}

impl Emitter<'_> {
    pub(super) fn forget_what_was_read(&mut self, load: Value) {
        let [_, (readers, ty), _] = variables(load, self.out.lanes);
        self.out.store(&Operand::new(ty, 0), &readers);
    }

    /// The part of the address that all lanes share.
    fn position(&mut self, job: &Job<'_>, walk: &Walk) -> Operand {
        let Some(counter) = walk.counter.map(|counter| self.get(counter)) else { return self.get(job.args.base) };
        let wide = self.out.cast("zext", &counter, I64);
        self.out.with_constant("mul", &wide, job.access.scale)
    }

    pub(super) fn try_what_was_read(&mut self, job: &mut Job<'_>, walk: &Walk) {
        let [start, readers] = [0, 1].map(|at| {
            let (variable, ty) = &variables(job.value, self.out.lanes)[at];
            self.out.load(*ty, variable)
        });
        let (position, alignment) = (self.position(job, walk), job.access.size.min(4));
        let (distance, served) =
            (self.out.binary("sub", &position, &start), self.out.binary("and", &job.mask, &readers));
        let misalignment = self.out.with_constant("and", &distance, alignment - 1);
        let conditions = [
            self.out.with_constant("icmp ule", &distance, u64::from(4 * WORDS_AHEAD) - job.access.bytes()),
            self.out.with_constant("icmp eq", &misalignment, 0),
            self.out.binary("icmp eq", &served, &job.mask),
        ];
        let (holds, missed) = (self.all(&conditions), self.out.fresh("missed"));
        self.out.continue_if(&holds, &missed, false);
        self.take_from_buffer(job, &distance);
        self.out.start(&missed);
    }

    fn take_from_buffer(&mut self, job: &mut Job<'_>, distance: &Operand) {
        let ([.., (buffer, _)], vector) = (variables(job.value, self.out.lanes), I32.times(self.out.lanes));
        let (first, bits) = (self.out.with_constant("lshr", distance, 2), self.out.with_constant("shl", distance, 3));
        let (first, bits) = (self.out.index(&buffer, vector, &first), self.out.cast("trunc", &bits, I32));
        let read = self.elements_of_words(job, &bits, |emitter, word| {
            emitter.out.load_element(vector, &first, &Operand::new(I32, word))
        });
        self.arrive(job, &read);
    }

    /// Near the end of an allocation this does nothing.
    pub(super) fn try_reading_ahead(&mut self, job: &mut Job<'_>, walk: &Walk, steps: &Steps) {
        let further = (u64::from(4 * WORDS_AHEAD) - job.access.bytes()).div_ceil(steps.scale.into());
        let count = self.out.math("usub.sat", &[&steps.count, &Operand::new(steps.count.ty, further)]);
        let is_outside = self.out.binary("icmp uge", &steps.steps, &count);
        let conditions = [self.in_no_lane(job, &is_outside), self.out.with_constant("icmp ne", &count, 0)];
        let (holds, near_end) = (self.all(&conditions), self.out.fresh("near.end"));
        self.out.continue_if(&holds, &near_end, true);

        let safe = self.active_or_zero(job, &steps.steps);
        let (units, unit) = self.in_units(steps, &safe);
        let [(start, _), (readers, _), (buffer, _)] = variables(job.value, self.out.lanes);
        for (at, word) in self.gather_words(&steps.origin, unit, &units, WORDS_AHEAD).iter().enumerate() {
            self.out.store_at(word, &buffer, at * 4 * self.out.lanes as usize);
        }
        let position = self.aside(|emitter| emitter.position(job, walk));
        self.out.store(&position, &start);
        self.out.store(&job.mask, &readers);
        self.take_from_buffer(job, &Operand::new(I64, 0));
        self.out.start(&near_end);
    }
}
