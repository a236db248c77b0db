//! Runs the steps of a plan.

mod local;
mod observed;
mod words;

use crate::plan::{AccessStep, Plan, Plane, Planes, Slot, Step, Uniform};
use rukh_exec::{Fault, LaneData, Matrices, Observer, Outcome, Shared, WaveState, register_offset};
use rukh_ir::{Op, OpVisitor, Product, Reg, Type, eval};
use std::sync::atomic::{Ordering, fence};

/// Loops over lanes have this fixed length, so that they become a few vector instructions. A wide wave takes two.
const HALF: usize = 32;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Words([u32; HALF]);

/// The slots. They hold nothing from one block to the next.
#[derive(Default)]
pub(crate) struct Machine {
    pub has_interrupted: bool,
    /// Those of the workgroup, while one of its waves runs.
    pub observers: Vec<Box<dyn Observer>>,
    uniforms: Vec<u64>,
    planes: Vec<[Words; 2]>,
    matrices: Vec<u32>,
}

impl Machine {
    pub fn uniform(&self, slot: Uniform) -> u64 {
        self.uniforms[slot as usize]
    }

    pub fn run(&mut self, simd: pulp::Arch, plan: &Plan, wave: &mut WaveState, shared: &mut Shared) -> Outcome<()> {
        self.uniforms.clear();
        self.uniforms.extend_from_slice(&plan.uniforms);
        if self.planes.len() < plan.planes {
            self.planes.resize(plan.planes, Default::default());
        }
        simd.dispatch(Run { machine: self, plan, wave, shared })
    }

    #[inline(always)]
    fn lane(&self, plane: Plane, lane: usize) -> u32 {
        self.planes[plane as usize][lane / HALF % 2].0[lane % HALF]
    }

    #[inline(always)]
    fn lane_mut(&mut self, plane: Plane, lane: usize) -> &mut u32 {
        &mut self.planes[plane as usize][lane / HALF % 2].0[lane % HALF]
    }

    #[inline(always)]
    fn get(&self, slot: Slot, lane: usize) -> u64 {
        match slot {
            Slot::Uniform(slot) => self.uniform(slot),
            Slot::Varying([low, high]) => u64::from(self.lane(low, lane)) | u64::from(self.lane(high, lane)) << 32,
        }
    }

    #[inline(always)]
    fn fill(&mut self, plane: Plane, halves: usize, word: impl Fn(&Self, usize) -> u32) {
        for half in 0..halves {
            let mut words = Words::default();
            for (lane, out) in words.0.iter_mut().enumerate() {
                *out = word(self, half * HALF + lane);
            }
            self.planes[plane as usize][half] = words;
        }
    }

    #[inline(always)]
    fn step(&mut self, step: &Step, wave: &mut WaveState, shared: &mut Shared) -> Outcome<()> {
        let header = shared.header;
        let lanes = header.lanes as usize;
        let halves = if header.lanes == 64 { 2 } else { 1 };
        match *step {
            Step::Scalar { op, ty, args: [a, b, c], to } => {
                self.uniforms[to as usize] = eval(op, ty, [self.uniform(a), self.uniform(b), self.uniform(c)]);
            }
            Step::Vector { op, ty, ref args, to } => {
                op.dispatch(Lanewise { planes: &mut self.planes, halves, ty, args, to })
            }
            Step::Spread { from, shift, to } => {
                let word = (self.uniform(from) >> shift) as u32;
                self.fill(to, halves, |_, _| word);
            }
            Step::Table { ref words, to } => {
                self.planes[to as usize].iter_mut().zip(words.as_chunks().0).for_each(|(half, words)| half.0 = *words);
            }
            Step::Input { input, to } => self.uniforms[to as usize] = shared.inputs.get(input, wave.index),
            Step::Argument { offset, size, to } => {
                let address = shared.inputs.launch_data + u64::from(offset);
                self.uniforms[to as usize] = shared
                    .view
                    .span(address, rukh_exec::Intent::Read)
                    .and_then(|span| span.read(address, size))
                    .unwrap_or(0);
            }
            Step::Clock { to } => self.uniforms[to as usize] = rukh_exec::nanoseconds(),
            Step::LaneBit { mask, to } => {
                let mask = self.uniform(mask);
                self.fill(to, halves, |_, lane| (mask >> (lane & HALF)) as u32 >> (lane % HALF) & 1);
            }
            Step::Ballot { condition, mask, to } => {
                let mut bits = 0;
                for (half, words) in self.planes[condition as usize][..halves].iter().enumerate() {
                    bits |= u64::from((0..HALF).fold(0, |bits, lane| bits | words.0[lane] << lane)) << (half * HALF);
                }
                self.uniforms[to as usize] = bits & self.uniform(mask);
            }
            Step::ReadLane { from, lane, to } => {
                self.uniforms[to as usize] = self.lane(from, self.uniform(lane) as usize & (lanes - 1)).into()
            }
            Step::Shuffle { from, lane, to } => {
                self.fill(to, halves, |machine, at| machine.lane(from, machine.lane(lane, at) as usize & (lanes - 1)))
            }
            Step::Scatter { from, lane, mask, to } => {
                self.fill(to, halves, |_, _| 0);
                let mask = self.uniform(mask);
                for at in (0..lanes).filter(|at| mask >> at & 1 != 0) {
                    *self.lane_mut(to, self.lane(lane, at) as usize & (lanes - 1)) = self.lane(from, at);
                }
            }
            Step::Read { reg, index, to } => match (header.indexed(reg, self.uniform(index)), reg) {
                (Some(reg), Reg::Vector(_)) => {
                    let words = wave.registers[register_offset(reg, header.lanes)..][..lanes].as_chunks().0;
                    self.planes[to as usize].iter_mut().zip(words).for_each(|(half, words)| half.0 = *words);
                }
                (None, Reg::Vector(_)) => self.fill(to, halves, |_, _| 0),
                (found, _) => {
                    self.uniforms[to as usize] =
                        found.map_or(0, |reg| wave.scalar(reg) & header.register_type(reg).all_ones())
                }
            },
            Step::Write { reg, index, from } => match header.indexed(reg, self.uniform(index)) {
                Some(reg @ Reg::Vector(_)) => {
                    let words = wave.registers[register_offset(reg, header.lanes)..][..lanes].as_chunks_mut().0;
                    words.iter_mut().zip(&self.planes[from as usize]).for_each(|(words, half)| *words = half.0);
                }
                Some(reg) => wave.set_scalar(reg, self.uniform(from)),
                None => {}
            },
            Step::Marker(pc) => self.observers.iter_mut().for_each(|observer| observer.instruction(pc, wave, shared)),
            Step::Access(ref step) if !self.observers.is_empty() => self.observed_access(step, wave, shared)?,
            Step::Access(ref step) if self.move_words(step, shared).is_some() => {}
            Step::Access(ref step) => self.access(step, wave.index, shared)?,
            Step::Product { product, ref args, ref results } => self.product(product, lanes, args, results),
            Step::Signal => shared.signalled |= 1 << wave.index,
            Step::Signalled { to } => self.uniforms[to as usize] = shared.signalled.into(),
            Step::Fence => {
                fence(Ordering::SeqCst);
                shared.polled = true;
            }
            Step::Poll => shared.polled = true,
            Step::Interrupt => self.has_interrupted = true,
            Step::TrapIf { condition, trap, pc } if self.uniform(condition) != 0 => {
                return Err(Fault::trap(trap, pc, wave.index));
            }
            Step::TrapIf { .. } => {}
        }
        Ok(())
    }

    #[inline(never)]
    fn product(&mut self, product: Product, lanes: usize, args: &[Planes], results: &[Planes]) {
        let first_result = (args.len() - results.len()) * lanes;
        if product.element_type() == Type::I64 {
            let each = args.iter().flat_map(|&planes| (0..lanes).map(move |lane| (Slot::Varying(planes), lane)));
            let mut doubles: Vec<_> = each.map(|(slot, lane)| self.get(slot, lane)).collect();
            Matrices::Doubles(&mut doubles).multiply(product, lanes);
            for (&[low, high], result) in results.iter().zip(doubles[first_result..].chunks(lanes)) {
                self.fill(low, lanes / HALF, |_, lane| result[lane] as u32);
                self.fill(high, lanes / HALF, |_, lane| (result[lane] >> 32) as u32);
            }
            return;
        }
        self.matrices.clear();
        for half in args.iter().flat_map(|&[plane, _]| &self.planes[plane as usize][..lanes / HALF]) {
            self.matrices.extend_from_slice(&half.0);
        }
        Matrices::Words(&mut self.matrices).multiply(product, lanes);
        for (&[plane, _], result) in results.iter().zip(self.matrices[first_result..].chunks(lanes)) {
            self.planes[plane as usize].iter_mut().zip(result.as_chunks().0).for_each(|(half, words)| half.0 = *words);
        }
    }

    #[inline(never)]
    fn access(&mut self, step: &AccessStep, wave: u32, shared: &mut Shared) -> Outcome<()> {
        if self.move_local(step, wave, shared).is_some() {
            return Ok(());
        }
        let mask = self.uniform(step.mask);
        // One lane can read a uniform result for all.
        let mask =
            if matches!(step.results.first(), Some(Slot::Uniform(_))) { mask & mask.wrapping_neg() } else { mask };
        let mut operands =
            Operands { base: self.uniform(step.base), data: &step.data, results: &step.results, machine: self, step };
        shared.access(wave, &step.access, mask, &mut operands)
    }
}

/// Compiled once for each width of SIMD.
struct Run<'a> {
    machine: &'a mut Machine,
    plan: &'a Plan,
    wave: &'a mut WaveState,
    shared: &'a mut Shared,
}

impl pulp::WithSimd for Run<'_> {
    type Output = Outcome<()>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Outcome<()> {
        for step in &self.plan.steps {
            self.machine.step(step, self.wave, self.shared)?;
        }
        Ok(())
    }
}

struct Lanewise<'a> {
    planes: &'a mut [[Words; 2]],
    halves: usize,
    ty: Type,
    args: &'a [Planes; 3],
    to: Planes,
}

impl OpVisitor for Lanewise<'_> {
    #[inline(always)]
    fn visit(self, op: Op) {
        // Booleans are words here.
        let has_one_width = op.signature(Type::I32) == op.signature(Type::I64);
        if has_one_width || self.ty != Type::I64 { self.run(op, Type::I32) } else { self.run(op, Type::I64) }
    }
}

impl Lanewise<'_> {
    #[inline(always)]
    fn run(self, op: Op, ty: Type) {
        let (operands, result) = op.signature(ty);
        for half in 0..self.halves {
            let words = |at: usize, part: usize| &self.planes[self.args[at][part] as usize][half % 2].0;
            let a = [words(0, 0), words(0, 1)];
            let b = [words(1, 0), words(1, 1)];
            let c = [words(2, 0), words(2, 1)];
            let mut low = Words::default();
            let mut high = Words::default();
            for lane in 0..HALF {
                let bits =
                    eval(op, ty, [join(a, operands[0], lane), join(b, operands[1], lane), join(c, operands[2], lane)]);
                low.0[lane] = bits as u32;
                high.0[lane] = (bits >> 32) as u32;
            }
            self.planes[self.to[0] as usize][half % 2] = low;
            if result == Type::I64 {
                self.planes[self.to[1] as usize][half % 2] = high;
            }
        }
    }
}

#[inline(always)]
fn join([low, high]: [&[u32; HALF]; 2], ty: Type, lane: usize) -> u64 {
    u64::from(low[lane]) | if ty == Type::I64 { u64::from(high[lane]) << 32 } else { 0 }
}

struct Operands<'a> {
    machine: &'a mut Machine,
    step: &'a AccessStep,
    base: u64,
    data: &'a [Slot],
    results: &'a [Slot],
}

impl LaneData for Operands<'_> {
    #[inline(always)]
    fn address(&self, lane: usize) -> u64 {
        self.step.access.address(self.base, self.machine.get(self.step.index.0, lane), self.step.index.1)
    }

    #[inline(always)]
    fn operand(&self, number: usize, lane: usize) -> u64 {
        self.machine.get(self.data[number], lane)
    }

    #[inline(always)]
    fn set_result(&mut self, number: usize, lane: usize, value: u64) {
        match self.results[number] {
            Slot::Uniform(slot) => self.machine.uniforms[slot as usize] = value,
            // A narrow value's high plane is the one of zeros, and gets a zero.
            Slot::Varying([low, high]) => {
                *self.machine.lane_mut(low, lane) = value as u32;
                *self.machine.lane_mut(high, lane) = (value >> 32) as u32;
            }
        }
    }
}
