//! The structures that describe a node to a program, and the operations that they stand for.

use crate::access::{Access, Location};
use crate::context;
use crate::copy::CopyParameters;
use crate::error::{Error, require};
use crate::fill::FillParameters;
use crate::launch::{ArgumentPointers, Size, registered_call};
use crate::pool::{PINNED, PoolProperties};
use crate::stream::{HostFunction, host_call};
use crate::values::{self, ValueParameters};
use rukh_ffi::{In, Out, enumeration};
use rukh_memory::MemoryKind;
use rukh_runtime::memory::Permission;
use rukh_runtime::memory::graph_memory::{self, GraphMemory};
use rukh_runtime::process::current_device;
use rukh_runtime::work::{HostCall, KernelCall, LaunchShape, MemoryCopy, Operation, OperationKind, Side, event};
use rukh_runtime::{Address, Handle, release};
use std::any::Any;
use std::ffi::{c_int, c_uint};

enumeration! {
    /// `hipGraphNodeType` from 5.3 on.
    NodeType: OperationKind {
        0 => OperationKind::Kernel,
        1 => OperationKind::Copy,
        2 => OperationKind::Fill,
        3 => OperationKind::Host,
        4 => OperationKind::Graph,
        5 => OperationKind::Empty,
        6 => OperationKind::Wait,
        7 => OperationKind::Record,
        10 => OperationKind::Allocate,
        11 => OperationKind::Free,
        14 => OperationKind::Values,
    }
}

/// Before 5.3 the numbers were one higher, and copies of one row had their own.
pub fn kind_code(operation: &Operation, is_old: bool) -> c_int {
    let is_row = |side: Side| side.array.is_none() && side.pointer.pitch == 0;
    let is_symbol = |side: Side| side.pointer.address.record().is_ok_and(|record| record.kind == MemoryKind::Image);
    match *operation {
        Operation::Copy(MemoryCopy { to, from, .. }) if is_old && is_row(to) && is_row(from) => match () {
            () if is_symbol(from) => 10,
            () if is_symbol(to) => 11,
            () => 9,
        },
        _ => NodeType::of(operation.kind()).unwrap_or_default().0 + c_int::from(is_old),
    }
}

pub fn copy(copy: MemoryCopy) -> Result<Operation, Error> {
    Ok(Operation::Copy(copy.checked()?))
}

pub fn fill(given: FillParameters) -> Result<Operation, Error> {
    Ok(Operation::Fill(given.fill().checked()?))
}

/// `hipHostNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostParameters {
    function: HostFunction,
    data: usize,
}

impl HostParameters {
    pub fn operation(self) -> Result<Operation, Error> {
        host_call(self.function, self.data).map(Operation::Host)
    }

    pub fn of(call: HostCall) -> Self {
        Self { function: Some(call.function), data: call.data }
    }
}

/// `hipKernelNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelParameters {
    block: Size,
    extra: In<In<u8>>,
    function: Address,
    grid: Size,
    each: In<In<u8>>,
    lds: c_uint,
}

impl KernelParameters {
    pub fn operation(given: In<Self>) -> Result<Operation, Error> {
        let Self { block, extra, function, grid, each, lds } = given.get()?;
        require(!function.is_null())?;
        let shape = LaunchShape::of_blocks(grid.0, block.0, lds.into());
        registered_call(function, current_device()?, shape, ArgumentPointers { each, extra }).map(Operation::Kernel)
    }

    /// `lent` gets a pointer to each argument, and after those the arguments.
    pub fn of(call: &mut KernelCall, lent: &mut Vec<u64>) -> Self {
        let (arguments, bytes) = call.launch.arguments();
        let offsets: Vec<_> = arguments.map(|argument| u64::from(argument.offset)).collect();
        if lent.is_empty() {
            let words = bytes.chunks(8).map(|word| word.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)));
            *lent = offsets.iter().copied().chain(words).collect();
            let first = lent.as_ptr() as u64 + 8 * offsets.len() as u64;
            lent[..offsets.len()].iter_mut().for_each(|pointer| *pointer += first);
        }
        let grid = Size(call.shape.grid());
        let block = Size(call.shape.block);
        // SAFETY: the node keeps the list until its parameters change, which is all that HIP promises.
        let each = if offsets.is_empty() { In::NULL } else { unsafe { In::new(lent.as_ptr().cast()) } };
        Self { block, extra: In::NULL, function: call.function, grid, each, lds: call.shape.dynamic_lds as c_uint }
    }
}

/// `HIP_MEMSET_NODE_PARAMS`, which the driver's calls took before version 7.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DriverFillParameters {
    address: Address,
    pitch: usize,
    value: c_uint,
    element_bytes: c_uint,
    width: usize,
    height: usize,
}

impl DriverFillParameters {
    pub fn operation(given: In<Self>) -> Result<Operation, Error> {
        let Self { address, pitch, value, element_bytes, width, height } = given.get()?;
        let old = FillParameters { address, element_bytes, height, pitch, value, width };
        // SAFETY: from version 7 on, these calls take `hipMemsetParams`.
        fill(if release::major() < 7 { old } else { unsafe { given.cast() }.get()? })
    }
}

/// `hipMemAllocNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AllocationParameters {
    properties: PoolProperties,
    access: In<Access>,
    access_count: usize,
    size: u64,
    address: Address,
}

impl AllocationParameters {
    /// Also tells the program the address.
    pub fn operation(given: Out<Self>) -> Result<Operation, Error> {
        let parameters @ Self { properties, access, access_count, size, .. } = given.get()?;
        require(properties.kind == PINNED && properties.handle_kinds == 0)?;
        let device = properties.location.device().map_err(|_| Error::InvalidValue)?;
        let allow = |guests: u64, access: Access| {
            access.check().map(|(device, permission)| guests | u64::from(permission != Permission::None) << device)
        };
        let guests = access.to_vec(access_count)?.into_iter().try_fold(0, allow).map_err(|_| Error::InvalidValue)?;
        let memory = GraphMemory::new(size, device, guests)?;
        given.set(Self { address: Address(memory.record.start), ..parameters })?;
        Ok(Operation::Allocate(memory))
    }

    /// `lent` gets the list of devices that reach it, three numbers for each.
    pub fn of(memory: &GraphMemory, lent: &mut Vec<u64>) -> Self {
        const READ_WRITE: u64 = 3;
        let guests = (0..64).filter(|device| memory.guests >> device & 1 != 0);
        let numbers: Vec<u64> = guests.flat_map(|device| [Location::DEVICE as u64, device, READ_WRITE]).collect();
        if lent.is_empty() {
            *lent = numbers.chunks(2).map(|pair| pair.iter().rfold(0, |word, number| word << 32 | number)).collect();
        }
        let mut properties = PoolProperties::default();
        properties.kind = PINNED;
        properties.location = Location::of(memory.record.device);
        // SAFETY: the node keeps the list for as long as it lasts.
        let access = if lent.is_empty() { In::NULL } else { unsafe { In::new(lent.as_ptr().cast()) } };
        Self {
            properties,
            access,
            access_count: numbers.len() / 3,
            size: memory.record.size,
            address: Address(memory.record.start),
        }
    }
}

/// `hipBatchMemOpNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BatchParameters {
    context: Handle,
    count: c_uint,
    all: In<ValueParameters>,
    flags: c_uint,
}

impl BatchParameters {
    pub fn operation(given: In<Self>) -> Result<Operation, Error> {
        let Self { count, all, flags, .. } = given.get()?;
        values::batch(all, count, flags)
    }

    /// `given` is what [`values::batch`] kept.
    pub fn of(given: &dyn Any) -> Result<Self, Error> {
        let all: &Vec<ValueParameters> = given.downcast_ref().ok_or(Error::InvalidValue)?;
        let context = context::handle_of(current_device()?.index);
        // SAFETY: the node keeps the list until its parameters change.
        Ok(Self { context, count: all.len() as c_uint, all: unsafe { In::new(all.as_ptr()) }, flags: 0 })
    }
}

pub fn record(handle: Handle) -> Result<Operation, Error> {
    Ok(Operation::Record(handle, event::find(handle).map_err(|_| Error::InvalidValue)?))
}

pub fn wait(handle: Handle) -> Result<Operation, Error> {
    Ok(Operation::Wait(handle, event::find(handle).map_err(|_| Error::InvalidValue)?))
}

pub fn free(address: Address) -> Result<Operation, Error> {
    graph_memory::at(address).map(Operation::Free).ok_or(Error::InvalidValue)
}

/// From `hipGraphNodeParams`: a kind, and 16 bytes on, the structure for that kind.
pub fn any(given: Out<[c_int; 4]>) -> Result<Operation, Error> {
    /// The nodes that signal and wait for external semaphores.
    const SEMAPHORES: [c_int; 2] = [8, 9];
    const UNION: usize = 16;
    /// A copy's member of the union starts with flags.
    const COPY: usize = UNION + 16;
    let kind = NodeType(given.get()?[0]);
    // SAFETY: each arm takes the member of the union that the kind names.
    unsafe {
        match kind.get() {
            Some(OperationKind::Kernel) => KernelParameters::operation(given.cast_at(UNION).read_only()),
            Some(OperationKind::Copy) => copy(given.cast_at::<CopyParameters>(COPY).get()?.copy()),
            Some(OperationKind::Fill) => fill(given.cast_at(UNION).get()?),
            Some(OperationKind::Host) => given.cast_at::<HostParameters>(UNION).get()?.operation(),
            Some(OperationKind::Graph) => Ok(Operation::Child(given.cast_at(UNION).get()?)),
            Some(OperationKind::Empty) => Ok(Operation::Empty),
            Some(OperationKind::Wait) => wait(given.cast_at(UNION).get()?),
            Some(OperationKind::Record) => record(given.cast_at(UNION).get()?),
            Some(OperationKind::Allocate) => AllocationParameters::operation(given.cast_at(UNION)),
            Some(OperationKind::Free) => free(given.cast_at(UNION).get()?),
            None if SEMAPHORES.contains(&kind.0) => Err(Error::NotSupported),
            None | Some(OperationKind::Values) => Err(Error::InvalidValue),
        }
    }
}
