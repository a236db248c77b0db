//! The compilers, and what they compile for.

use libtest_mimic::Failed;
use rukh_testkit::check_tool;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const NEW_CLANG: &str = "clang++-22";
const OLD_CLANG: &str = "clang++-15";

/// Each family as clang 22 names it, and as clang 15 does if it knows it.
pub const FAMILIES: [(&str, Option<&str>); 13] = [
    ("gfx701", Some("gfx701")),
    ("gfx803", Some("gfx803")),
    ("gfx900", Some("gfx900")),
    ("gfx906", Some("gfx906")),
    ("gfx908", Some("gfx908")),
    ("gfx90a", Some("gfx90a")),
    ("gfx942", Some("gfx940")),
    ("gfx950", None),
    ("gfx1010", Some("gfx1010")),
    ("gfx1030", Some("gfx1030")),
    ("gfx1100", Some("gfx1100")),
    ("gfx1150", None),
    ("gfx1200", None),
];

pub struct Target {
    compiler: &'static str,
    processor: &'static str,
    pub options: Vec<&'static str>,
    pub lanes: u32,
}

impl Target {
    /// The family takes the old compiler and the wide waves only if it can.
    pub fn new(family: usize, prefers_old_clang: bool, prefers_wave64: bool, level: &'static str) -> Self {
        let (new_name, old_name) = FAMILIES[family];
        let (compiler, processor) = match old_name {
            Some(name) if prefers_old_clang => (OLD_CLANG, name),
            _ => (NEW_CLANG, new_name),
        };
        let has_wave32 = new_name.starts_with("gfx1");
        let mut options = vec![level];
        if has_wave32 && prefers_wave64 {
            options.push("-mwavefrontsize64");
        }
        // Without optimisation and with a later version, clang 22 has these two read address 0xc0 in a callee.
        if matches!(new_name, "gfx701" | "gfx803") {
            options.push("-mcode-object-version=4");
        }
        let lanes = if has_wave32 && !prefers_wave64 { 32 } else { 64 };
        Self { compiler, processor, options, lanes }
    }

    /// A command that makes a code object, with none of HIP's headers or libraries.
    pub fn command(&self) -> Command {
        let mut command = clang(self.compiler);
        command.args(["-x", "hip", "--cuda-device-only", "-nogpuinc", "-nogpulib", "-std=c++17"]);
        command.args(["-fno-gpu-flush-denormals-to-zero", &format!("--offload-arch={}", self.processor)]);
        command.args(&self.options);
        command
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} {}", self.processor, self.compiler, self.options.join(" "))
    }
}

/// It has a time limit, since clang 15 never finishes a few of the programs.
pub fn clang(compiler: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--verbose", "120", compiler, "-w", "-ffp-contract=off", "-fno-strict-aliasing"]);
    command
}

/// Compiles the text, unless that has been done before. The result has its source beside it.
pub fn compile(command: &mut Command, text: &str) -> Result<PathBuf, Failed> {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut hasher = DefaultHasher::new();
    (format!("{command:?}"), text).hash(&mut hasher);
    let path = scratch.join(format!("random-{:x}", hasher.finish()));
    if !path.exists() {
        let source = path.with_extension("cpp");
        let partial = tempfile::NamedTempFile::new_in(scratch)?.into_temp_path();
        std::fs::write(&source, text)?;
        check_tool(command.arg(source).arg("-o").arg(&partial), b"");
        partial.persist(&path)?;
    }
    Ok(path)
}
