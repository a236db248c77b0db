//! Copies of vectors and matrices between the host and a device. Each is a copy of a rectangle.

use crate::export::functions;
use crate::operands::{Matrix, Vector};
use rukh_operand::{Status, ensure, refuse};
use rukh_runtime::Handle;
use rukh_runtime::queueing::transfer::{self, When};
use rukh_runtime::work::Direction::{self, ToDevice, ToHost};
use rukh_runtime::work::{self, MemoryCopy};

fn copy([rows, columns, size]: [i64; 3], from: Matrix, to: Matrix, when: When) -> Status {
    if rows == 0 || columns == 0 {
        return Ok(());
    }
    ensure!(rows > 0 && columns > 0, Size, "there are {rows} × {columns} elements");
    ensure!(size > 0, Size, "elem_size is {size}");
    let step = from.leading.min(to.leading);
    ensure!(step >= rows, Size, "an increment or a leading dimension is {step}, and must be at least {rows}");
    from.place.require()?;
    to.place.require()?;
    let bytes = |elements: i64| (elements as usize).saturating_mul(size as usize);
    let side = |matrix: Matrix| work::Side::rows(matrix.place.address, bytes(matrix.leading), bytes(rows));
    let extent = [bytes(rows), columns as usize, 1];
    let start = || {
        let copy = MemoryCopy { to: side(to)?, from: side(from)?, extent, direction: Some(Direction::Any) };
        transfer::copy(copy, when)
    };
    start().map_err(|error| refuse!(Device, "the source or the destination cannot be copied ({error:?})"))
}

fn as_row(vector: Vector) -> Matrix {
    Matrix { place: vector.place, leading: vector.increment }
}

/// In a stream, a copy fails if the side that should be the device's is plain memory of the host.
fn copy_later(lens: [i64; 3], direction: Direction, from: Matrix, to: Matrix, stream: Handle) -> Status {
    let place = if direction == ToDevice { to.place } else { from.place };
    let is_refused_or_empty = lens.iter().any(|&len| len <= 0) || place.address.is_null();
    ensure!(is_refused_or_empty || place.address.record().is_ok(), Device, "{} is not the device's", place.name);
    copy(lens, from, to, When::Later(stream))
}

functions!(
    /// The addresses say which way a copy goes, so each `get` is its `set`.
    #[rocblas(widths: set_vector, get_vector)]
    #[hipblas(single: SetVector, GetVector)]
    fn copy_vector(n: i64, elem_size: i64, x: Vector, y: Vector) -> Status {
        copy([1, n, elem_size], as_row(x), as_row(y), When::Now)
    }

    #[rocblas(widths: set_vector_async(ToDevice), get_vector_async(ToHost))]
    #[hipblas(single: SetVectorAsync(ToDevice), GetVectorAsync(ToHost))]
    fn copy_vector_later<const direction: Direction>(
        n: i64,
        elem_size: i64,
        x: Vector,
        y: Vector,
        stream: Handle,
    ) -> Status {
        copy_later([1, n, elem_size], direction, as_row(x), as_row(y), stream)
    }

    #[rocblas(widths: set_matrix, get_matrix)]
    #[hipblas(single: SetMatrix, GetMatrix)]
    fn copy_matrix(rows: i64, cols: i64, elem_size: i64, a: Matrix, b: Matrix) -> Status {
        copy([rows, cols, elem_size], a, b, When::Now)
    }

    #[rocblas(widths: set_matrix_async(ToDevice), get_matrix_async(ToHost))]
    #[hipblas(single: SetMatrixAsync(ToDevice), GetMatrixAsync(ToHost))]
    fn copy_matrix_later<const direction: Direction>(
        rows: i64,
        cols: i64,
        elem_size: i64,
        a: Matrix,
        b: Matrix,
        stream: Handle,
    ) -> Status {
        copy_later([rows, cols, elem_size], direction, a, b, stream)
    }
);
