//! `--check race` between commands: what each does to memory, and the findings for two that nothing orders.
//!
//! Which commands are in order is the device's to say, by streams, events and the host's waits.

use crate::explain::{add_allocation, host_site};
use crate::race::Plane;
use crate::{Launch, Subject};
use rukh_memory::{AddressSpace, Bytes, Intent, MemoryKind, Trace};
use rukh_report::{Finding, FindingKind, Related, Site};
use std::hash::Hasher;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const PLANES: [Plane; 3] = [Plane::Write, Plane::Read, Plane::Atomic];

static EPOCH: AtomicU64 = AtomicU64::new(0);

/// For whatever may order commands in a way that the device does not see, such as a flag in memory or a callback.
/// Commands are compared only if there was none of that since both were queued.
pub fn note_unseen_order() {
    EPOCH.fetch_add(1, Relaxed);
}

pub fn epoch() -> u64 {
    EPOCH.load(Relaxed)
}

/// In rising order. A kernel's have the number of the source that made them.
type Stretches = Vec<(Range<u64>, usize)>;

#[derive(Clone)]
enum Actor {
    Kernel(Arc<Subject>),
    Transfer(Trace),
    Free(Trace),
}

/// What a command does to memory.
pub struct Effects {
    actor: Actor,
    /// By [`Plane`].
    stretches: [Stretches; 3],
    /// Until they are settled, a kernel's stretches are in here.
    launch: Option<Arc<Launch>>,
    /// The allocations in which only some of a kernel's reads were recorded, in rising order.
    inputs: Stretches,
    writes_host_memory: bool,
    /// The host's memory that a copy reads, and its hash when the copy was queued.
    source: Option<(Bytes, u64)>,
}

fn hash_of(bytes: &Bytes) -> Option<u64> {
    let mut hasher = rustc_hash::FxHasher::default();
    let mut piece = [0; 4096];
    bytes.is_still_mapped(Intent::Read).then_some(())?;
    for start in (0..bytes.length()).step_by(piece.len()) {
        let piece = &mut piece[..(bytes.length() - start).min(4096)];
        bytes.read(start, piece);
        hasher.write(piece);
    }
    Some(hasher.finish())
}

/// The first address that both have, and their sources there.
fn overlap<'s>(mut left: &'s [(Range<u64>, usize)], mut right: &'s [(Range<u64>, usize)]) -> Option<(u64, [usize; 2])> {
    loop {
        let start = left.first()?.0.start.max(right.first()?.0.start);
        if left[0].0.end > start && right[0].0.end > start {
            return Some((start, [left[0].1, right[0].1]));
        }
        for side in [&mut left, &mut right] {
            *side = &side[side.partition_point(|(range, _)| range.end <= start)..];
        }
    }
}

impl Effects {
    fn new(actor: Actor, written: Vec<Range<u64>>, read: Vec<Range<u64>>) -> Self {
        let stretches = [written, read, Vec::new()].map(|ranges| ranges.into_iter().map(|range| (range, 0)).collect());
        Self { actor, stretches, launch: None, inputs: Vec::new(), writes_host_memory: false, source: None }
    }

    /// `None` if the race check does not follow it.
    pub fn of_launch(launch: &Arc<Launch>) -> Option<Self> {
        let effects = Self::new(Actor::Kernel(launch.subject.clone()), Vec::new(), Vec::new());
        launch.races.is_some().then(|| Self { launch: Some(launch.clone()), ..effects })
    }

    /// `source` is the host's memory that it reads, if the host must leave that alone until it has waited.
    pub fn of_transfer(trace: Trace, written: Vec<Range<u64>>, read: Vec<Range<u64>>, source: Option<&Bytes>) -> Self {
        let source = source.and_then(|bytes| Some((bytes.clone(), hash_of(bytes)?)));
        Self { source, ..Self::new(Actor::Transfer(trace), written, read) }
    }

    pub fn of_free(memory: Range<u64>) -> Self {
        Self::new(Actor::Free(Trace::here()), vec![memory], Vec::new())
    }

    pub fn is_settled(&self) -> bool {
        self.launch.is_none()
    }

    /// For a command that is done. A kernel's record of each word gives way to a far shorter list.
    pub fn settle(&mut self) {
        if let Some(launch) = self.launch.take()
            && let Some(races) = &launch.races
        {
            self.inputs = launch.allocations.lock().inputs.iter().map(|range| (range.clone(), 0)).collect();
            self.inputs.sort_by_key(|(range, _)| range.start);
            self.stretches = PLANES.map(|plane| races.stretches(plane));
            self.writes_host_memory = races.writes_host_memory.load(Relaxed);
        }
    }

    /// How many stretches it holds.
    pub fn size(&self) -> usize {
        self.stretches.iter().map(Vec::len).sum()
    }

    /// Whether this may write to the host's memory that `copy` reads.
    pub fn may_change_source_of(&self, copy: &Self) -> bool {
        let Some((source, _)) = &copy.source else { return false };
        let races = self.launch.as_ref().and_then(|launch| launch.races.as_ref());
        self.writes_host_memory
            || races.is_some_and(|races| races.writes_host_memory.load(Relaxed))
            || overlap(&self.stretches[Plane::Write as usize], &[(source.range(), 0)]).is_some()
    }

    pub fn forget_source(&mut self) {
        self.source = None;
    }

    /// For when the host has first waited for the command, and no other can have changed its source.
    pub fn check_source(&mut self, space: &AddressSpace) {
        let (Some((source, hash)), Actor::Transfer(trace)) = (self.source.take(), &self.actor) else { return };
        if hash_of(&source).is_some_and(|now| now != hash) {
            rukh_report::count(format!("changed source {trace:?}"), 1, || {
                let message = "the host has changed the source of this copy before waiting for the copy";
                let help =
                    Some("wait for its stream, or for an event behind it, before using the buffer again".to_owned());
                let finding = Finding { site: host_site(trace), help, ..Finding::new(FindingKind::Race, message) };
                located(finding, source.range().start, space)
            });
        }
    }

    fn learn_of_writer(&self, other: &Self) {
        if let Actor::Kernel(subject) = &self.actor
            && overlap(&self.inputs, &other.stretches[Plane::Write as usize]).is_some()
        {
            subject.needs_every_load.store(true, Relaxed);
        }
    }

    /// For two commands that are done, and that nothing orders.
    pub fn check_against(&mut self, other: &mut Self, space: &AddressSpace) {
        self.settle();
        other.settle();
        self.learn_of_writer(other);
        other.learn_of_writer(self);
        let pairs = PLANES.into_iter().flat_map(|own| PLANES.map(|others| [own, others]));
        for planes in pairs.filter(|&[own, others]| own != others || own == Plane::Write) {
            let found = overlap(&self.stretches[planes[0] as usize], &other.stretches[planes[1] as usize]);
            // `printf` and `malloc` order their own memory.
            let is_programs = |address| space.find(address).is_none_or(|it| it.record.kind != MemoryKind::Runtime);
            if let Some((address, sources)) = found.filter(|&(address, _)| is_programs(address)) {
                let own = Side { actor: &self.actor, plane: planes[0], source: sources[0] };
                return report(
                    [own, Side { actor: &other.actor, plane: planes[1], source: sources[1] }],
                    address,
                    space,
                );
            }
        }
    }
}

fn located(mut finding: Finding, address: u64, space: &AddressSpace) -> Finding {
    finding.address = Some(format!("{address:#x}"));
    space.nearest(address).inspect(|neighbour| add_allocation(&mut finding, address, neighbour));
    finding
}

/// One of two accesses that conflict.
struct Side<'a> {
    actor: &'a Actor,
    plane: Plane,
    source: usize,
}

impl Side<'_> {
    fn pc(&self, subject: &Subject) -> u32 {
        subject.notes().source(self.source).map_or(0, |source| source.access.pc)
    }

    fn key(&self) -> String {
        match self.actor {
            Actor::Kernel(subject) => format!("{} {}", subject.kernel().name, self.pc(subject)),
            Actor::Transfer(trace) | Actor::Free(trace) => format!("{trace:?}"),
        }
    }

    fn site(&self) -> Site {
        match self.actor {
            Actor::Kernel(subject) => subject.site(self.pc(subject), &[]),
            Actor::Transfer(trace) | Actor::Free(trace) => host_site(trace),
        }
    }

    fn text(&self) -> String {
        let verb = ["a write", "a read", "an atomic update"][self.plane as usize];
        match self.actor {
            Actor::Kernel(subject) => format!("{verb} by `{}`", subject.kernel().name),
            Actor::Transfer(_) => format!("{verb} by a copy or a fill"),
            Actor::Free(_) => "the freeing of that memory".to_owned(),
        }
    }
}

fn report(mut sides: [Side<'_>; 2], address: u64, space: &AddressSpace) {
    // The blame goes to a kernel if there is one, and never to a free.
    sides.sort_by_key(|side| {
        (!matches!(side.actor, Actor::Kernel(_)), matches!(side.actor, Actor::Free(_)), side.key())
    });
    let [blamed, other] = &sides;
    rukh_report::count(format!("streams {} {}", blamed.key(), other.key()), 1, || {
        let kind = if matches!(other.actor, Actor::Free(_)) { FindingKind::UseAfterFree } else { FindingKind::Race };
        let finding = Finding {
            site: blamed.site(),
            related: vec![Related { message: "the other is here".to_owned(), site: other.site() }],
            help: Some("make one stream wait for the other, with hipEventRecord and hipStreamWaitEvent".to_owned()),
            ..Finding::new(kind, format!("{} races with {} in another stream", blamed.text(), other.text()))
        };
        let finding = located(finding, address, space);
        if let Actor::Kernel(subject) = blamed.actor { subject.complete(finding) } else { finding }
    });
}
