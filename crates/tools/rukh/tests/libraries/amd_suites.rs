//! AMD's test programs and llama.cpp on rukh's BLAS, in roots with a current ROCm. `scripts/test --rocm` runs these.

use crate::support::{finish, in_root};

/// Runs a program of ROCm 7.2 on one of `shards` parts of the tests that `filter` names. Gives how many passed.
fn passes(package: &str, program: &str, filter: &str, shards: u32) -> usize {
    let mut command = in_root("rocm7", &format!("{package},libopenblas0-pthread"));
    command
        .env("OPENBLAS_NUM_THREADS", "1")
        .env("GTEST_TOTAL_SHARDS", shards.to_string())
        .env("GTEST_SHARD_INDEX", "0");
    let program = format!("/usr/libexec/rocm/{package}/{program}");
    let ran = finish(command.args(["run", &program, &format!("--gtest_filter={filter}")]));
    let failures: Vec<_> = ran.output.lines().filter(|line| line.contains("FAILED")).collect();
    assert_eq!((ran.status, failures), (0, vec![]));
    let summary = ran.output.lines().find_map(|line| line.strip_prefix("[  PASSED  ] ")).unwrap();
    summary.split(' ').next().unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs a root with a current ROCm"]
fn a_sample_of_rocblas_test_passes() {
    // rukh does not write the logs of `ROCBLAS_LAYER`.
    assert!(passes("librocblas5-tests", "rocblas-test", "*quick*-*logging*", 18) >= 20_000);
}

#[test]
#[ignore = "needs a root with a current ROCm"]
fn a_sample_of_hipblas_test_passes() {
    assert!(passes("libhipblas3-tests", "hipblas-test", "*quick*", 8) >= 5_000);
}

/// ggml drops its HIP back end in silence if hipBLAS cannot be loaded.
#[test]
#[ignore = "needs a root with a current ROCm"]
fn llama_cpp_multiplies_through_hipblas() {
    const PROGRAM: &str = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops";
    let arguments = ["run", "--log", "api", PROGRAM, "-b", "ROCm0", "-o", "OUT_PROD,SOLVE_TRI"];
    let ran = finish(in_root("rocm6", "llama.cpp-tests,libggml0-backend-hip").args(arguments));
    assert_eq!(ran.status, 0, "{}", ran.output);
    for function in ["hipblasSgemmStridedBatched(", "hipblasStrsmBatched("] {
        assert!(ran.errors.contains(function), "{function} was not called");
    }
}
