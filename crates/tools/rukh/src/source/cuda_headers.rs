//! The headers of CUDA that HIP has too little of, and that rukh supplies.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

/// It has all that the others declare, and they are empty.
const MAIN: &str = "cooperative_groups.h";
const PARTS: [&str; 3] =
    ["cooperative_groups/reduce.h", "cooperative_groups/scan.h", "cooperative_groups/memcpy_async.h"];

pub fn names() -> BTreeSet<String> {
    PARTS.into_iter().chain([MAIN]).map(str::to_owned).collect()
}

/// Gives the compiler's flags for them.
pub fn write_to(directory: &Path) -> io::Result<[OsString; 4]> {
    fs::create_dir_all(directory.join("cooperative_groups"))?;
    fs::write(directory.join(MAIN), include_str!("cooperative_groups.h"))?;
    PARTS.into_iter().try_for_each(|part| fs::write(directory.join(part), ""))?;
    // It comes first, so that no library includes HIP's before it.
    Ok(["-isystem".into(), directory.into(), "-include".into(), MAIN.into()])
}
