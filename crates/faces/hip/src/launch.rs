//! Launches.

use crate::error::{Error, Face, Status, require};
use crate::function::COOPERATIVE;
use rukh_device::{Device, Launch, Stream};
use rukh_ffi::{In, Out, export, log, shown_as};
use rukh_runtime::code::{self, module};
use rukh_runtime::queueing::launch::{self, Events};
use rukh_runtime::work::{Arguments, Entry, KernelCall, LaunchShape};
use rukh_runtime::{Address, Handle, release, stream};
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
struct Configuration {
    grid: Size,
    block: Size,
    lds: u64,
    stream: Handle,
}

impl Configuration {
    fn shape(self) -> LaunchShape {
        LaunchShape::of_blocks(self.grid.0, self.block.0, self.lds)
    }
}

/// What `<<<...>>>` says, until the kernel's stub takes it.
struct Pending {
    configuration: Configuration,
    arguments: PackedArguments,
}

thread_local! {
    /// Static destructors launch too, so it is never dropped.
    static PENDING: RefCell<ManuallyDrop<Vec<Pending>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// As old compilers give them: one by one, each with its offset.
#[derive(Default)]
struct PackedArguments(Vec<u8>);

impl Arguments for PackedArguments {
    fn write(self, launch: &mut Launch) -> rukh_runtime::Result {
        let (_, bytes) = launch.arguments();
        bytes.iter_mut().zip(self.0).for_each(|(byte, given)| *byte = given);
        Ok(())
    }
}

/// The two usual ways to give arguments: a pointer to each, or a list of options that names one buffer.
#[derive(Clone, Copy)]
pub struct ArgumentPointers {
    pub each: In<In<u8>>,
    pub extra: In<In<u8>>,
}

impl ArgumentPointers {
    pub fn each(each: In<In<u8>>) -> Self {
        Self { each, extra: In::NULL }
    }

    /// The buffer that `extra` names, and where its size is.
    fn buffer(self) -> Option<(In<u8>, In<usize>)> {
        const BUFFER: u64 = 1;
        const BUFFER_SIZE: u64 = 2;
        const END: u64 = 3;
        let mut buffer = None;
        let mut size = None;
        for at in [0, 2, 4] {
            match self.extra.at(at).ok()?.address() {
                BUFFER => buffer = self.extra.at(at + 1).ok(),
                // SAFETY: the value of this option points to a `size_t`.
                BUFFER_SIZE => size = Some(unsafe { self.extra.at(at + 1).ok()?.cast() }),
                END | 0 => break,
                _ => return None,
            }
        }
        buffer.zip(size)
    }
}

impl Arguments for ArgumentPointers {
    fn write(self, launch: &mut Launch) -> rukh_runtime::Result {
        let (arguments, bytes) = launch.arguments();
        if self.extra.is_null() {
            for (at, argument) in arguments.enumerate() {
                self.each.at(at)?.copy_to(&mut bytes[argument.range()])?;
            }
            return Ok(());
        }
        let (buffer, size) = self.buffer().filter(|_| self.each.is_null()).ok_or(rukh_runtime::Error::InvalidValue)?;
        // Before version 7, AMD's runtime takes every argument from the buffer, and never looks at the size.
        let declared = arguments.map(|argument| argument.range().end).max().filter(|_| release::major() < 7);
        let size = declared.map_or_else(|| size.get(), Ok)?.min(bytes.len());
        Ok(buffer.copy_to(&mut bytes[..size])?)
    }
}

/// `function` is a kernel's stub, or a module's handle for it.
pub fn registered_call(
    function: Address,
    device: &Arc<Device>,
    shape: LaunchShape,
    arguments: impl Arguments,
) -> Result<KernelCall, Error> {
    Ok(KernelCall::new(code::kernel(function, device)?, function, Entry::Registered, shape, arguments)?)
}

pub fn module_call(function: Handle, shape: LaunchShape, arguments: ArgumentPointers) -> Result<KernelCall, Error> {
    Ok(KernelCall::new(module::function(function)?, Address(function.0 as u64), Entry::Module, shape, arguments)?)
}

pub fn start(call: KernelCall, stream: &Arc<Stream>, events: Events) -> Status {
    log::name_kernel(call.launch.kernel().name());
    Ok(launch::start(call, stream, events)?)
}

fn start_registered(stub: Address, configuration: Configuration, arguments: impl Arguments, events: Events) -> Status {
    let stream = stream::find(configuration.stream)?;
    start(registered_call(stub, &stream.device, configuration.shape(), arguments)?, &stream, events)
}

fn events(before: Handle, after: Handle) -> Events {
    Events { before: before.non_null(), after: after.non_null() }
}

fn pop() -> Result<Pending, Error> {
    PENDING.with_borrow_mut(|stack| stack.pop()).ok_or(Error::MissingConfiguration)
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
        call.set_cooperative(attributes.iter().any(|it| it.id == COOPERATIVE && it.value[0] as u32 != 0))?;
        start(call, stream, Events::default())
    }
}

export!(
    #[alias(hipConfigureCall)]
    fn __hipPushCallConfiguration(grid: Size, block: Size, lds: u64, stream: Handle) -> Status {
        let configuration = Configuration { grid, block, lds, stream };
        PENDING.with_borrow_mut(|stack| stack.push(Pending { configuration, arguments: PackedArguments::default() }));
        Ok(())
    }

    fn __hipPopCallConfiguration(grid: Out<Size>, block: Out<Size>, lds: Out<u64>, stream: Out<Handle>) -> Status {
        let configuration = pop()?.configuration;
        grid.set(configuration.grid)?;
        block.set(configuration.block)?;
        lds.set(configuration.lds)?;
        Ok(stream.set(configuration.stream)?)
    }

    fn hipSetupArgument(argument: In<u8>, size: usize, offset: usize) -> Status {
        require(offset.saturating_add(size) <= MOST_LEGACY_ARGUMENT_BYTES)?;
        PENDING.with_borrow_mut(|stack| {
            let bytes = &mut stack.last_mut().ok_or(Error::MissingConfiguration)?.arguments.0;
            bytes.resize(bytes.len().max(offset + size), 0);
            Ok(argument.copy_to(&mut bytes[offset..offset + size])?)
        })
    }

    fn hipLaunchByPtr(stub: Address) -> Status {
        let Pending { configuration, arguments } = pop()?;
        start_registered(stub, configuration, arguments, Events::default())
    }

    #[per_thread]
    #[by_version]
    fn hipLaunchKernel(
        stub: Address,
        grid: Size,
        block: Size,
        arguments: In<In<u8>>,
        lds: u64,
        stream: Handle,
    ) -> Status {
        let configuration = Configuration { grid, block, lds, stream };
        start_registered(stub, configuration, ArgumentPointers::each(arguments), Events::default())
    }

    fn hipExtLaunchKernel(
        stub: Address,
        grid: Size,
        block: Size,
        arguments: In<In<u8>>,
        lds: u64,
        stream: Handle,
        before: Handle,
        after: Handle,
    ) -> Status {
        let configuration = Configuration { grid, block, lds, stream };
        start_registered(stub, configuration, ArgumentPointers::each(arguments), events(before, after))
    }

    fn hipLaunchKernelExC(extended: In<Extended>, stub: Address, arguments: In<In<u8>>) -> Status {
        let extended = extended.get()?;
        let stream = stream::find(extended.configuration.stream)?;
        let shape = extended.configuration.shape();
        extended.start(registered_call(stub, &stream.device, shape, ArgumentPointers::each(arguments))?, &stream)
    }

    #[by_version]
    fn hipDrvLaunchKernelEx(extended: In<Extended>, function: Handle, each: In<In<u8>>, extra: In<In<u8>>) -> Status {
        let extended = extended.get()?;
        let configuration = Configuration { lds: (extended.configuration.lds as u32).into(), ..extended.configuration };
        let call = module_call(function, configuration.shape(), ArgumentPointers { each, extra })?;
        extended.start(call, &stream::find(configuration.stream)?)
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
        let shape = LaunchShape::of_blocks([grid_x, grid_y, grid_z], [x, y, z], lds.into());
        let call = module_call(function, shape, ArgumentPointers { each, extra })?;
        start(call, &stream::find(stream)?, Events::default())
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
        let shape = LaunchShape { threads: [all_x, all_y, all_z].map(u64::from), block: [x, y, z], dynamic_lds: lds };
        let call = module_call(function, shape, ArgumentPointers { each, extra })?;
        start(call, &stream::find(stream)?, events(before, after))
    }
);
