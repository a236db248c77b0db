//! The ways in which a routine takes a matrix of which only a part is stored.

use crate::operands::{Matrix, Packed, Shaped};
use rukh_math::Tensor;
use rukh_math::blas::structured::{Meaning, Storage, Structured};
use rukh_operand::blas::Triangle;
use rukh_operand::{Status, ensure};

/// The arguments that give one triangle of a square matrix.
#[derive(Clone, Copy)]
pub enum Half {
    Full(Matrix),
    Packed(Packed),
    /// With so many diagonals beside the main one.
    Band(usize, Matrix),
}

/// All of a [`Structured`] matrix but its memory.
#[derive(Clone, Copy)]
pub struct Structure {
    storage: Storage,
    meaning: Meaning,
    lens: [usize; 2],
    /// A guess at what one core needs for a walk over it.
    pub cycles: f64,
}

/// Even rocBLAS's `_64` functions take no such matrix with a size beyond 32 bits, unless it is empty.
fn require_narrow(lens: [usize; 2], width: usize) -> Status {
    let largest = lens[0].max(lens[1]).max(width);
    ensure!(largest <= i32::MAX as usize || lens.contains(&0), Size, "a size is {largest}, which is too large");
    Ok(())
}

impl Structure {
    pub fn band(a: Matrix, lens: [usize; 2], [below, above]: [usize; 2], meaning: Meaning) -> Status<(Self, Shaped)> {
        require_narrow(lens, below.max(above))?;
        let diagonals = below + above + 1;
        let cycles = 2.0 * diagonals as f64 * lens[1] as f64;
        Ok((Self { storage: Storage::Band { below, above }, meaning, lens, cycles }, a.of([diagonals, lens[1]])?))
    }

    pub fn half(a: Half, uplo: Triangle, n: usize, meaning: Meaning) -> Status<(Self, Shaped)> {
        require_narrow([n, n], 0)?;
        let is_lower = uplo == Triangle::Lower;
        let (storage, shaped) = match a {
            Half::Full(a) => (Storage::Triangle { is_lower }, a.with_leading()?.of([n, n])?),
            Half::Packed(ap) => (Storage::Packed { is_lower }, ap.of(n * (n + 1) / 2)),
            Half::Band(k, a) => return Self::band(a, [n, n], if is_lower { [k, 0] } else { [0, k] }, meaning),
        };
        Ok((Self { storage, meaning, lens: [n, n], cycles: n as f64 * n as f64 }, shaped))
    }

    pub fn on(self, stored: Tensor<'_>) -> Structured<'_> {
        Structured { stored, storage: self.storage, meaning: self.meaning, lens: self.lens }
    }
}
