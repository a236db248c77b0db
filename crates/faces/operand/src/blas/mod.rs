//! What rocBLAS and the solvers share. As in AMD's libraries, they have one kind of handle, and their matrices lie
//! column by column.

mod batch;
mod call;
pub mod context;
mod element;
mod enumerations;
mod factor;
mod run;
mod status;

pub use batch::{Batch, MemberShape, Members, Spacing};
pub use call::Call;
pub use element::{BF, C, D, DataType, ElementType, H, S, Z};
pub use enumerations::{Operation, RawOperation, RawSide, RawTriangle, Side, Triangle};
pub use factor::{Factor, FactorPointer};
pub use run::ResultPointer;
pub use status::{Answer, Hipblas, Rocblas};
