//! Rules that know of the launch's data.

use crate::{Access, Action, Builder, Input, Kind, LaunchWord, Op, Space, Term, Type};
use smallvec::SmallVec;

fn known_word(builder: &Builder, offset: u32) -> Option<LaunchWord> {
    builder.function().header.launch_words.iter().flatten().find(|word| word.0 == offset).map(|word| word.1)
}

/// What a load reads, if it lies in the launch's data and so cannot fault.
pub(crate) fn read_arguments<'b>(access: &Access, args: &[Term<'b>]) -> Option<SmallVec<[Term<'b>; 4]>> {
    let builder = args[0].builder();
    let is_plain =
        access.action == Action::Load && !access.coherent && matches!(access.space, Space::Global | Space::Flat);
    let (pointer, offset) = args[2].with_constant(Op::Add).unwrap_or((args[2], 0));
    let is_launch_data = pointer.kind() == Kind::Input(Input::LaunchData) && args[1].constant() == Some(0);
    (is_plain && is_launch_data && access.scale == 1).then_some(())?;
    let fits = offset.checked_add(access.bytes())? <= builder.header().launch_bytes.into();
    let size = u32::from(access.size);
    let element = |offset: u32| match size {
        4.. => builder.pure(Kind::Argument(offset), access.element_type(), &[]),
        _ => (builder.pure(Kind::Argument(offset & !3), Type::I32, &[]) >> u64::from(offset % 4 * 8))
            .keep_low(8 * size, false),
    };
    (fits && (size >= 4 || offset % access.bytes() == 0))
        .then(|| (0..access.count.into()).map(|at: u32| element(offset as u32 + at * size)).collect())
}

pub(super) fn argument(builder: &Builder, offset: u32, ty: Type) -> Option<Term<'_>> {
    let word = |offset| builder.pure(Kind::Argument(offset), Type::I32, &[]);
    match (ty, known_word(builder, offset)) {
        (Type::I64, known) => known.or(known_word(builder, offset + 4)).map(|_| word(offset).pack(word(offset + 4))),
        (_, Some(LaunchWord::Is(bits))) => Some(builder.word(bits)),
        _ => None,
    }
}

/// Device libraries ask for a workgroup's size in ways that allow for a short one at the grid's edge.
pub(super) fn size_of_group<'b>(op: Op, args: &[Term<'b>]) -> Option<Term<'b>> {
    let (&[a, b], Op::LtU | Op::MinU) = (args, op) else { return None };
    let fact = |term: Term<'b>| match term.kind() {
        Kind::Argument(offset) if term.ty() == Type::I32 => known_word(a.builder(), offset),
        _ => None,
    };
    let group = |axis| a.builder().input(Input::GroupId(axis));
    if let (Op::LtU, Some(LaunchWord::Groups(axis))) = (op, fact(b)) {
        return (a == group(axis)).then(|| a.builder().constant(Type::Bool, 1));
    }
    let [all, before] = a.of(Op::Sub)?;
    let LaunchWord::Threads(axis, size) = fact(all)? else { return None };
    (b.constant() == Some(size.into()) && before == group(axis) * b)
        .then(|| if op == Op::MinU { b } else { a.builder().constant(Type::Bool, 0) })
}
