//! The functions that make a handle, and read and change its modes.

use crate::arguments::{arguments, choice};
use crate::export::functions;
use crate::status::Face;
use rukh_ffi::{Constant, Out, Value, export};
use rukh_operand::blas::context::{self, Context};
use rukh_operand::blas::{Answer, Hipblas};
use rukh_operand::{Status, ensure, put};
use rukh_runtime::process::SPACE;
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

/// The value of `hipblasInt8Datatype_t` for matrices that are packed by fours.
pub const PACKED_INT8: c_int = 2;

/// An enumeration of 0 and 1.
struct Switch(bool);

arguments! {
    for Switch: |arguments, name| choice(arguments, name, None, |raw| matches!(raw, 0 | 1).then_some(Self(raw == 1)));
}

fn set(handle: Handle, change: impl FnOnce(&mut Context)) -> Status {
    context::change(handle, |context| {
        change(context);
        Ok(())
    })
}

functions!(
    /// ROCm 7 made it the default to forbid atomics.
    #[rocblas(single: create_handle(true))]
    #[rocblas(single until 4: create_handle(false))]
    fn create<const forbids_atomics: bool>(handle: Out<Handle>) -> Status {
        context::create_with(&handle, Context { forbids_atomics, ..Context::default() })
    }

    #[hipblas(single: Create(true))]
    #[hipblas(single until 4: Create(false))]
    fn hipblas_create<const forbids_atomics: bool>(handle: Out<Handle>) -> Answer {
        if handle.is_null() {
            return Answer::Refused(Hipblas::HANDLE_IS_NULLPTR, "handle is null".to_owned());
        }
        create(forbids_atomics, handle).into()
    }

    #[both(single: destroy_handle Destroy)]
    fn destroy(handle: Handle) -> Status {
        context::destroy(handle)
    }

    #[both(single: set_stream SetStream)]
    fn set_stream(handle: Handle, stream: Handle) -> Status {
        context::set_stream(handle, stream)
    }

    #[both(single: get_stream GetStream)]
    fn get_stream(handle: Handle, stream: Out<Handle>) -> Status {
        put("stream", &stream, context::find(handle)?.stream)
    }

    #[both(single: set_pointer_mode SetPointerMode)]
    fn set_pointer_mode(handle: Handle, mode: Status<Switch>) -> Status {
        context::change(handle, |context| mode.map(|Switch(is_on)| context.uses_device_pointers = is_on))
    }

    #[both(single: get_pointer_mode GetPointerMode)]
    fn get_pointer_mode(handle: Handle, mode: Out<c_int>) -> Status {
        put("mode", &mode, context::find(handle)?.uses_device_pointers.into())
    }

    #[both(single: set_atomics_mode SetAtomicsMode)]
    fn set_atomics_mode(handle: Handle, mode: Status<Switch>) -> Status {
        context::change(handle, |context| mode.map(|Switch(is_on)| context.forbids_atomics = !is_on))
    }

    #[both(single: get_atomics_mode GetAtomicsMode)]
    fn get_atomics_mode(handle: Handle, mode: Out<c_int>) -> Status {
        put("mode", &mode, (!context::find(handle)?.forbids_atomics).into())
    }

    /// A mode that rocBLAS does not know changes nothing, and is no error.
    #[rocblas(single: set_math_mode)]
    fn set_math_mode(handle: Handle, mode: Status<Switch>) -> Status {
        set(handle, |context| context.allows_xf32 = mode.map_or(context.allows_xf32, |Switch(is_on)| is_on))
    }

    #[hipblas(single: SetMathMode)]
    fn hipblas_set_math_mode(handle: Handle, mode: c_int) -> Status {
        ensure!(matches!(mode, 0 | 1), Unsupported, "mode is {mode}, which AMD's GPUs do not have");
        set_math_mode(handle, Ok(Switch(mode == 1)))
    }

    #[both(single: get_math_mode GetMathMode)]
    fn get_math_mode(handle: Handle, mode: Out<c_int>) -> Status {
        put("mode", &mode, context::find(handle)?.allows_xf32.into())
    }

    #[rocblas(single: set_performance_metric)]
    fn set_performance_metric(handle: Handle, metric: c_int) -> Status {
        set(handle, |context| context.performance_metric = metric)
    }

    #[rocblas(single: get_performance_metric)]
    fn get_performance_metric(handle: Handle, metric: Out<c_int>) -> Status {
        put("metric", &metric, context::find(handle)?.performance_metric)
    }

    #[rocblas(single: set_start_stop_events)]
    fn set_start_stop_events(handle: Handle, start: Handle, stop: Handle) -> Status {
        set(handle, |context| context.events = [start, stop])
    }

    #[both(single: set_int8_type_for_hipblas SetInt8Datatype)]
    fn set_int8_layout(handle: Handle, int8_type: c_int) -> Status {
        set(handle, |context| context.int8_layout = int8_type)
    }

    #[both(single: get_int8_type_for_hipblas GetInt8Datatype)]
    fn get_int8_layout(handle: Handle, int8_type: Out<c_int>) -> Status {
        put("int8_type", &int8_type, context::find(handle)?.int8_layout)
    }

    /// No device wants its 8-bit matrices packed.
    #[rocblas(single: query_int8_layout_flag)]
    fn query_int8_layout_flag(handle: Handle, flag: Out<c_int>) -> Status {
        context::find(handle)?;
        put("flag", &flag, 0)
    }
);

export!(
    fn rocblas_pointer_to_mode(address: Address) -> Value<c_int> {
        Value(SPACE.find(address.0).is_some_and(|allocation| allocation.record.is_on_device()).into())
    }

    /// There is nothing to load ahead, or to release.
    #[alias(rocblas_shutdown)]
    fn rocblas_initialize() -> Constant<()> {
        Constant(())
    }

    /// The program asks for its own end, and its header promises that the call does not return.
    fn rocblas_abort() -> Constant<()> {
        std::process::abort()
    }
);
