//! A rank's place at one call. It waits for the other ranks, and ends the call if one of them can never come.

use crate::Error;
use crate::error::Failure;
use crate::link::Message;
use crate::part::{CallNumber, Part, Seat, exchange};
use crate::world::{Meeting, Member, Membership, State, World};
use parking_lot::MutexGuard;
use rukh_device::Device;
use rukh_report::Finding;
use rukh_runtime::memory::sharing::in_place;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// So often, a rank that waits looks whether its device has been reset.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// After so long it says whom it waits for, and goes on waiting.
const NOTE_AFTER: Duration = Duration::from_secs(20);

pub struct Ticket {
    member: Arc<Member>,
    number: CallNumber,
    seat: Seat,
    /// This one's too.
    all_seats: Vec<Seat>,
    part: Part,
}

impl Ticket {
    pub fn book(member: &Arc<Member>, part: Part) -> Self {
        let seat = Seat { rank: member.rank, receives: part.receives };
        let mut state = member.world.state.lock();
        let booked = state.booked.entry((part.channel, seat)).or_default();
        *booked += 1;
        let all_seats = part.channel.seats(member.world.size);
        Self { member: member.clone(), number: (part.channel, *booked), seat, all_seats, part }
    }

    fn world(&self) -> &World {
        &self.member.world
    }

    /// Gives the rank's part to all processes that take part. It must [wait](Self::wait) afterwards.
    pub fn arrive(&self, device: &Device) {
        let start = Instant::now();
        let mut state = self.world().state.lock();
        let absent = |state: &State| self.all_seats.iter().any(|seat| !state.ranks.contains_key(&seat.rank));
        while absent(&state) && self.obstacle(&state, device).is_none() {
            self.pause(&mut state, start);
        }
        if self.obstacle(&state, device).is_some() {
            return state.add_part(self.number, self.seat, None);
        }
        let links: BTreeSet<_> = self.all_seats.iter().filter_map(|seat| state.ranks[&seat.rank].link).collect();
        let with_ranks = |link: usize| (state.links[link].clone(), state.ranks_behind(Some(link)));
        let links: Vec<_> = links.into_iter().map(with_ranks).collect();
        drop(state);
        let part = self.part.scaled();
        for (link, ranks) in links {
            link.send_part(self.number, self.seat, &part, &ranks);
        }
        // Not before it is sent, since a result may take the place of an offer.
        self.world().change(|state| state.add_part(self.number, self.seat, Some(part)));
    }

    /// Returns when the call has been done, or never can be. The latter is a finding.
    pub fn wait(&self, device: &Device) -> Result<(), Error> {
        let start = Instant::now();
        let mut state = self.world().state.lock();
        let failure = loop {
            match state.meetings.get_mut(&self.number) {
                None => return Ok(()),
                Some(Meeting::Failed(failure)) => break failure.clone(),
                Some(Meeting::Exchanging) => self.pause(&mut state, start),
                Some(Meeting::Gathering(present)) if present.len() == self.all_seats.len() => {
                    let all = std::mem::take(present);
                    self.exchange(&mut state, all);
                }
                Some(Meeting::Gathering(_)) => match self.obstacle(&state, device) {
                    Some(failure) => self.fail(&mut state, failure),
                    None => self.pause(&mut state, start),
                },
            }
        };
        // A device's own failure has its finding, and a reset or an abort asks for the work to be dropped.
        let is_explained = device.is_halted() || state.ranks[&self.seat.rank].membership == Membership::Aborted;
        drop(state);
        if !is_explained {
            Finding { device: Some(device.index), ..Finding::not_done(&self.part.call.name, &failure.reason) }.report();
        }
        Err(failure.error)
    }

    fn exchange(&self, state: &mut MutexGuard<State>, all: BTreeMap<Seat, Part>) {
        state.meetings.insert(self.number, Meeting::Exchanging);
        match MutexGuard::unlocked(state, || in_place(|| exchange(&Vec::from_iter(all)))) {
            Ok(()) => _ = state.meetings.remove(&self.number),
            Err(reason) => self.fail(state, Failure::misuse(reason)),
        }
        self.world().changed.notify_all();
    }

    /// It ends this call and all later ones, in every process. The call lets go of its buffers.
    fn fail(&self, state: &mut MutexGuard<State>, failure: Failure) {
        state.meetings.insert(self.number, Meeting::Failed(failure.clone()));
        self.world().changed.notify_all();
        if state.failure.is_none() {
            let message = Message::Failed { reason: failure.reason.clone() };
            state.failure = Some(failure);
            MutexGuard::unlocked(state, || self.world().tell_all(&message));
        }
    }

    fn has_called(&self, state: &State, seat: Seat) -> bool {
        let (channel, number) = self.number;
        let meeting = state.meetings.get(&self.number);
        let has_arrived = matches!(meeting, Some(Meeting::Gathering(present)) if present.contains_key(&seat));
        has_arrived || state.booked.get(&(channel, seat)).is_some_and(|&booked| booked >= number)
    }

    /// Why the call can never take place. A rank that is only late is no reason.
    fn obstacle(&self, state: &State, device: &Device) -> Option<Failure> {
        let own = self.seat.rank;
        if device.is_halted() {
            return Some(Failure { error: Error::Device, reason: format!("the device of rank {own} has stopped") });
        }
        let never_comes = |&seat: &Seat| {
            let reason = |why: &str| format!("rank {} will never make the call, since {why}", seat.rank);
            let Some(rank) = state.ranks.get(&seat.rank) else {
                return state.closed.map(|why| Failure::remote(reason(why)));
            };
            let is_remote = rank.link.is_some();
            let why = match rank.membership {
                Membership::Joined => return None,
                Membership::Aborted if !is_remote => "its communicator was aborted",
                _ if self.has_called(state, seat) => return None,
                Membership::Aborted => "its communicator was aborted",
                Membership::Destroyed => "its communicator was destroyed",
                Membership::Lost => "its process has ended",
            };
            Some(if is_remote { Failure::remote(reason(why)) } else { Failure::misuse(reason(why)) })
        };
        state.failure.clone().or_else(|| self.all_seats.iter().find_map(never_comes))
    }

    fn pause(&self, state: &mut MutexGuard<State>, start: Instant) {
        if start.elapsed() > NOTE_AFTER && !matches!(state.meetings.get(&self.number), Some(Meeting::Exchanging)) {
            let name = &self.part.call.name;
            let own = self.seat.rank;
            for Seat { rank, .. } in self.all_seats.iter().filter(|&&seat| !self.has_called(state, seat)) {
                let step = if state.ranks.contains_key(rank) { "made the call" } else { "joined" };
                rukh_report::note(&format!("{name} on rank {own} waits for rank {rank}, which has not {step}"));
            }
        }
        self.world().changed.wait_for(state, POLL_INTERVAL);
    }
}
