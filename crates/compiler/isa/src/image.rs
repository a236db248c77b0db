//! The operands of image instructions, whose number of registers follows from their modifiers.

use crate::{Field, Format, Generation, Instruction};

/// For each value of `Dim`: its name, how many coordinates it has, and how many of those have gradients.
pub(crate) const DIMENSIONS: [(&str, usize, usize); 8] = [
    ("1D", 1, 1),
    ("2D", 2, 2),
    ("3D", 3, 3),
    ("CUBE", 3, 2),
    ("1D_ARRAY", 2, 1),
    ("2D_ARRAY", 3, 2),
    ("2D_MSAA", 3, 2),
    ("2D_MSAA_ARRAY", 4, 2),
];
const VOLUME: usize = 2;

impl Instruction {
    /// Before gfx10, only the image's descriptor tells how many coordinates there are.
    pub fn names_dimension(&self) -> bool {
        self.generation() >= Generation::Gfx10
    }

    /// How many of the address's registers hold gradients. They come first.
    pub fn gradient_words(&self) -> usize {
        self.gradients(self.field(Field::Dim) as usize)
    }

    fn gradients(&self, dimension: usize) -> usize {
        let (_, _, axes) = DIMENSIONS[dimension];
        if self.opcode.name.ends_with("_d") { 2 * axes } else { 0 }
    }

    fn address_words(&self, dimension: usize) -> usize {
        let name = self.opcode.name;
        if name.ends_with("resinfo") {
            return 1;
        }
        let (_, coordinates, _) = DIMENSIONS[dimension];
        let rest = coordinates + usize::from(name.ends_with("_l") || name.ends_with("_mip"));
        self.gradients(dimension) + if self.flag(Field::A16) { rest.div_ceil(2) } else { rest }
    }

    /// How many registers the text shows for the address. Where the encoding does not say, LLVM shows the fewest.
    pub(crate) fn shown_address_words(&self) -> usize {
        if !self.names_dimension() && self.gradient_words() == 0 {
            return 1;
        }
        self.address_words(self.field(Field::Dim) as usize)
    }

    /// How many of the address's registers are named one by one. The rest follow the last of those.
    pub(crate) fn named_address_words(&self) -> usize {
        match (self.generation(), self.opcode.format) {
            (Generation::Gfx12, Format::Sample) => 4,
            (Generation::Gfx12, _) => 5,
            _ => 1 + 4 * self.field(Field::Nsa) as usize,
        }
    }

    /// The number of the register of each word that an image's address may have.
    pub fn address_registers(&self) -> impl Iterator<Item = u16> {
        let count = if self.names_dimension() { self.shown_address_words() } else { self.address_words(VOLUME) };
        (0..count).map(|word| {
            let named = word.min(self.named_address_words() - 1);
            let first = named.checked_sub(1).map_or(self.field(Field::Addr) as u8, |more| self.more_addresses[more]);
            u16::from(first) + (word - named) as u16
        })
    }

    pub(crate) fn image_data_words(&self) -> u8 {
        let is_gather = self.opcode.name.contains("gather");
        let components = if is_gather { 4 } else { self.field(Field::Dmask).count_ones().max(1) as u8 };
        let is_packed = self.flag(Field::D16) && self.generation() > Generation::Gfx8;
        u8::from(self.flag(Field::Tfe)) + if is_packed { components.div_ceil(2) } else { components }
    }
}
