//! Says why a kernel cannot run on a card.

use crate::emit::VOTE_WORDS;
use crate::interface::MOST_DATA_BYTES;
use crate::plan::needs_rounds;
use crate::{Refusal, Target};
use rukh_ir::{Access, Action, End, Flow, Function, Input, Kind, Loops, Space, Value, any_may_wait};

/// A shader has at least about so many, which spares writing one that is far too long.
const WORDS_PER_VALUE: usize = 5;
pub(crate) const TOO_LONG: Refusal = "it is too long for the driver";

pub(crate) fn check(function: &Function, target: &Target) -> Result<(), Refusal> {
    let header = function.header;
    let flow = &Flow::new(function);
    let require = |holds: bool, refusal| if holds { Ok(()) } else { Err(refusal) };
    let lds_bytes = header.lds_bytes.ok_or("it has been launched in many shapes")?;
    let parts = header.lanes.div_ceil(target.subgroup_size);
    let vote_bytes = if needs_rounds(function) { 4 * VOTE_WORDS } else { 0 };
    require(lds_bytes + vote_bytes <= target.most_lds_bytes, "it needs more shared memory than the card has")?;
    require(header.max_waves * target.subgroup_size <= target.most_invocations, "its workgroup is too large")?;
    require(header.launch_bytes as usize <= MOST_DATA_BYTES, "its arguments are too long")?;
    let leaves = flow.order.iter().any(|&block| matches!(function[block].end, End::Leave(..)));
    require(!leaves, "it makes calls that cannot be inlined")?;

    let is_live = flow.live_values(function);
    let values: Vec<_> = function.values().filter(|value| is_live[value.index()]).collect();
    let size = values.iter().map(|&value| weight(function, value) * if function[value].varying { parts } else { 1 });
    require(size.map(|size| size as usize).sum::<usize>() * WORDS_PER_VALUE <= target.most_words, TOO_LONG)?;
    for &value in &values {
        match function[value].kind {
            Kind::Access(access) => {
                let is_private_small = header.private_bytes * parts <= target.most_private_bytes;
                require(is_private_small || !access.may_be_private(&header), "it needs too much private memory")?;
                check_access(&access, lds_bytes, target)?;
            }
            Kind::ReadIndexed(_) | Kind::WriteIndexed(_) => return Err("it indexes its registers"),
            Kind::Interrupt => return Err("it asks the host for a service, as printf does"),
            Kind::Clock => return Err("it reads the clock"),
            Kind::Signalled => return Err("it tests a barrier"),
            Kind::Input(Input::Placement) => return Err("it reads a hardware id"),
            _ => {}
        }
    }
    require(!may_spin(function, flow, &values), "it may wait for other threads")
}

/// About how many plain operations a value is worth.
fn weight(function: &Function, value: Value) -> u32 {
    const OF_ACCESS: u32 = 10;
    match function[value].kind {
        Kind::Access(access) => OF_ACCESS * u32::from(access.count),
        Kind::Product(product) => {
            let lanes = function.header.lanes;
            let steps = lanes / u32::from(product.size * product.blocks) * u32::from(product.depth);
            OF_ACCESS * steps * product.results(lanes as usize) as u32
        }
        _ => 1,
    }
}

fn check_access(access: &Access, lds_bytes: u32, target: &Target) -> Result<(), Refusal> {
    let may_be_lds = access.space == Space::Lds || access.space == Space::Flat && lds_bytes > 0;
    match access.action {
        Action::Image(_) => Err("it uses textures or surfaces"),
        Action::Atomic(_) if access.size != 4 && (access.size != 8 || may_be_lds || !target.has_wide_atomics) => {
            Err("it has atomics of a size that the card lacks")
        }
        _ => Ok(()),
    }
}

/// Vulkan does not promise that another wave ever runs. Of the loops that may be waits, only a search is let through:
/// it has nothing but plain loads from global memory, whose addresses change as it goes.
fn may_spin(function: &Function, flow: &Flow, values: &[Value]) -> bool {
    let loops = Loops::new(function, flow);
    let earliest = flow.earliest_blocks(function);
    let may_be_wait = |&(latch, header): &_| {
        let is_inside = |value: &Value| loops.holds(header, earliest[value.index()]);
        let may_poll = |&value: &Value| match function[value].kind {
            Kind::Access(access) if access.action != Action::Store => {
                let args = access.split(&function[value].args);
                let moves_on = is_inside(&args.base) || is_inside(&args.index);
                access.coherent || access.action != Action::Load || !moves_on
            }
            kind => matches!(kind, Kind::Poll | Kind::Fence),
        };
        !flow.dominates(header, latch) || values.iter().filter(|value| is_inside(value)).any(may_poll)
    };
    any_may_wait(function, flow, flow.back_edges_without_barrier(function).into_iter().filter(may_be_wait))
        || any_may_wait(function, flow, flow.back_edges(function).filter(|_| has_signs_of_polling(function, values)))
}

/// A loop with a barrier can only wait for another workgroup, and that takes a coherent load or a sleep.
fn has_signs_of_polling(function: &Function, values: &[Value]) -> bool {
    values.iter().any(|&value| function[value].kind == Kind::Poll)
}
