//! Runs a library's work in a stream's order, on the device's threads.

use crate::face::current_function;
use crate::{Status, ensure, refuse};
use rukh_device::{Device, Failure, Platform, Shared, Stream, Work};
use rukh_math::{Simd, Team};
use rukh_report::Finding;
use rukh_runtime::Handle;
use rukh_runtime::graph::capture;
use rukh_runtime::{process, queueing, stream};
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
    is_brief: bool,
    body: Arc<dyn Fn(&Team) + Send + Sync>,
}

impl Shared for Operation {
    fn name(&self) -> &'static str {
        self.name
    }

    fn is_worth_sharing(&self) -> bool {
        self.team.threads > 1
    }

    fn is_brief(&self) -> bool {
        self.is_brief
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
        let platform = process::platform().map_err(|_| refuse!(Device, "there is no device"))?;
        let stream = stream::find(handle).map_err(|_| refuse!(Value, "the stream does not exist"))?;
        Ok(Self { platform, handle, stream })
    }

    pub fn simd() -> Simd {
        *SIMD
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.stream.device
    }

    /// `cycles` is a rough guess at what one core would need. A graph may run `body` any number of times.
    pub fn run(&self, cycles: f64, body: impl Fn(&Team) + Send + Sync + 'static) -> Status {
        let threads = self.platform.threads().min((cycles / WORTH_SHARING) as usize + 1);
        rukh_report::note_work();
        let name = current_function();
        let body = Arc::new(body);
        let is_brief = cycles < WORTH_SHARING;
        let operation = move || Operation { name, team: Team::new(*SIMD, threads), is_brief, body: body.clone() };
        let work = move || Work::shared(operation());
        queueing::enqueue_library_call(&self.stream, work).map_err(|_| refuse!(Device, "the device has failed"))
    }

    /// For work that finds some of its operands only when its turn comes, by when the call has returned success. A
    /// refusal then is a finding, and fails the device as a kernel's bad access would.
    pub fn try_run(&self, cycles: f64, body: impl Fn(&Team) -> Status + Send + Sync + 'static) -> Status {
        let name = current_function();
        let device = self.device().clone();
        self.run(cycles, move |team| {
            if let Err(refusal) = body(team) {
                let finding = Finding { device: Some(device.index), ..Finding::not_done(name, &refusal.message) };
                device.fail(Failure::IllegalAddress, || finding.report());
            }
        })
    }

    /// As [`Self::try_run`], and waits for the work. Nothing goes into a capture, which could not be waited for.
    pub fn run_and_wait(&self, cycles: f64, body: impl Fn(&Team) -> Status + Send + Sync + 'static) -> Status {
        let is_capturing = capture::is_capturing(&self.stream) != Ok(false);
        ensure!(!is_capturing, Device, "it has to wait for its work, and the stream is being captured");
        self.try_run(cycles, body)?;
        self.platform.synchronize_stream(&self.stream).map_err(|_| refuse!(Device, "the device has failed"))
    }
}
