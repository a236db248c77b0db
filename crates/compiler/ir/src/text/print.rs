//! Prints the live values of a function, each in the block that the schedule gives it.

use super::{access_word, kind_word, word};
use crate::{Access, BlockId, End, Function, Header, Kind, Schedule, Type, Value};
use std::fmt::{self, Display, Formatter};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for BlockId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.0)
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}x{}{}", access_word(self.action, self.space), self.count, self.size, pc_attribute(self.pc))?;
        if self.scale != 1 {
            write!(f, " scale={}", self.scale)?;
        }
        if self.signed {
            f.write_str(" signed")?;
        }
        if let Some(rows) = self.rows {
            write!(f, " rows={} stride={}", rows.lanes, rows.stride)?;
            if rows.has_pitch {
                f.write_str(" pitched")?;
            }
        }
        if self.coherent {
            f.write_str(" coherent")?;
        }
        Ok(())
    }
}

impl Display for Header {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "function lanes={} waves={}", self.lanes, self.max_waves)?;
        write!(f, " registers={} launch={} private={}", self.vector_registers, self.launch_bytes, self.private_bytes)?;
        if let Some(bytes) = self.lds_bytes {
            write!(f, " lds={bytes}")?;
        }
        if self.is_observed {
            f.write_str(" observed")?;
        }
        if self.exact_bounds {
            f.write_str(" exact")?;
        }
        if self.reads_denormals_as_zero {
            f.write_str(" flushing")?;
        }
        if self.is_for_card {
            f.write_str(" card")?;
        }
        for (offset, known) in self.launch_words.iter().flatten() {
            write!(f, " @{offset}={}", word(known))?;
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let schedule = Schedule::new(self);
        writeln!(f, "{}", self.header)?;
        for &block in &schedule.flow.order {
            let predecessors: Vec<_> = self[block].predecessors.iter().map(BlockId::to_string).collect();
            writeln!(f, "{block}({}){}:", predecessors.join(", "), pc_attribute(self[block].pc))?;
            for &value in schedule.body(block).iter().filter(|&&value| self.constant(value).is_none()) {
                writeln!(f, "  {}", self.line(value))?;
            }
            writeln!(f, "  {}", self.end_line(self[block].end))?;
        }
        Ok(())
    }
}

impl Function {
    fn operand(&self, value: Value) -> String {
        match (self.constant(value), self[value].ty) {
            (None, _) => value.to_string(),
            (Some(bits), Type::Bool) => (bits != 0).to_string(),
            (Some(bits), Type::I64) => format!("{bits:#x}_i64"),
            (Some(bits), _) => format!("{bits:#x}"),
        }
    }

    /// One value, as the text has it.
    pub fn line(&self, value: Value) -> String {
        let inst = &self[value];
        let what = match inst.kind {
            Kind::Table(id) if self.table(id).iter().copied().eq(0..self.header.lanes.into()) => {
                "table lane".to_owned()
            }
            Kind::Table(id) => format!("table {:?}", self.table(id)),
            Kind::Access(access) => access.to_string(),
            kind => kind_word(kind),
        };
        let ty = match inst.ty {
            Type::Void => String::new(),
            ty if inst.varying => format!(":v{}", word(ty)),
            ty => format!(":{}", word(ty)),
        };
        let args: Vec<_> = inst.args.iter().map(|&arg| self.operand(arg)).collect();
        format!("{value}{ty} = {what} {}", args.join(", ")).trim_end().to_owned()
    }

    fn end_line(&self, end: End) -> String {
        match end {
            End::Goto(next) => format!("goto {next}"),
            End::Branch(condition, then, otherwise) => {
                format!("branch {}, {then}, {otherwise}", self.operand(condition))
            }
            End::Barrier(next) => format!("barrier {next}"),
            End::Leave(exit, pc) => format!("leave {} {}", word(exit), self.operand(pc)),
            End::Finish => "finish".to_owned(),
            End::Trap(trap, pc) => format!("trap {} pc={pc:#x}", word(trap)),
        }
    }
}

fn pc_attribute(pc: u32) -> String {
    if pc == 0 { String::new() } else { format!(" pc={pc:#x}") }
}
