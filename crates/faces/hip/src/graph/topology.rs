//! Making graphs, and their edges.

use crate::error::{Error, Face, Status, require};
use rukh_ffi::{In, Out, export};
use rukh_runtime::Handle;
use rukh_runtime::graph::{Node, with_graphs};
use std::ffi::{OsStr, c_char, c_uint};
use std::os::unix::ffi::OsStrExt;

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
    with_graphs(|all| Ok(all.nodes(graph)?.filter(|(_, node)| is_chosen(node)).map(|(handle, _)| handle).collect()))
}

/// The start of each edge, and its end.
fn edges_of(graph: Handle) -> Result<(Vec<Handle>, Vec<Handle>), Error> {
    with_graphs(|all| {
        let edges = all.nodes(graph)?.flat_map(|(from, node)| node.dependents().iter().map(move |&to| (from, to)));
        Ok(edges.unzip())
    })
}

fn change_edges(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize, exists: bool) -> Status {
    let from = from.to_vec(count)?;
    let to = to.to_vec(count)?;
    Ok(with_graphs(|all| all.set_edges(graph, &from, &to, exists))?)
}

export!(
    fn hipGraphCreate(graph: Out<Handle>, flags: c_uint) -> Status {
        require(flags == 0 && !graph.is_null())?;
        Ok(graph.set(with_graphs(|all| all.create()))?)
    }

    fn hipGraphDestroy(graph: Handle) -> Status {
        Ok(with_graphs(|all| all.destroy(graph))?)
    }

    fn hipGraphClone(clone: Out<Handle>, graph: Handle) -> Status {
        clone.require()?;
        Ok(clone.set(with_graphs(|all| all.clone_graph(graph))?)?)
    }

    fn hipGraphNodeFindInClone(found: Out<Handle>, original: Handle, clone: Handle) -> Status {
        Ok(found.set(with_graphs(|all| all.find_in_clone(original, clone))?)?)
    }

    fn hipGraphDestroyNode(node: Handle) -> Status {
        Ok(with_graphs(|all| all.destroy_node(node))?)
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
        list(nodes_of(graph, |node| node.dependencies().is_empty())?, nodes, count)
    }

    fn hipGraphGetEdges(graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<usize>) -> Status {
        require(from.is_null() == to.is_null())?;
        let (starts, ends) = edges_of(graph)?;
        let wanted = count.get()?;
        list(starts, from, count)?;
        count.set(wanted)?;
        list(ends, to, count)
    }

    fn hipGraphNodeGetDependencies(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Status {
        let found = with_graphs(|all| all.node(node).map(|node| node.dependencies().iter().copied().collect()))?;
        list(found, nodes, count)
    }

    fn hipGraphNodeGetDependentNodes(node: Handle, nodes: Out<Handle>, count: Out<usize>) -> Status {
        let found = with_graphs(|all| all.node(node).map(|node| node.dependents().iter().copied().collect()))?;
        list(found, nodes, count)
    }

    /// The flags ask for more detail, and change nothing here.
    fn hipGraphDebugDotPrint(graph: Handle, path: In<c_char>) -> Status {
        let text = with_graphs(|all| all.to_dot(graph))?;
        std::fs::write(OsStr::from_bytes(path.bytes()?), text).map_err(|_| Error::OperatingSystem)
    }
);
