//! What a launch can be given besides its arguments: the services of the host, and observers.

use rukh_check::explain::Assertion;
use rukh_exec::Observer;

/// What the host does for a kernel while that runs: `printf`, `assert` and `malloc`.
pub trait Services: Send + Sync {
    /// Where the kernel finds one, or 0.
    fn address(&self, service: Service) -> u64;
    /// Runs whenever a workgroup pauses. Tells whether it answered a request, so that the workgroup can go on at once.
    fn attend(&self) -> bool;
    /// The first that a kernel of the device has said is false.
    fn failed_assertion(&self) -> Option<Assertion> {
        None
    }
}

/// Follows a launch instruction by instruction.
pub trait Observe: Send + Sync {
    /// One for each workgroup that is alive at a time.
    fn observer(&self) -> Box<dyn Observer>;
}

impl Observe for rukh_check::Launch {
    fn observer(&self) -> Box<dyn Observer> {
        self.checker()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Calls,
    Heap,
    PrintBuffer,
}
