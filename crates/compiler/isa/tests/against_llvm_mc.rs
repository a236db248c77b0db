//! Holds the decoder against LLVM: the text that rukh gives an encoding must assemble to that encoding.

use rukh_isa::{Generation, Machine, decode, opcodes};
use rukh_testkit::encodings::random_encoding;
use rukh_testkit::llvm_mc::LlvmMc;
use std::collections::BTreeSet;

const VARIANTS: usize = 24;

/// Encodings that LLVM itself makes, each with LLVM's text. Only those have one right answer.
fn stable_encodings(machine: Machine) -> Vec<(String, Vec<u8>)> {
    let llvm = LlvmMc(machine);
    let mut rng = fastrand::Rng::with_seed(7);
    let mut encodings = Vec::new();
    for opcode in opcodes(machine) {
        encodings.extend((0..VARIANTS).map(|n| random_encoding(&mut rng, machine, opcode, n as u32 % 4)));
    }
    // A scaled product is two encodings in a row.
    for scales in opcodes(machine).into_iter().filter(|opcode| opcode.name.contains("ld_scale")) {
        for product in opcodes(machine).into_iter().filter(|opcode| opcode.name.ends_with("f8f6f4")) {
            for _ in 0..8 * VARIANTS {
                let [first, mut second] = [scales, product].map(|opcode| random_encoding(&mut rng, machine, opcode, 1));
                // LLVM wants an `abid` of 1 here.
                second[1] = second[1] & 0x87 | 8;
                encodings.push([&first[..8], &second[..8]].concat());
            }
        }
    }
    // LLVM cannot disassemble gfx7. Its texts for two relatives are tried, and for the other opcodes rukh proposes
    // some.
    if machine.set.generation() == Generation::Gfx7 {
        let relatives =
            Machine::all().filter(|other| other.wave64 && ["gfx803", "gfx1010"].contains(&other.set.name()));
        let theirs = relatives.flat_map(stable_encodings).map(|(text, _)| text).filter(|text| !text.contains("sdwa"));
        let ours = encodings.iter().filter_map(|bytes| Some(decode(machine, bytes).ok()?.to_string()));
        let texts: Vec<_> = theirs.chain(ours).collect();
        return llvm.assemble_and_print_each(&texts).into_iter().flatten().collect();
    }
    let texts: Vec<_> = llvm.disassemble_each(&encodings).into_iter().map(Option::unwrap_or_default).collect();
    let again = llvm.assemble_each(&texts).into_iter().zip(&encodings);
    let again = again.map(|(again, first)| again.filter(|again| first.starts_with(again)));
    texts.into_iter().zip(again).filter_map(|(text, bytes)| Some((text, bytes?))).collect()
}

fn check(machine: Machine) -> Vec<String> {
    let llvm = LlvmMc(machine);
    let stable = stable_encodings(machine);
    let mut unseen: BTreeSet<_> = opcodes(machine).iter().map(|opcode| opcode.mnemonic).collect();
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
            complaints.push(format!("{machine}: `{ours}` should be `{theirs}`"));
        }
    }
    complaints.extend(unseen.iter().map(|name| format!("{machine}: no encoding of {name} was compared")));
    complaints
}

#[test]
fn every_opcode_decodes_as_llvm_has_it() {
    let complaints: Vec<_> = Machine::all().flat_map(check).collect();
    assert!(complaints.is_empty(), "{} differences:\n{}", complaints.len(), complaints.join("\n"));
}

#[test]
fn random_bytes_decode_or_fail_within_their_length() {
    let mut rng = fastrand::Rng::with_seed(1);
    for machine in Machine::all() {
        for _ in 0..20_000 {
            let bytes: Vec<u8> = (0..rng.usize(..=16)).map(|_| rng.u8(..)).collect();
            if let Ok(instruction) = decode(machine, &bytes) {
                assert!(instruction.size <= bytes.len(), "{instruction} is longer than {bytes:?}");
                assert!(instruction.to_string().contains(instruction.opcode.name) || instruction.partner.is_some());
            }
        }
    }
}
