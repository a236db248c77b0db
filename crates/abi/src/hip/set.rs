//! Filling memory with a value.

use super::copy::{NOW, Pitched, When, run};
use super::error::{Error, Status};
use super::memory::record_of;
use super::operation::Operation;
use super::{graph, platform, require};
use crate::handles::Handle;
use rukh_device::{Block, Extent, Transfer};
use std::ffi::{c_int, c_uint};

/// `hipMemsetParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SetParameters {
    pub address: u64,
    pub element_bytes: c_uint,
    pub height: usize,
    pub pitch: usize,
    pub value: c_uint,
    /// In elements.
    pub width: usize,
}

#[derive(Clone, Copy)]
pub struct Set {
    pub rows: SetParameters,
    depth: usize,
    /// The rows from one layer to the next.
    layer_height: usize,
}

/// C passes a `hipExtent` as a structure.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Size3D(pub Extent);

shown_as!(Size3D: |size| format!("{:?}", size.0));

impl Set {
    pub fn flat(rows: SetParameters) -> Self {
        Self { rows, depth: 1, layer_height: 0 }
    }

    fn block(&self) -> Result<(Block, Extent), Error> {
        let SetParameters { address, element_bytes, height, pitch, width, .. } = self.rows;
        let extent = [width.checked_mul(element_bytes as usize).ok_or(Error::InvalidValue)?, height, self.depth];
        let is_row = extent[1..] == [1, 1];
        require(matches!(element_bytes, 1 | 2 | 4) && !extent.contains(&0) && (is_row || pitch >= extent[0]))?;
        let block = Pitched { address, pitch: if is_row { 0 } else { pitch }, width, height: self.layer_height }
            .block([0; 3], extent)?;
        require(block.bytes.allocation().is_some() && block.bytes.is_writable()).map(|()| (block, extent))
    }

    fn fill(&self, block: Block, extent: Extent) -> Transfer {
        let element = self.rows.value.to_le_bytes();
        Transfer::fill(block, std::array::from_fn(|at| element[at % self.rows.element_bytes as usize]), extent)
    }

    pub fn transfer(&self) -> Result<Transfer, Error> {
        self.block().map(|(block, extent)| self.fill(block, extent))
    }

    pub fn checked(self) -> Result<Operation, Error> {
        self.block().map(|_| Operation::Set(self))
    }

    fn start(self, when: When) -> Status {
        let (stream, is_captured) = when.stream()?;
        if [self.rows.width, self.rows.height, self.depth].contains(&0) {
            return Ok(());
        }
        let (block, extent) = self.block()?;
        if is_captured {
            return graph::capture(&stream, Operation::Set(self));
        }
        // Behind other work, AMD's runtime does not wait. On an idle stream its fill is over before the program's next
        // call can matter, so here it is done at once.
        let may_be_deferred = is_start_of_coarse_memory(self.rows.address) && !platform()?.is_ready(&stream);
        run(self.fill(block, extent), &stream, when.is_asynchronous() || may_be_deferred)
    }
}

/// Only there does a fill with no stream return before it is done.
fn is_start_of_coarse_memory(address: u64) -> bool {
    record_of(address).is_ok_and(|record| record.is_on_device() && record.flags == 0 && record.start == address)
}

fn rows<T: Into<c_uint>>(address: u64, pitch: usize, value: T, width: usize, height: usize) -> Set {
    Set::flat(SetParameters {
        address,
        element_bytes: size_of::<T>() as c_uint,
        height,
        pitch,
        value: value.into(),
        width,
    })
}

fn layers(to: Pitched, value: c_int, Size3D([width, height, depth]): Size3D) -> Set {
    Set { depth, layer_height: to.height, ..rows(to.address, to.pitch, value as u8, width, height) }
}

macro_rules! of_elements {
    ($($ty:ty: $row:ident $row_async:ident $rows:ident $rows_async:ident;)*) => {
        $(export!(
            fn $row(to: u64, value: $ty, count: usize) -> Status {
                rows(to, 0, value, count, 1).start(NOW)
            }

            fn $row_async(to: u64, value: $ty, count: usize, stream: Handle) -> Status {
                rows(to, 0, value, count, 1).start(When::Later(stream))
            }

            fn $rows(to: u64, pitch: usize, value: $ty, width: usize, height: usize) -> Status {
                rows(to, pitch, value, width, height).start(NOW)
            }

            fn $rows_async(to: u64, pitch: usize, value: $ty, width: usize, height: usize, stream: Handle) -> Status {
                rows(to, pitch, value, width, height).start(When::Later(stream))
            }
        );)*
    };
}

of_elements! {
    u8: hipMemsetD8 hipMemsetD8Async hipMemsetD2D8 hipMemsetD2D8Async;
    u16: hipMemsetD16 hipMemsetD16Async hipMemsetD2D16 hipMemsetD2D16Async;
    u32: hipMemsetD32 hipMemsetD32Async hipMemsetD2D32 hipMemsetD2D32Async;
}

export!(
    #[per_thread]
    fn hipMemset(to: u64, value: c_int, size: usize) -> Status {
        rows(to, 0, value as u8, size, 1).start(NOW)
    }

    #[per_thread]
    fn hipMemsetAsync(to: u64, value: c_int, size: usize, stream: Handle) -> Status {
        rows(to, 0, value as u8, size, 1).start(When::Later(stream))
    }

    #[per_thread]
    fn hipMemset2D(to: u64, pitch: usize, value: c_int, width: usize, height: usize) -> Status {
        rows(to, pitch, value as u8, width, height).start(NOW)
    }

    #[per_thread]
    fn hipMemset2DAsync(to: u64, pitch: usize, value: c_int, width: usize, height: usize, stream: Handle) -> Status {
        rows(to, pitch, value as u8, width, height).start(When::Later(stream))
    }

    #[per_thread]
    fn hipMemset3D(to: Pitched, value: c_int, extent: Size3D) -> Status {
        layers(to, value, extent).start(NOW)
    }

    #[per_thread]
    fn hipMemset3DAsync(to: Pitched, value: c_int, extent: Size3D, stream: Handle) -> Status {
        layers(to, value, extent).start(When::Later(stream))
    }
);
