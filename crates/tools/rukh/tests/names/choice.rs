//! Which library runs. Small libraries stand in for AMD's, and each of their functions returns 42.

use crate::exports::functions;
use crate::support::{Ran, finish, libraries, rukh};
use rukh_testkit::check_tool;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const BLAS: &str = "librocblas.so.4";
const SOLVER: &str = "librocsolver.so.0";
const PRIVATE: &str = "_Z24rocblas_internal_privatev";
/// Prints whose rocBLAS it has. rukh's refuses the handle.
const REPORT: &str = r#"int puts(const char*), rocblas_destroy_handle(void*);
    int main(void) { return puts(rocblas_destroy_handle(0) == 42 ? "AMD" : "rukh") < 0; }"#;

/// A folder with a rocBLAS, and a rocSOLVER that imports a private function of it.
struct Machine {
    folder: TempDir,
    /// As many functions of rocSOLVER as a binding imports. rukh has not built the first.
    functions: Vec<String>,
}

/// C text that imports these functions, and calls none.
fn importing(names: &[impl AsRef<str>]) -> String {
    let import = |name: &str| format!("int {name}(); void* uses_{name} = {name};\n");
    names.iter().map(|name| import(name.as_ref())).collect()
}

fn defining(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| format!("int {}() {{ return 42; }}\n", name.as_ref())).collect()
}

impl Machine {
    fn new() -> Self {
        let mut all = functions(&libraries().join(SOLVER));
        all.sort_by_key(|function| function.is_built);
        let functions = all.into_iter().map(|function| function.name).take(40).collect();
        let machine = Self { folder: tempfile::tempdir().unwrap(), functions };
        machine.library(BLAS, &defining(&[PRIVATE, "rocblas_destroy_handle"]), &[]);
        machine.library(SOLVER, &(defining(&machine.functions) + &importing(&[PRIVATE])), &[BLAS]);
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn compile(&self, name: &str, text: &str, needs: &[&str], flags: &[&str]) -> PathBuf {
        let mut cc = Command::new("cc");
        cc.current_dir(&self.folder).args(["-w", "-xc", "-", "-L.", "-o", name]).args(flags);
        cc.arg("-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN,-rpath-link,.");
        check_tool(cc.args(needs.iter().map(|library| format!("-l:{library}"))), text.as_bytes());
        self.path(name)
    }

    fn library(&self, soname: &str, text: &str, needs: &[&str]) -> PathBuf {
        self.compile(soname, text, needs, &["-shared", "-fPIC", &format!("-Wl,-soname,{soname}")])
    }

    /// It reports whose rocBLAS it has.
    fn program(&self, imports: &[impl AsRef<str>], needs: &[&str]) -> PathBuf {
        self.compile("program", &(importing(imports) + REPORT), needs, &[])
    }

    /// The same as a library, with more text.
    fn plugin(&self, name: &str, text: &str) -> PathBuf {
        self.library(name, &format!("{text}{REPORT}"), &[BLAS, SOLVER])
    }

    fn remove(&self, name: &str) {
        std::fs::remove_file(self.path(name)).unwrap();
    }
}

fn run(program: &Path) -> Ran {
    finish(rukh().arg("run").arg(program))
}

/// Python opens the libraries in turn, and calls `main` of the last.
fn open(libraries: &[&Path]) -> Ran {
    let script = "import ctypes, sys; sys.exit([ctypes.CDLL(path) for path in sys.argv[1:]][-1].main())";
    finish(rukh().args(["run", "python3", "-c", script]).args(libraries))
}

#[track_caller]
fn expect(ran: Ran, whose: &str, note: &str) {
    let has_note = if note.is_empty() { !ran.errors.contains("note") } else { ran.errors.contains(note) };
    assert!(ran.output.trim() == whose && has_note, "{ran:?}");
}

const NOTHING: &[&str] = &[];

#[test]
fn rukhs_runs_where_it_has_all_that_is_imported() {
    expect(run(&Machine::new().program(NOTHING, &[BLAS, SOLVER])), "rukh", "");
}

#[test]
fn a_private_function_brings_amds() {
    let machine = Machine::new();
    let why = format!("AMD's librocblas runs on the software GPU, since program imports {PRIVATE}");
    expect(run(&machine.program(&[PRIVATE], &[BLAS])), "AMD", &why);

    // The loader has not come to this library when it searches for rocBLAS.
    machine.library("libdeep.so", &importing(&[PRIVATE]), &[BLAS]);
    machine.library("libbetween.so", "", &["libdeep.so"]);
    expect(run(&machine.program(NOTHING, &[BLAS, "libbetween.so"])), "AMD", "libdeep.so imports");
}

#[test]
fn a_function_that_another_library_supplies_is_not_private() {
    let machine = Machine::new();
    machine.library("libother.so", &defining(&[PRIVATE]), &[]);
    expect(run(&machine.program(&[PRIVATE], &[BLAS, "libother.so"])), "rukh", "");
}

#[test]
fn a_function_that_rukh_lacks_brings_amds_with_its_dependencies_but_not_for_a_binding() {
    let machine = Machine::new();
    let few = &machine.functions[..1];
    expect(run(&machine.program(few, &[BLAS, SOLVER])), "AMD", "AMD's librocsolver runs");
    expect(open(&[&machine.plugin("few.so", &importing(few))]), "AMD", "since few.so imports");
    expect(run(&machine.program(&machine.functions, &[BLAS, SOLVER])), "rukh", "");
}

#[test]
fn the_modules_of_a_python_package_are_one_binding() {
    let machine = Machine::new();
    let module = machine.plugin("few.so", &(importing(&machine.functions[..1]) + &defining(&["PyInit_few"])));
    expect(open(&[&module]), "AMD", "since few.so imports");
    machine.plugin("many.so", &importing(&machine.functions));
    expect(open(&[&module]), "rukh", "");
}

#[test]
fn rukhs_stays_where_amds_cannot_run() {
    let machine = Machine::new();
    let plugin = machine.plugin("few.so", &importing(&machine.functions[..1]));
    let remedy = "which is loaded already; use `--system rocblas`";
    expect(open(&[Path::new(BLAS), &plugin]), "rukh", remedy);

    machine.library("libgone.so", "", &[]);
    machine.library(SOLVER, &defining(&machine.functions), &["libgone.so"]);
    machine.remove("libgone.so");
    expect(open(&[&plugin]), "rukh", "needs libgone.so, which is not installed");
    machine.remove(SOLVER);
    expect(open(&[&plugin]), "rukh", "");
}

#[test]
fn the_flag_brings_the_whole_set() {
    let machine = Machine::new();
    let text = format!("int {0}(); int main(void) {{ return {0}(); }}", machine.functions[0]);
    let program = machine.compile("call", &(importing(&machine.functions[1..]) + &text), &[SOLVER, BLAS], &[]);
    for library in ["rocblas", "rocsolver"] {
        assert_eq!(finish(rukh().args(["run", "--system", library]).arg(&program)).status, 42);
    }
    assert!(run(&program).errors.contains("is not supported: `rukh run --system rocsolver` runs AMD's"));
}

#[test]
fn a_client_that_cannot_load_is_told_what_to_install() {
    let machine = Machine::new();
    machine.library("librocalution.so.1", "", &[]);
    let unloadable = machine.library("unloadable.so", "", &["librocalution.so.1"]);
    let unbound = machine.library("unbound.so", &importing(&[PRIVATE]), &[BLAS]);
    ["librocalution.so.1", BLAS].into_iter().for_each(|name| machine.remove(name));
    expect(open(&[&unloadable]), "", "finds no librocalution.so.1; install ROCm's package rocalution");
    expect(open(&[&unbound]), "", &format!("{PRIVATE}, which rukh lacks; install ROCm's package rocblas"));
}

#[test]
fn doctor_foresees_all_that() {
    let machine = Machine::new();
    let ask = |program: &Path| {
        let ran = finish(rukh().args(["doctor", "--json", "--rocm", "10.1", "--gpu", "gfx90a"]).arg(program));
        let report: serde_json::Value = serde_json::from_str(&ran.output).unwrap();
        assert_eq!(report["ok"], true, "{report}");
        report["on_rukh"].clone()
    };
    let others = ["librocfft.so.0", "libamdhip64.so.7", "librocalution.so.1"];
    others.iter().for_each(|name| _ = machine.library(name, "", &[]));
    let well = machine.program(&[PRIVATE], &[BLAS, others[0], others[1]]);
    let unloadable = machine.library("unloadable.so", &importing(&[PRIVATE]), &[BLAS, others[2]]);
    others.into_iter().for_each(|name| machine.remove(name));
    assert_eq!(ask(&well), json!({"ok": true, "obstacles": [], "amds": [BLAS], "names_only": [others[0]]}));

    machine.remove(BLAS);
    let obstacles = ask(&unloadable)["obstacles"].to_string();
    assert!(obstacles.contains("there is no librocalution.so.1") && obstacles.contains(PRIVATE), "{obstacles}");
}

#[test]
fn a_wheels_renamed_copies_are_treated_like_any_other() {
    const HIP: &str = "libamdhip64-1a2b3c4d.so.7.0.1";
    const RENAMED: &str = "librocblas-89abcdef.so.4.4";
    let machine = Machine::new();
    std::fs::write(machine.path("versions"), "hip_4.2 { hip*; };").unwrap();
    let flags = ["-shared", &format!("-Wl,-soname,{HIP},--version-script,versions")];
    machine.compile(HIP, &defining(&["hipRuntimeGetVersion"]), &[], &flags);
    let text = r#"int printf(const char*, ...), hipRuntimeGetVersion(int*), version;
        int main(void) { return hipRuntimeGetVersion(&version), printf("%d", version / 10000000) < 0; }"#;
    let client = machine.library("client.so", text, &[HIP]);
    expect(open(&[&client]), "7", "");
    expect(open(&[Path::new("libamdhip64.so.7"), &client]), "7", "");
    expect(open(&[&machine.path(HIP), &client]), "7", "");
    // Scripts often set that variable anew.
    let program = machine.compile("version", text, &[HIP], &[]);
    expect(finish(rukh().args(["run", "env", "LD_LIBRARY_PATH="]).arg(program)), "7", "");

    machine.library(RENAMED, &defining(&[PRIVATE, "rocblas_destroy_handle"]), &[]);
    expect(run(&machine.program(NOTHING, &[RENAMED])), "rukh", "");
    expect(run(&machine.program(&[PRIVATE], &[RENAMED])), "AMD", "AMD's librocblas runs");
}

/// Triton looks for HIP among the loaded libraries, and opens its file.
#[test]
fn the_path_that_the_loader_reports_exists() {
    let text = r#"#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <link.h>
        #include <unistd.h>
        int main(void) { return access(((struct link_map*)dlopen("libamdhip64.so", RTLD_NOW))->l_name, R_OK); }"#;
    assert_eq!(run(&Machine::new().compile("opener", text, &[], &[])).status, 0);
}

#[test]
fn a_library_that_is_only_linked_names_its_package_unless_amds_is_there() {
    let machine = Machine::new();
    let call = |library: &str, function: &str| {
        let script = format!("import ctypes; print(ctypes.CDLL('{library}').{function}(None))");
        finish(rukh().env("LD_LIBRARY_PATH", machine.folder.path()).args(["run", "python3", "-c", &script]))
    };
    for (library, function, status, package) in [
        ("libhipsparse.so.4", "hipsparseCreate", "10", "hipsparse"),
        ("librocfft.so.0", "rocfft_setup", "1", "rocfft"),
        ("libroctx64.so.4", "roctxRangePop", "-1", "roctracer"),
        ("librocprofiler-sdk.so.1", "rocprofiler_create_context", "1", "rocprofiler-sdk"),
    ] {
        expect(call(library, function), status, &format!("install ROCm's package {package}"));
        machine.library(library, &defining(&[function]), &[]);
        expect(call(library, function), "42", "");
    }
}
