//! All the devices of a process, and what they share.

use crate::identity::{Binaries, Presentation};
use crate::scheduler::{Scheduler, Work};
use crate::{Device, Failure, Point, Stream, choice};
use rukh_exec::Engine;
use rukh_memory::{AddressSpace, Budget, host_memory};
use rukh_settings::Settings;
use std::sync::Arc;

pub struct Config {
    pub settings: Settings,
    pub engine: Box<dyn Engine>,
    pub space: Arc<AddressSpace>,
    pub binaries: Binaries,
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
    pub fn new(config: Config) -> Result<Self, String> {
        let Config { settings, engine, space, binaries, prepare_thread } = config;
        let overridden = rukh_settings::read(choice::OVERRIDE, choice::parse_override)?;
        let models = if settings.gpus.is_empty() { vec![None] } else { settings.gpus.into_iter().map(Some).collect() };
        let list = |name| std::env::var(name).ok();
        let models = choice::visible(models, list("ROCR_VISIBLE_DEVICES").as_deref());
        let models =
            choice::visible(models, list("HIP_VISIBLE_DEVICES").or_else(|| list("CUDA_VISIBLE_DEVICES")).as_deref());
        let presentations: Vec<_> =
            models.into_iter().map(|model| Presentation::new(model, overridden.clone(), binaries)).collect();

        let sizes: Vec<u64> = presentations.iter().map(|presentation| presentation.likely_model().memory_gib).collect();
        let host = host_memory();
        // Together the devices take at most half of the host, in whole mebibytes.
        let per_gib = (host / 2 / sizes.iter().sum::<u64>().max(1)).min(1 << 30);
        let memory = |index: usize| settings.memory.unwrap_or((per_gib * sizes[index]) >> 20 << 20);
        let devices = presentations
            .into_iter()
            .enumerate()
            .map(|(index, presentation)| Device::new(index, presentation, memory(index)));
        let devices: Vec<_> = devices.map(Arc::new).collect();
        let null_streams = devices.iter().map(|device| Stream::null(device.clone())).collect();
        let threads = settings.threads.or_else(|| Some(std::thread::available_parallelism().ok()?.get())).unwrap_or(1);
        Ok(Self {
            devices,
            space,
            host_memory: Budget::new(host),
            engine,
            null_streams,
            scheduler: Scheduler::new(threads, prepare_thread),
        })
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
        self.scheduler
            .ends(|stream| stream.device.index == device.index)
            .iter()
            .for_each(|point| self.scheduler.wait(point));
        device.status()
    }

    /// Stops the device's kernels, drops its queued work, and forgets its failure. Its memory is the caller's to free.
    pub fn reset(&self, device: &Device) {
        device.halt();
        let _ = self.synchronize(device);
        device.recover();
    }
}
