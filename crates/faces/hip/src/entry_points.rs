//! HIP's functions by their names.

use crate::error::{Error, Face, Status, require};
use crate::version;
use rukh_ffi::{In, Out, export};
use rukh_runtime::{host, release, stream};
use std::ffi::{c_char, c_int};

const PER_THREAD_STREAM: u64 = 2;
/// The first version, in the form of `hipGetProcAddress`, whose header gives these functions a suffix.
const RENAMED: (c_int, [&str; 2]) = (600, ["hipGetDeviceProperties", "hipChooseDevice"]);

fn find(name: In<c_char>, function: &Out<usize>, version: c_int, flags: u64, status: &Out<c_int>) -> Status {
    let name = name.text()?;
    function.set(0)?;
    require(!name.is_empty() && flags <= PER_THREAD_STREAM)?;
    let library = host::own_library(&version::soname(release::major()), false)
        .or_else(|| host::own_library("libamdhip64.so", true));
    let suffix = match () {
        () if version >= RENAMED.0 && RENAMED.1.contains(&&*name) => "R0600",
        () if flags == PER_THREAD_STREAM || flags == 0 && stream::has_own_default() => "_spt",
        () => "",
    };
    // The library's own search would go on to those that it depends on.
    let is_ours = ["hip", "__hip"].iter().any(|prefix| name.starts_with(prefix));
    let found = library
        .filter(|_| is_ours)
        .and_then(|library| library.symbol(&format!("{name}{suffix}")).or_else(|| library.symbol(&name)));
    status.offer(found.is_none().into());
    Ok(function.set(found.ok_or(Error::InvalidValue)?)?)
}

export!(
    #[by_version]
    #[per_thread]
    fn hipGetProcAddress(
        name: In<c_char>,
        function: Out<usize>,
        version: c_int,
        flags: u64,
        status: Out<c_int>,
    ) -> Status {
        find(name, &function, version, flags, &status)
    }

    #[per_thread]
    fn hipGetDriverEntryPoint(name: In<c_char>, function: Out<usize>, flags: u64, status: Out<c_int>) -> Status {
        find(name, &function, c_int::MAX, flags, &status)
    }
);
