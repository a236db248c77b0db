//! The way from an exported name into its routine.
//!
//! The two libraries have thousands of names, so a name is no Rust function with a signature of its own. It is a stub
//! that puts the address of its [`Function`] into a spare register, and jumps to [`trampoline`]. That saves the
//! argument registers, and calls [`enter`].
//!
//! This works because every argument of both libraries is an integer or a pointer. On Linux, x86-64 and AArch64 both
//! pass each of those in a word of its own: the first few in registers, and the rest in order on the stack.
#![allow(unsafe_code, reason = "it takes its arguments from the registers and the stack")]

use crate::arguments::Arguments;
use rukh_ffi::{Outcome, log};
use rukh_operand::Face;
use rukh_operand::blas::{Answer, Hipblas, Rocblas};
use std::arch::naked_asm;
use std::ffi::c_int;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Rocblas,
    Hipblas,
}

/// How a function takes its vectors and matrices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// `_batched`: a list of pointers for each, and a count.
    Listed,
    /// `_strided_batched`: a stride after each, and a count.
    Strided,
    /// rocBLAS's private templates are as `Strided`, with an offset after each pointer.
    Template,
    /// As `Template`, but each pointer is to a list.
    ListedTemplate,
}

/// One exported name.
pub struct Function {
    pub name: &'static str,
    pub library: Library,
    pub form: Form,
    /// Whether its sizes and increments have 64 bits.
    pub is_wide: bool,
    pub body: fn(&mut Arguments) -> Answer,
}

/// The words that a call has passed.
pub struct Words {
    registers: *const u64,
    stack: *const u64,
    taken: usize,
}

impl Words {
    /// Of an argument that is narrower than a word, only the low bits mean anything.
    ///
    /// # Safety
    /// The function must have another argument.
    pub unsafe fn take(&mut self) -> u64 {
        let word = match self.taken.checked_sub(REGISTERS) {
            None => self.registers.wrapping_add(self.taken),
            Some(index) => self.stack.wrapping_add(index),
        };
        self.taken += 1;
        // SAFETY: the trampoline or the C caller has put the argument there.
        unsafe { word.read() }
    }
}

extern "C" fn enter(function: &'static Function, registers: *const u64, stack: *const u64) -> c_int {
    let start = log::start();
    let mut arguments = Arguments::new(function, Words { registers, stack, taken: 0 }, start.is_some());
    let body = &mut || (function.body)(&mut arguments);
    let status = match function.library {
        Library::Rocblas => <Answer as Outcome<Face<Rocblas>>>::run(function.name, body),
        Library::Hipblas => <Answer as Outcome<Face<Hipblas>>>::run(function.name, body),
    };
    if let Some(start) = start {
        arguments.log(start, status);
    }
    status
}

const REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };

#[cfg(target_arch = "x86_64")]
macro_rules! stub_text {
    () => {
        "lea rax, [rip + {function}]; jmp {trampoline}"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! stub_text {
    () => {
        "adrp x9, {function}; add x9, x9, :lo12:{function}; b {trampoline}"
    };
}
pub(crate) use stub_text;

/// # Safety
/// Only a stub may jump here.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov rdi, rax",
        "mov rsi, rsp",
        "lea rdx, [rsp + 64]",
        "call {enter}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        enter = sym enter,
    )
}

/// # Safety
/// Only a stub may jump here.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-80]!",
        ".cfi_def_cfa_offset 80",
        ".cfi_offset x29, -80",
        ".cfi_offset x30, -72",
        "mov x29, sp",
        "stp x0, x1, [sp, #16]",
        "stp x2, x3, [sp, #32]",
        "stp x4, x5, [sp, #48]",
        "stp x6, x7, [sp, #64]",
        "mov x0, x9",
        "add x1, sp, #16",
        "add x2, sp, #80",
        "bl {enter}",
        "ldp x29, x30, [sp], #80",
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc",
        enter = sym enter,
    )
}
