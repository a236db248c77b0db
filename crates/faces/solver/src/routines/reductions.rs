//! Reduces a matrix to a tridiagonal or a bidiagonal one.

use super::{adjoint_if, reversed_if};
use crate::array::Place;
use crate::call::Call;
use rukh_lapack::bidiagonal::{self, Findings};
use rukh_lapack::{copy, tridiagonal};
use rukh_operand::blas::Triangle;

pub fn sytrd(call: &mut Call, uplo: Triangle, n: usize, a: Place, [diagonal, beside, scales]: [Place; 3]) {
    let steps = n.saturating_sub(1);
    let slots = [call.matrix(a, n, n), call.reals(diagonal, n), call.reals(beside, steps), call.vector(scales, steps)];
    call.run([n; 3], move |member| {
        let [a, diagonal, beside, scales] = slots.map(|slot| reversed_if(uplo == Triangle::Upper, member.matrix(slot)));
        tridiagonal::reduce(member.threads, a, scales);
        copy(a.diagonal(), diagonal);
        copy(a.block(n - steps.., ..).diagonal(), beside);
        Ok(0)
    });
}

pub fn latrd(call: &mut Call, uplo: Triangle, n: usize, k: usize, [a, beside, scales, w]: [Place; 4]) {
    call.require("k", k <= n, "be at most n");
    // rocSOLVER wants these two even for one row.
    let steps = if n == 1 { 1 } else { n.saturating_sub(1) };
    let slots = [call.matrix(a, n, n), call.reals(beside, steps), call.vector(scales, steps), call.matrix(w, n, k)];
    call.run([n, n, k], move |member| {
        let [a, beside, scales, w] = slots.map(|slot| reversed_if(uplo == Triangle::Upper, member.matrix(slot)));
        tridiagonal::reduce_panel(member.threads, a, beside, scales, w);
        Ok(0)
    });
}

/// `gebrd`. With the width of a panel and the places of `x` and `y`, it is `labrd`.
pub fn gebrd(call: &mut Call, m: usize, n: usize, places: [Place; 5], panel: Option<(usize, [Place; 2])>) {
    let [a, diagonal, beside, left_scales, right_scales] = places;
    let count = panel.map_or(m.min(n), |(width, _)| width);
    call.require("k", count <= m.min(n), "be at most m and n");
    let a = call.matrix(a, m, n);
    let diagonal = call.reals(diagonal, count);
    let beside = call.reals(beside, if panel.is_some() { count } else { count.saturating_sub(1) });
    let mut scales = [left_scales, right_scales].map(|place| call.vector(place, count));
    let mut sides = panel.map(|(_, [x, y])| [call.matrix(x, m, count), call.matrix(y, n, count)]);
    if m < n {
        scales.reverse();
        sides.iter_mut().for_each(|sides| sides.reverse());
    }
    call.run([m, n, 2 * count], move |member| {
        let a = adjoint_if(m < n, member.matrix(a));
        let scales = scales.map(|slot| member.matrix(slot));
        let findings = Findings { diagonal: member.matrix(diagonal), beside: member.matrix(beside), scales };
        match sides {
            Some([x, y]) => bidiagonal::reduce_panel(member.threads, a, findings, member.matrix(x), member.matrix(y)),
            None => bidiagonal::reduce(member.threads, a, findings),
        }
        Ok(0)
    });
}
