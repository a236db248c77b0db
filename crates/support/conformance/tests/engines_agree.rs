//! Holds the JIT and a Vulkan device against the interpreter, bit for bit, on random encodings and operands of every
//! ALU opcode.

use fastrand::Rng;
use half::f16;
use libtest_mimic::{Arguments, Failed, Trial};
use rukh_conformance::{Card, Snippet, State, USUAL_MODE, engines, random_word, serve_if_helper};
use rukh_exec::Engine;
use rukh_interp::Interpreter;
use rukh_ir::{BlockId, End, Reg, Schedule, verify};
use rukh_isa::{Extension, Field, Instruction, Machine, Operand, decode, opcodes};
use rukh_testkit::encodings::random_encoding;

const STATES_PER_ENCODING: usize = 6;
const FEWEST_OPCODES: usize = 600;
const FLUSHING_MODE: u32 = 0x100;
const FIRST_ACCUMULATOR: u16 = 256;
/// These have nearly every opcode between them.
const MAIN_SETS: [&str; 3] = ["gfx803", "gfx950", "gfx1200"];

fn random_state(rng: &mut Rng, snippet: &Snippet, instruction: &Instruction, mode: u32) -> State {
    let mut state = snippet.initial_state();
    // Part of a NaN could not be told from a wrong result.
    let cuts_floats = instruction.extension == Some(Extension::Sdwa) && is_float(instruction);
    let allowed = if cuts_floats { 0x3b3b_3b3b } else { u32::MAX };
    state.registers.iter_mut().for_each(|word| *word = random_word(rng) & allowed);
    let is_full = rng.bool();
    state.words(Reg::Exec).fill_with(|| if is_full { u32::MAX } else { rng.u32(..) });
    state.words(Reg::Scalar(Operand::M0))[0] = rng.u32(..300);
    state.words(Reg::Scc)[0] = rng.u32(..2);
    state.words(Reg::Mode)[0] = mode;
    state
}

fn is_float(instruction: &Instruction) -> bool {
    ["f16", "f32", "f64"].iter().any(|format| instruction.opcode.name.contains(format))
}

fn float_results(instruction: &Instruction) -> Vec<Reg> {
    let vectors = |first: u16, count: u8| (first..).take(count.into()).map(Reg::Vector).collect();
    let name = instruction.opcode.name;
    let result = instruction.operand(Field::Dst).or(instruction.operand(Field::Sdst));
    match result.filter(|_| is_float(instruction) && !name.contains("cmp")) {
        Some(Operand::Vector { first, count }) => vectors(first, count),
        Some(Operand::Accumulator { first, count }) => vectors(FIRST_ACCUMULATOR + first, count),
        Some(Operand::Scalar { first, count: 1 }) if first < Operand::VCC => vec![Reg::Scalar(first)],
        _ => Vec::new(),
    }
}

/// NaNs made by arithmetic count as equal.
fn unify_nans(state: &mut State, instruction: &Instruction) {
    instruction.partner.iter().for_each(|partner| unify_nans(state, partner));
    let registers = float_results(instruction);
    let name = instruction.opcode.name;
    let may_give_singles = name.contains("f32") && !name.ends_with("_f16_f32");
    let lanes = registers.first().map_or(0, |&register| state.words(register).len());
    for lane in 0..lanes {
        let mut words: Vec<_> = registers.iter().map(|&register| state.words(register)[lane]).collect();
        for pair in words.chunks_exact_mut(2).filter(|_| name.contains("f64")) {
            if f64::from_bits(u64::from(pair[1]) << 32 | u64::from(pair[0])).is_nan() {
                pair.fill(u32::MAX);
            }
        }
        for (&register, word) in registers.iter().zip(words) {
            let half = |shift: u32| {
                if name.contains("f16") && f16::from_bits((word >> shift) as u16).is_nan() {
                    0xffff << shift
                } else {
                    0
                }
            };
            let single = if may_give_singles && f32::from_bits(word).is_nan() { u32::MAX } else { 0 };
            state.words(register)[lane] = word | half(0) | half(16) | single;
        }
    }
}

/// Whether the instruction has a meaning, goes on to the next, and gives the same result each time.
fn is_comparable(snippet: &Snippet, instruction: &Instruction, mode: u32) -> bool {
    let function = snippet.lift(mode);
    let is_straight = Schedule::new(&function)
        .flow
        .order
        .iter()
        .all(|&block: &BlockId| matches!(function[block].end, End::Goto(_) | End::Leave(..)));
    let writes_exit = [Field::Dst, Field::Sdst]
        .into_iter()
        .any(|field| matches!(instruction.operand(field), Some(Operand::Scalar { first: 99..=101, .. })));
    is_straight
        && !writes_exit
        && !["pc_b64", "call", "etreg", "gpr_idx", "s_movrel", "barrier", "sendmsg", "subvector"]
            .iter()
            .any(|part| instruction.opcode.name.contains(part))
}

fn compare(machine: Machine, seed: u64, engines: &[(&str, Box<dyn Engine>); 2]) -> Result<(), Failed> {
    let mut rng = Rng::with_seed(seed);
    let mut compared = 0;
    let mut differences = Vec::new();
    for opcode in
        opcodes(machine).into_iter().filter(|opcode| opcode.format.is_scalar_alu() || opcode.format.is_vector_alu())
    {
        let mode = [FLUSHING_MODE, USUAL_MODE | rng.u32(..16), USUAL_MODE, USUAL_MODE, USUAL_MODE][rng.usize(..5)];
        let usable = [2, 2, 1, 1, 0].into_iter().find_map(|wildness| {
            let bytes = random_encoding(&mut rng, machine, opcode, wildness);
            let instruction = decode(machine, &bytes).ok()?;
            let snippet = Snippet::new(machine, &bytes[..instruction.size]);
            is_comparable(&snippet, &instruction, mode).then_some((snippet, instruction))
        });
        let Some((snippet, instruction)) = usable else { continue };
        let programs = engines.each_ref().map(|(_, engine)| snippet.load(&**engine));
        compared += 1;
        differences.extend((0..STATES_PER_ENCODING).find_map(|_| {
            let start = random_state(&mut rng, &snippet, &instruction, mode);
            let mut ends = programs.each_ref().map(|program| snippet.run(&**program, start.clone()));
            ends.iter_mut().for_each(|end| unify_nans(end, &instruction));
            // A narrow wave has no use for the word after its exec mask.
            let unused = rukh_exec::register_offset(Reg::Exec, 32) + 1;
            let [a, b] = &ends;
            let at = (0..a.registers.len())
                .find(|&at| a.registers[at] != b.registers[at] && (machine.wave64 || at != unused))?;
            Some(format!(
                "{instruction} in mode {mode:#x}: word {at} is {:#x} interpreted, {:#x} compiled",
                a.registers[at], b.registers[at]
            ))
        }));
    }
    assert!(compared > FEWEST_OPCODES, "only {compared} opcodes were compared");
    if differences.is_empty() { Ok(()) } else { Err(differences.join("\n").into()) }
}

/// Neither engine may be given IR that breaks the rules, whatever the fields of an instruction hold.
fn wild_encodings_lift_soundly() -> Result<(), Failed> {
    let mut rng = Rng::with_seed(3);
    let mut broken = Vec::new();
    for machine in Machine::all() {
        for opcode in opcodes(machine) {
            let bytes = random_encoding(&mut rng, machine, opcode, 4);
            let Ok(instruction) = decode(machine, &bytes) else { continue };
            let lifted = Snippet::new(machine, &bytes[..instruction.size]).lift(rng.u32(..));
            broken.extend(
                verify(&rukh_opt::promote(&lifted)).err().map(|rule| format!("{machine}: {instruction}: {rule}")),
            );
        }
    }
    if broken.is_empty() { Ok(()) } else { Err(broken.join("\n").into()) }
}

fn is_main(machine: Machine) -> bool {
    MAIN_SETS.contains(&&*machine.to_string())
}

fn main() {
    serve_if_helper();
    let trials = (0..).zip(Machine::all()).map(|(seed, machine)| {
        Trial::test(machine.to_string(), move || {
            compare(machine, seed, &engines(if seed % 2 == 0 { 256 } else { 512 }))
        })
        .with_ignored_flag(!is_main(machine))
    });
    // Lavapipe takes up to half an hour to compile one set.
    let on_card = (100..).zip(Machine::all()).filter(|&(_, machine)| is_main(machine)).map(|(seed, machine)| {
        let compare = move || {
            let card = Card::default();
            compare(machine, seed, &[("interp", Box::new(Interpreter)), ("vulkan", Box::new(card.clone()))])?;
            assert!(card.taken() > FEWEST_OPCODES, "the device has taken only {} opcodes", card.taken());
            Ok(())
        };
        Trial::test(format!("vulkan {machine}"), compare).with_ignored_flag(true)
    });
    let trials = trials.chain(on_card).chain([Trial::test("wild encodings lift soundly", wild_encodings_lift_soundly)]);
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}
