//! Runs the cases in `instructions/*.txt` on both engines and on a Vulkan device.
//! `docs/testing.md` describes the files.

use half::f16;
use libtest_mimic::{Arguments, Failed, Trial};
use rukh_conformance::{Card, Snippet, State, engines, serve_if_helper};
use rukh_exec::Engine;
use rukh_ir::Reg;
use rukh_isa::{InstructionSet, Machine, Operand};
use rukh_testkit::llvm_mc::LlvmMc;
use std::path::Path;
use std::sync::Arc;

/// The quick tier runs one case in so many on the Vulkan device.
const QUICK_ON_CARD: usize = 19;

/// The `count` words of a number in the notation of the files.
fn parse_value(text: &str, count: usize) -> Result<Vec<u32>, Failed> {
    let bits = match text.split_at(text.len() - 1) {
        _ if text.starts_with("0x") => u64::from_str_radix(&text[2..].replace('_', ""), 16)?,
        (number, "f") => number.parse::<f32>()?.to_bits().into(),
        (number, "h") => number.parse::<f16>()?.to_bits().into(),
        (number, "d") => number.parse::<f64>()?.to_bits(),
        _ => text.parse::<i64>()? as u64,
    };
    Ok((0..count).map(|word| (bits >> (32 * word)) as u32).collect())
}

fn is_nan(words: &[u32]) -> bool {
    match *words {
        [low, high] => f64::from_bits(u64::from(high) << 32 | u64::from(low)).is_nan(),
        _ => f32::from_bits(words[0]).is_nan(),
    }
}

/// For each lane or word that the name stands for, where its words are.
fn locate(state: &State, name: &str) -> Result<(bool, Vec<Vec<usize>>), Failed> {
    let lanes = state.lanes as usize;
    let mask_words = state.lanes as usize / 32;
    let offset = |reg| rukh_exec::register_offset(reg, state.lanes);
    let run = |reg, count| Ok((false, vec![(offset(reg)..).take(count).collect()]));
    match name {
        "mem" => return Ok((true, (0..state.memory.len()).map(|word| vec![word]).collect())),
        "exec" => return run(Reg::Exec, mask_words),
        "vcc" => return run(Reg::Scalar(Operand::VCC), mask_words),
        "m0" => return run(Reg::Scalar(Operand::M0), 1),
        "scc" => return run(Reg::Scc, 1),
        "mode" => return run(Reg::Mode, 1),
        _ => {}
    }
    let numbers = name[1..].trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let range = first.parse::<u16>()?..=last.parse()?;
    match &name[..1] {
        "s" => run(Reg::Scalar(*range.start()), range.len()),
        "v" => Ok((
            false,
            (0..lanes).map(|lane| range.clone().map(|number| offset(Reg::Vector(number)) + lane).collect()).collect(),
        )),
        _ => Err(format!("there is no register {name}").into()),
    }
}

fn set(state: &mut State, name: &str, values: &str) -> Result<(), Failed> {
    let (is_memory, places) = locate(state, name)?;
    let words = if is_memory { &mut state.memory } else { &mut state.registers };
    for ((index, place), text) in places.iter().enumerate().zip(values.split_whitespace().cycle()) {
        let value = parse_value(&if text == "index" { index.to_string() } else { text.to_owned() }, place.len())?;
        place.iter().zip(value).for_each(|(&at, word)| words[at] = word);
    }
    Ok(())
}

fn check(state: &State, name: &str, values: &str) -> Result<(), Failed> {
    let (name, first) = name.split_once('@').unwrap_or((name, "0"));
    let (is_memory, places) = locate(state, name)?;
    let first = first.parse::<usize>()?;
    for (index, text) in (first..).zip(values.split_whitespace()) {
        let place = places.get(index).ok_or("there are more values than lanes")?;
        let found: Vec<_> =
            place.iter().map(|&at| if is_memory { state.memory[at] } else { state.registers[at] }).collect();
        if !(if text == "nan" { is_nan(&found) } else { found == parse_value(text, found.len())? }) {
            return Err(format!("{name}@{index} is {found:#010x?}, not {text}").replace(['\n', ' '], " ").into());
        }
    }
    Ok(())
}

fn run(case: &str, gpu: &str, engines: &[(&str, Box<dyn Engine>)]) -> Result<(), Failed> {
    let processor = gpu.trim_end_matches(":wave64");
    let set_of_gpu = InstructionSet::of(processor).ok_or("no such processor")?;
    let machine = Machine { set: set_of_gpu, wave64: processor != gpu || set_of_gpu.usual_machine().wave64 };
    let lines = || case.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let statements = |keyword| lines().filter_map(move |line| line.strip_prefix(keyword)?.split_once(" = "));
    let source: Vec<_> = lines().filter(|line| !line.starts_with("given ") && !line.starts_with("expect ")).collect();
    // One text serves both sizes of wave.
    let masks = if machine.wave64 { ["vcc", "exec", "b64", "s[90:91]"] } else { ["vcc_lo", "exec_lo", "b32", "s90"] };
    let source = ["VCC", "EXEC", "MASK", "SAVED"]
        .into_iter()
        .zip(masks)
        .fold(source.join("\n"), |text, (from, to)| text.replace(from, to));
    let snippet = Snippet::new(machine, &LlvmMc(machine).assemble(&source));

    let mut start = snippet.initial_state();
    statements("given ").try_for_each(|(name, values)| set(&mut start, name, values))?;
    let ir = snippet.optimized(start.words(Reg::Mode)[0]).to_string();
    statements("expect ").next().ok_or("the case expects nothing")?;
    for (engine_name, engine) in engines {
        let end = snippet.run(&*snippet.load(&**engine), start.clone());
        let fault = end.fault.map_or(String::new(), |fault| format!("{:?} lane {:?}", fault.cause, fault.lane));
        if end.fault.is_some() && statements("expect ").all(|(name, _)| name != "fault") {
            return Err(format!("{engine_name}: {fault}").into());
        }
        for (name, wanted) in statements("expect ") {
            let holds = |truth: bool, found: &str| {
                if truth { Ok(()) } else { Err(format!("{name} = {wanted}, but found:\n{found}").into()) }
            };
            match name {
                "fault" => holds(wanted.split(" .. ").all(|part| fault.contains(part)), &fault),
                "ir" => holds(ir.contains(wanted), &ir),
                "ir-without" => holds(!ir.contains(wanted), &ir),
                _ => check(&end, name, wanted),
            }
            .map_err(|failure| format!("{engine_name}: {}", failure.message().unwrap_or_default()))?;
        }
    }
    Ok(())
}

fn main() -> std::io::Result<()> {
    serve_if_helper();
    let engines = [256, 512].map(|bits| Arc::new(engines(bits)));
    let mut trials = Vec::new();
    let mut on_card = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("instructions").read_dir()? {
        let path = entry?.path();
        for case in std::fs::read_to_string(&path)?.split("\n== ").skip(1) {
            let (heading, body) = case.split_once('\n').unwrap_or((case, ""));
            let (title, gpus) = heading.rsplit_once(" | ").unwrap_or((heading, "gfx803 gfx90a gfx1030"));
            for gpu in gpus.split_whitespace() {
                let name = format!("{}: {title} ({gpu})", path.file_stem().unwrap_or_default().display());
                let body = body.to_owned();
                let gpu = gpu.to_owned();
                let case = [body.clone(), gpu.clone()];
                let run_on_card = move || run(&case[0], &case[1], &[("vulkan", Box::new(Card::default()))]);
                let is_quick = on_card.len() % QUICK_ON_CARD == 0;
                on_card.push(Trial::test(format!("vulkan {name}"), run_on_card).with_ignored_flag(!is_quick));
                let engines = engines[trials.len() % 2].clone();
                trials.push(Trial::test(name, move || run(&body, &gpu, &*engines)));
            }
        }
    }
    trials.extend(on_card);
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
