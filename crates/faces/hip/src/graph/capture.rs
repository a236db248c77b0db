//! Building a graph from the calls that streams are given.

use crate::error::{Error, Face, Status, require, require_or};
use rukh_ffi::{In, Out, enumeration, export};
use rukh_runtime::graph::capture::{self, CaptureMode, CaptureStatus};
use rukh_runtime::{Handle, stream};
use std::ffi::{c_int, c_uint};

enumeration! {
    /// `hipStreamCaptureMode`.
    RawMode: CaptureMode { 0 => CaptureMode::Global, 1 => CaptureMode::ThreadLocal, 2 => CaptureMode::Relaxed }
}

fn begin(stream: Handle, mode: RawMode, into: Option<(Handle, Vec<Handle>)>) -> Status {
    let stream = stream::find(stream)?;
    require_or(!stream.is_null(), Error::StreamCaptureUnsupported)?;
    Ok(capture::begin(stream, mode.get().ok_or(Error::InvalidValue)?, into)?)
}

/// Sets a `hipStreamCaptureStatus`. While a capture goes well, `rest` gets its id, its graph and the stream's last
/// nodes.
fn describe(stream: Handle, status: Out<c_int>, rest: impl FnOnce(u64, Handle, &[Handle])) -> Status {
    let stream = stream::find(stream)?;
    status.set(0)?;
    let code = capture::with_status(&stream, |status| match status {
        CaptureStatus::None => 0,
        CaptureStatus::Active { id, graph, tails } => {
            rest(id, graph, tails);
            1
        }
        CaptureStatus::Invalidated => 2,
    })?;
    Ok(status.set(code)?)
}

export!(
    #[per_thread]
    fn hipStreamBeginCapture(stream: Handle, mode: RawMode) -> Status {
        begin(stream, mode, None)
    }

    fn hipStreamBeginCaptureToGraph(
        stream: Handle,
        graph: Handle,
        before: In<Handle>,
        edge_data: usize,
        count: usize,
        mode: RawMode,
    ) -> Status {
        (edge_data == 0).then_some(()).ok_or(Error::NotSupported)?;
        begin(stream, mode, Some((graph, before.to_vec(count)?)))
    }

    #[per_thread]
    fn hipStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Status {
        graph.set(Handle::NULL)?;
        Ok(graph.set(capture::end(&*stream::find(stream)?)?)?)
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
        let stream = stream::find(stream)?;
        let nodes = nodes.to_vec(count)?;
        require(flags <= REPLACE)?;
        Ok(capture::update_dependencies(&stream, &nodes, flags == REPLACE)?)
    }

    fn hipThreadExchangeStreamCaptureMode(mode: Out<RawMode>) -> Status {
        let old = capture::exchange_thread_mode(mode.get()?.get().ok_or(Error::InvalidValue)?);
        Ok(mode.set(RawMode::of(old).unwrap_or_default())?)
    }
);
