//! All the devices of a process, and what they share.

use crate::scheduler::{Scheduler, Work};
use crate::{Device, Failure, Point, Stream, choice};
use rukh_exec::Engine;
use rukh_memory::{AddressSpace, Budget, host_memory};
use rukh_object::Target;
use rukh_settings::{Model, Settings};
use std::sync::Arc;

pub struct Config {
    pub settings: Settings,
    pub engine: Box<dyn Engine>,
    pub space: Arc<AddressSpace>,
    /// Runs first on each thread that the platform starts.
    pub prepare_thread: fn(),
}

pub struct Platform {
    pub devices: Vec<Arc<Device>>,
    pub space: Arc<AddressSpace>,
    /// What pinned and managed memory count against.
    pub host_memory: Arc<Budget>,
    pub(crate) engine: Box<dyn Engine>,
    null_streams: Vec<Arc<Stream>>,
    scheduler: Arc<Scheduler>,
}

impl Platform {
    /// `binaries` lists the targets of each binary that the program has registered so far.
    pub fn new(config: Config, binaries: &[Vec<Target>]) -> Result<Self, String> {
        let Config { settings, engine, space, prepare_thread } = config;
        let overridden = rukh_settings::read(choice::OVERRIDE, choice::parse_override)?;
        let default = || overridden.as_ref().and_then(|target| Model::find(&target.processor)).unwrap_or_else(|| choice::default_model(binaries));
        let models = if settings.gpus.is_empty() { vec![default()] } else { settings.gpus };
        let list = |name| std::env::var(name).ok();
        let models = choice::visible(models, list("ROCR_VISIBLE_DEVICES").as_deref());
        let models = choice::visible(models, list("HIP_VISIBLE_DEVICES").or_else(|| list("CUDA_VISIBLE_DEVICES")).as_deref());

        let (host, all_gib) = (host_memory(), models.iter().map(|model| model.memory_gib).sum::<u64>());
        let device = |(index, &model): (usize, &&'static Model)| {
            let mut target = overridden.clone().unwrap_or_else(|| Target::plain(model.processor));
            if let Some(sibling) = choice::better_sibling(binaries, &target) {
                choice::note_sibling(&target, &sibling);
                target = sibling;
            }
            let code = binaries.iter().find_map(|held| Some(&held[choice::best_match(held, &target)?]));
            // Together the devices take at most half of the host.
            let share = (host / 2 / all_gib).min(1 << 30) * model.memory_gib >> 20 << 20;
            Arc::new(Device::new(index, model, choice::with_features(&target, code), settings.memory.unwrap_or(share)))
        };
        let devices: Vec<_> = models.iter().enumerate().map(device).collect();
        let null_streams = devices.iter().map(|device| Stream::null(device.clone())).collect();
        let threads = settings.threads.or_else(|| Some(std::thread::available_parallelism().ok()?.get())).unwrap_or(1);
        Ok(Self { devices, space, host_memory: Budget::new(host), engine, null_streams, scheduler: Scheduler::new(threads, prepare_thread) })
    }

    pub fn null_stream(&self, device: &Device) -> &Arc<Stream> {
        &self.null_streams[device.index]
    }

    /// Queues work after all that is in the stream, and returns the point at which it is done.
    pub fn submit(&self, stream: &Arc<Stream>, work: Work) -> Result<Point, Failure> {
        stream.device.known_status()?;
        Ok(self.scheduler.submit(stream, work))
    }

    /// What must be reached before the stream counts as idle. For a null stream, that covers the blocking streams.
    fn outstanding(&self, stream: &Arc<Stream>) -> Vec<Point> {
        self.scheduler.ends(|other| Arc::ptr_eq(other, stream) || stream.is_null() && stream.is_ordered_with(other))
    }

    pub fn is_idle(&self, stream: &Arc<Stream>) -> Result<bool, Failure> {
        let is_idle = self.outstanding(stream).is_empty();
        stream.device.status().map(|()| is_idle)
    }

    pub fn wait(&self, point: &Point) -> Result<(), Failure> {
        self.scheduler.wait(point);
        point.device().status()
    }

    pub fn synchronize_stream(&self, stream: &Arc<Stream>) -> Result<(), Failure> {
        self.outstanding(stream).iter().for_each(|point| self.scheduler.wait(point));
        stream.device.status()
    }

    /// Waits for all that new work in the stream would have to wait for.
    pub fn wait_for_turn(&self, stream: &Arc<Stream>) -> Result<(), Failure> {
        let before = self.scheduler.ends(|other| Arc::ptr_eq(other, stream) || stream.is_ordered_with(other));
        before.iter().for_each(|point| self.scheduler.wait(point));
        stream.device.status()
    }

    pub fn synchronize(&self, device: &Device) -> Result<(), Failure> {
        self.scheduler.ends(|stream| stream.device.index == device.index).iter().for_each(|point| self.scheduler.wait(point));
        device.status()
    }

    /// Stops the device's kernels, drops its queued work, and forgets its failure. Its memory is the caller's to free.
    pub fn reset(&self, device: &Device) {
        device.halt();
        let _ = self.synchronize(device);
        device.recover();
    }
}
