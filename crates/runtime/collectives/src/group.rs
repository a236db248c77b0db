//! Queues each rank's part in its stream: at once, or together with the others of a group.

use crate::Communicator;
use crate::Error;
use crate::Result;
use crate::error::require;
use crate::part::Part;
use crate::split::Split;
use crate::ticket::Ticket;
use rukh_device::{Device, Work};
use rukh_runtime::{Handle, process, queueing, stream};
use std::cell::RefCell;
use std::sync::Arc;

/// Calls for one stream. They progress together, so that a send cannot hold up the receive behind it.
struct Batch {
    stream: Handle,
    device: &'static Arc<Device>,
    calls: Vec<(Arc<Communicator>, Part)>,
}

/// Is given the result of a split, unless the rank joins no world.
type Receiver = Box<dyn FnOnce(Arc<Communicator>)>;

#[derive(Default)]
struct Group {
    depth: usize,
    batches: Vec<Batch>,
    splits: Vec<(Split, Receiver)>,
}

thread_local!(static GROUP: RefCell<Group> = RefCell::default());

/// The thread's calls are held back until the matching [`end`]. Groups nest.
pub fn start() {
    GROUP.with_borrow_mut(|group| group.depth += 1);
}

pub fn end() -> Result {
    GROUP.with_borrow_mut(|group| {
        group.depth = group.depth.checked_sub(1).ok_or(Error::InvalidUsage)?;
        group.flush()
    })
}

/// Waits for all ranks now, or at the end of the group. With a negative colour, the rank gets no communicator.
pub fn split(parent: Arc<Communicator>, colour: i32, key: i32, receiver: Receiver) -> Result {
    parent.status()?;
    GROUP.with_borrow_mut(|group| {
        group.splits.push((Split::book(parent, colour, key), receiver));
        group.flush()
    })
}

/// Queues the rank's part now, or at the end of the group.
pub(crate) fn submit(communicator: Arc<Communicator>, part: Part, stream: Handle) -> Result {
    let device = communicator.device;
    communicator.status()?;
    let found = process::with_device(device, || stream::find(stream)).map_err(|_| Error::Device)?;
    require(found.device.index == device.index)?;
    GROUP.with_borrow_mut(|group| {
        match group.batches.iter_mut().find(|batch| batch.stream == stream && batch.device.index == device.index) {
            Some(batch) => batch.calls.push((communicator, part)),
            None => group.batches.push(Batch { stream, device, calls: vec![(communicator, part)] }),
        }
        group.flush()
    })
}

impl Group {
    /// A batch that is refused does not hold back the others.
    fn flush(&mut self) -> Result {
        if self.depth > 0 {
            return Ok(());
        }
        let mut outcomes: Vec<_> = self.batches.drain(..).map(Batch::enqueue).collect();
        self.splits.iter().for_each(|(split, _)| split.arrive());
        for (split, receiver) in self.splits.drain(..) {
            outcomes.push(split.finish().map(|communicator| _ = communicator.map(receiver)));
        }
        outcomes.into_iter().collect()
    }
}

impl Batch {
    fn enqueue(self) -> Result {
        let Self { stream, device, calls } = self;
        let work = move || {
            let book = |(own, part): &(Arc<Communicator>, Part)| Ticket::book(&own.member, part.clone());
            let tickets: Vec<_> = calls.iter().map(book).collect();
            Work::callback(move |_| {
                tickets.iter().for_each(|ticket| ticket.arrive(device));
                // A failure is a finding, and stays with the communicator.
                tickets.iter().for_each(|ticket| _ = ticket.wait(device));
            })
        };
        let enqueue = || queueing::enqueue_library_call(&stream::find(stream)?, work);
        process::with_device(device, enqueue).map_err(|_| Error::Device)
    }
}
