//! Arrays. They are plain device memory that copies can name; no kernel can read one, since there are no textures.

use super::copy::{ANY_DIRECTION, Copy, NOW, Pitched, Side, When};
use super::copy_3d::rows;
use super::error::{Error, Status};
use super::set::Size3D;
use super::{current_device, memory, require};
use crate::handles::Handle;
use crate::pointers::{In, Out};
use parking_lot::RwLock;
use rukh_device::{Device, Extent};
use rukh_memory::Kind;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::sync::Arc;

/// Each `hipArray_Format`, with the kind and the bits of its channels.
const FORMATS: [(c_int, c_int, c_int); 8] =
    [(1, 1, 8), (2, 1, 16), (3, 1, 32), (8, 0, 8), (9, 0, 16), (10, 0, 32), (16, 2, 16), (32, 2, 32)];
const LAYERED: c_uint = 1;

/// `hipChannelFormatDesc`.
#[derive(Clone, Copy)]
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
    data: u64,
    channels: Channels,
    kind: c_uint,
    extent: [c_uint; 3],
    format: c_int,
    channel_count: c_uint,
    rest: [c_uint; 3],
}

pub struct Array {
    public: Public,
    description: Description,
    pub element_bytes: usize,
    device: usize,
}

static ARRAYS: RwLock<BTreeMap<u64, Arc<Array>>> = RwLock::new(BTreeMap::new());

impl Array {
    /// Its width counts bytes.
    fn extent(&self) -> Extent {
        let [width, height, depth] = self.description.extent;
        [width * self.element_bytes, height.max(1), depth.max(1)]
    }
}

pub fn find(handle: u64) -> Result<Arc<Array>, Error> {
    ARRAYS.read().get(&handle).cloned().ok_or(Error::InvalidHandle)
}

pub fn forget_all(device: &Device) {
    ARRAYS.write().retain(|_, array| array.device != device.index);
}

/// A part of an array as plain memory. The position and the extent count bytes.
pub fn side(handle: u64, position: [usize; 3], extent: Extent) -> Result<Side, Error> {
    let array = find(handle)?;
    let whole @ [pitch, height, _] = array.extent();
    require((0..3).all(|axis| position[axis].saturating_add(extent[axis]) <= whole[axis]))?;
    Ok(Side { array: 0, position, pointer: Pitched { address: array.public.data, pitch, width: pitch, height } })
}

/// A stretch that may go on from one row into the next.
fn stretch(handle: u64, [x, y]: [usize; 2], size: usize) -> Result<u64, Error> {
    let array = find(handle).map_err(|_| Error::InvalidValue)?;
    let [pitch, height, depth] = array.extent();
    let offset = y.saturating_mul(pitch).saturating_add(x);
    require(offset.saturating_add(size) <= pitch * height * depth).map(|()| array.public.data + offset as u64)
}

fn create(handle: &Out<u64>, description: Description) -> Status {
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
    let (data, device) = (memory::allocate(size as u64, Kind::Device, 0)?, current_device()?.index);
    let public = Public {
        data,
        channels,
        kind: flags,
        extent: extent.map(|along| along as c_uint),
        format,
        channel_count,
        rest: [0, 0, flags],
    };
    let array = Arc::new(Array { public, description, element_bytes, device });
    let address = &raw const array.public as u64;
    ARRAYS.write().insert(address, array);
    Ok(handle.set(address)?)
}

fn create_of_channels(handle: &Out<u64>, channels: In<Channels>, extent: Extent, flags: c_uint) -> Status {
    let Channels { bits, kind } = channels.at(0)?;
    let count = bits.iter().take_while(|&&size| size == bits[0]).count();
    let format = FORMATS.iter().find(|known| (known.1, known.2) == (kind, bits[0])).ok_or(Error::InvalidValue)?.0;
    require(bits[count..].iter().all(|&size| size == 0))?;
    create(handle, Description { extent, format, channel_count: count as c_uint, flags })
}

fn copy_in(
    to: (u64, [usize; 2]),
    from: (u64, usize),
    [width, height]: [usize; 2],
    direction: c_int,
    when: When,
) -> Status {
    let ((array, [x, y]), extent) = (to, [width, height, 1]);
    Copy { to: side(array, [x, y, 0], extent)?, from: rows(from.0, from.1, width)?, extent, direction }.start(when)
}

fn copy_out(
    to: (u64, usize),
    from: (u64, [usize; 2]),
    [width, height]: [usize; 2],
    direction: c_int,
    when: When,
) -> Status {
    let ((array, [x, y]), extent) = (from, [width, height, 1]);
    Copy { from: side(array, [x, y, 0], extent)?, to: rows(to.0, to.1, width)?, extent, direction }.start(when)
}

/// Every texture that a program declares calls this as it is constructed, whether or not it is used.
#[unsafe(export_name = "rukh_hip_hipCreateChannelDesc")]
extern "C" fn hipCreateChannelDesc(x: c_int, y: c_int, z: c_int, w: c_int, kind: c_int) -> Channels {
    Channels { bits: [x, y, z, w], kind }
}

export!(
    fn hipMallocArray(array: Out<u64>, channels: In<Channels>, width: usize, height: usize, flags: c_uint) -> Status {
        create_of_channels(&array, channels, [width, height, 0], flags)
    }

    fn hipMalloc3DArray(array: Out<u64>, channels: In<Channels>, extent: Size3D, flags: c_uint) -> Status {
        create_of_channels(&array, channels, extent.0, flags)
    }

    fn hipArrayCreate(array: Out<u64>, description: In<FlatDescription>) -> Status {
        let FlatDescription { size: [width, height], format, channel_count } = description.at(0)?;
        create(&array, Description { extent: [width, height, 0], format, channel_count, flags: 0 })
    }

    fn hipArray3DCreate(array: Out<u64>, description: In<Description>) -> Status {
        create(&array, description.at(0)?)
    }

    #[alias(hipArrayDestroy)]
    fn hipFreeArray(array: u64) -> Status {
        require(array != 0)?;
        super::graph::Restricted::Allocation.check()?;
        let array = ARRAYS.write().remove(&array).ok_or(Error::ContextIsDestroyed)?;
        memory::free(array.public.data)
    }

    fn hipGetChannelDesc(channels: Out<Channels>, array: u64) -> Status {
        Ok(channels.set(find(array)?.public.channels)?)
    }

    fn hipArrayGetInfo(channels: Out<Channels>, extent: Out<Extent>, flags: Out<c_uint>, array: u64) -> Status {
        let array = find(array)?;
        channels.offer(array.public.channels);
        extent.offer(array.description.extent);
        flags.offer(array.description.flags);
        Ok(())
    }

    fn hipArrayGetDescriptor(description: Out<FlatDescription>, array: u64) -> Status {
        let Description { extent: [width, height, _], format, channel_count, .. } = find(array)?.description;
        Ok(description.set(FlatDescription { size: [width, height], format, channel_count })?)
    }

    fn hipArray3DGetDescriptor(description: Out<Description>, array: u64) -> Status {
        Ok(description.set(find(array)?.description)?)
    }

    #[per_thread]
    fn hipMemcpy2DToArray(
        to: u64,
        x: usize,
        y: usize,
        from: u64,
        pitch: usize,
        width: usize,
        height: usize,
        direction: c_int,
    ) -> Status {
        copy_in((to, [x, y]), (from, pitch), [width, height], direction, NOW)
    }

    #[per_thread]
    fn hipMemcpy2DToArrayAsync(
        to: u64,
        x: usize,
        y: usize,
        from: u64,
        pitch: usize,
        width: usize,
        height: usize,
        direction: c_int,
        stream: Handle,
    ) -> Status {
        copy_in((to, [x, y]), (from, pitch), [width, height], direction, When::Later(stream))
    }

    #[per_thread]
    fn hipMemcpy2DFromArray(
        to: u64,
        pitch: usize,
        from: u64,
        x: usize,
        y: usize,
        width: usize,
        height: usize,
        direction: c_int,
    ) -> Status {
        copy_out((to, pitch), (from, [x, y]), [width, height], direction, NOW)
    }

    #[per_thread]
    fn hipMemcpy2DFromArrayAsync(
        to: u64,
        pitch: usize,
        from: u64,
        x: usize,
        y: usize,
        width: usize,
        height: usize,
        direction: c_int,
        stream: Handle,
    ) -> Status {
        copy_out((to, pitch), (from, [x, y]), [width, height], direction, When::Later(stream))
    }

    fn hipMemcpy2DArrayToArray(
        to: u64,
        to_x: usize,
        to_y: usize,
        from: u64,
        x: usize,
        y: usize,
        width: usize,
        height: usize,
        direction: c_int,
    ) -> Status {
        let extent = [width, height, 1];
        Copy { to: side(to, [to_x, to_y, 0], extent)?, from: side(from, [x, y, 0], extent)?, extent, direction }
            .start(NOW)
    }

    fn hipMemcpyToArray(to: u64, x: usize, y: usize, from: u64, size: usize, direction: c_int) -> Status {
        Copy::linear(stretch(to, [x, y], size)?, from, size, direction).start(NOW)
    }

    #[per_thread]
    fn hipMemcpyFromArray(to: u64, from: u64, x: usize, y: usize, size: usize, direction: c_int) -> Status {
        Copy::linear(to, stretch(from, [x, y], size)?, size, direction).start(NOW)
    }

    #[alias(hipMemcpyDtoA)]
    fn hipMemcpyHtoA(to: u64, offset: usize, from: u64, size: usize) -> Status {
        Copy::linear(stretch(to, [offset, 0], size)?, from, size, ANY_DIRECTION).start(NOW)
    }

    #[alias(hipMemcpyAtoD)]
    fn hipMemcpyAtoH(to: u64, from: u64, offset: usize, size: usize) -> Status {
        Copy::linear(to, stretch(from, [offset, 0], size)?, size, ANY_DIRECTION).start(NOW)
    }

    fn hipMemcpyHtoAAsync(to: u64, offset: usize, from: u64, size: usize, stream: Handle) -> Status {
        Copy::linear(stretch(to, [offset, 0], size)?, from, size, ANY_DIRECTION).start(When::Later(stream))
    }

    fn hipMemcpyAtoHAsync(to: u64, from: u64, offset: usize, size: usize, stream: Handle) -> Status {
        Copy::linear(to, stretch(from, [offset, 0], size)?, size, ANY_DIRECTION).start(When::Later(stream))
    }

    fn hipMemcpyAtoA(to: u64, to_offset: usize, from: u64, offset: usize, size: usize) -> Status {
        Copy::linear(stretch(to, [to_offset, 0], size)?, stretch(from, [offset, 0], size)?, size, ANY_DIRECTION)
            .start(NOW)
    }
);
