//! The enumerations that say how a matrix is used.

use rukh_ffi::enumeration;
pub use rukh_math::blas::structured::Operation;

/// On which side of a product a matrix stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// Which half of a square matrix is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Triangle {
    Upper,
    Lower,
}

enumeration! {
    /// `rocblas_operation`.
    pub RawOperation: Operation {
        111 => Operation { transposes: false, conjugates: false },
        112 => Operation { transposes: true, conjugates: false },
        113 => Operation { transposes: true, conjugates: true },
    }

    /// `rocblas_fill`.
    pub RawTriangle: Triangle { 121 => Triangle::Upper, 122 => Triangle::Lower }

    /// `rocblas_side`.
    pub RawSide: Side { 141 => Side::Left, 142 => Side::Right }
}
