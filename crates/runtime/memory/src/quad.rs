//! Loads and stores of 16 aligned bytes that no other thread sees in part. `std` has no stable atomic so wide.
//!
//! Intel and AMD guarantee that for `movdqa` on CPUs with AVX, and Arm for `ldp` and `stp` from version 8.4 on.

use std::arch::asm;

/// # Safety
/// The address must be aligned to 16 bytes, and readable.
#[inline]
pub unsafe fn load(address: u64) -> u128 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller vouches for the address, and any bits make either type.
    unsafe {
        let value: std::arch::x86_64::__m128i;
        asm!("movdqa {}, [{}]", out(xmm_reg) value, in(reg) address, options(nostack, preserves_flags));
        std::mem::transmute(value)
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller vouches for the address.
    unsafe {
        let low: u64;
        let high: u64;
        asm!("ldp {}, {}, [{}]", "dmb ishld", out(reg) low, out(reg) high, in(reg) address, options(nostack));
        u128::from(high) << 64 | u128::from(low)
    }
}

/// # Safety
/// The address must be aligned to 16 bytes, and writable.
#[inline]
pub unsafe fn store(address: u64, value: u128) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller vouches for the address, and any bits make either type.
    unsafe {
        let value: std::arch::x86_64::__m128i = std::mem::transmute(value);
        asm!("movdqa [{}], {}", in(reg) address, in(xmm_reg) value, options(nostack, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller vouches for the address.
    unsafe {
        let [low, high] = [value as u64, (value >> 64) as u64];
        asm!("dmb ish", "stp {}, {}, [{}]", in(reg) low, in(reg) high, in(reg) address, options(nostack));
    }
}
