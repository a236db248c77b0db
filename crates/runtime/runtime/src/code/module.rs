//! Modules that a program loads itself, and the handles of their kernels.

use super::{Variable, binary, loading};
use crate::process::{SPACE, current_device, platform};
use crate::{Address, Error, Handle, Handles, Result};
use parking_lot::Mutex;
use rukh_device::{Device, Kernel, Module};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

pub struct LoadedModule {
    module: Module,
    /// Asking twice for a kernel gives the same handle.
    functions: Mutex<HashMap<String, Handle>>,
    /// Its `__managed__` variables, by their names.
    managed: HashMap<String, Variable>,
}

/// The handle of a registered kernel, which goes with its binary.
struct StubHandle {
    handle: Handle,
    kernel: Weak<Kernel>,
}

static MODULES: Handles<LoadedModule> = Handles::new();
static FUNCTIONS: Handles<Kernel> = Handles::new();
/// By the kernel's stub and its device.
static STUB_HANDLES: Mutex<BTreeMap<(Address, usize), StubHandle>> = Mutex::new(BTreeMap::new());

impl LoadedModule {
    fn new(module: Module) -> Result<Self> {
        let mut loaded = Self { module, functions: Mutex::default(), managed: HashMap::new() };
        // The compiler keeps a managed variable's first value under its name with this suffix.
        for storage in loaded.module.object().global_data() {
            let Some(name) = storage.strip_suffix(".managed") else { continue };
            let Some(initial) = loading::variable(&loaded.module, storage) else { continue };
            let managed = loading::allocate_managed(initial)?;
            loaded.managed.insert(name.to_owned(), managed);
            loading::bind_managed(&loaded.module, name, managed)?;
        }
        loading::construct(&loaded.module)?;
        Ok(loaded)
    }

    pub fn variable(&self, name: &str) -> Option<Variable> {
        self.managed.get(name).copied().or_else(|| loading::variable(&self.module, name))
    }

    /// `None` if it has no kernel of that name.
    pub fn function(&self, name: &str) -> Result<Option<Handle>> {
        let kernel = self.module.kernel(name).map_err(|error| loading::explain(&error, &self.module.device, None))?;
        Ok(kernel.map(|kernel| *self.functions.lock().entry(name.to_owned()).or_insert_with(|| FUNCTIONS.add(kernel))))
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.module.object().kernels().map(|kernel| &*kernel.name)
    }
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        self.functions.get_mut().values().for_each(|&function| drop(FUNCTIONS.remove(function)));
        self.managed.values().copied().for_each(loading::free_managed);
    }
}

/// On the current device. The module copies what it needs of the image.
pub fn load(image: &[u8]) -> Result<Handle> {
    let device = current_device()?;
    let module = Module::load(&SPACE, device, image).map_err(|error| loading::explain(&error, device, None))?;
    Ok(MODULES.add(Arc::new(LoadedModule::new(module)?)))
}

pub fn find(handle: Handle) -> Result<Arc<LoadedModule>> {
    MODULES.get(handle).ok_or(Error::InvalidHandle)
}

/// The one that a function was taken from.
pub fn of_function(function: Handle) -> Option<Handle> {
    let has_it = |loaded: Arc<LoadedModule>| loaded.functions.lock().values().any(|&own| own == function);
    MODULES.handles().into_iter().find(|&module| MODULES.get(module).is_some_and(has_it))
}

/// As in AMD's runtime, freeing its managed variables waits for the work that may use them.
pub fn unload(handle: Handle) -> Result {
    let loaded = MODULES.remove(handle).ok_or(Error::InvalidHandle)?;
    if !loaded.managed.is_empty() {
        // The module goes even if the device has failed.
        let _ = platform()?.synchronize(&loaded.module.device);
    }
    loading::destruct(&loaded.module)
}

pub(crate) fn unload_all(device: &Device) {
    MODULES.remove_all(|loaded| loaded.module.device.index == device.index);
}

pub fn function(handle: Handle) -> Result<Arc<Kernel>> {
    let of_stub = || STUB_HANDLES.lock().values().find(|known| known.handle == handle)?.kernel.upgrade();
    FUNCTIONS.get(handle).or_else(of_stub).ok_or(Error::InvalidHandle)
}

/// A handle for a registered kernel on the current device, so that it can be used like a module's.
pub fn function_of_stub(stub: Address) -> Result<Handle> {
    let kernel = binary::kernel(stub, current_device()?)?;
    let mut all = STUB_HANDLES.lock();
    let fresh = || StubHandle { handle: Handle::unique(), kernel: Weak::new() };
    let known = all.entry((stub, kernel.device.index)).or_insert_with(fresh);
    known.kernel = Arc::downgrade(&kernel);
    Ok(known.handle)
}
