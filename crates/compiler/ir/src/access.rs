//! Loads, stores and atomics.

use crate::{Header, Op, Type, eval};
use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    /// Global memory, or LDS or private memory through their apertures.
    Flat,
    /// Past its end, reads give 0 and writes are dropped.
    Lds,
    /// Each lane has its own, from address 0.
    Private,
}

impl Space {
    pub const ALL: [Self; 4] = [Self::Global, Self::Flat, Self::Lds, Self::Private];
    /// The high half of the flat addresses that stand for LDS. No host address has it.
    pub const LDS_APERTURE: u32 = 0x1_0000;
    pub const PRIVATE_APERTURE: u32 = 0x2_0000;

    pub fn may_overlap(self, other: Self) -> bool {
        self == other || self == Self::Flat || other == Self::Flat
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// Stores `op(old, data)`.
    Combine(Op),
    Exchange,
    /// Stores the first operand if the old value equals the second.
    CompareExchange,
    /// Stores `data - old`.
    ReverseSub,
    /// Stores `old - data`, or 0 if that would be negative.
    SaturatingSub,
    /// Counts up to `data`, then starts again at 0.
    Increment,
    /// Counts down to 0, then starts again at `data`.
    Decrement,
    /// Clears the first operand's bits and sets the second's.
    ClearAndSet,
    /// As `CompareExchange`, but compares floats.
    FloatCompareExchange,
    /// Subtracts the first operand if the old value is at least that, and else adds the second.
    Wrap,
    /// Adds the two halves of a word as floats, each by itself.
    AddHalves,
    AddBrainFloats,
}

impl Atomic {
    pub fn operands(self) -> usize {
        if matches!(self, Atomic::CompareExchange | Atomic::FloatCompareExchange | Atomic::ClearAndSet | Atomic::Wrap) {
            2
        } else {
            1
        }
    }

    /// The value that replaces `old`.
    pub fn apply(self, ty: Type, old: u64, [data, second]: [u64; 2]) -> u64 {
        let by_halves = |add: fn(u16, u16) -> u16| {
            u64::from(add(old as u16, data as u16)) | u64::from(add((old >> 16) as u16, (data >> 16) as u16)) << 16
        };
        match self {
            Atomic::Combine(op) => eval(op, ty, [old, data, 0]),
            Atomic::Exchange => data,
            Atomic::CompareExchange if old == second => data,
            Atomic::FloatCompareExchange if eval(Op::FEq, ty, [old, second, 0]) != 0 => data,
            Atomic::CompareExchange | Atomic::FloatCompareExchange => old,
            Atomic::Wrap => old.checked_sub(data).unwrap_or_else(|| eval(Op::Add, ty, [old, second, 0])),
            Atomic::AddHalves => by_halves(|a, b| (f16::from_bits(a) + f16::from_bits(b)).to_bits()),
            Atomic::AddBrainFloats => by_halves(|a, b| (bf16::from_bits(a) + bf16::from_bits(b)).to_bits()),
            Atomic::ReverseSub => eval(Op::Sub, ty, [data, old, 0]),
            Atomic::SaturatingSub => old.saturating_sub(data),
            Atomic::Increment if old >= data => 0,
            Atomic::Increment => old + 1,
            Atomic::Decrement if old == 0 || old > data => data,
            Atomic::Decrement => old - 1,
            Atomic::ClearAndSet => old & !data | second,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Load,
    Store,
    /// Lanes take their turns from the lowest up, and each reads the old value.
    Atomic(Atomic),
    /// A [request](crate::image) with so many operands. It finds its memory by those, and may read and write there.
    Image(u8),
}

impl Action {
    /// Whether it may do arithmetic on floats.
    pub fn reads_floats(self) -> bool {
        match self {
            Self::Atomic(Atomic::Combine(op)) => op.float_operands() > 0,
            Self::Atomic(atomic) => {
                matches!(atomic, Atomic::FloatCompareExchange | Atomic::AddHalves | Atomic::AddBrainFloats)
            }
            Self::Load | Self::Store => false,
            Self::Image(_) => true,
        }
    }

    /// All but images, and the atomics that combine by an [`Op`].
    pub const FIXED: [Self; 13] = [
        Self::Load,
        Self::Store,
        Self::Atomic(Atomic::Exchange),
        Self::Atomic(Atomic::CompareExchange),
        Self::Atomic(Atomic::ReverseSub),
        Self::Atomic(Atomic::SaturatingSub),
        Self::Atomic(Atomic::Increment),
        Self::Atomic(Atomic::Decrement),
        Self::Atomic(Atomic::ClearAndSet),
        Self::Atomic(Atomic::FloatCompareExchange),
        Self::Atomic(Atomic::Wrap),
        Self::Atomic(Atomic::AddHalves),
        Self::Atomic(Atomic::AddBrainFloats),
    ];
}

/// The wave's addresses fall into rows of `lanes` lanes, and within a row they are `stride` bytes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rows {
    pub lanes: u8,
    pub stride: i32,
    /// Each row is as far from the next, so all lie between the first and the last.
    pub has_pitch: bool,
}

impl Rows {
    /// Up to this stride, moving all of a row's memory as vectors beats moving each lane's by itself.
    pub const DENSE_STRIDE: u64 = 16;
}

/// Each lane of a mask touches `count` adjacent elements at `base + index * scale`. Other lanes read anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    pub action: Action,
    /// Of an element: 1, 2, 4 or 8 bytes. The short ones are read with zeros above them.
    pub size: u8,
    pub count: u8,
    /// Another thread may change the memory at any time.
    pub coherent: bool,
    pub scale: u32,
    /// How a 32-bit index widens.
    pub signed: bool,
    pub rows: Option<Rows>,
    pub pc: u32,
}

/// The operands of an [`Access`], in their order.
pub struct AccessArgs<'a, T> {
    pub mask: T,
    pub base: T,
    pub index: T,
    pub data: &'a [T],
    /// With [`Rows`]: whether the addresses really are so, then the address of each row's first lane.
    pub rows: &'a [T],
}

impl Access {
    pub fn new(space: Space, action: Action, size: u8, count: u8, pc: u32) -> Self {
        Self { space, action, size, count, coherent: false, scale: 1, signed: false, rows: None, pc }
    }

    #[inline]
    pub fn element_type(&self) -> Type {
        if self.size == 8 { Type::I64 } else { Type::I32 }
    }

    /// How much each lane touches.
    #[inline]
    pub fn bytes(&self) -> u64 {
        u64::from(self.size) * u64::from(self.count)
    }

    /// Whether a lane has several elements that must move as one, if they are aligned. On hardware no other thread sees
    /// a part of such an access, and scans rely on that to publish a value together with its flag.
    #[inline]
    pub fn is_indivisible_group(&self) -> bool {
        self.count > 1 && matches!(self.bytes(), 2 | 4 | 8 | 16) && matches!(self.space, Space::Global | Space::Flat)
    }

    /// Whether lanes so far apart touch whole elements of one dense array, in rising order and each its own.
    pub fn fills_in(&self, stride: i64) -> bool {
        let bytes = self.bytes() as i64;
        let size = i64::from(self.size);
        stride == bytes || (bytes..=Rows::DENSE_STRIDE as i64).contains(&stride) && stride % size == 0
    }

    pub fn may_be_private(&self, header: &Header) -> bool {
        self.space == Space::Private || self.space == Space::Flat && header.private_bytes > 0
    }

    pub fn data_operands(&self) -> usize {
        match self.action {
            Action::Load => 0,
            Action::Store => self.count.into(),
            Action::Atomic(atomic) => atomic.operands(),
            Action::Image(operands) => operands.into(),
        }
    }

    pub fn split<'a, T: Copy>(&self, args: &'a [T]) -> AccessArgs<'a, T> {
        let (data, rows) = args[3..].split_at(self.data_operands());
        AccessArgs { mask: args[0], base: args[1], index: args[2], data, rows }
    }

    #[inline]
    pub fn address(&self, base: u64, index: u64, index_type: Type) -> u64 {
        let index = if self.signed { index_type.signed(index) as u64 } else { index };
        base.wrapping_add(index.wrapping_mul(self.scale.into()))
    }
}
