//! Regions and memory pools, which are two views of the same thing.

use crate::agent::Agent;
use crate::answer::{Answer, Visitor, answer, visit};
use crate::session::{Face, platform};
use crate::status::{Code, Status};
use rukh_ffi::{Out, export, shown_as};
use rukh_memory::{Budget, PAGE};
use std::sync::Arc;

const FIRST_POOL: u64 = 0xd000_0000;
const ARGUMENTS: u32 = 1;
const FINE: u32 = 2;
const COARSE: u32 = 4;
/// The flags of each agent's pools, in AMD's order. A device's last is its shared memory, which has none.
const OF_HOST: [u32; 3] = [FINE, ARGUMENTS | FINE, COARSE];
const OF_DEVICE: [u32; 3] = [COARSE, FINE, 0];

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pool(u64);

shown_as!(Pool: |it| format!("{:#x}", it.0));

pub struct Description {
    pub owner: Agent,
    /// `None` for the host's.
    pub device: Option<usize>,
    pub flags: u32,
    /// `None` for shared memory, which cannot be allocated.
    pub budget: Option<&'static Arc<Budget>>,
}

impl Pool {
    pub fn all_of(agent: Agent) -> impl Iterator<Item = Self> {
        (0..3).map(move |number| Self(FIRST_POOL + 4 * agent.node() + number))
    }

    pub fn describe(self, if_invalid: Code) -> Result<Description, Code> {
        let number =
            self.0.checked_sub(FIRST_POOL).filter(|number| number % 4 < 3 && number >> 16 == 0).ok_or(if_invalid)?;
        let owner = Agent::of_node(number / 4);
        let device = owner.device().map_err(|_| if_invalid)?;
        let flags = device.map_or(OF_HOST, |_| OF_DEVICE)[number as usize % 4];
        let budget = device.map_or(&platform()?.host_memory, |device| &device.memory);
        Ok(Description {
            owner,
            device: device.map(|device| device.index),
            flags,
            budget: (flags != 0).then_some(budget),
        })
    }
}

impl Description {
    fn size(&self) -> u64 {
        let shared = || self.owner.gpu().map_or(0, |device| device.identity().model.lds_bytes().into());
        self.budget.map_or_else(shared, |budget| budget.total)
    }

    /// The attributes that regions and pools number alike.
    fn common(&self, attribute: u32, value: Answer) -> Status {
        const GROUP_SEGMENT: u32 = 3;
        match attribute {
            0 => answer(value, self.budget.map_or(GROUP_SEGMENT, |_| 0)),
            1 => answer(value, self.flags),
            2 => answer(value, self.size()),
            5 => answer(value, self.budget.is_some()),
            // An allocation's granule and its alignment.
            6 | 7 => answer(value, self.budget.map_or(0, |_| PAGE)),
            _ => Err(Code::INVALID_ARGUMENT),
        }
    }
}

/// `hsa_amd_memory_pool_link_info_t`.
#[repr(C)]
struct Link {
    latencies_and_bandwidths: [u32; 4],
    atomics_and_coherence: [bool; 3],
    kind: u32,
    distance: u32,
}

export!(
    /// A device also reaches the host's regions.
    fn hsa_agent_iterate_regions(agent: Agent, visitor: Visitor<Pool>, data: usize) -> Status {
        let owners = agent.device()?.map(|_| agent).into_iter().chain([Agent::HOST]);
        visit(owners.flat_map(Pool::all_of), visitor, data)
    }

    fn hsa_amd_agent_iterate_memory_pools(agent: Agent, visitor: Visitor<Pool>, data: usize) -> Status {
        agent.device()?;
        visit(Pool::all_of(agent), visitor, data)
    }

    fn hsa_region_get_info(region: Pool, attribute: u32, value: Answer) -> Status {
        let region = region.describe(Code::INVALID_REGION)?;
        let model = region.owner.device()?.map(|device| device.identity().model);
        match attribute {
            4 => answer(value, region.budget.map_or(0, |budget| budget.total)),
            // Private memory, which is in no region.
            8 => answer(value, 0u32),
            // That the host reaches it, its base, its bus and its clock.
            0xa000 => answer(value, region.budget.is_some()),
            0xa001 => answer(value, 0u64),
            0xa002 => answer(value, model.map_or(0, |model| model.bus_bits)),
            0xa003 => answer(value, model.map_or(0, |model| model.memory_clock_mhz)),
            _ => region.common(attribute, value),
        }
    }

    fn hsa_amd_memory_pool_get_info(pool: Pool, attribute: u32, value: Answer) -> Status {
        let pool = pool.describe(Code::INVALID_MEMORY_POOL)?;
        match attribute {
            15 => answer(value, pool.device.is_none()),
            16 => answer(value, pool.budget.map_or(0, |budget| budget.total)),
            17 => answer(value, u32::from(pool.device.is_some())),
            18 => answer(value, pool.budget.map_or(0, |_| PAGE)),
            _ => pool.common(attribute, value),
        }
    }

    fn hsa_amd_agent_memory_pool_get_info(agent: Agent, pool: Pool, attribute: u32, value: Answer) -> Status {
        const NEVER: u32 = 0;
        const BY_DEFAULT: u32 = 1;
        const ON_REQUEST: u32 = 2;
        const PCIE: u32 = 2;
        let pool = agent.device().and(pool.describe(Code::INVALID_MEMORY_POOL))?;
        let access = if pool.owner == agent { BY_DEFAULT } else { pool.budget.map_or(NEVER, |_| ON_REQUEST) };
        match attribute {
            0 => answer(value, access),
            1 => answer(value, u32::from(access == ON_REQUEST)),
            2 => answer(
                value,
                Link { latencies_and_bandwidths: [0; 4], atomics_and_coherence: [true; 3], kind: PCIE, distance: 20 },
            ),
            _ => Err(Code::INVALID_ARGUMENT),
        }
    }

    fn hsa_amd_memory_pool_can_migrate(from: Pool, to: Pool, result: Out<bool>) -> Status {
        from.describe(Code::INVALID_MEMORY_POOL).and(to.describe(Code::INVALID_MEMORY_POOL))?;
        Ok(result.set(false)?)
    }
);
