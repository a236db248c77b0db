//! Texture and surface objects. Each is the address of its descriptor.

use super::description::{ARRAY, DriverReading, MIPMAPPED, Reading, Resource, View};
use crate::access::device_at;
use crate::array::{self, FOR_SURFACES};
use crate::element::{ChannelBits, Element};
use crate::error::{Error, Face, Status, require, require_or};
use crate::properties::Facts;
use rukh_device::Device;
use rukh_ffi::{In, Out, export};
use rukh_runtime::Address;
use rukh_runtime::memory::descriptor::{self, Descriptor};
use rukh_runtime::process::{current_device, platform};
use std::ffi::c_int;
use std::sync::Arc;

/// What a program gave, and may ask to see again.
#[derive(Clone, Copy, Default)]
pub struct Texture {
    pub resource: Resource,
    pub reading: Reading,
    pub view: View,
}

pub fn device_with_images() -> Result<&'static Arc<Device>, Error> {
    let device = current_device()?;
    require_or(descriptor::has_images(device), Error::NotSupported)?;
    Ok(device)
}

/// `element` takes the place of an array's own.
pub fn create(texture: Texture, element: Option<Element>) -> Result<Address, Error> {
    let device = device_with_images()?;
    let Texture { resource, reading, .. } = &texture;
    require(resource.kind != MIPMAPPED || reading.has_normalized_coordinates != 0)?;
    let image = Some(resource.image(reading, element)?);
    require_or(reading.levels.anisotropy == 0 && reading.levels.bias == 0.0, Error::NotSupported)?;
    let sampler = Some(reading.sampler(resource));
    Ok(descriptor::publish(Descriptor { device, image, sampler, description: Box::new(texture) })?)
}

fn create_with_view(object: Out<Address>, resource: Resource, reading: Reading, view: In<View>) -> Status {
    object.require()?;
    let view = view.get().ok();
    let element = view.map(|view| Element::of_view(view.format)).transpose()?;
    Ok(object.set(create(Texture { resource, reading, view: view.unwrap_or_default() }, element)?)?)
}

pub fn find(object: Address) -> Result<Texture, Error> {
    descriptor::find(object)?.description.downcast_ref().copied().ok_or(Error::InvalidValue)
}

/// It waits for the work that may use the object, as freeing does.
pub fn destroy(object: Address) -> Status {
    if !object.is_null() {
        let _ = platform()?.synchronize(descriptor::find(object)?.device);
        descriptor::withdraw(object)?;
    }
    Ok(())
}

export!(
    #[by_version]
    fn hipCreateTextureObject(
        object: Out<Address>,
        resource: In<Resource>,
        reading: In<Reading>,
        view: In<View>,
    ) -> Status {
        create_with_view(object, resource.get()?, reading.get()?, view)
    }

    #[by_version]
    fn hipTexObjectCreate(
        object: Out<Address>,
        resource: In<Resource<Element>>,
        reading: In<DriverReading>,
        view: In<View>,
    ) -> Status {
        create_with_view(object, resource.get()?.with_element(Element::bits), reading.get()?.into(), view)
    }

    #[alias(_Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc)]
    #[alias(_Z22hipCreateSurfaceObjectPyPK15hipResourceDesc)]
    fn hipCreateSurfaceObject(object: Out<Address>, resource: In<Resource>) -> Status {
        let device = device_with_images()?;
        let resource = resource.get()?;
        require(resource.kind == ARRAY && !object.is_null())?;
        let flags = array::describe(resource.array()).map_err(|_| Error::InvalidValue)?.flags;
        require(flags == 0 || flags & FOR_SURFACES != 0)?;
        let image = Some(resource.image(&Reading::default(), None)?);
        Ok(object.set(descriptor::publish(Descriptor { device, image, sampler: None, description: Box::new(()) })?)?)
    }

    #[alias(hipTexObjectDestroy)]
    #[alias(hipDestroySurfaceObject)]
    #[alias(_Z23hipDestroySurfaceObjectP13__hip_surface)]
    #[alias(_Z23hipDestroySurfaceObjecty)]
    fn hipDestroyTextureObject(object: Address) -> Status {
        destroy(object)
    }

    fn hipGetTextureObjectResourceDesc(resource: Out<Resource>, object: Address) -> Status {
        Ok(resource.set(find(object)?.resource)?)
    }

    fn hipTexObjectGetResourceDesc(resource: Out<Resource<Element>>, object: Address) -> Status {
        Ok(resource.set(find(object)?.resource.with_element(|bits| bits.element().unwrap_or_default()))?)
    }

    #[alias(hipTexObjectGetResourceViewDesc)]
    fn hipGetTextureObjectResourceViewDesc(view: Out<View>, object: Address) -> Status {
        Ok(view.set(find(object)?.view)?)
    }

    fn hipGetTextureObjectTextureDesc(reading: Out<Reading>, object: Address) -> Status {
        Ok(reading.set(find(object)?.reading)?)
    }

    fn hipTexObjectGetTextureDesc(reading: Out<DriverReading>, object: Address) -> Status {
        Ok(reading.set(find(object)?.reading.into())?)
    }

    fn hipDeviceGetTexture1DLinearMaxWidth(width: Out<u64>, channels: In<ChannelBits>, device: c_int) -> Status {
        let bytes = channels.get()?.element()?.bytes()?;
        Ok(width.set(Facts::of(device_at(device)?).most_linear_bytes / bytes as u64)?)
    }
);
