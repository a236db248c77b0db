//! HSA's extension for images and samplers. Its opaque layout is rows without gaps.

use crate::agent::Agent;
use crate::session::Face;
use crate::status::{Code, Status, require};
use rukh_ffi::{In, Out, enumeration, export};
use rukh_image::{ALIGNMENT, AddressMode, Channels, Filter, Geometry, Image, Sampler};
use rukh_runtime::Address;
use rukh_runtime::memory::descriptor::{self, Descriptor};
use std::ffi::c_int;

/// How many functions the table of version 1.0 has.
pub const FIRST_TABLE_LENGTH: usize = 10;
const LINEAR_LAYOUT: u32 = 1;

enumeration! {
    /// `hsa_ext_image_geometry_t`. The last two are for depths.
    RawGeometry: Geometry {
        0 => Geometry::Line,
        1 => Geometry::Plane,
        2 => Geometry::Volume,
        3 => Geometry::Lines,
        4 => Geometry::Planes,
        5 => Geometry::Buffer,
        6 => Geometry::Plane,
        7 => Geometry::Planes,
    }

    /// `hsa_ext_sampler_addressing_mode_t`. The first leaves it open.
    RawAddressMode: AddressMode {
        0 => AddressMode::Wrap,
        1 => AddressMode::Clamp,
        2 => AddressMode::Border,
        3 => AddressMode::Wrap,
        4 => AddressMode::Mirror,
    }
}

/// `hsa_ext_image_format_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct RawFormat {
    ty: u32,
    order: u32,
}

/// `hsa_ext_image_descriptor_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Description {
    geometry: RawGeometry,
    size: [usize; 3],
    layers: usize,
    format: RawFormat,
}

/// In bytes. 0 leaves no gaps.
#[derive(Clone, Copy, Default)]
struct Pitches {
    row: usize,
    slice: usize,
}

/// Marks the descriptors that HSA has made.
struct OfHsa;

impl RawFormat {
    fn channels(self) -> Result<Channels, Code> {
        let channels = Channels::from_numbers(self.ty, self.order);
        channels.filter(|channels| channels.format().is_some()).ok_or(Code::IMAGE_FORMAT_UNSUPPORTED)
    }
}

fn lay_out(
    agent: Agent,
    description: In<Description>,
    access: u32,
    pitches: Pitches,
) -> Result<(Image, Channels), Code> {
    let device = agent.gpu()?;
    let Description { geometry, size: [width, height, depth], layers, format } = description.get()?;
    require((1..=3).contains(&access))?;
    let geometry = geometry.get().ok_or(Code::INVALID_ARGUMENT)?;
    let channels = format.channels()?;
    let height = if geometry.axes() > 1 { height } else { 1 };
    let depth = if geometry.axes() > 2 { depth } else { 1 };
    let size = [width, height, if geometry.has_layers() { layers.max(1) } else { depth }];
    let image = Image::new(geometry, size, channels).ok_or(Code::IMAGE_SIZE_UNSUPPORTED)?;
    descriptor::can_describe(device, &image).then_some(()).ok_or(Code::IMAGE_FORMAT_UNSUPPORTED)?;
    Ok((image.with_pitches(pitches.row, pitches.slice).ok_or(Code::IMAGE_PITCH_UNSUPPORTED)?, channels))
}

fn capability(agent: Agent, geometry: RawGeometry, format: In<RawFormat>, mask: Out<u32>) -> Status {
    /// Reading, writing, both, and one layout for all of them.
    const ALL_ACCESS: u32 = 0x17;
    let device = agent.gpu()?;
    let geometry = geometry.get().ok_or(Code::INVALID_ARGUMENT)?;
    let image = format.get()?.channels().ok().and_then(|channels| Image::new(geometry, [1; 3], channels));
    Ok(mask.set(if image.is_some_and(|image| descriptor::can_describe(device, &image)) { ALL_ACCESS } else { 0 })?)
}

fn describe_data(image: &Image, answer: Out<[u64; 2]>) -> Status {
    Ok(answer.set([image.slice_pitch() * u64::from(image.size[2]), ALIGNMENT])?)
}

fn create(agent: Agent, (mut image, channels): (Image, Channels), data: Address, handle: Out<Address>) -> Status {
    let is_aligned = data.0.is_multiple_of(ALIGNMENT) || image.geometry == Geometry::Buffer;
    require(!data.is_null() && is_aligned && !handle.is_null())?;
    image.address = data.0;
    publish(agent, Some((image, channels)), None, handle)
}

/// `fields` are the modes of coordinates and of filtering, and then so many address modes.
fn create_sampler(agent: Agent, fields: In<c_int>, modes: usize, handle: Out<Address>) -> Status {
    let fields = fields.to_vec(2 + modes)?;
    require(matches!(fields[..2], [0 | 1, 0 | 1]) && !handle.is_null())?;
    let mode = |axis: usize| RawAddressMode(fields[2 + axis % modes]).get().ok_or(Code::INVALID_ARGUMENT);
    let sampler = Sampler {
        address_modes: [mode(0)?, mode(1)?, mode(2)?],
        is_normalized: fields[0] == 1,
        filter: if fields[1] == 1 { Filter::Linear } else { Filter::Nearest },
        level_filter: None,
    };
    publish(agent, None, Some(sampler), handle)
}

fn publish(agent: Agent, image: Option<(Image, Channels)>, sampler: Option<Sampler>, handle: Out<Address>) -> Status {
    let described = Descriptor { device: agent.gpu()?, image, sampler, description: Box::new(OfHsa) };
    Ok(handle.set(descriptor::publish(described)?)?)
}

pub fn destroy_all() {
    descriptor::withdraw_all(|descriptor| descriptor.description.is::<OfHsa>());
}

/// `hsa_ext_images_1_pfn_t`, which has the functions that move texels in its middle.
pub fn table([copy, import, export, clear]: [*const (); 4]) -> [usize; 14] {
    [
        hsa_ext_image_get_capability as *const (),
        hsa_ext_image_data_get_info as *const (),
        hsa_ext_image_create as *const (),
        hsa_ext_image_destroy as *const (),
        copy,
        import,
        export,
        clear,
        hsa_ext_sampler_create as *const (),
        hsa_ext_sampler_destroy as *const (),
        hsa_ext_image_get_capability_with_layout as *const (),
        hsa_ext_image_data_get_info_with_layout as *const (),
        hsa_ext_image_create_with_layout as *const (),
        hsa_ext_sampler_create_v2 as *const (),
    ]
    .map(|function| function as usize)
}

export!(
    fn hsa_ext_image_get_capability(
        agent: Agent,
        geometry: RawGeometry,
        format: In<RawFormat>,
        mask: Out<u32>,
    ) -> Status {
        capability(agent, geometry, format, mask)
    }

    fn hsa_ext_image_get_capability_with_layout(
        agent: Agent,
        geometry: RawGeometry,
        format: In<RawFormat>,
        layout: u32,
        mask: Out<u32>,
    ) -> Status {
        require(layout == LINEAR_LAYOUT)?;
        capability(agent, geometry, format, mask)
    }

    fn hsa_ext_image_data_get_info(
        agent: Agent,
        description: In<Description>,
        access: u32,
        answer: Out<[u64; 2]>,
    ) -> Status {
        describe_data(&lay_out(agent, description, access, Pitches::default())?.0, answer)
    }

    fn hsa_ext_image_data_get_info_with_layout(
        agent: Agent,
        description: In<Description>,
        access: u32,
        layout: u32,
        row: usize,
        slice: usize,
        answer: Out<[u64; 2]>,
    ) -> Status {
        require(layout == LINEAR_LAYOUT)?;
        describe_data(&lay_out(agent, description, access, Pitches { row, slice })?.0, answer)
    }

    fn hsa_ext_image_create(
        agent: Agent,
        description: In<Description>,
        data: Address,
        access: u32,
        image: Out<Address>,
    ) -> Status {
        create(agent, lay_out(agent, description, access, Pitches::default())?, data, image)
    }

    fn hsa_ext_image_create_with_layout(
        agent: Agent,
        description: In<Description>,
        data: Address,
        access: u32,
        layout: u32,
        row: usize,
        slice: usize,
        image: Out<Address>,
    ) -> Status {
        require(layout == LINEAR_LAYOUT)?;
        create(agent, lay_out(agent, description, access, Pitches { row, slice })?, data, image)
    }

    #[alias(hsa_ext_sampler_destroy)]
    fn hsa_ext_image_destroy(agent: Agent, handle: Address) -> Status {
        agent.gpu()?;
        Ok(descriptor::withdraw(handle)?)
    }

    fn hsa_ext_sampler_create(agent: Agent, description: In<c_int>, sampler: Out<Address>) -> Status {
        create_sampler(agent, description, 1, sampler)
    }

    fn hsa_ext_sampler_create_v2(agent: Agent, description: In<c_int>, sampler: Out<Address>) -> Status {
        create_sampler(agent, description, 3, sampler)
    }
);
