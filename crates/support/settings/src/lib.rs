//! What a user can choose: the `RUKH_*` variables and the device models. Private to rukh.
//!
//! The command line turns its flags into these variables, and the library in the program reads them.
#![forbid(unsafe_code)]

mod card;
mod checks;
mod models;
mod packages;
mod pattern;
mod places;
pub mod request;
pub mod soname;

pub use card::{Card, Slot};
pub use checks::{Checks, parse_kernels, parse_seed, parse_timeout};
pub use models::{MODELS, Model};
pub use packages::how_to_install;
pub use pattern::Pattern;
pub use places::{
    LIBRARY_NAME, cache_directory, children, library_directories, mark_used, path, paths, user_directory,
};
use std::env;
use std::str::FromStr;
use std::time::Duration;

pub mod variable {
    pub const GPU: &str = "RUKH_GPU";
    pub const MEMORY: &str = "RUKH_MEMORY";
    pub const THREADS: &str = "RUKH_THREADS";
    pub const ENGINE: &str = "RUKH_ENGINE";
    pub const VULKAN_DEVICE: &str = "RUKH_VULKAN_DEVICE";
    pub const VULKAN_DENORMALS: &str = "RUKH_VULKAN_DENORMALS";
    pub const VECTOR_BITS: &str = "RUKH_VECTOR_BITS";
    pub const SYSTEM: &str = "RUKH_SYSTEM";
    pub const HIP_ABI: &str = "RUKH_HIP_ABI";
    pub const CHECK: &str = "RUKH_CHECK";
    pub const CHECK_KERNELS: &str = "RUKH_CHECK_KERNELS";
    pub const SUPPRESSIONS: &str = "RUKH_SUPPRESSIONS";
    pub const TIMEOUT: &str = "RUKH_TIMEOUT";
    pub const SHUFFLE: &str = "RUKH_SHUFFLE";
    pub const REPORT: &str = "RUKH_REPORT";
    pub const ERROR_EXITCODE: &str = "RUKH_ERROR_EXITCODE";
    pub const LLVM: &str = "RUKH_LLVM";
    pub const CACHE_DIR: &str = "RUKH_CACHE_DIR";
    pub const REQUIRE_GPU: &str = "RUKH_REQUIRE_GPU";
    pub const PROFILE: &str = "RUKH_PROFILE";
    pub const TRACE: &str = "RUKH_TRACE";
    pub const LOG: &str = "RUKH_LOG";
    /// Not for users: the directory in which `rukh run` collects the profiles of its processes.
    pub const TOTALS: &str = "_RUKH_TOTALS";
    /// Not for users: the profiles are to have counters.
    pub const COUNTERS: &str = "_RUKH_COUNTERS";
    /// Not for users: the file in which `rukh run` collects a timeline.
    pub const SPANS: &str = "_RUKH_SPANS";
    /// Not for users: the directory that holds the devices' files of `/sys` and `/dev`.
    pub const VIEW: &str = "_RUKH_VIEW";
    /// Not for users: the socket on which `rukh debug` listens.
    pub const DEBUGGER: &str = "_RUKH_DEBUGGER";
    /// Not for users: a directory for each enclosing `rukh run`, which collects the findings.
    pub const TALLIES: &str = "_RUKH_TALLIES";
}

/// For a program with no code, when the user has not chosen. Old compilers know it, and today's still accept it.
pub const DEFAULT_PROCESSOR: &str = "gfx90a";
pub const MOST_DEVICES: usize = 64;
pub const MOST_THREADS: usize = 4096;
const LEAST_MEMORY: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineChoice {
    Auto,
    Interp,
    Jit,
    /// What a Vulkan device cannot run is left to `Auto`.
    Vulkan,
}

impl FromStr for EngineChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "auto" => Ok(Self::Auto),
            "interp" => Ok(Self::Interp),
            "jit" => Ok(Self::Jit),
            "vulkan" => Ok(Self::Vulkan),
            _ => Err("the engines are auto, interp, jit and vulkan".to_owned()),
        }
    }
}

/// What becomes of a kernel that keeps denormals, if the Vulkan device flushes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Denormals {
    /// It runs on the CPU.
    #[default]
    Keep,
    /// It runs on the device all the same.
    Flush,
}

impl FromStr for Denormals {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "keep" => Ok(Self::Keep),
            "flush" => Ok(Self::Flush),
            _ => Err("the choices are keep and flush".to_owned()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Times,
    Counters,
}

impl FromStr for Profile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "times" | "1" => Ok(Self::Times),
            "counters" => Ok(Self::Counters),
            _ => Err("the profiles are times and counters".to_owned()),
        }
    }
}

/// Calls of the API are all that can be logged.
pub fn parse_log(text: &str) -> Result<(), String> {
    if text.trim() == "api" { Ok(()) } else { Err("the only log is api".to_owned()) }
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// Empty: one device that the program has code for.
    pub gpus: Vec<&'static Model>,
    /// Of each device.
    pub memory: Option<u64>,
    pub threads: Option<usize>,
    pub engine: EngineChoice,
    /// Its number, or a part of its name.
    pub vulkan_device: Option<String>,
    pub vulkan_denormals: Denormals,
    /// The widest vectors that compiled code and the libraries may use.
    pub vector_bits: usize,
    pub checks: Checks,
    /// Empty: all of them.
    pub checked_kernels: Vec<Pattern>,
    /// For each launch.
    pub timeout: Option<Duration>,
    /// The seed for another order of workgroups and waves.
    pub shuffle: Option<u64>,
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let settings = Self {
            gpus: read(variable::GPU, parse_gpus)?.unwrap_or_default(),
            memory: read(variable::MEMORY, parse_size)?,
            threads: read(variable::THREADS, parse_threads)?,
            engine: read(variable::ENGINE, str::parse)?.unwrap_or(EngineChoice::Auto),
            vulkan_device: read(variable::VULKAN_DEVICE, |name| Ok(name.trim().to_owned()))?,
            vulkan_denormals: read(variable::VULKAN_DENORMALS, str::parse)?.unwrap_or_default(),
            vector_bits: vector_bits()?,
            checks: read(variable::CHECK, str::parse)?.unwrap_or_default(),
            checked_kernels: read(variable::CHECK_KERNELS, parse_kernels)?.unwrap_or_default(),
            timeout: read(variable::TIMEOUT, parse_timeout)?,
            shuffle: read(variable::SHUFFLE, parse_seed)?,
        };
        // An order repeats only where no timing has a say: that of other threads, or of a compile.
        let repeatable = Self { threads: Some(1), engine: EngineChoice::Interp, ..settings.clone() };
        Ok(if settings.shuffle.is_some() { repeatable } else { settings })
    }
}

pub fn vector_bits() -> Result<usize, String> {
    Ok(read(variable::VECTOR_BITS, parse_vector_bits)?.unwrap_or(usize::MAX))
}

pub fn parse_vector_bits(text: &str) -> Result<usize, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|bits| [256, 512].contains(bits))
        .ok_or_else(|| "the widths are 256 and 512".to_owned())
}

/// An empty variable counts as none.
pub fn read<T>(name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    parse(&text.to_string_lossy()).map(Some).map_err(|reason| format!("{name} is {text:?}: {reason}"))
}

pub fn parse_gpus(text: &str) -> Result<Vec<&'static Model>, String> {
    let find = |name: &str| {
        Model::find(name.trim()).ok_or_else(|| format!("there is no model {:?}; `rukh gpus` lists them", name.trim()))
    };
    let models: Vec<_> = text.split(',').map(find).collect::<Result<_, _>>()?;
    if models.len() > MOST_DEVICES { Err(format!("the limit is {MOST_DEVICES} devices")) } else { Ok(models) }
}

/// A size such as `8G`, `1.5 GiB` or `512M`, in powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
    let power =
        ["", "k", "m", "g", "t"].iter().position(|prefix| matches!(unit.strip_prefix(prefix), Some("" | "b" | "ib")));
    let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024f64.powi(power as i32));
    match bytes.ok_or("expected a size such as 8G or 512M")? {
        bytes if bytes < LEAST_MEMORY as f64 => Err("a device needs at least 1M".to_owned()),
        bytes if bytes > 2f64.powi(46) => Err("the limit is 64T".to_owned()),
        bytes => Ok(bytes as u64),
    }
}

/// A release of HIP: its major and its minor number.
pub type HipVersion = (u32, u32);

/// Such as `6`, `5.7` or `5.7.1`.
pub fn parse_hip_version(text: &str) -> Result<(u32, Option<u32>), String> {
    let numbers: Option<Vec<u32>> = text.trim().split('.').map(|part| part.parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[major @ 3..=7]) => Ok((major, None)),
        Some(&[major @ 3..=7, minor @ 0..100, ..]) => Ok((major, Some(minor))),
        _ => Err("expected a version of HIP from 3 to 7, such as 6 or 5.7".to_owned()),
    }
}

pub fn parse_threads(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=MOST_THREADS).contains(count));
    count.ok_or_else(|| format!("expected a number from 1 to {MOST_THREADS}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for text in ["1536M", "1.5G", " 1.5 GiB\r", "1536mb", "1572864k", "1610612736"] {
            assert_eq!(parse_size(text), Ok(3 << 29), "{text}");
        }
        for text in ["", "G", "8", "-1G", "8X", "1e9", "nan", "inf", "99999T"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn devices_are_named_by_processor_or_by_card() {
        let cards = |text| parse_gpus(text).map(|models| models.iter().map(|model| model.id).collect::<Vec<_>>());
        assert_eq!(cards("gfx803, RX560,gfx90a"), Ok(vec!["rx580", "rx560", "mi210"]));
        assert!(cards("gfx803,").is_err());
        assert!(cards("gfx9999").unwrap_err().contains("gfx9999"));
    }
}
