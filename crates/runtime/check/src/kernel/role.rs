//! Tells accesses that synchronise from those that move data.
//!
//! Machine code often does not say. An atomic store, or an exchange whose result is unused, is a plain store; an atomic
//! load from LDS is a plain load; and a loop around a compare-and-swap opens with a plain load.

use super::spelling::{is_atomic_in_source, is_lost_exchange};
use crate::Subject;
use crate::kernel::note::first_access;
use crate::registers::Uses;
use rukh_ir::{Access, Action, Atomic, Op, Space};
use rukh_isa::{Field, Format, Instruction, Operand};
use rukh_lift::{branch_target, falls_through};

/// In instructions: how far an atomic may follow the load that opens it, and how long a loop that polls may be.
const REACH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Read,
    /// A plain load whose value an atomic will confirm or replace, so it does not race with atomics.
    Opening,
    /// An atomic load, or one that spins. What it reads is a flag.
    Poll,
    /// A volatile load outside any loop: a poll in global memory, and in LDS a read.
    Volatile,
    Write,
    /// An atomic store.
    Publish,
    Update {
        returns: bool,
    },
}

impl Role {
    pub fn of(subject: &Subject, instruction: &Instruction, access: &Access) -> Self {
        // An access that is only to bypass the cache has the same flag, and a second one.
        let is_coherent = instruction.is_coherent() && !instruction.flag(Field::Slc);
        let pc = u64::from(access.pc);
        let format = instruction.opcode.format;
        match access.action {
            Action::Atomic(_) => {
                let has_result = format == Format::Ds && instruction.operand(Field::Dst).is_some();
                Self::Update { returns: access.coherent || has_result || instruction.opcode.name.contains("gws") }
            }
            Action::Store if is_coherent || is_atomic_in_source(subject, pc) || is_lost_exchange(subject, pc) => {
                Self::Publish
            }
            Action::Store => Self::Write,
            Action::Load if is_coherent => match loop_after(subject, pc) {
                None if !is_atomic_in_source(subject, pc) => Self::Volatile,
                _ => Self::Poll,
            },
            Action::Load if format != Format::Smem && spins(subject, pc, instruction) => Self::Poll,
            Action::Load if opens_an_atomic(subject, pc, access.space) => Self::Opening,
            Action::Load if is_atomic_in_source(subject, pc) => Self::Poll,
            Action::Load | Action::Image(_) => Self::Read,
        }
    }
}

fn is_barrier(instruction: &Instruction) -> bool {
    instruction.opcode.name.starts_with("s_barrier")
}

fn access_at(subject: &Subject, pc: u64) -> Option<Access> {
    first_access(&subject.meaning(pc, subject.kernel().descriptor.mode, true))
}

/// The instructions from `pc` on, past conditional branches and along others, until a barrier or the end.
fn path(subject: &Subject, pc: u64) -> impl Iterator<Item = (u64, Instruction)> {
    let at = |pc| Some((pc, subject.kernel().decode(pc).ok().filter(|instruction| !is_barrier(instruction))?));
    let next = move |(pc, instruction): &(u64, Instruction)| match falls_through(instruction) {
        true => at(pc + instruction.size as u64),
        false => at(branch_target(instruction, *pc)?),
    };
    std::iter::successors(at(pc), next).take(REACH)
}

/// Whether code reads the address before such an atomic: to guess what it will replace, or to see if it is needed.
pub(crate) fn is_conditional(action: Action) -> bool {
    use Op::{FMax, FMin, MaxS, MaxU, MinS, MinU};
    let Action::Atomic(atomic) = action else { return false };
    matches!(atomic, Atomic::CompareExchange | Atomic::FloatCompareExchange)
        || matches!(atomic, Atomic::Combine(MinS | MinU | MaxS | MaxU | FMin | FMax))
}

fn opens_an_atomic(subject: &Subject, pc: u64, space: Space) -> bool {
    let may_be_atomic = |it: &Instruction| it.opcode.is_atomic() || it.opcode.format == Format::Ds;
    let mut accesses =
        path(subject, pc).filter(|(_, it)| may_be_atomic(it)).filter_map(|(pc, _)| access_at(subject, pc));
    accesses.any(|access| {
        is_conditional(access.action) && (access.space == space || [access.space, space].contains(&Space::Flat))
    })
}

/// The body of a short loop without a barrier that holds `pc`, or that follows it closely.
fn loop_after(subject: &Subject, pc: u64) -> Option<Vec<(u64, Instruction)>> {
    let back_edge = |(at, instruction)| Some((branch_target(&instruction, at).filter(|&start| start <= at)?, at));
    let (start, end) = path(subject, pc).find_map(back_edge)?;
    let body = subject.kernel().instructions(start).take_while(|&(at, _)| at <= end);
    let body: Vec<_> = body.take(2 * REACH).collect();
    (body.last()?.0 == end && !body.iter().any(|(_, instruction)| is_barrier(instruction))).then_some(body)
}

/// A loop that writes no memory loads from one address again and again. A compiler would have moved a plain load out
/// of it. The loop's first round may stand before it.
fn spins(subject: &Subject, pc: u64, load: &Instruction) -> bool {
    let Some(body) = loop_after(subject, pc) else { return false };
    let is_twin = |other: &Instruction| other.opcode.name == load.opcode.name && other.offset() == load.offset();
    let twin = body.iter().position(|&(at, _)| at == pc).or_else(|| body.iter().position(|(_, other)| is_twin(other)));
    let Some(twin) = twin else { return false };
    let meanings: Vec<_> =
        body.iter().map(|&(at, _)| subject.meaning(at, subject.kernel().descriptor.mode, true)).collect();
    let uses: Vec<_> = meanings.iter().map(Uses::of).collect();
    let stays = |register| {
        let mut backwards = (0..twin).rev().chain((twin..body.len()).rev());
        let writer = backwards.find(|&at| uses[at].writes.contains(register));
        writer.is_none_or(|at| is_constant_move(&body[at].1))
    };
    meanings.iter().filter_map(first_access).all(|access| access.action == Action::Load)
        && uses[twin].reads.iter().all(stays)
}

fn is_constant_move(instruction: &Instruction) -> bool {
    instruction.opcode.name.ends_with("mov_b32")
        && matches!(instruction.operand(Field::Src0), Some(Operand::Integer(_) | Operand::Literal(_)))
}
