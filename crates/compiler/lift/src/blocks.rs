//! Walks the code from an entry, and joins its instructions into blocks.

use crate::control::{self, Next};
use crate::inlining::{Inliner, InstanceId};
use crate::mode::Mode;
use crate::operands::Context;
use crate::{Kernel, Lifter, memory, prologue, scalar, vector};
use rukh_ir::{BlockId, Builder, End, Entry, Exit, Extent, Forecast, Function, Header};
use rukh_ir::{Kind, Place, Reg, Source, Trap, Type};
use rukh_isa::{Format, Instruction};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) fn lift(lifter: &Lifter, entry: Entry, extent: Extent) -> Function {
    let b = Builder::new(Header { is_for_card: matches!(extent, Extent::ForCard { .. }), ..lifter.header() });
    let kernel = &lifter.kernel;
    let start = kernel.place_of(entry);
    if extent == (Extent::Block { full_wave: true }) {
        b.write(Reg::Exec, b.all_lanes());
    }
    if entry == Entry::Launch {
        prologue::emit(&b, lifter);
    }
    match extent {
        Extent::Block { .. } => leave(&b, straight_run(&b, kernel, start, &FxHashSet::default())),
        Extent::Region | Extent::Inlined => region(&b, kernel, start, extent == Extent::Inlined),
        Extent::ForCard { inlines } => region(&b, kernel, start, inlines),
    }
    b.finish()
}

/// One instruction, as a block of its own.
pub(crate) fn lift_one(lifter: &Lifter, mut place: Place, full_wave: bool) -> Function {
    let b = Builder::new(lifter.header());
    if full_wave {
        b.write(Reg::Exec, b.all_lanes());
    }
    let next = one_instruction(&b, &lifter.kernel, &mut place);
    leave(&b, (next, place));
    b.finish()
}

pub(crate) fn lift_prologue(lifter: &Lifter) -> Function {
    let b = Builder::new(lifter.header());
    prologue::emit(&b, lifter);
    leave(&b, (Next::On, lifter.kernel.place_of(Entry::Launch)));
    b.finish()
}

fn leave<'b>(b: &'b Builder, (next, after): (Next<'b>, Place)) {
    let at = |pc| b.constant(Type::I64, pc);
    b.end(match next {
        Next::On => End::Leave(Exit::Branch, at(after.pc).value()),
        Next::Branch(condition, target) => End::Leave(Exit::Branch, condition.select(at(target), after.pc).value()),
        Next::LikelyMode(..) => End::Leave(Exit::Jump, at(after.pc).value()),
        Next::Barrier => End::Leave(Exit::Barrier, at(after.pc).value()),
        Next::Jump(target) => End::Leave(Exit::Jump, target.value()),
        Next::End(end) => end,
    });
}

fn region(b: &Builder, kernel: &Kernel, start: Place, inlines: bool) {
    let mut inliner = Inliner::new(kernel, start.pc, inlines, b.header().is_for_card);
    let mut blocks = Blocks { b, known: FxHashMap::default(), pending: Vec::new(), way: Way::default() };
    inliner.follow(b, &mut blocks.way.forecast);
    b.end(End::Goto(blocks.at(start)));
    while let Some((block, place, way)) = blocks.pending.pop() {
        b.switch_to(block);
        blocks.way = way;
        let reach = inliner.reach(blocks.way.instance);
        if !reach.holds(place.pc) {
            b.end(End::Leave(Exit::Jump, b.constant(Type::I64, place.pc).value()));
            continue;
        }
        let (next, after) = straight_run(b, kernel, place, &reach.block_starts);
        if matches!(next, Next::Branch(..) | Next::Barrier) {
            b.effect(Kind::Active, &[b.read(Reg::Exec)]);
        }
        inliner.follow(b, &mut blocks.way.forecast);
        let end = match next {
            Next::Branch(condition, pc) if pc != after.pc => match condition.constant() {
                Some(taken) => End::Goto(blocks.at(if taken != 0 { Place { pc, ..after } } else { after })),
                None => End::Branch(condition.value(), blocks.at(Place { pc, ..after }), blocks.at(after)),
            },
            Next::On | Next::Branch(..) => End::Goto(blocks.at(after)),
            // Once registers are values, the test is nearly always of a constant, and goes.
            Next::LikelyMode(holds, Mode(mode)) => {
                let otherwise = b.add_block(after.pc);
                b.end(End::Branch(holds.value(), blocks.at(Place { mode, ..after }), otherwise));
                b.switch_to(otherwise);
                End::Leave(Exit::Jump, b.constant(Type::I64, after.pc).value())
            }
            Next::Barrier => End::Barrier(blocks.add(after)),
            Next::Jump(target) => {
                match inliner.jump(kernel, blocks.way.instance, target, after.pc, &blocks.way.forecast) {
                    Some((instance, pc)) => {
                        inliner.follow(b, &mut blocks.way.forecast);
                        blocks.way.instance = instance;
                        End::Goto(blocks.at(Place { pc, ..after }))
                    }
                    None => End::Leave(Exit::Jump, target.value()),
                }
            }
            Next::End(end) => end,
        };
        b.end(end);
    }
}

/// What is known on the first way that leads to a block.
#[derive(Clone, Default)]
struct Way {
    instance: InstanceId,
    forecast: Forecast,
}

struct Blocks<'b> {
    b: &'b Builder,
    known: FxHashMap<(InstanceId, Place), BlockId>,
    pending: Vec<(BlockId, Place, Way)>,
    /// That of the block that is being lifted.
    way: Way,
}

impl Blocks<'_> {
    fn add(&mut self, place: Place) -> BlockId {
        let block = self.b.add_block(place.pc);
        self.pending.push((block, place, self.way.clone()));
        block
    }

    fn at(&mut self, place: Place) -> BlockId {
        let key = (self.way.instance, place);
        let block = self.known.get(&key).copied().unwrap_or_else(|| self.add(place));
        self.known.insert(key, block);
        block
    }
}

/// Lifts up to a change of control or one of `stops`, and gives the place after the last instruction.
fn straight_run<'b>(b: &'b Builder, kernel: &Kernel, mut place: Place, stops: &FxHashSet<u64>) -> (Next<'b>, Place) {
    loop {
        match one_instruction(b, kernel, &mut place) {
            Next::On if !stops.contains(&place.pc) => {}
            next => return (next, place),
        }
    }
}

fn one_instruction<'b>(b: &'b Builder, kernel: &Kernel, place: &mut Place) -> Next<'b> {
    let is_under_way = !place.pc.is_multiple_of(4);
    place.pc &= !3;
    let pc = u32::try_from(place.pc).unwrap_or(u32::MAX);
    let unsupported = Next::End(End::Trap(Trap::Unsupported, pc));
    let Ok(instruction) = kernel.decode(place.pc) else { return unsupported };
    b.effect(Kind::Marker(pc), &[]);
    if b.header().is_observed && orders_accesses(&instruction) {
        b.effect(Kind::Notice(pc), &[b.read(Reg::Exec)]);
    }
    let cx = Context::new(b, kernel, &instruction, pc, Mode(place.mode));
    let next = meaning(&cx, is_under_way);
    *place = Place { pc: place.pc + instruction.size as u64, mode: cx.mode().0 };
    next.unwrap_or(unsupported)
}

fn orders_accesses(instruction: &Instruction) -> bool {
    let name = instruction.opcode.name;
    let meets_others = ["s_barrier", "s_endpgm"].iter().any(|start| name.starts_with(start));
    meets_others || instruction.waits_for_stores() || instruction.invalidates_cache()
}

/// `None` if the instruction has none.
pub(crate) fn meaning<'b>(cx: &Context<'_, 'b>, is_under_way: bool) -> Option<Next<'b>> {
    let on = |done: Option<()>| done.map(|()| Next::On);
    let next = match cx.instruction.opcode.format {
        format if format.is_scalar_alu() => control::lift(cx).or_else(|| on(scalar::lift(cx))),
        format if format.is_vector_alu() => on(vector::lift(cx)),
        Format::Ds if cx.name.starts_with("gws") => memory::wave_sync::lift(cx, is_under_way),
        _ => on(memory::lift(cx)),
    };
    next.filter(|_| !cx.is_refused())
}
