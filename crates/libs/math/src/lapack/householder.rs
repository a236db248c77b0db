//! QR. `Q` is a product of reflections `1 - scale × v × vᴴ`, where `v` is a 1 and then a column below the diagonal.

use super::{Dense, dot, norm, real, subtract};
use crate::blas::{Field, conjugate_if};

fn reflect<F: Field>(below: &[F], scale: F, x: &mut [F]) {
    let factor = scale * (x[0] + dot(below, &x[1..]));
    x[0] = x[0] - factor;
    subtract(&mut x[1..], factor, below);
}

impl<F: Field> Dense<F> {
    /// Leaves `R` from the diagonal up, and gives the reflections' scales.
    pub fn factor_qr(&mut self) -> Vec<F> {
        let count = self.rows.min(self.columns);
        let step = |at: usize| {
            let (own, rest) = self.split(at);
            let first = own[at];
            let size = norm(&own[at + 1..]);
            if size == 0.0 && first.im() == 0.0 {
                return F::zero();
            }
            own[at] = real(-first.abs().hypot(size).copysign(first.re()));
            let scale = (own[at] - first).over(own[at]);
            let divisor = first - own[at];
            own[at + 1..].iter_mut().for_each(|value| *value = value.over(divisor));
            rest.for_each(|column| reflect(&own[at + 1..], scale.conj(), &mut column[at..]));
            scale
        };
        (0..count).map(step).collect()
    }

    /// Multiplies `c` from the left by `Q`, or by its adjoint.
    pub fn apply_q(&self, scales: &[F], is_adjoint: bool, c: &mut Self) {
        for x in c.columns_mut() {
            for step in 0..scales.len() {
                let at = if is_adjoint { step } else { scales.len() - 1 - step };
                reflect(&self.column(at)[at + 1..], conjugate_if(is_adjoint, scales[at]), &mut x[at..]);
            }
        }
    }
}
