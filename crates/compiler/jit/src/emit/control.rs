//! The function around the blocks, the edges between them, and the points at which a wave is suspended.

use super::values::{parameter, variable, wave_context};
use super::{Emitter, label};
use crate::calls::{self, CallBuffer, WaveContext, status};
use crate::x86;
use rukh_exec::Shared;
use rukh_ir::{BlockId, End, Trap, Value};
use rukh_llvm::writer::{I32, Operand, Ty, put};
use rukh_plan::storage::Home;
use rukh_plan::{Form, Step};
use std::fmt::Write;
use std::mem::offset_of;

/// How many times a wave may go round its loops before it yields.
const FUEL: u32 = 1 << 14;
/// A wave that polls may be keeping the one it waits for from running.
const POLL_COST: u32 = 1 << 6;

impl Emitter<'_> {
    pub(super) fn module(mut self, waves: u32) -> String {
        let blocks = std::mem::take(&mut self.out.body);
        self.set_up_area();
        let mut text = String::from(calls::DECLARATIONS);
        let _ = write!(
            text,
            "{globals}
@frame_bytes = constant i32 {frame_bytes}
@site_count = constant i32 {sites}
@waves_as_one = constant i32 {waves}
@reads_denormals_as_zero = constant i32 {reads_denormals_as_zero}
@may_improve = constant i32 {may_improve}
@may_wait = constant i32 {may_wait}
@places = constant [{place_count} x i32] [i32 {point_count}{places}]
!0 = !{{!\"branch_weights\", i32 100000, i32 1}}
!1 = !{{}}
attributes #0 = {{ {attributes} \"denormal-fp-math\"=\"ieee,{denormal_operands}\" }}
define internal i32 @wave(ptr %shared, i32 %wave, i32 %point, ptr noalias align 64 %frame, \
    ptr noalias %sites, ptr %lds, ptr noalias %context) {inlining} #0 {{
entry:
  %buffer = alloca [{buffer} x i8], align 64
  %copies = alloca [{copies} x i8], align 64
  %fuel = alloca i32
  store i32 {FUEL}, ptr %fuel
{area}",
            globals = self.out.globals.iter().map(String::as_str).collect::<Vec<_>>().join("\n"),
            frame_bytes = self.storage.frame_bytes,
            sites = self.sites,
            attributes = x86::function_attributes(self.simd),
            denormal_operands = if self.function.header.reads_denormals_as_zero { "preserve-sign" } else { "ieee" },
            reads_denormals_as_zero = u32::from(self.function.header.reads_denormals_as_zero),
            may_improve = u32::from(self.plan.may_improve),
            may_wait = u32::from(self.plan.may_wait),
            place_count = self.points.len() + 1,
            point_count = self.points.len(),
            places = self.points.iter().map(|(.., pc)| format!(", i32 {pc}")).collect::<String>(),
            area = self.out.body,
            // The call is nothing beside so much code, and to inline that takes long.
            inlining = if self.plan.form == Form::Compact { "noinline" } else { "alwaysinline" },
            copies = self.copy_bytes,
            buffer = size_of::<CallBuffer>(),
        );
        let may_be_variable = |value: &Value| !matches!(self.storage.homes[value.index()], Home::Nowhere | Home::Slot);
        for value in self.function.values().filter(may_be_variable) {
            let has = [
                (false, self.storage.homes[value.index()] == Home::Variable),
                (true, self.function[value].kind.is_phi()),
            ];
            for (incoming, _) in has.into_iter().filter(|&(_, has)| has) {
                let _ = writeln!(text, "  {} = alloca {}", variable(value, incoming).name, self.ty(value));
            }
        }
        for &load in self.storage.walks.keys() {
            let variables = super::read_ahead::variables(load, self.out.lanes);
            variables
                .iter()
                .for_each(|(variable, ty)| _ = writeln!(text, "  {} = alloca {ty}, align 64", variable.name));
            variables[..2].iter().for_each(|(variable, ty)| _ = writeln!(text, "  store {ty} 0, {variable}"));
        }
        let cases: String =
            self.points.iter().map(|(point, label, _)| format!(" i32 {point}, label %{label}")).collect();
        let _ = writeln!(text, "  switch i32 %point, label %{} [{cases} ]", label(BlockId::ENTRY));
        let _ = writeln!(text, "{blocks}fault:\n  ret i32 {}\n}}", status::FAULT);
        text + &super::waves::region(!self.points.is_empty(), waves)
    }

    pub(super) fn block(&mut self, block: BlockId) {
        self.out.start(&label(block));
        self.available.clear();
        let storage = self.storage;
        for step in &self.plan.steps[&block] {
            match step {
                Step::Whole(value) => self.emit(*value),
                Step::Sliced(sliced) => self.by_slices(sliced),
            }
        }
        self.read_deferred(|_| true);

        match self.function[block].end {
            End::Goto(next) => self.edge(block, next),
            End::Branch(condition, then, otherwise) => {
                let condition = self.get(condition);
                let other_edge = self.out.fresh("else");
                self.out.continue_if(&condition, &other_edge, false);
                self.in_side_branch(|emitter| emitter.edge(block, then));
                self.out.start(&other_edge);
                self.edge(block, otherwise);
            }
            End::Barrier(next) => self.suspend(false, label(next), next),
            End::Leave(_, pc) => {
                let pc = self.get(pc);
                self.out.store_at(&pc, &wave_context(), offset_of!(WaveContext, pc));
                put!(self.out, "ret i32 {}", status::JUMP);
            }
            End::Finish => put!(self.out, "ret i32 {}", status::FINISHED),
            End::Trap(trap, pc) => self.trap(trap, pc),
        }
        if let Some(lane_loop) = storage.lane_loops.get(&block) {
            self.available.clear();
            self.lane_by_lane(lane_loop);
        }
    }

    pub(super) fn trap(&mut self, trap: Trap, pc: u32) {
        put!(self.out, "call void @rukh_trap(ptr %shared, i32 %wave, i32 {}, i32 {pc})", calls::trap_number(trap));
        self.out.jump("fault");
    }

    pub(super) fn poll(&mut self) {
        self.out.store_at(&Operand::new(Ty::integer(8), 1), &parameter("shared"), offset_of!(Shared, polled));
        self.spend(&Operand::new(I32, POLL_COST));
    }

    pub(super) fn interrupt(&mut self) {
        self.spend(&Operand::new(I32, FUEL));
    }

    /// Gives what is left of the fuel.
    pub(super) fn spend(&mut self, amount: &Operand) -> Operand {
        let before = self.out.load(I32, &parameter("fuel"));
        let left = self.out.binary("sub", &before, amount);
        self.out.store(&left, &parameter("fuel"));
        left
    }

    fn suspend(&mut self, is_yield: bool, resume_at: String, block: BlockId) {
        let point = status::FIRST_POINT + 2 * self.points.len() as u32 + u32::from(is_yield);
        self.points.push((point, resume_at, self.function[block].pc));
        put!(self.out, "ret i32 {point}");
    }

    fn phis(&self, block: BlockId) -> Vec<Value> {
        let phis = self.schedule.body(block).iter().copied().take_while(|&value| self.function[value].kind.is_phi());
        phis.filter(|phi| self.storage.homes[phi.index()] != Home::Nowhere).collect()
    }

    pub(super) fn edge(&mut self, from: BlockId, to: BlockId) {
        let mut phis = Vec::new();
        let mut in_slots = Vec::new();
        for phi in self.phis(to) {
            let (_, arg) =
                self.function.incoming(phi).find(|&(source, _)| source == from).expect("a phi has all its edges");
            if let Some(slot) = self.plan.slots.of(phi) {
                in_slots.push((slot, arg));
                continue;
            }
            let value = self.get(arg);
            let value = self.out.spread(&value, self.ty(phi));
            self.out.store(&value, &variable(phi, true));
            phis.push(phi);
        }
        self.fill_slots(&in_slots);
        let entered =
            self.storage.walks.iter().filter(|(_, walk)| walk.header == to && !self.schedule.flow.dominates(to, from));
        entered
            .map(|(&load, _)| load)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|load| self.clear_read_ahead_buffer(load));
        if from != to && self.storage.lane_loops.contains_key(&to) {
            return self.out.jump(&super::serial::entrance(to));
        }
        if !self.storage.yields(from, to) {
            return self.out.jump(&label(to));
        }
        let left = self.spend(&Operand::new(I32, 1));
        let pause = self.out.fresh("yield");
        let resume = self.out.fresh("resume");
        let has_fuel = self.out.with_constant("icmp sgt", &left, 0);
        put!(self.out, "br {has_fuel}, label %{}, label %{pause}, !prof !0", label(to));

        let live = self.storage.saved[&to].iter().map(|&value| (value, false));
        let places: Vec<_> = live.chain(phis.into_iter().map(|phi| (phi, true))).collect();
        self.out.start(&pause);
        for &(value, incoming) in &places {
            let held = self.out.load(self.ty(value), &variable(value, incoming));
            self.out.store_at(&held, &parameter("frame"), self.storage.offsets[&(value, incoming)]);
        }
        self.suspend(true, resume.clone(), to);
        self.out.start(&resume);
        for &(value, incoming) in &places {
            let held = self.out.load_at(self.ty(value), &parameter("frame"), self.storage.offsets[&(value, incoming)]);
            self.out.store(&held, &variable(value, incoming));
        }
        self.out.jump(&label(to));
    }
}
