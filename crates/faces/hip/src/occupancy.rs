//! How many blocks of a kernel fit on the device, and which size of block fills it best.

use crate::error::{Error, Face, Status, require};
use rukh_device::{Kernel, Occupancy};
use rukh_ffi::{Out, export};
use rukh_runtime::code::{self, module};
use rukh_runtime::process::current_device;
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;
use std::sync::Arc;

/// The one flag is about a cache that AMD's GPUs do not have.
const DISABLE_CACHING_OVERRIDE: u32 = 1;

fn registered(stub: Address) -> Result<Arc<Kernel>, Error> {
    Ok(code::kernel(stub, current_device()?)?)
}

fn active_blocks(blocks: &Out<c_int>, kernel: &Kernel, threads: c_int, lds: u64, flags: u32) -> Status {
    require(threads > 0 && flags <= DISABLE_CACHING_OVERRIDE)?;
    Ok(blocks.set(Occupancy::of(kernel, lds).workgroups(threads as u32) as c_int)?)
}

/// A limit of 0 is none.
fn best_block([grid, block]: [Out<c_int>; 2], kernel: &Kernel, lds: u64, limit: c_int, flags: u32) -> Status {
    require(limit >= 0 && flags <= DISABLE_CACHING_OVERRIDE)?;
    block.require()?;
    let occupancy = Occupancy::of(kernel, lds);
    let threads = occupancy.best_block(if limit == 0 { u32::MAX } else { limit as u32 });
    grid.set((occupancy.workgroups(threads) * occupancy.multiprocessors) as c_int)?;
    Ok(block.set(threads as c_int)?)
}

export!(
    fn hipOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<c_int>,
        stub: Address,
        threads: c_int,
        lds: u64,
    ) -> Status {
        active_blocks(&blocks, &*registered(stub)?, threads, lds, 0)
    }

    fn hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<c_int>,
        stub: Address,
        threads: c_int,
        lds: u64,
        flags: u32,
    ) -> Status {
        active_blocks(&blocks, &*registered(stub)?, threads, lds, flags)
    }

    fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<c_int>,
        function: Handle,
        threads: c_int,
        lds: u64,
    ) -> Status {
        active_blocks(&blocks, &*module::function(function)?, threads, lds, 0)
    }

    fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<c_int>,
        function: Handle,
        threads: c_int,
        lds: u64,
        flags: u32,
    ) -> Status {
        active_blocks(&blocks, &*module::function(function)?, threads, lds, flags)
    }

    /// If no amount lets so many blocks fit, it is for as many as do.
    fn hipOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<u64>,
        stub: Address,
        blocks: c_int,
        threads: c_int,
    ) -> Status {
        require(!bytes.is_null() && blocks > 0 && threads > 0)?;
        let kernel = registered(stub)?;
        let blocks = Occupancy::of(&kernel, 0).workgroups(threads as u32).clamp(1, blocks as u32);
        Ok(bytes.set((kernel.most_lds_bytes / blocks).saturating_sub(kernel.lds_bytes()).into())?)
    }

    fn hipOccupancyMaxPotentialBlockSize(
        grid: Out<c_int>,
        block: Out<c_int>,
        stub: Address,
        lds: u64,
        limit: c_int,
    ) -> Status {
        best_block([grid, block], &*registered(stub)?, lds, limit, 0)
    }

    fn hipModuleOccupancyMaxPotentialBlockSize(
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Handle,
        lds: u64,
        limit: c_int,
    ) -> Status {
        best_block([grid, block], &*module::function(function)?, lds, limit, 0)
    }

    fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<c_int>,
        block: Out<c_int>,
        function: Handle,
        lds: u64,
        limit: c_int,
        flags: u32,
    ) -> Status {
        best_block([grid, block], &*module::function(function)?, lds, limit, flags)
    }
);
