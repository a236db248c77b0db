//! Finds the shape of each access: a uniform base with a narrow index, and rows of evenly spaced addresses.
//!
//! **Needs** accesses as the lifter makes them, with the whole address as their index. So it runs once.
//!
//! **Sound because** `base + index * scale` is the same 64-bit sum in another order; nothing is moved across the
//! extension of a 32-bit index, where a wrap would show. `patterns` proves the rows. A plain access may also be cut
//! into smaller elements that cover the same bytes.
//!
//! **Gives up on** sums of two varying parts, indices that may need more than 32 bits, and the rows of atomics.

use crate::patterns::{LARGEST_STRIDE, Patterns};
use crate::rebuild::rebuild;
use rukh_ir::{Access, Action, Flow, Function, Kind, Op, Rows, Space, Term, Type};

pub(crate) fn analyze(function: &Function) -> Function {
    let flow = Flow::new(function);
    let is_used_whole = whole_uses(function, &flow);
    rebuild(function, |rebuild| {
        let mut patterns = Patterns::default();
        rebuild.run(&flow, |rebuild, value| {
            let Kind::Access(mut access) = function[value].kind else { return None };
            let mut args = rebuild.args(value);
            let address = args[2];
            if matches!(access.action, Action::Load | Action::Store) {
                args.extend(patterns.rows(&mut access, args[0], address).unwrap_or_default());
            }
            if let Some((base, index)) = split(&mut access, address) {
                args[1] = base;
                args[2] = index;
            }
            let is_plain_load = access.action == Action::Load && !access.coherent;
            if is_plain_load
                && access.rows.is_some()
                && access.size == 8
                && (access.count <= 2 || !address.varies() && access.count <= 4)
                && !is_used_whole[value.index()]
            {
                // Picking words from a row is one shuffle; picking pairs and then splitting them is two.
                let words = rebuild.builder.access(Access { size: 4, count: 2 * access.count, ..access }, &args);
                return Some(rebuild.set_elements(value, words.chunks(2).map(|pair| pair[0].pack(pair[1])).collect()));
            }
            if is_plain_load && let Some(size) = size_that_divides_stride(&access) {
                let parts = access.size / size;
                let short = rebuild.builder.access(Access { size, count: parts * access.count, ..access }, &args);
                let whole = short.chunks(parts.into()).map(|parts| {
                    (1..).zip(&parts[1..]).fold(parts[0], |low, (at, &part)| low | part << (8 * at * u64::from(size)))
                });
                return Some(rebuild.set_elements(value, whole.collect()));
            }
            if let (Action::Store, Some(_), false, &[first, second]) =
                (access.action, access.rows, access.coherent, access.split(&args).data)
                && let (Some(first), Some(second)) = (first.of::<2>(Op::Pack), second.of::<2>(Op::Pack))
            {
                let words = args[..3].iter().chain(&first).chain(&second).chain(&args[5..]);
                access.size = 4;
                access.count = 4;
                args = words.copied().collect();
            }
            Some(rebuild.make(value, Kind::Access(access), &args))
        });
    })
}

/// Compilers merge the loads of neighbouring bytes into one, which then lies across the elements of a dense row.
fn size_that_divides_stride(access: &Access) -> Option<u8> {
    let stride = u64::from(access.rows?.stride.unsigned_abs());
    let size = 1 << stride.trailing_zeros().min(3);
    let is_dense = access.space != Space::Lds && stride <= Rows::DENSE_STRIDE;
    (is_dense && size < access.size && access.size <= 4 && access.bytes() <= 4 * u64::from(size)).then_some(size)
}

/// For each access, whether anything uses one of its elements other than by its halves.
fn whole_uses(function: &Function, flow: &Flow) -> Vec<bool> {
    let live = flow.live_values(function);
    let mut is_used_whole = vec![false; function.values().len()];
    let users = function
        .values()
        .filter(|value| live[value.index()] && !matches!(function[*value].kind, Kind::Op(Op::Low | Op::High)));
    for &element in
        users.flat_map(|user| &function[user].args).filter(|&&arg| matches!(function[arg].kind, Kind::Extract(_)))
    {
        is_used_whole[function[element].args[0].index()] = true;
    }
    is_used_whole
}

/// Writes a 64-bit address as `base + index * scale` with a 32-bit index.
fn split<'b>(access: &mut Access, address: Term<'b>) -> Option<(Term<'b>, Term<'b>)> {
    let mut base = address.like(0);
    let mut rest = address;
    let mut scale = 1u64;
    if address.ty() != Type::I64 || !address.varies() {
        return None;
    }
    let (index, signed) = loop {
        if let Some([a, b]) = rest.of(Op::Add) {
            let (uniform, varying) = if a.varies() { (b, a) } else { (a, b) };
            base = base + (!uniform.varies()).then_some(uniform)? * scale;
            rest = varying;
        } else if let Some((inner, count)) = rest.with_constant(Op::Shl) {
            rest = inner;
            scale = scale.checked_mul(1 << count)?;
        } else if let Some((inner, factor)) = rest.with_constant(Op::Mul) {
            rest = inner;
            scale = scale.checked_mul(factor)?;
        } else if let Some([index]) = rest.of(Op::SignExtend) {
            break (index, true);
        } else {
            break ((rest.bounds().max >> 32 == 0).then(|| rest.low())?, false);
        }
    };
    access.scale = (scale <= LARGEST_STRIDE as u64).then_some(scale as u32)?;
    access.signed = signed;
    Some((base, index))
}
