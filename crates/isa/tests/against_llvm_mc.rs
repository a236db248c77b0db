//! Holds the decoder against LLVM: the text that rukh gives an encoding must assemble to that encoding.

use rukh_isa::{Generation, InstructionSet, Machine, decode, opcodes};
use rukh_testkit::encodings::random_encoding;
use rukh_testkit::llvm_mc::LlvmMc;
use std::collections::BTreeSet;

const VARIANTS: usize = 24;

fn machines() -> impl Iterator<Item = Machine> {
    let both = InstructionSet::all().flat_map(|set| [true, false].map(|wave64| Machine { set, wave64 }));
    both.filter(|machine| machine.wave64 || machine.set.generation() == Generation::Gfx10)
}

fn check(machine: Machine) -> Vec<String> {
    let llvm = LlvmMc { processor: machine.set.name(), wave64: machine.wave64 };
    let mut rng = fastrand::Rng::with_seed(7);
    let mut encodings = Vec::new();
    for opcode in opcodes(machine.set) {
        encodings.extend((0..VARIANTS).map(|n| random_encoding(&mut rng, machine, opcode, n as u32 % 4)));
    }

    // Only encodings that LLVM itself takes there and back have one right text.
    let texts: Vec<_> = llvm.disassemble_each(&encodings).into_iter().map(Option::unwrap_or_default).collect();
    let again = llvm.assemble_each(&texts).into_iter().zip(&encodings);
    let again = again.map(|(again, first)| again.filter(|again| first.starts_with(again)));
    let stable: Vec<_> = texts.iter().zip(again).filter_map(|(text, bytes)| Some((text, bytes?))).collect();

    let mut unseen: BTreeSet<_> = opcodes(machine.set).iter().map(|opcode| opcode.mnemonic).collect();
    let text_of = |bytes: &[u8]| match decode(machine, bytes) {
        Ok(instruction) if instruction.size != bytes.len() => format!("a size of {}", instruction.size),
        Ok(instruction) => {
            unseen.remove(instruction.opcode.mnemonic);
            instruction.to_string()
        }
        Err(error) => error.to_string(),
    };
    let ours: Vec<_> = stable.iter().map(|(_, bytes)| &bytes[..]).map(text_of).collect();
    let mut complaints = Vec::new();
    for (((theirs, bytes), ours), assembled) in stable.iter().zip(&ours).zip(llvm.assemble_each(&ours)) {
        if assembled.as_ref() != Some(bytes) {
            complaints.push(format!("{}: `{ours}` should be `{theirs}`", machine.set.name()));
        }
    }
    complaints.extend(unseen.iter().map(|name| format!("{}: no encoding of {name} was compared", machine.set.name())));
    complaints
}

#[test]
fn every_opcode_decodes_as_llvm_has_it() {
    let complaints: Vec<_> = machines().flat_map(check).collect();
    assert!(complaints.is_empty(), "{} differences:\n{}", complaints.len(), complaints.join("\n"));
}

#[test]
fn random_bytes_decode_or_fail_within_their_length() {
    let mut rng = fastrand::Rng::with_seed(1);
    for machine in machines() {
        for _ in 0..20_000 {
            let bytes: Vec<u8> = (0..rng.usize(..=12)).map(|_| rng.u8(..)).collect();
            if let Ok(instruction) = decode(machine, &bytes) {
                assert!(instruction.size <= bytes.len(), "{instruction} is longer than {bytes:?}");
                assert!(instruction.to_string().starts_with(instruction.opcode.name));
            }
        }
    }
}
