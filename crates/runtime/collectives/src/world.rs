//! Where ranks meet. Each waits in its stream, and the last to arrive moves the data for all.

use crate::Result;
use crate::error::misuse;
use crate::part::{Channel, Part, Seat, exchange};
use crate::{Error, Id};
use parking_lot::{Condvar, Mutex};
use rukh_device::Device;
use rukh_report::Finding;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// So often, a rank that waits looks whether its device has been reset.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// After so long it says whom it waits for, and goes on waiting.
const NOTE_AFTER: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    Joined,
    /// What it has queued still runs.
    Destroyed,
    /// What it has queued is dropped, at the program's wish.
    Aborted,
}

/// Why no more calls run.
#[derive(Clone)]
struct Failure {
    error: Error,
    reason: String,
}

impl Failure {
    fn misuse(reason: String) -> Self {
        Self { error: Error::InvalidUsage, reason }
    }
}

enum Meeting {
    /// With those who have arrived.
    Gathering(Vec<(Seat, Part)>),
    /// The data is being moved.
    Exchanging,
    Failed(Failure),
}

#[derive(Default)]
struct State {
    ranks: BTreeMap<usize, Membership>,
    booked: BTreeMap<(Channel, Seat), u64>,
    /// One that has succeeded is removed.
    meetings: BTreeMap<(Channel, u64), Meeting>,
    failure: Option<Failure>,
}

pub struct World {
    pub size: usize,
    /// `None` if all ranks were made by one call.
    id: Option<Id>,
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
    pub fn new(size: usize, id: Option<Id>) -> Arc<Self> {
        Arc::new(Self { size, id, state: Mutex::default(), changed: Condvar::new() })
    }

    pub fn join(&self, rank: usize) -> Result {
        let mut state = self.state.lock();
        if state.ranks.contains_key(&rank) {
            return Err(misuse(&format!("two RCCL communicators both have rank {rank}")));
        }
        state.ranks.insert(rank, Membership::Joined);
        Ok(())
    }

    pub fn is_whole(&self) -> bool {
        self.state.lock().ranks.len() == self.size
    }

    pub fn leave(&self, rank: usize, how: Membership) {
        self.state.lock().ranks.insert(rank, how);
        self.changed.notify_all();
    }

    pub fn status(&self) -> Result {
        self.state.lock().failure.as_ref().map_or(Ok(()), |failure| Err(failure.error))
    }

    pub fn book(self: &Arc<Self>, rank: usize, part: Part) -> Ticket {
        let seat = Seat { rank, receives: part.receives };
        let mut state = self.state.lock();
        let booked = state.booked.entry((part.channel, seat)).or_default();
        *booked += 1;
        Ticket { world: self.clone(), meeting: (part.channel, *booked), seat, part }
    }

    fn seats(&self, channel: Channel) -> Vec<Seat> {
        match channel {
            Channel::All => (0..self.size).map(|rank| Seat { rank, receives: false }).collect(),
            Channel::Pair { sender, receiver } => {
                vec![Seat { rank: sender, receives: false }, Seat { rank: receiver, receives: true }]
            }
        }
    }
}

impl State {
    fn is_aborted(&self, rank: usize) -> bool {
        self.ranks.get(&rank) == Some(&Membership::Aborted)
    }
}

impl Ticket {
    /// The last to arrive moves the data. Each must [wait](Self::wait) afterwards.
    pub fn arrive(&self, device: &Device) {
        let world = &self.world;
        let mut state = world.state.lock();
        let seats = world.seats(self.meeting.0);
        let can_run = state.failure.is_none() && !seats.iter().any(|seat| state.is_aborted(seat.rank));
        let meeting = state.meetings.entry(self.meeting).or_insert(Meeting::Gathering(Vec::new()));
        let Meeting::Gathering(present) = meeting else { return };
        if !can_run || device.is_halted() {
            return;
        }
        present.push((self.seat, self.part.clone()));
        if present.len() < seats.len() {
            return;
        }
        let mut all = std::mem::take(present);
        *meeting = Meeting::Exchanging;
        drop(state);
        all.sort_by_key(|(seat, _)| *seat);
        let outcome = exchange(&all);
        let mut state = world.state.lock();
        match outcome {
            Ok(()) => _ = state.meetings.remove(&self.meeting),
            Err(reason) => self.fail(&mut state, Failure::misuse(reason)),
        }
        world.changed.notify_all();
    }

    /// Returns when the call has been done, or never can be. The latter is a finding.
    pub fn wait(&self, device: &Device) {
        let start = Instant::now();
        let mut state = self.world.state.lock();
        let failure = loop {
            match state.meetings.get(&self.meeting) {
                None => return,
                Some(Meeting::Failed(failure)) => break failure.clone(),
                Some(Meeting::Exchanging) => {}
                Some(Meeting::Gathering(_)) => {
                    if let Some(failure) = self.obstacle(&state, device) {
                        self.fail(&mut state, failure);
                        continue;
                    }
                    if start.elapsed() > NOTE_AFTER {
                        self.note_absent_ranks(&state);
                    }
                }
            }
            self.world.changed.wait_for(&mut state, POLL_INTERVAL);
        };
        // A device's own failure has its finding, and a reset or an abort asks for the work to be dropped.
        let is_explained = device.is_halted() || state.is_aborted(self.seat.rank);
        drop(state);
        if !is_explained {
            Finding { device: Some(device.index), ..Finding::not_done(self.part.call.name, &failure.reason) }.report();
        }
    }

    /// It ends this meeting and all later ones. The meeting lets go of its buffers.
    fn fail(&self, state: &mut State, failure: Failure) {
        state.failure.get_or_insert_with(|| failure.clone());
        state.meetings.insert(self.meeting, Meeting::Failed(failure));
        self.world.changed.notify_all();
    }

    fn has_called(&self, state: &State, seat: Seat) -> bool {
        let (channel, number) = self.meeting;
        state.booked.get(&(channel, seat)).is_some_and(|&booked| booked >= number)
    }

    /// Why the meeting can never take place. A rank that is only late is no reason.
    fn obstacle(&self, state: &State, device: &Device) -> Option<Failure> {
        let own = self.seat.rank;
        if device.is_halted() {
            return Some(Failure { error: Error::Device, reason: format!("the device of rank {own} has stopped") });
        }
        let never_comes = |seat: Seat| {
            let rank = seat.rank;
            let why = match state.ranks.get(&rank) {
                Some(Membership::Aborted) => "its communicator was aborted",
                Some(Membership::Destroyed) if !self.has_called(state, seat) => "its communicator was destroyed",
                None if self.world.id.is_some_and(Id::was_used_elsewhere) => "another process tried to join",
                _ => return None,
            };
            Some(Failure::misuse(format!("rank {rank} will never make the call, since {why}")))
        };
        state.failure.clone().or_else(|| self.world.seats(self.meeting.0).into_iter().find_map(never_comes))
    }

    fn note_absent_ranks(&self, state: &State) {
        let name = self.part.call.name;
        let own = self.seat.rank;
        for Seat { rank, .. } in
            self.world.seats(self.meeting.0).into_iter().filter(|&seat| !self.has_called(state, seat))
        {
            let step = if state.ranks.contains_key(&rank) { "made the call" } else { "joined" };
            rukh_report::note(&format!("{name} on rank {own} waits for rank {rank}, which has not {step}"));
        }
    }
}
