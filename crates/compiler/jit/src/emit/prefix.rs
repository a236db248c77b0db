//! Makes the mask of a [`Prefix`] by scalar steps.

use super::Emitter;
use rukh_ir::Op;
use rukh_llvm::writer::{I64, Operand};
use rukh_plan::prefix::Prefix;

impl Emitter<'_> {
    pub(super) fn prefix(&mut self, prefix: &Prefix) -> Operand {
        let [bound, base] = [Some(prefix.bound), prefix.base].map(|value| {
            let Some(word) = value.map(|value| self.get(value)) else { return Operand::new(I64, 0) };
            self.out.cast(if prefix.test == Op::LtS { "sext" } else { "zext" }, &word, I64)
        });
        let distance = self.out.binary("sub", &bound, &base);
        let [below, up_to] = [0, 1].map(|more| {
            let count = self.out.with_constant("add", &distance, more);
            self.first_bits(&count, prefix.period)
        });
        let row = u64::MAX >> (64 - prefix.period);
        let holds = match prefix.test {
            Op::Eq => self.out.binary("xor", &up_to, &below),
            _ if prefix.bound_is_first => self.out.with_constant("xor", &up_to, row as i64),
            _ => below,
        };
        let holds = self.out.with_constant("xor", &holds, if prefix.is_inverted { row as i64 } else { 0 });
        let in_each_row = self.out.with_constant("mul", &holds, (u64::MAX / row) as i64);
        let within = self.get(prefix.within);
        let lanes = self.out.cast("trunc", &in_each_row, within.ty);
        self.out.binary("and", &lanes, &within)
    }

    /// As many low bits as a signed count says, and at most `most`.
    fn first_bits(&mut self, count: &Operand, most: u32) -> Operand {
        let count = self.out.math("smax", &[count, &Operand::new(I64, 0)]);
        let above = self.out.binary("shl", &Operand::new(I64, -1), &count);
        let some = self.out.with_constant("xor", &above, -1);
        let is_less = self.out.with_constant("icmp ult", &count, most);
        self.out.select(&is_less, &some, &Operand::new(I64, (u64::MAX >> (64 - most)) as i64))
    }
}
