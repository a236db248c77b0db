//! The LU factorisation, and what follows from it. Without a place for the pivots, a routine does not pivot.

use crate::array::Place;
use crate::call::Call;
use crate::member::{Member, Slot};
use rukh_lapack::block_tridiagonal::BlockTridiagonal;
use rukh_lapack::{Matrix, Structure, copy, lu, swap_rows, triangular};
use rukh_operand::blas::{Operation, Triangle};
use rukh_operand::{Status, ensure};

fn factor(member: &Member, a: Matrix, pivots: Option<Slot>) -> (Vec<usize>, usize) {
    let (swaps, info) = lu::factor(member.threads, a, pivots.is_some());
    if let Some(pivots) = pivots {
        member.set_integers(pivots, &swaps.iter().map(|&row| row as i64 + 1).collect::<Vec<_>>());
    }
    (swaps, info)
}

fn row_of(pivot: i64, rows: usize) -> Status<usize> {
    ensure!(pivot >= 1 && pivot as usize <= rows, Value, "a pivot is {pivot}, and the rows are 1 to {rows}");
    Ok(pivot as usize - 1)
}

fn swaps(member: &Member, pivots: Option<Slot>, rows: usize) -> Status<Vec<usize>> {
    pivots.into_iter().flat_map(|pivots| member.integers(pivots)).map(|pivot| row_of(pivot, rows)).collect()
}

pub fn getrf(call: &mut Call, m: usize, n: usize, a: Place, pivots: Option<Place>) {
    let a = call.matrix(a, m, n);
    let pivots = pivots.map(|pivots| call.integers(pivots, m.min(n)));
    call.run([m, n, m.min(n) / 3], move |member| Ok(factor(member, member.matrix(a), pivots).1));
}

pub fn getrs(call: &mut Call, trans: Operation, n: usize, nrhs: usize, a: Place, pivots: Place, b: Place) {
    let a = call.matrix(a, n, n);
    let pivots = call.integers(pivots, n);
    let b = call.matrix(b, n, nrhs);
    call.run([n, nrhs, n], move |member| {
        let [a, b] = [a, b].map(|slot| member.matrix(slot));
        if !b.is_empty() {
            let swaps = swaps(member, Some(pivots), n)?;
            match trans {
                Operation { transposes: false, .. } => lu::solve(member.threads, a, &swaps, b),
                Operation { conjugates: false, .. } => lu::solve_on_right(member.threads, b.transposed(), a, &swaps),
                Operation { conjugates: true, .. } => lu::solve_on_right(member.threads, b.adjoint(), a, &swaps),
            }
        }
        Ok(0)
    });
}

/// `x` may be `b`.
pub fn gesv(call: &mut Call, n: usize, nrhs: usize, a: Place, pivots: Place, b: Place, x: Place) {
    let a = call.matrix(a, n, n);
    let pivots = call.integers(pivots, n);
    let is_in_place = b.address == x.address;
    let [b, x] = [b, x].map(|place| call.matrix(place, n, nrhs));
    call.run([n, n / 3 + nrhs, n], move |member| {
        let [a, b, x] = [a, b, if is_in_place { b } else { x }].map(|slot| member.matrix(slot));
        let (swaps, info) = factor(member, a, Some(pivots));
        copy(b, x);
        if info == 0 {
            lu::solve(member.threads, a, &swaps, x);
        }
        Ok(info)
    });
}

/// `inverse` may be `a`.
pub fn getri(call: &mut Call, n: usize, a: Place, pivots: Option<Place>, inverse: Place) {
    let [a, inverse] = [a, inverse].map(|place| call.matrix(place, n, n));
    let pivots = pivots.map(|pivots| call.integers(pivots, n));
    call.run([n; 3], move |member| {
        Ok(lu::invert(member.threads, member.matrix(a), &swaps(member, pivots, n)?, member.matrix(inverse)))
    });
}

pub fn trtri(call: &mut Call, uplo: Triangle, is_unit: bool, n: usize, a: Place) {
    let a = call.matrix(a, n, n);
    let structure = match (uplo, is_unit) {
        (Triangle::Lower, false) => Structure::Lower,
        (Triangle::Lower, true) => Structure::UnitLower,
        (Triangle::Upper, false) => Structure::Upper,
        (Triangle::Upper, true) => Structure::UnitUpper,
    };
    call.run([n, n, n / 3], move |member| {
        Ok(triangular::invert(member.threads, member.matrix(a).with_structure(structure)))
    });
}

/// Swaps the rows from `first` to `last` with their pivots, or with a negative increment, from `last` to `first`.
pub fn laswp(call: &mut Call, n: usize, a: Place, [first, last]: [i64; 2], pivots: Place, increment: i64) {
    let first = call.at_least("k1", first, 1).max(1);
    let last = call.at_least("k2", last, first).max(first);
    call.require("incx", increment != 0, "not be 0");
    let most_rows = a.leading.1 as usize;
    let a = call.matrix(a, 1, n);
    let step = increment.unsigned_abs() as usize;
    let position = move |row: usize| (row - first).saturating_mul(step).saturating_add(first - 1);
    let pivots = call.integers(pivots, if n > 0 { position(last).saturating_add(1) } else { 1 });
    call.run([last - first, n, 1], move |member| {
        if n > 0 {
            let pivots = member.integers(pivots);
            let pair = |row: usize| Ok([row_of(row as i64, most_rows)?, row_of(pivots[position(row)], most_rows)?]);
            let mut pairs = (first..=last).map(pair).collect::<Status<Vec<_>>>()?;
            if increment < 0 {
                pairs.reverse();
            }
            let rows = pairs.as_flattened().iter().max().map_or(0, |row| row + 1);
            swap_rows(member.resized(a, [rows, n])?, &pairs);
        }
        Ok(0)
    });
}

/// `geblttrf_npvt`, or with right-hand sides and their count, `geblttrs_npvt`.
pub fn block_tridiagonal(call: &mut Call, nb: usize, blocks: usize, diagonals: [Place; 3], x: Option<(Place, usize)>) {
    let beside = blocks.saturating_sub(1);
    let counts = [beside, blocks, beside];
    let diagonals = [0, 1, 2].map(|index| call.matrix(diagonals[index], nb, nb.saturating_mul(counts[index])));
    let x = x.map(|(x, nrhs)| call.matrix(x, nb, nrhs.saturating_mul(blocks)));
    call.run([nb, nb, nb.saturating_mul(blocks)], move |member| {
        let [below, diagonal, above] = diagonals.map(|slot| member.matrix(slot));
        let matrix = BlockTridiagonal { below, diagonal, above };
        let Some(x) = x else { return Ok(matrix.factor(member.threads)) };
        matrix.solve(member.threads, member.matrix(x));
        Ok(0)
    });
}
