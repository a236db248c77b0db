//! From the facts to diagnoses, each with its remedy.

mod cards;
mod code;
mod libraries;
mod overrides;
mod releases;

use crate::hardware::Hardware;
use crate::program::Program;
use crate::rocm::Rocm;
use serde::Serialize;
use std::collections::BTreeMap;

/// For a card that ROCm does not serve.
const VULKAN_ROUTE: &str = "`rukh run --engine vulkan` runs a program's kernels on the card through its Vulkan driver, \
                            whichever card they were built for; no Radeon has tested that yet";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It will not run.
    Error,
    /// Some programs will not.
    Warning,
    Note,
}

#[derive(Serialize)]
pub struct Diagnosis {
    pub severity: Severity,
    pub kind: &'static str,
    pub message: String,
    /// The card's place in the report's list.
    pub card: Option<usize>,
    pub notes: Vec<String>,
    pub remedy: String,
    /// The variables that the remedy sets.
    pub environment: BTreeMap<String, String>,
}

impl Diagnosis {
    fn new(severity: Severity, kind: &'static str, message: String, remedy: impl Into<String>) -> Self {
        Self {
            severity,
            kind,
            message,
            card: None,
            notes: Vec::new(),
            remedy: remedy.into(),
            environment: Default::default(),
        }
    }

    fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    fn setting(mut self, variable: &str, value: String) -> Self {
        self.environment.insert(variable.to_owned(), value);
        self
    }
}

/// The worst first.
pub fn all(hardware: &Hardware, rocm: Option<&Rocm>, program: Option<&Program>) -> Vec<Diagnosis> {
    let mut all = cards::of_machine(hardware, program.is_some());
    for (at, card) in hardware.cards.iter().enumerate() {
        let mut of_card = Vec::from_iter(cards::not_in_kfd(card, hardware));
        of_card.extend(rocm.and_then(|rocm| releases::dropped(card, rocm, program)));
        of_card.extend(rocm.and_then(|rocm| releases::new_card(card, rocm, program)));
        if card.visible {
            of_card.extend(program.into_iter().flat_map(|program| code::lacking(card, hardware, rocm, program)));
            of_card.extend(overrides::in_use(card).into_iter().chain(cards::small_bar(card)));
        }
        all.extend(of_card.into_iter().map(|diagnosis| Diagnosis { card: Some(at), ..diagnosis }));
    }
    all.extend(program.into_iter().flat_map(|program| libraries::lacking(program, rocm, hardware)));
    all.extend(program.zip(rocm).and_then(|(program, rocm)| releases::new_code(program, rocm)));
    all.sort_by_key(|diagnosis| diagnosis.severity);
    all
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}
