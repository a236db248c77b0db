//! Allocating memory, locking the program's own, and asking about both.

use crate::agent::Agent;
use crate::pool::{Description, Pool};
use crate::session::Face;
use crate::status::{Code, Status, require};
use parking_lot::Mutex;
use rukh_ffi::{In, Out, export};
use rukh_memory::{MemoryKind, Record, is_mapped};
use rukh_runtime::Address;
use rukh_runtime::process::SPACE;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;

type Notify = extern "C" fn(Address, usize);

#[derive(Default)]
struct Owned {
    serial: u64,
    data: usize,
    /// What to call when it is freed, each with its own address.
    watchers: Vec<(Notify, Address, usize)>,
}

/// What HSA has allocated, by address.
static OWNED: Mutex<BTreeMap<u64, Owned>> = Mutex::new(BTreeMap::new());
/// The ends of the locks that start at each address. They may overlap, and be taken more than once.
static LOCKS: Mutex<BTreeMap<u64, Vec<u64>>> = Mutex::new(BTreeMap::new());

fn allocate(pool: &Description, size: u64, pointer: Out<Address>) -> Status {
    require(size > 0 && !pointer.is_null())?;
    let budget = pool.budget.filter(|budget| size <= budget.total).ok_or(Code::INVALID_ALLOCATION)?;
    let (kind, device) =
        pool.device.map_or((MemoryKind::Pinned, Record::NO_DEVICE), |device| (MemoryKind::Device, device));
    // A pool gives out whole granules.
    let allocation = SPACE.allocate(size.next_multiple_of(rukh_memory::PAGE), kind, device, pool.flags, budget)?;
    let record = allocation.record;
    allocation.note_made(rukh_memory::Trace::here());
    OWNED.lock().insert(record.start, Owned { serial: record.serial, ..Owned::default() });
    Ok(pointer.set(Address(record.start))?)
}

fn free(address: Address) -> Status {
    if address.is_null() {
        return Ok(());
    }
    let owned = OWNED.lock().remove(&address.0).ok_or(Code::INVALID_ARGUMENT)?;
    owned.watchers.into_iter().for_each(|(notify, address, data)| notify(address, data));
    require(SPACE.free(address.0, |record| record.serial == owned.serial))
}

pub fn free_all() {
    std::mem::take(&mut *OWNED.lock())
        .into_iter()
        .for_each(|(start, owned)| _ = SPACE.free(start, |record| record.serial == owned.serial));
    let locks = &mut *LOCKS.lock();
    locks.clear();
    publish(locks, 0..u64::MAX);
}

/// Registers what the locks cover around a range, with those that overlap as one.
#[allow(unsafe_code, reason = "the program's own memory is raw memory")]
fn publish(locks: &BTreeMap<u64, Vec<u64>>, changed: Range<u64>) {
    let mut merged: Vec<Range<u64>> = Vec::new();
    for (&start, end) in locks.iter().flat_map(|(start, ends)| ends.iter().map(move |end| (start, *end))) {
        match merged.last_mut() {
            Some(last) if start < last.end => last.end = last.end.max(end),
            _ => merged.push(start..end),
        }
    }
    merged.retain(|range| range.start < changed.end && changed.start < range.end);
    let within = merged.iter().fold(changed, |all, range| all.start.min(range.start)..all.end.max(range.end));
    // SAFETY: each range was mapped when it was locked, and the program must unlock it before it lets it go.
    unsafe { SPACE.register_anew(within, merged.into_iter()) };
}

fn lock(address: Address, size: u64, agents: In<Agent>, count: c_int, on_device: Out<Address>) -> Status {
    on_device.set(Address::NULL)?;
    require(!address.is_null() && size > 0 && agents.is_null() == (count == 0))?;
    agents.to_vec(count as usize)?.into_iter().try_for_each(|agent| agent.device().map(drop))?;
    let end = address.0.checked_add(size).filter(|_| is_mapped(address.0, size)).ok_or(Code::ERROR)?;
    let locks = &mut *LOCKS.lock();
    locks.entry(address.0).or_default().push(end);
    publish(locks, address.0..end);
    Ok(on_device.set(address)?)
}

fn with_owned<T>(address: Address, work: impl FnOnce(&mut Owned) -> T) -> Result<T, Code> {
    let start = SPACE.find(address.0).ok_or(Code::INVALID_ALLOCATION)?.record.start;
    OWNED.lock().get_mut(&start).map(work).ok_or(Code::INVALID_ALLOCATION)
}

/// `hsa_amd_pointer_info_t` after its size, as words. The caller's may be shorter.
fn pointer_facts(record: &Record) -> [u32; 13] {
    const OF_HSA: u32 = 1;
    const LOCKED: u32 = 2;
    const MAPPED: u32 = 6;
    const COARSE: u32 = 4;
    let owned = with_owned(Address(record.start), |owned| owned.data as u64);
    let kind = match record.kind {
        MemoryKind::Registered => LOCKED,
        MemoryKind::Mapped => MAPPED,
        _ => OF_HSA,
    };
    let owner = if record.is_on_device() { Agent::of_device(record.device) } else { Agent::HOST };
    let wide = [record.start, record.start, record.size, owned.unwrap_or(0), owner.handle()];
    let mut words =
        [kind].into_iter().chain(wide.into_iter().flat_map(|number| [number as u32, (number >> 32) as u32]));
    std::array::from_fn(|at| words.next().unwrap_or(if at == 11 { owned.map_or(COARSE, |_| record.flags) } else { 1 }))
}

export!(
    fn hsa_memory_allocate(region: Pool, size: u64, pointer: Out<Address>) -> Status {
        allocate(&region.describe(Code::INVALID_REGION)?, size, pointer)
    }

    /// The flags are about caches and contiguous pages, and change nothing here.
    fn hsa_amd_memory_pool_allocate(pool: Pool, size: u64, _flags: u32, pointer: Out<Address>) -> Status {
        allocate(&pool.describe(Code::INVALID_MEMORY_POOL)?, size, pointer)
    }

    fn hsa_memory_free(address: Address) -> Status {
        free(address)
    }

    fn hsa_amd_memory_pool_free(address: Address) -> Status {
        free(address)
    }

    /// This and the next are hints, which AMD's runtime ignores too.
    fn hsa_memory_register(address: Address, size: u64) -> Status {
        require(size > 0 || address.is_null())
    }

    fn hsa_memory_deregister() -> Status {
        Ok(())
    }

    fn hsa_memory_assign_agent(address: Address, agent: Agent, access: u32) -> Status {
        require(!address.is_null() && (1..=3).contains(&access))?;
        agent.device().map(drop)
    }

    /// Every agent reaches the host's memory anyway.
    fn hsa_amd_agents_allow_access(count: u32, agents: In<Agent>, flags: usize, address: Address) -> Status {
        require(count > 0 && flags == 0 && !address.is_null())?;
        let allow = |guests: u64, agent: Agent| {
            agent.device().map(|device| guests | device.map_or(0, |device| 1 << device.index))
        };
        let guests = agents.to_vec(count as usize)?.into_iter().try_fold(0, allow)?;
        SPACE.find(address.0).map(|allocation| allocation.set_guests(guests)).ok_or(Code::ERROR)
    }

    fn hsa_amd_memory_lock(
        address: Address,
        size: u64,
        agents: In<Agent>,
        count: c_int,
        on_device: Out<Address>,
    ) -> Status {
        lock(address, size, agents, count, on_device)
    }

    fn hsa_amd_memory_lock_to_pool(
        address: Address,
        size: u64,
        agents: In<Agent>,
        count: c_int,
        pool: Pool,
        _flags: u32,
        on_device: Out<Address>,
    ) -> Status {
        pool.describe(Code::INVALID_MEMORY_POOL)?.device.map_or(Ok(()), |_| Err(Code::INVALID_MEMORY_POOL))?;
        lock(address, size, agents, count, on_device)
    }

    /// Of several locks at one address it takes the shortest, since it cannot know which is meant.
    fn hsa_amd_memory_unlock(address: Address) -> Status {
        let locks = &mut *LOCKS.lock();
        let Some(ends) = locks.get_mut(&address.0) else { return Ok(()) };
        ends.sort_unstable();
        let end = ends.remove(0);
        locks.retain(|_, ends| !ends.is_empty());
        publish(locks, address.0..end);
        Ok(())
    }

    fn hsa_amd_pointer_info(
        address: Address,
        facts: Out<u32>,
        allocate: Option<extern "C" fn(usize) -> Out<Agent>>,
        count: Out<u32>,
        agents: Out<Out<Agent>>,
    ) -> Status {
        require(!address.is_null() && facts.get()? >= 8)?;
        let allocation = SPACE.find(address.0).filter(|allocation| allocation.record.holds(address.0, 1));
        let words = allocation.as_ref().map_or([0; 13], |allocation| pointer_facts(&allocation.record));
        let room = (facts.get()? as usize / 4 - 1).min(words.len());
        facts.set_all([4 * (room as u32 + 1)].into_iter().chain(words.into_iter().take(room)))?;
        if let Some((allocate, allocation)) = allocate.zip(allocation).filter(|_| !count.is_null() && !agents.is_null())
        {
            let reaches =
                |agent: &Agent| agent.gpu().map_or(true, |device| allocation.is_reached_from(1 << device.index));
            let list: Vec<_> = Agent::all()?.filter(reaches).collect();
            let room = allocate(size_of_val(&list[..]));
            count.set(list.len() as u32).and(agents.set(room))?;
            room.set_all(list).map_err(|_| Code::OUT_OF_RESOURCES)?;
        }
        Ok(())
    }

    fn hsa_amd_pointer_info_set_userdata(address: Address, data: usize) -> Status {
        with_owned(address, |owned| owned.data = data).map_err(|_| Code::INVALID_ARGUMENT)
    }

    fn hsa_amd_register_deallocation_callback(address: Address, notify: Option<Notify>, data: usize) -> Status {
        let notify = notify.filter(|_| !address.is_null()).ok_or(Code::INVALID_ARGUMENT)?;
        with_owned(address, |owned| owned.watchers.push((notify, address, data)))
    }

    fn hsa_amd_deregister_deallocation_callback(address: Address, notify: usize) -> Status {
        let remove = |owned: &mut Owned| {
            owned.watchers.extract_if(.., |watcher| (watcher.0 as usize, watcher.1) == (notify, address)).count()
        };
        require(with_owned(address, remove).is_ok_and(|removed| removed > 0))
    }
);
