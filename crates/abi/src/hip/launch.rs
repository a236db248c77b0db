//! Launches, and what a program can ask of a kernel.

use super::error::{Error, Status};
use super::{binaries, current_device, event, module, platform, require, stream};
use crate::handles::Handle;
use crate::pointers::{In, Out};
use rukh_device::{Kernel, Launch, LaunchError, MAX_LDS_BYTES, Stream};
use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::Arc;

type Dim3 = [u32; 3];

/// C passes a `dim3` as a structure.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Size(pub Dim3);

#[derive(Clone, Copy)]
struct Configuration {
    grid: Size,
    block: Size,
    lds: u64,
    stream: Handle,
}

thread_local! {
    /// `<<<...>>>` pushes one, and the kernel's stub pops it. Static destructors launch too, so it is never dropped.
    static CONFIGURATIONS: RefCell<ManuallyDrop<Vec<Configuration>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// The two ways to give arguments: a pointer to each, or a list of options that names one buffer.
#[derive(Clone, Copy)]
pub(super) struct Arguments {
    pub each: In<In<u8>>,
    pub extra: Option<In<In<u8>>>,
}

impl Arguments {
    pub fn write(self, launch: &mut Launch) -> Status {
        const BUFFER: u64 = 1;
        const BUFFER_SIZE: u64 = 2;
        const END: u64 = 3;
        let (arguments, bytes) = launch.arguments();
        let Some(extra) = self.extra.filter(|extra| !extra.is_null()) else {
            return Ok(arguments
                .enumerate()
                .try_for_each(|(at, argument)| self.each.at(at)?.copy_to(&mut bytes[argument.range()]))?);
        };
        require(self.each.is_null())?;
        let (mut buffer, mut size) = (None, None);
        for at in [0, 2, 4] {
            match extra.at(at)?.address() {
                BUFFER => buffer = Some(extra.at(at + 1)?),
                BUFFER_SIZE => size = Some(extra.at(at + 1)?.cast::<usize>().at(0)?),
                key => {
                    require(key == END || key == 0)?;
                    break;
                }
            }
        }
        let (buffer, size) = buffer.zip(size).ok_or(Error::InvalidValue)?;
        let size = size.min(bytes.len());
        Ok(buffer.copy_to(&mut bytes[..size])?)
    }
}

pub(super) fn threads(grid: Dim3, block: Dim3) -> [u64; 3] {
    [0, 1, 2].map(|axis| u64::from(grid[axis]) * u64::from(block[axis]))
}

/// The events, where not null, are recorded before and after the kernel.
fn start(
    kernel: Arc<Kernel>,
    shape: ([u64; 3], Dim3, u64),
    arguments: Arguments,
    stream: &Arc<Stream>,
    events: [Handle; 2],
) -> Status {
    if kernel.device.index != stream.device.index {
        return Err(Error::InvalidHandle);
    }
    let mut launch = Launch::new(kernel.clone(), shape.0, shape.1, shape.2).inspect_err(|error| {
        // The code for these two would send the user looking in the wrong place.
        if matches!(error, LaunchError::Bounds { .. } | LaunchError::Private(_)) {
            rukh_report::error(&format!("cannot launch {}: {error}", rukh_object::demangle(&kernel.info.name)));
        }
    })?;
    arguments.write(&mut launch)?;
    let [before, after] = events.map(|handle| (handle != Handle::NULL).then(|| event::find(handle)).transpose());
    let (platform, before, after) = (platform()?, before?, after?);
    before.map_or(Ok(()), |event| event.inner.record(platform, stream))?;
    platform.submit(stream, launch.into_work(platform))?;
    Ok(after.map_or(Ok(()), |event| event.inner.record(platform, stream))?)
}

fn start_registered(
    stub: u64,
    Configuration { grid, block, lds, stream }: Configuration,
    each: In<In<u8>>,
    events: [Handle; 2],
) -> Status {
    let stream = stream::find(stream)?;
    start(
        binaries::kernel(stub, &stream.device)?,
        (threads(grid.0, block.0), block.0, lds),
        Arguments { each, extra: None },
        &stream,
        events,
    )
}

fn start_function(
    function: Handle,
    shape: ([u64; 3], Dim3, u64),
    arguments: Arguments,
    stream: Handle,
    events: [Handle; 2],
) -> Status {
    let started = start(module::function(function)?, shape, arguments, &stream::find(stream)?, events);
    started.map_err(|error| if error == Error::InvalidConfiguration { Error::InvalidValue } else { error })
}

#[repr(C)]
struct Attributes {
    binary_version: c_int,
    cache_mode: c_int,
    constant_bytes: usize,
    private_bytes: usize,
    max_dynamic_lds_bytes: c_int,
    max_threads: c_int,
    registers: c_int,
    preferred_carveout: c_int,
    ptx_version: c_int,
    lds_bytes: usize,
}

impl Attributes {
    fn of(kernel: &Kernel) -> Self {
        let [major, minor, _] = kernel.device.identity().target.version().unwrap_or_default();
        Self {
            binary_version: (10 * major + minor) as c_int,
            cache_mode: 0,
            constant_bytes: 0,
            private_bytes: kernel.private_bytes() as usize,
            max_dynamic_lds_bytes: MAX_LDS_BYTES.saturating_sub(kernel.lds_bytes()) as c_int,
            max_threads: kernel.info.max_threads as c_int,
            registers: kernel.info.vector_registers as c_int,
            preferred_carveout: 0,
            ptx_version: (10 * major + minor) as c_int,
            lds_bytes: kernel.lds_bytes() as usize,
        }
    }
}

/// For a hint about caches, which no AMD GPU acts on.
fn accept_hint(stub: u64) -> Status {
    binaries::kernel(stub, current_device()?).map(drop)
}

export!(
    fn __hipPushCallConfiguration(grid: Size, block: Size, lds: u64, stream: Handle) -> Status {
        CONFIGURATIONS.with_borrow_mut(|stack| stack.push(Configuration { grid, block, lds, stream }));
        Ok(())
    }

    fn __hipPopCallConfiguration(grid: Out<Size>, block: Out<Size>, lds: Out<u64>, stream: Out<Handle>) -> Status {
        let configuration = CONFIGURATIONS.with_borrow_mut(|stack| stack.pop()).ok_or(Error::MissingConfiguration)?;
        grid.set(configuration.grid)?;
        block.set(configuration.block)?;
        lds.set(configuration.lds)?;
        Ok(stream.set(configuration.stream)?)
    }

    fn hipLaunchKernel(stub: u64, grid: Size, block: Size, arguments: In<In<u8>>, lds: u64, stream: Handle) -> Status {
        start_registered(stub, Configuration { grid, block, lds, stream }, arguments, [Handle::NULL; 2])
    }

    fn hipExtLaunchKernel(
        stub: u64,
        grid: Size,
        block: Size,
        arguments: In<In<u8>>,
        lds: u64,
        stream: Handle,
        before: Handle,
        after: Handle,
    ) -> Status {
        start_registered(stub, Configuration { grid, block, lds, stream }, arguments, [before, after])
    }

    fn hipModuleLaunchKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        lds: u32,
        stream: Handle,
        each: In<In<u8>>,
        extra: In<In<u8>>,
    ) -> Status {
        let shape = (threads([grid_x, grid_y, grid_z], [x, y, z]), [x, y, z], lds.into());
        start_function(function, shape, Arguments { each, extra: Some(extra) }, stream, [Handle::NULL; 2])
    }

    /// `hipExtModuleLaunchKernel`, whose grid counts threads.
    fn _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j(
        function: Handle,
        all_x: u32,
        all_y: u32,
        all_z: u32,
        x: u32,
        y: u32,
        z: u32,
        lds: u64,
        stream: Handle,
        each: In<In<u8>>,
        extra: In<In<u8>>,
        before: Handle,
        after: Handle,
    ) -> Status {
        let shape = ([all_x, all_y, all_z].map(u64::from), [x, y, z], lds);
        start_function(function, shape, Arguments { each, extra: Some(extra) }, stream, [before, after])
    }

    fn hipFuncGetAttributes(attributes: Out<Attributes>, stub: u64) -> Status {
        Ok(attributes.set(Attributes::of(&*binaries::kernel(stub, current_device()?)?))?)
    }

    fn hipFuncGetAttribute(value: Out<c_int>, attribute: c_int, function: Handle) -> Status {
        let all = Attributes::of(&*module::function(function)?);
        let sizes = [all.lds_bytes, all.constant_bytes, all.private_bytes].map(|size| size as c_int);
        let rest = [
            all.registers,
            all.ptx_version,
            all.binary_version,
            all.cache_mode,
            all.max_dynamic_lds_bytes,
            all.preferred_carveout,
        ];
        let in_order = [&[all.max_threads][..], &sizes, &rest].concat();
        Ok(value.set(*in_order.get(attribute as usize).ok_or(Error::InvalidValue)?)?)
    }

    fn hipFuncSetAttribute(stub: u64, attribute: c_int, value: c_int) -> Status {
        const MAX_DYNAMIC_LDS: c_int = 8;
        const CARVEOUT: c_int = 9;
        let most = Attributes::of(&*binaries::kernel(stub, current_device()?)?).max_dynamic_lds_bytes;
        require(
            attribute == MAX_DYNAMIC_LDS && (0..=most).contains(&value)
                || attribute == CARVEOUT && (-1..=100).contains(&value),
        )
    }

    fn hipFuncSetCacheConfig(stub: u64) -> Status {
        accept_hint(stub)
    }

    fn hipFuncSetSharedMemConfig(stub: u64) -> Status {
        accept_hint(stub)
    }
);
