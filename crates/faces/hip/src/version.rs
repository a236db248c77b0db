//! The version numbers that HIP reports.

use crate::error::{Face, Status};
use rukh_ffi::{Out, export};
use rukh_runtime::release;
use std::ffi::c_int;

pub fn soname(major: u32) -> String {
    format!("libamdhip64.so.{major}")
}

/// In the form of the caller's release's `HIP_VERSION`.
fn number() -> c_int {
    let (major, minor) = release::current();
    if (major, minor) < (4, 2) {
        return (100 * major + minor) as c_int;
    }
    // That of the release that each soname usually stands for.
    let build = match major {
        4 => 21_401,
        5 => 21_153,
        6 => 43_482,
        7 => 25_424,
        _ => 0,
    };
    (10_000_000 * major + 100_000 * minor + build) as c_int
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
