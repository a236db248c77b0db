//! What `rukh` promises of its commands, flags, variables, output and exit statuses.

mod support;

use serde_json::json;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use support::{build, finish, list_devices, rukh, run_with_report, source, square};

fn overrun() -> PathBuf {
    build(&source("clients/overrun.hip"), "gfx1030", &[])
}

#[test]
fn a_clean_run_passes_on_the_streams_the_arguments_and_the_status() {
    let script = r#"cat; printf '%s|' "$@" >&2; exit 7"#;
    let input = std::fs::File::open(source("programs/check.h")).unwrap();
    let ran = finish(rukh().args(["run", "sh", "-c", script, "sh", "--gpu", "a b", "--"]).stdin(input));
    assert_eq!((ran.status, &*ran.output, &*ran.errors), (7, include_str!("programs/check.h"), "--gpu|a b|--|"));
}

#[test]
fn it_dies_of_the_signal_that_the_program_died_of() {
    assert_eq!(finish(rukh().args(["run", "--", "sh", "-c", "kill -TERM $$"])).status, -15);
}

#[test]
fn a_signal_reaches_the_program() {
    let script = "trap 'exit 42' TERM; echo ready; while :; do sleep 0.05; done";
    let mut child = rukh().args(["run", "sh", "-c", script]).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(42));
}

fn talker() -> PathBuf {
    build(&source("clients/talker.hip"), "gfx1030", &[])
}

#[test]
fn a_kernel_that_prints_into_a_closed_pipe_ends_the_program() {
    let mut child = rukh().arg("run").arg(talker()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGPIPE));
}

#[test]
fn a_name_beyond_ascii_is_demangled() {
    let ran = finish(rukh().arg("inspect").arg(talker()));
    assert!(ran.output.contains("größe(int*)"), "{ran:?}");
}

#[test]
fn suppressions_in_utf_16_are_refused_as_such() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, Vec::from_iter("\u{feff}race: *".encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    let ran = finish(rukh().args(["run", "--suppressions"]).arg(file.path()).arg("true"));
    assert!(ran.status != 0 && ran.errors.contains("UTF-16"), "{ran:?}");
}

#[test]
fn mistakes_are_named_before_the_program_runs() {
    for (arguments, status, message) in [
        (&["no-such-program"][..], 127, "no-such-program"),
        (&["/"], 126, "cannot run"),
        (&["--gpu", "gfx9000", "true"], 2, "no model \"gfx9000\""),
        (&["--memory", "lots", "true"], 2, "such as 8G"),
        (&["--threads", "0", "true"], 2, "from 1 to"),
        (&["--engine", "fast", "true"], 2, "auto, interp, jit and vulkan"),
        (&["--report", "/no/such/place", "true"], 125, "cannot write the report"),
    ] {
        let ran = finish(rukh().arg("run").args(arguments));
        assert!(ran.status == status && ran.errors.contains(message), "{arguments:?}: {ran:?}");
    }
}

#[test]
fn a_finding_names_all_that_is_known_in_both_engines() {
    for engine in ["interp", "jit"] {
        let (ran, findings) = run_with_report(&["--engine", engine], &overrun());
        let [finding] = &findings[..] else { panic!("{findings:?}") };
        let number = |value: &serde_json::Value| u64::from_str_radix(&value.as_str().unwrap()[2..], 16).unwrap();
        assert_eq!(number(&finding["address"]) - number(&finding["allocation"]["address"]), 4120);
        let expected = json!({"kind": "out-of-bounds", "kernel": "fill(int*, int)", "line": 6, "workgroup": [2, 0, 0], "thread": [5, 1, 0]});
        expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&finding[name], value, "{name}"));
        assert!(finding["file"].as_str().unwrap().ends_with("overrun.hip"));
        for text in [
            "overrun.hip:6:3",
            " 6 |   atomicAdd(",
            "instruction: global_atomic_add",
            "120 bytes past the end of the nearest allocation: 4000 bytes",
        ] {
            assert!(ran.errors.contains(text), "{text} is not in:\n{}", ran.errors);
        }
    }
}

#[test]
fn a_finding_of_any_descendant_sets_the_status() {
    let status = |flags: &[&str], script: &str| {
        finish(rukh().arg("run").args(flags).args(["sh", "-c", script]).arg(overrun())).status
    };
    assert_eq!(status(&[], r#"cd /; "$0"; true"#), 99);
    assert_eq!(status(&["--error-exitcode", "3"], r#""$0""#), 3);
    assert_eq!(status(&["--error-exitcode", "0"], r#""$0""#), 7);
    assert_eq!(status(&[], &format!(r#"'{}' run --error-exitcode 0 "$0"; true"#, env!("CARGO_BIN_EXE_rukh"))), 99);
}

#[test]
fn variables_choose_the_devices() {
    let targets = |variables: &[(&str, &str)]| {
        let ran = finish(rukh().arg("run").arg(list_devices()).envs(variables.iter().copied()));
        ran.output.lines().map(|line| line.split([' ', ':']).next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let three = ("RUKH_GPU", "gfx902,rx560,gfx1030");
    assert_eq!(targets(&[]), "gfx1030");
    assert_eq!(targets(&[("RUKH_GPU", ""), ("RUKH_ENGINE", ""), ("RUKH_REPORT", "")]), "gfx1030");
    assert_eq!(targets(&[three]), "gfx902 gfx803 gfx1030");
    assert_eq!(targets(&[three, ("HIP_VISIBLE_DEVICES", "2,0")]), "gfx1030 gfx902");
    assert_eq!(targets(&[three, ("ROCR_VISIBLE_DEVICES", "1,2"), ("HIP_VISIBLE_DEVICES", "0")]), "gfx803");
    assert_eq!(targets(&[three, ("HIP_VISIBLE_DEVICES", "-1")]), "hipGetDeviceCount(&count)");
    assert_eq!(targets(&[("HSA_OVERRIDE_GFX_VERSION", "8.0.3")]), "gfx803");
}

#[test]
fn a_sibling_is_noted_once_unless_the_override_is_set() {
    let run = |version| {
        finish(rukh().args(["run", "--gpu", "rx6700xt"]).arg(list_devices()).env("HSA_OVERRIDE_GFX_VERSION", version))
    };
    let plain = run("");
    let overridden = run("10.3.0");
    assert!(
        [&plain, &overridden].iter().all(|ran| ran.output == "gfx1030 rukh software GPU (Radeon RX 6700 XT)\n"),
        "{plain:?}"
    );
    assert_eq!((plain.errors.lines().count(), &*overridden.errors), (1, ""));
    assert!(run("ten").errors.contains("HSA_OVERRIDE_GFX_VERSION is \"ten\""));
}

#[test]
fn env_has_the_effect_of_run_and_quotes_its_values() {
    let directory = tempfile::tempdir().unwrap();
    let report = directory.path().join("it's $HOME `x`.jsonl");
    let exports = finish(rukh().arg("env").arg("--report").arg(&report)).output;
    let ran = finish(Command::new("sh").args(["-c", &format!("{exports} \"$0\"")]).arg(overrun()));
    assert_eq!((ran.status, std::fs::read_to_string(report).unwrap().lines().count()), (7, 1));
}

#[test]
fn a_run_path_to_another_hip_is_overridden() {
    let directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("other-hip");
    std::fs::create_dir_all(&directory).unwrap();
    std::fs::write(directory.join("libamdhip64.so.5"), "not rukh's").unwrap();
    let program = build(
        &source("clients/list_devices.hip"),
        "gfx1030",
        &[&format!("-Wl,--disable-new-dtags,-rpath,{}", directory.display())],
    );
    assert!(finish(rukh().arg("run").arg(program)).output.contains("rukh"));
}

#[test]
fn without_llvm_the_interpreter_goes_on_and_the_jit_is_refused() {
    let run = |engine| finish(rukh().args(["demo", "--engine", engine]).env("RUKH_LLVM", "/no/such/llvm"));
    let auto = run("auto");
    let jit = run("jit");
    assert!(
        auto.status == 0 && auto.errors.lines().count() == 1 && auto.errors.contains("stay on the interpreter"),
        "{auto:?}"
    );
    assert!(jit.status == 125 && jit.errors.contains("RUKH_LLVM"), "{jit:?}");
}

#[test]
fn the_oldest_llvm_compiles_too() {
    let program = build(&source("programs/access_patterns.hip"), "gfx1030", &[]);
    let ran = finish(rukh().args(["run", "--engine", "jit"]).arg(program).env("RUKH_LLVM", "/usr/lib/llvm-15"));
    assert_eq!((ran.status, &*ran.errors), (0, ""));
}

#[test]
fn the_cache_is_used_again_and_mended() {
    use std::os::unix::fs::MetadataExt;
    let cache = tempfile::tempdir().unwrap();
    let run = || {
        let ran = finish(rukh().args(["run", "--engine", "jit"]).arg(square()).env("RUKH_CACHE_DIR", cache.path()));
        assert_eq!((ran.status, &*ran.errors), (0, ""));
        let entry = cache.path().read_dir().unwrap().next().unwrap().unwrap();
        (entry.path(), entry.metadata().unwrap().ino(), entry.metadata().unwrap().len())
    };
    let first = run();
    assert_eq!(run(), first);
    std::fs::write(&first.0, "damaged").unwrap();
    assert_eq!(run().2, first.2);
}

#[test]
fn the_demo_runs_on_the_jit_with_the_code_of_its_source() {
    let ran = finish(rukh().arg("demo"));
    assert!(ran.status == 0 && ran.errors.is_empty() && ran.output.contains("engine   JIT"), "{ran:?}");
    assert_is_current("../demo/build", "../demo/mandelbrot.co");
}

#[test]
fn the_kernels_for_hipffts_callbacks_are_those_of_their_source() {
    assert_is_current("../../../faces/hipfft/kernels/build", "../../../faces/hipfft/kernels/callbacks.co");
}

/// `script` must still build the code that `bundle` has.
fn assert_is_current(script: &str, bundle: &str) {
    let rebuilt = tempfile::NamedTempFile::new().expect("a temporary file").into_temp_path();
    rukh_testkit::check_tool(Command::new(source(script)).arg(&rebuilt), b"");
    let disassemble = |bundle: &std::path::Path| {
        let mut unbundle = Command::new("clang-offload-bundler-22");
        unbundle
            .args(["--unbundle", "--type=o", "--targets=hipv4-amdgcn-amd-amdhsa--gfx90a", "--output=-"])
            .arg(format!("--input={}", bundle.display()));
        rukh_testkit::check_tool(
            Command::new("llvm-objdump-22").args(["-d", "-"]),
            &rukh_testkit::check_tool(&mut unbundle, b""),
        )
    };
    assert!(disassemble(&rebuilt) == disassemble(&source(bundle)), "{script} must be run again");
}

#[test]
fn gpus_lists_the_cards_with_their_figures() {
    let output = finish(rukh().arg("gpus")).output;
    let row = |card| {
        output.lines().find(|line| line.contains(card)).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(row("RX 580"), "gfx803 rx580 Radeon RX 580 36 64 1340 MHz 8 GiB 256 bit");
    assert_eq!(row("RX 6700 XT"), "gfx1031 rx6700xt Radeon RX 6700 XT 40 32 2581 MHz 12 GiB 192 bit");
}

#[test]
fn isa_counts_and_lists_the_opcodes() {
    let ask = |arguments: &[&str]| finish(rukh().arg("isa").args(arguments));
    let counts = ask(&["rx7600"]).output;
    let list = ask(&["gfx1102", "--list"]).output;
    let listed = ["", " exact ", " approximate ", " unsupported "]
        .map(|kind| list.lines().filter(|line| line.contains(kind)).count().to_string());
    assert_eq!(counts.lines().nth(1).unwrap().split_whitespace().skip(1).take(4).collect::<Vec<_>>(), listed);
    for line in ["exact v_dual_add_f32", "approximate v_exp_f32_e32", "unsupported s_sethalt"] {
        assert!(list.contains(&format!("gfx1100 {line}\n")), "{line}");
    }
    assert!(!ask(&["gfx90a:xnack+", "--list", "unsupported"]).output.contains("exact"));
    assert!(ask(&[]).output.contains("\ngfx701 "));
    let refused = ask(&["gfx600"]);
    assert!(refused.status == 2 && refused.errors.contains("there is no target \"gfx600\""), "{refused:?}");
}
