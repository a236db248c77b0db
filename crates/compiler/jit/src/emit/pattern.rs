//! Accesses to LDS whose lanes lie close together, in an order that is known: the partners of a sort, a padded array.

use super::Emitter;
use super::access::PendingAccess;
use rukh_llvm::writer::{BOOL, I64, Operand};
use rukh_plan::access::Pattern;

impl Emitter<'_> {
    /// Moves all that lies between the lanes, and sorts it in registers.
    pub(super) fn by_pattern(&mut self, pending: &mut PendingAccess<'_>, pattern: &Pattern) {
        let &Pattern { base, start, length, ref places } = pattern;
        let lane_at = |place| places.iter().position(|&own| own == place).map(|lane| lane as u32);
        let base = base.map_or(Operand::new(I64, 0), |base| self.get(base));
        let base = self.out.cast("zext", &base, I64);
        let start = self.out.with_constant("add", &base, start);
        let start = self.pointer(pending, &start);
        let old = self.out.load(pending.element().times(length), &start);
        let Some(data) = pending.data.first() else {
            let read: Vec<_> =
                pending.wanted.iter().map(|_| self.out.shuffle(&old, None, places.iter().copied())).collect();
            return self.arrive(pending, &read);
        };
        let data = self.out.per_lane(data);
        let active = self.lane_bits(&pending.mask);
        let data = self.out.convert("trunc", &data, pending.element().element);
        let [data, active] = [data, active]
            .map(|by_lane| self.out.shuffle(&by_lane, None, (0..length).map(|place| lane_at(place).unwrap_or(0))));
        let is_element = Operand::vector(BOOL, (0..length).map(|place| lane_at(place).is_some()));
        let active = self.out.binary("and", &active, &is_element);
        let merged = self.out.select(&active, &data, &old);
        self.out.store(&merged, &start);
        self.arrive(pending, &[]);
    }
}
