//! Describes each lane mask as a boolean formula, so that masks can be compared.
//!
//! A formula gives the bit of one arbitrary lane. Its variables are the bits of that lane's number, and the lane's bit
//! of each value that the analysis cannot see into, such as a comparison. Bitwise operations, ballots and selections
//! treat each lane alike, so they become the same operations on formulas. What holds under every assignment of the
//! variables therefore holds in every lane: masks with one formula are equal, and an implication is a subset.
//!
//! A variable stands for the latest result of its value. Variables are ordered by the block that makes them, so to
//! forget all that a loop computes is to cut the decision diagram at one level.
//!
//! A phi at a join chooses by the conditions of the branches that lead there. A phi at a loop's header is found by
//! induction: a `Guess` is assumed for one iteration, and weakened until it holds on every edge into the header.
//!
//! Any formula may be replaced by a fresh variable, which claims nothing. That is done when it grows too large.

use crate::bdd::{ALWAYS, Formula, Formulas, NEVER, Variable};
use rukh_ir::{BlockId, End, Flow, Function, Kind, Op, Type, Value};
use rustc_hash::FxHashMap;

/// Masks with larger formulas become variables of their own.
pub(crate) const LARGEST_FORMULA: usize = 200;
/// The same for the conditions on the way to a block.
const LARGEST_PATH: usize = 24;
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

pub(crate) struct Masks<'f> {
    function: &'f Function,
    flow: &'f Flow,
    pub formulas: Formulas,
    pub earliest: Vec<BlockId>,
    /// The phis of each block that have the type of a mask, the exec mask's first.
    pub phis: Vec<Vec<Value>>,
    known: Vec<Option<Formula>>,
    edges: FxHashMap<(BlockId, usize), Formula>,
    guesses: Vec<Guess>,
    /// Every loop is entered at one block, so the way through its last round can be told from the conditions.
    is_reducible: bool,
}

impl<'f> Masks<'f> {
    pub fn new(function: &'f Function, flow: &'f Flow) -> Self {
        let count = function.values().len();
        let earliest = flow.earliest_blocks(function);
        let phis = vec![Vec::new(); function.block_count()];
        let guesses = vec![Guess::Departed; count];
        let formulas = Formulas::new();
        let known = vec![None; count];
        let edges = FxHashMap::default();
        let is_reducible = flow.back_edges(function).all(|(from, to)| flow.dominates(to, from));
        let mut masks = Self { function, flow, formulas, earliest, phis, known, edges, guesses, is_reducible };
        for value in function.values() {
            if let (Kind::Phi { is_exec }, true) = (function[value].kind, masks.is_mask(value)) {
                let phis = &mut masks.phis[function[value].block.index()];
                phis.insert(if is_exec { 0 } else { phis.len() }, value);
            }
        }
        for round in 1.. {
            masks.known.fill(None);
            masks.edges.clear();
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
        self.first_variable(self.earliest[value.index()]) | 1 << 31 | value.index() as Variable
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
            (Kind::Const(bits), _) => Some(self.of_bits(bits, inst.ty.bits())),
            (Kind::Table(id), _) => {
                let lanes = self.function.table(id);
                Some(self.of_bits(lanes.iter().rfold(0, |bits, lane| bits << 1 | lane), lanes.len() as u32))
            }
            (Kind::LaneBit, &[mask]) => Some(self.of(mask)),
            (Kind::Ballot | Kind::Op(Op::And), &[a, b]) => Some(self.combine(Formulas::and, a, b)),
            (Kind::Op(Op::Or), &[a, b]) => Some(self.combine(Formulas::or, a, b)),
            (Kind::Op(Op::Xor), &[a, b]) => Some(self.combine(Formulas::xor, a, b)),
            (Kind::Op(Op::Select), &[condition, then, otherwise]) => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|arg| self.of(arg));
                Some(self.formulas.choose(condition, then, otherwise))
            }
            (Kind::Phi { .. }, _) if self.opens_loop(inst.block) => self.guessed(value),
            (Kind::Phi { .. }, args) => {
                // The latest edge counts as taken when no other is, so that the formula has no gaps.
                let from = &self.function[inst.block].predecessors;
                let last = (0..args.len()).max_by_key(|&at| self.flow.rank(from[at]))?;
                let otherwise = self.of(args[last]);
                Some((0..args.len()).filter(|&at| at != last).fold(otherwise, |all, at| {
                    let arrived = self.arrived_by(inst.block, at);
                    let arg = self.of(args[at]);
                    self.formulas.choose(arrived, arg, all)
                }))
            }
            // A mask that holds this lane is not empty. If it does not, that is up to the other lanes.
            (Kind::Op(Op::Eq), &[mask, zero]) if self.is_mask(mask) && self.function.constant(zero) == Some(0) => {
                let others = self.opaque(value);
                let own = self.of(mask);
                Some(self.formulas.and_not(others, own))
            }
            _ => None,
        }
    }

    /// The bits of the lane's number are the first variables.
    fn of_bits(&mut self, bits: u64, count: u32) -> Formula {
        let all = u64::MAX >> (64 - count);
        if bits & all == 0 || bits & all == all {
            return if bits & all == 0 { NEVER } else { ALWAYS };
        }
        let upper = self.of_bits(bits >> (count / 2), count / 2);
        let lower = self.of_bits(bits, count / 2);
        let is_upper = self.formulas.variable((u64::BITS / count).ilog2().into());
        self.formulas.choose(is_upper, upper, lower)
    }

    fn combine(&mut self, how: fn(&mut Formulas, Formula, Formula) -> Formula, a: Value, b: Value) -> Formula {
        let a = self.of(a);
        let b = self.of(b);
        how(&mut self.formulas, a, b)
    }

    /// Whether the wave came to a block that opens no loop by its edge number `at`.
    pub fn arrived_by(&mut self, block: BlockId, at: usize) -> Formula {
        let from = self.function[block].predecessors[at];
        let top = self.flow.dominator(block);
        if let Some(&known) = self.edges.get(&(block, at)) {
            return known;
        }
        let mut taken = self.goes_to(from, block);
        let mut on_the_way = from;
        while on_the_way != top && self.is_reducible && !self.formulas.is_larger_than(taken, LARGEST_PATH) {
            let reached = self.reached(on_the_way);
            taken = self.formulas.and(taken, reached);
            on_the_way = self.flow.dominator(on_the_way);
        }
        // The ways to a block are built from those to earlier ones, so one that is too large would make all later ones
        // so.
        if on_the_way != top || !self.is_reducible || self.formulas.is_larger_than(taken, LARGEST_FORMULA) {
            let any = self.formulas.variable(self.first_variable(block) | at as Variable);
            let last = self.goes_to(from, block);
            taken = self.formulas.and(any, last);
        }
        *self.edges.entry((block, at)).or_insert(taken)
    }

    /// Whether the wave went on from a block's dominator to the block, in the last round of any loops between.
    fn reached(&mut self, block: BlockId) -> Formula {
        let function = self.function;
        let flow = self.flow;
        let edges =
            function[block].predecessors.iter().enumerate().filter(|&(_, &from)| !flow.is_back_edge(from, block));
        edges.fold(NEVER, |any, (at, &from)| {
            let is_only_way_on =
                function[from].end.successors().iter().all(|&to| to == block || flow.is_back_edge(from, to));
            let taken =
                if is_only_way_on && from == flow.dominator(block) { ALWAYS } else { self.arrived_by(block, at) };
            self.formulas.or(any, taken)
        })
    }

    fn goes_to(&mut self, from: BlockId, to: BlockId) -> Formula {
        let End::Branch(condition, then, _) = self.function[from].end else { return ALWAYS };
        let holds = self.of(condition);
        if then == to { holds } else { self.formulas.and_not(ALWAYS, holds) }
    }

    /// The exec mask's phi in a block that opens a loop, and the lanes that entered.
    fn loop_lanes(&mut self, block: BlockId) -> Option<(Value, Formula)> {
        let function = self.function;
        let flow = self.flow;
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
                    let arg = self.of(arg);
                    let active = self.of(active);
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
pub(crate) fn is_logic(kind: Kind) -> bool {
    matches!(kind, Kind::Ballot | Kind::Phi { .. } | Kind::Op(Op::And | Op::Or | Op::Xor | Op::Select))
}
