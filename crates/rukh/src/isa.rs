//! `rukh isa`. The tables are in the library that this executable carries.
#![allow(unsafe_code, reason = "it calls that library")]

use crate::{carried, complain, print};
use anyhow::Result;
use clap::Args;
use libloading::Library;
use std::process::ExitCode;

const BAD_ARGUMENT: u8 = 2;

#[derive(Args)]
pub struct Question {
    /// A processor such as gfx1100, or a device model; all instruction sets if there is none
    target: Option<String>,
    /// Lists the opcodes of this kind instead of counting them
    #[arg(long, value_name = "KIND", num_args = 0..=1, default_missing_value = "all", value_parser = ["all", "exact", "approximate", "unsupported"])]
    list: Option<String>,
}

/// Both sides come from one build, so Rust's own types can cross.
type Report = fn(&str, &str, &mut dyn FnMut(Result<&str, &str>));

pub fn answer(Question { target, list }: Question) -> Result<ExitCode> {
    let (target, mut answer) = (target.unwrap_or_default(), Ok(String::new()));
    let target = rukh_settings::Model::find(&target).map_or(&*target, |model| model.processor);
    // SAFETY: the library is rukh's own, and the function has this type there.
    unsafe {
        let library = Library::new(carried::lay_out()?.join("librukh.so"))?;
        let report = library.get::<Report>(b"rukh_isa_report")?;
        report(target, &list.unwrap_or_default(), &mut |text| answer = text.map(str::to_owned).map_err(str::to_owned));
    }
    answer.map_or_else(
        |reason| {
            complain(&reason);
            Ok(ExitCode::from(BAD_ARGUMENT))
        },
        |text| print(text.as_bytes()),
    )
}
