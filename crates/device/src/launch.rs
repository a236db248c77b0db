//! Checks a launch, and lays out the data that its kernel reads.

use crate::dispatch::{Dispatch, Grid};
use crate::{Kernel, MAX_THREADS, Platform, Work};
use rukh_ir::Space;
use rukh_lift::{Shape, launch_data};
use rukh_object::Argument;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub const MAX_LDS_BYTES: u32 = 64 << 10;
/// For each thread. Hardware allows 128 KiB in wave64 and twice that in wave32.
const MAX_PRIVATE_BYTES: u32 = 256 << 10;
/// What a kernel gets beyond its own needs if the compiler could not bound its stack.
const DYNAMIC_STACK_BYTES: u32 = 16 << 10;

/// Where a kernel looks for the host's services. No memory is there, and a fault there is known for what it is.
pub(crate) const MISSING_SERVICES: u64 = 3 << 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    #[error("a size is 0, the block has more than {MAX_THREADS} threads, or the grid is too large")]
    Shape,
    #[error("the block has {threads} threads, and the kernel was compiled for at most {limit}")]
    Bounds { threads: u32, limit: u32 },
    #[error("a workgroup needs {0} bytes of shared memory, and the limit is {MAX_LDS_BYTES}")]
    Lds(u64),
    #[error("each thread needs {0} bytes of private memory, and the limit is {MAX_PRIVATE_BYTES}")]
    Private(u32),
}

pub struct Launch {
    kernel: Arc<Kernel>,
    grid: Grid,
    dynamic_lds: u32,
    private_bytes: u32,
    is_cooperative: bool,
    data: Vec<u8>,
}

impl Launch {
    /// `threads` counts those of the whole grid.
    pub fn new(kernel: Arc<Kernel>, threads: [u64; 3], block: [u32; 3], dynamic_lds: u64) -> Result<Self, LaunchError> {
        let grid = Grid { threads: threads.map(|along| u32::try_from(along).unwrap_or(0)), block };
        let block_threads = block.into_iter().fold(1, u32::saturating_mul);
        if grid.threads.contains(&0) || !(1..=MAX_THREADS).contains(&block_threads) || grid.group_count().is_none() {
            return Err(LaunchError::Shape);
        }
        let lds = dynamic_lds.saturating_add(kernel.lds_bytes().into());
        let stack = if kernel.code.descriptor.has_dynamic_stack { DYNAMIC_STACK_BYTES } else { 0 };
        match kernel.private_bytes() {
            _ if block_threads > kernel.info.max_threads => {
                Err(LaunchError::Bounds { threads: block_threads, limit: kernel.info.max_threads })
            }
            _ if lds > MAX_LDS_BYTES.into() => Err(LaunchError::Lds(lds)),
            own if own > MAX_PRIVATE_BYTES => Err(LaunchError::Private(own)),
            own => {
                let data = vec![0; launch_data::size(kernel.info.argument_bytes) as usize];
                Ok(Self {
                    kernel,
                    grid,
                    dynamic_lds: dynamic_lds as u32,
                    private_bytes: (own + stack).next_multiple_of(16),
                    is_cooperative: false,
                    data,
                })
            }
        }
    }

    /// The arguments that the program gives, and the bytes that they lie in.
    pub fn arguments(&mut self) -> (impl Iterator<Item = &Argument>, &mut [u8]) {
        let info = &self.kernel.info;
        let bytes = &mut self.data[launch_data::ARGUMENTS as usize..][..info.argument_bytes as usize];
        (info.arguments.iter().filter(|argument| argument.hidden().is_none()), bytes)
    }

    /// Tells the kernel that its workgroups may wait for each other. The caller has checked that they all fit.
    pub fn make_cooperative(&mut self) {
        self.is_cooperative = true;
    }

    pub fn into_work(mut self, platform: &Platform) -> Work {
        // Hardware gives out LDS in blocks, and kernels that overrun their share by a little rely on that.
        let lds_bytes = (self.kernel.lds_bytes() + self.dynamic_lds).next_multiple_of(512);
        let words: Arc<[AtomicU64]> = (0..self.data.len() / 8).map(|_| AtomicU64::new(0)).collect();
        self.describe(lds_bytes, words.as_ptr() as u64);
        let filled = words.iter().zip(self.data.as_chunks().0);
        filled.for_each(|(word, bytes)| word.store(u64::from_le_bytes(*bytes), std::sync::atomic::Ordering::Relaxed));

        let Self { kernel, grid, private_bytes, dynamic_lds, .. } = self;
        let is_even = (0..3).all(|axis| grid.threads[axis] % grid.block[axis] == 0);
        let shape = Shape {
            block: is_even.then_some(grid.block),
            lds_bytes: (dynamic_lds == 0).then_some(lds_bytes),
            private_bytes,
        };
        let variant = kernel.variant(&*platform.engine, shape);
        Work::dispatch(Dispatch::new(platform.space.clone(), kernel, variant, words, grid, lds_bytes))
    }

    /// Fills in the dispatch packet, the queue and the hidden arguments. The data will lie at `address`.
    fn describe(&mut self, lds_bytes: u32, address: u64) {
        use launch_data::{ARGUMENTS, GRID_INFO, PACKET, QUEUE};
        const KERNEL_DISPATCH: u64 = 2;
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
        put(GRID_INFO, 8, address + u64::from(GRID_INFO) + 48);
        put(GRID_INFO + 12, 4, 1);
        put(GRID_INFO + 24, 8, threads.iter().fold(1, |all, &along| u64::from(along).wrapping_mul(all)));
        put(GRID_INFO + 40, 4, (0..3).fold(1, |all, axis| u64::from(threads[axis] / block[axis]).wrapping_mul(all)));
        put(QUEUE + 64, 4, Space::LDS_APERTURE.into());
        put(QUEUE + 68, 4, Space::PRIVATE_APERTURE.into());

        for (argument, name) in kernel.info.arguments.iter().filter_map(|argument| Some((argument, argument.hidden()?)))
        {
            let along = ["_x", "_y", "_z"]
                .iter()
                .enumerate()
                .find_map(|(axis, suffix)| Some((name.strip_suffix(suffix)?, axis)));
            let value = match along.unwrap_or((name, 0)) {
                ("block_count", axis) => (threads[axis] / block[axis]).into(),
                ("group_size", axis) => block[axis].into(),
                ("remainder", axis) => (threads[axis] % block[axis]).into(),
                ("grid_dims", _) => dimensions,
                ("dynamic_lds_size", _) => self.dynamic_lds.into(),
                ("shared_base", _) => Space::LDS_APERTURE.into(),
                ("private_base", _) => Space::PRIVATE_APERTURE.into(),
                ("multigrid_sync_arg", _) if self.is_cooperative => address + u64::from(GRID_INFO),
                ("queue_ptr", _) => address + u64::from(QUEUE),
                ("hostcall_buffer" | "printf_buffer" | "heap_v1", _) => MISSING_SERVICES,
                _ => 0,
            };
            put(ARGUMENTS + argument.offset, argument.size, value);
        }
    }
}
