//! Functions, blocks and values.

use crate::bounds::Bounds;
use crate::{Access, Action, Op, Product, Space};
use smallvec::SmallVec;
use std::ops::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Bool,
    I32,
    I64,
}

impl Type {
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Type::Void | Type::Bool => 1,
            Type::I32 => 32,
            Type::I64 => 64,
        }
    }

    #[inline]
    pub const fn all_ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    #[inline]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    #[inline]
    pub const fn signed(self, bits: u64) -> i64 {
        (bits << (64 - self.bits())) as i64 >> (64 - self.bits())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub(crate) u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl BlockId {
    pub const ENTRY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reg {
    Scalar(u16),
    Vector(u16),
    /// The mask of active lanes.
    Exec,
    /// The scalar condition.
    Scc,
    /// The `mode` of the wave's [`Place`](crate::Place).
    Mode,
    /// The return address of the inlined call at this depth that the wave is in, or 0.
    Link(u8),
}

impl Reg {
    pub const SCALARS: u16 = 128;
    /// No instruction can name it. A call leaves its return address there, for the wave's list of calls.
    pub const LINK: Self = Self::Scalar(126);
    /// How many [`Self::Link`]s there are.
    pub const LINKS: u8 = 12;
}

/// What a wave knows of its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The address of the launch's read-only data, which holds the arguments. It is a multiple of 8.
    LaunchData,
    CodeBase,
    GroupId(u8),
    /// The size of this workgroup, which at the edge of a grid may be less than the launch's.
    GroupSize(u8),
    WaveIndex,
    /// Where on the device the workgroup runs: the bits of a [`Placement`](crate::Placement).
    Placement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trap {
    /// The program asked for it, by `assert` or `abort`.
    Requested,
    /// The instruction has no meaning yet, or is no instruction.
    Unsupported,
}

impl Trap {
    pub const ALL: [Self; 2] = [Self::Requested, Self::Unsupported];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Const(u64),
    /// A constant for each lane, from [`Function::table`].
    Table(u32),
    Input(Input),
    /// The launch's data at this offset.
    Argument(u32),
    Op(Op),
    /// `(mask)`: each lane's own bit.
    LaneBit,
    /// `(condition, mask)`: the lanes of the mask in which the condition holds.
    Ballot,
    /// `(value, lane)`, with a uniform lane number. Lane numbers wrap at the width of the wave.
    ReadLane,
    /// `(value, lane)`: each lane reads the lane that it names.
    Shuffle,
    /// `(value, lane, mask)`: each lane of the mask writes to the lane that it names, the highest last. Others get 0.
    Scatter,
    /// `(access)` or `(product)`: one of its results.
    Extract(u8),

    /// One operand for each of the block's predecessors.
    Phi {
        is_exec: bool,
    },
    Read(Reg),
    Write(Reg),
    /// `(index)`: the register so many after this one, or 0 past the last.
    ReadIndexed(Reg),
    /// `(index, value)`: does nothing past the last register.
    WriteIndexed(Reg),
    Access(Access),
    Product(Product),
    /// The wave has come to the next barrier, and will wait for it later. Others need not wait for this wave any more.
    Signal,
    /// A bit for each wave of the workgroup that has given that signal.
    Signalled,
    /// Orders this wave's accesses before and after it, as other threads see them. It also counts as a `Poll`.
    Fence,
    /// A hint that the wave may be waiting for another workgroup or the host.
    Poll,
    /// The wave has asked the host for something, so its turn ends at its next back edge.
    Interrupt,
    /// `(address)`: a hint that the line there will soon be wanted. It never faults.
    Prefetch,
    /// Nanoseconds since some fixed time.
    Clock,
    /// `(condition)`
    TrapIf(Trap, u32),
    /// `(condition)`: what a [`Forecast`](crate::Forecast) has foreseen, and the function relies on. It goes once the
    /// passes have proved it, and a function that still has one must not run.
    Claim,
    /// `(mask)`: the active lanes at the branch or barrier that ends the block. It is for the passes, which remove it.
    Active,
    /// The instruction at this pc starts here.
    Marker(u32),
    /// `(mask)`: the same, with the active lanes, for an instruction that orders accesses. Passes keep it, so that
    /// compiled code can tell its observers.
    Notice(u32),
}

impl Kind {
    pub fn is_pinned(self) -> bool {
        use Kind::*;
        self.has_effect() || matches!(self, Phi { .. } | Read(_) | ReadIndexed(_) | Product(_) | Signalled | Clock)
    }

    /// Whether it must run even if nothing uses it. A load must, since it may fault.
    pub fn has_effect(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Write(_)
                | WriteIndexed(_)
                | Access(_)
                | Signal
                | Fence
                | Poll
                | Interrupt
                | Prefetch
                | TrapIf(..)
                | Claim
                | Active
                | Marker(_)
                | Notice(_)
        )
    }

    pub fn is_phi(self) -> bool {
        matches!(self, Kind::Phi { .. })
    }

    /// Whether the result differs by lane, given which operands do.
    pub(crate) fn varies(self, mut operands: impl Iterator<Item = bool>) -> bool {
        match self {
            Kind::Table(_) | Kind::LaneBit | Kind::Scatter | Kind::Product(_) => true,
            Kind::Ballot | Kind::ReadLane => false,
            Kind::Read(reg) | Kind::ReadIndexed(reg) => matches!(reg, Reg::Vector(_)),
            // Private memory, which a flat address may name, holds something else for each lane.
            Kind::Access(access)
                if access.action == Action::Load && matches!(access.space, Space::Global | Space::Lds) =>
            {
                operands.any(|varies| varies)
            }
            Kind::Access(_) => true,
            _ => operands.any(|varies| varies),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub ty: Type,
    pub varying: bool,
    pub args: SmallVec<[Value; 4]>,
    /// A pinned value's block. For a pure one, where it was first wanted.
    pub block: BlockId,
    pub(crate) bounds: Bounds,
}

impl Inst {
    /// No lane of the value, read as unsigned, is above this.
    pub fn upper_bound(&self) -> u64 {
        self.bounds.max
    }

    /// Whether its bounds show that, for a single.
    pub fn is_never_denormal(&self) -> bool {
        self.ty == Type::I32 && self.bounds.floor >= f32::MIN_POSITIVE
    }

    /// Whether that is known of every lane, for a power of two.
    pub fn is_multiple_of(&self, power: u64) -> bool {
        self.bounds.bits & (power - 1) == 0
    }
}

/// Why control leaves a function with the wave unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The end of an [`Extent::Block`](crate::Extent).
    Branch,
    /// The same, once the workgroup has met.
    Barrier,
    /// A call, a return, a change of mode that is known only at run time, or the way to another part of a long kernel.
    Jump,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Goto(BlockId),
    /// On a uniform condition, to two different blocks.
    Branch(Value, BlockId, BlockId),
    /// Goes on when the workgroup has met, at a block with no other predecessor.
    Barrier(BlockId),
    /// To the given pc.
    Leave(Exit, Value),
    Finish,
    Trap(Trap, u32),
}

impl End {
    pub fn successors(self) -> SmallVec<[BlockId; 2]> {
        match self {
            End::Goto(next) | End::Barrier(next) => SmallVec::from_slice(&[next]),
            End::Branch(_, then, otherwise) => SmallVec::from_slice(&[then, otherwise]),
            End::Leave(..) | End::Finish | End::Trap(..) => SmallVec::new(),
        }
    }

    pub fn operand(self) -> Option<Value> {
        match self {
            End::Branch(value, ..) | End::Leave(_, value) => Some(value),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub predecessors: Vec<BlockId>,
    pub end: End,
    /// Where its code starts, which tells where a suspended wave is.
    pub pc: u32,
}

/// What is known of a word of the launch's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchWord {
    Is(u32),
    /// The number of workgroups along an axis.
    Groups(u8),
    /// That number times this.
    Threads(u8, u32),
}

/// What holds for every wave that runs a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// 32 or 64.
    pub lanes: u32,
    pub vector_registers: u16,
    /// No workgroup has more waves.
    pub max_waves: u32,
    /// The launch's data is at least this long.
    pub launch_bytes: u32,
    /// By their offsets.
    pub launch_words: [Option<(u32, LaunchWord)>; 11],
    /// A workgroup's LDS, unless it differs from launch to launch.
    pub lds_bytes: Option<u32>,
    /// Each lane's private memory.
    pub private_bytes: u32,
    /// An access past the end of LDS is a fault, and so is one past the last byte of an allocation.
    pub exact_bounds: bool,
    /// Observers are told of each access and each [`Kind::Notice`], for one wave at a time.
    pub is_observed: bool,
    /// Arithmetic reads a denormal operand as the zero of its sign. No operand of `FMin` or `FMax` is one.
    pub reads_denormals_as_zero: bool,
    /// A real GPU will run it. If it reads denormals as zero, it flushes those that its arithmetic gives too.
    pub is_for_card: bool,
}

impl Header {
    /// How many threads each workgroup has along x, if all have one size. They then have just `max_waves` waves.
    pub fn block_width(&self) -> Option<u32> {
        self.launch_words
            .iter()
            .flatten()
            .find_map(|&(_, word)| if let LaunchWord::Threads(0, width) = word { Some(width) } else { None })
    }

    #[inline]
    pub fn mask_type(&self) -> Type {
        if self.lanes == 64 { Type::I64 } else { Type::I32 }
    }

    #[inline]
    pub fn register_type(&self, reg: Reg) -> Type {
        match reg {
            Reg::Exec => self.mask_type(),
            Reg::Scc => Type::Bool,
            Reg::Scalar(_) | Reg::Vector(_) | Reg::Mode | Reg::Link(_) => Type::I32,
        }
    }

    /// The register so many after `first`, if there is one.
    #[inline(always)]
    pub fn indexed(&self, first: Reg, index: u64) -> Option<Reg> {
        match first {
            _ if index == 0 => Some(first),
            _ if index >= self.indexable_registers(first).into() => None,
            Reg::Vector(number) => Some(Reg::Vector(number + index as u16)),
            Reg::Scalar(number) => Some(Reg::Scalar(number + index as u16)),
            _ => None,
        }
    }

    /// How many registers an index from `first` can reach.
    pub fn indexable_registers(&self, first: Reg) -> u32 {
        match first {
            Reg::Scalar(number) => Reg::SCALARS.saturating_sub(number).into(),
            Reg::Vector(number) => self.vector_registers.saturating_sub(number).into(),
            Reg::Exec | Reg::Scc | Reg::Mode | Reg::Link(_) => 0,
        }
    }
}

/// A condition that tests whether a mask has no lanes.
#[derive(Clone, Copy, Debug)]
pub struct EmptyTest {
    pub mask: Value,
    /// The comparison with 0, which is the condition or its inverse.
    pub comparison: Value,
    pub holds_if_empty: bool,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub header: Header,
    pub(crate) insts: Vec<Inst>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) tables: Vec<Vec<u64>>,
}

impl Function {
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        (0..self.insts.len() as u32).map(Value)
    }

    /// Also those that cannot be reached.
    pub fn block_ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn table(&self, id: u32) -> &[u64] {
        &self.tables[id as usize]
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        if let Kind::Const(bits) = self[value].kind { Some(bits) } else { None }
    }

    /// The operands of `value`, if it is of this kind.
    pub fn args_of<const N: usize>(&self, value: Value, kind: Kind) -> Option<[Value; N]> {
        (self[value].kind == kind).then(|| self[value].args[..].try_into().ok()).flatten()
    }

    /// The condition that this one is the inverse of.
    pub fn inverse_of(&self, condition: Value) -> Option<Value> {
        let [inner, one] = self.args_of(condition, Kind::Op(Op::Xor))?;
        (self[condition].ty == Type::Bool && self.constant(one) == Some(1)).then_some(inner)
    }

    pub fn empty_test(&self, condition: Value) -> Option<EmptyTest> {
        let comparison = self.inverse_of(condition).unwrap_or(condition);
        let [mask, zero] = self.args_of(comparison, Kind::Op(Op::Eq))?;
        (self.constant(zero) == Some(0)).then_some(EmptyTest {
            mask,
            comparison,
            holds_if_empty: comparison == condition,
        })
    }

    /// The type that selects the width of an [`Op`].
    pub fn operand_type(&self, value: Value) -> Type {
        let inst = &self[value];
        self[inst.args[usize::from(inst.kind == Kind::Op(Op::Select))]].ty
    }

    /// A phi's operands, each with the block that it comes from.
    pub fn incoming(&self, phi: Value) -> impl Iterator<Item = (BlockId, Value)> {
        self[self[phi].block].predecessors.iter().copied().zip(self[phi].args.iter().copied())
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}
