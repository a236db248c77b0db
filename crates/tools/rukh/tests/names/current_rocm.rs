//! Against ROCm 6.4 and 7.2, each in a root of its own. `scripts/test --rocm` runs these.

use crate::exports::hold_against;
use crate::support::{finish, in_root, root_with};

const OF_BOTH: &str = "libhipblaslt1,libhipfft0,libhiprand1,libmiopen1,librocsolver0,libroctx64-4";

#[test]
#[ignore = "needs a root with a current ROCm"]
fn every_name_of_rocm_6_is_exported() {
    let held = hold_against(&root_with("rocm6", &format!("{OF_BOTH},libhipblas2,libhipsolver0,libhipsparse1")));
    assert!(held.len() >= 16, "{held:?}");
}

#[test]
#[ignore = "needs a root with a current ROCm"]
fn every_name_of_rocm_7_is_exported() {
    let more = "libhipblas3,libhipsolver1,libhipsparse4,libhipsparselt0,librccl1,librocm-core1,\
                librocprofiler-register-0";
    let held = hold_against(&root_with("rocm7", &format!("{OF_BOTH},{more}")));
    assert!(held.len() >= 20, "{held:?}");
}

#[test]
#[ignore = "needs a root with a current ROCm"]
fn amds_test_programs_get_rukhs_libraries() {
    for library in ["rocblas5", "hipblas3", "hipblaslt1", "rocsolver0", "hipsolver1", "hipfft0"] {
        let package = format!("lib{library}-tests");
        let stem = library.trim_end_matches(char::is_numeric);
        let program = format!("/usr/libexec/rocm/{package}/{stem}-test");
        // The loader then binds every import, lists the libraries and ends.
        let listing = ["run", "env", "LD_TRACE_LOADED_OBJECTS=1", "LD_BIND_NOW=1", "LD_WARN=1", &program];
        let ran = finish(in_root("rocm7", &package).args(listing));
        let line = ran.output.lines().find(|line| line.contains(&format!("/lib{stem}.so")));
        assert!(line.is_some_and(|line| line.contains("/rukh/")) && ran.errors.is_empty(), "{ran:?}");
    }
}
