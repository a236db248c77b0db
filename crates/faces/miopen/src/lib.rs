//! MIOpen. Private to rukh.
//!
//! Each layer has a module, with its descriptor and its functions. A function checks the descriptors against each
//! other, finds its operands through a `Call`, and queues arithmetic from `rukh_math`.

mod activation;
mod arguments;
mod batch_norm;
mod context;
mod convolution;
mod ctc;
mod descriptors;
mod dropout;
mod find;
mod fusion;
mod local_response;
mod normalisation;
mod pooling;
mod recurrent;
mod reduction;
mod softmax;
mod status;
mod tensor;
mod tensor_operations;
