//! Copies of one row of bytes.

use super::copy::{ANY_DIRECTION, Copy, NOW, ON_DEVICE, TO_DEVICE, TO_HOST, When};
use super::error::{Error, Status};
use super::{Location, binaries, device_at, platform, require};
use crate::handles::Handle;
use crate::pointers::{In, Out};
use std::ffi::c_int;

fn copy(to: u64, from: u64, size: usize, direction: c_int, when: When) -> Status {
    Copy::linear(to, from, size, direction).start(when)
}

/// Unless it is asynchronous, it comes after what both devices' null streams hold.
pub fn copy_between(devices: [c_int; 2], copy: Copy, when: When) -> Status {
    let (platform, devices) = (platform()?, [device_at(devices[0])?, device_at(devices[1])?]);
    if !when.is_asynchronous() {
        devices.into_iter().try_for_each(|device| platform.synchronize_stream(platform.null_stream(device)))?;
    }
    copy.start(when)
}

/// `barred` is the direction that would have the symbol on the host.
fn within_symbol(symbol: u64, offset: usize, size: usize, direction: c_int, barred: c_int) -> Result<u64, Error> {
    let (address, whole) = binaries::variable(symbol)?;
    require(offset.saturating_add(size) as u64 <= whole)?;
    (direction != 0 && direction != barred).then_some(address + offset as u64).ok_or(Error::InvalidMemcpyDirection)
}

pub fn to_symbol(symbol: u64, from: u64, size: usize, offset: usize, direction: c_int) -> Result<Copy, Error> {
    Ok(Copy::linear(within_symbol(symbol, offset, size, direction, TO_HOST)?, from, size, direction))
}

pub fn from_symbol(to: u64, symbol: u64, size: usize, offset: usize, direction: c_int) -> Result<Copy, Error> {
    Ok(Copy::linear(to, within_symbol(symbol, offset, size, direction, TO_DEVICE)?, size, direction))
}

/// `hipMemcpyAttributes`.
#[derive(Clone, Copy)]
#[repr(C)]
struct CopyAttributes {
    source_order: u32,
    location_hints: [Location; 2],
    flags: u32,
}

export!(
    #[per_thread]
    fn hipMemcpy(to: u64, from: u64, size: usize, direction: c_int) -> Status {
        copy(to, from, size, direction, NOW)
    }

    #[by_version]
    fn hipMemcpyWithStream(to: u64, from: u64, size: usize, direction: c_int, stream: Handle) -> Status {
        copy(to, from, size, direction, When::NowIn(stream))
    }

    #[per_thread]
    fn hipMemcpyAsync(to: u64, from: u64, size: usize, direction: c_int, stream: Handle) -> Status {
        copy(to, from, size, direction, When::Later(stream))
    }

    #[alias(hipMemcpyDtoH)]
    #[alias(hipMemcpyDtoD)]
    fn hipMemcpyHtoD(to: u64, from: u64, size: usize) -> Status {
        copy(to, from, size, ANY_DIRECTION, NOW)
    }

    #[alias(hipMemcpyDtoHAsync)]
    #[alias(hipMemcpyDtoDAsync)]
    fn hipMemcpyHtoDAsync(to: u64, from: u64, size: usize, stream: Handle) -> Status {
        copy(to, from, size, ANY_DIRECTION, When::Later(stream))
    }

    fn hipMemcpyPeer(to: u64, to_device: c_int, from: u64, from_device: c_int, size: usize) -> Status {
        copy_between([to_device, from_device], Copy::linear(to, from, size, ON_DEVICE), NOW)
    }

    fn hipMemcpyPeerAsync(
        to: u64,
        to_device: c_int,
        from: u64,
        from_device: c_int,
        size: usize,
        stream: Handle,
    ) -> Status {
        copy_between([to_device, from_device], Copy::linear(to, from, size, ON_DEVICE), When::Later(stream))
    }

    #[per_thread]
    fn hipMemcpyToSymbol(symbol: u64, from: u64, size: usize, offset: usize, direction: c_int) -> Status {
        to_symbol(symbol, from, size, offset, direction)?.start(NOW)
    }

    #[per_thread]
    fn hipMemcpyToSymbolAsync(
        symbol: u64,
        from: u64,
        size: usize,
        offset: usize,
        direction: c_int,
        stream: Handle,
    ) -> Status {
        to_symbol(symbol, from, size, offset, direction)?.start(When::Later(stream))
    }

    #[per_thread]
    fn hipMemcpyFromSymbol(to: u64, symbol: u64, size: usize, offset: usize, direction: c_int) -> Status {
        from_symbol(to, symbol, size, offset, direction)?.start(NOW)
    }

    #[per_thread]
    fn hipMemcpyFromSymbolAsync(
        to: u64,
        symbol: u64,
        size: usize,
        offset: usize,
        direction: c_int,
        stream: Handle,
    ) -> Status {
        from_symbol(to, symbol, size, offset, direction)?.start(When::Later(stream))
    }

    /// Each entry of `attributes` holds for the copies from its entry of `attribute_starts` on.
    fn hipMemcpyBatchAsync(
        to: In<u64>,
        from: In<u64>,
        sizes: In<usize>,
        count: usize,
        attributes: In<CopyAttributes>,
        attribute_starts: In<usize>,
        attribute_count: usize,
        failed: Out<usize>,
        stream: Handle,
    ) -> Status {
        require(count > 0)?;
        let to = to.to_vec(count)?;
        let from = from.to_vec(count)?;
        let sizes = sizes.to_vec(count)?;
        let attributes = attributes.to_vec(attribute_count)?;
        let attribute_starts = attribute_starts.to_vec(attribute_count)?;
        let copies = (0..count).map(|at| {
            let entry = attribute_starts.partition_point(|&start| start <= at).checked_sub(1);
            let source_order = entry.map_or(0, |entry| attributes[entry].source_order);
            Ok((Copy::linear(to[at], from[at], sizes[at], ANY_DIRECTION), source_order))
        });
        super::copy_3d::batch(copies, &failed, stream)
    }
);
