//! `rukh isa`.

use crate::selection::parse_target;
use rukh_isa::InstructionSet;
use rukh_lift::coverage::{Fidelity, survey};
use rukh_report::terminal::Table;
use rukh_settings::request::Isa;
use serde_json::json;

const KINDS: [(Fidelity, &str); 3] =
    [(Fidelity::Exact, "exact"), (Fidelity::Approximate, "approximate"), (Fidelity::Unsupported, "unsupported")];

pub fn answer(Isa { target, list, json }: &Isa) -> Result<(), String> {
    let sets: Vec<_> = match target.as_deref().filter(|name| !name.is_empty()) {
        None => InstructionSet::all().collect(),
        Some(name) => vec![parse_target(name).and_then(|it| InstructionSet::of(&it.processor)).ok_or_else(|| {
            let known: Vec<_> = InstructionSet::all().flat_map(InstructionSet::processors).copied().collect();
            format!("there is no target {name:?}; rukh knows {}", known.join(", "))
        })?],
    };
    let mut counts = Table::new(&["set", ">opcodes", ">exact", ">approximate", ">unsupported", "also for"]);
    let mut lines = String::new();
    let mut values = Vec::new();
    for set in sets {
        let name = set.name();
        let found = survey(set.usual_machine());
        let of_kind = |kind| found.iter().filter(move |entry| entry.1 == kind).map(|entry| entry.0.mnemonic);
        let [exact, approximate, unsupported] = KINDS.map(|(kind, _)| of_kind(kind).count());
        let numbers = [found.len(), exact, approximate, unsupported].map(|count| count.to_string());
        counts.row([&[name.to_owned()], &numbers[..], &[set.processors()[1..].join(" ")]].concat());
        let mut value = json!({
            "set": name,
            "processors": set.processors(),
            "opcodes": found.len(),
            "exact": exact,
            "approximate": approximate,
            "unsupported": unsupported,
        });
        for (kind, word) in
            KINDS.into_iter().filter(|(_, word)| list.as_ref().is_some_and(|it| it == word || it == "all"))
        {
            lines.extend(of_kind(kind).map(|mnemonic| format!("{name} {word} {mnemonic}\n")));
            value["list"][word] = of_kind(kind).collect();
        }
        values.push(value);
    }
    match list {
        _ if *json => crate::print_json(&values),
        Some(_) => crate::print(&lines),
        None => crate::print(&counts.render("", crate::paint())),
    }
}
