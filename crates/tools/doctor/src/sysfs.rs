//! The cards as the kernel shows them: the topology of its compute driver (KFD), and the PCI bus.
//!
//! The fields are those of Linux's `amdkfd/kfd_topology.c`, `amdgpu/amdgpu_vram_mgr.c` and `pci/pci-sysfs.c`.

use crate::chips;
use crate::hardware::{Card, Hardware, Obstacle};
use rukh_object::Target;
use rukh_settings::children;
use std::collections::HashMap;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The second is what the first links to.
const NODES: [&str; 2] = ["class/kfd/kfd/topology/nodes", "devices/virtual/kfd/kfd/topology/nodes"];
const PCI: &str = "bus/pci/devices";
const AMD: u64 = 0x1002;
/// Of PCI: display controllers, and accelerators.
const GPU_CLASSES: [u64; 2] = [0x03, 0x12];
/// Of a bank's `heap_type`: device memory that the CPU can reach all of, and that it cannot.
const PUBLIC: u64 = 1;
const PRIVATE: u64 = 2;

/// `root` is a copy of `/sys`, or holds one as `sys`.
pub fn read(root: &Path) -> Result<Hardware, String> {
    let is_sysfs = |path: &PathBuf| NODES.iter().chain(&[PCI, "class", "devices"]).any(|it| path.join(it).is_dir());
    let sys = [root.join("sys"), root.to_owned()].into_iter().find(is_sysfs);
    let sys = sys.ok_or_else(|| format!("{root:?} is no copy of /sys: it has neither {} nor {PCI}", NODES[0]))?;
    let nodes = NODES.iter().map(|nodes| sys.join(nodes)).find(|nodes| nodes.is_dir());
    let mut hardware = Hardware { source: sys.display().to_string(), ..Hardware::default() };
    let mut device_files = Vec::new();
    for node in nodes.as_deref().map(numbered).unwrap_or_default() {
        match Properties::read(&node.join("properties")) {
            // A CPU has none.
            Ok(properties) if properties.get("simd_count").is_some() => {
                device_files.extend(properties.get("drm_render_minor").map(|minor| format!("dri/renderD{minor}")));
                hardware.cards.push(card(&sys, &node, &properties));
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                hardware.obstacles.push(Obstacle::Confined)
            }
            _ => {}
        }
    }
    let is_confined = !hardware.obstacles.is_empty();
    hardware.obstacles.retain(|_| hardware.cards.is_empty());
    if !is_confined {
        hardware.cards.extend(others_on_the_bus(&sys, &hardware.cards));
    }

    // A copy of /sys alone says nothing of the device files.
    let dev = std::fs::canonicalize(&sys).ok().filter(|sys| sys.ends_with("sys")).map(|sys| sys.with_file_name("dev"));
    if nodes.is_none() && !hardware.cards.is_empty() {
        hardware.obstacles.push(Obstacle::NotLoaded);
    } else if let Some(dev) = dev.filter(|dev| dev.is_dir() && hardware.cards.iter().any(|card| card.in_kfd)) {
        hardware.obstacles.extend(access(&dev, "kfd"));
        // A container may be given only some of the cards.
        let barred: Option<Vec<_>> = device_files.iter().map(|file| access(&dev, file)).collect();
        hardware.obstacles.extend(barred.into_iter().flatten().take(1));
    }
    Ok(hardware)
}

/// A file of sysfs holds at most a page.
fn text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if path.metadata()?.is_file() {
        std::fs::File::open(path)?.take(1 << 16).read_to_end(&mut bytes)?;
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned())
}

fn parse_number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

fn number(path: &Path) -> Option<u64> {
    parse_number(&text(path).ok()?)
}

/// The children whose names are numbers, in their order.
fn numbered(directory: &Path) -> Vec<PathBuf> {
    let mut found: Vec<(u32, _)> =
        children(directory).filter_map(|it| Some((it.file_name()?.to_str()?.parse().ok()?, it))).collect();
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

/// Lines of a name and a number.
struct Properties(HashMap<String, u64>);

impl Properties {
    fn read(path: &Path) -> io::Result<Self> {
        let property = |line: &str| {
            let mut words = line.split_whitespace();
            Some((words.next()?.to_owned(), parse_number(words.next()?)?))
        };
        Ok(Self(text(path)?.lines().filter_map(property).collect()))
    }

    /// The kernel writes 0 for what it does not know.
    fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied().filter(|&value| value != 0)
    }
}

/// A location has the bus in its high byte, then 5 bits of the slot and 3 of the function.
pub fn pci_address(domain: u64, location: u64) -> String {
    format!("{domain:04x}:{:02x}:{:02x}.{}", location >> 8, location >> 3 & 31, location & 7)
}

fn card(sys: &Path, node: &Path, properties: &Properties) -> Card {
    let device_id = properties.get("device_id").map(|id| id as u16);
    let chip = device_id.and_then(chips::by_id).or_else(|| chips::by_name(&text(&node.join("name")).ok()?));
    let version =
        properties.get("gfx_target_version").map(|it| [it / 10_000, it / 100 % 100, it % 100].map(|it| it as u32));
    let banks =
        numbered(&node.join("mem_banks")).into_iter().flat_map(|bank| Properties::read(&bank.join("properties")));
    let banks: Vec<_> = banks.filter(|bank| matches!(bank.get("heap_type"), Some(PUBLIC | PRIVATE))).collect();
    let pci_address = properties.get("location_id").map(|at| pci_address(properties.get("domain").unwrap_or(0), at));
    let mut card = Card {
        target: version.map(Target::from_version).or(chip.map(|chip| Target::plain(chip.processor))),
        name: chip.map(|chip| chip.name.to_owned()),
        device_id,
        in_kfd: true,
        // In older kernels an APU and its CPU are one node.
        integrated: properties.get("cpu_cores_count").is_some(),
        compute_units: properties
            .get("simd_count")
            .zip(properties.get("simd_per_cu"))
            .map(|(all, each)| (all / each) as u32),
        memory_bytes: banks
            .iter()
            .filter_map(|bank| bank.get("size_in_bytes"))
            .reduce(u64::saturating_add)
            .or(properties.get("local_mem_size")),
        small_bar: banks.iter().any(|bank| bank.get("heap_type") == Some(PRIVATE)),
        pci_address,
        node: node.file_name().and_then(|name| name.to_str()?.parse().ok()),
        uuid: properties.get("unique_id").map(|id| format!("{id:016x}")),
        ..Card::default()
    };
    let on_bus = card.pci_address.as_ref().map(|address| sys.join(PCI).join(address));
    let by_render_node = properties.get("drm_render_minor").map(|it| sys.join(format!("class/drm/renderD{it}/device")));
    if let Some(device) = on_bus.into_iter().chain(by_render_node).find(|device| device.is_dir()) {
        add_pci_facts(&mut card, &device);
    }
    card
}

fn add_pci_facts(card: &mut Card, device: &Path) {
    // The first line of `resource` is the window into device memory: its first and last address, and flags.
    let window = || {
        let resources = text(&device.join("resource")).ok()?;
        let mut numbers = resources.split_whitespace().map(parse_number);
        let first = numbers.next()??;
        let last = numbers.next()??;
        (last > first).then(|| (last - first).saturating_add(1))
    };
    card.bar_bytes = number(&device.join("mem_info_vis_vram_total")).or_else(window);
    card.memory_bytes = card.memory_bytes.or(number(&device.join("mem_info_vram_total")));
    card.small_bar |= card.bar_bytes.zip(card.memory_bytes).is_some_and(|(bar, memory)| bar < memory / 10 * 9);
    card.name = text(&device.join("product_name")).ok().filter(|name| !name.is_empty()).or(card.name.take());
    let driver = std::fs::read_link(device.join("driver")).ok();
    card.driver = driver.and_then(|driver| Some(driver.file_name()?.to_string_lossy().into_owned()));
}

/// AMD's GPUs that are not among `known`.
fn others_on_the_bus(sys: &Path, known: &[Card]) -> Vec<Card> {
    let other = |device: PathBuf| {
        let is_gpu = number(&device.join("class")).is_some_and(|class| GPU_CLASSES.contains(&(class >> 16)));
        let address = device.file_name()?.to_str()?.to_owned();
        let id = number(&device.join("device"))? as u16;
        // The partitions of one card differ in the function's number.
        let slot = |address: &str| address.split('.').next().map(str::to_owned);
        let is_it = |card: &Card| {
            card.pci_address.as_deref().map_or(card.device_id == Some(id), |it| slot(it) == slot(&address))
        };
        (is_gpu && number(&device.join("vendor")) == Some(AMD) && !known.iter().any(is_it)).then_some(())?;
        let chip = chips::by_id(id);
        let (target, name) = chip.map(|chip| (Target::plain(chip.processor), chip.name.to_owned())).unzip();
        let mut card = Card { target, name, pci_address: Some(address), device_id: Some(id), ..Card::default() };
        add_pci_facts(&mut card, &device);
        Some(card)
    };
    let mut cards: Vec<_> = children(&sys.join(PCI)).filter_map(other).collect();
    cards.sort_by(|a, b| a.pci_address.cmp(&b.pci_address));
    cards
}

/// Asks without opening the file, since that would wake the card.
#[allow(unsafe_code, reason = "std has no way to ask")]
fn access(dev: &Path, name: &str) -> Option<Obstacle> {
    let path = dev.join(name);
    let file = format!("/dev/{name}");
    let Ok(metadata) = path.metadata() else { return Some(Obstacle::Missing { file }) };
    let path = std::ffi::CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: the call only reads the path.
    let is_allowed = unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) } == 0;
    // Root passes the test even where no one is meant to.
    if is_allowed && metadata.mode() & 0o666 != 0 {
        return None;
    }
    let groups = std::fs::read_to_string(dev.with_file_name("etc").join("group")).unwrap_or_default();
    let group = groups.lines().find(|line| line.split(':').nth(2) == Some(&metadata.gid().to_string()));
    let group = group.and_then(|line| line.split(':').next()).filter(|&name| name != "root").map(str::to_owned);
    Some(Obstacle::Denied { file, group })
}
