//! Lanewise operations. Each must give the bits of `rukh_ir::eval`, and never LLVM's poison.

use super::Emitter;
use super::values::Room;
use crate::x86;
use rukh_ir::{LAST_PLAIN_EXPONENT, Op, Type, Value};
use rukh_llvm::writer::{I32, I64, Operand, Ty, Writer, as_bits, as_float, assign, put};

impl Emitter<'_> {
    pub(super) fn operation(&mut self, op: Op, width: Type, args: &[Operand]) -> Operand {
        let lanes = args.iter().find_map(|arg| arg.ty.lanes);
        if op == Op::Select {
            return self.out.select(&args[0], &args[1], &args[2]);
        }
        let args: Vec<_> = args.iter().map(|arg| self.out.spread(arg, Ty { lanes, ..arg.ty })).collect();
        if op == Op::DotHalves && lanes.is_some() {
            return x86::dot_halves(&mut self.out, self.plan.simd, [&args[0], &args[1]]);
        }
        inline(&mut self.out, op, &args).unwrap_or_else(|| self.call_evaluate(op, width, &args))
    }

    /// The lesser or greater of a float and a constant is one instruction, unless a zero's sign is at stake.
    pub(super) fn with_limit(&mut self, value: Value, op: Op, args: &[Operand]) -> Option<Operand> {
        let inst = &self.function[value];
        let function = self.function;
        let (test, losing_zero) = match op {
            Op::FMin => ("fcmp olt", 0),
            Op::FMax => ("fcmp ogt", inst.ty.sign_bit()),
            _ => return None,
        };
        let is_plain = |bits: u64| bits != losing_zero && rukh_ir::eval(Op::Unordered, inst.ty, [bits, bits, 0]) == 0;
        let at = inst.args.iter().position(|&arg| function.constant(arg).is_some_and(is_plain))?;
        let [x, limit] = [1 - at, at].map(|at| as_float(&mut self.out, &args[at]));
        let wins = self.out.binary(test, &x, &limit);
        let winner = self.out.select(&wins, &x, &limit);
        Some(as_bits(&mut self.out, &winner))
    }

    /// Every sine of a double asks for these bits, and they are a constant for all but huge angles.
    pub(super) fn two_over_pi_bits(&mut self, value: Value, op: Op, args: &[Operand]) -> Option<Operand> {
        let inst = &self.function[value];
        let segment = self.function.constant(*inst.args.get(1).filter(|_| op == Op::TwoOverPiBits)?)?;
        let magnitude = self.out.with_constant("and", &args[0], i64::MAX);
        let is_plain = self.out.with_constant("icmp slt", &magnitude, (u64::from(LAST_PLAIN_EXPONENT) + 1) << 52);
        let are_plain = in_all_lanes(&mut self.out, &is_plain);
        let plain = self.out.constant(args[0].ty, rukh_ir::eval(op, Type::I64, [0, segment, 0]));
        let [huge, join] = ["huge", "reduced"].map(|hint| self.out.fresh(hint));
        let before = self.out.current.clone();
        put!(self.out, "br {are_plain}, label %{join}, label %{huge}, !prof !0");
        self.out.start(&huge);
        let any = self.operation(op, Type::I64, args);
        self.out.jump(&join);
        self.out.start(&join);
        Some(assign!(self.out, any.ty, "phi {} [{}, %{before}], [{}, %{huge}]", any.ty, plain.name, any.name))
    }

    fn call_evaluate(&mut self, op: Op, width: Type, args: &[Operand]) -> Operand {
        for (number, arg) in args.iter().enumerate() {
            let wide = self.out.convert("zext", arg, "i64");
            self.spill(&wide, Room::Operand(number));
        }
        let lanes = args[0].ty.lanes;
        put!(
            self.out,
            "call void @rukh_evaluate(ptr %buffer, i32 {}, i32 {}, i32 {})",
            op as u32,
            width.bits(),
            lanes.unwrap_or(1)
        );
        let room = self.room(Room::Result(0));
        let wide = self.out.load(Ty { lanes, ..I64 }, &room);
        self.out.convert("trunc", &wide, super::llvm_type(op.signature(width).1).element)
    }
}

/// `None` for an operation that is left to the runtime. All operands have the same number of lanes.
pub(super) fn inline(out: &mut Writer, op: Op, args: &[Operand]) -> Option<Operand> {
    integer(out, op, args).or_else(|| halves(out, op, args)).or_else(|| {
        let result = conversion(out, op, &args[0]).or_else(|| float(out, op, args))?;
        Some(as_bits(out, &result))
    })
}

fn in_all_lanes(out: &mut Writer, condition: &Operand) -> Operand {
    let bits = out.cast("bitcast", condition, Ty::integer(condition.ty.lanes.unwrap_or(1)));
    out.with_constant("icmp eq", &bits, -1)
}

/// LLVM writes the constants of both formats as the bits of a double.
fn float_constant(value: f64) -> String {
    format!("{:#018x}", value.to_bits())
}

fn integer(out: &mut Writer, op: Op, args: &[Operand]) -> Option<Operand> {
    let a = &args[0];
    let b = &args[1.min(args.len() - 1)];
    let mut shift = |instruction| {
        let count = out.with_constant("and", b, if a.ty.element == "i64" { 63 } else { 31 });
        out.binary(instruction, a, &count)
    };
    Some(match op {
        Op::Shl => shift("shl"),
        Op::ShrU => shift("lshr"),
        Op::ShrS => shift("ashr"),
        Op::Add => out.binary("add", a, b),
        Op::AddSaturating => out.math("sadd.sat", &[a, b]),
        Op::ShrHalves => {
            let count = out.with_constant("and", b, 15);
            let counts = out.with_constant("mul", &count, 0x1_0001);
            let halves = Ty::integer(16).times(2 * a.ty.lanes.unwrap_or(1));
            let [both, counts] = [a, &counts].map(|words| out.cast("bitcast", words, halves));
            let shifted = out.binary("ashr", &both, &counts);
            out.cast("bitcast", &shifted, a.ty)
        }
        Op::DotHalves => {
            let [low, high] = [16, 0].map(|raise| {
                let [a, b] = [a, b].map(|word| {
                    let raised = out.with_constant("shl", word, raise);
                    out.with_constant("ashr", &raised, 16)
                });
                out.binary("mul", &a, &b)
            });
            out.binary("add", &low, &high)
        }
        Op::Sub => out.binary("sub", a, b),
        Op::Mul => out.binary("mul", a, b),
        Op::And => out.binary("and", a, b),
        Op::Or => out.binary("or", a, b),
        Op::Xor => out.binary("xor", a, b),
        Op::Eq => out.binary("icmp eq", a, b),
        Op::LtS => out.binary("icmp slt", a, b),
        Op::LtU => out.binary("icmp ult", a, b),
        Op::MinS => out.math("smin", &[a, b]),
        Op::MinU => out.math("umin", &[a, b]),
        Op::MaxS => out.math("smax", &[a, b]),
        Op::MaxU => out.math("umax", &[a, b]),
        Op::CountOnes => out.math("ctpop", &[a]),
        Op::ReverseBits => out.math("bitreverse", &[a]),
        Op::LeadingZeros => out.count_zeros("ctlz", a),
        Op::TrailingZeros => out.count_zeros("cttz", a),
        Op::Carry => {
            let sum = out.binary("add", a, b);
            out.binary("icmp ult", &sum, a)
        }
        Op::AddWithCarry | Op::SubWithBorrow => {
            let instruction = if op == Op::AddWithCarry { "add" } else { "sub" };
            let first = out.binary(instruction, a, b);
            let carry = out.convert("zext", &args[2], "i32");
            out.binary(instruction, &first, &carry)
        }
        Op::DivU | Op::RemU => {
            let is_zero = out.with_constant("icmp eq", b, 0);
            let divisor = out.select(&is_zero, &Operand::new(b.ty.one(), 1), b);
            let result = out.binary(if op == Op::DivU { "udiv" } else { "urem" }, a, &divisor);
            out.select(&is_zero, &Operand::new(b.ty.one(), 0), &result)
        }
        _ => return None,
    })
}

/// For vectors these are shuffles, which LLVM merges better than shifts.
fn halves(out: &mut Writer, op: Op, args: &[Operand]) -> Option<Operand> {
    let a = &args[0];
    Some(match (op, a.ty.lanes) {
        (Op::ZeroExtend, _) => out.convert("zext", a, "i64"),
        (Op::SignExtend, _) => out.convert("sext", a, "i64"),
        (Op::Low, _) => out.convert("trunc", a, "i32"),
        (Op::High, Some(lanes)) => {
            let words = out.cast("bitcast", a, I32.times(2 * lanes));
            out.shuffle(&words, None, (0..lanes).map(|lane| 2 * lane + 1))
        }
        (Op::High, None) => {
            let shifted = out.with_constant("lshr", a, 32);
            out.cast("trunc", &shifted, I32)
        }
        (Op::Pack, Some(lanes)) => {
            let words = out.shuffle(a, Some(&args[1]), (0..lanes).flat_map(|lane| [lane, lanes + lane]));
            out.cast("bitcast", &words, I64.times(lanes))
        }
        (Op::Pack, None) => {
            let [low, high] = [a, &args[1]].map(|half| out.cast("zext", half, I64));
            let high = out.with_constant("shl", &high, 32);
            out.binary("or", &low, &high)
        }
        _ => return None,
    })
}

fn conversion(out: &mut Writer, op: Op, a: &Operand) -> Option<Operand> {
    let mut from_float = |instruction, element| {
        let x = as_float(out, a);
        out.convert(instruction, &x, element)
    };
    Some(match op {
        Op::F32ToF64 => from_float("fpext", "double"),
        Op::F64ToF32 => from_float("fptrunc", "float"),
        Op::F32ToF16 => {
            let half = from_float("fptrunc", "half");
            let bits = out.convert("bitcast", &half, "i16");
            out.convert("zext", &bits, "i32")
        }
        Op::F16ToF32 => {
            let bits = out.convert("trunc", a, "i16");
            let half = out.convert("bitcast", &bits, "half");
            out.convert("fpext", &half, "float")
        }
        Op::SignedToF32 => out.convert("sitofp", a, "float"),
        Op::UnsignedToF32 => out.convert("uitofp", a, "float"),
        Op::SignedToF64 => out.convert("sitofp", a, "double"),
        Op::UnsignedToF64 => out.convert("uitofp", a, "double"),
        Op::FloatToSigned => to_integer(out, a, "fptosi", i32::MIN.into(), i32::MAX.into()),
        Op::FloatToUnsigned => to_integer(out, a, "fptoui", 0, u32::MAX.into()),
        _ => return None,
    })
}

/// LLVM's own saturating conversions are done one lane at a time.
fn to_integer(out: &mut Writer, bits: &Operand, instruction: &str, least: i64, greatest: i64) -> Operand {
    let x = as_float(out, bits);
    let mut result = out.convert(instruction, &x, "i32");
    for (test, limit, instead) in [("fcmp oge", greatest + 1, greatest), ("fcmp ole", least, least), ("fcmp uno", 0, 0)]
    {
        let holds = out.with_constant(test, &x, float_constant(limit as f64));
        result = out.select(&holds, &Operand::new(I32, instead as i32), &result);
    }
    result
}

/// By the same three factors as in `rukh_ir::eval`. Nearly always two of them are 1 in all lanes.
fn scale(out: &mut Writer, x: &Operand, exponent: &Operand) -> Operand {
    let (integer, fraction, bias) = if x.ty.element == "double" { ("i64", 52, 1023) } else { ("i32", 23, 127) };
    let times_power = |out: &mut Writer, x: &Operand, exponent: &Operand| {
        let biased = out.with_constant("add", exponent, bias);
        let biased = out.convert("zext", &biased, integer);
        let power = out.with_constant("shl", &biased, fraction);
        let power = as_float(out, &power);
        out.binary("fmul", x, &power)
    };
    let [far, join] = ["far", "scaled"].map(|hint| out.fresh(hint));
    let near = times_power(out, x, exponent);
    let above_least = out.with_constant("add", exponent, bias - 1);
    let is_near = out.with_constant("icmp ult", &above_least, 2 * bias);
    let are_near = in_all_lanes(out, &is_near);
    let before = out.current.clone();
    put!(out, "br {are_near}, label %{join}, label %{far}, !prof !0");

    out.start(&far);
    let [least, greatest] = [1 - bias, bias].map(|end| out.constant(exponent.ty, end));
    let mut rest = exponent.clone();
    let parts = [(); 3].map(|()| {
        let part = out.math("smax", &[&rest, &least]);
        let part = out.math("smin", &[&part, &greatest]);
        rest = out.binary("sub", &rest, &part);
        part
    });
    let by_parts = parts.iter().rfold(x.clone(), |x, part| times_power(out, &x, part));
    out.jump(&join);
    out.start(&join);
    assign!(out, x.ty, "phi {} [{}, %{before}], [{}, %{far}]", x.ty, near.name, by_parts.name)
}

fn float(out: &mut Writer, op: Op, bits: &[Operand]) -> Option<Operand> {
    let args: Vec<_> = bits.iter().map(|bits| as_float(out, bits)).collect();
    let x = &args[0];
    let y = &args[1.min(args.len() - 1)];
    Some(match op {
        Op::FAdd => out.binary("fadd", x, y),
        Op::FSub => out.binary("fsub", x, y),
        Op::FMul => out.binary("fmul", x, y),
        Op::FDiv => out.binary("fdiv", x, y),
        Op::Fma => out.math("fma", &[x, y, &args[2]]),
        Op::Sqrt => out.math("sqrt", &[x]),
        Op::Scale => scale(out, x, &bits[1]),
        Op::Floor => out.math("floor", &[x]),
        Op::Ceil => out.math("ceil", &[x]),
        Op::Truncate => out.math("trunc", &[x]),
        Op::RoundEven => out.math("roundeven", &[x]),
        Op::FEq => out.binary("fcmp oeq", x, y),
        Op::FLt => out.binary("fcmp olt", x, y),
        Op::FLe => out.binary("fcmp ole", x, y),
        Op::Unordered => out.binary("fcmp uno", x, y),
        Op::FMin | Op::FMax => {
            // Each of the two is one instruction. They differ only for a NaN or for zeros of both signs.
            let (test, merge) = if op == Op::FMin { ("fcmp olt", "or") } else { ("fcmp ogt", "and") };
            let [first, second] = [(x, y), (y, x)].map(|(a, b)| {
                let wins = out.binary(test, a, b);
                let winner = out.select(&wins, a, b);
                as_bits(out, &winner)
            });
            let merged = out.binary(merge, &first, &second);
            [(x, &bits[1]), (y, &bits[0])].into_iter().fold(merged, |result, (loser, other)| {
                let is_nan = out.binary("fcmp uno", loser, loser);
                out.select(&is_nan, other, &result)
            })
        }
        Op::Flush => {
            let (exponent, sign) =
                if x.ty.element == "double" { (0x7ff_i64 << 52, i64::MIN) } else { (0xff << 23, i32::MIN.into()) };
            let exponent = out.with_constant("and", &bits[0], exponent);
            let is_denormal = out.with_constant("icmp eq", &exponent, 0);
            let zero = out.with_constant("and", &bits[0], sign);
            out.select(&is_denormal, &zero, &bits[0])
        }
        _ => return None,
    })
}
