//! Arrays, and the copies that name them.

use crate::copy::{ANY_DIRECTION, CopyKind, Size3D, start};
use crate::error::{Error, Face, Status, require};
use rukh_device::Extent;
use rukh_ffi::{Constant, In, Out, export, shown_as};
use rukh_memory::MemoryKind;
use rukh_runtime::graph::Restricted;
use rukh_runtime::memory::array::{self, Array};
use rukh_runtime::process::current_device;
use rukh_runtime::queueing::transfer::When;
use rukh_runtime::work::{MemoryCopy, Side};
use rukh_runtime::{Address, Handle, memory};
use std::ffi::{c_int, c_uint};

/// Each `hipArray_Format`, with the kind and the bits of its channels.
const FORMATS: [(c_int, c_int, c_int); 8] =
    [(1, 1, 8), (2, 1, 16), (3, 1, 32), (8, 0, 8), (9, 0, 16), (10, 0, 32), (16, 2, 16), (32, 2, 32)];
const LAYERED: c_uint = 1;

/// `hipChannelFormatDesc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Channels {
    bits: [c_int; 4],
    kind: c_int,
}

/// `HIP_ARRAY3D_DESCRIPTOR`. A height or a depth of 0 leaves that dimension out.
#[derive(Clone, Copy)]
#[repr(C)]
struct Description {
    extent: Extent,
    format: c_int,
    channel_count: c_uint,
    flags: c_uint,
}

/// `HIP_ARRAY_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
struct FlatDescription {
    size: [usize; 2],
    format: c_int,
    channel_count: c_uint,
}

/// `hipArray`. Before version 6 the header shows its fields, so an array's handle is the address of this.
#[repr(C)]
struct Public {
    data: Address,
    channels: Channels,
    kind: c_uint,
    extent: [c_uint; 3],
    format: c_int,
    channel_count: c_uint,
    rest: [c_uint; 3],
}

shown_as!(Channels: |channels| format!("{:?}", channels.bits));

/// What this face keeps with each array.
struct Described {
    public: Public,
    description: Description,
}

fn describe(handle: Handle) -> Result<(Channels, Description), Error> {
    let array = array::find(handle)?;
    let described: &Described = array.description.downcast_ref().ok_or(Error::InvalidHandle)?;
    Ok((described.public.channels, described.description))
}

/// A stretch that may go on from one row into the next.
fn stretch(handle: Handle, position: [usize; 2], size: usize) -> Result<Address, Error> {
    Ok(array::find(handle).map_err(|_| Error::InvalidValue)?.stretch(position, size)?)
}

fn create(handle: &Out<Handle>, description: Description) -> Status {
    let Description { extent: extent @ [width, height, depth], format, channel_count, flags } = description;
    let &(_, kind, bits) = FORMATS.iter().find(|known| known.0 == format).ok_or(Error::InvalidValue)?;
    require(!handle.is_null() && matches!(channel_count, 1 | 2 | 4) && flags < 16)?;
    require(
        width > 0
            && (height > 0 || depth == 0 || flags & LAYERED != 0)
            && extent.iter().all(|&along| along <= c_int::MAX as usize),
    )?;
    let element_bytes = bits as usize / 8 * channel_count as usize;
    let size = [width, height.max(1), depth.max(1)].into_iter().fold(element_bytes, usize::saturating_mul);
    let channels = Channels { bits: [0, 1, 2, 3].map(|channel| if channel < channel_count { bits } else { 0 }), kind };
    Restricted::Allocation.check()?;
    let data = memory::allocate(size as u64, MemoryKind::Device, 0)?;
    let public = Public {
        data,
        channels,
        kind: flags,
        extent: extent.map(|along| along as c_uint),
        format,
        channel_count,
        rest: [0, 0, flags],
    };
    let description = Box::new(Described { public, description });
    let address = Handle((&raw const description.public).addr());
    let extent = [width * element_bytes, height.max(1), depth.max(1)];
    array::add(address, Array { data, element_bytes, extent, device: current_device()?.index, description });
    Ok(handle.set(address)?)
}

fn create_of_channels(handle: &Out<Handle>, channels: In<Channels>, extent: Extent, flags: c_uint) -> Status {
    let Channels { bits, kind } = channels.get()?;
    let count = bits.iter().take_while(|&&size| size == bits[0]).count();
    let format = FORMATS.iter().find(|known| (known.1, known.2) == (kind, bits[0])).ok_or(Error::InvalidValue)?.0;
    require(bits[count..].iter().all(|&size| size == 0))?;
    create(handle, Description { extent, format, channel_count: count as c_uint, flags })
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
    fn hipMallocArray(
        array: Out<Handle>,
        channels: In<Channels>,
        width: usize,
        height: usize,
        flags: c_uint,
    ) -> Status {
        create_of_channels(&array, channels, [width, height, 0], flags)
    }

    fn hipMalloc3DArray(array: Out<Handle>, channels: In<Channels>, extent: Size3D, flags: c_uint) -> Status {
        create_of_channels(&array, channels, extent.0, flags)
    }

    fn hipArrayCreate(array: Out<Handle>, description: In<FlatDescription>) -> Status {
        let FlatDescription { size: [width, height], format, channel_count } = description.get()?;
        create(&array, Description { extent: [width, height, 0], format, channel_count, flags: 0 })
    }

    fn hipArray3DCreate(array: Out<Handle>, description: In<Description>) -> Status {
        create(&array, description.get()?)
    }

    #[alias(hipArrayDestroy)]
    fn hipFreeArray(array: Handle) -> Status {
        require(array != Handle::NULL)?;
        Restricted::Allocation.check()?;
        Ok(memory::free(array::remove(array).ok_or(Error::ContextIsDestroyed)?.data)?)
    }

    /// Every texture that a program declares calls this as it is constructed, whether or not it is used.
    fn hipCreateChannelDesc(x: c_int, y: c_int, z: c_int, w: c_int, kind: c_int) -> Constant<Channels> {
        Constant(Channels { bits: [x, y, z, w], kind })
    }

    fn hipGetChannelDesc(channels: Out<Channels>, array: Handle) -> Status {
        Ok(channels.set(describe(array)?.0)?)
    }

    fn hipArrayGetInfo(channels: Out<Channels>, extent: Out<Extent>, flags: Out<c_uint>, array: Handle) -> Status {
        let (own_channels, description) = describe(array)?;
        channels.offer(own_channels);
        extent.offer(description.extent);
        flags.offer(description.flags);
        Ok(())
    }

    fn hipArrayGetDescriptor(description: Out<FlatDescription>, array: Handle) -> Status {
        let (_, Description { extent: [width, height, _], format, channel_count, .. }) = describe(array)?;
        Ok(description.set(FlatDescription { size: [width, height], format, channel_count })?)
    }

    fn hipArray3DGetDescriptor(description: Out<Description>, array: Handle) -> Status {
        Ok(description.set(describe(array)?.1)?)
    }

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
