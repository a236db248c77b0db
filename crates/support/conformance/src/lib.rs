//! Runs a few instructions on one wave, in any engine. For rukh's tests only.

mod card;
mod random;

pub use card::Card;
pub use random::random_word;
use rukh_exec::{CodeMap, CodeRange, Engine, Fault, Program, Progress, Workgroup, register_offset};
use rukh_interp::Interpreter;
use rukh_ir::{Entry, Extent, Function, Place, Reg, Source};
use rukh_isa::{Field, Machine, Opcode, example};
use rukh_jit::{Jit, Policy, Tools};
use rukh_lift::{Lifter, Shape};
use rukh_memory::{AddressSpace, Budget, MemoryKind, View};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// Denormals kept, IEEE on, and a clamped NaN becomes 0: what compilers ask for from gfx9 on.
pub const USUAL_MODE: u32 = 0x3f0;
/// This pair holds the address of [`State::memory`].
pub const MEMORY_REGISTER: u16 = 96;
/// This pair leads past the code.
const EXIT_REGISTER: u16 = 100;
const MEMORY_WORDS: usize = 1024;
const LDS_BYTES: u32 = 1024;
const PRIVATE_BYTES: u32 = 64;

/// Must come first in `main`: the JIT starts this same executable as LLVM's helper.
pub fn serve_if_helper() {
    if std::env::args().nth(1).is_some_and(|argument| argument.contains("/libLLVM")) {
        std::process::exit(rukh_llvm::serve().is_err().into());
    }
}

struct NoFallback;

impl Engine for NoFallback {
    fn load(&self, _: Arc<dyn Source>) -> Box<dyn Program> {
        Box::new(Self)
    }
}

impl Program for NoFallback {
    fn run_wave(&self, _: &mut rukh_exec::WaveState, _: &mut rukh_exec::Shared) -> rukh_exec::Outcome<rukh_exec::Stop> {
        panic!("the JIT did not compile the code");
    }
}

/// The interpreter, and a JIT that fails rather than interpret.
pub fn engines(vector_bits: usize) -> [(&'static str, Box<dyn Engine>); 2] {
    let helper = std::env::current_exe().expect("the test's own path");
    let tools = Tools { simd: rukh_jit::Simd::of_host(vector_bits), helper, cache: None };
    [("interp", Box::new(Interpreter)), ("jit", Box::new(Jit::new(Box::new(NoFallback), Policy::Always, tools)))]
}

#[derive(Clone)]
pub struct State {
    pub lanes: u32,
    pub registers: Vec<u32>,
    /// One page of global memory.
    pub memory: Vec<u32>,
    pub lds: Vec<u32>,
    /// The first word of every lane, then the second, and so on.
    pub private: Vec<u32>,
    pub fault: Option<Fault>,
}

impl State {
    /// A register's words: one for each lane of a vector register.
    pub fn words(&mut self, reg: Reg) -> &mut [u32] {
        let count = match reg {
            Reg::Vector(_) => self.lanes,
            Reg::Exec => self.lanes / 32,
            _ => 1,
        };
        &mut self.registers[register_offset(reg, self.lanes)..][..count as usize]
    }
}

pub struct Snippet {
    lifter: Arc<Lifter>,
    end: u64,
    space: Arc<AddressSpace>,
    /// Where [`State::memory`] lies while the code runs.
    pub memory: u64,
}

impl Snippet {
    /// The code is followed by a jump, since only that makes compiled code write its registers back.
    pub fn new(machine: Machine, code: &[u8]) -> Self {
        let encode = |name, changes: &[_]| {
            let opcode = Opcode::find(machine, name).expect("every set has it");
            example::encode(machine, opcode, changes, 0)[..4].to_vec()
        };
        let bytes =
            [code, &encode("s_setpc_b64", &[(Field::Src0, EXIT_REGISTER.into())]), &encode("s_endpgm", &[])].concat();
        let shape = Shape {
            block: Some([machine.lanes(), 1, 1]),
            hidden_grid: None,
            lds_bytes: Some(LDS_BYTES),
            private_bytes: PRIVATE_BYTES,
            exact_bounds: false,
            is_observed: false,
        };
        let space = Arc::new(AddressSpace::default());
        let memory = space
            .allocate(4 * MEMORY_WORDS as u64, MemoryKind::Pinned, 0, 0, &Budget::new(u64::MAX))
            .expect("a page")
            .record
            .start;
        Self { lifter: Arc::new(Lifter::bare(machine, &bytes, shape)), end: code.len() as u64 + 4, space, memory }
    }

    /// All lanes active, and zeros elsewhere.
    pub fn initial_state(&self) -> State {
        let header = self.lifter.header();
        let registers = vec![0; register_offset(Reg::Vector(header.vector_registers), header.lanes)];
        let [lds, private] = [LDS_BYTES, PRIVATE_BYTES * header.lanes].map(|bytes| vec![0; bytes as usize / 4]);
        let mut state =
            State { lanes: header.lanes, registers, memory: vec![0; MEMORY_WORDS], lds, private, fault: None };
        state.words(Reg::Exec).fill(u32::MAX);
        state.words(Reg::Mode)[0] = USUAL_MODE;
        state
    }

    pub fn lift(&self, mode: u32) -> Function {
        self.lifter.lift(Entry::At(Place { pc: 0, mode }), Extent::Region)
    }

    pub fn optimized(&self, mode: u32) -> Function {
        rukh_opt::optimize(&self.lift(mode), None)
    }

    pub fn load(&self, engine: &dyn Engine) -> Box<dyn Program> {
        engine.load(self.lifter.clone())
    }

    /// Sets the registers that hold addresses.
    pub fn prepare(&self, state: &mut State) {
        for (first, value) in [(MEMORY_REGISTER, self.memory), (EXIT_REGISTER, self.end)] {
            state.words(Reg::Scalar(first))[0] = value as u32;
            state.words(Reg::Scalar(first + 1))[0] = (value >> 32) as u32;
        }
    }

    pub fn run(&self, program: &dyn Program, mut state: State) -> State {
        self.prepare(&mut state);
        let launch_words = self.lifter.header().launch_bytes / 8;
        let view = || View::new(self.space.clone(), 1, (0..launch_words).map(|_| AtomicU64::new(0)).collect());
        let mut own_view = view();
        let addresses = (self.memory..).step_by(4);
        let page = own_view.span(self.memory, rukh_memory::Intent::Write).expect("the page is mapped");
        addresses.clone().zip(&state.memory).for_each(|(address, &word)| _ = page.write(address, 4, word.into()));

        let code = CodeMap::new(CodeRange { base: 0, pcs: self.lifter.kernel.code.addresses() }, None);
        let mut group = Workgroup::new(self.lifter.header(), view(), code, LDS_BYTES, None);
        for (bytes, words) in [(&mut group.shared.lds, &state.lds), (&mut group.shared.private, &state.private)] {
            bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        }
        group.start([0; 3], [state.lanes, 1, 1]);
        group.waves[0].registers = state.registers;
        group.waves[0].pc = Some(0);
        let fault = std::iter::repeat_with(|| program.run(&mut group))
            .find(|outcome| *outcome != Ok(Progress::Paused))
            .and_then(Result::err);

        let memory = addresses.take(MEMORY_WORDS).filter_map(|address| Some(page.read(address, 4)? as u32)).collect();
        let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        State {
            lds: words(&group.shared.lds),
            private: words(&group.shared.private),
            registers: std::mem::take(&mut group.waves[0].registers),
            memory,
            fault: fault.map(|fault| *fault),
            ..state
        }
    }
}
