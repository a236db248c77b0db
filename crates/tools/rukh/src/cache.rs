//! `rukh cache`.

use crate::{print, source};
use anyhow::{Context, Result};
use rukh_llvm::cache;
use rukh_report::terminal::{Paint, Table, counted, printable, size};
use std::io::ErrorKind::NotFound;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

/// What it holds, with the suffix of its files and their limit.
const KINDS: [(&str, &str, u64); 2] =
    [("compiled kernels", cache::SUFFIX, cache::MOST_BYTES), ("built programs", source::SUFFIX, source::MOST_BYTES)];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Action {
    /// Where it is, and how full
    Show,
    /// Removes its entries, and no other file
    #[value(alias = "clean")]
    Clear,
    /// Only where it is
    Dir,
}

pub fn run(action: Action) -> Result<ExitCode> {
    let directory =
        rukh_settings::cache_directory().context("there is no cache, since HOME and RUKH_CACHE_DIR are not set")?;
    let entries = |suffix| match cache::entries(&directory, suffix) {
        Err(error) if error.kind() == NotFound => Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {directory:?}")),
    };
    let place = printable(&directory.to_string_lossy());
    match action {
        Action::Dir => print([directory.as_os_str().as_bytes(), b"\n"].concat()),
        Action::Show => {
            let mut table = Table::new(&["holds", ">files", ">size", ">limit"]);
            for (name, suffix, limit) in KINDS {
                let entries = entries(suffix)?;
                table.row([name, &entries.len().to_string(), &size(entries.iter().map(|it| it.1).sum()), &size(limit)]);
            }
            print(format!("{place}\n\n{}", table.render("", Paint::of(&std::io::stdout()))))
        }
        Action::Clear => {
            let mut count = 0;
            let mut bytes = 0;
            for (_, suffix, _) in KINDS {
                for (_, length, path) in entries(suffix)? {
                    // Another process may be trimming it.
                    let removed =
                        std::fs::remove_file(&path).or_else(|it| if it.kind() == NotFound { Ok(()) } else { Err(it) });
                    removed.with_context(|| format!("cannot remove {path:?}"))?;
                    count += 1;
                    bytes += length;
                }
            }
            print(format!("removed {} ({}) from {place}\n", counted(count, "file"), size(bytes)))
        }
    }
}
