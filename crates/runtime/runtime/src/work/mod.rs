//! Everything that a stream can be asked to do, as values. A graph keeps these, and submits them at each launch.

mod copy;
pub mod event;
mod fill;
mod kernel_call;
mod shared_event;
mod value;

pub use copy::{Direction, MemoryCopy, Pitched, Side};
pub use event::Event;
pub use fill::Fill;
pub use kernel_call::{Arguments, Entry, KernelCall, LaunchShape};
pub use value::{Comparison, ValueAction, ValueOperation};

use crate::memory::graph_memory::GraphMemory;
use crate::process::platform;
use crate::{Handle, Result, services};
use rukh_device::{Stream, Work};
use std::any::Any;
use std::sync::Arc;

/// A function of the program, with its argument.
#[derive(Clone, Copy)]
pub struct HostCall {
    pub function: extern "C" fn(usize),
    pub data: usize,
}

impl HostCall {
    pub(crate) fn call(self) {
        (self.function)(self.data);
    }
}

#[derive(Clone)]
pub enum Operation {
    Empty,
    Kernel(KernelCall),
    Copy(MemoryCopy),
    Fill(Fill),
    Host(HostCall),
    Record(Handle, Arc<Event>),
    Wait(Handle, Arc<Event>),
    /// A graph that belongs to the node.
    Child(Handle),
    Allocate(Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
    Values {
        operations: Arc<[ValueOperation]>,
        /// The list as the program gave it, which it may ask to see again.
        given: Arc<dyn Any + Send + Sync>,
    },
    /// A call of one of the libraries that stand on HIP.
    Library(Arc<dyn Fn() -> Work + Send + Sync>),
}

/// What a program sees an operation as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationKind {
    Kernel,
    Copy,
    Fill,
    Host,
    Graph,
    Empty,
    Wait,
    Record,
    Allocate,
    Free,
    Values,
}

impl Operation {
    /// A library's call stands for the kernels that AMD's would have launched.
    pub fn kind(&self) -> OperationKind {
        match self {
            Self::Empty => OperationKind::Empty,
            Self::Kernel(_) | Self::Library(_) => OperationKind::Kernel,
            Self::Copy(_) => OperationKind::Copy,
            Self::Fill(_) => OperationKind::Fill,
            Self::Host(_) => OperationKind::Host,
            Self::Record(..) => OperationKind::Record,
            Self::Wait(..) => OperationKind::Wait,
            Self::Child(_) => OperationKind::Graph,
            Self::Allocate(_) => OperationKind::Allocate,
            Self::Free(_) => OperationKind::Free,
            Self::Values { .. } => OperationKind::Values,
        }
    }

    /// Adds it to the stream, whether or not that is capturing.
    pub(crate) fn submit(self, stream: &Arc<Stream>) -> Result {
        let work = match self {
            Self::Empty | Self::Child(_) => return Ok(()),
            Self::Kernel(call) => return services::submit(call.launch, stream),
            Self::Record(_, event) => return event.record(stream),
            Self::Wait(_, event) => return event.make_wait(stream),
            Self::Allocate(memory) => return memory.allocate(stream),
            Self::Free(memory) => return memory.free(stream),
            Self::Values { operations, .. } => return operations.iter().try_for_each(|one| one.submit(stream)),
            Self::Copy(copy) => match copy.blocks()? {
                Some(blocks) => Work::transfer(blocks.into_transfer()),
                None => return Ok(()),
            },
            Self::Fill(fill) => Work::transfer(fill.transfer()?),
            Self::Host(call) => Work::callback(move |status| {
                // After a failure it would find results that were never made.
                if status.is_ok() {
                    call.call();
                }
            }),
            Self::Library(make) => make(),
        };
        platform()?.submit(stream, work)?;
        Ok(())
    }
}
