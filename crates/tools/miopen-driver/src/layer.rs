//! The convolution that the flags describe.

use crate::flags::Flags;
use anyhow::{Result, bail, ensure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Data,
    Weights,
}

impl Direction {
    /// The tensors that it reads and the one that it writes, as positions in `[x, w, y]`.
    pub fn tensors(self) -> [usize; 3] {
        match self {
            Self::Forward => [0, 1, 2],
            Self::Data => [2, 1, 0],
            Self::Weights => [2, 0, 1],
        }
    }
}

/// The lists have a value for each spatial dimension.
pub struct Layer {
    pub is_transposed: bool,
    pub groups: usize,
    /// `[n, c, …]`
    pub x: Vec<usize>,
    pub w: Vec<usize>,
    pub pads: Vec<usize>,
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    pub output_pads: Vec<usize>,
}

impl Layer {
    pub fn new(flags: &Flags<'_>) -> Result<Self> {
        let axes: &[&str] = match flags.at_least("spatial_dim", 0)? {
            2 => &["h", "w"],
            3 => &["d", "h", "w"],
            other => bail!("--spatial_dim is {other}, and must be 2 or 3"),
        };
        let list = |name: &str, least| {
            axes.iter().map(|axis| flags.at_least(&format!("{name}_{axis}"), least)).collect::<Result<Vec<_>>>()
        };
        let is_transposed = match flags.text("mode") {
            "conv" => false,
            "trans" => true,
            other => bail!("--mode is {other:?}, and must be conv or trans"),
        };
        let c = flags.at_least("in_channels", 1)?;
        let k = flags.at_least("out_channels", 1)?;
        let groups = flags.at_least("group_count", 0)?.max(1);
        ensure!(
            c % groups == 0 && k % groups == 0,
            "--group_count {groups} does not divide both --in_channels {c} and --out_channels {k}"
        );

        let input = list("in", 1)?;
        let filter = list("fil", 1)?;
        let strides = list("conv_stride", 1)?;
        let dilations = list("dilation", 1)?;
        let heeds_mode =
            !is_transposed && (dilations.iter().all(|&step| step == 1) || filter.iter().all(|&len| len == 1));
        let same = |axis: usize| filter[axis].saturating_sub((input[axis] - 1) % strides[axis] + 1) / 2;
        let pads = match flags.text("pad_mode") {
            "same" if heeds_mode => (0..axes.len()).map(same).collect(),
            "valid" if heeds_mode => vec![0; axes.len()],
            "default" | "same" | "valid" => list("pad", 0)?,
            other => bail!("--pad_mode is {other:?}, and must be default, same or valid"),
        };
        let x = [vec![flags.at_least("batchsize", 1)?, c], input].concat();
        let w = [if is_transposed { vec![c, k / groups] } else { vec![k, c / groups] }, filter].concat();
        Ok(Self { is_transposed, groups, x, w, pads, strides, dilations, output_pads: list("trans_output_pad", 0)? })
    }
}
