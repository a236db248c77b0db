//! Whether a program has code for a card.

use super::cards::{VISIBLE, indices};
use super::{Diagnosis, Severity, VULKAN_ROUTE, list, overrides};
use crate::hardware::{Card, Hardware};
use crate::program::{Part, Program};
use crate::rocm::Rocm;
use rukh_device::OVERRIDE;
use rukh_object::Target;
use rukh_settings::HipVersion;
use std::collections::BTreeSet;

const MOST_NAMED_PARTS: usize = 3;
/// The first release that reads `HSA_OVERRIDE_GFX_VERSION_<node>`, as far as is known.
const OVERRIDE_BY_NODE: HipVersion = (6, 2);

fn runs_on(program: &Program, card: &Target) -> bool {
    program.parts.iter().all(|part| part.has_some_code_for(card))
}

pub fn lacking(card: &Card, hardware: &Hardware, rocm: Option<&Rocm>, program: &Program) -> Option<Diagnosis> {
    let wanted = card.wanted()?;
    let without: Vec<_> = program.parts.iter().filter(|part| !part.has_some_code_for(wanted)).collect();
    if without.is_empty() {
        let part = program.parts.iter().find(|part| !part.has_all_code_for(wanted))?;
        let message = format!("only some of the kernels in {} have {} code", part.file, wanted.processor);
        let remedy =
            format!("if a launch finds no code, build all of its files with --offload-arch={}", wanted.processor);
        return Some(Diagnosis::new(Severity::Warning, "some-code", message, remedy));
    }
    let who = if without.iter().all(|part| part.of_rocm) { "a library of the installed ROCm" } else { &program.name };
    let is_by_feature = without.iter().all(|part| part.has_some_code_for(&Target::plain(&wanted.processor)));
    let lacked = if is_by_feature { wanted.to_string() } else { wanted.processor.clone() };
    let message = format!("{who} has no {lacked} code, which {} needs", card.title());
    let mut diagnosis = Diagnosis::new(Severity::Error, "no-code", message, "");
    let holdings = |part: &&Part| format!("{} has code for {}", part.file, list(&part.targets));
    diagnosis.notes.extend(without.iter().take(MOST_NAMED_PARTS).map(holdings));
    diagnosis
        .notes
        .extend(without.len().checked_sub(MOST_NAMED_PARTS + 1).map(|more| format!("and {} more lack it", more + 1)));
    if is_by_feature {
        return Some(by_feature(diagnosis, wanted));
    }
    let has_override_by_node = rocm.and_then(Rocm::release).is_none_or(|release| release >= OVERRIDE_BY_NODE);
    Some(by_processor(diagnosis, card, hardware, program, card.node.filter(|_| has_override_by_node)))
}

/// There is code for the processor, built for the other setting of xnack or sramecc.
fn by_feature(diagnosis: Diagnosis, wanted: &Target) -> Diagnosis {
    let rebuild = format!("build it with plain --offload-arch={}, which suits every setting", wanted.processor);
    let remedy = match wanted.xnack {
        Some(is_on) => format!("{rebuild}; if only xnack differs, HSA_XNACK={} may do", u8::from(!is_on)),
        None => rebuild,
    };
    Diagnosis { remedy, ..diagnosis }
}

/// `node` is the card's, if the installed ROCm can override that alone.
fn by_processor(
    mut diagnosis: Diagnosis,
    card: &Card,
    hardware: &Hardware,
    program: &Program,
    node: Option<u32>,
) -> Diagnosis {
    let Some(chip) = card.target.as_ref().or(card.wanted()) else { return diagnosis };
    let rebuild = format!("get a build for {0} (hipcc --offload-arch={0})", chip.processor);
    let others = hardware.visible().filter(|other| other.index != card.index);
    let candidates = others.clone().filter(|other| card.integrated || !other.integrated);
    let served = indices(candidates.filter(|other| other.wanted().is_some_and(|it| runs_on(program, it))));
    let mut siblings =
        overrides::safe_for(&chip.processor).map(|it| Target { processor: it.to_owned(), ..chip.clone() });
    let sibling = siblings.find(|sibling| runs_on(program, sibling));
    // An APU is no loss beside a card.
    let is_spare = card.integrated && others.clone().any(|other| !other.integrated);

    if card.presented_as.is_some() && runs_on(program, chip) {
        diagnosis.remedy = format!("unset {OVERRIDE}: there is code for {} itself", chip.processor);
    } else if !served.is_empty() && (sibling.is_none() || is_spare) {
        diagnosis.remedy = format!("set {VISIBLE}={served} to use only the cards that it has code for, or {rebuild}");
        diagnosis = diagnosis.setting(VISIBLE, served);
    } else if let Some(sibling) = sibling {
        let value = overrides::value(&sibling);
        let name = &sibling.processor;
        diagnosis.remedy = format!("set {OVERRIDE}={value}");
        diagnosis = diagnosis
            .note(format!("{name} code is safe on {}: it has the same instructions and registers", chip.processor));
        let suits =
            |card: &&Card| card.processor() == name || overrides::safe_for(card.processor()).any(|it| it == name);
        if !others.clone().all(|other| suits(&other)) {
            if let Some(variable) = node.map(|node| format!("{OVERRIDE}_{node}")) {
                diagnosis.remedy = format!("set {variable}={value}, which leaves the other cards as they are");
                return diagnosis.setting(&variable, value);
            }
            let keep = indices(hardware.visible().filter(suits));
            diagnosis.remedy += &format!(" and {VISIBLE}={keep}, since the override applies to every card");
            diagnosis = diagnosis.setting(VISIBLE, keep);
        }
        diagnosis = diagnosis.setting(OVERRIDE, value);
    } else {
        let family = |target: &Target| target.version().map(|[major, ..]| major);
        let held = program.parts.iter().flat_map(Part::all_targets).filter(|code| family(code) == family(chip));
        let tempting: BTreeSet<_> = held.map(|code| &code.processor).filter(|&name| *name != chip.processor).collect();
        let is_unsafe = |name: &&&String| !overrides::safe_for(&chip.processor).any(|safe| safe == **name);
        diagnosis.notes.push(match tempting.iter().find(is_unsafe).map(|name| Target::plain(name)) {
            Some(code) => format!("an override to {code} is not safe: {}", overrides::hazard(&code, chip)),
            None => "no override can help".to_owned(),
        });
        diagnosis.remedy = format!("{rebuild}; until then, `rukh run` runs it on the CPU");
        diagnosis.notes.push(VULKAN_ROUTE.to_owned());
    }
    diagnosis
}
