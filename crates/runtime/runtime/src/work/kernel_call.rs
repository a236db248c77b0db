//! A launch, checked by the rules of the caller's release.

use crate::error::require_or;
use crate::stream::Attributes;
use crate::{Address, Error, Result, release};
use rukh_device::{Cooperation, Device, Kernel, Launch, LaunchError, MAX_THREADS, Occupancy};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct LaunchShape {
    /// Of the whole grid.
    pub threads: [u64; 3],
    pub block: [u32; 3],
    /// The shared memory that the launch adds to the kernel's own.
    pub dynamic_lds: u64,
}

impl LaunchShape {
    /// `grid` counts blocks.
    pub fn of_blocks(grid: [u32; 3], block: [u32; 3], dynamic_lds: u64) -> Self {
        let threads = [0, 1, 2].map(|axis| u64::from(grid[axis]) * u64::from(block[axis]));
        Self { threads, block, dynamic_lds }
    }

    /// In blocks.
    pub fn grid(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.threads[axis].div_ceil(self.block[axis].max(1).into()) as u32)
    }

    fn block_threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    /// Which of two errors AMD's runtime gives for a bad one. It went back and forth between its releases.
    fn error(&self, entry: Entry) -> Error {
        let release = release::current();
        let is_invalid_value = if self.threads.contains(&0) || self.block.contains(&0) {
            match release {
                (6, 0..=3) => false,
                (7.., _) => entry == Entry::Module,
                _ => true,
            }
        } else if self.block_threads() > MAX_THREADS {
            ((5, 5)..(7, 0)).contains(&release)
        } else {
            // The grid has too many threads.
            false
        };
        if is_invalid_value { Error::InvalidValue } else { Error::InvalidShape }
    }
}

/// How a launch names its kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    /// By the stub that the program registered.
    Registered,
    Module,
}

/// Where the arguments of a launch come from.
pub trait Arguments {
    fn write(self, launch: &mut Launch) -> Result;
}

/// A launch that has been checked, and what the program said of it.
#[derive(Clone)]
pub struct KernelCall {
    pub launch: Launch,
    /// The stub or the handle that the program named the kernel by.
    pub function: Address,
    pub shape: LaunchShape,
    pub attributes: Attributes,
}

impl KernelCall {
    pub fn new(
        kernel: Arc<Kernel>,
        function: Address,
        entry: Entry,
        shape: LaunchShape,
        arguments: impl Arguments,
    ) -> Result<Self> {
        let explain = |reason: &dyn std::fmt::Display| {
            rukh_report::error(&format!("cannot launch {}: {reason}", kernel.name()));
        };
        // HIP 3 never looked at a kernel's bound, and its clients exceed the 256 threads that its compiler assumed.
        let exceeds_bound = shape.block_threads() > kernel.info.max_threads;
        let new = if exceeds_bound && release::major() == 3 { Launch::unbounded } else { Launch::new };
        let launch = new(kernel.clone(), shape.threads, shape.block, shape.dynamic_lds);
        let mut launch = launch.map_err(|error| match error {
            LaunchError::Shape => shape.error(entry),
            LaunchError::Lds(_) => error.into(),
            // The code for these would send the user looking in the wrong place.
            _ => {
                explain(&error);
                error.into()
            }
        })?;
        launch.fit_block_to_grid();
        if launch.has_short_workgroups() && kernel.info.has_whole_workgroups != 0 && release::current() >= (5, 7) {
            explain(&"it was compiled for whole blocks, and its grid is not a multiple of the block");
            return Err(Error::InvalidValue);
        }
        arguments.write(&mut launch)?;
        Ok(Self { launch, function, shape, attributes: Attributes::default() })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.launch.kernel().device
    }

    /// Whether its blocks are all alive at once, so that they can wait for each other.
    pub fn set_cooperative(&mut self, is_cooperative: bool) -> Result {
        if is_cooperative {
            return self.cooperate(Cooperation::default());
        }
        self.launch.make_cooperative(None);
        Ok(())
    }

    pub(crate) fn cooperate(&mut self, cooperation: Cooperation) -> Result {
        let occupancy = Occupancy::of(self.launch.kernel(), self.shape.dynamic_lds);
        let room = occupancy.multiprocessors * occupancy.workgroups(self.shape.block_threads());
        require_or(self.shape.grid().into_iter().fold(1, u32::saturating_mul) <= room, Error::TooManyBlocks)?;
        self.launch.make_cooperative(Some(cooperation));
        Ok(())
    }
}
