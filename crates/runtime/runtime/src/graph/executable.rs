//! Graphs that are ready to launch. Each is a copy of its graph's operations, in an order that they can run in.

use super::lanes::Lanes;
use super::user_object::{Reference, destroy_released};
use super::{Graphs, capture, inherit, with_graphs};
use crate::error::{require, require_or};
use crate::memory::graph_memory::{self, Change};
use crate::memory::pool;
use crate::process::platform;
use crate::work::Operation;
use crate::{Error, Handle, Handles, Result};
use parking_lot::Mutex;
use rukh_device::{Point, Stream, Work};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Why a graph cannot take the place of the one that an executable was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    Topology,
    Kind,
    Parameters,
    /// A kernel would run on another device.
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub difference: Difference,
    /// The node of the new graph that is to blame, or null.
    pub node: Handle,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// A launch may find its memory still allocated by the one before.
    pub frees_on_launch: bool,
    /// As the program gave them. They are only kept.
    pub flags: u64,
}

struct Step {
    node: Handle,
    operation: Operation,
    /// What a child graph's node runs.
    child: Plan,
    /// The earlier steps that it depends on, sorted.
    before: Vec<usize>,
    is_enabled: bool,
}

#[derive(Default)]
struct Plan {
    steps: Vec<Step>,
    /// The step of each node.
    places: FxHashMap<Handle, usize>,
    references: Vec<Reference>,
}

struct Executable {
    plan: Plan,
    options: Options,
    last_launch: Option<Point>,
}

static EXECUTABLES: Handles<Mutex<Executable>> = Handles::new();

fn with_executable<T>(handle: Handle, work: impl FnOnce(&mut Executable) -> Result<T>) -> Result<T> {
    let result = work(&mut EXECUTABLES.get(handle).ok_or(Error::InvalidValue)?.lock());
    destroy_released();
    result
}

/// What may not differ between a step and what replaces it.
fn difference(old: &Operation, new: &Operation) -> Option<Difference> {
    match (old, new) {
        _ if old.kind() != new.kind() => Some(Difference::Kind),
        (Operation::Kernel(old), Operation::Kernel(new)) if old.device().index != new.device().index => {
            Some(Difference::Device)
        }
        (Operation::Copy(old), Operation::Copy(new)) if old.direction != new.direction => Some(Difference::Parameters),
        _ => None,
    }
}

impl Plan {
    fn of(all: &Graphs, graph: Handle) -> Result<Self> {
        let order = all.in_order(graph)?;
        let places: FxHashMap<_, _> = order.iter().copied().zip(0..).collect();
        let step = |node: Handle| {
            let operation = all.nodes[&node].operation.clone();
            let child = Self::of_child(all, &operation)?;
            let mut before: Vec<_> = all.nodes[&node].before.iter().map(|earlier| places[earlier]).collect();
            before.sort_unstable();
            Ok(Step { node, operation, child, before, is_enabled: true })
        };
        let steps = order.into_iter().map(step).collect::<Result<_>>()?;
        Ok(Self { steps, places, references: all.graphs[&graph].references.clone() })
    }

    /// Empty unless the operation runs a graph.
    fn of_child(all: &Graphs, operation: &Operation) -> Result<Self> {
        if let Operation::Child(child) = operation { Self::of(all, *child) } else { Ok(Self::default()) }
    }

    fn step(&mut self, node: Handle) -> Option<&mut Step> {
        match self.places.get(&node) {
            Some(&at) => self.steps.get_mut(at),
            None => self.steps.iter_mut().find_map(|step| step.child.step(node)),
        }
    }

    fn mismatch(&self, new: &Self) -> Option<Mismatch> {
        if self.steps.len() != new.steps.len() {
            return Some(Mismatch { difference: Difference::Topology, node: Handle::NULL });
        }
        self.steps.iter().zip(&new.steps).find_map(|(old, new)| {
            let own = (old.before != new.before).then_some(Difference::Topology);
            let own = own.or_else(|| difference(&old.operation, &new.operation));
            own.map(|difference| Mismatch { difference, node: new.node }).or_else(|| old.child.mismatch(&new.child))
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

    fn memory_changes(&self) -> impl Iterator<Item = Change<'_>> {
        self.steps.iter().filter_map(|step| match &step.operation {
            Operation::Allocate(memory) => Some(Change::Allocate(memory)),
            Operation::Free(memory) => Some(Change::Free(memory)),
            _ => None,
        })
    }

    /// Gives the end of the last copy of pageable memory. AMD's runtime does each such copy before it goes on with the
    /// launch, and programs rely on that.
    fn submit(&self, stream: &Arc<Stream>) -> Result<Option<Point>> {
        let mut lanes = Lanes::new(platform()?, stream)?;
        let submitted = self.steps.iter().try_for_each(|step| -> Result {
            let device = if let Operation::Kernel(call) = &step.operation { call.device() } else { &stream.device };
            let lane = lanes.choose(device, &step.before);
            match &step.operation {
                _ if !step.is_enabled => {}
                Operation::Child(_) => lanes.floor = step.child.submit(&lane)?.or(lanes.floor.take()),
                Operation::Copy(copy) if copy.is_pageable() => {
                    step.operation.clone().submit(&lane)?;
                    lanes.floor = Some(Point::end_of(&lane));
                }
                operation => operation.clone().submit(&lane)?,
            }
            lanes.finish_step(&lane);
            Ok(())
        });
        lanes.join();
        submitted.map(|()| lanes.floor)
    }
}

impl Executable {
    fn launch(&mut self, stream: &Arc<Stream>) -> Result<Option<Point>> {
        let is_left_over = |change| matches!(change, Change::Allocate(memory) if memory.is_allocated());
        require(self.options.frees_on_launch || !self.plan.memory_changes().any(is_left_over))?;
        if !graph_memory::has_room(self.plan.memory_changes()) {
            pool::release_all_spare();
            require_or(graph_memory::has_room(self.plan.memory_changes()), Error::OutOfMemory)?;
        }
        // It never runs beside itself.
        if let Some(last) = self.last_launch.take().filter(|last| !last.is_in(stream)) {
            platform()?.submit_anyway(stream, Work::wait(last));
        }
        let submitted = self.plan.submit(stream);
        self.last_launch = Some(Point::end_of(stream));
        submitted
    }

    /// Drops a plan that it no longer uses. Its memory and the program's objects must outlast the launches that do.
    fn retire(&self, plan: Plan) -> Result {
        if let Some(last) = self.last_launch.as_ref().filter(|last| !last.is_reached()) {
            let aside = Stream::new(last.stream().device.clone(), false, 0);
            let release = move |_| {
                drop(plan);
                destroy_released();
            };
            platform()?.submit_anyway(&aside, Work::wait(last.clone()));
            platform()?.submit_anyway(&aside, Work::callback(release));
        }
        Ok(())
    }
}

pub fn instantiate(graph: Handle, options: Options) -> Result<Handle> {
    let plan = with_graphs(|all| Plan::of(all, graph))?;
    Ok(EXECUTABLES.add(Arc::new(Mutex::new(Executable { plan, options, last_launch: None }))))
}

pub fn destroy(handle: Handle) -> Result {
    with_executable(handle, |executable| {
        EXECUTABLES.remove(handle);
        let plan = std::mem::take(&mut executable.plan);
        executable.retire(plan)
    })
}

pub fn options(handle: Handle) -> Result<Options> {
    with_executable(handle, |executable| Ok(executable.options))
}

pub fn launch(handle: Handle, stream: &Arc<Stream>) -> Result {
    capture::refuse(stream)?;
    if let Some(last_copy) = with_executable(handle, |executable| executable.launch(stream))? {
        platform()?.wait(&last_copy)?;
    }
    Ok(())
}

/// Makes later launches do what `graph` does, unless that differs in more than its parameters.
pub fn update(handle: Handle, graph: Handle) -> Result<Option<Mismatch>> {
    let mut plan = with_graphs(|all| Plan::of(all, graph))?;
    with_executable(handle, |executable| {
        let mismatch = executable.plan.mismatch(&plan);
        if mismatch.is_none() {
            executable.plan.exchange(&mut plan);
            executable.retire(plan)?;
        }
        Ok(mismatch)
    })
}

/// Changes what one node does in later launches.
pub fn change_node(handle: Handle, node: Handle, mut operation: Operation) -> Result {
    let mut child = with_graphs(|all| Plan::of_child(all, &operation))?;
    with_executable(handle, |executable| {
        let step = executable.plan.step(node).ok_or(Error::InvalidValue)?;
        require(difference(&step.operation, &operation).is_none() && step.child.mismatch(&child).is_none())?;
        inherit(&mut operation, &step.operation)?;
        step.operation = operation;
        step.child.exchange(&mut child);
        if child.steps.is_empty() { Ok(()) } else { executable.retire(child) }
    })
}

/// Gives `work` the flag that says whether a node runs. Only kernels, copies and fills have one.
pub fn with_enabled<T>(handle: Handle, node: Handle, work: impl FnOnce(&mut bool) -> T) -> Result<T> {
    with_executable(handle, |executable| {
        let step = executable.plan.step(node).ok_or(Error::InvalidValue)?;
        require(matches!(step.operation, Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_)))?;
        Ok(work(&mut step.is_enabled))
    })
}
