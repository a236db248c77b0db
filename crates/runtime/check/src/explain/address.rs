//! Says what an address points to.

use super::host;
use rukh_exec::Shared;
use rukh_ir::{Action, Space};
use rukh_memory::{MemoryKind, Neighbour};
use rukh_report::terminal::counted;
use rukh_report::{Allocation, Finding};

/// Such as `a 4-byte read`.
pub(crate) fn verb(action: Action, bytes: u64) -> String {
    let noun = match action {
        Action::Load => "read",
        Action::Store => "write",
        Action::Atomic(_) => "atomic update",
        Action::Image(_) => "access",
    };
    format!("{} {bytes}-byte {noun}", if bytes == 8 { "an" } else { "a" })
}

pub(crate) fn memory_name(space: Space) -> &'static str {
    match space {
        Space::Global | Space::Flat => "global memory",
        Space::Lds => "shared memory",
        Space::Private => "private memory",
    }
}

/// For an address that is within its memory.
pub(crate) fn locate_address(finding: &mut Finding, space: Space, address: u64, shared: &Shared) {
    finding.address = Some(format!("{address:#x}"));
    if space == Space::Lds {
        finding.notes.push(format!("the address is byte {address} of the workgroup's shared memory"));
    } else if let Some(neighbour) = shared.view.space().nearest(address) {
        add_allocation(finding, address, &neighbour);
    }
}

pub(super) fn allocation(Neighbour { record, history, is_freed }: &Neighbour) -> Allocation {
    let kind = match record.kind {
        MemoryKind::Device | MemoryKind::Mapped => "device",
        MemoryKind::Image => "module",
        MemoryKind::Pinned | MemoryKind::Runtime => "pinned",
        MemoryKind::Managed => "managed",
        MemoryKind::Registered => "registered",
    };
    let (made, freed) = history.as_ref().map_or((None, None), |history| (Some(&history.made), history.freed.as_ref()));
    let [allocated_at, freed_at] = [made, freed].map(|trace| trace.map(host::stack).unwrap_or_default());
    let address = format!("{:#x}", record.start);
    let size = record.size;
    Allocation { address, size, kind: kind.to_owned(), freed: *is_freed, allocated_at, freed_at }
}

pub(crate) fn add_allocation(finding: &mut Finding, address: u64, neighbour: &Neighbour) {
    let record = neighbour.record;
    let allocation = allocation(neighbour);
    let bytes = |count: u64| counted(count as usize, "byte");
    let position = match address.checked_sub(record.start) {
        None => format!("{} before", bytes(record.start - address)),
        Some(offset) if offset == record.size => "just past the end of".to_owned(),
        Some(offset) if offset > record.size => format!("{} past the end of", bytes(offset - record.size)),
        Some(0) => "the start of".to_owned(),
        Some(offset) => format!("{} into", bytes(offset)),
    };
    let which = match () {
        () if neighbour.is_freed => "a freed allocation",
        () if record.holds(address, 1) => "an allocation",
        () => "the nearest allocation",
    };
    let what = format!("{} of {} memory at {}", bytes(record.size), allocation.kind, allocation.address);
    finding.notes.push(format!("the address is {position} {which}: {what}"));
    finding.allocation = Some(allocation);
}
