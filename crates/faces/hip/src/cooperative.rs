//! Launches whose blocks are all alive at once, so that they can wait for each other, and launches on several devices.

use crate::error::{Face, Status, require};
use crate::launch::{ArgumentPointers, Size, module_call, registered_call, start};
use rukh_ffi::{In, export, log};
use rukh_runtime::process::platform;
use rukh_runtime::queueing::launch::{self, Events, Together};
use rukh_runtime::work::LaunchShape;
use rukh_runtime::{Address, Handle, stream};
use std::ffi::{c_int, c_uint};

const NO_WAIT_BEFORE: c_uint = 1;
const NO_WAIT_AFTER: c_uint = 2;

/// `hipLaunchParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Part {
    function: Address,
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
    function: Address,
    grid: Size,
    block: Size,
    lds: u32,
    stream: Handle,
    arguments: In<In<u8>>,
}

fn start_on_each(parts: &[Part], flags: c_uint, is_cooperative: bool) -> Status {
    require(!parts.is_empty() && parts.len() <= platform()?.devices.len() && flags <= NO_WAIT_BEFORE | NO_WAIT_AFTER)?;
    let mut streams = Vec::new();
    let mut calls = Vec::new();
    for part in parts {
        let stream = stream::find(part.stream)?;
        launch::check_partner(&stream, &streams)?;
        let shape = LaunchShape::of_blocks(part.grid.0, part.block.0, part.lds);
        let call = registered_call(part.function, &stream.device, shape, ArgumentPointers::each(part.arguments))?;
        log::name_kernel(call.launch.kernel().name());
        calls.push(call);
        streams.push(stream);
    }
    let aligns_before = flags & NO_WAIT_BEFORE == 0;
    let aligns_after = flags & NO_WAIT_AFTER == 0;
    Ok(launch::start_on_each(calls, &streams, Together { is_cooperative, aligns_before, aligns_after })?)
}

export!(
    #[per_thread]
    fn hipLaunchCooperativeKernel(
        stub: Address,
        grid: Size,
        block: Size,
        arguments: In<In<u8>>,
        lds: u32,
        stream: Handle,
    ) -> Status {
        let stream = stream::find(stream)?;
        let shape = LaunchShape::of_blocks(grid.0, block.0, lds.into());
        let mut call = registered_call(stub, &stream.device, shape, ArgumentPointers::each(arguments))?;
        call.set_cooperative(true)?;
        start(call, &stream, Events::default())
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
        let shape = LaunchShape::of_blocks([grid_x, grid_y, grid_z], [x, y, z], lds.into());
        let mut call = module_call(function, shape, ArgumentPointers::each(arguments))?;
        call.set_cooperative(true)?;
        start(call, &stream::find(stream)?, Events::default())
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
