//! Handles, and the objects that hold a routine's options.

use crate::arguments::wrappers;
use crate::call::Call;
use parking_lot::Mutex;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_operand::blas::{Answer, Hipblas, context};
use rukh_operand::{Fault, NotSupported, Refusal, Status, decode, ensure, handles, lookup, put, refuse};
use rukh_runtime::{Handle, Handles};
use std::ffi::{c_char, c_int};
use std::sync::Arc;

type Face = rukh_operand::Face<Hipblas>;

/// What the options of Jacobi's method were last used for. No routine uses that method, so they change nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Never,
    Single,
    Batch,
}

/// `hipsolverSyevjInfo_t`, `hipsolverGesvdjInfo_t` and `hipsolverDnParams_t`.
static OPTIONS: Handles<Mutex<Use>> = Handles::new();

/// Only a library's own handle has a status to itself.
fn find(name: &str, options: Handle) -> Status<Arc<Mutex<Use>>> {
    lookup(&OPTIONS, name, options).map_err(|refusal| Refusal { fault: Fault::Value, ..refusal })
}

fn note_use(call: &mut Call, name: &'static str, options: Handle, new: Use) {
    match find(name, options) {
        Ok(_) if call.is_query => {}
        Ok(options) => *options.lock() = new,
        Err(refusal) => call.blame(name, refusal),
    }
}

wrappers! {
    Options(Handle) -> () = (), |options, name, call| note_use(call, name, options, Use::Single);
    BatchOptions(Handle) -> () = (), |options, name, call| note_use(call, name, options, Use::Batch);
}

/// Gives the residual or the number of sweeps, which are 0.
fn report<T: Default>(handle: Handle, options: Handle, name: &str, to: Out<T>) -> Answer {
    if handle == Handle::NULL {
        return Answer::Refused(Hipblas::HANDLE_IS_NULLPTR, "handle is null".to_owned());
    }
    Answer::Ran(find("info", options).and_then(|options| {
        ensure!(!to.is_null(), Pointer, "{name} is null");
        match *options.lock() {
            Use::Never => Err(refuse!(Device, "no routine has used info yet")),
            Use::Batch => Err(refuse!(Unsupported, "info was last used for a batch")),
            Use::Single => put(name, &to, T::default()),
        }
    }))
}

enumeration! {
    /// `hipsolverDeterministicMode_t`: whether results must repeat.
    Determinism: bool { 241 => true, 242 => false }
}

export!(
    #[alias(hipsolverDnCreate)]
    fn hipsolverCreate(handle: Out<Handle>) -> Answer {
        if handle.is_null() {
            return Answer::Refused(Hipblas::HANDLE_IS_NULLPTR, "handle is null".to_owned());
        }
        Answer::Ran(context::create(&handle))
    }

    #[alias(hipsolverDnDestroy)]
    fn hipsolverDestroy(handle: Handle) -> Status {
        context::destroy(handle)
    }

    #[alias(hipsolverDnSetStream)]
    fn hipsolverSetStream(handle: Handle, stream: Handle) -> Status {
        context::set_stream(handle, stream)
    }

    #[alias(hipsolverDnGetStream)]
    fn hipsolverGetStream(handle: Handle, stream: Out<Handle>) -> Status {
        put("streamId", &stream, context::find(handle)?.stream)
    }

    #[alias(hipsolverDnSetDeterministicMode)]
    fn hipsolverSetDeterministicMode(handle: Handle, mode: Determinism) -> Answer {
        Answer::from(context::change(handle, |context| {
            let set = decode!("mode", mode).map(|repeats| context.forbids_atomics = repeats);
            Ok(set.map_or_else(|bad| Answer::Refused(Hipblas::INVALID_ENUM, bad.message), |()| Answer::Ran(Ok(()))))
        }))
    }

    #[alias(hipsolverDnGetDeterministicMode)]
    fn hipsolverGetDeterministicMode(handle: Handle, mode: Out<Determinism>) -> Status {
        put("mode", &mode, Determinism::of(context::find(handle)?.forbids_atomics).unwrap_or_default())
    }

    #[alias(hipsolverCreateSyevjInfo)]
    #[alias(hipsolverCreateGesvdjInfo)]
    #[alias(hipsolverDnCreateSyevjInfo)]
    #[alias(hipsolverDnCreateGesvdjInfo)]
    fn hipsolverDnCreateParams(options: Out<Handle>) -> Status {
        handles::create(&OPTIONS, "info", &options, Mutex::new(Use::Never))
    }

    #[alias(hipsolverDestroySyevjInfo)]
    #[alias(hipsolverDestroyGesvdjInfo)]
    #[alias(hipsolverDnDestroySyevjInfo)]
    #[alias(hipsolverDnDestroyGesvdjInfo)]
    fn hipsolverDnDestroyParams(options: Handle) -> Status {
        find("info", options).and_then(|_| handles::destroy(&OPTIONS, "info", options))
    }

    fn hipsolverDnSetAdvOptions(_options: Handle, _routine: c_int, _algorithm: c_int) -> Status {
        Err(refuse!(Unsupported, "as in AMD's library, each routine has one algorithm"))
    }

    fn hipsolver_missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);

/// Exports the functions on the options of Jacobi's method, after each of these prefixes.
macro_rules! jacobi {
    ($($prefix:literal)*) => {$(
        export!(named [$prefix, "SetMaxSweeps"] (options: Handle, most: c_int) -> Status {
            find("info", options).and_then(|_| rukh_operand::at_least("max_sweeps", most, 1).map(drop))
        });
        export!(named [$prefix, "SetSortEig"] (options: Handle, _sorts: c_int) -> Status {
            find("info", options).map(drop)
        });
        export!(named [$prefix, "SetTolerance"] (options: Handle, _tolerance: f64) -> Status {
            find("info", options).map(drop)
        });
        export!(named [$prefix, "GetResidual"] (handle: Handle, options: Handle, residual: Out<f64>) -> Answer {
            report(handle, options, "residual", residual)
        });
        export!(named [$prefix, "GetSweeps"] (handle: Handle, options: Handle, sweeps: Out<c_int>) -> Answer {
            report(handle, options, "executed_sweeps", sweeps)
        });
    )*};
}

jacobi!("hipsolverXsyevj" "hipsolverXgesvdj" "hipsolverDnXsyevj" "hipsolverDnXgesvdj");
