//! Decides which way round a product is computed, and cuts it into tasks.
//!
//! The inner loop runs its vectors along the rows of `b` and `c`, and takes `a` one element at a time. A matrix that
//! lies otherwise has to be transposed on the way, so the transposed product may be the cheaper one.

use super::tile::{BLOCK_BYTES, DEPTH};
use super::{Gemm, Matrices, is_dense};
use rukh_tensor::simd::TILE_ROWS;
use rukh_tensor::tiles::{Tiles, even_part};
use rukh_tensor::{Real, Simd, Team, Tensor};

/// The most real columns of a task, however short its sums are.
const COLUMNS: usize = 1024;
/// The most sums that a task keeps in scratch memory.
const SCRATCH_SUMS: usize = 128 << 10;
/// A task of fewer rows would spend too much of its time on copying `b`.
const FEWEST_ROWS: usize = 24;

/// Rough cycles for each byte of a copy.
const PLAIN_COPY: f64 = 0.04;
const TRANSPOSING_COPY: f64 = 0.12;

pub(super) struct Plan {
    pub is_transposed: bool,
    /// Of `[members, columns, rows]`.
    pub tiles: Tiles,
}

impl Plan {
    pub fn new<T: Real>(gemm: &Gemm, team: &Team, first: &Matrices<'_>, count: usize, is_triangle: bool) -> Self {
        let transposed = &first.transposed();
        let is_transposed = if is_triangle {
            // Rows that meet the diagonal are stored one by one.
            first.c.strides()[0].abs() < first.c.strides()[1].abs()
        } else {
            cycles::<T>(team.simd, transposed) < cycles::<T>(team.simd, first)
        };
        let first = if is_transposed { transposed } else { first };
        let parts = first.parts();
        let lens = [count, first.c.lens()[1], first.c.lens()[0]];
        let panel = team.simd.panel::<T>() / parts;

        let mut columns = even_part(lens[1], most_columns::<T>(first) / parts, panel);
        let is_in_place = gemm.sums_in_place::<T>(&first.c);
        let mut rows =
            if is_in_place { lens[2] } else { even_part(lens[2], SCRATCH_SUMS / columns / parts, TILE_ROWS) };
        // Smaller tiles cost more copies, so they are only for when a thread would be idle for long.
        let leaves_threads_idle =
            |tasks: usize| tasks < team.enough_tasks() && (is_triangle || !tasks.is_multiple_of(team.threads));
        while leaves_threads_idle(Tiles::of_size(&lens, &[1, columns, rows]).count()) {
            if columns > panel && (columns * parts >= rows || rows <= FEWEST_ROWS) {
                columns = even_part(lens[1], columns.div_ceil(2 * panel) * panel, panel);
            } else if rows > FEWEST_ROWS {
                rows = even_part(lens[2], rows.div_ceil(2 * TILE_ROWS) * TILE_ROWS, TILE_ROWS);
            } else {
                break;
            }
        }
        Self { is_transposed, tiles: Tiles::of_size(&lens, &[1, columns, rows]) }
    }
}

/// The real columns of `b` that fit the second cache.
fn most_columns<T: Real>(matrices: &Matrices<'_>) -> usize {
    if matrices.c.lens()[0] <= super::tile::STREAMING_ROWS {
        return COLUMNS;
    }
    let depth = (matrices.a.lens()[1] * matrices.parts()).clamp(1, DEPTH);
    (BLOCK_BYTES / size_of::<T>() / depth).min(COLUMNS)
}

/// A guess at what one core needs for the product, this way round.
fn cycles<T: Real>(simd: Simd, matrices: &Matrices<'_>) -> f64 {
    let Matrices { a, b, c } = matrices;
    let parts = matrices.parts();
    let columns = c.lens()[1] * parts;
    let copy = |matrix: &Tensor<'_>, is_needed: bool| {
        let per_byte = match is_dense(matrix, 1) {
            true if matrix.ty() == T::TYPE && !is_needed => 0.0,
            true => PLAIN_COPY,
            false => TRANSPOSING_COPY,
        };
        per_byte * matrix.count() as f64 * size_of::<T>() as f64
    };
    // Two multiplications start in each cycle, but one vector of columns has too few sums for that.
    let vectors = (columns.div_ceil(simd.lanes::<T>()) as f64).max(1.3);
    let arithmetic = (a.lens()[0].next_multiple_of(2) * a.lens()[1] * parts) as f64 * vectors / 2.0;
    let passes_over_a = columns.div_ceil(most_columns::<T>(matrices)) as f64;
    arithmetic + copy(a, false) * passes_over_a + copy(b, true) + 2.0 * copy(c, false)
}
