//! The shader for a function: its start and its values.

mod access;
mod control;
mod events;
mod lanes;
mod memories;
mod ops;
mod products;
mod windows;

use crate::interface::{Event, Launch, MOST_LAUNCH_BYTES, data_offset};
use crate::plan::{Plan, needs_rounds};
use crate::recipes::{Dish, Recipe};
use crate::writer::{Array, Pointer, Ty, Val, Writer};
use crate::{Shader, Target};
pub(crate) use control::VOTE_WORDS;
use events::Events;
use rukh_ir::{BlockId, Function, Input, Kind, Type, Value};
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, ExecutionMode, MemorySemantics, Op, Scope, StorageClass};
use std::cell::{Cell, RefCell};
use std::mem::offset_of;
use std::rc::Rc;
use windows::{Translation, WindowFields};

/// One for a uniform value.
type Parts<'w> = Vec<Val<'w>>;
/// `None` for what the card does itself.
type Recipes = FxHashMap<(Dish, Type), Option<Rc<Recipe>>>;

struct Emitter<'w> {
    writer: &'w Writer,
    function: &'w Function,
    plan: &'w Plan<'w>,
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
    events: Events<'w>,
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
    /// What each access has read, and each product has made.
    elements: RefCell<FxHashMap<Value, Vec<Parts<'w>>>>,
    /// The windows that were read at the start, by their numbers.
    kept_windows: FxHashMap<usize, WindowFields<'w>>,
    /// For each group of accesses.
    translations: RefCell<FxHashMap<usize, Translation<'w>>>,
    recipes: RefCell<Recipes>,
}

fn ty_of(ty: Type) -> Ty {
    match ty {
        Type::Void | Type::Bool => Ty::Bool,
        Type::I32 => Ty::U32,
        Type::I64 => Ty::U64,
    }
}

pub(crate) fn shader(plan: &Plan<'_>, target: &Target) -> Shader {
    let writer = &Writer::new();
    declare_needs(writer, plan.function, target);
    let mut emitter = Emitter::new(writer, plan, target);
    emitter.kept_windows = emitter.windows_of_loops();
    emitter.all_blocks();
    emitter.report();
    Shader { words: writer.finish(), reaches: plan.addresses.reaches.clone(), events: emitter.events.kinds.take() }
}

fn declare_needs(writer: &Writer, function: &Function, target: &Target) {
    use Capability::*;
    let of_types = [Shader, Int8, Int64, Float64, StorageBuffer8BitAccess, StorageBuffer16BitAccess];
    let of_subgroups = [GroupNonUniform, GroupNonUniformVote, GroupNonUniformBallot, GroupNonUniformShuffle];
    let of_memory = [PhysicalStorageBufferAddresses, VulkanMemoryModel];
    of_types.into_iter().chain(of_subgroups).chain(of_memory).for_each(|capability| writer.require(capability));
    writer.set_mode(ExecutionMode::LocalSize, &[function.header.max_waves * target.subgroup_size, 1, 1]);
    for (floats, bits) in target.floats.iter().zip([32, 64, 16]) {
        if function.header.reads_denormals_as_zero && bits == 32 {
            writer.require(DenormFlushToZero);
            writer.set_mode(ExecutionMode::DenormFlushToZero, &[bits]);
        } else if floats.can_keep_denormals {
            writer.require(DenormPreserve);
            writer.set_mode(ExecutionMode::DenormPreserve, &[bits]);
        }
        if floats.can_round_to_nearest {
            writer.require(RoundingModeRTE);
            writer.set_mode(ExecutionMode::RoundingModeRTE, &[bits]);
        }
        if floats.can_keep_specials {
            writer.require(SignedZeroInfNanPreserve);
            writer.set_mode(ExecutionMode::SignedZeroInfNanPreserve, &[bits]);
        }
    }
}

impl<'w> Emitter<'w> {
    fn new(writer: &'w Writer, plan: &'w Plan<'w>, target: &'w Target) -> Self {
        let function = plan.function;
        let header = function.header;
        let parts = header.lanes.div_ceil(target.subgroup_size);
        let is_private = |value: Value| matches!(function[value].kind, Kind::Access(it) if it.may_be_private(&header));
        let private_bytes = if plan.values().any(is_private) { header.private_bytes * parts } else { 0 };
        let array = |class, bytes: u32| (bytes > 0).then(|| writer.array(class, bytes.div_ceil(4)));
        let variables_of = |value: Value| {
            let count = if function[value].varying { parts } else { 1 };
            (value, (0..count).map(|_| writer.variable(ty_of(function[value].ty))).collect())
        };
        let resume = needs_rounds(function).then(|| writer.variable(Ty::U32));
        let passing_blocks = plan.layout.order.iter().filter(|&&block| block != BlockId::ENTRY || resume.is_some());
        let travelling = passing_blocks.flat_map(|&block| plan.body(block)).filter(|&it| plan.is_used_elsewhere(it));
        let first_group = writer.block(None, 3, false);
        let in_dispatch = writer.built_in(BuiltIn::WorkgroupId, Ty::Words(3));
        Self {
            writer,
            function,
            plan,
            target,
            parts,
            launch: writer.block(Some(0), MOST_LAUNCH_BYTES as u32 / 4, false),
            lds: array(StorageClass::Workgroup, header.lds_bytes.unwrap_or(0)),
            private: array(StorageClass::Function, private_bytes),
            invocation: writer.built_in(BuiltIn::SubgroupLocalInvocationId, Ty::U32),
            wave: writer.built_in(BuiltIn::SubgroupId, Ty::U32),
            group: [0, 1, 2].map(|axis| first_group.at(writer.word(axis)).load() + in_dispatch.element(axis)),
            next: writer.variable(Ty::U32),
            variables: travelling.map(variables_of).collect(),
            resume,
            events: Events::new(writer),
            has_fences: plan.values().any(|value| function[value].kind == Kind::Fence),
            unordered: Cell::default(),
            values: RefCell::default(),
            lasting: RefCell::default(),
            incoming: plan.values().filter(|&value| function[value].kind.is_phi()).map(variables_of).collect(),
            elements: RefCell::default(),
            kept_windows: FxHashMap::default(),
            translations: RefCell::default(),
            recipes: RefCell::default(),
        }
    }

    /// A field of the [`Launch`], or of what follows it.
    fn of_launch(&self, offset: usize, ty: Ty) -> Val<'w> {
        let word = |offset| self.launch.at_offset(offset).load();
        if ty == Ty::U64 { word(offset).pack(word(offset + 4)) } else { word(offset) }
    }

    /// One that the driver cannot know to be 0.
    fn hidden_zero(&self, ty: Ty) -> Val<'w> {
        self.of_launch(offset_of!(Launch, zero), ty)
    }

    fn group_size(&self, axis: usize) -> Val<'w> {
        let [threads, block] =
            [offset_of!(Launch, threads), offset_of!(Launch, block)].map(|at| self.of_launch(at + 4 * axis, Ty::U32));
        self.writer.maths(spirv::GLOp::UMin, Ty::U32, &[block.id, (threads - self.group[axis] * block).id])
    }

    fn input(&self, input: Input) -> Val<'w> {
        match input {
            Input::LaunchData => self.of_launch(offset_of!(Launch, data), Ty::U64),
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
        let function = self.function;
        let inst = &function[value];
        let ty = ty_of(inst.ty);
        let each_part = |make: &dyn Fn(u32) -> Val<'w>| -> Parts<'w> {
            (0..if inst.varying { self.parts } else { 1 }).map(make).collect()
        };
        let parts = match (inst.kind, &inst.args[..]) {
            (Kind::Table(id), _) => each_part(&|part| self.table(function.table(id), ty, part)),
            (Kind::Input(input), _) => vec![self.input(input).resize(ty)],
            (Kind::Argument(offset), _) => {
                vec![self.of_launch(data_offset(self.plan.addresses.reaches.len()) + offset as usize, ty)]
            }
            (Kind::Op(op), _) => each_part(&|part| self.operation_of(value, op, part)),
            (Kind::LaneBit, &[mask]) => each_part(&|part| self.lane_bit(mask, part)),
            (Kind::Ballot, &[condition, mask]) => vec![self.ballot(&self.all_parts(condition)) & self.get(mask, 0)],
            (Kind::ReadLane, &[source, lane]) => vec![self.read_lane(&self.all_parts(source), self.get(lane, 0))],
            (Kind::Shuffle, &[source, lane]) => each_part(&|part| match function[lane].kind {
                Kind::Table(id) => self.fixed_shuffle(&self.all_parts(source), function.table(id), part),
                _ => self.shuffle(&self.all_parts(source), self.get(lane, part)),
            }),
            (Kind::Scatter, &[source, lane, mask]) => self.scatter(source, lane, mask),
            (Kind::Extract(number), &[source]) => self.elements.borrow()[&source][usize::from(number)].clone(),
            (Kind::Phi { .. }, _) => self.incoming[&value].iter().map(|variable| variable.load()).collect(),
            // Nothing has written that register.
            (Kind::Read(_), _) => each_part(&|_| self.writer.constant(ty, 0)),
            (Kind::Access(access), _) => return self.access(value, &access),
            (Kind::Product(product), _) => return self.product(value, product),
            (Kind::Fence, _) => return self.fence(),
            (Kind::TrapIf(trap, pc), &[condition]) => {
                return self.writer.when(self.get(condition, 0), || self.note(Event::Trap(trap, pc)));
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

    /// What orders the accesses of some memory before a barrier and after it, and perhaps passes its writes on.
    fn order(&self, memory: MemorySemantics, publishes: bool) -> u32 {
        let mut semantics = MemorySemantics::ACQUIRE_RELEASE | memory;
        semantics.set(MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE, publishes);
        self.writer.word(semantics.bits()).id
    }

    /// Where a barrier publishes global memory, RADV takes each later load past the nearest cache. So it only does if
    /// another wave may read what this one has written; the lanes of one wave share their caches on every card.
    fn barrier(&self, scope: Scope) {
        let publishes = scope == Scope::Workgroup && self.plan.writes_before_barrier;
        let needs_meeting = scope == Scope::Workgroup || !self.target.runs_in_step;
        let scope = self.scope(scope);
        self.writer.effect(Op::MemoryBarrier, &[scope, self.order(MemorySemantics::UNIFORM_MEMORY, false)]);
        let mut memory = MemorySemantics::WORKGROUP_MEMORY;
        memory.set(MemorySemantics::UNIFORM_MEMORY, publishes);
        match needs_meeting {
            true => self.writer.effect(Op::ControlBarrier, &[scope, scope, self.order(memory, true)]),
            false => self.writer.effect(Op::MemoryBarrier, &[scope, self.order(memory, true)]),
        }
        self.unordered.take();
    }

    fn fence(&self) {
        let all = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::WORKGROUP_MEMORY;
        self.writer.effect(Op::MemoryBarrier, &[self.scope(Scope::QueueFamily), self.order(all, true)]);
    }
}
