//! How faithful each opcode's meaning is, found by lifting it.

use crate::mode::Mode;
use crate::operands::Context;
use crate::{Kernel, Lifter, Shape, blocks};
use rukh_ir::{Builder, Source};
use rukh_isa::{Machine, Opcode, decode, example, opcodes};
use rukh_object::{Code, Descriptor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fidelity {
    /// As the manual defines it.
    Exact,
    /// The manual leaves the last bits open, or rukh departs from it as the errata say.
    Approximate,
    Unsupported,
}

/// Parts of the names of what only graphics, ray tracing and trap handlers use, and of what is meant not to run.
const NOT_FOR_KERNELS: [&str; 10] = [
    "_bvh",
    "_gs_reg",
    "ordered",
    "screen_partition",
    "s_wait_event",
    "s_rfe",
    "endpgm_saved",
    "s_code_end",
    "v_illegal",
    "s_setkill",
];

/// Every opcode that a compute kernel can use.
pub fn survey(machine: Machine) -> Vec<(&'static Opcode, Fidelity)> {
    let lifter = Lifter::bare(machine, &[], Shape::default());
    let fidelity = |opcode| {
        let b = Builder::new(lifter.header());
        let instruction = decode(machine, &example::encode(machine, opcode, &[], 0)).ok()?;
        let cx = Context::new(&b, &lifter.kernel, &instruction, 0, Mode(0));
        blocks::meaning(&cx, false).map(|_| if cx.is_approximate() { Fidelity::Approximate } else { Fidelity::Exact })
    };
    let for_kernels =
        opcodes(machine).into_iter().filter(|opcode| !NOT_FOR_KERNELS.iter().any(|part| opcode.name.contains(part)));
    for_kernels.map(|opcode| (opcode, fidelity(opcode).unwrap_or(Fidelity::Unsupported))).collect()
}

impl Lifter {
    /// Code with no descriptor of its own, which may use every register.
    pub fn bare(machine: Machine, code: &[u8], shape: Shape) -> Self {
        let descriptor = Descriptor { vector_granules: 64, accumulator_offset: 256, ..Descriptor::default() };
        let code = Code { address: 0, bytes: code.into() };
        let callees = Default::default();
        let kernel = Kernel { name: "code".to_owned(), machine, code, callees, descriptor, argument_bytes: 0 };
        Self { kernel, shape }
    }
}
