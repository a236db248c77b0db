//! The collectives. A negative rank becomes one that is too large, which is refused.

use crate::communicator;
use crate::reductions::{DataType, combination};
use crate::status::{Error, Face, Status};
use rukh_collectives::{Request, Span};
use rukh_ffi::{In, export};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

fn request(name: &'static str, count: usize, ty: DataType, communicator: Handle, stream: Handle) -> Status<Request> {
    let communicator = communicator::find(communicator)?;
    let element = ty.get().ok_or(Error::InvalidArgument)?;
    Ok(Request { name, communicator, element, count, stream })
}

/// From two lists with a number for each rank.
fn spans(firsts: In<usize>, counts: In<usize>) -> impl Fn(usize) -> rukh_collectives::Result<Span> {
    move |rank| {
        let read = |list: In<usize>| list.at(rank).map_err(|_| rukh_collectives::Error::InvalidArgument);
        Ok(Span { first: read(firsts)?, count: read(counts)? })
    }
}

export!(
    fn ncclAllReduce(
        from: Address,
        to: Address,
        count: usize,
        ty: DataType,
        op: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclAllReduce", count, ty, own, stream)?;
        Ok(request.all_reduce(from, to, combination(op, own, ty)?)?)
    }

    fn ncclReduce(
        from: Address,
        to: Address,
        count: usize,
        ty: DataType,
        op: c_int,
        root: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclReduce", count, ty, own, stream)?;
        Ok(request.reduce(from, to, combination(op, own, ty)?, root as usize)?)
    }

    fn ncclReduceScatter(
        from: Address,
        to: Address,
        count: usize,
        ty: DataType,
        op: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclReduceScatter", count, ty, own, stream)?;
        Ok(request.reduce_scatter(from, to, combination(op, own, ty)?)?)
    }

    fn ncclBroadcast(
        from: Address,
        to: Address,
        count: usize,
        ty: DataType,
        root: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclBroadcast", count, ty, own, stream)?;
        Ok(request.broadcast(from, to, root as usize)?)
    }

    fn ncclBcast(buffer: Address, count: usize, ty: DataType, root: c_int, own: Handle, stream: Handle) -> Status {
        let request = request("ncclBroadcast", count, ty, own, stream)?;
        Ok(request.broadcast(buffer, buffer, root as usize)?)
    }

    fn ncclAllGather(from: Address, to: Address, count: usize, ty: DataType, own: Handle, stream: Handle) -> Status {
        let request = request("ncclAllGather", count, ty, own, stream)?;
        Ok(request.all_gather(from, to)?)
    }

    fn ncclGather(
        from: Address,
        to: Address,
        count: usize,
        ty: DataType,
        root: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclGather", count, ty, own, stream)?;
        Ok(request.gather(from, to, root as usize)?)
    }

    fn ncclScatter(
        from: Address,
        to: Address,
        count: usize,
        ty: DataType,
        root: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclScatter", count, ty, own, stream)?;
        Ok(request.scatter(from, to, root as usize)?)
    }

    fn ncclAllToAll(from: Address, to: Address, count: usize, ty: DataType, own: Handle, stream: Handle) -> Status {
        let request = request("ncclAllToAll", count, ty, own, stream)?;
        Ok(request.all_to_all(from, to)?)
    }

    fn ncclAllToAllv(
        from: Address,
        send_counts: In<usize>,
        send_firsts: In<usize>,
        to: Address,
        counts: In<usize>,
        firsts: In<usize>,
        ty: DataType,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclAllToAllv", 0, ty, own, stream)?;
        Ok(request.all_to_all_listed(from, &spans(send_firsts, send_counts), to, &spans(firsts, counts))?)
    }

    fn ncclSend(from: Address, count: usize, ty: DataType, peer: c_int, own: Handle, stream: Handle) -> Status {
        let request = request("ncclSend", count, ty, own, stream)?;
        Ok(request.send(from, peer as usize)?)
    }

    fn ncclRecv(to: Address, count: usize, ty: DataType, peer: c_int, own: Handle, stream: Handle) -> Status {
        let request = request("ncclRecv", count, ty, own, stream)?;
        Ok(request.receive(to, peer as usize)?)
    }
);
