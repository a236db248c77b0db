//! MIOpen's numbers for the algorithms, which are the same in all directions.

use rukh_dnn::conv::Algorithm;
use rukh_ffi::enumeration;
use std::ffi::c_int;

enumeration! {
    /// `miopenConvAlgorithm_t`. `None` is one that rukh does not have.
    pub RawAlgorithm: Option<Algorithm> {
        0 => Some(Algorithm::Gemm),
        1 => Some(Algorithm::Direct),
        2 => None,
        3 => Some(Algorithm::Winograd),
        4 => None,
        5 => Some(Algorithm::ImplicitGemm),
    }
}

pub fn number(algorithm: Algorithm) -> c_int {
    RawAlgorithm::of(Some(algorithm)).expect("each algorithm has a number").0
}

/// No solution has the id 0.
pub fn solution_id(algorithm: Algorithm) -> u64 {
    number(algorithm) as u64 + 1
}

pub fn algorithm_of(solution: u64) -> Option<Algorithm> {
    Algorithm::ALL.into_iter().find(|&algorithm| solution_id(algorithm) == solution)
}

/// For a guess at a time.
pub fn milliseconds(cycles: f64) -> f32 {
    const CYCLES_PER_MILLISECOND: f64 = 3e6;
    (cycles / CYCLES_PER_MILLISECOND) as f32
}
