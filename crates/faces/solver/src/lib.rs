//! hipSOLVER's dense routines, and the batched LU of rocSOLVER. Private to rukh.
//!
//! The two libraries are faces of the same routines, each with its own statuses. As in AMD's libraries, their handle is
//! rocBLAS's. No routine needs a workspace.

mod hipsolver;
mod operands;
mod rocsolver;
mod routines;
