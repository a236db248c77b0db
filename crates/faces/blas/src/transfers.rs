//! Copies of vectors and matrices between the host and a device. Each is a copy of a rectangle.

use crate::status::Face;
use rukh_ffi::export;
use rukh_operand::{Status, at_least, refuse};
use rukh_runtime::queueing::transfer::{self, When};
use rukh_runtime::work::{self, Direction, MemoryCopy};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

/// Each side is an address, and how many elements its columns are apart.
fn copy(
    [rows, columns, size]: [c_int; 3],
    (from, from_step): (Address, c_int),
    (to, to_step): (Address, c_int),
    when: When,
) -> Status {
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    let size = at_least("elem_size", size, 1)?;
    let width = at_least("rows", rows, 1)? * size;
    let height = at_least("the number of columns or elements", columns, 1)?;
    let from_pitch = at_least("the source's stride", from_step, rows)? * size;
    let to_pitch = at_least("the destination's stride", to_step, rows)? * size;
    let start = || {
        let to = work::Side::rows(to, to_pitch, width)?;
        let from = work::Side::rows(from, from_pitch, width)?;
        transfer::copy(MemoryCopy { to, from, extent: [width, height, 1], direction: Some(Direction::Any) }, when)
    };
    start().map_err(|error| refuse!(Pointer, "the source or the destination cannot be copied ({error:?})"))
}

// The addresses say which way a copy goes, so each `get` is its `set`.
export!(
    #[alias(rocblas_get_vector)]
    fn rocblas_set_vector(n: c_int, size: c_int, x: Address, incx: c_int, y: Address, incy: c_int) -> Status {
        copy([1, n, size], (x, incx), (y, incy), When::Now)
    }

    #[alias(rocblas_get_vector_async)]
    fn rocblas_set_vector_async(
        n: c_int,
        size: c_int,
        x: Address,
        incx: c_int,
        y: Address,
        incy: c_int,
        stream: Handle,
    ) -> Status {
        copy([1, n, size], (x, incx), (y, incy), When::Later(stream))
    }

    #[alias(rocblas_get_matrix)]
    fn rocblas_set_matrix(
        rows: c_int,
        columns: c_int,
        size: c_int,
        a: Address,
        lda: c_int,
        b: Address,
        ldb: c_int,
    ) -> Status {
        copy([rows, columns, size], (a, lda), (b, ldb), When::Now)
    }

    #[alias(rocblas_get_matrix_async)]
    fn rocblas_set_matrix_async(
        rows: c_int,
        columns: c_int,
        size: c_int,
        a: Address,
        lda: c_int,
        b: Address,
        ldb: c_int,
        stream: Handle,
    ) -> Status {
        copy([rows, columns, size], (a, lda), (b, ldb), When::Later(stream))
    }
);
