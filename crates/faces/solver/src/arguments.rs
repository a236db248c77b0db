//! The types of the arguments in a signature, and what each becomes for a routine.
//!
//! A bad argument is noted in the call, and something harmless takes its place. So a routine can describe the rest of
//! its arguments, and the call can then give the status that AMD's library would find first.

use crate::array::Place;
use crate::call::Call;
use crate::routines::singular::Vectors;
use rukh_ffi::{Out, enumeration};
use rukh_lapack::Element;
use rukh_lapack::eigen::Pencil;
use rukh_operand::blas::{Operation, Side as Hand, Triangle};
pub use rukh_operand::blas::{RawOperation as Trans, RawSide as Side, RawTriangle as Fill};
use rukh_operand::{decode, put, refuse};
use rukh_runtime::Address;
use std::ffi::c_int;

pub trait Argument {
    type Typed;

    /// It stands in for one that is bad, or that a function which only gives the size of a workspace lacks.
    const ABSENT: Self::Typed;

    fn typed(self, name: &'static str, call: &mut Call) -> Self::Typed;
}

/// As wide as the function's integers.
pub type Int = i64;
/// As precise as the function's elements.
pub type Real = f64;
pub type Stride = i64;
/// A C `int` in a function of any width, such as a mode that changes nothing here.
pub type Flag = c_int;
/// A pointer or a size that no routine needs, such as that of a workspace.
pub type Unused = usize;
/// A result in the host's memory.
pub type HostInt = Out<c_int>;

macro_rules! as_they_are {
    ($($ty:ty = $absent:expr;)*) => {$(
        impl Argument for $ty {
            type Typed = Self;
            const ABSENT: Self = $absent;

            fn typed(self, _: &'static str, _: &mut Call) -> Self {
                self
            }
        }
    )*};
}

as_they_are! {
    i64 = 0;
    f64 = 0.0;
    c_int = 0;
    usize = 0;
}

impl Argument for HostInt {
    type Typed = Option<Self>;
    const ABSENT: Option<Self> = None;

    fn typed(self, _: &'static str, _: &mut Call) -> Option<Self> {
        Some(self)
    }
}

/// Declares a type of argument around a C type, with what it becomes.
macro_rules! wrappers {
    ($(
        $(#[$attribute:meta])*
        $wrapper:ident($raw:ty) -> $typed:ty = $absent:expr,
        |$value:pat_param, $name:pat_param, $call:pat_param| $body:expr;
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $wrapper($raw);

        rukh_ffi::shown_as!($wrapper: |wrapper| wrapper.0.text());

        impl $crate::arguments::Argument for $wrapper {
            type Typed = $typed;
            const ABSENT: $typed = $absent;

            fn typed(self, $name: &'static str, $call: &mut $crate::call::Call) -> $typed {
                let $value = self.0;
                $body
            }
        }
    )*};
}
pub(crate) use wrappers;

wrappers! {
    /// An integer that may not be negative.
    Size(i64) -> usize = 0, |size, name, call| call.at_least(name, size, 0);

    /// How many members the batch has.
    Count(i64) -> () = (), |count, name, call| call.count = call.at_least(name, count, 0);

    /// Device memory.
    Array(Address) -> Place = Place::ABSENT, |address, name, _| Place::new(name, address);

    /// A list of pointers in device memory.
    List(Address) -> Place = Place::ABSENT, |address, name, _| Place::new(name, address).listed();

    /// Where each member's `info` goes.
    Info(Address) -> () = (), |address, name, call| call.set_info(Place::new(name, address));

    /// hipBLAS puts the position of the first bad argument there.
    ArgumentInfo(Out<c_int>) -> () = (), |to, name, call| call.set_argument_info(name, to);

    /// The function only checks its arguments, and says there that it needs no workspace.
    WorkSize(Out<c_int>) -> () = (), |to, name, call| call.answer_query(name, put(name, &to, 0));

    WorkBytes(Out<usize>) -> () = (), |to, name, call| call.answer_query(name, put(name, &to, 0));

    /// A `hipDataType`. All of a call's must be the same.
    DataType(RawDataType) -> () = (), |raw, name, call| call.set_element(name, raw.get());

    /// LAPACK's letter for the singular vectors that are wanted.
    SvdJob(u8) -> Vectors = Vectors::None, |letter, name, call| match letter {
        b'A' => Vectors::All,
        b'S' => Vectors::Thin,
        b'O' => Vectors::Overwrite,
        b'N' => Vectors::None,
        _ => {
            call.blame(name, refuse!(Value, "{name} is {letter}, and not A, S, O or N"));
            Vectors::None
        }
    };
}

macro_rules! from_either_width {
    ($($wrapper:ident)*) => {$(
        impl From<i32> for $wrapper {
            fn from(value: i32) -> Self {
                Self(value.into())
            }
        }

        impl From<i64> for $wrapper {
            fn from(value: i64) -> Self {
                Self(value)
            }
        }
    )*};
}

from_either_width!(Size Count);

/// How the wanted eigenvalues or singular values are named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Range {
    All,
    Values,
    Indices,
}

/// Which eigenvectors of a tridiagonal matrix are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// Those of the matrix that was reduced to it.
    Original,
    Tridiagonal,
    None,
}

/// Which pairs of rows a sequence of rotations turns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    Neighbours,
    WithFirst,
    WithLast,
}

enumeration! {
    /// `rocblas_diagonal`: whether it is taken as ones.
    pub Diagonal: bool { 131 => false, 132 => true }

    /// `rocblas_direct`: whether it is backward.
    pub Direct: bool { 171 => false, 172 => true }

    /// `rocblas_storev`: whether the reflectors are rows.
    pub Storev: bool { 181 => false, 182 => true }

    pub Svect: Vectors { 191 => Vectors::All, 192 => Vectors::Thin, 193 => Vectors::Overwrite, 194 => Vectors::None }

    /// For the routines that cannot overwrite their input.
    pub SvectApart: Vectors { 191 => Vectors::All, 192 => Vectors::Thin, 194 => Vectors::None }

    /// For the routines that find some of the values.
    pub SvectThin: Vectors { 192 => Vectors::Thin, 194 => Vectors::None }

    /// `rocblas_evect` for a dense matrix: whether the eigenvectors are wanted.
    pub Evect: bool { 211 => true, 213 => false }

    pub EvectTridiagonal: Basis { 211 => Basis::Original, 212 => Basis::Tridiagonal, 213 => Basis::None }

    pub Eform: Pencil { 221 => Pencil::Ax, 222 => Pencil::Abx, 223 => Pencil::Bax }

    pub Erange: Range { 231 => Range::All, 232 => Range::Values, 233 => Range::Indices }

    /// `rocblas_eorder`: whether the values are in order within each block only.
    pub Eorder: bool { 241 => true, 242 => false }

    /// `rocblas_esort`. The values are in order either way.
    pub Esort: bool { 251 => false, 252 => true }

    pub Srange: Range { 261 => Range::All, 262 => Range::Values, 263 => Range::Indices }

    pub Pivot: Pairing { 281 => Pairing::Neighbours, 282 => Pairing::WithFirst, 283 => Pairing::WithLast }

    /// `hipsolverEigMode_t`: whether the vectors are wanted.
    pub EigMode: bool { 201 => false, 202 => true }

    pub EigType: Pencil { 211 => Pencil::Ax, 212 => Pencil::Abx, 213 => Pencil::Bax }

    pub EigRange: Range { 221 => Range::All, 222 => Range::Values, 223 => Range::Indices }

    RawDataType: Element { 0 => Element::F32, 1 => Element::F64, 4 => Element::C32, 5 => Element::C64 }
}

macro_rules! enumerations {
    ($($($raw:ident)+: $typed:ty = $absent:expr;)*) => {$($(
        impl Argument for $raw {
            type Typed = $typed;
            const ABSENT: $typed = $absent;

            fn typed(self, name: &'static str, call: &mut Call) -> $typed {
                decode!(name, self).map_err(|refusal| call.blame_enumeration(name, refusal)).unwrap_or(Self::ABSENT)
            }
        }
    )+)*};
}

enumerations! {
    Trans: Operation = Operation { transposes: false, conjugates: false };
    Side: Hand = Hand::Left;
    Fill: Triangle = Triangle::Lower;
    Diagonal Direct Storev Evect Eorder Esort EigMode: bool = false;
    Svect SvectApart SvectThin: Vectors = Vectors::None;
    EvectTridiagonal: Basis = Basis::None;
    Eform EigType: Pencil = Pencil::Ax;
    Erange Srange EigRange: Range = Range::All;
    Pivot: Pairing = Pairing::Neighbours;
}
