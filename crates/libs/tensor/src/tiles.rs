//! Cuts a box of indices into tiles.

use smallvec::SmallVec;
use std::ops::Range;

pub type Lens = SmallVec<[usize; crate::MAX_RANK]>;
pub type Tile = SmallVec<[Range<usize>; crate::MAX_RANK]>;

pub struct Tiles {
    lens: Lens,
    /// Tiles at the far edges may be smaller.
    pub size: Lens,
}

impl Tiles {
    /// Tiles of about equal size, with at most `most` points each, as long along the last axes as that allows.
    pub fn new(lens: &[usize], most: usize) -> Self {
        let mut size = Lens::from_slice(lens);
        let mut room = most.max(1);
        for size in size.iter_mut().rev() {
            *size = even_part(*size, room, 1);
            room /= *size;
        }
        Self::of_size(lens, &size)
    }

    pub fn of_size(lens: &[usize], size: &[usize]) -> Self {
        Self { lens: lens.into(), size: size.into() }
    }

    pub fn count(&self) -> usize {
        self.lens.iter().zip(&self.size).map(|(len, size)| len.div_ceil(*size)).product()
    }

    /// The points of the largest tile.
    pub fn volume(&self) -> usize {
        self.size.iter().product()
    }

    pub fn get(&self, mut index: usize) -> Tile {
        let mut tile: Tile = self.lens.iter().map(|_| 0..0).collect();
        for ((range, &len), &size) in tile.iter_mut().zip(&self.lens).zip(&self.size).rev() {
            let count = len.div_ceil(size);
            *range = index % count * size..len.min((index % count + 1) * size);
            index /= count;
        }
        tile
    }

    pub fn iter(&self) -> impl Iterator<Item = Tile> {
        (0..self.count()).map(|index| self.get(index))
    }
}

/// The size of the fewest equal parts of `len` that are multiples of `unit` and, but for that, at most `most`.
pub fn even_part(len: usize, most: usize, unit: usize) -> usize {
    let units = len.div_ceil(unit).max(1);
    units.div_ceil(units.div_ceil((most / unit).max(1))) * unit
}

/// `whole` in parts of `size`.
pub fn parts(whole: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    whole.clone().step_by(size).map(move |start| start..whole.end.min(start + size))
}

pub fn lens_of(tile: &[Range<usize>]) -> Lens {
    tile.iter().map(Range::len).collect()
}

/// The strides of an array that has no gaps, with its last axis innermost.
pub fn packed_strides(lens: &[usize], innermost: usize) -> Lens {
    (0..lens.len()).map(|axis| lens[axis + 1..].iter().product::<usize>() * innermost).collect()
}

/// The offset of each point of a box, with its last axis innermost.
pub fn offsets(start: usize, lens: &[usize], strides: &[usize]) -> Vec<usize> {
    lens.iter().zip(strides).filter(|(len, _)| **len != 1).fold(vec![start], |outer, (&len, &stride)| {
        let mut all = Vec::with_capacity(outer.len() * len);
        outer.into_iter().for_each(|first| all.extend((0..len).map(|index| first + index * stride)));
        all
    })
}

/// The indices of each point of a box, with its last axis innermost.
pub fn points(tile: &[Range<usize>]) -> impl Iterator<Item = Lens> {
    let first = (!tile.iter().any(Range::is_empty)).then(|| tile.iter().map(|range| range.start).collect());
    std::iter::successors(first, |point: &Lens| {
        let axis = (0..tile.len()).rfind(|&axis| point[axis] + 1 < tile[axis].end)?;
        let kept = point[..axis].iter().copied();
        let reset = tile[axis + 1..].iter().map(|range| range.start);
        Some(kept.chain([point[axis] + 1]).chain(reset).collect())
    })
}
