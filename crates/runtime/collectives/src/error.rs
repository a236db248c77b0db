//! Why a call is refused, or a collective fails.

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// A device has stopped, or the runtime refused a call.
    Device,
    InvalidArgument,
    /// The calls do not fit together.
    InvalidUsage,
    /// Another process has ended, or its rank has failed.
    Remote,
    /// The system refused a socket or a thread.
    System,
}

/// Why no more calls of a world run.
#[derive(Clone)]
pub(crate) struct Failure {
    pub error: Error,
    pub reason: String,
}

impl Failure {
    pub fn misuse(reason: String) -> Self {
        Self { error: Error::InvalidUsage, reason }
    }

    pub fn remote(reason: String) -> Self {
        Self { error: Error::Remote, reason }
    }
}

pub(crate) fn require(holds: bool) -> Result {
    if holds { Ok(()) } else { Err(Error::InvalidArgument) }
}

/// For what the error alone would not explain.
pub(crate) fn misuse(message: &str) -> Error {
    rukh_report::error(message);
    Error::InvalidUsage
}
