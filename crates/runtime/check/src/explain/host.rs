//! Findings that the host's code is to blame for, and the lines of that code.

use super::address::{add_allocation, allocation};
use crate::kernel::subject::source_frame;
use parking_lot::Mutex;
use rukh_memory::{AddressSpace, MemoryKind, Neighbour, Trace};
use rukh_object::HostFile;
use rukh_report::terminal::counted;
use rukh_report::{Finding, FindingKind, Frame, Site};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

/// The file that a code address was mapped from, and the offset there. The loader would know too, but it has a lock.
fn mapping(maps: &str, address: u64) -> Option<(&str, u64)> {
    maps.lines().find_map(|line| {
        let number = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let within = address.checked_sub(number(start)?).filter(|_| Some(address) < number(end))?;
        let offset = number(fields.nth(1)?)?;
        Some((fields.nth(2)?.trim_start(), offset + within))
    })
}

/// Each file is read once, since a program may leak from many places.
fn open(path: &str) -> Option<Arc<HostFile>> {
    static FILES: Mutex<BTreeMap<String, Option<Arc<HostFile>>>> = Mutex::new(BTreeMap::new());
    FILES.lock().entry(path.to_owned()).or_insert_with(|| HostFile::open(path).map(Arc::new)).clone()
}

/// The program's own frames, up to `main`.
pub(super) fn stack(trace: &Trace) -> Vec<Frame> {
    let maps = String::from_utf8_lossy(&std::fs::read("/proc/self/maps").unwrap_or_default()).into_owned();
    // A return address may already belong to the next line.
    let places: Vec<_> = trace.addresses.iter().filter_map(|address| mapping(&maps, address - 1)).collect();
    let own = places.first().map(|place| place.0);
    let mut stack = Vec::new();
    for &(path, offset) in places.iter().skip_while(|place| Some(place.0) == own) {
        let Some(place) = open(path).and_then(|file| file.place(offset)) else { continue };
        if place.frames.is_empty() {
            let module = Some(format!("{path}+{:#x}", place.address));
            stack.push(Frame { function: place.function.clone(), module, ..Frame::default() });
        }
        stack.extend(place.frames.into_iter().map(source_frame));
        if place.function.as_deref() == Some("main") {
            break;
        }
    }
    stack.extend(trace.script.iter().map(|frame| Frame {
        function: Some(frame.function.clone()),
        file: Some(frame.file.clone()),
        line: Some(frame.line),
        system: frame.file.contains("/lib/python"),
        ..Frame::default()
    }));
    stack
}

pub(crate) fn host_site(trace: &Trace) -> Site {
    Site::of_stack(stack(trace))
}

fn report_call(kind: FindingKind, message: String, address: u64, neighbour: &Neighbour) {
    let trace = Trace::here();
    rukh_report::count(format!("{kind:?} {trace:?}"), 1, || {
        let site = host_site(&trace);
        let hexadecimal = Some(format!("{address:#x}"));
        let mut finding = Finding { site, address: hexadecimal, ..Finding::new(kind, message) };
        add_allocation(&mut finding, address, neighbour);
        finding
    });
}

/// Reports a range that the calling thread gave for `purpose`, if it is freed or leaves the allocation that it is at.
pub fn bad_range(space: &AddressSpace, purpose: &dyn Display, address: u64, bytes: u64) {
    let Some(neighbour) = space.nearest(address).filter(|it| !it.record.holds(address, bytes) || it.is_freed) else {
        return;
    };
    let (kind, reason) = match () {
        () if neighbour.is_freed => (FindingKind::UseAfterFree, "which has been freed"),
        () if neighbour.record.holds(address, 1) => {
            (FindingKind::OutOfBounds, "which runs past the end of its allocation")
        }
        () if neighbour.record.pages().contains(&address) => {
            (FindingKind::OutOfBounds, "which is outside its allocation")
        }
        () => return,
    };
    let message = format!("{purpose} of {} at {address:#x}, {reason}", counted(bytes as usize, "byte"));
    report_call(kind, message, address, &neighbour);
}

/// Reports that the calling thread frees an address, if that has been freed before.
pub fn double_free(space: &AddressSpace, address: u64) {
    if let Some(neighbour) = space.nearest(address).filter(|neighbour| neighbour.is_freed) {
        report_call(
            FindingKind::UseAfterFree,
            format!("the memory at {address:#x} is freed again"),
            address,
            &neighbour,
        );
    }
}

/// Reports the device memory that the program still holds, by where it was allocated.
pub fn leaks(space: &AddressSpace) {
    let mut by_trace: BTreeMap<Trace, Vec<Neighbour>> = BTreeMap::new();
    for allocation in space.all().iter().filter(|it| matches!(it.record.kind, MemoryKind::Device | MemoryKind::Managed))
    {
        let history = allocation.history();
        if let Some(held) = history.as_ref().filter(|it| it.freed.is_none() && it.process == std::process::id()) {
            let made = held.made.clone();
            by_trace.entry(made).or_default().push(Neighbour { record: allocation.record, history, is_freed: false });
        }
    }
    let mut leaks: Vec<_> = by_trace.into_iter().collect();
    leaks.iter_mut().for_each(|(_, all)| all.sort_by_key(|leak| leak.record.serial));
    leaks.sort_by_key(|(_, all)| all[0].record.serial);
    for (trace, all) in leaks {
        rukh_report::count(format!("leak {trace:?}"), all.len() as u64, || {
            let first = allocation(&all[0]);
            let bytes = all.iter().map(|leak| leak.record.size as usize).sum();
            let amount = format!("{} of {} memory", counted(bytes, "byte"), first.kind);
            Finding {
                site: Site::of_stack(first.allocated_at.clone()),
                device: Some(all[0].record.device),
                allocation: Some(first),
                ..Finding::new(
                    FindingKind::Leak,
                    format!("{amount} in {} never freed", counted(all.len(), "allocation")),
                )
            }
        });
    }
}
