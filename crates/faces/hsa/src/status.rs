//! `hsa_status_t`.

use rukh_ffi::gate::Refusal;
use rukh_ffi::log::{self, Shown};
use rukh_ffi::{In, Library, Null, Out, export};
use rukh_memory::OutOfMemory;
use std::ffi::c_char;

pub type Status = Result<(), Code>;

/// A program's callback may return any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Code(u32);

macro_rules! codes {
    ($($prefix:literal $name:ident = $code:literal, $text:literal;)*) => {
        #[allow(dead_code, reason = "a program may ask for the text of any")]
        impl Code {
            $(pub const $name: Self = Self($code);)*

            fn description(self) -> Option<&'static str> {
                match self.0 {
                    $($code => Some(concat!("HSA_STATUS_", $prefix, stringify!($name), ": ", $text, "\0")),)*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    "" SUCCESS = 0, "no error";
    "" INFO_BREAK = 1, "a callback ended the traversal";
    "ERROR_" INVALID_MEMORY_POOL = 40, "the memory pool is not valid";
    "ERROR_" MEMORY_APERTURE_VIOLATION = 41, "a kernel used an address that cannot exist";
    "ERROR_" ILLEGAL_INSTRUCTION = 42, "a kernel reached an instruction that cannot run";
    "ERROR_" MEMORY_FAULT = 43, "a kernel touched memory that it cannot reach";
    "" ERROR = 0x1000, "the call failed";
    "ERROR_" INVALID_ARGUMENT = 0x1001, "an argument is not valid";
    "ERROR_" INVALID_QUEUE_CREATION = 0x1002, "the agent cannot have such a queue";
    "ERROR_" INVALID_ALLOCATION = 0x1003, "that cannot be allocated";
    "ERROR_" INVALID_AGENT = 0x1004, "the agent is not valid";
    "ERROR_" INVALID_REGION = 0x1005, "the region is not valid";
    "ERROR_" INVALID_SIGNAL = 0x1006, "the signal is not valid";
    "ERROR_" INVALID_QUEUE = 0x1007, "the queue is not valid";
    "ERROR_" OUT_OF_RESOURCES = 0x1008, "memory or another resource has run out";
    "ERROR_" INVALID_PACKET_FORMAT = 0x1009, "a packet is malformed";
    "ERROR_" RESOURCE_FREE = 0x100a, "something could not be released";
    "ERROR_" NOT_INITIALIZED = 0x100b, "hsa_init has not been called";
    "ERROR_" REFCOUNT_OVERFLOW = 0x100c, "hsa_init has been called too often";
    "ERROR_" INCOMPATIBLE_ARGUMENTS = 0x100d, "the arguments do not go together";
    "ERROR_" INVALID_INDEX = 0x100e, "the index is not valid";
    "ERROR_" INVALID_ISA = 0x100f, "the instruction set is not valid";
    "ERROR_" INVALID_CODE_OBJECT = 0x1010, "the code object is not valid";
    "ERROR_" INVALID_EXECUTABLE = 0x1011, "the executable is not valid";
    "ERROR_" FROZEN_EXECUTABLE = 0x1012, "the executable is frozen";
    "ERROR_" INVALID_SYMBOL_NAME = 0x1013, "there is no symbol of that name";
    "ERROR_" VARIABLE_ALREADY_DEFINED = 0x1014, "the variable is already defined";
    "ERROR_" VARIABLE_UNDEFINED = 0x1015, "a variable is not defined";
    "ERROR_" EXCEPTION = 0x1016, "a kernel stopped itself";
    "ERROR_" INVALID_ISA_NAME = 0x1017, "there is no instruction set of that name";
    "ERROR_" INVALID_CODE_SYMBOL = 0x1018, "the code object's symbol is not valid";
    "ERROR_" INVALID_EXECUTABLE_SYMBOL = 0x1019, "the executable's symbol is not valid";
    "ERROR_" INVALID_FILE = 0x1020, "the file cannot be read";
    "ERROR_" INVALID_CODE_OBJECT_READER = 0x1021, "the reader is not valid";
    "ERROR_" INVALID_CACHE = 0x1022, "the cache is not valid";
    "ERROR_" INVALID_WAVEFRONT = 0x1023, "the wavefront is not valid";
    "ERROR_" INVALID_SIGNAL_GROUP = 0x1024, "the group of signals is not valid";
    "ERROR_" INVALID_RUNTIME_STATE = 0x1025, "that cannot be done in this state";
    "ERROR_" FATAL = 0x1026, "the runtime cannot go on";
    "ERROR_" IMAGE_FORMAT_UNSUPPORTED = 0x3000, "no image has that format";
    "ERROR_" IMAGE_SIZE_UNSUPPORTED = 0x3001, "no image has that size";
    "ERROR_" IMAGE_PITCH_UNSUPPORTED = 0x3002, "no image has that pitch";
    "ERROR_" SAMPLER_DESCRIPTOR_UNSUPPORTED = 0x3003, "there is no such sampler";
}

impl Code {
    pub fn into_status(self) -> Status {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }
}

impl Shown for Code {
    fn text(&self) -> String {
        self.description().and_then(|text| text.split(':').next()).map_or_else(|| self.0.to_string(), str::to_owned)
    }

    fn is_success(&self) -> bool {
        *self == Self::SUCCESS
    }
}

impl From<Null> for Code {
    fn from(_: Null) -> Self {
        Self::INVALID_ARGUMENT
    }
}

impl From<OutOfMemory> for Code {
    fn from(_: OutOfMemory) -> Self {
        Self::OUT_OF_RESOURCES
    }
}

impl From<rukh_runtime::Error> for Code {
    fn from(error: rukh_runtime::Error) -> Self {
        match error {
            rukh_runtime::Error::InvalidValue => Self::INVALID_ARGUMENT,
            rukh_runtime::Error::OutOfMemory => Self::OUT_OF_RESOURCES,
            _ => Self::ERROR,
        }
    }
}

/// Refuses an argument.
pub fn require(holds: bool) -> Status {
    require_or(holds, Code::INVALID_ARGUMENT)
}

pub fn require_or(holds: bool, code: Code) -> Status {
    if holds { Ok(()) } else { Err(code) }
}

/// For the functions that work without `hsa_init`.
pub struct Face;

impl Library for Face {
    type Error = Code;
    type Code = Code;

    fn refused(refusal: Refusal) -> Code {
        match refusal {
            Refusal::Forked => Code::NOT_INITIALIZED,
            Refusal::Panicked => Code::ERROR,
        }
    }

    fn leave(_: &'static str, result: Status) -> Code {
        result.err().unwrap_or(Code::SUCCESS)
    }
}

export!(
    fn hsa_status_string(code: Code, text: Out<*const c_char>) -> Status {
        Ok(text.set(code.description().ok_or(Code::INVALID_ARGUMENT)?.as_ptr().cast())?)
    }

    /// The shim sends every function that does not exist here, with its name.
    fn missing(name: In<c_char>) -> Status {
        log::note_unsupported(&name.text()?);
        Err(Code::ERROR)
    }
);
