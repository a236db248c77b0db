//! Building a graph from the calls that streams are given.

use super::{Graphs, with_graphs};
use crate::handles::Handle;
use crate::hip::error::{Error, Status};
use crate::hip::operation::Operation;
use crate::hip::{require, stream, version};
use crate::pointers::{In, Out};
use rukh_device::Stream;
use rustc_hash::FxHashSet;
use std::cell::Cell;
use std::ffi::{c_int, c_uint};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How widely a capture forbids the calls that could not be part of a graph.
pub(super) const GLOBAL: c_int = 0;
pub(super) const RELAXED: c_int = 2;

pub(super) struct Capture {
    id: u64,
    graph: Handle,
    /// The program made the graph, so it stays if the capture fails.
    is_lent: bool,
    pub mode: c_int,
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

/// Spares a program without captures the lock.
static OPEN: AtomicUsize = AtomicUsize::new(0);

thread_local!(static MODE: Cell<c_int> = const { Cell::new(GLOBAL) });

#[inline]
pub(super) fn is_any_open() -> bool {
    OPEN.load(Relaxed) > 0
}

pub(super) fn thread_mode() -> c_int {
    MODE.get()
}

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

    fn fail(&mut self, error: Error) -> Error {
        self.has_failed = true;
        error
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

    pub(super) fn is_being_captured(&self, graph: Handle) -> bool {
        self.captures.iter().any(|capture| capture.graph == graph)
    }

    fn close(&mut self, id: u64) -> Option<Capture> {
        let capture = self.captures.remove(self.captures.iter().position(|capture| capture.id == id)?);
        OPEN.fetch_sub(1, Relaxed);
        Some(capture)
    }

    fn discard_graph_of(&mut self, capture: &Capture) {
        if !capture.is_lent {
            self.destroy(capture.graph);
        }
    }

    /// Whether the first stream comes after all that the others hold.
    fn is_joined(&self, capture: &Capture) -> bool {
        let (mut reached, mut next) =
            (FxHashSet::default(), [&capture.members[0].tails[..], &capture.dropped].concat());
        while let Some(node) = next.pop() {
            next.extend(
                self.nodes.get(&node).filter(|_| reached.insert(node)).into_iter().flat_map(|node| &node.before),
            );
        }
        capture.members.iter().flat_map(|member| &member.tails).all(|tail| reached.contains(tail))
    }
}

/// For a call that adds work to the stream. From version 7 on, work that would have to wait for a capture fails it.
#[inline]
pub fn is_capturing(stream: &Stream) -> Result<bool, Error> {
    if !is_any_open() {
        return Ok(false);
    }
    let is_strict = version::major() >= 7;
    with_graphs(|all| {
        let blocking = all.captures.iter_mut().filter(|capture| is_strict && capture.blocks(stream));
        blocking
            .map(|capture| capture.fail(Error::StreamCaptureImplicit))
            .reduce(|first, _| first)
            .map_or(Ok(()), Err)?;
        all.capture_of(stream).map_or(Ok(false), |capture| {
            if capture.has_failed { Err(Error::StreamCaptureInvalidated) } else { Ok(true) }
        })
    })
}

pub fn capture(stream: &Stream, operation: Operation) -> Status {
    with_graphs(|all| {
        let capture = all.capture_of(stream).ok_or(Error::IllegalState)?;
        let (graph, tails) =
            (capture.graph, capture.member(stream).map(|member| member.tails.clone()).unwrap_or_default());
        let node = all.add(graph, &tails, operation)?;
        all.capture_of(stream)
            .and_then(|capture| capture.member(stream))
            .into_iter()
            .for_each(|member| member.tails = vec![node]);
        Ok(())
    })
}

/// For a call on a stream that cannot be part of a graph.
pub fn refuse_capture(stream: &Stream) -> Status {
    if !is_capturing(stream)? {
        return Ok(());
    }
    with_graphs(|all| {
        all.capture_of(stream).map_or(Ok(()), |capture| Err(capture.fail(Error::StreamCaptureUnsupported)))
    })
}

/// The stream is being destroyed. A capture goes with the stream that it began in.
pub fn abandon_capture(stream: &Stream) {
    if is_any_open() {
        with_graphs(|all| {
            let id = all.capture_of(stream).filter(|capture| capture.members[0].stream.id == stream.id)?.id;
            all.close(id).inspect(|capture| all.discard_graph_of(capture)).map(drop)
        });
    }
}

/// Where an event was recorded in a capture.
#[derive(Clone)]
pub struct Mark {
    capture: u64,
    tails: Vec<Handle>,
}

impl Mark {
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
    pub fn join(mut self, stream: &Arc<Stream>) -> Status {
        with_graphs(|all| {
            self.tails.retain(|tail| all.nodes.contains_key(tail));
            let other = all
                .capture_of(stream)
                .filter(|own| own.id != self.capture)
                .map(|own| own.fail(Error::StreamCaptureMerge));
            let Some(capture) = all.captures.iter_mut().find(|capture| capture.id == self.capture) else {
                return Ok(());
            };
            if let Some(error) = other.or(stream.is_null().then_some(Error::StreamCaptureImplicit)) {
                return Err(capture.fail(error));
            }
            match capture.member(stream) {
                Some(member) => member.come_after(&self.tails),
                None => capture.members.push(Member { stream: stream.clone(), tails: self.tails }),
            }
            Ok(())
        })
    }
}

fn begin(stream: Handle, mode: c_int, lent: Option<(Handle, Vec<Handle>)>) -> Status {
    let stream = stream::find(stream)?;
    (!stream.is_null()).then_some(()).ok_or(Error::StreamCaptureUnsupported)?;
    require((GLOBAL..=RELAXED).contains(&mode))?;
    with_graphs(|all| {
        all.capture_of(&stream).map_or(Ok(()), |_| Err(Error::IllegalState))?;
        require(
            lent.as_ref().is_none_or(|(graph, tails)| all.holds_all(*graph, tails) && all.graphs[graph].depth == 0),
        )?;
        let is_lent = lent.is_some();
        let (graph, tails) = lent.unwrap_or_else(|| (all.create(0), Vec::new()));
        let (id, mut member) = (Handle::unique().0 as u64, Member { stream, tails: Vec::new() });
        member.come_after(&tails);
        all.captures.push(Capture {
            id,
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

/// The rest is set only while the capture goes well.
fn describe(stream: Handle, status: Out<c_int>, rest: impl FnOnce(u64, Handle, &[Handle])) -> Status {
    const INVALIDATED: c_int = 2;
    let stream = stream::find(stream)?;
    status.set(0)?;
    if !is_any_open() {
        return Ok(());
    }
    let refuses_null_stream = version::current() >= (5, 5);
    with_graphs(|all| {
        if refuses_null_stream && all.captures.iter().any(|capture| capture.blocks(&stream)) {
            return Err(Error::StreamCaptureImplicit);
        }
        let Some(capture) = all.capture_of(&stream) else { return Ok(()) };
        let Capture { id, graph, has_failed, .. } = *capture;
        if let Some(member) = capture.member(&stream).filter(|_| !has_failed) {
            rest(id, graph, &member.tails);
        }
        Ok(status.set(if has_failed { INVALIDATED } else { 1 })?)
    })
}

export!(
    #[per_thread]
    fn hipStreamBeginCapture(stream: Handle, mode: c_int) -> Status {
        begin(stream, mode, None)
    }

    fn hipStreamBeginCaptureToGraph(
        stream: Handle,
        graph: Handle,
        before: In<Handle>,
        edge_data: usize,
        count: usize,
        mode: c_int,
    ) -> Status {
        (edge_data == 0).then_some(()).ok_or(Error::NotSupported)?;
        begin(stream, mode, Some((graph, before.to_vec(count)?)))
    }

    #[per_thread]
    fn hipStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Status {
        graph.set(Handle::NULL)?;
        let stream = stream::find(stream)?;
        let made = with_graphs(|all| {
            let id = match all.capture_of(&stream).ok_or(Error::IllegalState)? {
                capture if capture.members[0].stream.id != stream.id => return Err(Error::StreamCaptureUnmatched),
                capture if capture.mode != RELAXED && capture.thread != this_thread() => {
                    return Err(Error::StreamCaptureWrongThread);
                }
                capture => capture.id,
            };
            let capture = all.close(id).ok_or(Error::IllegalState)?;
            let result = match () {
                () if capture.has_failed => Err(Error::StreamCaptureInvalidated),
                () if !all.is_joined(&capture) => Err(Error::StreamCaptureUnjoined),
                () => Ok(capture.graph),
            };
            result.inspect_err(|_| all.discard_graph_of(&capture))
        });
        Ok(graph.set(made?)?)
    }

    #[per_thread]
    fn hipStreamIsCapturing(stream: Handle, status: Out<c_int>) -> Status {
        describe(stream, status, |_, _, _| ())
    }

    #[per_thread]
    fn hipStreamGetCaptureInfo(stream: Handle, status: Out<c_int>, id: Out<u64>) -> Status {
        describe(stream, status, |own, _, _| id.offer(own))
    }

    /// The list lasts until the next call on the stream.
    #[per_thread]
    fn hipStreamGetCaptureInfo_v2(
        stream: Handle,
        status: Out<c_int>,
        id: Out<u64>,
        graph: Out<Handle>,
        tails: Out<*const Handle>,
        count: Out<usize>,
    ) -> Status {
        describe(stream, status, |own_id, own_graph, own_tails| {
            id.offer(own_id);
            graph.offer(own_graph);
            tails.offer(if own_tails.is_empty() { std::ptr::null() } else { own_tails.as_ptr() });
            count.offer(own_tails.len());
        })
    }

    fn hipStreamUpdateCaptureDependencies(stream: Handle, nodes: In<Handle>, count: usize, flags: c_uint) -> Status {
        const REPLACE: c_uint = 1;
        let (stream, nodes) = (stream::find(stream)?, nodes.to_vec(count)?);
        with_graphs(|all| {
            let graph = all.capture_of(&stream).ok_or(Error::IllegalState)?.graph;
            require(flags <= REPLACE && all.holds_all(graph, &nodes))?;
            let capture = all.capture_of(&stream).ok_or(Error::IllegalState)?;
            let member = capture.member(&stream).ok_or(Error::IllegalState)?;
            let dropped = if flags == REPLACE { std::mem::take(&mut member.tails) } else { Vec::new() };
            member.come_after(&nodes);
            capture.dropped.extend(dropped);
            Ok(())
        })
    }

    fn hipThreadExchangeStreamCaptureMode(mode: Out<c_int>) -> Status {
        require((GLOBAL..=RELAXED).contains(&mode.get()?))?;
        Ok(mode.set(MODE.replace(mode.get()?))?)
    }
);
