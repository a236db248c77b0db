//! Moves the texels of a region of an image. Each call is done when it returns.

use crate::agent::Agent;
use crate::session::Face;
use crate::status::{Code, Status, require};
use rukh_ffi::{In, export};
use rukh_image::{Geometry, Image};
use rukh_memory::Bytes;
use rukh_runtime::Address;
use rukh_runtime::memory::descriptor;

/// `hsa_ext_image_region_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Region {
    offset: [u32; 3],
    range: [u32; 3],
}

/// The rows of a region, in an image or in plain memory.
struct Rows {
    bytes: Bytes,
    length: usize,
    offsets: Vec<usize>,
}

impl Rows {
    fn of(image: &Image, Region { offset, range }: Region) -> Result<Self, Code> {
        // A region counts the layers of lines along y.
        let along_axes = |[x, y, z]: [u32; 3]| if image.geometry == Geometry::Lines { [x, z, y] } else { [x, y, z] };
        let offset = along_axes(offset);
        let range = along_axes(range).map(|along| along.max(1));
        require((0..3).all(|axis| offset[axis].saturating_add(range[axis]) <= image.size[axis]))?;
        let rows = (0..range[2]).flat_map(|z| (0..range[1]).map(move |y| [offset[0], offset[1] + y, offset[2] + z]));
        Ok(Self {
            bytes: Address(image.address).resolve(image.bytes() as usize)?,
            length: range[0] as usize * image.format.bytes() as usize,
            offsets: rows.map(|first| (image.address_of(first) - image.address) as usize).collect(),
        })
    }

    /// As many as `like` has, with `height` in each slice. A pitch that is too small leaves no gaps.
    fn in_memory(start: Address, [row, slice]: [usize; 2], like: &Self, height: usize) -> Result<Self, Code> {
        let row = row.max(like.length);
        let slice = slice.max(row.saturating_mul(height));
        let offset = |number: usize| {
            (number / height).saturating_mul(slice).saturating_add((number % height).saturating_mul(row))
        };
        let count = like.offsets.len();
        let bytes = start.resolve(offset(count - 1).saturating_add(like.length))?;
        Ok(Self { bytes, length: like.length, offsets: (0..count).map(offset).collect() })
    }

    fn copy_from(&self, source: &Self) -> Status {
        require(self.length == source.length && self.bytes.is_writable())?;
        for (&to, &from) in self.offsets.iter().zip(&source.offsets) {
            self.bytes.copy_from(to, &source.bytes, from, self.length);
        }
        Ok(())
    }
}

fn find(agent: Agent, handle: Address) -> Result<Image, Code> {
    agent.gpu()?;
    Ok(descriptor::find(handle)?.image.ok_or(Code::INVALID_ARGUMENT)?.0)
}

/// The region's rows in the image, and in memory.
fn both_sides(image: &Image, region: Region, memory: Address, pitches: [usize; 2]) -> Result<[Rows; 2], Code> {
    let in_image = Rows::of(image, region)?;
    let height = if image.geometry.axes() > 1 { region.range[1].max(1) } else { 1 };
    let in_memory = Rows::in_memory(memory, pitches, &in_image, height as usize)?;
    Ok([in_image, in_memory])
}

pub fn table() -> [*const (); 4] {
    [
        hsa_ext_image_copy as *const (),
        hsa_ext_image_import as *const (),
        hsa_ext_image_export as *const (),
        hsa_ext_image_clear as *const (),
    ]
}

export!(
    fn hsa_ext_image_copy(
        agent: Agent,
        from: Address,
        from_offset: In<[u32; 3]>,
        to: Address,
        to_offset: In<[u32; 3]>,
        range: In<[u32; 3]>,
    ) -> Status {
        let from = find(agent, from)?;
        let to = find(agent, to)?;
        require(from.format == to.format)?;
        let range = range.get()?;
        let source = Rows::of(&from, Region { offset: from_offset.get()?, range })?;
        Rows::of(&to, Region { offset: to_offset.get()?, range })?.copy_from(&source)
    }

    fn hsa_ext_image_import(
        agent: Agent,
        from: Address,
        row: usize,
        slice: usize,
        to: Address,
        region: In<Region>,
    ) -> Status {
        let [in_image, in_memory] = both_sides(&find(agent, to)?, region.get()?, from, [row, slice])?;
        in_image.copy_from(&in_memory)
    }

    fn hsa_ext_image_export(
        agent: Agent,
        from: Address,
        to: Address,
        row: usize,
        slice: usize,
        region: In<Region>,
    ) -> Status {
        let [in_image, in_memory] = both_sides(&find(agent, from)?, region.get()?, to, [row, slice])?;
        in_memory.copy_from(&in_image)
    }

    /// `colour` has the components as a kernel would write them. An image of depths takes only one.
    fn hsa_ext_image_clear(agent: Agent, handle: Address, colour: In<u32>, region: In<Region>) -> Status {
        let image = find(agent, handle)?;
        let rows = Rows::of(&image, region.get()?)?;
        let texel = image.encode_one(|component| colour.at(component).unwrap_or(0));
        let row: Vec<u8> = texel.into_iter().cycle().take(rows.length).collect();
        require(!colour.is_null() && rows.bytes.is_writable())?;
        rows.offsets.iter().for_each(|&offset| rows.bytes.write(offset, &row));
        Ok(())
    }
);
