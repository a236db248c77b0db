//! The hardware's mode register. It is known while lifting, so no instruction tests it at run time.

use crate::name::Number;
use crate::vector::rounding::Rounding;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mode(pub u32);

impl Mode {
    /// Register indexing is on. The hardware keeps the operands that it applies to in `m0`; here they follow this bit.
    const INDEXING: u32 = 27;
    /// The bits that a program can read and write.
    pub const VISIBLE: u32 = (1 << Self::INDEXING) - 1;

    /// Singles have the first pair of bits of a field; halves and doubles share the second.
    fn of(self, first: u32, number: Number) -> u32 {
        self.0 >> (first + if number.bits == 32 { 0 } else { 2 }) & 3
    }

    pub fn rounding(self, number: Number) -> Rounding {
        [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::TowardsZero][self.of(0, number) as usize]
    }

    pub fn flushes_sources(self, number: Number) -> bool {
        self.of(4, number) & 1 == 0
    }

    pub fn flushes_results(self, number: Number) -> bool {
        self.of(4, number) & 2 == 0
    }

    pub fn clamps_nan_to_zero(self) -> bool {
        self.0 >> 8 & 1 != 0
    }

    pub fn is_ieee(self) -> bool {
        self.0 >> 9 & 1 != 0
    }

    pub fn saturates_halves(self) -> bool {
        self.0 >> 23 & 1 != 0
    }

    /// Whether `m0` is added to the register number of source 0, 1 or 2, or (3) of the result.
    pub fn indexes(self, operand: u32) -> bool {
        self.0 >> (Self::INDEXING + 1 + operand) & self.0 >> Self::INDEXING & 1 != 0
    }

    /// `None` turns indexing off.
    pub fn with_indexing(self, operands: Option<u32>) -> Self {
        Self(self.0 & Self::VISIBLE | operands.map_or(0, |operands| (operands << 1 | 1) << Self::INDEXING))
    }

    pub fn with_field(self, first: u32, width: u32, value: u32) -> Self {
        let field = Self::field(first, width);
        Self(self.0 & !field | value << first & field)
    }

    pub fn field(first: u32, width: u32) -> u32 {
        (u32::MAX >> (32 - width)) << first & Self::VISIBLE
    }
}
