//! How the devices are joined: each by PCIe to the host's one node.

use crate::device::find;
use crate::status::{Face, Status};
use rukh_ffi::{Out, export};
use rukh_settings::Card;

const PCIE: u32 = 1;

fn hops(from: u32, to: u32) -> Status<u64> {
    Ok(if find(from)?.slot == find(to)?.slot { 0 } else { 2 })
}

export!(
    #[alias(rsmi_topo_numa_affinity_get)]
    fn rsmi_topo_get_numa_node_number(index: u32, node: Out<u32>) -> Status {
        find(index)?;
        Ok(node.set(0)?)
    }

    /// No device is split.
    fn rsmi_dev_partition_id_get(index: u32, id: Out<u32>) -> Status {
        find(index)?;
        Ok(id.set(0)?)
    }

    fn rsmi_topo_get_link_type(from: u32, to: u32, count: Out<u64>, kind: Out<u32>) -> Status {
        kind.require()?;
        count.set(hops(from, to)?)?;
        Ok(kind.set(PCIE)?)
    }

    fn rsmi_topo_get_link_weight(from: u32, to: u32, weight: Out<u64>) -> Status {
        Ok(weight.set(hops(from, to)? * Card::LINK_WEIGHT)?)
    }

    fn rsmi_is_P2P_accessible(from: u32, to: u32, is_accessible: Out<bool>) -> Status {
        hops(from, to)?;
        Ok(is_accessible.set(true)?)
    }
);
