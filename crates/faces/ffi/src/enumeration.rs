//! C's enumerations as arguments.

/// Declares the type of an argument that is a C enumeration, with the meaning of each number.
///
/// C may pass any number, so the type holds the number, and `get` gives `None` for one that has no meaning. The face
/// calls `get` where AMD's library would check the argument, which decides which of several errors a call returns.
///
/// ```
/// #[derive(Clone, Copy, Debug, PartialEq)]
/// enum Side { Left, Right }
///
/// rukh_ffi::enumeration! {
///     /// `rocblas_side`.
///     RawSide: Side { 141 => Side::Left, 142 => Side::Right }
/// }
/// assert_eq!(RawSide(142).get(), Some(Side::Right));
/// assert_eq!(RawSide(7).get(), None);
/// assert_eq!(RawSide::of(Side::Left), Some(RawSide(141)));
/// ```
#[macro_export]
macro_rules! enumeration {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis $name:ident: $meaning:ty { $($number:literal => $value:expr),+ $(,)? }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(transparent)]
        $visibility struct $name(pub std::ffi::c_int);

        #[allow(dead_code, reason = "not every enumeration is both read and written")]
        impl $name {
            pub fn get(self) -> Option<$meaning> {
                match self.0 {
                    $($number => Some($value),)+
                    _ => None,
                }
            }

            /// The first number that has this meaning.
            pub fn of(meaning: $meaning) -> Option<Self> {
                [$($number),+].into_iter().map(Self).find(|raw| raw.get().as_ref() == Some(&meaning))
            }
        }

        $crate::shown_as!($name: |raw| raw.0.to_string());
    )+};
}
