//! The five classes that only hold values: `GemmPreference`, `GemmProblemType`, `GemmEpilogue`, `GemmTuning` and
//! `GemmInputs`. Each is one pointer that only the library uses, and rukh keeps a handle there.

use crate::context::Face;
use crate::fields::{Field, Fields, Registry};
use rukh_ffi::{In, Out, Value, export};
use rukh_operand::{Status, get, put};
use rukh_runtime::Handle;
use std::ffi::c_int;

pub static OBJECTS: Registry = Registry::new();

pub fn fields_of(name: &str, object: In<Handle>) -> Status<Fields> {
    OBJECTS.get(name, get(name, object, 0)?)
}

/// The operations on A and B, the types of A to D, and the compute type.
pub fn problem_type(values: [c_int; 7]) -> Fields {
    let fields = [Field::OnA, Field::OnB, Field::TypeA, Field::TypeB, Field::TypeC, Field::TypeD, Field::ComputeType];
    Fields::default().with_all(fields.into_iter().zip(values.map(|value| value as u64)))
}

fn set(object: In<Handle>, field: Field, bits: u64) -> Status {
    OBJECTS.change("this", get("this", object, 0)?, |fields| fields.with(field, bits))
}

fn bits(object: In<Handle>, field: Field) -> u64 {
    fields_of("this", object).map_or(0, |fields| fields.bits(field))
}

/// Leaves the object as one that has been moved from.
fn take(object: &Out<Handle>) -> Handle {
    let handle = object.get().unwrap_or_default();
    object.offer(Handle::NULL);
    handle
}

fn replace(object: &Out<Handle>, handle: Handle) -> Value<u64> {
    // One that has been moved from has nothing to destroy.
    let _ = OBJECTS.destroy("this", take(object));
    object.offer(handle);
    Value(object.address())
}

export!(
    fn value_new(this: Out<Handle>) -> Status {
        OBJECTS.create("this", &this, Fields::default())
    }

    fn problem_type_new(
        this: Out<Handle>,
        on_a: c_int,
        on_b: c_int,
        a_type: c_int,
        b_type: c_int,
        c_type: c_int,
        d_type: c_int,
        compute_type: c_int,
    ) -> Status {
        OBJECTS.create("this", &this, problem_type([on_a, on_b, a_type, b_type, c_type, d_type, compute_type]))
    }

    fn value_copy(this: Out<Handle>, other: In<Handle>) -> Status {
        OBJECTS.create("this", &this, fields_of("the original", other)?)
    }

    fn value_move(this: Out<Handle>, other: Out<Handle>) -> Status {
        put("this", &this, take(&other))
    }

    fn value_assign_copy(this: Out<Handle>, other: In<Handle>) -> Value<u64> {
        replace(&this, fields_of("the original", other).map_or(Handle::NULL, |fields| OBJECTS.add(fields)))
    }

    fn value_assign_move(this: Out<Handle>, other: Out<Handle>) -> Value<u64> {
        replace(&this, take(&other))
    }

    fn value_destroy(this: Out<Handle>) -> Value<u64> {
        replace(&this, Handle::NULL)
    }
);

/// Exports `set_FIELD` and `get_FIELD` for each field, with the C type that it has and the way to its bits and back.
macro_rules! accessors {
    ($($ty:ty, $to_bits:expr, $of_bits:expr => $($field:ident)+;)+) => {$($(
        export!(named ["set_", stringify!($field)] (this: In<Handle>, value: $ty) -> Status {
            set(this, Field::$field, $to_bits(value))
        });
        export!(named ["get_", stringify!($field)] (this: In<Handle>) -> Value<$ty> {
            Value($of_bits(bits(this, Field::$field)))
        });
    )+)+};
}

accessors! {
    u64, u64::from, u64::from => A B C D Alpha Beta AlphaVector Bias Aux Amax Workspace;
    u64, u64::from, u64::from => ScaleA ScaleB ScaleC ScaleD ScaleAux;
    c_int, |value| value as u64, |bits| bits as c_int => OnA OnB TypeA TypeB TypeC TypeD ComputeType OrderA OrderB;
    c_int, |value| value as u64, |bits| bits as c_int => Epilogue BiasType AuxType AuxLeading AuxStride;
    c_int, |value| value as u64, |bits| bits as c_int => ScaleModeA ScaleModeB SplitK WorkgroupMapping;
    f32, |value: f32| value.to_bits().into(), |bits| f32::from_bits(bits as u32) => FirstArgument SecondArgument;
}
