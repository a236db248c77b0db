//! What rukh offers TensorFlow besides libraries.

use rukh_ffi::In;
use rukh_llvm::rocm::{DEVICE_LIBRARIES, LINKER, Missing};
use rukh_runtime::host;
use std::ffi::{c_char, c_int};

#[unsafe(no_mangle)]
extern "C" fn rukh_tf_to_kernel_main(count: c_int, arguments: In<In<c_char>>) -> c_int {
    rukh_kernelgen::main(
        &arguments.after_program_name(count),
        host::own_directory().unwrap_or_default().join(rukh_llvm::HELPER_NAME),
    )
    .into()
}

/// Without its tools, TensorFlow itself would say only that "JIT compilation failed".
///
/// The versions that lack this library do not look at `ROCM_PATH`.
pub fn name_missing_tools() {
    // SAFETY: with this flag nothing is loaded. A library that is found stays loaded, as TensorFlow's always does.
    let framework = unsafe { libc::dlopen(c"libtensorflow_cc.so.2".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let Some(rocm) = rukh_settings::path("ROCM_PATH").filter(|_| !framework.is_null()) else { return };
    for (path, missing) in [(DEVICE_LIBRARIES, Missing::DeviceLibraries), (LINKER, Missing::Linker)] {
        if !rocm.join(path).exists() {
            rukh_report::note(&format!("TensorFlow compiles some of its kernels as it runs, but rukh {missing}"));
        }
    }
}
