//! `rukh debug`, which starts its program with `rukh run` and the same flags.

use crate::options::Options;
use crate::source;
use anyhow::Result;
use clap::{Args, ValueHint};
use rukh_debugger::Launch;
use std::ffi::OsString;
use std::process::ExitCode;

#[derive(Args)]
pub struct Flags {
    /// The program, or its .cu, .hip and .cpp files, and then its arguments
    #[arg(
        required_unless_present = "dap",
        trailing_var_arg = true,
        value_name = "PROGRAM",
        value_hint = ValueHint::CommandWithArguments
    )]
    program: Vec<OsString>,
    /// Speaks the Debug Adapter Protocol on the standard input and output, for an editor
    #[arg(long)]
    dap: bool,
    // These are parsed here so that a mistake is found at once.
    #[command(flatten)]
    _options: Options,
    #[command(flatten)]
    _build: source::Flags,
}

pub fn run(Flags { program, dap, .. }: Flags) -> Result<ExitCode> {
    let given: Vec<_> = std::env::args_os().skip(2).collect();
    let flags = given[..given.len() - program.len()].iter().filter(|flag| *flag != "--dap" && *flag != "--");
    let launch = Launch { flags: flags.cloned().collect(), program, ..Launch::default() };
    let has_succeeded = if dap { rukh_debugger::serve_editor(launch) } else { rukh_debugger::console(launch) }?;
    Ok(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
