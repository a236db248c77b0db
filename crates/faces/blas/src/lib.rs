//! rocBLAS and hipBLAS. Their matrices lie column by column. Private to rukh.
//!
//! A routine is written once, inside [`functions!`](export::functions), which exports it from both libraries for each
//! type of element, form of batch and width of index. [`arguments`] converts what C passes. The routine makes the
//! remaining checks in rocBLAS's order, describes its [`operands`], and queues arithmetic from `rukh_math`, most often
//! as an [`update`].

mod arguments;
mod context;
mod datatype;
mod entry;
mod export;
mod level1;
mod level2;
mod level3;
mod operands;
mod private;
mod status;
mod transfers;
mod update;
mod workspace;
