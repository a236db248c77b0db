//! The files in `/sys` and `/dev`, and ROCm SMI. The cards' figures are those that AMD publishes.

use crate::support::{Ran, finish, rukh};
use rukh_testkit::check_tool;
use serde_json::Value;
use std::process::Command;

fn on_two_devices(arguments: &[&str]) -> Ran {
    finish(rukh().args(["run", "--gpu", "mi210,rx7900xtx", "--memory", "1G"]).args(arguments))
}

#[test]
fn llvms_tool_and_the_shell_find_the_devices() {
    let script = "/usr/lib/llvm-22/bin/amdgpu-arch
        ls /sys/class/drm | xargs
        cat /sys/class/drm/card?/device/device /sys/module/amdgpu/initstate
        grep -h simd_count /sys/class/kfd/kfd/topology/nodes/*/properties
        lsmod | grep -c amdgpu";
    let expected = "gfx90a\ngfx1100\ncard0 card1 renderD192 renderD193\n0x740f\n0x744c\nlive\n\
                    simd_count 0\nsimd_count 416\nsimd_count 192\n1\n";
    let ran = on_two_devices(&["sh", "-c", script]);
    assert_eq!((&*ran.output, &*ran.errors), (expected, ""));
}

#[test]
fn the_files_agree_with_hsa() {
    let cards = |script: &str| {
        let ran = on_two_devices(&["sh", "-c", script, env!("CARGO_BIN_EXE_rukh")]);
        let report: Value = serde_json::from_str(&ran.output).unwrap();
        // The machine's own ROCm may be older than these cards.
        let diagnoses = report["diagnoses"].as_array().unwrap();
        assert!(diagnoses.iter().all(|diagnosis| diagnosis["kind"] == "new-card"), "{diagnoses:?}");
        let fields = ["name", "pci_address", "device_id", "compute_units", "memory_bytes", "node", "uuid"];
        Vec::from_iter(report["cards"].as_array().unwrap().iter().map(|card| fields.map(|name| card[name].clone())))
    };
    let in_files = cards("\"$0\" doctor --json");
    assert_eq!(in_files, cards("rocminfo | \"$0\" doctor --json --rocminfo -"));
    assert!(in_files.len() == 2 && !in_files.iter().flatten().any(Value::is_null), "{in_files:?}");
}

#[test]
fn the_view_is_read_only_and_leaves_the_rest_alone() {
    let ran = on_two_devices(&["sh", "-c", "echo dead >/sys/module/amdgpu/initstate"]);
    assert!(ran.errors.contains("Read-only file system"), "{ran:?}");
    let script = "ls /sys/module/amdgpu_other /sys/bus/pci/devices /sys/class /dev/dri/card0 2>&1";
    assert_eq!(on_two_devices(&["sh", "-c", script]).output, finish(Command::new("sh").args(["-c", script])).output);

    let script = "cat /sys/class/drm/card0/device/product_name";
    let ran = on_two_devices(&[env!("CARGO_BIN_EXE_rukh"), "run", "--system", "hsa-runtime64", "sh", "-c", script]);
    assert!(!ran.output.contains("rukh"), "{ran:?}");
}

#[test]
fn it_works_under_a_path_with_a_space_and_beside_address_sanitizer() {
    let home = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
    let program = home.path().join("sanitized");
    let text = b"#include <unistd.h>\nint main(void) { return access(\"/dev/kfd\", R_OK | W_OK); }";
    check_tool(Command::new("cc").args(["-fsanitize=address", "-xc", "-", "-o"]).arg(&program), text);
    let ran = finish(rukh().env("XDG_DATA_HOME", home.path()).arg("run").arg(program));
    assert_eq!((ran.status, &*ran.errors), (0, ""));
}

#[test]
fn rocm_smi_lists_hidden_devices_too_and_counts_hips_memory() {
    let script = "from ctypes import *
smi, hip = CDLL('librocm_smi64.so.1'), CDLL('libamdhip64.so.7')
def ask(function, *arguments):
    answer = c_uint64()
    return -function(*arguments, byref(answer)) or answer.value
assert smi.rsmi_init(0) == 0 and hip.hipMalloc(byref(c_void_p()), c_size_t(1 << 20)) == 0
address = create_string_buffer(16)
hip.hipDeviceGetPCIBusId(address, 16, 0)
print(ask(smi.rsmi_num_monitor_devices), address.value.decode(), hex(ask(smi.rsmi_dev_pci_id_get, 1)))
print(*(ask(smi.rsmi_dev_memory_usage_get, index, 0) for index in range(3)), ask(smi.rsmi_dev_memory_total_get, 1, 0))
print(ask(smi.rsmi_dev_power_ave_get, 0, 0), smi.rsmi_dev_name_get(0, address, c_size_t(5)), address.value.decode())";
    let ran = on_two_devices(&["env", "ROCR_VISIBLE_DEVICES=1", "python3", "-c", script]);
    assert_eq!((&*ran.output, &*ran.errors), ("2 0000:02:00.0 0x200\n0 1048576 -1 1073741824\n-2 11 rukh\n", ""));
}
