//! Finds in which lanes each varying value is read, and drops the work that only serves the others.
//!
//! Every vector instruction keeps the old value in inactive lanes, and almost none is read there again. The pass also
//! replaces a mask by an earlier one with the same formula, which shows where a wave is whole again.
//!
//! **Needs** promoted registers.
//!
//! **Sound because** a value's *demand*, a formula of `masks`, covers every lane that an effect may depend on. Demand
//! flows backwards to a fixed point: an access reads the lanes of its mask, an operation those in which it is itself
//! read, and anything that crosses lanes reads all. An operand is replaced only by one that equals it in the lanes that
//! its user reads. Afterwards a value may hold anything in the other lanes.
//!
//! **Gives up on** large formulas, and on what one iteration of a loop knows of the next beyond its masks. In both
//! cases the demand only grows. It leaves the function alone if the analysis runs out of steps.

use crate::bdd::{ALWAYS, Formula, NEVER};
use crate::masks::{LARGEST_FORMULA, Masks, is_logic};
use crate::rebuild::{Rebuild, Terms, rebuild};
use rukh_ir::{Flow, Function, Kind, Op, Term, Type, Value};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

const MOST_PHIS_FOLLOWED: usize = 8;

pub(crate) fn narrow(function: &Function) -> Option<Function> {
    let flow = Flow::new(function);
    let mut demand = Demand::new(function, &flow, None);
    demand.propagate();
    if demand.masks.formulas.is_exhausted() {
        return None;
    }
    let narrowed = rebuild(function, |rebuild| {
        let mut phis = Vec::new();
        let mut masks_by_formula = FxHashMap::default();
        rebuild.run(&flow, |rebuild, value| {
            let inst = &function[value];
            if let Some(equal) = demand.equal_mask(rebuild, &mut masks_by_formula, value) {
                return Some(equal);
            }
            match inst.kind {
                Kind::Table(_) | Kind::Extract(_) => None,
                Kind::Phi { is_exec } => {
                    let phi = rebuild.builder.phi(inst.ty, inst.varying, is_exec);
                    phis.push((value, phi));
                    Some(phi)
                }
                kind => {
                    let args: Terms<'_> = (0..inst.args.len()).map(|at| demand.operand(rebuild, value, at)).collect();
                    Some(rebuild.make(value, kind, &args))
                }
            }
        });
        for (old, phi) in phis {
            rebuild.set_incoming(old, phi, |rebuild, at| demand.operand(rebuild, old, at));
        }
    });
    (!demand.masks.formulas.is_exhausted()).then_some(narrowed)
}

pub(crate) struct Demand<'f> {
    function: &'f Function,
    flow: &'f Flow,
    pub masks: Masks<'f>,
    /// For each value that is followed, the lanes that matter.
    pub lanes: Vec<Formula>,
    /// Without this only varying values are followed. With it uniform ones are too, which makes sense only in a kernel
    /// that is lanewise. It marks the values that are used other than as masks.
    is_number: Option<&'f [bool]>,
}

impl<'f> Demand<'f> {
    pub fn new(function: &'f Function, flow: &'f Flow, is_number: Option<&'f [bool]>) -> Self {
        let mut lanes = vec![NEVER; function.values().len()];
        for condition in flow.order.iter().filter_map(|&block| function[block].end.operand()) {
            lanes[condition.index()] = ALWAYS;
        }
        Self { function, flow, masks: Masks::new(function, flow), lanes, is_number }
    }

    pub fn propagate(&mut self) {
        let live = self.flow.live_values(self.function);
        let mut pending: BTreeSet<Value> = self.function.values().filter(|value| live[value.index()]).collect();
        while let Some(user) = pending.pop_last().filter(|_| !self.masks.formulas.is_exhausted()) {
            for (at, &arg) in self.function[user].args.iter().enumerate() {
                let more = match self.is_number {
                    _ if self.function[arg].varying => self.of_operand(user, at),
                    Some(is_number) => self.of_uniform_operand(user, at, is_number),
                    None => continue,
                };
                let all = self.masks.formulas.or(self.lanes[arg.index()], more);
                if all != self.lanes[arg.index()] {
                    self.lanes[arg.index()] = self.bounded(all, arg);
                    pending.insert(arg);
                }
            }
        }
    }

    /// Too large a formula first loses what was computed after the value, which seldom helps to simplify it.
    fn bounded(&mut self, mut lanes: Formula, value: Value) -> Formula {
        for first in [self.masks.variable(value), 0] {
            if self.masks.formulas.is_larger_than(lanes, LARGEST_FORMULA) {
                lanes = self.masks.formulas.forget_from(lanes, first);
            }
        }
        lanes
    }

    /// The lanes in which `user` reads its operand number `at`.
    fn of_operand(&mut self, user: Value, at: usize) -> Formula {
        let inst = &self.function[user];
        let wanted = self.lanes[user.index()];
        match inst.kind {
            Kind::Access(_) => self.masks.of(inst.args[0]),
            Kind::Ballot => self.masks.of(inst.args[1]),
            Kind::Scatter => self.masks.of(inst.args[2]),
            Kind::Shuffle if at == 1 => wanted,
            Kind::Op(Op::Select) if at > 0 => {
                let condition = self.masks.of(inst.args[0]);
                let [then, otherwise] = if at == 1 { [wanted, NEVER] } else { [NEVER, wanted] };
                self.masks.formulas.choose(condition, then, otherwise)
            }
            Kind::Op(_) => wanted,
            Kind::Phi { .. } if self.masks.opens_loop(inst.block) => self.across_loop_edge(user, at),
            Kind::Phi { .. } => {
                let arrived = self.masks.arrived_by(inst.block, at);
                self.masks.formulas.and(wanted, arrived)
            }
            _ => ALWAYS,
        }
    }

    /// The lanes whose results may depend on a uniform operand: on all of it if it is a number, and else on their bit.
    fn of_uniform_operand(&mut self, user: Value, at: usize, is_number: &[bool]) -> Formula {
        let inst = &self.function[user];
        let is_choice = |at: usize| self.function[inst.args[at]].kind == Kind::Op(Op::Select);
        match inst.kind {
            Kind::Access(_) if at == 0 || !inst.varying => ALWAYS,
            Kind::Ballot if at == 1 => ALWAYS,
            // A scalar condition becomes a mask of all or none, which matters only where the other mask does not
            // decide.
            Kind::Op(op @ (Op::And | Op::Or)) if !is_number[user.index()] && is_choice(at) && !is_choice(1 - at) => {
                let wanted = self.lanes[user.index()];
                let other = self.masks.of(inst.args[1 - at]);
                let formulas = &mut self.masks.formulas;
                if op == Op::And { formulas.and(wanted, other) } else { formulas.and_not(wanted, other) }
            }
            _ => self.of_operand(user, at),
        }
    }

    /// The phi's demand speaks of the coming round of the loop. Of that, only the other phis are known on the edge.
    fn across_loop_edge(&mut self, phi: Value, at: usize) -> Formula {
        let block = self.function[phi].block;
        let wanted = self.lanes[phi.index()];
        let mut lanes = self.masks.formulas.forget_from(wanted, self.masks.first_variable(block));
        for mask in self.masks.phis[block.index()].clone() {
            let coming = self.masks.of(mask);
            if self.masks.formulas.implies(wanted, coming) {
                let on_edge = self.masks.of(self.function[mask].args[at]);
                lanes = self.masks.formulas.and(lanes, on_edge);
            }
        }
        lanes
    }

    /// The simplest value that equals an operand in the lanes that its user reads.
    fn operand<'b>(&mut self, rebuild: &mut Rebuild<'_, 'b>, user: Value, at: usize) -> Term<'b> {
        let function = self.function;
        let mut value = self.function[user].args[at];
        if self.masks.is_mask(user) && function[user].kind == Kind::Op(Op::And) {
            let other = self.masks.of(function[user].args[1 - at]);
            // Only one of the two may rely on the other.
            return if at == 1 { self.mask_within(rebuild, value, other) } else { rebuild.get(value) };
        }
        let is_for_lanes = function[user].varying && matches!(function[user].kind, Kind::Op(_) | Kind::Phi { .. })
            || matches!(function[user].kind, Kind::Ballot) && at == 0;
        if !(function[value].varying || is_for_lanes && function[value].kind.is_phi()) {
            return rebuild.get(value);
        }
        let wanted = self.of_operand(user, at);
        if wanted == NEVER {
            return rebuild.builder.constant(function[value].ty, 0);
        }
        value = self.origin(value, wanted, &mut Vec::new());
        if let Some(holds) = self.decided(value, wanted) {
            return rebuild.builder.constant(function[value].ty, holds.into());
        }
        if let Some([mask]) = function.args_of(value, Kind::LaneBit)
            && let Some([condition, within]) = function.args_of(mask, Kind::Ballot)
        {
            let within = self.masks.of(within);
            value = if self.masks.formulas.implies(wanted, within) { condition } else { value };
        }
        // A carry that is the same in all lanes comes as a choice between the active ones and none.
        if let Some([mask]) = function.args_of(value, Kind::LaneBit)
            && let Some([choice, then, otherwise]) = function.args_of(mask, Kind::Op(Op::Select))
            && let [Some(then), Some(otherwise)] = [then, otherwise].map(|mask| self.has_all_or_none(mask, wanted))
        {
            let [then, otherwise] = [then, otherwise].map(|holds| rebuild.builder.constant(Type::Bool, holds.into()));
            return rebuild.get(choice).select(then, otherwise);
        }
        rebuild.get(value)
    }

    /// Follows a value back through the selections and phis that give these lanes no choice. `seen` bounds the search.
    fn origin(&mut self, mut value: Value, lanes: Formula, seen: &mut Vec<Value>) -> Value {
        let function = self.function;
        while let Some([condition, then, otherwise]) = function.args_of(value, Kind::Op(Op::Select)) {
            match self.decided(condition, lanes) {
                Some(holds) => value = if holds { then } else { otherwise },
                None => return value,
            }
        }
        let block = function[value].block;
        if !function[value].kind.is_phi() || seen.len() == MOST_PHIS_FOLLOWED || seen.contains(&value) {
            return value;
        }
        seen.push(value);
        let mut only = None;
        for (at, &arg) in function[value].args.iter().enumerate() {
            let lanes = if self.masks.opens_loop(block) {
                self.masks.formulas.forget_from(lanes, self.masks.first_variable(block))
            } else {
                let arrived = self.masks.arrived_by(block, at);
                self.masks.formulas.and(lanes, arrived)
            };
            let source = if lanes == NEVER { value } else { self.origin(arg, lanes, seen) };
            if source != value && only.replace(source).is_some_and(|other| other != source) {
                return value;
            }
        }
        let home =
            |only: Value| if function[only].varying { function[only].block } else { self.masks.earliest[only.index()] };
        only.filter(|&only| home(only) != block && self.flow.dominates(home(only), block)).unwrap_or(value)
    }

    /// The simplest mask that equals this one in some lanes. A loop's record of the lanes that have left goes so.
    fn mask_within<'b>(&mut self, rebuild: &mut Rebuild<'_, 'b>, mask: Value, lanes: Formula) -> Term<'b> {
        let function = self.function;
        if let Some([inner, ones]) = function.args_of(mask, Kind::Op(Op::Xor))
            && function.constant(ones) == Some(function[mask].ty.all_ones())
            && let Some(parts) = function.args_of::<2>(inner, Kind::Op(Op::Or))
        {
            for (kept, dropped) in [(parts[0], parts[1]), (parts[1], parts[0])] {
                let dropped = self.masks.of(dropped);
                if self.masks.formulas.and(dropped, lanes) == NEVER {
                    return !rebuild.get(kept);
                }
            }
        }
        rebuild.get(mask)
    }

    /// The value of a condition, if it is the same in all `lanes`.
    fn decided(&mut self, condition: Value, lanes: Formula) -> Option<bool> {
        (self.function[condition].ty == Type::Bool).then(|| self.has_all_or_none(condition, lanes))?
    }

    fn has_all_or_none(&mut self, mask: Value, lanes: Formula) -> Option<bool> {
        let mask = self.masks.of(mask);
        let both = self.masks.formulas.and(lanes, mask);
        (both == lanes || both == NEVER).then_some(both == lanes)
    }

    /// A constant or an earlier mask with the same formula, which exists wherever this one does.
    fn equal_mask<'b>(
        &mut self,
        rebuild: &mut Rebuild<'_, 'b>,
        seen: &mut FxHashMap<Formula, Vec<Value>>,
        value: Value,
    ) -> Option<Term<'b>> {
        if !self.masks.is_mask(value) {
            return None;
        }
        let formula = self.masks.of(value);
        if formula <= ALWAYS {
            return Some(rebuild.builder.all_lanes().like(if formula == ALWAYS { u64::MAX } else { 0 }));
        }
        let candidates = seen.entry(formula).or_default();
        let earliest = &self.masks.earliest;
        let exists = |other: &&Value| self.flow.dominates(earliest[other.index()], earliest[value.index()]);
        let is_exec_phi = self.function[value].kind == Kind::Phi { is_exec: true }
            && self.masks.opens_loop(self.function[value].block);
        match candidates.iter().find(exists).filter(|_| is_logic(self.function[value].kind) && !is_exec_phi) {
            Some(&other) => Some(rebuild.get(other)),
            None => {
                candidates.push(value);
                None
            }
        }
    }
}
