//! `rukh hipify`, as text in and text out. `sources` builds and runs what it makes.

use crate::support::{Ran, finish, rukh};
use crate::{assert_fails, assert_has, put};
use std::fs::read_to_string;
use std::path::Path;
use tempfile::tempdir;

const HEADER: &str = "#include <hip/hip_runtime.h>\n";

fn hipify(directory: &Path, arguments: &[&str]) -> Ran {
    finish(rukh().arg("hipify").args(arguments).current_dir(directory))
}

fn convert(source: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let directory = tempdir().unwrap();
    put(directory.path(), "in.cpp", source);
    hipify(directory.path(), &[flags, &["in.cpp"]].concat())
}

#[test]
fn names_of_the_runtime_the_driver_and_the_libraries_are_converted() {
    for (cuda, hip) in [
        ("#include <cublas_v2.h>", "#include <hipblas/hipblas.h>"),
        ("cudaMemcpy(a, b, 1'000, cudaMemcpyDefault);", "hipMemcpy(a, b, 1'000, hipMemcpyDefault);"),
        ("n = umin(a, b.umin(1));", "n = std::min<unsigned>(a, b.umin(1));"),
        ("CUresult r = cuMemcpyHtoD(a, b, 4);", "hipError_t r = hipMemcpyHtoD(a, b, 4);"),
        ("cuModuleGetFunction(&f, m, \"cudaFree\");", "hipModuleGetFunction(&f, m, \"cudaFree\");"),
        ("#define FREE(p) \\\n  cudaFree(p)", "#define FREE(p) \\\n  hipFree(p)"),
        ("// old Mac\rcudaFree(p);", "// old Mac\rhipFree(p);"),
        ("char c = '\"'; cudaFree(p); // cudaFree", "char c = '\"'; hipFree(p); // cudaFree"),
        ("cudaFuncSetCacheConfig(k<1, 2>, c);", "hipFuncSetCacheConfig(reinterpret_cast<const void *>(k<1, 2>), c);"),
    ] {
        let ran = convert(cuda, &[]);
        assert_eq!((ran.output, ran.errors), (HEADER.to_owned() + hip, String::new()));
    }
}

#[test]
fn strings_comments_and_the_users_own_names_stay() {
    let source = "/* cudaMalloc\n cudaFree */ // cudaFree \\\n cudaFree\n\
                  const char *a = \"cudaFree \\\" cudaFree\", *b = R\"x(cudaFree )\" cudaFree)x\";\n\
                  int cudaFreed, my_cudaFree, cuDevice; void cudaCheck(int); int x = cudaCheck(cudaFreed);\n\
                  unsigned umax(int, int); int y = umax(1, 2);\n";
    let ran = convert(source, &[]);
    assert_eq!((&*ran.output, &*ran.errors), (source, ""));
}

#[test]
fn marks_ends_of_lines_and_other_encodings_stay() {
    let directory = tempdir().unwrap();
    put(directory.path(), "in.cu", b"\xef\xbb\xbf// caf\xe9\r\ncudaFree(p);\r\n");
    hipify(directory.path(), &["in.cu", "-o=out.cpp"]);
    let expected = b"\xef\xbb\xbf#include <hip/hip_runtime.h>\r\n// caf\xe9\r\nhipFree(p);\r\n";
    assert_eq!(std::fs::read(directory.path().join("out.cpp")).unwrap(), expected);
}

#[test]
fn launches_become_calls_on_request() {
    let ran = convert("a::k<T, 2><<<f(1, 2), 3>>>(x); k<<<1, 2, 0, s>>>();", &["-hip-kernel-execution-syntax"]);
    let expected =
        "hipLaunchKernelGGL(HIP_KERNEL_NAME(a::k<T, 2>), f(1, 2), 3, 0, 0, x); hipLaunchKernelGGL(k, 1, 2, 0, s);";
    assert_eq!(ran.output, HEADER.to_owned() + expected);
}

#[test]
fn what_has_no_equivalent_gets_a_warning_with_its_line() {
    let source =
        "#include <mma.h>\n/*\n*/ cudaGraphicsEGLRegisterImage(a);\nasm(\"mov.u32 %0, %laneid;\" : \"=r\"(x));\n";
    let ran = convert(source, &[]);
    let parts = ["in.cpp:1: the header mma.h", "in.cpp:3: cudaGraphicsEGLRegisterImage has no", "in.cpp:4: inline PTX"];
    assert_has(&ran.errors, &parts);
    assert_eq!((ran.status, &*ran.output, &*convert(source, &["-quiet-warnings"]).errors), (0, source, ""));
}

#[test]
fn tests_of_cudas_version_choose_recent_code() {
    let ran = convert("#if defined(CUDART_VERSION) && CUDART_VERSION >= 4000\n#endif", &[]);
    assert_eq!(ran.output, format!("{HEADER}#if defined(HIP_VERSION) && 11000 >= 4000\n#endif"));
    assert_has(&ran.errors, &["in.cpp:1: CUDART_VERSION has no HIP equivalent"]);
}

#[test]
fn a_tree_is_converted_in_place_and_its_originals_are_kept() {
    let directory = tempdir().unwrap();
    let [converted, other] = ["src/deep/a.cuh", "src/notes.txt"].map(|it| put(directory.path(), it, "cudaFree(p);"));
    assert_has(&hipify(directory.path(), &["-examine", "src"]).errors, &["1  cudaFree  hipFree"]);
    for _ in 0..2 {
        assert_eq!(hipify(directory.path(), &["-inplace", "src"]).status, 0);
        let texts = [&converted, &converted.with_extension("cuh.prehip"), &other].map(|it| read_to_string(it).unwrap());
        assert_eq!(texts, [&format!("{HEADER}hipFree(p);"), "cudaFree(p);", "cudaFree(p);"]);
    }
}

#[test]
fn what_is_no_source_is_refused() {
    assert_fails(&convert(b"\xff\xfea\0", &[]), 2, "UTF-16");
    assert_fails(&convert(b"\x7fELF\0", &[]), 2, "is not text");
    assert_fails(&hipify(Path::new("/"), &["no-such.cu"]), 2, "cannot read");
    assert_fails(&hipify(tempdir().unwrap().path(), &["."]), 2, "needs -inplace");
}

#[test]
fn any_jumble_of_tokens_keeps_its_lines() {
    const PIECES: &str = "<<<|>>>|<|>|(|)|[|]|{|}|,|;|::|\"|'|\\|\n| |/*|*/|//|#|include|define|R\"(|k|1e|cudaFree|cub|cuda|\
                          cudaLaunchKernel|cudaFuncGetAttributes|__shfl_sync|__any_sync|__syncwarp|__CUDA_ARCH__|asm|é";
    let pieces = Vec::from_iter(PIECES.split('|'));
    let mut random = fastrand::Rng::with_seed(9);
    for round in 0..20_000 {
        let source: String = (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let options = rukh_hipify::Options { launches_as_calls: round % 2 == 0, ..Default::default() };
        let text = std::panic::catch_unwind(|| rukh_hipify::convert(source.as_bytes(), &options).text);
        let lines = text.ok().map(|text| text.split(|&byte| byte == b'\n').count());
        assert_eq!(lines, Some(source.split('\n').count()), "{source:?}");
    }
}
