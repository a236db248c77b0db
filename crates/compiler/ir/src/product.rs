//! A product of matrices whose elements are spread over a whole wave.

use crate::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// Each word of `A` and `B` holds two factors, as for [`Op::DotHalves`](crate::Op). The sums are words, which wrap.
    Integer,
    Single,
    Double,
}

/// `D = A × B + C` for each of `blocks` sets of matrices, in all lanes. Floats are summed by one `Fma` after another.
///
/// The operands are `depth` values of `A`, as many of `B`, and those of `C`. The lanes fall into groups of `size`.
/// Group `g` holds `depth` columns of `A` and rows of `B` for block `g % blocks`, with a lane for each row of `A` and
/// each column of `B`. In a value of `C` or `D`, each group holds the row that [`Self::row`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub arithmetic: Arithmetic,
    /// `C` has so many rows and columns: 4, 16 or 32.
    pub size: u8,
    pub blocks: u8,
    pub depth: u8,
    /// So many adjacent rows lie in the same group of adjacent values.
    pub height: u8,
}

impl Product {
    pub fn element_type(&self) -> Type {
        if self.arithmetic == Arithmetic::Double { Type::I64 } else { Type::I32 }
    }

    /// How many values `C` and `D` each take.
    pub fn results(&self, lanes: usize) -> usize {
        usize::from(self.size).pow(2) * usize::from(self.blocks) / lanes
    }

    pub fn operands(&self, lanes: usize) -> usize {
        2 * usize::from(self.depth) + self.results(lanes)
    }

    /// The block and the row of `D` that a group of lanes holds in one of the results.
    #[inline]
    pub fn row(&self, lanes: usize, result: usize, group: usize) -> (usize, usize) {
        // All are powers of two, and this runs too often to divide.
        let [lanes, size, height] = [lanes, self.size.into(), self.height.into()].map(usize::trailing_zeros);
        let side_by_side = (lanes + height).saturating_sub(2 * size);
        let split = |number: usize, bits: u32| (number >> bits, number & ((1 << bits) - 1));
        let (later_blocks, result) = split(result, 2 * size + side_by_side - lanes);
        let (later_rows, row) = split(result, height);
        let (group, block) = split(group, side_by_side);
        (later_blocks << side_by_side | block, (later_rows << (lanes - size - side_by_side) | group) << height | row)
    }
}
