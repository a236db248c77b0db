//! The one description of a device, from which HIP, HSA, ROCm SMI and the files in sysfs all answer.

use crate::Model;

#[derive(Clone, Copy, Debug)]
pub struct Card {
    pub slot: Slot,
    pub model: &'static Model,
    pub memory_bytes: u64,
}

/// A device's place among all that the user chose, whichever are visible. Its addresses follow from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

impl Slot {
    /// In the kernel driver's topology, where the host is node 0.
    pub fn node(self) -> u32 {
        self.0 as u32 + 1
    }

    /// The kernel driver's other number for it.
    pub fn gpu_id(self) -> u32 {
        1000 + self.node()
    }

    pub fn pci_bus(self) -> u32 {
        self.0 as u32 + 1
    }

    /// The bus, and after it 5 bits for the device and 3 for the function.
    pub fn pci_location(self) -> u32 {
        self.pci_bus() << 8
    }

    pub fn pci_address(self) -> String {
        format!("0000:{:02x}:00.0", self.pci_bus())
    }

    /// Of `/dev/dri/renderD…`. Real cards count from 128, and keep their files.
    pub fn render_minor(self) -> u32 {
        192 + self.0 as u32
    }

    pub fn unique_id(self) -> u64 {
        0x7275_6b68_0000_0000 + self.0 as u64
    }

    /// Sixteen hexadecimal digits, as AMD's cards have.
    pub fn uuid(self) -> String {
        format!("{:016x}", self.unique_id())
    }
}

impl Card {
    pub const VENDOR: u16 = 0x1002;
    /// What the kernel driver gives a link over PCIe.
    pub const LINK_WEIGHT: u64 = 20;

    pub fn name(&self) -> String {
        format!("rukh software GPU ({})", self.model.card)
    }

    /// The memory of a device if the user chose none. `all` are the devices in use, which together take at most half of
    /// the host's, in whole mebibytes.
    pub fn usual_memory(model: &Model, all: &[&Model], host_bytes: u64) -> u64 {
        let all_gib: u64 = all.iter().map(|model| model.memory_gib).sum();
        let per_gib = (host_bytes / 2 / all_gib.max(1)).min(1 << 30);
        (per_gib * model.memory_gib) >> 20 << 20
    }
}
