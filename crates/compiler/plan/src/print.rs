//! The text of a plan, for dumps and tests. Values have the numbers that the function's own text gives them.

use crate::access::Strategy;
use crate::prefix::Prefix;
use crate::{Plan, Step};
use rukh_ir::{Kind, Value};
use std::fmt::{self, Display, Formatter};

impl Display for Plan<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?} plan for {:?}, with a frame of {} bytes", self.form, self.simd, self.storage.frame_bytes)?;
        for block in &self.schedule.flow.order {
            writeln!(f, "{block}:")?;
            if let Some(saved) = self.storage.saved.get(block) {
                writeln!(f, "  a yield resumes here, and saves {} values beside the phis", saved.len())?;
            }
            if self.storage.lane_loops.contains_key(block) {
                writeln!(f, "  one lane at a time")?;
            }
            for step in &self.steps[block] {
                match step {
                    Step::Whole(value) => self.print_value(f, *value)?,
                    Step::Sliced(sliced) => {
                        writeln!(f, "  {} values in slices of {} lanes", sliced.run.members.len(), sliced.lanes)?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Plan<'_> {
    /// Prints nothing for a value that leaves no choice.
    fn print_value(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        match self.function[value].kind {
            Kind::Access(access) => {
                let walk = if self.storage.walks.contains_key(&value) { ", read ahead" } else { "" };
                writeln!(f, "  {value} {access}: {}{walk}", self.accesses[&value])
            }
            Kind::Ballot if Prefix::find(self.function, value).is_some() => writeln!(f, "  {value} ballot: prefix"),
            Kind::Phi { .. } if self.slots.of(value).is_some() => {
                let moved = self.function[value].args.iter().filter(|&&arg| self.slots.of(arg) != self.slots.of(value));
                writeln!(f, "  {value} phi: in a slot, which {} edges write", moved.count())
            }
            _ => Ok(()),
        }
    }
}

impl Display for Strategy {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Runtime => f.write_str("runtime"),
            Self::Deferred(..) => f.write_str("deferred rows"),
            Self::Rows(transfer) => write!(f, "rows by {:?}", transfer.method),
            Self::Pattern(pattern) => write!(f, "pattern of {} elements", pattern.length),
            Self::Indexed(indexed) => {
                f.write_str("indexed")?;
                if let Some(found) = &indexed.found_rows {
                    write!(f, ", found rows of {}", found.transfer.rows.lanes)?;
                }
                if indexed.tries_windows {
                    f.write_str(", windows")?;
                }
                f.write_str(if indexed.needs_check { ", checked" } else { ", within bounds" })
            }
        }
    }
}
