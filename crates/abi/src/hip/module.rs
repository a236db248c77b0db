//! Modules that a program loads itself.

use super::binaries::{self, explain};
use super::error::{Error, Status};
use super::{constructors, current_device, platform};
use crate::handles::{Handle, Handles};
use crate::host::readable_from;
use crate::pointers::{In, Out};
use crate::startup::SPACE;
use parking_lot::Mutex;
use rukh_device::{Device, Kernel, Module};
use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Weak};

struct Loaded {
    module: Module,
    /// Asking twice for a kernel gives the same handle.
    functions: Mutex<HashMap<String, Handle>>,
    /// The address and size of each `__managed__` variable, by its name.
    managed: HashMap<String, (u64, u64)>,
}

impl Loaded {
    fn new(module: Module) -> Result<Self, Error> {
        let mut loaded = Self { module, functions: Mutex::default(), managed: HashMap::new() };
        // The compiler keeps a managed variable's first value under its name with this suffix.
        for storage in loaded.module.object().global_data() {
            let Some(name) = storage.strip_suffix(".managed") else { continue };
            let Some((initial, size)) = loaded.module.variable(storage) else { continue };
            let address = binaries::allocate_managed(initial, size as usize)?;
            loaded.managed.insert(name.to_owned(), (address, size));
            binaries::bind_managed(&loaded.module, name, address)?;
        }
        constructors::construct(&loaded.module)?;
        Ok(loaded)
    }

    fn variable(&self, name: &str) -> Option<(u64, u64)> {
        self.managed.get(name).copied().or_else(|| self.module.variable(name))
    }

    /// As in AMD's runtime, freeing its managed variables waits for the work that may use them.
    fn unload(&self) -> Status {
        if !self.managed.is_empty() {
            // The module goes even if the device has failed.
            let _ = platform()?.synchronize(&self.module.device);
        }
        constructors::destroy(&self.module)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.functions.get_mut().values().for_each(|&function| drop(FUNCTIONS.remove(function)));
        self.managed.values().for_each(|&(address, _)| _ = SPACE.free(address, |_| true));
    }
}

/// A handle for a kernel that goes with its binary.
type Lent = (Handle, Weak<Kernel>);

static MODULES: Handles<Loaded> = Handles::new();
static FUNCTIONS: Handles<Kernel> = Handles::new();
/// What `hipGetFuncBySymbol` has given, by the kernel's stub and its device.
static OF_STUBS: Mutex<BTreeMap<(u64, usize), Lent>> = Mutex::new(BTreeMap::new());

pub fn function(handle: Handle) -> Result<Arc<Kernel>, Error> {
    let of_stub = || OF_STUBS.lock().values().find(|known| known.0 == handle)?.1.upgrade();
    FUNCTIONS.get(handle).or_else(of_stub).ok_or(Error::InvalidHandle)
}

pub fn unload(device: &Device) {
    MODULES.remove_all(|loaded| loaded.module.device.index == device.index);
}

fn load(handle: &Out<Handle>, image: &[u8]) -> Status {
    handle.require()?;
    let device = current_device()?;
    let module = Module::load(platform()?, device, image).map_err(|error| explain(&error, device, None))?;
    Ok(handle.set(MODULES.add(Arc::new(Loaded::new(module)?)))?)
}

fn load_from_memory(handle: &Out<Handle>, image: u64) -> Status {
    super::require(image != 0)?;
    // SAFETY: the program keeps the image during the call, and the module copies what it needs.
    load(handle, unsafe { readable_from(image) })
}

fn load_from_file(handle: &Out<Handle>, path: In<c_char>) -> Status {
    let path = Path::new(OsStr::from_bytes(path.bytes()?));
    super::require(!path.as_os_str().is_empty() && !handle.is_null())?;
    let read = path.metadata().and_then(|file| {
        if file.is_file() { std::fs::read(path) } else { Err(std::io::Error::other("it is not a file")) }
    });
    let image =
        read.inspect_err(|error| rukh_report::error(&format!("cannot load the module {}: {error}", path.display())));
    load(handle, &image.map_err(|_| Error::FileNotFound)?)
}

// A library is a module on the current device, and its kernels are functions. AMD's runtime ignores the options too.
export!(
    #[alias(hipLibraryLoadFromFile)]
    fn hipModuleLoad(module: Out<Handle>, path: In<c_char>) -> Status {
        load_from_file(&module, path)
    }

    #[alias(hipModuleLoadDataEx)]
    #[alias(hipModuleLoadFatBinary)]
    #[alias(hipLibraryLoadData)]
    fn hipModuleLoadData(module: Out<Handle>, image: u64) -> Status {
        load_from_memory(&module, image)
    }

    #[alias(hipLibraryUnload)]
    fn hipModuleUnload(module: Handle) -> Status {
        MODULES.remove(module).ok_or(Error::InvalidHandle)?.unload()
    }

    #[alias(hipLibraryGetKernelCount)]
    fn hipModuleGetFunctionCount(count: Out<u32>, module: Handle) -> Status {
        Ok(count.set(MODULES.get(module).ok_or(Error::InvalidHandle)?.module.object().kernels().count() as u32)?)
    }

    fn hipGetFuncBySymbol(function: Out<Handle>, stub: u64) -> Status {
        let kernel = binaries::kernel(stub, current_device()?)?;
        let mut all = OF_STUBS.lock();
        let known = all.entry((stub, kernel.device.index)).or_insert_with(|| (Handle::unique(), Weak::new()));
        known.1 = Arc::downgrade(&kernel);
        Ok(function.set(known.0)?)
    }

    #[alias(hipLibraryGetKernel)]
    fn hipModuleGetFunction(function: Out<Handle>, module: Handle, name: In<c_char>) -> Status {
        let (loaded, name) = (MODULES.get(module).ok_or(Error::InvalidHandle)?, name.text()?);
        let kernel = loaded
            .module
            .kernel(&name)
            .map_err(|error| explain(&error, &loaded.module.device, None))?
            .ok_or(Error::NotFound)?;
        let handle = *loaded.functions.lock().entry(name.into_owned()).or_insert_with(|| FUNCTIONS.add(kernel));
        Ok(function.set(handle)?)
    }

    fn hipModuleGetGlobal(address: Out<u64>, size: Out<u64>, module: Handle, name: In<c_char>) -> Status {
        let variable =
            MODULES.get(module).ok_or(Error::InvalidHandle)?.variable(&name.text()?).ok_or(Error::NotFound)?;
        address.offer(variable.0);
        size.offer(variable.1);
        Ok(())
    }
);
