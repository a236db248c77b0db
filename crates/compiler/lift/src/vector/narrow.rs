//! Conversions to and from bf16 and the floats of 8, 6 and 4 bits: packed, scaled, and with stochastic rounding.

use super::element::{BRAIN, Element, HALF};
use super::float;
use crate::name::{F32, U16, U32};
use crate::operands::modifiers;
use crate::operands::{Context, SOURCES};
use rukh_ir::Term;
use rukh_isa::{Extension, Field, Format};

/// The step of the generator behind `v_prng_b32`.
pub(super) fn next_random(state: Term<'_>) -> Term<'_> {
    state << 1 ^ state.sar(31) & 197
}

/// Two to the power that a scale of 8 bits stands for.
pub(super) fn scaled<'b>(x: Term<'b>, scale: Term<'b>, divides: bool) -> Term<'b> {
    let exponent = if divides { scale.like(127) - scale } else { scale - 127 };
    scale.equals(255).select(x.like(f64::NAN), float::scale(super::rounding::Rounding::Nearest, x, exponent))
}

/// `manners` are the parts of the name before the two types, such as `scalef32`, `sr` and `pk32`.
pub(super) fn lift<'b>(cx: &Context<'_, 'b>, manners: &str, to: &str, from: &str) -> Option<()> {
    let to = Element::parse(cx, to, 0)?;
    let from = Element::parse(cx, from, 0)?;
    let count = match manners.rsplit('_').next()? {
        "pk" => 2,
        "pk32" | "2xpk16" => 32,
        _ => 1,
    };
    let mut sources = (0..3).filter(|&source| cx.has(SOURCES[source])).collect::<Vec<_>>();
    let scale = manners
        .starts_with("scalef32")
        .then(|| sources.pop())
        .flatten()
        .map(|at| cx.operand(SOURCES[at], F32) >> 23 & 255);
    let mut random = manners.contains("sr").then(|| sources.pop()).flatten().map(|at| cx.operand(SOURCES[at], U32));
    if random.is_some() {
        cx.approximates();
    }

    let words: Vec<_> = sources.iter().map(|&source| source_words(cx, source, from, count)).collect();
    let convert = |at: usize| {
        // With two sources, the elements come from each in turn.
        let mut value = from.value(from.pick(&words[at % words.len()], at / words.len()));
        value = scale.map_or(value, |scale| scaled(value, scale, to.bits() < from.bits()));
        let Element::Small(format) = to else { return value };
        let dither = random.inspect(|&state| random = Some(next_random(state)));
        format.encode(value, dither, cx.mode().saturates_halves())
    };
    let result = to.pack(&(0..count).map(convert).collect::<Vec<_>>());
    let selects = cx.instruction.field(Field::OpSel);
    match count as u32 * to.bits() {
        8 => cx.set_bits(32, cx.inserted(Field::Dst, result[0], u64::from(selects >> 2) * 8, 8)),
        16 => cx.set_bits(16, result[0]),
        _ => cx.set_words(Field::Dst, result),
    }
    Some(())
}

fn source_words<'b>(cx: &Context<'_, 'b>, source: usize, from: Element, count: usize) -> Vec<Term<'b>> {
    let field = SOURCES[source];
    let instruction = cx.instruction;
    if cx.width(field) > 1 {
        return (0..cx.width(field)).map(|at| cx.word(field, at)).collect();
    }
    let selects = instruction.field(Field::OpSel) & 3;
    let [absolute, negate] = [Field::Abs, Field::Neg].map(|field| instruction.source_flag(field, source));
    vec![match (from, count as u32 * from.bits()) {
        (Element::Plain(number), _) => cx.source(source, number),
        (Element::Small(HALF | BRAIN), bits) => {
            let word = if cx.is_constant(field) {
                from.constant(cx, field)
            } else {
                cx.source_bits(source, if bits == 16 { U16 } else { U32 })
            };
            modifiers::with_sign(word, U16, absolute, negate)
        }
        (_, 16) => cx.source_bits(source, U16),
        _ if instruction.extension == Some(Extension::Sdwa) => cx.source_bits(source, U32),
        // gfx12 numbers the bytes with the two bits in the other order.
        _ if instruction.opcode.format == Format::Vop3 && !instruction.machine.set.is_cdna3() => {
            cx.moved_source(source, U32) >> u64::from(8 * (selects.reverse_bits() >> 30))
        }
        _ => cx.moved_source(source, U32) >> u64::from(8 * selects),
    }]
}
