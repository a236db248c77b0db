//! Building a graph from the calls that streams are given.

use super::{Graphs, with_graphs};
use crate::error::{require, require_or};
use crate::work::Operation;
use crate::work::event::CaptureMark;
use crate::{CaptureError, Error, Handle, Result, release};
use rukh_device::Stream;
use rustc_hash::FxHashSet;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How widely a capture forbids the calls that could not be part of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    Global,
    ThreadLocal,
    Relaxed,
}

pub(super) struct Capture {
    id: u64,
    graph: Handle,
    /// The program made the graph, so it stays if the capture fails.
    is_lent: bool,
    pub mode: CaptureMode,
    pub thread: usize,
    pub has_failed: bool,
    /// The stream that it began in comes first.
    members: Vec<Member>,
    /// Nodes that the first stream once came after, and was told to forget.
    dropped: Vec<Handle>,
}

struct Member {
    stream: Arc<Stream>,
    /// What its next node comes after.
    tails: Vec<Handle>,
}

/// What a stream is doing about capture.
pub enum CaptureStatus<'c> {
    None,
    Active { id: u64, graph: Handle, tails: &'c [Handle] },
    Invalidated,
}

/// Spares a program without captures the lock.
static OPEN: AtomicUsize = AtomicUsize::new(0);

thread_local!(static MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) });

#[inline]
pub(super) fn is_any_open() -> bool {
    OPEN.load(Relaxed) > 0
}

pub(super) fn thread_mode() -> CaptureMode {
    MODE.get()
}

/// Gives the mode that the thread had.
pub fn exchange_thread_mode(mode: CaptureMode) -> CaptureMode {
    MODE.replace(mode)
}

/// A number that no other living thread has. Unlike a thread's id, it can be had while the thread is ending.
pub(super) fn this_thread() -> usize {
    MODE.with(|mode| mode.as_ptr() as usize)
}

impl Capture {
    fn member(&mut self, stream: &Stream) -> Option<&mut Member> {
        self.members.iter_mut().find(|member| member.stream.id == stream.id)
    }

    pub fn holds(&self, stream: &Stream) -> bool {
        self.members.iter().any(|member| member.stream.id == stream.id)
    }

    fn began_in(&self, stream: &Stream) -> bool {
        self.members[0].stream.id == stream.id
    }

    fn fail(&mut self, error: CaptureError) -> Result {
        self.has_failed = true;
        Err(error.into())
    }

    pub fn forget(&mut self, node: Handle) {
        self.members.iter_mut().for_each(|member| member.tails.retain(|&tail| tail != node));
    }

    /// Whether work in the null stream would have to wait for it.
    fn blocks(&self, null_stream: &Stream) -> bool {
        null_stream.is_null() && self.members.iter().any(|member| member.stream.is_ordered_with(null_stream))
    }
}

impl Member {
    fn come_after(&mut self, nodes: &[Handle]) {
        let mut known: FxHashSet<_> = self.tails.iter().copied().collect();
        self.tails.extend(nodes.iter().filter(|&&node| known.insert(node)));
    }
}

impl Graphs {
    fn capture_of(&mut self, stream: &Stream) -> Option<&mut Capture> {
        self.captures.iter_mut().find(|capture| capture.holds(stream))
    }

    /// The stream as a part of its capture, and that capture's graph.
    fn member(&mut self, stream: &Stream) -> Result<(&mut Member, Handle)> {
        let capture = self.capture_of(stream).ok_or(Error::IllegalState)?;
        let graph = capture.graph;
        Ok((capture.member(stream).ok_or(Error::IllegalState)?, graph))
    }

    pub(super) fn is_being_captured(&self, graph: Handle) -> bool {
        self.captures.iter().any(|capture| capture.graph == graph)
    }

    /// Ends the capture that began in the stream.
    fn close(&mut self, stream: &Stream) -> Option<Capture> {
        let capture = self.captures.remove(self.captures.iter().position(|capture| capture.began_in(stream))?);
        OPEN.fetch_sub(1, Relaxed);
        Some(capture)
    }

    fn discard_graph_of(&mut self, capture: &Capture) {
        if !capture.is_lent {
            self.remove(capture.graph);
        }
    }

    /// Whether the first stream comes after all that the others hold.
    fn is_joined(&self, capture: &Capture) -> bool {
        let mut reached = FxHashSet::default();
        let mut next = [&capture.members[0].tails[..], &capture.dropped].concat();
        while let Some(handle) = next.pop() {
            if let Some(node) = self.nodes.get(&handle)
                && reached.insert(handle)
            {
                next.extend(&node.before);
            }
        }
        capture.members.iter().flat_map(|member| &member.tails).all(|tail| reached.contains(tail))
    }
}

/// For a call that adds work to the stream. From version 7 on, work that would have to wait for a capture fails it.
#[inline]
pub fn is_capturing(stream: &Stream) -> Result<bool> {
    if !is_any_open() {
        return Ok(false);
    }
    let is_strict = release::major() >= 7;
    with_graphs(|all| {
        let mut status = Ok(());
        for capture in all.captures.iter_mut().filter(|capture| is_strict && capture.blocks(stream)) {
            status = capture.fail(CaptureError::Implicit);
        }
        status?;
        let Some(capture) = all.capture_of(stream) else { return Ok(false) };
        require_or(!capture.has_failed, CaptureError::Invalidated)?;
        Ok(true)
    })
}

/// Adds a node after the stream's last ones.
pub(crate) fn add(stream: &Stream, operation: Operation) -> Result {
    with_graphs(|all| {
        let (member, graph) = all.member(stream)?;
        let tails = member.tails.clone();
        let node = all.add_node(graph, &tails, operation)?;
        all.member(stream)?.0.tails = vec![node];
        Ok(())
    })
}

/// For a call on a stream that cannot be part of a graph.
pub(crate) fn refuse(stream: &Stream) -> Result {
    if !is_capturing(stream)? {
        return Ok(());
    }
    with_graphs(|all| all.capture_of(stream).map_or(Ok(()), |capture| capture.fail(CaptureError::Unsupported)))
}

/// The stream is being destroyed. A capture goes with the stream that it began in.
pub(crate) fn abandon(stream: &Stream) {
    if is_any_open() {
        with_graphs(|all| all.close(stream).inspect(|capture| all.discard_graph_of(capture)).map(drop));
    }
}

impl CaptureMark {
    pub fn of(stream: &Stream) -> Option<Self> {
        with_graphs(|all| {
            let capture = all.capture_of(stream)?;
            Some(Self { capture: capture.id, tails: capture.member(stream)?.tails.clone() })
        })
    }

    pub fn is_open(&self) -> bool {
        with_graphs(|all| all.captures.iter().any(|capture| capture.id == self.capture))
    }

    /// The stream becomes part of the capture, and its next node comes after the mark.
    pub fn join(mut self, stream: &Arc<Stream>) -> Result {
        with_graphs(|all| {
            self.tails.retain(|tail| all.nodes.contains_key(tail));
            let other = all.capture_of(stream).filter(|own| own.id != self.capture);
            let would_merge = other.map(|other| other.has_failed = true).is_some();
            let Some(capture) = all.captures.iter_mut().find(|capture| capture.id == self.capture) else {
                return Ok(());
            };
            if would_merge {
                return capture.fail(CaptureError::Merge);
            }
            if stream.is_null() {
                return capture.fail(CaptureError::Implicit);
            }
            match capture.member(stream) {
                Some(member) => member.come_after(&self.tails),
                None => capture.members.push(Member { stream: stream.clone(), tails: self.tails }),
            }
            Ok(())
        })
    }
}

/// `into` is a graph of the program's to add to, with the nodes that the first new one comes after.
pub fn begin(stream: Arc<Stream>, mode: CaptureMode, into: Option<(Handle, Vec<Handle>)>) -> Result {
    require_or(!stream.is_null(), CaptureError::Unsupported)?;
    with_graphs(|all| {
        require_or(all.capture_of(&stream).is_none(), Error::IllegalState)?;
        if let Some((graph, tails)) = &into {
            require(all.holds_all(*graph, tails) && all.graphs[graph].depth == 0)?;
        }
        let is_lent = into.is_some();
        let (graph, tails) = into.unwrap_or_else(|| (all.create(), Vec::new()));
        let mut member = Member { stream, tails: Vec::new() };
        member.come_after(&tails);
        all.captures.push(Capture {
            id: Handle::unique().0 as u64,
            graph,
            is_lent,
            mode,
            thread: this_thread(),
            has_failed: false,
            members: vec![member],
            dropped: Vec::new(),
        });
        OPEN.fetch_add(1, Relaxed);
        Ok(())
    })
}

/// Gives the graph.
pub fn end(stream: &Stream) -> Result<Handle> {
    with_graphs(|all| {
        let capture = all.capture_of(stream).ok_or(Error::IllegalState)?;
        require_or(capture.began_in(stream), CaptureError::Unmatched)?;
        require_or(capture.mode == CaptureMode::Relaxed || capture.thread == this_thread(), CaptureError::WrongThread)?;
        let capture = all.close(stream).ok_or(Error::IllegalState)?;
        require_or(!capture.has_failed, CaptureError::Invalidated)
            .and_then(|()| require_or(all.is_joined(&capture), CaptureError::Unjoined))
            .inspect_err(|_| all.discard_graph_of(&capture))?;
        Ok(capture.graph)
    })
}

/// The list of tails that `read` sees stays where it is until the next call on the stream.
pub fn with_status<T>(stream: &Stream, read: impl FnOnce(CaptureStatus<'_>) -> T) -> Result<T> {
    if !is_any_open() {
        return Ok(read(CaptureStatus::None));
    }
    let refuses_null_stream = release::current() >= (5, 5);
    with_graphs(|all| {
        let is_blocked = refuses_null_stream && all.captures.iter().any(|capture| capture.blocks(stream));
        require_or(!is_blocked, CaptureError::Implicit)?;
        let Some(capture) = all.capture_of(stream) else { return Ok(read(CaptureStatus::None)) };
        if capture.has_failed {
            return Ok(read(CaptureStatus::Invalidated));
        }
        let id = capture.id;
        let (member, graph) = all.member(stream)?;
        Ok(read(CaptureStatus::Active { id, graph, tails: &member.tails }))
    })
}

/// Makes the stream's next node come after these too, or with `replaces` after these alone.
pub fn update_dependencies(stream: &Stream, nodes: &[Handle], replaces: bool) -> Result {
    with_graphs(|all| {
        let (_, graph) = all.member(stream)?;
        require(all.holds_all(graph, nodes))?;
        let (member, _) = all.member(stream)?;
        let dropped = if replaces { std::mem::take(&mut member.tails) } else { Vec::new() };
        member.come_after(nodes);
        all.capture_of(stream).ok_or(Error::IllegalState)?.dropped.extend(dropped);
        Ok(())
    })
}
