//! Runs the self-checking programs in `programs/` on each engine. `docs/testing.md` has the details.

mod support;

use libtest_mimic::{Arguments, Failed, Trial};
use std::collections::BTreeSet;
use std::path::Path;

/// The quick tier gives each program that names no target one of the first three.
const GPUS: [&str; 7] = ["gfx803", "gfx90a", "gfx1030", "gfx900", "gfx906", "gfx908", "gfx1010"];
const QUICK_GPUS: usize = 3;

fn directives<'s>(source: &'s str, name: &str) -> impl Iterator<Item = &'s str> {
    source.lines().filter_map(move |line| line.strip_prefix("// ")?.strip_prefix(name)?.strip_prefix(": "))
}

fn words<'s>(source: &'s str, name: &str) -> Vec<&'s str> {
    directives(source, name).flat_map(str::split_whitespace).collect()
}

fn check(path: &Path, gpu: &str) -> Result<(), Failed> {
    let source = std::fs::read_to_string(path)?;
    let binary = support::build(path, gpu, &words(&source, "cc"));
    let marks = source.lines().zip(1..).filter_map(|(line, number)| {
        let (code, kind) = line.split_once("// finding: ")?;
        Some((kind, (!code.trim().is_empty()).then_some(number)))
    });
    let wanted: Vec<(&str, Option<u64>)> = marks.collect();

    let widths = Some(words(&source, "widths")).filter(|widths| !widths.is_empty()).unwrap_or(vec!["512"]);
    let compiled = widths.into_iter().map(|bits| ("jit", bits));
    for (engine, bits) in [("interp", "512"), ("auto", "256")].into_iter().chain(compiled) {
        let flags = [&["--engine", engine, "--vector-bits", bits][..], &words(&source, "rukh")].concat();
        let mut command = support::rukh();
        if directives(&source, "widths").next().is_some() {
            support::emulate_avx512(&mut command);
        }
        let (ran, findings) = support::run_with_report_by(&mut command, &flags, &binary);
        let has = |&(kind, line): &(&str, Option<u64>)| {
            findings.iter().any(|found| found["kind"] == kind && line.is_none_or(|line| found["line"] == line))
        };
        let kinds: BTreeSet<_> = findings.iter().filter_map(|found| found["kind"].as_str()).collect();
        let complaint = match () {
            () if !wanted.iter().all(has) || kinds != wanted.iter().map(|mark| mark.0).collect() => {
                "the findings are not those marked"
            }
            () if ran.status != if wanted.is_empty() { 0 } else { 99 } => "the exit status is wrong",
            () if !directives(&source, "prints").all(|text| ran.output.contains(text) || ran.errors.contains(text)) => {
                "a text is missing"
            }
            () if ran.errors.contains("stay on the interpreter") => "the JIT failed",
            () if ran.errors.contains("in a plainer form") => "LLVM failed on the optimised form",
            () => continue,
        };
        return Err(format!(
            "{engine}, {bits} bits: {complaint} (status {})\n{}{}",
            ran.status, ran.output, ran.errors
        )
        .into());
    }
    Ok(())
}

fn main() -> std::io::Result<()> {
    let mut paths: Vec<_> =
        support::source("programs").read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "hip"));
    paths.sort();
    let mut trials = Vec::new();
    for path in &paths {
        // By its name, so that a new program leaves the others their targets.
        let name = path.file_stem().unwrap_or_default().display().to_string();
        let number: usize = name.bytes().map(usize::from).sum();
        let source = std::fs::read_to_string(path)?;
        let named = words(&source, "gpus");
        let is_slow = words(&source, "tier") == ["full"];
        let usual = if named.is_empty() { &GPUS[..] } else { &named };
        let further = words(&source, "also");
        for (at, gpu) in usual.iter().chain(&further).enumerate() {
            let is_quick = at == usual.len() || at < usual.len() && (!named.is_empty() || at == number % QUICK_GPUS);
            let name = format!("{name} {gpu}");
            let path = path.clone();
            let gpu = gpu.to_string();
            trials.push(Trial::test(name, move || check(&path, &gpu)).with_ignored_flag(is_slow || !is_quick));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
