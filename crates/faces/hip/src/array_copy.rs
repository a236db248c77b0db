//! The copies that name an array.

use crate::copy::{ANY_DIRECTION, CopyKind, start};
use crate::error::{Error, Face, Status};
use rukh_ffi::export;
use rukh_runtime::memory::array;
use rukh_runtime::queueing::transfer::When;
use rukh_runtime::work::{MemoryCopy, Side};
use rukh_runtime::{Address, Handle};

/// A stretch that may go on from one row into the next.
fn stretch(handle: Handle, position: [usize; 2], size: usize) -> Result<Address, Error> {
    Ok(array::find(handle).map_err(|_| Error::InvalidValue)?.stretch(position, size)?)
}

/// From rows with a pitch to a position in an array.
fn copy_in(
    (array, [x, y]): (Handle, [usize; 2]),
    (from, pitch): (Address, usize),
    [width, height]: [usize; 2],
    kind: CopyKind,
    when: When,
) -> Status {
    let extent = [width, height, 1];
    let to = Side::within_array(array, [x, y, 0], extent)?;
    start(MemoryCopy { to, from: Side::rows(from, pitch, width)?, extent, direction: kind.get() }, when)
}

/// From a position in an array to rows with a pitch.
fn copy_out(
    (to, pitch): (Address, usize),
    (array, [x, y]): (Handle, [usize; 2]),
    [width, height]: [usize; 2],
    kind: CopyKind,
    when: When,
) -> Status {
    let extent = [width, height, 1];
    let from = Side::within_array(array, [x, y, 0], extent)?;
    start(MemoryCopy { from, to: Side::rows(to, pitch, width)?, extent, direction: kind.get() }, when)
}

export!(
    #[per_thread]
    fn hipMemcpy2DToArray(
        to: Handle,
        x: usize,
        y: usize,
        from: Address,
        pitch: usize,
        width: usize,
        height: usize,
        direction: CopyKind,
    ) -> Status {
        copy_in((to, [x, y]), (from, pitch), [width, height], direction, When::Now)
    }

    #[per_thread]
    fn hipMemcpy2DToArrayAsync(
        to: Handle,
        x: usize,
        y: usize,
        from: Address,
        pitch: usize,
        width: usize,
        height: usize,
        direction: CopyKind,
        stream: Handle,
    ) -> Status {
        copy_in((to, [x, y]), (from, pitch), [width, height], direction, When::Later(stream))
    }

    #[per_thread]
    fn hipMemcpy2DFromArray(
        to: Address,
        pitch: usize,
        from: Handle,
        x: usize,
        y: usize,
        width: usize,
        height: usize,
        direction: CopyKind,
    ) -> Status {
        copy_out((to, pitch), (from, [x, y]), [width, height], direction, When::Now)
    }

    #[per_thread]
    fn hipMemcpy2DFromArrayAsync(
        to: Address,
        pitch: usize,
        from: Handle,
        x: usize,
        y: usize,
        width: usize,
        height: usize,
        direction: CopyKind,
        stream: Handle,
    ) -> Status {
        copy_out((to, pitch), (from, [x, y]), [width, height], direction, When::Later(stream))
    }

    fn hipMemcpy2DArrayToArray(
        to: Handle,
        to_x: usize,
        to_y: usize,
        from: Handle,
        x: usize,
        y: usize,
        width: usize,
        height: usize,
        direction: CopyKind,
    ) -> Status {
        let extent = [width, height, 1];
        let to = Side::within_array(to, [to_x, to_y, 0], extent)?;
        let from = Side::within_array(from, [x, y, 0], extent)?;
        start(MemoryCopy { to, from, extent, direction: direction.get() }, When::Now)
    }

    fn hipMemcpyToArray(to: Handle, x: usize, y: usize, from: Address, size: usize, direction: CopyKind) -> Status {
        start(MemoryCopy::linear(stretch(to, [x, y], size)?, from, size, direction.get()), When::Now)
    }

    #[per_thread]
    fn hipMemcpyFromArray(to: Address, from: Handle, x: usize, y: usize, size: usize, direction: CopyKind) -> Status {
        start(MemoryCopy::linear(to, stretch(from, [x, y], size)?, size, direction.get()), When::Now)
    }

    #[alias(hipMemcpyDtoA)]
    fn hipMemcpyHtoA(to: Handle, offset: usize, from: Address, size: usize) -> Status {
        start(MemoryCopy::linear(stretch(to, [offset, 0], size)?, from, size, ANY_DIRECTION), When::Now)
    }

    #[alias(hipMemcpyAtoD)]
    fn hipMemcpyAtoH(to: Address, from: Handle, offset: usize, size: usize) -> Status {
        start(MemoryCopy::linear(to, stretch(from, [offset, 0], size)?, size, ANY_DIRECTION), When::Now)
    }

    fn hipMemcpyHtoAAsync(to: Handle, offset: usize, from: Address, size: usize, stream: Handle) -> Status {
        start(MemoryCopy::linear(stretch(to, [offset, 0], size)?, from, size, ANY_DIRECTION), When::Later(stream))
    }

    fn hipMemcpyAtoHAsync(to: Address, from: Handle, offset: usize, size: usize, stream: Handle) -> Status {
        start(MemoryCopy::linear(to, stretch(from, [offset, 0], size)?, size, ANY_DIRECTION), When::Later(stream))
    }

    fn hipMemcpyAtoA(to: Handle, to_offset: usize, from: Handle, offset: usize, size: usize) -> Status {
        start(
            MemoryCopy::linear(
                stretch(to, [to_offset, 0], size)?,
                stretch(from, [offset, 0], size)?,
                size,
                ANY_DIRECTION,
            ),
            When::Now,
        )
    }
);
