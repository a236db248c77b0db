//! Error codes, their texts, and each thread's last one.

use crate::calls::Shown;
use crate::gate::{self, Refusal};
use crate::pointers::{In, Null, Out};
use rukh_device::{Failure, LaunchError, LoadError};
use rukh_memory::OutOfMemory;
use std::cell::Cell;
use std::ffi::{c_char, c_int};

pub type Status = Result<(), Error>;

macro_rules! errors {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(C)]
        #[allow(dead_code, reason = "a program may ask for the text of any")]
        pub enum Error { Success = 0, $($name = $code,)* }

        /// The name and the description of a code, as C strings.
        fn texts(code: c_int) -> Option<[&'static str; 2]> {
            Some(match code {
                0 => ["hipSuccess\0", "no error\0"],
                $($code => [concat!("hipError", stringify!($name), "\0"), concat!($text, "\0")],)*
                _ => return None,
            })
        }
    };
}

errors! {
    InvalidValue = 1, "an argument is not valid";
    OutOfMemory = 2, "out of memory";
    NotInitialized = 3, "the runtime could not be set up";
    Deinitialized = 4, "the runtime is shutting down";
    ProfilerDisabled = 5, "the profiler is disabled";
    ProfilerNotInitialized = 6, "the profiler is not set up";
    ProfilerAlreadyStarted = 7, "the profiler has already started";
    ProfilerAlreadyStopped = 8, "the profiler has already stopped";
    InvalidConfiguration = 9, "the launch's grid or block is not valid";
    InvalidPitchValue = 12, "a pitch is not valid";
    InvalidSymbol = 13, "there is no such device symbol";
    InvalidDevicePointer = 17, "a device pointer is not valid";
    InvalidMemcpyDirection = 21, "the copy's direction is not valid";
    InsufficientDriver = 35, "the driver is too old";
    MissingConfiguration = 52, "the launch has no configuration";
    PriorLaunchFailure = 53, "an earlier launch failed";
    InvalidDeviceFunction = 98, "there is no such kernel";
    NoDevice = 100, "there is no device";
    InvalidDevice = 101, "there is no device with that number";
    InvalidImage = 200, "the code object is not valid";
    InvalidContext = 201, "the context is not valid";
    ContextAlreadyCurrent = 202, "the context is already current";
    MapFailed = 205, "mapping failed";
    UnmapFailed = 206, "unmapping failed";
    ArrayIsMapped = 207, "the array is mapped";
    AlreadyMapped = 208, "it is already mapped";
    NoBinaryForGpu = 209, "the program has no code for the device";
    AlreadyAcquired = 210, "it is already acquired";
    NotMapped = 211, "it is not mapped";
    NotMappedAsArray = 212, "it is not mapped as an array";
    NotMappedAsPointer = 213, "it is not mapped as a pointer";
    ECCNotCorrectable = 214, "a memory error could not be corrected";
    UnsupportedLimit = 215, "there is no such limit";
    ContextAlreadyInUse = 216, "the context is in use";
    PeerAccessUnsupported = 217, "the devices cannot reach each other";
    InvalidKernelFile = 218, "the kernel's file is not valid";
    InvalidGraphicsContext = 219, "the graphics context is not valid";
    InvalidSource = 300, "the source is not valid";
    FileNotFound = 301, "the file was not found";
    SharedObjectSymbolNotFound = 302, "a symbol of a shared object was not found";
    SharedObjectInitFailed = 303, "a shared object could not be set up";
    OperatingSystem = 304, "a call to the operating system failed";
    InvalidHandle = 400, "a handle is not valid";
    IllegalState = 401, "that cannot be done in this state";
    NotFound = 500, "there is no symbol of that name";
    NotReady = 600, "the work has not finished";
    IllegalAddress = 700, "a kernel touched memory that it cannot reach";
    LaunchOutOfResources = 701, "the launch needs more than the device has";
    LaunchTimeOut = 702, "the kernel ran for too long";
    PeerAccessAlreadyEnabled = 704, "peer access is already enabled";
    PeerAccessNotEnabled = 705, "peer access is not enabled";
    SetOnActiveProcess = 708, "that cannot be set while the device is in use";
    ContextIsDestroyed = 709, "the context has been destroyed";
    Assert = 710, "a kernel's assertion failed";
    HostMemoryAlreadyRegistered = 712, "the memory is already registered";
    HostMemoryNotRegistered = 713, "the memory is not registered";
    LaunchFailure = 719, "the kernel could not run to its end";
    CooperativeLaunchTooLarge = 720, "the cooperative launch has too many blocks";
    NotSupported = 801, "the operation is not supported";
    StreamCaptureUnsupported = 900, "that cannot be captured";
    StreamCaptureInvalidated = 901, "the capture failed earlier";
    StreamCaptureMerge = 902, "two captures would merge";
    StreamCaptureUnmatched = 903, "the capture did not begin in this stream";
    StreamCaptureUnjoined = 904, "the capture has work that was not joined";
    StreamCaptureIsolation = 905, "the capture would depend on work outside it";
    StreamCaptureImplicit = 906, "the capture would depend on the null stream";
    CapturedEvent = 907, "the event was recorded in a capture";
    StreamCaptureWrongThread = 908, "the capture began in another thread";
    GraphExecUpdateFailure = 910, "the graph could not be updated";
    InvalidChannelDescriptor = 911, "a channel descriptor is not valid";
    InvalidTexture = 912, "a texture is not valid";
    Unknown = 999, "an unknown error";
    RuntimeMemory = 1052, "a memory call of the runtime failed";
    RuntimeOther = 1053, "a call of the runtime failed";
}

impl Shown for Error {
    fn text(&self) -> String {
        texts(*self as c_int).map_or("", |[name, _]| name.trim_end_matches('\0')).to_owned()
    }

    fn is_success(&self) -> bool {
        *self == Self::Success
    }
}

impl From<Null> for Error {
    fn from(_: Null) -> Self {
        Self::InvalidValue
    }
}

impl From<OutOfMemory> for Error {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::IllegalAddress => Self::IllegalAddress,
            Failure::Trap | Failure::Other => Self::LaunchFailure,
            Failure::Timeout => Self::LaunchTimeOut,
            Failure::Deadlock => Self::IllegalState,
        }
    }
}

impl From<&LoadError> for Error {
    fn from(error: &LoadError) -> Self {
        match error {
            LoadError::Damaged(_) => Self::InvalidImage,
            LoadError::NoBinary { .. } => Self::NoBinaryForGpu,
            LoadError::OutOfMemory(_) => Self::OutOfMemory,
        }
    }
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::Shape => Self::InvalidConfiguration,
            LaunchError::Bounds { .. } => Self::LaunchFailure,
            LaunchError::Lds(_) => Self::InvalidValue,
            LaunchError::Private(_) | LaunchError::HostMemory(_) => Self::LaunchOutOfResources,
        }
    }
}

thread_local! {
    /// The result of the last call, and the last result that was a real error.
    static LAST: Cell<[Error; 2]> = const { Cell::new([Error::Success; 2]) };
}

/// Every function of HIP that gives a code passes through here.
#[inline]
pub fn guard(name: &str, body: impl FnOnce() -> Status) -> Error {
    let code = match gate::pass(name, body) {
        Ok(result) => result.err().unwrap_or(Error::Success),
        Err(Refusal::Forked) => Error::NotInitialized,
        Err(Refusal::Panicked) => Error::Unknown,
    };
    LAST.with(|last| {
        last.set([code, if matches!(code, Error::Success | Error::NotReady) { last.get()[1] } else { code }])
    });
    code
}

/// Before version 7, every call overwrites the last error.
fn last(major: u32, is_taken: bool) -> Error {
    (if is_taken { LAST.replace([Error::Success; 2]) } else { LAST.get() })[usize::from(major >= 7)]
}

macro_rules! last_error {
    ($($prefix:literal $major:expr;)*) => {
        $(const _: () = {
            #[unsafe(export_name = concat!($prefix, "hipGetLastError"))]
            extern "C" fn get() -> Error {
                shown!("hipGetLastError", (), last($major, true))
            }

            #[unsafe(export_name = concat!($prefix, "hipPeekAtLastError"))]
            extern "C" fn peek() -> Error {
                shown!("hipPeekAtLastError", (), last($major, false))
            }
        };)*
    };
}

last_error! { "rukh_hip3_" 3; "rukh_hip4_" 4; "rukh_hip5_" 5; "rukh_hip6_" 6; "rukh_hip7_" 7; "rukh_hip_" super::version::major(); }

#[unsafe(export_name = "rukh_hip_hipExtGetLastError")]
extern "C" fn hipExtGetLastError() -> Error {
    // It takes only the last call's result, and leaves the error that version 7 keeps.
    let [result, kept] = LAST.get();
    LAST.set([Error::Success, kept]);
    shown!("hipExtGetLastError", (), result)
}

fn text(code: c_int, which: usize) -> Option<*const c_char> {
    texts(code).map(|texts| texts[which].as_ptr().cast())
}

#[unsafe(export_name = "rukh_hip_hipGetErrorName")]
extern "C" fn hipGetErrorName(code: c_int) -> *const c_char {
    text(code, 0).unwrap_or_else(|| hipGetErrorName(Error::Unknown as c_int))
}

#[unsafe(export_name = "rukh_hip_hipGetErrorString")]
extern "C" fn hipGetErrorString(code: c_int) -> *const c_char {
    text(code, 1).unwrap_or_else(|| hipGetErrorString(Error::Unknown as c_int))
}

export!(
    fn hipDrvGetErrorName(code: c_int, name: Out<*const c_char>) -> Status {
        Ok(name.set(text(code, 0).ok_or(Error::InvalidValue)?)?)
    }

    fn hipDrvGetErrorString(code: c_int, description: Out<*const c_char>) -> Status {
        Ok(description.set(text(code, 1).ok_or(Error::InvalidValue)?)?)
    }
);

/// The shim sends every function that does not exist here, with its name.
#[unsafe(export_name = "rukh_hip_missing")]
extern "C" fn missing(name: In<c_char>) -> Error {
    let name = rukh_object::demangle(&name.text().unwrap_or_default());
    let refuse = || {
        rukh_report::note(&format!("{name} is not supported"));
        Err(Error::NotSupported)
    };
    shown!(&name, (), guard(&name, refuse))
}
