//! An open Vulkan device, and its pipelines.
#![allow(unsafe_code, reason = "it calls Vulkan")]

use crate::choice::{Candidate, Loader};
use crate::closing;
use ash::prelude::VkResult;
use ash::vk;

/// Of the launch, which is one of many in its buffer, and of the report.
pub(crate) const BINDINGS: [vk::DescriptorType; 2] =
    [vk::DescriptorType::STORAGE_BUFFER_DYNAMIC, vk::DescriptorType::STORAGE_BUFFER];

pub(crate) struct Card {
    pub candidate: Candidate,
    pub device: ash::Device,
    pub imports: ash::ext::external_memory_host::Device,
    pub memories: vk::PhysicalDeviceMemoryProperties,
    pub family: u32,
    pub set_layout: vk::DescriptorSetLayout,
    pub layout: vk::PipelineLayout,
}

pub(crate) struct Pipeline {
    card: &'static Card,
    pub handle: vk::Pipeline,
}

impl Card {
    /// It is never closed.
    pub fn open(loader: &Loader, candidate: Candidate) -> VkResult<&'static Self> {
        let instance = &loader.instance;
        let features = vk::PhysicalDeviceFeatures::default().shader_int16(true).shader_int64(true).shader_float64(true);
        let mut of_1_1 = vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(true);
        let mut of_1_2 = vk::PhysicalDeviceVulkan12Features::default()
            .shader_int8(true)
            .shader_float16(candidate.has_halves)
            .storage_buffer8_bit_access(true)
            .shader_buffer_int64_atomics(candidate.target.has_wide_atomics)
            .buffer_device_address(true)
            .vulkan_memory_model(true);
        let mut of_1_3 = vk::PhysicalDeviceVulkan13Features::default()
            .subgroup_size_control(true)
            .compute_full_subgroups(true)
            .shader_integer_dot_product(true)
            .maintenance4(true);
        let binding = |(number, ty)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(number)
                .descriptor_type(ty)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        let bindings: Vec<_> = (0..).zip(BINDINGS).map(binding).collect();
        let first_group = [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE).size(12)];
        // SAFETY: the candidate has all that is asked for here, or Vulkan 1.3 demands it. Each structure outlives its
        // call.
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
                .push_next(&mut of_1_1)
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
                memories: instance.get_physical_device_memory_properties(candidate.device),
                family,
                device,
                candidate,
            })))
        }
    }

    /// The size of its largest heap.
    pub fn own_bytes(&self) -> u64 {
        let heaps = self.memories.memory_heaps_as_slice().iter();
        let own = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        own.map(|heap| heap.size).max().unwrap_or(0)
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
            Ok(Pipeline { card: self, handle: made.map_err(|(_, error)| error)?[0] })
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let Ok(_driver) = closing::enter() else { return };
        // SAFETY: a dispatch borrows it until that is over.
        unsafe { self.card.device.destroy_pipeline(self.handle, None) };
    }
}
