//! Proves that a kernel's results do not depend on which threads share a wave, as `pair_waves` needs.
//!
//! Such a kernel is *lanewise*:
//!
//! - It uses masks only to choose lanes, never as numbers, and no lane reads another.
//! - Each branch goes the same way in all waves, or only skips code when no lane is active; see [`skips`].
//! - It meets barriers with whole waves, so both waves of a pair are at the same one.
//! - No loop without a barrier may be a wait, since a lane that spins keeps its pair's other lanes from running.

use crate::skips::{self, Skip};
use rukh_ir::{Action, End, Flow, Function, Input, Kind, Op, Value, any_may_wait};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// How a kernel that is lanewise uses each of its values. One register may have held both kinds.
pub(crate) struct Roles {
    pub is_number: Vec<bool>,
    pub is_mask: Vec<bool>,
    /// A uniform value that is not the same in all waves of a workgroup.
    pub differs_by_wave: Vec<bool>,
    pub skips: Vec<Skip>,
}

#[derive(Clone, Copy)]
enum Role {
    Number,
    Mask,
}

/// `None` if the kernel may not be lanewise.
pub(crate) fn roles(function: &Function, flow: &Flow) -> Option<Roles> {
    let live = flow.live_values(function);
    let effects = function.values().filter(|&value| live[value.index()] && function[value].kind.has_effect());
    let (marks, effects): (Vec<_>, Vec<_>) = effects.partition(|&value| function[value].kind == Kind::Active);
    let exec_at_end: FxHashMap<_, _> =
        marks.iter().map(|&mark| (function[mark].block, function[mark].args[0])).collect();
    let mut roles = Roles {
        is_number: vec![false; live.len()],
        is_mask: vec![false; live.len()],
        differs_by_wave: dependence_on_wave(function),
        skips: Vec::new(),
    };

    let mut uses: Vec<_> = effects.into_iter().map(|effect| (effect, Role::Number)).collect();
    let mut finishes = 0;
    for &block in &flow.order {
        let exec = exec_at_end.get(&block).copied();
        match function[block].end {
            End::Branch(condition, ..) => {
                match exec.and_then(|exec| Skip::find(function, block, exec, &roles.differs_by_wave)) {
                    Some(skip) => {
                        uses.push((skip.test.mask, Role::Mask));
                        roles.skips.push(skip);
                    }
                    None if roles.differs_by_wave[condition.index()] => return None,
                    None => uses.push((condition, Role::Number)),
                }
            }
            End::Barrier(_) if function.constant(exec?) != Some(u32::MAX.into()) => return None,
            End::Barrier(_) | End::Goto(_) | End::Trap(..) => {}
            End::Finish => finishes += 1,
            End::Leave(..) => return None,
        }
    }
    if finishes > 1 || any_may_wait(function, flow, flow.back_edges_without_barrier(function)) {
        return None;
    }
    roles.mark(function, uses)?;
    skips::are_invisible(function, &roles.skips, &roles.is_number).then_some(roles)
}

impl Roles {
    /// Follows each use back to all that it depends on. `None` if one has no meaning for a pair.
    fn mark(&mut self, function: &Function, mut uses: Vec<(Value, Role)>) -> Option<()> {
        while let Some((value, role)) = uses.pop() {
            let marks = match role {
                Role::Number => &mut self.is_number,
                Role::Mask => &mut self.is_mask,
            };
            if std::mem::replace(&mut marks[value.index()], true) {
                continue;
            }
            let inst = &function[value];
            let mask_operands = match (role, inst.kind) {
                (Role::Mask, Kind::Ballot | Kind::Op(Op::Select)) => 1..3,
                (Role::Mask, Kind::Phi { .. } | Kind::Op(Op::And | Op::Or | Op::Xor)) => 0..inst.args.len(),
                (Role::Mask, _) => {
                    uses.push((value, Role::Number));
                    continue;
                }
                (Role::Number, _) => self.mask_operands_of_number(function, value)?,
            };
            let role_of = |at| if mask_operands.contains(&at) { Role::Mask } else { Role::Number };
            uses.extend(inst.args.iter().enumerate().map(|(at, &arg)| (arg, role_of(at))));
        }
        Some(())
    }

    fn mask_operands_of_number(&self, function: &Function, value: Value) -> Option<Range<usize>> {
        match function[value].kind {
            Kind::LaneBit => Some(0..1),
            Kind::Access(access) if access.may_be_private(&function.header) => None,
            // Its descriptor must be the same in all lanes.
            Kind::Access(access) if matches!(access.action, Action::Image(_)) => None,
            Kind::Access(_) if self.is_broadcast(function, value) => None,
            Kind::Access(_) => Some(0..1),
            Kind::Const(_) | Kind::Table(_) | Kind::Input(_) | Kind::Argument(_) | Kind::Read(_) => Some(0..0),
            Kind::Op(_) | Kind::Extract(_) | Kind::Phi { .. } => Some(0..0),
            _ => None,
        }
    }

    /// Whether a load may give its wave's own value to lanes outside its mask. In a pair it would vary, and not do so.
    ///
    /// A scalar load does that, and so does a read of a known lane that has been folded away.
    fn is_broadcast(&self, function: &Function, load: Value) -> bool {
        let inst = &function[load];
        let mask = inst.args[0];
        let is_fixed_part = function.constant(mask).is_some_and(|lanes| lanes != u32::MAX.into());
        let is_scalar = function[mask].upper_bound() <= 1;
        !inst.varying && self.differs_by_wave[load.index()] && (is_fixed_part || is_scalar)
    }
}

/// For each value, whether it is made from the wave's index.
fn dependence_on_wave(function: &Function) -> Vec<bool> {
    let mut depends: Vec<_> =
        function.values().map(|value| function[value].kind == Kind::Input(Input::WaveIndex)).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for value in function.values() {
            let inst = &function[value];
            // Which lanes take part does not change what they read.
            let operands = if matches!(inst.kind, Kind::Access(_)) { &inst.args[1..] } else { &inst.args[..] };
            if !depends[value.index()] && operands.iter().any(|arg| depends[arg.index()]) {
                depends[value.index()] = true;
                changed = true;
            }
        }
    }
    depends
}
