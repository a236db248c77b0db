//! The report as a person reads it.

use crate::hardware::Card;
use crate::judge::{Diagnosis, Severity};
use crate::on_rukh::OnRukh;
use crate::{Own, Report};
use rukh_report::terminal::{Paint, Style, Table, counted, printable, size};

pub fn render(report: &Report, paint: Paint) -> String {
    let Report { hardware, rocm, program, .. } = report;
    let mut facts = Table::new(&["", ""]);
    facts.row(["cards", &format!("{}, from {}", hardware.cards.len(), hardware.source)]);
    hardware.cards.iter().for_each(|it| facts.row(["", &card(it)]));
    let rocm = rocm.as_ref().map(|rocm| match &rocm.path {
        Some(path) => format!("{}, in {path}{}", rocm.version, if hardware.is_local { "" } else { " on this machine" }),
        None => format!("{}, from --rocm", rocm.version),
    });
    facts.row(["ROCm", rocm.as_deref().unwrap_or("none found")]);
    if let Some(program) = program {
        facts.row(["program", &program.name]);
        for (label, names) in [("code for", &program.targets), ("needs", &program.needs)] {
            let names = Vec::from_iter(names.iter().cloned()).join(", ");
            facts.row(["", &format!("{label} {}", if names.is_empty() { "nothing" } else { &names })]);
        }
    }
    own(&mut facts, &report.rukh);
    report.on_rukh.iter().for_each(|it| on_rukh(&mut facts, it));
    let diagnoses: String = report.diagnoses.iter().map(|it| diagnosis(it, paint) + "\n").collect();
    format!("{}\n{diagnoses}{}\n", facts.render("", paint), verdict(report, paint))
}

fn card(card: &Card) -> String {
    let details = [
        card.target.as_ref().map(ToString::to_string).or(card.device_id.map(|id| format!("chip {id:#06x}"))),
        card.presented_as.as_ref().map(|target| format!("presented as {target}")),
        card.name.clone(),
        card.integrated.then(|| "APU".to_owned()),
        card.compute_units.map(|count| counted(count as usize, "CU")),
        card.memory_bytes.map(size),
        card.pci_address.as_ref().map(|address| format!("PCI {address}")),
        (card.in_kfd && !card.visible).then(|| "hidden".to_owned()),
    ];
    let index = card.index.map_or("-".to_owned(), |index| index.to_string());
    format!("{index}: {}", Vec::from_iter(details.into_iter().flatten()).join(", "))
}

fn own(facts: &mut Table, own: &Own) {
    facts.row(["rukh", own.version]);
    facts.row(["", &format!("LLVM {}", own.llvm.as_deref().unwrap_or("not found"))]);
    if let Some((simd, bits)) = own.simd.zip(own.vector_bits) {
        facts.row(["", &format!("SIMD {simd}, {bits} bits")]);
    }
    if let Some(reason) = &own.no_jit {
        facts.row(["", &format!("kernels are only interpreted: {reason}")]);
    }
    facts.row(["", &format!("cache {}", own.cache.as_deref().unwrap_or("none, since HOME is not set"))]);
}

fn on_rukh(facts: &mut Table, OnRukh { ok, forecast }: &OnRukh) {
    facts.row(["rukh run", if *ok { "nothing is in its way" } else { "it would fail" }]);
    forecast.obstacles.iter().for_each(|obstacle| facts.row(["", obstacle]));
    for (names, remark) in [
        (&forecast.amds, "would be AMD's, which is slower"),
        (&forecast.names_only, "is not installed, so calls of it fail"),
    ] {
        names.iter().for_each(|name| facts.row(["", &format!("{name} {remark}")]));
    }
}

fn diagnosis(diagnosis: &Diagnosis, paint: Paint) -> String {
    let (style, word) = match diagnosis.severity {
        Severity::Error => (Style::Error, "error"),
        Severity::Warning => (Style::Warning, "warning"),
        Severity::Note => (Style::Note, "note"),
    };
    let head =
        format!("{}: {}\n", paint.apply(style, &format!("{word}[{}]", diagnosis.kind)), printable(&diagnosis.message));
    let notes: String = diagnosis.notes.iter().map(|note| format!("   = note: {}\n", printable(note))).collect();
    format!("{head}{notes}   = {}: {}\n", paint.apply(Style::Good, "remedy"), printable(&diagnosis.remedy))
}

fn verdict(report: &Report, paint: Paint) -> String {
    let count = |severity| report.diagnoses.iter().filter(|diagnosis| diagnosis.severity == severity).count();
    let errors = count(Severity::Error);
    let warnings = count(Severity::Warning);
    let tally = format!("{} and {}", counted(errors, "error"), counted(warnings, "warning"));
    match report.program.as_ref().filter(|program| errors > 0 || !program.parts.is_empty()) {
        Some(program) if errors > 0 => {
            paint.apply(Style::Error, &format!("{} will not run as it is: {tally}.", program.name))
        }
        Some(program) => paint.apply(Style::Good, &format!("{} should run: {tally}.", program.name)),
        None => paint.apply(if errors > 0 { Style::Error } else { Style::Good }, &format!("Found {tally}.")),
    }
}
