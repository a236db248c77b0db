//! Recurrent networks. They need no workspace: all that passes between the calls is in the reserve.

mod descriptor;
mod passes;
mod sequences;
mod weights;
