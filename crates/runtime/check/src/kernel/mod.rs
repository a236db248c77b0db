//! What the checks can tell from a kernel's code alone, before they see what its waves do.

pub mod note;
pub mod role;
mod spelling;
pub mod subject;
pub mod timing;
