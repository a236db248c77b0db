//! Arm's vectors.

use super::{Isa, Lanes, lanes, read_part, vector, write_part};
use half::{bf16, f16};
use std::arch::aarch64::*;
use std::mem::transmute;

pub struct Neon;

impl Isa for Neon {
    type Single = float32x4_t;
    type Double = float64x2_t;
    const IS_ROOMY: bool = true;
}

vector!(float32x4_t: [f32; 4], vdupq_n_f32, vaddq_f32, vmulq_f32,
    |a, b, c| mul_add: vfmaq_f32(c, a, b), zip: [vzip1q_f32(a, b), vzip2q_f32(a, b)]);
vector!(float64x2_t: [f64; 2], vdupq_n_f64, vaddq_f64, vmulq_f64,
    |a, b, c| mul_add: vfmaq_f64(c, a, b), zip: [vzip1q_f64(a, b), vzip2q_f64(a, b)]);

lanes!(float32x4_t: f32, |at, count, value| read: read_part(at, count), write: write_part(at, count, value));
lanes!(float64x2_t: f64, |at, count, value| read: read_part(at, count), write: write_part(at, count, value));
lanes!(float32x4_t: f16, |at, count, value|
    read: transmute::<[f32; 4], Self>(Lanes::read(at, count)),
    write: transmute::<Self, [f32; 4]>(value).write(at, count));
lanes!(float32x4_t: bf16, |at, count, value|
    read: vreinterpretq_f32_u32(vshll_n_u16::<16>(read_part(at, count))),
    write: transmute::<Self, [f32; 4]>(value).write(at, count));

impl super::maxima::Select for float32x4_t {
    #[inline(always)]
    unsafe fn winner([value, index]: [Self; 2], holder: [Self; 2]) -> [Self; 2] {
        let wins = vornq_u32(vcgtq_f32(value, holder[0]), vceqq_f32(value, value));
        [vbslq_f32(wins, value, holder[0]), vbslq_f32(wins, index, holder[1])]
    }
}
