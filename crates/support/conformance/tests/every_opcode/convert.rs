//! Conversions.

use crate::alu::scale;
use crate::wave::{SOURCES, Wave};
use rukh_isa::Field;

pub fn model(w: &mut Wave<'_>) -> Option<()> {
    let to = w.result_type();
    let from = w.source_type();
    let operation = w.operation.clone();
    let has = |part: &str| operation.split('_').any(|word| word.starts_with(part));
    let count = if has("pk32") || has("2xpk16") { 32 } else { 1 + usize::from(has("pk")) };
    let mut sources: Vec<_> = SOURCES.into_iter().filter(|&field| w.has(field)).collect();
    if let Some(byte) = operation.strip_prefix("cvt_ubyte") {
        w.put_float(to, 0, w.bits(Field::Src0, 8, byte.parse().ok()?) as f64, 0.0);
        return Some(());
    }
    if to.name == "u8" {
        let byte = to.saturate(w.float(Field::Src0, from, 0).round_ties_even() as i128);
        w.put(Field::Dst, 32, 0, w.bits(sources.get(2).copied().unwrap_or(Field::Dst), 32, 0).into());
        w.put(Field::Dst, 8, w.bits(Field::Src1, 2, 0) as usize, byte);
        return Some(());
    }
    if count * to.bits == 16 {
        w.accept_upper_half();
    }
    let power = if has("scalef32") { (w.bits(sources.pop()?, 31, 0) >> 23) as i128 - 127 } else { 0 };
    let mut random = if has("sr") { w.bits(sources.pop()?, 32, 0) as u32 } else { 0 };
    for at in 0..count {
        let field = sources[at % sources.len()];
        let item = at / sources.len() + usize::from(has("hi"));
        let value = if from.is_float() { w.float(field, from, item) } else { w.integer(field, from, item) as f64 };
        let value = match power {
            128 => f64::NAN,
            _ if has("scalef32") => f64::from(scale(value, if to.bits < from.bits { -power } else { power }) as f32),
            _ => value,
        };
        let integer = match () {
            () if has("off") => {
                w.put_float(to, 0, value / 16.0, 0.0);
                return Some(());
            }
            () if value.is_finite() && (has("rtz") || has("pkrtz")) => to.rounded(value, |_, _, _| false).into(),
            () if value.is_finite() && has("sr") => {
                // As many random bits are used as a single has beyond the result's.
                let unused = 9 + (to.nearest(2.0) - to.nearest(1.0)).ilog2();
                let share = f64::from(random >> unused << unused) / 2f64.powi(32);
                to.rounded(value, |below, above, _| (value.abs() - below) / (above - below) + share >= 1.0).into()
            }
            () if to.is_float() => {
                w.put_float(to, at, value, 0.0);
                random = (random << 1) ^ ((random >> 31) * 197);
                continue;
            }
            () if has("norm") || has("pknorm") => {
                to.saturate((value.clamp(-1.0, 1.0) * to.saturate(i128::MAX) as f64).round_ties_even() as i128)
            }
            () if has("flr") || has("floor") => to.saturate(value.floor() as i128),
            () if has("rpi") || has("nearest") => to.saturate((value + 0.5).floor() as i128),
            () => to.saturate(value as i128),
        };
        w.put(Field::Dst, to.bits, at, integer);
        random = (random << 1) ^ ((random >> 31) * 197);
    }
    Some(())
}
