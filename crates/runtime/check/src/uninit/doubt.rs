//! The bits of a value that come from memory which was never written, and how each operation passes them on.

use rukh_ir::{Op, Type, eval};

/// The read that a doubt goes back to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origin {
    pub address: u64,
    pub pc: u32,
    /// The number of its list of calls.
    pub calls: u32,
    pub thread: u16,
    pub is_lds: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Doubt {
    /// With none, the rest means nothing.
    pub bits: u64,
    /// It has been through arithmetic, and is no longer a copy of some bytes.
    pub is_computed: bool,
    pub origin: Origin,
}

impl Doubt {
    pub fn is_any(&self) -> bool {
        self.bits != 0
    }

    /// The bits of both, with the origin of the one that matters more.
    pub fn or(self, other: Self) -> Self {
        let keeps_own = self.is_any() && (self.is_computed || !other.is_any() || !other.is_computed);
        Self { bits: self.bits | other.bits, ..if keeps_own { self } else { other } }
    }

    pub fn moved(self, bits: u64) -> Self {
        Self { bits, ..self }
    }

    /// Of a result that this doubt decides in these bits, if there is any doubt.
    pub fn deciding(self, bits: u64) -> Self {
        Self { bits: if self.is_any() { bits } else { 0 }, is_computed: true, ..self }
    }
}

/// One lane's value.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cell {
    pub bits: u64,
    pub doubt: Doubt,
}

impl Cell {
    pub fn sure(bits: u64) -> Self {
        Self { bits, doubt: Doubt::default() }
    }

    /// The least and the most that it may be, once `bias` has turned its sign over.
    fn range(self, bias: u64) -> [u64; 2] {
        [(self.bits ^ bias) & !self.doubt.bits, (self.bits ^ bias) | self.doubt.bits]
    }
}

/// `ty` is the width that the operation works in.
pub(super) fn apply(op: Op, ty: Type, operands @ [a, b, c]: [Cell; 3]) -> Cell {
    let bits = eval(op, ty, [a.bits, b.bits, c.bits]);
    let is_sure = operands.iter().all(|operand| !operand.doubt.is_any());
    Cell { bits, doubt: if is_sure { Doubt::default() } else { doubt(op, ty, operands) } }
}

fn doubt(op: Op, ty: Type, [a, b, c]: [Cell; 3]) -> Doubt {
    let x = a.doubt.bits;
    let y = b.doubt.bits;
    let any = a.doubt.or(b.doubt).or(c.doubt);
    let all = op.signature(ty).1.all_ones();
    let bitwise = |bits: u64, is_computed: bool| Doubt { bits, is_computed: is_computed || any.is_computed, ..any };
    match op {
        Op::Select if x == 0 => [c, b][usize::from(a.bits != 0)].doubt,
        Op::Select => a.doubt.deciding(b.bits ^ c.bits | y | c.doubt.bits),
        Op::Pack => any.moved(x | y << 32),
        Op::Low | Op::High | Op::ZeroExtend | Op::SignExtend => any.moved(eval(op, ty, [x, 0, 0])),
        Op::Shl | Op::ShrU | Op::ShrS if y == 0 => bitwise(eval(op, ty, [x, b.bits, 0]), b.bits % 8 != 0),
        Op::And => bitwise(x & (y | b.bits) | y & a.bits, x & y != 0),
        Op::Or => bitwise(x & (y | !b.bits) | y & !a.bits, x & y != 0),
        Op::Xor => bitwise(x | y, x & (y | b.bits) | y & a.bits != 0),
        // Carries are left out, or a doubt about one field of a word would spread to those above it.
        Op::Add | Op::Sub | Op::AddWithCarry | Op::SubWithBorrow => any.deciding(any.bits),
        Op::Mul if a.bits | x == 0 || b.bits | y == 0 => Doubt::default(),
        Op::Mul => any.deciding(all & u64::MAX << any.bits.trailing_zeros()),
        Op::Eq => any.deciding(((a.bits ^ b.bits) & !any.bits == 0).into()),
        Op::LtU | Op::LtS => {
            let bias = if op == Op::LtS { ty.sign_bit() } else { 0 };
            let [a_least, a_most] = a.range(bias);
            let [b_least, b_most] = b.range(bias);
            any.deciding(((a_most < b_least) != (a_least < b_most)).into())
        }
        Op::F16ToF32 => any.moved(x & 0xffff).deciding(all),
        Op::F32ToF16 => any.deciding(0xffff),
        _ => any.deciding(all),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each operation on bits, against trying both values of every doubtful bit.
    #[test]
    fn a_bit_is_in_doubt_just_if_it_can_come_out_both_ways() {
        let cell = |bits: u64, doubted| Cell { bits, doubt: Doubt { bits: doubted, ..Doubt::default() } };
        // Two low bits and the sign.
        let values = || (0..8).map(|number: u64| number & 3 | number >> 2 << 31);
        let ways = |cell: Cell| values().map(move |other| cell.bits & !cell.doubt.bits | other & cell.doubt.bits);
        let cells = || values().flat_map(move |bits| values().map(move |doubted| cell(bits, doubted)));
        for op in [Op::And, Op::Or, Op::Xor, Op::Eq, Op::LtU, Op::LtS, Op::Pack] {
            for (a, b) in cells().flat_map(|a| cells().map(move |b| (a, b))) {
                let result = apply(op, Type::I32, [a, b, Cell::default()]);
                let outcomes = ways(a).flat_map(|a| ways(b).map(move |b| eval(op, Type::I32, [a, b, 0])));
                let differing = outcomes.fold(0, |all, outcome| all | outcome ^ result.bits);
                assert_eq!(result.doubt.bits, differing, "{op:?} {a:?} {b:?}");
            }
        }
    }
}
