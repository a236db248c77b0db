//! Eigenvalues and eigenvectors of symmetric tridiagonal matrices. Each is given by its diagonal and the one beside it.

use super::eigen::{Wanted, failure};
use crate::arguments::Basis;
use crate::array::Place;
use crate::call::Call;
use crate::member::{Member, Slot};
use rukh_lapack::eigen::{self, Eigen, Selection};
use rukh_lapack::{Element, Matrix, copy, fill, product};
use rukh_operand::{ensure, refuse};
use std::ops::Range;

pub fn diagonals(call: &mut Call, n: usize, [diagonal, beside]: [Place; 2]) -> [Slot; 2] {
    [call.reals(diagonal, n), call.reals(beside, n.saturating_sub(1))]
}

/// Of the block that has these rows, which must not be empty unless the matrix is.
fn solve(
    member: &Member,
    slots: [Slot; 2],
    rows: Range<usize>,
    selection: &Selection,
    vectors: Option<Element>,
) -> Option<Eigen> {
    let [diagonal, beside] = slots.map(|slot| member.matrix(slot));
    let beside = beside.block(rows.start..rows.end.saturating_sub(1), ..);
    eigen::of_tridiagonal(member.threads, [diagonal.block(rows, ..), beside], selection, vectors)
}

/// `sterf`, `steqr` and `stedc`. `values` may be the diagonal.
pub fn stedc(
    call: &mut Call,
    basis: Basis,
    wanted: Wanted,
    n: usize,
    matrix: [Place; 2],
    [values, vectors]: [Place; 2],
) {
    let choice = wanted.choose(call, n, f64::NEG_INFINITY);
    let matrix = diagonals(call, n, matrix);
    let values = call.reals(values, choice.most);
    let vectors = (basis != Basis::None).then(|| call.matrix(vectors, n, n));
    call.run([n; 3], move |member| {
        choice.report(member, 0);
        let vectors = vectors.map(|slot| member.matrix(slot));
        let Some(mut found) = solve(member, matrix, 0..n, &choice.selection, vectors.map(Matrix::element)) else {
            return Ok(failure(member.matrix(values)));
        };
        if let Some(vectors) = vectors {
            if basis == Basis::Original {
                found.vectors = product(member.threads, vectors, found.vectors.view());
            }
            copy(found.vectors.view(), vectors.block(.., ..found.values.len()));
        }
        choice.report(member, found.values.len());
        member.matrix(values).set_reals(&found.values);
        Ok(0)
    });
}

/// Some eigenvalues, each with its block. The places are those of `nsplit`, `W`, `iblock` and `isplit`.
pub fn stebz(call: &mut Call, wanted: Wanted, is_by_blocks: bool, n: usize, matrix: [Place; 2], places: [Place; 4]) {
    let choice = wanted.choose(call, n, f64::NEG_INFINITY);
    let matrix = diagonals(call, n, matrix);
    let [block_count, values, blocks, ends] = places;
    let block_count = call.integers(block_count, 1);
    let values = call.reals(values, n);
    let [blocks, ends] = [blocks, ends].map(|place| call.integers(place, n));
    let element = call.element();
    call.run([0; 3], move |member| {
        let [diagonal, beside] = matrix.map(|slot| member.matrix(slot).reals());
        let block_ends = eigen::block_ends(element, &diagonal, &beside);
        member.set_integers(block_count, &[block_ends.len() as i64]);
        member.set_integers(ends, &block_ends.iter().map(|&end| end as i64).collect::<Vec<_>>());
        choice.report(member, 0);
        let mut all = Vec::new();
        for (block, &end) in (1..).zip(&block_ends) {
            let Some(found) = solve(member, matrix, all.len()..end, &Selection::All, None) else {
                return Ok(failure(member.matrix(values)));
            };
            all.extend(found.values.into_iter().map(|value| (value, block)));
        }
        all.sort_by(|one, other| one.0.total_cmp(&other.0));
        let chosen = choice.selection.among(&all.iter().map(|&(value, _)| value).collect::<Vec<_>>());
        let chosen = &mut all[chosen];
        if is_by_blocks {
            chosen.sort_by_key(|&(_, block)| block);
        }
        let (found_values, found_blocks): (Vec<f64>, Vec<i64>) = chosen.iter().copied().unzip();
        member.matrix(values).set_reals(&found_values);
        member.set_integers(blocks, &found_blocks);
        choice.report(member, chosen.len());
        Ok(0)
    });
}

/// The eigenvectors of values that `stebz` found. The places are those of `nev`, `W`, `iblock`, `isplit` and `Z`.
pub fn stein(call: &mut Call, n: usize, matrix: [Place; 2], places: [Place; 5], failures: Place) {
    // rocSOLVER wants `E` even for one row.
    call.reals(matrix[1], n.min(1));
    let matrix = diagonals(call, n, matrix);
    let [count, values, blocks, ends, vectors] = places;
    let count = call.integers(count, 1);
    let values = call.reals(values, n);
    let [blocks, ends] = [blocks, ends].map(|place| call.integers(place, n));
    let vectors = call.matrix(vectors, n, 1);
    call.zeroed_integers(failures, n);
    call.run([n; 3], move |member| {
        let count = if n == 0 { 0 } else { member.integers(count)[0] as usize };
        ensure!(count <= n, Value, "nev is {}, and n is {n}", count as i64);
        let values = member.matrix(values).reals();
        let ends = [&[0], &member.integers(ends)[..]].concat();
        let vectors = member.resized(vectors, [n, count])?;
        fill(vectors, 0.0);
        let mut column = 0;
        for run in member.integers(blocks)[..count].chunk_by(i64::eq) {
            let bounds = ends.get((run[0] as usize).wrapping_sub(1)..).and_then(<[_]>::first_chunk);
            let rows = bounds.map(|&[start, end]| start as usize..end as usize);
            let rows = rows.filter(|rows| run.len() <= rows.len() && rows.end <= n);
            let rows = rows.ok_or_else(|| refuse!(Value, "iblock and isplit do not describe the matrix's blocks"))?;
            let Some(mut found) = solve(member, matrix, rows.clone(), &Selection::All, Some(vectors.element())) else {
                return Ok(failure(vectors));
            };
            for _ in run {
                // Each vector is taken once, so that equal values get orthogonal ones.
                let distance = |index: &usize| (found.values[*index] - values[column]).abs();
                let nearest = (0..rows.len()).min_by(|one, other| distance(one).total_cmp(&distance(other)));
                let nearest = nearest.unwrap_or(0);
                found.values[nearest] = f64::INFINITY;
                copy(found.vectors.view().column(nearest), vectors.block(rows.clone(), column..=column));
                column += 1;
            }
        }
        Ok(0)
    });
}
