//! One rank's membership of a world.

use crate::Result;
use crate::error::{misuse, require};
use crate::world::{Membership, World};
use crate::{Error, Id};
use parking_lot::Mutex;
use rukh_device::Device;
use rukh_runtime::process;
use std::collections::BTreeMap;
use std::sync::Arc;

const MOST_RANKS: usize = 1024;

pub struct Communicator {
    pub(crate) world: Arc<World>,
    pub rank: usize,
    pub device: &'static Arc<Device>,
}

/// The worlds that some rank has yet to join, by the numbers of their ids.
static FORMING: Mutex<BTreeMap<u64, Arc<World>>> = Mutex::new(BTreeMap::new());

impl Communicator {
    fn new(world: &Arc<World>, rank: usize, device: &'static Arc<Device>) -> Result<Arc<Self>> {
        world.join(rank)?;
        Ok(Arc::new(Self { world: world.clone(), rank, device }))
    }

    /// Joins on the current device. It does not wait for the other ranks; the first collective does.
    pub fn join(id: Id, size: usize, rank: usize) -> Result<Arc<Self>> {
        require(size <= MOST_RANKS && rank < size)?;
        id.require_own()?;
        let device = process::current_device().map_err(|_| Error::Device)?;
        let mut forming = FORMING.lock();
        let world = forming.entry(id.number).or_insert_with(|| World::new(size, Some(id)));
        if world.size != size {
            return Err(misuse(&format!("RCCL's ranks disagree on their number: {} or {size}", world.size)));
        }
        let communicator = Self::new(world, rank, device)?;
        forming.retain(|_, world| !world.is_whole());
        Ok(communicator)
    }

    /// Makes all ranks of a new world. `device_of` gives the index of a rank's device.
    pub fn all(size: usize, device_of: impl Fn(usize) -> usize) -> Result<Vec<Arc<Self>>> {
        require((1..=MOST_RANKS).contains(&size))?;
        let world = World::new(size, None);
        let make = |rank| {
            let device = process::device_at(device_of(rank)).map_err(|_| Error::InvalidArgument)?;
            Self::new(&world, rank, device)
        };
        (0..size).map(make).collect()
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.world.size
    }

    /// Why a collective has failed, if one has. After that, no other runs.
    pub fn status(&self) -> Result {
        self.world.status()
    }

    /// What it has queued still runs.
    pub fn destroy(&self) {
        self.world.leave(self.rank, Membership::Destroyed);
    }

    /// What it has queued is dropped.
    pub fn abort(&self) {
        self.world.leave(self.rank, Membership::Aborted);
    }
}
