//! One rank's membership of a world.

use crate::Result;
use crate::error::{misuse, require};
use crate::world::{Member, Membership, World};
use crate::{Error, Id};
use parking_lot::Mutex;
use rukh_device::Device;
use rukh_runtime::process;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

const MOST_RANKS: usize = 1024;

pub struct Communicator {
    pub(crate) member: Arc<Member>,
    pub rank: usize,
    pub device: &'static Arc<Device>,
}

/// The worlds that some rank has yet to join.
static FORMING: Mutex<BTreeMap<Id, Weak<World>>> = Mutex::new(BTreeMap::new());

impl Communicator {
    fn new(world: &Arc<World>, rank: usize, device: &'static Arc<Device>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { member: world.join(rank)?, rank, device }))
    }

    /// Joins on the current device. It does not wait for the other ranks; the first collective does.
    pub fn join(id: Id, size: usize, rank: usize) -> Result<Arc<Self>> {
        require(size <= MOST_RANKS && rank < size)?;
        Self::join_on(process::current_device().map_err(|_| Error::Device)?, id, size, rank)
    }

    pub(crate) fn join_on(device: &'static Arc<Device>, id: Id, size: usize, rank: usize) -> Result<Arc<Self>> {
        let mut forming = FORMING.lock();
        forming.retain(|_, world| world.upgrade().is_some_and(|world| world.is_of_this_process() && !world.is_whole()));
        let world = forming.get(&id).and_then(Weak::upgrade).map_or_else(|| World::with_id(size, id), Ok)?;
        forming.insert(id, Arc::downgrade(&world));
        world.check_size(size).map_err(|reason| misuse(&reason))?;
        Self::new(&world, rank, device)
    }

    /// Makes all ranks of a new world. `device_of` gives the index of a rank's device.
    pub fn all(size: usize, device_of: impl Fn(usize) -> usize) -> Result<Vec<Arc<Self>>> {
        require((1..=MOST_RANKS).contains(&size))?;
        let world = World::new(size);
        let make = |rank| {
            let device = process::device_at(device_of(rank)).map_err(|_| Error::InvalidArgument)?;
            Self::new(&world, rank, device)
        };
        (0..size).map(make).collect()
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.member.world.size
    }

    /// Why a collective has failed, if one has. After that, no other runs.
    pub fn status(&self) -> Result {
        self.member.world.status()
    }

    /// What it has queued still runs.
    pub fn destroy(&self) {
        self.member.world.leave(self.rank, Membership::Destroyed);
    }

    /// What it has queued is dropped.
    pub fn abort(&self) {
        self.member.world.leave(self.rank, Membership::Aborted);
    }
}
