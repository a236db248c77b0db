//! Explains a race.

use super::Common;
use super::judge::Conflict;
use super::shadow::Plane;
use crate::explain::{locate_address, memory_name, verb};
use crate::kernel::subject::thread_id;
use crate::moment::Moment;
use rukh_exec::Touch;
use rukh_ir::Space;
use rukh_report::{Finding, FindingKind, Related, Site};

const NO_ACQUIRE: &str = "a flag orders the two, but the cache may still have the old value; put __threadfence() \
                          before the flag is set, and after it is read";

pub(super) fn report(conflict: &Conflict, touch: &Touch<'_>, common: &Common, now: &mut Moment<'_>) {
    let &Conflict { space, piece, earlier, plane, lacks_acquire } = conflict;
    let address = piece.address + u64::from((piece.bytes & earlier.bytes()).trailing_zeros());
    // `printf` and `malloc` also synchronise through the host, which no check sees.
    let allocation = (space == Space::Global).then(|| now.shared.view.allocation(address)).flatten();
    if allocation.is_some_and(|allocation| allocation.record.kind == rukh_memory::MemoryKind::Runtime) {
        return;
    }
    let source = now.subject.notes().source(earlier.source()).map(|source| source.access);
    let (Some(source), Some((group, size))) = (source, common.owner(earlier.time())) else { return };
    now.report(FindingKind::Race, now.pc, |now| {
        let lane = earlier.lane_of(piece.bytes, source.bytes());
        let thread = thread_id(earlier.wave() as u32 * now.shared.header.lanes + lane as u32, size);
        let site = Site { workgroup: Some(group), thread: Some(thread), ..now.subject.site(source.pc, &[]) };
        let (article, other) = match plane {
            Plane::Write => ("a", "write"),
            Plane::Read => ("a", "read"),
            Plane::Atomic => ("an", "atomic update"),
        };
        let (who, help) = match group == now.shared.inputs.group_id {
            true => ("wave", "put __syncthreads() between the two, or make both atomic"),
            false if lacks_acquire => ("workgroup", NO_ACQUIRE),
            false => (
                "workgroup",
                "make both atomic, fence both sides of a flag between them, or put them in different launches",
            ),
        };
        let own = verb(touch.access.action, touch.access.bytes());
        let memory = memory_name(space);
        let mut finding = Finding {
            message: format!("{own} of {memory} races with {article} {other} by another {who}"),
            site: now.site(now.lane(piece.lane)),
            related: vec![Related { message: format!("the {other} is here"), site }],
            help: Some(help.to_owned()),
            ..Finding::default()
        };
        locate_address(&mut finding, space, address, now.shared);
        finding
    });
}
