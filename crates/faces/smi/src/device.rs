//! What a device is, and how much memory it has.

use crate::status::{Error, Face, Status, answer_text};
use rukh_device::Device;
use rukh_ffi::{Out, export};
use rukh_runtime::process;
use rukh_settings::Card;
use std::ffi::c_char;
use std::sync::Arc;

fn all() -> Status<&'static [Arc<Device>]> {
    Ok(&process::start().map_err(|_| Error::Initialization)?.cards)
}

pub fn find(index: u32) -> Status<&'static Arc<Device>> {
    all()?.get(index as usize).ok_or(Error::InvalidArguments)
}

/// The total and what this process has not taken, for an `rsmi_memory_type_t`.
fn memory(index: u32, kind: u32) -> Status<(u64, u64)> {
    const DEVICE: u32 = 0;
    const VISIBLE: u32 = 1;
    const HOST: u32 = 2;
    let device = find(index)?;
    let budget = match kind {
        DEVICE | VISIBLE => &device.memory,
        HOST => &process::start().map_err(|_| Error::Initialization)?.host_memory,
        _ => return Err(Error::InvalidArguments),
    };
    Ok((budget.total, budget.available()))
}

export!(
    fn rsmi_num_monitor_devices(count: Out<u32>) -> Status {
        Ok(count.set(all()?.len() as u32)?)
    }

    fn rsmi_dev_id_get(index: u32, id: Out<u16>) -> Status {
        Ok(id.set(find(index)?.card().model.pci_id)?)
    }

    #[alias(rsmi_dev_subsystem_vendor_id_get)]
    fn rsmi_dev_vendor_id_get(index: u32, id: Out<u16>) -> Status {
        find(index)?;
        Ok(id.set(Card::VENDOR)?)
    }

    #[alias(rsmi_dev_subsystem_name_get)]
    fn rsmi_dev_name_get(index: u32, name: Out<c_char>, room: usize) -> Status {
        answer_text(&find(index)?.card().name(), &name, room)
    }

    #[alias(rsmi_dev_brand_get)]
    fn rsmi_dev_market_name_get(index: u32, name: Out<c_char>, room: u32) -> Status {
        answer_text(&find(index)?.card().name(), &name, room as usize)
    }

    fn rsmi_dev_vendor_name_get(index: u32, name: Out<c_char>, room: usize) -> Status {
        find(index)?;
        answer_text("AMD", &name, room)
    }

    /// The digits of the processor's name, read as hexadecimal.
    fn rsmi_dev_target_graphics_version_get(index: u32, version: Out<u64>) -> Status {
        let digits = find(index)?.card().model.processor.trim_start_matches("gfx");
        Ok(version.set(u64::from_str_radix(digits, 16).map_err(|_| Error::NotSupported)?)?)
    }

    fn rsmi_dev_unique_id_get(index: u32, id: Out<u64>) -> Status {
        Ok(id.set(find(index)?.slot.unique_id())?)
    }

    fn rsmi_dev_guid_get(index: u32, id: Out<u64>) -> Status {
        Ok(id.set(find(index)?.slot.gpu_id().into())?)
    }

    fn rsmi_dev_node_id_get(index: u32, node: Out<u32>) -> Status {
        Ok(node.set(find(index)?.slot.node())?)
    }

    fn rsmi_dev_drm_render_minor_get(index: u32, minor: Out<u32>) -> Status {
        Ok(minor.set(find(index)?.slot.render_minor())?)
    }

    fn rsmi_dev_pci_id_get(index: u32, id: Out<u64>) -> Status {
        Ok(id.set(find(index)?.slot.pci_location().into())?)
    }

    fn rsmi_dev_memory_total_get(index: u32, kind: u32, bytes: Out<u64>) -> Status {
        let (total, _) = memory(index, kind)?;
        Ok(bytes.set(total)?)
    }

    fn rsmi_dev_memory_usage_get(index: u32, kind: u32, bytes: Out<u64>) -> Status {
        let (total, available) = memory(index, kind)?;
        Ok(bytes.set(total - available)?)
    }
);
