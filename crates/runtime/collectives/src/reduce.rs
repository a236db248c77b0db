//! The arithmetic of reductions.

use half::{bf16, f16};
use rukh_memory::Bytes;
use serde::{Deserialize, Serialize};
use std::ops::{Add, Mul};

/// So much of each buffer is read before any is written, which lets a result take the place of a source.
const CHUNK_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reduction {
    Sum,
    Product,
    Maximum,
    Minimum,
    Average,
}

/// Each type of element, with the type that it is combined in, and how that adds and multiplies.
macro_rules! elements {
    ($($name:ident $stored:ty => $wide:ty: $widen:expr, $narrow:expr, $add:expr, $multiply:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Element { $($name),* }

        impl Element {
            pub fn bytes(self) -> usize {
                match self { $(Self::$name => size_of::<$stored>()),* }
            }
        }

        impl Reduction {
            /// Combines the chunks in the order of their ranks, and leaves the result in the first.
            fn combine(self, element: Element, chunks: &mut [Vec<u8>]) {
                match element {$(Element::$name => {
                    let read = |bytes: &[u8; size_of::<$stored>()]| $widen(<$stored>::from_le_bytes(*bytes));
                    let mut totals: Vec<$wide> = chunks[0].as_chunks().0.iter().map(read).collect();
                    for chunk in &chunks[1..] {
                        let pairs = totals.iter_mut().zip(chunk.as_chunks().0.iter().map(read));
                        match self {
                            Self::Sum | Self::Average => pairs.for_each(|(total, next)| *total = $add(*total, next)),
                            Self::Product => pairs.for_each(|(total, next)| *total = $multiply(*total, next)),
                            Self::Maximum => pairs.for_each(|(total, next)| *total = next.max(*total)),
                            Self::Minimum => pairs.for_each(|(total, next)| *total = next.min(*total)),
                        }
                    }
                    if self == Self::Average {
                        totals.iter_mut().for_each(|total| *total /= chunks.len() as $wide);
                    }
                    let places = chunks[0].as_chunks_mut().0.iter_mut();
                    places.zip(totals).for_each(|(place, total)| *place = <$stored>::to_le_bytes($narrow(total)));
                })*}
            }
        }
    };
}

elements! {
    Int8 i8 => i32: i32::from, |total| total as i8, i32::wrapping_add, i32::wrapping_mul;
    Uint8 u8 => u32: u32::from, |total| total as u8, u32::wrapping_add, u32::wrapping_mul;
    Int32 i32 => i64: i64::from, |total| total as i32, i64::wrapping_add, i64::wrapping_mul;
    Uint32 u32 => u64: u64::from, |total| total as u32, u64::wrapping_add, u64::wrapping_mul;
    Int64 i64 => i64: i64::from, i64::from, i64::wrapping_add, i64::wrapping_mul;
    Uint64 u64 => u64: u64::from, u64::from, u64::wrapping_add, u64::wrapping_mul;
    Float16 f16 => f32: f32::from, f16::from_f32, Add::add, Mul::mul;
    Float32 f32 => f32: f32::from, f32::from, Add::add, Mul::mul;
    Float64 f64 => f64: f64::from, f64::from, Add::add, Mul::mul;
    Bfloat16 bf16 => f32: f32::from, bf16::from_f32, Add::add, Mul::mul;
}

/// A copy of `values`, each multiplied by the one element of `factor`.
pub fn scaled(element: Element, values: &Bytes, factor: &Bytes) -> Bytes {
    let mut bytes = vec![0; element.bytes()];
    factor.read(0, &mut bytes);
    let products = Bytes::owned(bytes.repeat(values.length() / element.bytes()));
    Reduction::Product.run(element, &[values, &products], &[&products]);
    products
}

impl Reduction {
    /// All have one length.
    pub(crate) fn run(self, element: Element, sources: &[&Bytes], results: &[&Bytes]) {
        let length = results.first().map_or(0, |first| first.length());
        let mut chunks = vec![Vec::new(); sources.len()];
        for start in (0..length).step_by(CHUNK_BYTES) {
            for (chunk, source) in chunks.iter_mut().zip(sources) {
                chunk.resize(CHUNK_BYTES.min(length - start), 0);
                source.read(start, chunk);
            }
            self.combine(element, &mut chunks);
            results.iter().for_each(|result| result.write(start, &chunks[0]));
        }
    }
}
