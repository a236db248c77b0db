//! Copies of vectors and matrices between the host and a device. Each is one of HIP's copies of a rectangle.

use crate::handles::Handle;
use crate::library::{Status, at_least, ensure};
use std::ffi::c_int;

unsafe extern "C" {
    safe fn rukh_hip_hipMemcpy2D(
        to: u64,
        to_pitch: usize,
        from: u64,
        from_pitch: usize,
        width: usize,
        height: usize,
        kind: c_int,
    ) -> c_int;
    safe fn rukh_hip_hipMemcpy2DAsync(
        to: u64,
        to_pitch: usize,
        from: u64,
        from_pitch: usize,
        width: usize,
        height: usize,
        kind: c_int,
        stream: Handle,
    ) -> c_int;
}

/// Each side is an address, and how many elements its columns are apart.
fn copy(
    [rows, columns, size]: [c_int; 3],
    (from, from_step): (u64, c_int),
    (to, to_step): (u64, c_int),
    stream: Option<Handle>,
) -> Status {
    const EITHER_WAY: c_int = 4;
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    let size = at_least("elem_size", size, 1)?;
    let (width, height) =
        (at_least("rows", rows, 1)? * size, at_least("the number of columns or elements", columns, 1)?);
    let from_pitch = at_least("the source's stride", from_step, rows)? * size;
    let to_pitch = at_least("the destination's stride", to_step, rows)? * size;
    let error = match stream {
        None => rukh_hip_hipMemcpy2D(to, to_pitch, from, from_pitch, width, height, EITHER_WAY),
        Some(stream) => rukh_hip_hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, EITHER_WAY, stream),
    };
    ensure!(error == 0, Pointer, "the source or the destination cannot be copied (HIP's error {error})");
    Ok(())
}

macro_rules! transfers {
    ($($vector:ident, $vector_async:ident, $matrix:ident, $matrix_async:ident;)*) => {$(
        export!(
            fn $vector(n: c_int, size: c_int, x: u64, incx: c_int, y: u64, incy: c_int) -> Status {
                copy([1, n, size], (x, incx), (y, incy), None)
            }

            fn $vector_async(n: c_int, size: c_int, x: u64, incx: c_int, y: u64, incy: c_int, stream: Handle) -> Status {
                copy([1, n, size], (x, incx), (y, incy), Some(stream))
            }

            fn $matrix(rows: c_int, columns: c_int, size: c_int, a: u64, lda: c_int, b: u64, ldb: c_int) -> Status {
                copy([rows, columns, size], (a, lda), (b, ldb), None)
            }

            fn $matrix_async(rows: c_int, columns: c_int, size: c_int, a: u64, lda: c_int, b: u64, ldb: c_int, stream: Handle) -> Status {
                copy([rows, columns, size], (a, lda), (b, ldb), Some(stream))
            }
        );
    )*};
}

transfers! {
    rocblas_set_vector, rocblas_set_vector_async, rocblas_set_matrix, rocblas_set_matrix_async;
    rocblas_get_vector, rocblas_get_vector_async, rocblas_get_matrix, rocblas_get_matrix_async;
}
