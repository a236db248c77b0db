//! Streams that write a value to memory, or wait for one.

use super::error::{Error, Status};
use super::memory::resolve;
use super::operation::Operation;
use super::{platform, require, stream};
use crate::handles::Handle;
use crate::pointers::In;
use rukh_device::{Stream, Work, spin_until};
use rukh_memory::Bytes;
use std::ffi::c_uint;
use std::sync::Arc;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::Duration;

const WAIT_32: c_uint = 1;
const WRITE_32: c_uint = 2;
const WAIT_64: c_uint = 4;
const WRITE_64: c_uint = 5;
/// Barriers and flushes, which have nothing to do here.
const FENCES: [c_uint; 2] = [3, 6];
const MOST_IN_A_BATCH: usize = 256;
/// Nothing tells when memory changes.
const LOOK_EVERY: Duration = Duration::from_micros(200);

/// `hipStreamBatchMemOpParams`, with the mask in a word that it leaves free.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ValueOperation {
    kind: c_uint,
    address: u64,
    value: u64,
    condition: c_uint,
    alias: u64,
    mask: u64,
}

impl ValueOperation {
    pub fn batch(all: In<Self>, count: c_uint, flags: c_uint) -> Result<Operation, Error> {
        require(flags == 0 && (1..=MOST_IN_A_BATCH).contains(&(count as usize)))?;
        Self::checked(all.to_vec(count as usize)?.into_iter().map(|one| Self { mask: u64::MAX, ..one }).collect())
    }

    fn checked(all: Arc<[Self]>) -> Result<Operation, Error> {
        all.iter().filter(|one| !FENCES.contains(&one.kind)).try_for_each(|one| one.cell().map(drop))?;
        Ok(Operation::Values(all))
    }

    fn size(&self) -> usize {
        if self.kind < WAIT_64 { 4 } else { 8 }
    }

    fn cell(&self) -> Result<Bytes, Error> {
        let cell = resolve(self.address, self.size())?;
        let is_known = matches!((self.kind, self.condition), (WRITE_32 | WRITE_64, _) | (WAIT_32 | WAIT_64, 0..4));
        require(is_known && cell.allocation().is_some() && self.address.is_multiple_of(self.size() as u64))
            .map(|()| cell)
    }

    fn holds(&self, cell: &Bytes) -> bool {
        let (mut bytes, mask) = ([0; 8], self.mask & u64::MAX >> (64 - 8 * self.size()));
        cell.read(0, &mut bytes[..self.size()]);
        fence(SeqCst);
        let (found, value) = (u64::from_le_bytes(bytes) & mask, self.value & u64::MAX >> (64 - 8 * self.size()));
        match self.condition {
            0 => found >= value,
            1 => found == value,
            2 => found & value != 0,
            _ => !(found | value) & mask != 0,
        }
    }

    pub fn submit(self, stream: &Arc<Stream>) -> Status {
        if FENCES.contains(&self.kind) {
            return Ok(());
        }
        let (cell, device) = (self.cell()?, stream.device.clone());
        let work = match self.kind {
            WRITE_32 | WRITE_64 => Work::instant(move || cell.write(0, &self.value.to_le_bytes()[..self.size()])),
            _ => Work::callback(move |_| {
                let is_over = || self.holds(&cell) || device.is_halted();
                spin_until(is_over);
                while !is_over() {
                    std::thread::sleep(LOOK_EVERY);
                }
            }),
        };
        Ok(platform()?.submit(stream, work).map(drop)?)
    }
}

fn enqueue(stream: Handle, kind: c_uint, address: u64, value: u64, condition: c_uint, mask: u64) -> Status {
    let stream = stream::find(stream)?;
    ValueOperation::checked(Arc::new([ValueOperation { kind, address, value, condition, alias: 0, mask }]))?
        .enqueue(&stream)
}

export!(
    fn hipStreamWaitValue32(stream: Handle, address: u64, value: u32, condition: c_uint, mask: u32) -> Status {
        enqueue(stream, WAIT_32, address, value.into(), condition, mask.into())
    }

    fn hipStreamWaitValue64(stream: Handle, address: u64, value: u64, condition: c_uint, mask: u64) -> Status {
        enqueue(stream, WAIT_64, address, value, condition, mask)
    }

    fn hipStreamWriteValue32(stream: Handle, address: u64, value: u32) -> Status {
        enqueue(stream, WRITE_32, address, value.into(), 0, 0)
    }

    fn hipStreamWriteValue64(stream: Handle, address: u64, value: u64) -> Status {
        enqueue(stream, WRITE_64, address, value, 0, 0)
    }

    fn hipStreamBatchMemOp(stream: Handle, count: c_uint, all: In<ValueOperation>, flags: c_uint) -> Status {
        ValueOperation::batch(all, count, flags)?.enqueue(&stream::find(stream)?)
    }
);
