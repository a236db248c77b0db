//! Copies of one row of bytes.

use crate::access::{Location, device_at};
use crate::copy::{ANY_DIRECTION, CopyKind, start};
use crate::error::{Error, Face, Status, require, require_or};
use rukh_ffi::{In, Out, export};
use rukh_runtime::code::binary;
use rukh_runtime::queueing::transfer::{self, When};
use rukh_runtime::work::{Direction, MemoryCopy};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

fn copy(to: Address, from: Address, size: usize, direction: Option<Direction>, when: When) -> Status {
    start(MemoryCopy::linear(to, from, size, direction), when)
}

pub fn copy_between(devices: [c_int; 2], copy: MemoryCopy, when: When) -> Status {
    Ok(transfer::copy_between([device_at(devices[0])?, device_at(devices[1])?], copy, when)?)
}

/// `barred` is the direction that would have the symbol on the host.
fn within_symbol(
    symbol: Address,
    offset: usize,
    size: usize,
    kind: CopyKind,
    barred: Direction,
) -> Result<Address, Error> {
    let variable = binary::variable(symbol)?;
    require(offset.saturating_add(size) as u64 <= variable.size)?;
    require_or(![Some(Direction::WithinHost), Some(barred)].contains(&kind.get()), Error::InvalidMemcpyDirection)?;
    Ok(variable.address.plus(offset))
}

pub fn to_symbol(
    symbol: Address,
    from: Address,
    size: usize,
    offset: usize,
    kind: CopyKind,
) -> Result<MemoryCopy, Error> {
    let to = within_symbol(symbol, offset, size, kind, Direction::ToHost)?;
    Ok(MemoryCopy::linear(to, from, size, kind.get()))
}

pub fn from_symbol(
    to: Address,
    symbol: Address,
    size: usize,
    offset: usize,
    kind: CopyKind,
) -> Result<MemoryCopy, Error> {
    let from = within_symbol(symbol, offset, size, kind, Direction::ToDevice)?;
    Ok(MemoryCopy::linear(to, from, size, kind.get()))
}

/// Starts the copies in turn. Each comes with its `hipMemcpySrcAccessOrder`. `failed` gets the place of a bad one.
pub fn batch(
    copies: impl Iterator<Item = Result<(MemoryCopy, u32), Error>>,
    failed: &Out<usize>,
    stream: Handle,
) -> Status {
    /// The stream's order suits the other values.
    const DURING_THE_CALL: u32 = 2;
    let start_one = |(copy, source_order)| {
        start(copy, if source_order == DURING_THE_CALL { When::LaterFromSnapshot(stream) } else { When::Later(stream) })
    };
    failed.offer(usize::MAX);
    copies.enumerate().try_for_each(|(at, copy)| copy.and_then(start_one).inspect_err(|_| failed.offer(at)))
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
    fn hipMemcpy(to: Address, from: Address, size: usize, direction: CopyKind) -> Status {
        copy(to, from, size, direction.get(), When::Now)
    }

    #[by_version]
    fn hipMemcpyWithStream(to: Address, from: Address, size: usize, direction: CopyKind, stream: Handle) -> Status {
        copy(to, from, size, direction.get(), When::NowIn(stream))
    }

    #[per_thread]
    fn hipMemcpyAsync(to: Address, from: Address, size: usize, direction: CopyKind, stream: Handle) -> Status {
        copy(to, from, size, direction.get(), When::Later(stream))
    }

    #[alias(hipMemcpyDtoH)]
    #[alias(hipMemcpyDtoD)]
    fn hipMemcpyHtoD(to: Address, from: Address, size: usize) -> Status {
        copy(to, from, size, ANY_DIRECTION, When::Now)
    }

    #[alias(hipMemcpyDtoHAsync)]
    #[alias(hipMemcpyDtoDAsync)]
    fn hipMemcpyHtoDAsync(to: Address, from: Address, size: usize, stream: Handle) -> Status {
        copy(to, from, size, ANY_DIRECTION, When::Later(stream))
    }

    fn hipMemcpyPeer(to: Address, to_device: c_int, from: Address, from_device: c_int, size: usize) -> Status {
        copy_between([to_device, from_device], MemoryCopy::linear(to, from, size, Some(Direction::OnDevice)), When::Now)
    }

    fn hipMemcpyPeerAsync(
        to: Address,
        to_device: c_int,
        from: Address,
        from_device: c_int,
        size: usize,
        stream: Handle,
    ) -> Status {
        copy_between(
            [to_device, from_device],
            MemoryCopy::linear(to, from, size, Some(Direction::OnDevice)),
            When::Later(stream),
        )
    }

    #[per_thread]
    fn hipMemcpyToSymbol(symbol: Address, from: Address, size: usize, offset: usize, direction: CopyKind) -> Status {
        start(to_symbol(symbol, from, size, offset, direction)?, When::Now)
    }

    #[per_thread]
    fn hipMemcpyToSymbolAsync(
        symbol: Address,
        from: Address,
        size: usize,
        offset: usize,
        direction: CopyKind,
        stream: Handle,
    ) -> Status {
        start(to_symbol(symbol, from, size, offset, direction)?, When::Later(stream))
    }

    #[per_thread]
    fn hipMemcpyFromSymbol(to: Address, symbol: Address, size: usize, offset: usize, direction: CopyKind) -> Status {
        start(from_symbol(to, symbol, size, offset, direction)?, When::Now)
    }

    #[per_thread]
    fn hipMemcpyFromSymbolAsync(
        to: Address,
        symbol: Address,
        size: usize,
        offset: usize,
        direction: CopyKind,
        stream: Handle,
    ) -> Status {
        start(from_symbol(to, symbol, size, offset, direction)?, When::Later(stream))
    }

    /// Each entry of `attributes` holds for the copies from its entry of `attribute_starts` on.
    fn hipMemcpyBatchAsync(
        to: In<Address>,
        from: In<Address>,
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
            Ok((MemoryCopy::linear(to[at], from[at], sizes[at], ANY_DIRECTION), source_order))
        });
        batch(copies, &failed, stream)
    }
);
