//! The texture unit, which both engines call for every image instruction. Private to rukh.
//!
//! The runtime writes an [`Image`] and a [`Sampler`] as descriptors. A kernel loads those into its registers, and its
//! instruction brings them back here. Texels lie in rows, without tiling.
#![forbid(unsafe_code)]

mod channels;
mod format;
mod image;
mod sampler;
mod sampling;
mod texels;
mod unit;

pub use channels::{ChannelOrder, ChannelType, Channels};
pub use format::{Format, Number};
pub use image::{ALIGNMENT, Geometry, Image, MOST_LAYERS, MOST_TEXELS};
pub use sampler::{AddressMode, Filter, Sampler};
pub use unit::Unit;

/// The unit serves so many lanes at once. Its loops have this fixed length, so that they become vector code.
pub const LANES: usize = 32;

pub type Lanes<T> = [T; LANES];
/// Four components for each lane.
pub type Texels = [Lanes<u32>; 4];

#[inline(always)]
fn each_lane<T: Copy + Default>(of_lane: impl Fn(usize) -> T) -> Lanes<T> {
    let mut lanes = [T::default(); LANES];
    for (lane, place) in lanes.iter_mut().enumerate() {
        *place = of_lane(lane);
    }
    lanes
}
