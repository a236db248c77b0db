//! The layers other than convolution. Their tensors are `[n, c, …]`.

mod activation;
pub mod batch_norm;
mod ctc;
mod dropout;
mod local_response;
mod loops;
pub mod normalisation;
mod parameters;
mod pooling;
mod reduction;
mod softmax;
mod statistics;
mod traverse;

pub use activation::Activation;
pub use ctc::{Ctc, Labelled};
pub use dropout::{Dropout, Generator};
pub use local_response::LocalResponse;
pub use pooling::{Pooling, PoolingMode};
pub use reduction::{Nans, Reduction, sum_to};
pub use softmax::Softmax;
pub(crate) use traverse::copy;
pub use traverse::map;
