//! Small functions that hipcc's output and HIP's headers expect of the library.

use super::error::Status;
use half::f16;
use std::ffi::c_char;

/// Host code that uses `_Float16` calls these.
#[unsafe(export_name = "rukh_hip___gnu_h2f_ieee")]
extern "C" fn half_to_float(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32()
}

#[unsafe(export_name = "rukh_hip___gnu_f2h_ieee")]
extern "C" fn float_to_half(value: f32) -> u16 {
    f16::from_f32(value).to_bits()
}

/// They name a call by its number, for a tracer. rukh calls none.
#[unsafe(export_name = "rukh_hip_hipApiName")]
extern "C" fn hipApiName() -> *const c_char {
    c"unknown".as_ptr()
}

#[unsafe(export_name = "rukh_hip_hipGetCmdName")]
extern "C" fn hipGetCmdName() -> *const c_char {
    hipApiName()
}

export!(
    /// They mark a stretch for a profiler. AMD's runtime does nothing for them either.
    #[alias(hipProfilerStop)]
    fn hipProfilerStart() -> Status {
        super::platform().map(drop)
    }

    /// A program that declares a texture or a surface calls this as it loads, whether or not it uses it.
    #[alias(__hipRegisterSurface)]
    fn __hipRegisterTexture() -> Status {
        Ok(())
    }
);
