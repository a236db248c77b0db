//! The way into and out of float arithmetic: signs, flushing, `omod`, `clamp` and the rounding of halves.

use super::Context;
use crate::mode::Mode;
use crate::name::{F16, Number};
use rukh_ir::{Op, Term};
use rukh_isa::{Field, Generation};

pub(crate) fn with_sign(bits: Term<'_>, number: Number, absolute: bool, negate: bool) -> Term<'_> {
    let sign = 1 << (number.bits - 1);
    bits & if absolute { !sign } else { u64::MAX } ^ if negate { sign } else { 0 }
}

pub(crate) fn flush_bits(bits: Term<'_>, number: Number) -> Term<'_> {
    if number == F16 { (bits & 0x7c00).equals(0).select(bits & 0x8000, bits) } else { bits.unary(Op::Flush) }
}

pub(crate) fn unpack(mode: Mode, bits: Term<'_>, number: Number) -> Term<'_> {
    let bits = if mode.flushes_sources(number) { flush_bits(bits, number) } else { bits };
    if number == F16 { bits.unary(Op::F16ToF32) } else { bits }
}

/// A result's bits, after `omod`, `clamp`, rounding to its format and flushing.
pub(crate) fn finish<'b>(cx: &Context<'_, 'b>, mut value: Term<'b>, number: Number) -> Term<'b> {
    // gfx12 has lost the two bits of the mode that turn these modifiers down.
    let mode = cx.mode();
    let is_gfx12 = cx.generation() == Generation::Gfx12;
    let omod = cx.instruction.field(Field::Omod);
    let is_scaled = omod != 0 && (is_gfx12 || !mode.is_ieee() && mode.flushes_results(number));
    if is_scaled {
        value = mode.rounding(number).mul(value, value.like([2.0, 4.0, 0.5][omod as usize - 1])).fadd(0.0);
    }
    if cx.clamps() {
        let clamped = value.like(0.0).flt(value).select(value.flt(1.0).select(value, 1.0), 0.0);
        value = if is_gfx12 || mode.clamps_nan_to_zero() { clamped } else { value.is_nan().select(value, clamped) };
    }
    if number == F16 && mode.saturates_halves() {
        value = value.fabs().flt(f64::INFINITY).select(value.fmax(-65504.0).fmin(65504.0), value);
    }
    let bits = if number == F16 { mode.rounding(F16).narrow(value) } else { value };
    if is_scaled || mode.flushes_results(number) { flush_bits(bits, number) } else { bits }
}
