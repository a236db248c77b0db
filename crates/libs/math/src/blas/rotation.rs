//! Finds the plane rotations that put a zero into a vector of two.

use super::Complex64;

/// A Givens rotation `[c s; -conj(s) c]`, which takes `(a, b)` to `(r, 0)`.
pub struct Givens {
    pub r: Complex64,
    pub c: f64,
    pub s: Complex64,
}

impl Givens {
    /// Also gives the one number from which BLAS lets a program find `c` and `s` again.
    pub fn real(a: f64, b: f64) -> (Self, f64) {
        if a == 0.0 && b == 0.0 {
            return (Self { r: Complex64::ZERO, c: 1.0, s: Complex64::ZERO }, 0.0);
        }
        let is_a_larger = a.abs() > b.abs();
        let r = a.hypot(b).copysign(if is_a_larger { a } else { b });
        let c = a / r;
        let s = b / r;
        let code = match is_a_larger {
            true => s,
            false if c == 0.0 => 1.0,
            false => 1.0 / c,
        };
        (Self { r: r.into(), c, s: s.into() }, code)
    }

    pub fn complex(a: Complex64, b: Complex64) -> Self {
        if a == Complex64::ZERO {
            return Self { r: b, c: 0.0, s: Complex64::ONE };
        }
        let length = a.norm().hypot(b.norm());
        let direction = a / a.norm();
        Self { r: direction * length, c: a.norm() / length, s: direction * (b.conj() / length) }
    }
}

/// The five numbers that describe a modified Givens rotation: a flag, and then its matrix column by column. The flag
/// says which entries are implied, and those are neither read nor written.
pub type Parameters = [f64; 5];

const FULL: f64 = -1.0;
const UNIT_DIAGONAL: f64 = 0.0;
const UNIT_ANTIDIAGONAL: f64 = 1.0;
const IDENTITY: f64 = -2.0;

/// The matrix row by row, unless it is the identity.
pub fn modified_matrix([flag, h11, h21, h12, h22]: Parameters) -> Option<[f64; 4]> {
    match flag {
        IDENTITY => None,
        UNIT_DIAGONAL => Some([1.0, h12, h21, 1.0]),
        ..UNIT_DIAGONAL => Some([h11, h12, h21, h22]),
        _ => Some([h11, 1.0, -1.0, h22]),
    }
}

/// The vector `(√weights[0] × x, √weights[1] × y)`.
pub struct Weighted {
    pub weights: [f64; 2],
    pub x: f64,
    pub y: f64,
}

impl Weighted {
    /// Finds the modified rotation that makes `y` zero, and updates the weights and `x`.
    pub fn rotate(&mut self, parameters: &mut Parameters) {
        let Self { weights: [d1, d2], x, y } = *self;
        let first = d1 * x * x;
        let second = d2 * y * y;
        if d1 >= 0.0 && d2 * y == 0.0 {
            parameters[0] = IDENTITY;
        } else if d1 < 0.0 || first.abs() <= second.abs() && second < 0.0 {
            // The vector has no real length.
            *parameters = [FULL, 0.0, 0.0, 0.0, 0.0];
            self.weights = [0.0; 2];
            self.x = 0.0;
        } else {
            self.eliminate(first.abs() > second.abs(), parameters);
            self.rescale(parameters);
        }
    }

    fn eliminate(&mut self, is_x_larger: bool, parameters: &mut Parameters) {
        let Self { weights: [d1, d2], x, y } = *self;
        let [flag, h11, h21, h12, h22] = parameters;
        if is_x_larger {
            *flag = UNIT_DIAGONAL;
            *h21 = -y / x;
            *h12 = d2 * y / (d1 * x);
            let determinant = 1.0 - *h12 * *h21;
            self.weights = [d1 / determinant, d2 / determinant];
            self.x = x * determinant;
        } else {
            *flag = UNIT_ANTIDIAGONAL;
            *h11 = d1 * x / (d2 * y);
            *h22 = x / y;
            let determinant = 1.0 + *h11 * *h22;
            self.weights = [d2 / determinant, d1 / determinant];
            self.x = y * determinant;
        }
    }

    /// Brings the weights into the range that BLAS prescribes, at the cost of the matrix's implied entries.
    fn rescale(&mut self, parameters: &mut Parameters) {
        const STEP: f64 = 4096.0;
        const LIMIT: f64 = STEP * STEP;
        for (row, weight) in self.weights.iter_mut().enumerate() {
            while weight.is_finite() && *weight != 0.0 && (weight.abs() <= 1.0 / LIMIT || weight.abs() >= LIMIT) {
                let factor = if weight.abs() >= LIMIT { STEP } else { 1.0 / STEP };
                if let Some([h11, h12, h21, h22]) = modified_matrix(*parameters) {
                    *parameters = [FULL, h11, h21, h12, h22];
                }
                parameters[1 + row] *= factor;
                parameters[3 + row] *= factor;
                *weight /= factor * factor;
                if row == 0 {
                    self.x *= factor;
                }
            }
        }
    }
}
