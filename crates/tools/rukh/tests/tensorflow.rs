//! Unmodified wheels of tensorflow-rocm, and the other clients of `ROCM_PATH`. The scripts check themselves.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod support;

use rukh_testkit::client;
use std::fs;
use support::{Ran, finish, rukh, source};

/// `gpus` may be empty.
fn python(name: &str, gpus: &str, arguments: &[&str]) -> Ran {
    let mut command = rukh();
    command.current_dir(source("tensorflow")).env("RUKH_GPU", gpus).env("PYTHONDONTWRITEBYTECODE", "1");
    let ran = finish(command.env_remove("ROCM_PATH").arg("run").arg(client(name)).args(arguments));
    assert!(ran.status == 0, "status {}\n{}{}", ran.status, ran.output, ran.errors);
    // TensorFlow goes on after some failed calls. `libraries.py` passes a wrong `lda` on purpose.
    let is_complaint =
        |line: &str| line.starts_with("rukh: error") || line.starts_with("rukh: ") && line.contains("is not supported");
    assert!(!ran.errors.lines().any(|line| is_complaint(line) && !line.contains("lda is 8")), "{}", ran.errors);
    ran
}

#[test]
fn operations_agree_with_the_cpu() {
    python("tf2.9", "", &["operations.py", "--at-least=270"]);
}

#[test]
fn a_card_that_the_wheel_has_no_code_for_trains() {
    let ran = python("tf2.9", "gfx1031", &["models.py", "convolutional", "recurrent", "stacked-cells"]);
    assert!(ran.errors.contains("HSA_OVERRIDE_GFX_VERSION=10.3.0"), "{}", ran.errors);
}

#[test]
fn two_devices_train_together() {
    python("tf2.9", "gfx900,gfx900", &["models.py", "mirrored"]);
}

#[test]
fn what_tensorflow_leaves_out_of_hipsolver_and_recurrent_networks_is_right_too() {
    python("tf2.9", "", &["libraries.py"]);
}

#[test]
fn generated_kernels_agree_with_the_cpu() {
    python("tf2.9", "gfx701", &["generated_kernels.py", "gfx701"]);
}

#[test]
#[ignore = "it compiles 700 kernels, and then 100 for the host"]
fn generated_kernels_agree_in_all_types_and_on_the_host() {
    python("tf2.9", "gfx1030", &["generated_kernels.py", "gfx1030", "--all-types"]);
    python("tf2.9", "", &["generated_kernels.py", "cpu"]);
}

#[test]
#[ignore = "it is slow"]
fn version_2_9_agrees_in_all_types_and_trains_each_model() {
    python("tf2.9", "gfx900", &["operations.py", "--all-types", "--at-least=270"]);
    python("tf2.9", "", &["models.py", "mobile", "transformer", "mixed-precision"]);
    let ran = python("tf2.9", "", &["../../../../../examples/train.py"]);
    let (percent, rest) = ran.output.lines().last().unwrap().split_once('%').unwrap();
    assert!(percent.parse::<u32>().unwrap() >= 80 && rest.ends_with("GPU:0"), "{}", ran.output);
}

#[test]
#[ignore = "it installs another wheel"]
fn version_2_2_runs_on_gfx803() {
    // `docs/tensorflow.md` says what the wheel itself gets wrong in these. Its CPU has no grouped convolution.
    let without = "Mean IFFT IFFT2D IFFT3D MaxPool3D MaxPool3DGrad AvgPool3D AvgPool3DGrad GroupedConv2D".split(' ');
    python(
        "tf2.2",
        "gfx803",
        &Vec::from_iter(["operations.py", "--at-least=200", "--without"].into_iter().chain(without)),
    );
    python("tf2.2", "gfx803", &["models.py", "convolutional", "recurrent"]);
}

#[test]
#[ignore = "it installs another wheel"]
fn version_2_14_compiles_its_kernels_as_it_runs() {
    python("tf2.14", "", &["operations.py", "--at-least=270"]);
    python("tf2.14", "", &["models.py", "convolutional", "recurrent", "xla", "xla-convolutional"]);
    let without_tools = "import os; os.environ['ROCM_PATH'] = '/none'; import tensorflow as tf; tf.constant(1.0)";
    let errors = python("tf2.14", "", &["-c", without_tools]).errors;
    assert!(errors.contains("the package rocm-device-libs") && errors.contains("the package lld"), "{errors}");
}

#[test]
#[ignore = "it installs two more clients"]
fn hipcc_tinygrad_and_tensorflow_share_one_rocm_path() {
    let directory = tempfile::tempdir().unwrap();
    let tinygrad = client("tinygrad");
    let script = r#"set -e
        hipcc -w --offload-arch=gfx1030 "$1" -o app && ./app
        DEV=HIP "$2" -c 'from tinygrad import Tensor; x = Tensor([1., 2]) * 3; print(x.device, x.tolist())'
        RUKH_GPU= "$3" -c 'import tensorflow as tf; x = tf.constant([7.5]) % 2; print(x.device[-5:], x.numpy())'"#;
    let mut command = rukh();
    command.current_dir(&directory).env("COMGR_PATH", tinygrad.ancestors().nth(2).unwrap().join("lib/libamd_comgr.so"));
    command.args(["run", "--gpu", "gfx1030", "sh", "-c", script, "sh"]).arg(source("programs/square.hip"));
    let ran = finish(command.arg(&tinygrad).arg(client("tf2.14")));
    assert!(ran.status == 0 && ran.output.ends_with("HIP [3.0, 6.0]\nGPU:0 [1.5]\n"), "{ran:?}");
}

#[test]
fn the_rocm_path_mirrors_the_users_and_adds_only_what_that_lacks() {
    let own = tempfile::tempdir().unwrap();
    for file in ["share/notes", "llvm/bin/ld.lld", "lib/libother.so"] {
        fs::create_dir_all(own.path().join(file).parent().unwrap()).unwrap();
        fs::write(own.path().join(file), format!("{file}\n")).unwrap();
    }
    let script = r#"set -e; cd "$ROCM_PATH"; cat share/notes llvm/bin/ld.lld lib/libother.so
        ls amdgcn/bitcode/ocml.bc lib/libamdhip64.so; test "$ROCM_PATH" = "$("$0" run printenv ROCM_PATH)""#;
    let ran = finish(rukh().env("ROCM_PATH", own.path()).args(["run", "sh", "-c", script, env!("CARGO_BIN_EXE_rukh")]));
    let wanted = "share/notes\nllvm/bin/ld.lld\nlib/libother.so\namdgcn/bitcode/ocml.bc\nlib/libamdhip64.so\n";
    assert_eq!((ran.status, &*ran.output), (0, wanted), "{ran:?}");
    assert_eq!(own.path().join("lib").read_dir().unwrap().count(), 1);

    // Build trees record the mirror's path, which must outlive changes to ROCm and to rukh.
    let in_run = |script| finish(rukh().env("ROCM_PATH", own.path()).args(["run", "sh", "-c", script])).output;
    let mirror = in_run("echo $ROCM_PATH");
    fs::write(own.path().join("lib/libnew.so"), "new\n").unwrap();
    assert_eq!(in_run("echo $ROCM_PATH; cat $ROCM_PATH/lib/libnew.so"), format!("{mirror}new\n"));
    assert!(!mirror.starts_with(support::libraries().to_str().unwrap()));
}
