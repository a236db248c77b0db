//! Code objects of every version, and damaged ones.

mod support;

use rukh_testkit::check_tool;
use std::path::PathBuf;
use std::process::Command;
use support::{Ran, build, finish, rukh, source};

fn compile(clang: &str, version: u32, target: &str, bundled: bool) -> Vec<u8> {
    let mut command = Command::new(clang);
    let output = tempfile::NamedTempFile::new().expect("a file").into_temp_path();
    command.args(["-x", "hip", "-O2", "-nogpulib", "-nogpuinc", "--cuda-device-only", "-o"]).arg(&output);
    command.args([format!("-mcode-object-version={version}"), format!("--offload-arch={target}")]);
    command.arg(if bundled { "--gpu-bundle-output" } else { "--no-gpu-bundle-output" });
    check_tool(command.arg(source("clients/module_kernel.hip")), b"");
    std::fs::read(output).expect("clang's output")
}

fn load(flags: &[&str], images: &[Vec<u8>]) -> Ran {
    let directory = tempfile::tempdir().expect("a directory");
    let paths: Vec<PathBuf> = (0..images.len()).map(|number| directory.path().join(number.to_string())).collect();
    paths.iter().zip(images).try_for_each(|(path, image)| std::fs::write(path, image)).expect("room for the files");
    finish(rukh().arg("run").args(flags).arg(build(&source("clients/load_module.hip"), "gfx900", &[])).args(paths))
}

#[test]
fn each_release_of_hip_has_its_own_rules() {
    let directory = tempfile::tempdir().expect("a directory");
    let client = directory.path().join("client");
    let module = directory.path().join("module");
    check_tool(Command::new("cc").arg(source("clients/release_rules.c")).arg("-o").arg(&client), b"");
    std::fs::write(&module, compile("clang-22", 5, "gfx1030", false)).expect("room for the file");
    for (major, minor) in [(5, 2), (5, 5), (5, 7), (6, 0), (6, 2), (6, 4), (7, 1)] {
        let mut command = rukh();
        command.env("RUKH_HIP_ABI", format!("{major}.{minor}")).arg("run").arg(&client);
        command.arg(format!("libamdhip64.so.{major}")).arg(format!("{major}0{minor}")).arg(&module);
        let ran = finish(&mut command);
        let expected = if (major, minor) >= (6, 2) { "queued work is done\n" } else { "" };
        assert_eq!((ran.status, &*ran.output), (0, expected), "{major}.{minor}: {}", ran.errors);
    }
}

#[test]
fn versions_three_to_six_run_bare_and_bundled() {
    let versions = [
        ("clang-15", 3, "gfx803"),
        ("clang-15", 4, "gfx90a:xnack+"),
        ("clang-22", 5, "gfx1012"),
        ("clang-22", 6, "gfx9-generic"),
        ("clang-22", 6, "gfx9-4-generic"),
        ("clang-22", 6, "gfx11-generic"),
        ("clang-22", 6, "gfx12-generic"),
    ];
    for (clang, version, target) in versions {
        for engine in ["interp", "jit"] {
            let ran =
                load(&["--engine", engine], &[true, false].map(|bundled| compile(clang, version, target, bundled)));
            assert_eq!((&*ran.output, &*ran.errors), ("right\nright\n", ""), "v{version} on {engine}");
        }
    }
}

#[test]
fn every_model_runs_the_code_that_clang_builds_for_it() {
    for model in rukh_settings::MODELS {
        let ran = load(&["--gpu", model.id], &[compile("clang-22", 6, model.processor, false)]);
        assert_eq!((&*ran.output, &*ran.errors), ("right\n", ""), "{}", model.id);
    }
}

/// With the header of the given version.
fn compressed(version: u16, method: u16, packed: &[u8], unpacked: u64) -> Vec<u8> {
    let width = if version == 3 { 8 } else { 4 };
    let sizes = [(16 + 2 * width + packed.len()) as u64, unpacked].map(|size| size.to_le_bytes()[..width].to_vec());
    [
        b"CCOB",
        &version.to_le_bytes()[..],
        &method.to_le_bytes(),
        &sizes[usize::from(version == 1)..].concat(),
        &[0; 8],
        packed,
    ]
    .concat()
}

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let script = "import sys, zlib; sys.stdout.buffer.write(zlib.compress(sys.stdin.buffer.read()))";
    check_tool(Command::new("python3").args(["-c", script]), bytes)
}

/// `programs/compressed_bundle.hip` has clang's own, with zstd.
#[test]
fn a_compressed_bundle_unpacks_no_further_than_it_says() {
    let bundle = compile("clang-22", 5, "gfx900", true);
    let packed = zlib(&bundle);
    let size = bundle.len() as u64;
    assert_eq!(load(&[], &[1, 2, 3].map(|version| compressed(version, 0, &packed, size))).output, "right\n".repeat(3));
    for (image, cause) in [
        (compressed(3, 0, &packed, 5 << 30), "it would take 5368709120 bytes, and the limit is 4 GiB"),
        (compressed(2, 0, &packed, size - 100), "cut short: a code object"),
        (compressed(2, 0, &packed, size)[..200].to_vec(), "cut short: the compressed data"),
        (compressed(2, 1, &packed, size), "cannot be unpacked"),
        (compressed(2, 7, &packed, size), "neither zlib nor zstd"),
        (compressed(4, 0, &packed, size), "version 4"),
        (compressed(2, 0, &zlib(&compressed(2, 0, &packed, size)), size), "is not a bundle"),
    ] {
        let ran = load(&[], &[image]);
        assert!(ran.output.contains("hipErrorInvalidImage") && ran.errors.contains(cause), "{cause}: {ran:?}");
    }
}

#[test]
fn a_processor_that_rukh_lacks_is_named() {
    let ran = load(&[], &[compile("clang-22", 6, "gfx1250", false)]);
    assert!(
        ran.status == 99 && ran.output.contains("hipErrorNoBinaryForGpu") && ran.errors.contains("it holds gfx1250"),
        "{ran:?}"
    );
}

#[test]
fn damage_gets_an_error_and_a_message_that_names_the_cause() {
    let [bundle, elf] = [true, false].map(|bundled| compile("clang-22", 5, "gfx900", bundled));
    let patched = |image: &[u8], at: usize, bytes: &[u8]| [&image[..at], bytes, &image[at + bytes.len()..]].concat();
    let find = |text: &str| elf.windows(text.len()).position(|window| window == text.as_bytes()).unwrap();
    for (image, cause) in [
        (b"#include <stdio.h>\n".to_vec(), "neither an offload bundle's nor an ELF file's signature"),
        (b"CCOB\x02\0\x01\0".to_vec(), "cut short: the header of a compressed bundle"),
        (bundle[..bundle.len() - 100].to_vec(), "cut short: a code object"),
        (patched(&bundle, 24, &[255; 8]), "number of entries"),
        (elf[..elf.len() - 100].to_vec(), "cut short: the table of sections"),
        (patched(&elf, 8, &[0]), "code object v2"),
        (patched(&elf, 16, &[1]), "not been linked"),
        (patched(&elf, 18, &[62, 0]), "not a code object for AMD GPUs"),
        (patched(&elf, find(".kernarg_segment_size"), b"?"), "metadata is damaged: missing field"),
        (patched(&elf, find("scale.kd"), b"?"), "which it does not define"),
    ] {
        let ran = load(&[], &[image]);
        assert!(
            ran.status == 0 && ran.output.contains("hipErrorInvalidImage") && ran.errors.contains(cause),
            "{cause}: {ran:?}"
        );
    }
}

#[test]
fn no_damaged_byte_of_the_headers_or_the_metadata_crashes_the_program() {
    let elf = compile("clang-22", 5, "gfx900", false);
    let mut rng = fastrand::Rng::with_seed(5);
    let code = elf.windows(4).position(|word| word == 0xbf81_0000u32.to_le_bytes()).unwrap() / 256 * 256;
    let mut damage = |_| {
        let mut image = elf.clone();
        image[[rng.usize(..code), elf.len() - 1 - rng.usize(..1024)][rng.usize(..2)]] = rng.u8(..);
        image
    };
    let ran = load(&["--error-exitcode", "0"], &(0..400).map(&mut damage).collect::<Vec<_>>());
    assert_eq!((ran.status, ran.output.lines().count()), (0, 400), "{}", ran.errors);
    assert!(!ran.output.contains("hipErrorUnknown") && !ran.errors.contains("panicked"), "{}", ran.errors);
}

#[test]
fn printf_into_a_buffer_comes_out_when_the_kernel_has_ended() {
    let mut clang = Command::new("clang-22");
    let module = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    clang.args(
        "-x hip -O2 -w -nogpulib -nogpuinc --cuda-device-only --offload-arch=gfx900 -mprintf-kind=buffered".split(' '),
    );
    for library in ["opencl", "oclc_abi_version_500"] {
        let path = format!("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode/{library}.bc");
        clang.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang", &path]);
    }
    check_tool(clang.arg(source("clients/buffered_printf.hip")).arg("-o").arg(&module), b"");
    let script = "import sys; from ctypes import *
hip, module, kernel = CDLL('libamdhip64.so.6'), c_void_p(), c_void_p()
sys.exit(hip.hipModuleLoad(byref(module), sys.argv[1].encode()) or hip.hipModuleGetFunction(byref(kernel), module, b'speak')
    or hip.hipModuleLaunchKernel(kernel, 1, 1, 1, 2, 1, 1, 0, None, None, None) or hip.hipDeviceSynchronize())";
    let ran = finish(rukh().args(["run", "python3", "-c", script]).arg(&module));
    let lines = "lane 0 has 0.00, a word and ffffffffff\nlane 1 has 1.25, a word and ffffffffff\nmade at run time: 7\n";
    assert_eq!((ran.status, &*ran.output, &*ran.errors), (0, lines, ""));
}
