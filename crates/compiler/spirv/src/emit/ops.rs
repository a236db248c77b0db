//! The operations of one lane.

use super::{Emitter, ty_of};
use crate::recipes::{Dish, Recipe};
use crate::writer::{Ty, Val};
use rukh_ir::{Kind, Op, Type, Value};
use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, GLOp, Op as Code, PackedVectorFormat};
use std::rc::Rc;

fn as_float(bits: Val<'_>) -> Val<'_> {
    bits.unary(Code::Bitcast, if bits.ty == Ty::U64 { Ty::F64 } else { Ty::F32 })
}

fn as_bits(float: Val<'_>) -> Val<'_> {
    float.unary(Code::Bitcast, if float.ty == Ty::F64 { Ty::U64 } else { Ty::U32 })
}

/// The driver must neither fuse nor reorder what the machine code has kept apart.
fn exact(result: Val<'_>) -> Val<'_> {
    result.writer.decorate(result.id, Decoration::NoContraction, &[]);
    as_bits(result)
}

/// Whether it makes a new float, by itself or by its recipe. The others only compare.
fn is_arithmetic(op: Op) -> bool {
    op.float_operands() > 0 && !matches!(op, Op::FEq | Op::FLt | Op::FLe | Op::Unordered | Op::FMin | Op::FMax)
}

impl<'w> Emitter<'w> {
    pub(super) fn operation_of(&self, value: Value, op: Op, part: u32) -> Val<'w> {
        let function = self.function;
        let args = &function[value].args;
        let ty = function.operand_type(value);
        let is_flushed_by_card = op == Op::Flush
            && function.header.reads_denormals_as_zero
            && matches!(function[args[0]].kind, Kind::Op(Op::FAdd | Op::FSub | Op::FMul | Op::Fma));
        let named = self.target.natives.named(function, value);
        if is_flushed_by_card || op.is_named() && named.is_none() {
            return self.get(args[0], part);
        }
        let (op, used) = named.unwrap_or((op, args));
        let operand = |&arg: &Value| match function.constant(arg) {
            // Mesa 22 folds arithmetic with a zero that it can see, and loses the result's sign or a NaN.
            Some(bits) if is_arithmetic(op) && bits & !ty.sign_bit() == 0 => {
                self.hidden_zero(ty_of(function[arg].ty)) | bits
            }
            _ => self.get(arg, part),
        };
        self.operation(op, ty, &Vec::from_iter(used.iter().map(operand)))
    }

    /// `ty` is the width that it works in. A named function comes without its value.
    pub(super) fn operation(&self, op: Op, ty: Type, operands: &[Val<'w>]) -> Val<'w> {
        if ty == Type::Bool && !matches!(op, Op::And | Op::Or | Op::Xor | Op::Eq | Op::Select) {
            let words: Vec<_> = operands.iter().map(|operand| operand.low()).collect();
            return self.operation(op, Type::I32, &words).resize(Ty::Bool);
        }
        let padded = [0, 1, 2].map(|number| *operands.get(number).unwrap_or(&operands[0]));
        match op {
            _ if self.target.natives.has(op, ty) => self.native(op, padded),
            Op::FDiv => self.quotient(ty, operands),
            _ => self.cook(Dish::Op(op), ty, operands).unwrap_or_else(|| self.of_integers(op, padded)),
        }
    }

    /// One that is correctly rounded, which Vulkan's is not.
    fn quotient(&self, ty: Type, operands: &[Val<'w>]) -> Val<'w> {
        let cook = |dish, operands: &[Val<'w>]| self.cook(dish, ty, operands).expect("a division has recipes");
        let flushes = self.function.header.reads_denormals_as_zero;
        let as_read = |&operand: &Val<'w>| if flushes { cook(Dish::Op(Op::Flush), &[operand]) } else { operand };
        let of_any = || vec![cook(Dish::AnyQuotient, &Vec::from_iter(operands.iter().map(as_read)))];
        let ordinary = cook(Dish::OrdinaryQuotient, operands);
        self.writer.choose(!cook(Dish::AreOrdinary, operands), of_any, || vec![ordinary])[0]
    }

    /// The card's own instruction for one of [`Natives::candidates`](crate::Natives::candidates).
    fn native(&self, op: Op, [a, b, c]: [Val<'w>; 3]) -> Val<'w> {
        let writer = self.writer;
        let [x, y, z] = [a, b, c].map(as_float);
        let maths = |function, operands: &[u32]| exact(writer.maths(function, x.ty, operands));
        let dot = |code| {
            writer.require(Capability::DotProduct);
            writer.require(Capability::DotProductInput4x8BitPacked);
            writer.op(code, Ty::U32, &[a.id, b.id, PackedVectorFormat::PackedVectorFormat4x8Bit as u32])
        };
        match op {
            Op::Fma => maths(GLOp::Fma, &[x.id, y.id, z.id]),
            Op::FDiv => exact(x.binary(Code::FDiv, y)),
            Op::FMin => maths(GLOp::NMin, &[x.id, y.id]),
            Op::FMax => maths(GLOp::NMax, &[x.id, y.id]),
            Op::Scale => maths(GLOp::Ldexp, &[x.id, b.id]),
            Op::Truncate => maths(GLOp::Trunc, &[x.id]),
            Op::RoundEven => maths(GLOp::RoundEven, &[x.id]),
            Op::Floor => maths(GLOp::Floor, &[x.id]),
            Op::Ceil => maths(GLOp::Ceil, &[x.id]),
            Op::FloatToSigned => x.unary(Code::ConvertFToS, Ty::U32),
            Op::FloatToUnsigned => x.unary(Code::ConvertFToU, Ty::U32),
            Op::F16ToF32 => as_bits(writer.maths(GLOp::UnpackHalf2x16, Ty::Singles, &[a.id]).element(0)),
            Op::F32ToF16 => {
                // RADV's packing rounds towards zero, so it gets what is a half already.
                let rounded = x.unary(Code::FConvert, Ty::F16).unary(Code::FConvert, Ty::F32);
                writer.decorate(rounded.id, Decoration::NoContraction, &[]);
                let pair = writer.op(Code::CompositeConstruct, Ty::Singles, &[rounded.id, as_float(a.like(0)).id]);
                writer.maths(GLOp::PackHalf2x16, Ty::U32, &[pair.id])
            }
            Op::NamedHalfFma => {
                writer.require(Capability::Float16);
                writer.require(Capability::Int16);
                let halves = [a.low(), a.high(), b].map(|single| as_float(single).unary(Code::FConvert, Ty::F16).id);
                let sum = writer.maths(GLOp::Fma, Ty::F16, &halves);
                writer.decorate(sum.id, Decoration::NoContraction, &[]);
                sum.unary(Code::Bitcast, Ty::U16).resize(Ty::U32)
            }
            Op::NamedReciprocal => {
                let one = if x.ty == Ty::F64 { 1f64.to_bits() } else { 1f32.to_bits().into() };
                as_bits(as_float(a.like(one)).binary(Code::FDiv, x))
            }
            Op::NamedReciprocalRoot => maths(GLOp::InverseSqrt, &[x.id]),
            Op::NamedExp2 => maths(GLOp::Exp2, &[x.id]),
            Op::NamedLog2 => maths(GLOp::Log2, &[x.id]),
            Op::NamedSignedDot => dot(Code::SDot),
            Op::NamedUnsignedDot => dot(Code::UDot),
            _ => unreachable!("{op:?} is no candidate"),
        }
    }

    /// `None` if there is no recipe.
    pub(super) fn cook(&self, dish: Dish, ty: Type, operands: &[Val<'w>]) -> Option<Val<'w>> {
        let write = || Recipe::new(dish, ty).map(Rc::new);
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
                match op {
                    // A recipe divides only to get an estimate of a reciprocal.
                    Op::FDiv => self.native(Op::NamedReciprocal, [args[1]; 3]),
                    _ => self.operation(op, recipe.function.operand_type(step), &args),
                }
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
            // Vulkan's is not correctly rounded, and neither is the instruction that it comes from.
            Op::Sqrt => maths(GLOp::Sqrt),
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
