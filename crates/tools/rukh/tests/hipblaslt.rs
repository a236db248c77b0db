//! hipBLASLt, from C++ programs that check themselves.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod support;

use rukh_testkit::check_tool;
use std::process::Command;
use support::{finish, rukh, source};

#[test]
fn the_c_functions_of_rocm_6_and_7() {
    let search_path = finish(rukh().args(["run", "printenv", "LD_LIBRARY_PATH"])).output;
    for (release, soname) in [(6, "libhipblaslt.so.0"), (7, "libhipblaslt.so.1")] {
        let program = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut compiler = Command::new("g++");
        compiler.args(["-std=c++17", "-w", "-D__HIP_PLATFORM_AMD__", &format!("-DROCM={release}")]);
        compiler.arg(source("libraries/hipblaslt.cpp")).arg("-o").arg(&program);
        let directory = search_path.trim().split(':').next().unwrap();
        compiler.args(["-L", directory, &format!("-Wl,-rpath-link,{directory}")]);
        check_tool(compiler.arg(format!("-l:{soname}")).arg("-l:libamdhip64.so.5"), b"");
        let ran = finish(rukh().arg("run").arg(&program));
        assert_eq!((ran.status, ran.output.as_str()), (0, ""), "{}", ran.errors);
        assert!(ran.errors.contains("hipblasLtMatmul: the bias is null"), "{}", ran.errors);
    }
}
