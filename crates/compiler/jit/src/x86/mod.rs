//! All that the JIT knows of x86-64. The planner and the emitter ask [`Simd`] what is quick, and write portable LLVM.

mod avx512;
mod denormals;
mod emulation;
#[cfg(target_arch = "x86_64")]
mod preserving;

pub(crate) use avx512::special_instruction;
pub(crate) use denormals::DenormalsAsZero;
use object::{RelocationFlags, elf};
use rukh_llvm::writer::{I32, Operand, Ty, Writer, put};
pub(crate) use rukh_plan::Simd;

/// The largest factor of a scale that an address can apply by itself.
pub(crate) fn address_unit(scale: u32) -> u32 {
    1 << scale.trailing_zeros().min(3)
}

/// There is no red zone because the call of the runtime, which LLVM does not see, pushes onto the stack.
pub(crate) fn function_attributes(simd: Simd) -> String {
    let bits = simd.bits();
    let widths = format!(r#""min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}""#);
    format!(r#"nounwind noredzone {widths} "target-features"="+fast-gather{}""#, extensions(simd))
}

/// What this CPU has beyond its level and LLVM finds uses for, each after a comma.
pub(crate) fn extensions(simd: Simd) -> String {
    #[cfg(target_arch = "x86_64")]
    let offered = [
        (",+avx512vnni", simd == Simd::Avx512 && is_x86_feature_detected!("avx512vnni")),
        (",+avx512vbmi", simd == Simd::Avx512 && is_x86_feature_detected!("avx512vbmi")),
        (",+avxvnni", is_x86_feature_detected!("avxvnni")),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let offered = [("", simd == Simd::Avx512)];
    offered.into_iter().filter_map(|(name, is_there)| is_there.then_some(name)).collect()
}

/// [`Op::DotHalves`](rukh_ir::Op) of two vectors of words, which fill whole registers of AVX2. LLVM finds the
/// instruction in plain arithmetic only at times.
pub(crate) fn dot_halves(out: &mut Writer, simd: Simd, [a, b]: [&Operand; 2]) -> Operand {
    let lanes = a.ty.lanes.unwrap_or(1);
    let is_wide = simd == Simd::Avx512 && lanes >= simd.words();
    let name = if is_wide { "x86.avx512.pmaddw.d.512" } else { "x86.avx2.pmadd.wd" };
    let words = if is_wide { Simd::Avx512.words() } else { Simd::Avx2.words() };
    let of_register = |first: u32| {
        let [a, b] = [a, b].map(|whole| {
            let part = out.shuffle(whole, None, first..first + words);
            out.cast("bitcast", &part, Ty::integer(16).times(2 * words))
        });
        out.intrinsic(name, &[], Some(I32.times(words)), &[&a, &b])
    };
    let parts: Vec<_> = (0..lanes).step_by(words as usize).map(of_register).collect();
    out.concatenate(&parts)
}

/// Makes a module that was written for [`Simd::as_written`] fit the CPU.
pub(crate) fn finish_module(simd: Simd, text: String) -> String {
    if simd == Simd::EmulatedAvx512 { emulation::on_avx2(&text) } else { text }
}

/// Calls the runtime's `access` with these arguments, through an entry that keeps every register.
///
/// With an ordinary call, LLVM would keep whatever lives across it in memory, also on the paths that never make it.
pub(crate) fn call_access(out: &mut Writer, simd: Simd, arguments: &str) {
    const CONSTRAINTS: &str = "{rdi},{esi},{rdx},{rcx},{r8},~{memory},~{flags}";
    put!(out, r#"call void asm sideeffect "call rukh_access_{}", "{CONSTRAINTS}"({arguments})"#, simd.bits());
}

/// Picks words by a register of indices, if one instruction can for a table of so many registers.
pub(crate) fn permute(out: &mut Writer, simd: Simd, table: &[Operand], indices: &Operand) -> Option<Operand> {
    match (simd, table) {
        (Simd::Avx512, [low, high]) => {
            Some(out.intrinsic("x86.avx512.vpermi2var.d.512", &[], Some(low.ty), &[low, indices, high]))
        }
        (Simd::Avx2, [only]) => Some(out.intrinsic("x86.avx2.permd", &[], Some(only.ty), &[only, indices])),
        _ => None,
    }
}

/// The address of an entry that [`call_access`] names.
pub(crate) fn resolve(name: &str) -> Option<u64> {
    match name {
        #[cfg(target_arch = "x86_64")]
        "rukh_access_256" => Some(preserving::access_256 as *const () as u64),
        #[cfg(target_arch = "x86_64")]
        "rukh_access_512" => Some(preserving::access_512 as *const () as u64),
        _ => None,
    }
}

/// The code of a jump to any address. Calls reach only 2 GiB, so those into the runtime go through one.
pub(crate) fn far_jump(target: u64) -> impl Iterator<Item = u8> {
    const JUMP_THROUGH_NEXT_BYTES: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
    JUMP_THROUGH_NEXT_BYTES.into_iter().chain(target.to_le_bytes())
}

/// Whether a relocation asks for the distance to its symbol, in 32 bits.
pub(crate) fn is_relative(flags: RelocationFlags) -> bool {
    matches!(flags, RelocationFlags::Elf { r_type: elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 })
}
