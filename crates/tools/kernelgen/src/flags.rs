//! The command line, which follows LLVM's rules: one dash or two, and a value after `=` or as the next argument.

use crate::kernel::MOST_DIMENSIONS;
use crate::message::{Located, plain, quoted};
use rukh_object::Target;
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub const HELP: &str = "\
Compiles a function of TensorFlow's element-wise operations to an object file with code for AMD GPUs.

Usage: tf_to_kernel --input=FILE.mlir --output=FILE.o --arch=gfx900,gfx90a:xnack- [OPTIONS]

  --tile_sizes=N           threads in a workgroup, up to 1024 (default 256)
  --unroll_factors=N       elements for each thread, up to 64 (default 1)
  --enable_ftz=True|False  flush subnormal f32 numbers to zero on the GPU
  --cpu_codegen=True|False compute on the host, with no --arch
  --max-supported-rank=N   the rank that broadcasting must reach, up to 16
  --jit, --jit_i64_indexed_for_large_tensors, --index_64bit
                           accepted: code is always compiled now, with 64-bit indices
";

const LARGEST_WORKGROUP: u64 = 1024;
const MOST_UNROLLED: u64 = 64;
const WITH_VALUES: [&str; 6] = ["input", "output", "arch", "tile_sizes", "unroll_factors", "max-supported-rank"];

#[derive(Debug, Default)]
pub struct Flags {
    pub input: PathBuf,
    pub output: PathBuf,
    pub targets: Vec<Target>,
    pub threads: u64,
    pub unroll: u64,
    pub flushes: bool,
    pub is_for_cpu: bool,
}

impl Flags {
    /// `None` if help was asked for.
    pub fn parse(arguments: &[OsString]) -> Result<Option<Self>, String> {
        let mut flags = Self { threads: 256, unroll: 1, ..Self::default() };
        let mut arguments = arguments.iter().map(|argument| argument.as_bytes());
        while let Some(argument) = arguments.next() {
            let mut halves = argument.splitn(2, |&byte| byte == b'=');
            let flag = String::from_utf8_lossy(halves.next().unwrap_or_default());
            let name = flag.strip_prefix("--").or(flag.strip_prefix('-')).unwrap_or_default();
            if ["h", "help"].contains(&name) {
                return Ok(None);
            }
            let value = match halves.next() {
                None if WITH_VALUES.contains(&name) => arguments.next(),
                given => given.or(Some(b"true")),
            };
            let value = OsStr::from_bytes(value.ok_or_else(|| plain(&format!("{flag} needs a value")))?);
            let is_known = flags.set(name, value).map_err(|error| error.within(&flag, &value.to_string_lossy()))?;
            if !is_known {
                return Err(plain(&format!("unknown flag {}; --help lists the flags", quoted(&flag))));
            }
        }
        let needs = [
            (flags.input.as_os_str().is_empty(), "--input is needed"),
            (flags.output.as_os_str().is_empty(), "--output is needed"),
            (flags.targets.is_empty() && !flags.is_for_cpu, "--arch is needed, unless --cpu_codegen is True"),
            (flags.threads > LARGEST_WORKGROUP && !flags.is_for_cpu, "--tile_sizes can be at most 1024 on a GPU"),
        ];
        needs.into_iter().find(|need| need.0).map_or(Ok(Some(flags)), |(_, message)| Err(plain(message)))
    }

    /// False for a name that is no flag's.
    fn set(&mut self, name: &str, value: &OsStr) -> Result<bool, Located> {
        let text = &*value.to_string_lossy();
        match name {
            "input" => self.input = value.into(),
            "output" => self.output = value.into(),
            "arch" => items(text).try_for_each(|(at, id)| self.add_target(at, id))?,
            "tile_sizes" => self.threads = first_number(text, 1..=u32::MAX.into())?.unwrap_or(self.threads),
            "unroll_factors" => self.unroll = first_number(text, 1..=MOST_UNROLLED)?.unwrap_or(self.unroll),
            "max-supported-rank" => _ = first_number(text, 0..=MOST_DIMENSIONS as u64)?,
            "enable_ftz" => self.flushes = truth(text)?,
            "cpu_codegen" => self.is_for_cpu = truth(text)?,
            "jit" | "jit_i64_indexed_for_large_tensors" | "index_64bit" => _ = truth(text)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn add_target(&mut self, at: usize, id: &str) -> Result<(), Located> {
        let is_usable = |target: &Target| target.is_known() && target.version().is_some_and(|[major, ..]| major >= 7);
        let complaint = || format!("unknown target {}; expected one such as gfx701 or gfx90a:xnack-", quoted(id));
        let target = Target::parse(id).filter(is_usable).ok_or_else(|| Located::new(at, complaint()))?;
        if !self.targets.contains(&target) {
            self.targets.push(target);
        }
        Ok(())
    }
}

/// Those of a list that are not blank, each with its place.
fn items(list: &str) -> impl Iterator<Item = (usize, &str)> {
    let place = move |item: &str| item.as_ptr() as usize - list.as_ptr() as usize;
    list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(move |item| (place(item), item))
}

/// A list has a number for each loop, and all loops are collapsed into one.
fn first_number(list: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, Located> {
    let complaint = format!("expected a number from {} to {}", range.start(), range.end());
    let number = |(at, item): (usize, &str)| {
        item.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| Located::new(at, &complaint))
    };
    Ok(items(list).map(number).collect::<Result<Vec<_>, _>>()?.first().copied())
}

fn truth(text: &str) -> Result<bool, Located> {
    match text {
        "True" | "true" | "TRUE" | "1" | "" => Ok(true),
        "False" | "false" | "FALSE" | "0" => Ok(false),
        _ => Err(Located::new(0, "expected True or False")),
    }
}
