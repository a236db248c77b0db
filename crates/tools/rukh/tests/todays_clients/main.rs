//! Today's clients, as they are installed and with no flag but the one that forbids falling back to the CPU.
//! `scripts/test --rocm` runs these.

#[path = "../support/mod.rs"]
mod support;

mod current_rocm {
    use crate::support::{finish, in_root, rukh, source};
    use rukh_testkit::client;
    use std::process::Command;

    fn check(mut rukh: Command, name: &str, cases: usize) {
        rukh.args(["run", "--require-gpu"]).arg(client(name)).arg("-B");
        let ran = finish(rukh.arg(source(&format!("todays_clients/with_{name}.py"))));
        assert_eq!((ran.status, ran.output.matches("agrees").count()), (0, cases), "{ran:?}");
    }

    #[test]
    #[ignore = "it installs a client"]
    fn triton() {
        check(rukh(), "triton", 1);
    }

    #[test]
    #[ignore = "it installs a client"]
    fn onnx_runtime() {
        check(rukh(), "onnxruntime", 1);
    }

    #[test]
    #[ignore = "it installs a client"]
    fn jax() {
        check(rukh(), "jax", 6);
    }

    #[test]
    #[ignore = "needs a root with a current ROCm"]
    fn cupy() {
        check(in_root("rocm7", "libhiprtc7,librocthrust-dev,libhipcub-dev"), "cupy", 7);
    }

    /// Its own test program holds each operation against its CPU back end.
    #[test]
    #[ignore = "needs a root with a current ROCm"]
    fn llama_cpp() {
        let script = "$(dpkg -L llama.cpp-tests | grep /test-backend-ops$) -b ROCm0 -o RMS_NORM,OUT_PROD";
        let mut rukh = in_root("rocm6", "llama.cpp-tests,libggml0-backend-hip");
        let ran = finish(rukh.args(["run", "--require-gpu", "sh", "-c", script]));
        assert!(ran.status == 0 && ran.output.contains("tests passed"), "{ran:?}");
    }
}
