//! The files of AMD's kernel driver, as a machine with the run's devices would have them. `crates/support/view` shows
//! them to programs.
//!
//! The fields are those of Linux's `amdkfd/kfd_topology.c`, `amdgpu/amdgpu_vram_mgr.c` and `pci/pci-sysfs.c`.

use crate::carried::{make_whole, short_hash};
use anyhow::{Context, Result};
use rukh_settings::Card;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

const KFD: &str = "sys/devices/virtual/kfd/kfd";
const HOST_NODE: u64 = 0;
/// Of a link's `type`.
const PCIE: u64 = 2;
/// Older versions of `rocminfo`, and many scripts, look for the driver in what this prints.
const LSMOD: &str = r#"#!/bin/sh
row() { printf '%-19s %8s  %s\n' "$@"; }
row Module Size 'Used by'
row amdgpu 0 0
[ ! -r /proc/modules ] || while read -r name size count users _; do
  [ "$users" = - ] && users= || users=" ${users%,}"
  [ "$name" = amdgpu ] || row "$name" "$size" "$count$users"
done </proc/modules
"#;

#[derive(Hash)]
enum Entry {
    File(String),
    Script(&'static str),
    Link(String),
    Folder,
}

/// By their paths from the root.
#[derive(Default, Hash)]
struct Tree(Vec<(String, Entry)>);

impl Tree {
    fn line(&mut self, path: String, value: impl ToString) {
        self.0.push((path, Entry::File(value.to_string() + "\n")));
    }

    fn properties(&mut self, folder: &str, properties: &[(&str, u64)]) {
        let lines = properties.iter().map(|(name, value)| format!("{name} {value}\n"));
        self.0.push((format!("{folder}/properties"), Entry::File(lines.collect())));
    }

    /// Relative, as the kernel's are. Both are within `sys`.
    fn link(&mut self, path: String, target: &str) {
        let up = "../".repeat(path.matches('/').count() - 1);
        self.0.push((path, Entry::Link(up + target.trim_start_matches("sys/"))));
    }

    fn write(&self, root: &Path) -> io::Result<()> {
        for (path, entry) in &self.0 {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            let file = |text, mode| fs::write(&path, text).and_then(|()| fs::set_permissions(&path, mode));
            match entry {
                Entry::File(text) => file(text.as_str(), Permissions::from_mode(0o444))?,
                Entry::Script(text) => file(text, Permissions::from_mode(0o555))?,
                Entry::Link(target) => symlink(target, &path)?,
                Entry::Folder => fs::create_dir_all(&path)?,
            }
        }
        Ok(())
    }

    fn add_driver(&mut self) {
        // Programs only check that they can open it.
        self.0.push(("dev/kfd".to_owned(), Entry::Link("/dev/null".to_owned())));
        self.0.push(("bin/lsmod".to_owned(), Entry::Script(LSMOD)));
        self.0.push((format!("{KFD}/proc"), Entry::Folder));
        self.line("sys/module/amdgpu/initstate".to_owned(), "live");
        self.link("sys/class/kfd/kfd".to_owned(), KFD);
        self.line(format!("{KFD}/topology/generation_id"), 1);
        self.line(format!("{KFD}/topology/system_properties"), "platform_oem 0\nplatform_id 0\nplatform_rev 0");
    }

    fn add_node(&mut self, node: u64, name: &str, gpu_id: u32, properties: &[(&str, u64)], peers: &[u64]) -> String {
        let folder = format!("{KFD}/topology/nodes/{node}");
        self.line(format!("{folder}/name"), name);
        self.line(format!("{folder}/gpu_id"), gpu_id);
        let counts = [
            ("mem_banks_count", 1),
            ("caches_count", 0),
            ("io_links_count", peers.len() as u64),
            ("p2p_links_count", 0),
        ];
        self.properties(&folder, &[properties, &counts].concat());
        self.0.extend(["caches", "p2p_links"].map(|empty| (format!("{folder}/{empty}"), Entry::Folder)));
        for (index, &peer) in peers.iter().enumerate() {
            let link = [
                ("type", PCIE),
                ("node_from", node),
                ("node_to", peer),
                ("weight", Card::LINK_WEIGHT),
                ("min_bandwidth", 0),
                ("max_bandwidth", 0),
                ("flags", 1),
            ];
            self.properties(&format!("{folder}/io_links/{index}"), &link);
        }
        folder
    }

    fn add_host(&mut self, cards: &[Card], memory_bytes: u64) {
        let cores = std::thread::available_parallelism().map_or(1, |count| count.get() as u64);
        let unknown =
            ["simd_count", "gfx_target_version", "vendor_id", "device_id", "location_id", "domain", "hive_id"];
        let properties = Vec::from_iter([("cpu_cores_count", cores)].into_iter().chain(unknown.map(|name| (name, 0))));
        let peers = Vec::from_iter(cards.iter().map(|card| card.slot.node().into()));
        let folder = self.add_node(HOST_NODE, "", 0, &properties, &peers);
        self.properties(&format!("{folder}/mem_banks/0"), &[("heap_type", 0), ("size_in_bytes", memory_bytes)]);
    }

    fn add_compute_node(&mut self, card: &Card) {
        let Card { slot, model, memory_bytes } = *card;
        let properties = [
            ("cpu_cores_count", 0),
            ("simd_count", (model.compute_units * model.simds_per_compute_unit()).into()),
            ("max_waves_per_simd", model.waves_per_simd().into()),
            ("lds_size_in_kb", (model.lds_bytes() >> 10).into()),
            ("wave_front_size", model.wave_size().into()),
            ("array_count", 1),
            ("simd_arrays_per_engine", 1),
            ("cu_per_simd_array", model.compute_units.into()),
            ("simd_per_cu", model.simds_per_compute_unit().into()),
            ("gfx_target_version", model.target_version().into()),
            ("vendor_id", Card::VENDOR.into()),
            ("device_id", model.pci_id.into()),
            ("location_id", slot.pci_location().into()),
            ("domain", 0),
            ("drm_render_minor", slot.render_minor().into()),
            ("hive_id", 0),
            ("max_engine_clk_fcompute", model.clock_mhz.into()),
            ("local_mem_size", memory_bytes),
            ("unique_id", slot.unique_id()),
            ("num_xcc", 1),
        ];
        let folder = self.add_node(slot.node().into(), model.processor, slot.gpu_id(), &properties, &[HOST_NODE]);
        let bank = [
            // Device memory, all of which the host can reach.
            ("heap_type", 1),
            ("size_in_bytes", memory_bytes),
            ("width", model.bus_bits.into()),
            ("mem_clk_max", model.memory_clock_mhz.into()),
        ];
        self.properties(&format!("{folder}/mem_banks/0"), &bank);
    }

    fn add_pci_device(&mut self, card: &Card) {
        const DRIVER: &str = "sys/bus/pci/drivers/amdgpu";
        let Card { slot, model, memory_bytes } = *card;
        let address = slot.pci_address();
        let device = format!("sys/devices/pci0000:00/{address}");
        let files = [
            ("vendor", format!("{:#06x}", Card::VENDOR)),
            ("device", format!("{:#06x}", model.pci_id)),
            ("subsystem_vendor", format!("{:#06x}", Card::VENDOR)),
            ("subsystem_device", "0x0000".to_owned()),
            ("revision", "0x00".to_owned()),
            ("class", "0x038000".to_owned()),
            ("numa_node", "0".to_owned()),
            ("product_name", card.name()),
            ("unique_id", slot.uuid()),
            ("uevent", format!("DRIVER=amdgpu\nPCI_SLOT_NAME={address}")),
            ("mem_info_vram_total", memory_bytes.to_string()),
            ("mem_info_vis_vram_total", memory_bytes.to_string()),
            // Each process has the whole device to itself, so one that asks has all of it to come.
            ("mem_info_vram_used", "0".to_owned()),
            ("mem_info_vis_vram_used", "0".to_owned()),
        ];
        files.into_iter().for_each(|(name, value)| self.line(format!("{device}/{name}"), value));
        self.link(format!("{device}/driver"), DRIVER);
        self.link(format!("{DRIVER}/{address}"), &device);
        self.link(format!("sys/bus/pci/devices/{address}"), &device);
        let render_node = format!("renderD{}", slot.render_minor());
        // It must exist and must not open: AMD SMI crashes on a node that opens and then answers no request.
        self.0.push((format!("dev/dri/{render_node}"), Entry::Folder));
        for name in [format!("card{}", slot.0), render_node] {
            self.link(format!("{device}/drm/{name}/device"), &device);
            self.link(format!("sys/class/drm/{name}"), &format!("{device}/drm/{name}"));
        }
    }
}

/// Gives the root of the view, which is made in `directory` and stays for other runs.
pub fn prepare(directory: &Path, cards: &[Card], host_bytes: u64) -> Result<PathBuf> {
    let mut tree = Tree::default();
    tree.add_driver();
    tree.add_host(cards, host_bytes);
    for card in cards {
        tree.add_compute_node(card);
        tree.add_pci_device(card);
    }
    let root = directory.join(format!("machine-{}", short_hash(&tree)));
    make_whole(&root, |partial| tree.write(partial)).with_context(|| format!("cannot make {root:?}"))?;
    Ok(root)
}
