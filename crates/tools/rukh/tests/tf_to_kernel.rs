//! What `tf_to_kernel` makes of its flags and its input. `tensorflow.rs` holds its operations against TensorFlow's.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod support;

use rukh_testkit::check_tool;
use std::fs;
use std::path::Path;
use std::process::Command;
use support::{Ran, finish, rukh, source};

const IS_FINITE: &str = include_str!("tensorflow/is_finite_gpu_f16_i1.mlir");
const TARGETS: [&str; 7] = ["gfx701", "gfx702", "gfx803", "gfx900", "gfx904", "gfx906", "gfx908"];

/// By its own path, and with no variables. The output is `k.o`.
fn generate(directory: &Path, text: &[u8], flags: &[&str], llvm: Option<&Path>) -> Ran {
    let path = finish(rukh().args(["run", "sh", "-c", "command -v tf_to_kernel"])).output;
    fs::write(directory.join("k.mlir"), text).unwrap();
    let mut command = Command::new(path.trim_end());
    command.env_clear().envs(llvm.map(|llvm| ("RUKH_LLVM", llvm))).current_dir(directory);
    finish(command.args(["--input=k.mlir", "--output", "k.o"]).args(flags))
}

/// The message.
fn refused(text: &str, flags: &[&str], llvm: Option<&Path>) -> String {
    let directory = tempfile::tempdir().unwrap();
    let ran = generate(directory.path(), text.as_bytes(), flags, llvm);
    assert_eq!((ran.status, directory.path().read_dir().unwrap().count()), (1, 1), "{text}\n{ran:?}");
    ran.errors
}

#[test]
fn is_finite_is_right_for_every_half_on_each_target_with_the_oldest_llvm_and_the_newest() {
    let arch = format!("--arch={}", TARGETS.join(","));
    let flags = ["--unroll_factors=4", "--tile_sizes=256", &arch, "--enable_ftz=False", "--cpu_codegen=False"];
    for llvm in [None, Some(Path::new("/usr/lib/llvm-15"))] {
        let directory = tempfile::tempdir().unwrap();
        let ran = generate(directory.path(), IS_FINITE.as_bytes(), &flags, llvm);
        assert_eq!((ran.status, &*ran.errors), (0, ""));
        let mut cc = Command::new("cc");
        cc.current_dir(&directory).arg(source("tensorflow/every_half.c")).args(["k.o", "-lamdhip64"]);
        check_tool(&mut cc, b"");
        for target in TARGETS {
            let ran = finish(rukh().args(["run", "--gpu", target]).arg(directory.path().join("a.out")));
            assert_eq!(
                ran.output + &ran.errors,
                format!("{target}: 65536 right, in 128 by 512 with strides 512 and 1\n")
            );
        }
    }
}

#[test]
fn the_spellings_of_a_function_make_one_object() {
    let made = |text: String| {
        let directory = tempfile::tempdir().unwrap();
        let flags = ["-arch", "gfx90a:sramecc+:xnack-", "--enable_ftz", "--jit=False", "--max-supported-rank=5"];
        let ran = generate(directory.path(), text.as_bytes(), &flags, None);
        assert_eq!(ran.status, 0, "{text}\n{ran:?}");
        fs::read(directory.path().join("k.o")).unwrap()
    };
    let plain = made(IS_FINITE.to_owned());
    let id = b"hipv4-amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-";
    assert!(plain.windows(id.len()).any(|window| window == id));
    let attributes = r#"(%arg0) {T = f16, device = "a \" } b", list = [1, {a = <2>}]} :"#;
    for text in [
        format!("\u{feff}// A comment.\n\nbuiltin.{IS_FINITE}").replace('\n', "\r\n"),
        format!("module attributes {{a.b}} {{ func.{IS_FINITE} }} loc(#loc)\n#loc = loc(\"a\":1:2)"),
        IS_FINITE.replace("return", "func.return").replace("(%arg0) :", attributes).replace("*x", " * x "),
    ] {
        assert!(made(text.clone()) == plain, "{text}");
    }
}

#[test]
fn a_mistake_in_the_input_is_named_with_its_line_and_column() {
    for (from, to, message) in [
        ("tf.IsFinite", "tf.MatMul", "3:8: error: unknown operation 'tf.MatMul'"),
        ("f16", "f8", "1:52: error: unknown type 'f8'"),
        ("*xf16", "*xcomplex<f32>", "1:52: error: unknown type 'complex'"),
        ("*xf16", "4xf16", "1:50: error: a tensor must be unranked"),
        ("f16", "i32", "3:8: error: tf.IsFinite takes floats, not i32"),
        ("tf.IsFinite", "tf.Less", "3:8: error: tf.Less takes 2 operands, not 1"),
        ("tf.IsFinite", "tf.Abs", "3:45: error: the result of tf.Abs has elements of f16, not of i1"),
        (": (tensor<*xf16>)", ": (tensor<*xf32>)", "3:32: error: '%arg0' has elements of f16, not of f32"),
        ("(%arg0) :", "(%x) :", "3:22: error: '%x' is not defined"),
        ("%0 =", "%arg0 =", "3:3: error: '%arg0' is defined twice"),
        ("(%arg0) :", "(%arg0 :", "3:28: error: expected ',' or ')', but found ':'"),
        ("(%arg0) :", "(%arg0) {a = \"b} :", "3:34: error: this string does not end"),
        ("\n}\n", "\n", "5:1: error: expected '}', but found the end of the file"),
        ("func", "\u{1b}[2J", "1:1: error: expected 'func', but found '\u{fffd}'"),
        (IS_FINITE, "", "1:1: error: expected 'func', but found the end of the file"),
    ] {
        let errors = refused(&IS_FINITE.replace(from, to), &["--arch=gfx900"], None);
        assert!(errors.starts_with(&format!("k.mlir:{message}")), "{to}: {errors}");
    }
    let deep = IS_FINITE.replace("tf_entry", &format!("a = {}", "[".repeat(1 << 20)));
    assert!(refused(&deep, &["--arch=gfx900"], None).len() < 1000);
}

#[test]
fn a_mistake_in_the_flags_is_named() {
    for (flags, message) in [
        (&["--arch=gfx900,gfx999"][..], "--arch:1:8: error: unknown target 'gfx999'"),
        (&["--arch=sm_70"], "unknown target 'sm_70'"),
        (&["--arch=gfx803:sramecc+"], "gfx803 does not have that feature"),
        (&["--arch=gfx900", "--enable_ftz=maybe"], "--enable_ftz:1:1: error: expected True or False"),
        (&["--arch=gfx900", "--unroll_factors=4,0"], "--unroll_factors:1:3: error: expected a number from 1 to 64"),
        (&["--arch=gfx900", "--tile_sizes=2048"], "at most 1024"),
        (&["--arch=gfx900", "--fast"], "unknown flag '--fast'"),
        (&["--arch=gfx900", "--input=none.mlir"], "cannot read none.mlir"),
        (&["--arch=gfx900", "--output=none/k.o"], "cannot write none/k.o"),
        (&["--arch"], "--arch needs a value"),
        (&[], "--arch is needed"),
    ] {
        let errors = refused(IS_FINITE, flags, None);
        assert!(errors.contains(message), "{flags:?}: {errors}");
    }
    let errors = refused(IS_FINITE, &["--arch=gfx1201"], Some(Path::new("/usr/lib/llvm-15")));
    assert!(errors.contains("tf.IsFinite of f16") && errors.contains("for gfx1201"), "{errors}");
}

#[test]
fn if_llvm_dies_the_operation_and_the_target_are_named() {
    let directory = tempfile::tempdir().unwrap();
    let library = directory.path().join("libLLVM.so.22");
    let dies = b"__attribute__((constructor)) static void die(void) { __builtin_trap(); }";
    check_tool(Command::new("cc").args(["-shared", "-xc", "-", "-o"]).arg(&library), dies);
    assert_eq!(
        refused(IS_FINITE, &["--arch=gfx701"], Some(&library)),
        "tf_to_kernel: error: cannot compile tf.IsFinite of f16 in @IsFinite_GPU_DT_HALF_DT_BOOL for gfx701: \
         LLVM's process died\n"
    );
}
