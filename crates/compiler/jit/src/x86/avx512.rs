//! Operations that are one instruction of AVX-512, or nearly, where LLVM would not find that itself.

use super::Simd;
use rukh_ir::{Function, Kind, Op, Value};
use rukh_llvm::writer::{I32, Operand, Ty, Writer, as_bits, as_float};

/// The intrinsics' word for the rounding mode in force.
const CURRENT_ROUNDING: u32 = 4;

/// The result of a varying operation, if it has such an instruction.
pub(crate) fn special_instruction(
    out: &mut Writer,
    simd: Simd,
    function: &Function,
    value: Value,
    args: &[Operand],
) -> Option<Operand> {
    let Kind::Op(op @ (Op::Scale | Op::FMin | Op::FMax | Op::FloatToSigned | Op::FloatToUnsigned)) =
        function[value].kind
    else {
        return None;
    };
    if simd != Simd::Avx512 || !function[value].varying {
        return None;
    }
    let bits: Vec<_> = args.iter().map(|arg| out.per_lane(arg)).collect();
    let x = as_float(out, &bits[0]);
    let format = if x.ty.element == "double" { "pd" } else { "ps" };
    let result = match op {
        Op::Scale => {
            let exponent = out.convert("sitofp", &bits[1], x.ty.element);
            by_registers(out, &format!("scalef.{format}"), &[&x, &exponent], None, x.ty)
        }
        Op::FMin | Op::FMax => {
            let y = as_float(out, &bits[1]);
            let range =
                by_registers(out, &format!("range.{format}"), &[&x, &y], Some(4 + u32::from(op == Op::FMax)), x.ty);
            // A quiet NaN loses by itself.
            let signalling = function[value].args.iter().zip([(&x, &y), (&y, &x)]);
            signalling.filter(|(arg, _)| may_signal(function, **arg)).fold(range, |result, (_, (own, other))| {
                let is_nan = out.binary("fcmp uno", own, own);
                out.select(&is_nan, other, &result)
            })
        }
        // Whatever is out of range becomes the least signed number, or the greatest unsigned one.
        Op::FloatToSigned => {
            let whole = by_registers(out, &format!("cvtt{format}2dq"), &[&x], None, x.ty.with("i32"));
            let is_great = out.with_constant("fcmp oge", &x, "2147483648.0");
            let limited = out.select(&is_great, &Operand::new(I32, i32::MAX), &whole);
            let is_nan = out.binary("fcmp uno", &x, &x);
            out.select(&is_nan, &Operand::new(I32, 0), &limited)
        }
        _ => {
            let whole = by_registers(out, &format!("cvtt{format}2udq"), &[&x], None, x.ty.with("i32"));
            let is_positive = out.with_constant("fcmp ogt", &x, "0.0");
            out.select(&is_positive, &whole, &Operand::new(I32, 0))
        }
    };
    Some(as_bits(out, &result))
}

fn may_signal(function: &Function, value: Value) -> bool {
    match function[value].kind {
        Kind::Op(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma | Op::Sqrt) => {
            // LLVM drops a step that changes no number, such as a product with 1.
            function[value].args.iter().any(|&arg| function.constant(arg).is_some())
        }
        Kind::Const(bits) => rukh_ir::eval(Op::Unordered, function[value].ty, [bits, bits, 0]) != 0,
        _ => true,
    }
}

/// Calls an intrinsic for each register's worth of lanes, with none masked.
fn by_registers(out: &mut Writer, name: &str, args: &[&Operand], control: Option<u32>, result: Ty) -> Operand {
    let width = if args[0].ty.element == "double" { 8 } else { 16 };
    let ty = result.times(width);
    let parts: Vec<_> = (0..out.lanes)
        .step_by(width as usize)
        .map(|first| {
            let mut all: Vec<_> = args.iter().map(|arg| out.shuffle(arg, None, first..first + width)).collect();
            all.extend(control.map(|control| Operand::new(I32, control)));
            all.extend([
                Operand::new(ty, "poison"),
                Operand::new(Ty::integer(width), -1),
                Operand::new(I32, CURRENT_ROUNDING),
            ]);
            out.intrinsic(&format!("x86.avx512.mask.{name}.512"), &[], Some(ty), &all.iter().collect::<Vec<_>>())
        })
        .collect();
    out.concatenate(&parts)
}
