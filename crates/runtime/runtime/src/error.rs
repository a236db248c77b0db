//! Why the runtime refuses a call.

use rukh_device::{Failure, LaunchError};
use rukh_memory::OutOfMemory;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// An argument is not valid, and no other variant says why.
    InvalidValue,
    InvalidDevice,
    InvalidHandle,
    InvalidPitch,
    InvalidDirection,
    /// The grid or the block of a launch.
    InvalidShape,
    /// A code object is damaged.
    InvalidImage,
    NoSuchStream,
    NoSuchKernel,
    NoSuchVariable,
    /// A binary has no code for the device.
    NoBinary,
    OutOfMemory,
    /// The platform could not be started.
    NotStarted,
    NoDevice,
    /// The work has not finished.
    NotReady,
    NotSupported,
    IllegalState,
    /// The blocks of a cooperative launch cannot all be alive at once.
    TooManyBlocks,
    Launch(LaunchError),
    Capture(CaptureError),
    /// The device has stopped.
    Failed(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureError {
    /// The call cannot be part of a graph.
    Unsupported,
    /// The capture failed earlier.
    Invalidated,
    /// Two captures would become one.
    Merge,
    /// The capture began in another stream.
    Unmatched,
    /// A stream that joined the capture has work that the first stream does not wait for.
    Unjoined,
    /// The call would wait for the capture through the null stream.
    Implicit,
    /// The event was recorded in a capture that goes on.
    CapturedEvent,
    WrongThread,
}

impl From<OutOfMemory> for Error {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        Self::Launch(error)
    }
}

impl From<CaptureError> for Error {
    fn from(error: CaptureError) -> Self {
        Self::Capture(error)
    }
}

/// Refuses an argument.
pub fn require(holds: bool) -> Result {
    require_or(holds, Error::InvalidValue)
}

pub fn require_or(holds: bool, error: impl Into<Error>) -> Result {
    if holds { Ok(()) } else { Err(error.into()) }
}
