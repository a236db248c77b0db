//! Every instruction in TensorFlow's wheels decodes, and its opcode has a meaning.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a test fails by panicking, and shows its counts")]

use rukh_isa::{InstructionSet, Machine, decode};
use rukh_lift::coverage::{Fidelity, survey};
use rukh_object::CodeObject;
use rukh_testkit::{check_tool, client};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::process::Command;

/// A 64-bit ELF file for AMD's HSA. This finds those in bundles too.
const CODE_OBJECT: &[u8] = b"\x7fELF\x02\x01\x01\x40";

#[derive(Default)]
struct Seen {
    kernels: usize,
    instructions: usize,
    opcodes: BTreeSet<&'static str>,
}

fn read(object: &CodeObject, machine: Machine, seen: &mut Seen) {
    let mut code = &object.code.bytes[..];
    let mut opcodes = HashSet::new();
    while !code.is_empty() {
        // The linker fills gaps with zeros.
        if let Some(rest) = code.strip_prefix(&[0; 4]) {
            code = rest;
            continue;
        }
        let instruction = decode(machine, code).unwrap_or_else(|error| panic!("{}: {error}", object.target));
        if opcodes.insert(std::ptr::from_ref(instruction.opcode)) {
            seen.opcodes.insert(instruction.opcode.mnemonic);
        }
        code = &code[instruction.size..];
        seen.instructions += 1;
    }
    seen.kernels += object.kernels().count();
}

fn check(name: &str, processors: &[&str]) {
    let mut find = Command::new("find");
    find.arg(client(name).ancestors().nth(2).unwrap().join("lib")).args(["-path", "*/site-packages/tensorflow/*"]);
    // The copy of AMD's RCCL among the headers is never loaded.
    find.args(["-name", "*.so*", "-type", "f", "!", "-path", "*/include/*"]);
    let mut all: BTreeMap<String, (Machine, Seen)> = BTreeMap::new();
    for path in String::from_utf8(check_tool(&mut find, b"")).unwrap().lines() {
        let file = std::fs::read(path).unwrap();
        for object in memchr::memmem::find_iter(&file, CODE_OBJECT).map(|at| CodeObject::parse(&file[at..]).unwrap()) {
            let Some(first) = object.kernels().next() else { continue };
            let set = InstructionSet::of(&object.target.processor).unwrap();
            let machine = Machine { set, wave64: !object.descriptor(first).unwrap().wave32 };
            read(
                &object,
                machine,
                &mut all.entry(object.target.processor.clone()).or_insert((machine, Seen::default())).1,
            );
        }
    }
    assert_eq!(all.keys().collect::<Vec<_>>(), processors);
    for (processor, (machine, Seen { kernels, instructions, mut opcodes })) in all {
        println!("{name} {processor}: {kernels} kernels, {instructions} instructions, {} opcodes", opcodes.len());
        assert!(kernels > 5000, "{processor} has only {kernels} kernels");
        let meant = survey(machine).into_iter().filter(|(_, fidelity)| *fidelity != Fidelity::Unsupported);
        // `s_code_end` only pads.
        meant
            .map(|(opcode, _)| opcode.mnemonic)
            .chain(["s_code_end"])
            .for_each(|mnemonic| _ = opcodes.remove(mnemonic));
        assert!(opcodes.is_empty(), "these have no meaning on {processor}: {opcodes:?}");
    }
}

#[test]
#[ignore = "it decodes 800 MB of code"]
fn every_opcode_in_the_three_wheels_has_a_meaning() {
    check("tf2.2", &["gfx803", "gfx900", "gfx906", "gfx908"]);
    check("tf2.9", &["gfx1030", "gfx900", "gfx906", "gfx908", "gfx90a"]);
    check("tf2.14", &["gfx1030", "gfx1100", "gfx900", "gfx906", "gfx908", "gfx90a"]);
}
