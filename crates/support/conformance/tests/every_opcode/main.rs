//! Runs every opcode on random operands, and holds all registers and memory against a second, plain model of it.
//!
//! The model works one lane at a time with the host's arithmetic, from the manuals, and shares no code with the lifter.

mod alu;
mod convert;
mod matrix;
mod memory;
mod numbers;
mod scalar;
mod wave;

use fastrand::Rng;
use libtest_mimic::{Arguments, Failed, Trial};
use rukh_conformance::{Snippet, State, USUAL_MODE, engines, random_word, serve_if_helper};
use rukh_exec::Engine;
use rukh_ir::Reg;
use rukh_isa::{Field, Format, Instruction, Machine, Opcode, Operand, decode, example};
use rukh_lift::coverage::{Fidelity, survey};
use wave::Wave;

const LEAST_PERCENT: usize = 97;
/// The instruction after the one under test sets this register, unless that one branches.
const WITNESS: u16 = 70;

fn is_matrix(opcode: &Opcode) -> bool {
    opcode.is_mfma() || opcode.name.contains("wmma")
}

fn random_state(rng: &mut Rng, snippet: &Snippet, instruction: &Instruction) -> State {
    let mut state = snippet.initial_state();
    let used = rukh_exec::register_offset(Reg::Vector(160), state.lanes);
    state.registers[..used].fill_with(|| random_word(rng));
    // They are the engine's own, and empty between jumps.
    (0..Reg::LINKS).map(Reg::Link).chain([Reg::LINK]).for_each(|link| state.words(link)[0] = 0);
    // Random operands are too seldom equal.
    let wave = Wave::new(instruction, &state, &state);
    let twins: Vec<_> = (0..state.lanes as usize)
        .filter(|_| rng.u32(..4) == 0)
        .map(|lane| [Field::Src0, Field::Src1].map(|field| wave.places(field, lane)))
        .collect();
    for (from, to) in twins
        .iter()
        .take(if instruction.opcode.format.is_scalar_alu() { rng.usize(..4) / 3 } else { 64 })
        .flat_map(|[from, to]| from.iter().zip(to))
    {
        state.registers[*to] = state.registers[*from];
    }
    for mask in [Reg::Exec, Reg::Scalar(Operand::VCC), Reg::Scalar(Operand::VCC + 1)] {
        let all = [Some(u32::MAX), Some(u32::MAX), Some(0), None, None, None][rng.usize(..6)];
        state.words(mask).fill_with(|| all.unwrap_or_else(|| rng.u32(..)));
    }
    state.words(Reg::Scalar(Operand::M0))[0] =
        8 * rng.u32(..2) + if instruction.opcode.name.contains("_2_") { 3 << 16 } else { 0 };
    state.words(Reg::Scc)[0] = rng.u32(..2);
    state.words(Reg::Mode)[0] = USUAL_MODE;
    snippet.prepare(&mut state);
    match instruction.opcode.format {
        _ if is_matrix(instruction.opcode) => matrix::prepare(rng, instruction, &mut state),
        format if format.is_scalar_alu() || format.is_vector_alu() => {}
        _ => memory::prepare(rng, instruction, &mut state, snippet.memory),
    }
    state
}

/// `None` if the model lacks the opcode.
fn model(wave: &mut Wave<'_>, memory: u64) -> Option<()> {
    let opcode = wave.instruction.opcode;
    let mut branches = false;
    match opcode.format {
        _ if is_matrix(opcode) => matrix::model(wave),
        format if format.is_scalar_alu() => branches = scalar::model(wave)?,
        format if format.is_vector_alu() => alu::model(wave)?,
        _ => memory::model(wave, memory)?,
    }
    if !branches {
        wave.wanted.words(Reg::Scalar(WITNESS))[0] = 1;
    }
    Some(())
}

fn difference(wanted: &State, found: &State) -> Option<String> {
    let parts =
        |state: &State| [state.registers.clone(), state.memory.clone(), state.lds.clone(), state.private.clone()];
    let unused = (wanted.lanes == 32).then(|| rukh_exec::register_offset(Reg::Exec, 32) + 1);
    let mut each =
        ["registers", "memory", "LDS", "private memory"].into_iter().zip(parts(wanted).into_iter().zip(parts(found)));
    found.fault.map(|fault| format!("{fault:?}")).or(each.find_map(|(part, (wanted, found))| {
        let at =
            (0..wanted.len()).find(|&at| wanted[at] != found[at] && (part != "registers" || Some(at) != unused))?;
        Some(format!("word {at} of the {part} is {:#x}, not {:#x}", found[at], wanted[at]))
    }))
}

/// Whether the model has the opcode.
fn check(rng: &mut Rng, machine: Machine, opcode: &Opcode, engine: &dyn Engine) -> Result<bool, String> {
    let witness = Opcode::find(machine, "s_movk_i32").expect("every set has it");
    let witness = example::encode(machine, witness, &[(Field::Dst, WITNESS.into()), (Field::Immediate, 1)], 0);
    let changes = match opcode.format {
        _ if is_matrix(opcode) => matrix::changes(rng, opcode),
        Format::Sopp if opcode.name.contains("branch") => vec![(Field::Immediate, 1)],
        Format::Sopk if !opcode.name.contains("reg") => vec![(Field::Immediate, rng.u32(..1 << 16))],
        Format::Vop3 if opcode.name.contains("bitop3") => {
            [Field::Neg, Field::Abs, Field::Omod].map(|field| (field, rng.u32(..))).to_vec()
        }
        Format::Vop3p if opcode.name.contains("_iu") => vec![(Field::Neg, rng.u32(..4))],
        Format::Vop3p if opcode.name.contains("_mix") => vec![(Field::OpSelHi, 5), (Field::OpSel, 4)],
        format if format.is_scalar_alu() || format.is_vector_alu() => Vec::new(),
        _ => memory::changes(machine, opcode),
    };
    let bytes = example::encode(machine, opcode, &changes, 0x4049_4248);
    let instruction = decode(machine, &bytes).map_err(|error| format!("{}: {error}", opcode.mnemonic))?;
    let snippet = Snippet::new(machine, &[&bytes[..instruction.size], &witness[..4]].concat());
    let program = snippet.load(engine);
    for round in 0..if opcode.format.is_scalar_alu() { 24 } else { 4 } {
        let start = random_state(rng, &snippet, &instruction);
        // What the model lacks might never end.
        if round == 0 && model(&mut Wave::new(&instruction, &start, &start), snippet.memory).is_none() {
            return Ok(false);
        }
        let found = snippet.run(&*program, start.clone());
        let mut wave = Wave::new(&instruction, &start, &found);
        model(&mut wave, snippet.memory);
        difference(&wave.wanted, &found).map_or(Ok(()), |text| Err(format!("{instruction}: {text}")))?;
    }
    Ok(true)
}

/// `engines_agree` holds the JIT to the interpreter for all other opcodes.
fn check_all(machine: Machine, is_compiled: bool) -> Result<(), Failed> {
    let mut rng = Rng::with_seed(11);
    let [(_, interpreter), (_, jit)] = engines(usize::MAX);
    let mut all = survey(machine);
    // These need the runtime's descriptors, so whole programs test them.
    all.retain(|(opcode, _)| !matches!(opcode.format, Format::Image | Format::Sample));
    let mut wrong = Vec::new();
    let mut untested = Vec::new();
    for &(opcode, fidelity) in &all {
        let is_plain = opcode.format.is_scalar_alu() || opcode.format.is_vector_alu() && !is_matrix(opcode);
        match fidelity {
            Fidelity::Unsupported => untested.push(opcode.mnemonic),
            _ if is_compiled && is_plain => {}
            _ => match check(&mut rng, machine, opcode, if is_compiled { &*jit } else { &*interpreter }) {
                Ok(is_known) => untested.extend((!is_known).then_some(opcode.mnemonic)),
                Err(complaint) => wrong.push(complaint),
            },
        }
    }
    let tested = all.len() - untested.len();
    #[allow(clippy::print_stdout, reason = "the manual quotes these counts")]
    if !is_compiled {
        println!("{machine}: {tested} of {} opcodes have their values tested", all.len());
    }
    wrong.extend((100 * tested < LEAST_PERCENT * all.len()).then(|| format!("too many are not tested: {untested:?}")));
    if wrong.is_empty() { Ok(()) } else { Err(wrong.join("\n").into()) }
}

fn main() {
    serve_if_helper();
    let mut trials = Vec::new();
    for machine in Machine::all() {
        trials.push(Trial::test(format!("{machine} interp"), move || check_all(machine, false)));
        if ["gfx701", "gfx950", "gfx1100", "gfx1200:wave64"].contains(&&*machine.to_string()) {
            trials
                .push(Trial::test(format!("{machine} jit"), move || check_all(machine, true)).with_ignored_flag(true));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
