//! Batches of matrices and vectors.
//!
//! A call checks what its own arguments say. What lies in device memory, such as a list of pointers, is read when the
//! work runs: earlier work in the stream may write it, and it may differ at each launch of a graph.

use super::call::Call;
use super::element::ElementType;
use super::enumerations::Operation;
use super::factor::Factor;
use crate::operand::Axes;
use crate::{Operand, Status, ensure};
use rukh_device::{Device, Float, Gemm};
use rukh_math::blas::Complex64;
use rukh_math::{Tensor, Type};
use rukh_memory::Bytes;
use rukh_runtime::{Address, process};
use smallvec::smallvec;
use std::borrow::Cow;
use std::iter::once;
use std::sync::Arc;

const POINTER_BYTES: usize = size_of::<u64>();

/// How a batch's members are found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    /// So many elements apart.
    Stride(i64),
    /// By a list of pointers in device memory.
    List,
}

/// The lengths and the strides, in elements, of each member. A negative stride starts at the far end.
pub struct MemberShape {
    name: &'static str,
    lens: Axes,
    strides: Axes<i64>,
    /// How many elements lie between a member's pointer and the member.
    offset: i64,
}

impl MemberShape {
    pub fn vector(name: &'static str, len: usize, increment: impl Into<i64>) -> Self {
        Self { name, lens: smallvec![len], strides: smallvec![increment.into()], offset: 0 }
    }

    pub fn strided(name: &'static str, lens: [usize; 2], strides: [i64; 2]) -> Self {
        Self { name, lens: Axes::from_slice(&lens), strides: Axes::from_slice(&strides), offset: 0 }
    }

    /// `lens` are those after the operation.
    pub fn matrix(name: &'static str, lens: [usize; 2], leading: impl Into<i64>, operation: Operation) -> Status<Self> {
        let leading = leading.into();
        let rows = lens[usize::from(operation.transposes)];
        ensure!(leading >= rows as i64, Size, "ld{} is {leading}, and {name} has {rows} rows", name.to_lowercase());
        Ok(Self::strided(name, lens, if operation.transposes { [leading, 1] } else { [1, leading] }))
    }

    pub fn with_offset(self, offset: i64) -> Self {
        Self { offset, ..self }
    }
}

enum Source {
    /// All members in one operand.
    Strided(Operand),
    /// A pointer to each member.
    Listed(Bytes),
    /// The pointer is null, which is right only if the batch's factor turns out to be 0.
    Null,
}

/// A batch as a call describes it.
pub struct Batch {
    device: Arc<Device>,
    name: &'static str,
    ty: Type,
    /// The first axis is along the batch. Complex numbers have a last one, for their parts.
    lens: Axes,
    strides: Axes,
    /// The axes that run backwards in memory.
    reversed: Axes,
    /// In bytes, from each pointer.
    offset: i64,
    source: Source,
    /// While this is 0 the batch is not read.
    factor: Option<Factor>,
}

/// A batch as one run of the work finds it.
pub struct Members<'b> {
    batch: &'b Batch,
    /// One for each member, or one for all.
    operands: Cow<'b, [Operand]>,
}

impl Batch {
    /// With a null pointer.
    fn new(call: &Call, shape: MemberShape, element: ElementType, stride: i64) -> Self {
        let mut lens = Axes::new();
        let mut strides = Axes::new();
        let mut reversed = Axes::new();
        for (&len, &stride) in once((&call.count, &stride)).chain(shape.lens.iter().zip(&shape.strides)) {
            if stride < 0 {
                reversed.push(lens.len());
            }
            lens.push(len);
            strides.push((stride.unsigned_abs() as usize).saturating_mul(element.parts()));
        }
        if element.is_complex {
            lens.push(2);
            strides.push(1);
        }
        let device = call.queue.device().clone();
        let offset = shape.offset.wrapping_mul(element.size() as i64);
        let name = shape.name;
        Self { device, name, ty: element.ty, lens, strides, reversed, offset, source: Source::Null, factor: None }
    }

    /// `count` members from `address` on.
    fn operand(&self, name: &str, address: Address, count: usize) -> Status<Operand> {
        let mut lens = Axes::from_slice(&self.lens);
        lens[0] = count;
        let address = if address.is_null() { address } else { Address(address.0.wrapping_add_signed(self.offset)) };
        Operand::new(&self.device, name, address, self.ty, &lens, &self.strides)
    }

    fn listed_member(&self, list: &Bytes, index: usize) -> Status<Operand> {
        let mut pointer = [0; POINTER_BYTES];
        list.read(POINTER_BYTES * index, &mut pointer);
        self.operand(&format!("{}[{index}]", self.name), Address(u64::from_ne_bytes(pointer)), 1)
    }

    /// It reads device memory, so only the work may call it.
    pub fn members(&self) -> Status<Members<'_>> {
        let count = self.lens[0];
        let is_unread = self.factor.as_ref().is_some_and(|factor| factor.get() == Complex64::ZERO);
        let operands = match &self.source {
            _ if is_unread => vec![Operand::placeholder(self.ty, &self.lens)].into(),
            Source::Strided(all) => std::slice::from_ref(all).into(),
            Source::Listed(list) => (0..count).map(|index| self.listed_member(list, index)).collect::<Status<_>>()?,
            Source::Null => vec![self.operand(self.name, Address::NULL, count)?].into(),
        };
        Ok(Members { batch: self, operands })
    }
}

impl Members<'_> {
    /// Those of each batch. If one is refused, the work has written nothing yet.
    pub fn of_all<const N: usize>(batches: &[Batch; N]) -> Status<[Members<'_>; N]> {
        let all: Vec<_> = batches.iter().map(Batch::members).collect::<Status<_>>()?;
        let mut all = all.into_iter();
        Ok(std::array::from_fn(|_| all.next().expect("there is one for each batch")))
    }

    /// The address of a member that is a real matrix, and its strides in bytes. This leaves its memory where it is.
    fn layout(&self, index: usize) -> Option<(u64, [u64; 2])> {
        let Batch { ty, strides, reversed, .. } = self.batch;
        let size = ty.size() as u64;
        let [between_members, between_rows, between_columns] = <[usize; 3]>::try_from(&strides[..]).ok()?;
        let address = match &self.operands[..] {
            [all] => all.address().0 + (index * between_members) as u64 * size,
            listed => listed[index].address().0,
        };
        let strides = [between_rows, between_columns].map(|stride| (stride as u64).wrapping_mul(size));
        (reversed.is_empty() && address.is_multiple_of(size)).then_some((address, strides))
    }

    /// Hands `c = alpha × a × b + beta × c` to a real GPU. Gives false if the CPU has to do it.
    pub fn offload_gemm([a, b, c]: [&Self; 3], factors: [f64; 2]) -> bool {
        let float = |members: &Self| match members.batch.ty {
            Type::F16 => Some(Float::Half),
            Type::Bf16 => Some(Float::Brain),
            Type::F32 => Some(Float::Single),
            Type::F64 => Some(Float::Double),
            _ => None,
        };
        let describe = || {
            let len = |members: &Self, axis: usize| u32::try_from(*members.batch.lens.get(axis)?).ok();
            let member = |index| Some([a.layout(index)?.0, b.layout(index)?.0, c.layout(index)?.0]);
            Some(Gemm {
                lens: [len(c, 1)?, len(c, 2)?, len(a, 2)?],
                factors,
                input: float(a).filter(|_| a.batch.ty == b.batch.ty)?,
                output: float(c)?,
                strides: [a.layout(0)?.1, b.layout(0)?.1, c.layout(0)?.1],
                members: (0..c.batch.lens[0]).map(member).collect::<Option<_>>()?,
            })
        };
        factors[0] != 0.0 && process::started().is_some_and(|platform| platform.offload_gemm(&c.batch.device, describe))
    }

    pub fn at(&self, index: usize) -> Tensor<'_> {
        let is_listed = self.operands.len() > 1;
        let mut tensor = self.operands[if is_listed { index } else { 0 }].tensor();
        for &axis in &self.batch.reversed {
            tensor = tensor.reversed(axis);
        }
        tensor.at(0, if is_listed { 0 } else { index })
    }
}

impl Spacing {
    fn stride(self) -> i64 {
        if let Self::Stride(stride) = self { stride } else { 0 }
    }
}

impl Call {
    pub fn batch(&self, shape: MemberShape, element: ElementType, address: Address, spacing: Spacing) -> Status<Batch> {
        let batch = Batch::new(self, shape, element, spacing.stride());
        let source = if spacing == Spacing::List && !batch.lens.contains(&0) {
            let extent = Tensor::extent(&batch.lens[1..], &batch.strides[1..]);
            ensure!(extent.is_some(), Size, "{} is too large to address", batch.name);
            Source::Listed(self.queue.memory(batch.name, address, POINTER_BYTES.saturating_mul(self.count))?)
        } else {
            // Unlike a vector's, this pointer is to the first member, which a negative stride makes the highest.
            let to_last = self.count.saturating_sub(1).wrapping_mul(element.size()) as i64;
            let to_lowest = if address.is_null() { 0 } else { spacing.stride().min(0).wrapping_mul(to_last) };
            let lowest = Address(address.0.wrapping_add_signed(to_lowest));
            Source::Strided(batch.operand(batch.name, lowest, self.count)?)
        };
        Ok(Batch { source, ..batch })
    }

    /// An input that is multiplied by `factor`. If that is 0, the input may be missing.
    pub fn scaled_batch(
        &self,
        factor: &Factor,
        shape: MemberShape,
        element: ElementType,
        address: Address,
        spacing: Spacing,
    ) -> Status<Batch> {
        let may_be_unread = factor.is_zero() || address.is_null() && matches!(factor, Factor::Stored(..));
        let batch = match may_be_unread {
            true => Batch::new(self, shape, element, spacing.stride()),
            false => self.batch(shape, element, address, spacing)?,
        };
        Ok(Batch { factor: Some(factor.clone()), ..batch })
    }
}
