//! Queues: an `amd_queue_t` and a ring of packets, in memory that the program writes directly.

use super::agent::Agent;
use super::pool::Pool;
use super::signal::{Bell, Signal};
use super::signal_exports::{compare_and_swap, in_each_order};
use super::status::{Code, Status};
use super::{Answer, answer, packets, require};
use crate::gate;
use crate::pointers::{In, Out};
use crate::startup::SPACE;
use parking_lot::{Mutex, RwLock};
use rukh_device::{APERTURES, Device};
use rukh_memory::{Allocation, PAGE};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst};

/// For each agent.
pub const MOST_QUEUES: usize = 128;
/// The fewest and the most packets.
pub const SIZES: (u32, u32) = (64, 1 << 17);
pub const COOPERATIVE: u32 = 2;
pub const PACKET_WORDS: usize = 8;
pub const INVALID_PACKET: u64 = 1;
const KERNEL_DISPATCH: u32 = 1;
/// The words of the structure. The ring starts on the next page.
const WRITE_INDEX: usize = 7;
const READ_INDEX: usize = 16;
const RING: usize = PAGE as usize / 8;

pub type ErrorHandler = Option<extern "C" fn(Code, u64, usize)>;

pub struct Queue {
    /// The host for a queue that the program serves itself.
    pub agent: Agent,
    pub kind: u32,
    pub size: u32,
    pub doorbell: Signal,
    pub on_error: (ErrorHandler, usize),
    pub priority: AtomicI32,
    /// How many of its dispatches have started and not ended.
    pub unfinished: AtomicU64,
    memory: Arc<Allocation>,
    is_stopped: AtomicBool,
    /// Only kept. Empty for all of them.
    units: Mutex<Vec<u32>>,
}

/// By the address of the structure.
static QUEUES: RwLock<BTreeMap<u64, Arc<Queue>>> = RwLock::new(BTreeMap::new());

impl Queue {
    fn create(
        agent: Agent,
        size: u32,
        kind: u32,
        features: u32,
        doorbell: Signal,
        on_error: (ErrorHandler, usize),
    ) -> Result<Arc<Self>, Code> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let memory = SPACE.allocate_for_runtime(8 * (RING + size as usize * PACKET_WORDS) as u64)?;
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let public =
            [pair(kind, features), memory.record.start + PAGE, doorbell.0, size.into(), NEXT_ID.fetch_add(1, SeqCst)];
        let private = [(8, pair(APERTURES[0], APERTURES[1])), (READ_INDEX + 1, 8 * READ_INDEX as u64)];
        let headers = (0..size as usize).map(|packet| (RING + packet * PACKET_WORDS, INVALID_PACKET));
        public
            .into_iter()
            .enumerate()
            .chain(private)
            .chain(headers)
            .for_each(|(at, value)| memory.words()[at].store(value, std::sync::atomic::Ordering::Relaxed));
        let (priority, unfinished, is_stopped, units) = Default::default();
        let queue =
            Arc::new(Self { agent, kind, size, doorbell, on_error, priority, unfinished, memory, is_stopped, units });
        QUEUES.write().insert(queue.address(), queue.clone());
        Ok(queue)
    }

    pub fn address(&self) -> u64 {
        self.memory.record.start
    }

    pub fn write_index(&self) -> &AtomicU64 {
        &self.memory.words()[WRITE_INDEX]
    }

    pub fn read_index(&self) -> &AtomicU64 {
        &self.memory.words()[READ_INDEX]
    }

    pub fn packet(&self, index: u64) -> &[AtomicU64] {
        &self.memory.words()[RING + (index % u64::from(self.size)) as usize * PACKET_WORDS..][..PACKET_WORDS]
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    /// It takes no more packets. A kernel that is running goes on.
    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        Bell::ring_all();
    }
}

fn find(address: u64) -> Result<Arc<Queue>, Code> {
    require(address != 0)?;
    QUEUES.read().get(&address).cloned().ok_or(Code::INVALID_QUEUE)
}

fn has_queues(agent: Agent) -> usize {
    QUEUES.read().values().filter(|queue| queue.agent == agent).count()
}

fn destroy(address: u64) -> Status {
    let queue = QUEUES.write().remove(&address).ok_or(Code::INVALID_QUEUE)?;
    queue.stop();
    SPACE.free(address, |_| true);
    if queue.agent != Agent::HOST {
        let _ = queue.doorbell.destroy();
    }
    Ok(())
}

/// Kernels that still run are stopped, since their memory is about to go.
pub fn destroy_all() {
    let all: Vec<_> = QUEUES.read().values().cloned().collect();
    all.iter().for_each(|queue| _ = destroy(queue.address()));
    if let Some(platform) = crate::startup::started() {
        let busy = all.iter().filter(|queue| queue.unfinished.load(SeqCst) > 0);
        busy.filter_map(|queue| platform.agents.get(queue.agent.node() as usize - 1))
            .for_each(|device| platform.reset(device));
    }
}

/// HSA has no call that resets a device, so one that has failed starts afresh when it has no queue left.
fn recover(agent: Agent, device: &Device) -> Status {
    if device.is_halted() && has_queues(agent) == 0 {
        super::system::platform()?.reset(device);
    }
    Ok(())
}

fn index(address: u64, word: usize, work: impl FnOnce(&AtomicU64) -> u64) -> u64 {
    QUEUES.read().get(&address).map_or(0, |queue| work(&queue.memory.words()[word]))
}

in_each_order! {
    hsa_queue_load_read_index LOAD (queue: u64) -> u64 { index(queue, READ_INDEX, |cell| cell.load(SeqCst)) }
    hsa_queue_load_write_index LOAD (queue: u64) -> u64 { index(queue, WRITE_INDEX, |cell| cell.load(SeqCst)) }
    hsa_queue_store_read_index STORE (queue: u64, value: u64) -> u64 { index(queue, READ_INDEX, |cell| cell.swap(value, SeqCst)) }
    hsa_queue_store_write_index STORE (queue: u64, value: u64) -> u64 { index(queue, WRITE_INDEX, |cell| cell.swap(value, SeqCst)) }
    hsa_queue_add_write_index ANY (queue: u64, value: u64) -> u64 { index(queue, WRITE_INDEX, |cell| cell.fetch_add(value, SeqCst)) }
    hsa_queue_cas_write_index ANY (queue: u64, expected: u64, value: u64) -> u64 {
        index(queue, WRITE_INDEX, |cell| compare_and_swap(cell, expected, value))
    }
}

export!(
    fn hsa_queue_create(
        agent: Agent,
        size: u32,
        kind: u32,
        on_error: ErrorHandler,
        data: usize,
        _private_bytes: u32,
        _lds_bytes: u32,
        result: Out<u64>,
    ) -> Status {
        require(!result.is_null() && size.is_power_of_two() && kind <= COOPERATIVE)?;
        let device = agent.device()?.ok_or(Code::INVALID_QUEUE_CREATION)?;
        require(size <= SIZES.1)?;
        (has_queues(agent) < MOST_QUEUES).then_some(()).ok_or(Code::OUT_OF_RESOURCES)?;
        recover(agent, device)?;
        let doorbell = Signal::create(-1)?;
        let queue = Queue::create(agent, size.max(SIZES.0), kind, KERNEL_DISPATCH, doorbell, (on_error, data))
            .inspect_err(|_| _ = doorbell.destroy())?;
        let (address, platform) = (queue.address(), super::system::platform()?);
        let served = gate::spawn("rukh-queue", move || packets::serve(platform, device, &queue));
        served.map_err(|_| destroy(address).err().unwrap_or(Code::OUT_OF_RESOURCES))?;
        Ok(result.set(address)?)
    }

    fn hsa_soft_queue_create(
        region: Pool,
        size: u32,
        kind: u32,
        features: u32,
        doorbell: Signal,
        result: Out<u64>,
    ) -> Status {
        require(
            !result.is_null()
                && size.is_power_of_two()
                && size <= SIZES.1
                && kind < COOPERATIVE
                && doorbell != Signal::NONE,
        )?;
        region.describe(Code::INVALID_REGION)?;
        Ok(result.set(Queue::create(Agent::HOST, size, kind, features, doorbell.check()?, (None, 0))?.address())?)
    }

    fn hsa_queue_destroy(queue: u64) -> Status {
        require(queue != 0).and_then(|()| destroy(queue))
    }

    fn hsa_queue_inactivate(queue: u64) -> Status {
        find(queue).map(|queue| queue.stop())
    }

    fn hsa_amd_queue_set_priority(queue: u64, priority: u32) -> Status {
        let queue = find(queue)?;
        require(priority <= 2).map(|()| queue.priority.store(1 - priority as i32, SeqCst))
    }

    /// Times are always kept.
    fn hsa_amd_profiling_set_profiler_enabled(queue: u64) -> Status {
        find(queue).map(drop)
    }

    fn hsa_amd_queue_cu_set_mask(queue: u64, bits: u32, mask: In<u32>) -> Status {
        let queue = find(queue)?;
        require(bits.is_multiple_of(32))?;
        *queue.units.lock() = mask.to_vec(bits as usize / 32)?;
        Ok(())
    }

    fn hsa_amd_queue_cu_get_mask(queue: u64, bits: u32, mask: Out<u32>) -> Status {
        let queue = find(queue)?;
        require(bits > 0 && bits.is_multiple_of(32))?;
        let (count, chosen) = (queue.agent.gpu()?.identity().model.compute_units, queue.units.lock());
        let all = |word: u32| u32::MAX.checked_shr(32 - count.saturating_sub(32 * word).min(32)).unwrap_or(0);
        let own =
            |word: u32| chosen.get(word as usize).copied().unwrap_or(if chosen.is_empty() { u32::MAX } else { 0 });
        Ok(mask.set_all((0..bits / 32).map(|word| all(word) & own(word)))?)
    }

    fn hsa_amd_queue_get_info(queue: u64, attribute: u32, value: Answer) -> Status {
        let queue = find(queue)?;
        answer(value, *[queue.agent.handle(), queue.doorbell.0].get(attribute as usize).ok_or(Code::INVALID_ARGUMENT)?)
    }

    fn hsa_amd_register_system_event_handler(handler: Option<packets::EventHandler>, data: usize) -> Status {
        packets::EVENT_HANDLERS.lock().push((handler.ok_or(Code::INVALID_ARGUMENT)?, data));
        Ok(())
    }
);
