//! The four types of element.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    F32,
    F64,
    C32,
    C64,
}

impl Element {
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    #[inline]
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// The type of its real part.
    #[inline]
    pub fn real(self) -> Self {
        if matches!(self, Self::F32 | Self::C32) { Self::F32 } else { Self::F64 }
    }

    /// The distance from 1 to the next number.
    #[inline]
    pub fn epsilon(self) -> f64 {
        if self.real() == Self::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    /// The smallest normal number.
    #[inline]
    pub fn smallest(self) -> f64 {
        if self.real() == Self::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
    }
}

/// Calls a generic function with the Rust type of an [`Element`]: `by_element!(a.element(), transpose(a))`.
#[macro_export]
macro_rules! by_element {
    ($element:expr, $function:ident($($argument:expr),*)) => {
        match $element {
            $crate::Element::F32 => $function::<f32>($($argument),*),
            $crate::Element::F64 => $function::<f64>($($argument),*),
            $crate::Element::C32 => $function::<$crate::Complex32>($($argument),*),
            $crate::Element::C64 => $function::<$crate::Complex64>($($argument),*),
        }
    };
}
