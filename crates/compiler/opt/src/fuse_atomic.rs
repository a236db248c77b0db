//! Replaces a loop that retries a compare-and-swap until it succeeds by one atomic.
//!
//! That is how most targets add floats. Lanes with one address would take an iteration each.
//!
//! **Needs** promoted registers, and masks as `demand` leaves them.
//!
//! **Sound because** of what is proved of the loop, which is one block:
//!
//! - Its only effect is the swap, which stores `op(expected, operand)` with an invariant operand and address.
//! - A lane that fails expects next what it has just read, and just the lanes that fail go round again.
//! - Nothing after the loop can tell how many iterations there were. It sees only values that each lane keeps from
//!   its own successful iteration, and masks that are the same whenever the loop ends.
//!
//! A failed swap changes no memory, so the loop then equals one in which each lane's first guess is right. The pass
//! makes it so: it does the atomic, and gives its result to the loop as the first guess. Later passes remove the loop.
//!
//! **Gives up on** loops of several blocks, and new values that take more than one operation.

use crate::bdd::Formula;
use crate::masks::Masks;
use crate::rebuild::rebuild;
use rukh_ir::{Access, Action, Atomic, BlockId, End, Flow, Function, Kind, Op, Value};

pub(crate) fn fuse(function: &Function) -> Option<Function> {
    let flow = Flow::new(function);
    let live = flow.live_values(function);
    let live: Vec<_> = function.values().filter(|value| live[value.index()]).collect();
    let mut retries: Vec<_> = live.iter().filter_map(|&value| Retry::find(function, value)).collect();
    if retries.is_empty() {
        return None;
    }
    let mut masks = Masks::new(function, &flow);
    retries.retain(|retry| retry.is_one_atomic(&flow, &live, &mut masks));
    if retries.is_empty() || masks.formulas.is_exhausted() {
        return None;
    }
    Some(rebuild(function, |rebuild| {
        rebuild.run(&flow, |rebuild, value| {
            let retry = retries.iter().find(|retry| retry.block == function[value].block)?;
            if value == retry.swap || function[value].kind == Kind::Poll {
                return Some(rebuild.builder.word(0));
            }
            if value != retry.expected {
                return None;
            }
            if retry.mask > value {
                rebuild.copy(retry.mask);
            }
            let args = [retry.mask, retry.base, retry.index, retry.operand].map(|arg| rebuild.get(arg));
            let access = Access { action: Action::Atomic(Atomic::Combine(retry.op)), ..retry.access };
            let old = rebuild.builder.access(access, &args);
            let expected = args[0].lane_bit().select(old[0], rebuild.get(retry.first_guess));
            rebuild.set_elements(retry.swap, old);
            Some(expected)
        });
    }))
}

/// A loop of one block, with a swap that stores `op(expected, operand)` for the lanes of `mask`.
struct Retry<'f> {
    function: &'f Function,
    block: BlockId,
    swap: Value,
    access: Access,
    base: Value,
    index: Value,
    op: Op,
    operand: Value,
    /// A phi of the loop, as is `mask`.
    expected: Value,
    mask: Value,
    first_guess: Value,
}

impl<'f> Retry<'f> {
    fn find(function: &'f Function, swap: Value) -> Option<Self> {
        use Op::*;
        let block = function[swap].block;
        let Kind::Access(access @ Access { action: Action::Atomic(Atomic::CompareExchange), .. }) = function[swap].kind
        else {
            return None;
        };
        let [mask, base, index, new, expected] = function.args_of(swap, Kind::Access(access))?;
        let Kind::Op(op @ (FAdd | FSub | FMul | FMin | FMax | Add | Sub | Mul)) = function[new].kind else {
            return None;
        };
        let operand = match function.args_of(new, Kind::Op(op))? {
            [first, second] if first == expected => second,
            [first, second] if second == expected && op.commutes() => first,
            _ => return None,
        };
        let (first_guess, _) = first_and_next(function, block, expected)?;
        Some(Self { function, block, swap, access, base, index, op, operand, expected, mask, first_guess })
    }

    fn is_one_atomic(&self, flow: &Flow, live: &[Value], masks: &mut Masks<'_>) -> bool {
        let function = self.function;
        let is_invariant = |value: Value| masks.earliest[value.index()] != self.block;
        let is_other_effect = |&value: &Value| {
            let inst = &function[value];
            let is_harmless = matches!(inst.kind, Kind::Phi { .. } | Kind::Poll | Kind::Active) || value == self.swap;
            inst.block == self.block && inst.kind.is_pinned() && !is_harmless
        };
        let expects_result = self.next(self.expected).is_some_and(|next| {
            let in_active_lanes = self.merge(next).map_or(next, |(new, _)| new);
            self.is_result(in_active_lanes)
        });
        if ![self.base, self.index, self.operand].into_iter().all(is_invariant)
            || live.iter().any(is_other_effect)
            || !expects_result
        {
            return false;
        }
        self.succeeding_lanes(live, masks).is_some_and(|succeeding| !self.shows_failures(flow, live, masks, succeeding))
    }

    /// What a phi of the loop has in the next iteration.
    fn next(&self, phi: Value) -> Option<Value> {
        first_and_next(self.function, self.block, phi).map(|(_, next)| next)
    }

    fn is_result(&self, value: Value) -> bool {
        self.function.args_of(value, Kind::Extract(0)) == Some([self.swap])
    }

    /// For a selection by the loop's mask: what the active lanes get, and what the others get.
    fn merge(&self, value: Value) -> Option<(Value, Value)> {
        let [condition, new, old] = self.function.args_of(value, Kind::Op(Op::Select))?;
        (self.function.args_of(condition, Kind::LaneBit) == Some([self.mask])).then_some((new, old))
    }

    /// The lanes whose swap succeeds, if the loop goes round with just the other active ones until there are none.
    fn succeeding_lanes(&self, live: &[Value], masks: &mut Masks<'_>) -> Option<Formula> {
        let function = self.function;
        let End::Branch(condition, then, _) = function[self.block].end else { return None };
        let test = function.empty_test(condition).filter(|test| masks.is_mask(test.mask))?;
        let goes_round_if_empty = (then == self.block) == test.holds_if_empty;
        let is_success = |&&value: &&Value| {
            let is_match = |a, b| self.is_result(a) && b == self.expected;
            function.args_of(value, Kind::Op(Op::Eq)).is_some_and(|[a, b]| is_match(a, b) || is_match(b, a))
        };
        let active = masks.of(self.mask);
        let success = masks.of(*live.iter().find(is_success)?);
        let failing = masks.formulas.and_not(active, success);
        let retries_failures = masks.of(self.next(self.mask)?) == failing && masks.of(test.mask) == failing;
        (retries_failures && !goes_round_if_empty).then(|| masks.formulas.and(active, success))
    }

    /// Whether anything outside the loop reads a value that may depend on the iterations that failed.
    fn shows_failures(&self, flow: &Flow, live: &[Value], masks: &mut Masks<'_>, succeeding: Formula) -> bool {
        let function = self.function;
        // The values that depend on any iteration, and those of them that depend on more than the present one.
        let mut is_transient = vec![false; function.values().len()];
        let mut has_history = vec![false; function.values().len()];
        for &value in live {
            let inst = &function[value];
            let any_operand = |marks: &[bool]| inst.args.iter().any(|arg| marks[arg.index()]);
            if inst.kind.is_pinned() {
                is_transient[value.index()] = inst.block == self.block;
                has_history[value.index()] = inst.block == self.block && value != self.swap && value != self.expected;
            } else {
                has_history[value.index()] = any_operand(&has_history);
                is_transient[value.index()] = any_operand(&is_transient)
                    && !self.keeps_own_result(value, &has_history)
                    && !self.is_final_mask(value, masks, succeeding);
            }
        }
        let pinned = live.iter().map(|&value| &function[value]).filter(|inst| inst.kind.is_pinned());
        let operands = pinned.filter(|inst| inst.block != self.block).flat_map(|inst| inst.args.iter().copied());
        let other_blocks = flow.order.iter().filter(|&&block| block != self.block);
        let conditions = other_blocks.filter_map(|&block| function[block].end.operand());
        // In a loop around this one, what a phi starts with comes from the time before.
        let phis = live.iter().filter_map(|&value| first_and_next(function, self.block, value));
        operands.chain(conditions).chain(phis.map(|(first, _)| first)).any(|value| is_transient[value.index()])
    }

    /// Whether each lane keeps, once it has left the loop, what its last iteration alone computed.
    fn keeps_own_result(&self, value: Value, has_history: &[bool]) -> bool {
        let function = self.function;
        let Some((new, old)) = self.merge(value).filter(|(new, _)| !has_history[new.index()]) else { return false };
        // A 64-bit phi may be used by halves.
        let keeps_half = |half: Op| {
            let [phi] = function.args_of(old, Kind::Op(half))?;
            let (whole, kept) = self.merge(self.next(phi)?)?;
            (kept == phi && function.args_of(new, Kind::Op(half)) == Some([whole])).then_some(())
        };
        self.next(old) == Some(value) || keeps_half(Op::Low).or(keeps_half(Op::High)).is_some()
    }

    /// Whether it is the mask of the lanes that go round, which ends empty, or gathers those that have succeeded.
    fn is_final_mask(&self, value: Value, masks: &mut Masks<'_>, succeeding: Formula) -> bool {
        if self.next(self.mask) == Some(value) {
            return true;
        }
        let phis = masks.phis[self.block.index()].clone();
        phis.into_iter().filter(|&phi| self.next(phi) == Some(value)).any(|phi| {
            let before = masks.of(phi);
            masks.of(value) == masks.formulas.or(before, succeeding)
        })
    }
}

/// For a phi of a block that is a loop with one entry: what it starts with, and what it has in the next iteration.
fn first_and_next(function: &Function, block: BlockId, phi: Value) -> Option<(Value, Value)> {
    let inst = &function[phi];
    if !inst.kind.is_phi() || inst.block != block {
        return None;
    }
    match (&function[block].predecessors[..], &inst.args[..]) {
        (&[_, latch], &[first, next]) | (&[latch, _], &[next, first]) if latch == block => Some((first, next)),
        _ => None,
    }
}
