//! Tests of a thread's number against a uniform bound, such as `i < n`. Their mask follows from a subtraction.

use super::Emitter;
use super::shape::base_and_table;
use super::writer::{I64, Operand};
use rukh_ir::{Function, Kind, Op, Type, Value};

/// A ballot of how `base + lane % period` compares with `bound`.
pub(super) struct Prefix {
    base: Option<Value>,
    period: u32,
    bound: Value,
    test: Op,
    bound_is_first: bool,
    is_inverted: bool,
    within: Value,
}

impl Prefix {
    pub fn find(function: &Function, ballot: Value) -> Option<Self> {
        let [condition, within] = function.args_of(ballot, Kind::Ballot)?;
        let inverse = function.inverse_of(condition);
        let comparison = &function[inverse.unwrap_or(condition)];
        let (Kind::Op(test @ (Op::LtS | Op::LtU | Op::Eq)), &[a, b]) = (comparison.kind, &comparison.args[..]) else {
            return None;
        };
        let bound_is_first = !function[a].varying;
        let (number, bound) = if bound_is_first { (b, a) } else { (a, b) };
        let (base, columns) = base_and_table(function, number)?;
        let period = columns.iter().max()?.wrapping_add(1);
        let counts_up = period.is_power_of_two()
            && period <= function.header.lanes.into()
            && (0..).zip(columns).all(|(lane, &column)| column == lane % period);
        // Then the numbers do not wrap.
        let is_aligned = |base: Value| function[base].is_multiple_of(period);
        (counts_up && base.is_none_or(is_aligned) && !function[bound].varying && function[bound].ty == Type::I32).then(
            || Self {
                base,
                period: period as u32,
                bound,
                test,
                bound_is_first,
                is_inverted: inverse.is_some(),
                within,
            },
        )
    }

    pub fn operands(&self) -> impl Iterator<Item = Value> {
        [self.bound, self.within].into_iter().chain(self.base)
    }
}

impl Emitter<'_> {
    pub(super) fn prefix(&mut self, prefix: &Prefix) -> Operand {
        let [bound, base] = [Some(prefix.bound), prefix.base].map(|value| {
            let Some(word) = value.map(|value| self.get(value)) else { return Operand::new(I64, 0) };
            self.out.cast(if prefix.test == Op::LtS { "sext" } else { "zext" }, &word, I64)
        });
        let distance = self.out.binary("sub", &bound, &base);
        let [below, up_to] = [0, 1].map(|more| {
            let count = self.out.with_constant("add", &distance, more);
            self.first_bits(&count, prefix.period)
        });
        let row = u64::MAX >> (64 - prefix.period);
        let holds = match prefix.test {
            Op::Eq => self.out.binary("xor", &up_to, &below),
            _ if prefix.bound_is_first => self.out.with_constant("xor", &up_to, row as i64),
            _ => below,
        };
        let holds = self.out.with_constant("xor", &holds, if prefix.is_inverted { row as i64 } else { 0 });
        let (in_each_row, within) =
            (self.out.with_constant("mul", &holds, (u64::MAX / row) as i64), self.get(prefix.within));
        let lanes = self.out.cast("trunc", &in_each_row, within.ty);
        self.out.binary("and", &lanes, &within)
    }

    /// As many low bits as a signed count says, and at most `most`.
    fn first_bits(&mut self, count: &Operand, most: u32) -> Operand {
        let count = self.out.math("smax", &[count, &Operand::new(I64, 0)]);
        let above = self.out.binary("shl", &Operand::new(I64, -1), &count);
        let (some, is_less) =
            (self.out.with_constant("xor", &above, -1), self.out.with_constant("icmp ult", &count, most));
        self.out.select(&is_less, &some, &Operand::new(I64, (u64::MAX >> (64 - most)) as i64))
    }
}
