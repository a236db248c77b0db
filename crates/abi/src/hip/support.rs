//! Small functions that hipcc's output and HIP's headers expect of the library.

use half::f16;
use std::ffi::{c_char, c_int};

/// Host code that uses `_Float16` calls these.
#[unsafe(export_name = "rukh_hip___gnu_h2f_ieee")]
extern "C" fn half_to_float(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32()
}

#[unsafe(export_name = "rukh_hip___gnu_f2h_ieee")]
extern "C" fn float_to_half(value: f32) -> u16 {
    f16::from_f32(value).to_bits()
}

#[repr(C)]
struct ChannelFormat([c_int; 5]);

/// Every texture that a program declares calls this as it is constructed, whether or not it is used.
#[unsafe(export_name = "rukh_hip_hipCreateChannelDesc")]
extern "C" fn hipCreateChannelDesc(x: c_int, y: c_int, z: c_int, w: c_int, kind: c_int) -> ChannelFormat {
    ChannelFormat([x, y, z, w, kind])
}

#[unsafe(export_name = "rukh_hip_hiprtcGetErrorString")]
extern "C" fn hiprtcGetErrorString(code: c_int) -> *const c_char {
    if code == 0 { c"HIPRTC_SUCCESS" } else { c"hiprtc is not supported by rukh yet" }.as_ptr()
}
