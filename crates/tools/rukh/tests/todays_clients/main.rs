//! Today's clients, as they are installed and with no flag but the one that forbids falling back to the CPU.
//! `scripts/test --rocm` runs these.

#[path = "../support/mod.rs"]
mod support;

mod current_rocm {
    use crate::support::{finish, in_root, root_with, rukh, source};
    use rukh_testkit::{check_tool, client};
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

    /// PyTorch's wheel brings AMD's libraries under names without versions, and forces them on itself by an RPATH.
    /// Empty libraries stand in for those copies.
    #[test]
    #[ignore = "needs roots with a current ROCm"]
    fn what_pytorch_loads_and_calls() {
        let script = r#"
            set -e
            cd "$1"
            for name in amdhip64 hsa-runtime64 MIOpen rocblas hipblas hipblaslt hipfft hipsolver rccl rocm_smi64; do
                gcc -shared -x c /dev/null -o lib$name.so
                libraries="$libraries -l$name"
            done
            hipcc --offload-arch=gfx90a -std=c++17 -w -shared -fPIC -I. "$0" -o libtorch_hip.so -L. \
                -Wl,--no-as-needed,--disable-new-dtags,-rpath,'$ORIGIN' $libraries"#;
        let load = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL).train())";
        let folder = tempfile::tempdir().expect("a directory");
        let headers = root_with("rocm6", "libmiopen-dev").join("usr/include/miopen");
        check_tool(Command::new("cp").arg("-r").arg(headers).arg(folder.path()), b"");
        let mut build = in_root("rocm7", "libhipblas-dev,libhipblaslt-dev,librocblas-dev");
        build.args(["run", "sh", "-c", script]).arg(source("todays_clients/like_pytorch.hip"));
        check_tool(build.arg(folder.path()), b"");

        let mut run = in_root("rocm7", "python3");
        let ran = finish(run.args(["run", "python3", "-c", load]).arg(folder.path().join("libtorch_hip.so")));
        assert_eq!((ran.status, &*ran.output, &*ran.errors), (0, "", ""));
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
