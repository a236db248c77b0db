//! The calls of the host that made or freed an allocation.

use std::ffi::{c_int, c_void};

/// rukh's own frames are among them.
const DEPTH: usize = 24;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Trace {
    /// Return addresses, from the innermost out. They become names and lines only for a finding.
    pub addresses: Vec<u64>,
    /// Python's own calls, in the same order.
    pub script: Vec<ScriptFrame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ScriptFrame {
    pub function: String,
    pub file: String,
    pub line: u32,
}

// The unwinder that std links. Its own backtraces cost far more, and give no addresses.
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

impl Trace {
    pub fn here() -> Self {
        unsafe extern "C" fn visit(context: *mut c_void, addresses: *mut c_void) -> c_int {
            const GO_ON: c_int = 0;
            const STOP: c_int = 5;
            // SAFETY: the unwinder gives a frame's context, and `addresses` is the list below.
            let (address, addresses) = unsafe { (_Unwind_GetIP(context), &mut *addresses.cast::<Vec<u64>>()) };
            addresses.extend((address != 0).then_some(address as u64));
            if addresses.len() < DEPTH { GO_ON } else { STOP }
        }
        let mut addresses = Vec::with_capacity(DEPTH);
        // SAFETY: `visit` keeps to the unwinder's contract.
        unsafe { _Unwind_Backtrace(visit, (&raw mut addresses).cast()) };
        Self { addresses, script: Vec::new() }
    }
}

/// Of an allocation that the program asked for.
#[derive(Clone, Debug)]
pub struct History {
    /// A forked child inherits allocations that are not its own to free.
    pub process: u32,
    pub made: Trace,
    pub freed: Option<Trace>,
}
