//! What goes between the lanes of a wave.

use super::{Emitter, Parts, ty_of};
use crate::writer::{Ty, Val};
use rukh_ir::Value;
use spirv::{Op, Scope};

impl<'w> Emitter<'w> {
    /// It is beyond the wave in an invocation that idles.
    pub(super) fn lane(&self, part: u32) -> Val<'w> {
        self.invocation + u64::from(part * self.target.subgroup_size)
    }

    pub(super) fn lane_bit(&self, mask: Value, part: u32) -> Val<'w> {
        let size = self.target.subgroup_size;
        let own_lanes = u64::MAX >> (64 - size) << (part * size);
        match self.function.constant(mask) {
            Some(bits) if bits & own_lanes == own_lanes => self.writer.always(),
            _ => self.own_bit(self.get(mask, 0).resize(Ty::U64) >> u64::from(part * size)),
        }
    }

    /// Of a uniform double word that has a bit for each invocation.
    fn own_bit(&self, bits: Val<'w>) -> Val<'w> {
        let zero = self.writer.word(0).id;
        let words = self.writer.op(Op::CompositeConstruct, Ty::Words(4), &[bits.low().id, bits.high().id, zero, zero]);
        self.writer.op(Op::GroupNonUniformInverseBallot, Ty::Bool, &[self.scope(Scope::Subgroup), words.id])
    }

    /// The entries of a table that a part holds.
    fn entries_of<'t>(&self, table: &'t [u64], part: u32) -> &'t [u64] {
        table.chunks(self.target.subgroup_size as usize).nth(part as usize).unwrap_or(table)
    }

    pub(super) fn table(&self, table: &[u64], ty: Ty, part: u32) -> Val<'w> {
        self.by_invocation(self.entries_of(table, part), ty)
    }

    fn by_invocation(&self, entries: &[u64], ty: Ty) -> Val<'w> {
        let constant = |bits| self.writer.constant(ty, bits);
        let where_it_is = |wanted: u64| {
            let bits = entries.iter().rfold(0, |bits, &entry| bits << 1 | u64::from(entry == wanted));
            self.own_bit(self.writer.constant(Ty::U64, bits))
        };
        if ty == Ty::Bool {
            return where_it_is(1);
        }
        self.sum_of_bits(entries, ty).unwrap_or_else(|| {
            let mut others = entries.to_vec();
            others.retain(|&entry| entry != entries[0]);
            others.sort_unstable();
            others.dedup();
            others
                .into_iter()
                .fold(constant(entries[0]), |rest, entry| where_it_is(entry).select(constant(entry), rest))
        })
    }

    /// Most tables are the sum of a term for each bit of the invocation's number, once some of those are flipped.
    fn sum_of_bits(&self, entries: &[u64], ty: Ty) -> Option<Val<'w>> {
        let all_ones = if ty == Ty::U64 { u64::MAX } else { u32::MAX.into() };
        let bits = 0..entries.len().ilog2();
        let flips: usize = bits.clone().map(|bit| 1 << bit).filter(|&bit| entries[bit] < entries[0]).sum();
        let first = entries[flips];
        let term = |bit: u32| entries[flips ^ 1 << bit].wrapping_sub(first) & all_ones;
        let sum_for = |number: usize| {
            let terms = bits.clone().filter(|bit| (number ^ flips) >> bit & 1 != 0).map(term);
            terms.fold(first, u64::wrapping_add) & all_ones
        };
        entries.iter().enumerate().all(|(number, &entry)| sum_for(number) == entry).then_some(())?;
        let number = (self.invocation ^ flips as u64).resize(ty);
        let counting: Vec<_> = bits.filter(|&bit| term(bit) != 0).collect();
        // Bits whose terms double make one field.
        let fields = counting.chunk_by(|&low, &high| high == low + 1 && term(high) == term(low) << 1 & all_ones);
        Some(fields.fold(number.like(first), |sum, field| {
            sum + (number >> u64::from(field[0]) & ((1 << field.len()) - 1)) * term(field[0])
        }))
    }

    /// As a mask of the wave.
    pub(super) fn ballot(&self, conditions: &[Val<'w>]) -> Val<'w> {
        let size = self.target.subgroup_size;
        let of_part = |(condition, part): (&Val<'w>, u32)| {
            let operands = [self.scope(Scope::Subgroup), condition.id];
            let words = self.writer.op(Op::GroupNonUniformBallot, Ty::Words(4), &operands);
            let bits = if size > 32 { words.element(0).pack(words.element(1)) } else { words.element(0) };
            bits.resize(ty_of(self.function.header.mask_type())) << u64::from(part * size)
        };
        conditions.iter().zip(0..).map(of_part).reduce(|all, part| all | part).expect("there is a part")
    }

    pub(super) fn any(&self, conditions: &[Val<'w>]) -> Val<'w> {
        let own = conditions[1..].iter().fold(conditions[0], |any, &part| any | part);
        self.writer.op(Op::GroupNonUniformAny, Ty::Bool, &[self.scope(Scope::Subgroup), own.id])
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

    /// For a table of lanes, which shows the parts that hold them.
    pub(super) fn fixed_shuffle(&self, source: &[Val<'w>], lanes: &[u64], part: u32) -> Val<'w> {
        let size = u64::from(self.target.subgroup_size);
        let wrapped = |lane: &u64| lane % u64::from(self.function.header.lanes);
        let lanes: Vec<_> = self.entries_of(lanes, part).iter().map(wrapped).collect();
        let holders: Vec<_> = lanes.iter().map(|lane| lane % size).collect();
        let stays = holders.iter().zip(0..).all(|(&holder, own)| holder == own);
        let holder = self.by_invocation(&holders, Ty::U32);
        let mut result: Option<Val<'w>> = None;
        for (&value, number) in source.iter().zip(0..) {
            let is_from_here: Vec<_> = lanes.iter().map(|lane| u64::from(lane / size == number)).collect();
            if is_from_here.contains(&1) {
                let fetched = if stays { value } else { self.of_invocation(value, holder) };
                let or_else = |rest| self.by_invocation(&is_from_here, Ty::Bool).select(fetched, rest);
                result = Some(result.map_or(fetched, or_else));
            }
        }
        result.expect("some part holds each lane")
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
        self.repeat(|| {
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
