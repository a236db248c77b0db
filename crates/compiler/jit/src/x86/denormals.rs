//! The CPU's mode in which arithmetic reads denormal operands as zeros.

/// The mode holds while this lives. No Rust code may compute with floats meanwhile.
pub(crate) struct DenormalsAsZero {
    earlier: u32,
}

impl DenormalsAsZero {
    #[inline(always)]
    pub fn set() -> Self {
        const DENORMALS_ARE_ZERO: u32 = 1 << 6;
        let earlier = change_modes(|modes| modes | DENORMALS_ARE_ZERO);
        Self { earlier }
    }
}

impl Drop for DenormalsAsZero {
    #[inline(always)]
    fn drop(&mut self) {
        change_modes(|_| self.earlier);
    }
}

/// Gives what they were.
#[inline(always)]
#[allow(unsafe_code, reason = "std has no way to the register")]
fn change_modes(change: impl FnOnce(u32) -> u32) -> u32 {
    let mut old = 0;
    // SAFETY: each instruction touches only the register and that word. The callers put the register back.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("stmxcsr [{}]", in(reg) &mut old, options(nostack));
        std::arch::asm!("ldmxcsr [{}]", in(reg) &change(old), options(nostack));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (change, &mut old);
    old
}
