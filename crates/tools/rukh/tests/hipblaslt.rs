//! hipBLASLt, from C++ programs that check themselves.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod support;

use rukh_testkit::check_tool;
use std::process::Command;
use support::{finish, libraries, rukh, source};

#[test]
fn the_c_functions_of_rocm_6_and_7() {
    let directory = libraries().display().to_string();
    for (release, soname) in [(6, "libhipblaslt.so.0"), (7, "libhipblaslt.so.1")] {
        let program = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut compiler = Command::new("g++");
        compiler.args(["-std=c++17", "-w", "-D__HIP_PLATFORM_AMD__", &format!("-DROCM={release}")]);
        compiler.arg(source("libraries/hipblaslt.cpp")).arg("-o").arg(&program);
        compiler.args(["-L", &directory, &format!("-Wl,-rpath-link,{directory}")]);
        check_tool(compiler.arg(format!("-l:{soname}")).arg("-l:libamdhip64.so.5"), b"");
        let ran = finish(rukh().arg("run").arg(&program));
        assert_eq!((ran.status, ran.output.as_str()), (0, ""), "{}", ran.errors);
        assert!(ran.errors.contains("hipblasLtMatmul: the bias is null"), "{}", ran.errors);
    }
}

mod current_rocm {
    use crate::support::{finish, in_root, source};

    #[test]
    #[ignore = "needs a root with a current ROCm"]
    fn the_classes_work_through_amds_header() {
        let folder = tempfile::tempdir().unwrap();
        let script = r#"hipcc --offload-arch=gfx942 -std=c++17 -w "$0" -lhipblaslt -o "$1" && "$1""#;
        let mut command = in_root("rocm7", "libhipblaslt-dev,libhipblas-common-dev");
        command.args(["run", "sh", "-c", script]).arg(source("libraries/hipblaslt_ext.cpp"));
        let ran = finish(command.arg(folder.path().join("program")));
        assert_eq!((ran.status, ran.output.as_str()), (0, ""), "{}", ran.errors);
    }
}
