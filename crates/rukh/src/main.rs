//! The command line. It stays thin: all that runs kernels is in the library that it carries.

mod carried;
mod demo;
mod gpus;
mod isa;
mod options;
mod rocm_path;
mod supervise;

use anyhow::Result;
use clap::{Parser, Subcommand};
use options::Options;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

/// The status for a failure of rukh itself, as `env` and `timeout` have it.
const OWN_FAILURE: u8 = 125;

/// Runs unmodified ROCm programs on a software GPU.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a program, and all that it starts, on the software GPU
    #[command(
        after_help = "Examples:\n  rukh run ./app\n  rukh run --gpu gfx902,gfx803 --report findings.jsonl ./app input.txt"
    )]
    Run {
        #[command(flatten)]
        options: Options,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        program: Vec<OsString>,
    },
    /// Runs a real HIP kernel, checks its result and times it
    Demo(Options),
    /// Lists the device models
    Gpus,
    /// Counts or lists the opcodes that are exact, approximate or unsupported
    #[command(after_help = "Examples:\n  rukh isa\n  rukh isa gfx1100 --list unsupported")]
    Isa(isa::Question),
    /// Prints shell exports with the effect of `rukh run`, but for the exit status
    #[command(after_help = "Example:\n  eval \"$(rukh env --gpu gfx90a)\"; ./app")]
    Env(Options),
    /// The program that `rukh demo` runs
    #[command(hide = true)]
    DemoClient,
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run { options, program } => supervise::run(&options, &program),
        Command::Demo(options) => demo::start(options),
        Command::Gpus => print(gpus::table().as_bytes()),
        Command::Isa(question) => isa::answer(question),
        Command::Env(options) => exports(&options).and_then(|text| print(&text)),
        Command::DemoClient => demo::client(),
    };
    result.unwrap_or_else(|error| {
        complain(&format!("{error:#}"));
        ExitCode::from(OWN_FAILURE)
    })
}

fn complain(message: &str) {
    let _ = writeln!(std::io::stderr(), "rukh: error: {message}");
}

/// A reader that has gone, such as `head`, is no failure.
fn print(text: &[u8]) -> Result<ExitCode> {
    match std::io::stdout().write_all(text) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn exports(options: &Options) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    for (name, value) in options.environment()? {
        let pieces: Vec<_> = value.as_bytes().split(|&byte| byte == b'\'').collect();
        text.extend([b"export ", name.as_bytes(), b"='", &pieces.join(&br"'\''"[..]), b"'\n"].concat());
    }
    Ok(text)
}
