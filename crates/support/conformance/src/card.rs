//! Runs a wave on a Vulkan device, as an engine would.
//!
//! A shader has no registers that the host could set. So it gets a buffer with the wave's registers, LDS and private
//! memory, reads those at its start, and writes them back where control leaves it.

use rukh_exec::{
    Accelerator, Engine, Offer, Outcome, Program, Scope, Setback, Shared, Stop, WaveState, register_offset,
};
use rukh_interp::Interpreter;
use rukh_ir::{Access, Action, End, Entry, Extent, Flow, Function, Kind, Place, Reg, Source, Space, Term, Type};
use rukh_opt::{Pipeline, rebuild};
use rukh_vulkan::Vulkan;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

static VULKAN: LazyLock<Vulkan> = LazyLock::new(|| {
    Vulkan::open(None).expect("a Vulkan device; Debian's mesa-vulkan-drivers has one that needs no GPU")
});

/// What the device refuses is interpreted, and so is a loop that is too long for its driver.
#[derive(Clone, Default)]
pub struct Card {
    /// How many programs the device has taken.
    taken: Arc<AtomicUsize>,
}

struct OnCard {
    card: Card,
    source: Arc<dyn Source>,
    kernel: OnceLock<Option<rukh_exec::Accelerated>>,
    interpreted: Box<dyn Program>,
}

/// Where each thing starts in the buffer, in words. The registers come first.
struct Places {
    lds: usize,
    private: usize,
    /// The pc at which control has left, plus 1.
    exit: usize,
}

impl Card {
    pub fn taken(&self) -> usize {
        self.taken.load(Relaxed)
    }
}

impl Engine for Card {
    fn load(&self, source: Arc<dyn Source>) -> Box<dyn Program> {
        let interpreted = Interpreter.load(source.clone());
        Box::new(OnCard { card: self.clone(), source, kernel: OnceLock::new(), interpreted })
    }
}

impl Places {
    fn of(source: &dyn Source) -> Self {
        let header = source.header();
        let lds = register_offset(Reg::Vector(header.vector_registers), header.lanes);
        let private = lds + header.lds_bytes.unwrap_or(0) as usize / 4;
        Self { lds, private, exit: private + (header.private_bytes / 4 * header.lanes) as usize }
    }
}

fn store<'b>(space: Space, place: [Term<'b>; 3], data: Term<'b>) {
    let size = if data.ty() == Type::I64 { 8 } else { 4 };
    let data = if data.ty() == Type::Bool { data.to_word() } else { data };
    data.builder().access(Access::new(space, Action::Store, size, 1, 0), &[&place[..], &[data]].concat());
}

/// The buffer's address follows the launch's data.
fn with_buffer(function: &Function, places: &Places) -> Function {
    let header = function.header;
    let flow = &Flow::new(function);
    let uses = |space| {
        let may_use = |access: Access| access.space == space || access.space == Space::Flat;
        function.values().any(|value| matches!(function[value].kind, Kind::Access(access) if may_use(access)))
    };
    rebuild(function, |rebuild| {
        let b = rebuild.builder;
        let buffer = b.push(Kind::Argument(header.launch_bytes), Type::I64, &[]);
        let at = |word: usize, lane| [b.all_lanes(), buffer, (b.word(word as u32) + lane).widen(false) << 2];
        let load = |space, size, operands: &[_]| b.access(Access::new(space, Action::Load, size, 1, 0), operands)[0];
        let of_register = |reg| {
            let lane = if matches!(reg, Reg::Vector(_)) { b.lane_id() } else { b.word(0) };
            at(register_offset(reg, header.lanes), lane)
        };
        // Each row of local memory, with its place in the buffer.
        let mut rows = Vec::new();
        let row_starts = |words: usize, space| (0..if uses(space) { words } else { 0 }).step_by(header.lanes as usize);
        for word in row_starts(places.private - places.lds, Space::Lds) {
            let own = [b.all_lanes(), b.word(0), (b.lane_id() + word as u64) << 2];
            rows.push((Space::Lds, own, at(places.lds + word, b.lane_id())));
        }
        for word in row_starts(places.exit - places.private, Space::Private) {
            let own = [b.all_lanes(), b.word(0), b.word(word as u32 / header.lanes * 4)];
            rows.push((Space::Private, own, at(places.private + word, b.lane_id())));
        }

        rows.iter().for_each(|&(space, own, outside)| store(space, own, load(Space::Global, 4, &outside)));
        rebuild.run(flow, |rebuild, value| match function[value].kind {
            Kind::Read(reg) => {
                let ty = header.register_type(reg);
                let bits = load(Space::Global, if ty == Type::I64 { 8 } else { 4 }, &of_register(reg));
                Some(if ty == Type::Bool { bits.is_nonzero() } else { bits })
            }
            Kind::Write(reg) => {
                store(Space::Global, of_register(reg), rebuild.args(value)[0]);
                Some(b.word(0))
            }
            _ => None,
        });
        for &block in &flow.order {
            b.switch_to(block);
            if let End::Leave(_, pc) = function[block].end {
                store(Space::Global, at(places.exit, b.word(0)), rebuild.get(pc).resize(Type::I32) + 1);
                b.replace_end(block, End::Finish);
            }
            if function[block].end.successors().is_empty() {
                rows.iter().for_each(|&(space, own, outside)| store(Space::Global, outside, load(space, 4, &own)));
            }
        }
    })
}

impl OnCard {
    fn compile(&self, mode: u32) -> Option<rukh_exec::Accelerated> {
        let lifted = self.source.lift(Entry::At(Place { pc: 0, mode }), Extent::ForCard { inlines: false });
        let function = Pipeline { skipped: VULKAN.skipped_passes(), ..Pipeline::default() }.optimize(&lifted);
        let kernel = VULKAN.compile("snippet", &with_buffer(&function, &Places::of(&*self.source))).ok()?;
        self.card.taken.fetch_add(1, Relaxed);
        Some(kernel)
    }
}

impl Program for OnCard {
    /// Every run of a program must start in the same mode.
    fn run_wave(&self, wave: &mut WaveState, shared: &mut Shared) -> Outcome<Stop> {
        let header = shared.header;
        let mode = wave.registers[register_offset(Reg::Mode, header.lanes)];
        let Some(kernel) = self.kernel.get_or_init(|| self.compile(mode)).as_ref().filter(|_| wave.pc == Some(0))
        else {
            return self.interpreted.run_wave(wave, shared);
        };
        let places = Places::of(&*self.source);
        let lds = &mut shared.lds[..4 * (places.private - places.lds)];
        let private = &mut shared.private[..4 * (places.exit - places.private)];
        let mut bytes = [bytemuck::cast_slice(&wave.registers), &*lds, private, &[0; 4]].concat();
        let space = shared.view.space();
        let buffer = space.allocate_for_runtime(bytes.len() as u64).expect("memory for the wave");
        let start = buffer.record.start;
        let buffer = rukh_memory::Bytes::within(buffer, start, bytes.len()).expect("an allocation holds itself");
        buffer.write(0, &bytes);

        let mut data = vec![0; header.launch_bytes as usize / 8];
        data.push(start);
        let block = [header.lanes, 1, 1];
        let offer = Offer { kernel, data, data_address: 0, code_base: 0, threads: block, block };
        let outcome = VULKAN.run(&Scope { space, reach: 1, is_halted: &|| false }, &[offer]);
        buffer.read(0, &mut bytes);
        space.free(start, |_| true);
        match outcome {
            Ok(_) => {}
            Err((_, Setback::Fault(_, fault))) => return Err(fault.into()),
            Err((_, Setback::Lost(cause))) if cause.contains("long loop") => {
                return self.interpreted.run_wave(wave, shared);
            }
            Err((_, setback)) => panic!("the device has failed: {setback:?}"),
        }

        bytemuck::cast_slice_mut(&mut wave.registers).copy_from_slice(&bytes[..4 * places.lds]);
        lds.copy_from_slice(&bytes[4 * places.lds..4 * places.private]);
        private.copy_from_slice(&bytes[4 * places.private..4 * places.exit]);
        let exit = bytemuck::pod_read_unaligned::<u32>(&bytes[4 * places.exit..]).checked_sub(1);
        let Some(pc) = exit else { return Ok(Stop::Finished) };
        wave.jump(pc.into(), shared);
        Ok(Stop::Jump)
    }
}
