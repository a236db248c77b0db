//! MIOpen and rocBLAS, from programs that are built with AMD's headers.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "libraries/amd_suites.rs"]
mod current_rocm;
mod support;

use rukh_testkit::{check_tool, client};
use std::path::PathBuf;
use std::process::Command;
use support::{finish, on_lavapipe, rukh, source};

/// Those of ROCm 5.1, which TensorFlow's wheel carries.
fn headers() -> PathBuf {
    let python = client("tf2.9");
    let home = python.ancestors().nth(2).unwrap();
    home.join("lib/python3.10/site-packages/tensorflow/include/external/local_config_rocm/rocm/rocm/include")
}

/// `messages` must all be on its standard error. It prints nothing else unless a check fails.
fn build_and_run(name: &str, libraries: &[&str], status: i32, messages: &[&str]) {
    build_and_run_by(&mut rukh(), name, libraries, status, messages);
}

fn build_and_run_by(command: &mut Command, name: &str, libraries: &[&str], status: i32, messages: &[&str]) {
    let search_path = finish(rukh().args(["run", "printenv", "LD_LIBRARY_PATH"])).output;
    let program = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let mut compiler = Command::new("g++");
    compiler.args(["-std=c++17", "-O1", "-w", "-mf16c", "-D__HIP_PLATFORM_HCC__", "-I"]).arg(headers());
    compiler.arg(source(&format!("libraries/{name}.cpp"))).arg("-o").arg(&program);
    compiler.args(["-L", search_path.trim().split(':').next().unwrap()]).args(libraries).arg("-l:libamdhip64.so.5");
    check_tool(&mut compiler, b"");
    let ran = finish(command.arg("run").arg(&program));
    assert_eq!((ran.status, ran.output.as_str()), (status, ""), "{}", ran.errors);
    messages.iter().for_each(|message| assert!(ran.errors.contains(message), "{message:?} is not in {}", ran.errors));
}

#[test]
fn miopen() {
    let messages = [
        "miopenConvolutionForward: x points to memory that is not the device's",
        "x needs 20 bytes, and its allocation has 16 from there on",
        "y points to memory that has been freed",
        "x is null",
        "yDesc is [1, 1, 1, 1], and the output is [1, 1, 1, 2]",
        "convDesc's 2 groups do not divide the 1 channels of xDesc",
        "the output is empty: along the width",
        "xDesc was never created",
        "solution_id 999",
    ];
    build_and_run("miopen", &["-lMIOpen"], 0, &messages);
}

#[test]
fn miopen_fusions_and_newer_layers() {
    let messages = [
        "fusePlanDesc has not been compiled",
        "args has none for operation 1",
        "biasDesc is [1, 3, 1, 1], which does not repeat to [1, 2, 1, 2]",
        "data is no solution that rukh has saved",
        "indicesSizeInBytes is 4, and 8 are needed",
        "dropout is 1.5",
        "3 groups do not divide 2 channels",
        "without padding, longer sequences must come first",
        "miopenCreateMhaDescriptor is not supported",
    ];
    build_and_run("miopen_fusions", &["-lMIOpen"], 0, &messages);
}

#[test]
#[ignore = "it installs PyTorch"]
fn miopen_agrees_with_pytorch() {
    let ran = finish(rukh().arg("run").arg(client("torch")).arg(source("libraries/miopen_against_torch.py")));
    assert_eq!(ran.status, 0, "{}{}", ran.output, ran.errors);
}

#[test]
fn rocblas() {
    let messages = [
        "rocblas_sgemm: A points to memory that is not the device's",
        "C needs 16 bytes, and its allocation has 12",
        "lda is 1, and A has 2 rows",
        "m is -1",
        "trans_a is 7",
        "rocblas_sscal: alpha points to",
        "rocblas_sgemm_kernel_name is not supported",
    ];
    build_and_run("rocblas", &["-lrocblas", "-l:librocsolver.so.0"], 0, &messages);
}

#[test]
fn each_blas_routine_agrees_with_plain_loops() {
    build_and_run("blas_routines", &[], 0, &[]);
}

#[test]
fn blas_statuses_releases_and_workspaces() {
    let messages = ["hipblasSsymv: uplo is 111, which is none of its values", "rocblas_ssymv: incx is 0"];
    build_and_run("blas_contracts", &[], 0, &messages);
}

#[test]
fn solvers() {
    let messages = [
        "rocsolver_zpotrf: uplo is 123",
        "rocsolver_zpotrf: lda is 1, and must be at least 2",
        "rocsolver_zpotrf: A is not aligned to 8 bytes",
        "hipblasZgetrs: ldb is 1",
    ];
    let libraries = ["-Wl,--no-as-needed", "-l:libhipsolver.so.0", "-l:libhipblas.so.2", "-ldl"];
    build_and_run("solvers", &libraries, 0, &messages);
}

#[test]
fn a_bad_pointer_in_a_list_is_a_finding() {
    let message = "error[not-done]: rocblas_sscal_batched was not done: x[1] points to memory that is not the device's";
    build_and_run("rocblas_bad_list", &["-lrocblas"], 99, &[message]);
}

#[test]
fn each_name_of_the_libraries_loads() {
    let names = "libMIOpen.so libMIOpen.so.1 librocblas.so librocblas.so.0 librocblas.so.3 librocblas.so.4";
    for name in names.split(' ') {
        let ran = finish(rukh().args([
            "run",
            "env",
            &format!("LD_PRELOAD={name}"),
            "grep",
            "-c",
            "librukh.so",
            "/proc/self/maps",
        ]));
        assert_eq!((ran.status, ran.errors.as_str()), (0, ""), "{name}");
    }
}

#[test]
fn rocblas_multiplies_on_a_vulkan_device() {
    let mut command = rukh();
    on_lavapipe(&mut command, 8).env("RUKH_ENGINE", "vulkan").env("_RUKH_VULKAN", "moves,tells");
    build_and_run_by(
        &mut command,
        "rocblas",
        &["-lrocblas", "-l:librocsolver.so.0"],
        0,
        &["vulkan: multiplying", "go to the card"],
    );
}
