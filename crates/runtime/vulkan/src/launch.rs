//! Compiles kernels for the card, and runs their launches one after another.

use crate::card::{Card, Mapped, Pipeline, Queue};
use crate::choice::Loader;
use crate::closing;
use crate::imports::Imports;
use crate::slices::next_box;
use ash::prelude::VkResult;
use bytemuck::Zeroable;
use parking_lot::Mutex;
use rukh_exec::{Accelerated, Cause, Fault, Offer, Refusal, Setback, locate};
use rukh_ir::Function;
use rukh_spirv::Target;
use rukh_spirv::interface::{Event, Launch, MOST_DATA_BYTES, Report, Root, Window};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// What a dispatch should take. Drivers reset a card that is busy with one for seconds.
const SLICE: Duration = Duration::from_millis(50);
/// The first dispatch of a launch has so many workgroups, and each later one at most so many times the last's.
const FIRST_GROUPS: u64 = 256;
const MOST_GROWTH: f64 = 32.0;

/// An open card.
pub(crate) struct Session {
    card: &'static Card,
    stage: Mutex<Stage>,
}

/// What one launch at a time uses.
struct Stage {
    queue: Queue,
    launch: Mapped,
    report: Mapped,
    imports: Imports,
}

struct Kernel {
    session: Arc<Session>,
    pipeline: Pipeline,
    roots: Vec<Root>,
    events: Vec<Event>,
}

impl Session {
    pub fn open(wanted: Option<&str>) -> Result<Arc<Self>, String> {
        let loader = Loader::open()?;
        let candidate = loader.choose(wanted)?;
        let name = candidate.description.name.clone();
        let open = || -> VkResult<Self> {
            let card = Card::open(loader, candidate)?;
            let launch = card.allocate((size_of::<Launch>() + MOST_DATA_BYTES) / 8)?;
            let report = card.allocate(size_of::<Report>() / 8)?;
            let queue = card.queue([&launch.buffer, &report.buffer])?;
            let stage = Mutex::new(Stage { queue, launch, report, imports: Imports::new(card)? });
            closing::open();
            Ok(Self { card, stage })
        };
        open().map(Arc::new).map_err(|error| format!("cannot open the Vulkan device {name}: {error}"))
    }

    pub fn name(&self) -> &str {
        &self.card.candidate.description.name
    }

    pub fn target(&self) -> Target {
        self.card.candidate.target
    }

    /// `fuses` is for singles and doubles.
    pub fn compile(self: &Arc<Self>, function: &Function, fuses: [bool; 2]) -> Result<Box<dyn Accelerated>, Refusal> {
        let _driver = closing::enter()?;
        let candidate = &self.card.candidate;
        let mut target = candidate.target;
        target.floats.iter_mut().zip(fuses).for_each(|(floats, fuses)| floats.fuses = fuses);
        if let Some(sizes) = &candidate.subgroup_sizes {
            target.subgroup_size = function.header.lanes.clamp(*sizes.start(), *sizes.end());
        }
        let shader = rukh_spirv::translate(function, &target)?;
        let pipeline =
            self.card.pipeline(&shader.words, target.subgroup_size).map_err(|_| "the driver cannot compile it")?;
        Ok(Box::new(Kernel { session: self.clone(), pipeline, roots: shader.roots, events: shader.events }))
    }
}

impl Kernel {
    fn describe(&self, offer: &Offer<'_>, stage: &mut Stage) {
        let Offer { code_base, threads, block, .. } = *offer;
        let mut launch = Launch { directory: stage.imports.directory(), code_base, threads, block, ..Launch::zeroed() };
        let bytes: &[u8] = bytemuck::cast_slice(offer.data);
        for (window, root) in launch.windows.iter_mut().zip(&self.roots) {
            *window = match *root {
                Root::LaunchData => {
                    let on_card = stage.launch.buffer.address + size_of::<Launch>() as u64;
                    let distance = on_card.wrapping_sub(offer.data_address);
                    Window { start: offer.data_address, readable: bytes.len() as u64, writable: 0, distance }
                }
                Root::CodeBase => stage.imports.window(code_base),
                Root::Argument(offset) => {
                    stage.imports.window(bytemuck::pod_read_unaligned(&bytes[offset as usize..][..8]))
                }
            };
        }
        let (header, data) = stage.launch.words().split_at_mut(size_of::<Launch>() / 8);
        header.copy_from_slice(bytemuck::cast_slice(&[launch]));
        data[..offer.data.len()].copy_from_slice(offer.data);
        stage.report.words().fill(0);
    }

    fn explain(&self, report: Report) -> Result<(), Setback> {
        let Some(event) = (report.event as usize).checked_sub(1).and_then(|number| self.events.get(number)) else {
            return Ok(());
        };
        let fault = match *event {
            Event::Outside(access) => {
                let (space, address) = locate(access.space, report.address);
                let cause = Cause::Outside { space, action: access.action, address, bytes: access.bytes() };
                Fault { cause, pc: access.pc, wave: report.wave, lane: Some(report.lane) }
            }
            Event::Trap(trap, pc) => *Fault::trap(trap, pc, report.wave),
            Event::CutShort => return Err(Setback::Lost("its driver has cut a long loop short".to_owned())),
        };
        Err(Setback::Fault(report.group, fault))
    }
}

impl Accelerated for Kernel {
    fn run(&self, offer: &Offer<'_>) -> Result<(), Setback> {
        let _driver = closing::enter().map_err(Setback::Refused)?;
        let stage = &mut *self.session.stage.lock();
        let _imported = stage.imports.update(offer.space, offer.reach).map_err(Setback::Refused)?;
        self.describe(offer, stage);
        let groups = [0, 1, 2].map(|axis| offer.threads[axis].div_ceil(offer.block[axis]));
        let count_of = |size: [u32; 3]| size.into_iter().map(u64::from).product::<u64>();
        let mut done = 0;
        let mut most = FIRST_GROUPS;
        while done < count_of(groups) && !(offer.is_halted)() {
            let [first, size] = next_box(groups, self.session.card.candidate.most_groups, done, most);
            let start = Instant::now();
            stage.queue.dispatch(&self.pipeline, first, size).map_err(|error| Setback::Lost(error.to_string()))?;
            self.explain(bytemuck::cast_slice(stage.report.words())[0])?;
            done += count_of(size);
            most = (count_of(size) as f64 * SLICE.div_duration_f64(start.elapsed()).min(MOST_GROWTH)) as u64;
            most = most.max(FIRST_GROUPS);
        }
        Ok(())
    }
}
