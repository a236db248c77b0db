//! Replaces a loop that tries a compare-and-swap until it works by one atomic.
//!
//! That is how most targets add floats. Lanes with one address would take a round each, and every round tries them all.

use super::bdd::Formula;
use super::masks::Masks;
use super::rebuild::rebuild;
use crate::{Access, Action, Atomic, BlockId, End, Flow, Function, Kind, Op, Schedule, Value};

/// The loop stores `op(expected, operand)` for the lanes of `mask`.
struct Retry {
    swap: Value,
    access: Access,
    op: Op,
    operand: Value,
    /// Both are phis of the loop.
    expected: Value,
    mask: Value,
}

pub(super) fn fuse(function: &Function) -> Option<Function> {
    let is_swap =
        |kind| matches!(kind, Kind::Access(access) if access.action == Action::Atomic(Atomic::CompareExchange));
    let swaps: Vec<_> = function.values().filter(|&value| is_swap(function[value].kind)).collect();
    swaps.first()?;
    let (flow, schedule) = (Flow::new(function), Schedule::new(function));
    let mut masks = Masks::new(function, &flow);
    let retries: Vec<_> = swaps.into_iter().filter_map(|swap| find(function, &schedule, &mut masks, swap)).collect();
    retries.first()?;
    Some(rebuild(function, |rebuild| {
        rebuild.run(&flow, |rebuild, value| {
            let retry = retries.iter().find(|retry| function[retry.swap].block == function[value].block)?;
            if value == retry.swap || function[value].kind == Kind::Poll {
                return Some(rebuild.builder.word(0));
            }
            (value == retry.expected).then_some(())?;
            if retry.mask > value {
                rebuild.copy(retry.mask);
            }
            // All goes on as if the first guess had been right, so the loop ends and the next passes remove it.
            let args = &function[retry.swap].args;
            let [mask, base, index, operand] = [args[0], args[1], args[2], retry.operand].map(|arg| rebuild.get(arg));
            let access = Access { action: Action::Atomic(Atomic::Combine(retry.op)), ..retry.access };
            let old = rebuild.builder.access(access, &[mask, base, index, operand]);
            let guess = rebuild.get(edges(function, value)?.0);
            let expected = mask.lane_bit().select(old[0], guess);
            rebuild.set_elements(retry.swap, old);
            Some(expected)
        });
    }))
}

/// What a phi of a loop of one block starts with, and what it has in the next round.
fn edges(function: &Function, phi: Value) -> Option<(Value, Value)> {
    let (block, [first, second]) = (function[phi].block, function[phi].args[..].try_into().ok()?);
    let at = function[block].predecessors.iter().position(|&from| from == block)?;
    function[phi].kind.is_phi().then_some(if at == 1 { (first, second) } else { (second, first) })
}

fn find(function: &Function, schedule: &Schedule, masks: &mut Masks<'_>, swap: Value) -> Option<Retry> {
    let (Kind::Access(access), &[mask, base, index, new, expected]) = (function[swap].kind, &function[swap].args[..])
    else {
        return None;
    };
    let block = schedule.block_of(swap)?;
    let Kind::Op(op @ (Op::FAdd | Op::FSub | Op::FMul | Op::FMin | Op::FMax | Op::Add | Op::Sub | Op::Mul)) =
        function[new].kind
    else {
        return None;
    };
    let [a, b] = function.args_of(new, Kind::Op(op))?;
    let operand = if a == expected { b } else { (b == expected && op.commutes()).then_some(a)? };
    let is_fixed = [base, index, operand].iter().all(|value| masks.earliest[value.index()] != block);
    let is_result = |value: Value| function.args_of(value, Kind::Extract(0)) == Some([swap]);
    let next_if_active = |phi: Value| {
        let (_, next) = edges(function, phi).filter(|_| function[phi].block == block)?;
        let merged = function.args_of::<3>(next, Kind::Op(Op::Select));
        let by_mask = merged.filter(|[lanes, ..]| function.args_of(*lanes, Kind::LaneBit) == Some([mask]));
        Some(by_mask.map_or(next, |[_, then, _]| then))
    };
    let is_plain = |&value: &Value| match function[value].kind {
        // Nothing may keep a trace of the rounds that failed, such as their count.
        Kind::Phi { .. } if value != mask => next_if_active(value).is_some_and(|next| {
            is_result(next) || next == new || masks.is_mask(value) && function[next].kind == Kind::Op(Op::Or)
        }),
        Kind::Phi { .. } | Kind::Poll | Kind::Active => true,
        kind => value == swap || !kind.is_pinned(),
    };
    (is_fixed && is_result(next_if_active(expected)?) && schedule.body(block).iter().all(is_plain)).then_some(())?;

    let next_mask = next_if_active(mask)?;
    let has_worked = schedule.body(block).iter().copied().find(|&value| {
        let compared = function.args_of(value, Kind::Op(Op::Eq));
        compared.is_some_and(|[a, b]| is_result(a) && b == expected || is_result(b) && a == expected)
    })?;
    let (active, has_worked) = (masks.of(mask), masks.of(has_worked));
    let failed = masks.formulas.and_not(active, has_worked);
    (masks.of(next_mask) == failed && lanes_that_go_round(function, masks, block)? == failed).then_some(Retry {
        swap,
        access,
        op,
        operand,
        expected,
        mask,
    })
}

/// For a block that goes round while a mask is not empty, that mask.
fn lanes_that_go_round(function: &Function, masks: &mut Masks<'_>, block: BlockId) -> Option<Formula> {
    let End::Branch(condition, then, _) = function[block].end else { return None };
    let inverse = function.args_of(condition, Kind::Op(Op::Xor)).filter(|&[_, one]| function.constant(one) == Some(1));
    let [mask, zero] = function.args_of(inverse.map_or(condition, |[inner, _]| inner), Kind::Op(Op::Eq))?;
    (function.constant(zero) == Some(0) && masks.is_mask(mask) && (then == block) == inverse.is_some())
        .then(|| masks.of(mask))
}
