//! The text form: one value a line, as `%7:vi32 = add %3, 0x4`. A `v` before the type marks a varying value.

use crate::{Access, BlockId, End, Function, Kind, Schedule, Type, Value};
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
        write!(
            f,
            "{} {}x{} pc={:#x}",
            lower(format_args!("{:?}.{:?}", self.action, self.space)),
            self.count,
            self.size,
            self.pc
        )?;
        if self.scale != 1 || self.signed {
            write!(f, " scale={}{}", self.scale, if self.signed { "s" } else { "u" })?;
        }
        if let Some(rows) = self.rows {
            write!(f, " rows={} stride={}", rows.lanes, rows.stride)?;
        }
        f.write_str(if self.coherent { " coherent" } else { "" })
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let schedule = Schedule::new(self);
        writeln!(f, "{} waves of {} lanes", self.header.max_waves, self.header.lanes)?;
        for &block in &schedule.flow.order {
            let from: Vec<_> = self[block].predecessors.iter().map(BlockId::to_string).collect();
            writeln!(f, "{block}({}):", from.join(", "))?;
            for &value in schedule.body(block).iter().filter(|&&value| self.constant(value).is_none()) {
                writeln!(f, "  {}", self.line(value))?;
            }
            match self[block].end {
                End::Goto(next) => writeln!(f, "  goto {next}"),
                End::Branch(condition, then, otherwise) => {
                    writeln!(f, "  branch {}, {then}, {otherwise}", self.name(condition))
                }
                End::Barrier(next) => writeln!(f, "  barrier {next}"),
                End::Leave(exit, pc) => writeln!(f, "  leave {} {}", lower(format_args!("{exit:?}")), self.name(pc)),
                End::Finish => writeln!(f, "  finish"),
                End::Trap(trap, pc) => writeln!(f, "  trap {} pc={pc:#x}", lower(format_args!("{trap:?}"))),
            }?;
        }
        Ok(())
    }
}

impl Function {
    fn name(&self, value: Value) -> String {
        self.constant(value).map_or_else(|| value.to_string(), |bits| format!("{bits:#x}"))
    }

    pub(crate) fn line(&self, value: Value) -> String {
        let inst = &self[value];
        let what = match inst.kind {
            Kind::Op(op) => lower(format_args!("{op:?}")),
            Kind::Table(id) => format!("table {:?}", self.table(id)),
            Kind::Access(access) => access.to_string(),
            Kind::Phi { .. } => "phi".to_owned(),
            kind => lower(format_args!("{kind:?}")),
        };
        let ty = match inst.ty {
            Type::Void => String::new(),
            ty => lower(format_args!(":{}{ty:?}", if inst.varying { "v" } else { "" })),
        };
        let args: Vec<_> = inst.args.iter().map(|&arg| self.name(arg)).collect();
        format!("{value}{ty} = {what} {}", args.join(", ")).trim_end().to_owned()
    }
}

fn lower(text: fmt::Arguments<'_>) -> String {
    text.to_string().to_lowercase()
}
