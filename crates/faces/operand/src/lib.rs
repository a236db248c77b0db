//! What the faces of the maths libraries share. Private to rukh.
//!
//! A call checks its arguments, turns each pointer to device memory into an [`Operand`], and gives its arithmetic to a
//! [`Queue`], which runs it in the order of a stream. A bad argument is a [`Refusal`], which the library's [`Face`]
//! prints and turns into a status. [`blas`] has what rocBLAS and the solvers share besides.

mod arguments;
pub mod blas;
mod face;
pub mod handles;
mod host;
mod operand;
mod queue;
mod refusal;

pub use arguments::{at_least, get, put, put_all};
pub use face::{Face, NotSupported, Statuses};
pub use handles::lookup;
pub use host::{host_values, put_host_values};
pub use operand::Operand;
pub use queue::Queue;
pub use refusal::{Fault, Refusal, Status};
