//! Entries to [`access`] that change no register, so that compiled code pays for the call only when it makes it.
#![allow(unsafe_code, reason = "they are written in assembly")]

use crate::calls::access;

/// `$save` and `$restore` move the vector registers to and from 2,112 aligned bytes at `rsp`.
macro_rules! preserving {
    ($name:ident, $save:literal, $restore:literal) => {
        /// # Safety
        /// It takes the arguments of [`access`], with the stack at any alignment, and needs the CPU to have the
        /// vectors.
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp\n push \\r\n .endr",
                "mov rbp, rsp",
                "sub rsp, 2112",
                "and rsp, -64",
                $save,
                "vzeroupper",
                "call {access}",
                $restore,
                "mov rsp, rbp",
                ".irp r, rbp, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n pop \\r\n .endr",
                "ret",
                access = sym access,
            )
        }
    };
}

preserving!(
    access_256,
    r".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
        vmovaps [rsp + 32 * \n], ymm\n
    .endr",
    r".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
        vmovaps ymm\n, [rsp + 32 * \n]
    .endr"
);

preserving!(
    access_512,
    r".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
        vmovaps [rsp + 64 * \n], zmm\n
    .endr
    .irp n, 0,1,2,3,4,5,6,7
        kmovq [rsp + 2048 + 8 * \n], k\n
    .endr",
    r".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
        vmovaps zmm\n, [rsp + 64 * \n]
    .endr
    .irp n, 0,1,2,3,4,5,6,7
        kmovq k\n, [rsp + 2048 + 8 * \n]
    .endr"
);
