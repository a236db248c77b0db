//! Leaves the flushing of denormal operands to the CPU, which has a mode for it. Code for gfx803 flushes every operand
//! and every result, which takes several times as long as its arithmetic.
//!
//! Call a word *clean* if it is never a denormal, and *raw* another that gives it when it is flushed. Arithmetic then
//! takes raw operands, and selections and phis pass them on. A flush is left only where the bits themselves are used.
//!
//! **Needs** nothing.
//!
//! **Sound because** every float operand in the function is clean. So the mode changes no operation on the old
//! operands, and it reads a raw operand as the clean one.
//!
//! **Gives up on** the whole function if an operand may be a denormal, since the mode holds for all: on doubles, matrix
//! products, images, atomics on floats, and the operations whose inner steps need denormals. A card's mode flushes
//! results too, so for a card it also gives up if a result is used without a flush.

use crate::rebuild::{Rebuild, Terms, rebuild};
use rukh_ir::{Flow, Function, Kind, Op, Term, Type, Value, eval};

/// With fewer flushes than this, setting the mode would cost more.
const FEWEST_FLUSHES: usize = 2;

pub(crate) fn leave_to_cpu(function: &Function) -> Option<Function> {
    let flow = Flow::new(function);
    let live = flow.live_values(function);
    let values = || function.values().filter(|value| live[value.index()]);
    let flushes = values().filter(|&value| function[value].kind == Kind::Op(Op::Flush)).count();
    (flushes >= FEWEST_FLUSHES).then_some(())?;
    let is_clean = clean_values(function);
    values().all(|value| suits_mode(function, value, &is_clean)).then_some(())?;
    (!function.header.is_for_card || !values().any(|value| sees_underflow(function, value))).then_some(())?;

    let has_flush = values_with_flushes(function, &is_clean);
    let mut changed = rebuild(function, |rebuild| {
        // The copy of each value with a flush in it is the flush of its raw form.
        let mut phis = Vec::new();
        let mut raws = vec![None; live.len()];
        rebuild.run(&flow, |rebuild, value| {
            let inst = &function[value];
            let raw = match inst.kind {
                Kind::Op(Op::Flush) => raw_form(rebuild, &raws, inst.args[0]),
                Kind::Phi { .. } if has_flush[value.index()] => {
                    let phi = rebuild.builder.phi(inst.ty, inst.varying, false);
                    phis.push((value, phi));
                    phi
                }
                Kind::Op(op) if has_flush[value.index()] => {
                    let args: Terms<'_> = inst.args.iter().map(|&arg| raw_form(rebuild, &raws, arg)).collect();
                    rebuild.builder.op(op, &args)
                }
                Kind::Op(op) if takes_raw_operands(function, value, op) => {
                    let mut args = rebuild.args(value);
                    let floats = args.iter_mut().zip(&inst.args).take(op.float_operands());
                    floats.for_each(|(arg, &old)| *arg = raw_form(rebuild, &raws, old));
                    return Some(rebuild.builder.op(op, &args));
                }
                _ => return None,
            };
            raws[value.index()] = Some(raw);
            Some(raw.unary(Op::Flush))
        });
        for (old, phi) in phis {
            rebuild.set_incoming(old, phi, |rebuild, at| raw_form(rebuild, &raws, function[old].args[at]));
        }
    });
    changed.header.reads_denormals_as_zero = true;
    Some(changed)
}

fn raw_form<'b>(rebuild: &mut Rebuild<'_, 'b>, raws: &[Option<Term<'b>>], value: Value) -> Term<'b> {
    raws[value.index()].unwrap_or_else(|| rebuild.get(value))
}

/// A minimum passes on the bits of an operand. LLVM may test for equality with 0 by the bits, whatever the mode.
fn takes_raw_operands(function: &Function, value: Value, op: Op) -> bool {
    let is_zero = |&arg: &Value| function.constant(arg).is_some_and(|bits| bits & !Type::I32.sign_bit() == 0);
    match op {
        Op::FMin | Op::FMax => false,
        Op::FEq | Op::FLt | Op::FLe => !function[value].args.iter().any(is_zero),
        _ => true,
    }
}

/// Whether a value could tell that one of its operands had been flushed.
fn sees_underflow(function: &Function, value: Value) -> bool {
    let may_underflow = |&arg: &Value| {
        matches!(function[arg].kind, Kind::Op(op) if op.may_underflow()) && !function[arg].is_never_denormal()
    };
    !matches!(function[value].kind, Kind::Op(Op::Flush | Op::F32ToF16))
        && function[value].args.iter().any(may_underflow)
}

fn suits_mode(function: &Function, value: Value, is_clean: &[bool]) -> bool {
    let inst = &function[value];
    match inst.kind {
        Kind::Op(Op::FmaUp | Op::DivScale | Op::DivIsScaled | Op::DivUnscale | Op::DivFixup) | Kind::Product(_) => {
            false
        }
        Kind::Op(Op::Flush) => inst.ty == Type::I32,
        Kind::Op(op) => inst.args[..op.float_operands()].iter().all(|arg| is_clean[arg.index()]),
        Kind::Access(access) => !access.action.reads_floats(),
        _ => true,
    }
}

/// The operands of which a value is one, but perhaps for its sign.
fn passed_on(function: &Function, value: Value) -> Option<&[Value]> {
    let inst = &function[value];
    let has_constant = |bits: u64| function.constant(inst.args[1]) == Some(bits);
    match inst.kind {
        Kind::Phi { .. } => Some(&inst.args),
        Kind::Op(Op::Select) => Some(&inst.args[1..]),
        Kind::Op(Op::Xor | Op::Or) if has_constant(Type::I32.sign_bit()) => Some(&inst.args[..1]),
        Kind::Op(Op::And) if has_constant(Type::I32.sign_bit() - 1) => Some(&inst.args[..1]),
        _ => None,
    }
}

/// All start as clean, so that a loop's sum can stay so.
fn clean_values(function: &Function) -> Vec<bool> {
    use Op::*;
    let mut is_clean: Vec<_> = function.values().map(|value| function[value].ty == Type::I32).collect();
    let stays_clean = |value: Value, is_clean: &[bool]| {
        let all = |args: &[Value]| args.iter().all(|arg| is_clean[arg.index()]);
        let is_normal = |bits: u64| eval(Flush, Type::I32, [bits, 0, 0]) == bits;
        match function[value].kind {
            Kind::Const(bits) => is_normal(bits),
            Kind::Table(id) => function.table(id).iter().all(|&bits| is_normal(bits)),
            Kind::Op(Flush | SignedToF32 | UnsignedToF32 | F16ToF32 | Floor | Ceil | Truncate | RoundEven | Sqrt) => {
                true
            }
            Kind::Op(FMin | FMax) => all(&function[value].args),
            Kind::Op(op) if op.is_named() => all(&function[value].args[..1]),
            _ => function[value].is_never_denormal() || passed_on(function, value).is_some_and(all),
        }
    };
    let mut is_changed = true;
    while std::mem::take(&mut is_changed) {
        for value in function.values() {
            if is_clean[value.index()] && !stays_clean(value, &is_clean) {
                is_clean[value.index()] = false;
                is_changed = true;
            }
        }
    }
    is_clean
}

/// The flushes, and the clean values that pass one on.
fn values_with_flushes(function: &Function, is_clean: &[bool]) -> Vec<bool> {
    let mut has_flush: Vec<_> = function.values().map(|value| function[value].kind == Kind::Op(Op::Flush)).collect();
    let mut is_changed = true;
    while std::mem::take(&mut is_changed) {
        for value in function.values().filter(|value| is_clean[value.index()]) {
            let mut sources = passed_on(function, value).into_iter().flatten();
            let passes_flush =
                sources.clone().all(|arg| is_clean[arg.index()]) && sources.any(|arg| has_flush[arg.index()]);
            if passes_flush && !std::mem::replace(&mut has_flush[value.index()], true) {
                is_changed = true;
            }
        }
    }
    has_flush
}
