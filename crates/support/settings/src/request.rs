//! What the command line asks of the library that it carries.
//!
//! The answers need the decoder and the readers of code objects, which would be compiled twice if the executable held
//! them too. Both sides come from one build, so these types can cross; only the executable turns on `clap`.

use std::path::PathBuf;

/// The type of the export `rukh_answer`. It prints its answer, and gives the exit status.
pub type Answer = fn(&Request) -> u8;

/// The status for a flag, a variable or a file that is wrong.
pub const BAD_INPUT: u8 = 2;

#[cfg_attr(feature = "clap", derive(clap::Subcommand))]
pub enum Request {
    /// Tells whether a program will run on your real card, and if not, why. It does not touch the GPU
    #[cfg_attr(
        feature = "clap",
        command(after_help = "Examples:
  rukh doctor                                 check this machine's cards, driver and ROCm
  rukh doctor ./app                           and whether ./app has code for them
  rukh doctor --rocminfo saved.txt torch      another machine's cards, and a Python package
  rukh doctor --gpu rx6700xt some_wheel.whl   a card that you think of buying")
    )]
    Doctor(Doctor),
    /// Shows the targets, kernels, registers and occupancy of a program, a library or a code object
    #[cfg_attr(
        feature = "clap",
        command(after_help = "Examples:
  rukh inspect ./app
  rukh inspect ./app --target gfx90a --kernel reduce --disassemble
  rukh inspect libfoo.so --extract objects")
    )]
    Inspect(Inspect),
    /// Lists the device models, and this machine's Vulkan devices
    #[cfg_attr(
        feature = "clap",
        command(after_help = "Examples:\n  rukh gpus\n  rukh gpus --json\n  rukh gpus --vulkan")
    )]
    Gpus {
        /// Prints JSON
        #[cfg_attr(feature = "clap", arg(long))]
        json: bool,
        /// Only the Vulkan devices; JSON has them only with this
        #[cfg_attr(feature = "clap", arg(long))]
        vulkan: bool,
    },
    /// Counts or lists the opcodes that are exact, approximate or unsupported
    #[cfg_attr(feature = "clap", command(after_help = "Examples:\n  rukh isa\n  rukh isa gfx1100 --list unsupported"))]
    Isa(Isa),
    #[cfg_attr(feature = "clap", command(skip))]
    Present(Recording),
}

/// What the processes of a run have written.
pub struct Recording {
    /// The directory of their profiles.
    pub totals: Option<PathBuf>,
    /// The file of their timeline, and the trace to make of it.
    pub trace: Option<(PathBuf, PathBuf)>,
    pub start: std::time::SystemTime,
}

#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct Doctor {
    /// A program, a library, a directory, a wheel, or the name of an installed Python package
    pub program: Option<PathBuf>,
    /// Reads the cards from this copy of /sys, or from a root that holds one
    #[cfg_attr(feature = "clap", arg(long, value_name = "DIR", group = "cards"))]
    pub sysfs: Option<PathBuf>,
    /// Reads the cards from saved output of rocminfo, or a part of it; - is the standard input
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE", group = "cards"))]
    pub rocminfo: Option<PathBuf>,
    /// Supposes these cards, by processor or by model
    #[cfg_attr(feature = "clap", arg(long, value_name = "GPU,...", group = "cards"))]
    pub gpu: Option<String>,
    /// The installed ROCm: its directory, or its version [default: $ROCM_PATH, /opt/rocm or the system's]
    #[cfg_attr(feature = "clap", arg(long, value_name = "DIR|VERSION"))]
    pub rocm: Option<PathBuf>,
    /// Prints JSON
    #[cfg_attr(feature = "clap", arg(long))]
    pub json: bool,
}

#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct Inspect {
    /// A program, a library, an archive, a bundle or a code object; also a directory, a wheel or a Python package
    pub file: PathBuf,
    /// Only the code that runs on this processor or model
    #[cfg_attr(feature = "clap", arg(long, short, visible_alias = "gpu", value_name = "GPU"))]
    pub target: Option<String>,
    /// Only the kernels whose names hold this text
    #[cfg_attr(feature = "clap", arg(long, short, value_name = "TEXT"))]
    pub kernel: Option<String>,
    /// Lists every kernel with its arguments, however many there are
    #[cfg_attr(feature = "clap", arg(long, short))]
    pub all: bool,
    /// Prints the instructions, with their source lines if it was built with -g
    #[cfg_attr(feature = "clap", arg(long, short, conflicts_with_all = ["json", "extract"]))]
    pub disassemble: bool,
    /// Writes each code object to a file in this directory [default: the current one]
    #[cfg_attr(feature = "clap", arg(
        long,
        short = 'x',
        value_name = "DIR",
        num_args = 0..=1,
        default_missing_value = "."
    ))]
    pub extract: Option<PathBuf>,
    /// Prints JSON
    #[cfg_attr(feature = "clap", arg(long))]
    pub json: bool,
}

#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct Isa {
    /// A processor such as gfx1100, or a device model; all instruction sets if there is none
    pub target: Option<String>,
    /// Lists the opcodes of this kind instead of counting them
    #[cfg_attr(feature = "clap", arg(
        long,
        value_name = "KIND",
        num_args = 0..=1,
        default_missing_value = "all",
        value_parser = ["all", "exact", "approximate", "unsupported"]
    ))]
    pub list: Option<String>,
    /// Prints JSON
    #[cfg_attr(feature = "clap", arg(long))]
    pub json: bool,
}
