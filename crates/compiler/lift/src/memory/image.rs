//! `image_` instructions. Each becomes a request to the texture unit, which reads the descriptors.

use super::transfer::{Location, Transfer};
use crate::operands::Context;
use rukh_ir::image::{ADDRESS, Level, MOST_OPERANDS, Operation, Request};
use rukh_ir::{Access, Action, Op, Space, Term, Type};
use rukh_isa::{Field, Generation};

/// The dimensions from this one on are those of images with several samples in a texel.
const FIRST_MULTISAMPLED: u32 = 6;

pub(super) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    let instruction = cx.instruction;
    let is_for_graphics = [Field::R128, Field::Tfe, Field::Lwe].into_iter().any(|it| instruction.flag(it));
    (!is_for_graphics && instruction.field(Field::Dim) < FIRST_MULTISAMPLED).then_some(())?;
    let (verb, variant) = cx.name.split_once('_').unwrap_or((cx.name, ""));
    // A kernel's threads form no quads, so there are no gradients unless it gives them.
    let level = match variant {
        "mip" | "l" | "resinfo" => Level::Given,
        "d" => Level::ByGradients,
        _ => Level::First,
    };
    // gfx9 packs short gradients in a way that depends on the descriptor.
    (!instruction.flag(Field::A16) || instruction.names_dimension() || level != Level::ByGradients).then_some(())?;
    let zeros = [cx.b.word(0); 4];
    let sampler = || [0, 1, 2, 3].map(|at| cx.word(Field::Sampler, at));
    match verb {
        "load" => deliver(cx, chosen(cx, ask(cx, Operation::Load, level, zeros))),
        "get" => deliver(cx, chosen(cx, ask(cx, Operation::Measure, level, zeros))),
        "store" => _ = ask(cx, Operation::Store, level, texel_to_store(cx)),
        "sample" => deliver(cx, chosen(cx, ask(cx, Operation::Sample, level, sampler()))),
        "gather4" => deliver(cx, ask(cx, Operation::Gather, level, sampler())),
        _ => atomic(cx, &ask(cx, Operation::Locate, level, zeros))?,
    }
    if matches!(verb, "sample" | "gather4" | "store") {
        cx.approximates();
    }
    Some(())
}

fn ask<'b>(cx: &Context<'_, 'b>, operation: Operation, level: Level, sampler_or_texel: [Term<'b>; 4]) -> Vec<Term<'b>> {
    let instruction = cx.instruction;
    let request = Request {
        operation,
        level,
        dimension: instruction.names_dimension().then(|| instruction.field(Field::Dim) as u8),
        names_layer: instruction.flag(Field::Da),
        is_unnormalized: instruction.flag(Field::Unorm),
        is_narrow: instruction.flag(Field::D16),
        component: instruction.field(Field::Dmask).trailing_zeros() as u8 % 4,
    };
    let mut operands = vec![cx.b.word(request.to_word())];
    operands.extend((0..8).map(|at| cx.word(Field::Base, at)));
    operands.extend(sampler_or_texel);
    operands.extend(address(cx, operation));
    let access = Access::new(Space::Global, Action::Image(operands.len() as u8), 4, 4, cx.pc);
    let mask = if cx.is_refused() { cx.exec().like(0) } else { cx.exec() };
    let nowhere = cx.b.constant(Type::I64, 0);
    cx.b.access(access, &[&[mask, nowhere, nowhere], &operands[..]].concat()).to_vec()
}

/// A word for each gradient and coordinate, and for any level.
fn address<'b>(cx: &Context<'_, 'b>, operation: Operation) -> Vec<Term<'b>> {
    let instruction = cx.instruction;
    let mut words: Vec<_> = instruction.address_registers().map(|register| cx.vector_register(register)).collect();
    if instruction.flag(Field::A16) {
        let are_floats = matches!(operation, Operation::Sample | Operation::Gather);
        let widen = |half: Term<'b>| if are_floats { half.unary(Op::F16ToF32) } else { half };
        let packed = words.split_off(instruction.gradient_words());
        words.extend(packed.into_iter().flat_map(|word| [word & 0xffff, word >> 16]).map(widen));
        words.truncate(MOST_OPERANDS - ADDRESS);
    }
    words
}

/// The numbers of the components that the instruction has registers for.
fn components(cx: &Context<'_, '_>) -> impl Iterator<Item = usize> {
    let mask = cx.instruction.field(Field::Dmask).max(1);
    (0..4).filter(move |component| mask >> component & 1 != 0)
}

fn chosen<'b>(cx: &Context<'_, 'b>, texel: Vec<Term<'b>>) -> Vec<Term<'b>> {
    components(cx).map(|component| texel[component]).collect()
}

/// gfx8 gives each half a register of its own.
fn components_per_register(cx: &Context<'_, '_>) -> usize {
    if cx.instruction.flag(Field::D16) && cx.generation() > Generation::Gfx8 { 2 } else { 1 }
}

fn deliver<'b>(cx: &Context<'_, 'b>, components: Vec<Term<'b>>) {
    let registers = components.chunks(components_per_register(cx));
    cx.set_words(
        Field::Data0,
        registers.filter_map(|parts| parts.iter().copied().reduce(|low, high| low | high << 16)),
    );
}

fn texel_to_store<'b>(cx: &Context<'_, 'b>) -> [Term<'b>; 4] {
    let together = components_per_register(cx);
    let given = |at: usize| cx.word(Field::Data0, (at / together) as u16) >> (16 * (at % together) as u64);
    // On gfx12 the first component stands in for those that the instruction lacks.
    let mut texel = [if cx.generation() == Generation::Gfx12 { given(0) } else { cx.b.word(0) }; 4];
    components(cx).enumerate().for_each(|(at, component)| texel[component] = given(at));
    texel
}

/// An ordinary atomic at the texel's address.
fn atomic<'b>(cx: &Context<'_, 'b>, located: &[Term<'b>]) -> Option<()> {
    let name = cx.name.replace("_uint", "_u32").replace("_int", "_i32").replace("_flt", "_f32");
    let transfer = Transfer::parse(&name)?;
    let Action::Atomic(atomic) = transfer.action else { return None };
    let bytes = 4 * components(cx).count() / atomic.operands();
    let transfer = matches!(bytes, 4 | 8).then_some(Transfer { bytes: bytes as u8, ..transfer })?;
    let is_inside = located[2].is_nonzero();
    let at = Location { space: Space::Global, address: located[0].pack(located[1]), mask: is_inside.ballot(cx.exec()) };
    let old = transfer.run(cx, at, &transfer.data(cx, Field::Data0));
    if transfer.returns(cx) {
        cx.set_words(Field::Data0, old.into_iter().map(|word| is_inside.select(word, 0)));
    }
    Some(())
}
