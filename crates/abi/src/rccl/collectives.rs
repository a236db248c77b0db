//! Each collective, as what a rank offers and what it takes.

use super::communicator::{self, Communicator};
use super::reduce::{Element, Reduction};
use super::world::{Call, Channel, Part};
use super::{Error, Status, require};
use crate::handles::Handle;
use crate::hip;
use crate::pointers::In;
use rukh_memory::Bytes;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

/// One rank's call, as it is put together.
struct Request {
    own: Arc<Communicator>,
    part: Part,
}

/// Which elements of a buffer go with a rank's place.
#[derive(Clone, Copy)]
enum Pieces {
    Same,
    InTurn,
    /// The count and the first element of each.
    Listed(In<usize>, In<usize>),
}
use Pieces::{InTurn, Listed, Same};

impl Request {
    fn new(name: &'static str, count: usize, element: c_int, communicator: Handle) -> Result<Self, Error> {
        let (own, element) = (communicator::find(communicator)?, Element::of(element).ok_or(Error::InvalidArgument)?);
        let (call, none) = (Call { name, element, count, reduction: None, root: None }, vec![None; own.world.size]);
        Ok(Self { own, part: Part { call, channel: Channel::All, offers: none.clone(), takes: none } })
    }

    fn reducing(mut self, reduction: c_int) -> Result<Self, Error> {
        self.part.call.reduction = Some(Reduction::of(reduction).ok_or(Error::InvalidArgument)?);
        Ok(self)
    }

    /// With the root's place.
    fn rooted(mut self, root: c_int) -> Result<(Self, Range<usize>), Error> {
        let root = root as usize;
        require(root < self.own.world.size)?;
        self.part.call.root = Some(root);
        Ok((self, root..root + 1))
    }

    fn all(&self) -> Range<usize> {
        0..self.own.world.size
    }

    /// None of them, unless this rank is the root.
    fn at_root(&self, places: Range<usize>) -> Range<usize> {
        if self.part.call.root == Some(self.own.rank) { places } else { 0..0 }
    }

    fn piece(&self, buffer: u64, pieces: Pieces, place: usize) -> Result<Option<Bytes>, Error> {
        let Call { count, element, .. } = self.part.call;
        let (count, first) = match pieces {
            Same => (count, 0),
            InTurn => (count, count.saturating_mul(place)),
            Listed(counts, firsts) => (counts.at(place)?, firsts.at(place)?),
        };
        let [length, offset] = [count, first].map(|elements| elements.saturating_mul(element.bytes()));
        let resolve = || hip::memory::resolve(buffer.saturating_add(offset as u64), length).ok();
        let on_device = || resolve().filter(|bytes| bytes.allocation().is_some()).ok_or(Error::InvalidArgument);
        (count > 0).then(on_device).transpose()
    }

    fn submit(
        mut self,
        offers: (u64, Pieces, Range<usize>),
        takes: (u64, Pieces, Range<usize>),
        stream: Handle,
    ) -> Status {
        for place in offers.2 {
            self.part.offers[place] = self.piece(offers.0, offers.1, place)?;
        }
        for place in takes.2 {
            self.part.takes[place] = self.piece(takes.0, takes.1, place)?;
        }
        communicator::submit(self.own, self.part, stream)
    }
}

fn broadcast(from: u64, to: u64, count: usize, ty: c_int, root: c_int, own: Handle, stream: Handle) -> Status {
    let (request, root) = Request::new("ncclBroadcast", count, ty, own)?.rooted(root)?;
    let all = request.at_root(request.all());
    request.submit((from, Same, all), (to, Same, root), stream)
}

export!(
    fn ncclAllReduce(from: u64, to: u64, count: usize, ty: c_int, op: c_int, own: Handle, stream: Handle) -> Status {
        Request::new("ncclAllReduce", count, ty, own)?.reducing(op)?.submit(
            (from, Same, 0..1),
            (to, Same, 0..1),
            stream,
        )
    }

    fn ncclReduce(
        from: u64,
        to: u64,
        count: usize,
        ty: c_int,
        op: c_int,
        root: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let (request, _) = Request::new("ncclReduce", count, ty, own)?.reducing(op)?.rooted(root)?;
        let result = request.at_root(0..1);
        request.submit((from, Same, 0..1), (to, Same, result), stream)
    }

    fn ncclReduceScatter(
        from: u64,
        to: u64,
        count: usize,
        ty: c_int,
        op: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = Request::new("ncclReduceScatter", count, ty, own)?.reducing(op)?;
        let (all, rank) = (request.all(), request.own.rank);
        request.submit((from, InTurn, all), (to, Same, rank..rank + 1), stream)
    }

    fn ncclBroadcast(from: u64, to: u64, count: usize, ty: c_int, root: c_int, own: Handle, stream: Handle) -> Status {
        broadcast(from, to, count, ty, root, own, stream)
    }

    fn ncclBcast(buffer: u64, count: usize, ty: c_int, root: c_int, own: Handle, stream: Handle) -> Status {
        broadcast(buffer, buffer, count, ty, root, own, stream)
    }

    fn ncclAllGather(from: u64, to: u64, count: usize, ty: c_int, own: Handle, stream: Handle) -> Status {
        let request = Request::new("ncclAllGather", count, ty, own)?;
        let all = request.all();
        request.submit((from, Same, all.clone()), (to, InTurn, all), stream)
    }

    fn ncclGather(from: u64, to: u64, count: usize, ty: c_int, root: c_int, own: Handle, stream: Handle) -> Status {
        let (request, root) = Request::new("ncclGather", count, ty, own)?.rooted(root)?;
        let all = request.at_root(request.all());
        request.submit((from, Same, root), (to, InTurn, all), stream)
    }

    fn ncclScatter(from: u64, to: u64, count: usize, ty: c_int, root: c_int, own: Handle, stream: Handle) -> Status {
        let (request, root) = Request::new("ncclScatter", count, ty, own)?.rooted(root)?;
        let all = request.at_root(request.all());
        request.submit((from, InTurn, all), (to, Same, root), stream)
    }

    /// It cannot work in place.
    fn ncclAllToAll(from: u64, to: u64, count: usize, ty: c_int, own: Handle, stream: Handle) -> Status {
        let request = Request::new("ncclAllToAll", count, ty, own)?;
        let all = request.all();
        require(from != to || count == 0 || all.len() == 1)?;
        request.submit((from, InTurn, all.clone()), (to, InTurn, all), stream)
    }

    fn ncclAllToAllv(
        from: u64,
        send_counts: In<usize>,
        send_firsts: In<usize>,
        to: u64,
        counts: In<usize>,
        firsts: In<usize>,
        ty: c_int,
        own: Handle,
        stream: Handle,
    ) -> Status {
        let request = Request::new("ncclAllToAllv", 0, ty, own)?;
        let all = request.all();
        request.submit((from, Listed(send_counts, send_firsts), all.clone()), (to, Listed(counts, firsts), all), stream)
    }

    fn ncclSend(from: u64, count: usize, ty: c_int, peer: c_int, own: Handle, stream: Handle) -> Status {
        let (mut request, peer) = Request::new("ncclSend", count, ty, own)?.rooted(peer)?;
        request.part.channel = Channel::Pair { sender: request.own.rank, receiver: peer.start };
        request.submit((from, Same, peer), (0, Same, 0..0), stream)
    }

    fn ncclRecv(to: u64, count: usize, ty: c_int, peer: c_int, own: Handle, stream: Handle) -> Status {
        let (mut request, peer) = Request::new("ncclRecv", count, ty, own)?.rooted(peer)?;
        request.part.channel = Channel::Pair { sender: peer.start, receiver: request.own.rank };
        request.submit((0, Same, 0..0), (to, Same, peer), stream)
    }
);
