//! Memory that a card reaches: its own, the driver's on the host, and the program's.
#![allow(unsafe_code, reason = "it calls Vulkan")]

use crate::card::Card;
use crate::closing;
use ash::prelude::VkResult;
use ash::vk::{self, MemoryPropertyFlags as Traits};
use std::ops::Range;

const HOST_PAGES: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
const SHARED: Traits = Traits::from_raw(Traits::HOST_VISIBLE.as_raw() | Traits::HOST_COHERENT.as_raw());

/// Its owner must not drop it while the queue uses it.
pub(crate) struct Buffer {
    card: &'static Card,
    pub handle: vk::Buffer,
    memory: vk::DeviceMemory,
    /// The card's.
    pub address: u64,
}

/// One that the driver has allocated, and that the host reaches too.
pub(crate) struct Mapped {
    pub buffer: Buffer,
    words: &'static mut [u64],
}

/// Who reads a [`Mapped`] buffer most.
#[derive(Clone, Copy)]
pub(crate) enum Reader {
    Card,
    Host,
}

impl Buffer {
    pub fn on_card(card: &'static Card, bytes: u64) -> VkResult<Self> {
        // SAFETY: nothing is imported.
        unsafe { Self::new(card, bytes, Traits::DEVICE_LOCAL, None) }
    }

    /// # Safety
    /// `pages` must be mapped whenever a dispatch runs while the buffer lives.
    pub unsafe fn import(card: &'static Card, pages: Range<u64>) -> VkResult<Self> {
        let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
        let ask = card.imports.fp().get_memory_host_pointer_properties_ext;
        // SAFETY: as the caller promises.
        unsafe {
            ask(card.device.handle(), HOST_PAGES, pages.start as *const _, &mut properties).result()?;
            Self::new(card, pages.end - pages.start, SHARED, Some((pages.start, properties.memory_type_bits)))
        }
    }

    /// # Safety
    /// `imported` is the start of pages as for [`Self::import`], with the types of memory that can hold them.
    unsafe fn new(card: &'static Card, bytes: u64, traits: Traits, imported: Option<(u64, u32)>) -> VkResult<Self> {
        use vk::BufferUsageFlags as Usage;
        let device = &card.device;
        let usage = Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST_PAGES);
        let mut wanted = vk::BufferCreateInfo::default().size(bytes).usage(usage);
        if imported.is_some() {
            wanted = wanted.push_next(&mut external);
        }
        // SAFETY: each structure outlives its call, and `own` destroys what has been made if a step fails.
        unsafe {
            let handle = device.create_buffer(&wanted, None)?;
            let mut own = Self { card, handle, memory: vk::DeviceMemory::null(), address: 0 };
            let needs = device.get_buffer_memory_requirements(handle);
            let allowed = needs.memory_type_bits & imported.map_or(u32::MAX, |(_, types)| types);
            let mut types = (0..).zip(card.memories.memory_types_as_slice());
            let fitting = types.find(|(number, ty)| allowed >> number & 1 != 0 && ty.property_flags.contains(traits));
            let (ty, _) = fitting.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
            let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let mut pages = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST_PAGES);
            let wanted = vk::MemoryAllocateInfo::default().memory_type_index(ty).push_next(&mut flags);
            let wanted = match imported {
                Some((start, _)) => {
                    pages.p_host_pointer = start as *mut _;
                    wanted.allocation_size(bytes).push_next(&mut pages)
                }
                None => wanted.allocation_size(needs.size),
            };
            own.memory = device.allocate_memory(&wanted, None)?;
            device.bind_buffer_memory(handle, own.memory, 0)?;
            own.address = device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(handle));
            Ok(own)
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Ok(_driver) = closing::enter() else { return };
        // SAFETY: the queue does not use it, and to free a null handle is allowed.
        unsafe {
            self.card.device.destroy_buffer(self.handle, None);
            self.card.device.free_memory(self.memory, None);
        }
    }
}

impl Mapped {
    /// It is filled with zeros, and lies near its reader if there is room.
    pub fn new(card: &'static Card, bytes: usize, reader: Reader) -> VkResult<Self> {
        let words = bytes.div_ceil(8);
        let near = match reader {
            Reader::Card => Traits::DEVICE_LOCAL,
            Reader::Host => Traits::HOST_CACHED,
        };
        // SAFETY: nothing is imported. The mapping has that size, and the slice goes with the buffer.
        unsafe {
            let with = |traits| Buffer::new(card, 8 * words as u64, traits, None);
            let buffer = with(SHARED | near).or_else(|_| with(SHARED))?;
            let mapping = card.device.map_memory(buffer.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?;
            let first = mapping.cast::<u64>();
            first.write_bytes(0, words);
            Ok(Self { buffer, words: std::slice::from_raw_parts_mut(first, words) })
        }
    }

    pub fn words(&mut self) -> &mut [u64] {
        self.words
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self.words)
    }
}
