//! The packet processor: a thread for each queue, which turns AQL packets into work for the device.

use crate::clock::timestamp;
use crate::condition_variable::{ANY_SIGNAL, notify_every_sleeper};
use crate::kernels;
use crate::queue::{ErrorHandler, INVALID_PACKET, PACKET_WORDS, Queue, QueueError, QueueKind};
use crate::signal::{Condition, Signal};
use rukh_check::streams::note_unseen_order;
use rukh_device::{Cooperation, Device, Launch, LaunchError, Platform, Point, Service, Services, Stream, Work};
use rukh_report::{Finding, FindingKind};
use rukh_runtime::Address;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

const VENDOR: u8 = 0;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
/// AMD's packet that waits for one signal to meet any condition.
const BARRIER_VALUE: u8 = 2;
/// In a header: the packet starts only when all before it have ended.
const WAITS: u64 = 1 << 8;
/// The word of every packet that holds its completion signal.
const COMPLETION: usize = 7;
/// How many dispatches of a queue run side by side.
const MOST_RUNNING: usize = 16;

type Packet = [u64; PACKET_WORDS];

/// Why a packet is passed over.
struct Refusal {
    error: QueueError,
    reason: String,
}

fn refusal(error: QueueError, reason: impl ToString) -> Refusal {
    Refusal { error, reason: reason.to_string() }
}

/// A kernel that has changed a signal pauses, and whoever sleeps on it must look.
struct Interrupts;

impl Services for Interrupts {
    fn address(&self, _: Service) -> u64 {
        0
    }

    fn attend(&self) -> bool {
        notify_every_sleeper();
        false
    }
}

struct Processor<'q> {
    platform: &'static Platform,
    device: &'static Arc<Device>,
    queue: &'q Arc<Queue>,
    on_error: &'q ErrorHandler,
    running: Vec<Point>,
    has_told_of_failure: bool,
}

/// Returns when the queue is stopped.
pub fn serve(platform: &'static Platform, device: &'static Arc<Device>, queue: &Arc<Queue>, on_error: &ErrorHandler) {
    let mut processor =
        Processor { platform, device, queue, on_error, running: Vec::new(), has_told_of_failure: false };
    for index in 0.. {
        let Some(packet) = processor.next_packet(index) else { return };
        let outcome = processor.process(packet);
        queue.packet(index)[0].store(packet[0] & !0xffff | INVALID_PACKET, SeqCst);
        queue.read_index().store(index + 1, SeqCst);
        if let Err(Refusal { error, reason }) = outcome {
            // The completion signal still falls, and many programs have no handler, so only a finding shows the loss.
            let message = format!("a packet in an HSA queue was passed over: {reason}");
            Finding { device: Some(device.index), ..Finding::new(FindingKind::NotDone, message) }.report();
            on_error(queue, error);
            Signal(packet[COMPLETION]).complete(timestamp());
        }
    }
}

impl Processor<'_> {
    /// `None` once the queue is stopped. While it waits, it tells the program if one of its kernels fails.
    fn next_packet(&mut self, index: u64) -> Option<Packet> {
        let queue = self.queue;
        let slot = queue.packet(index);
        // A packet is valid once its header is written. The doorbell only wakes this thread.
        let is_ready = || slot[0].load(SeqCst) & 0xff != INVALID_PACKET && queue.write_index().load(SeqCst) > index;
        loop {
            let has_failure = || !self.has_told_of_failure && self.device.is_halted() && !self.running.is_empty();
            queue.doorbell.sleepers().wait(None, || queue.is_stopped() || has_failure() || is_ready());
            if queue.is_stopped() {
                return None;
            }
            if has_failure() {
                self.tell_of_failure();
            } else if is_ready() {
                return Some(std::array::from_fn(|word| slot[word].load(SeqCst)));
            }
        }
    }

    /// The finding has been reported already.
    fn tell_of_failure(&mut self) {
        if let Err(failure) = self.device.status() {
            (self.on_error)(self.queue, QueueError::Failed(failure));
            self.has_told_of_failure = true;
        }
    }

    fn wait_until(&self, holds: impl Fn() -> bool) {
        ANY_SIGNAL.wait(None, || self.queue.is_stopped() || holds());
    }

    fn process(&mut self, packet: Packet) -> Result<(), Refusal> {
        self.running.retain(|point| !point.is_reached());
        let awaited =
            if packet[0] & WAITS != 0 { self.running.len() } else { usize::from(self.running.len() >= MOST_RUNNING) };
        self.running[..awaited].iter().for_each(|point| _ = self.platform.wait(point));
        let start = timestamp();
        let signals = packet[1..6].iter().map(|&handle| Signal(handle)).filter(|&signal| signal != Signal::NONE);
        match (packet[0] as u8, (packet[0] >> 16) as u8) {
            (DISPATCH, _) => return self.dispatch(packet, start),
            // Each need be 0 only once.
            (BARRIER_AND, _) => signals.for_each(|signal| self.wait_until(|| signal.meets(Condition::IS_ZERO))),
            (BARRIER_OR, _) if signals.clone().next().is_none() => {}
            (BARRIER_OR, _) => self.wait_until(|| signals.clone().any(|signal| signal.meets(Condition::IS_ZERO))),
            (VENDOR, BARRIER_VALUE) => {
                let [_, signal, value, mask, comparison, ..] = packet;
                let condition = Condition::decode(comparison as u32, value as i64);
                self.wait_until(|| Signal(signal).value().is_none_or(|found| condition.holds_for(found & mask as i64)));
            }
            (kind, _) => return Err(refusal(QueueError::UnknownPacket, format_args!("its type is {kind}"))),
        }
        if !self.queue.is_stopped() {
            Signal(packet[COMPLETION]).complete(start);
        }
        Ok(())
    }

    /// `None` for a grid with no threads.
    fn launch_of(&self, packet: Packet) -> Result<Option<Launch>, Refusal> {
        let [sizes, x_and_grid, grid, segments, descriptor, arguments, ..] = packet;
        let dimensions = (sizes >> 16 & 3) as usize;
        if dimensions == 0 {
            return Err(refusal(QueueError::NoDimensions, "it has no dimensions"));
        }
        let used = |sizes: [u64; 3]| std::array::from_fn(|axis| if axis < dimensions { sizes[axis] } else { 1 });
        let block = used([sizes >> 32 & 0xffff, sizes >> 48, x_and_grid & 0xffff]).map(|along| along as u32);
        let threads = used([x_and_grid >> 32, grid & 0xffff_ffff, grid >> 32]);
        let Some(kernel) = kernels::find(descriptor).filter(|kernel| kernel.device.index == self.device.index) else {
            return Err(refusal(QueueError::UnknownKernel, "its kernel is not one that is loaded on the agent"));
        };
        if threads.contains(&0) {
            return Ok(None);
        }
        let dynamic_lds = (segments >> 32).saturating_sub(kernel.lds_bytes().into());
        // Hardware does not look at the bound in a kernel's metadata, and the copy kernels of AMD's HIP exceed theirs.
        let mut launch = Launch::unbounded(kernel, threads, block, dynamic_lds).map_err(|error| {
            refusal(if error == LaunchError::Shape { QueueError::InvalidShape } else { QueueError::TooLarge }, error)
        })?;
        let declared = launch.argument_bytes();
        let room = launch.all_arguments();
        let readable = Address(arguments).record().map_or(0, |record| (record.end() - arguments) as usize);
        let length = readable.clamp(declared, room.len());
        if length > 0 {
            let unreadable = |_| refusal(QueueError::UnreadableArguments, "its arguments cannot be read");
            Address(arguments).resolve(length).map_err(unreadable)?.read(0, &mut room[..length]);
        }
        launch.widen_stack(segments as u32);
        launch.make_cooperative((self.queue.kind == QueueKind::Cooperative).then(Cooperation::default));
        launch.provide(Arc::new(Interrupts));
        Ok(Some(launch))
    }

    fn dispatch(&mut self, packet: Packet, start: u64) -> Result<(), Refusal> {
        let stream = Stream::new(self.device.clone(), false, self.queue.priority.load(SeqCst));
        if let Some(launch) = self.launch_of(packet)? {
            note_unseen_order();
            self.platform.submit_anyway(&stream, launch.into_work(self.platform));
        }
        let device = self.device;
        let queue = self.queue.clone();
        queue.unfinished.fetch_add(1, SeqCst);
        let finish = move || {
            queue.unfinished.fetch_sub(1, SeqCst);
            Signal(packet[COMPLETION]).complete(start);
            if device.is_halted() {
                queue.doorbell.sleepers().notify();
            }
        };
        self.running.push(self.platform.submit_anyway(&stream, Work::instant(finish)));
        Ok(())
    }
}
