//! Graphs that are ready to launch. A launch spreads the nodes over a few streams of its own.

use super::parameters::kind_of;
use super::user_object::{Reference, destroy_released};
use super::{Graphs, memory, with_graphs};
use crate::handles::{Handle, Handles};
use crate::hip::error::{Error, Status};
use crate::hip::operation::Operation;
use crate::hip::{platform, pool, require, stream};
use crate::pointers::Out;
use parking_lot::Mutex;
use rukh_device::{Platform, Point, Stream, Work};
use rustc_hash::FxHashMap;
use std::ffi::{c_char, c_int, c_uint};
use std::sync::Arc;

/// How many branches of a graph run side by side on a device.
const MOST_LANES: usize = 8;
const AUTO_FREE: u64 = 1;
const ALL_FLAGS: u64 = 15;

/// `hipGraphExecUpdateResult`.
#[derive(Clone, Copy)]
#[repr(C)]
enum Update {
    Done = 0,
    Failed = 1,
    TopologyChanged = 2,
    KindChanged = 3,
    ParametersChanged = 5,
    UnsupportedFunctionChange = 7,
}

struct Step {
    node: Handle,
    operation: Operation,
    /// What a child graph's node runs.
    child: Plan,
    /// Earlier steps.
    before: Vec<usize>,
    is_enabled: bool,
}

#[derive(Default)]
struct Plan {
    steps: Vec<Step>,
    places: FxHashMap<Handle, usize>,
    references: Vec<Reference>,
}

struct Executable {
    plan: Plan,
    flags: u64,
    last_launch: Option<Point>,
}

static EXECUTABLES: Handles<Mutex<Executable>> = Handles::new();

fn with_executable<T>(handle: Handle, work: impl FnOnce(&mut Executable) -> Result<T, Error>) -> Result<T, Error> {
    let result = work(&mut EXECUTABLES.get(handle).ok_or(Error::InvalidValue)?.lock());
    destroy_released();
    result
}

/// What may not differ between a step and what replaces it.
fn compare(old: &Operation, new: &Operation) -> Result<(), Update> {
    match (old, new) {
        _ if kind_of(old) != kind_of(new) => Err(Update::KindChanged),
        (Operation::Kernel(old), Operation::Kernel(new)) if old.device().index != new.device().index => {
            Err(Update::UnsupportedFunctionChange)
        }
        (Operation::Copy(old), Operation::Copy(new)) if old.direction != new.direction => {
            Err(Update::ParametersChanged)
        }
        _ => Ok(()),
    }
}

impl Plan {
    fn of(all: &Graphs, graph: Handle) -> Result<Self, Error> {
        let order = all.in_order(graph)?;
        let places: FxHashMap<_, _> = order.iter().copied().zip(0..).collect();
        let step = |node: Handle| {
            let operation = all.nodes[&node].operation.clone();
            let child = if let Operation::Child(child) = operation { Self::of(all, child)? } else { Self::default() };
            let mut before: Vec<_> = all.nodes[&node].before.iter().map(|earlier| places[earlier]).collect();
            before.sort_unstable();
            Ok(Step { node, operation, child, before, is_enabled: true })
        };
        let steps = order.into_iter().map(step).collect::<Result<_, Error>>()?;
        Ok(Self { steps, places, references: all.graphs[&graph].references.clone() })
    }

    fn step(&mut self, node: Handle) -> Option<&mut Step> {
        match self.places.get(&node) {
            Some(&at) => self.steps.get_mut(at),
            None => self.steps.iter_mut().find_map(|step| step.child.step(node)),
        }
    }

    /// Gives the node of `new` that is to blame, if one is.
    fn compare(&self, new: &Self) -> Result<(), (Update, Handle)> {
        (self.steps.len() == new.steps.len()).then_some(()).ok_or((Update::TopologyChanged, Handle::NULL))?;
        self.steps.iter().zip(&new.steps).try_for_each(|(old, new)| {
            (old.before == new.before).then_some(()).ok_or((Update::TopologyChanged, new.node))?;
            compare(&old.operation, &new.operation).map_err(|result| (result, new.node))?;
            old.child.compare(&new.child)
        })
    }

    /// The steps still go by the nodes that they were made from. What they did before is left in `new`.
    fn exchange(&mut self, new: &mut Self) {
        std::mem::swap(&mut self.references, &mut new.references);
        for (old, new) in self.steps.iter_mut().zip(&mut new.steps) {
            std::mem::swap(&mut old.operation, &mut new.operation);
            old.child.exchange(&mut new.child);
        }
    }

    /// Gives the end of the last copy of pageable memory. AMD's runtime does each such copy before it goes on with the
    /// launch, and programs rely on that.
    fn submit(&self, platform: &'static Platform, stream: &Arc<Stream>) -> Result<Option<Point>, Error> {
        let mut lanes = Lanes::new(platform, stream)?;
        let submitted = self.steps.iter().try_for_each(|step| {
            let lane = lanes.choose(step);
            match &step.operation {
                _ if !step.is_enabled => {}
                Operation::Child(_) => lanes.floor = step.child.submit(platform, &lane)?.or(lanes.floor.take()),
                Operation::Copy(copy) if copy.is_pageable() => {
                    step.operation.clone().submit(&lane)?;
                    lanes.floor = Some(Point::end_of(&lane));
                }
                operation => operation.clone().submit(&lane)?,
            }
            lanes.finish(&lane);
            Ok(())
        });
        lanes.join();
        submitted.map(|()| lanes.floor)
    }
}

/// The streams of one launch. The first is the program's.
struct Lanes {
    platform: &'static Platform,
    start: Point,
    /// Each with the last step that it was given.
    streams: Vec<(Arc<Stream>, Option<usize>)>,
    /// Where each step ends.
    ends: Vec<Point>,
    /// What all further steps come after.
    floor: Option<Point>,
}

impl Lanes {
    fn new(platform: &'static Platform, stream: &Arc<Stream>) -> Result<Self, Error> {
        let start = platform.submit(stream, Work::instant(|| ()))?;
        Ok(Self { platform, start, streams: vec![(stream.clone(), None)], ends: Vec::new(), floor: None })
    }

    /// A stream that has come after all that the step depends on. A chain stays in one.
    fn choose(&mut self, step: &Step) -> Arc<Stream> {
        let first = self.streams[0].0.clone();
        let device = if let Operation::Kernel(call) = &step.operation { call.device() } else { &first.device };
        let fitting = || self.streams.iter().filter(|(stream, _)| stream.device.index == device.index);
        let free = fitting().find(|(_, last)| last.is_none_or(|last| step.before.binary_search(&last).is_ok()));
        let oldest = || fitting().min_by_key(|(_, last)| *last).filter(|_| fitting().count() >= MOST_LANES);
        let stream = free.or_else(oldest).map(|(stream, _)| stream.clone()).unwrap_or_else(|| {
            let stream = Stream::new(device.clone(), false, first.priority);
            self.platform.submit_anyway(&stream, Work::wait(self.start.clone()));
            self.streams.push((stream.clone(), None));
            stream
        });
        let others = step
            .before
            .iter()
            .map(|&earlier| &self.ends[earlier])
            .chain(&self.floor)
            .filter(|end| !end.is_in(&stream) && !end.is_reached());
        others.for_each(|end| drop(self.platform.submit_anyway(&stream, Work::wait(end.clone()))));
        stream
    }

    fn finish(&mut self, stream: &Arc<Stream>) {
        self.streams.iter_mut().filter(|lane| lane.0.id == stream.id).for_each(|lane| lane.1 = Some(self.ends.len()));
        self.ends.push(Point::end_of(stream));
    }

    fn join(&self) {
        self.streams[1..].iter().for_each(|(lane, _)| {
            drop(self.platform.submit_anyway(&self.streams[0].0, Work::wait(Point::end_of(lane))))
        });
    }
}

impl Executable {
    fn launch(&mut self, stream: &Arc<Stream>) -> Result<Option<Point>, Error> {
        let platform = platform()?;
        let is_leaked = |step: &Step| matches!(&step.operation, Operation::Allocate(memory) if memory.is_allocated());
        require(self.flags & AUTO_FREE != 0 || !self.plan.steps.iter().any(is_leaked))?;
        let has_room = || memory::has_room(self.plan.steps.iter().map(|step| &step.operation));
        if !has_room() {
            pool::release_all_spare();
            has_room().then_some(()).ok_or(Error::OutOfMemory)?;
        }
        // It never runs beside itself.
        if let Some(last) = self.last_launch.take().filter(|last| !last.is_in(stream)) {
            platform.submit_anyway(stream, Work::wait(last));
        }
        let submitted = self.plan.submit(platform, stream);
        self.last_launch = Some(Point::end_of(stream));
        submitted
    }

    /// Its memory and the program's objects must outlast the launches that use them.
    fn retire(&self, plan: Plan) {
        if let Some(last) = self.last_launch.as_ref().filter(|last| !last.is_reached())
            && let Ok(platform) = platform()
        {
            let aside = Stream::new(last.stream().device.clone(), false, 0);
            platform.submit_anyway(&aside, Work::wait(last.clone()));
            let release = move |_| {
                drop(plan);
                destroy_released();
            };
            platform.submit_anyway(&aside, Work::callback(release));
        }
    }
}

fn instantiate(handle: Out<Handle>, graph: Handle, flags: u64) -> Status {
    require(!handle.is_null() && flags <= ALL_FLAGS)?;
    let plan = with_graphs(|all| Plan::of(all, graph))?;
    Ok(handle.set(EXECUTABLES.add(Arc::new(Mutex::new(Executable { plan, flags, last_launch: None }))))?)
}

/// Changes what one node does in later launches.
pub fn replace(executable: Handle, node: Handle, mut operation: Operation) -> Status {
    let mut child = if let Operation::Child(graph) = operation {
        with_graphs(|all| Plan::of(all, graph))?
    } else {
        Plan::default()
    };
    with_executable(executable, |executable| {
        let step = executable.plan.step(node).ok_or(Error::InvalidValue)?;
        require(compare(&step.operation, &operation).is_ok() && step.child.compare(&child).is_ok())?;
        super::parameters::inherit(&mut operation, &step.operation)?;
        step.operation = operation;
        step.child.exchange(&mut child);
        if !child.steps.is_empty() {
            executable.retire(child);
        }
        Ok(())
    })
}

fn switch<T>(executable: Handle, node: Handle, work: impl FnOnce(&mut bool) -> T) -> Result<T, Error> {
    with_executable(executable, |executable| {
        let step = executable.plan.step(node).ok_or(Error::InvalidValue)?;
        require(matches!(step.operation, Operation::Kernel(_) | Operation::Copy(_) | Operation::Set(_)))?;
        Ok(work(&mut step.is_enabled))
    })
}

/// `hipGraphInstantiateParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Instantiation {
    failed_node: Handle,
    flags: u64,
    result: c_int,
    upload_stream: Handle,
}

export!(
    fn hipGraphInstantiate(
        executable: Out<Handle>,
        graph: Handle,
        failed_node: Out<Handle>,
        log: Out<c_char>,
        room: usize,
    ) -> Status {
        failed_node.offer(Handle::NULL);
        if room > 0 {
            log.offer(0);
        }
        instantiate(executable, graph, 0)
    }

    fn hipGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64) -> Status {
        const UPLOAD: u64 = 2;
        // That needs a stream, which only the next function takes.
        require(flags & UPLOAD == 0)?;
        instantiate(executable, graph, flags)
    }

    fn hipGraphInstantiateWithParams(executable: Out<Handle>, graph: Handle, parameters: Out<Instantiation>) -> Status {
        let given = parameters.get()?;
        let status = instantiate(executable, graph, given.flags);
        parameters.set(Instantiation { failed_node: Handle::NULL, result: status.is_err().into(), ..given })?;
        status
    }

    fn hipGraphExecDestroy(executable: Handle) -> Status {
        with_executable(executable, |own| {
            EXECUTABLES.remove(executable);
            let plan = std::mem::take(&mut own.plan);
            own.retire(plan);
            Ok(())
        })
    }

    fn hipGraphExecGetFlags(executable: Handle, flags: Out<u64>) -> Status {
        with_executable(executable, |executable| Ok(flags.set(executable.flags)?))
    }

    /// There is nowhere to upload it to.
    fn hipGraphUpload(executable: Handle, stream: Handle) -> Status {
        with_executable(executable, |_| stream::find(stream).map(drop))
    }

    #[per_thread]
    fn hipGraphLaunch(executable: Handle, stream: Handle) -> Status {
        let stream = stream::find_uncaptured(stream)?;
        let copied = with_executable(executable, |executable| executable.launch(&stream))?;
        copied.map_or(Ok(()), |end| Ok(platform()?.wait(&end)?))
    }

    fn hipGraphExecUpdate(executable: Handle, graph: Handle, failed_node: Out<Handle>, result: Out<Update>) -> Status {
        failed_node.set(Handle::NULL)?;
        result.set(Update::Failed)?;
        let mut plan = with_graphs(|all| Plan::of(all, graph))?;
        with_executable(executable, |executable| {
            let (outcome, node) = executable.plan.compare(&plan).err().unwrap_or((Update::Done, Handle::NULL));
            result.set(outcome).and(failed_node.set(node))?;
            matches!(outcome, Update::Done).then_some(()).ok_or(Error::GraphExecUpdateFailure)?;
            executable.plan.exchange(&mut plan);
            executable.retire(plan);
            Ok(())
        })
    }

    fn hipGraphNodeSetEnabled(executable: Handle, node: Handle, is_enabled: c_uint) -> Status {
        switch(executable, node, |state| *state = is_enabled != 0)
    }

    fn hipGraphNodeGetEnabled(executable: Handle, node: Handle, is_enabled: Out<c_uint>) -> Status {
        Ok(is_enabled.set(switch(executable, node, |state| (*state).into())?)?)
    }
);
