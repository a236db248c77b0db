//! Reads offload bundles, code objects (v3 to v6), their metadata and their line tables. Private to rukh.
//!
//! A bundle is read only as far as its list of targets. Nothing here looks at an instruction.
#![forbid(unsafe_code)]

mod bundle;
mod callees;
mod code_object;
mod compressed;
pub mod debug_info;
mod descriptor;
mod embedded;
mod host_lines;
mod lines;
mod metadata;
mod target;

pub use bundle::{Entry, entries};
pub use callees::Callees;
pub use code_object::{Code, CodeObject, Symbol, whole_object};
pub use descriptor::{Descriptor, UserRegisters};
pub use embedded::{Embedded, embedded};
pub use host_lines::{HostFile, HostPlace};
pub use lines::{Frame, demangle, is_system_header};
pub use metadata::{Argument, KernelInfo, Role};
pub use target::Target;

/// Why bytes are not a usable bundle or code object.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("it starts with neither an offload bundle's nor an ELF file's signature")]
    UnknownFormat,
    #[error("it is a compressed bundle that cannot be unpacked: {0}")]
    Compressed(String),
    #[error("it is cut short: {0} lies past its end")]
    Truncated(&'static str),
    #[error("it is an ELF file, but not a code object for AMD GPUs")]
    NotAmdGpu,
    #[error("it is code object v{0}, and rukh reads v3 to v6")]
    Version(u32),
    #[error("it is an object file that has not been linked")]
    NotLinked,
    #[error("its ELF structure is damaged: {0}")]
    Elf(#[from] object::Error),
    #[error("its metadata is damaged: {0}")]
    Metadata(String),
    #[error("it uses the symbol `{0}`, which it does not define")]
    Undefined(String),
    #[error("it has a relocation of type {0}, which rukh does not know")]
    Relocation(u32),
    #[error("{0}")]
    Inconsistent(String),
}
