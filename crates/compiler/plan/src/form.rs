//! The two forms of compiled code, and which suits a function.
//!
//! LLVM's time follows the number of machine instructions, and a CPU runs long straight code slowly too. One step on a
//! whole wave is up to 16 instructions, and an access with all its ways is hundreds. The values of a large kernel do
//! not fit the registers in any case.

use crate::Simd;
use crate::access::usable_rows;
use rukh_ir::{Function, Kind, Schedule, Value};
use std::str::FromStr;

/// With more machine instructions than about this, a function is compact: at first, and for good.
const MOST_INLINE_INSTRUCTIONS: [u32; 2] = [6_000, 24_000];
/// What an access takes for each register of lanes, with and without rows, and for each further element.
const ROWS_INSTRUCTIONS: u32 = 15;
const INDEXED_INSTRUCTIONS: u32 = 70;
const ELEMENT_INSTRUCTIONS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Values are LLVM's, and each access is written out where it stands.
    Inline,
    /// Vectors lie in memory, all arithmetic is loops over slices of the wave, and like accesses share a routine.
    Compact,
}

impl Form {
    /// The form to start with, and the one for code that has proved hot.
    pub(crate) fn choose(function: &Function, schedule: &Schedule, simd: Simd) -> [Self; 2] {
        let values = || schedule.flow.order.iter().flat_map(|&block| schedule.body(block)).copied();
        let registers = function.header.lanes / simd.words();
        let instructions: u32 = values().map(|value| registers * instructions_per_register(function, value)).sum();
        // A product takes its operands from memory and leaves its results there.
        let has_products = values().any(|value| matches!(function[value].kind, Kind::Product(_)));
        let form = |most| if has_products || instructions > most { Self::Compact } else { Self::Inline };
        MOST_INLINE_INSTRUCTIONS.map(form)
    }
}

/// Which form a plan is to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// Code that is soon ready.
    First,
    /// The quickest code.
    Best,
    Fixed(Form),
}

fn instructions_per_register(function: &Function, value: Value) -> u32 {
    let inst = &function[value];
    match inst.kind {
        Kind::Write(_) => 1,
        _ if !inst.varying => 0,
        Kind::Access(access) => {
            let first = if usable_rows(&access).is_some() { ROWS_INSTRUCTIONS } else { INDEXED_INSTRUCTIONS };
            first + ELEMENT_INSTRUCTIONS * (access.bytes().div_ceil(4) as u32 - 1)
        }
        Kind::Table(_) | Kind::Extract(_) => 0,
        _ => inst.ty.bits().div_ceil(32),
    }
}

impl FromStr for Form {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "inline" => Ok(Self::Inline),
            "compact" => Ok(Self::Compact),
            _ => Err(format!("the forms are `inline` and `compact`, not `{name}`")),
        }
    }
}
