//! The collectives. A negative rank becomes one that is too large, which is refused.

use crate::communicator;
use crate::status::{Error, Face, Status};
use rukh_collectives::{Element, Reduction, Request, Span};
use rukh_ffi::{In, enumeration, export};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

enumeration! {
    /// `ncclDataType_t`.
    DataType: Element {
        0 => Element::Int8,
        1 => Element::Uint8,
        2 => Element::Int32,
        3 => Element::Uint32,
        4 => Element::Int64,
        5 => Element::Uint64,
        6 => Element::Float16,
        7 => Element::Float32,
        8 => Element::Float64,
        9 => Element::Bfloat16,
    }

    /// `ncclRedOp_t`.
    RawReduction: Reduction {
        0 => Reduction::Sum,
        1 => Reduction::Product,
        2 => Reduction::Maximum,
        3 => Reduction::Minimum,
        4 => Reduction::Average,
    }
}

fn request(name: &'static str, count: usize, ty: DataType, communicator: Handle, stream: Handle) -> Status<Request> {
    let communicator = communicator::find(communicator)?;
    let element = ty.get().ok_or(Error::InvalidArgument)?;
    Ok(Request { name, communicator, element, count, stream })
}

fn reduction(raw: RawReduction) -> Status<Reduction> {
    raw.get().ok_or(Error::InvalidArgument)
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
        op: RawReduction,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclAllReduce", count, ty, own, stream)?;
        Ok(request.all_reduce(from, to, reduction(op)?)?)
    }

    fn ncclReduce(
        from: Address,
        to: Address,
        count: usize,
        ty: DataType,
        op: RawReduction,
        root: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclReduce", count, ty, own, stream)?;
        Ok(request.reduce(from, to, reduction(op)?, root as usize)?)
    }

    fn ncclReduceScatter(
        from: Address,
        to: Address,
        count: usize,
        ty: DataType,
        op: RawReduction,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = request("ncclReduceScatter", count, ty, own, stream)?;
        Ok(request.reduce_scatter(from, to, reduction(op)?)?)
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
