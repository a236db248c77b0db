//! Launches.

use super::error::{Error, Status};
use super::function::{self, LaunchAttributes};
use super::operation::Operation;
use super::{cooperative, event, module, platform, require, stream, version};
use crate::handles::Handle;
use crate::pointers::{In, Out};
use crate::services::{self, Refusal};
use rukh_device::{Device, Kernel, Launch, LaunchError, MAX_THREADS, Stream};
use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// No kernel has more.
const MOST_LEGACY_ARGUMENT_BYTES: usize = 1 << 20;

/// C passes a `dim3` as a structure.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Size(pub [u32; 3]);

shown_as!(Size: |size| format!("{:?}", size.0));

/// The start of `hipLaunchConfig_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Configuration {
    pub grid: Size,
    pub block: Size,
    pub lds: u64,
    pub stream: Handle,
}

impl Configuration {
    fn threads(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| u64::from(self.grid.0[axis]) * u64::from(self.block.0[axis]))
    }
}

/// With its arguments, which old compilers add one by one.
type Pending = (Configuration, Vec<u8>);

thread_local! {
    /// `<<<...>>>` pushes one, and the kernel's stub pops it. Static destructors launch too, so it is never dropped.
    static CONFIGURATIONS: RefCell<ManuallyDrop<Vec<Pending>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// The two ways to give arguments: a pointer to each, or a list of options that names one buffer.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub each: In<In<u8>>,
    pub extra: In<In<u8>>,
}

impl Arguments {
    pub fn each(each: In<In<u8>>) -> Self {
        Self { each, extra: In::NULL }
    }

    fn write(self, launch: &mut Launch) -> Status {
        const BUFFER: u64 = 1;
        const BUFFER_SIZE: u64 = 2;
        const END: u64 = 3;
        let (arguments, bytes) = launch.arguments();
        let Some(extra) = Some(self.extra).filter(|extra| !extra.is_null()) else {
            return Ok(arguments
                .enumerate()
                .try_for_each(|(at, argument)| self.each.at(at)?.copy_to(&mut bytes[argument.range()]))?);
        };
        require(self.each.is_null())?;
        let mut buffer = None;
        let mut size = None;
        for at in [0, 2, 4] {
            match extra.at(at)?.address() {
                BUFFER => buffer = Some(extra.at(at + 1)?),
                BUFFER_SIZE => size = Some(extra.at(at + 1)?.cast::<usize>()),
                key => {
                    require(key == END || key == 0)?;
                    break;
                }
            }
        }
        let (buffer, size) = buffer.zip(size).ok_or(Error::InvalidValue)?;
        // Before version 7, AMD's runtime takes every argument from the buffer, and never looks at the size.
        let declared = arguments.map(|argument| argument.range().end).max().filter(|_| version::major() < 7);
        let size = declared.map_or_else(|| size.at(0), Ok)?.min(bytes.len());
        Ok(buffer.copy_to(&mut bytes[..size])?)
    }
}

/// A launch that has been checked, and what the program said of it.
#[derive(Clone)]
pub struct KernelCall {
    pub launch: Launch,
    pub function: u64,
    pub configuration: Configuration,
    pub attributes: LaunchAttributes,
}

impl KernelCall {
    pub fn new(
        function: u64,
        device: &Arc<Device>,
        configuration: Configuration,
        arguments: Arguments,
    ) -> Result<Self, Error> {
        let kernel = function::find(function, device)?;
        Self::of_threads(kernel, function, configuration.threads(), configuration, arguments, Entry::Registered)
    }

    pub fn of_module(function: Handle, configuration: Configuration, arguments: Arguments) -> Result<Self, Error> {
        let kernel = module::function(function)?;
        Self::of_threads(kernel, function.0 as u64, configuration.threads(), configuration, arguments, Entry::Module)
    }

    fn of_threads(
        kernel: Arc<Kernel>,
        function: u64,
        threads: [u64; 3],
        configuration: Configuration,
        arguments: Arguments,
        entry: Entry,
    ) -> Result<Self, Error> {
        let block = configuration.block.0;
        // HIP 3 never looked at a kernel's bound, and its clients exceed the 256 threads that its compiler assumed.
        let exceeds = block.into_iter().fold(1, u32::saturating_mul) > kernel.info.max_threads;
        let new = if exceeds && version::major() == 3 { Launch::unbounded } else { Launch::new };
        let mut launch = new(kernel.clone(), threads, block, configuration.lds).map_err(|error| match error {
            LaunchError::Shape => shape_error(threads, block, entry),
            LaunchError::Lds(_) => error.into(),
            // The code for these would send the user looking in the wrong place.
            _ => {
                rukh_report::error(&format!("cannot launch {}: {error}", kernel.name()));
                error.into()
            }
        })?;
        launch.fit_block_to_grid();
        if launch.has_short_workgroups() && kernel.info.has_whole_workgroups != 0 && version::current() >= (5, 7) {
            let reason = "it was compiled for whole blocks, and its grid is not a multiple of the block";
            rukh_report::error(&format!("cannot launch {}: {reason}", kernel.name()));
            return Err(Error::InvalidValue);
        }
        arguments.write(&mut launch)?;
        Ok(Self { launch, function, configuration, attributes: LaunchAttributes::default() })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.launch.kernel().device
    }

    /// The events, where not null, are recorded before and after the kernel.
    pub fn start(self, stream: &Arc<Stream>, [before, after]: [Handle; 2]) -> Status {
        crate::calls::name_kernel(self.launch.kernel().name());
        if self.device().index != stream.device.index {
            return Err(Error::InvalidHandle);
        }
        let record = |event| if event == Handle::NULL { Ok(()) } else { event::record(event, stream, 0) };
        (after != Handle::NULL).then(|| event::find(after)).transpose()?;
        record(before)?;
        Operation::Kernel(self).enqueue(stream)?;
        record(after)
    }

    pub fn submit(self, stream: &Arc<Stream>) -> Status {
        submit(self.launch, stream)
    }
}

pub fn submit(launch: Launch, stream: &Arc<Stream>) -> Status {
    services::submit(platform()?, stream, launch).map_err(|refusal| match refusal {
        Refusal::OutOfMemory => Error::OutOfMemory,
        Refusal::Failed(failure) => failure.into(),
    })
}

/// How a launch names its kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Entry {
    /// By the stub that the program registered.
    Registered,
    Module,
}

/// Which of two codes AMD's runtime gives for a bad grid or block. It went back and forth between its releases.
fn shape_error(threads: [u64; 3], block: [u32; 3], entry: Entry) -> Error {
    let version = version::current();
    let is_invalid_value = if threads.contains(&0) || block.contains(&0) {
        match version {
            (6, 0..=3) => false,
            (7.., _) => entry == Entry::Module,
            _ => true,
        }
    } else if block.into_iter().fold(1, u32::saturating_mul) > MAX_THREADS {
        ((5, 5)..(7, 0)).contains(&version)
    } else {
        // The grid has too many threads.
        false
    };
    if is_invalid_value { Error::InvalidValue } else { Error::InvalidConfiguration }
}

pub fn start_registered(stub: u64, configuration: Configuration, each: In<In<u8>>, events: [Handle; 2]) -> Status {
    let stream = stream::find(configuration.stream)?;
    KernelCall::new(stub, &stream.device, configuration, Arguments::each(each))?.start(&stream, events)
}

fn pop() -> Result<Pending, Error> {
    CONFIGURATIONS.with_borrow_mut(|stack| stack.pop()).ok_or(Error::MissingConfiguration)
}

/// `hipLaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: c_int,
    value: [u64; 8],
}

/// `hipLaunchConfig_t`. In `HIP_LAUNCH_CONFIG`, the size of shared memory has only the low half.
#[derive(Clone, Copy)]
#[repr(C)]
struct Extended {
    configuration: Configuration,
    attributes: In<Attribute>,
    attribute_count: u32,
}

impl Extended {
    /// Only one attribute changes how a kernel runs here.
    fn start(self, mut call: KernelCall, stream: &Arc<Stream>) -> Status {
        let attributes = self.attributes.to_vec(self.attribute_count as usize)?;
        if attributes
            .iter()
            .any(|attribute| attribute.id == LaunchAttributes::COOPERATIVE && attribute.value[0] as u32 != 0)
        {
            call = cooperative::alone(call)?;
        }
        call.start(stream, [Handle::NULL; 2])
    }
}

export!(
    #[alias(hipConfigureCall)]
    fn __hipPushCallConfiguration(grid: Size, block: Size, lds: u64, stream: Handle) -> Status {
        CONFIGURATIONS.with_borrow_mut(|stack| stack.push((Configuration { grid, block, lds, stream }, Vec::new())));
        Ok(())
    }

    fn __hipPopCallConfiguration(grid: Out<Size>, block: Out<Size>, lds: Out<u64>, stream: Out<Handle>) -> Status {
        let (configuration, _) = pop()?;
        grid.set(configuration.grid)?;
        block.set(configuration.block)?;
        lds.set(configuration.lds)?;
        Ok(stream.set(configuration.stream)?)
    }

    fn hipSetupArgument(argument: In<u8>, size: usize, offset: usize) -> Status {
        require(offset.saturating_add(size) <= MOST_LEGACY_ARGUMENT_BYTES)?;
        CONFIGURATIONS.with_borrow_mut(|stack| {
            let (_, bytes) = stack.last_mut().ok_or(Error::MissingConfiguration)?;
            bytes.resize(bytes.len().max(offset + size), 0);
            Ok(argument.copy_to(&mut bytes[offset..offset + size])?)
        })
    }

    fn hipLaunchByPtr(stub: u64) -> Status {
        let (configuration, mut bytes) = pop()?;
        let stream = stream::find(configuration.stream)?;
        let size = function::find(stub, &stream.device)?.info.argument_bytes as usize;
        bytes.resize(size, 0);
        let extra = [1, bytes.as_ptr() as u64, 2, &raw const size as u64, 3];
        // SAFETY: the list is as the option's contract says, and it and what it names outlive the call.
        let arguments = Arguments { each: In::NULL, extra: unsafe { In::new(extra.as_ptr().cast()) } };
        KernelCall::new(stub, &stream.device, configuration, arguments)?.start(&stream, [Handle::NULL; 2])
    }

    #[per_thread]
    #[by_version]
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

    fn hipLaunchKernelExC(extended: In<Extended>, stub: u64, arguments: In<In<u8>>) -> Status {
        let extended = extended.at(0)?;
        let stream = stream::find(extended.configuration.stream)?;
        extended
            .start(KernelCall::new(stub, &stream.device, extended.configuration, Arguments::each(arguments))?, &stream)
    }

    #[by_version]
    fn hipDrvLaunchKernelEx(extended: In<Extended>, function: Handle, each: In<In<u8>>, extra: In<In<u8>>) -> Status {
        let extended = extended.at(0)?;
        let configuration = Configuration { lds: (extended.configuration.lds as u32).into(), ..extended.configuration };
        extended.start(
            KernelCall::of_module(function, configuration, Arguments { each, extra })?,
            &stream::find(configuration.stream)?,
        )
    }

    #[by_version]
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
        let configuration =
            Configuration { grid: Size([grid_x, grid_y, grid_z]), block: Size([x, y, z]), lds: lds.into(), stream };
        KernelCall::of_module(function, configuration, Arguments { each, extra })?
            .start(&stream::find(stream)?, [Handle::NULL; 2])
    }

    /// Its grid counts threads. The long names are those that C++ gives it.
    #[alias(hipHccModuleLaunchKernel)]
    #[alias(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j)]
    #[alias(_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_)]
    fn hipExtModuleLaunchKernel(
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
        let threads = [all_x, all_y, all_z];
        let block = [x, y, z];
        let grid = Size([0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis].max(1))));
        let configuration = Configuration { grid, block: Size(block), lds, stream };
        let call = KernelCall::of_threads(
            module::function(function)?,
            function.0 as u64,
            threads.map(u64::from),
            configuration,
            Arguments { each, extra },
            Entry::Module,
        );
        call?.start(&stream::find(stream)?, [before, after])
    }
);
