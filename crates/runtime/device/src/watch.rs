//! What a profiler is told of each job.

use crate::{Kernel, Stream};
use std::time::Instant;

/// It runs when a job has ended, before its stream goes on. It may not touch a stream.
pub type Watch = fn(Done<'_>);

pub struct Done<'j> {
    pub subject: Subject<'j>,
    pub stream: &'j Stream,
    /// When a thread first took it up.
    pub start: Instant,
}

pub enum Subject<'j> {
    Kernel {
        kernel: &'j Kernel,
        groups: [u32; 3],
        block: [u32; 3],
        was_interpreted: bool,
        was_compiled: bool,
        /// Whether the accelerator has run it, if there is one.
        offload: Option<Result<(), rukh_exec::Refusal>>,
    },
    Transfer {
        bytes: usize,
        is_fill: bool,
    },
    /// The name of the call.
    Library(&'static str),
}
