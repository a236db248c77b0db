//! Checks a launch, and lays out the data that its kernel reads.

use crate::dispatch::{Dispatch, Grid};
use crate::hidden::Hidden;
use crate::spot_check::SpotCheck;
use crate::{Kernel, MAX_THREADS, Observe, Platform, Services, Work};
use rukh_exec::Refusal;
use rukh_ir::Space;
use rukh_lift::{Shape, launch_data};
use rukh_object::Argument;
use rukh_settings::Checks;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The high halves of the flat addresses that stand for shared and for private memory.
pub const APERTURES: [u32; 2] = [Space::LDS_APERTURE, Space::PRIVATE_APERTURE];
/// For each thread. Hardware allows 128 KiB in wave64 and twice that in wave32.
pub const MAX_PRIVATE_BYTES: u32 = 256 << 10;
/// What a kernel gets beyond its own needs if the compiler could not bound its stack.
const DYNAMIC_STACK_BYTES: u32 = 16 << 10;

/// Beyond this much private memory for a workgroup, a launch first makes sure that the host can give it.
const MOST_UNCHECKED_BYTES: usize = 4 << 20;

/// A grid's place among those that can wait for each other.
#[derive(Clone, Copy, Default)]
pub struct Cooperation {
    /// Where the grids meet. 0 for a grid that is alone.
    pub barrier: u64,
    pub number: u32,
    pub other_grids: u32,
    pub threads_before: u64,
    pub threads_after: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    #[error("a size is 0, the block has more than {MAX_THREADS} threads, or the grid is too large")]
    Shape,
    #[error("the block has {threads} threads, and the kernel was compiled for at most {limit}")]
    Bounds { threads: u32, limit: u32 },
    #[error("a workgroup needs {0} bytes of shared memory, which is more than the device has")]
    Lds(u64),
    #[error("each thread needs {0} bytes of private memory, and the limit is {MAX_PRIVATE_BYTES}")]
    Private(u32),
    #[error("a workgroup needs {0} bytes of private memory, which the host cannot give")]
    HostMemory(usize),
}

#[derive(Clone)]
pub struct Launch {
    kernel: Arc<Kernel>,
    grid: Grid,
    dynamic_lds: u32,
    private_bytes: u32,
    cooperation: Option<Cooperation>,
    services: Option<Arc<dyn Services>>,
    observing: Vec<Arc<dyn Observe>>,
    has_hidden_arguments: bool,
    data: Vec<u8>,
}

impl Launch {
    /// `threads` counts those of the whole grid.
    pub fn new(kernel: Arc<Kernel>, threads: [u64; 3], block: [u32; 3], dynamic_lds: u64) -> Result<Self, LaunchError> {
        let block_threads = block.into_iter().fold(1, u32::saturating_mul);
        let limit = kernel.info.max_threads;
        match Self::unbounded(kernel, threads, block, dynamic_lds) {
            Err(LaunchError::Shape) => Err(LaunchError::Shape),
            _ if block_threads > limit => Err(LaunchError::Bounds { threads: block_threads, limit }),
            launch => launch,
        }
    }

    /// As hardware does, it takes a larger block than the kernel was compiled for.
    pub fn unbounded(
        kernel: Arc<Kernel>,
        threads: [u64; 3],
        block: [u32; 3],
        dynamic_lds: u64,
    ) -> Result<Self, LaunchError> {
        let grid = Grid { threads: threads.map(|along| u32::try_from(along).unwrap_or(0)), block };
        let block_threads = block.into_iter().fold(1, u32::saturating_mul);
        if grid.threads.contains(&0) || !(1..=MAX_THREADS).contains(&block_threads) || grid.group_count().is_none() {
            return Err(LaunchError::Shape);
        }
        let lds = dynamic_lds.saturating_add(kernel.lds_bytes().into());
        let asked = kernel.device.stack_bytes.load(Relaxed).min(MAX_PRIVATE_BYTES);
        let stack = if kernel.has_dynamic_stack() { DYNAMIC_STACK_BYTES.max(asked) } else { 0 };
        match kernel.private_bytes() {
            _ if lds > kernel.most_lds_bytes.into() => Err(LaunchError::Lds(lds)),
            own if own > MAX_PRIVATE_BYTES => Err(LaunchError::Private(own)),
            own => {
                let wanted = (own + stack) as usize * block_threads.next_multiple_of(64) as usize;
                if wanted > MOST_UNCHECKED_BYTES && Vec::<u8>::new().try_reserve_exact(wanted).is_err() {
                    return Err(LaunchError::HostMemory(wanted));
                }
                let data = vec![0; launch_data::size(kernel.info.argument_bytes) as usize];
                Ok(Self {
                    kernel,
                    grid,
                    dynamic_lds: dynamic_lds as u32,
                    private_bytes: own + stack,
                    cooperation: None,
                    services: None,
                    observing: Vec::new(),
                    has_hidden_arguments: false,
                    data,
                })
            }
        }
    }

    /// Cuts the block down to the grid along each axis where that is smaller, so that the kernel sees one whole block.
    pub fn fit_block_to_grid(&mut self) {
        let Grid { threads, block } = &mut self.grid;
        *block = [0, 1, 2].map(|axis| block[axis].min(threads[axis]));
    }

    pub fn has_short_workgroups(&self) -> bool {
        (0..3).any(|axis| !self.grid.threads[axis].is_multiple_of(self.grid.block[axis]))
    }

    /// The arguments that the program gives, and the bytes that they lie in.
    pub fn arguments(&mut self) -> (impl Iterator<Item = &Argument>, &mut [u8]) {
        let info = &self.kernel.info;
        let bytes = &mut self.data[launch_data::ARGUMENTS as usize..][..info.argument_bytes as usize];
        (info.arguments.iter().filter(|argument| argument.hidden().is_none()), bytes)
    }

    /// All of the arguments, for a caller that supplies the hidden ones too, and the room after them. Hardware lets a
    /// kernel read on beyond the size that it declares, and GCC's do.
    pub fn all_arguments(&mut self) -> &mut [u8] {
        self.has_hidden_arguments = true;
        &mut self.data[launch_data::ARGUMENTS as usize..]
    }

    /// As the kernel declares it.
    pub fn argument_bytes(&self) -> usize {
        self.kernel.info.argument_bytes as usize
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        &self.kernel
    }

    pub fn thread_count(&self) -> u64 {
        self.grid.threads.iter().fold(1, |all, &along| u64::from(along).wrapping_mul(all))
    }

    /// Gives each thread at least so much private memory, if the kernel's own need is not known.
    pub fn widen_stack(&mut self, bytes: u32) {
        if self.kernel.has_dynamic_stack() {
            self.private_bytes = self.private_bytes.max(bytes.min(MAX_PRIVATE_BYTES));
        }
    }

    /// Tells the kernel that its workgroups may wait for each other. The caller has checked that they all fit.
    pub fn make_cooperative(&mut self, cooperation: Option<Cooperation>) {
        self.cooperation = cooperation;
    }

    pub fn is_cooperative(&self) -> bool {
        self.cooperation.is_some()
    }

    pub fn provide(&mut self, services: Arc<dyn Services>) {
        self.services = Some(services);
    }

    pub fn observe(&mut self, observing: Arc<dyn Observe>) {
        self.observing.push(observing);
    }

    /// Every launch of every face passes through here.
    pub fn into_work(mut self, platform: &Platform) -> Work {
        rukh_report::note_work();
        (platform.prepare_launch)(&mut self);
        let checks = platform.inspection.checks(&self.kernel.code.name);
        let check =
            rukh_check::Launch::new(&self.kernel.subject, checks, self.grid.threads, self.grid.block).map(Arc::new);
        let is_spot_checked = !checks.observe() && self.observing.is_empty();
        if let Some(check) = check.clone().filter(|_| !is_spot_checked) {
            self.observe(check);
        }
        // Hardware gives out memory in blocks, and kernels that overrun their share by a little rely on that.
        let (lds_unit, private_unit) = if checks.memory { (1, 4) } else { (512, 16) };
        let lds_bytes = (self.kernel.lds_bytes() + self.dynamic_lds).next_multiple_of(lds_unit);
        self.private_bytes = self.private_bytes.next_multiple_of(private_unit);
        let words: Arc<[AtomicU64]> = (0..self.data.len() / 8).map(|_| AtomicU64::new(0)).collect();
        self.describe(lds_bytes, words.as_ptr() as u64);
        let filled = words.iter().zip(self.data.as_chunks().0);
        filled.for_each(|(word, bytes)| word.store(u64::from_le_bytes(*bytes), Relaxed));

        let refusal = self.need_of_cpu(platform, checks);
        let is_even = !self.has_short_workgroups();
        let Self { kernel, grid, private_bytes, services, observing, has_hidden_arguments, .. } = self;
        let shape = Shape {
            block: is_even.then_some(grid.block),
            hidden_grid: kernel.hidden_grid().filter(|_| !has_hidden_arguments),
            lds_bytes: Some(lds_bytes),
            private_bytes,
            exact_bounds: checks.memory,
            is_observed: !observing.is_empty(),
        };
        let variant = kernel.variant(&*platform.engine, shape);
        let spot_check = check.clone().filter(|_| is_spot_checked).map(|observing| SpotCheck {
            variant: kernel.variant(&*platform.engine, Shape { is_observed: true, ..variant.shape }),
            observing,
        });
        let mut dispatch = Dispatch::new(platform.space.clone(), kernel, variant, words, grid, lds_bytes);
        dispatch.spot_check = spot_check;
        dispatch.checks = check;
        platform.debugger.inspect(|&debugger| dispatch.debug(debugger));
        dispatch.services = services;
        dispatch.observing = observing;
        dispatch.inspect(checks, &platform.inspection);
        platform.accelerator.iter().for_each(|accelerator| dispatch.offer_to(accelerator.clone(), refusal));
        Work::dispatch(dispatch)
    }

    /// Why no accelerator may have it, whatever its kernel.
    fn need_of_cpu(&self, platform: &Platform, checks: Checks) -> Option<Refusal> {
        let is_followed = checks.memory || !self.observing.is_empty() || platform.debugger.is_some();
        match () {
            () if is_followed => Some("it is checked, counted or debugged"),
            () if platform.inspection.timeout.is_some() => Some("it has a time limit"),
            () if self.is_cooperative() => Some("its workgroups may wait for each other"),
            () if self.kernel.device.reaches_pageable() => Some("it reaches all of the host's memory"),
            () => None,
        }
    }

    /// Fills in the dispatch packet, the queue and the hidden arguments. The data will lie at `address`.
    fn describe(&mut self, lds_bytes: u32, address: u64) {
        use launch_data::{ARGUMENTS, GRID_INFO, PACKET, QUEUE};
        const KERNEL_DISPATCH: u64 = 2;
        let thread_count = self.thread_count();
        let Self { kernel, grid: Grid { threads, block }, data, .. } = self;
        let mut put = |offset: u32, size: u32, value: u64| {
            data[offset as usize..][..size.min(8) as usize]
                .copy_from_slice(&value.to_le_bytes()[..size.min(8) as usize]);
        };
        let dimensions = threads.iter().rposition(|&along| along > 1).unwrap_or(0) as u64 + 1;
        put(PACKET, 2, KERNEL_DISPATCH);
        put(PACKET + 2, 2, dimensions);
        for axis in 0..3 {
            put(PACKET + 4 + 2 * axis, 2, block[axis as usize].into());
            put(PACKET + 12 + 4 * axis, 4, threads[axis as usize].into());
        }
        put(PACKET + 24, 4, self.private_bytes.into());
        put(PACKET + 28, 4, lds_bytes.into());
        put(PACKET + 40, 8, address + u64::from(ARGUMENTS));
        if let Some(Cooperation { barrier, number, other_grids, threads_before, threads_after }) = self.cooperation {
            put(GRID_INFO, 8, if barrier == 0 { address + u64::from(GRID_INFO) + 48 } else { barrier });
            put(GRID_INFO + 8, 4, number.into());
            put(GRID_INFO + 12, 4, u64::from(other_grids) + 1);
            put(GRID_INFO + 16, 8, threads_before);
            put(GRID_INFO + 24, 8, threads_before.wrapping_add(thread_count).wrapping_add(threads_after));
            put(
                GRID_INFO + 40,
                4,
                (0..3).fold(1, |all, axis| u64::from(threads[axis] / block[axis]).wrapping_mul(all)),
            );
        }
        put(QUEUE + 64, 4, Space::LDS_APERTURE.into());
        put(QUEUE + 68, 4, Space::PRIVATE_APERTURE.into());

        for &(hidden, offset, size) in if self.has_hidden_arguments { &[] } else { &kernel.hidden[..] } {
            let value = match hidden {
                Hidden::BlockCount(axis) => (threads[axis] / block[axis]).into(),
                Hidden::GroupSize(axis) => block[axis].into(),
                Hidden::Remainder(axis) => (threads[axis] % block[axis]).into(),
                Hidden::Dimensions => dimensions,
                Hidden::DynamicLds => self.dynamic_lds.into(),
                Hidden::LdsBase => Space::LDS_APERTURE.into(),
                Hidden::PrivateBase => Space::PRIVATE_APERTURE.into(),
                Hidden::GridInfo => self.cooperation.map_or(0, |_| address + u64::from(GRID_INFO)),
                Hidden::Queue => address + u64::from(QUEUE),
                Hidden::Service(service) => self.services.as_ref().map_or(0, |services| services.address(service)),
            };
            put(ARGUMENTS + offset, size, value);
        }
    }
}
