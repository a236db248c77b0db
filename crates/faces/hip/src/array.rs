//! Arrays, and mipmapped ones, whose levels are arrays too.

use crate::copy::Size3D;
use crate::element::{ChannelBits, Element};
use crate::error::{Error, Face, Status, require};
use rukh_device::Extent;
use rukh_ffi::{Constant, In, Out, export};
use rukh_image::{Channels, Geometry, Image};
use rukh_memory::MemoryKind;
use rukh_runtime::graph::Restricted;
use rukh_runtime::memory::array::{self, Array};
use rukh_runtime::process::current_device;
use rukh_runtime::{Address, Handle, memory};
use std::ffi::{c_int, c_uint};

const LAYERED: c_uint = 1;
pub const FOR_SURFACES: c_uint = 2;
const CUBE: c_uint = 4;
const FOR_GATHERS: c_uint = 8;

/// `HIP_ARRAY3D_DESCRIPTOR`. A height or a depth of 0 leaves that dimension out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Description {
    extent: Extent,
    pub element: Element,
    pub flags: c_uint,
}

/// `HIP_ARRAY_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FlatDescription {
    pub size: [usize; 2],
    pub element: Element,
}

/// `hipArray` or `hipMipmappedArray`. Headers show their fields, so a handle is the address of this.
#[repr(C)]
struct Public {
    data: Address,
    channels: ChannelBits,
    kind: c_uint,
    extent: [c_uint; 3],
    rest: [c_uint; 5],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Plain,
    /// With so many levels.
    Mipmapped(u32),
    /// Its memory is a mipmapped array's.
    Level,
}

/// What this face keeps with each array.
struct Described {
    public: Public,
    description: Description,
    role: Role,
}

fn find(handle: Handle) -> Result<(Address, Description, Role), Error> {
    let array = array::find(handle)?;
    let described: &Described = array.description.downcast_ref().ok_or(Error::InvalidHandle)?;
    Ok((array.data, described.description, described.role))
}

pub fn describe(handle: Handle) -> Result<Description, Error> {
    Ok(find(handle)?.1)
}

/// The array as a texture sees it whose texels have these channels.
pub fn image(handle: Handle, channels: Channels) -> Result<Image, Error> {
    let (data, description, role) = find(handle)?;
    let mut image = description.image(channels, role)?;
    require(image.format.bytes() as usize == description.element.bytes()?)?;
    image.address = data.0;
    Ok(image)
}

impl Description {
    fn geometry(&self) -> Result<Geometry, Error> {
        let is_layered = self.flags & LAYERED != 0;
        require(self.flags < 16 && (self.flags & FOR_GATHERS == 0 || matches!(self.extent, [_, (1..), 0])))?;
        Ok(match self.extent {
            [width, height, depth] if self.flags & CUBE != 0 => {
                require(width == height && depth > 0 && if is_layered { depth % 6 == 0 } else { depth == 6 })?;
                Geometry::Cube
            }
            [_, 0, 0] => Geometry::Line,
            [_, _, 0] => Geometry::Plane,
            [_, 0, _] => require(is_layered).map(|()| Geometry::Lines)?,
            _ if is_layered => Geometry::Planes,
            _ => Geometry::Volume,
        })
    }

    fn image(&self, channels: Channels, role: Role) -> Result<Image, Error> {
        let [width, height, depth] = self.extent;
        let image = Image::new(self.geometry()?, [width, height.max(1), depth.max(1)], channels);
        let mut image = image.ok_or(Error::InvalidValue)?;
        if let Role::Mipmapped(levels) = role {
            let longest = image.size[..image.geometry.axes()].iter().fold(1, |longest, &along| along.max(longest));
            require(levels <= longest.ilog2() + 1)?;
            image.levels = levels;
        }
        Ok(image)
    }

    fn plain_image(&self, role: Role) -> Result<Image, Error> {
        self.image(self.element.channels(false, false)?, role)
    }
}

fn add(data: Address, description: Description, role: Role) -> Result<Handle, Error> {
    let Description { extent: extent @ [width, height, depth], element, flags } = description;
    let format = element.format as c_uint;
    let rest = match role {
        Role::Mipmapped(levels) => [0, levels - 1, flags, format, element.channel_count],
        _ => [format, element.channel_count, 0, 0, flags],
    };
    let public =
        Public { data, channels: element.bits(), kind: flags, extent: extent.map(|along| along as c_uint), rest };
    let description = Box::new(Described { public, description, role });
    let handle = Handle((&raw const description.public).addr());
    let element_bytes = element.bytes()?;
    let extent = [width * element_bytes, height.max(1), depth.max(1)];
    array::add(handle, Array { data, element_bytes, extent, device: current_device()?.index, description });
    Ok(handle)
}

fn create(handle: &Out<Handle>, description: Description, role: Role) -> Status {
    handle.require()?;
    let size = description.plain_image(role)?.bytes();
    Restricted::Allocation.check()?;
    Ok(handle.set(add(memory::allocate(size, MemoryKind::Device, 0)?, description, role)?)?)
}

fn of_channels(channels: In<ChannelBits>, extent: Extent, flags: c_uint) -> Result<Description, Error> {
    Ok(Description { extent, element: channels.get()?.element()?, flags })
}

/// Each call gives a new array.
fn level_of(mipmapped: Handle, number: u32) -> Result<Handle, Error> {
    let (data, description, role) = find(mipmapped)?;
    require(matches!(role, Role::Mipmapped(levels) if number < levels))?;
    let level = description.plain_image(role)?.level(number);
    let extent = [0, 1, 2].map(|axis| description.extent[axis].min(level.size[axis] as usize));
    add(data.plus(level.address as usize), Description { extent, ..description }, Role::Level)
}

export!(
    fn hipMallocArray(
        array: Out<Handle>,
        channels: In<ChannelBits>,
        width: usize,
        height: usize,
        flags: c_uint,
    ) -> Status {
        create(&array, of_channels(channels, [width, height, 0], flags)?, Role::Plain)
    }

    fn hipMalloc3DArray(array: Out<Handle>, channels: In<ChannelBits>, extent: Size3D, flags: c_uint) -> Status {
        create(&array, of_channels(channels, extent.0, flags)?, Role::Plain)
    }

    fn hipArrayCreate(array: Out<Handle>, description: In<FlatDescription>) -> Status {
        let FlatDescription { size: [width, height], element } = description.get()?;
        create(&array, Description { extent: [width, height, 0], element, flags: 0 }, Role::Plain)
    }

    fn hipArray3DCreate(array: Out<Handle>, description: In<Description>) -> Status {
        create(&array, description.get()?, Role::Plain)
    }

    #[alias(hipArrayDestroy)]
    fn hipFreeArray(array: Handle) -> Status {
        require(array != Handle::NULL)?;
        Restricted::Allocation.check()?;
        let (data, _, role) = find(array).map_err(|_| Error::ContextIsDestroyed)?;
        array::remove(array);
        Ok(memory::free(if role == Role::Level { Address::NULL } else { data })?)
    }

    fn hipMallocMipmappedArray(
        array: Out<Handle>,
        channels: In<ChannelBits>,
        extent: Size3D,
        levels: u32,
        flags: c_uint,
    ) -> Status {
        create(&array, of_channels(channels, extent.0, flags)?, Role::Mipmapped(levels.max(1)))
    }

    fn hipMipmappedArrayCreate(array: Out<Handle>, description: In<Description>, levels: u32) -> Status {
        create(&array, description.get()?, Role::Mipmapped(levels.max(1)))
    }

    #[alias(hipMipmappedArrayGetLevel)]
    fn hipGetMipmappedArrayLevel(level: Out<Handle>, mipmapped: Handle, number: u32) -> Status {
        level.require()?;
        Ok(level.set(level_of(mipmapped, number)?)?)
    }

    #[alias(hipMipmappedArrayDestroy)]
    fn hipFreeMipmappedArray(array: Handle) -> Status {
        Restricted::Allocation.check()?;
        let Ok((data, _, Role::Mipmapped(_))) = find(array) else { return Err(Error::InvalidValue) };
        array::remove(array);
        Ok(memory::free(data)?)
    }

    /// Every texture that a program declares calls this as it is constructed, whether or not it is used.
    fn hipCreateChannelDesc(x: c_int, y: c_int, z: c_int, w: c_int, kind: c_int) -> Constant<ChannelBits> {
        Constant(ChannelBits { bits: [x, y, z, w], kind })
    }

    fn hipGetChannelDesc(channels: Out<ChannelBits>, array: Handle) -> Status {
        Ok(channels.set(describe(array)?.element.bits())?)
    }

    fn hipArrayGetInfo(channels: Out<ChannelBits>, extent: Out<Extent>, flags: Out<c_uint>, array: Handle) -> Status {
        let description = describe(array)?;
        channels.offer(description.element.bits());
        extent.offer(description.extent);
        flags.offer(description.flags);
        Ok(())
    }

    fn hipArrayGetDescriptor(description: Out<FlatDescription>, array: Handle) -> Status {
        let Description { extent: [width, height, _], element, .. } = describe(array)?;
        Ok(description.set(FlatDescription { size: [width, height], element })?)
    }

    fn hipArray3DGetDescriptor(description: Out<Description>, array: Handle) -> Status {
        Ok(description.set(describe(array)?)?)
    }
);
