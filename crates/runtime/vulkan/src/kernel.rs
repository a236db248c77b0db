//! A compiled kernel, what its launches are told, and what their reports mean.

use crate::card::{Card, Pipeline};
use crate::closing;
use crate::stage::Stage;
use crate::switches::tell;
use bytemuck::{Zeroable, bytes_of, cast_slice};
use rukh_exec::{Cause, Fault, Offer, Refusal, Setback, locate};
use rukh_ir::{Access, Action, Function};
use rukh_memory::PAGE;
use rukh_spirv::Target;
use rukh_spirv::interface::{Event, Launch, Reach, Report, Root, Window, data_offset};
use std::ops::Range;
use std::sync::atomic::AtomicU64;

/// A place in a window is a word, so a window reaches no further than this on either side of its pointer.
const HALF_WINDOW: u64 = (1 << 31) - PAGE;

pub(crate) struct Kernel {
    pub pipeline: Pipeline,
    reaches: Vec<Reach>,
    events: Vec<Event>,
    /// How many nanoseconds a workgroup took when a launch last ran by itself, or 0.
    pub pace: AtomicU64,
}

impl Kernel {
    pub fn compile(card: &'static Card, mut target: Target, function: &Function) -> Result<Self, Refusal> {
        let _driver = closing::enter()?;
        if let Some(sizes) = &card.candidate.subgroup_sizes {
            target.subgroup_size = function.header.lanes.clamp(*sizes.start(), *sizes.end());
        }
        let shader = rukh_spirv::translate(function, &target)?;
        tell(format_args!("its shader has {} words", shader.words.len()));
        let pipeline =
            card.pipeline(&shader.words, target.subgroup_size).map_err(|_| "the driver cannot compile it")?;
        Ok(Self { pipeline, reaches: shader.reaches, events: shader.events, pace: AtomicU64::new(0) })
    }

    pub fn of<'o>(offer: &Offer<'o>) -> &'o Self {
        offer.kernel.downcast_ref().expect("this accelerator has loaded it")
    }

    /// How much room a launch takes in the queue's buffer.
    pub fn launch_bytes(&self, offer: &Offer<'_>) -> usize {
        data_offset(self.reaches.len()) + 8 * offer.data.len()
    }

    /// Writes a launch into the queue's buffer from `start` on. The next of its batch, if any, starts at `next`.
    pub fn describe(&self, offer: &Offer<'_>, number: usize, start: usize, next: Option<usize>, stage: &mut Stage) {
        let data: &[u8] = cast_slice(&offer.data);
        let on_card = |offset: usize| stage.queue.launches.buffer.address + offset as u64;
        let spare_page = stage.spare_page.address;
        let launch = Launch {
            directory: stage.tables.directory(),
            spare_page,
            data_on_card: on_card(start + data_offset(self.reaches.len())),
            data: offer.data_address,
            code_base: offer.code_base,
            next: next.map_or(spare_page, |next| on_card(next + std::mem::offset_of!(Launch, is_cancelled))),
            threads: offer.threads,
            block: offer.block,
            number: number as u32,
            data_bytes: data.len() as u64,
            ..Launch::zeroed()
        };
        let window_of = |reach: &Reach| {
            let pointer = match reach.root {
                Root::LaunchData if reach.writes => return None,
                Root::LaunchData => {
                    let extent = launch.data..launch.data + launch.data_bytes;
                    return window(reach, launch.data, extent, launch.data_on_card.wrapping_sub(launch.data));
                }
                Root::CodeBase => offer.code_base,
                Root::Argument(offset) => bytemuck::pod_read_unaligned(data.get(offset as usize..)?.get(..8)?),
            };
            let (region, distance) = stage.tables.find(pointer).filter(|(it, _)| it.is_writable || !reach.writes)?;
            let page = pointer / PAGE * PAGE;
            let first = region.pages.start.max(page.saturating_sub(HALF_WINDOW));
            window(reach, pointer, first..region.end.min(first + 2 * HALF_WINDOW), distance)
        };
        let empty = Window { base: spare_page, ..Window::default() };
        let windows: Vec<_> = self.reaches.iter().map(|reach| window_of(reach).unwrap_or(empty)).collect();
        let all = [bytes_of(&launch), cast_slice(&windows), data].concat();
        stage.queue.launches.bytes()[start..][..all.len()].copy_from_slice(&all);
    }

    /// For a report that has an event.
    pub fn explain(&self, report: Report, stage: &Stage) -> Setback {
        let fault = match &self.events[report.event as usize - 1] {
            Event::Outside(members) => {
                let address_of = |distance: u64| report.address.wrapping_add(distance);
                let is_at_fault = |(distance, access): &&(u64, Access)| !is_valid(access, address_of(*distance), stage);
                let (distance, access) = members.iter().find(is_at_fault).unwrap_or(&members[0]);
                let (space, address) = locate(access.space, address_of(*distance));
                let cause = Cause::Outside { space, action: access.action, address, bytes: access.bytes() };
                Fault { cause, pc: access.pc, wave: report.wave, lane: Some(report.lane) }
            }
            &Event::Trap(trap, pc) => *Fault::trap(trap, pc, report.wave),
            Event::CutShort => return Setback::Lost("its driver has cut a long loop short".to_owned()),
        };
        Setback::Fault(report.group, fault)
    }
}

/// `distance` turns the host's addresses into the card's. `None` if the accesses fit nowhere in the extent.
fn window(reach: &Reach, pointer: u64, extent: Range<u64>, distance: u64) -> Option<Window> {
    let left_out = if reach.adds_root { pointer } else { 0 };
    Some(Window {
        shift: reach.offset.wrapping_add(left_out).wrapping_sub(extent.start),
        base: extent.start.wrapping_add(distance),
        places: (extent.end - extent.start).checked_sub(reach.bytes)? as u32 + 1,
        ..Window::default()
    })
}

fn is_valid(access: &Access, address: u64, stage: &Stage) -> bool {
    stage.tables.find(address).is_some_and(|(region, _)| {
        access.bytes() <= region.end - address && (region.is_writable || access.action == Action::Load)
    })
}
