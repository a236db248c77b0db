//! Copies and sets. Where memory is comes from its address, so a copy's direction is only checked to be one.

use super::error::{Error, Status};
use super::memory::resolve;
use super::{binaries, device_at, platform, require, stream};
use crate::handles::Handle;
use rukh_device::{Rectangle, Stream, Transfer, Work};
use std::ffi::c_int;
use std::sync::Arc;

/// Up to this size, an asynchronous copy takes the program's bytes at once, and need not wait for its stream.
const MOST_STAGED_BYTES: usize = 1 << 20;
const ANY_DIRECTION: c_int = 4;

/// The stream of a call, and whether the call returns before its work is done.
#[derive(Clone, Copy)]
enum When {
    Now(Handle),
    Later(Handle),
}

const NOW: When = When::Now(Handle::NULL);

impl When {
    fn split(self) -> Result<(Arc<Stream>, bool), Error> {
        let (When::Now(stream) | When::Later(stream)) = self;
        Ok((stream::find(stream)?, matches!(self, When::Later(_))))
    }
}

/// A first row and its pitch.
type Rows = (u64, usize);

fn rectangle((address, pitch): Rows, width: usize, height: usize) -> Result<Rectangle, Error> {
    let extent = Rectangle::extent(pitch, width, height).ok_or(Error::InvalidValue)?;
    if pitch < width {
        Err(Error::InvalidPitchValue)
    } else {
        Ok(Rectangle { bytes: resolve(address, extent)?, pitch })
    }
}

fn run(transfer: Transfer, stream: &Arc<Stream>, is_deferred: bool) -> Status {
    let platform = platform()?;
    if !is_deferred && !transfer.is_large() {
        platform.wait_for_turn(stream)?;
        transfer.run();
        return Ok(());
    }
    let done = platform.submit(stream, Work::transfer(transfer))?;
    Ok(if is_deferred { Ok(()) } else { platform.wait(&done) }?)
}

fn copy_rows(to: Rows, from: Rows, width: usize, height: usize, direction: c_int, when: When) -> Status {
    let (stream, is_async) = when.split()?;
    if width == 0 || height == 0 {
        return Ok(());
    }
    let (to, mut from) = (rectangle(to, width, height)?, rectangle(from, width, height)?);
    (0..=ANY_DIRECTION).contains(&direction).then_some(()).ok_or(Error::InvalidMemcpyDirection)?;
    // The program may use or free its own memory as soon as the call returns.
    let is_own = |side: &Rectangle| side.bytes.allocation().is_none();
    let is_deferred =
        is_async && !is_own(&to) && (!is_own(&from) || from.pitch.saturating_mul(height) <= MOST_STAGED_BYTES);
    if is_deferred && is_own(&from) {
        from.bytes = from.bytes.snapshot();
    }
    run(Transfer::copy(to, from, width, height), &stream, is_deferred)
}

fn copy(to: u64, from: u64, size: usize, direction: c_int, when: When) -> Status {
    copy_rows((to, size), (from, size), size, 1, direction, when)
}

/// It comes after what both devices' null streams hold.
fn copy_between(to: u64, to_device: c_int, from: u64, from_device: c_int, size: usize, when: When) -> Status {
    let (platform, devices) = (platform()?, [device_at(to_device)?, device_at(from_device)?]);
    if matches!(when, When::Now(_)) {
        devices.into_iter().try_for_each(|device| platform.synchronize_stream(platform.null_stream(device)))?;
    }
    copy(to, from, size, ANY_DIRECTION, when)
}

fn within_symbol(symbol: u64, offset: usize, size: usize) -> Result<u64, Error> {
    let (address, whole) = binaries::variable(symbol)?;
    require(offset.saturating_add(size) as u64 <= whole).map(|()| address + offset as u64)
}

fn set_rows(to: Rows, pattern: [u8; 4], width: usize, height: usize, when: When) -> Status {
    let (stream, is_async) = when.split()?;
    if width == 0 || height == 0 {
        return Ok(());
    }
    let to = rectangle(to, width, height).map_err(|_| Error::InvalidValue)?;
    // The host cannot tell when device memory is set, so it never has to wait for that.
    let is_deferred = to.bytes.allocation().ok_or(Error::InvalidValue)?.record.is_on_device() || is_async;
    run(Transfer::fill(to, pattern, width, height), &stream, is_deferred)
}

fn set<const N: usize>(to: u64, element: [u8; N], count: usize, when: When) -> Status {
    let size = count.checked_mul(N).ok_or(Error::InvalidValue)?;
    set_rows((to, size), std::array::from_fn(|at| element[at % N]), size, 1, when)
}

export!(
    fn hipMemcpy(to: u64, from: u64, size: usize, direction: c_int) -> Status {
        copy(to, from, size, direction, NOW)
    }

    fn hipMemcpyWithStream(to: u64, from: u64, size: usize, direction: c_int, stream: Handle) -> Status {
        copy(to, from, size, direction, When::Now(stream))
    }

    fn hipMemcpyAsync(to: u64, from: u64, size: usize, direction: c_int, stream: Handle) -> Status {
        copy(to, from, size, direction, When::Later(stream))
    }

    fn hipMemcpyHtoD(to: u64, from: u64, size: usize) -> Status {
        copy(to, from, size, ANY_DIRECTION, NOW)
    }

    fn hipMemcpyHtoDAsync(to: u64, from: u64, size: usize, stream: Handle) -> Status {
        copy(to, from, size, ANY_DIRECTION, When::Later(stream))
    }

    fn hipMemcpyDtoH(to: u64, from: u64, size: usize) -> Status {
        copy(to, from, size, ANY_DIRECTION, NOW)
    }

    fn hipMemcpyDtoHAsync(to: u64, from: u64, size: usize, stream: Handle) -> Status {
        copy(to, from, size, ANY_DIRECTION, When::Later(stream))
    }

    fn hipMemcpyDtoD(to: u64, from: u64, size: usize) -> Status {
        copy(to, from, size, ANY_DIRECTION, NOW)
    }

    fn hipMemcpyDtoDAsync(to: u64, from: u64, size: usize, stream: Handle) -> Status {
        copy(to, from, size, ANY_DIRECTION, When::Later(stream))
    }

    fn hipMemcpyPeer(to: u64, to_device: c_int, from: u64, from_device: c_int, size: usize) -> Status {
        copy_between(to, to_device, from, from_device, size, NOW)
    }

    fn hipMemcpyPeerAsync(
        to: u64,
        to_device: c_int,
        from: u64,
        from_device: c_int,
        size: usize,
        stream: Handle,
    ) -> Status {
        copy_between(to, to_device, from, from_device, size, When::Later(stream))
    }

    fn hipMemcpy2D(
        to: u64,
        to_pitch: usize,
        from: u64,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: c_int,
    ) -> Status {
        copy_rows((to, to_pitch), (from, from_pitch), width, height, direction, NOW)
    }

    fn hipMemcpy2DAsync(
        to: u64,
        to_pitch: usize,
        from: u64,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: c_int,
        stream: Handle,
    ) -> Status {
        copy_rows((to, to_pitch), (from, from_pitch), width, height, direction, When::Later(stream))
    }

    fn hipMemcpyToSymbol(symbol: u64, from: u64, size: usize, offset: usize, direction: c_int) -> Status {
        copy(within_symbol(symbol, offset, size)?, from, size, direction, NOW)
    }

    fn hipMemcpyToSymbolAsync(
        symbol: u64,
        from: u64,
        size: usize,
        offset: usize,
        direction: c_int,
        stream: Handle,
    ) -> Status {
        copy(within_symbol(symbol, offset, size)?, from, size, direction, When::Later(stream))
    }

    fn hipMemcpyFromSymbol(to: u64, symbol: u64, size: usize, offset: usize, direction: c_int) -> Status {
        copy(to, within_symbol(symbol, offset, size)?, size, direction, NOW)
    }

    fn hipMemcpyFromSymbolAsync(
        to: u64,
        symbol: u64,
        size: usize,
        offset: usize,
        direction: c_int,
        stream: Handle,
    ) -> Status {
        copy(to, within_symbol(symbol, offset, size)?, size, direction, When::Later(stream))
    }

    fn hipMemset(to: u64, value: c_int, size: usize) -> Status {
        set(to, [value as u8], size, NOW)
    }

    fn hipMemsetAsync(to: u64, value: c_int, size: usize, stream: Handle) -> Status {
        set(to, [value as u8], size, When::Later(stream))
    }

    fn hipMemsetD8(to: u64, value: u8, count: usize) -> Status {
        set(to, value.to_le_bytes(), count, NOW)
    }

    fn hipMemsetD8Async(to: u64, value: u8, count: usize, stream: Handle) -> Status {
        set(to, value.to_le_bytes(), count, When::Later(stream))
    }

    fn hipMemsetD16(to: u64, value: u16, count: usize) -> Status {
        set(to, value.to_le_bytes(), count, NOW)
    }

    fn hipMemsetD16Async(to: u64, value: u16, count: usize, stream: Handle) -> Status {
        set(to, value.to_le_bytes(), count, When::Later(stream))
    }

    fn hipMemsetD32(to: u64, value: u32, count: usize) -> Status {
        set(to, value.to_le_bytes(), count, NOW)
    }

    fn hipMemsetD32Async(to: u64, value: u32, count: usize, stream: Handle) -> Status {
        set(to, value.to_le_bytes(), count, When::Later(stream))
    }

    fn hipMemset2D(to: u64, pitch: usize, value: c_int, width: usize, height: usize) -> Status {
        set_rows((to, pitch), [value as u8; 4], width, height, NOW)
    }

    fn hipMemset2DAsync(to: u64, pitch: usize, value: c_int, width: usize, height: usize, stream: Handle) -> Status {
        set_rows((to, pitch), [value as u8; 4], width, height, When::Later(stream))
    }
);
