//! Variables for those who work on the compiler: dumps, and a switch for each pass. `docs/testing.md` describes them.

use crate::plan::Plan;
use rukh_ir::Function;
use rukh_opt::{Pass, Pipeline};
use rustc_hash::FxBuildHasher;
use std::error::Error;
use std::hash::BuildHasher;
use std::path::PathBuf;

const DUMP_DIRECTORY: &str = "_RUKH_DUMP";
const DUMP_AFTER: &str = "_RUKH_DUMP_AFTER";
const SKIPPED_PASSES: &str = "_RUKH_SKIP";

/// What is asked for while one region is compiled.
pub(crate) struct Debugging {
    directory: Option<PathBuf>,
    dumped: Vec<Pass>,
    skipped: Vec<Pass>,
    /// The first line of each file of IR.
    title: String,
}

impl Debugging {
    pub fn from_environment(title: String) -> Result<Self, String> {
        let passes = |variable| Pass::list(&std::env::var(variable).unwrap_or_default());
        let directory = std::env::var_os(DUMP_DIRECTORY).map(PathBuf::from);
        Ok(Self { directory, dumped: passes(DUMP_AFTER)?, skipped: passes(SKIPPED_PASSES)?, title })
    }

    /// Each dump is written at once, so that it is there if a later pass fails.
    pub fn optimize(&self, lifted: &Function, paired_words: Option<u32>) -> Result<Function, Box<dyn Error>> {
        let mut pipeline = Pipeline { paired_words, skipped: &self.skipped, after_each: None };
        if self.directory.is_none() || self.dumped.is_empty() {
            return Ok(pipeline.optimize(lifted));
        }
        let stem = stem(&lifted.to_string());
        let mut written = self.write_ir(&format!("{stem}.00.lifted.ir"), lifted);
        let mut count = 0;
        let mut dump = |pass: Pass, function: &Function| {
            count += 1;
            if written.is_ok() && self.dumped.contains(&pass) {
                written = self.write_ir(&format!("{stem}.{count:02}.{}.ir", pass.name()), function);
            }
        };
        pipeline.after_each = Some(&mut dump);
        let optimized = pipeline.optimize(lifted);
        written?;
        Ok(optimized)
    }

    /// The optimised function, its plan and its text for LLVM.
    pub fn dump_result(&self, plan: &Plan<'_>, text: &str) -> std::io::Result<()> {
        let Some(directory) = &self.directory else { return Ok(()) };
        let stem = stem(text);
        self.write_ir(&format!("{stem}.ir"), plan.function)?;
        std::fs::write(directory.join(format!("{stem}.plan")), plan.to_string())?;
        std::fs::write(directory.join(format!("{stem}.ll")), text)
    }

    fn write_ir(&self, name: &str, function: &Function) -> std::io::Result<()> {
        let Some(directory) = &self.directory else { return Ok(()) };
        std::fs::write(directory.join(name), format!("; {}\n{function}", self.title))
    }
}

fn stem(text: &str) -> String {
    format!("{:x}", FxBuildHasher.hash_one(text))
}
