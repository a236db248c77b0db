//! Finds the tests of a thread's number against a uniform bound, such as `i < n`.
//!
//! The lanes that pass are a prefix of each row, so their mask follows from a subtraction. That holds only if the
//! numbers do not wrap within a row, so the base must be a multiple of the row's length.

use crate::shape::base_and_table;
use rukh_ir::{Function, Kind, Op, Type, Value};

/// A ballot of how `base + lane % period` compares with `bound`.
pub struct Prefix {
    pub base: Option<Value>,
    pub period: u32,
    pub bound: Value,
    pub test: Op,
    pub bound_is_first: bool,
    pub is_inverted: bool,
    pub within: Value,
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
