//! Modules that a program loads itself.

use crate::error::{Error, Face, Status, require};
use rukh_ffi::{In, Out, export};
use rukh_runtime::code::module;
use rukh_runtime::{Address, Handle, host};
use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A device or a pipe could keep the program waiting for ever.
fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    if path.metadata()?.is_file() { std::fs::read(path) } else { Err(std::io::Error::other("it is not a file")) }
}

fn load_from_memory(image: Address) -> rukh_runtime::Result<Handle> {
    // SAFETY: the program keeps the image during the call, and the module copies what it needs.
    module::load(unsafe { host::readable_from(image.0) })
}

// A library is a module on the current device, and its kernels are functions. AMD's runtime ignores the options too.
export!(
    #[alias(hipLibraryLoadFromFile)]
    fn hipModuleLoad(module: Out<Handle>, path: In<c_char>) -> Status {
        let path = Path::new(OsStr::from_bytes(path.bytes()?));
        require(!path.as_os_str().is_empty() && !module.is_null())?;
        let image = read_file(path).map_err(|error| {
            rukh_report::error(&format!("cannot load the module {}: {error}", path.display()));
            Error::FileNotFound
        })?;
        Ok(module.set(module::load(&image)?)?)
    }

    #[alias(hipModuleLoadDataEx)]
    #[alias(hipModuleLoadFatBinary)]
    #[alias(hipLibraryLoadData)]
    fn hipModuleLoadData(module: Out<Handle>, image: Address) -> Status {
        require(!image.is_null() && !module.is_null())?;
        Ok(module.set(load_from_memory(image)?)?)
    }

    #[alias(hipLibraryUnload)]
    fn hipModuleUnload(module: Handle) -> Status {
        Ok(module::unload(module)?)
    }

    #[alias(hipLibraryGetKernelCount)]
    fn hipModuleGetFunctionCount(count: Out<u32>, module: Handle) -> Status {
        Ok(count.set(module::find(module)?.kernel_names().count() as u32)?)
    }

    fn hipLibraryEnumerateKernels(kernels: Out<Handle>, room: u32, library: Handle) -> Status {
        require(!kernels.is_null() && library != Handle::NULL)?;
        let library = module::find(library)?;
        let found = library.kernel_names().take(room as usize).map(|name| library.function(name));
        Ok(kernels.set_all(found.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?)?)
    }

    fn hipKernelGetLibrary(library: Out<Handle>, kernel: Handle) -> Status {
        require(!library.is_null() && kernel != Handle::NULL)?;
        Ok(library.set(module::of_function(kernel).ok_or(Error::InvalidHandle)?)?)
    }

    fn hipGetFuncBySymbol(function: Out<Handle>, stub: Address) -> Status {
        Ok(function.set(module::function_of_stub(stub)?)?)
    }

    #[alias(hipLibraryGetKernel)]
    fn hipModuleGetFunction(function: Out<Handle>, module: Handle, name: In<c_char>) -> Status {
        Ok(function.set(module::find(module)?.function(&name.text()?)?.ok_or(Error::NotFound)?)?)
    }

    fn hipModuleGetGlobal(address: Out<Address>, size: Out<u64>, module: Handle, name: In<c_char>) -> Status {
        let variable = module::find(module)?.variable(&name.text()?).ok_or(Error::NotFound)?;
        address.offer(variable.address);
        size.offer(variable.size);
        Ok(())
    }
);
