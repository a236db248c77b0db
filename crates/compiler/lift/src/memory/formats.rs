//! Formatted buffers, whose elements are converted on their way. The format may be known only at run time.

use super::buffer::Buffer;
use super::transfer::Transfer;
use crate::operands::Context;
use crate::vector::integer::extract_bits;
use crate::vector::rounding::Rounding;
use rukh_ir::{Action, Op, Term};
use rukh_isa::{DataFormat, Field, Format, Generation};

/// The kinds of number. The next after each of these is its signed twin, but for `FLOAT`.
const NORMALIZED: u64 = 0;
const SCALED: u64 = 2;
const INTEGER: u64 = 4;
const FLOAT: u64 = 7;

struct ElementFormat<'b> {
    widths: [Term<'b>; 4],
    kind: Term<'b>,
}

impl<'b> ElementFormat<'b> {
    fn new(cx: &Context<'_, 'b>, flags: Term<'b>) -> Self {
        let code = match cx.generation() {
            _ if cx.instruction.opcode.format == Format::Mtbuf => cx.b.word(cx.instruction.field(Field::DataFormat)),
            Generation::Gfx10 => flags >> 12 & 127,
            Generation::Gfx11 | Generation::Gfx12 => flags >> 12 & 63,
            _ => flags >> 15 & 15 | flags >> 8 & 0x70,
        };
        let mut widths = code.like(0);
        let mut kind = code >> 4;
        for DataFormat { number, widths: its_widths, kinds, first_unified } in DataFormat::all(cx.generation()) {
            let its_widths = cx.b.word(u32::from_le_bytes(its_widths));
            if cx.generation() < Generation::Gfx10 {
                widths = (code & 15).equals(u64::from(number)).select(its_widths, widths);
                continue;
            }
            let in_order = (0..8).rev().filter(|kind| kinds >> kind & 1 != 0).fold(0, |all, kind| all << 4 | kind);
            let position = code - u64::from(first_unified);
            let is_this = position.lt_u(u64::from(kinds.count_ones()));
            widths = is_this.select(its_widths, widths);
            kind = is_this.select(cx.b.word(in_order) >> (position << 2) & 15, kind);
        }
        Self { widths: [0, 8, 16, 24].map(|shift| widths >> shift & 255), kind }
    }

    fn first_bit(&self, component: usize) -> Term<'b> {
        self.widths[..component].iter().fold(self.kind.like(0), |sum, &width| sum + width)
    }

    fn is(&self, kind: u64) -> Term<'b> {
        (self.kind | 1).equals(kind | 1)
    }

    fn is_signed(&self) -> Term<'b> {
        (self.kind & 1).is_nonzero() & !self.is(FLOAT)
    }

    /// The greatest integer that a component holds.
    fn greatest(&self, width: Term<'b>) -> Term<'b> {
        width.like(u64::MAX) >> (width.like(32) - width + self.is_signed().to_word())
    }

    /// A float of fewer than 16 bits is a half without its sign and its last bits.
    fn lacking_bits(width: Term<'b>) -> Term<'b> {
        (width.like(15) - width).max_s(0)
    }

    fn decode(&self, word: Term<'b>, first: Term<'b>, width: Term<'b>) -> Term<'b> {
        let [unsigned, signed] = [false, true].map(|signed| extract_bits(word, first, width, signed));
        let integer = self.is_signed().select(signed, unsigned);
        let as_float = |integer: Term<'b>| {
            self.is_signed().select(integer.unary(Op::SignedToF32), integer.unary(Op::UnsignedToF32))
        };
        let normalized = as_float(integer).fdiv(as_float(self.greatest(width))).fmax(-1.0);
        let float = width.equals(32).select(unsigned, (unsigned << Self::lacking_bits(width)).unary(Op::F16ToF32));
        self.is(NORMALIZED)
            .select(normalized, self.is(SCALED).select(as_float(integer), self.is(INTEGER).select(integer, float)))
    }

    fn encode(&self, value: Term<'b>, width: Term<'b>) -> Term<'b> {
        let greatest = self.greatest(width);
        let wide = value.unary(Op::F32ToF64);
        let least = self.is_signed().select(!greatest + self.is(NORMALIZED).to_word(), 0);
        let number =
            self.is(NORMALIZED).select(wide.fmul(greatest.unary(Op::UnsignedToF64)).unary(Op::RoundEven), wide);
        let converted = number.unary(Op::FloatToSigned).max_s(least).min_s(greatest);
        let integer = self.is_signed().select(value.max_s(least).min_s(greatest), value.min_u(greatest));
        let half =
            Rounding::TowardsZero.narrow(width.lt_u(16).select(value.flt(0.0).select(value.like(0), value), value));
        let float = width.equals(32).select(value, half >> Self::lacking_bits(width));
        extract_bits(
            self.is(FLOAT).select(float, self.is(INTEGER).select(integer, converted)),
            value.like(0),
            width,
            false,
        )
    }
}

pub(super) fn lift<'b>(cx: &Context<'_, 'b>, buffer: &Buffer<'_, '_, 'b>) -> Option<()> {
    let layout = ElementFormat::new(cx, buffer.flags);
    let count = cx.name.rsplit('_').next()?.len();
    let size = layout.first_bit(4) >> 3;
    let is_d16 = cx.name.contains("d16");
    // The pieces that an element may have, each with whether this one does.
    let words = (0..4).map(|at| (4, 4 * at, !size.lt_u(4 * at + 4)));
    let pieces = [(1, 0, size.equals(1)), (2, 0, size.equals(2))].into_iter().chain(words);
    let run = |action, (bytes, at, exists): (u8, u64, Term<'b>), data: &[Term<'b>]| {
        buffer.run(Transfer { action, bytes, ..Transfer::WORD }, at, size, exists.select(cx.exec(), 0), data)
    };
    // The register of a component and its first bit there. gfx8 gives each half a register of its own.
    let place = |component: usize| match is_d16 && cx.generation() != Generation::Gfx8 {
        true => (component as u16 / 2, if component % 2 == 1 || cx.name.contains("_hi") { 16 } else { 0 }),
        false => (component as u16, 0),
    };
    let mut element = [cx.b.word(0); 4];

    if cx.name.starts_with("store") {
        cx.approximates();
        // On gfx12 the first component stands in for those that the instruction lacks.
        let lacking = if cx.generation() == Generation::Gfx12 { 4 - count } else { 0 };
        for (component, (register, shift)) in (0..count).chain(std::iter::repeat_n(0, lacking)).map(place).enumerate() {
            let mut value = cx.word(Field::Data0, register) >> shift;
            let first = layout.first_bit(component);
            if is_d16 {
                let integer = layout.is_signed().select(value.keep_low(16, true), value & 0xffff);
                value = layout.is(INTEGER).select(integer, value.unary(Op::F16ToF32));
            }
            let bits = layout.encode(value, layout.widths[component]) << first;
            (0..).zip(&mut element).for_each(|(at, word)| *word = *word | (first >> 5).equals(at).select(bits, 0));
        }
        pieces.for_each(|piece| drop(run(Action::Store, piece, &[element[piece.1 as usize / 4]])));
        return Some(());
    }

    for piece @ (_, at, exists) in pieces {
        element[at as usize / 4] = exists.select(run(Action::Load, piece, &[])[0], element[at as usize / 4]);
    }
    let among = |values: &[Term<'b>], which: Term<'b>| {
        (0..).zip(values).fold(which.like(0), |others, (at, &value)| which.equals(at).select(value, others))
    };
    let zero = size.like(0);
    let one = layout.is(INTEGER).select(size.like(1), 1.0);
    let [x, y, z, w] = [0, 1, 2, 3].map(|component| {
        let first = layout.first_bit(component);
        let width = layout.widths[component];
        let missing = if component == 3 { size.is_nonzero().select(one, 0) } else { zero };
        width.equals(0).select(missing, layout.decode(among(&element, first >> 5), first, width))
    });
    for (component, (register, shift)) in (0..count as u64).zip((0..count).map(place)) {
        let is_typed = cx.instruction.opcode.format == Format::Mtbuf;
        let mut value = among(
            &[zero, one, zero, zero, x, y, z, w],
            if is_typed { size.like(4 + component) } else { buffer.flags >> (3 * component) & 7 },
        );
        if is_d16 {
            let half = layout.is(INTEGER).select(value & 0xffff, Rounding::TowardsZero.narrow(value));
            let kept = if cx.generation() == Generation::Gfx8 { 0 } else { !(0xffff << shift) };
            value = cx.word(Field::Data0, register) & kept | half << shift;
        }
        cx.set_word(Field::Data0, register, value);
    }
    Some(())
}
