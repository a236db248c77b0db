//! The factorisation of a symmetric matrix that may be indefinite.

use super::reversed_if;
use crate::array::Place;
use crate::call::Call;
use rukh_lapack::indefinite::Symmetric;
use rukh_operand::blas::Triangle;

/// `sytrf`. With the width of a panel and a place for the number of columns that it factored, it is `lasyf`.
pub fn sytrf(call: &mut Call, uplo: Triangle, n: usize, a: Place, pivots: Place, panel: Option<(usize, Place)>) {
    let a = call.matrix(a, n, n);
    let slot = call.integers(pivots, n);
    let panel = panel.map(|(width, count)| (width, call.integers(count, 1)));
    call.require("nb", panel.is_none_or(|(width, _)| width <= n), "be at most n");
    let is_reversed = uplo == Triangle::Upper;
    call.run([n, n, n / 6], move |member| {
        let matrix = Symmetric { a: reversed_if(is_reversed, member.matrix(a)), is_reversed };
        let found = match panel {
            Some((width, _)) => matrix.factor_panel(member.threads, width),
            None => matrix.factor(member.threads),
        };
        let position = |index: usize| if is_reversed { n - index } else { index + 1 };
        let mut pivots = member.integers(slot);
        for pivot in &found {
            let swapped = position(pivot.swapped) as i64;
            for index in pivot.first..pivot.first + pivot.size {
                pivots[position(index) - 1] = if pivot.size == 1 { swapped } else { -swapped };
            }
        }
        member.set_integers(slot, &pivots);
        if let Some((_, count)) = panel {
            member.set_integers(count, &[found.iter().map(|pivot| pivot.size as i64).sum()]);
        }
        Ok(found.iter().find(|pivot| pivot.is_zero).map_or(0, |pivot| position(pivot.first)))
    });
}
