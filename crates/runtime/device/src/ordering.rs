//! Which commands come before which, for the race check. Only what the program has asked for counts, and not the order
//! in which they happen to run.
//!
//! Each stream has a vector clock: how many commands of each other stream it has waited for. A command also comes after
//! all that the host had waited for when it was queued. The host's threads count as one.

use crate::{Point, Stream};
use parking_lot::Mutex;
use rukh_check::streams::{Effects, epoch};
use rukh_memory::AddressSpace;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// Beyond these limits, the oldest commands are forgotten.
const MOST_DONE: usize = 256;
const MOST_STRETCHES: usize = 1 << 22;
/// A point before a stream's oldest clock gets that one, which can only hide a race.
const MOST_CLOCKS: usize = 1024;
/// The stream of the copies that the calling thread makes itself.
const HOST: u64 = 0;

/// By the ids of streams.
type Clock = Arc<BTreeMap<u64, u64>>;

/// Which memory a command touches.
pub(crate) enum Reach {
    Nothing,
    Unknown,
    Known(Box<Effects>),
}

struct History {
    stream: Arc<Stream>,
    /// Each with the count from which on it holds.
    clocks: VecDeque<(u64, Clock)>,
}

struct Command {
    stream: u64,
    count: u64,
    clock: Clock,
    /// Numbers the commands of all streams in the order of their queueing.
    serial: u64,
    /// The last serial number that was in use when the host had waited for it.
    awaited_at: Option<u64>,
    epoch: u64,
    /// `None` if they are not known, as for a library's call.
    effects: Option<Effects>,
}

impl Command {
    fn is_covered_by(&self, clock: &Clock) -> bool {
        clock.get(&self.stream).is_some_and(|&count| count >= self.count)
    }

    fn comes_before(&self, later: &Self) -> bool {
        self.stream == later.stream
            || self.is_covered_by(&later.clock)
            || self.awaited_at.is_some_and(|serial| serial < later.serial)
    }

    fn may_change_source_of(&self, copy: &Effects) -> bool {
        self.effects.as_ref().is_none_or(|effects| effects.may_change_source_of(copy))
    }
}

#[derive(Default)]
struct State {
    streams: BTreeMap<u64, History>,
    serial: u64,
    /// By their streams and counts.
    queued: BTreeMap<(u64, u64), Command>,
    done: VecDeque<Command>,
}

pub(crate) struct Ordering {
    space: Arc<AddressSpace>,
    state: Mutex<State>,
}

impl State {
    /// With the stream's own count.
    fn join_into(&self, clock: &mut BTreeMap<u64, u64>, point: &Point) {
        let clocks = self.streams.get(&point.stream.id).map(|history| &history.clocks);
        let held = clocks.and_then(|all| all.iter().rfind(|(from, _)| *from <= point.count).or(all.front()));
        let entries = held.into_iter().flat_map(|(_, clock)| clock.iter());
        for (&stream, &count) in entries.chain([(&point.stream.id, &point.count)]) {
            clock.entry(stream).and_modify(|known| *known = count.max(*known)).or_insert(count);
        }
    }

    fn ends(&self, is_chosen: impl Fn(&Stream) -> bool) -> Vec<Point> {
        let streams = self.streams.values().map(|history| &history.stream);
        streams.filter(|stream| is_chosen(stream)).map(Point::end_of).collect()
    }

    fn add_stream(&mut self, stream: &Arc<Stream>) {
        if !self.streams.contains_key(&stream.id) {
            let Self { streams, done, .. } = self;
            streams.retain(|id, it| Arc::strong_count(&it.stream) > 1 || done.iter().any(|done| done.stream == *id));
            streams.insert(stream.id, History { stream: stream.clone(), clocks: VecDeque::from([Default::default()]) });
        }
    }

    fn command(&mut self, stream: u64, count: u64, clock: Clock, effects: Option<Effects>) -> Command {
        self.serial += 1;
        Command { stream, count, clock, serial: self.serial, awaited_at: None, epoch: epoch(), effects }
    }

    fn finish(&mut self, mut command: Command, space: &AddressSpace) {
        let now = epoch();
        self.done.retain(|earlier| earlier.epoch == now);
        for earlier in &mut self.done {
            let is_concurrent = command.epoch == now && !earlier.comes_before(&command);
            let Some(effects) = &mut earlier.effects else { continue };
            if command.may_change_source_of(effects) {
                effects.forget_source();
            }
            if let Some(own) = command.effects.as_mut().filter(|_| is_concurrent) {
                own.check_against(effects, space);
            }
        }
        for queued in self.queued.values_mut().take(MOST_DONE).filter_map(|queued| queued.effects.as_mut()) {
            if command.may_change_source_of(queued) {
                queued.forget_source();
            }
        }
        // To settle a kernel takes time, which is lost on a program that has only the null stream.
        let has_one_stream = self.streams.len() == 1 && self.streams.values().all(|it| it.stream.is_null());
        self.done.retain(|done| !has_one_stream || done.effects.as_ref().is_some_and(Effects::is_settled));
        self.done.iter_mut().filter_map(|done| done.effects.as_mut()).for_each(Effects::settle);
        self.done.push_back(command);
        let stretches =
            |done: &VecDeque<Command>| done.iter().flat_map(|it| &it.effects).map(Effects::size).sum::<usize>();
        while self.done.len() > MOST_DONE || stretches(&self.done) > MOST_STRETCHES {
            self.done.pop_front();
        }
    }

    fn note_awaited(&mut self, clock: &Clock, space: &AddressSpace) {
        let Self { serial, queued, done, .. } = self;
        for command in done.iter_mut().filter(|command| command.awaited_at.is_none() && command.is_covered_by(clock)) {
            command.awaited_at = Some(*serial);
            if let Some(effects) = &mut command.effects
                && command.epoch == epoch()
                && queued.len() < MOST_DONE
                && !queued.values().any(|other| other.may_change_source_of(effects))
            {
                effects.check_source(space);
            }
        }
        if queued.is_empty() {
            done.retain(|command| command.awaited_at.is_none());
        }
    }
}

impl Ordering {
    pub fn new(space: Arc<AddressSpace>) -> Self {
        Self { space, state: Mutex::default() }
    }

    /// For the stream's next command, which may wait for a point.
    pub fn note_queued(&self, stream: &Arc<Stream>, awaited: Option<&Point>, reach: Reach) {
        let state = &mut *self.state.lock();
        state.add_stream(stream);
        let count = Point::end_of(stream).count + 1;
        let (_, before) = state.streams[&stream.id].clocks.back().cloned().unwrap_or_default();
        let mut clock = (*before).clone();
        for point in state.ends(|other| stream.is_ordered_with(other)).iter().chain(awaited) {
            state.join_into(&mut clock, point);
        }
        clock.retain(|id, _| state.streams.contains_key(id));
        let clock = if clock == *before { before } else { Arc::new(clock) };
        if let Some(History { clocks, .. }) = state.streams.get_mut(&stream.id)
            && clocks.back().is_none_or(|(_, last)| !Arc::ptr_eq(last, &clock))
        {
            clocks.drain(..clocks.len().saturating_sub(MOST_CLOCKS));
            clocks.push_back((count, clock.clone()));
        }
        let effects = match reach {
            Reach::Nothing => return,
            Reach::Unknown => None,
            Reach::Known(effects) => Some(*effects),
        };
        let command = state.command(stream.id, count, clock, effects);
        state.queued.insert((stream.id, count), command);
    }

    pub fn note_done(&self, stream: &Stream, count: u64) {
        let mut state = self.state.lock();
        if let Some(command) = state.queued.remove(&(stream.id, count)) {
            state.finish(command, &self.space);
        }
    }

    /// For what the calling thread does itself.
    pub fn note_done_by_host(&self, effects: Effects) {
        let mut state = self.state.lock();
        let command = state.command(HOST, 0, Clock::default(), Some(effects));
        state.finish(Command { awaited_at: Some(command.serial), ..command }, &self.space);
    }

    /// The present ends of the chosen streams, also of those that are idle.
    pub fn ends(&self, is_chosen: impl Fn(&Stream) -> bool) -> Vec<Point> {
        self.state.lock().ends(is_chosen)
    }

    /// The host has learnt that these points are reached.
    pub fn note_awaited(&self, points: &[Point]) {
        let mut state = self.state.lock();
        let mut clock = BTreeMap::new();
        points.iter().for_each(|point| state.join_into(&mut clock, point));
        state.note_awaited(&Arc::new(clock), &self.space);
    }
}
