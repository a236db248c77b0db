//! The functions that are no routines.

use rukh_ffi::{In, Out, enumeration, export};
use rukh_operand::blas::{Rocblas, context};
use rukh_operand::{NotSupported, Status, decode, ensure, put, refuse};
use rukh_runtime::Handle;
use std::ffi::c_char;

type Face = rukh_operand::Face<Rocblas>;

/// That of ROCm 7.2.
const VERSION: &str = "3.32.0.rukh";

enumeration! {
    /// `rocsolver_function`, as the bits of the routines that have a mode: `bdsqr`, `sterf` and `steqr`.
    Routines: u8 { 401 => 1, 402 => 1, 403 => 2, 404 => 4, 405 => 6 }

    /// `rocsolver_alg_mode`: whether AMD's would use the CPU too. The routines of a driver may differ.
    Mode: Option<bool> { 291 => Some(false), 292 => Some(true), 293 => None }
}

export!(
    fn rocsolver_get_version_string(text: Out<c_char>, room: usize) -> Status {
        ensure!(!text.is_null(), Pointer, "buf is null");
        ensure!(room > VERSION.len(), Size, "len is {room}, and the version needs {}", VERSION.len() + 1);
        text.set_text(VERSION, room).map_err(|_| refuse!(Pointer, "buf is too short"))
    }

    fn rocsolver_get_version_string_size(size: Out<usize>) -> Status {
        put("len", &size, VERSION.len() + 1)
    }

    fn rocsolver_set_alg_mode(handle: Handle, routines: Routines, mode: Mode) -> Status {
        context::change(handle, |context| {
            let routines = decode!("func", routines)?;
            let is_hybrid = decode!("mode", mode)?.ok_or_else(|| refuse!(Value, "mode cannot be set to mixed"))?;
            context.hybrid_solvers = context.hybrid_solvers & !routines | if is_hybrid { routines } else { 0 };
            Ok(())
        })
    }

    fn rocsolver_get_alg_mode(handle: Handle, routines: Routines, mode: Out<Mode>) -> Status {
        let hybrid = context::find(handle)?.hybrid_solvers;
        let routines = decode!("func", routines)?;
        let is_hybrid = [0, routines].contains(&(hybrid & routines)).then_some(hybrid & routines != 0);
        put("mode", &mode, Mode::of(is_hybrid).unwrap_or_default())
    }

    fn rocsolver_create_handle(handle: Out<Handle>) -> Status {
        context::create(&handle)
    }

    fn rocsolver_destroy_handle(handle: Handle) -> Status {
        context::destroy(handle)
    }

    fn rocsolver_set_stream(handle: Handle, stream: Handle) -> Status {
        context::set_stream(handle, stream)
    }

    fn rocsolver_get_stream(handle: Handle, stream: Out<Handle>) -> Status {
        put("stream", &stream, context::find(handle)?.stream)
    }

    fn rocsolver_missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);
