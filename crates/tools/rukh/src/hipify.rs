//! `rukh hipify`: the flags and files of a conversion.

use crate::print;
use crate::source::{includes, report_warnings};
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use rukh_hipify::{Converted, Options, convert};
use rukh_report::terminal::{Paint, Table, complain, counted, printable};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Of the files that are converted in a directory.
const SUFFIXES: [&str; 14] =
    ["cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "inl", "inc", "ipp", "tpp"];

#[derive(Args)]
pub struct Flags {
    /// Source files, or with -inplace and -examine also directories; - is the standard input
    #[arg(required_unless_present = "version", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Writes to this file instead of the standard output
    #[arg(long, short, value_name = "FILE", conflicts_with = "inplace")]
    output: Option<PathBuf>,
    /// Converts each file where it is, and keeps the original as FILE.prehip
    #[arg(long, short)]
    inplace: bool,
    /// Only warns
    #[arg(long)]
    no_output: bool,
    /// Lists the names that were replaced
    #[arg(long)]
    print_stats: bool,
    /// Both -no-output and -print-stats
    #[arg(long)]
    examine: bool,
    /// Does not warn
    #[arg(long)]
    quiet_warnings: bool,
    /// Names of your own, which get no warning
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    whitelist: Vec<String>,
    /// Files to pass over
    #[arg(long, value_name = "FILE,...", value_delimiter = ',')]
    exclude_files: Vec<PathBuf>,
    /// Directories to pass over
    #[arg(long, value_name = "DIR,...", value_delimiter = ',')]
    exclude_dirs: Vec<PathBuf>,
    /// Writes launches as hipLaunchKernelGGL instead of <<< >>>
    #[arg(long)]
    hip_kernel_execution_syntax: bool,
    /// Prints the version
    #[arg(long)]
    version: bool,
    /// What these ask for is always done.
    #[arg(long, hide = true, aliases = ["cuda-kernel-execution-syntax"], overrides_with = "experimental")]
    experimental: bool,
}

/// Perl takes `-inplace` for `--inplace`, and `--o` for `-o`.
pub fn add_dashes(arguments: &mut [OsString]) {
    for argument in arguments.iter_mut().take_while(|argument| *argument != "--") {
        let Some(flag) = argument.to_str().and_then(|text| text.strip_prefix('-')) else { continue };
        let name = flag.split('=').next().unwrap_or(flag);
        if name == "-o" {
            *argument = flag.into();
        } else if name.len() > 1 && !name.starts_with('-') && (!name.starts_with('o') || name == "output") {
            *argument = format!("--{flag}").into();
        }
    }
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    if flags.version {
        return print(concat!("rukh ", env!("CARGO_PKG_VERSION"), "\n"));
    }
    let mut replaced = BTreeMap::new();
    let mut warnings = 0;
    let mut has_failed = false;
    let mut fail = |error: anyhow::Error| {
        complain(&format!("{error:#}"));
        has_failed = true;
    };
    let files = flags.sources().map_err(&mut fail).unwrap_or_default();
    for path in &files {
        let Ok(converted) = flags.convert(path).map_err(&mut fail) else { continue };
        converted.replaced.into_iter().for_each(|(names, count)| *replaced.entry(names).or_insert(0) += count);
        warnings += converted.warnings.len();
    }
    if flags.print_stats || flags.examine {
        let mut table = Table::new(&[">count", "CUDA", "HIP"]);
        replaced.iter().for_each(|((old, new), count)| table.row([&count.to_string(), old, new]));
        let totals = [(replaced.values().sum(), "replacement"), (warnings, "warning"), (files.len(), "file")];
        let [names, warnings, files] = totals.map(|(count, noun)| counted(count, noun));
        let table = table.render("", Paint::of(&std::io::stderr()));
        let _ = writeln!(std::io::stderr(), "{table}{names} and {warnings} in {files}");
    }
    Ok(if has_failed { rukh_settings::request::BAD_INPUT } else { 0 }.into())
}

impl Flags {
    fn has_output(&self) -> bool {
        !self.no_output && !self.examine
    }

    fn sources(&self) -> Result<Vec<PathBuf>> {
        let excluded: Vec<_> = self.exclude_files.iter().chain(&self.exclude_dirs).flat_map(fs::canonicalize).collect();
        let mut waiting = Vec::from_iter(self.files.iter().rev().cloned());
        let mut files = Vec::new();
        while let Some(path) = waiting.pop() {
            if path.canonicalize().is_ok_and(|real| excluded.iter().any(|it| real.starts_with(it))) {
                continue;
            }
            if !path.is_dir() {
                files.push(path);
                continue;
            }
            ensure!(self.inplace || !self.has_output(), "{path:?} is a directory, which needs -inplace or -examine");
            let is_wanted = |child: &PathBuf| {
                let is_source = child.extension().is_some_and(|suffix| SUFFIXES.iter().any(|it| suffix == *it));
                let is_hidden = child.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                !child.is_symlink() && !is_hidden && (is_source || child.is_dir())
            };
            let children = fs::read_dir(&path).with_context(|| format!("cannot read {path:?}"))?.flatten();
            let mut children: Vec<_> = children.map(|child| child.path()).filter(is_wanted).collect();
            children.sort_by(|a, b| b.cmp(a));
            waiting.extend(children);
        }
        ensure!(self.output.is_none() || files.len() < 2, "-o takes one file to convert; -inplace takes several");
        Ok(files)
    }

    fn convert(&self, path: &Path) -> Result<Converted> {
        let is_input = path == Path::new("-");
        let source = includes::read(if is_input { Path::new("/dev/stdin") } else { path })?;
        let mut own_names = includes::names_declared_for(path, &source);
        own_names.extend(self.whitelist.iter().cloned());
        let mut converted = convert(
            &source,
            &Options { launches_as_calls: self.hip_kernel_execution_syntax, own_names, ..Default::default() },
        );
        // nvcc includes its header in every such file.
        converted.needs_runtime |= !converted.has_runtime && path.extension().is_some_and(|suffix| suffix == "cu");
        if !self.quiet_warnings {
            report_warnings(path, &converted.warnings);
        }
        let text = converted.with_runtime();
        match &self.output {
            _ if !self.has_output() => {}
            _ if self.inplace && is_input => bail!("-inplace needs a file"),
            _ if self.inplace && text == source => {}
            _ if self.inplace => replace(path, &text).with_context(|| format!("cannot replace {path:?}"))?,
            Some(output) => fs::write(output, text).with_context(|| format!("cannot write {output:?}"))?,
            None => _ = print(text)?,
        }
        Ok(converted)
    }
}

/// An earlier backup stays, and so does the file until its new text is whole.
fn replace(path: &Path, text: &[u8]) -> Result<()> {
    let mut backup = path.as_os_str().to_owned();
    backup.push(".prehip");
    if !Path::new(&backup).exists() {
        fs::copy(path, &backup).with_context(|| format!("cannot write {}", printable(&backup.to_string_lossy())))?;
    }
    let real = path.canonicalize()?;
    let mut file = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    file.write_all(text)?;
    file.as_file().set_permissions(real.metadata()?.permissions())?;
    Ok(file.into_temp_path().persist(real)?)
}
