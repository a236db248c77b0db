//! Accesses to LDS whose lanes lie close together, in an order that is known: the partners of a sort, a padded array.

use super::Emitter;
use super::access::Job;
use super::shape::{base_and_table, stays_in_lds};
use super::writer::{BOOL, I64, Operand};
use rukh_ir::Action;

impl Emitter<'_> {
    /// Moves all that lies between the lanes, and sorts it in registers. Does nothing, and says so, for another access.
    pub(super) fn by_pattern(&mut self, job: &mut Job<'_>) -> bool {
        let (function, size, lanes) = (self.function, u64::from(job.access.size), self.out.lanes);
        let Some((base, offsets)) = base_and_table(function, job.args.index) else { return false };
        let (lowest, highest) =
            offsets.iter().fold((u64::MAX, 0), |(low, high), &offset| (low.min(offset), high.max(offset)));
        let is_close = highest - lowest < 2 * size * u64::from(lanes)
            && offsets.iter().all(|offset| (offset - lowest).is_multiple_of(size));
        if !(is_close && job.access.count == 1 && stays_in_lds(function, job.access, job.args.index)) {
            return false;
        }
        let places: Vec<_> = offsets.iter().map(|offset| ((offset - lowest) / size) as u32).collect();
        let length = ((highest - lowest) / size) as u32 + 1;
        let lane_at = |place| places.iter().position(|&own| own == place).map(|lane| lane as u32);
        let are_apart = (0..).zip(&places).all(|(lane, &place)| lane_at(place) == Some(lane));
        if job.access.action != Action::Load && !(job.access.action == Action::Store && are_apart) {
            return false;
        }

        let base = base.map_or(Operand::new(I64, 0), |base| self.get(base));
        let base = self.out.cast("zext", &base, I64);
        let start = self.out.with_constant("add", &base, lowest);
        let start = self.pointer(job, &start);
        let old = self.out.load(job.element().times(length), &start);
        let Some(data) = job.data.first() else {
            let read: Vec<_> =
                job.wanted.iter().map(|_| self.out.shuffle(&old, None, places.iter().copied())).collect();
            self.arrive(job, &read);
            return true;
        };
        let (data, active) = (self.out.per_lane(data), self.lane_bits(&job.mask));
        let data = self.out.convert("trunc", &data, job.element().element);
        let [data, active] = [data, active]
            .map(|by_lane| self.out.shuffle(&by_lane, None, (0..length).map(|place| lane_at(place).unwrap_or(0))));
        let is_element = Operand::vector(BOOL, (0..length).map(|place| lane_at(place).is_some()));
        let active = self.out.binary("and", &active, &is_element);
        let merged = self.out.select(&active, &data, &old);
        self.out.store(&merged, &start);
        self.arrive(job, &[]);
        true
    }
}
