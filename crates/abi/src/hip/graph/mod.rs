//! Graphs: their nodes and edges. One lock covers all of them, and the captures that build them.

mod capture;
mod dot;
mod executable;
mod memory;
mod nodes;
mod parameters;
mod restrictions;
mod user_object;

use super::error::{Error, Status};
use super::operation::Operation;
use super::require;
use crate::handles::Handle;
use crate::pointers::{In, Out};
pub use capture::{Mark, abandon_capture, capture, is_capturing, refuse_capture};
pub use memory::{GraphMemory, capture_allocation, memory_at, reset};
use parking_lot::Mutex;
pub use restrictions::Restricted;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::ffi::c_uint;
use std::sync::LazyLock;
use user_object::Reference;

/// How many graphs may lie one inside another.
const DEEPEST_NESTING: usize = 256;

#[derive(Default)]
struct Graph {
    /// Handles rise, so these are in the order of their making.
    nodes: BTreeSet<Handle>,
    /// How many graphs it lies inside of.
    depth: usize,
    references: Vec<Reference>,
}

struct Node {
    graph: Handle,
    operation: Operation,
    before: BTreeSet<Handle>,
    after: BTreeSet<Handle>,
    /// The node that it is a clone of.
    original: Handle,
    /// What the pointers in its parameters lead to, once the program has asked for them.
    lent: Vec<u64>,
}

#[derive(Default)]
struct Graphs {
    graphs: FxHashMap<Handle, Graph>,
    nodes: FxHashMap<Handle, Node>,
    captures: Vec<capture::Capture>,
}

fn with_graphs<T>(work: impl FnOnce(&mut Graphs) -> T) -> T {
    static GRAPHS: LazyLock<Mutex<Graphs>> = LazyLock::new(Mutex::default);
    let result = work(&mut GRAPHS.lock());
    user_object::destroy_released();
    result
}

impl Graphs {
    fn graph(&mut self, handle: Handle) -> Result<&mut Graph, Error> {
        self.graphs.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    fn node(&mut self, handle: Handle) -> Result<&mut Node, Error> {
        self.nodes.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    fn create(&mut self, depth: usize) -> Handle {
        let handle = Handle::unique();
        self.graphs.insert(handle, Graph { depth, ..Graph::default() });
        handle
    }

    fn holds_all(&self, graph: Handle, nodes: &[Handle]) -> bool {
        self.graphs.get(&graph).is_some_and(|graph| nodes.iter().all(|node| graph.nodes.contains(node)))
    }

    /// A node gets a clone of a child graph for its own.
    fn adopt(&mut self, graph: Handle, operation: Operation) -> Result<Operation, Error> {
        let depth = self.graph(graph)?.depth + 1;
        match operation {
            Operation::Child(child) => self.clone_graph(child, depth).map(Operation::Child),
            other => Ok(other),
        }
    }

    fn add(&mut self, graph: Handle, before: &[Handle], operation: Operation) -> Result<Handle, Error> {
        require(self.holds_all(graph, before) && BTreeSet::from_iter(before).len() == before.len())?;
        let (handle, operation) = (Handle::unique(), self.adopt(graph, operation)?);
        self.graph(graph)?.nodes.insert(handle);
        let (none, after, original, lent) = Default::default();
        self.nodes.insert(handle, Node { graph, operation, before: none, after, original, lent });
        before.iter().try_for_each(|&earlier| self.set_edge(earlier, handle, true)).map(|()| handle)
    }

    fn set_edge(&mut self, from: Handle, to: Handle, exists: bool) -> Status {
        let set = |edges: &mut BTreeSet<Handle>, other| if exists { edges.insert(other) } else { edges.remove(&other) };
        set(&mut self.node(from)?.after, to);
        set(&mut self.node(to)?.before, from);
        Ok(())
    }

    /// All or none. Each edge must be as `exists` does not say.
    fn set_edges(&mut self, graph: Handle, from: &[Handle], to: &[Handle], exists: bool) -> Status {
        require(self.holds_all(graph, from) && self.holds_all(graph, to))?;
        let edges: FxHashSet<_> = from.iter().copied().zip(to.iter().copied()).collect();
        require(
            edges.len() == from.len()
                && edges.iter().all(|(from, to)| from != to && self.nodes[from].after.contains(to) != exists),
        )?;
        edges.into_iter().try_for_each(|(from, to)| self.set_edge(from, to, exists))
    }

    fn discard(&mut self, operation: &Operation) {
        if let Operation::Child(child) = operation {
            self.destroy(*child);
        }
    }

    fn destroy(&mut self, graph: Handle) {
        for handle in self.graphs.remove(&graph).map(|graph| graph.nodes).unwrap_or_default() {
            self.nodes.remove(&handle).inspect(|node| self.discard(&node.operation));
        }
    }

    fn clone_graph(&mut self, original: Handle, depth: usize) -> Result<Handle, Error> {
        let Graph { nodes, references, .. } = self.graph(original)?;
        let (nodes, references) = (nodes.clone(), references.clone());
        require(depth <= DEEPEST_NESTING)?;
        // Memory of a graph has one address, so it can be in one graph only.
        if nodes.iter().any(|node| matches!(self.nodes[node].operation, Operation::Allocate(_) | Operation::Free(_))) {
            return Err(Error::NotSupported);
        }
        let (clone, mut clones) = (self.create(depth), FxHashMap::default());
        self.graph(clone)?.references = references;
        for &node in &nodes {
            let added =
                self.add(clone, &[], self.nodes[&node].operation.clone()).inspect_err(|_| self.destroy(clone))?;
            self.node(added)?.original = node;
            clones.insert(node, added);
        }
        for node in nodes {
            self.nodes[&node]
                .before
                .clone()
                .iter()
                .try_for_each(|earlier| self.set_edge(clones[earlier], clones[&node], true))?;
        }
        Ok(clone)
    }

    /// Each node comes after those that it depends on, and else in the order of their making. A cycle is refused.
    fn in_order(&self, graph: Handle) -> Result<Vec<Handle>, Error> {
        let nodes = &self.graphs.get(&graph).ok_or(Error::InvalidValue)?.nodes;
        let mut waiting: FxHashMap<Handle, usize> =
            nodes.iter().map(|node| (*node, self.nodes[node].before.len())).collect();
        let (mut ready, mut order): (BTreeSet<_>, _) =
            (nodes.iter().copied().filter(|node| waiting[node] == 0).collect(), Vec::new());
        while let Some(node) = ready.pop_first() {
            order.push(node);
            for &later in &self.nodes[&node].after {
                let count = waiting.entry(later).or_default();
                *count -= 1;
                ready.extend((*count == 0).then_some(later));
            }
        }
        require(order.len() == nodes.len()).map(|()| order)
    }
}

/// With no room given, only counts. Else it fills the room, with nulls after the last, and says how many it wrote.
fn list(handles: Vec<Handle>, room: Out<Handle>, count: Out<usize>) -> Status {
    if room.is_null() {
        return Ok(count.set(handles.len())?);
    }
    let wanted = count.get()?;
    require(rukh_memory::is_mapped(room.address(), wanted.saturating_mul(size_of::<Handle>()) as u64))?;
    count.set(wanted.min(handles.len()))?;
    Ok(room.set_all(handles.into_iter().chain(std::iter::repeat(Handle::NULL)).take(wanted))?)
}

fn nodes_of(graph: Handle, is_chosen: fn(&Node) -> bool) -> Result<Vec<Handle>, Error> {
    with_graphs(|all| {
        let nodes = all.graph(graph)?.nodes.clone();
        Ok(nodes.into_iter().filter(|node| is_chosen(&all.nodes[node])).collect())
    })
}

fn change_edges(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize, exists: bool) -> Status {
    let (from, to) = (from.to_vec(count)?, to.to_vec(count)?);
    with_graphs(|all| all.set_edges(graph, &from, &to, exists))
}

export!(
    fn hipGraphCreate(graph: Out<Handle>, flags: c_uint) -> Status {
        require(flags == 0 && !graph.is_null())?;
        Ok(graph.set(with_graphs(|all| all.create(0)))?)
    }

    /// A graph that belongs to a node or to a capture goes with that.
    fn hipGraphDestroy(graph: Handle) -> Status {
        with_graphs(|all| {
            (all.graph(graph)?.depth == 0 && !all.is_being_captured(graph))
                .then(|| all.destroy(graph))
                .ok_or(Error::IllegalState)
        })
    }

    fn hipGraphClone(clone: Out<Handle>, graph: Handle) -> Status {
        clone.require()?;
        Ok(clone.set(with_graphs(|all| all.clone_graph(graph, 0))?)?)
    }

    fn hipGraphNodeFindInClone(found: Out<Handle>, original: Handle, clone: Handle) -> Status {
        let node = with_graphs(|all| {
            all.node(original)?;
            let nodes = &all.graphs.get(&clone).ok_or(Error::InvalidValue)?.nodes;
            nodes.iter().copied().find(|node| all.nodes[node].original == original).ok_or(Error::InvalidValue)
        });
        Ok(found.set(node?)?)
    }

    fn hipGraphDestroyNode(handle: Handle) -> Status {
        with_graphs(|all| {
            let Node { graph, operation, before, after, .. } = all.node(handle)?;
            if matches!(operation, Operation::Allocate(_) | Operation::Free(_)) {
                return Err(Error::NotSupported);
            }
            let (graph, before, after) = (*graph, before.clone(), after.clone());
            before.into_iter().try_for_each(|earlier| all.set_edge(earlier, handle, false))?;
            after.into_iter().try_for_each(|later| all.set_edge(handle, later, false))?;
            all.graph(graph)?.nodes.remove(&handle);
            all.nodes.remove(&handle).inspect(|node| all.discard(&node.operation));
            all.captures.iter_mut().for_each(|capture| capture.forget(handle));
            Ok(())
        })
    }

    fn hipGraphAddDependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize) -> Status {
        change_edges(graph, from, to, count, true)
    }

    fn hipGraphRemoveDependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize) -> Status {
        change_edges(graph, from, to, count, false)
    }

    fn hipGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Status {
        list(nodes_of(graph, |_| true)?, nodes, count)
    }

    fn hipGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<usize>) -> Status {
        list(nodes_of(graph, |node| node.before.is_empty())?, nodes, count)
    }

    fn hipGraphGetEdges(graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<usize>) -> Status {
        require(from.is_null() == to.is_null())?;
        let (starts, ends) = with_graphs(|all| {
            let nodes = all.graph(graph)?.nodes.clone();
            Ok::<_, Error>(
                nodes.iter().flat_map(|node| all.nodes[node].after.iter().map(|later| (*node, *later))).unzip(),
            )
        })?;
        let wanted = count.get()?;
        list(starts, from, count)?;
        count.set(wanted)?;
        list(ends, to, count)
    }

    fn hipGraphNodeGetDependencies(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Status {
        list(with_graphs(|all| all.node(node).map(|node| node.before.iter().copied().collect()))?, nodes, count)
    }

    fn hipGraphNodeGetDependentNodes(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Status {
        list(with_graphs(|all| all.node(node).map(|node| node.after.iter().copied().collect()))?, nodes, count)
    }
);
