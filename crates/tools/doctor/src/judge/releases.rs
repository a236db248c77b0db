//! Which releases of ROCm know which cards and code objects.

use super::{Diagnosis, Severity, VULKAN_ROUTE};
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

/// The start of the processors' names, the last release that is known to lack them, and the first known to have them.
const ADDED: &[(&str, HipVersion, &str)] = &[
    ("gfx110", (5, 2), "5.6"),
    ("gfx94", (5, 6), "5.7"),
    ("gfx1150", (5, 7), "6.0"),
    ("gfx1151", (5, 7), "6.0"),
    ("gfx120", (6, 1), "6.2"),
    ("gfx115", (6, 2), "6.4"),
    ("gfx950", (6, 2), "6.4"),
];
/// The same for the versions of code objects.
const CODE_VERSIONS: &[(u8, HipVersion, &str)] = &[(5, (4, 5), "5.6"), (6, (6, 2), "6.4")];

/// A program that brings its own HIP does not use the installed one.
fn in_use(rocm: &Rocm, program: Option<&Program>) -> Option<HipVersion> {
    rocm.release().filter(|_| !program.is_some_and(|program| program.own.iter().any(|name| name.starts_with(HIP))))
}

fn too_old(kind: &'static str, what: &str, (major, minor): HipVersion, first: &str) -> Diagnosis {
    let message = format!("{what} is newer than the installed ROCm {major}.{minor}");
    Diagnosis::new(Severity::Error, kind, message, format!("install ROCm {first} or later"))
}

pub fn new_card(card: &Card, rocm: &Rocm, program: Option<&Program>) -> Option<Diagnosis> {
    let release = in_use(rocm, program)?;
    let &(_, without, first) =
        ADDED.iter().find(|row| card.wanted().is_some_and(|it| it.processor.starts_with(row.0)))?;
    (card.visible && release <= without).then(|| too_old("new-card", &card.title(), release, first))
}

pub fn new_code(program: &Program, rocm: &Rocm) -> Option<Diagnosis> {
    let release = in_use(rocm, Some(program))?;
    let (version, part) = program.parts.iter().filter_map(|part| Some((part.version?, part))).max_by_key(|it| it.0)?;
    let &(_, _, first) = CODE_VERSIONS.iter().find(|row| row.0 == version && release <= row.1)?;
    let diagnosis = too_old("new-code", &format!("the code object version {version} of {}", part.file), release, first);
    Some(diagnosis.note(format!("a build with -mcode-object-version={} may also do", version - 1)))
}

pub fn dropped(card: &Card, rocm: &Rocm, program: Option<&Program>) -> Option<Diagnosis> {
    let release = in_use(rocm, program)?;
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
    matters.then(|| Diagnosis::new(severity, "dropped-card", message, remedy).note(effect).note(VULKAN_ROUTE))
}
