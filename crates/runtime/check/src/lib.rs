//! Finds the bugs that hardware hides, and explains them and faults. Private to rukh.
//!
//! The checks that follow each instruction are one [`Observer`](rukh_exec::Observer), in `checker`. They learn what an
//! instruction reads and writes from its IR, once, in `kernel`. Where one cannot tell, it stays silent.
#![forbid(unsafe_code)]

mod barrier;
mod checker;
pub mod explain;
mod kernel;
mod moment;
mod overrun;
mod race;
mod registers;
mod sparing;
pub mod streams;
mod uninit;
mod wait;

pub use checker::Launch;
pub use kernel::subject::{Subject, thread_id};
pub use uninit::copied::check_copy_to_host;
