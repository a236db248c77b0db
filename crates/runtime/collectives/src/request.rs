//! Each collective, as what a rank offers and what it takes.

use crate::Result;
use crate::error::require;
use crate::part::{Call, Channel, Part};
use crate::{Communicator, group};
use crate::{Element, Error, Reduction};
use rukh_memory::Bytes;
use rukh_runtime::{Address, Handle};
use std::ops::Range;
use std::sync::Arc;

/// What every collective is given. Each method queues the rank's part of one.
pub struct Request {
    /// For messages. All ranks must give the same, except at the two ends of a pair.
    pub name: &'static str,
    pub communicator: Arc<Communicator>,
    pub element: Element,
    /// How many elements one rank gives to one other.
    pub count: usize,
    pub stream: Handle,
}

/// How the ranks' elements become one.
#[derive(Clone)]
pub struct Combination {
    pub reduction: Reduction,
    /// One element, by which this rank's are multiplied first. It is read when the collective runs.
    pub factor: Option<Bytes>,
}

impl From<Reduction> for Combination {
    fn from(reduction: Reduction) -> Self {
        Self { reduction, factor: None }
    }
}

/// Some of a buffer's elements.
#[derive(Clone, Copy)]
pub struct Span {
    pub first: usize,
    pub count: usize,
}

/// Which elements of a buffer go with each rank's place.
#[derive(Clone, Copy)]
enum Pieces<'a> {
    /// The first `count`, for every place.
    Same,
    /// `count` for each place, one after another.
    InTurn,
    Listed(&'a dyn Fn(usize) -> Result<Span>),
}

/// What a rank offers, or what it takes.
struct Buffer<'a> {
    address: Address,
    pieces: Pieces<'a>,
    places: Range<usize>,
}

impl Buffer<'_> {
    const NONE: Self = Self::same(Address::NULL, 0..0);

    const fn same(address: Address, places: Range<usize>) -> Self {
        Self { address, pieces: Pieces::Same, places }
    }

    fn in_turn(address: Address, places: Range<usize>) -> Self {
        Self { address, pieces: Pieces::InTurn, places }
    }
}

fn only(place: usize) -> Range<usize> {
    place..place + 1
}

impl Request {
    pub fn all_reduce(self, from: Address, to: Address, how: Combination) -> Result {
        self.combine(how, self.call(), Buffer::same(from, only(0)), Buffer::same(to, only(0)))
    }

    pub fn reduce(self, from: Address, to: Address, how: Combination, root: usize) -> Result {
        let taken = Buffer::same(to, self.at_root(root, only(0)));
        self.combine(how, self.rooted_call(root)?, Buffer::same(from, only(0)), taken)
    }

    pub fn reduce_scatter(self, from: Address, to: Address, how: Combination) -> Result {
        let taken = Buffer::same(to, only(self.communicator.rank));
        self.combine(how, self.call(), Buffer::in_turn(from, self.all()), taken)
    }

    pub fn broadcast(self, from: Address, to: Address, root: usize) -> Result {
        let call = self.rooted_call(root)?;
        self.submit(call, Buffer::same(from, self.at_root(root, self.all())), Buffer::same(to, only(root)))
    }

    pub fn all_gather(self, from: Address, to: Address) -> Result {
        self.submit(self.call(), Buffer::same(from, self.all()), Buffer::in_turn(to, self.all()))
    }

    pub fn gather(self, from: Address, to: Address, root: usize) -> Result {
        let call = self.rooted_call(root)?;
        self.submit(call, Buffer::same(from, only(root)), Buffer::in_turn(to, self.at_root(root, self.all())))
    }

    pub fn scatter(self, from: Address, to: Address, root: usize) -> Result {
        let call = self.rooted_call(root)?;
        self.submit(call, Buffer::in_turn(from, self.at_root(root, self.all())), Buffer::same(to, only(root)))
    }

    /// It cannot work in place.
    pub fn all_to_all(self, from: Address, to: Address) -> Result {
        require(from != to || self.count == 0 || self.communicator.size() == 1)?;
        self.submit(self.call(), Buffer::in_turn(from, self.all()), Buffer::in_turn(to, self.all()))
    }

    /// `sent` and `received` give the elements that go to a rank, and where those from it land.
    pub fn all_to_all_listed(
        self,
        from: Address,
        sent: &dyn Fn(usize) -> Result<Span>,
        to: Address,
        received: &dyn Fn(usize) -> Result<Span>,
    ) -> Result {
        let offered = Buffer { address: from, pieces: Pieces::Listed(sent), places: self.all() };
        let taken = Buffer { address: to, pieces: Pieces::Listed(received), places: self.all() };
        self.submit(self.call(), offered, taken)
    }

    pub fn send(self, from: Address, peer: usize) -> Result {
        let part = self.part(self.rooted_call(peer)?, Buffer::same(from, only(peer)), Buffer::NONE)?;
        let channel = Channel::Pair { sender: self.communicator.rank, receiver: peer };
        group::submit(self.communicator, Part { channel, ..part }, self.stream)
    }

    pub fn receive(self, to: Address, peer: usize) -> Result {
        let part = self.part(self.rooted_call(peer)?, Buffer::NONE, Buffer::same(to, only(peer)))?;
        let channel = Channel::Pair { sender: peer, receiver: self.communicator.rank };
        group::submit(self.communicator, Part { channel, receives: true, ..part }, self.stream)
    }

    fn call(&self) -> Call {
        Call { name: self.name.into(), element: self.element, count: self.count, reduction: None, root: None }
    }

    fn rooted_call(&self, root: usize) -> Result<Call> {
        require(root < self.communicator.size())?;
        Ok(Call { root: Some(root), ..self.call() })
    }

    fn all(&self) -> Range<usize> {
        0..self.communicator.size()
    }

    /// None of the places, unless this rank is the root.
    fn at_root(&self, root: usize, places: Range<usize>) -> Range<usize> {
        if root == self.communicator.rank { places } else { 0..0 }
    }

    /// The buffer's memory at each place. It must lie in an allocation.
    fn resolve(&self, buffer: Buffer) -> Result<Vec<Option<Bytes>>> {
        let mut all = vec![None; self.communicator.size()];
        for place in buffer.places {
            let span = match buffer.pieces {
                Pieces::Same => Span { first: 0, count: self.count },
                Pieces::InTurn => Span { first: self.count.saturating_mul(place), count: self.count },
                Pieces::Listed(span_of) => span_of(place)?,
            };
            if span.count > 0 {
                let start = buffer.address.plus(span.first.saturating_mul(self.element.bytes()));
                let bytes = start.resolve(span.count.saturating_mul(self.element.bytes())).ok();
                all[place] = Some(bytes.filter(|bytes| bytes.allocation().is_some()).ok_or(Error::InvalidArgument)?);
            }
        }
        Ok(all)
    }

    fn part(&self, call: Call, offered: Buffer, taken: Buffer) -> Result<Part> {
        let offers = self.resolve(offered)?;
        let takes = self.resolve(taken)?;
        Ok(Part { call, channel: Channel::All, receives: false, offers, takes, factor: None })
    }

    fn combine(&self, how: Combination, call: Call, offered: Buffer, taken: Buffer) -> Result {
        require(how.factor.as_ref().is_none_or(|factor| factor.length() == self.element.bytes()))?;
        let part = self.part(Call { reduction: Some(how.reduction), ..call }, offered, taken)?;
        group::submit(self.communicator.clone(), Part { factor: how.factor, ..part }, self.stream)
    }

    fn submit(&self, call: Call, offered: Buffer, taken: Buffer) -> Result {
        group::submit(self.communicator.clone(), self.part(call, offered, taken)?, self.stream)
    }
}
