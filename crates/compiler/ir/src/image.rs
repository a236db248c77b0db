//! What an [`Action::Image`](crate::Action) asks of the texture unit.
//!
//! Its operands are the request, the image's descriptor, a sampler or the texel to store, and then the address: any
//! gradients, the coordinates, and any level. It reads four words for each lane.

/// Where the descriptor's eight words start among the operands.
pub const DESCRIPTOR: usize = 1;
/// The four words of the sampler, or of the texel to store.
pub const SAMPLER_OR_TEXEL: usize = 9;
pub const ADDRESS: usize = 13;
/// With the gradients and coordinates of a volume.
pub const MOST_OPERANDS: usize = ADDRESS + 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Load,
    Store,
    /// Gives the two words of a texel's address, and 1 if the image has that texel.
    Locate,
    /// Gives a level's size along each axis, and the number of levels.
    Measure,
    Sample,
    /// Gives one component of each of the four texels that linear filtering would blend.
    Gather,
}

/// How the address chooses a level of a mipmap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    First,
    Given,
    ByGradients,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub operation: Operation,
    pub level: Level,
    /// As an instruction of gfx10 numbers it. `None` leaves it to the descriptor.
    pub dimension: Option<u8>,
    /// Without a dimension: whether the address names a layer, if the image has layers.
    pub names_layer: bool,
    /// Coordinates count texels, whatever the sampler says.
    pub is_unnormalized: bool,
    /// Components have 16 bits.
    pub is_narrow: bool,
    /// The one that is gathered.
    pub component: u8,
}

impl Request {
    /// Each field has four bits.
    pub fn to_word(self) -> u32 {
        let fields = [
            self.operation as u8,
            self.level as u8,
            self.dimension.map_or(0, |dimension| dimension + 1),
            self.names_layer.into(),
            self.is_unnormalized.into(),
            self.is_narrow.into(),
            self.component,
        ];
        fields.into_iter().rfold(0, |word, field| word << 4 | u32::from(field))
    }

    pub fn from_word(word: u32) -> Option<Self> {
        use Operation::*;
        let field = |number: u32| (word >> (4 * number) & 15) as u8;
        Some(Self {
            operation: *[Load, Store, Locate, Measure, Sample, Gather].get(usize::from(field(0)))?,
            level: *[Level::First, Level::Given, Level::ByGradients].get(usize::from(field(1)))?,
            dimension: field(2).checked_sub(1),
            names_layer: field(3) != 0,
            is_unnormalized: field(4) != 0,
            is_narrow: field(5) != 0,
            component: field(6) & 3,
        })
    }
}
