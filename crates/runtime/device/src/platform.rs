//! All the devices of a process, and what they share.

use crate::identity::{Binaries, Presentation};
use crate::inspection::Inspection;
use crate::ordering::Ordering;
use crate::scheduler::{Scheduler, Threads, Work};
use crate::{Debugger, Device, Failure, Launch, Point, Stream, Transfer, choice};
use rukh_exec::{Accelerator, Engine};
use rukh_memory::{AddressSpace, Budget, host_memory};
use rukh_settings::{Card, Settings, Slot};
use std::sync::Arc;
use std::time::{Duration, Instant};

const DRAIN_POLL: Duration = Duration::from_micros(200);

pub struct Config {
    pub settings: Settings,
    pub engine: Box<dyn Engine>,
    /// It is offered each launch first.
    pub accelerator: Option<Arc<dyn Accelerator>>,
    pub debugger: Option<&'static dyn Debugger>,
    /// Sees every launch before it is queued, and may give it observers.
    pub prepare_launch: fn(&mut Launch),
    pub space: Arc<AddressSpace>,
    pub binaries: Binaries,
    pub threads: Threads,
}

pub struct Platform {
    /// Those that HIP shows, by their index.
    pub devices: Vec<Arc<Device>>,
    /// Those that HSA shows, in its order. HIP's variables hide none of them.
    pub agents: Vec<Arc<Device>>,
    /// All of them, by their slots.
    pub cards: Vec<Arc<Device>>,
    pub space: Arc<AddressSpace>,
    /// What pinned and managed memory count against.
    pub host_memory: Arc<Budget>,
    pub inspection: Inspection,
    pub(crate) engine: Box<dyn Engine>,
    pub(crate) accelerator: Option<Arc<dyn Accelerator>>,
    pub(crate) debugger: Option<&'static dyn Debugger>,
    pub(crate) prepare_launch: fn(&mut Launch),
    null_streams: Vec<Arc<Stream>>,
    scheduler: Arc<Scheduler>,
}

impl Platform {
    pub fn new(config: Config) -> Result<Self, String> {
        let Config { settings, engine, accelerator, debugger, prepare_launch, space, binaries, threads: hooks } =
            config;
        let inspection = Inspection::new(&settings);
        let models = if settings.gpus.is_empty() { vec![None] } else { settings.gpus.into_iter().map(Some).collect() };
        let slots: Vec<_> = (0..models.len()).map(Slot).collect();
        let list = |name| std::env::var(name).ok();
        let uuid = |slot: &Slot| Some(slot.uuid());
        let of_hsa = choice::visible(slots.clone(), list("ROCR_VISIBLE_DEVICES").as_deref(), uuid);
        let of_hip = choice::visible(of_hsa.clone(), choice::list_for_hip().as_deref(), uuid);
        let in_order = of_hip.iter().chain(slots.iter().filter(|slot| !of_hip.contains(slot)));
        let present =
            |&slot: &Slot| Ok((slot, Presentation::new(models[slot.0], choice::overridden(slot.node())?, binaries)));
        let presentations = in_order.map(present).collect::<Result<Vec<_>, String>>()?;

        let likely: Vec<_> = presentations.iter().map(|(_, presentation)| presentation.likely_model()).collect();
        let host = host_memory();
        let in_use = if of_hip.is_empty() { &likely[..] } else { &likely[..of_hip.len()] };
        let of_accelerator = accelerator.as_ref().and_then(|accelerator| accelerator.memory());
        let share = of_accelerator.map(|bytes| (bytes / in_use.len() as u64) >> 20 << 20);
        let memory =
            |index: usize| settings.memory.or(share).unwrap_or(Card::usual_memory(likely[index], in_use, host));
        let devices = presentations
            .into_iter()
            .enumerate()
            .map(|(index, (slot, presentation))| Device::new(index, slot, presentation, memory(index)));
        let mut devices: Vec<_> = devices.map(Arc::new).collect();
        let null_streams = devices.iter().map(|device| Stream::null(device.clone())).collect();
        let in_slots = |slots: &[Slot]| {
            slots.iter().filter_map(|&slot| devices.iter().find(|device| device.slot == slot).cloned()).collect()
        };
        let agents = in_slots(&of_hsa);
        let cards = in_slots(&slots);
        devices.truncate(of_hip.len());
        let threads = settings.threads.or_else(|| Some(std::thread::available_parallelism().ok()?.get())).unwrap_or(1);
        let ordering = settings.checks.race.then(|| Arc::new(Ordering::new(space.clone())));
        Ok(Self {
            devices,
            agents,
            cards,
            space,
            host_memory: Budget::new(host),
            inspection,
            engine,
            accelerator,
            debugger,
            prepare_launch,
            null_streams,
            scheduler: Scheduler::new(threads, hooks, ordering),
        })
    }

    /// How many run kernels and libraries' work.
    pub fn threads(&self) -> usize {
        self.scheduler.most_workers
    }

    pub fn null_stream(&self, device: &Device) -> &Arc<Stream> {
        &self.null_streams[device.index]
    }

    fn scheduler(&self) -> &Arc<Scheduler> {
        self.scheduler.latest()
    }

    /// Queues work after all that is in the stream, and returns the point at which it is done.
    pub fn submit(&self, stream: &Arc<Stream>, work: Work) -> Result<Point, Failure> {
        stream.device.known_status()?;
        Ok(self.submit_anyway(stream, work))
    }

    /// For work that must be seen to end even if the device has failed.
    pub fn submit_anyway(&self, stream: &Arc<Stream>, work: Work) -> Point {
        self.scheduler().submit(stream, work)
    }

    /// For a null stream, that covers the blocking streams.
    pub fn is_idle(&self, stream: &Arc<Stream>) -> Result<bool, Failure> {
        let followed =
            self.followed_ends(|other| other.id == stream.id || stream.is_null() && stream.is_ordered_with(other));
        let is_idle = !self.scheduler().ends_with(stream).iter().any(|end| stream.is_null() || end.is_in(stream));
        if is_idle {
            self.note_awaited(&followed);
        }
        stream.device.status().map(|()| is_idle)
    }

    /// With the race check, the ends of idle streams count too. Without it there are none.
    fn followed_ends(&self, is_chosen: impl Fn(&Stream) -> bool) -> Vec<Point> {
        self.scheduler().ordering.as_ref().map_or(Vec::new(), |ordering| ordering.ends(is_chosen))
    }

    /// For a call that tells the program that these points are reached.
    pub fn note_awaited(&self, points: &[Point]) {
        self.scheduler().ordering.iter().for_each(|ordering| ordering.note_awaited(points));
    }

    /// For one that the calling thread runs itself, or waits for outside the program's streams.
    pub fn note_transfer(&self, transfer: &Transfer) {
        self.scheduler().ordering.iter().for_each(|ordering| ordering.note_done_by_host(transfer.effects(false)));
    }

    fn wait_for_all(&self, points: &[Point], followed: &[Point], device: &Device) -> Result<(), Failure> {
        points.iter().try_for_each(|point| self.scheduler().wait(point))?;
        self.note_awaited(followed);
        device.status()
    }

    pub fn wait(&self, point: &Point) -> Result<(), Failure> {
        let points = std::slice::from_ref(point);
        self.wait_for_all(points, points, point.device())
    }

    /// For a call that must not be the one that tells the program of the device's failure.
    pub fn wait_quietly(&self, point: &Point) {
        let _ = self.scheduler().wait(point);
        self.note_awaited(std::slice::from_ref(point));
    }

    /// Waits for all that new work in the stream would have to wait for. As in AMD's runtime, a blocking stream counts
    /// the null stream's work as its own.
    pub fn synchronize_stream(&self, stream: &Arc<Stream>) -> Result<(), Failure> {
        let followed = self.followed_ends(|other| other.id == stream.id || stream.is_ordered_with(other));
        self.wait_for_all(&self.scheduler().ends_with(stream), &followed, &stream.device)
    }

    /// Whether new work in the stream would start at once.
    pub fn is_ready(&self, stream: &Arc<Stream>) -> bool {
        !stream.device.is_halted() && self.scheduler().ends_with(stream).is_empty()
    }

    /// Waits for the device's queued work, for a caller that must go on even if a kernel never ends. It gives up once
    /// no command has ended for so long, and tells whether all were done.
    pub fn drain(&self, device: &Device, patience: Duration) -> bool {
        let ends = self.scheduler().ends(|stream| stream.device.index == device.index);
        let mut left = u64::MAX;
        let mut last_progress = Instant::now();
        while left > 0 && last_progress.elapsed() < patience {
            let now_left = ends.iter().map(Point::commands_left).sum();
            if now_left < left {
                left = now_left;
                last_progress = Instant::now();
            } else {
                std::thread::sleep(DRAIN_POLL);
            }
        }
        left == 0
    }

    pub fn synchronize(&self, device: &Device) -> Result<(), Failure> {
        let is_its = |stream: &Stream| stream.device.index == device.index;
        let followed = self.followed_ends(is_its);
        self.wait_for_all(&self.scheduler().ends(|stream| is_its(stream)), &followed, device)
    }

    /// Stops the device's kernels, drops its queued work, and forgets its failure. Its memory is the caller's to free.
    pub fn reset(&self, device: &Device) {
        device.halt();
        let _ = self.synchronize(device);
        device.recover();
    }

    /// Runs a short action while no stream writes to memory. Kernels are put aside for it, however long they are.
    pub fn while_paused<T>(&self, action: impl FnOnce() -> T) -> T {
        self.scheduler().while_paused(action)
    }

    /// No stream has work, so no thread of the platform holds a lock or is about to take one.
    pub fn is_at_rest(&self) -> bool {
        self.scheduler().ends(|_| true).is_empty()
    }

    /// For the child of a process that forked at rest, which has none of its parent's threads.
    pub fn restart(&self) {
        self.scheduler().hand_over();
    }
}
