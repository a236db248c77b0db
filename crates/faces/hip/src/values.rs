//! Streams that write a value to memory, or wait for one.

use crate::error::{Error, Face, Status, require};
use rukh_ffi::{In, enumeration, export};
use rukh_runtime::work::{Comparison, Operation, ValueAction, ValueOperation};
use rukh_runtime::{Address, Handle, queueing, stream};
use std::ffi::c_uint;
use std::sync::Arc;

const WAIT_32: c_uint = 1;
const WRITE_32: c_uint = 2;
const WAIT_64: c_uint = 4;
const WRITE_64: c_uint = 5;
/// Barriers and flushes, which have nothing to do here.
const FENCES: [c_uint; 2] = [3, 6];
const MOST_IN_A_BATCH: c_uint = 256;

enumeration! {
    /// `hipStreamWaitValueGte` and its kin.
    WaitCondition: Comparison {
        0 => Comparison::AtLeast,
        1 => Comparison::Equal,
        2 => Comparison::And,
        3 => Comparison::Nor,
    }
}

/// `hipStreamBatchMemOpParams`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ValueParameters {
    kind: c_uint,
    address: Address,
    value: u64,
    condition: WaitCondition,
    unused: [u64; 2],
}

impl ValueParameters {
    fn operation(self, mask: u64) -> Result<ValueOperation, Error> {
        let action = match self.kind {
            WRITE_32 | WRITE_64 => ValueAction::Write,
            WAIT_32 | WAIT_64 => {
                ValueAction::Wait { comparison: self.condition.get().ok_or(Error::InvalidValue)?, mask }
            }
            _ => return Err(Error::InvalidValue),
        };
        Ok(ValueOperation { action, address: self.address, is_wide: self.kind >= WAIT_64, value: self.value }
            .checked()?)
    }
}

fn operation_of(given: Vec<ValueParameters>, mask: u64) -> Result<Operation, Error> {
    let effective = given.iter().filter(|one| !FENCES.contains(&one.kind));
    let operations = effective.map(|one| one.operation(mask)).collect::<Result<_, _>>()?;
    Ok(Operation::Values { operations, given: Arc::new(given) })
}

pub fn batch(all: In<ValueParameters>, count: c_uint, flags: c_uint) -> Result<Operation, Error> {
    require(flags == 0 && (1..=MOST_IN_A_BATCH).contains(&count))?;
    operation_of(all.to_vec(count as usize)?, u64::MAX)
}

fn enqueue(stream: Handle, kind: c_uint, address: Address, value: u64, condition: WaitCondition, mask: u64) -> Status {
    let stream = stream::find(stream)?;
    let one = ValueParameters { kind, address, value, condition, unused: [0; 2] };
    Ok(queueing::enqueue(operation_of(vec![one], mask)?, &stream)?)
}

export!(
    fn hipStreamWaitValue32(
        stream: Handle,
        address: Address,
        value: u32,
        condition: WaitCondition,
        mask: u32,
    ) -> Status {
        enqueue(stream, WAIT_32, address, value.into(), condition, mask.into())
    }

    fn hipStreamWaitValue64(
        stream: Handle,
        address: Address,
        value: u64,
        condition: WaitCondition,
        mask: u64,
    ) -> Status {
        enqueue(stream, WAIT_64, address, value, condition, mask)
    }

    fn hipStreamWriteValue32(stream: Handle, address: Address, value: u32) -> Status {
        enqueue(stream, WRITE_32, address, value.into(), WaitCondition::default(), 0)
    }

    fn hipStreamWriteValue64(stream: Handle, address: Address, value: u64) -> Status {
        enqueue(stream, WRITE_64, address, value, WaitCondition::default(), 0)
    }

    fn hipStreamBatchMemOp(stream: Handle, count: c_uint, all: In<ValueParameters>, flags: c_uint) -> Status {
        Ok(queueing::enqueue(batch(all, count, flags)?, &stream::find(stream)?)?)
    }
);
