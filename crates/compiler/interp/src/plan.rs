//! Turns one block of IR into steps on numbered slots.

use rukh_ir::{Access, BlockId, End, Exit, Function, Input, Kind, Op, Product, Reg, Schedule, Trap, Type, Value};
use smallvec::SmallVec;

/// The slot of a uniform value.
pub(crate) type Uniform = u32;
/// A word for each lane.
pub(crate) type Plane = u32;
/// The low and the high words of a varying value. Joining and splitting values thus takes no step.
pub(crate) type Planes = [Plane; 2];

pub(crate) enum Step {
    Scalar {
        op: Op,
        ty: Type,
        args: [Uniform; 3],
        to: Uniform,
    },
    Vector {
        op: Op,
        ty: Type,
        args: [Planes; 3],
        to: Planes,
    },
    Spread {
        from: Uniform,
        shift: u8,
        to: Plane,
    },
    Table {
        words: Box<[u32]>,
        to: Plane,
    },
    Input {
        input: Input,
        to: Uniform,
    },
    Argument {
        offset: u32,
        size: u8,
        to: Uniform,
    },
    Clock {
        to: Uniform,
    },
    LaneBit {
        mask: Uniform,
        to: Plane,
    },
    Ballot {
        condition: Plane,
        mask: Uniform,
        to: Uniform,
    },
    ReadLane {
        from: Plane,
        lane: Uniform,
        to: Uniform,
    },
    Shuffle {
        from: Plane,
        lane: Plane,
        to: Plane,
    },
    Scatter {
        from: Plane,
        lane: Plane,
        mask: Uniform,
        to: Plane,
    },
    /// The slot is a plane for a vector register. A plain register is one with an index of 0.
    Read {
        reg: Reg,
        index: Uniform,
        to: u32,
    },
    Write {
        reg: Reg,
        index: Uniform,
        from: u32,
    },
    Access(Box<AccessStep>),
    Product {
        product: Product,
        args: Box<[Planes]>,
        results: Box<[Planes]>,
    },
    /// Only in a plan for observers.
    Marker(u32),
    Signal,
    Signalled {
        to: Uniform,
    },
    Fence,
    Poll,
    Interrupt,
    TrapIf {
        condition: Uniform,
        trap: Trap,
        pc: u32,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Uniform(Uniform),
    Varying(Planes),
}

pub(crate) struct AccessStep {
    pub access: Access,
    pub mask: Uniform,
    pub base: Uniform,
    pub index: (Slot, Type),
    pub data: SmallVec<[Slot; 4]>,
    pub results: SmallVec<[Slot; 4]>,
}

#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Leave(Exit, Uniform),
    Finish,
    Trap(Trap, u32),
}

pub(crate) struct Plan {
    pub steps: Vec<Step>,
    pub ending: Ending,
    /// What the uniform slots start with.
    pub uniforms: Vec<u64>,
    pub planes: usize,
}

/// This slot holds 0, and this plane does as well: it is the high words of all narrow values.
const ZERO: u32 = 0;

impl Plan {
    pub fn new(lifted: &Function) -> Self {
        let is_observed = lifted.header.is_observed;
        let function = &if is_observed { rukh_opt::forward(lifted) } else { rukh_opt::promote(lifted) };
        let schedule = Schedule::new(function);
        let body = schedule.body(BlockId::ENTRY);
        let plan = Self { steps: Vec::new(), ending: Ending::Finish, uniforms: vec![0], planes: 1 };
        let count = function.values().len();
        let slots = vec![None; count];
        let spread = vec![None; count];
        let results = vec![SmallVec::new(); count];
        let uses = vec![0; count];
        let mut planner = Planner { function, plan, slots, spread, results, uses, holders: vec![0], free: Vec::new() };
        body.iter().flat_map(|&value| &function[value].args).for_each(|arg| planner.uses[arg.index()] += 1);
        body.iter().for_each(|&value| planner.add(value));
        planner.plan.ending = match function[BlockId::ENTRY].end {
            End::Leave(exit, pc) => Ending::Leave(exit, planner.uniform(pc)),
            End::Trap(trap, pc) => Ending::Trap(trap, pc),
            End::Finish => Ending::Finish,
            end => unreachable!("a single block cannot end in {end:?}"),
        };
        planner.plan
    }
}

struct Planner<'f> {
    function: &'f Function,
    plan: Plan,
    slots: Vec<Option<Slot>>,
    /// A uniform value's copy for each lane.
    spread: Vec<Option<Planes>>,
    results: Vec<SmallVec<[Slot; 4]>>,
    /// How many operands that are still to come name each value.
    uses: Vec<u32>,
    /// How many values have each plane. Using planes again keeps them in the cache.
    holders: Vec<u32>,
    free: Vec<Plane>,
}

impl Planner<'_> {
    fn new_slot(&mut self, ty: Type, varying: bool) -> Slot {
        if !varying {
            self.plan.uniforms.push(0);
            return Slot::Uniform(self.plan.uniforms.len() as u32 - 1);
        }
        Slot::Varying(self.new_planes(ty))
    }

    fn new_planes(&mut self, ty: Type) -> Planes {
        let mut take = || {
            self.free.pop().unwrap_or_else(|| {
                self.holders.push(0);
                self.plan.planes += 1;
                self.plan.planes as u32 - 1
            })
        };
        let planes = [take(), if ty == Type::I64 { take() } else { ZERO }];
        self.hold(planes)
    }

    fn hold(&mut self, planes: Planes) -> Planes {
        planes.iter().for_each(|&plane| self.holders[plane as usize] += 1);
        planes
    }

    fn release(&mut self, value: Value) {
        let own = self.slots[value.index()].iter().chain(&self.results[value.index()]);
        let own = own.filter_map(|slot| if let Slot::Varying(planes) = slot { Some(*planes) } else { None });
        for plane in own.chain(self.spread[value.index()]).flatten().filter(|&plane| plane != ZERO) {
            self.holders[plane as usize] -= 1;
            self.free.extend((self.holders[plane as usize] == 0).then_some(plane));
        }
    }

    fn slot(&self, value: Value) -> Slot {
        self.slots[value.index()].expect("operands come before their users")
    }

    fn uniform(&self, value: Value) -> Uniform {
        match self.slot(value) {
            Slot::Uniform(slot) => slot,
            Slot::Varying(_) => unreachable!("{value} must not vary"),
        }
    }

    fn planes(&mut self, value: Value) -> Planes {
        let from = match (self.slot(value), self.spread[value.index()]) {
            (Slot::Varying(planes), _) | (_, Some(planes)) => return planes,
            _ if self.function.constant(value) == Some(0) => return [ZERO; 2],
            (Slot::Uniform(from), None) => from,
        };
        let planes = self.new_planes(self.function[value].ty);
        let parts = planes.into_iter().zip([0, 32]).filter(|&(plane, _)| plane != ZERO);
        self.plan.steps.extend(parts.map(|(to, shift)| Step::Spread { from, shift, to }));
        *self.spread[value.index()].insert(planes)
    }

    fn add(&mut self, value: Value) {
        let function = self.function;
        let inst = &self.function[value];
        let slot = match (inst.kind, &inst.args[..]) {
            (Kind::Access(access), args) => {
                self.add_access(value, access, args);
                None
            }
            (Kind::Product(product), args) => {
                let args = args.iter().map(|&arg| self.planes(arg)).collect();
                let count = product.results(function.header.lanes as usize);
                let results: Box<[_]> = (0..count).map(|_| self.new_planes(product.element_type())).collect();
                self.results[value.index()] = results.iter().copied().map(Slot::Varying).collect();
                self.plan.steps.push(Step::Product { product, args, results });
                None
            }
            (Kind::Extract(at), &[access]) => Some(self.results[access.index()][usize::from(at)]),
            (Kind::Op(Op::Pack), &[low, high]) if inst.varying => {
                Some(Slot::Varying([self.planes(low)[0], self.planes(high)[0]]))
            }
            (Kind::Op(Op::Low | Op::ZeroExtend), &[whole]) if inst.varying => {
                Some(Slot::Varying([self.planes(whole)[0], ZERO]))
            }
            (Kind::Op(Op::High), &[whole]) if inst.varying => Some(Slot::Varying([self.planes(whole)[1], ZERO])),
            _ => {
                self.slots[value.index()] = (inst.ty != Type::Void).then(|| self.new_slot(inst.ty, inst.varying));
                let step = self.step(value);
                self.plan.steps.extend(step);
                None
            }
        };
        if let Some(slot) = slot {
            self.slots[value.index()] =
                Some(if let Slot::Varying(planes) = slot { Slot::Varying(self.hold(planes)) } else { slot });
        }
        for &arg in &function[value].args {
            self.uses[arg.index()] -= 1;
            if self.uses[arg.index()] == 0 {
                self.release(arg);
            }
        }
    }

    fn add_access(&mut self, value: Value, access: Access, args: &[Value]) {
        let args = access.split(args);
        let varying = self.function[value].varying;
        let count = if access.action == rukh_ir::Action::Store { 0 } else { access.count };
        self.results[value.index()] = (0..count).map(|_| self.new_slot(access.element_type(), varying)).collect();
        self.plan.steps.push(Step::Access(Box::new(AccessStep {
            access,
            mask: self.uniform(args.mask),
            base: self.uniform(args.base),
            index: (self.slot(args.index), self.function[args.index].ty),
            data: args.data.iter().map(|&data| self.slot(data)).collect(),
            results: self.results[value.index()].clone(),
        })));
    }

    /// The step that fills the value's slot.
    fn step(&mut self, value: Value) -> Option<Step> {
        let function = self.function;
        let inst = &self.function[value];
        let planes @ [to, high] = match self.slots[value.index()] {
            Some(Slot::Varying(planes)) => planes,
            Some(Slot::Uniform(slot)) => [slot, ZERO],
            None => [ZERO; 2],
        };
        let source = |planner: &mut Self, reg, from| {
            if matches!(reg, Reg::Vector(_)) { planner.planes(from)[0] } else { planner.uniform(from) }
        };
        Some(match (inst.kind, &inst.args[..]) {
            (Kind::Const(bits), _) => {
                self.plan.uniforms[to as usize] = bits;
                return None;
            }
            (Kind::Table(id), _) => {
                let words = |shift| function.table(id).iter().map(|lane| (lane >> shift) as u32).collect();
                self.plan.steps.extend((high != ZERO).then(|| Step::Table { words: words(32), to: high }));
                Step::Table { words: words(0), to }
            }
            (Kind::Op(op), args) => {
                let ty = function.operand_type(value);
                let operand = |at: usize| args[at.min(args.len() - 1)];
                match inst.varying {
                    true => Step::Vector { op, ty, args: [0, 1, 2].map(|at| self.planes(operand(at))), to: planes },
                    false => Step::Scalar { op, ty, args: [0, 1, 2].map(|at| self.uniform(operand(at))), to },
                }
            }
            (Kind::Input(input), _) => Step::Input { input, to },
            (Kind::Argument(offset), _) => Step::Argument { offset, size: (inst.ty.bits() / 8) as u8, to },
            (Kind::Clock, _) => Step::Clock { to },
            (Kind::LaneBit, &[mask]) => Step::LaneBit { mask: self.uniform(mask), to },
            (Kind::Ballot, &[condition, mask]) => {
                Step::Ballot { condition: self.planes(condition)[0], mask: self.uniform(mask), to }
            }
            (Kind::ReadLane, &[from, lane]) => {
                Step::ReadLane { from: self.planes(from)[0], lane: self.uniform(lane), to }
            }
            (Kind::Shuffle, &[from, lane]) => {
                Step::Shuffle { from: self.planes(from)[0], lane: self.planes(lane)[0], to }
            }
            (Kind::Scatter, &[from, lane, mask]) => {
                Step::Scatter { from: self.planes(from)[0], lane: self.planes(lane)[0], mask: self.uniform(mask), to }
            }
            (Kind::Read(reg), _) => Step::Read { reg, index: ZERO, to },
            (Kind::ReadIndexed(reg), &[index]) => Step::Read { reg, index: self.uniform(index), to },
            (Kind::Write(reg), &[from]) => Step::Write { reg, index: ZERO, from: source(self, reg, from) },
            (Kind::WriteIndexed(reg), &[index, from]) => {
                Step::Write { reg, index: self.uniform(index), from: source(self, reg, from) }
            }
            (Kind::Marker(pc), _) => Step::Marker(pc),
            // Its marker has told the observers.
            (Kind::Notice(_), _) => return None,
            (Kind::Signal, _) => Step::Signal,
            (Kind::Signalled, _) => Step::Signalled { to },
            (Kind::Fence, _) => Step::Fence,
            (Kind::Poll, _) => Step::Poll,
            (Kind::Interrupt, _) => Step::Interrupt,
            (Kind::TrapIf(trap, pc), &[condition]) => Step::TrapIf { condition: self.uniform(condition), trap, pc },
            (kind, _) => unreachable!("a promoted block has no {kind:?}"),
        })
    }
}
