//! The functions on queues.

use crate::agent::Agent;
use crate::answer::{Answer, answer};
use crate::pool::Pool;
use crate::session::Face;
use crate::signal::{self, compare_and_swap};
use crate::status::{Code, Status, require};
use parking_lot::Mutex;
use rukh_aql::queue::{MOST_PACKETS, QueueError, QueueKind};
use rukh_aql::{Queue, Signal};
use rukh_device::Failure;
use rukh_ffi::{In, Out, Value, enumeration, export};
use rukh_runtime::Address;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

enumeration! {
    /// `hsa_queue_type_t`.
    QueueType: QueueKind { 0 => QueueKind::ManyWriters, 1 => QueueKind::OneWriter, 2 => QueueKind::Cooperative }
}

type ErrorCallback = Option<extern "C" fn(Code, u64, usize)>;
/// It is given `hsa_amd_event_t`.
type EventHandler = extern "C" fn(&[u64; 4], usize) -> Code;

/// Each with its argument.
static EVENT_HANDLERS: Mutex<Vec<(EventHandler, usize)>> = Mutex::new(Vec::new());

fn find(address: Address) -> Result<Arc<Queue>, Code> {
    require(!address.is_null())?;
    Queue::with(address.0, Arc::clone).ok_or(Code::INVALID_QUEUE)
}

fn agent_of(queue: &Queue) -> Agent {
    queue.device.map_or(Agent::HOST, |device| Agent::of_device(device.index))
}

/// 0 if there is no such queue.
fn with_index(address: Address, index: fn(&Queue) -> &AtomicU64, work: impl FnOnce(&AtomicU64) -> u64) -> u64 {
    Queue::with(address.0, |queue| work(index(queue))).unwrap_or(0)
}

fn code_of(error: QueueError) -> Code {
    match error {
        QueueError::UnknownPacket => Code::INVALID_PACKET_FORMAT,
        QueueError::NoDimensions => Code::INCOMPATIBLE_ARGUMENTS,
        QueueError::UnknownKernel => Code::INVALID_CODE_OBJECT,
        QueueError::InvalidShape => Code::INVALID_ARGUMENT,
        QueueError::TooLarge => Code::INVALID_ALLOCATION,
        QueueError::UnreadableArguments | QueueError::Failed(Failure::IllegalAddress) => Code::MEMORY_FAULT,
        QueueError::Failed(Failure::Trap | Failure::Timeout) => Code::EXCEPTION,
        QueueError::Failed(Failure::Other | Failure::Deadlock) => Code::ILLEGAL_INSTRUCTION,
    }
}

/// A kernel's memory fault goes to the system's handlers too.
fn tell_of(error: QueueError, queue: &Queue, callback: ErrorCallback, data: usize) {
    const PAGE_NOT_PRESENT: u64 = 1;
    if error == QueueError::Failed(Failure::IllegalAddress) {
        let handlers = EVENT_HANDLERS.lock().clone();
        for (handler, data) in handlers {
            handler(&[0, agent_of(queue).handle(), 0, PAGE_NOT_PRESENT], data);
        }
    }
    if let Some(callback) = callback {
        callback(code_of(error), queue.address(), data);
    }
}

export!(
    fn hsa_queue_create(
        agent: Agent,
        size: u32,
        kind: QueueType,
        on_error: ErrorCallback,
        data: usize,
        _private_bytes: u32,
        _lds_bytes: u32,
        result: Out<u64>,
    ) -> Status {
        require(!result.is_null() && size.is_power_of_two())?;
        let kind = kind.get().ok_or(Code::INVALID_ARGUMENT)?;
        let device = agent.device()?.ok_or(Code::INVALID_QUEUE_CREATION)?;
        require(size <= MOST_PACKETS)?;
        let handler = Box::new(move |queue: &Queue, error| tell_of(error, queue, on_error, data));
        Ok(result.set(Queue::create(device, size, kind, handler)?.address())?)
    }

    fn hsa_soft_queue_create(
        region: Pool,
        size: u32,
        kind: QueueType,
        features: u32,
        doorbell: Signal,
        result: Out<u64>,
    ) -> Status {
        require(!result.is_null() && size.is_power_of_two() && size <= MOST_PACKETS && doorbell != Signal::NONE)?;
        let kind = kind.get().filter(|&kind| kind != QueueKind::Cooperative).ok_or(Code::INVALID_ARGUMENT)?;
        region.describe(Code::INVALID_REGION)?;
        Ok(result.set(Queue::create_soft(size, kind, features, signal::checked(doorbell)?)?.address())?)
    }

    fn hsa_queue_destroy(queue: Address) -> Status {
        find(queue).map(|queue| queue.destroy())
    }

    #[aliases(hsa_queue_load_read_index: scacquire acquire)]
    fn hsa_queue_load_read_index_relaxed(queue: Address) -> Value<u64> {
        Value(with_index(queue, Queue::read_index, |cell| cell.load(SeqCst)))
    }

    #[aliases(hsa_queue_load_write_index: scacquire acquire)]
    fn hsa_queue_load_write_index_relaxed(queue: Address) -> Value<u64> {
        Value(with_index(queue, Queue::write_index, |cell| cell.load(SeqCst)))
    }

    #[aliases(hsa_queue_store_read_index: screlease release)]
    fn hsa_queue_store_read_index_relaxed(queue: Address, value: u64) -> Value<u64> {
        Value(with_index(queue, Queue::read_index, |cell| cell.swap(value, SeqCst)))
    }

    #[aliases(hsa_queue_store_write_index: screlease release)]
    fn hsa_queue_store_write_index_relaxed(queue: Address, value: u64) -> Value<u64> {
        Value(with_index(queue, Queue::write_index, |cell| cell.swap(value, SeqCst)))
    }

    #[aliases(hsa_queue_add_write_index: scacquire acquire screlease release scacq_screl acq_rel)]
    fn hsa_queue_add_write_index_relaxed(queue: Address, value: u64) -> Value<u64> {
        Value(with_index(queue, Queue::write_index, |cell| cell.fetch_add(value, SeqCst)))
    }

    #[aliases(hsa_queue_cas_write_index: scacquire acquire screlease release scacq_screl acq_rel)]
    fn hsa_queue_cas_write_index_relaxed(queue: Address, expected: u64, value: u64) -> Value<u64> {
        Value(with_index(queue, Queue::write_index, |cell| compare_and_swap(cell, expected, value)))
    }

    fn hsa_queue_inactivate(queue: Address) -> Status {
        find(queue).map(|queue| queue.stop())
    }

    fn hsa_amd_queue_set_priority(queue: Address, priority: u32) -> Status {
        let queue = find(queue)?;
        require(priority <= 2).map(|()| queue.priority.store(1 - priority as i32, SeqCst))
    }

    /// Times are always kept.
    fn hsa_amd_profiling_set_profiler_enabled(queue: Address) -> Status {
        find(queue).map(drop)
    }

    fn hsa_amd_queue_cu_set_mask(queue: Address, bits: u32, mask: In<u32>) -> Status {
        let queue = find(queue)?;
        require(bits.is_multiple_of(32))?;
        *queue.units.lock() = mask.to_vec(bits as usize / 32)?;
        Ok(())
    }

    fn hsa_amd_queue_cu_get_mask(queue: Address, bits: u32, mask: Out<u32>) -> Status {
        let queue = find(queue)?;
        require(bits > 0 && bits.is_multiple_of(32))?;
        let count = queue.device.ok_or(Code::INVALID_AGENT)?.identity().model.compute_units;
        let chosen = queue.units.lock();
        let all = |word: u32| u32::MAX.checked_shr(32 - count.saturating_sub(32 * word).min(32)).unwrap_or(0);
        let own =
            |word: u32| chosen.get(word as usize).copied().unwrap_or(if chosen.is_empty() { u32::MAX } else { 0 });
        Ok(mask.set_all((0..bits / 32).map(|word| all(word) & own(word)))?)
    }

    fn hsa_amd_queue_get_info(queue: Address, attribute: u32, value: Answer) -> Status {
        let queue = find(queue)?;
        answer(
            value,
            *[agent_of(&queue).handle(), queue.doorbell.0].get(attribute as usize).ok_or(Code::INVALID_ARGUMENT)?,
        )
    }

    fn hsa_amd_register_system_event_handler(handler: Option<EventHandler>, data: usize) -> Status {
        EVENT_HANDLERS.lock().push((handler.ok_or(Code::INVALID_ARGUMENT)?, data));
        Ok(())
    }
);
