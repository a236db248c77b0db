//! The functions that make a handle, and read and change its modes.

use crate::status::Face;
use rukh_ffi::{Constant, Out, Value, enumeration, export};
use rukh_operand::blas::context;
use rukh_operand::{Status, decode, ensure, put, refuse};
use rukh_runtime::process::SPACE;
use rukh_runtime::{Address, Handle};
use std::ffi::{c_char, c_int};

/// That of ROCm 6.0, whose functions these are.
const VERSION: &str = "4.0.0.rukh";

enumeration! {
    /// `rocblas_pointer_mode`: whether factors and results are in device memory.
    PointerMode: bool { 0 => false, 1 => true }

    /// `rocblas_atomics_mode`: whether atomics are forbidden.
    AtomicsMode: bool { 0 => true, 1 => false }

    /// `rocblas_math_mode`: whether products may round their inputs to XF32.
    MathMode: bool { 0 => false, 1 => true }

    /// `rocblas_performance_metric`. None of its values changes anything.
    PerformanceMetric: () { 0 => (), 1 => (), 2 => () }
}

export!(
    fn rocblas_create_handle(handle: Out<Handle>) -> Status {
        context::create(&handle)
    }

    fn rocblas_destroy_handle(handle: Handle) -> Status {
        context::destroy(handle)
    }

    fn rocblas_set_stream(handle: Handle, stream: Handle) -> Status {
        context::set_stream(handle, stream)
    }

    fn rocblas_get_stream(handle: Handle, stream: Out<Handle>) -> Status {
        put("stream", &stream, context::find(handle)?.stream)
    }

    fn rocblas_set_pointer_mode(handle: Handle, mode: PointerMode) -> Status {
        context::change(handle, |context| decode!("pointer_mode", mode).map(|mode| context.uses_device_pointers = mode))
    }

    fn rocblas_get_pointer_mode(handle: Handle, mode: Out<c_int>) -> Status {
        put("pointer_mode", &mode, context::find(handle)?.uses_device_pointers.into())
    }

    fn rocblas_set_atomics_mode(handle: Handle, mode: AtomicsMode) -> Status {
        context::change(handle, |context| decode!("atomics_mode", mode).map(|mode| context.forbids_atomics = mode))
    }

    fn rocblas_get_atomics_mode(handle: Handle, mode: Out<c_int>) -> Status {
        put("atomics_mode", &mode, (!context::find(handle)?.forbids_atomics).into())
    }

    fn rocblas_set_math_mode(handle: Handle, mode: MathMode) -> Status {
        context::change(handle, |context| decode!("math_mode", mode).map(|mode| context.allows_xf32 = mode))
    }

    fn rocblas_get_math_mode(handle: Handle, mode: Out<c_int>) -> Status {
        put("math_mode", &mode, context::find(handle)?.allows_xf32.into())
    }

    fn rocblas_set_performance_metric(handle: Handle, metric: PerformanceMetric) -> Status {
        context::change(handle, |context| decode!("metric", metric).map(|()| context.performance_metric = metric.0))
    }

    fn rocblas_get_performance_metric(handle: Handle, metric: Out<c_int>) -> Status {
        put("metric", &metric, context::find(handle)?.performance_metric)
    }

    fn rocblas_get_version_string_size(size: Out<usize>) -> Status {
        put("len", &size, VERSION.len() + 1)
    }

    fn rocblas_get_version_string(text: Out<c_char>, room: usize) -> Status {
        ensure!(room > VERSION.len(), Size, "len is {room}, and {} are needed", VERSION.len() + 1);
        text.set_text(VERSION, room).map_err(|_| refuse!(Pointer, "buf is null"))
    }

    fn rocblas_start_device_memory_size_query(handle: Handle) -> Status {
        context::change(handle, |context| {
            context.is_asked_for_size = true;
            Ok(())
        })
    }

    fn rocblas_stop_device_memory_size_query(handle: Handle, size: Out<usize>) -> Status {
        context::change(handle, |context| put("size", &size, 0).map(|()| context.is_asked_for_size = false))
    }

    fn rocblas_get_device_memory_size(handle: Handle, size: Out<usize>) -> Status {
        put("size", &size, context::find(handle)?.workspace_size)
    }

    fn rocblas_set_device_memory_size(handle: Handle, size: usize) -> Status {
        context::change(handle, |context| {
            context.workspace_size = size;
            Ok(())
        })
    }

    fn rocblas_set_workspace(handle: Handle, address: Address, size: usize) -> Status {
        context::change(handle, |context| {
            context.workspace_size = if address.is_null() { 0 } else { size };
            Ok(())
        })
    }

    fn rocblas_is_device_memory_size_query(handle: Handle) -> Value<bool> {
        Value(context::find(handle).is_ok_and(|context| context.is_asked_for_size))
    }

    fn rocblas_is_managing_device_memory(handle: Handle) -> Value<bool> {
        Value(context::find(handle).is_ok_and(|context| context.workspace_size == 0))
    }

    fn rocblas_is_user_managing_device_memory(handle: Handle) -> Value<bool> {
        Value(context::find(handle).is_ok_and(|context| context.workspace_size != 0))
    }

    fn rocblas_pointer_to_mode(address: Address) -> Value<c_int> {
        Value(SPACE.find(address.0).is_some_and(|allocation| allocation.record.is_on_device()).into())
    }

    /// There is nothing to load ahead.
    fn rocblas_initialize() -> Constant<()> {
        Constant(())
    }
);
