//! Filling memory with a value.

use crate::copy::{PitchedPointer, Size3D};
use crate::error::{Face, Status};
use rukh_ffi::export;
use rukh_runtime::queueing::transfer::{self, When};
use rukh_runtime::work::Fill;
use rukh_runtime::{Address, Handle};
use std::ffi::{c_int, c_uint};

/// `hipMemsetParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FillParameters {
    pub address: Address,
    pub element_bytes: c_uint,
    pub height: usize,
    pub pitch: usize,
    pub value: c_uint,
    /// In elements.
    pub width: usize,
}

impl FillParameters {
    pub fn fill(self) -> Fill {
        let Self { address, element_bytes, height, pitch, value, width } = self;
        Fill { address, pitch, layer_height: 0, extent: [width, height, 1], element_bytes, value }
    }

    pub fn of(fill: Fill) -> Self {
        let Fill { address, pitch, extent: [width, height, _], element_bytes, value, .. } = fill;
        Self { address, element_bytes, height, pitch, value, width }
    }
}

fn start(fill: Fill, when: When) -> Status {
    Ok(transfer::fill(fill, when)?)
}

fn rows<T: Into<c_uint>>(address: Address, pitch: usize, value: T, width: usize, height: usize) -> Fill {
    let element_bytes = size_of::<T>() as c_uint;
    FillParameters { address, element_bytes, height, pitch, value: value.into(), width }.fill()
}

fn layers(to: PitchedPointer, value: c_int, Size3D(extent): Size3D) -> Fill {
    Fill { extent, layer_height: to.height, ..rows(to.address, to.pitch, value as u8, 0, 0) }
}

macro_rules! of_elements {
    ($($ty:ty: $row:ident $row_async:ident $rows:ident $rows_async:ident;)*) => {
        $(export!(
            fn $row(to: Address, value: $ty, count: usize) -> Status {
                start(rows(to, 0, value, count, 1), When::Now)
            }

            fn $row_async(to: Address, value: $ty, count: usize, stream: Handle) -> Status {
                start(rows(to, 0, value, count, 1), When::Later(stream))
            }

            fn $rows(to: Address, pitch: usize, value: $ty, width: usize, height: usize) -> Status {
                start(rows(to, pitch, value, width, height), When::Now)
            }

            fn $rows_async(
                to: Address,
                pitch: usize,
                value: $ty,
                width: usize,
                height: usize,
                stream: Handle
            ) -> Status {
                start(rows(to, pitch, value, width, height), When::Later(stream))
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
    fn hipMemset(to: Address, value: c_int, size: usize) -> Status {
        start(rows(to, 0, value as u8, size, 1), When::Now)
    }

    #[per_thread]
    fn hipMemsetAsync(to: Address, value: c_int, size: usize, stream: Handle) -> Status {
        start(rows(to, 0, value as u8, size, 1), When::Later(stream))
    }

    #[per_thread]
    fn hipMemset2D(to: Address, pitch: usize, value: c_int, width: usize, height: usize) -> Status {
        start(rows(to, pitch, value as u8, width, height), When::Now)
    }

    #[per_thread]
    fn hipMemset2DAsync(
        to: Address,
        pitch: usize,
        value: c_int,
        width: usize,
        height: usize,
        stream: Handle,
    ) -> Status {
        start(rows(to, pitch, value as u8, width, height), When::Later(stream))
    }

    #[per_thread]
    fn hipMemset3D(to: PitchedPointer, value: c_int, extent: Size3D) -> Status {
        start(layers(to, value, extent), When::Now)
    }

    #[per_thread]
    fn hipMemset3DAsync(to: PitchedPointer, value: c_int, extent: Size3D, stream: Handle) -> Status {
        start(layers(to, value, extent), When::Later(stream))
    }
);
