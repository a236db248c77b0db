//! Graphs: their nodes and edges. One lock covers all of them, and the captures that build them.

pub mod capture;
mod dot;
pub mod executable;
mod lanes;
mod restrictions;
pub mod user_object;

pub use restrictions::Restricted;

use crate::error::{require, require_or};
use crate::work::Operation;
use crate::{Error, Handle, Result};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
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

pub struct Node {
    graph: Handle,
    pub operation: Operation,
    before: BTreeSet<Handle>,
    after: BTreeSet<Handle>,
    /// The node that it is a clone of.
    original: Handle,
    /// Room for a face: what the pointers in the node's parameters lead to, once the program has asked for them. It is
    /// emptied when the operation changes.
    pub lent: Vec<u64>,
}

impl Node {
    pub fn dependencies(&self) -> &BTreeSet<Handle> {
        &self.before
    }

    pub fn dependents(&self) -> &BTreeSet<Handle> {
        &self.after
    }
}

/// All the graphs of the process.
#[derive(Default)]
pub struct Graphs {
    graphs: FxHashMap<Handle, Graph>,
    nodes: FxHashMap<Handle, Node>,
    captures: Vec<capture::Capture>,
}

/// `work` may not call into the program. The destructors of user objects that it released run after it.
pub fn with_graphs<T>(work: impl FnOnce(&mut Graphs) -> T) -> T {
    static GRAPHS: LazyLock<Mutex<Graphs>> = LazyLock::new(Mutex::default);
    let result = work(&mut GRAPHS.lock());
    user_object::destroy_released();
    result
}

/// Memory of a graph has one address, so such a node cannot be copied, changed or taken out.
fn is_memory_node(operation: &Operation) -> bool {
    matches!(operation, Operation::Allocate(_) | Operation::Free(_))
}

/// Checks that `new` may take the place of `old`. A kernel's node keeps its attributes.
fn inherit(new: &mut Operation, old: &Operation) -> Result {
    require(new.kind() == old.kind() && !is_memory_node(old))?;
    if let (Operation::Kernel(new), Operation::Kernel(old)) = (new, old) {
        new.attributes = old.attributes.clone();
        new.set_cooperative(old.launch.is_cooperative())?;
    }
    Ok(())
}

impl Graphs {
    fn graph(&mut self, handle: Handle) -> Result<&mut Graph> {
        self.graphs.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    pub fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        self.nodes.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    /// In the order of their making.
    pub fn nodes(&self, graph: Handle) -> Result<impl Iterator<Item = (Handle, &Node)>> {
        let graph = self.graphs.get(&graph).ok_or(Error::InvalidValue)?;
        Ok(graph.nodes.iter().map(|handle| (*handle, &self.nodes[handle])))
    }

    pub fn create(&mut self) -> Handle {
        self.create_at(0)
    }

    fn create_at(&mut self, depth: usize) -> Handle {
        let handle = Handle::unique();
        self.graphs.insert(handle, Graph { depth, ..Graph::default() });
        handle
    }

    /// A graph that belongs to a node or to a capture goes only with that.
    pub fn destroy(&mut self, graph: Handle) -> Result {
        require_or(self.graph(graph)?.depth == 0 && !self.is_being_captured(graph), Error::IllegalState)?;
        self.remove(graph);
        Ok(())
    }

    fn remove(&mut self, graph: Handle) {
        for handle in self.graphs.remove(&graph).map(|graph| graph.nodes).unwrap_or_default() {
            self.nodes.remove(&handle).inspect(|node| self.discard(&node.operation));
        }
    }

    fn discard(&mut self, operation: &Operation) {
        if let Operation::Child(child) = operation {
            self.remove(*child);
        }
    }

    fn holds_all(&self, graph: Handle, nodes: &[Handle]) -> bool {
        self.graphs.get(&graph).is_some_and(|graph| nodes.iter().all(|node| graph.nodes.contains(node)))
    }

    /// A node gets a clone of a child graph for its own.
    fn adopt(&mut self, graph: Handle, operation: Operation) -> Result<Operation> {
        let depth = self.graph(graph)?.depth + 1;
        match operation {
            Operation::Child(child) => self.clone_at(child, depth).map(Operation::Child),
            other => Ok(other),
        }
    }

    pub fn add_node(&mut self, graph: Handle, dependencies: &[Handle], operation: Operation) -> Result<Handle> {
        let are_distinct = BTreeSet::from_iter(dependencies).len() == dependencies.len();
        require(self.holds_all(graph, dependencies) && are_distinct)?;
        let handle = Handle::unique();
        let node = Node {
            graph,
            operation: self.adopt(graph, operation)?,
            before: BTreeSet::new(),
            after: BTreeSet::new(),
            original: Handle::NULL,
            lent: Vec::new(),
        };
        self.graph(graph)?.nodes.insert(handle);
        self.nodes.insert(handle, node);
        dependencies.iter().try_for_each(|&earlier| self.set_edge(earlier, handle, true))?;
        Ok(handle)
    }

    /// The new operation must be of the same kind.
    pub fn change_node(&mut self, handle: Handle, mut operation: Operation) -> Result {
        inherit(&mut operation, &self.node(handle)?.operation)?;
        let graph = self.node(handle)?.graph;
        let operation = self.adopt(graph, operation)?;
        let node = self.node(handle)?;
        node.lent.clear();
        let old = std::mem::replace(&mut node.operation, operation);
        self.discard(&old);
        Ok(())
    }

    pub fn destroy_node(&mut self, handle: Handle) -> Result {
        let node = self.node(handle)?;
        require_or(!is_memory_node(&node.operation), Error::NotSupported)?;
        let graph = node.graph;
        let before = node.before.clone();
        let after = node.after.clone();
        before.into_iter().try_for_each(|earlier| self.set_edge(earlier, handle, false))?;
        after.into_iter().try_for_each(|later| self.set_edge(handle, later, false))?;
        self.graph(graph)?.nodes.remove(&handle);
        self.nodes.remove(&handle).inspect(|node| self.discard(&node.operation));
        self.captures.iter_mut().for_each(|capture| capture.forget(handle));
        Ok(())
    }

    fn set_edge(&mut self, from: Handle, to: Handle, exists: bool) -> Result {
        let set = |edges: &mut BTreeSet<Handle>, other| if exists { edges.insert(other) } else { edges.remove(&other) };
        set(&mut self.node(from)?.after, to);
        set(&mut self.node(to)?.before, from);
        Ok(())
    }

    /// Adds or removes an edge for each pair: all, or none. To add one that exists is an error, and so is the opposite.
    pub fn set_edges(&mut self, graph: Handle, from: &[Handle], to: &[Handle], exists: bool) -> Result {
        require(self.holds_all(graph, from) && self.holds_all(graph, to))?;
        let edges: FxHashSet<_> = from.iter().copied().zip(to.iter().copied()).collect();
        let changes = |&(from, to): &(Handle, Handle)| from != to && self.nodes[&from].after.contains(&to) != exists;
        require(edges.len() == from.len() && edges.iter().all(changes))?;
        edges.into_iter().try_for_each(|(from, to)| self.set_edge(from, to, exists))
    }

    pub fn clone_graph(&mut self, original: Handle) -> Result<Handle> {
        self.clone_at(original, 0)
    }

    fn clone_at(&mut self, original: Handle, depth: usize) -> Result<Handle> {
        let nodes = self.graph(original)?.nodes.clone();
        require(depth <= DEEPEST_NESTING)?;
        require_or(!nodes.iter().any(|node| is_memory_node(&self.nodes[node].operation)), Error::NotSupported)?;
        let clone = self.create_at(depth);
        self.graph(clone)?.references = self.graph(original)?.references.clone();
        let mut clones = FxHashMap::default();
        for &node in &nodes {
            let operation = self.nodes[&node].operation.clone();
            let added = self.add_node(clone, &[], operation).inspect_err(|_| self.remove(clone))?;
            self.node(added)?.original = node;
            clones.insert(node, added);
        }
        for node in nodes {
            for earlier in self.nodes[&node].before.clone() {
                self.set_edge(clones[&earlier], clones[&node], true)?;
            }
        }
        Ok(clone)
    }

    pub fn find_in_clone(&mut self, original: Handle, clone: Handle) -> Result<Handle> {
        self.node(original)?;
        let found = self.nodes(clone)?.find(|(_, node)| node.original == original);
        found.map(|(handle, _)| handle).ok_or(Error::InvalidValue)
    }

    /// Each node comes after those that it depends on, and else in the order of their making. A cycle is refused.
    fn in_order(&self, graph: Handle) -> Result<Vec<Handle>> {
        let mut waiting: FxHashMap<_, _> =
            self.nodes(graph)?.map(|(handle, node)| (handle, node.before.len())).collect();
        let mut ready: BTreeSet<_> = waiting.iter().filter(|(_, count)| **count == 0).map(|(node, _)| *node).collect();
        let mut order = Vec::new();
        while let Some(node) = ready.pop_first() {
            order.push(node);
            for &later in &self.nodes[&node].after {
                let count = waiting.entry(later).or_default();
                *count -= 1;
                ready.extend((*count == 0).then_some(later));
            }
        }
        require(order.len() == waiting.len())?;
        Ok(order)
    }
}
