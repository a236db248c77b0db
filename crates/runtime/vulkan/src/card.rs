//! An open Vulkan device: its buffers, its pipelines and one queue.
#![allow(unsafe_code, reason = "it calls Vulkan")]

use crate::choice::{Candidate, Loader};
use crate::closing;
use ash::prelude::VkResult;
use ash::vk;
use std::ops::Range;

const HOST_PAGES: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
/// The launch and the report.
const BINDINGS: u32 = 2;

pub(crate) struct Card {
    pub candidate: Candidate,
    device: ash::Device,
    imports: ash::ext::external_memory_host::Device,
    memory_types: Vec<vk::MemoryType>,
    family: u32,
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
}

/// Memory that the host and the card both reach. Its owner must not drop it while a dispatch runs.
pub(crate) struct Buffer {
    card: &'static Card,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// The card's.
    pub address: u64,
}

/// A buffer that the driver has allocated.
pub(crate) struct Mapped {
    pub buffer: Buffer,
    words: &'static mut [u64],
}

pub(crate) struct Pipeline {
    card: &'static Card,
    pipeline: vk::Pipeline,
}

pub(crate) struct Queue {
    card: &'static Card,
    queue: vk::Queue,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    set: vk::DescriptorSet,
}

impl Card {
    /// It is never closed.
    pub fn open(loader: &Loader, candidate: Candidate) -> VkResult<&'static Self> {
        let instance = &loader.instance;
        let features = vk::PhysicalDeviceFeatures::default().shader_int64(true).shader_float64(true);
        let mut of_1_2 = vk::PhysicalDeviceVulkan12Features::default()
            .shader_int8(true)
            .storage_buffer8_bit_access(true)
            .shader_buffer_int64_atomics(candidate.target.has_wide_atomics)
            .buffer_device_address(true)
            .vulkan_memory_model(true);
        let mut of_1_3 = vk::PhysicalDeviceVulkan13Features::default()
            .subgroup_size_control(true)
            .compute_full_subgroups(true)
            .maintenance4(true);
        let binding = |number| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(number)
                .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        let bindings: Vec<_> = (0..BINDINGS).map(binding).collect();
        let first_group = [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE).size(12)];
        // SAFETY: the candidate has all that is asked for here, or Vulkan 1.3 demands it. Each structure outlives its call.
        unsafe {
            // A queue without graphics leaves a desktop its turn.
            let families = instance.get_physical_device_queue_family_properties(candidate.device);
            let computing = (0..).zip(&families).filter(|(_, it)| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let best = computing.min_by_key(|(_, it)| it.queue_flags.contains(vk::QueueFlags::GRAPHICS));
            let (family, _) = best.ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?;
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[0.5])];
            let extensions = [ash::ext::external_memory_host::NAME.as_ptr()];
            let wanted = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .enabled_features(&features)
                .push_next(&mut of_1_2)
                .push_next(&mut of_1_3);
            let device = instance.create_device(candidate.device, &wanted, None)?;
            let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let set_layouts = [device.create_descriptor_set_layout(&set, None)?];
            let layout =
                vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts).push_constant_ranges(&first_group);
            Ok(Box::leak(Box::new(Self {
                layout: device.create_pipeline_layout(&layout, None)?,
                set_layout: set_layouts[0],
                imports: ash::ext::external_memory_host::Device::new(instance, &device),
                memory_types: instance
                    .get_physical_device_memory_properties(candidate.device)
                    .memory_types_as_slice()
                    .to_vec(),
                family,
                device,
                candidate,
            })))
        }
    }

    /// # Safety
    /// `pages` must be mapped whenever a dispatch runs while the buffer lives.
    pub unsafe fn import(&'static self, pages: Range<u64>) -> VkResult<Buffer> {
        let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
        let ask = self.imports.fp().get_memory_host_pointer_properties_ext;
        // SAFETY: as the caller promises.
        unsafe {
            ask(self.device.handle(), HOST_PAGES, pages.start as *const _, &mut properties).result()?;
            self.buffer(pages.end - pages.start, Some((pages.start, properties.memory_type_bits)))
        }
    }

    /// It is filled with zeros.
    pub fn allocate(&'static self, words: usize) -> VkResult<Mapped> {
        // SAFETY: nothing is imported. The mapping has that size, and the slice goes with the buffer.
        unsafe {
            let buffer = self.buffer(8 * words as u64, None)?;
            let first =
                self.device.map_memory(buffer.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?.cast::<u64>();
            first.write_bytes(0, words);
            Ok(Mapped { buffer, words: std::slice::from_raw_parts_mut(first, words) })
        }
    }

    /// # Safety
    /// `imported` is the start of pages as for [`Self::import`], with the types of memory that can hold them.
    unsafe fn buffer(&'static self, bytes: u64, imported: Option<(u64, u32)>) -> VkResult<Buffer> {
        let device = &self.device;
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST_PAGES);
        let mut wanted = vk::BufferCreateInfo::default().size(bytes).usage(usage);
        if imported.is_some() {
            wanted = wanted.push_next(&mut external);
        }
        // SAFETY: each structure outlives its call, and `own` destroys what has been made if a step fails.
        unsafe {
            let buffer = device.create_buffer(&wanted, None)?;
            let mut own = Buffer { card: self, buffer, memory: vk::DeviceMemory::null(), address: 0 };
            let needs = device.get_buffer_memory_requirements(buffer);
            let allowed = needs.memory_type_bits & imported.map_or(u32::MAX, |(_, types)| types);
            let shared = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let fits = |(number, ty): &(u32, &vk::MemoryType)| {
                allowed >> number & 1 != 0 && ty.property_flags.contains(shared)
            };
            let (ty, _) = (0..).zip(&self.memory_types).find(fits).ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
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
            device.bind_buffer_memory(buffer, own.memory, 0)?;
            own.address = device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
            Ok(own)
        }
    }

    /// `words` come from `rukh_spirv`, for this card and this size of subgroup.
    pub fn pipeline(&'static self, words: &[u32], subgroup_size: u32) -> VkResult<Pipeline> {
        let mut size =
            vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(subgroup_size);
        // SAFETY: the module is valid, and each structure outlives its call.
        unsafe {
            let module = self.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)?;
            let mut stage = vk::PipelineShaderStageCreateInfo::default()
                .flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS)
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            if self.candidate.subgroup_sizes.is_some() {
                stage = stage.push_next(&mut size);
            }
            let wanted = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
            let made = self.device.create_compute_pipelines(vk::PipelineCache::null(), &[wanted], None);
            self.device.destroy_shader_module(module, None);
            Ok(Pipeline { card: self, pipeline: made.map_err(|(_, error)| error)?[0] })
        }
    }

    /// There may be only one. The buffers must outlive it.
    pub fn queue(&'static self, buffers: [&Buffer; BINDINGS as usize]) -> VkResult<Queue> {
        let device = &self.device;
        let sizes = [vk::DescriptorPoolSize { ty: vk::DescriptorType::STORAGE_BUFFER, descriptor_count: BINDINGS }];
        let wholes = buffers.map(|it| vk::DescriptorBufferInfo::default().buffer(it.buffer).range(vk::WHOLE_SIZE));
        let set_layouts = [self.set_layout];
        // SAFETY: each structure outlives its call.
        unsafe {
            let sets = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let sets = device.create_descriptor_pool(&sets, None)?;
            let set = vk::DescriptorSetAllocateInfo::default().descriptor_pool(sets).set_layouts(&set_layouts);
            let set = device.allocate_descriptor_sets(&set)?[0];
            for (whole, binding) in wholes.chunks(1).zip(0..) {
                let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding).buffer_info(whole);
                device.update_descriptor_sets(&[write.descriptor_type(vk::DescriptorType::STORAGE_BUFFER)], &[]);
            }
            let pool = device
                .create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(self.family), None)?;
            let commands = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            Ok(Queue {
                card: self,
                queue: device.get_device_queue(self.family, 0),
                pool,
                commands: device.allocate_command_buffers(&commands)?[0],
                fence: device.create_fence(&vk::FenceCreateInfo::default(), None)?,
                set,
            })
        }
    }
}

impl Queue {
    /// Runs so many workgroups from the first on, and waits for them.
    pub fn dispatch(&mut self, pipeline: &Pipeline, first: [u32; 3], [x, y, z]: [u32; 3]) -> VkResult<()> {
        let Card { device, layout, .. } = self.card;
        let commands = self.commands;
        let compute = vk::PipelineBindPoint::COMPUTE;
        let stages = vk::PipelineStageFlags::COMPUTE_SHADER;
        let to_all = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ | vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE);
        // SAFETY: the last dispatch is over. A shader touches only the memory that its launch's tables lead to.
        unsafe {
            device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())?;
            device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            device.cmd_bind_pipeline(commands, compute, pipeline.pipeline);
            device.cmd_bind_descriptor_sets(commands, compute, *layout, 0, &[self.set], &[]);
            device.cmd_push_constants(commands, *layout, vk::ShaderStageFlags::COMPUTE, 0, bytemuck::bytes_of(&first));
            device.cmd_dispatch(commands, x, y, z);
            let later = stages | vk::PipelineStageFlags::HOST;
            device.cmd_pipeline_barrier(commands, stages, later, vk::DependencyFlags::empty(), &[to_all], &[], &[]);
            device.end_command_buffer(commands)?;
            device.queue_submit(self.queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], self.fence)?;
            device.wait_for_fences(&[self.fence], true, u64::MAX)?;
            device.reset_fences(&[self.fence])
        }
    }
}

impl Mapped {
    pub fn words(&mut self) -> &mut [u64] {
        self.words
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Ok(_driver) = closing::enter() else { return };
        // SAFETY: no dispatch runs, and to free a null handle is allowed.
        unsafe {
            self.card.device.destroy_buffer(self.buffer, None);
            self.card.device.free_memory(self.memory, None);
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let Ok(_driver) = closing::enter() else { return };
        // SAFETY: a dispatch borrows it until that is over.
        unsafe { self.card.device.destroy_pipeline(self.pipeline, None) };
    }
}
