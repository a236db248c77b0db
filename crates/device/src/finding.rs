//! Explains a kernel's fault.

use crate::dispatch::Dispatch;
use crate::{Assertion, Failure};
use rukh_exec::{Cause, Fault, Inputs};
use rukh_ir::{Action, Trap};
use rukh_isa::DecodeError;
use rukh_memory::{Kind as Memory, Neighbour, PAGE};
use rukh_object::Frame;
use rukh_report::{Allocation, Finding, Kind};

/// An address this low is a null pointer with an index.
const NEAR_NULL: u64 = 256 * PAGE;

/// Fails the device, and reports the fault if it is the first.
pub(crate) fn report(dispatch: &Dispatch, inputs: &Inputs, fault: &Fault) {
    let failure = match fault.cause {
        Cause::Unmapped { .. } | Cause::StackOverflow { .. } => Failure::IllegalAddress,
        Cause::Trap(Trap::Requested) => Failure::Trap,
        Cause::Trap(Trap::Unsupported) => Failure::Other,
    };
    dispatch.device.fail(failure, || describe(dispatch, inputs, fault).report());
}

fn describe(dispatch: &Dispatch, inputs: &Inputs, fault: &Fault) -> Finding {
    let code = &dispatch.kernel.code;
    let instruction = code.decode(fault.pc.into());
    let plain = |kind, message: String| Finding { kind, message, ..Finding::default() };
    let mut finding = match (fault.cause, &instruction) {
        (Cause::Unmapped { action, address, bytes }, _) => unmapped(dispatch, action, address, bytes),
        (Cause::StackOverflow { offset }, _) => plain(
            Kind::StackOverflow,
            format!("an access at byte {offset} of a thread's private memory, which is past its end"),
        ),
        (Cause::Trap(Trap::Requested), _) => plain(Kind::Trap, "the kernel stopped itself, as by `abort`".to_owned()),
        (_, Ok(instruction)) => plain(Kind::Unsupported, format!("rukh cannot run `{instruction}` yet")),
        (_, Err(DecodeError::Truncated)) => {
            plain(Kind::Unsupported, "the kernel jumped to where there is no code".to_owned())
        }
        (_, Err(error)) => {
            plain(Kind::Unsupported, format!("rukh cannot run the instruction at {:#x}: {error}", fault.pc))
        }
    };

    let [width, height, _] = inputs.group_size;
    let thread = fault.lane.map(|lane| fault.wave * code.lanes() + lane);
    finding.thread = thread.map(|thread| [thread % width, thread / width % height, thread / width / height]);
    (finding.kernel, finding.device, finding.workgroup) =
        (Some(code.name.clone()), Some(dispatch.device.index), Some(inputs.group_id));
    finding.instruction = instruction.ok().map(|instruction| instruction.to_string());

    // The trap is in HIP's header, and only the message says whose assertion it was.
    let services = dispatch.services.as_ref().filter(|_| finding.kind == Kind::Trap);
    if let Some(Assertion { file, line, condition }) = services.and_then(|services| services.failed_assertion()) {
        return Finding {
            message: format!("the assertion `{condition}` failed"),
            file: Some(file),
            line: Some(line),
            ..finding
        };
    }
    let frames = dispatch.kernel.object().frames(fault.pc.into());
    match Frame::of_user(&frames) {
        Some(Frame { file, line, column, .. }) => {
            (finding.file, finding.line, finding.column) = (Some(file.clone()), Some(*line), *column)
        }
        None => finding.help = finding.help.or(Some("build with -g to see the source line".to_owned())),
    }
    finding
}

fn unmapped(dispatch: &Dispatch, action: Action, address: u64, bytes: u64) -> Finding {
    let verb = match action {
        Action::Load => "read",
        Action::Store => "write",
        Action::Atomic(_) => "atomic update",
    };
    let mut finding = Finding { kind: Kind::OutOfBounds, address: Some(format!("{address:#x}")), ..Finding::default() };
    let mut reason = if address < NEAR_NULL { "through a null pointer" } else { "which the device cannot reach" };
    if let Some(Neighbour { record, is_freed }) = dispatch.space.nearest(address) {
        let kind = match record.kind {
            Memory::Device | Memory::Mapped => "device",
            Memory::Image => "module",
            Memory::Pinned | Memory::Runtime => "pinned",
            Memory::Managed => "managed",
            Memory::Registered => "registered",
        };
        let position = match address.checked_sub(record.start) {
            None => format!("{} bytes before", record.start - address),
            Some(offset) if offset >= record.size => format!("{} bytes past the end of", offset - record.size),
            Some(offset) => format!("{offset} bytes into"),
        };
        let which = if is_freed { "a freed allocation" } else { "the nearest allocation" };
        let note =
            format!("the address is {position} {which}: {} bytes of {kind} memory at {:#x}", record.size, record.start);
        finding.notes.extend((address >= NEAR_NULL).then_some(note));
        finding.allocation =
            Some(Allocation { address: format!("{:#x}", record.start), size: record.size, kind, freed: is_freed });
        if is_freed {
            (finding.kind, reason) = (Kind::UseAfterFree, "which has been freed");
        } else if record.is_on_device() && record.device != dispatch.device.index && record.pages().contains(&address) {
            finding.help =
                Some(format!("that is on device {}; hipDeviceEnablePeerAccess makes it reachable", record.device));
        }
    }
    if dispatch.space.is_reserved(address) {
        finding.help = Some("the address is reserved; hipMemMap and then hipMemSetAccess make it reachable".to_owned());
    }
    finding.message = format!("a {bytes}-byte {verb} at {address:#x}, {reason}");
    finding
}
