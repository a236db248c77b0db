//! Branches, calls, barriers, traps, and the hardware registers.

use crate::hardware_id;
use crate::mode::Mode;
use crate::name::{U32, U64};
use crate::operands::Context;
use rukh_ir::{End, Input, Kind, Op, Reg, Space, Term, Trap, Type};
use rukh_isa::{Field, Generation, Instruction, Operand};

/// Where a wave goes after an instruction.
pub(crate) enum Next<'b> {
    On,
    /// To this pc if the condition holds.
    Branch(Term<'b>, u64),
    /// On, in a mode that is known only at run time. It is this one if the condition holds.
    LikelyMode(Term<'b>, Mode),
    Barrier,
    /// To a pc that may be known only at run time: a call, a return, or on in a mode that cannot be foreseen.
    Jump(Term<'b>),
    End(End),
}

const MODE: u32 = 1;
/// A kernel that flushes turns this field of the mode on and off again in each division.
const SINGLE_DENORMALS: (u32, u32) = (4, 2);
/// Before gfx12. Code for gfx8 clears a bit of it, and tries a wave sync again for as long as that comes back set.
const TRAP_STATUS: u32 = 3;
const MEMORY_BASES: u32 = 15;
const FLAT_SCRATCH: [u32; 2] = [20, 21];
const SHADER_CYCLES: u32 = 29;
const SHADER_CYCLES_HIGH: u32 = 30;
const SCHEDULING_MODE: u32 = 26;
const DEBUGGER_TRAP: u32 = 3;
const RELEASE_REGISTERS: u32 = 3;
const GET_REAL_TIME: u32 = 0x83;
const INTERRUPT: u32 = 1;

fn relative_target(instruction: &Instruction, pc: u64) -> u64 {
    (pc + 4).wrapping_add_signed(4 * i64::from(instruction.field(Field::Immediate) as i16))
}

pub fn branch_target(instruction: &Instruction, pc: u64) -> Option<u64> {
    ["branch", "subvector"]
        .iter()
        .any(|part| instruction.opcode.name.contains(part))
        .then(|| relative_target(instruction, pc))
}

pub fn falls_through(instruction: &Instruction) -> bool {
    !matches!(instruction.opcode.name, "s_branch" | "s_endpgm" | "s_setpc_b64" | "s_swappc_b64" | "s_call_b64")
}

pub(crate) fn lift<'b>(cx: &Context<'_, 'b>) -> Option<Next<'b>> {
    let b = cx.b;
    let immediate = cx.instruction.field(Field::Immediate);
    let target = relative_target(cx.instruction, cx.pc.into());
    let after = u64::from(cx.pc) + cx.instruction.size as u64;
    let branch = |condition| Some(Next::Branch(condition, target));
    let jump = |pc: Term<'b>| Some(Next::Jump(pc));
    let destination = || cx.source(0, U64) - b.input(Input::CodeBase);
    let link = || cx.set_scalar(Field::Dst, b.input(Input::CodeBase) + after);

    match cx.name {
        "branch" => return branch(b.constant(Type::Bool, 1)),
        "cbranch_scc0" => return branch(!b.read(Reg::Scc)),
        "cbranch_scc1" => return branch(b.read(Reg::Scc)),
        "cbranch_vccz" => return branch(cx.vcc().equals(0)),
        "cbranch_vccnz" => return branch(cx.vcc().is_nonzero()),
        "cbranch_execz" => return branch(cx.exec().equals(0)),
        "cbranch_execnz" => return branch(cx.exec().is_nonzero()),
        "subvector_loop_begin" | "subvector_loop_end" => return branch(subvector_loop(cx)),
        "setpc_b64" => return jump(destination()),
        "swappc_b64" | "call_b64" => {
            let callee = if cx.name == "call_b64" { b.constant(Type::I64, target) } else { destination() };
            link();
            b.write(Reg::LINK, b.word(after as u32));
            return jump(callee);
        }
        "getpc_b64" => link(),
        "barrier" => return Some(Next::Barrier),
        "barrier_wait" => return (immediate == 0xffff).then_some(Next::Barrier),
        "barrier_signal" | "barrier_signal_isfirst" | "get_barrier_state" => split_barrier(cx)?,
        "endpgm" => return Some(Next::End(End::Finish)),
        "trap" if immediate == DEBUGGER_TRAP => {}
        "trap" => return Some(Next::End(End::Trap(Trap::Requested, cx.pc))),
        "sendmsg" if immediate == INTERRUPT => b.effect(Kind::Interrupt, &[]),
        "sleep" | "sleep_var" => b.effect(Kind::Poll, &[]),
        "sendmsg" if immediate == RELEASE_REGISTERS && cx.generation() >= Generation::Gfx11 => {}
        "sendmsg_rtn_b32" | "sendmsg_rtn_b64" if cx.instruction.field(Field::Src0) == GET_REAL_TIME => {
            cx.set_scalar(
                Field::Dst,
                real_time(cx).resize(if cx.name.ends_with("64") { Type::I64 } else { Type::I32 }),
            );
        }

        "round_mode" => cx.set_mode(cx.mode().with_field(0, 4, immediate)),
        "denorm_mode" => cx.set_mode(cx.mode().with_field(4, 4, immediate)),
        "set_gpr_idx_off" => cx.set_mode(cx.mode().with_indexing(None)),
        "set_gpr_idx_mode" => cx.set_mode(cx.mode().with_indexing(Some(immediate & 15))),
        "set_gpr_idx_idx" | "set_gpr_idx_on" => {
            b.write(Reg::Scalar(Operand::M0), cx.m0() & !255 | cx.source(0, U32) & 255);
            if cx.name == "set_gpr_idx_on" {
                cx.set_mode(cx.mode().with_indexing(Some(cx.instruction.field(Field::Src1) & 15)));
            }
        }
        "getreg_b32" => cx.set_scalar(Field::Dst, read_hardware_register(cx)?),
        "setreg_b32" | "setreg_imm32_b32" => match cx.instruction.hardware_register() {
            (MODE, first, width) => {
                let value = cx.operand(if cx.name == "setreg_b32" { Field::Dst } else { Field::Src2 }, U32);
                if let Some(known) = value.constant() {
                    cx.set_mode(cx.mode().with_field(first, width, known as u32));
                } else {
                    // What follows cannot be lifted until the value is known.
                    let field = u64::from(Mode::field(first, width));
                    let mode = value << u64::from(first) & field | u64::from(cx.mode().0) & !field;
                    b.write(Reg::Mode, mode);
                    if (first, width) == SINGLE_DENORMALS {
                        let toggled = Mode(cx.mode().0 ^ field as u32);
                        return Some(Next::LikelyMode(mode.equals(u64::from(toggled.0)), toggled));
                    }
                    return jump(b.constant(Type::I64, after));
                }
            }
            // A wave's private memory is wherever rukh keeps it.
            (register, ..) if FLAT_SCRATCH.contains(&register) => {}
            (TRAP_STATUS, 8, 1) if cx.generation() < Generation::Gfx12 => {}
            (SCHEDULING_MODE, ..) if cx.generation() == Generation::Gfx12 => {}
            _ => return None,
        },

        // Results arrive at once, and there is no debugger, cache or scheduler to give hints to.
        name if name.starts_with("wait") || name.starts_with("cbranch_cdbg") => {}
        "nop" | "clause" | "inst_prefetch" | "setprio" | "wakeup" | "version" | "icache_inv" | "delay_alu" => {}
        "incperflevel" | "decperflevel" | "ttracedata" | "ttracedata_imm" | "set_inst_prefetch_distance" => {}
        _ => return None,
    }
    Some(Next::On)
}

/// Runs a loop's body for each half of the wave that has active lanes. The result says whether to branch.
fn subvector_loop<'b>(cx: &Context<'_, 'b>) -> Term<'b> {
    let [low, high] = [0, 1].map(|half| cx.scalar_register(Operand::EXEC + half));
    let saved = cx.operand(Field::Dst, U32);
    let (branches, [new_low, new_high, new_saved]) = if cx.name.ends_with("begin") {
        let is_empty = (low | high).equals(0);
        let only_high = low.equals(0);
        (is_empty, [low, only_high.select(high, 0), is_empty.select(saved, only_high.select(low, high))])
    } else {
        let again = high.equals(0) & saved.is_nonzero();
        let after = high.is_nonzero().select(saved, low);
        (again, [again.select(low.like(0), after), again.select(saved, high), again.select(low, saved)])
    };
    cx.set_scalar_register(Operand::EXEC, new_low);
    cx.set_scalar_register(Operand::EXEC + 1, new_high);
    cx.set_scalar(Field::Dst, new_saved);
    branches
}

/// The counter of 100 MHz.
pub(crate) fn real_time<'b>(cx: &Context<'_, 'b>) -> Term<'b> {
    const NANOSECONDS_PER_TICK: u64 = 1_000_000_000 / crate::WALL_CLOCK_HZ;
    cycles(cx).binary(Op::DivU, NANOSECONDS_PER_TICK)
}

pub(crate) fn cycles<'b>(cx: &Context<'_, 'b>) -> Term<'b> {
    cx.approximates();
    cx.b.push(Kind::Clock, Type::I64, &[])
}

/// The workgroup's barrier has the number -1, and a kernel has no other.
fn split_barrier(cx: &Context<'_, '_>) -> Option<()> {
    let b = cx.b;
    (cx.instruction.operand(Field::Src0) == Some(Operand::Integer(-1))).then_some(())?;
    let signalled = b.push(Kind::Signalled, Type::I32, &[]);
    if cx.name == "get_barrier_state" {
        let threads = [0, 1, 2].map(|axis| b.input(Input::GroupSize(axis)));
        let lanes = u64::from(b.header().lanes);
        let waves = (threads[0] * threads[1] * threads[2] + (lanes - 1)).binary(Op::DivU, lanes);
        cx.set_scalar(Field::Dst, signalled.unary(Op::CountOnes).binary(Op::RemU, waves) << 16 | waves << 4 | 1);
        return Some(());
    }
    if cx.name.ends_with("isfirst") {
        b.write(Reg::Scc, signalled.equals(0));
    }
    b.effect(Kind::Signal, &[]);
    Some(())
}

fn read_hardware_register<'b>(cx: &Context<'_, 'b>) -> Option<Term<'b>> {
    let (register, first, width) = cx.instruction.hardware_register();
    let whole = match register {
        MODE => cx.b.word(cx.mode().0 & Mode::VISIBLE),
        MEMORY_BASES => cx.b.word(Space::LDS_APERTURE | Space::PRIVATE_APERTURE >> 16),
        SHADER_CYCLES if cx.generation() == Generation::Gfx12 => cycles(cx).low(),
        SHADER_CYCLES_HIGH if cx.generation() == Generation::Gfx12 => cycles(cx).high(),
        SHADER_CYCLES => cycles(cx).low() & 0xf_ffff,
        TRAP_STATUS if (first, width) == (8, 1) && cx.generation() < Generation::Gfx12 => cx.b.word(0),
        _ => hardware_id::read(cx, register)?,
    };
    Some((whole >> u64::from(first)).keep_low(width, false))
}
