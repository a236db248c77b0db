//! A tensor in memory that a device can reach.

use crate::{Queue, Status, ensure, refuse};
use rukh_device::Device;
use rukh_math::{Tensor, Type};
use rukh_memory::Bytes;
use rukh_runtime::Address;
use rukh_runtime::process::SPACE;
use smallvec::{SmallVec, smallvec};
use std::sync::atomic::AtomicU64;

/// A number for each axis. A small call would spend much of its time on allocating these.
pub(crate) type Axes<T = usize> = SmallVec<[T; 4]>;

/// It keeps its memory mapped, even if the program frees that.
#[derive(Clone)]
pub struct Operand {
    memory: Option<Bytes>,
    address: Address,
    ty: Type,
    lens: Axes,
    strides: Axes,
}

impl Queue {
    pub fn operand(
        &self,
        name: &str,
        address: Address,
        ty: Type,
        lens: &[usize],
        strides: &[usize],
    ) -> Status<Operand> {
        Operand::new(self.device(), name, address, ty, lens, strides)
    }

    /// With no gaps, and its last axis innermost.
    pub fn packed(&self, name: &str, address: Address, ty: Type, lens: &[usize]) -> Status<Operand> {
        let stride = |axis: usize| lens[axis + 1..].iter().fold(1, |stride: usize, &len| stride.saturating_mul(len));
        self.operand(name, address, ty, lens, &(0..lens.len()).map(stride).collect::<Vec<_>>())
    }

    pub fn memory(&self, name: &str, address: Address, size: usize) -> Status<Bytes> {
        memory(self.device(), name, address, size)
    }
}

fn memory(device: &Device, name: &str, address: Address, size: usize) -> Status<Bytes> {
    ensure!(!address.is_null(), Pointer, "{name} is null");
    let Address(address) = address;
    rukh_runtime::address::report(format_args!("a library's operand `{name}`"), address, size);
    let Some(allocation) = SPACE.find(address) else {
        ensure!(!SPACE.is_freed(address), Pointer, "{name} points to memory that has been freed");
        return Err(refuse!(Pointer, "{name} points to memory that is not the device's, such as the host's"));
    };
    let record = allocation.record;
    ensure!(
        device.reaches(&allocation),
        Pointer,
        "{name} points to the memory of device {}, without peer access",
        record.device
    );
    // Which operands it writes, and where in them, is the library's own affair.
    allocation.stop_following_writes();
    let room = record.end().saturating_sub(address);
    Bytes::within(allocation, address, size)
        .ok_or_else(|| refuse!(Size, "{name} needs {size} bytes, and its allocation has {room} from there on"))
}

impl Operand {
    /// One with no elements may be anywhere.
    pub fn new(
        device: &Device,
        name: &str,
        address: Address,
        ty: Type,
        lens: &[usize],
        strides: &[usize],
    ) -> Status<Self> {
        let extent = Tensor::extent(lens, strides).ok_or_else(|| refuse!(Size, "{name} is too large to address"))?;
        let size = extent * ty.size();
        let memory = (size > 0).then(|| memory(device, name, address, size)).transpose()?;
        Ok(Self { memory, address, ty, lens: Axes::from_slice(lens), strides: Axes::from_slice(strides) })
    }

    /// Stands in for an input that a factor of 0 makes needless, whose own pointer may be anything.
    pub fn placeholder(ty: Type, lens: &[usize]) -> Self {
        static ELEMENT: AtomicU64 = AtomicU64::new(0);
        let address = Address(ELEMENT.as_ptr() as u64);
        Self { memory: None, address, ty, lens: lens.into(), strides: smallvec![0; lens.len()] }
    }

    pub fn address(&self) -> Address {
        self.address
    }

    /// For a user that goes by its address.
    #[inline]
    pub fn keep_on_host(&self) {
        self.memory.iter().for_each(Bytes::keep_on_host);
    }

    #[allow(unsafe_code, reason = "device memory is raw memory")]
    pub fn tensor(&self) -> Tensor<'_> {
        self.keep_on_host();
        // SAFETY: all that it reaches over is within the allocation that it holds, or is the placeholder's element,
        // which is only read. The stream runs one operation at a time. As with a kernel's memory, the program answers
        // for other streams, and for operands that overlap.
        unsafe { Tensor::from_raw(self.address.0 as *mut u8, self.ty, &self.lens, &self.strides) }
    }

    pub fn count(&self) -> f64 {
        self.lens.iter().map(|&len| len as f64).product()
    }
}
