//! Launches whose blocks are all alive at once, so that they can wait for each other.

use super::error::{Error, Status};
use super::launch::{Arguments, Size, threads};
use super::{binaries, platform, stream};
use crate::handles::Handle;
use crate::pointers::In;
use rukh_device::{Kernel, Launch, Occupancy, Stream};
use std::sync::Arc;

fn start(
    kernel: Arc<Kernel>,
    [grid, block]: [[u32; 3]; 2],
    lds: u32,
    each: In<In<u8>>,
    stream: &Arc<Stream>,
) -> Status {
    if kernel.device.index != stream.device.index {
        return Err(Error::InvalidHandle);
    }
    let occupancy = Occupancy::of(&kernel, lds.into());
    let mut launch = Launch::new(kernel, threads(grid, block), block, lds.into())?;
    if grid.into_iter().fold(1, u32::saturating_mul)
        > occupancy.multiprocessors * occupancy.workgroups(block.into_iter().product())
    {
        return Err(Error::CooperativeLaunchTooLarge);
    }
    Arguments { each, extra: None }.write(&mut launch)?;
    launch.make_cooperative();
    let platform = platform()?;
    Ok(platform.submit(stream, launch.into_work(platform)).map(drop)?)
}

export!(
    fn hipLaunchCooperativeKernel(
        stub: u64,
        grid: Size,
        block: Size,
        arguments: In<In<u8>>,
        lds: u32,
        stream: Handle,
    ) -> Status {
        let stream = stream::find(stream)?;
        start(binaries::kernel(stub, &stream.device)?, [grid.0, block.0], lds, arguments, &stream)
    }
);
