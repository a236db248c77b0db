//! HIP's header for one of CUDA's.

pub const RUNTIME: &str = "hip/hip_runtime.h";

/// HIP's header, and those that it stands for.
const HEADERS: &[(&str, &str)] = &[
    (RUNTIME, "cuda.h cuda_runtime.h device_launch_parameters.h device_functions.h device_atomic_functions.h"),
    (RUNTIME, "math_functions.h builtin_types.h vector_functions.h host_defines.h cuda_device_runtime_api.h"),
    (RUNTIME, "sm_20_atomic_functions.h sm_20_intrinsics.h sm_30_intrinsics.h sm_32_intrinsics.h sm_35_intrinsics.h"),
    (RUNTIME, "sm_60_atomic_functions.h device_types.h driver_functions.h texture_fetch_functions.h"),
    ("hip/hip_runtime_api.h", "cuda_runtime_api.h cuda_profiler_api.h cudaProfiler.h driver_types.h"),
    ("hip/hip_vector_types.h", "vector_types.h"),
    ("hip/hip_texture_types.h", "cuda_texture_types.h texture_types.h"),
    ("hip/channel_descriptor.h", "channel_descriptor.h"),
    ("hip/library_types.h", "library_types.h"),
    ("hip/hip_fp16.h", "cuda_fp16.h cuda_fp16.hpp"),
    ("hip/hip_bf16.h", "cuda_bf16.h"),
    ("hip/hip_fp8.h", "cuda_fp8.h"),
    ("hip/hip_complex.h", "cuComplex.h"),
    ("hip/hip_math_constants.h", "math_constants.h"),
    ("hip/hip_cooperative_groups.h", "cooperative_groups.h"),
    ("hip/hip_gl_interop.h", "cuda_gl_interop.h cudaGL.h"),
    ("hip/hiprtc.h", "nvrtc.h"),
    ("hipblas/hipblas.h", "cublas.h cublas_v2.h cublas_api.h"),
    ("hipblaslt/hipblaslt.h", "cublasLt.h"),
    ("hipfft/hipfft.h", "cufft.h"),
    ("hipfft/hipfftXt.h", "cufftXt.h"),
    ("hiprand/hiprand.h", "curand.h"),
    ("hiprand/hiprand_kernel.h", "curand_kernel.h curand_normal.h curand_uniform.h curand_philox4x32_x.h"),
    ("hiprand/hiprand_mtgp32_host.h", "curand_mtgp32_host.h"),
    ("hipsparse/hipsparse.h", "cusparse.h cusparse_v2.h"),
    ("hipsolver/hipsolver.h", "cusolverDn.h cusolverSp.h cusolverRf.h cusolver_common.h"),
    ("rccl/rccl.h", "nccl.h"),
    ("roctracer/roctx.h", "nvToolsExt.h nvtx3/nvToolsExt.h"),
];

/// The starts of the names of those that HIP has nothing for.
const WITHOUT: &str = "cuda/ cooperative_groups/ mma.h cuda_pipeline cuda_awbarrier cuda_occupancy.h cuda_egl cudaEGL \
                       cuda_d3d cudaD3D cudnn cufile.h cupti cutensor cutlass/ cute/ npp nvjpeg.h nvml.h nvJitLink.h";

pub fn hip_header(name: &str) -> Option<String> {
    let of_cub = name.strip_prefix("cub/").map(|rest| format!("hipcub/{}", rest.replace("cub.cuh", "hipcub.cuh")));
    if let Some(rest) = name.strip_prefix("thrust/system/cuda/") {
        return Some(format!("thrust/system/hip/{rest}"));
    }
    let listed = HEADERS.iter().find(|(_, cuda)| cuda.split(' ').any(|it| it == name));
    listed.map(|row| row.0.to_owned()).or_else(|| Some(of_cub?.replace(".cuh", ".hpp")))
}

pub fn has_none(name: &str) -> bool {
    WITHOUT.split(' ').any(|start| name.starts_with(start))
}

/// The library that a program must link if it includes this header of ROCm's.
pub fn library_of(header: &str) -> Option<&'static str> {
    const LIBRARIES: &str = "hipblas hipblaslt hipfft hiprand hipsparse hipsolver rccl rocblas rocfft rocrand \
        rocsparse rocsolver MIOpen";
    let stem = header.rsplit('/').next()?.strip_suffix(".h")?;
    LIBRARIES.split(' ').find(|library| library.eq_ignore_ascii_case(stem)).or((stem == "roctx").then_some("roctx64"))
}
