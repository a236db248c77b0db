//! Finds the runs of a block: stretches in which no lane needs another, so that some lanes can go through alone.

use super::access::usable_rows;
use super::prefix::Prefix;
use super::shape;
use super::storage::{stored_operands, stored_parts};
use crate::x86::Simd;
use rukh_ir::{Action, Function, Kind, Op, Rows, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// Operations on vectors and masks, and loads that cannot fail.
pub(crate) struct Run {
    pub members: Vec<Value>,
    is_member: FxHashSet<Value>,
    /// The uniform values between them, which need none of them.
    pub uniform_values: Vec<Value>,
    /// No load has shorter rows.
    pub row_lanes: u32,
}

/// The rows of a load that is known to stay in LDS, and how far each lane's address is from that of the first.
pub(crate) fn safe_rows(function: &Function, load: Value) -> Option<(Rows, impl Fn(u32) -> i64)> {
    let Kind::Access(access) = function[load].kind else { return None };
    let args = access.split(&function[load].args);
    let rows = usable_rows(&access)?;
    let (_, offsets) = shape::base_and_table(function, args.index)?;
    let is_safe = shape::stays_in_lds(function, &access, args.index) && function.constant(args.rows[0]) == Some(1);
    (is_safe && access.action == Action::Load && !access.coherent)
        .then_some((rows, |lane: u32| offsets[lane as usize] as i64 - offsets[0] as i64))
}

impl Run {
    /// The longest that starts `body`.
    pub fn find(function: &Function, body: &[Value], simd: Simd) -> Self {
        let mut run = Self {
            members: Vec::new(),
            is_member: FxHashSet::default(),
            uniform_values: Vec::new(),
            row_lanes: u32::MAX,
        };
        for &value in body {
            let inst = &function[value];
            let is_dependent = stored_operands(function, value).iter().any(|operand| run.is_member.contains(operand));
            let are_lanewise = |args: &[Value]| args.iter().all(|&arg| !run.is_mask_as_number(function, arg));
            let rows = safe_rows(function, value).map(|(rows, _)| u32::from(rows.lanes));
            let is_member = match inst.kind {
                Kind::Ballot if Prefix::find(function, value).is_none() && are_lanewise(&inst.args[..1]) => true,
                Kind::Op(_) if inst.varying && are_lanewise(&inst.args) => true,
                Kind::Op(Op::And | Op::Or | Op::Xor) if !inst.varying && is_dependent => true,
                Kind::Extract(_) => is_dependent,
                _ if is_dependent => break,
                Kind::Access(_) if rows.is_some_and(|lanes| lanes >= simd.words()) => true,
                Kind::Access(access) if access.action == Action::Load && !access.coherent && !inst.varying => false,
                Kind::Op(_) | Kind::Ballot | Kind::Prefetch | Kind::Marker(_) => false,
                _ => break,
            };
            if is_member {
                run.members.push(value);
                run.is_member.insert(value);
                run.row_lanes = run.row_lanes.min(rows.unwrap_or(u32::MAX));
            } else {
                run.uniform_values.push(value);
            }
        }
        run.put_off_loads(function);
        run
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
        let operands = operands.map(|&arg| function.args_of(arg, Kind::LaneBit).map_or(arg, |[mask]| mask));
        let mut inputs: Vec<_> = operands.filter(|operand| !self.is_member.contains(operand)).collect();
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
