//! Convolution, recurrent networks and the other layers, on the views of `rukh_tensor`. Private to rukh.

pub mod conv;
pub mod layers;
mod panel;
pub mod recurrent;
