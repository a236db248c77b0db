//! Finds the values that are multiples of 4, also around loops, which a value's own bounds do not see through.
//!
//! **Sound because** each rule holds in wrapping arithmetic. All values start as aligned, and lose that until every
//! rule holds, so by induction over a run each value has the zeros that it is left with.

use rukh_ir::{Function, Kind, Op, Value};

/// So many zeros at its low end make a value a multiple of 4.
const ENOUGH: u32 = 2;

pub(super) struct Alignment {
    zeros: Vec<u32>,
}

impl Alignment {
    pub fn new(function: &Function) -> Self {
        let mut alignment = Self { zeros: vec![ENOUGH; function.values().len()] };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for value in function.values() {
                let by_bounds = (1..=ENOUGH).filter(|bits| function[value].is_multiple_of(1 << bits)).count() as u32;
                let zeros = alignment.by_operands(function, value).clamp(by_bounds, ENOUGH);
                has_changed |= std::mem::replace(&mut alignment.zeros[value.index()], zeros) != zeros;
            }
        }
        alignment
    }

    pub fn is_aligned(&self, value: Value) -> bool {
        self.zeros[value.index()] == ENOUGH
    }

    fn by_operands(&self, function: &Function, value: Value) -> u32 {
        let args = &function[value].args;
        let of = |number: usize| self.zeros[args[number].index()];
        let least_from = |first: usize| (first..args.len()).map(of).min().unwrap_or(0);
        match function[value].kind {
            Kind::Phi { .. } | Kind::Op(Op::Add | Op::Sub | Op::Or | Op::Xor) => least_from(0),
            Kind::Op(Op::MinS | Op::MinU | Op::MaxS | Op::MaxU) => least_from(0),
            Kind::Op(Op::Select) => least_from(1),
            Kind::Op(Op::And) => of(0).max(of(1)),
            Kind::Op(Op::Mul) => of(0) + of(1),
            Kind::Op(Op::Shl | Op::Low | Op::Pack | Op::ZeroExtend | Op::SignExtend) => of(0),
            Kind::ReadLane | Kind::Shuffle => of(0),
            _ => 0,
        }
    }
}
