//! The shader for a function: its start, its values and its report.

mod access;
mod control;
mod lanes;
mod ops;
mod windows;

use crate::interface::{Event, Launch, MOST_DATA_BYTES, Report, Root};
use crate::recipes::{Dish, Recipe};
use crate::writer::{Array, Pointer, Ty, Val, Writer};
use crate::{Shader, Target};
pub(crate) use control::{VOTE_WORDS, needs_rounds};
use rukh_ir::{BlockId, Function, Input, Kind, Schedule, Type, Value};
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, ExecutionMode, MemorySemantics, Op, Scope, StorageClass};
use std::cell::{Cell, RefCell};
use std::mem::offset_of;
use std::rc::Rc;

/// One for a uniform value.
type Parts<'w> = Vec<Val<'w>>;
/// `None` for what the card does itself.
type Recipes = FxHashMap<(Dish, Type), Option<Rc<Recipe>>>;

struct Emitter<'w> {
    writer: &'w Writer,
    function: &'w Function,
    schedule: &'w Schedule,
    target: &'w Target,
    /// How many lanes an invocation holds.
    parts: u32,
    launch: Array<'w>,
    lds: Option<Array<'w>>,
    private: Option<Array<'w>>,
    /// The number in its subgroup.
    invocation: Val<'w>,
    wave: Val<'w>,
    group: [Val<'w>; 3],
    /// The rank of the block that the wave is on its way to.
    next: Pointer<'w>,
    /// In the form with a single barrier: the rank of the block that the wave goes to after that.
    resume: Option<Pointer<'w>>,
    /// The invocation's first event, with its lane and its address.
    event: [Pointer<'w>; 3],
    has_fences: bool,
    /// Whether the wave has read, and has written, since its lanes were last kept in step.
    unordered: Cell<[bool; 2]>,
    /// Those of the present block.
    values: RefCell<FxHashMap<Value, Parts<'w>>>,
    /// Those of the entry block, where that is outside all control.
    lasting: RefCell<FxHashMap<Value, Parts<'w>>>,
    /// For each value that another block uses. The driver turns these into registers.
    variables: FxHashMap<Value, Vec<Pointer<'w>>>,
    /// For each phi, what its predecessor has left.
    incoming: FxHashMap<Value, Vec<Pointer<'w>>>,
    /// What each access has read.
    elements: RefCell<FxHashMap<Value, Vec<Parts<'w>>>>,
    recipes: RefCell<Recipes>,
    roots: RefCell<Vec<Root>>,
    events: RefCell<Vec<Event>>,
}

fn ty_of(ty: Type) -> Ty {
    match ty {
        Type::Void | Type::Bool => Ty::Bool,
        Type::I32 => Ty::U32,
        Type::I64 => Ty::U64,
    }
}

pub(crate) fn shader(function: &Function, target: &Target) -> Shader {
    let writer = &Writer::new();
    declare_needs(writer, function, target);
    let schedule = &Schedule::new(function);
    let emitter = Emitter::new(writer, function, schedule, target);
    emitter.all_blocks();
    emitter.report();
    Shader { words: writer.finish(), roots: emitter.roots.take(), events: emitter.events.take() }
}

fn declare_needs(writer: &Writer, function: &Function, target: &Target) {
    use Capability::*;
    let of_types = [Shader, Int8, Int64, Float64, StorageBuffer8BitAccess];
    let of_subgroups = [GroupNonUniform, GroupNonUniformVote, GroupNonUniformBallot, GroupNonUniformShuffle];
    let of_memory = [PhysicalStorageBufferAddresses, VulkanMemoryModel];
    of_types.into_iter().chain(of_subgroups).chain(of_memory).for_each(|capability| writer.require(capability));
    writer.set_mode(ExecutionMode::LocalSize, &[function.header.max_waves * target.subgroup_size, 1, 1]);
    for (floats, bits) in target.floats.iter().zip([32, 64]) {
        if floats.can_keep_denormals {
            writer.require(DenormPreserve);
            writer.set_mode(ExecutionMode::DenormPreserve, &[bits]);
        }
        if floats.can_keep_specials {
            writer.require(SignedZeroInfNanPreserve);
            writer.set_mode(ExecutionMode::SignedZeroInfNanPreserve, &[bits]);
        }
    }
}

/// Those that a block other than their own uses, but for those of a block whose values are at hand everywhere.
fn travelling_values(function: &Function, schedule: &Schedule, lasting: Option<BlockId>) -> Vec<Value> {
    let mut uses = Vec::new();
    for &block in &schedule.flow.order {
        uses.extend(function[block].end.operand().map(|value| (block, value)));
        for &value in schedule.body(block) {
            match function[value].kind {
                Kind::Phi { .. } => uses.extend(function.incoming(value)),
                _ => uses.extend(function[value].args.iter().map(|&arg| (block, arg))),
            }
        }
    }
    uses.retain(|&(user, value)| ![Some(user), lasting].contains(&schedule.block_of(value)));
    uses.retain(|&(_, value)| function.constant(value).is_none());
    let mut values: Vec<_> = uses.into_iter().map(|(_, value)| value).collect();
    values.sort_unstable();
    values.dedup();
    values
}

impl<'w> Emitter<'w> {
    fn new(writer: &'w Writer, function: &'w Function, schedule: &'w Schedule, target: &'w Target) -> Self {
        let header = function.header;
        let parts = header.lanes.div_ceil(target.subgroup_size);
        let live = || schedule.flow.order.iter().flat_map(|&block| schedule.body(block)).copied();
        let uses_private =
            live().any(|value| matches!(function[value].kind, Kind::Access(access) if access.may_be_private(&header)));
        let array = |class, bytes: u32| (bytes > 0).then(|| writer.array(class, bytes.div_ceil(4)));
        let variables_of = |value: Value| {
            let count = if function[value].varying { parts } else { 1 };
            (value, (0..count).map(|_| writer.variable(ty_of(function[value].ty))).collect())
        };
        let resume = needs_rounds(function).then(|| writer.variable(Ty::U32));
        let lasting = resume.is_none().then_some(BlockId::ENTRY);
        let first_group = writer.block(None, 3, false);
        let in_dispatch = writer.built_in(BuiltIn::WorkgroupId, Ty::Words(3));
        let event = [Ty::U32, Ty::U32, Ty::U64].map(|ty| writer.variable(ty));
        event.iter().for_each(|variable| variable.store(writer.constant(variable.ty, 0)));
        Self {
            writer,
            function,
            schedule,
            target,
            parts,
            launch: writer.block(Some(0), (size_of::<Launch>() + MOST_DATA_BYTES) as u32 / 4, false),
            lds: array(StorageClass::Workgroup, header.lds_bytes.unwrap_or(0)),
            private: array(StorageClass::Function, header.private_bytes * parts * u32::from(uses_private)),
            invocation: writer.built_in(BuiltIn::SubgroupLocalInvocationId, Ty::U32),
            wave: writer.built_in(BuiltIn::SubgroupId, Ty::U32),
            group: [0, 1, 2].map(|axis| first_group.at(writer.word(axis)).load() + in_dispatch.element(axis)),
            next: writer.variable(Ty::U32),
            resume,
            event,
            has_fences: live().any(|value| function[value].kind == Kind::Fence),
            unordered: Cell::default(),
            values: RefCell::default(),
            lasting: RefCell::default(),
            variables: travelling_values(function, schedule, lasting).into_iter().map(variables_of).collect(),
            incoming: live().filter(|&value| function[value].kind.is_phi()).map(variables_of).collect(),
            elements: RefCell::default(),
            recipes: RefCell::default(),
            roots: RefCell::new(vec![Root::LaunchData]),
            events: RefCell::default(),
        }
    }

    /// A field of the [`Launch`], or of the data after it.
    fn of_launch(&self, offset: usize, ty: Ty) -> Val<'w> {
        let word = |offset| self.launch.at_offset(offset).load();
        if ty == Ty::U64 { word(offset).pack(word(offset + 4)) } else { word(offset) }
    }

    fn group_size(&self, axis: usize) -> Val<'w> {
        let [threads, block] =
            [offset_of!(Launch, threads), offset_of!(Launch, block)].map(|at| self.of_launch(at + 4 * axis, Ty::U32));
        self.writer.maths(spirv::GLOp::UMin, Ty::U32, &[block.id, (threads - self.group[axis] * block).id])
    }

    fn input(&self, input: Input) -> Val<'w> {
        match input {
            Input::LaunchData => self.of_launch(offset_of!(Launch, windows), Ty::U64),
            Input::CodeBase => self.of_launch(offset_of!(Launch, code_base), Ty::U64),
            Input::GroupId(axis) => self.group[usize::from(axis)],
            Input::GroupSize(axis) => self.group_size(axis.into()),
            Input::WaveIndex => self.wave,
            Input::Placement => unreachable!("a kernel that reads it is refused"),
        }
    }

    /// One part of a value. All of a uniform one's are the same.
    fn get(&self, value: Value, part: u32) -> Val<'w> {
        if let Some(bits) = self.function.constant(value) {
            return self.writer.constant(ty_of(self.function[value].ty), bits);
        }
        let part = if self.function[value].varying { part as usize } else { 0 };
        if let Some(parts) = self.lasting.borrow().get(&value) {
            return parts[part];
        }
        let load = || self.variables[&value].iter().map(|variable| variable.load()).collect();
        self.values.borrow_mut().entry(value).or_insert_with(load)[part]
    }

    fn all_parts(&self, value: Value) -> Parts<'w> {
        (0..self.parts).map(|part| self.get(value, part)).collect()
    }

    fn define(&self, value: Value) {
        let inst = &self.function[value];
        let ty = ty_of(inst.ty);
        let each_part = |make: &dyn Fn(u32) -> Val<'w>| -> Parts<'w> {
            (0..if inst.varying { self.parts } else { 1 }).map(make).collect()
        };
        let parts = match (inst.kind, &inst.args[..]) {
            (Kind::Table(id), _) => each_part(&|part| self.table(self.function.table(id), ty, part)),
            (Kind::Input(input), _) => vec![self.input(input).resize(ty)],
            (Kind::Argument(offset), _) => vec![self.of_launch(size_of::<Launch>() + offset as usize, ty)],
            (Kind::Op(op), args) => each_part(&|part| {
                let operands: Vec<_> = args.iter().map(|&arg| self.get(arg, part)).collect();
                self.operation(op, self.function.operand_type(value), &operands)
            }),
            (Kind::LaneBit, &[mask]) => each_part(&|part| self.lane_bit(mask, part)),
            (Kind::Ballot, &[condition, mask]) => vec![self.ballot(condition, ty) & self.get(mask, 0)],
            (Kind::ReadLane, &[source, lane]) => vec![self.read_lane(&self.all_parts(source), self.get(lane, 0))],
            (Kind::Shuffle, &[source, lane]) => {
                each_part(&|part| self.shuffle(&self.all_parts(source), self.get(lane, part)))
            }
            (Kind::Scatter, &[source, lane, mask]) => self.scatter(source, lane, mask),
            (Kind::Extract(number), &[access]) => self.elements.borrow()[&access][usize::from(number)].clone(),
            (Kind::Phi { .. }, _) => self.incoming[&value].iter().map(|variable| variable.load()).collect(),
            // Nothing has written that register.
            (Kind::Read(_), _) => each_part(&|_| self.writer.constant(ty, 0)),
            (Kind::Access(access), _) => return self.access(value, &access),
            (Kind::Fence, _) => return self.fence(),
            (Kind::TrapIf(trap, pc), &[condition]) => {
                let holds = self.all_parts(condition).into_iter().reduce(|any, part| any | part);
                return holds
                    .into_iter()
                    .for_each(|holds| self.writer.when(holds, || self.note(Event::Trap(trap, pc))));
            }
            // The others are constants, hints or marks, or make a kernel unfit.
            _ => return,
        };
        let variables = self.variables.get(&value).into_iter().flatten();
        variables.zip(&parts).for_each(|(variable, &part)| variable.store(part));
        self.values.borrow_mut().insert(value, parts);
    }

    fn scope(&self, scope: Scope) -> u32 {
        self.writer.word(scope as u32).id
    }

    /// What orders all accesses before a barrier and after it.
    fn full_order(&self) -> u32 {
        let memories = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::WORKGROUP_MEMORY;
        let caches = MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE;
        self.writer.word((MemorySemantics::ACQUIRE_RELEASE | memories | caches).bits()).id
    }

    fn barrier(&self, scope: Scope) {
        self.writer.effect(Op::ControlBarrier, &[self.scope(scope), self.scope(scope), self.full_order()]);
        self.unordered.take();
    }

    fn fence(&self) {
        self.writer.effect(Op::MemoryBarrier, &[self.scope(Scope::QueueFamily), self.full_order()]);
    }

    fn note(&self, event: Event) {
        self.note_at(self.number(event), 0, self.writer.constant(Ty::U64, 0));
    }

    fn number(&self, event: Event) -> u32 {
        let events = &mut *self.events.borrow_mut();
        events.push(event);
        events.len() as u32
    }

    /// Only the first is kept, since later ones may follow from it.
    fn note_at(&self, number: u32, part: u32, address: Val<'w>) {
        self.writer.when(self.event[0].load().equals(0), || {
            let facts = [self.writer.word(number), self.lane(part), address];
            self.event.iter().zip(facts).for_each(|(variable, fact)| variable.store(fact));
        });
    }

    fn report(&self) {
        let writer = self.writer;
        let report = writer.block(Some(1), size_of::<Report>() as u32 / 4, true);
        let [number, lane, address] = self.event.map(Pointer::load);
        writer.when(number.differs(0), || {
            let [scope, zero] = [self.scope(Scope::QueueFamily), writer.word(0).id];
            let place = report.at_offset(offset_of!(Report, event));
            let earlier =
                writer.op(Op::AtomicCompareExchange, Ty::U32, &[place.id, scope, zero, zero, number.id, zero]);
            writer.when(earlier.equals(0), || {
                let put = |offset: usize, words: &[Val<'w>]| {
                    (offset..).step_by(4).zip(words).for_each(|(at, &word)| report.at_offset(at).store(word));
                };
                put(offset_of!(Report, wave), &[self.wave]);
                put(offset_of!(Report, lane), &[lane]);
                put(offset_of!(Report, group), &self.group);
                put(offset_of!(Report, address), &[address.low(), address.high()]);
            });
        });
    }
}
