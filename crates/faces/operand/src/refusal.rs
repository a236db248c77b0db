//! Why a call does nothing.

/// Each library has its own status for these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Handle,
    Pointer,
    Size,
    Value,
    Unsupported,
    /// There is no device, or it has failed.
    Device,
}

/// The message names the argument, since a status cannot.
pub struct Refusal {
    pub fault: Fault,
    pub message: String,
}

pub type Status<T = ()> = Result<T, Refusal>;

/// `refuse!(Size, "m is {m}")`
#[macro_export]
macro_rules! refuse {
    ($fault:ident, $($message:tt)*) => {
        $crate::Refusal { fault: $crate::Fault::$fault, message: format!($($message)*) }
    };
}

/// `ensure!(m >= 0, Size, "m is {m}")`
#[macro_export]
macro_rules! ensure {
    ($holds:expr, $($refusal:tt)*) => {{
        let holds: bool = $holds;
        if !holds {
            return Err($crate::refuse!($($refusal)*));
        }
    }};
}

/// The meaning of an argument whose type comes from [`rukh_ffi::enumeration!`]: `decode!("side", side)?`.
#[macro_export]
macro_rules! decode {
    ($name:expr, $raw:expr) => {{
        let raw = $raw;
        raw.get().ok_or_else(|| $crate::refuse!(Value, "{} is {}, which is none of its values", $name, raw.0))
    }};
}
