//! Where each matrix and bias lies among a network's weights, as in MIOpen.
//!
//! All matrices come first, then all biases. In both parts, each layer has those of the input for each direction, and
//! then those of the state for each direction.

use super::Cell;
use rukh_tensor::Tensor;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Network {
    pub cell: Cell,
    /// The sizes of one step's input, and of one direction's state.
    pub input: usize,
    pub hidden: usize,
    pub layers: usize,
    pub directions: usize,
    pub has_biases: bool,
    /// The first layer adds its input to each gate as it is, with no matrix.
    pub skips_input: bool,
}

/// What a matrix multiplies, or a bias goes with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Input,
    State,
}

impl Network {
    /// Of one side of a layer, for all directions.
    pub fn rows(&self) -> usize {
        self.directions * self.cell.gates() * self.hidden
    }

    pub fn columns(&self, layer: usize, side: Side) -> usize {
        match (side, layer) {
            (Side::State, _) => self.hidden,
            (Side::Input, 0) => self.input * usize::from(!self.skips_input),
            (Side::Input, _) => self.directions * self.hidden,
        }
    }

    pub fn matrices(&self, layer: usize, side: Side) -> Range<usize> {
        let both = |layer| self.columns(layer, Side::Input) + self.hidden;
        let before = if layer == 0 { 0 } else { both(0) + (layer - 1) * both(1) };
        let first = before + if side == Side::State { self.columns(layer, Side::Input) } else { 0 };
        first * self.rows()..(first + self.columns(layer, side)) * self.rows()
    }

    pub fn biases(&self, layer: usize, side: Side) -> Range<usize> {
        let size = if self.has_biases { self.rows() } else { 0 };
        let first = self.matrices(self.layers, Side::Input).start + (2 * layer + side as usize) * size;
        first..first + size
    }

    pub fn weight_count(&self) -> usize {
        self.biases(self.layers, Side::Input).start
    }

    /// `[rows, columns]`
    pub(super) fn matrix<'a>(&self, weights: Tensor<'a>, layer: usize, side: Side) -> Tensor<'a> {
        weights.narrowed(0, self.matrices(layer, side)).split(0, self.rows())
    }
}
