//! `ds_gws_` instructions: barriers and semaphores for a whole launch, as atomics on words in its data.

use crate::control::Next;
use crate::launch_data::{QUEUE, WAVE_SYNC};
use crate::operands::Context;
use rukh_ir::{Access, Action, Atomic, Input, Kind, Op, Reg, Space, Term, Trap, Type};
use rukh_isa::Field;

const RESOURCES: u64 = (QUEUE - WAVE_SYNC) as u64 / 16;
/// No instruction can name this register. It holds the round of a barrier that the wave waits to end.
const ROUND: Reg = Reg::Scalar(125);

/// A wave that has arrived at a barrier waits at the address of the instruction's second byte.
pub(crate) fn lift<'b>(cx: &Context<'_, 'b>, has_arrived: bool) -> Option<Next<'b>> {
    let b = cx.b;
    let pc = u64::from(cx.pc);
    let resource = ((cx.m0() >> 16) + u64::from(cx.instruction.field(Field::Offset))) & 63;
    b.effect(Kind::TrapIf(Trap::Unsupported, cx.pc), &[!resource.lt_u(RESOURCES)]);
    let count = b.input(Input::LaunchData) + u64::from(WAVE_SYNC) + (resource << 4).widen(false);
    let update_if = |condition: Term<'b>, address, atomic, data| {
        let access = Access::new(Space::Global, Action::Atomic(atomic), 4, 1, cx.pc);
        let mask = condition.select(b.all_lanes().like(1), 0);
        b.access(access, &[mask, b.constant(Type::I64, 0), address, data])[0].read_lane(b.word(0))
    };
    let update = |address, atomic, data| update_if(b.constant(Type::Bool, 1), address, atomic, data);
    let add = Atomic::Combine(Op::Add);
    let arrivals = count + 4;
    let round = count + 8;
    let data = || cx.first_active(cx.word(Field::Addr, 0));
    let wait_while = |condition, pc| {
        b.effect(Kind::Poll, &[]);
        Some(Next::Branch(condition, pc))
    };
    match cx.name {
        "gws_barrier" if has_arrived => return wait_while(update(round, add, b.word(0)).equals(b.read(ROUND)), pc + 1),
        "gws_barrier" => {
            b.write(ROUND, update(round, add, b.word(0)));
            let is_last = update(arrivals, Atomic::Increment, data()).equals(data());
            update_if(is_last, round, add, b.word(1));
            return Some(Next::Branch(!is_last, pc + 1));
        }
        "gws_sema_p" => return wait_while(update(count, Atomic::SaturatingSub, b.word(1)).equals(0), pc),
        // Each wave that comes to a barrier says how many others do, so only a semaphore needs this.
        "gws_init" => update(count, Atomic::Exchange, data()),
        "gws_sema_v" => update(count, add, b.word(1)),
        "gws_sema_br" => update(count, add, data()),
        _ => return None,
    };
    Some(Next::On)
}
