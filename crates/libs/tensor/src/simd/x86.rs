//! AVX2 and AVX-512.

use super::{Isa, Kernel, lanes, read_part, vector, write_part};
use half::{bf16, f16};
use std::arch::x86_64::*;

struct Avx2;
struct Avx512;

impl Isa for Avx2 {
    type Single = __m256;
    type Double = __m256d;
    const IS_ROOMY: bool = false;
}

impl Isa for Avx512 {
    type Single = __m512;
    type Double = __m512d;
    const IS_ROOMY: bool = true;
}

pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
}

pub fn has_avx512() -> bool {
    has_avx2() && is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl")
}

#[target_feature(enable = "avx2,fma,f16c")]
pub(super) unsafe fn with_avx2(kernel: impl Kernel) {
    kernel.run::<Avx2>();
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
pub(super) unsafe fn with_avx512(kernel: impl Kernel) {
    kernel.run::<Avx512>();
}

vector!(__m256: [f32; 8], _mm256_set1_ps, _mm256_add_ps, _mm256_mul_ps,
|a, b, c| mul_add: _mm256_fmadd_ps(a, b, c), zip: {
    let low = _mm256_unpacklo_ps(a, b);
    let high = _mm256_unpackhi_ps(a, b);
    [_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high)]
}, transpose: transpose_eight);
vector!(__m256d: [f64; 4], _mm256_set1_pd, _mm256_add_pd, _mm256_mul_pd,
|a, b, c| mul_add: _mm256_fmadd_pd(a, b, c), zip: {
    let low = _mm256_unpacklo_pd(a, b);
    let high = _mm256_unpackhi_pd(a, b);
    [_mm256_permute2f128_pd::<0x20>(low, high), _mm256_permute2f128_pd::<0x31>(low, high)]
});
vector!(__m512: [f32; 16], _mm512_set1_ps, _mm512_add_ps, _mm512_mul_ps,
|a, b, c| mul_add: _mm512_fmadd_ps(a, b, c), zip: {
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    [_mm512_permutex2var_ps(a, low, b), _mm512_permutex2var_ps(a, _mm512_add_epi32(low, _mm512_set1_epi32(8)), b)]
});
vector!(__m512d: [f64; 8], _mm512_set1_pd, _mm512_add_pd, _mm512_mul_pd,
|a, b, c| mul_add: _mm512_fmadd_pd(a, b, c), zip: {
    let low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    [_mm512_permutex2var_pd(a, low, b), _mm512_permutex2var_pd(a, _mm512_add_epi64(low, _mm512_set1_epi64(4)), b)]
});

/// It crosses the halves of the vectors once, where three rounds of zips would do so in each.
#[inline(always)]
unsafe fn transpose_eight(block: &mut [__m256; 16]) {
    let rows = *block;
    for half in 0..2 {
        let mut quarter = [rows[0]; 4];
        for row in 0..4 {
            quarter[row] = match half {
                0 => _mm256_permute2f128_ps::<0x20>(rows[row], rows[row + 4]),
                _ => _mm256_permute2f128_ps::<0x31>(rows[row], rows[row + 4]),
            };
        }
        let low = [_mm256_unpacklo_ps(quarter[0], quarter[1]), _mm256_unpacklo_ps(quarter[2], quarter[3])];
        let high = [_mm256_unpackhi_ps(quarter[0], quarter[1]), _mm256_unpackhi_ps(quarter[2], quarter[3])];
        block[4 * half] = _mm256_shuffle_ps::<0x44>(low[0], low[1]);
        block[4 * half + 1] = _mm256_shuffle_ps::<0xee>(low[0], low[1]);
        block[4 * half + 2] = _mm256_shuffle_ps::<0x44>(high[0], high[1]);
        block[4 * half + 3] = _mm256_shuffle_ps::<0xee>(high[0], high[1]);
    }
}

/// The first `count` words.
#[inline(always)]
unsafe fn words(count: usize) -> __m256i {
    _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
}

/// AVX2's masked store takes some forty cycles on AMD's CPUs, so this stores 4, 2 and 1 words.
#[inline(always)]
unsafe fn write_words(mut to: *mut f32, count: usize, value: __m256) {
    if count == 8 {
        return _mm256_storeu_ps(to, value);
    }
    let mut rest = _mm256_castps256_ps128(value);
    if count & 4 != 0 {
        _mm_storeu_ps(to, rest);
        to = to.add(4);
        rest = _mm256_extractf128_ps::<1>(value);
    }
    if count & 2 != 0 {
        _mm_storeu_si64(to.cast(), _mm_castps_si128(rest));
        to = to.add(2);
        rest = _mm_movehl_ps(rest, rest);
    }
    if count & 1 != 0 {
        to.write_unaligned(_mm_cvtss_f32(rest));
    }
}

lanes!(__m256: f32, |at, count, value|
    read: if count == 8 { _mm256_loadu_ps(at) } else { _mm256_maskload_ps(at, words(count)) },
    write: write_words(at, count, value));
lanes!(__m256d: f64, |at, count, value|
    read: _mm256_castps_pd(super::Lanes::read(at.cast::<f32>(), 2 * count)),
    write: write_words(at.cast(), 2 * count, _mm256_castpd_ps(value)));
lanes!(__m256: f16, |at, count, value|
    read: _mm256_cvtph_ps(read_part(at, count)),
    write: write_part(at, count, _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(value)));
lanes!(__m256: bf16, |at, count, value|
read: _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(read_part(at, count)))),
write: {
    let bits = _mm256_castps_si256(value);
    let is_odd = _mm256_and_si256(_mm256_srli_epi32::<16>(bits), _mm256_set1_epi32(1));
    let rounded = _mm256_add_epi32(bits, _mm256_add_epi32(is_odd, _mm256_set1_epi32(BELOW_HALF)));
    let is_nan = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_UNORD_Q>(value, value));
    let quiet = _mm256_or_si256(bits, _mm256_set1_epi32(QUIET));
    let high = _mm256_srli_epi32::<16>(_mm256_blendv_epi8(rounded, quiet, is_nan));
    write_part(at, count, _mm_packus_epi32(_mm256_castsi256_si128(high), _mm256_extracti128_si256::<1>(high)))
});

/// Just under half of a bf16's last place, in the bits of an f32.
const BELOW_HALF: i32 = 0x7fff;
const QUIET: i32 = 0x40_0000;

#[inline(always)]
fn first(count: usize) -> u16 {
    ((1u32 << count) - 1) as u16
}

lanes!(__m512: f32, |at, count, value|
    read: _mm512_maskz_loadu_ps(first(count), at),
    write: _mm512_mask_storeu_ps(at, first(count), value));
lanes!(__m512d: f64, |at, count, value|
    read: _mm512_maskz_loadu_pd(first(count) as u8, at),
    write: _mm512_mask_storeu_pd(at, first(count) as u8, value));
lanes!(__m512: f16, |at, count, value|
    read: _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(first(count), at.cast())),
    write: _mm256_mask_storeu_epi16(at.cast(), first(count), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(value)));
lanes!(__m512: bf16, |at, count, value|
read: {
    let words = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(first(count), at.cast()));
    _mm512_castsi512_ps(_mm512_slli_epi32::<16>(words))
},
write: {
    let bits = _mm512_castps_si512(value);
    let is_odd = _mm512_and_si512(_mm512_srli_epi32::<16>(bits), _mm512_set1_epi32(1));
    let rounded = _mm512_add_epi32(bits, _mm512_add_epi32(is_odd, _mm512_set1_epi32(BELOW_HALF)));
    let is_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(value, value);
    let high = _mm512_srli_epi32::<16>(_mm512_mask_or_epi32(rounded, is_nan, bits, _mm512_set1_epi32(QUIET)));
    _mm256_mask_storeu_epi16(at.cast(), first(count), _mm512_cvtepi32_epi16(high))
});

impl super::maxima::Select for __m256 {
    #[inline(always)]
    unsafe fn winner([value, index]: [Self; 2], holder: [Self; 2]) -> [Self; 2] {
        let is_nan = _mm256_cmp_ps::<_CMP_UNORD_Q>(value, value);
        let wins = _mm256_or_ps(_mm256_cmp_ps::<_CMP_GT_OQ>(value, holder[0]), is_nan);
        [_mm256_blendv_ps(holder[0], value, wins), _mm256_blendv_ps(holder[1], index, wins)]
    }
}

impl super::maxima::Select for __m512 {
    #[inline(always)]
    unsafe fn winner([value, index]: [Self; 2], holder: [Self; 2]) -> [Self; 2] {
        let wins =
            _mm512_cmp_ps_mask::<_CMP_GT_OQ>(value, holder[0]) | _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(value, value);
        [_mm512_mask_blend_ps(wins, holder[0], value), _mm512_mask_blend_ps(wins, holder[1], index)]
    }
}
