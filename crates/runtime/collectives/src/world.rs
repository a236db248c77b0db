//! One process's copy of a world: who has joined and left, and which parts have arrived.
//!
//! Nothing is sent while the state is locked. The threads that read the links need that lock, so two processes that
//! did so could wait for each other.

use crate::error::{Failure, misuse};
use crate::id::Introductions;
use crate::link::{Incoming, Link, Message};
use crate::part::{CallNumber, Channel, Part, Seat};
use crate::{Error, Id, Result, socket};
use parking_lot::{Condvar, Mutex};
use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Weak};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    Joined,
    /// What it has queued still runs.
    Destroyed,
    /// What it has queued is dropped, at the program's wish.
    Aborted,
    /// Its process has ended.
    Lost,
}

#[derive(Clone, Copy)]
pub struct Rank {
    pub membership: Membership,
    /// Which link leads to its process, unless that is this one.
    pub link: Option<usize>,
}

pub enum Meeting {
    /// With those who have arrived.
    Gathering(BTreeMap<Seat, Part>),
    /// The data is being moved.
    Exchanging,
    Failed(Failure),
}

#[derive(Default)]
pub struct State {
    pub ranks: BTreeMap<usize, Rank>,
    pub links: Vec<Arc<Link>>,
    /// How many calls each rank of this process has made.
    pub booked: BTreeMap<(Channel, Seat), u64>,
    /// One that has succeeded is removed.
    pub meetings: BTreeMap<CallNumber, Meeting>,
    pub failure: Option<Failure>,
    /// Why the ranks that have not joined never will.
    pub closed: Option<&'static str>,
    introductions: Option<Arc<Introductions>>,
}

pub struct World {
    pub size: usize,
    /// A forked child has a copy of its parent's worlds, which it must leave alone.
    process: u32,
    pub state: Mutex<State>,
    pub changed: Condvar,
}

/// A rank of this process. Its communicator holds it, and so does each call that it has queued.
pub struct Member {
    pub world: Arc<World>,
    pub rank: usize,
}

impl State {
    pub fn add_part(&mut self, number: CallNumber, seat: Seat, part: Option<Part>) {
        let meeting = self.meetings.entry(number).or_insert(Meeting::Gathering(BTreeMap::new()));
        if let Meeting::Gathering(present) = meeting {
            present.extend(part.map(|part| (seat, part)));
        }
    }

    pub fn ranks_behind(&self, link: Option<usize>) -> Vec<usize> {
        self.ranks.iter().filter(|(_, rank)| rank.link == link).map(|(&number, _)| number).collect()
    }

    /// The first way in which a rank leaves is the one that counts.
    fn leave(&mut self, rank: usize, how: Membership) {
        if let Some(rank) = self.ranks.get_mut(&rank).filter(|rank| rank.membership == Membership::Joined) {
            rank.membership = how;
        }
    }
}

impl World {
    /// For ranks of this process alone.
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { size, process: std::process::id(), state: Mutex::default(), changed: Condvar::new() })
    }

    /// For the ranks of all processes that have the id.
    pub fn with_id(size: usize, id: Id) -> Result<Arc<Self>> {
        let world = Self::new(size);
        match Introductions::ask(id) {
            Ok(introductions) => world.clone().meet_processes(Arc::new(introductions)).map_err(|_| Error::System)?,
            Err(_) if id.is_of_this_process() => {}
            Err(_) if id.is_of_this_host() => {
                world.state.lock().closed = Some("the process that made the id has ended, or is another user's");
            }
            Err(_) => {
                return Err(misuse(
                    "this RCCL id is from another machine or network namespace, and rukh's RCCL joins the processes \
                     of one; use AMD's, with `rukh run --system rccl`",
                ));
            }
        }
        Ok(world)
    }

    pub fn is_of_this_process(&self) -> bool {
        self.process == std::process::id()
    }

    pub fn is_whole(&self) -> bool {
        self.state.lock().ranks.len() == self.size
    }

    pub fn status(&self) -> Result {
        self.state.lock().failure.as_ref().map_or(Ok(()), |failure| Err(failure.error))
    }

    pub fn join(self: &Arc<Self>, rank: usize) -> Result<Arc<Member>> {
        let links = self.change(|state| self.admit(state, rank, self.size, None).map(|()| state.links.clone()));
        for link in links.map_err(|reason| misuse(&reason))? {
            link.send(&Message::Joined { rank, size: self.size });
        }
        Ok(Arc::new(Member { world: self.clone(), rank }))
    }

    pub fn leave(&self, rank: usize, how: Membership) {
        self.change(|state| state.leave(rank, how));
        if how == Membership::Aborted {
            self.tell_all(&Message::Aborted { rank });
        }
    }

    pub fn tell_all(&self, message: &Message) {
        if self.is_of_this_process() {
            let links = self.state.lock().links.clone();
            links.iter().for_each(|link| link.send(message));
        }
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    /// `size` is the number of ranks that the newcomer expects.
    pub fn check_size(&self, size: usize) -> std::result::Result<(), String> {
        if size == self.size {
            return Ok(());
        }
        Err(format!("RCCL's ranks disagree on their number: {} or {size}", self.size))
    }

    fn admit(
        &self,
        state: &mut State,
        rank: usize,
        size: usize,
        link: Option<usize>,
    ) -> std::result::Result<(), String> {
        self.check_size(size)?;
        if state.ranks.contains_key(&rank) {
            return Err(format!("two RCCL communicators both have rank {rank}"));
        }
        state.ranks.insert(rank, Rank { membership: Membership::Joined, link });
        if state.ranks.len() == self.size {
            state.introductions.take().inspect(|introductions| introductions.end());
        }
        Ok(())
    }

    /// The thread keeps the world until it is whole, so that a rank that comes late learns of those that have left.
    fn meet_processes(self: Arc<Self>, introductions: Arc<Introductions>) -> std::io::Result<()> {
        self.state.lock().introductions = Some(introductions.clone());
        socket::spawn(move || {
            while let Some(socket) = introductions.next() {
                if let Err(error) = self.add_link(socket) {
                    let reason = format!("another process cannot be reached: {error}");
                    self.change(|state| _ = state.failure.get_or_insert(Failure { error: Error::System, reason }));
                }
            }
        })
    }

    fn add_link(self: &Arc<Self>, socket: UnixStream) -> std::io::Result<()> {
        let (link, incoming) = Link::new(socket)?;
        let link = Arc::new(link);
        let mut state = self.state.lock();
        let index = state.links.len();
        state.links.push(link.clone());
        let own_ranks: Vec<_> = state.ranks.iter().filter(|(_, rank)| rank.link.is_none()).collect();
        let own_ranks: Vec<_> = own_ranks.into_iter().map(|(&number, rank)| (number, rank.membership)).collect();
        drop(state);
        for (rank, membership) in own_ranks {
            link.send(&Message::Joined { rank, size: self.size });
            if membership == Membership::Aborted {
                link.send(&Message::Aborted { rank });
            }
        }
        // No part goes to a process before its ranks are known, and so none overtakes the messages above.
        let world = Arc::downgrade(self);
        socket::spawn(move || Self::read_link(&world, index, incoming))
    }

    fn read_link(world: &Weak<Self>, link: usize, mut incoming: Incoming) {
        while let Some(message) = incoming.message() {
            if world.upgrade().and_then(|world| world.receive(message, link, &mut incoming)).is_none() {
                break;
            }
        }
        let Some(world) = world.upgrade() else { return };
        world.change(|state| {
            let ranks = state.ranks_behind(Some(link));
            if ranks.is_empty() {
                state.closed = Some("a process has ended while it was joining");
            }
            ranks.into_iter().for_each(|rank| state.leave(rank, Membership::Lost));
        });
    }

    /// `None` if the link ends within the message.
    fn receive(&self, message: Message, link: usize, incoming: &mut Incoming) -> Option<()> {
        match message {
            Message::Joined { rank, size } => self.change(|state| {
                if let Err(reason) = self.admit(state, rank, size, Some(link)) {
                    state.failure.get_or_insert(Failure::misuse(reason));
                }
            }),
            Message::Part(header) => {
                let number = header.number;
                let seat = header.seat;
                let part = incoming.part(header, self.size)?;
                self.change(|state| state.add_part(number, seat, Some(part)));
            }
            Message::Destroyed { rank } => self.change(|state| state.leave(rank, Membership::Destroyed)),
            Message::Aborted { rank } => self.change(|state| state.leave(rank, Membership::Aborted)),
            Message::Failed { reason } => self.change(|state| _ = state.failure.get_or_insert(Failure::remote(reason))),
        }
        Some(())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if self.is_of_this_process() {
            self.state.get_mut().links.iter().for_each(|link| link.close());
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.world.tell_all(&Message::Destroyed { rank: self.rank });
    }
}
