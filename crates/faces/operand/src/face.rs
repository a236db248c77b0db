//! How a maths library reports the result of a call.

use crate::{Fault, Refusal, Status, refuse};
use rukh_ffi::In;
use rukh_ffi::{Library, Outcome, gate, log};
use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::marker::PhantomData;

/// One library's statuses. Success is 0 in all of them.
pub trait Statuses {
    fn code(fault: Fault) -> c_int;
}

/// The `Face` that [`rukh_ffi::export!`] needs. It prints each refusal, and returns the status that `S` has for it.
pub struct Face<S>(PhantomData<S>);

thread_local!(static FUNCTION: Cell<&'static str> = const { Cell::new("") });

/// The function that the thread called last. Its work gets that name.
pub(crate) fn current_function() -> &'static str {
    FUNCTION.get()
}

impl<S: Statuses> Library for Face<S> {
    type Error = Refusal;
    type Code = c_int;

    fn refused(_: gate::Refusal) -> Refusal {
        refuse!(Device, "the call could not be made")
    }

    fn enter(function: &'static str) -> Status {
        FUNCTION.set(function);
        Ok(())
    }

    fn leave(function: &'static str, result: Status) -> c_int {
        let Err(Refusal { fault, message }) = result else { return 0 };
        rukh_report::error(&format!("{function}: {message}"));
        S::code(fault)
    }
}

/// The outcome of the function to which a shim sends all those that are not built.
pub struct NotSupported;

impl NotSupported {
    /// Says that the function of this name is not supported.
    pub fn note(name: In<c_char>) -> Self {
        let name = name.text().unwrap_or_default();
        let libraries = ["hipblaslt", "hipblas", "rocblas", "hipsolver", "rocsolver", "hipfft", "miopen"];
        match libraries.into_iter().find(|library| name.to_lowercase().contains(library)) {
            Some(library) => {
                let remedy = format!("`rukh run --system {library}` runs AMD's library, where that is installed");
                log::note_unsupported_with(&name, &remedy);
            }
            None => log::note_unsupported(&name),
        }
        Self
    }
}

impl<S: Statuses> Outcome<Face<S>> for NotSupported {
    type Raw = c_int;

    fn run(function: &'static str, body: &mut dyn FnMut() -> Self) -> c_int {
        let _ = gate::pass(function, body);
        S::code(Fault::Unsupported)
    }
}
