//! The libraries and programs that rukh stands in for. Each row becomes a shim, and `--system` takes its `name`.

pub struct Library {
    /// Rows that share a name come and go together.
    pub name: &'static str,
    pub soname: &'static str,
    /// Other names of the same file.
    pub aliases: &'static [&'static str],
    /// A function goes to the first export of `librukh.so` that is its name after one of these.
    pub prefixes: &'static [&'static str],
    /// A function that has no export goes to this one, after the last prefix, with its name as the argument.
    pub missing: &'static str,
    /// Files in the `symbols` folder of `librukh`. `list.rs` describes them.
    pub symbols: &'static [&'static str],
    /// The sonames that AMD's library brings in, and whose functions clients therefore call without linking them. Plain
    /// `libamdhip64.so` suits every release, since it follows the soname that the client has loaded.
    pub needs: &'static [&'static str],
    /// The list ends with this version.
    pub last_version: Option<&'static str>,
    /// It is loaded only where the loader finds no library of that name.
    pub is_fallback: bool,
    /// It belongs to the devices, so AMD's runs only with `--system`, and not whenever a process needs it.
    pub is_exclusive: bool,
}

/// An executable on the `PATH` of `rukh run`.
pub struct Program {
    pub name: &'static str,
    /// An export of `librukh.so`, with the arguments and the result of C's `main`.
    pub main: &'static str,
}

const LIBRARY: Library = Library {
    name: "",
    soname: "",
    aliases: &[],
    prefixes: &[],
    missing: "missing",
    symbols: &[],
    needs: &["libamdhip64.so"],
    last_version: None,
    is_fallback: false,
    is_exclusive: false,
};

const OF_DEVICES: Library = Library { needs: &[], is_exclusive: true, ..LIBRARY };

const fn hip(soname: &'static str, prefixes: &'static [&'static str], last_version: Option<&'static str>) -> Library {
    Library { name: "amdhip64", soname, prefixes, symbols: &["hip.txt"], last_version, ..OF_DEVICES }
}

/// A number in a prefix is that of the last soname of rocBLAS which had the function in that form.
const fn rocblas(soname: &'static str, prefixes: &'static [&'static str]) -> Library {
    Library { name: "rocblas", soname, prefixes, symbols: &["rocblas.txt"], ..LIBRARY }
}

const fn hipblas(soname: &'static str, prefixes: &'static [&'static str], needs: &'static [&'static str]) -> Library {
    let missing = "hipblas_missing";
    Library { name: "hipblas", soname, prefixes, missing, symbols: &["hipblas.txt"], needs, ..LIBRARY }
}

const OLD_HIPBLAS: &[&str] = &["rukh_blas3_", "rukh_blas4_", "rukh_solver_", "rukh_blas_"];

pub const HSA: Library = Library {
    name: "hsa-runtime64",
    soname: "libhsa-runtime64.so.1",
    aliases: &["libhsa-runtime64.so"],
    prefixes: &["rukh_hsa_"],
    symbols: &["hsa.txt"],
    ..OF_DEVICES
};

/// Its `symbols` go by its name. So do its `prefixes`, unless it is `in` a crate that serves several libraries.
macro_rules! library {
    ($name:literal, $soname:literal, $($alias:literal),*) => {
        Library {
            name: $name,
            soname: $soname,
            aliases: &[$($alias),*],
            prefixes: &[concat!("rukh_", $name, "_")],
            symbols: &[concat!($name, ".txt")],
            ..LIBRARY
        }
    };
    ($name:literal in $face:literal, $soname:literal, $($alias:literal),*) => {
        Library {
            prefixes: &[concat!("rukh_", $face, "_")],
            missing: concat!($name, "_missing"),
            ..library!($name, $soname, $($alias),*)
        }
    };
}

const fn fallback(library: Library) -> Library {
    Library { is_fallback: true, ..library }
}

/// A library that programs only get to link. Its calls go to `missing`, in the crate `absent`.
macro_rules! absent {
    ($name:literal, $missing:literal, $soname:literal $(, $alias:literal)*) => {
        Library {
            missing: $missing,
            needs: &[],
            is_fallback: true,
            ..library!($name in "absent", $soname, $($alias),*)
        }
    };
}

pub const LIBRARIES: &[Library] = &[
    Library {
        aliases: &["libhip_hcc.so", "libhip_hcc.so.3"],
        ..hip("libamdhip64.so.3", &["rukh_hip3_", "rukh_hip_"], Some("hip_4.2"))
    },
    hip("libamdhip64.so.4", &["rukh_hip4_", "rukh_hip_"], Some("hip_4.5")),
    hip("libamdhip64.so.5", &["rukh_hip5_", "rukh_hip_"], Some("hip_5.6")),
    hip("libamdhip64.so.6", &["rukh_hip6_", "rukh_hip_"], Some("hip_6.5")),
    hip("libamdhip64.so.7", &["rukh_hip7_", "rukh_hip_"], None),
    hip("libamdhip64.so", &["rukh_hip_"], None),
    HSA,
    // ROCm 7.0 went back to the number 1.
    Library {
        aliases: &[
            "librocm_smi64.so",
            "librocm_smi64.so.1",
            "librocm_smi64.so.4",
            "librocm_smi64.so.5",
            "librocm_smi64.so.6",
        ],
        prefixes: &["rukh_smi_"],
        needs: &[],
        is_exclusive: true,
        ..library!("rocm_smi64", "librocm_smi64.so.7",)
    },
    Library { is_exclusive: true, ..library!("rccl", "librccl.so.1", "librccl.so") },
    Library {
        name: "MIOpen",
        soname: "libMIOpen.so.1",
        aliases: &["libMIOpen.so"],
        prefixes: &["rukh_miopen_"],
        symbols: &["miopen.txt"],
        ..LIBRARY
    },
    rocblas("librocblas.so.0", &["rukh_blas0_", "rukh_blas3_", "rukh_blas4_", "rukh_blas_"]),
    rocblas("librocblas.so.3", &["rukh_blas3_", "rukh_blas4_", "rukh_blas_"]),
    Library { aliases: &["librocblas.so"], ..rocblas("librocblas.so.4", &["rukh_blas4_", "rukh_blas_"]) },
    rocblas("librocblas.so.5", &["rukh_blas_"]),
    hipblas("libhipblas.so.0", OLD_HIPBLAS, &["librocblas.so.0", "librocsolver.so.0"]),
    hipblas("libhipblas.so.1", OLD_HIPBLAS, &["librocblas.so.3", "librocsolver.so.0"]),
    Library {
        aliases: &["libhipblas.so"],
        ..hipblas(
            "libhipblas.so.2",
            &["rukh_blas4_", "rukh_solver_", "rukh_blas_"],
            &["librocblas.so.4", "librocsolver.so.0"],
        )
    },
    hipblas("libhipblas.so.3", &["rukh_solver_", "rukh_blas_"], &["librocblas.so.5", "librocsolver.so.0"]),
    Library {
        symbols: &["hipblaslt.txt", "hipblaslt-0.txt"],
        ..library!("hipblaslt", "libhipblaslt.so.0", "libhipblaslt.so")
    },
    Library {
        symbols: &["hipblaslt.txt", "hipblaslt-1.txt"],
        needs: &["libamdhip64.so.7"],
        ..library!("hipblaslt", "libhipblaslt.so.1",)
    },
    Library {
        needs: &["librocsolver.so.0", "libamdhip64.so"],
        ..library!("hipsolver" in "solver", "libhipsolver.so.0", "libhipsolver.so")
    },
    Library {
        needs: &["librocsolver.so.0", "librocblas.so.5", "libamdhip64.so.7"],
        ..library!("hipsolver" in "solver", "libhipsolver.so.1",)
    },
    library!("rocsolver" in "solver", "librocsolver.so.0", "librocsolver.so"),
    library!("hipfft", "libhipfft.so.0", "libhipfft.so"),
    // In ROCm 3, hipFFT's functions were in rocFFT.
    Library {
        prefixes: &["rukh_hipfft_", "rukh_absent_"],
        symbols: &["hipfft.txt", "rocfft.txt"],
        ..absent!("rocfft", "rocfft_missing", "librocfft.so")
    },
    absent!("rocfft", "rocfft_missing", "librocfft.so.0"),
    absent!("hiprand", "hiprand_missing", "libhiprand.so.1", "libhiprand.so"),
    absent!("rocrand", "rocrand_missing", "librocrand.so.1", "librocrand.so"),
    absent!(
        "hipsparse",
        "hipsparse_missing",
        "libhipsparse.so.0",
        "libhipsparse.so",
        "libhipsparse.so.1",
        "libhipsparse.so.4"
    ),
    absent!("rocsparse", "rocsparse_missing", "librocsparse.so.0", "librocsparse.so", "librocsparse.so.1"),
    absent!("hipsparselt", "hipsparselt_missing", "libhipsparselt.so.0", "libhipsparselt.so"),
    absent!("roctracer", "roctracer_missing", "libroctracer64.so.4", "libroctracer64.so", "libroctracer64.so.1"),
    absent!("roctx", "roctx_missing", "libroctx64.so.4", "libroctx64.so", "libroctx64.so.1"),
    absent!("rocprofiler1", "rocprofiler1_missing", "librocprofiler64.so.1", "librocprofiler64.so"),
    absent!(
        "rocprofiler2",
        "rocprofiler2_missing",
        "librocprofiler64.so.2",
        "librocprofiler64v2.so",
        "librocprofiler64v2.so.2"
    ),
    absent!(
        "rocprofiler-sdk",
        "rocprofiler_sdk_missing",
        "librocprofiler-sdk.so.1",
        "librocprofiler-sdk.so",
        "librocprofiler-sdk.so.0"
    ),
    absent!(
        "rocprofiler-sdk-roctx",
        "sdk_roctx_missing",
        "librocprofiler-sdk-roctx.so.1",
        "librocprofiler-sdk-roctx.so",
        "librocprofiler-sdk-roctx.so.0"
    ),
    absent!(
        "rocprofiler-register",
        "rocprofiler_register_missing",
        "librocprofiler-register.so.0",
        "librocprofiler-register.so"
    ),
    absent!("rocm-core", "rocm_core_missing", "librocm-core.so.1", "librocm-core.so"),
    // Its functions look for ROCm's in more places than the loader does.
    fallback(Library {
        prefixes: &["rukh_hip_"],
        ..library!("hiprtc", "libhiprtc.so.7", "libhiprtc.so", "libhiprtc.so.5", "libhiprtc.so.6")
    }),
];

pub const PROGRAMS: &[Program] = &[
    Program { name: "MIOpenDriver", main: "rukh_miopendriver_main" },
    Program { name: "tf_to_kernel", main: "rukh_tf_to_kernel_main" },
];
