//! Texture references. The program changes one on the host, and binding it copies it to its twin on the device.

use super::description::{ARRAY, LINEAR, Levels, MIPMAPPED, PITCHED, Reading, Resource};
use super::object::{self, Texture};
use crate::array::{self, FlatDescription};
use crate::copy::{ANY_DIRECTION, start};
use crate::element::{ChannelBits, Element};
use crate::error::{Error, Face, Status, require};
use parking_lot::Mutex;
use rukh_ffi::{In, Out, export};
use rukh_image::ALIGNMENT;
use rukh_runtime::code::{Variable, binary, module};
use rukh_runtime::queueing::transfer::When;
use rukh_runtime::work::MemoryCopy;
use rukh_runtime::{Address, Handle};
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_uint};

/// The only flag for binding an array.
const OVERRIDE_FORMAT: c_uint = 1;

/// `textureReference`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Reference {
    has_normalized_coordinates: c_int,
    reads_normalized: c_int,
    filter: c_int,
    address_modes: [c_int; 3],
    channels: ChannelBits,
    is_srgb: c_int,
    levels: Levels,
    object: Address,
    channel_count: c_uint,
    format: c_int,
}

/// The references that modules have given out, by their twins. They are never freed, since programs hold them.
static OF_MODULES: Mutex<BTreeMap<Address, Address>> = Mutex::new(BTreeMap::new());

impl Reference {
    fn reading(&self) -> Reading {
        let Self { has_normalized_coordinates, reads_normalized, filter, address_modes, is_srgb, levels, .. } = *self;
        Reading {
            address_modes,
            filter,
            reads_normalized,
            is_srgb,
            border: [0.0; 4],
            has_normalized_coordinates,
            levels,
        }
    }

    fn element(&self) -> Element {
        Element { format: self.format, channel_count: self.channel_count }
    }
}

fn change(reference: Out<Reference>, change: impl FnOnce(&mut Reference)) -> Status {
    let mut changed = reference.get()?;
    change(&mut changed);
    Ok(reference.set(changed)?)
}

fn twin_of(reference: Address) -> Result<Address, Error> {
    let of_module = OF_MODULES.lock().iter().find(|entry| *entry.1 == reference).map(|entry| *entry.0);
    of_module.map_or_else(|| Ok(binary::variable(reference)?.address), Ok)
}

fn unbind(reference: Out<Reference>) -> Status {
    let old = reference.get()?.object;
    // A device's reset has destroyed it already.
    object::destroy(if object::find(old).is_ok() { old } else { Address::NULL })?;
    change(reference, |reference| reference.object = Address::NULL)
}

fn bind(reference: Out<Reference>, resource: Resource, element: Option<Element>) -> Status {
    let reading = reference.get()?.reading();
    let on_host = Address(reference.address());
    let twin = twin_of(on_host)?;
    unbind(reference)?;
    let object = object::create(Texture { resource, reading, ..Texture::default() }, element)?;
    change(reference, |reference| reference.object = object)?;
    start(MemoryCopy::linear(twin, on_host, size_of::<Reference>(), ANY_DIRECTION), When::Now)
}

/// The texture starts at the aligned address before the data, if the program asks how far before that is.
fn bind_memory(offset: Out<usize>, reference: Out<Reference>, mut resource: Resource) -> Status {
    let distance = resource.data.0 % ALIGNMENT;
    require(distance == 0 || !offset.is_null())?;
    offset.offer(distance as usize);
    resource.data.0 -= distance;
    if resource.kind == LINEAR && resource.sizes[0] < c_uint::MAX as usize {
        resource.sizes[0] += distance as usize;
    }
    bind(reference, resource, None)
}

fn of_array(kind: c_int, array: Handle) -> Resource {
    Resource { kind, data: Address(array.0 as u64), ..Resource::default() }
}

fn bound_data(reference: In<Reference>, kinds: &[c_int]) -> Result<Address, Error> {
    let resource = object::find(reference.get()?.object)?.resource;
    require(kinds.contains(&resource.kind)).map(|()| resource.data)
}

/// AMD's runtime gives the value, and then says that it could not.
fn give_and_refuse<T>(result: Out<T>, value: T) -> Status {
    result.set(value)?;
    Err(Error::InvalidValue)
}

export!(
    fn hipBindTexture(
        offset: Out<usize>,
        reference: Out<Reference>,
        data: Address,
        channels: In<ChannelBits>,
        size: usize,
    ) -> Status {
        bind_memory(offset, reference, Resource { kind: LINEAR, data, element: channels.get()?, sizes: [size, 0, 0] })
    }

    fn hipBindTexture2D(
        offset: Out<usize>,
        reference: Out<Reference>,
        data: Address,
        channels: In<ChannelBits>,
        width: usize,
        height: usize,
        pitch: usize,
    ) -> Status {
        require(pitch > 0)?;
        bind_memory(
            offset,
            reference,
            Resource { kind: PITCHED, data, element: channels.get()?, sizes: [width, height, pitch] },
        )
    }

    fn hipBindTextureToArray(reference: Out<Reference>, array: Handle, channels: In<ChannelBits>) -> Status {
        bind(reference, of_array(ARRAY, array), Some(channels.get()?.element()?))
    }

    fn hipBindTextureToMipmappedArray(reference: Out<Reference>, array: Handle, channels: In<ChannelBits>) -> Status {
        bind(reference, of_array(MIPMAPPED, array), Some(channels.get()?.element()?))
    }

    fn hipUnbindTexture(reference: Out<Reference>) -> Status {
        unbind(reference)
    }

    fn hipGetTextureAlignmentOffset(offset: Out<usize>, reference: In<Reference>) -> Status {
        reference.get()?;
        Ok(offset.set(0)?)
    }

    fn hipGetTextureReference(reference: Out<Address>, symbol: Address) -> Status {
        Ok(reference.set(symbol)?)
    }

    fn hipModuleGetTexRef(reference: Out<Address>, module: Handle, name: In<c_char>) -> Status {
        const FLOAT: c_int = 32;
        const CLAMP: c_int = 1;
        let name = name.text()?;
        require(!reference.is_null() && !name.is_empty())?;
        let is_reference = |variable: &Variable| variable.size == size_of::<Reference>() as u64;
        let twin = module::find(module)?.variable(&name).filter(is_reference).ok_or(Error::NotFound)?;
        object::device_with_images()?;
        let fresh = Reference {
            reads_normalized: 1,
            address_modes: [CLAMP; 3],
            channel_count: 1,
            format: FLOAT,
            ..Reference::default()
        };
        let give_out = || Address(Box::into_raw(Box::new(fresh)).expose_provenance() as u64);
        Ok(reference.set(*OF_MODULES.lock().entry(twin.address).or_insert_with(give_out))?)
    }

    fn hipTexRefSetAddress(offset: Out<usize>, reference: Out<Reference>, data: Address, size: usize) -> Status {
        let element = reference.get()?.element().bits();
        bind_memory(offset, reference, Resource { kind: LINEAR, data, element, sizes: [size, 0, 0] })
    }

    fn hipTexRefSetAddress2D(
        reference: Out<Reference>,
        description: In<FlatDescription>,
        data: Address,
        pitch: usize,
    ) -> Status {
        let FlatDescription { size: [width, height], element } = description.get()?;
        bind(reference, Resource { kind: PITCHED, data, element: element.bits(), sizes: [width, height, pitch] }, None)
    }

    fn hipTexRefSetArray(reference: Out<Reference>, array: Handle, flags: c_uint) -> Status {
        require(flags == OVERRIDE_FORMAT)?;
        let Element { format, channel_count } = array::describe(array).map_err(|_| Error::InvalidValue)?.element;
        change(reference, |reference| *reference = Reference { format, channel_count, ..*reference })?;
        bind(reference, of_array(ARRAY, array), None)
    }

    fn hipTexRefSetMipmappedArray(reference: Out<Reference>, array: Handle, flags: c_uint) -> Status {
        require(flags == OVERRIDE_FORMAT)?;
        bind(reference, of_array(MIPMAPPED, array), None)
    }

    fn hipTexRefGetAddress(data: Out<Address>, reference: In<Reference>) -> Status {
        Ok(data.set(bound_data(reference, &[LINEAR, PITCHED])?)?)
    }

    fn hipTexRefGetArray(array: Out<Address>, reference: In<Reference>) -> Status {
        Ok(array.set(bound_data(reference, &[ARRAY])?)?)
    }

    #[alias(hipTexRefGetMipmappedArray)]
    fn hipTexRefGetMipMappedArray(array: Out<Address>, reference: In<Reference>) -> Status {
        Ok(array.set(bound_data(reference, &[MIPMAPPED])?)?)
    }

    fn hipTexRefSetAddressMode(reference: Out<Reference>, axis: c_uint, mode: c_int) -> Status {
        require(axis < 3)?;
        change(reference, |reference| reference.address_modes[axis as usize] = mode)
    }

    fn hipTexRefGetAddressMode(mode: Out<c_int>, reference: In<Reference>, axis: c_uint) -> Status {
        require(axis < 2)?;
        Ok(mode.set(reference.get()?.address_modes[axis as usize])?)
    }

    fn hipTexRefSetFilterMode(reference: Out<Reference>, filter: c_int) -> Status {
        change(reference, |reference| reference.filter = filter)
    }

    fn hipTexRefGetFilterMode(filter: Out<c_int>, reference: In<Reference>) -> Status {
        Ok(filter.set(reference.get()?.filter)?)
    }

    fn hipTexRefSetFlags(reference: Out<Reference>, flags: c_uint) -> Status {
        let mut reading = Reading::default();
        reading.set_flags(flags);
        let Reading { has_normalized_coordinates, reads_normalized, is_srgb, .. } = reading;
        change(reference, |old| *old = Reference { has_normalized_coordinates, reads_normalized, is_srgb, ..*old })
    }

    fn hipTexRefGetFlags(flags: Out<c_uint>, reference: In<Reference>) -> Status {
        Ok(flags.set(reference.get()?.reading().flags())?)
    }

    fn hipTexRefSetFormat(reference: Out<Reference>, format: c_int, channel_count: c_uint) -> Status {
        change(reference, |reference| *reference = Reference { format, channel_count, ..*reference })
    }

    fn hipTexRefGetFormat(format: Out<c_int>, channel_count: Out<c_uint>, reference: In<Reference>) -> Status {
        let element = reference.get()?.element();
        Ok(format.set(element.format).and(channel_count.set(element.channel_count))?)
    }

    fn hipTexRefSetMaxAnisotropy(reference: Out<Reference>, anisotropy: c_uint) -> Status {
        change(reference, |reference| reference.levels.anisotropy = anisotropy)
    }

    fn hipTexRefGetMaxAnisotropy(anisotropy: Out<c_uint>, reference: In<Reference>) -> Status {
        Ok(anisotropy.set(reference.get()?.levels.anisotropy)?)
    }

    fn hipTexRefSetMipmapFilterMode(reference: Out<Reference>, filter: c_int) -> Status {
        change(reference, |reference| reference.levels.filter = filter)
    }

    fn hipTexRefGetMipmapFilterMode(filter: Out<c_int>, reference: In<Reference>) -> Status {
        give_and_refuse(filter, reference.get()?.levels.filter)
    }

    fn hipTexRefSetMipmapLevelBias(reference: Out<Reference>, bias: f32) -> Status {
        change(reference, |reference| reference.levels.bias = bias)
    }

    fn hipTexRefGetMipmapLevelBias(bias: Out<f32>, reference: In<Reference>) -> Status {
        give_and_refuse(bias, reference.get()?.levels.bias)
    }

    fn hipTexRefSetMipmapLevelClamp(reference: Out<Reference>, least: f32, most: f32) -> Status {
        change(reference, |reference| reference.levels.range = [least, most])
    }

    fn hipTexRefGetMipmapLevelClamp(least: Out<f32>, most: Out<f32>, reference: In<Reference>) -> Status {
        let range = reference.get()?.levels.range;
        least.set(range[0])?;
        give_and_refuse(most, range[1])
    }
);
