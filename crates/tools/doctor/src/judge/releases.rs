//! Which release of ROCm dropped which cards.

use super::{Diagnosis, Severity};
use crate::hardware::Card;
use crate::program::Program;
use crate::rocm::{HIP, Rocm};
use rukh_settings::HipVersion;

#[derive(Clone, Copy)]
enum Loss {
    /// AMD no longer tests it or mends its faults.
    Support,
    /// AMD's packages of rocBLAS have no kernels for it.
    Libraries,
    /// The HSA runtime refuses it, and then starts for no card at all.
    Runtime,
}

/// The start of the processors' names, the first release without, and the last one with. The worst loss comes first.
const DROPPED: &[(&str, Loss, HipVersion, &str)] = &[
    ("gfx7", Loss::Runtime, (7, 0), "6.4"),
    ("gfx8", Loss::Runtime, (7, 0), "6.4"),
    ("gfx803", Loss::Libraries, (6, 0), "5.7"),
    ("gfx900", Loss::Libraries, (6, 4), "6.3"),
    ("gfx906", Loss::Libraries, (6, 4), "6.3"),
    ("gfx803", Loss::Support, (4, 0), "3.10"),
    ("gfx900", Loss::Support, (5, 0), "4.5"),
];

pub fn dropped(card: &Card, rocm: &Rocm, program: Option<&Program>) -> Option<Diagnosis> {
    // A program that brings its own HIP does not use the installed one.
    let brings_hip = program.is_some_and(|program| program.own.iter().any(|name| name.starts_with(HIP)));
    let release = rocm.release().filter(|_| !brings_hip)?;
    let processor = card.processor();
    let &(_, loss, (major, minor), last) =
        DROPPED.iter().find(|row| processor.starts_with(row.0) && release >= row.2)?;
    let (severity, effect, remedy) = match loss {
        Loss::Runtime => (
            Severity::Error,
            "its runtime refuses the card, and may then start for no card at all",
            format!("install ROCm {last} or older, or keep this card from amdgpu"),
        ),
        Loss::Libraries => (
            Severity::Warning,
            "AMD's rocBLAS has no kernels for the card, so what multiplies matrices fails; your own kernels still run",
            format!("install ROCm {last}, or a build of the libraries for {processor}, as some distributions make"),
        ),
        Loss::Support => (
            Severity::Warning,
            "AMD no longer tests the card, though programs that have code for it mostly still run",
            format!("if one fails, try ROCm {last}, or your distribution's packages"),
        ),
    };
    let installed = format!("{}.{}", release.0, release.1);
    let message = format!("ROCm {major}.{minor} dropped {}, and ROCm {installed} is installed", card.title());
    let matters = card.visible || card.in_kfd && severity == Severity::Error;
    matters.then(|| Diagnosis::new(severity, "dropped-card", message, remedy).note(effect))
}
