//! Agents: the host, and then each device.

use crate::answer::{Answer, Visitor, answer, answer_text, visit};
use crate::extension::{self, VERSION};
use crate::isa::Isa;
use crate::session::{Face, platform};
use crate::status::{Code, Status, require};
use rukh_aql::{clock, queue};
use rukh_device::{Device, Identity, MAX_PRIVATE_BYTES, MAX_THREADS};
use rukh_ffi::{Out, export, shown_as};
use rukh_image::Geometry;
use rukh_runtime::memory::descriptor::has_images;
use std::sync::Arc;

const FIRST_AGENT: u64 = 0xa000_0000;
const FIRST_CACHE: u64 = 0xc000_0000;
const FIRST_LEVEL_BYTES: u32 = 16 << 10;
const ROUND_TO_NEAREST: u32 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Agent(u64);

shown_as!(Agent: |it| format!("{:#x}", it.0));

impl Agent {
    pub const HOST: Self = Self::of_node(0);

    pub const fn of_node(node: u64) -> Self {
        Self(FIRST_AGENT.wrapping_add(node))
    }

    pub fn all() -> Result<impl Iterator<Item = Self>, Code> {
        Ok((0..=platform()?.agents.len() as u64).map(Self::of_node))
    }

    /// By the index that memory knows a device by. The host if there is none.
    pub fn of_device(index: usize) -> Self {
        let place =
            platform().ok().and_then(|platform| platform.agents.iter().position(|device| device.index == index));
        place.map_or(Self::HOST, |place| Self::of_node(place as u64 + 1))
    }

    pub fn handle(self) -> u64 {
        self.0
    }

    pub fn node(self) -> u64 {
        self.0.wrapping_sub(FIRST_AGENT)
    }

    /// `None` for the host.
    pub fn device(self) -> Result<Option<&'static Arc<Device>>, Code> {
        let find = |place: u64| platform()?.agents.get(place as usize).ok_or(Code::INVALID_AGENT);
        self.node().checked_sub(1).map(find).transpose()
    }

    pub fn gpu(self) -> Result<&'static Arc<Device>, Code> {
        self.device()?.ok_or(Code::INVALID_AGENT)
    }
}

fn host_name() -> String {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let name = processors.lines().find(|line| line.starts_with("model name")).and_then(|line| line.split_once(": "));
    name.map_or("CPU", |(_, name)| name).to_owned()
}

fn cache_sizes(device: &Device) -> [u32; 2] {
    [FIRST_LEVEL_BYTES, device.identity().model.l2_kib << 10]
}

/// The attributes of one word that only a device has. The host gives 0 for each.
fn device_word(attribute: u32, device: &Device) -> u32 {
    let Identity { model, .. } = device.identity();
    let is_paired = model.multiprocessors() < model.compute_units;
    match attribute {
        // It dispatches kernels, and is a GPU.
        2 | 17 => 1,
        6 => model.wave_size(),
        8 => MAX_THREADS,
        10 => u32::MAX,
        11 => 32,
        12 => queue::MOST_QUEUES as u32,
        13 => queue::FEWEST_PACKETS,
        14 => queue::MOST_PACKETS,
        0xa002 | 0xa014 => model.compute_units,
        0xa003 => model.clock_mhz,
        0xa006 => device.slot.pci_location(),
        0xa007 => model.bus_bits,
        0xa008 => model.memory_clock_mhz,
        0xa00a => model.threads_per_multiprocessor() / model.wave_size() / if is_paired { 2 } else { 1 },
        0xa000 => model.pci_id.into(),
        0xa00b => model.simds_per_compute_unit(),
        // Shader engines, arrays in each, copy engines and dies.
        0xa00c | 0xa00d | 0xa10a | 0xa111 => 1,
        0xa112 => device.slot.gpu_id(),
        _ => 0,
    }
}

fn describe_images(has_images: bool, attribute: u32, value: Answer) -> Status {
    let if_any = |number: u32| if has_images { number } else { 0 };
    let [width, height, depth] = Geometry::Volume.largest_size().map(if_any);
    match attribute {
        // The greatest sizes: of a line, of lines, of a buffer, of four kinds of plane, and of a volume; then layers.
        0x3000 | 0x3001 => answer(value, width),
        0x3002 => answer(value, if_any(u32::MAX)),
        0x3003..=0x3006 => answer(value, [width, height]),
        0x3007 => answer(value, [width, height, depth]),
        0x3008 => answer(value, depth),
        // How many images a kernel can read, and also write, and how many samplers it can have.
        0x3009 => answer(value, if_any(128)),
        0x300a => answer(value, if_any(64)),
        0x300b => answer(value, if_any(16)),
        _ => answer(value, if_any(rukh_image::ALIGNMENT as u32)),
    }
}

fn describe(agent: Agent, attribute: u32, value: Answer) -> Status {
    let device = agent.device()?;
    let processors = || std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
    match (attribute, device) {
        (0, Some(device)) => answer_text(value, &device.identity().target.processor, 64),
        (0xa009, Some(device)) => answer_text(value, &device.card().name(), 64),
        (0 | 0xa009, None) => answer_text(value, &host_name(), 64),
        (1, _) => answer_text(value, device.map_or("CPU", |_| "AMD"), 64),
        (0xa011, _) => answer_text(
            value,
            &device.map_or("CPU-XX".to_owned(), |device| format!("GPU-{}", device.slot.uuid())),
            device.map_or(7, |_| 21),
        ),
        // The large machine model, and the full profile for the host alone.
        (3, _) | (4, None) => answer(value, 1u32),
        (5, _) => answer(value, ROUND_TO_NEAREST),
        (23, _) => answer(value, 1u32 << ROUND_TO_NEAREST),
        (7, _) => answer(value, [device.map_or(0, |_| MAX_THREADS as u16); 3]),
        (9, _) => answer(value, [device.map_or(0, |_| u32::MAX); 3]),
        (16, _) => answer(value, agent.node() as u32),
        (0xa004, _) => answer(value, device.map_or(0, |device| device.slot.node())),
        (18, _) => answer(value, [device.map_or([0; 2], |device| cache_sizes(device)), [0; 2]]),
        (19, _) => answer(value, device.map(|device| Isa::of(device.identity().target)).unwrap_or_default()),
        (20, _) => answer(value, extension::supported()),
        (21, _) => answer(value, VERSION.0),
        (22, _) => answer(value, VERSION.1),
        // Fast half floats, cooperative queues, and that the host reaches its memory.
        (24, _) => answer(value, device.is_some_and(|device| device.identity().target.version() >= Some([8, 0, 0]))),
        (0xa010, _) => answer(value, device.is_some()),
        (0xa013, _) => answer(value, true),
        (0xa001, _) => answer(value, 64u32),
        (0xa002 | 0xa014, None) => answer(value, processors()),
        (0xa00e, _) => answer(value, [0u64; 2]),
        (0xa015, _) => answer(value, device.map_or(&platform()?.host_memory, |device| &device.memory).available()),
        (0xa016, _) => answer(value, device.map_or(clock::TIMESTAMP_HZ, |_| rukh_device::WALL_CLOCK_HZ)),
        (0xa113, _) => answer(value, device.map(|_| Agent::HOST).unwrap_or_default()),
        // That it is an APU, and the extensions of its packets.
        (0xa114, _) => {
            answer(value, u64::from(device.is_some_and(|device| device.identity().model.is_integrated)).to_le_bytes())
        }
        (0xa115, _) => answer(value, [0u8; 8]),
        (0xa116 | 0xa117, _) => answer(value, u64::from(MAX_PRIVATE_BYTES) * u64::from(MAX_THREADS)),
        (0xa118, _) => {
            let now = clock::timestamp();
            answer(value, [clock::to_agent_ticks(now), now, now, clock::TIMESTAMP_HZ])
        }
        (0x3000..=0x300c, _) => describe_images(device.is_some_and(|device| has_images(device)), attribute, value),
        (2..=17 | 0xa000..=0xa014 | 0xa107..=0xa10b | 0xa110..=0xa112, _) => {
            answer(value, device.map_or(0, |device| device_word(attribute, device)))
        }
        _ => Err(Code::INVALID_ARGUMENT),
    }
}

export!(
    fn hsa_iterate_agents(visitor: Visitor<Agent>, data: usize) -> Status {
        visit(Agent::all()?, visitor, data)
    }

    #[alias(hsa_amd_image_get_info_max_dim)]
    fn hsa_agent_get_info(agent: Agent, attribute: u32, value: Answer) -> Status {
        describe(agent, attribute, value)
    }

    /// No exception of floating point stops a kernel, or is recorded.
    fn hsa_agent_get_exception_policies(agent: Agent, profile: u32, mask: Out<u16>) -> Status {
        agent.device().and(require(profile < 2))?;
        Ok(mask.set(0)?)
    }

    fn hsa_agent_iterate_caches(agent: Agent, visitor: Visitor<u64>, data: usize) -> Status {
        visit((0..agent.device()?.map_or(0, |_| 2)).map(|level| FIRST_CACHE + 2 * agent.node() + level), visitor, data)
    }

    fn hsa_cache_get_info(cache: u64, attribute: u32, value: Answer) -> Status {
        let number = cache.checked_sub(FIRST_CACHE).ok_or(Code::INVALID_CACHE)?;
        let device = Agent::of_node(number / 2).gpu().map_err(|_| Code::INVALID_CACHE)?;
        let level = number as usize % 2;
        let name = [c"L1", c"L2"][level];
        match attribute {
            0 => answer(value, name.count_bytes() as u32),
            // AMD's runtime gives a pointer here.
            1 => answer(value, name.as_ptr()),
            2 => answer(value, level as u8 + 1),
            3 => answer(value, cache_sizes(device)[level]),
            _ => Err(Code::INVALID_ARGUMENT),
        }
    }

    /// All memory is coherent, whatever is asked for.
    fn hsa_amd_coherency_get_type(agent: Agent, kind: Out<u32>) -> Status {
        agent.gpu()?;
        Ok(kind.set(0)?)
    }

    fn hsa_amd_coherency_set_type(agent: Agent, kind: u32) -> Status {
        agent.gpu().and(require(kind < 2))
    }

    /// Private memory is taken only while a workgroup runs.
    fn hsa_amd_agent_set_async_scratch_limit(agent: Agent) -> Status {
        agent.gpu().map(drop)
    }
);
