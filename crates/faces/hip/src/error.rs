//! Error codes, their texts, and each thread's last one.

use rukh_device::{Failure, LaunchError};
use rukh_ffi::gate::Refusal;
use rukh_ffi::log::{self, Shown};
use rukh_ffi::{Constant, In, Library, Null, Out, export};
use rukh_memory::OutOfMemory;
use rukh_runtime::{CaptureError, release};
use std::cell::Cell;
use std::ffi::{c_char, c_int};

pub type Status = Result<(), Error>;

macro_rules! errors {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(C)]
        #[allow(dead_code, reason = "a program may ask for the text of any")]
        pub enum Error { #[default] Success = 0, $($name = $code,)* }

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

impl From<rukh_runtime::Error> for Error {
    fn from(error: rukh_runtime::Error) -> Self {
        use rukh_runtime::Error as Runtime;
        match error {
            Runtime::InvalidValue => Self::InvalidValue,
            Runtime::InvalidDevice => Self::InvalidDevice,
            Runtime::InvalidHandle => Self::InvalidHandle,
            Runtime::InvalidPitch => Self::InvalidPitchValue,
            Runtime::InvalidDirection => Self::InvalidMemcpyDirection,
            Runtime::InvalidShape => Self::InvalidConfiguration,
            Runtime::InvalidImage => Self::InvalidImage,
            Runtime::NoSuchStream => Self::ContextIsDestroyed,
            Runtime::NoSuchKernel => Self::InvalidDeviceFunction,
            Runtime::NoSuchVariable => Self::InvalidSymbol,
            Runtime::NoBinary => Self::NoBinaryForGpu,
            Runtime::OutOfMemory => Self::OutOfMemory,
            Runtime::NotStarted => Self::NotInitialized,
            Runtime::NoDevice => Self::NoDevice,
            Runtime::NotReady => Self::NotReady,
            Runtime::NotSupported => Self::NotSupported,
            Runtime::IllegalState => Self::IllegalState,
            Runtime::TooManyBlocks => Self::CooperativeLaunchTooLarge,
            Runtime::Launch(error) => error.into(),
            Runtime::Capture(error) => error.into(),
            Runtime::Failed(failure) => failure.into(),
        }
    }
}

impl From<CaptureError> for Error {
    fn from(error: CaptureError) -> Self {
        match error {
            CaptureError::Unsupported => Self::StreamCaptureUnsupported,
            CaptureError::Invalidated => Self::StreamCaptureInvalidated,
            CaptureError::Merge => Self::StreamCaptureMerge,
            CaptureError::Unmatched => Self::StreamCaptureUnmatched,
            CaptureError::Unjoined => Self::StreamCaptureUnjoined,
            CaptureError::Implicit => Self::StreamCaptureImplicit,
            CaptureError::CapturedEvent => Self::CapturedEvent,
            CaptureError::WrongThread => Self::StreamCaptureWrongThread,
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

/// Refuses an argument.
pub fn require(holds: bool) -> Status {
    require_or(holds, Error::InvalidValue)
}

pub fn require_or(holds: bool, error: Error) -> Status {
    if holds { Ok(()) } else { Err(error) }
}

thread_local! {
    static LAST_RESULT: Cell<Error> = const { Cell::new(Error::Success) };
    /// The last result that was a real error.
    static LAST_ERROR: Cell<Error> = const { Cell::new(Error::Success) };
}

pub struct Face;

impl Library for Face {
    type Error = Error;
    type Code = Error;

    fn refused(refusal: Refusal) -> Error {
        match refusal {
            Refusal::Forked => Error::NotInitialized,
            Refusal::Panicked => Error::Unknown,
        }
    }

    #[inline]
    fn leave(_: &'static str, result: Status) -> Error {
        let code = result.err().unwrap_or(Error::Success);
        LAST_RESULT.set(code);
        if !matches!(code, Error::Success | Error::NotReady) {
            LAST_ERROR.set(code);
        }
        code
    }
}

impl Face {
    pub fn per_thread<T>(call: impl FnOnce() -> T) -> T {
        rukh_runtime::stream::with_own_default(call)
    }

    pub fn by_version<T>(major: u32, call: impl FnOnce() -> T) -> T {
        release::with_major(major, call)
    }
}

/// Before version 7, every call overwrites the last error.
fn last_error() -> Error {
    if release::major() >= 7 { LAST_ERROR.get() } else { LAST_RESULT.get() }
}

/// The name and the description of a code.
fn pointers(code: c_int) -> Option<[*const c_char; 2]> {
    texts(code).map(|texts| texts.map(|text| text.as_ptr().cast()))
}

fn pointers_or_unknown(code: c_int) -> [*const c_char; 2] {
    pointers(code).or(pointers(Error::Unknown as c_int)).unwrap_or_default()
}

export!(
    #[by_version]
    fn hipGetLastError() -> Constant<Error> {
        let error = last_error();
        LAST_RESULT.take();
        LAST_ERROR.take();
        Constant(error)
    }

    #[by_version]
    fn hipPeekAtLastError() -> Constant<Error> {
        Constant(last_error())
    }

    /// It takes only the last call's result, and leaves the error that version 7 keeps.
    fn hipExtGetLastError() -> Constant<Error> {
        Constant(LAST_RESULT.take())
    }

    fn hipGetErrorName(code: c_int) -> Constant<*const c_char> {
        Constant(pointers_or_unknown(code)[0])
    }

    fn hipGetErrorString(code: c_int) -> Constant<*const c_char> {
        Constant(pointers_or_unknown(code)[1])
    }

    fn hipDrvGetErrorName(code: c_int, name: Out<*const c_char>) -> Status {
        Ok(name.set(pointers(code).ok_or(Error::InvalidValue)?[0])?)
    }

    fn hipDrvGetErrorString(code: c_int, description: Out<*const c_char>) -> Status {
        Ok(description.set(pointers(code).ok_or(Error::InvalidValue)?[1])?)
    }

    /// The shim sends every function that does not exist here, with its name.
    fn missing(name: In<c_char>) -> Status {
        log::note_unsupported(&rukh_object::demangle(&name.text()?));
        Err(Error::NotSupported)
    }
);
