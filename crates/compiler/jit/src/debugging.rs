//! Variables for those who work on the compiler: dumps, and a switch for each pass. `docs/testing.md` describes them.

use rukh_ir::Function;
use rukh_opt::{Pass, Pipeline};
use rukh_plan::{Form, Plan};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::io::Write;
use std::path::PathBuf;

const DUMP_DIRECTORY: &str = "_RUKH_DUMP";
const DUMP_AFTER: &str = "_RUKH_DUMP_AFTER";
const FORM: &str = "_RUKH_FORM";
const PERF_MAP: &str = "_RUKH_PERF_MAP";
const SKIPPED_PASSES: &str = "_RUKH_SKIP";

/// What is asked for.
pub(crate) struct Debugging {
    directory: Option<PathBuf>,
    dumped: Vec<Pass>,
    skipped: Vec<Pass>,
    pub form: Option<Form>,
}

impl Debugging {
    pub fn from_environment() -> Result<Self, String> {
        let passes = |variable| Pass::list(&std::env::var(variable).unwrap_or_default());
        let directory = std::env::var_os(DUMP_DIRECTORY).map(PathBuf::from);
        let form = std::env::var(FORM).ok().map(|name| name.parse()).transpose()?;
        Ok(Self { directory, dumped: passes(DUMP_AFTER)?, skipped: passes(SKIPPED_PASSES)?, form })
    }

    pub fn dumps(&self) -> bool {
        self.directory.is_some()
    }

    /// Those that change the code.
    pub fn choices(&self) -> String {
        format!("{:?} {:?}", self.skipped, self.form)
    }

    /// Runs the passes on a lifted function. Each dump is written at once, so that it is there if a later pass fails.
    pub fn optimize<T>(
        &self,
        title: &str,
        lifted: &Function,
        paired_words: Option<u32>,
        run: impl FnOnce(&mut Pipeline<'_>) -> T,
    ) -> std::io::Result<T> {
        let mut pipeline = Pipeline { paired_words, skipped: &self.skipped, after_each: None };
        if self.directory.is_none() || self.dumped.is_empty() {
            return Ok(run(&mut pipeline));
        }
        let stem = stem(&lifted.to_string());
        let mut written = self.write_ir(title, &format!("{stem}.00.lifted.ir"), lifted);
        let mut count = 0;
        let mut dump = |pass: Pass, function: &Function| {
            count += 1;
            if written.is_ok() && self.dumped.contains(&pass) {
                written = self.write_ir(title, &format!("{stem}.{count:02}.{}.ir", pass.name()), function);
            }
        };
        pipeline.after_each = Some(&mut dump);
        let optimized = run(&mut pipeline);
        written.map(|()| optimized)
    }

    /// The optimised function, its plan and its text for LLVM.
    pub fn dump_result(&self, title: &str, plan: &Plan<'_>, text: &str) -> std::io::Result<()> {
        let Some(directory) = &self.directory else { return Ok(()) };
        let stem = stem(text);
        self.write_ir(title, &format!("{stem}.ir"), plan.function)?;
        std::fs::write(directory.join(format!("{stem}.plan")), plan.to_string())?;
        std::fs::write(directory.join(format!("{stem}.ll")), text)
    }

    /// The title is the first line.
    fn write_ir(&self, title: &str, name: &str, function: &Function) -> std::io::Result<()> {
        let Some(directory) = &self.directory else { return Ok(()) };
        std::fs::write(directory.join(name), format!("; {title}\n{function}"))
    }
}

/// Adds the name, the address and the size of each function to the file in which `perf` looks for them.
pub(crate) fn tell_perf<'f>(kernel: &str, functions: impl Iterator<Item = (&'f str, usize, u64)>) {
    if std::env::var_os(PERF_MAP).is_some() {
        let lines: String = functions.map(|(name, at, size)| format!("{at:x} {size:x} {name} of {kernel}\n")).collect();
        let file =
            std::fs::File::options().append(true).create(true).open(format!("/tmp/perf-{}.map", std::process::id()));
        let _ = file.and_then(|mut file| file.write_all(lines.as_bytes()));
    }
}

fn stem(text: &str) -> String {
    format!("{:x}", FxBuildHasher.hash_one(text))
}
