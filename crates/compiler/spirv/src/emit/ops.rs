//! The operations of one lane.

use super::{Emitter, ty_of};
use crate::recipes::{Dish, Recipe};
use crate::writer::{Ty, Val};
use rukh_ir::{Kind, Op, Type, Value};
use rustc_hash::FxHashMap;
use spirv::{Decoration, GLOp, Op as Code};
use std::rc::Rc;

fn as_float(bits: Val<'_>) -> Val<'_> {
    bits.unary(Code::Bitcast, if bits.ty == Ty::U64 { Ty::F64 } else { Ty::F32 })
}

fn as_bits(float: Val<'_>) -> Val<'_> {
    float.unary(Code::Bitcast, if float.ty == Ty::F64 { Ty::U64 } else { Ty::U32 })
}

impl<'w> Emitter<'w> {
    /// `ty` is the width that it works in.
    pub(super) fn operation(&self, op: Op, ty: Type, operands: &[Val<'w>]) -> Val<'w> {
        if ty == Type::Bool && !matches!(op, Op::And | Op::Or | Op::Xor | Op::Eq | Op::Select) {
            let words: Vec<_> = operands.iter().map(|operand| operand.low()).collect();
            return self.operation(op, Type::I32, &words).resize(Ty::Bool);
        }
        let padded = [0, 1, 2].map(|number| *operands.get(number).unwrap_or(&operands[0]));
        self.cook(Dish::Op(op), ty, operands).unwrap_or_else(|| self.of_integers(op, padded))
    }

    /// `None` if there is no recipe.
    pub(super) fn cook(&self, dish: Dish, ty: Type, operands: &[Val<'w>]) -> Option<Val<'w>> {
        let write = || Recipe::new(dish, ty, self.target).map(Rc::new);
        let recipe = self.recipes.borrow_mut().entry((dish, ty)).or_insert_with(write).clone()?;
        Some(self.step_of(&recipe, recipe.result, operands, &mut FxHashMap::default()))
    }

    fn step_of(
        &self,
        recipe: &Recipe,
        step: Value,
        operands: &[Val<'w>],
        made: &mut FxHashMap<Value, Val<'w>>,
    ) -> Val<'w> {
        let inst = &recipe.function[step];
        let result = match inst.kind {
            _ if made.contains_key(&step) => return made[&step],
            Kind::Argument(number) => operands[number as usize],
            Kind::Const(bits) => self.writer.constant(ty_of(inst.ty), bits),
            Kind::Op(op) => {
                let args: Vec<_> = inst.args.iter().map(|&arg| self.step_of(recipe, arg, operands, made)).collect();
                self.operation(op, recipe.function.operand_type(step), &args)
            }
            kind => unreachable!("a recipe has a {kind:?}"),
        };
        made.insert(step, result);
        result
    }

    fn of_integers(&self, op: Op, [a, b, c]: [Val<'w>; 3]) -> Val<'w> {
        let maths = |function, operands: &[u32]| self.writer.maths(function, a.ty, operands);
        let count = || b & if a.ty == Ty::U64 { 63 } else { 31 };
        let divide = |code| b.equals(0).select(b, a.binary(code, b.equals(0).select(b.like(1), b)));
        let sign_shift = |value: Val<'w>, count: u64| value.binary(Code::ShiftRightArithmetic, count);
        match op {
            Op::Add => a + b,
            Op::Sub => a - b,
            Op::Mul => a * b,
            Op::DivU => divide(Code::UDiv),
            Op::RemU => divide(Code::UMod),
            Op::DotHalves => sign_shift(a << 16, 16) * sign_shift(b << 16, 16) + sign_shift(a, 16) * sign_shift(b, 16),
            Op::Carry => (a + b).is_below(b),
            Op::AddWithCarry => a + b + c.low(),
            Op::SubWithBorrow => a - b - c.low(),
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Shl => a << count(),
            Op::ShrU => a >> count(),
            Op::ShrS => a.binary(Code::ShiftRightArithmetic, count()),
            Op::MinS => maths(GLOp::SMin, &[a.id, b.id]),
            Op::MinU => maths(GLOp::UMin, &[a.id, b.id]),
            Op::MaxS => maths(GLOp::SMax, &[a.id, b.id]),
            Op::MaxU => maths(GLOp::UMax, &[a.id, b.id]),
            Op::CountOnes => a.unary(Code::BitCount, a.ty),
            // Both searches give -1 for 0.
            Op::LeadingZeros => a.like(31) - maths(GLOp::FindUMsb, &[a.id]),
            Op::TrailingZeros => maths(GLOp::UMin, &[maths(GLOp::FindILsb, &[a.id]).id, a.like(32).id]),
            Op::ReverseBits => a.unary(Code::BitReverse, a.ty),
            Op::Eq => a.equals(b),
            Op::LtS => a.compare(Code::SLessThan, b),
            Op::LtU => a.is_below(b),
            Op::Select => a.select(b, c),
            Op::Pack => a.pack(b),
            Op::Low => a.low(),
            Op::High => a.high(),
            Op::ZeroExtend => a.resize(Ty::U64),
            Op::SignExtend => a.unary(Code::SConvert, Ty::U64),
            Op::SignedToF32 => as_bits(a.unary(Code::ConvertSToF, Ty::F32)),
            Op::UnsignedToF32 => as_bits(a.unary(Code::ConvertUToF, Ty::F32)),
            Op::SignedToF64 => as_bits(a.unary(Code::ConvertSToF, Ty::F64)),
            Op::UnsignedToF64 => as_bits(a.unary(Code::ConvertUToF, Ty::F64)),
            _ => self.of_floats(op, [a, b, c]),
        }
    }

    fn of_floats(&self, op: Op, operands: [Val<'w>; 3]) -> Val<'w> {
        let writer = self.writer;
        let floats: Vec<_> = operands[..op.float_operands()].iter().copied().map(as_float).collect();
        let ids: Vec<_> = floats.iter().map(|float| float.id).collect();
        let x = floats[0];
        // The driver must neither fuse nor reorder what the machine code has kept apart.
        let exact = |result: Val<'w>| {
            writer.decorate(result.id, Decoration::NoContraction, &[]);
            as_bits(result)
        };
        let arithmetic = |code| exact(writer.op(code, x.ty, &ids));
        let maths = |function| exact(writer.maths(function, x.ty, &ids));
        let compare = |code| writer.op(code, Ty::Bool, &ids);
        let is_below = |limit: f64| {
            let bits = if x.ty == Ty::F64 { limit.to_bits() } else { (limit as f32).to_bits().into() };
            x.compare(Code::FOrdLessThan, as_float(operands[0].like(bits)))
        };
        let saturated = |code, lowest: f64, end: f64| {
            let [least, most] = [lowest, end - 1.0].map(|limit| writer.word(limit as i64 as u32));
            let within = is_below(end).select(is_below(lowest).select(least, x.unary(code, Ty::U32)), most);
            x.unary(Code::IsNan, Ty::Bool).select(writer.word(0), within)
        };
        match op {
            Op::FAdd => arithmetic(Code::FAdd),
            Op::FSub => arithmetic(Code::FSub),
            Op::FMul => arithmetic(Code::FMul),
            // These two are not correctly rounded in Vulkan. Machine code has only approximate instructions for them.
            Op::FDiv => arithmetic(Code::FDiv),
            Op::Sqrt => maths(GLOp::Sqrt),
            Op::Fma => maths(GLOp::Fma),
            Op::Floor => maths(GLOp::Floor),
            Op::Ceil => maths(GLOp::Ceil),
            Op::Truncate => maths(GLOp::Trunc),
            Op::RoundEven => maths(GLOp::RoundEven),
            Op::FEq => compare(Code::FOrdEqual),
            Op::FLt => compare(Code::FOrdLessThan),
            Op::FLe => compare(Code::FOrdLessThanEqual),
            Op::Unordered => x.unary(Code::IsNan, Ty::Bool) | floats[1].unary(Code::IsNan, Ty::Bool),
            Op::F32ToF64 => as_bits(x.unary(Code::FConvert, Ty::F64)),
            Op::F64ToF32 => as_bits(x.unary(Code::FConvert, Ty::F32)),
            Op::FloatToSigned => saturated(Code::ConvertFToS, -2f64.powi(31), 2f64.powi(31)),
            Op::FloatToUnsigned => saturated(Code::ConvertFToU, 0.0, 2f64.powi(32)),
            _ => unreachable!("{op:?} has a recipe"),
        }
    }
}
