//! Plain loops, which the compiler turns into the vectors of each instruction set.

use super::{Isa, Kernel, Simd};

impl Simd {
    /// Mark `body` with `#[inline(always)]`: only code that is inlined here gets the CPU's features. It is told,
    /// as a constant, whether `mul_add` is one instruction.
    #[inline(always)]
    pub fn vectorized(self, body: impl FnOnce(bool)) {
        // SAFETY: the body is safe code.
        unsafe { self.run(Compiled(body)) };
    }
}

struct Compiled<F>(F);

impl<F: FnOnce(bool)> Kernel for Compiled<F> {
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        (self.0)(I::IS_FUSED);
    }
}
