//! Runs a library's work in a stream's order, on the device's threads.

use super::{FUNCTION, Status, ensure, refuse};
use crate::handles::Handle;
use crate::hip;
use rukh_device::{Device, Platform, Shared, Stream, Work};
use rukh_math::{Simd, Team};
use std::sync::{Arc, LazyLock};

/// Work of fewer cycles is done before a second thread could wake.
const WORTH_SHARING: f64 = 100_000.0;

static SIMD: LazyLock<Simd> = LazyLock::new(|| Simd::best(rukh_settings::vector_bits().unwrap_or(usize::MAX)));

pub struct Queue {
    platform: &'static Platform,
    handle: Handle,
    stream: Arc<Stream>,
}

struct Operation {
    name: &'static str,
    team: Team,
    body: Arc<dyn Fn(&Team) + Send + Sync>,
}

impl Shared for Operation {
    fn name(&self) -> &'static str {
        self.name
    }

    fn is_worth_sharing(&self) -> bool {
        self.team.threads > 1
    }

    fn wants_a_thread(&self) -> bool {
        self.team.wants_a_thread()
    }

    fn join(&self) {
        self.team.join(&*self.body);
    }
}

impl Queue {
    pub fn new(handle: Handle) -> Status<Self> {
        let platform = hip::platform().map_err(|_| refuse!(Device, "there is no device"))?;
        let stream = hip::stream::find(handle).map_err(|_| refuse!(Value, "the stream does not exist"))?;
        Ok(Self { platform, handle, stream })
    }

    pub fn simd() -> Simd {
        *SIMD
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn device(&self) -> &Device {
        &self.stream.device
    }

    /// `cycles` is a rough guess at what one core would need. A graph may run `body` any number of times.
    pub fn run(&self, cycles: f64, body: impl Fn(&Team) + Send + Sync + 'static) -> Status {
        let threads = self.platform.threads().min((cycles / WORTH_SHARING) as usize + 1);
        let (name, body) = (FUNCTION.get(), Arc::new(body));
        let work = move || Work::shared(Operation { name, team: Team::new(*SIMD, threads), body: body.clone() });
        hip::stream::enqueue(self.handle, work).map_err(|_| refuse!(Device, "the device has failed"))
    }

    /// Whether its work goes into a graph.
    pub fn is_capturing(&self) -> bool {
        hip::stream::is_capturing(&self.stream)
    }

    /// Waits for all that new work would wait for.
    pub fn wait(&self) -> Status {
        ensure!(!self.is_capturing(), Device, "it has to wait for its work, and the stream is being captured");
        self.platform.synchronize_stream(&self.stream).map_err(|_| refuse!(Device, "the device has failed"))
    }
}
