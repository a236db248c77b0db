//! How faithful each opcode's meaning is, found by lifting it.

use crate::mode::Mode;
use crate::operands::Context;
use crate::{Kernel, Lifter, Shape, blocks};
use rukh_ir::{Builder, Source};
use rukh_isa::{InstructionSet, Machine, Opcode, decode, example, opcodes};
use rukh_object::{Code, Descriptor};
use std::fmt::Write;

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
    let lifter = Lifter::bare(machine, &[], Shape { block: None, lds_bytes: None, private_bytes: 0 });
    let fidelity = |opcode| {
        let (b, instruction) =
            (Builder::new(lifter.header()), decode(machine, &example::encode(machine, opcode, &[], 0)).ok()?);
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
        Self { kernel: Kernel { name: "code".to_owned(), machine, code, descriptor, argument_bytes: 0 }, shape }
    }
}

const KINDS: [(Fidelity, &str); 3] =
    [(Fidelity::Exact, "exact"), (Fidelity::Approximate, "approximate"), (Fidelity::Unsupported, "unsupported")];

/// What `rukh isa` prints: the counts, or the opcodes of one kind or of `all`. An empty text stands for none.
pub fn report(target: &str, list: &str) -> Result<String, String> {
    let processor = target.split(':').next().unwrap_or_default().to_ascii_lowercase();
    let sets: Vec<_> =
        InstructionSet::all().filter(|set| target.is_empty() || set.processors().contains(&&*processor)).collect();
    if sets.is_empty() {
        let known: Vec<_> = InstructionSet::all().flat_map(InstructionSet::processors).copied().collect();
        return Err(format!("there is no target {target:?}; rukh knows {}", known.join(", ")));
    }
    let mut text = String::new();
    if list.is_empty() {
        text += "set      opcodes  exact  approximate  unsupported  also for\n";
    }
    for set in sets {
        let found = survey(set.usual_machine());
        let of_kind = |kind| found.iter().filter(move |entry| entry.1 == kind).map(|entry| entry.0.mnemonic);
        if list.is_empty() {
            let [exact, approximate, unsupported] = KINDS.map(|(kind, _)| of_kind(kind).count());
            let (name, all, others) = (set.name(), found.len(), set.processors()[1..].join(" "));
            let row = format!("{name:<9}{all:>7}{exact:>7}{approximate:>13}{unsupported:>13}  {others}");
            let _ = writeln!(text, "{}", row.trim_end());
        }
        for (kind, word) in KINDS.into_iter().filter(|&(_, word)| list == word || list == "all") {
            of_kind(kind).for_each(|mnemonic| _ = writeln!(text, "{} {word} {mnemonic}", set.name()));
        }
    }
    Ok(text)
}
