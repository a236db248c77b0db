//! The layers other than convolution. Their tensors are `[n, c, …]`.

mod activation;
pub mod batch_norm;
mod ctc;
mod local_response;
mod pooling;
mod softmax;
mod traverse;

pub use activation::Activation;
pub use ctc::{Ctc, Labelled};
pub use local_response::LocalResponse;
pub use pooling::{Pooling, PoolingMode};
pub use softmax::Softmax;
pub use traverse::{map, sum_to};
