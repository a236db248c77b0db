//! Launches whose blocks are all alive at once, so that they can wait for each other, and launches on several devices.

use super::error::{Error, Status};
use super::launch::{Arguments, Configuration, KernelCall, Size};
use super::{platform, require, stream};
use crate::handles::Handle;
use crate::pointers::In;
use crate::startup::SPACE;
use rukh_device::{Cooperation, Occupancy, Stream, Work};
use std::ffi::{c_int, c_uint};
use std::sync::Arc;

const NO_WAIT_BEFORE: c_uint = 1;
const NO_WAIT_AFTER: c_uint = 2;

/// `hipLaunchParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Part {
    function: u64,
    grid: Size,
    block: Size,
    arguments: In<In<u8>>,
    lds: u64,
    stream: Handle,
}

/// `hipFunctionLaunchParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct ModulePart {
    function: u64,
    grid: Size,
    block: Size,
    lds: u32,
    stream: Handle,
    arguments: In<In<u8>>,
}

fn among_others(mut call: KernelCall, cooperation: Cooperation) -> Result<KernelCall, Error> {
    let Configuration { grid, block, lds, .. } = call.configuration;
    let occupancy = Occupancy::of(call.launch.kernel(), lds);
    if grid.0.into_iter().fold(1, u32::saturating_mul)
        > occupancy.multiprocessors * occupancy.workgroups(block.0.into_iter().product())
    {
        return Err(Error::CooperativeLaunchTooLarge);
    }
    call.launch.make_cooperative(Some(cooperation));
    Ok(call)
}

pub fn alone(call: KernelCall) -> Result<KernelCall, Error> {
    among_others(call, Cooperation::default())
}

/// Each stream waits for all that the others hold.
fn align(streams: &[Arc<Stream>]) -> Status {
    let platform = platform()?;
    let ends: Vec<_> =
        streams.iter().map(|stream| platform.submit(stream, Work::instant(|| ()))).collect::<Result<_, _>>()?;
    streams
        .iter()
        .for_each(|stream| ends.iter().for_each(|end| drop(platform.submit_anyway(stream, Work::wait(end.clone())))));
    Ok(())
}

fn start_on_each(parts: &[Part], flags: c_uint, is_cooperative: bool) -> Status {
    let platform = platform()?;
    require(!parts.is_empty() && parts.len() <= platform.devices.len() && flags <= NO_WAIT_BEFORE | NO_WAIT_AFTER)?;
    let (mut streams, mut calls): (Vec<Arc<Stream>>, Vec<KernelCall>) = Default::default();
    for &Part { function, grid, block, arguments, lds, stream: handle } in parts {
        let stream =
            Some(stream::find_uncaptured(handle)?).filter(|stream| !stream.is_null()).ok_or(Error::InvalidHandle)?;
        let is_first = streams.iter().all(|other| other.device.index != stream.device.index);
        is_first.then_some(()).ok_or(Error::InvalidDevice)?;
        calls.push(KernelCall::new(
            function,
            &stream.device,
            Configuration { grid, block, lds, stream: handle },
            Arguments::each(arguments),
        )?);
        streams.push(stream);
    }
    let barrier = SPACE.allocate_for_runtime(8)?.record.start;
    let sizes: Vec<u64> = calls.iter().map(|call| call.launch.thread_count()).collect();
    let place = |(number, call): (usize, KernelCall)| {
        let sum = |sizes: &[u64]| sizes.iter().copied().fold(0, u64::wrapping_add);
        let (threads_before, threads_after) = (sum(&sizes[..number]), sum(&sizes[number + 1..]));
        let cooperation = Cooperation {
            barrier,
            number: number as u32,
            other_grids: sizes.len() as u32 - 1,
            threads_before,
            threads_after,
        };
        if is_cooperative { among_others(call, cooperation) } else { Ok(call) }
    };
    let started = calls.into_iter().enumerate().map(place).collect::<Result<Vec<_>, _>>().and_then(|calls| {
        (flags & NO_WAIT_BEFORE == 0).then(|| align(&streams)).transpose()?;
        calls.into_iter().zip(&streams).try_for_each(|(call, stream)| call.start(stream, [Handle::NULL; 2]))?;
        (flags & NO_WAIT_AFTER == 0).then(|| align(&streams)).transpose().map(drop)
    });
    // The barrier goes when the last of the kernels has ended.
    let users = Arc::new(());
    for (stream, user) in streams.iter().zip(vec![users; streams.len()]) {
        platform.submit_anyway(
            stream,
            Work::instant(move || _ = Arc::into_inner(user).map(|()| SPACE.free(barrier, |_| true))),
        );
    }
    started
}

export!(
    #[per_thread]
    fn hipLaunchCooperativeKernel(
        stub: u64,
        grid: Size,
        block: Size,
        arguments: In<In<u8>>,
        lds: u32,
        stream: Handle,
    ) -> Status {
        let (configuration, stream) = (Configuration { grid, block, lds: lds.into(), stream }, stream::find(stream)?);
        alone(KernelCall::new(stub, &stream.device, configuration, Arguments::each(arguments))?)?
            .start(&stream, [Handle::NULL; 2])
    }

    #[by_version]
    fn hipModuleLaunchCooperativeKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        lds: u32,
        stream: Handle,
        arguments: In<In<u8>>,
    ) -> Status {
        let configuration =
            Configuration { grid: Size([grid_x, grid_y, grid_z]), block: Size([x, y, z]), lds: lds.into(), stream };
        alone(KernelCall::of_module(function, configuration, Arguments::each(arguments))?)?
            .start(&stream::find(stream)?, [Handle::NULL; 2])
    }

    fn hipLaunchCooperativeKernelMultiDevice(parts: In<Part>, count: c_int, flags: c_uint) -> Status {
        start_on_each(&parts.to_vec(count as usize)?, flags, true)
    }

    fn hipExtLaunchMultiKernelMultiDevice(parts: In<Part>, count: c_int, flags: c_uint) -> Status {
        start_on_each(&parts.to_vec(count as usize)?, flags, false)
    }

    fn hipModuleLaunchCooperativeKernelMultiDevice(parts: In<ModulePart>, count: c_uint, flags: c_uint) -> Status {
        let convert = |ModulePart { function, grid, block, lds, stream, arguments }| Part {
            function,
            grid,
            block,
            arguments,
            lds: lds.into(),
            stream,
        };
        start_on_each(&parts.to_vec(count as usize)?.into_iter().map(convert).collect::<Vec<_>>(), flags, true)
    }
);
