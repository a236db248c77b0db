//! Runs the cases in the `filetests` folders of `opt` and `plan`: IR in, and the lines that must come out.
//! `docs/testing.md` has their form.

use libtest_mimic::{Arguments, Failed, Trial};
use rukh_ir::{Function, verify};
use rukh_opt::{Pass, Pipeline};
use rukh_plan::{Aim, Plan, Simd};
use rustc_hash::FxHashMap;
use std::path::Path;

/// Its text, with the values numbered in the order in which they appear.
fn canonical(function: &Function) -> String {
    let text = function.to_string();
    let mut numbers = FxHashMap::default();
    let mut parts = text.split('%');
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let next = numbers.len();
        let number = numbers.entry(&part[..part.len() - rest.len()]).or_insert(next);
        result += &format!("%{number}{rest}");
    }
    result
}

/// Whether a line has the parts between the pattern's stars, in their order.
fn matches(line: &str, pattern: &str) -> bool {
    pattern.split('*').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

/// A case's function and its directives. It starts from the file's function unless it has its own.
struct Case {
    text: String,
    directives: Vec<(String, String)>,
}

impl Case {
    fn new(text: &str, common: &str) -> Self {
        let has_function = text.lines().any(|line| line.starts_with("function"));
        let whole = if has_function { text.to_owned() } else { format!("{common}\n{text}") };
        let mut case = Self { text: String::new(), directives: Vec::new() };
        for line in whole.lines() {
            match line.split_once(": ").filter(|(name, _)| name.chars().all(|letter| letter.is_ascii_lowercase())) {
                Some((name, rest)) => case.directives.push((name.to_owned(), rest.to_owned())),
                None => case.text += &format!("{line}\n"),
            }
        }
        case
    }

    fn input(&self) -> Result<Function, Failed> {
        let mut text = self.text.clone();
        for (_, change) in self.directives.iter().filter(|(name, _)| name == "replace") {
            let (old, new) = change.split_once(" => ").ok_or("`replace` needs `=>`")?;
            if text.matches(old).count() != 1 {
                return Err(format!("`{old}` is not in the function just once").into());
            }
            text = text.replace(old, &new.replace(" | ", "\n"));
        }
        let function = text.parse()?;
        verify(&function)?;
        Ok(function)
    }

    fn run(&self) -> Result<(), Failed> {
        let mut function = self.input()?;
        let mut pipeline = Pipeline { paired_words: Some(Simd::Avx512.paired_words()), ..Pipeline::default() };
        let mut output = canonical(&function);
        let mut checked_lines = 0;
        let mut has_expectation = false;
        for (name, argument) in self.directives.iter().filter(|(name, _)| name != "replace") {
            let holds = match name.as_str() {
                "run" => {
                    for pass in Pass::list(argument)? {
                        function = pipeline.run(pass, &function).unwrap_or(function);
                    }
                    output = canonical(&function);
                    checked_lines = 0;
                    canonical(&output.parse()?) == output
                }
                "plan" => {
                    let mut words = argument.split(' ');
                    let simd = if words.next() == Some("512") { Simd::Avx512 } else { Simd::Avx2 };
                    let aim = words.next().map(str::parse).transpose()?.map_or(Aim::First, Aim::Fixed);
                    output = Plan::new(&function, simd, aim).to_string();
                    checked_lines = 0;
                    true
                }
                "check" => {
                    let found = output.lines().skip(checked_lines).position(|line| matches(line, argument));
                    found.inspect(|skipped| checked_lines += skipped + 1).is_some()
                }
                "not" => !output.lines().any(|line| matches(line, argument)),
                "waits" => rukh_ir::may_wait(&function) == argument.parse::<bool>()?,
                "meets" => rukh_ir::waves_meet_alike(&function) == argument.parse::<bool>()?,
                "repeats" => rukh_ir::lds_use_repeats(&function) == argument.parse::<bool>()?,
                _ => return Err(format!("there is no directive `{name}`").into()),
            };
            if !holds {
                return Err(format!("`{name}: {argument}` fails on\n{output}").into());
            }
            has_expectation |= name != "run" && name != "plan";
        }
        if has_expectation { Ok(()) } else { Err("the case expects nothing".into()) }
    }
}

fn trials(path: &Path) -> std::io::Result<Vec<Trial>> {
    let file = path.file_stem().unwrap_or_default().display();
    let text = std::fs::read_to_string(path)?;
    let mut common = "";
    let mut trials = Vec::new();
    for section in text.split("\n== ").skip(1) {
        let (title, body) = section.split_once('\n').unwrap_or((section, ""));
        if title == "given" {
            common = body;
        } else {
            let case = Case::new(body, common);
            trials.push(Trial::test(format!("{file}: {title}"), move || case.run()));
        }
    }
    Ok(trials)
}

fn main() -> std::io::Result<()> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../compiler");
    let of_passes = crates.join("opt/filetests");
    for pass in Pass::ALL {
        let path = of_passes.join(pass.name()).with_extension("ir");
        assert!(path.exists(), "`{}` has no file tests", pass.name());
    }
    let mut all = Vec::new();
    for entry in of_passes.read_dir()?.chain(crates.join("plan/filetests").read_dir()?) {
        all.extend(trials(&entry?.path())?);
    }
    libtest_mimic::run(&Arguments::from_args(), all).exit()
}
