//! A software GPU: its model, queues, events, dispatch and workers. Private to rukh.
//!
//! It knows no C types, and runs kernels on whichever [`Engine`](rukh_exec::Engine) it is given.
#![forbid(unsafe_code)]

mod admission;
mod choice;
mod debugger;
mod device;
mod dispatch;
mod event;
mod hidden;
mod identity;
mod inspection;
mod launch;
mod linker;
mod module;
mod occupancy;
mod ordering;
mod platform;
mod scheduler;
mod services;
mod shuffle;
mod slots;
mod spot_check;
mod stream;
mod transfer;
mod watch;
mod watchdog;

pub use choice::{OVERRIDE, list_for_hip, overridden, visible};
pub use debugger::{Debuggee, Debugger};
pub use device::{Device, Failure};
pub use event::Event;
pub use identity::{Binaries, Identity};
pub use launch::{APERTURES, Cooperation, Launch, LaunchError, MAX_PRIVATE_BYTES};
pub use module::{Kernel, LoadError, Module};
pub use occupancy::Occupancy;
pub use platform::{Config, Platform};
pub use rukh_check::explain::Assertion;
pub use rukh_exec::{Float, Gemm};
pub use rukh_lift::{MAX_THREADS, WALL_CLOCK_HZ};
pub use scheduler::{Shared, Threads, Work, spin_until};
pub use services::{Observe, Service, Services};
pub use stream::{Point, Stream};
pub use transfer::{Block, Extent, Transfer};
pub use watch::{Done, Subject, Watch};
