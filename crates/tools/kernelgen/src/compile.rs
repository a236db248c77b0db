//! Drives LLVM and lld, and bundles the code objects.

use crate::flags::Flags;
use crate::function::Function;
use crate::host;
use crate::kernel::Module;
use rukh_llvm::rocm::Prefixes;
use rukh_llvm::{Compiler, Job, Llvm};
use rukh_object::Target;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

pub const PAGE: usize = 4096;
const GPU_TRIPLE: &str = "amdgcn-amd-amdhsa";
const PASSES: &str = "default<O2>";

/// Version 4 is the newest that ROCm 5.1 loads. An LLVM that has renamed the flag still knows this name.
const CODE_OBJECT_VERSION: &str =
    "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"amdgpu_code_object_version\", i32 400}\n";

struct Tools {
    compiler: Compiler,
    prefixes: Prefixes,
}

pub fn object(functions: &[Function], flags: &Flags, helper: PathBuf) -> Result<Vec<u8>, String> {
    let compiler = Compiler::new(Llvm::find().map_err(|error| error.to_string())?, helper);
    let mut tools = Tools { compiler, prefixes: Prefixes::usual(rukh_settings::path("ROCM_PATH")) };
    let bundles = functions.iter().map(|function| tools.bundle(function, flags));
    let bundles = (!flags.is_for_cpu).then(|| bundles.collect::<Result<Vec<_>, _>>()).transpose()?;

    let triple = host_triple();
    let ir = &host::module(functions, flags, bundles.as_deref());
    let job = Job { triple: &triple, cpu: "generic", features: "", passes: PASSES, bitcode: None, ir };
    tools.compiler.run(&job).map_err(|reason| {
        let all: Vec<_> = functions.iter().map(Function::describe).collect();
        format!("cannot compile {} for the host ({triple}): {reason}", all.join("; "))
    })
}

fn host_triple() -> String {
    format!("{}-unknown-linux-gnu", env::consts::ARCH)
}

impl Tools {
    /// As `clang-offload-bundler` writes it, with an empty entry for the host.
    fn bundle(&mut self, function: &Function, flags: &Flags) -> Result<Vec<u8>, String> {
        let mut entries = vec![(format!("host-{}", host_triple()), Vec::new())];
        for target in &flags.targets {
            let failure = |reason| format!("cannot compile {} for {target}: {reason}", function.describe());
            let code = self.code_object(function, flags, target).map_err(failure)?;
            entries.push((format!("hipv4-{GPU_TRIPLE}--{target}"), code));
        }
        let mut bundle = [b"__CLANG_OFFLOAD_BUNDLE__", &(entries.len() as u64).to_le_bytes()[..]].concat();
        let mut end = bundle.len() + entries.iter().map(|(id, _)| 3 * size_of::<u64>() + id.len()).sum::<usize>();
        for (id, code) in &entries {
            let offset = end.next_multiple_of(PAGE);
            bundle.extend([offset, code.len(), id.len()].into_iter().flat_map(|number| (number as u64).to_le_bytes()));
            bundle.extend(id.bytes());
            end = offset + code.len();
        }
        for (_, code) in entries {
            bundle.resize(bundle.len().next_multiple_of(PAGE), 0);
            bundle.extend(code);
        }
        Ok(bundle)
    }

    fn code_object(&mut self, function: &Function, flags: &Flags, target: &Target) -> Result<Vec<u8>, String> {
        let mut module = Module::default();
        module.add_kernel(function, flags);
        let libraries = module.needs_ocml().then(|| self.prefixes.device_libraries());
        let ocml = libraries.transpose().map_err(|missing| missing.to_string())?.map(|found| found.join("ocml.bc"));
        let ir = &(module.finish() + &ocml_settings(target, flags) + CODE_OBJECT_VERSION);
        let features = [("sramecc", target.sramecc), ("xnack", target.xnack)];
        let features = features.map(|(name, on)| on.map(|on| format!("{}{name}", if on { '+' } else { '-' })));
        let features = &features.into_iter().flatten().collect::<Vec<_>>().join(",");
        let cpu = &target.processor;
        let bitcode = ocml.as_deref();
        let object = self.compiler.run(&Job { triple: GPU_TRIPLE, cpu, features, passes: PASSES, bitcode, ir })?;
        let code = self.link(&object)?;

        // LLVM only warns of a processor or a feature that it does not know.
        let made = rukh_object::entries(&code).ok().and_then(|entries| Some(entries.first()?.target.clone()));
        match made {
            Some(made) if made == *target => Ok(code),
            Some(made) if made.processor == target.processor => Err(format!("{cpu} does not have that feature")),
            _ => Err("this LLVM does not know the target; set RUKH_LLVM to a newer one".to_owned()),
        }
    }

    fn link(&self, object: &[u8]) -> Result<Vec<u8>, String> {
        let linker = self.prefixes.linker().map_err(|missing| missing.to_string())?;
        let run = || {
            let directory = tempfile::tempdir()?;
            let [input, output] = ["kernel.o", "kernel.hsaco"].map(|name| directory.path().join(name));
            fs::write(&input, object)?;
            let mut command = Command::new(&linker);
            command.args(["-shared", "--no-undefined", "--threads=1", "-o"]).args([&output, &input]);
            let ended =
                rukh_llvm::tool::run(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()))?;
            if !ended.status.success() {
                let said = String::from_utf8_lossy(&ended.stderr);
                return Err(std::io::Error::other(format!("{}: {}", ended.status, said.lines().next().unwrap_or(""))));
            }
            fs::read(output)
        };
        run().map_err(|error| format!("{} failed: {error}", linker.display()))
    }
}

/// The constants by which the device library chooses among its versions of a function.
fn ocml_settings(target: &Target, flags: &Flags) -> String {
    let [major, minor, stepping] = target.version().unwrap_or_default();
    let settings = [
        ("unsafe_math_opt", "i8", 0),
        ("finite_only_opt", "i8", 0),
        ("correctly_rounded_sqrt32", "i8", 1),
        ("daz_opt", "i8", flags.flushes.into()),
        ("wavefrontsize64", "i8", (major < 10).into()),
        ("ISA_version", "i32", major * 1000 + minor * 100 + stepping),
    ];
    settings
        .map(|(name, ty, value)| format!("@__oclc_{name} = linkonce_odr addrspace(4) constant {ty} {value}\n"))
        .concat()
}
