//! Small functions that hipcc's output and HIP's headers expect of the library.

use crate::error::{Face, Status};
use half::f16;
use rukh_ffi::{Constant, export};
use std::ffi::c_char;

export!(
    /// Host code that uses `_Float16` calls this and the next.
    fn __gnu_h2f_ieee(bits: u16) -> Constant<f32> {
        Constant(f16::from_bits(bits).to_f32())
    }

    fn __gnu_f2h_ieee(value: f32) -> Constant<u16> {
        Constant(f16::from_f32(value).to_bits())
    }

    /// They name a call by its number, for a tracer. rukh calls none.
    #[alias(hipGetCmdName)]
    fn hipApiName() -> Constant<*const c_char> {
        Constant(c"unknown".as_ptr())
    }

    /// They mark a stretch for a profiler. AMD's runtime does nothing for them either.
    #[alias(hipProfilerStop)]
    fn hipProfilerStart() -> Status {
        rukh_runtime::process::platform()?;
        Ok(())
    }

    /// They steer the log of AMD's runtime. rukh's is `--log api`.
    #[alias(hipExtDisableLogging)]
    #[alias(hipExtSetLoggingParams)]
    fn hipExtEnableLogging() -> Status {
        Ok(())
    }
);
