//! hiprtc, which was part of HIP's library before version 7. It is a compiler, so calls go on to the user's ROCm.

use crate::error::Face;
use crate::version;
use rukh_ffi::{Constant, export};
use rukh_runtime::host::{self, Library};
use rukh_runtime::release;
use std::ffi::c_int;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const INTERNAL_ERROR: c_int = 11;

/// No function of hiprtc has more arguments, and all are integers or pointers.
type Function = extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> usize;

fn find_provider() -> Option<Library> {
    let major = release::major();
    let names = [format!("libhiprtc.so.{major}"), "libhiprtc.so".to_owned(), version::soname(major)];
    // The program may have linked it itself, from anywhere.
    let known = Library::open(Path::new(&names[0]), true).filter(|&library| !is_shim(library));
    known.or_else(|| {
        names.iter().find_map(|name| directories().into_iter().find_map(|directory| open(&directory.join(name))))
    })
}

/// Where the loader finds no hiprtc, it gets a shim that leads back here.
fn is_shim(library: Library) -> bool {
    library.symbol("rukh_hip_hiprtcVersion").is_some()
}

fn directories() -> Vec<PathBuf> {
    let roots = ["HIP_PATH", "ROCM_PATH"].into_iter().filter_map(rukh_settings::path).map(|root| root.join("lib"));
    let listed = rukh_settings::paths("LD_LIBRARY_PATH").into_iter().filter(|path| path.is_absolute());
    let usual = ["/opt/rocm", "/usr", "/usr/local"].into_iter().flat_map(rukh_settings::library_directories);
    roots.chain(listed).chain(usual).collect()
}

fn open(path: &Path) -> Option<Library> {
    let path = path.canonicalize().ok().filter(|path| !path.with_file_name("librukh.so").exists())?;
    let library = if path.file_name()?.as_encoded_bytes().starts_with(b"libhiprtc") {
        Library::open(&path, true)?
    } else {
        // By its own name, the loader would be given rukh's in its place. The name must stay taken, so the file stays
        // open.
        let file = Box::leak(Box::new(std::fs::File::open(path).ok()?));
        Library::open(Path::new(&format!("/proc/self/fd/{}", file.as_raw_fd())), true)?
    };
    library.symbol("hiprtcCompileProgram").map(|_| library)
}

fn forward(name: &str, arguments: [usize; 8]) -> usize {
    static PROVIDER: OnceLock<Option<Library>> = OnceLock::new();
    let provider = host::settle(&PROVIDER, find_provider);
    let Some(address) = provider.and_then(|library| library.symbol(name)) else {
        let lack = if provider.is_some() {
            "and the one here lacks it"
        } else {
            &format!("and none was found; set ROCM_PATH, or {}", rukh_settings::how_to_install("hiprtc"))
        };
        rukh_report::error(&format!("{name} needs ROCm's own hiprtc, {lack}"));
        let text = if arguments[0] as c_int == 0 { c"HIPRTC_SUCCESS" } else { c"hiprtc is not installed" };
        return if name == "hiprtcGetErrorString" { text.as_ptr() as usize } else { INTERNAL_ERROR as usize };
    };
    let [a, b, c, d, e, f, g, h] = arguments;
    // SAFETY: the caller passed what this function of hiprtc takes, and a C function ignores further arguments.
    let function = unsafe { std::mem::transmute::<usize, Function>(address) };
    function(a, b, c, d, e, f, g, h)
}

macro_rules! forwarded {
    ($($name:ident)*) => {
        export!($(
            fn $name(
                a: usize,
                b: usize,
                c: usize,
                d: usize,
                e: usize,
                f: usize,
                g: usize,
                h: usize
            ) -> Constant<usize> {
                Constant(forward(stringify!($name), [a, b, c, d, e, f, g, h]))
            }
        )*);
    };
}

forwarded! {
    hiprtcAddNameExpression hiprtcCompileProgram hiprtcCreateProgram hiprtcDestroyProgram hiprtcGetBitcode
    hiprtcGetBitcodeSize hiprtcGetCode hiprtcGetCodeSize hiprtcGetErrorString hiprtcGetLoweredName hiprtcGetProgramLog
    hiprtcGetProgramLogSize hiprtcLinkAddData hiprtcLinkAddFile hiprtcLinkComplete hiprtcLinkCreate hiprtcLinkDestroy
    hiprtcVersion
}
