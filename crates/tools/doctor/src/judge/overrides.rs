//! Where `HSA_OVERRIDE_GFX_VERSION` is safe.
//!
//! It is safe where LLVM (`AMDGPU.td`) gives the card every instruction of the code's processor, no bug that the code
//! does not work around, and a register file of the same size.

use super::{Diagnosis, Severity};
use crate::hardware::Card;
use rukh_device::OVERRIDE;
use rukh_object::Target;

/// Code for any of the first runs on any of the second.
const SAFE: &[(&str, &str)] = &[
    ("gfx900 gfx902 gfx909 gfx90c", "gfx900 gfx902 gfx909 gfx90c"),
    ("gfx1010", "gfx1011 gfx1012 gfx1013"),
    ("gfx1011 gfx1012", "gfx1011 gfx1012"),
    (
        "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
        "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
    ),
    ("gfx1100", "gfx1101"),
    ("gfx1102", "gfx1103"),
    ("gfx1150 gfx1152 gfx1153", "gfx1150 gfx1152 gfx1153"),
    ("gfx1200 gfx1201", "gfx1200 gfx1201"),
];

/// The processors that a card may be presented as, the best first.
pub fn safe_for(card: &str) -> impl Iterator<Item = &'static str> {
    let rows = SAFE.iter().filter(move |(_, cards)| cards.split(' ').any(|it| it == card));
    rows.flat_map(|(code, _)| code.split(' ')).filter(move |&code| code != card)
}

pub fn value(code: &Target) -> String {
    code.version().unwrap_or_default().map(|number| number.to_string()).join(".")
}

/// Why code for one processor is not safe on another.
pub fn hazard(code: &Target, card: &Target) -> &'static str {
    match (code.version(), card.version()) {
        (Some([11, 0, _]), Some([11, ..])) | (Some([11, 5, _]), Some([11, 5, _])) => {
            "they differ in their register files or in the bugs that code must work around, so it often works but \
             can hang or compute wrongly"
        }
        _ => "their instructions differ, so kernels can hang the card or compute wrongly",
    }
}

pub fn in_use(card: &Card) -> Option<Diagnosis> {
    let chip = card.target.as_ref()?;
    let shown = card.presented_as.as_ref()?;
    let message = format!("{OVERRIDE} presents {} as {}, which is not safe", card.title(), shown.processor);
    let remedy =
        format!("unset it, or hide this card with HIP_VISIBLE_DEVICES, and use code built for {}", chip.processor);
    let is_safe = safe_for(&chip.processor).any(|code| code == shown.processor);
    let is_near = chip.version().map(|it| it[0]) == Some(11) && shown.version().map(|it| it[0]) == Some(11);
    let severity = if is_near { Severity::Warning } else { Severity::Error };
    (!is_safe).then(|| Diagnosis::new(severity, "unsafe-override", message, remedy).note(hazard(shown, chip)))
}
