//! The two levels of vector instructions, and what each is good at.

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

    pub fn bits(self) -> u32 {
        if self == Self::Avx512 { 512 } else { 256 }
    }

    /// How many words a register holds.
    pub fn words(self) -> u32 {
        self.bits() / 32
    }

    pub fn registers(self) -> u32 {
        if self == Self::Avx512 { 32 } else { 16 }
    }

    /// Then a mask is a vector of booleans at no cost, and a masked store is quick and does not tear.
    pub fn has_mask_registers(self) -> bool {
        self == Self::Avx512
    }

    /// That of AVX2 is seldom quicker than a load for each lane, and often far slower.
    pub fn has_fast_gather(self) -> bool {
        self == Self::Avx512
    }

    /// Whether one instruction picks from two whole registers. LLVM then finds good shuffles by itself.
    pub fn has_two_source_permute(self) -> bool {
        self == Self::Avx512
    }

    /// The instruction set that code is planned and written for.
    pub fn as_written(self) -> Self {
        if self == Self::EmulatedAvx512 { Self::Avx512 } else { self }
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
