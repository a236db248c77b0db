//! The calls by which compiled code registers its binaries, kernels and variables.

use crate::error::{Face, Status};
use rukh_ffi::{In, Out, Value, export};
use rukh_runtime::code::Variable;
use rukh_runtime::code::binary::{self, Wrapper};
use rukh_runtime::{Address, Handle};
use std::ffi::c_char;

// Compiled code ignores the codes of these, and passes more arguments than they need.
export!(
    fn __hipRegisterFatBinary(wrapper: In<Wrapper>) -> Value<Handle> {
        Value(binary::register(wrapper.get().unwrap_or_default()))
    }

    fn __hipUnregisterFatBinary(binary: Handle) -> Status {
        Ok(binary::unregister(binary)?)
    }

    fn __hipRegisterFunction(binary: Handle, stub: Address, _function: Address, name: In<c_char>) -> Status {
        Ok(binary::register_symbol(binary, stub, name.text()?.into_owned())?)
    }

    #[alias(__hipRegisterTexture)]
    #[alias(__hipRegisterSurface)]
    fn __hipRegisterVar(binary: Handle, shadow: Address, _variable: Address, name: In<c_char>) -> Status {
        Ok(binary::register_symbol(binary, shadow, name.text()?.into_owned())?)
    }

    fn __hipRegisterManagedVar(
        binary: Handle,
        pointer: Out<Address>,
        initial: Address,
        name: In<c_char>,
        size: u64,
    ) -> Status {
        let initial = Variable { address: initial, size };
        Ok(pointer.set(binary::register_managed(binary, name.text()?.into_owned(), initial)?)?)
    }

    fn hipGetSymbolAddress(address: Out<Address>, symbol: Address) -> Status {
        Ok(address.set(binary::variable(symbol)?.address)?)
    }

    fn hipGetSymbolSize(size: Out<u64>, symbol: Address) -> Status {
        Ok(size.set(binary::variable(symbol)?.size)?)
    }
);
