//! Finds the 64-bit values that machine code keeps in pairs of registers.

use crate::{Op, Term, Type, Value};
use smallvec::SmallVec;

/// Longer sums are not compared.
const MOST_ADDENDS: usize = 8;

pub(super) fn simplify<'b>(op: Op, args: &[Term<'b>]) -> Option<Term<'b>> {
    match (op, args) {
        (Op::Low, &[whole]) => low(whole),
        (Op::High, &[whole]) => high(whole),
        (Op::Pack, &[low, high]) => pack(low, high),
        (Op::SignExtend, &[narrow]) => (narrow.bounds().max < 1 << 31).then(|| narrow.widen(false)),
        // Unoptimised code takes pairs apart and joins them by shifts.
        (Op::ShrU, &[whole, count]) if whole.ty() == Type::I64 && count.constant() == Some(32) => {
            Some(whole.high().widen(false))
        }
        (Op::Shl, &[whole, count]) if whole.ty() == Type::I64 && count.constant() == Some(32) => {
            Some(whole.builder().word(0).pack(whole.low()))
        }
        (Op::ShrS, &[whole, count]) => {
            // A shorter way to write a sign extension and a shift to the left.
            let [low, high] = whole.of(Op::Pack)?;
            let count = count.constant()?;
            (low.constant() == Some(0) && count <= 32).then(|| high.widen(true) << (32 - count))
        }
        _ => None,
    }
}

fn extended(whole: Term<'_>) -> Option<Term<'_>> {
    whole.of(Op::ZeroExtend).or_else(|| whole.of(Op::SignExtend)).map(|[narrow]| narrow)
}

fn low(whole: Term<'_>) -> Option<Term<'_>> {
    if let Some([low, _]) = whole.of(Op::Pack) {
        return Some(low);
    }
    // Compilers use the widening multiply-add for 32-bit work too, with rubbish in the high half.
    let product = |whole| {
        let [a, b]: [Term<'_>; 2] = Term::of(whole, Op::Mul)?;
        Some(extended(a)? * extended(b).or(b.constant().map(|_| b.low()))?)
    };
    let shifted = |whole| {
        let (a, count) = Term::with_constant(whole, Op::Shl).filter(|&(_, count)| count < 32)?;
        Some(extended(a)? << count)
    };
    let narrow = |whole| extended(whole).or_else(|| product(whole)).or_else(|| shifted(whole));
    narrow(whole).or_else(|| {
        let [a, b] = whole.of(Op::Add)?;
        Some(narrow(a)? + b.low())
    })
}

fn high(whole: Term<'_>) -> Option<Term<'_>> {
    if let Some([_, high]) = whole.of(Op::Pack) {
        Some(high)
    } else if let Some([narrow]) = whole.of(Op::SignExtend) {
        Some(narrow.sar(31))
    } else {
        (whole.bounds().max >> 32 == 0).then(|| whole.builder().word(0))
    }
}

fn pack<'b>(low: Term<'b>, high: Term<'b>) -> Option<Term<'b>> {
    if high.constant() == Some(0) {
        return Some(low.widen(false));
    }
    if high.with_constant(Op::ShrS) == Some((low, 31)) {
        return Some(low.widen(true));
    }
    if let Some(whole) = whole_of(low, high) {
        return Some(whole);
    }
    if let (Some([condition, a, b]), Some([same, c, d])) = (low.of(Op::Select), high.of(Op::Select)) {
        return (condition == same).then(|| condition.select(a.pack(c), b.pack(d)));
    }
    if let Some([c, d, carry]) = high.of(Op::AddWithCarry) {
        let [a, b] = carry.of(Op::Carry).filter(|&[a, b]| a + b == low)?;
        // The sum is the same either way, but only one pairing shows where the halves came from.
        let crossed = kinship(a, d) + kinship(b, c) > kinship(a, c) + kinship(b, d);
        return Some(if crossed { a.pack(d) + b.pack(c) } else { a.pack(c) + b.pack(d) });
    }
    if let Some([c, d, borrow]) = high.of(Op::SubWithBorrow) {
        let [a, b] = borrow.of(Op::LtU).filter(|&[a, b]| a - b == low)?;
        return Some(a.pack(c) - b.pack(d));
    }
    if let Some(product) = long_product(low, high) {
        return Some(product);
    }
    // A change to the sign of a double touches its high half only.
    [(Op::Xor, 0), (Op::Or, 0), (Op::And, 0xffff_ffff)].into_iter().find_map(|(op, neutral)| {
        let (high, bits) = high.with_constant(op)?;
        Some(whole_of(low, high)?.binary(op, bits << 32 | neutral))
    })
}

/// The product of two pairs is that of their low halves, with two crossed products added to its high half.
fn long_product<'b>(low: Term<'b>, high: Term<'b>) -> Option<Term<'b>> {
    let mut parts = SmallVec::<[_; 4]>::from_slice(&high.of::<2>(Op::Add)?);
    if let Some(at) = parts.iter().position(|part| part.of::<2>(Op::Add).is_some()) {
        let sum = parts.swap_remove(at);
        parts.extend(sum.args());
    }
    let at = parts.iter().position(|part| part.of(Op::High).is_some_and(|[whole]| whole.low() == low))?;
    let [whole] = parts.swap_remove(at).of(Op::High)?;
    let (product, addend) = whole.of(Op::Add).map_or((whole, whole.like(0)), |[product, addend]| (product, addend));
    let unsigned = |factor: Term<'b>| (factor.bounds().max >> 32 == 0).then(|| factor.low());
    let [a, b] = product.of(Op::Mul)?.map(unsigned);
    let lows = [a?, b?];
    let mut highs = [None; 2];
    for crossed in parts {
        let [x, y] = crossed.of(Op::Mul)?;
        let mut choices = [(0, x, y), (0, y, x), (1, x, y), (1, y, x)].into_iter();
        let (side, _, half) = choices.find(|&(side, other, _)| other == lows[1 - side] && highs[side].is_none())?;
        highs[side] = Some(half);
    }
    let [a, b] = [0, 1].map(|side| lows[side].pack(highs[side].unwrap_or(low.like(0))));
    Some(a * b + addend)
}

fn whole_of<'b>(low: Term<'b>, high: Term<'b>) -> Option<Term<'b>> {
    let [whole] = high.of(Op::High).or_else(|| low.of(Op::Low))?;
    // Another branch may have made the half, and then this one would get a copy.
    let is_half = |half: Term<'b>, op: Op| half.of(op) == Some([whole]) || whole.unary(op) == half;
    (is_half(high, Op::High) && (is_half(low, Op::Low) || low_addends(whole)? == low_addends(low)?)).then_some(whole)
}

/// Words whose sum is the low half of a value, in a fixed order. Passes may leave one sum grouped in two ways.
fn low_addends(value: Term<'_>) -> Option<SmallVec<[Value; MOST_ADDENDS]>> {
    let mut addends = SmallVec::new();
    let mut pending = SmallVec::<[_; MOST_ADDENDS]>::from_slice(&[value]);
    while let Some(term) = pending.pop() {
        match term.of::<2>(Op::Add) {
            _ if addends.len() + pending.len() >= MOST_ADDENDS => return None,
            Some(parts) => pending.extend(parts),
            None if term.ty() == Type::I64 => pending.push(term.low()),
            None => addends.push(term.value()),
        }
    }
    addends.sort();
    Some(addends)
}

/// How much two words look like the halves of one value.
fn kinship<'b>(low: Term<'b>, high: Term<'b>) -> u32 {
    let is_sum =
        high.of(Op::AddWithCarry).and_then(|[_, _, carry]| carry.of(Op::Carry)).is_some_and(|[a, b]| a + b == low);
    if is_sum || whole_of(low, high).is_some() || high.with_constant(Op::ShrS) == Some((low, 31)) {
        return 8;
    }
    let alike = |test: fn(Term<'b>) -> bool| u32::from(test(low) == test(high));
    2 * alike(Term::varies) + alike(|half| half.kind().is_phi()) + alike(|half| half.constant().is_some())
}
