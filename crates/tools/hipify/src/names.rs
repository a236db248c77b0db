//! HIP's name for one of CUDA's. Rules make a spelling, and it counts only if HIP's headers have it.
//!
//! `names.txt` lists what they have; `../list-names` makes it.

use std::collections::HashMap;
use std::sync::LazyLock;

/// How a spelling must match one of HIP's.
#[derive(Clone, Copy)]
enum Match {
    Exact,
    /// Exactly, and it names a function: `cuDevice` and `cuArray` are common names of variables.
    Function,
    /// But for case, underscores and a final `_t`.
    Loose,
    /// HIP's library for it is not in the list.
    Unchecked,
}
use Match::*;

/// The start of CUDA's name, and what HIP has in its place. The first rule that gives a name wins.
const RULES: &[(&str, &str, Match)] = &[
    // The runtime.
    ("cudaDevAttr", "hipDeviceAttribute", Loose),
    ("cudaHostAlloc", "hipHostMalloc", Exact),
    ("cudaThread", "hipDevice", Function),
    ("cuda", "hip", Exact),
    ("cudaError", "hipError", Loose),
    ("make_cuda", "make_hip", Exact),
    ("make_cu", "make_hip", Exact),
    ("CUDART_", "HIP_", Exact),
    // The driver's functions. Where the runtime has a namesake with other arguments, HIP marks the driver's.
    ("cu", "hipDrv", Function),
    ("cuLink", "hiprtcLink", Function),
    ("cuLaunch", "hipModuleLaunch", Function),
    ("cuOccupancy", "hipModuleOccupancy", Function),
    ("cuMemcpy2D", "hipMemcpyParam2D", Function),
    ("cuMemHostAlloc", "hipHostMalloc", Function),
    ("cu", "hip", Function),
    ("cuMemAlloc", "hipMalloc", Function),
    ("cuMemFree", "hipFree", Function),
    ("cuMemHost", "hipHost", Function),
    ("cuCtx", "hipDevice", Function),
    // Its types and constants.
    ("CUDA_ERROR_", "hipError", Loose),
    ("CUDA_", "HIP_", Exact),
    ("CU_", "HIP_", Exact),
    ("CU_DEVICE_ATTRIBUTE_MAXIMUM_", "hipDeviceAttributeMax", Loose),
    ("CU_DEVICE_P2P_ATTRIBUTE_", "hipDevP2PAttr", Loose),
    ("CU_CTX_SCHED_", "hipDeviceSchedule", Loose),
    ("CU_CTX_", "hipDevice", Loose),
    ("CU_MEMHOSTALLOC_", "hipHostMalloc", Loose),
    ("CU_MEMHOSTREGISTER_", "hipHostRegister", Loose),
    ("CU_MEM_ALLOC_", "hipMemAllocation", Loose),
    ("CU_MEMPOOL_ATTR_REUSE_", "hipMemPoolReuse", Loose),
    ("CU_JIT_", "HIPRTC_JIT_", Exact),
    ("CUDA_ARRAY3D_", "hipArray", Loose),
    ("CUDA_", "hip", Loose),
    ("CU", "hip", Loose),
    // The libraries.
    ("nvrtc", "hiprtc", Exact),
    ("NVRTC_", "HIPRTC_", Exact),
    ("cublasLt", "hipblasLt", Unchecked),
    ("CUBLASLT_", "HIPBLASLT_", Unchecked),
    ("cublas", "hipblas", Exact),
    ("CUBLAS_", "HIPBLAS_", Exact),
    ("cufft", "hipfft", Exact),
    ("CUFFT_", "HIPFFT_", Exact),
    ("curand", "hiprand", Exact),
    ("CURAND_", "HIPRAND_", Exact),
    ("cusparse", "hipsparse", Unchecked),
    ("CUSPARSE_", "HIPSPARSE_", Unchecked),
    ("cusolver", "hipsolver", Unchecked),
    ("CUSOLVER_", "HIPSOLVER_", Unchecked),
];

/// Where HIP chose another word, or where the rules would give a namesake that differs.
const EXCEPTIONS: &[(&str, &str)] = &[
    ("cudaDeviceProp", "hipDeviceProp_t"),
    ("cudaDeviceAttr", "hipDeviceAttribute_t"),
    ("cudaError", "hipError_t"),
    ("cudaFuncCache", "hipFuncCache_t"),
    ("cudaLimit", "hipLimit_t"),
    ("cudaPointerAttributes", "hipPointerAttribute_t"),
    ("cudaDataType_t", "hipDataType"),
    ("cudaMallocHost", "hipHostMalloc"),
    ("cudaFreeHost", "hipHostFree"),
    ("cudaThreadExit", "hipDeviceReset"),
    ("cudaLaunch", "hipLaunchByPtr"),
    ("cudaDeviceBlockingSync", "hipDeviceScheduleBlockingSync"),
    ("cudaDevAttrGlobalMemoryBusWidth", "hipDeviceAttributeMemoryBusWidth"),
    ("cudaDevAttrPciDomainId", "hipDeviceAttributePciDomainID"),
    ("cudaDevAttrGpuOverlap", "hipDeviceAttributeAsyncEngineCount"),
    ("cudaDevAttrMaxSharedMemoryPerBlockOptin", "hipDeviceAttributeSharedMemPerBlockOptin"),
    ("cudaErrorMemoryAllocation", "hipErrorOutOfMemory"),
    ("cudaErrorInitializationError", "hipErrorNotInitialized"),
    ("cudaErrorCudartUnloading", "hipErrorDeinitialized"),
    ("cudaErrorDeviceAlreadyInUse", "hipErrorContextAlreadyInUse"),
    ("cudaErrorDeviceUninitialized", "hipErrorInvalidContext"),
    ("cudaErrorECCUncorrectable", "hipErrorECCNotCorrectable"),
    ("cudaErrorInvalidKernelImage", "hipErrorInvalidImage"),
    ("cudaErrorInvalidPtx", "hipErrorInvalidKernelFile"),
    ("cudaErrorInvalidResourceHandle", "hipErrorInvalidHandle"),
    ("cudaErrorNoKernelImageForDevice", "hipErrorNoBinaryForGpu"),
    ("cudaErrorSymbolNotFound", "hipErrorNotFound"),
    ("cuComplex", "hipComplex"),
    ("cuFloatComplex", "hipFloatComplex"),
    ("cuDoubleComplex", "hipDoubleComplex"),
    ("cuDeviceGetCount", "hipGetDeviceCount"),
    ("cuStreamCreate", "hipStreamCreateWithFlags"),
    ("cuEventCreate", "hipEventCreateWithFlags"),
    ("cuMemFreeHost", "hipHostFree"),
    ("CUDA_SUCCESS", "hipSuccess"),
    ("CUDA_MEMCPY2D", "hip_Memcpy2D"),
    ("CUDA_LAUNCH_PARAMS", "hipFunctionLaunchParams"),
    ("CUmemPool_attribute", "hipMemPoolAttr"),
    ("CUresult", "hipError_t"),
    ("CUcontext", "hipCtx_t"),
    ("CUstream_st", "ihipStream_t"),
    ("CUevent_st", "ihipEvent_t"),
    ("CUmemoryPool", "hipMemPool_t"),
    ("CUmem_advise", "hipMemoryAdvise"),
    ("CUsharedconfig", "hipSharedMemConfig"),
    ("CUtexObject", "hipTextureObject_t"),
    ("CUsurfObject", "hipSurfaceObject_t"),
    ("CUlinkState", "hiprtcLinkState"),
    ("CUjitInputType", "hiprtcJITInputType"),
    ("CU_DEVICE_CPU", "hipCpuDeviceId"),
    ("CU_DEVICE_INVALID", "hipInvalidDeviceId"),
    ("CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH", "hipDeviceAttributeMemoryBusWidth"),
    ("CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID", "hipDeviceAttributePciDomainID"),
    ("CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN", "hipDeviceAttributeSharedMemPerBlockOptin"),
    ("CU_DEVICE_ATTRIBUTE_GPU_OVERLAP", "hipDeviceAttributeAsyncEngineCount"),
    ("CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD", "hipDeviceAttributeIsMultiGpuBoard"),
    ("CU_MEMHOSTALLOC_DEVICEMAP", "hipHostMallocMapped"),
    ("CU_MEMHOSTREGISTER_DEVICEMAP", "hipHostRegisterMapped"),
    ("CU_STREAM_WAIT_VALUE_GEQ", "hipStreamWaitValueGte"),
    ("CUDA_ERROR_LAUNCH_FAILED", "hipErrorLaunchFailure"),
    ("CUDA_ERROR_INVALID_PTX", "hipErrorInvalidKernelFile"),
    ("CUDA_ERROR_ECC_UNCORRECTABLE", "hipErrorECCNotCorrectable"),
    ("CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE", "hipErrorSetOnActiveProcess"),
    ("CUDA_ARRAY3D_SURFACE_LDST", "hipArraySurfaceLoadStore"),
    ("nvrtcGetPTX", "hiprtcGetCode"),
    ("nvrtcGetPTXSize", "hiprtcGetCodeSize"),
    ("nvrtcGetCUBIN", "hiprtcGetCode"),
    ("nvrtcGetCUBINSize", "hiprtcGetCodeSize"),
    ("cublasStatus", "hipblasStatus_t"),
    ("cublasDataType_t", "hipDataType"),
    ("CUBLAS_GEMM_DFALT", "HIPBLAS_GEMM_DEFAULT"),
    ("CUBLAS_GEMM_DEFAULT_TENSOR_OP", "HIPBLAS_GEMM_DEFAULT"),
    ("CUFFT_INVERSE", "HIPFFT_BACKWARD"),
];

/// What is not in the list: the compiler's names, those of other libraries, and what hipBLAS gained after 6.0.
const OTHERS: &[(&str, &str)] = &[
    ("__CUDACC__", "__HIPCC__"),
    ("__CUDA_RUNTIME_H__", "HIP_INCLUDE_HIP_HIP_RUNTIME_API_H"),
    ("__CUDA_RUNTIME_API_H__", "HIP_INCLUDE_HIP_HIP_RUNTIME_API_H"),
    ("__DRIVER_TYPES_H__", "HIP_INCLUDE_HIP_DRIVER_TYPES_H"),
    ("CUDA_API_PER_THREAD_DEFAULT_STREAM", "HIP_API_PER_THREAD_DEFAULT_STREAM"),
    ("CUDART_CB", ""),
    ("CUDA_CB", ""),
    ("CUDARTAPI", ""),
    ("__grid_constant__", ""),
    ("__trap", "__builtin_trap"),
    ("cublasSetMathMode", "hipblasSetMathMode"),
    ("cublasGetMathMode", "hipblasGetMathMode"),
    ("cublasMath_t", "hipblasMath_t"),
    ("CUBLAS_DEFAULT_MATH", "HIPBLAS_DEFAULT_MATH"),
    ("CUBLAS_TENSOR_OP_MATH", "HIPBLAS_TENSOR_OP_MATH"),
    ("CUBLAS_TF32_TENSOR_OP_MATH", "HIPBLAS_TF32_TENSOR_OP_MATH"),
    ("__nv_bfloat16", "__hip_bfloat16"),
    ("__nv_bfloat162", "__hip_bfloat162"),
    ("nv_bfloat16", "__hip_bfloat16"),
    ("nv_bfloat162", "__hip_bfloat162"),
    ("nvtxRangePush", "roctxRangePush"),
    ("nvtxRangePushA", "roctxRangePushA"),
    ("nvtxRangePop", "roctxRangePop"),
    ("nvtxRangeStartA", "roctxRangeStartA"),
    ("nvtxRangeEnd", "roctxRangeStop"),
    ("nvtxMark", "roctxMark"),
    ("nvtxMarkA", "roctxMarkA"),
];

/// CUDA's own functions for integers of one type. A program may well define these itself.
pub fn typed_extreme(name: &str) -> Option<String> {
    let (prefix, function) = name.split_at_checked(name.len().checked_sub(3)?)?;
    let types = [("u", "unsigned"), ("ll", "long long"), ("ull", "unsigned long long")];
    listed(&types, prefix).filter(|_| ["min", "max"].contains(&function)).map(|ty| format!("std::{function}<{ty}>"))
}

struct Known {
    /// Each with whether it is a function's.
    exact: HashMap<&'static str, bool>,
    /// Those that are not, by their loose forms.
    loose: HashMap<String, &'static str>,
}

static KNOWN: LazyLock<Known> = LazyLock::new(|| {
    let names = include_str!("names.txt").lines().map(|line| (line.trim_end_matches("()"), line.ends_with(')')));
    // A handle comes after its structure in the list, and so takes its place here.
    let is_tag = |name: &str| name.ends_with("_st") || name.ends_with("_enum");
    let loose = names
        .clone()
        .filter(|&(name, is_function)| !is_function && !is_tag(name))
        .map(|(name, _)| (loose_form(name), name));
    Known { exact: names.collect(), loose: loose.collect() }
});

fn loose_form(name: &str) -> String {
    name.strip_suffix("_t").unwrap_or(name).replace('_', "").to_ascii_lowercase()
}

fn listed(table: &[(&str, &'static str)], name: &str) -> Option<String> {
    table.iter().find(|row| row.0 == name).map(|row| row.1.to_owned())
}

pub fn hip_name(name: &str) -> Option<String> {
    // CUDA's headers hide these suffixes behind macros and typedefs, and HIP has the latest form under the plain name.
    let unversioned = ["_v1", "_v2", "_v3", "_enum"].iter().find_map(|suffix| name.strip_suffix(suffix));
    let is_hidden = name.starts_with("cublas") || !name.starts_with("cuda");
    let by_rule = |name: &str| listed(EXCEPTIONS, name).or_else(|| RULES.iter().find_map(|rule| apply(rule, name)));
    let (first, second) = if is_hidden { (unversioned, Some(name)) } else { (Some(name), unversioned) };
    listed(OTHERS, name).or_else(|| first.into_iter().chain(second).find_map(by_rule))
}

fn apply(&(from, to, how): &(&str, &str, Match), name: &str) -> Option<String> {
    let rest = name.strip_prefix(from)?;
    let spelling = [to, rest].concat();
    match how {
        // The libraries' names belong to their own rules, and `CUTEX` or `cube` to the user.
        Function if from == "cu" && !rest.starts_with(char::is_uppercase) => None,
        Loose if from == "CU" && !rest.starts_with(|c: char| c.is_lowercase() || c == '_') => None,
        // A single word, as in `CUDA_ERROR` or `CUDA_DEVICE`, is the user's.
        Loose if from == "CUDA_" && !rest.contains('_') => None,
        Exact => KNOWN.exact.contains_key(&*spelling).then_some(spelling),
        Function => (KNOWN.exact.get(&*spelling) == Some(&true)).then_some(spelling),
        Loose => KNOWN.loose.get(&loose_form(&spelling)).map(|&name| name.to_owned()),
        Unchecked => Some(spelling),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_exception_names_something_in_hips_headers() {
        let is_known = |name: &&str| KNOWN.exact.contains_key(name) || name.starts_with("ihip");
        assert_eq!(EXCEPTIONS.iter().map(|row| row.1).find(|name| !is_known(name)), None);
    }

    #[test]
    fn rules_follow_the_kind_of_name() {
        for (cuda, hip) in [
            ("cudaMemcpyHostToDevice", "hipMemcpyHostToDevice"),
            ("cudaDevAttrMultiProcessorCount", "hipDeviceAttributeMultiprocessorCount"),
            ("cudaHostAllocMapped", "hipHostMallocMapped"),
            ("cudaThreadSynchronize", "hipDeviceSynchronize"),
            ("cuMemAlloc_v2", "hipMalloc"),
            ("cuLaunchKernel", "hipModuleLaunchKernel"),
            ("cuMemcpy3D", "hipDrvMemcpy3D"),
            ("CUDA_MEMCPY3D", "HIP_MEMCPY3D"),
            ("CUarray", "hipArray_t"),
            ("CUdeviceptr", "hipDeviceptr_t"),
            ("CUDA_ERROR_OUT_OF_MEMORY", "hipErrorOutOfMemory"),
            ("CU_STREAM_NON_BLOCKING", "hipStreamNonBlocking"),
            ("cublasSgemm_v2", "hipblasSgemm"),
            ("CUFFT_C2C", "HIPFFT_C2C"),
            ("curand_uniform", "hiprand_uniform"),
            ("make_cuDoubleComplex", "make_hipDoubleComplex"),
        ] {
            assert_eq!(hip_name(cuda).as_deref(), Some(hip));
        }
        for own in ["cuDevice", "cuArray", "cuStream", "cudaStream", "cudaStatus", "CUDA_ERROR", "CUDA_CHECK", "cube"] {
            assert_eq!(hip_name(own), None, "{own}");
        }
    }
}
