//! A batch of matrices, vectors or integers in device memory.

use rukh_device::Device;
use rukh_math::Type;
use rukh_memory::Bytes;
use rukh_operand::{Operand, Queue, Status, ensure, refuse};
use rukh_runtime::Address;

const POINTER_BYTES: usize = size_of::<u64>();

/// A number that an argument gave, with that argument's name.
#[derive(Clone, Copy)]
pub struct Named(pub &'static str, pub i64);

/// Where the program has an array. Distances are in elements.
#[derive(Clone, Copy)]
pub struct Place {
    pub name: &'static str,
    pub address: Address,
    /// To the next row.
    pub increment: Named,
    /// To the next column.
    pub leading: Named,
    /// To the next member of the batch, or `None` if `address` is that of a list of pointers.
    stride: Option<i64>,
}

impl Place {
    pub const ABSENT: Self = Self::new("", Address::NULL);

    pub const fn new(name: &'static str, address: Address) -> Self {
        Self { name, address, increment: Named(name, 1), leading: Named(name, i64::MAX), stride: Some(0) }
    }

    pub fn by(self, name: &'static str, increment: i64) -> Self {
        Self { increment: Named(name, increment), ..self }
    }

    pub fn leading(self, name: &'static str, leading: i64) -> Self {
        Self { leading: Named(name, leading), ..self }
    }

    pub fn strided(self, stride: i64) -> Self {
        Self { stride: Some(stride), ..self }
    }

    /// Each member follows the last, and has so many elements.
    pub fn packed(self, len: usize) -> Self {
        self.strided(len as i64)
    }

    /// Each member follows the last, and has so many columns.
    pub fn packed_columns(self, columns: usize) -> Self {
        self.strided(self.leading.1.saturating_mul(columns as i64))
    }

    pub fn listed(self) -> Self {
        Self { stride: None, ..self }
    }

    /// For an array that the program may leave out.
    pub fn if_given(self) -> Option<Self> {
        (!self.address.is_null()).then_some(self)
    }
}

/// A place, with what each member has there.
#[derive(Clone, Copy)]
pub struct Array {
    pub place: Place,
    pub lens: [usize; 2],
    pub element_size: usize,
    pub alignment: usize,
}

/// The memory of an array, which stays mapped even if the program frees it.
pub enum Memory {
    Empty,
    /// Of all members, and where the first starts in it.
    Strided(Bytes, usize),
    /// The list itself.
    Listed(Bytes),
}

impl Array {
    pub fn is_empty(&self) -> bool {
        self.lens.contains(&0)
    }

    /// To the next row and the next column, in the order of memory.
    pub fn strides(&self) -> [usize; 2] {
        let given = [self.place.increment, self.place.leading];
        [0, 1].map(|axis| if self.lens[axis] > 1 { given[axis].1.unsigned_abs() as usize } else { 1 })
    }

    /// Of `count` members that lie `stride` apart.
    fn byte_size(&self, count: usize, stride: i64) -> Status<usize> {
        let [down, across] = self.strides();
        let strides = [down, across, stride.unsigned_abs() as usize];
        let extent = rukh_math::Tensor::extent(&[self.lens[0], self.lens[1], count], &strides);
        Ok(self.element_size * extent.ok_or_else(|| refuse!(Size, "{} is too large to address", self.place.name))?)
    }

    fn check_alignment(&self, name: &str, address: Address) -> Status {
        let alignment = self.alignment;
        ensure!(address.0.is_multiple_of(alignment as u64), Pointer, "{name} is not aligned to {alignment} bytes");
        Ok(())
    }

    /// Checks what the call's own arguments say.
    pub fn find(&self, queue: &Queue, count: usize) -> Status<Memory> {
        let Place { name, address, stride, .. } = self.place;
        if count == 0 || self.is_empty() {
            return Ok(Memory::Empty);
        }
        let Some(stride) = stride else {
            return queue.memory(name, address, count.saturating_mul(POINTER_BYTES)).map(Memory::Listed);
        };
        self.check_alignment(name, address)?;
        let size = self.byte_size(count, stride)?;
        // A negative stride makes the first member the highest.
        let first = if stride < 0 { size - self.byte_size(1, 0)? } else { 0 };
        Ok(Memory::Strided(queue.memory(name, Address(address.0.wrapping_sub(first as u64)), size)?, first))
    }

    /// How many bytes after the first member this one starts.
    pub fn offset(&self, index: usize) -> isize {
        (index as isize).wrapping_mul(self.place.stride.unwrap_or(0) as isize).wrapping_mul(self.element_size as isize)
    }

    /// It reads device memory, so only the work may call it.
    pub fn address(&self, memory: &Memory, index: usize) -> Address {
        let Memory::Listed(list) = memory else {
            return Address(self.place.address.0.wrapping_add_signed(self.offset(index) as i64));
        };
        let mut pointer = [0; POINTER_BYTES];
        list.read(POINTER_BYTES * index, &mut pointer);
        Address(u64::from_ne_bytes(pointer))
    }

    /// Checks one member, whose place or size the call could not know.
    pub fn hold(&self, device: &Device, name: &str, address: Address) -> Status<Operand> {
        self.check_alignment(name, address)?;
        Operand::new(device, name, address, Type::I8, &[self.byte_size(1, 0)?], &[1])
    }
}
