//! Writes a region as LLVM's textual IR, in the spelling that versions 15 to 22 all accept.
//!
//! A barrier or a yield returns from the function, and a later call switches to the point after it. `storage` decides
//! where the values that live across such a point are kept.

mod access;
mod atomics;
mod avx512;
mod control;
mod emulation;
mod fours;
mod gather;
mod indexed;
mod lane_loop;
mod late;
mod local;
mod ops;
mod pattern;
mod permute;
mod prefix;
mod product;
mod rows;
mod run;
mod serial;
mod shape;
mod slices;
mod storage;
mod values;
mod walk;
mod waves;
mod writer;

use rukh_ir::{BlockId, Function, Loops, Schedule, Value};
use rustc_hash::FxHashMap;
use storage::Storage;
use writer::{Operand, Writer};

/// The vector instructions that code is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Simd {
    Avx2,
    Avx512,
    /// For tests on a CPU without AVX-512: code is written as for that, and compiled for AVX2.
    EmulatedAvx512,
}

/// For work on the JIT: if it is set, a CPU without AVX-512 emulates it.
const EMULATE_AVX512: &str = "_RUKH_EMULATE_AVX512";

impl Simd {
    /// The widest that this CPU has within a limit, or why it has none that will do.
    pub fn of_host(most_bits: usize) -> Result<Self, &'static str> {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
            }
            if has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "movbe") {
                return Ok(if most_bits >= 512 && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") {
                    Self::Avx512
                } else if most_bits >= 512 && std::env::var_os(EMULATE_AVX512).is_some() {
                    Self::EmulatedAvx512
                } else {
                    Self::Avx2
                });
            }
        }
        let _ = most_bits;
        Err("the JIT needs an x86-64 CPU with AVX2 and FMA")
    }

    fn bits(self) -> u32 {
        if self == Self::Avx512 { 512 } else { 256 }
    }

    /// How many words a register holds.
    fn words(self) -> u32 {
        self.bits() / 32
    }

    /// If two waves run as one, how many words of each lane can stay in registers from one round of a loop to the next.
    pub fn paired_words(self) -> u32 {
        if self == Self::Avx2 { 0 } else { 10 }
    }

    /// LLVM's name for it.
    pub fn cpu(self) -> &'static str {
        if self == Self::Avx512 { "x86-64-v4" } else { "x86-64-v3" }
    }
}

/// The module for an optimised function that runs so many waves as one.
pub fn llvm_text(function: &Function, waves: u32, simd: Simd) -> String {
    if simd == Simd::EmulatedAvx512 {
        return emulation::on_avx2(&llvm_text(function, waves, Simd::Avx512));
    }
    let schedule = Schedule::new(function);
    let storage = Storage::new(function, &schedule);
    let (at_hand, defined) = Default::default();
    let out = Writer::new(function.header.lanes);
    let mut emitter = Emitter {
        function,
        schedule: &schedule,
        storage: &storage,
        simd,
        out,
        at_hand,
        defined,
        comes_from_memory: shape::data_dependence(function),
        is_same_in_rows: shape::sameness_in_rows(function),
        sites: 0,
        site_of: FxHashMap::default(),
        stack_bytes: 0,
        late: Vec::new(),
        loops: Loops::new(function, &schedule.flow),
        copies_taken: 0,
        copy_bytes: 0,
        points: Vec::new(),
    };
    schedule.flow.order.iter().for_each(|&block| emitter.block(block));
    emitter.module(waves)
}

struct Emitter<'f> {
    function: &'f Function,
    schedule: &'f Schedule,
    storage: &'f Storage,
    simd: Simd,
    out: Writer,
    /// The values that were computed or fetched on the way to here, within the current block.
    at_hand: FxHashMap<Value, Operand>,
    /// The values that need no storage.
    defined: FxHashMap<Value, Operand>,
    comes_from_memory: Vec<bool>,
    is_same_in_rows: Vec<bool>,
    sites: u32,
    site_of: FxHashMap<Value, u32>,
    /// The most room that a product, or a loop over lanes or slices, takes for its vectors.
    stack_bytes: usize,
    late: Vec<late::Late>,
    loops: Loops,
    /// The room for the copies of those loads: what is taken now, and the most that ever is.
    copies_taken: usize,
    copy_bytes: usize,
    /// Each point at which a wave can resume, with its label and its pc.
    points: Vec<(u32, String, u32)>,
}

fn label(block: BlockId) -> String {
    block.to_string()
}
