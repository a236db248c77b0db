//! Converts the arguments of a call to Rust types.
//!
//! | parameter | in C |
//! |---|---|
//! | `i64` | an integer of the function's width |
//! | `usize` | the same, which is a size: a negative one is refused |
//! | `c_int`, `u32`, `bool`, `u64`, [`Stride`] | the same in all forms; `u64` is `size_t` |
//! | [`Context`] | the handle of a routine. If that only asks for the size of a workspace, the routine does not run. |
//! | [`Count`] | `batch_count`, which the plain form lacks |
//! | `Status<T>` | a `T`, whose refusal the routine returns when it chooses |
//!
//! [`operands`](crate::operands) and [`datatype`](crate::datatype) have more. Of the parameters that are refused, the
//! first decides the status. That is rocBLAS's order too: the handle, the enumerations, and then the sizes.
#![allow(unsafe_code, reason = "C vouches for the types of its arguments")]

use crate::entry::{Form, Function, Library, Words};
use rukh_ffi::log::{self, Shown};
use rukh_ffi::{In, Out};
use rukh_operand::blas::context::{self, Context};
use rukh_operand::blas::{Answer, Call, Hipblas, Operation, RawOperation, RawSide, RawTriangle, Side, Triangle};
use rukh_operand::{Status, ensure, refuse};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;
use std::fmt::Display;
use std::time::Instant;

/// The arguments of a call that are still to be read.
pub struct Arguments {
    pub function: &'static Function,
    words: Words,
    /// The name and the value of each that has been read, if the call is to be logged.
    shown: Option<Vec<(String, Box<dyn Shown>)>>,
    /// hipBLAS converts its enumerations before it looks at anything else.
    bad_enumeration: Option<String>,
    is_asked_for_size: bool,
}

pub trait Argument: Sized {
    /// It takes all of its words even if it refuses them.
    ///
    /// # Safety
    /// The next arguments of the C function must be those that this type stands for.
    unsafe fn read(arguments: &mut Arguments, name: &'static str) -> Status<Self>;
}

impl Arguments {
    pub fn new(function: &'static Function, words: Words, is_logged: bool) -> Self {
        Self { function, words, shown: is_logged.then(Vec::new), bad_enumeration: None, is_asked_for_size: false }
    }

    /// # Safety
    /// The C function must have another argument.
    pub unsafe fn take<T: Shown + Copy + 'static>(&mut self, name: impl Display, convert: fn(u64) -> T) -> T {
        // SAFETY: the caller vouches for it.
        let value = convert(unsafe { self.words.take() });
        if let Some(shown) = &mut self.shown {
            shown.push((name.to_string(), Box::new(value)));
        }
        value
    }

    /// An integer of the function's width.
    ///
    /// # Safety
    /// As for [`Self::take`].
    pub unsafe fn integer(&mut self, name: impl Display) -> i64 {
        let convert: fn(u64) -> i64 =
            if self.function.is_wide { u64::cast_signed } else { |word| (word as c_int).into() };
        // SAFETY: the caller vouches for it.
        unsafe { self.take(name, convert) }
    }

    /// Notes a number that is outside its C enumeration. Only hipBLAS has a status for that.
    pub fn note_bad_enumeration(&mut self, name: impl Display, raw: c_int) {
        if self.function.library == Library::Hipblas {
            self.bad_enumeration.get_or_insert_with(|| format!("{name} is {raw}, which is none of its values"));
        }
    }

    /// Once all are read: what the call returns without running, if anything.
    pub fn early_answer(&mut self) -> Option<Answer> {
        let refusal = self.bad_enumeration.take().map(|message| Answer::Refused(Hipblas::INVALID_ENUM, message));
        refusal.or(self.is_asked_for_size.then_some(Answer::SizeUnchanged))
    }

    #[cold]
    pub fn log(self, start: Instant, status: c_int) {
        let shown = self.shown.unwrap_or_default();
        let names: Vec<&str> = shown.iter().map(|(name, _)| name.as_str()).collect();
        let values: Vec<&dyn Shown> = shown.iter().map(|(_, value)| &**value).collect();
        log::finish(start, self.function.name, &names.join(" "), &values, &status);
    }
}

/// Implements [`Argument`]. Each body may rely on the contract of [`Argument::read`].
macro_rules! arguments {
    ($($(<$generic:ident: $bound:path>)? for $ty:ty: |$arguments:ident, $name:pat_param| $body:expr;)+) => {$(
        #[allow(unsafe_code, reason = "it reads C's arguments")]
        impl $(<$generic: $bound + 'static>)? $crate::arguments::Argument for $ty {
            unsafe fn read(
                $arguments: &mut $crate::arguments::Arguments,
                $name: &'static str,
            ) -> rukh_operand::Status<Self> {
                // SAFETY: the caller vouches that the next arguments are those of this type.
                unsafe { $body }
            }
        }
    )+};
}
pub(crate) use arguments;

/// # Safety
/// As for a pointer that C passes.
pub unsafe fn out_at<T>(address: u64) -> Out<T> {
    // SAFETY: an `Out` is a pointer.
    unsafe { std::mem::transmute::<*mut T, Out<T>>(std::ptr::with_exposed_provenance_mut(address as usize)) }
}

/// `rocblas_stride`
#[derive(Clone, Copy)]
pub struct Stride(pub i64);

/// `batch_count`
#[derive(Clone, Copy)]
pub struct Count {
    value: i64,
    pub is_plain: bool,
}

/// A count, and then as many sizes in the place of C's `...`.
pub struct Sizes(pub Vec<u64>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Diagonal {
    Stored,
    /// It is taken to hold ones.
    Unit,
}

arguments! {
    for c_int: |arguments, name| Ok(arguments.take(name, |word| word as c_int));
    for u32: |arguments, name| Ok(arguments.take(name, |word| word as u32));
    for bool: |arguments, name| Ok(arguments.take(name, |word| word as u8 != 0));
    for u64: |arguments, name| Ok(arguments.take(name, |word| word));
    for Stride: |arguments, name| Ok(Self(arguments.take(name, u64::cast_signed)));
    for Handle: |arguments, name| Ok(arguments.take(name, |word| Handle(word as usize)));
    for Address: |arguments, name| Ok(arguments.take(name, Address));
    <T: Copy> for In<T>: |arguments, name| Ok(arguments.take(name, |word| out_at::<T>(word).read_only()));
    <T: Copy> for Out<T>: |arguments, name| Ok(arguments.take(name, |word| out_at(word)));
    <T: Argument> for Status<T>: |arguments, name| Ok(T::read(arguments, name));
    for i64: |arguments, name| Ok(arguments.integer(name));
    for usize: |arguments, name| {
        let size = arguments.integer(name);
        ensure!(size >= 0, Size, "{name} is {size}, and must be at least 0");
        Ok(size as usize)
    };
    for Count: |arguments, _| {
        let is_plain = arguments.function.form == Form::Plain;
        Ok(Self { value: if is_plain { 1 } else { arguments.integer("batch_count") }, is_plain })
    };
    for Sizes: |arguments, name| {
        let count = u64::read(arguments, "count")?;
        (0..count).map(|_| u64::read(arguments, name)).collect::<Status<_>>().map(Self)
    };
    for Context: |arguments, name| {
        let context = context::find(Handle::read(arguments, name)?)?;
        arguments.is_asked_for_size = context.is_asked_for_size;
        Ok(context)
    };
    for Operation: |arguments, name| choice(arguments, name, None, |raw| RawOperation(raw).get());
    // `rocblas_fill_full` and `rocblas_side_both` are in their enumerations, but no routine takes them.
    for Triangle: |arguments, name| choice(arguments, name, Some(123), |raw| RawTriangle(raw).get());
    for Side: |arguments, name| choice(arguments, name, Some(143), |raw| RawSide(raw).get());
    for Diagonal: |arguments, name| choice(arguments, name, None, |raw| match raw {
        131 => Some(Self::Stored),
        132 => Some(Self::Unit),
        _ => None,
    });
}

/// Reads an enumeration. `unused` is a member of it that has no meaning.
///
/// # Safety
/// As for [`Arguments::take`].
pub unsafe fn choice<T>(
    arguments: &mut Arguments,
    name: &'static str,
    unused: Option<c_int>,
    meaning: fn(c_int) -> Option<T>,
) -> Status<T> {
    // SAFETY: the caller vouches for it.
    let raw = unsafe { c_int::read(arguments, name) }?;
    meaning(raw).ok_or_else(|| {
        if Some(raw) != unused {
            arguments.note_bad_enumeration(name, raw);
        }
        refuse!(Value, "{name} is {raw}, which is none of its values")
    })
}

impl Count {
    /// The call, unless the batch is empty or one of the sizes is 0.
    pub fn start(self, handle: &Context, sizes: &[usize]) -> Status<Option<Call>> {
        let call = Call::of(handle, self.value)?;
        Ok((call.count > 0 && !sizes.contains(&0)).then_some(call))
    }

    /// For level 1, where a negative count or length is no error and means nothing to do.
    pub fn start_on_vectors(self, handle: &Context, n: i64) -> Status<Option<Call>> {
        Self { value: self.value.max(0), ..self }.start(handle, &[n.max(0) as usize])
    }
}
