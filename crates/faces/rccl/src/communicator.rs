//! Communicators, and groups of calls.

use crate::status::{self, Error, Face, Status};
use rukh_collectives::{Communicator, Id, group};
use rukh_ffi::{In, Out, export, shown_as};
use rukh_runtime::{Handle, Handles};
use std::ffi::c_int;
use std::sync::Arc;

/// That of ROCm 6.0.
const VERSION: c_int = 21803;
const SIGNATURE: [u8; 8] = *b"rukhrccl";

/// `ncclUniqueId`.
#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueId {
    signature: [u8; 8],
    id: [u8; Id::BYTES],
    unused: [u8; 120 - Id::BYTES],
}

shown_as!(UniqueId: |id| Id::from_bytes(id.id).number.to_string());

impl UniqueId {
    fn of(id: Id) -> Self {
        Self { signature: SIGNATURE, id: id.to_bytes(), unused: [0; _] }
    }

    /// `None` if rukh did not make it.
    fn get(&self) -> Option<Id> {
        (self.signature == SIGNATURE).then(|| Id::from_bytes(self.id))
    }
}

static COMMUNICATORS: Handles<Communicator> = Handles::new();

pub fn find(handle: Handle) -> Status<Arc<Communicator>> {
    COMMUNICATORS.get(handle).ok_or(Error::InvalidArgument)
}

fn init_rank(communicator: &Out<Handle>, ranks: c_int, id: &UniqueId, rank: c_int) -> Status {
    communicator.require()?;
    let id = id.get().ok_or(Error::InvalidArgument)?;
    let joined = Communicator::join(id, ranks as usize, rank as usize)?;
    Ok(communicator.set(COMMUNICATORS.add(joined))?)
}

fn leave(communicator: Handle, how: fn(&Communicator)) -> Status {
    if communicator != Handle::NULL {
        let removed = COMMUNICATORS.remove(communicator).ok_or(Error::InvalidArgument)?;
        how(&removed);
    }
    Ok(())
}

export!(
    fn ncclGetVersion(version: Out<c_int>) -> Status {
        Ok(version.set(VERSION)?)
    }

    fn ncclGetUniqueId(id: Out<UniqueId>) -> Status {
        Ok(id.set(UniqueId::of(Id::unique()))?)
    }

    fn ncclCommInitRank(communicator: Out<Handle>, ranks: c_int, id: UniqueId, rank: c_int) -> Status {
        init_rank(&communicator, ranks, &id, rank)
    }

    /// Its settings only tune.
    fn ncclCommInitRankConfig(communicator: Out<Handle>, ranks: c_int, id: UniqueId, rank: c_int) -> Status {
        init_rank(&communicator, ranks, &id, rank)
    }

    /// More ids only spread the work of joining.
    fn ncclCommInitRankScalable(
        communicator: Out<Handle>,
        ranks: c_int,
        rank: c_int,
        count: c_int,
        ids: In<UniqueId>,
    ) -> Status {
        if count < 1 {
            return Err(Error::InvalidArgument);
        }
        init_rank(&communicator, ranks, &ids.at(0)?, rank)
    }

    fn ncclCommSplit(parent: Handle, colour: c_int, key: c_int, communicator: Out<Handle>) -> Status {
        let parent = find(parent)?;
        communicator.set(Handle::NULL)?;
        let receiver = move |joined| _ = communicator.set(COMMUNICATORS.add(joined));
        Ok(group::split(parent, colour, key, Box::new(receiver))?)
    }

    fn ncclCommInitAll(communicators: Out<Handle>, ranks: c_int, list: In<c_int>) -> Status {
        communicators.require()?;
        // Without a list, each rank has the device of its own number.
        let device_of = |rank| list.at(rank).map_or(rank, |device| device as usize);
        let all = Communicator::all(ranks as usize, device_of)?;
        Ok(communicators.set_all(all.into_iter().map(|communicator| COMMUNICATORS.add(communicator)))?)
    }

    /// What is queued needs no flushing.
    fn ncclCommFinalize(communicator: Handle) -> Status {
        Ok(find(communicator)?.status()?)
    }

    fn ncclCommDestroy(communicator: Handle) -> Status {
        leave(communicator, Communicator::destroy)
    }

    fn ncclCommAbort(communicator: Handle) -> Status {
        leave(communicator, Communicator::abort)
    }

    fn ncclCommGetAsyncError(communicator: Handle, error: Out<c_int>) -> Status {
        Ok(error.set(status::code(find(communicator)?.status().map_err(Error::from)))?)
    }

    fn ncclCommCount(communicator: Handle, count: Out<c_int>) -> Status {
        Ok(count.set(find(communicator)?.size() as c_int)?)
    }

    fn ncclCommCuDevice(communicator: Handle, device: Out<c_int>) -> Status {
        Ok(device.set(find(communicator)?.device.index as c_int)?)
    }

    fn ncclCommUserRank(communicator: Handle, rank: Out<c_int>) -> Status {
        Ok(rank.set(find(communicator)?.rank as c_int)?)
    }

    fn ncclGroupStart() -> Status {
        group::start();
        Ok(())
    }

    fn ncclGroupEnd() -> Status {
        Ok(group::end()?)
    }
);
