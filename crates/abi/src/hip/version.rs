//! Which release of HIP a caller was built against. Its soname gives the major number, and layouts depend on both.

use super::binaries;
use super::error::Status;
use super::export::Manner;
use crate::host;
use crate::pointers::Out;
use rukh_settings::{HipVersion as Version, parse_hip_version, variable};
use std::ffi::c_int;
use std::sync::{LazyLock, OnceLock};

/// For each soname, the release that it stands for unless more is known, and the number of that release's build.
const USUAL: [(Version, c_int); 5] =
    [((3, 5), 0), ((4, 5), 21_401), ((5, 2), 21_153), ((6, 4), 43_482), ((7, 1), 25_424)];
/// For a client of plain `libamdhip64.so`, when nothing says otherwise.
const PLAIN_MAJOR: u32 = 6;

/// As the user gave it. A minor number of `None` is left to rukh.
static CHOSEN: LazyLock<Option<(u32, Option<u32>)>> = LazyLock::new(|| {
    rukh_settings::read(variable::HIP_ABI, parse_hip_version).inspect_err(|reason| rukh_report::error(reason)).ok()?
});

pub fn soname(major: u32) -> String {
    format!("libamdhip64.so.{major}")
}

/// Of the soname that the call came by. The plain name follows the one that was loaded first, and keeps to its answer.
pub fn major() -> u32 {
    static PLAIN: OnceLock<u32> = OnceLock::new();
    let major_of = |name: &String| match name.strip_prefix("libamdhip64.so.") {
        Some(major) => major.parse().ok(),
        None => name.starts_with("libhip_hcc.so").then_some(3),
    };
    let choose =
        || host::loaded_names().iter().find_map(major_of).or_else(|| Some(CHOSEN.as_ref()?.0)).unwrap_or(PLAIN_MAJOR);
    Manner::current().major.unwrap_or_else(|| host::settle(&PLAIN, choose))
}

/// AMD's compiler names its release in what it builds, as in `roc-5.4.3`.
fn built_with() -> Option<(u32, Option<u32>)> {
    let comment = host::file_section(binaries::first_image(), ".comment")?;
    let comment = String::from_utf8_lossy(&comment);
    parse_hip_version(comment.split_once(" roc-")?.1.split(|c: char| c != '.' && !c.is_ascii_digit()).next()?).ok()
}

pub fn current() -> Version {
    static BUILT_WITH: OnceLock<Option<(u32, Option<u32>)>> = OnceLock::new();
    let major = major();
    let minor_of = |known: Option<(u32, Option<u32>)>| known.filter(|known| known.0 == major)?.1;
    (major, minor_of(*CHOSEN).or_else(|| minor_of(host::settle(&BUILT_WITH, built_with))).unwrap_or(usual(major).0.1))
}

fn usual(major: u32) -> (Version, c_int) {
    USUAL.into_iter().find(|usual| usual.0.0 == major).unwrap_or(USUAL[0])
}

/// In the form of that release's `HIP_VERSION`.
fn number() -> c_int {
    match current() {
        (major, minor) if (major, minor) < (4, 2) => (100 * major + minor) as c_int,
        (major, minor) => (10_000_000 * major + 100_000 * minor) as c_int + usual(major).1,
    }
}

export!(
    #[by_version]
    fn hipRuntimeGetVersion(version: Out<c_int>) -> Status {
        Ok(version.set(number())?)
    }

    #[by_version]
    fn hipDriverGetVersion(version: Out<c_int>) -> Status {
        Ok(version.set(number())?)
    }
);
