//! Explains why a kernel had to stop.

use super::address::{add_allocation, memory_name, verb};
use crate::Subject;
use crate::kernel::subject::thread_id;
use rukh_exec::{Cause, Fault, Shared, Workgroup};
use rukh_ir::{Action, Space, Trap};
use rukh_isa::DecodeError;
use rukh_memory::PAGE;
use rukh_memory::{Allocation, Intent};
use rukh_report::{Finding, FindingKind};

/// An address this low is a null pointer with an index.
const NEAR_NULL: u64 = 256 * PAGE;

/// One that a kernel has said is false.
#[derive(Clone)]
pub struct Assertion {
    pub file: String,
    pub line: u32,
    pub condition: String,
}

pub fn fault(subject: &Subject, group: &Workgroup, fault: &Fault, assertion: Option<Assertion>) {
    let shared = &group.shared;
    let calls = &group.waves.get(fault.wave as usize).map_or(Vec::new(), |wave| wave.all_calls());
    let mut finding = match (fault.cause, subject.kernel().decode(fault.pc.into())) {
        (Cause::Outside { space: Space::Global | Space::Flat, action, address, bytes }, _) => {
            unreachable_memory(subject, shared, action, address, bytes)
        }
        (Cause::Outside { space, action, address, bytes }, _) => {
            let may_be_stack = !calls.is_empty() || !shared.header.exact_bounds;
            past_the_end(shared, space, (action, address, bytes), may_be_stack)
        }
        (Cause::Trap(Trap::Requested), _) => {
            Finding::new(FindingKind::Trap, "the kernel stopped itself, as by `abort`")
        }
        (_, Ok(instruction)) => Finding::new(FindingKind::Unsupported, format!("rukh cannot run `{instruction}` yet")),
        (_, Err(DecodeError::Truncated)) => {
            Finding::new(FindingKind::Unsupported, "the kernel jumped to where there is no code")
        }
        (_, Err(error)) => Finding::new(
            FindingKind::Unsupported,
            format!("rukh cannot run the instruction at {:#x}: {error}", fault.pc),
        ),
    };
    finding.site = subject.site(fault.pc, calls);
    finding.site.workgroup = Some(shared.inputs.group_id);
    let thread = fault.lane.map(|lane| fault.wave * shared.header.lanes + lane);
    finding.site.thread = thread.map(|thread| thread_id(thread, shared.inputs.group_size));

    // A compiler may join the traps of several assertions, and only the message says whose it was.
    if let Some(Assertion { file, line, condition }) = assertion.filter(|_| finding.kind == FindingKind::Trap) {
        finding.message = format!("the assertion `{condition}` failed");
        if finding.site.line != Some(line) || finding.site.file.as_ref().is_none_or(|own| !own.ends_with(&file)) {
            finding.site.file = Some(file);
            finding.site.line = Some(line);
            finding.site.column = None;
            finding.site.disassembly.clear();
        }
    }
    subject.count(finding.kind, fault.pc, 1, || finding);
}

/// In LDS or private memory.
fn past_the_end(shared: &Shared, space: Space, access: (Action, u64, u64), may_be_stack: bool) -> Finding {
    let action = access.0;
    let offset = access.1 as i32;
    let bytes = access.2;
    let (size, owner) = if space == Space::Lds {
        (shared.inputs.lds_bytes, "workgroup")
    } else {
        (shared.header.private_bytes, "thread")
    };
    let is_overflow = space == Space::Private && may_be_stack && offset >= 0;
    let message = format!(
        "{} at byte {offset} of {}, where the {owner} has {size} bytes",
        verb(action, bytes),
        memory_name(space)
    );
    Finding {
        address: Some(format!("{:#x}", access.1)),
        help: is_overflow.then(|| "if a recursion is to go this deep, raise hipLimitStackSize".to_owned()),
        ..Finding::new(if is_overflow { FindingKind::StackOverflow } else { FindingKind::OutOfBounds }, message)
    }
}

fn unreachable_memory(subject: &Subject, shared: &Shared, action: Action, address: u64, bytes: u64) -> Finding {
    let space = shared.view.space();
    let mut finding = Finding::new(FindingKind::OutOfBounds, "");
    let mut reason = if address < NEAR_NULL { "through a null pointer" } else { "which the device cannot reach" };
    if let Some(neighbour) = space.nearest(address).filter(|_| address >= NEAR_NULL) {
        let record = neighbour.record;
        let holder = space.find(address);
        add_allocation(&mut finding, address, &neighbour);
        if neighbour.is_freed {
            finding.kind = FindingKind::UseAfterFree;
            reason = "which has been freed";
        } else if holder.as_ref().is_some_and(|holder| !holder.host_allows(Intent::Read)) {
            finding.kind = FindingKind::UseAfterFree;
            reason = "which the program has freed since it registered it";
            finding.help = Some("call hipHostUnregister before freeing registered memory".to_owned());
        } else if action != Action::Load && holder.is_some_and(|holder| is_read_only(&holder, subject, address, bytes))
        {
            finding.message = format!("{} at {address:#x}, which the device may only read", verb(action, bytes));
            finding.address = Some(format!("{address:#x}"));
            return finding;
        } else if record.holds(address, bytes) && record.is_on_device() && record.device != subject.device {
            let owner = record.device;
            finding.help = Some(format!("that is on device {owner}; hipDeviceEnablePeerAccess makes it reachable"));
        } else if record.holds(address, 1) {
            reason = "which runs past the end of its allocation";
        } else if record.pages().contains(&address) {
            reason = "which is outside its allocation";
        }
    }
    if space.is_reserved(address) {
        finding.help = Some("the address is reserved; hipMemMap and then hipMemSetAccess make it reachable".to_owned());
    }
    let message = format!("{} at {address:#x}, {reason}", verb(action, bytes));
    Finding { message, address: Some(format!("{address:#x}")), ..finding }
}

/// Whether the kernel could have read these bytes, and may not write them.
fn is_read_only(holder: &Allocation, subject: &Subject, address: u64, bytes: u64) -> bool {
    let device = 1 << subject.device;
    let range = address..address.saturating_add(bytes);
    let is_protected = holder.writable_around(address, range.clone(), device) != Some(range);
    holder.is_reached_from(device) && (is_protected || !holder.host_allows(Intent::Write))
}
