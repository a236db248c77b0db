//! What goes between the lanes of a wave.

use super::{Emitter, Parts};
use crate::writer::{Ty, Val};
use rukh_ir::Value;
use spirv::{Op, Scope};

impl<'w> Emitter<'w> {
    /// It is beyond the wave in an invocation that idles.
    pub(super) fn lane(&self, part: u32) -> Val<'w> {
        self.invocation + u64::from(part * self.target.subgroup_size)
    }

    fn has_idlers(&self) -> bool {
        self.target.subgroup_size > self.function.header.lanes
    }

    pub(super) fn lane_bit(&self, mask: Value, part: u32) -> Val<'w> {
        let size = self.target.subgroup_size;
        let own_lanes = u64::MAX >> (64 - size) << (part * size);
        match self.function.constant(mask) {
            Some(bits) if bits & own_lanes == own_lanes => self.writer.constant(Ty::Bool, 1),
            _ if self.has_idlers() => {
                (self.get(mask, 0).resize(Ty::U64) >> self.lane(part).resize(Ty::U64)).resize(Ty::Bool)
            }
            _ => {
                let mask = self.get(mask, 0).resize(if self.function.header.lanes == 64 { Ty::U64 } else { Ty::U32 });
                (mask >> self.lane(part).resize(mask.ty)).resize(Ty::Bool)
            }
        }
    }

    /// Most tables are the sum of a term for each bit of the lane's number.
    pub(super) fn table(&self, table: &[u64], ty: Ty, part: u32) -> Val<'w> {
        let size = self.target.subgroup_size as usize;
        let own = table.chunks(size).nth(part as usize).unwrap_or(table);
        let constant = |bits| self.writer.constant(ty, bits);
        let all_ones = if ty == Ty::U64 { u64::MAX } else { u32::MAX.into() };
        let term = |bit: u32| own[1 << bit].wrapping_sub(own[0]);
        let bits = 0..own.len().ilog2();
        let is_sum = |(lane, &entry): (usize, &u64)| {
            let terms = bits.clone().filter(|bit| lane >> bit & 1 != 0).map(term);
            terms.fold(own[0], u64::wrapping_add) & all_ones == entry
        };
        if ty == Ty::Bool || !own.iter().enumerate().all(is_sum) {
            let is_lane = |lane: u64| self.invocation.equals(lane);
            let others = own.iter().zip(0..).filter(|(entry, _)| **entry != own[0]);
            return others.fold(constant(own[0]), |rest, (&entry, lane)| is_lane(lane).select(constant(entry), rest));
        }
        let invocation = self.invocation.resize(ty);
        if bits.clone().all(|bit| term(bit) & all_ones == term(0) << bit & all_ones) {
            return invocation * term(0) + own[0];
        }
        bits.filter(|&bit| term(bit) != 0)
            .fold(constant(own[0]), |sum, bit| sum + (invocation >> u64::from(bit) & 1) * term(bit))
    }

    pub(super) fn ballot(&self, condition: Value, ty: Ty) -> Val<'w> {
        let of_part = |part: u32| {
            let operands = [self.scope(Scope::Subgroup), self.get(condition, part).id];
            let words = self.writer.op(Op::GroupNonUniformBallot, Ty::Words(4), &operands);
            let bits =
                if self.target.subgroup_size > 32 { words.element(0).pack(words.element(1)) } else { words.element(0) };
            bits.resize(ty) << u64::from(part * self.target.subgroup_size)
        };
        (1..self.parts).fold(of_part(0), |all, part| all | of_part(part))
    }

    /// Subgroups move words.
    fn by_words(&self, value: Val<'w>, fetch: impl Fn(Val<'w>) -> Val<'w>) -> Val<'w> {
        match value.ty {
            Ty::U64 => fetch(value.low()).pack(fetch(value.high())),
            ty => fetch(value.low()).resize(ty),
        }
    }

    /// Of the first invocation. That also tells the driver that it is uniform.
    pub(super) fn made_uniform(&self, value: Val<'w>) -> Val<'w> {
        let scope = self.scope(Scope::Subgroup);
        self.by_words(value, |word| self.writer.op(Op::GroupNonUniformBroadcastFirst, Ty::U32, &[scope, word.id]))
    }

    /// The invocation and the part that hold a lane. Its number wraps.
    fn holder(&self, lane: Val<'w>) -> [Val<'w>; 2] {
        let lane = lane.low() & u64::from(self.function.header.lanes - 1);
        [lane & u64::from(self.target.subgroup_size - 1), lane >> u64::from(self.target.subgroup_size.ilog2())]
    }

    fn pick(parts: &[Val<'w>], part: Val<'w>) -> Val<'w> {
        parts[1..].iter().zip(1..).fold(parts[0], |rest, (&value, number)| part.equals(number).select(value, rest))
    }

    fn of_invocation(&self, value: Val<'w>, invocation: Val<'w>) -> Val<'w> {
        let scope = self.scope(Scope::Subgroup);
        self.by_words(value, |word| {
            self.writer.op(Op::GroupNonUniformShuffle, Ty::U32, &[scope, word.id, invocation.id])
        })
    }

    pub(super) fn read_lane(&self, source: &[Val<'w>], lane: Val<'w>) -> Val<'w> {
        let [invocation, part] = self.holder(lane);
        self.of_invocation(Self::pick(source, part), invocation)
    }

    pub(super) fn shuffle(&self, source: &[Val<'w>], lane: Val<'w>) -> Val<'w> {
        let [invocation, part] = self.holder(lane);
        Self::pick(&Vec::from_iter(source.iter().map(|&value| self.of_invocation(value, invocation))), part)
    }

    /// Vulkan can only fetch from another lane, so each looks at all in turn.
    pub(super) fn scatter(&self, source: Value, lane: Value, mask: Value) -> Parts<'w> {
        let writer = self.writer;
        let lanes = u64::from(self.function.header.lanes);
        let [sources, targets] = [source, lane].map(|value| self.all_parts(value));
        let mask = self.get(mask, 0);
        let results: Vec<_> = sources.iter().map(|part| writer.variable(part.ty)).collect();
        let sender = writer.variable(Ty::U32);
        results.iter().chain([&sender]).for_each(|variable| variable.store(writer.constant(variable.ty, 0)));
        writer.repeat(|| {
            let from = sender.load();
            let is_active = (mask >> from.resize(mask.ty)).resize(Ty::Bool);
            let value = self.read_lane(&sources, from);
            let target = self.read_lane(&targets, from).low() & (lanes - 1);
            for (result, part) in results.iter().zip(0..) {
                result.store((is_active & target.equals(self.lane(part))).select(value, result.load()));
            }
            sender.store(from + 1);
            from.is_below(lanes - 1)
        });
        results.iter().map(|result| result.load()).collect()
    }
}
