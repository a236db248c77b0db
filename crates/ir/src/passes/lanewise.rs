//! Finds out whether a kernel's results do not depend on which threads share a wave.
//!
//! Such a kernel uses masks only to choose lanes, never as numbers. It may skip code when no lane is active, but asks
//! nothing else of the wave as a whole: compilers make sure that to run such code with no active lane does no harm.

use crate::{Action, BlockId, End, Flow, Function, Input, Kind, Loops, Op, Space, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How a kernel that is lanewise uses each of its values. One register may have held both kinds.
pub(super) struct Roles {
    pub is_number: Vec<bool>,
    pub is_mask: Vec<bool>,
    /// A uniform value that is not the same in all waves of a workgroup.
    pub differs_by_wave: Vec<bool>,
    /// The blocks that branch on whether a mask is empty: the mask, and the condition's value if it is.
    pub skips: FxHashMap<BlockId, (Value, bool)>,
}

pub(super) fn roles(function: &Function, flow: &Flow) -> Option<Roles> {
    let (count, live) = (function.insts.len(), flow.live_values(function));
    let effects = || function.values().filter(|value| live[value.index()] && function[*value].kind.has_effect());
    let active: FxHashMap<_, _> =
        effects().filter_map(|value| Some((function[value].block, function.args_of(value, Kind::Active)?))).collect();
    let differs_by_wave = spread(function, |value| function[value].kind == Kind::Input(Input::WaveIndex), |_| false);

    let (mut skips, mut conditions, mut finishes) = (FxHashMap::default(), Vec::new(), 0);
    for &block in &flow.order {
        match function[block].end {
            End::Branch(condition, ..) => {
                match active.get(&block).and_then(|&[exec]| skipped_mask(function, condition, exec, &differs_by_wave)) {
                    Some(skip) => drop(skips.insert(block, skip)),
                    None => conditions.push(condition),
                }
            }
            // Waves that took different ways could meet at different barriers.
            End::Barrier(_) => (function.constant(active.get(&block)?[0])? == u32::MAX.into()).then_some(())?,
            End::Finish => finishes += 1,
            End::Goto(_) | End::Trap(..) => {}
            End::Leave(..) => return None,
        }
    }
    let is_shared = |condition: &Value| !differs_by_wave[condition.index()];
    (finishes <= 1 && conditions.iter().all(is_shared) && !may_spin(function, flow)).then_some(())?;

    let mut pending: Vec<_> =
        effects().filter(|&value| function[value].kind != Kind::Active).map(|value| (value, false)).collect();
    pending.extend(conditions.into_iter().map(|condition| (condition, false)));
    pending.extend(skips.values().map(|&(mask, _)| (mask, true)));
    let mut roles = Roles { is_number: vec![false; count], is_mask: vec![false; count], differs_by_wave, skips };
    while let Some((value, as_mask)) = pending.pop() {
        let seen = if as_mask { &mut roles.is_mask } else { &mut roles.is_number };
        if std::mem::replace(&mut seen[value.index()], true) {
            continue;
        }
        let inst = &function[value];
        // The operands that are masks.
        let masks = match (inst.kind, as_mask) {
            (Kind::Ballot | Kind::Op(Op::Select), true) => 1..3,
            (Kind::Phi { .. } | Kind::Op(Op::And | Op::Or | Op::Xor), true) => 0..inst.args.len(),
            (_, true) => {
                pending.push((value, false));
                continue;
            }
            (Kind::LaneBit, _) => 0..1,
            (Kind::Access(access), _) => {
                // One lane stands for the scalar unit, and all lanes get what it reads.
                let is_scalar = function[inst.args[0]].upper_bound() <= 1 && !inst.varying;
                let differs = inst.args[1..].iter().any(|arg| roles.differs_by_wave[arg.index()]);
                (!(access.may_be_private(&function.header) || is_scalar && differs)).then_some(0..1)?
            }
            (Kind::Const(_) | Kind::Table(_) | Kind::Input(_) | Kind::Argument(_) | Kind::Read(_), _) => 0..0,
            (Kind::Op(_) | Kind::Extract(_) | Kind::Phi { .. }, _) => 0..0,
            _ => return None,
        };
        pending.extend(inst.args.iter().enumerate().map(|(at, &arg)| (arg, masks.contains(&at))));
    }
    Some(roles)
}

/// For each value, whether it is a seed or is made from one, or `also` says so given those found.
fn spread(
    function: &Function,
    is_seed: impl Fn(Value) -> bool,
    mut also: impl FnMut((Value, &[bool])) -> bool,
) -> Vec<bool> {
    let (mut found, mut changed): (Vec<bool>, _) = (function.values().map(is_seed).collect(), true);
    while std::mem::take(&mut changed) {
        for value in function.values() {
            let inst = &function[value];
            // Which lanes take part does not change what they read.
            let skipped = usize::from(matches!(inst.kind, Kind::Access(_)));
            if !found[value.index()]
                && (inst.args[skipped..].iter().any(|arg| found[arg.index()]) || also((value, &found)))
            {
                (found[value.index()], changed) = (true, true);
            }
        }
    }
    found
}

fn is_all_or_none(function: &Function, mask: Value) -> bool {
    let (mut pending, mut seen) = (vec![mask], FxHashSet::default());
    while let Some(value) = pending.pop() {
        match function[value].kind {
            _ if !seen.insert(value) => {}
            Kind::Const(bits) if bits == 0 || bits == u32::MAX.into() => {}
            Kind::Phi { .. } | Kind::Op(Op::And | Op::Or | Op::Xor) => pending.extend(&function[value].args),
            Kind::Op(Op::Select) => pending.extend(&function[value].args[1..]),
            _ => return false,
        }
    }
    true
}

/// The mask that a condition tests, if that is all active lanes or none, and the condition's value if it is empty.
fn skipped_mask(function: &Function, condition: Value, exec: Value, differs_by_wave: &[bool]) -> Option<(Value, bool)> {
    let inverse = function.args_of(condition, Kind::Op(Op::Xor)).filter(|&[_, one]| function.constant(one) == Some(1));
    let [mask, zero] = function.args_of(inverse.map_or(condition, |[test, _]| test), Kind::Op(Op::Eq))?;
    let is_whole = |mask: Value| mask == exec || function.constant(mask) == Some(0);
    let follows_exec = match (function[mask].kind, &function[mask].args[..]) {
        _ if mask == exec => true,
        (Kind::Op(Op::Select), &[choice, then, otherwise]) => {
            !differs_by_wave[choice.index()] && is_whole(then) && is_whole(otherwise)
        }
        (Kind::Op(Op::And), &[a, b]) => [(a, b), (b, a)]
            .into_iter()
            .any(|(one, other)| one == exec && !differs_by_wave[other.index()] && is_all_or_none(function, other)),
        _ => false,
    };
    (follows_exec && function.constant(zero) == Some(0)).then_some((mask, inverse.is_none()))
}

/// Whether a loop with no barrier goes on or ends by what it reads from LDS. It may be waiting for another wave.
fn may_spin(function: &Function, flow: &Flow) -> bool {
    let loops = Loops::new(function, flow);
    flow.back_edges_without_barrier(function).iter().any(|&(from, header)| {
        let blocks = || flow.order.iter().copied().filter(|&block| loops.holds(header, block));
        let is_read = |value: Value| {
            let is_shared = |space| matches!(space, Space::Lds | Space::Flat) && function.header.lds_bytes != Some(0);
            matches!(function[value].kind, Kind::Access(access) if is_shared(access.space) && access.action != Action::Store)
                && loops.holds(header, function[value].block)
        };
        let decides = |block: BlockId, read: &[bool]| function[block].end.operand().is_some_and(|condition| read[condition.index()]);
        // A phi also depends on the branches between its block's dominator and its block.
        let read = spread(function, is_read, |(value, read)| {
            let block = function[value].block;
            let between = || flow.rank(flow.dominator(block)) as usize..flow.rank(block) as usize;
            function[value].kind.is_phi() && flow.is_reached(block) && flow.order[between()].iter().any(|&block| decides(block, read))
        });
        let leaves = |block: BlockId| function[block].end.successors().iter().any(|&to| !loops.holds(header, to));
        !flow.dominates(header, from) || blocks().any(|block| leaves(block) && decides(block, &read))
    })
}
