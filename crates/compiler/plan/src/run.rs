//! Finds the runs of a block: stretches in which no lane needs another, so that some lanes can go through alone.

use crate::access::usable_rows;
use crate::prefix::Prefix;
use crate::shape;
use crate::storage::{is_cheap, stored_operands, stored_parts};
use crate::{Form, Simd};
use rukh_ir::{Action, Function, Kind, Op, Rows, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// A compact run reaches over no more accesses and other steps on vectors than this, since their results must all
/// wait in memory at once.
const MOST_STEPS_AROUND: usize = 12;
/// LLVM's time for a block grows faster than the block.
const MOST_COMPACT_MEMBERS: usize = 300;

/// Operations on vectors and masks, and loads that cannot fail.
pub struct Run {
    pub members: Vec<Value>,
    is_member: FxHashSet<Value>,
    /// The other values between them: those that need none of them, and the rest, which none of them needs.
    pub before: Vec<Value>,
    pub after: Vec<Value>,
    /// No load has shorter rows.
    pub row_lanes: u32,
}

/// The rows of a load that is known to stay in LDS, and how far each lane's address is from that of the first.
pub fn safe_rows(function: &Function, load: Value) -> Option<(Rows, impl Fn(u32) -> i64)> {
    let Kind::Access(access) = function[load].kind else { return None };
    let args = access.split(&function[load].args);
    let rows = usable_rows(&access)?;
    let (_, offsets) = shape::base_and_table(function, args.index)?;
    let is_safe = shape::stays_in_lds(function, &access, args.index) && function.constant(args.rows[0]) == Some(1);
    (is_safe && access.action == Action::Load && !access.coherent)
        .then_some((rows, |lane: u32| offsets[lane as usize] as i64 - offsets[0] as i64))
}

impl Run {
    /// The longest that starts `body`. In the inline form only uniform values lie between its members.
    pub fn find(function: &Function, body: &[Value], simd: Simd, form: Form) -> Self {
        let mut run = Self {
            members: Vec::new(),
            is_member: FxHashSet::default(),
            before: Vec::new(),
            after: Vec::new(),
            row_lanes: u32::MAX,
        };
        let mut is_after = FxHashSet::default();
        let mut effect_is_after = false;
        let mut steps_around = 0;
        for &value in body {
            let inst = &function[value];
            let operands = stored_operands(function, value);
            let is_dependent = operands.iter().any(|operand| run.is_member.contains(operand));
            let waits = operands.iter().any(|operand| is_after.contains(operand));
            let rows = safe_rows(function, value).map(|(rows, _)| u32::from(rows.lanes));
            let is_safe_load = rows.is_some_and(|lanes| lanes >= simd.words()) && !is_dependent;
            let is_plain_load = matches!(inst.kind, Kind::Access(it) if it.action == Action::Load && !it.coherent);
            let is_element = matches!(inst.kind, Kind::Extract(_));

            if is_safe_load || run.is_lanewise(function, value, is_dependent) {
                let is_full = form == Form::Compact && run.members.len() >= MOST_COMPACT_MEMBERS && !is_element;
                if waits || is_safe_load && effect_is_after || is_full {
                    break;
                }
                run.members.push(value);
                run.is_member.insert(value);
                run.row_lanes = run.row_lanes.min(rows.unwrap_or(u32::MAX));
                continue;
            }
            let is_uniform = match inst.kind {
                Kind::Access(_) => is_plain_load && !inst.varying,
                Kind::Op(_) | Kind::Ballot | Kind::Prefetch | Kind::Marker(_) | Kind::Extract(_) => true,
                _ => false,
            };
            steps_around += usize::from(!is_uniform && !inst.kind.is_phi());
            let ends = match form {
                Form::Inline => is_dependent || !is_uniform,
                Form::Compact => steps_around > MOST_STEPS_AROUND,
            };
            if ends {
                break;
            }
            // Effects keep their order, and only a load may pass the run's own loads.
            let is_effect = inst.kind.is_pinned() && inst.kind != Kind::Prefetch;
            let has_loads = run.row_lanes != u32::MAX;
            if is_dependent || waits || is_effect && (effect_is_after || has_loads && !is_plain_load) {
                run.after.push(value);
                is_after.insert(value);
                effect_is_after |= is_effect;
            } else {
                run.before.push(value);
            }
        }
        run.put_off_loads(function);
        run
    }

    /// How many values of the block it covers.
    pub fn length(&self) -> usize {
        self.before.len() + self.members.len() + self.after.len()
    }

    fn is_lanewise(&self, function: &Function, value: Value, is_dependent: bool) -> bool {
        let inst = &function[value];
        let are_lanewise = |args: &[Value]| args.iter().all(|&arg| !self.is_mask_as_number(function, arg));
        match inst.kind {
            Kind::Ballot => Prefix::find(function, value).is_none() && are_lanewise(&inst.args[..1]),
            Kind::Op(_) if inst.varying => are_lanewise(&inst.args),
            Kind::Op(Op::And | Op::Or | Op::Xor) | Kind::Extract(_) => is_dependent,
            _ => false,
        }
    }

    /// A GPU's code starts its loads early, which here only takes up registers.
    fn put_off_loads(&mut self, function: &Function) {
        let mut ordered = Vec::new();
        let mut is_read = FxHashSet::default();
        let load_of = |value: Value| match function[value].kind {
            Kind::Access(_) => Some(value),
            Kind::Extract(_) => Some(function[value].args[0]),
            _ => None,
        };
        let (loads, operations): (Vec<Value>, Vec<Value>) =
            self.members.iter().partition(|&&value| load_of(value).is_some());
        for value in operations.into_iter().map(Some).chain([None]) {
            let wanted = value.map_or(&loads[..], |value| &function[value].args);
            for &element in wanted.iter().filter(|element| self.is_member.contains(element)) {
                let parts = load_of(element).into_iter().flat_map(|load| [load, element]);
                ordered.extend(parts.filter(|&part| is_read.insert(part)));
            }
            ordered.extend(value);
        }
        self.members = ordered;
    }

    /// Whether each lane of an operand comes from a whole mask of the run.
    fn is_mask_as_number(&self, function: &Function, operand: Value) -> bool {
        let is_mask = |part: &Value| self.is_member.contains(part) && !function[*part].varying;
        function[operand].kind != Kind::LaneBit && stored_parts(function, operand).iter().any(is_mask)
    }

    /// The most words of a lane that are alive at once.
    pub fn pressure(&self, function: &Function) -> u32 {
        let mut alive = FxHashSet::default();
        let mut words = 0;
        let mut most = 0;
        let size = |value: Value| if function[value].varying { function[value].ty.bits().div_ceil(32) } else { 1 };
        for &value in self.members.iter().rev() {
            if alive.remove(&value) {
                words -= size(value);
            }
            for operand in stored_operands(function, value) {
                if self.is_member.contains(&operand) && alive.insert(operand) {
                    words += size(operand);
                }
            }
            most = most.max(words);
        }
        most
    }

    /// How many steps there are for each in the longest chain of steps that wait for each other.
    pub fn parallelism(&self, function: &Function) -> usize {
        let mut depths = FxHashMap::<Value, usize>::default();
        for &value in self.members.iter().filter(|&&value| matches!(function[value].kind, Kind::Op(_))) {
            let before = function[value].args.iter().filter_map(|arg| depths.get(arg)).max().copied();
            depths.insert(value, before.unwrap_or(0) + 1);
        }
        depths.len() / depths.values().max().unwrap_or(&1)
    }

    /// What it reads from outside, each once.
    pub fn inputs(&self, function: &Function) -> Vec<Value> {
        let operands = self.members.iter().flat_map(|&value| match function[value].kind {
            Kind::Access(access) => &access.split(&function[value].args).rows[1..2],
            _ => &function[value].args[..],
        });
        // A slice makes its own part of what is cheap.
        let parts = operands.flat_map(|arg| match is_cheap(function, *arg) && !function[*arg].args.is_empty() {
            true => &function[*arg].args[..],
            false => std::slice::from_ref(arg),
        });
        let mut inputs: Vec<_> = parts.copied().filter(|operand| !self.is_member.contains(operand)).collect();
        inputs.sort();
        inputs.dedup();
        inputs
    }

    pub fn outputs(&self, function: &Function, use_counts: &[usize]) -> Vec<Value> {
        let mut inside = FxHashMap::<Value, usize>::default();
        let operands = self.members.iter().flat_map(|&value| stored_operands(function, value));
        operands.for_each(|operand| *inside.entry(operand).or_default() += 1);
        let is_used_later = |value: &Value| use_counts[value.index()] > inside.get(value).copied().unwrap_or(0);
        let has_result = |value: &Value| !matches!(function[*value].kind, Kind::Access(_));
        self.members.iter().copied().filter(has_result).filter(is_used_later).collect()
    }
}
