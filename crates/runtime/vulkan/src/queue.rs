//! A card's one queue. Each method returns when the card has done what it asks for.
#![allow(unsafe_code, reason = "it calls Vulkan")]

use crate::buffer::{Buffer, Mapped, Reader};
use crate::card::{BINDINGS, Card, Pipeline};
use ash::prelude::VkResult;
use ash::vk;
use rukh_spirv::interface::{MOST_LAUNCH_BYTES, Report};

/// For the launches of one batch.
pub(crate) const BATCH_BYTES: usize = 256 << 10;
/// No device needs a binding to be aligned further.
pub(crate) const LAUNCH_ALIGNMENT: usize = 256;
/// Copies between the host and the card go in pieces of this size.
const STAGING_BYTES: usize = 4 << 20;

pub(crate) struct Queue {
    card: &'static Card,
    queue: vk::Queue,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    set: vk::DescriptorSet,
    pub launches: Mapped,
    pub report: Mapped,
    staging: Mapped,
}

/// A box of a launch's workgroups.
pub(crate) struct Dispatch<'p> {
    pub pipeline: &'p Pipeline,
    /// Where it starts in [`Queue::launches`].
    pub launch: usize,
    pub first: [u32; 3],
    pub size: [u32; 3],
}

/// A buffer, and an offset in it.
pub(crate) type Spot<'b> = (&'b Buffer, u64);

impl Queue {
    /// There may be only one.
    pub fn new(card: &'static Card) -> VkResult<Self> {
        let device = &card.device;
        let launches = Mapped::new(card, BATCH_BYTES + MOST_LAUNCH_BYTES, Reader::Card)?;
        let report = Mapped::new(card, size_of::<Report>(), Reader::Host)?;
        let sizes = BINDINGS.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 });
        let bound = [(&launches, MOST_LAUNCH_BYTES), (&report, size_of::<Report>())]
            .map(|(it, bytes)| vk::DescriptorBufferInfo::default().buffer(it.buffer.handle).range(bytes as u64));
        let set_layouts = [card.set_layout];
        // SAFETY: each structure outlives its call.
        unsafe {
            let sets = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let sets = device.create_descriptor_pool(&sets, None)?;
            let set = vk::DescriptorSetAllocateInfo::default().descriptor_pool(sets).set_layouts(&set_layouts);
            let set = device.allocate_descriptor_sets(&set)?[0];
            for ((buffer, ty), binding) in bound.chunks(1).zip(BINDINGS).zip(0..) {
                let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding).buffer_info(buffer);
                device.update_descriptor_sets(&[write.descriptor_type(ty)], &[]);
            }
            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(card.family);
            let pool = device.create_command_pool(&pool, None)?;
            let commands = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            Ok(Self {
                card,
                queue: device.get_device_queue(card.family, 0),
                pool,
                commands: device.allocate_command_buffers(&commands)?[0],
                fence: device.create_fence(&vk::FenceCreateInfo::default(), None)?,
                set,
                launches,
                report,
                staging: Mapped::new(card, STAGING_BYTES, Reader::Host)?,
            })
        }
    }

    /// Records a command for each item. Each sees all that the earlier ones have written, and so does the host.
    ///
    /// # Safety
    /// The commands must be valid.
    unsafe fn submit<T>(&mut self, items: &[T], record: impl Fn(&ash::Device, vk::CommandBuffer, &T)) -> VkResult<()> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let device = &self.card.device;
        let commands = self.commands;
        let stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
        let reads = Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
        let to_all = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(reads | writes)];
        // SAFETY: the last submission is over, and the caller answers for the commands.
        unsafe {
            device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())?;
            device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            for item in items {
                record(device, commands, item);
                let later = stages | Stage::HOST;
                device.cmd_pipeline_barrier(commands, stages, later, vk::DependencyFlags::empty(), &to_all, &[], &[]);
            }
            device.end_command_buffer(commands)?;
            device.queue_submit(self.queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], self.fence)?;
            device.wait_for_fences(&[self.fence], true, u64::MAX)?;
            device.reset_fences(&[self.fence])
        }
    }

    pub fn dispatch(&mut self, dispatches: &[Dispatch<'_>]) -> VkResult<()> {
        let layout = self.card.layout;
        let sets = [self.set];
        let compute = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: a shader touches only the memory that its launch's windows and tables lead to.
        unsafe {
            self.submit(dispatches, |device, commands, dispatch| {
                let [x, y, z] = dispatch.size;
                let first = bytemuck::bytes_of(&dispatch.first);
                device.cmd_bind_pipeline(commands, compute, dispatch.pipeline.handle);
                device.cmd_bind_descriptor_sets(commands, compute, layout, 0, &sets, &[dispatch.launch as u32]);
                device.cmd_push_constants(commands, layout, vk::ShaderStageFlags::COMPUTE, 0, first);
                device.cmd_dispatch(commands, x, y, z);
            })
        }
    }

    /// The stretches lie within their buffers and do not overlap, here and in the methods below.
    pub fn copy(&mut self, to: Spot<'_>, from: Spot<'_>, length: usize) -> VkResult<()> {
        self.copy_between([to, from].map(|(buffer, offset)| (buffer.handle, offset)), length)
    }

    fn copy_between(&mut self, [to, from]: [(vk::Buffer, u64); 2], length: usize) -> VkResult<()> {
        let region = vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size: length as u64 };
        let regions = Vec::from_iter((length > 0).then_some([region]));
        // SAFETY: the caller has chosen the stretches.
        unsafe { self.submit(&regions, |device, commands, it| device.cmd_copy_buffer(commands, from.0, to.0, it)) }
    }

    pub fn write(&mut self, (buffer, offset): Spot<'_>, bytes: &[u8]) -> VkResult<()> {
        for (piece, offset) in bytes.chunks(STAGING_BYTES).zip((offset..).step_by(STAGING_BYTES)) {
            self.staging.bytes()[..piece.len()].copy_from_slice(piece);
            self.copy_between([(buffer.handle, offset), (self.staging.buffer.handle, 0)], piece.len())?;
        }
        Ok(())
    }

    pub fn read(&mut self, (buffer, offset): Spot<'_>, bytes: &mut [u8]) -> VkResult<()> {
        for (piece, offset) in bytes.chunks_mut(STAGING_BYTES).zip((offset..).step_by(STAGING_BYTES)) {
            self.copy_between([(self.staging.buffer.handle, 0), (buffer.handle, offset)], piece.len())?;
            piece.copy_from_slice(&self.staging.bytes()[..piece.len()]);
        }
        Ok(())
    }

    /// Vulkan fills only whole words, so the bytes on either side of those are written.
    pub fn fill(&mut self, (buffer, offset): Spot<'_>, length: usize, mut pattern: [u8; 4]) -> VkResult<()> {
        let head = length.min(offset.wrapping_neg() as usize % 4);
        let tail = (length - head) % 4;
        let words = offset + head as u64..offset + (length - tail) as u64;
        self.write((buffer, offset), &pattern[..head])?;
        pattern.rotate_left(head);
        self.write((buffer, words.end), &pattern[..tail])?;
        let word = u32::from_ne_bytes(pattern);
        // SAFETY: the caller has chosen the stretch, and this part of it is aligned.
        unsafe {
            self.submit(&Vec::from_iter((!words.is_empty()).then_some(words)), |device, commands, words| {
                device.cmd_fill_buffer(commands, buffer.handle, words.start, words.end - words.start, word);
            })
        }
    }
}
