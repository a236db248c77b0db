//! What a card can do.

use rukh_ir::{Function, Kind, Op, Type, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    pub subgroup_size: u32,
    pub most_invocations: u32,
    pub most_lds_bytes: u32,
    /// For each invocation.
    pub most_private_bytes: u32,
    /// The driver would take too long over a longer shader.
    pub most_words: usize,
    pub has_wide_atomics: bool,
    /// For singles, doubles and halves.
    pub floats: [Floats; 3],
    /// Its driver may end a loop that is not over.
    pub cuts_loops: bool,
    /// A subgroup's invocations need no barrier to meet. Mesa 26's software driver takes one for the whole workgroup's.
    pub runs_in_step: bool,
    /// The last three are beyond what Vulkan promises.
    pub natives: Natives,
    /// An access of global memory may have any address, unless that is uniform.
    pub allows_unaligned: bool,
    /// Past the end of shared memory, reads give 0 and writes are dropped.
    pub bounds_lds: bool,
}

/// The modes that a shader may ask for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Floats {
    pub can_keep_denormals: bool,
    pub can_flush_denormals: bool,
    pub can_keep_specials: bool,
    pub can_round_to_nearest: bool,
}

/// The operations for which the card's own instruction is right in every corner, so that no recipe is needed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Natives {
    /// A bit for each operation, in words and in double words.
    by_width: [u128; 2],
}

const _: () = assert!(Op::ALL.len() <= u128::BITS as usize);

impl Natives {
    /// Those that have an instruction which may do.
    pub fn candidates() -> impl Iterator<Item = (Op, Type)> {
        use Op::*;
        let arithmetic =
            [Fma, FDiv, FMin, FMax, Scale, FloatToSigned, FloatToUnsigned, NamedReciprocal, NamedReciprocalRoot];
        let roundings = [Truncate, RoundEven, Floor, Ceil];
        let of_both = arithmetic.into_iter().chain(roundings);
        let of_words = [NamedExp2, NamedLog2, NamedSignedDot, NamedUnsignedDot];
        let of_halves = [F16ToF32, F32ToF16, NamedHalfFma];
        let words = of_both.clone().chain(of_words).chain(of_halves).map(|op| (op, Type::I32));
        words.chain(of_both.map(|op| (op, Type::I64)))
    }

    /// If the card's instruction for a named function gives this value: that function, and its operands.
    pub(crate) fn named<'f>(&self, function: &'f Function, value: Value) -> Option<(Op, &'f [Value])> {
        let is_rounding = function[value].kind == Kind::Op(Op::F32ToF16);
        let inst = &function[if is_rounding { function[value].args[0] } else { value }];
        let Kind::Op(op) = inst.kind else { return None };
        let is_native = op.is_named() && is_rounding == (op == Op::NamedHalfFma) && self.has(op, inst.ty);
        is_native.then(|| (op, &inst.args[1..]))
    }

    pub fn has(&self, op: Op, ty: Type) -> bool {
        self.by_width[usize::from(ty == Type::I64)] >> op as u32 & 1 != 0
    }
}

impl Extend<(Op, Type)> for Natives {
    fn extend<I: IntoIterator<Item = (Op, Type)>>(&mut self, more: I) {
        for (op, ty) in more {
            self.by_width[usize::from(ty == Type::I64)] |= 1 << op as u32;
        }
    }
}
