//! The flags that make a run look for bugs.

use crate::options::{checked, given};
use anyhow::{Context, Result};
use clap::Args;
use rukh_report::Suppressions;
use rukh_settings::{Checks, variable};
use std::ffi::OsString;
use std::path::Path;

#[derive(Args)]
#[group(id = "checking")]
#[command(next_help_heading = "Finding bugs")]
pub struct Flags {
    /// Looks for bugs that hardware hides: any of memory, race, wait, uninit and leak, or all
    #[arg(long, env = variable::CHECK, value_name = "CHECK,...", value_parser = checked(str::parse::<Checks>))]
    check: Option<String>,
    /// Checks only the kernels with these names, in which * is any text [default: all]
    #[arg(
        long,
        env = variable::CHECK_KERNELS,
        value_name = "NAME,...",
        value_parser = checked(rukh_settings::parse_kernels)
    )]
    check_kernels: Option<String>,
    /// Leaves out the findings that this file lists, one `KIND: PATTERN` a line
    #[arg(
        long,
        env = variable::SUPPRESSIONS,
        value_name = "FILE",
        value_parser = checked(|path| Suppressions::read(Path::new(path)))
    )]
    suppressions: Option<String>,
    /// Stops a kernel that has run for so long, and says where its waves are
    #[arg(long, env = variable::TIMEOUT, value_name = "SECONDS", value_parser = checked(rukh_settings::parse_timeout))]
    timeout: Option<String>,
    /// Runs workgroups and waves in another order, the same for each seed; interprets on one thread
    #[arg(long, env = variable::SHUFFLE, value_name = "SEED", value_parser = checked(rukh_settings::parse_seed))]
    shuffle: Option<String>,
}

impl Flags {
    pub fn environment(&self) -> Result<Vec<(&'static str, OsString)>> {
        let texts = [
            (variable::CHECK, &self.check),
            (variable::CHECK_KERNELS, &self.check_kernels),
            (variable::TIMEOUT, &self.timeout),
            (variable::SHUFFLE, &self.shuffle),
        ];
        let mut all = given(texts);
        if let Some(path) = self.suppressions.as_ref().filter(|path| !path.is_empty()) {
            // The program may change its directory.
            let path = std::path::absolute(path).context("cannot find the directory of the suppressions")?;
            all.push((variable::SUPPRESSIONS, path.into()));
        }
        Ok(all)
    }
}
