//! Communicators, and groups of calls.

use super::unique_id::UniqueId;
use super::world::{Membership, Part, World};
use super::{Error, Status, misuse, require};
use crate::handles::{Handle, Handles};
use crate::hip;
use crate::pointers::{In, Out};
use parking_lot::Mutex;
use rukh_device::{Device, Work};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Arc;

/// That of ROCm 6.0.
const VERSION: c_int = 21803;
const MOST_RANKS: c_int = 1024;

pub struct Communicator {
    pub world: Arc<World>,
    pub rank: usize,
    device: &'static Arc<Device>,
}

static COMMUNICATORS: Handles<Communicator> = Handles::new();
/// The worlds that some rank has yet to join, by the numbers of their ids.
static FORMING: Mutex<BTreeMap<[u8; 8], Arc<World>>> = Mutex::new(BTreeMap::new());

/// Calls for one stream. They progress together, so that a send cannot hold up the receive behind it.
struct Batch {
    stream: Handle,
    device: &'static Arc<Device>,
    calls: Vec<(Arc<Communicator>, Part)>,
}

#[derive(Default)]
struct Group {
    depth: usize,
    batches: Vec<Batch>,
}

thread_local!(static GROUP: RefCell<Group> = RefCell::default());

pub fn find(handle: Handle) -> Result<Arc<Communicator>, Error> {
    COMMUNICATORS.get(handle).ok_or(Error::InvalidArgument)
}

/// Queues the rank's part now, or at the end of the group.
pub fn submit(communicator: Arc<Communicator>, part: Part, stream: Handle) -> Status {
    let device = communicator.device;
    communicator.world.status()?;
    let found = hip::with_device(device, || hip::stream::find(stream)).map_err(|_| Error::Hip)?;
    require(found.device.index == device.index)?;
    GROUP.with_borrow_mut(|group| {
        match group.batches.iter_mut().find(|batch| batch.stream == stream && batch.device.index == device.index) {
            Some(batch) => batch.calls.push((communicator, part)),
            None => group.batches.push(Batch { stream, device, calls: vec![(communicator, part)] }),
        }
        group.flush()
    })
}

impl Group {
    /// A batch that is refused does not hold back the others.
    fn flush(&mut self) -> Status {
        if self.depth > 0 {
            return Ok(());
        }
        let outcomes: Vec<_> = self.batches.drain(..).map(Batch::enqueue).collect();
        outcomes.into_iter().collect()
    }
}

impl Batch {
    fn enqueue(self) -> Status {
        let Self { stream, device, calls } = self;
        let work = move || {
            let book = |(own, part): &(Arc<Communicator>, Part)| own.world.book(own.rank, part.clone());
            let tickets: Vec<_> = calls.iter().map(book).collect();
            Work::callback(move |_| {
                tickets.iter().for_each(|ticket| ticket.arrive(device));
                tickets.iter().for_each(|ticket| ticket.wait(device));
            })
        };
        hip::with_device(device, || hip::stream::enqueue(stream, work)).map_err(|_| Error::Hip)
    }
}

fn join(world: &Arc<World>, rank: usize, device: &'static Arc<Device>) -> Result<Handle, Error> {
    world.join(rank)?;
    Ok(COMMUNICATORS.add(Arc::new(Communicator { world: world.clone(), rank, device })))
}

/// It does not wait for the other ranks. The first collective does.
fn init_rank(communicator: &Out<Handle>, ranks: c_int, id: &UniqueId, rank: c_int) -> Status {
    communicator.require()?;
    require(ranks <= MOST_RANKS && (0..ranks).contains(&rank))?;
    id.require_own()?;
    let device = hip::current_device().map_err(|_| Error::Hip)?;
    let mut forming = FORMING.lock();
    let world = forming.entry(id.number).or_insert_with(|| World::new(ranks as usize, Some(*id))).clone();
    if world.size != ranks as usize {
        return Err(misuse(&format!("RCCL's ranks disagree on their number: {} or {ranks}", world.size)));
    }
    communicator.set(join(&world, rank as usize, device)?)?;
    forming.retain(|_, world| !world.is_whole());
    Ok(())
}

fn leave(communicator: Handle, how: Membership) -> Status {
    let removed = COMMUNICATORS.remove(communicator).map(|removed| removed.world.leave(removed.rank, how));
    require(removed.is_some() || communicator == Handle::NULL)
}

export!(
    fn ncclGetVersion(version: Out<c_int>) -> Status {
        Ok(version.set(VERSION)?)
    }

    fn ncclGetUniqueId(id: Out<UniqueId>) -> Status {
        Ok(id.set(UniqueId::new())?)
    }

    fn ncclCommInitRank(communicator: Out<Handle>, ranks: c_int, id: UniqueId, rank: c_int) -> Status {
        init_rank(&communicator, ranks, &id, rank)
    }

    /// Its settings only tune.
    fn ncclCommInitRankConfig(communicator: Out<Handle>, ranks: c_int, id: UniqueId, rank: c_int) -> Status {
        init_rank(&communicator, ranks, &id, rank)
    }

    fn ncclCommInitAll(communicators: Out<Handle>, ranks: c_int, list: In<c_int>) -> Status {
        communicators.require()?;
        require((1..=MOST_RANKS).contains(&ranks))?;
        let device = |rank| hip::device_at(list.at(rank as usize).unwrap_or(rank)).map_err(|_| Error::InvalidArgument);
        let devices = (0..ranks).map(device).collect::<Result<Vec<_>, _>>()?;
        let world = World::new(ranks as usize, None);
        let mut each = devices.into_iter().enumerate();
        each.try_for_each(|(rank, device)| Ok(communicators.at(rank).set(join(&world, rank, device)?)?))
    }

    /// What is queued needs no flushing.
    fn ncclCommFinalize(communicator: Handle) -> Status {
        find(communicator)?.world.status()
    }

    fn ncclCommDestroy(communicator: Handle) -> Status {
        leave(communicator, Membership::Destroyed)
    }

    fn ncclCommAbort(communicator: Handle) -> Status {
        leave(communicator, Membership::Aborted)
    }

    fn ncclCommGetAsyncError(communicator: Handle, error: Out<c_int>) -> Status {
        Ok(error.set(find(communicator)?.world.status().map_or_else(|error| error as c_int, |()| 0))?)
    }

    fn ncclCommCount(communicator: Handle, count: Out<c_int>) -> Status {
        Ok(count.set(find(communicator)?.world.size as c_int)?)
    }

    fn ncclCommCuDevice(communicator: Handle, device: Out<c_int>) -> Status {
        Ok(device.set(find(communicator)?.device.index as c_int)?)
    }

    fn ncclCommUserRank(communicator: Handle, rank: Out<c_int>) -> Status {
        Ok(rank.set(find(communicator)?.rank as c_int)?)
    }

    fn ncclGroupStart() -> Status {
        GROUP.with_borrow_mut(|group| group.depth += 1);
        Ok(())
    }

    fn ncclGroupEnd() -> Status {
        GROUP.with_borrow_mut(|group| {
            group.depth = group.depth.checked_sub(1).ok_or(Error::InvalidUsage)?;
            group.flush()
        })
    }
);
