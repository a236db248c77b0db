//! How much a compile may take.
//!
//! Time is CPU time, so a busy machine makes no compile fail. The clock is only a backstop, for a compiler that is
//! stuck without running.

use std::time::Duration;

/// For tests: `SECONDS,MEBIBYTES` in place of the usual limits.
const OVERRIDE: &str = "_RUKH_COMPILE_LIMITS";
/// A compiler that has had less of a core than one part in so many is given up.
const LEAST_SHARE: u32 = 60;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub cpu_seconds: u64,
    pub mebibytes: u64,
}

impl Limits {
    /// For LLVM, on this text.
    pub(crate) fn of_module(ir: &str) -> Self {
        const LEAST_SECONDS: u64 = 10;
        const BYTES_PER_SECOND: u64 = 25_000;
        let cpu_seconds = LEAST_SECONDS + ir.len() as u64 / BYTES_PER_SECOND;
        Self::overridden().unwrap_or(Self { cpu_seconds, mebibytes: 2 << 10 })
    }

    /// For each process of a C++ compiler or a linker.
    pub(crate) fn of_tool() -> Self {
        Self::overridden().unwrap_or(Self { cpu_seconds: 10 * 60, mebibytes: 16 << 10 })
    }

    fn overridden() -> Option<Self> {
        let text = std::env::var(OVERRIDE).ok()?;
        let (seconds, mebibytes) = text.split_once(',')?;
        Some(Self { cpu_seconds: seconds.parse().ok()?, mebibytes: mebibytes.parse().ok()? })
    }

    pub(crate) fn cpu_time(self) -> Duration {
        Duration::from_secs(self.cpu_seconds)
    }

    pub(crate) fn clock_time(self) -> Duration {
        self.cpu_time().saturating_mul(LEAST_SHARE)
    }

    /// Which limit was passed, if any, in words.
    pub(crate) fn passed_by(self, cpu_time: Duration, mebibytes: u64) -> Option<String> {
        if cpu_time > self.cpu_time() {
            return Some(format!("more than {} s of CPU time", self.cpu_seconds));
        }
        (mebibytes > self.mebibytes).then(|| format!("more than {} MiB of memory", self.mebibytes))
    }
}

/// What the system has counted.
pub(crate) struct Usage {
    pub cpu_time: Duration,
    pub peak_mebibytes: u64,
}

impl Usage {
    pub fn of_this_process() -> Self {
        Self::of(libc::RUSAGE_SELF)
    }

    /// Those that have ended, with their own children.
    pub fn of_children() -> Self {
        Self::of(libc::RUSAGE_CHILDREN)
    }

    #[allow(unsafe_code, reason = "std has no getrusage")]
    fn of(who: libc::c_int) -> Self {
        // SAFETY: the structure is plain data, which the call fills.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        Self {
            cpu_time: duration(usage.ru_utime) + duration(usage.ru_stime),
            peak_mebibytes: usage.ru_maxrss as u64 >> 10,
        }
    }
}
