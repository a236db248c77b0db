//! All that a stream can be asked to do. A graph keeps these, and does them at each launch.

use super::copy::Copy;
use super::error::{Error, Status};
use super::event::Event;
use super::graph::GraphMemory;
use super::launch::KernelCall;
use super::set::Set;
use super::values::ValueOperation;
use super::{graph, platform};
use crate::handles::Handle;
use rukh_device::{Stream, Work};
use std::sync::Arc;

/// `hipHostNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostCall {
    pub function: Option<extern "C" fn(usize)>,
    pub data: usize,
}

#[derive(Clone)]
pub enum Operation {
    Empty,
    Kernel(KernelCall),
    Copy(Copy),
    Set(Set),
    Host(HostCall),
    Record(Handle, Arc<Event>),
    Wait(Handle, Arc<Event>),
    /// A graph that belongs to the node.
    Child(Handle),
    Allocate(Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
    Values(Arc<[ValueOperation]>),
    /// A call of one of the libraries that stand on HIP.
    Library(Arc<dyn Fn() -> Work + Send + Sync>),
}

impl Operation {
    pub fn host(call: HostCall) -> Result<Self, Error> {
        call.function.map(|_| Self::Host(call)).ok_or(Error::InvalidValue)
    }

    /// Adds it to the stream's capture if there is one, and else to the stream.
    pub fn enqueue(self, stream: &Arc<Stream>) -> Status {
        if graph::is_capturing(stream)? { graph::capture(stream, self) } else { self.submit(stream) }
    }

    pub fn submit(self, stream: &Arc<Stream>) -> Status {
        let work = match self {
            Self::Empty | Self::Child(_) => return Ok(()),
            Self::Kernel(call) => return call.submit(stream),
            Self::Record(_, event) => return event.record(stream),
            Self::Wait(_, event) => return event.make_wait(stream),
            Self::Allocate(memory) => return memory.allocate(stream),
            Self::Free(memory) => return memory.free(stream),
            Self::Values(all) => return all.iter().try_for_each(|operation| operation.submit(stream)),
            Self::Copy(copy) => match copy.transfer()? {
                Some(transfer) => Work::transfer(transfer),
                None => return Ok(()),
            },
            Self::Set(set) => Work::transfer(set.transfer()?),
            // After a failure it would find results that were never made.
            Self::Host(HostCall { function, data }) => {
                Work::callback(move |status| function.filter(|_| status.is_ok()).map_or((), |function| function(data)))
            }
            Self::Library(make) => make(),
        };
        Ok(platform()?.submit(stream, work).map(drop)?)
    }
}
