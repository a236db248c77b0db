//! Statuses, handles and versions. A handle holds nothing, and hipBLAS's serve as well, which PyTorch relies on.

use rukh_ffi::{Constant, In, Out, export};
use rukh_operand::blas::context;
use rukh_operand::{Fault, NotSupported, Queue, Status, Statuses, ensure, put, refuse};
use rukh_runtime::Handle;
use std::ffi::{CString, c_char, c_int};

/// That of ROCm 7.2, which is 1.2.2.
const VERSION: c_int = 100_202;

pub struct Hipblaslt;
pub type Face = rukh_operand::Face<Hipblaslt>;

impl Statuses for Hipblaslt {
    fn code(fault: Fault) -> c_int {
        const NOT_INITIALIZED: c_int = 1;
        const INVALID_VALUE: c_int = 3;
        const INTERNAL_ERROR: c_int = 6;
        const NOT_SUPPORTED: c_int = 7;
        match fault {
            Fault::Handle => NOT_INITIALIZED,
            Fault::Unsupported => NOT_SUPPORTED,
            Fault::Device => INTERNAL_ERROR,
            _ => INVALID_VALUE,
        }
    }
}

pub fn require(handle: Handle) -> Status {
    context::find(handle).map(drop)
}

rukh_ffi::export_log_stream!();

export!(
    fn missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }

    fn hipblasLtCreate(handle: Out<Handle>) -> Status {
        ensure!(!handle.is_null(), Pointer, "handle is null");
        context::create(&handle)
    }

    fn hipblasLtDestroy(handle: Handle) -> Status {
        ensure!(handle != Handle::NULL, Pointer, "handle is null");
        context::destroy(handle)
    }

    fn hipblasLtGetVersion(handle: Handle, version: Out<c_int>) -> Status {
        require(handle)?;
        put("version", &version, VERSION)
    }

    fn hipblasLtGetGitRevision(handle: Handle, revision: Out<c_char>) -> Status {
        const REVISION: &str = "rukh";
        require(handle)?;
        revision.set_text(REVISION, REVISION.len() + 1).map_err(|_| refuse!(Pointer, "rev is null"))
    }

    /// The program frees the text.
    fn hipblasLtGetArchName(name: Out<*mut c_char>) -> Status {
        ensure!(!name.is_null(), Pointer, "archName is null");
        let processor = CString::new(Queue::new(Handle::NULL)?.device().identity().model.processor).unwrap_or_default();
        #[allow(unsafe_code, reason = "the text must come from C's allocator")]
        // SAFETY: it gets a C string.
        put("archName", &name, unsafe { libc::strdup(processor.as_ptr()) })
    }

    /// These four tell AMD's library what to write into its log of a benchmark, which rukh does not have.
    #[alias(hipblasltSetRotatingBufferSizeValue)]
    #[alias(hipblasltSetColdIterationsValue)]
    #[alias(hipblasltSetHotIterationsValue)]
    fn hipblasltSetFlushValue(_value: c_int) -> Constant<()> {
        Constant(())
    }

    /// The program itself asks to end.
    fn hipblaslt_abort() -> Constant<()> {
        std::process::abort()
    }
);
