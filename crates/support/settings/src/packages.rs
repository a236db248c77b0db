//! The packages in which ROCm's libraries come.

/// The library's name without `lib` and `.so`, AMD's package, and Debian's. That has the soname's number at its end.
/// A library that is not here gives its name to both.
const PACKAGES: [(&str, &str, Option<&str>); 12] = [
    ("MIOpen", "miopen-hip", Some("libmiopen")),
    ("amd_comgr", "comgr", Some("libamd-comgr")),
    ("amd_smi", "amd-smi-lib", Some("libamd-smi")),
    ("amdhip64", "hip-runtime-amd", Some("libamdhip64-")),
    ("hiprtc", "hip-runtime-amd", Some("libhiprtc")),
    ("hsa-runtime64", "hsa-rocr", Some("libhsa-runtime64-")),
    ("rocm_smi64", "rocm-smi-lib", Some("librocm-smi64-")),
    ("rocprofiler-sdk", "rocprofiler-sdk", None),
    ("rocprofiler-sdk-roctx", "rocprofiler-sdk-roctx", None),
    ("rocprofiler64", "rocprofiler", None),
    ("roctracer64", "roctracer", None),
    ("roctx64", "roctracer", Some("libroctx64-")),
];

/// `stem` is a library's name without `lib` and `.so`.
pub fn how_to_install(stem: &str) -> String {
    match PACKAGES.into_iter().find(|row| row.0 == stem) {
        None => format!("install ROCm's package {stem}, or Debian's lib{stem}*"),
        Some((_, amds, Some(debians))) => format!("install ROCm's package {amds}, or Debian's {debians}*"),
        Some((_, amds, None)) => format!("install ROCm's package {amds}"),
    }
}
