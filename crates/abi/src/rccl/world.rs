//! Where ranks meet. Each waits in its stream, and the last to arrive moves the data for all.

use super::reduce::{Element, Reduction};
use super::{Error, Status, misuse};
use parking_lot::{Condvar, Mutex};
use rukh_device::Device;
use rukh_memory::Bytes;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// So often, a rank that waits looks whether its device has been reset.
const GLANCE: Duration = Duration::from_millis(50);
/// After so long it says whom it waits for. If that rank has not even joined, it is another process's, and never comes.
const PATIENCE: Duration = Duration::from_secs(20);

/// Calls on one channel are matched in the order in which each rank made them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    All,
    Pair { sender: usize, receiver: usize },
}

/// What all ranks of a collective must agree on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub name: &'static str,
    pub element: Element,
    pub count: usize,
    pub reduction: Option<Reduction>,
    pub root: Option<usize>,
}

/// One rank's share of a call. Both lists have a place for each rank.
///
/// Without a reduction, what one rank offers another lands where that takes it. With one, the offers of all ranks in a
/// place are combined, and the result lands wherever a rank takes from that place.
#[derive(Clone)]
pub struct Part {
    pub call: Call,
    pub channel: Channel,
    pub offers: Vec<Option<Bytes>>,
    pub takes: Vec<Option<Bytes>>,
}

/// A rank sits at a pair's channel twice if it sends to itself.
type Seat = (usize, bool);

#[derive(Default)]
struct State {
    /// Each that has joined, and whether it has left.
    ranks: BTreeMap<usize, bool>,
    booked: BTreeMap<(Channel, Seat), u64>,
    /// Those who have arrived. An empty list stands for a meeting whose data is being moved.
    meetings: BTreeMap<(Channel, u64), Vec<(Seat, Part)>>,
    error: Option<Error>,
}

pub struct World {
    pub size: usize,
    state: Mutex<State>,
    changed: Condvar,
}

/// A place at a meeting.
pub struct Ticket {
    world: Arc<World>,
    meeting: (Channel, u64),
    seat: Seat,
    part: Part,
}

impl World {
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { size, state: Mutex::default(), changed: Condvar::new() })
    }

    pub fn join(&self, rank: usize) -> Status {
        let is_new = self.state.lock().ranks.insert(rank, false).is_none();
        if is_new { Ok(()) } else { Err(misuse(&format!("two RCCL communicators both have rank {rank}"))) }
    }

    pub fn is_whole(&self) -> bool {
        self.state.lock().ranks.len() == self.size
    }

    pub fn leave(&self, rank: usize) {
        self.state.lock().ranks.insert(rank, true);
        self.changed.notify_all();
    }

    /// No rank waits any longer, and no later call runs.
    pub fn fail(&self, error: Error) {
        self.state.lock().error.get_or_insert(error);
        self.changed.notify_all();
    }

    pub fn status(&self) -> Status {
        self.state.lock().error.map_or(Ok(()), Err)
    }

    pub fn book(self: &Arc<Self>, rank: usize, part: Part) -> Ticket {
        let (seat, mut state) = ((rank, part.call.name == "ncclRecv"), self.state.lock());
        let booked = state.booked.entry((part.channel, seat)).or_default();
        *booked += 1;
        Ticket { world: self.clone(), meeting: (part.channel, *booked), seat, part }
    }

    fn seats(&self, channel: Channel) -> Vec<Seat> {
        match channel {
            Channel::All => (0..self.size).map(|rank| (rank, false)).collect(),
            Channel::Pair { sender, receiver } => vec![(sender, false), (receiver, true)],
        }
    }
}

impl Ticket {
    pub fn arrive(&self, device: &Device) {
        let world = &self.world;
        if device.is_halted() {
            world.fail(Error::Hip);
        }
        let mut state = world.state.lock();
        if state.error.is_some() {
            return;
        }
        let present = state.meetings.entry(self.meeting).or_default();
        present.push((self.seat, self.part.clone()));
        if present.len() == world.seats(self.meeting.0).len() {
            let mut all = std::mem::take(present);
            drop(state);
            all.sort_by_key(|(seat, _)| *seat);
            exchange(&all).unwrap_or_else(|error| world.fail(error));
            world.state.lock().meetings.remove(&self.meeting);
            world.changed.notify_all();
        }
    }

    pub fn wait(&self, device: &Device) {
        let (world, (channel, number), start) = (&self.world, self.meeting, Instant::now());
        let mut state = world.state.lock();
        while let Some(present) = state.meetings.get(&self.meeting).filter(|_| state.error.is_none()) {
            let is_absent = |seat: &Seat| !present.is_empty() && present.iter().all(|(other, _)| other != seat);
            let mut error = device.is_halted().then_some(Error::Hip);
            for seat @ (rank, _) in world.seats(channel).into_iter().filter(is_absent) {
                let waits = || format!("{} on rank {} waits for rank {rank}", self.part.call.name, self.seat.0);
                let has_called = state.booked.get(&(channel, seat)).is_some_and(|&booked| booked >= number);
                match (state.ranks.get(&rank), start.elapsed() > PATIENCE) {
                    _ if has_called => {}
                    (Some(true), _) => error = Some(misuse(&(waits() + ", whose communicator was destroyed"))),
                    (None, true) => error = Some(misuse(&(waits() + ", which has not joined in this process"))),
                    (Some(false), true) => rukh_report::note(&(waits() + ", which has not made the call")),
                    _ => {}
                }
            }
            if let Some(error) = error {
                drop(state);
                return world.fail(error);
            }
            world.changed.wait_for(&mut state, GLANCE);
        }
    }
}

fn exchange(all: &[(Seat, Part)]) -> Status {
    let ((first_rank, _), Part { call, channel, offers, .. }) = &all[0];
    if let Some(((rank, _), other)) = all.iter().find(|(_, other)| *channel == Channel::All && other.call != *call) {
        return Err(misuse(&format!("RCCL's ranks disagree: {first_rank} made {call:?}, and {rank} {:?}", other.call)));
    }
    if let Some(reduction) = call.reduction {
        for place in 0..offers.len() {
            let sources: Vec<_> = all.iter().filter_map(|(_, part)| part.offers[place].as_ref()).collect();
            let results: Vec<_> = all.iter().filter_map(|(_, part)| part.takes[place].as_ref()).collect();
            reduction.run(call.element, &sources, &results);
        }
        return Ok(());
    }
    let is_pair = *channel != Channel::All;
    for ((sender, _), from) in all.iter().filter(|((_, receives), _)| !receives) {
        for ((receiver, _), to) in all.iter().filter(|((_, receives), _)| *receives == is_pair) {
            let (offer, take) = (from.offers[*receiver].as_ref(), to.takes[*sender].as_ref());
            let [offered, room] = [offer, take].map(|bytes| bytes.map_or(0, Bytes::length));
            if offered != room {
                let name = from.call.name;
                return Err(misuse(&format!(
                    "in {name}, rank {sender} sends {offered} bytes, and {receiver} takes {room}"
                )));
            }
            offer.zip(take).into_iter().for_each(|(offer, take)| take.copy_from(0, offer, 0, room));
        }
    }
    Ok(())
}
