//! `rukh inspect`, against what clang says of the same code.

use crate::support::{Ran, finish, rukh, source};
use crate::{assert_fails, assert_has, compile, json, list_devices, put, square};
use rukh_testkit::check_tool;
use serde_json::json;
use std::path::Path;
use std::process::Command;
use tempfile::tempdir;

fn inspect(file: &Path, flags: &[&str]) -> Ran {
    finish(rukh().arg("inspect").arg(file).args(flags))
}

#[test]
fn resources_and_occupancy_are_those_that_clang_reports() {
    let directory = tempdir().unwrap();
    let object = directory.path().join("resources.co");
    for target in ["gfx803", "gfx90a", "gfx1030", "gfx1100"] {
        let flags =
            [&format!("--offload-arch={target}"), "-Rpass-analysis=kernel-resource-usage", "--offload-compress"];
        let remarks = String::from_utf8(compile(&source("clients/resources.hip"), &flags, &object).stderr).unwrap();
        let described = json(&inspect(&object, &["--json"]));
        let kernels = described["code_objects"][0]["kernels"].as_array().unwrap();
        assert_eq!((&described["targets"], kernels.len()), (&json!([target]), 5));
        for kernel in kernels {
            let name = kernel["name"].as_str().unwrap();
            let remarks = remarks.split_once(&format!("Function Name: {name}")).unwrap().1;
            let stated =
                |label| remarks.split_once(label).unwrap().1.split(' ').next().unwrap().parse::<u64>().unwrap();
            for (field, label) in [
                (&kernel["sgprs"], "TotalSGPRs: "),
                (&kernel["vgprs"], " VGPRs: "),
                (&kernel["vgpr_spills"], "VGPRs Spill: "),
                (&kernel["scratch_bytes"], "ScratchSize [bytes/lane]: "),
                (&kernel["lds_bytes"], "LDS Size [bytes/block]: "),
                (&kernel["occupancy"]["waves_per_simd"], "Occupancy [waves/SIMD]: "),
            ] {
                assert_eq!(field, stated(label), "{label} of {name} on {target}");
            }
            assert_eq!(kernel["unsupported_opcodes"], if name == "halting" { json!(["s_sethalt"]) } else { json!([]) });
        }
    }
    let parts = ["(VGPRs)", "(LDS)", "pointer@0:8, value@8:1, value@16:8", "gfx1100: rukh lacks s_sethalt"];
    assert_has(&inspect(&object, &[]).output, &parts);
}

#[test]
fn extracted_code_disassembles_as_llvm_has_it() {
    let directory = tempdir().unwrap();
    let path = inspect(&square(), &["--extract", directory.path().to_str().unwrap()]).output;
    let theirs = check_tool(Command::new("llvm-objdump-22").args(["-d", path.trim_end()]), b"");
    let ours = inspect(&square(), &["--disassemble", "--kernel", "square<float>"]).output;
    let opcodes = |text: &str, indent| {
        Vec::from_iter(text.lines().filter_map(|it| Some(it.strip_prefix(indent)?.split(' ').next()?.to_owned())))
    };
    let expected = opcodes(&String::from_utf8(theirs).unwrap(), "\t");
    assert!(expected.len() > 20 && opcodes(&ours, "  ") == expected, "{ours}");
    assert_has(&ours, &["square.hip:8\n"]);
}

#[test]
fn a_program_gives_its_targets_and_its_libraries() {
    let described = json(&inspect(&list_devices(), &["--json"]));
    assert_eq!(described["targets"], json!(["gfx1030", "gfx803", "gfx902"]));
    assert!(described["needs"].as_array().unwrap().contains(&json!("libamdhip64.so.5")));
    assert_eq!(json(&inspect(&list_devices(), &["--json", "--target", "rx560"]))["targets"], json!(["gfx803"]));
}

#[test]
fn what_is_not_there_is_named() {
    assert_fails(&inspect(Path::new("/bin/sh"), &[]), 2, "holds no code for AMD GPUs");
    assert_fails(&inspect(Path::new("/dev/zero"), &[]), 2, "not a regular file");
    assert_fails(&inspect(&square(), &["--target", "gfx90a"]), 2, "only for gfx803");
    assert_fails(&inspect(&square(), &["--kernel", "cube"]), 2, "no kernel with \"cube\"");
}

#[test]
fn a_damaged_bundle_gets_an_answer_or_a_message() {
    let directory = tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(9);
    let whole = std::fs::read(source("../demo/mandelbrot.co")).unwrap();
    for round in 0..40 {
        let mut bytes = whole[..if round % 4 == 0 { random.usize(1..whole.len()) } else { whole.len() }].to_vec();
        for _ in 0..round * 5 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        let ran = inspect(&put(directory.path(), "damaged", bytes), &[["--json", "--disassemble", "--all"][round % 3]]);
        assert!(ran.status == 0 || ran.status == 2 && ran.errors.starts_with("rukh: error: "), "{round}: {ran:#?}");
    }
}
