//! Runs the wave IR at once, a whole wave per step. Private to rukh.
//!
//! Each basic block is lifted and planned when a wave first reaches it, once for whole waves and once for others.
#![forbid(unsafe_code)]

mod machine;
mod plan;

use machine::Machine;
use parking_lot::RwLock;
use plan::{Ending, Plan};
use rukh_exec::{Engine, Fault, Outcome, Program, Shared, Stop, WaveState};
use rukh_ir::{Entry, Exit, Extent, Reg, Source};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A wave yields at the first backward branch after so many steps.
const STEPS_PER_TURN: u64 = 20_000;
/// The same, where it may be keeping the wave that it waits for from running.
const STEPS_WHILE_POLLING: u64 = 1000;

/// For an observed source, it tells the workgroup's [`Observer`](rukh_exec::Observer)s of every instruction.
pub struct Interpreter;

impl Engine for Interpreter {
    fn load(&self, source: Arc<dyn Source>) -> Box<dyn Program> {
        Box::new(Interpreted::new(source))
    }
}

/// As [`Interpreter`], but a wave yields after each block.
pub struct Stepper;

impl Engine for Stepper {
    fn load(&self, source: Arc<dyn Source>) -> Box<dyn Program> {
        Box::new(Interpreted { is_stepped: true, ..Interpreted::new(source) })
    }
}

/// An entry, and whether all lanes are active there.
type Key = (Entry, bool);

/// A wave's attachment: a guess at the number of the block at its pc.
#[derive(Default)]
struct NextBlock(u32);

struct Block {
    key: Key,
    plan: Plan,
    /// Guesses at the blocks that follow, which spare most look-ups their lock.
    successors: [AtomicU32; 4],
}

struct Interpreted {
    source: Arc<dyn Source>,
    is_stepped: bool,
    simd: pulp::Arch,
    blocks: boxcar::Vec<Block>,
    numbers: RwLock<FxHashMap<Key, u32>>,
    first: AtomicU32,
}

impl Interpreted {
    fn new(source: Arc<dyn Source>) -> Self {
        Self {
            source,
            is_stepped: false,
            simd: pulp::Arch::new(),
            blocks: boxcar::Vec::new(),
            numbers: RwLock::default(),
            first: AtomicU32::new(0),
        }
    }

    fn block(&self, wave: &WaveState, shared: &Shared, guesses: &[AtomicU32]) -> (u32, &Block) {
        let entry = wave.entry();
        let whole = shared.header.mask_type().all_ones();
        let key = (entry, entry != Entry::Launch && wave.scalar(Reg::Exec) & whole == whole);
        let with_block =
            |number: u32| Some((number, self.blocks.get(number as usize).filter(|block| block.key == key)?));
        if let Some(found) = guesses.iter().find_map(|guess| with_block(guess.load(Relaxed))) {
            return found;
        }
        let known = self.numbers.read().get(&key).copied();
        let number = known.unwrap_or_else(|| {
            let plan = Plan::new(&self.source.lift(entry, Extent::Block { full_wave: key.1 }));
            let add = || self.blocks.push(Block { key, plan, successors: Default::default() }) as u32;
            *self.numbers.write().entry(key).or_insert_with(add)
        });
        guesses.iter().fold(number, |newer, guess| guess.swap(newer, Relaxed));
        (number, &self.blocks[number as usize])
    }

    fn run_blocks(&self, machine: &mut Machine, wave: &mut WaveState, shared: &mut Shared) -> Outcome<Stop> {
        let start = shared.work;
        let hint = AtomicU32::new(wave.attachments.get_or_default::<NextBlock>().0);
        let guess = if wave.pc.is_none() { &self.first } else { &hint };
        let (_, mut block) = self.block(wave, shared, std::slice::from_ref(guess));
        loop {
            shared.work += block.plan.steps.len() as u64 + 1;
            machine.run(self.simd, &block.plan, wave, shared)?;
            let (exit, pc) = match block.plan.ending {
                Ending::Leave(exit, pc) => (exit, machine.uniform(pc)),
                Ending::Finish => return Ok(Stop::Finished),
                Ending::Trap(trap, pc) => return Err(Fault::trap(trap, pc, wave.index)),
            };
            let goes_back = wave.pc.replace(pc).is_some_and(|before| pc <= before);
            if exit == Exit::Jump {
                wave.jump(pc, shared);
            }
            let (number, next) = self.block(wave, shared, &block.successors);
            block = next;
            let limit = start + if shared.polled { STEPS_WHILE_POLLING } else { STEPS_PER_TURN };
            let stop = match exit {
                Exit::Barrier => Stop::Barrier,
                Exit::Jump => Stop::Jump,
                Exit::Branch if goes_back && (std::mem::take(&mut machine.has_interrupted) || shared.work >= limit) => {
                    Stop::Yield
                }
                Exit::Branch if self.is_stepped => Stop::Yield,
                Exit::Branch => continue,
            };
            *wave.attachments.get_or_default() = NextBlock(number);
            return Ok(stop);
        }
    }
}

impl Program for Interpreted {
    fn run_wave(&self, wave: &mut WaveState, shared: &mut Shared) -> Outcome<Stop> {
        thread_local!(static MACHINE: RefCell<Machine> = RefCell::default());
        MACHINE.with_borrow_mut(|machine| {
            machine.observers = std::mem::take(&mut shared.observers);
            let stop = self.run_blocks(machine, wave, shared);
            shared.observers = std::mem::take(&mut machine.observers);
            stop
        })
    }
}
