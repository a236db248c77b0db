//! The command line. It stays thin: all that runs or reads kernels is in the library that it carries.

mod cache;
mod carried;
mod checking;
mod debug;
mod demo;
mod disuse;
mod findings;
mod hipconfig;
mod hipify;
mod library;
mod options;
mod recording;
mod rocm_path;
mod signals;
mod source;
mod supervise;
mod sysfs;

use anyhow::{Context, Result};
use clap::builder::FalseyValueParser;
use clap::{CommandFactory, Parser, Subcommand, ValueHint};
use options::Options;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;

/// The status for a failure of rukh itself, as `env` and `timeout` have it.
const OWN_FAILURE: u8 = 125;
/// Under one of these, the executable is the command of that name.
const OTHER_NAMES: [&str; 2] = ["hipify-perl", "hipconfig"];

/// Runs unmodified ROCm programs on a software GPU.
#[derive(Parser)]
#[command(
    name = "rukh",
    version,
    after_help = "Examples:
  rukh demo                 see that it works
  rukh run ./app            run what hipcc built
  rukh run square.cu        convert, build and run CUDA source
  rukh doctor ./app         ask whether it will run on your real card

`rukh help COMMAND` gives the flags and examples of each."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a program, and all that it starts, on the software GPU. Source files are built first
    #[command(after_help = "Examples:
  rukh run ./app
  rukh run --gpu gfx902,gfx803 --report findings.jsonl ./app input.txt
  rukh run --check all --timeout 10 ./app
  rukh run --profile python train.py
  rukh run -I include main.cu kernels.cu -- input.txt")]
    Run {
        /// The program, or its .cu, .hip and .cpp files, and then its arguments
        #[arg(
            required = true,
            trailing_var_arg = true,
            value_name = "PROGRAM",
            value_hint = ValueHint::CommandWithArguments
        )]
        program: Vec<OsString>,
        /// Fails the run if no kernel and no call of a maths library ran, as when a client falls back to the CPU
        #[arg(long, env = rukh_settings::variable::REQUIRE_GPU, value_parser = FalseyValueParser::new())]
        require_gpu: bool,
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        recording: recording::Flags,
        #[command(flatten)]
        build: source::Flags,
    },
    /// Stops a program's kernels at lines and findings, and shows their variables. It has gdb's commands
    #[command(after_help = "Examples:
  rukh debug ./app
  rukh debug --check race app.hip
  printf 'break app.hip:4\\nrun\\nthread 21\\nprint mine\\n' | rukh debug ./app
  rukh debug --dap")]
    Debug(debug::Flags),
    /// Runs a real HIP kernel, checks its result and times it
    #[command(after_help = "Examples:\n  rukh demo\n  rukh demo --gpu gfx90a --engine interp")]
    Demo {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        recording: recording::Flags,
    },
    #[command(flatten)]
    Ask(rukh_settings::request::Request),
    /// Converts CUDA source to HIP. It takes the flags of hipify-perl, with one dash or two
    #[command(
        alias = "hipify-perl",
        after_help = "Examples:\n  rukh hipify square.cu > square.cpp\n  rukh hipify -inplace -print-stats src"
    )]
    Hipify(hipify::Flags),
    /// Prints where HIP is and how to compile for it, as ROCm's hipconfig does
    #[command(after_help = "Example:\n  g++ $(rukh hipconfig --cpp_config) -c host.cpp", disable_version_flag = true)]
    Hipconfig(hipconfig::Flags),
    /// Prints shell exports with the effect of `rukh run`, but for the exit status
    #[command(after_help = "Example:\n  eval \"$(rukh env --gpu gfx90a)\"; ./app")]
    Env(Options),
    /// Shows or clears the cache of compiled kernels and built programs
    #[command(after_help = "Examples:\n  rukh cache\n  rukh cache clear")]
    Cache {
        #[arg(value_enum, default_value = "show")]
        action: cache::Action,
    },
    /// Prints the completions for a shell
    #[command(after_help = "Examples:
  source <(rukh completions bash)
  rukh completions fish > ~/.config/fish/completions/rukh.fish")]
    Completions { shell: clap_complete::Shell },
    /// The program that `rukh demo` runs
    #[command(hide = true)]
    DemoClient,
}

fn main() -> ExitCode {
    let result = match Cli::parse_from(arguments()).command {
        Command::Run { options, recording, build, program, require_gpu } => {
            let run = |program: Vec<_>| supervise::run(&options, &recording, &program, require_gpu);
            source::built(program, &build, &options).and_then(run)
        }
        Command::Debug(flags) => debug::run(flags),
        Command::Demo { options, recording } => demo::start(options, &recording),
        Command::Ask(request) => library::ask(&request).map(ExitCode::from),
        Command::Hipify(flags) => hipify::run(&flags),
        Command::Hipconfig(flags) => hipconfig::run(&flags),
        Command::Env(options) => exports(&options).and_then(print),
        Command::Cache { action } => cache::run(action),
        Command::Completions { shell } => print(completions(shell)),
        Command::DemoClient => demo::client(),
    };
    result.unwrap_or_else(|error| {
        rukh_report::terminal::complain(&format!("{error:#}"));
        ExitCode::from(OWN_FAILURE)
    })
}

fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let name = arguments.first().and_then(|path| Path::new(path).file_name());
    if let Some(command) = OTHER_NAMES.into_iter().find(|&other| name.is_some_and(|name| name == other)) {
        arguments.splice(..1, ["rukh".into(), command.into()]);
    }
    if arguments.get(1).is_some_and(|command| command.as_bytes().starts_with(b"hipify")) {
        hipify::add_dashes(&mut arguments[2..]);
    }
    arguments
}

fn print(text: impl AsRef<[u8]>) -> Result<ExitCode> {
    rukh_report::terminal::print(text).map(|()| ExitCode::SUCCESS).context("cannot print")
}

fn exports(options: &Options) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    for (name, value) in options.environment(None)? {
        let pieces: Vec<_> = value.as_bytes().split(|&byte| byte == b'\'').collect();
        text.extend([b"export ", name.as_bytes(), b"='", &pieces.join(&br"'\''"[..]), b"'\n"].concat());
    }
    Ok(text)
}

fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rukh", &mut script);
    script
}
