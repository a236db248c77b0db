//! Which release of HIP a caller was built against. Its soname gives the major number. Layouts and rules depend on
//! both.

use crate::host;
use rukh_settings::soname::Soname;
use rukh_settings::{HipVersion, parse_hip_version, variable};
use std::cell::Cell;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

/// For each soname, the release that it stands for unless more is known.
const USUAL: [HipVersion; 5] = [(3, 5), (4, 5), (5, 2), (6, 4), (7, 1)];
/// For a client of plain `libamdhip64.so`, when nothing says otherwise.
const PLAIN_MAJOR: u32 = 6;

/// A major number, and perhaps a minor one.
type Hint = (u32, Option<u32>);

/// As the user gave it.
static CHOSEN: LazyLock<Option<Hint>> = LazyLock::new(|| {
    rukh_settings::read(variable::HIP_ABI, parse_hip_version).inspect_err(|reason| rukh_report::error(reason)).ok()?
});
/// An address in the first file that registered device code.
static CLIENT: OnceLock<u64> = OnceLock::new();

thread_local!(static CALLED_MAJOR: Cell<Option<u32>> = const { Cell::new(None) });

/// Runs a call that is known to have come by the soname with this number.
pub fn with_major<T>(major: u32, call: impl FnOnce() -> T) -> T {
    let outer = CALLED_MAJOR.replace(Some(major));
    let result = call();
    CALLED_MAJOR.set(outer);
    result
}

pub(crate) fn note_client(address: u64) {
    let _ = CLIENT.set(address);
}

/// Of the soname that the call came by. Where that is not known, it is that of the first one that was loaded.
pub fn major() -> u32 {
    static FIRST_LOADED: OnceLock<u32> = OnceLock::new();
    let major_of = |path: PathBuf| match Soname::of(path.as_os_str().as_encoded_bytes())? {
        Soname { stem: b"amdhip64", suffix } => str::from_utf8(suffix).ok()?.strip_prefix(".so.")?.parse().ok(),
        other => (other.stem == b"hip_hcc").then_some(3),
    };
    let choose = || {
        let loaded = host::loaded_objects().into_iter().find_map(|(path, _)| major_of(path));
        loaded.or_else(|| Some(CHOSEN.or_else(built_with)?.0)).unwrap_or(PLAIN_MAJOR)
    };
    CALLED_MAJOR.get().unwrap_or_else(|| host::settle(&FIRST_LOADED, choose))
}

/// AMD's compiler names its release in what it builds, as in `roc-5.4.3`.
fn built_with() -> Option<Hint> {
    let comment = host::file_section(CLIENT.get().copied(), ".comment")?;
    let comment = String::from_utf8_lossy(&comment);
    let (_, after) = comment.split_once(" roc-")?;
    parse_hip_version(after.split(|c: char| c != '.' && !c.is_ascii_digit()).next()?).ok()
}

pub fn current() -> HipVersion {
    static BUILT_WITH: OnceLock<Option<Hint>> = OnceLock::new();
    let major = major();
    let minor_of = |hint: Option<Hint>| hint.filter(|hint| hint.0 == major)?.1;
    let (_, usual) = USUAL.into_iter().find(|usual| usual.0 == major).unwrap_or(USUAL[0]);
    let minor = minor_of(*CHOSEN).or_else(|| minor_of(host::settle(&BUILT_WITH, built_with)));
    (major, minor.unwrap_or(usual))
}
