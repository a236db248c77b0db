//! `rukh hipconfig`, for Makefiles that ask where HIP is on a machine that has its headers and not its scripts.

use crate::print;
use crate::source::compiler::Installation;
use anyhow::Result;
use clap::Args;
use std::process::ExitCode;

/// That of rukh's plain `libamdhip64.so`.
const WITHOUT_HEADERS: &str = "6.4.0";

#[derive(Args)]
pub struct Flags {
    /// HIP's directory
    #[arg(long, short)]
    path: bool,
    /// ROCm's directory
    #[arg(long, short = 'R')]
    rocmpath: bool,
    /// The flags with which a host compiler finds HIP's headers
    #[arg(long = "cpp_config", short = 'C', alias = "cxx_config")]
    cpp_config: bool,
    /// The kind of compiler: clang
    #[arg(long, short)]
    compiler: bool,
    /// The platform: amd
    #[arg(long, short = 'P')]
    platform: bool,
    /// The runtime: rocclr
    #[arg(long, short)]
    runtime: bool,
    /// The directory of clang
    #[arg(long, short = 'l')]
    hipclangpath: bool,
    /// The version of HIP's headers
    #[arg(long, short)]
    version: bool,
    /// All of these, with their names [default]
    #[arg(long, short, alias = "check")]
    full: bool,
    /// Ends the answer with a new line
    #[arg(long, short)]
    newline: bool,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let installation = Installation::find();
    let root = installation.root.display().to_string();
    let clang = installation.clangs().next().and_then(|clang| Some(clang.parent()?.display().to_string()));
    let answers = [
        (flags.version, "HIP version", installation.version.unwrap_or_else(|| WITHOUT_HEADERS.to_owned())),
        (flags.path, "HIP_PATH", root.clone()),
        (flags.rocmpath, "ROCM_PATH", root.clone()),
        (flags.compiler, "HIP_COMPILER", "clang".to_owned()),
        (flags.platform, "HIP_PLATFORM", "amd".to_owned()),
        (flags.runtime, "HIP_RUNTIME", "rocclr".to_owned()),
        (flags.cpp_config, "CPP_CONFIG", format!(" -D__HIP_PLATFORM_HCC__= -D__HIP_PLATFORM_AMD__= -I{root}/include")),
        (flags.hipclangpath, "HIP_CLANG_PATH", clang.unwrap_or_default()),
    ];
    let asked: Vec<_> = answers.iter().filter(|answer| answer.0).map(|answer| &*answer.2).collect();
    if flags.full || asked.is_empty() {
        return print(answers.map(|(_, name, value)| format!("{name:<15}: {value}\n")).concat());
    }
    print(asked.join(" ") + if flags.newline { "\n" } else { "" })
}
