//! A workgroup, and the turns that its waves take.

use crate::{AlignedBytes, Attachments, CodeMap, Observer, Outcome, Spared, Stop, WaveState};
use rukh_ir::{Header, Input};
use rukh_memory::View;

/// A turn ends after so many barriers, or so many calls and returns of one wave.
pub const BARRIERS_PER_TURN: u32 = 512;
const JUMPS_PER_TURN: u32 = 4096;

/// So many zeros lie before and after LDS. They are what a read out there gives, so a row may hang over the end.
pub const LDS_MARGIN: usize = 1024;

/// Compiled code reads these by their offsets.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Inputs {
    pub launch_data: u64,
    /// That of the wave that is running.
    pub code_base: u64,
    pub group_id: [u32; 3],
    pub group_size: [u32; 3],
    pub lds_bytes: u32,
    pub placement: u32,
}

impl Inputs {
    pub fn get(&self, input: Input, wave: u32) -> u64 {
        match input {
            Input::LaunchData => self.launch_data,
            Input::CodeBase => self.code_base,
            Input::GroupId(axis) => self.group_id[usize::from(axis)].into(),
            Input::GroupSize(axis) => self.group_size[usize::from(axis)].into(),
            Input::WaveIndex => wave.into(),
            Input::Placement => self.placement.into(),
        }
    }
}

/// What the waves of a workgroup have in common.
#[repr(C)]
pub struct Shared {
    pub inputs: Inputs,
    /// A wave has looked for something from outside the workgroup, so it may be waiting for it.
    pub polled: bool,
    /// A bit for each wave that has signalled the coming barrier.
    pub signalled: u32,
    /// So many workgroups of this size come next along x. Once this one has finished in its first turn, an engine may
    /// go on to them in that turn, and counts the id up.
    pub followers: u32,
    pub header: Header,
    pub lds: AlignedBytes,
    /// For each wave, the first word of every lane, then the second, and so on.
    pub private: AlignedBytes,
    pub view: View,
    /// They are dropped when the workgroup retires, so they may rely on what `view` holds.
    pub attachments: Attachments,
    /// How many steps the interpreter has spent on the workgroup.
    pub work: u64,
    pub observers: Vec<Box<dyn Observer>>,
    pub spared: Spared,
    /// An observer has to see each instruction from here on.
    pub needs_interpreter: bool,
    /// An observer has undone the workgroup's stores, and it must start again.
    pub needs_restart: bool,
    pub(crate) stand_in: Option<Box<WaveState>>,
    pub code: CodeMap,
}

impl Shared {
    #[inline]
    pub fn private_bytes_per_wave(&self) -> usize {
        self.header.private_bytes as usize * self.header.lanes as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Finished,
    Paused,
}

/// Serves one workgroup of a launch after another.
pub struct Workgroup {
    pub shared: Shared,
    pub waves: Vec<WaveState>,
    active_waves: usize,
    /// A bit for each wave whose barrier opened before it began to wait.
    passed: u32,
    /// Gives the waves another order after each barrier.
    pub shuffle: Option<fastrand::Rng>,
    /// Keeps the placement among its inputs from being given to another, until it retires or is dropped.
    pub reservation: Option<Box<dyn Send>>,
}

impl Workgroup {
    /// Takes its buffers from `spare`, if there is one.
    pub fn new(header: Header, view: View, code: CodeMap, lds_bytes: u32, spare: Option<Self>) -> Self {
        let (mut waves, mut lds, mut private) =
            spare.map(|spare| (spare.waves, spare.shared.lds, spare.shared.private)).unwrap_or_default();
        let wave_count = header.max_waves as usize;
        waves.resize_with(waves.len().max(wave_count), WaveState::default);
        waves[..wave_count].iter_mut().zip(0..).for_each(|(wave, index)| wave.fit(&header, index));
        lds.set_length_within_zeros(lds_bytes as usize, LDS_MARGIN);
        private.set_length(header.private_bytes as usize * header.lanes as usize * wave_count);
        let inputs = Inputs { launch_data: view.launch_data().start, lds_bytes, ..Inputs::default() };
        let shared = Shared {
            inputs,
            polled: false,
            signalled: 0,
            followers: 0,
            header,
            lds,
            private,
            view,
            attachments: Attachments::default(),
            work: 0,
            observers: Vec::new(),
            spared: Spared::default(),
            needs_interpreter: false,
            needs_restart: false,
            stand_in: None,
            code,
        };
        Self { shared, waves, active_waves: 0, passed: 0, shuffle: None, reservation: None }
    }

    /// Lets go of the memory and the wave slots that it has used.
    pub fn retire(&mut self) {
        self.reservation = None;
        self.shared.attachments.clear();
        self.shared.observers.clear();
        self.shared.view.release();
    }

    /// Registers, LDS and private memory keep what the last workgroup left, as on hardware.
    pub fn start(&mut self, id: [u32; 3], size: [u32; 3]) {
        let shared = &mut self.shared;
        shared.inputs.group_id = id;
        shared.inputs.group_size = size;
        shared.work = 0;
        shared.signalled = 0;
        shared.followers = 0;
        self.passed = 0;
        shared.inputs.code_base = shared.code.base(None);
        self.active_waves = size.iter().product::<u32>().div_ceil(shared.header.lanes) as usize;
        self.waves[..self.active_waves].iter_mut().for_each(WaveState::restart);
        shared.needs_interpreter = false;
        if !shared.observers.is_empty() {
            let mut observers = std::mem::take(&mut shared.observers);
            observers.iter_mut().for_each(|observer| observer.start(shared));
            shared.needs_interpreter = observers.iter().any(|observer| observer.needs_every_instruction());
            shared.observers = observers;
        }
    }

    /// Those of the workgroup that was started last.
    pub fn active_waves(&self) -> &[WaveState] {
        &self.waves[..self.active_waves]
    }

    /// Its waves, for an engine that runs them all at once. None may have left the kernel's first region, or be ahead
    /// of another by a barrier.
    #[inline]
    pub fn waves_in_step(&mut self) -> Option<(&mut [WaveState], &mut Shared)> {
        let waves = &mut self.waves[..self.active_waves];
        let is_in_step = |wave: &WaveState| wave.pc.is_none() && wave.blocked != Some(Stop::Barrier);
        (self.passed == 0 && waves.iter().all(is_in_step)).then_some((waves, &mut self.shared))
    }

    /// A barrier opens when every wave has reached one, has signalled it or has finished.
    #[inline]
    pub fn run_waves(
        &mut self,
        mut run: impl FnMut(&mut WaveState, &mut Shared) -> Outcome<Stop>,
    ) -> Outcome<Progress> {
        let waves = &mut self.waves[..self.active_waves];
        let shared = &mut self.shared;
        let mut order: [u8; u32::BITS as usize] = std::array::from_fn(|at| at as u8);
        for _ in 0..BARRIERS_PER_TURN {
            let mut running = 0;
            let mut waiting = false;
            if let Some(random) = &mut self.shuffle {
                random.shuffle(&mut order[..waves.len()]);
            }
            for &at in &order[..waves.len()] {
                let wave = &mut waves[usize::from(at)];
                if wave.blocked.is_none() {
                    let mut jumps = 0;
                    wave.blocked = loop {
                        shared.inputs.code_base = shared.code.base(wave.pc);
                        match run(wave, shared)? {
                            Stop::Jump if jumps < JUMPS_PER_TURN => jumps += 1,
                            Stop::Jump | Stop::Yield => break None,
                            Stop::Barrier if self.passed >> wave.index & 1 != 0 => self.passed ^= 1 << wave.index,
                            stop => break Some(stop),
                        }
                    };
                }
                running |= u32::from(wave.blocked.is_none()) << wave.index;
                waiting |= wave.blocked == Some(Stop::Barrier);
            }
            if running & !shared.signalled != 0 || !waiting {
                return Ok(if running != 0 { Progress::Paused } else { Progress::Finished });
            }
            shared.signalled = 0;
            self.passed |= running;
            waves.iter_mut().for_each(|wave| wave.blocked = wave.blocked.filter(|&stop| stop == Stop::Finished));
            if running != 0 {
                break;
            }
        }
        Ok(Progress::Paused)
    }
}
