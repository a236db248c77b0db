//! The packet processor: a thread for each queue, which turns AQL packets into work for the device.

use super::executable;
use super::queue::{COOPERATIVE, INVALID_PACKET, PACKET_WORDS, Queue};
use super::signal::{Bell, Condition, Signal};
use super::status::{Code, Status};
use super::system::timestamp;
use crate::ranges::resolve;
use parking_lot::Mutex;
use rukh_device::{
    Cooperation, Device, Failure, Launch, LaunchError, Platform, Point, Service, Services, Stream, Work,
};
use rukh_report::{Finding, Kind};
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
/// How many dispatches of a queue run side by side.
const MOST_RUNNING: usize = 16;

type Packet = [u64; PACKET_WORDS];
/// It is given `hsa_amd_event_t`.
pub type EventHandler = extern "C" fn(&[u64; 4], usize) -> Code;

pub static EVENT_HANDLERS: Mutex<Vec<(EventHandler, usize)>> = Mutex::new(Vec::new());

/// A kernel that has changed a signal pauses, and whoever sleeps on it must look.
struct Interrupts;

impl Services for Interrupts {
    fn address(&self, _: Service) -> u64 {
        0
    }

    fn attend(&self) -> bool {
        Bell::ring_all();
        false
    }
}

struct Processor<'q> {
    platform: &'static Platform,
    device: &'static Arc<Device>,
    queue: &'q Arc<Queue>,
    running: Vec<Point>,
}

/// Returns when the queue is stopped.
pub fn serve(platform: &'static Platform, device: &'static Arc<Device>, queue: &Arc<Queue>) {
    let mut processor = Processor { platform, device, queue, running: Vec::new() };
    let mut has_told = false;
    for index in 0.. {
        // A packet is valid once its header is written. The doorbell only wakes this thread.
        let slot = queue.packet(index);
        let is_ready = || slot[0].load(SeqCst) & 0xff != INVALID_PACKET && queue.write_index().load(SeqCst) > index;
        loop {
            let has_news = || !has_told && device.is_halted() && !processor.running.is_empty();
            queue.doorbell.bell().wait(None, || queue.is_stopped() || has_news() || is_ready());
            if !queue.is_stopped() && has_news() {
                has_told = processor.tell_of_failure();
            } else {
                break;
            }
        }
        if queue.is_stopped() {
            return;
        }
        let packet: Packet = std::array::from_fn(|word| slot[word].load(SeqCst));
        let outcome = processor.process(packet);
        slot[0].store(packet[0] & !0xffff | INVALID_PACKET, SeqCst);
        queue.read_index().store(index + 1, SeqCst);
        if let Err(code) = outcome {
            processor.complain(code);
            Signal(packet[7]).complete(timestamp());
        }
    }
}

impl Processor<'_> {
    fn complain(&self, code: Code) {
        let (handler, data) = self.queue.on_error;
        handler.inspect(|handler| handler(code, self.queue.address(), data));
    }

    /// The finding has been reported already. Tells whether there was a failure.
    fn tell_of_failure(&self) -> bool {
        const PAGE_NOT_PRESENT: u64 = 1;
        let Err(failure) = self.device.status() else { return false };
        if failure == Failure::IllegalAddress {
            let handlers = EVENT_HANDLERS.lock().clone();
            handlers
                .into_iter()
                .for_each(|(handler, data)| _ = handler(&[0, self.queue.agent.handle(), 0, PAGE_NOT_PRESENT], data));
        }
        self.complain(match failure {
            Failure::IllegalAddress => Code::MEMORY_FAULT,
            Failure::Trap | Failure::Timeout => Code::EXCEPTION,
            Failure::Other | Failure::Deadlock => Code::ILLEGAL_INSTRUCTION,
        });
        true
    }

    fn wait_until(&self, holds: impl Fn() -> bool) {
        Bell::common().wait(None, || self.queue.is_stopped() || holds());
    }

    fn process(&mut self, packet: Packet) -> Status {
        self.running.retain(|point| !point.is_reached());
        let awaited =
            if packet[0] & WAITS != 0 { self.running.len() } else { usize::from(self.running.len() >= MOST_RUNNING) };
        self.running[..awaited].iter().for_each(|point| _ = self.platform.wait(point));
        let (start, completion) = (timestamp(), Signal(packet[7]));
        let signals = packet[1..6].iter().map(|&handle| Signal(handle)).filter(|&signal| signal != Signal::NONE);
        match (packet[0] as u8, (packet[0] >> 16) as u8) {
            (DISPATCH, _) => return self.dispatch(packet, start),
            // Each need be 0 only once.
            (BARRIER_AND, _) => signals.for_each(|signal| self.wait_until(|| signal.meets(Condition::IS_ZERO))),
            (BARRIER_OR, _) if signals.clone().next().is_none() => {}
            (BARRIER_OR, _) => self.wait_until(|| signals.clone().any(|signal| signal.meets(Condition::IS_ZERO))),
            (VENDOR, BARRIER_VALUE) => {
                let (signal, condition, mask) =
                    (Signal(packet[1]), Condition(packet[4] as u32, packet[2] as i64), packet[3] as i64);
                self.wait_until(|| signal.value().is_none_or(|value| condition.holds_for(value & mask)));
            }
            (kind, _) => return Err(refuse(Code::INVALID_PACKET_FORMAT, &format!("its type is {kind}"))),
        }
        if !self.queue.is_stopped() {
            completion.complete(start);
        }
        Ok(())
    }

    fn dispatch(&mut self, packet: Packet, start: u64) -> Status {
        let [sizes, x_and_grid, grid, segments, object, arguments, _, completion] = packet;
        let dimensions = (sizes >> 16 & 3) as usize;
        let used = |sizes: [u64; 3]| std::array::from_fn(|axis| if axis < dimensions { sizes[axis] } else { 1 });
        let block = used([sizes >> 32 & 0xffff, sizes >> 48, x_and_grid & 0xffff]).map(|along| along as u32);
        let threads = used([x_and_grid >> 32, grid & 0xffff_ffff, grid >> 32]);
        (dimensions > 0).then_some(()).ok_or_else(|| refuse(Code::INCOMPATIBLE_ARGUMENTS, "it has no dimensions"))?;
        let kernel = executable::kernel(object).filter(|kernel| kernel.device.index == self.device.index);
        let kernel = kernel
            .ok_or_else(|| refuse(Code::INVALID_CODE_OBJECT, "its kernel is not one that is loaded on the agent"))?;
        let stream = Stream::new(self.device.clone(), false, self.queue.priority.load(SeqCst));
        if !threads.contains(&0) {
            let dynamic_lds = (segments >> 32).saturating_sub(kernel.lds_bytes().into());
            let mut launch = Launch::unbounded(kernel, threads, block, dynamic_lds).map_err(|error| {
                let is_shape = error == LaunchError::Shape;
                refuse(if is_shape { Code::INVALID_ARGUMENT } else { Code::INVALID_ALLOCATION }, &error.to_string())
            })?;
            let bytes = launch.all_arguments();
            if !bytes.is_empty() {
                let given = resolve(arguments, bytes.len())
                    .ok_or_else(|| refuse(Code::MEMORY_FAULT, "its arguments cannot be read"))?;
                given.read(0, bytes);
            }
            launch.widen_stack(segments as u32);
            launch.make_cooperative((self.queue.kind == COOPERATIVE).then(Cooperation::default));
            launch.provide(Arc::new(Interrupts));
            self.platform.submit_anyway(&stream, launch.into_work(self.platform));
        }
        let (device, queue) = (self.device, self.queue.clone());
        queue.unfinished.fetch_add(1, SeqCst);
        let finish = move || {
            queue.unfinished.fetch_sub(1, SeqCst);
            Signal(completion).complete(start);
            if device.is_halted() {
                queue.doorbell.bell().ring();
            }
        };
        self.running.push(self.platform.submit_anyway(&stream, Work::instant(finish)));
        Ok(())
    }
}

/// The packet's completion signal still falls, and many programs have no handler, so only a finding shows the loss.
fn refuse(code: Code, reason: &str) -> Code {
    Finding::new(Kind::NotDone, format!("a packet in an HSA queue was passed over: {reason}")).report();
    code
}
