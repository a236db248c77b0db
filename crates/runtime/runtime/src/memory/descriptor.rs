//! The descriptors of images and samplers, in memory that kernels read. A program holds one by its address.

use crate::process::SPACE;
use crate::{Address, Error, Result};
use parking_lot::RwLock;
use rukh_device::Device;
use rukh_image::{Channels, Image, Sampler};
use rukh_isa::InstructionSet;
use rukh_memory::Bytes;
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

/// With both parts, the sampler's words follow the image's.
pub struct Descriptor {
    pub device: &'static Arc<Device>,
    pub image: Option<(Image, Channels)>,
    pub sampler: Option<Sampler>,
    /// What the face that made it wants to keep with it.
    pub description: Box<dyn Any + Send + Sync>,
}

static PUBLISHED: RwLock<BTreeMap<Address, Arc<Descriptor>>> = RwLock::new(BTreeMap::new());

fn set_with_images(device: &Device) -> Option<InstructionSet> {
    InstructionSet::of(&device.identity().target.processor).filter(|set| set.has_images())
}

pub fn has_images(device: &Device) -> bool {
    set_with_images(device).is_some()
}

/// Whether kernels of the device can use such an image.
pub fn can_describe(device: &Device, image: &Image) -> bool {
    set_with_images(device).is_some_and(|set| image.descriptor(set.generation()).is_some())
}

pub fn publish(descriptor: Descriptor) -> Result<Address> {
    let generation = set_with_images(descriptor.device).ok_or(Error::NotSupported)?.generation();
    let mut words = Vec::new();
    if let Some((image, channels)) = &descriptor.image {
        words.extend(image.descriptor(generation).ok_or(Error::InvalidValue)?);
        // AMD's device library reads these from behind the descriptor.
        words.extend([channels.ty as u32, channels.order as u32, image.size[0], 0]);
    }
    words.extend(descriptor.sampler.iter().flat_map(|sampler| [sampler.descriptor(), [0; 4]]).flatten());
    let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    let allocation = SPACE.allocate_for_runtime(bytes.len() as u64)?;
    let address = Address(allocation.record.start);
    Bytes::within(allocation, address.0, bytes.len()).inspect(|room| room.write(0, &bytes));
    PUBLISHED.write().insert(address, Arc::new(descriptor));
    Ok(address)
}

pub fn find(address: Address) -> Result<Arc<Descriptor>> {
    PUBLISHED.read().get(&address).cloned().ok_or(Error::InvalidValue)
}

/// No queued work may use it any more.
pub fn withdraw(address: Address) -> Result {
    PUBLISHED.write().remove(&address).ok_or(Error::InvalidValue)?;
    SPACE.free(address.0, |_| true);
    Ok(())
}

pub fn withdraw_all(is_chosen: impl Fn(&Descriptor) -> bool) {
    PUBLISHED.write().retain(|address, descriptor| !(is_chosen(descriptor) && SPACE.free(address.0, |_| true)));
}
