//! `rukh doctor`, on made-up machines. Their files are laid out as Linux's `kfd_topology.c` and `pci-sysfs.c` write
//! them.

use crate::support::{Ran, finish, rukh, source};
use crate::{assert_fails, assert_has, compile, json, list_devices, put, square};
use serde_json::{Value, json};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use tempfile::{TempDir, tempdir};

const RX_6700_XT: &str = "*******
Agent 1
*******
  Name:                    AMD Ryzen 5 5600X 6-Core Processor
  Marketing Name:          AMD Ryzen 5 5600X 6-Core Processor
  Device Type:             CPU
*******
Agent 2
*******
  Name:                    gfx1031
  Uuid:                    GPU-XX
  Marketing Name:          AMD Radeon RX 6700 XT
  Vendor Name:             AMD
  Device Type:             GPU
  Chip ID:                 29663(0x73df)
  Compute Unit:            40
  ISA Info:
    ISA 1
      Name:                    amdgcn-amd-amdhsa--gfx1031
";

fn doctor(arguments: &[&str]) -> Command {
    let mut command = rukh();
    command.arg("doctor").args(arguments).env_remove("ROCM_PATH");
    command
}

fn report(command: &mut Command) -> Value {
    let ran = finish(command.arg("--json"));
    let report = json(&ran);
    assert_eq!(ran.status, i32::from(report["ok"] == false));
    report
}

fn kinds(report: &Value) -> Vec<&str> {
    report["diagnoses"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()).collect()
}

#[track_caller]
fn diagnosis<'r>(report: &'r Value, kind: &str) -> &'r Value {
    let found = report["diagnoses"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {report:#}"))
}

fn with_rocminfo(text: impl AsRef<[u8]>, command: &mut Command) -> Ran {
    let directory = tempdir().unwrap();
    finish(command.arg("--rocminfo").arg(put(directory.path(), "saved.txt", text)))
}

/// A root with `sys`, `dev` and `etc`.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(tempdir().unwrap());
        ["dev/kfd", "dev/dri/renderD128"].into_iter().for_each(|file| _ = put(machine.root(), file, ""));
        machine
    }

    fn root(&self) -> &Path {
        self.0.path()
    }

    /// `bank` is the heap's type and its size in MiB.
    fn node(&self, number: u32, properties: &str, bank: (u32, u64)) {
        let node = self.root().join(format!("sys/class/kfd/kfd/topology/nodes/{number}"));
        put(&node, "properties", properties.replace(", ", "\n") + "\n");
        put(
            &node,
            "mem_banks/0/properties",
            format!("heap_type {}\nsize_in_bytes {}\nflags 0\n", bank.0, bank.1 << 20),
        );
    }

    fn pci(&self, address: &str, id: u16, driver: &str, bar_mib: u64) {
        let device = self.root().join("sys/bus/pci/devices").join(address);
        let window = format!("0x00000000c0000000 {:#018x} 0x000000000014220c", 0xbfff_ffff + (bar_mib << 20));
        let files =
            [("vendor", "0x1002"), ("class", "0x030000"), ("device", &format!("{id:#06x}")), ("resource", &window)];
        files.into_iter().for_each(|(name, text)| _ = put(&device, name, format!("{text}\n")));
        symlink(format!("../../drivers/{driver}"), device.join("driver")).unwrap();
    }

    fn add_rx_560(&self, number: u32, bank: u32, bar_mib: u64) {
        let properties = "cpu_cores_count 0, simd_count 64, simd_per_cu 4, gfx_target_version 80003, vendor_id 4098, \
                          device_id 26607, location_id 256, domain 0, drm_render_minor 128";
        self.node(number, properties, (bank, 4096));
        self.pci("0000:01:00.0", 0x67ef, "amdgpu", bar_mib);
    }

    fn doctor(&self, rocm: &str) -> Command {
        let mut command = doctor(&["--rocm", rocm, "--sysfs"]);
        command.arg(self.root());
        command
    }
}

#[test]
fn tensorflow_has_no_code_for_an_rx_6700_xt_and_the_override_is_given() {
    let python = rukh_testkit::client("tf2.9");
    let path = format!("{}:/usr/bin:/bin", python.parent().unwrap().display());
    for package in ["tensorflow-rocm", "tensorflow"] {
        let ran = with_rocminfo(RX_6700_XT, doctor(&[package]).env("PATH", &path));
        assert_eq!(ran.status, 1);
        assert_has(&ran.output, &["has no gfx1031 code", "remedy: set HSA_OVERRIDE_GFX_VERSION=10.3.0\n"]);
    }
    let mut mended = doctor(&["tensorflow"]);
    let ran = with_rocminfo(RX_6700_XT, mended.env("PATH", &path).env("HSA_OVERRIDE_GFX_VERSION", "10.3.0"));
    assert!(ran.status == 0 && ran.output.contains("should run"), "{ran:#?}");
}

#[test]
fn rocminfo_is_read_as_people_paste_it() {
    let wide = |text: &str| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    let texts = [
        RX_6700_XT.replace('\n', "\r\n").into_bytes(),
        wide(RX_6700_XT),
        format!("I get this:\n```\n> {}```", RX_6700_XT.replace('\n', "\n> ")).into(),
        RX_6700_XT.replace('\n', " ").into(),
        RX_6700_XT.replace(' ', "\u{a0}").into(),
        format!("\x1b[37mROCk module is loaded\x1b[0m\n{RX_6700_XT}").into(),
        RX_6700_XT.lines().filter(|line| line.contains("Name:")).collect::<Vec<_>>().join("\n").into(),
        RX_6700_XT.lines().filter(|line| line.contains("gfx")).collect::<Vec<_>>().join("\n").into(),
        "Marketing Name: AMD Radeon RX 6700 XT".into(),
        "gfx000\ngfx1031\n".into(),
    ];
    for text in texts {
        let cards = json(&with_rocminfo(&text, &mut doctor(&["--json"])))["cards"].take();
        let targets: Vec<_> = cards.as_array().unwrap().iter().map(|card| &card["target"]).collect();
        assert_eq!(targets, ["gfx1031"], "{}", String::from_utf8_lossy(&text));
    }
}

#[test]
fn all_that_the_real_rocminfo_prints_is_understood() {
    let printed = finish(rukh().args(["run", "--gpu", "raven,rx560", "rocminfo"])).output;
    let report = json(&with_rocminfo(printed, &mut doctor(&["--json"])));
    let facts =
        |card: &Value| json!([card["target"].as_str().unwrap()[..6], card["integrated"], card["compute_units"]]);
    let cards: Value = report["cards"].as_array().unwrap().iter().map(facts).collect();
    assert_eq!(cards, json!([["gfx902", true, 11], ["gfx803", false, 16]]));
}

#[test]
fn a_raven_apu_and_a_small_bar_are_both_named() {
    // Older kernels give an APU and its CPU one node, and name no processor.
    let old = Machine::new();
    let new = Machine::new();
    old.node(0, "cpu_cores_count 8, simd_count 44, simd_per_cu 4, device_id 5597, location_id 2304", (0, 16384));
    new.node(0, "cpu_cores_count 8, simd_count 0", (0, 16384));
    new.node(1, "cpu_cores_count 0, simd_count 44, gfx_target_version 90002, location_id 2304", (2, 2048));
    for machine in [old, new] {
        machine.pci("0000:09:00.0", 0x15dd, "amdgpu", 256);
        machine.add_rx_560(2, 2, 256);
        let found = report(&mut machine.doctor("3.5"));
        assert_eq!(kinds(&found), ["apu-beside-card", "small-bar"]);
        assert_eq!(diagnosis(&found, "apu-beside-card")["environment"], json!({"HIP_VISIBLE_DEVICES": "1"}));
        assert_has(&finish(&mut machine.doctor("3.5")).output, &["only 256 MiB of its 4 GiB", "Resizable BAR"]);
        assert_eq!(kinds(&report(machine.doctor("3.5").env("HIP_VISIBLE_DEVICES", "1"))), ["small-bar"]);
        assert_eq!(kinds(&report(machine.doctor("3.5").env("HIP_VISIBLE_DEVICES", "-1"))), ["all-hidden"]);
    }
}

#[test]
fn a_sound_machine_has_no_diagnosis_until_rocm_drops_its_card() {
    let machine = Machine::new();
    machine.add_rx_560(1, 1, 4096);
    assert_eq!(kinds(&report(&mut machine.doctor("3.10"))), [""; 0]);
    let installed = put(machine.root(), "opt/rocm/.info/version", "7.0.2-56\n");
    let installed = installed.ancestors().nth(2).unwrap().to_str().unwrap();
    for (rocm, severity, remedy) in
        [("4.0", "warning", "3.10"), ("6.2.1", "warning", "5.7"), (installed, "error", "6.4")]
    {
        let found = report(&mut machine.doctor(rocm));
        assert_eq!(diagnosis(&found, "dropped-card")["severity"], severity);
        assert_has(diagnosis(&found, "dropped-card")["remedy"].as_str().unwrap(), &[remedy]);
        assert_has(&diagnosis(&found, "dropped-card")["notes"].to_string(), &["rukh run --engine vulkan"]);
    }
}

#[test]
fn a_driver_that_is_out_of_reach_is_named() {
    use std::os::unix::fs::MetadataExt;
    let machine = Machine::new();
    let remedy = |it: &Value| diagnosis(it, "no-access")["remedy"].to_string();
    machine.pci("0000:03:00.0", 0x73df, "vfio-pci", 256);
    assert_eq!(kinds(&report(&mut machine.doctor("3.5"))), ["no-driver", "not-in-kfd"]);

    machine.add_rx_560(1, 1, 4096);
    let file = machine.root().join("dev/kfd");
    put(machine.root(), "etc/group", format!("cards:x:{}:\n", file.metadata().unwrap().gid()));
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o000)).unwrap();
    assert_has(&remedy(&report(&mut machine.doctor("3.5"))), &["usermod -aG cards"]);
    std::fs::remove_file(file).unwrap();
    assert_has(&remedy(&report(&mut machine.doctor("3.5"))), &["--device /dev/kfd"]);

    let printed = "Unable to open /dev/kfd read-write: Permission denied\nme is not member of \"render\" group";
    assert_has(&remedy(&json(&with_rocminfo(printed, &mut doctor(&["--json"])))), &["usermod -aG render"]);
}

#[test]
fn the_override_is_given_only_where_it_is_safe() {
    let directory = tempdir().unwrap();
    let bundle = directory.path().join("kernels.co");
    let targets =
        ["gfx900", "gfx90a:xnack+", "gfx1030", "gfx1100", "gfx12-generic"].map(|it| format!("--offload-arch={it}"));
    compile(&source("clients/module_kernel.hip"), &targets.each_ref().map(|it| &**it), &bundle);
    let ask = |rocm: &str, gpus: &str| report(doctor(&["--rocm", rocm, "--gpu", gpus]).arg(&bundle));
    let version = |value: &str| json!({"HSA_OVERRIDE_GFX_VERSION": value});
    for (gpus, environment) in [
        ("gfx90c", version("9.0.0")),
        ("gfx1035", version("10.3.0")),
        ("gfx1101", version("11.0.0")),
        ("gfx906", json!({})),
        ("gfx1010", json!({})),
        ("gfx1102", json!({})),
        ("gfx1036,gfx1100", json!({"HIP_VISIBLE_DEVICES": "1"})),
        ("gfx1100,gfx1031", json!({"HIP_VISIBLE_DEVICES": "1", "HSA_OVERRIDE_GFX_VERSION": "10.3.0"})),
    ] {
        assert_eq!(diagnosis(&ask("6.1", gpus), "no-code")["environment"], environment, "{gpus}");
    }
    let two_cards = || {
        let mut command = doctor(&["--rocm", "6.4", "--gpu", "gfx1100,gfx1031"]);
        command.arg(&bundle);
        command
    };
    let for_one = json!({"HSA_OVERRIDE_GFX_VERSION_2": "10.3.0"});
    assert_eq!(diagnosis(&report(&mut two_cards()), "no-code")["environment"], for_one);
    assert_eq!(kinds(&report(two_cards().env("HSA_OVERRIDE_GFX_VERSION_2", "10.3.0"))), [""; 0]);
    assert_eq!(kinds(&report(two_cards().env("HIP_VISIBLE_DEVICES", ""))), ["all-hidden"]);
    assert_eq!(kinds(&ask("6.4", "gfx1201,gfx1030")), [""; 0]);

    let ran = with_rocminfo("Name: amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", doctor(&[]).arg(&bundle));
    assert_has(&ran.output, &["no gfx90a:sramecc+:xnack- code", "HSA_XNACK=1"]);
    let mut on_gfx1010 = doctor(&["--rocm", "6.4", "--gpu", "gfx1010"]);
    let forced = report(on_gfx1010.arg(&bundle).env("HSA_OVERRIDE_GFX_VERSION", "10.3.0"));
    assert_eq!(kinds(&forced), ["unsafe-override"]);
}

#[test]
fn a_rocm_that_is_older_than_the_card_or_the_code_is_named() {
    let directory = tempdir().unwrap();
    let bundle = directory.path().join("kernels.co");
    compile(&source("clients/module_kernel.hip"), &["--offload-arch=gfx1201", "-mcode-object-version=6"], &bundle);
    let ask = |rocm| report(doctor(&["--gpu", "gfx1201", "--rocm", rocm]).arg(&bundle));
    assert_eq!(kinds(&ask("6.1")), ["new-card", "new-code"]);
    assert_eq!(kinds(&ask("6.2")), ["new-code"]);
    assert_eq!(kinds(&ask("6.4")), [""; 0]);
}

#[test]
fn a_program_for_another_hip_is_named() {
    let ask = |rocm| report(doctor(&["--gpu", "gfx1030", "--rocm", rocm]).arg(list_devices()));
    assert_eq!(kinds(&ask("5.7")), [""; 0]);
    assert_has(diagnosis(&ask("6.2"), "hip-abi")["message"].as_str().unwrap(), &["built for HIP 5", "ROCm 6.2"]);
}

#[test]
fn a_wheel_is_read_without_installing_it() {
    let directory = tempdir().unwrap();
    put(directory.path(), "package/native.so", std::fs::read(square()).unwrap());
    let mut zip = Command::new("python3");
    rukh_testkit::check_tool(zip.args(["-m", "zipfile", "-c", "a.whl", "package"]).current_dir(&directory), b"");
    let found = report(doctor(&["--gpu", "gfx1030", "a.whl"]).current_dir(&directory));
    assert_eq!((&found["program"]["targets"], kinds(&found)), (&json!(["gfx803"]), vec!["no-code"]));
}

#[test]
fn it_shows_what_rukh_itself_uses() {
    let mut command = doctor(&["--gpu", "gfx1030"]);
    command.envs([("RUKH_LLVM", "/usr/lib/llvm-15"), ("RUKH_VECTOR_BITS", "256"), ("RUKH_CACHE_DIR", "/some/where")]);
    assert_has(&finish(&mut command).output, &["libLLVM-15", "AVX2, 256 bits", "cache /some/where"]);
    assert_has(&finish(command.env("RUKH_LLVM", "/no/such")).output, &["kernels are only interpreted"]);
}

#[test]
fn what_cannot_be_read_is_named() {
    let empty = tempdir().unwrap();
    assert_fails(&finish(doctor(&["--sysfs"]).arg(empty.path())), 2, "is no copy of /sys");
    assert_fails(&with_rocminfo("hello", &mut doctor(&[])), 2, "names no agent");
    assert_fails(&finish(&mut doctor(&["--rocminfo", "/no/such"])), 2, "cannot read");
    assert_fails(&finish(&mut doctor(&["--rocm", "newest"])), 2, "nor a version");
    assert_fails(&finish(&mut doctor(&["no-such-thing"])), 2, "is not a file");
}
