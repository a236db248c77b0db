//! The structures that describe a node to a program, and the operations that they stand for.

use super::memory::{GraphMemory, memory_at};
use crate::handles::Handle;
use crate::hip::copy::{Copy, Side};
use crate::hip::error::{Error, Status};
use crate::hip::launch::{Arguments, Configuration, KernelCall, Size};
use crate::hip::memory::record_of;
use crate::hip::operation::Operation;
use crate::hip::pool::{PINNED, PoolProperties};
use crate::hip::set::{Set, SetParameters};
use crate::hip::values::ValueOperation;
use crate::hip::{Access, Location, context, cooperative, current_device, event, require, version};
use crate::pointers::{In, Out};
use std::ffi::{c_int, c_uint};

/// `hipGraphNodeType` from 5.3 on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kernel = 0,
    Copy = 1,
    Set = 2,
    Host = 3,
    Graph = 4,
    Empty = 5,
    Wait = 6,
    Record = 7,
    Allocate = 10,
    Free = 11,
    Values = 14,
}

/// Before 5.3 the numbers were one higher, and copies of one row had their own.
pub fn kind_code(operation: &Operation, is_old: bool) -> c_int {
    let is_row = |side: Side| side.array == 0 && side.pointer.pitch == 0;
    let is_symbol =
        |side: Side| record_of(side.pointer.address).is_ok_and(|record| record.kind == rukh_memory::Kind::Image);
    match *operation {
        Operation::Copy(Copy { to, from, .. }) if is_old && is_row(to) && is_row(from) => match () {
            () if is_symbol(from) => 10,
            () if is_symbol(to) => 11,
            () => 9,
        },
        _ => kind_of(operation) as c_int + c_int::from(is_old),
    }
}

/// A library's call stands for the kernels that AMD's would have launched.
pub fn kind_of(operation: &Operation) -> Kind {
    match operation {
        Operation::Empty => Kind::Empty,
        Operation::Kernel(_) | Operation::Library(_) => Kind::Kernel,
        Operation::Copy(_) => Kind::Copy,
        Operation::Set(_) => Kind::Set,
        Operation::Host(_) => Kind::Host,
        Operation::Record(..) => Kind::Record,
        Operation::Wait(..) => Kind::Wait,
        Operation::Child(_) => Kind::Graph,
        Operation::Allocate(_) => Kind::Allocate,
        Operation::Free(_) => Kind::Free,
        Operation::Values(_) => Kind::Values,
    }
}

/// New parameters leave a kernel's node its attributes. A node that allocates or frees cannot be changed.
pub fn inherit(new: &mut Operation, old: &Operation) -> Status {
    require(kind_of(new) == kind_of(old) && !matches!(old, Operation::Allocate(_) | Operation::Free(_)))?;
    if let (Operation::Kernel(new), Operation::Kernel(old)) = (new, old) {
        new.attributes = old.attributes.clone();
        if old.launch.is_cooperative() {
            *new = cooperative::alone(new.clone())?;
        }
    }
    Ok(())
}

/// `hipKernelNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelParameters {
    block: Size,
    extra: In<In<u8>>,
    function: u64,
    grid: Size,
    each: In<In<u8>>,
    lds: c_uint,
}

impl KernelParameters {
    pub fn operation(given: In<Self>) -> Result<Operation, Error> {
        let Self { block, extra, function, grid, each, lds } = given.at(0)?;
        require(function != 0)?;
        let configuration = Configuration { grid, block, lds: lds.into(), stream: Handle::NULL };
        KernelCall::new(function, current_device()?, configuration, Arguments { each, extra }).map(Operation::Kernel)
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
        let Configuration { grid, block, lds, .. } = call.configuration;
        // SAFETY: the node keeps the list until its parameters change, which is all that HIP promises.
        let each = if offsets.is_empty() { In::NULL } else { unsafe { In::new(lent.as_ptr().cast()) } };
        Self { block, extra: In::NULL, function: call.function, grid, each, lds: lds as c_uint }
    }
}

/// `HIP_MEMSET_NODE_PARAMS`, which the driver's calls took before version 7.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DriverSetParameters {
    address: u64,
    pitch: usize,
    value: c_uint,
    element_bytes: c_uint,
    width: usize,
    height: usize,
}

impl DriverSetParameters {
    pub fn operation(given: In<Self>) -> Result<Operation, Error> {
        let Self { address, pitch, value, element_bytes, width, height } = given.at(0)?;
        let old = SetParameters { address, element_bytes, height, pitch, value, width };
        Set::flat(if version::major() < 7 { old } else { given.cast().at(0)? }).checked()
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
    address: u64,
}

impl AllocationParameters {
    /// Also tells the program the address.
    pub fn operation(given: Out<Self>) -> Result<Operation, Error> {
        let parameters @ Self { properties, access, access_count, size, .. } = given.get()?;
        require(properties.kind == PINNED && properties.handle_kinds == 0)?;
        let device = properties.location.device().map_err(|_| Error::InvalidValue)?;
        let allow = |guests: u64, access: Access| {
            access.check().map(|(device, [reads, _])| guests | u64::from(reads) << device)
        };
        let guests = access.to_vec(access_count)?.into_iter().try_fold(0, allow).map_err(|_| Error::InvalidValue)?;
        let memory = GraphMemory::new(size, device, guests)?;
        given.set(Self { address: memory.record.start, ..parameters })?;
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
        (properties.kind, properties.location) = (PINNED, Location::of(memory.record.device));
        // SAFETY: the node keeps the list for as long as it lasts.
        let access = if lent.is_empty() { In::NULL } else { unsafe { In::new(lent.as_ptr().cast()) } };
        Self {
            properties,
            access,
            access_count: numbers.len() / 3,
            size: memory.record.size,
            address: memory.record.start,
        }
    }
}

/// `hipBatchMemOpNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BatchParameters {
    context: Handle,
    count: c_uint,
    all: In<ValueOperation>,
    flags: c_uint,
}

impl BatchParameters {
    pub fn operation(given: In<Self>) -> Result<Operation, Error> {
        let Self { count, all, flags, .. } = given.at(0)?;
        ValueOperation::batch(all, count, flags)
    }

    pub fn of(all: &[ValueOperation]) -> Result<Self, Error> {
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

pub fn free(address: u64) -> Result<Operation, Error> {
    memory_at(address).map(Operation::Free).ok_or(Error::InvalidValue)
}

/// From `hipGraphNodeParams`: a kind, and 16 bytes on, the structure for that kind.
pub fn any(given: Out<[c_int; 4]>) -> Result<Operation, Error> {
    let (kind, rest) = (given.get()?[0], given.at(1));
    match kind {
        0 => KernelParameters::operation(rest.read_only()),
        1 => rest.at(1).read_only::<Copy>().at(0)?.checked(),
        2 => Set::flat(rest.read_only().at(0)?).checked(),
        3 => Operation::host(rest.read_only().at(0)?),
        4 => Ok(Operation::Child(rest.read_only().at(0)?)),
        5 => Ok(Operation::Empty),
        6 => wait(rest.read_only().at(0)?),
        7 => record(rest.read_only().at(0)?),
        8 | 9 => Err(Error::NotSupported),
        10 => AllocationParameters::operation(rest.cast()),
        11 => free(rest.read_only().at(0)?),
        _ => Err(Error::InvalidValue),
    }
}
