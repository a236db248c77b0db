//! Describes each lane mask as a formula for one lane's bit, so that masks can be compared.
//!
//! A variable stands for the latest result of one value. Variables are ordered by the block that makes them, so
//! forgetting what a loop computes is a cut through the diagram.

use super::bdd::{ALWAYS, Formula, Formulas, NEVER, Variable};
use crate::{BlockId, End, Flow, Function, Kind, Op, Type, Value};

/// Masks with larger formulas become variables of their own.
pub(super) const LARGEST_FORMULA: usize = 200;
/// Each round weakens at least one guess. After so many, nothing is guessed.
const GUESSING_ROUNDS: usize = 10;

/// What is assumed of a phi that opens a loop, until a back edge disproves it. The strongest comes first.
#[derive(Clone, Copy, PartialEq)]
enum Guess {
    /// It holds just the lanes that entered the loop and have left it.
    Departed,
    /// It holds only lanes that entered the loop.
    Entered,
    Nothing,
}

pub(super) struct Masks<'f> {
    function: &'f Function,
    flow: &'f Flow,
    pub formulas: Formulas,
    pub earliest: Vec<BlockId>,
    /// The phis of each block that have the type of a mask, the exec mask's first.
    pub phis: Vec<Vec<Value>>,
    known: Vec<Option<Formula>>,
    guesses: Vec<Guess>,
}

impl<'f> Masks<'f> {
    pub fn new(function: &'f Function, flow: &'f Flow) -> Self {
        let (count, earliest) = (function.insts.len(), flow.earliest_blocks(function));
        let (phis, guesses) = (vec![Vec::new(); function.block_count()], vec![Guess::Departed; count]);
        let mut masks =
            Self { function, flow, formulas: Formulas::new(), earliest, phis, known: vec![None; count], guesses };
        for value in function.values() {
            if let (Kind::Phi { is_exec }, true) = (function[value].kind, masks.is_mask(value)) {
                let phis = &mut masks.phis[function[value].block.index()];
                phis.insert(if is_exec { 0 } else { phis.len() }, value);
            }
        }
        for round in 1.. {
            masks.known.fill(None);
            // In order, so that the recursion stays shallow.
            function.values().filter(|&value| is_logic(function[value].kind)).for_each(|value| _ = masks.of(value));
            if !masks.weaken_false_guesses() {
                break;
            }
            if round == GUESSING_ROUNDS {
                masks.guesses.fill(Guess::Nothing);
            }
        }
        masks
    }

    pub fn is_mask(&self, value: Value) -> bool {
        self.function[value].ty == self.function.header.mask_type() && !self.function[value].varying
    }

    pub fn opens_loop(&self, block: BlockId) -> bool {
        self.function[block].predecessors.iter().any(|&from| self.flow.is_back_edge(from, block))
    }

    pub fn first_variable(&self, block: BlockId) -> Variable {
        Variable::from(self.flow.rank(block)) << 32
    }

    /// A block's edges take the variables below those of its values.
    pub fn variable(&self, value: Value) -> Variable {
        self.first_variable(self.earliest[value.index()]) | 1 << 31 | Variable::from(value.0)
    }

    /// A formula that says nothing of the value.
    fn opaque(&mut self, value: Value) -> Formula {
        self.formulas.variable(self.variable(value))
    }

    /// The formula of a mask or a boolean.
    pub fn of(&mut self, value: Value) -> Formula {
        if let Some(known) = self.known[value.index()] {
            return known;
        }
        let derived = self.derive(value).filter(|&formula| !self.formulas.is_larger_than(formula, LARGEST_FORMULA));
        let formula = derived.unwrap_or_else(|| self.opaque(value));
        *self.known[value.index()].insert(formula)
    }

    fn derive(&mut self, value: Value) -> Option<Formula> {
        let inst = &self.function[value];
        if !self.is_mask(value) && inst.ty != Type::Bool {
            return None;
        }
        match (inst.kind, &inst.args[..]) {
            (Kind::Const(0), _) => Some(NEVER),
            (Kind::Const(bits), _) => (bits == inst.ty.all_ones()).then_some(ALWAYS),
            (Kind::LaneBit, &[mask]) => Some(self.of(mask)),
            (Kind::Ballot | Kind::Op(Op::And), &[a, b]) => Some(self.combine(Formulas::and, a, b)),
            (Kind::Op(Op::Or), &[a, b]) => Some(self.combine(Formulas::or, a, b)),
            (Kind::Op(Op::Xor), &[a, b]) => Some(self.combine(Formulas::xor, a, b)),
            (Kind::Op(Op::Select), &[condition, then, otherwise]) => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|arg| self.of(arg));
                Some(self.formulas.choose(condition, then, otherwise))
            }
            (Kind::Phi { .. }, _) if self.opens_loop(inst.block) => self.guessed(value),
            (Kind::Phi { .. }, args) => Some(args.iter().enumerate().fold(NEVER, |all, (at, &arg)| {
                let (arrived, arg) = (self.arrived_by(inst.block, at), self.of(arg));
                self.formulas.choose(arrived, arg, all)
            })),
            _ => None,
        }
    }

    fn combine(&mut self, how: fn(&mut Formulas, Formula, Formula) -> Formula, a: Value, b: Value) -> Formula {
        let (a, b) = (self.of(a), self.of(b));
        how(&mut self.formulas, a, b)
    }

    /// Whether the wave came to a block that opens no loop by its edge number `at`.
    pub fn arrived_by(&mut self, block: BlockId, at: usize) -> Formula {
        let predecessors = &self.function[block].predecessors;
        // One edge is taken when no other is. It should be one that is not known to skip an empty mask.
        let last = (0..predecessors.len()).rfind(|&edge| self.skipped_mask(predecessors[edge], block).is_none());
        let mut none_yet = ALWAYS;
        for edge in (0..predecessors.len()).filter(|&edge| edge != last.unwrap_or(0)) {
            let mut taken = self.formulas.variable(self.first_variable(block) | edge as Variable);
            if let Some(empty) = self.skipped_mask(predecessors[edge], block) {
                let empty = self.of(empty);
                taken = self.formulas.and_not(taken, empty);
            }
            if edge == at {
                return self.formulas.and(none_yet, taken);
            }
            none_yet = self.formulas.and_not(none_yet, taken);
        }
        none_yet
    }

    /// The mask that is empty whenever this edge is taken.
    fn skipped_mask(&self, from: BlockId, to: BlockId) -> Option<Value> {
        let End::Branch(condition, then, _) = self.function[from].end else { return None };
        let inverse = self
            .function
            .args_of(condition, Kind::Op(Op::Xor))
            .filter(|&[_, one]| self.function.constant(one) == Some(1));
        let [mask, zero] = self.function.args_of(inverse.map_or(condition, |[inner, _]| inner), Kind::Op(Op::Eq))?;
        ((then == to) == inverse.is_none() && self.is_mask(mask) && self.function.constant(zero) == Some(0))
            .then_some(mask)
    }

    /// The exec mask's phi in a block that opens a loop, and the lanes that entered.
    fn loop_lanes(&mut self, block: BlockId) -> Option<(Value, Formula)> {
        let (function, flow) = (self.function, self.flow);
        let exec =
            *self.phis[block.index()].first().filter(|&&phi| function[phi].kind == Kind::Phi { is_exec: true })?;
        let entries = function.incoming(exec).filter(|&(from, _)| !flow.is_back_edge(from, block));
        let entered = entries.fold(NEVER, |all, (_, arg)| {
            let arg = self.of(arg);
            self.formulas.or(all, arg)
        });
        Some((exec, entered))
    }

    fn guessed(&mut self, phi: Value) -> Option<Formula> {
        let (exec, entered) = self.loop_lanes(self.function[phi].block).filter(|_| self.is_mask(phi))?;
        match self.guesses[phi.index()] {
            Guess::Departed if phi != exec => {
                let active = self.of(exec);
                Some(self.formulas.and_not(entered, active))
            }
            Guess::Departed | Guess::Entered => {
                let any = self.opaque(phi);
                Some(self.formulas.and(entered, any))
            }
            Guess::Nothing => None,
        }
    }

    fn weaken_false_guesses(&mut self) -> bool {
        let mut weakened = false;
        for &block in &self.flow.order {
            let Some((exec, entered)) = self.opens_loop(block).then(|| self.loop_lanes(block)).flatten() else {
                continue;
            };
            for phi in self.phis[block.index()].clone() {
                let mut guess = self.guesses[phi.index()];
                for (&arg, &active) in self.function[phi].args.iter().zip(&self.function[exec].args) {
                    let (arg, active) = (self.of(arg), self.of(active));
                    if guess == Guess::Departed && phi != exec && arg != self.formulas.and_not(entered, active) {
                        guess = Guess::Entered;
                    }
                    if !self.formulas.implies(arg, entered) {
                        guess = Guess::Nothing;
                    }
                }
                weakened |= std::mem::replace(&mut self.guesses[phi.index()], guess) != guess;
            }
        }
        weakened
    }
}

/// Whether a value of this kind may have a formula that says something.
pub(super) fn is_logic(kind: Kind) -> bool {
    matches!(kind, Kind::Ballot | Kind::Phi { .. } | Kind::Op(Op::And | Op::Or | Op::Xor | Op::Select))
}
