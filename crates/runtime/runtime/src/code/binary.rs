//! The binaries, kernels and variables that a program registers as it loads. Registering reads none of them.

use super::{Variable, loading, survey};
use crate::process::{self, SPACE, current_device};
use crate::{Address, Error, Handle, Handles, Result, host, release, services};
use parking_lot::{Mutex, RwLock};
use rukh_device::{Device, Kernel, Module};
use rukh_object::Target;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

/// The magic number and the version.
const WRAPPER_SIGNATURE: &[u8] = b"FPIH\x01\0\0\0";

/// What the compiler puts in a program: a signature, the address of the image, and a word that is not used.
pub type Wrapper = [u8; 24];

#[derive(Default)]
struct Binary {
    /// 0 if the wrapper was not one.
    image: u64,
    /// By device. A failure is kept too, so that it is explained once.
    modules: Mutex<FxHashMap<usize, Result<Arc<Module>>>>,
    /// Its managed variables, with their names.
    managed: Mutex<Vec<(String, Variable)>>,
    /// The keys of its entries in `SYMBOLS`.
    symbols: Mutex<Vec<Address>>,
    is_unregistered: AtomicBool,
}

struct Symbol {
    binary: Arc<Binary>,
    name: String,
    managed: Option<Variable>,
}

static BINARIES: Handles<Binary> = Handles::new();
/// A binary is unregistered both when its library is closed and at exit, where later destructors may still launch its
/// kernels. So it is kept here until its image is seen to be gone.
static UNREGISTERED: Mutex<Vec<Arc<Binary>>> = Mutex::new(Vec::new());
/// By the address that stands for each on the host.
static SYMBOLS: LazyLock<RwLock<FxHashMap<u64, Arc<Symbol>>>> = LazyLock::new(RwLock::default);

impl Binary {
    fn new(wrapper: Wrapper) -> Self {
        let image = wrapper.strip_prefix(WRAPPER_SIGNATURE).and_then(<[u8]>::first_chunk);
        Self { image: image.map_or(0, |&address| u64::from_le_bytes(address)), ..Self::default() }
    }

    #[allow(unsafe_code, reason = "the image has no stated length")]
    fn bytes(&self) -> &[u8] {
        // SAFETY: the image is part of the program or a library, and is only read while that is loaded.
        unsafe { host::readable_from(self.image) }
    }

    /// `None` if it cannot be read.
    fn targets(&self) -> Option<Vec<Target>> {
        Some(rukh_object::entries(self.bytes()).ok()?.into_iter().map(|entry| entry.target).collect())
    }

    fn is_gone(&self) -> bool {
        self.is_unregistered.load(Relaxed) && host::end_of_segment(self.image).is_none()
    }

    fn forget(self: &Arc<Self>) {
        let mut symbols = SYMBOLS.write();
        for key in std::mem::take(&mut *self.symbols.lock()) {
            if symbols.get(&key.0).is_some_and(|symbol| Arc::ptr_eq(&symbol.binary, self)) {
                symbols.remove(&key.0);
            }
        }
        self.managed.lock().iter().for_each(|&(_, managed)| loading::free_managed(managed));
    }

    /// `kernel` is the one that it is wanted for, which a message names.
    fn module(&self, device: &Arc<Device>, kernel: Option<&str>) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock();
        if let Some(known) = modules.get(&device.index) {
            return known.clone();
        }
        let loaded = Module::load(&SPACE, device, self.bytes())
            .map_err(|error| loading::explain(&error, device, kernel))
            .map(Arc::new);
        if let Ok(module) = &loaded {
            self.managed.lock().iter().try_for_each(|(name, managed)| loading::bind_managed(module, name, *managed))?;
            loading::construct(module)?;
        }
        if loaded.as_ref().err() != Some(&Error::OutOfMemory) {
            modules.insert(device.index, loaded.clone());
        }
        loaded
    }
}

pub fn register(wrapper: Wrapper) -> Handle {
    // This library may have taken the addresses of one that was closed.
    forget_unregistered(|_| true);
    let binary = Binary::new(wrapper);
    release::note_client(binary.image);
    BINARIES.add(Arc::new(binary))
}

pub fn unregister(handle: Handle) -> Result {
    let binary = BINARIES.remove(handle).ok_or(Error::InvalidHandle)?;
    finish_queued_work();
    let modules: Vec<_> = binary.modules.lock().values().flatten().cloned().collect();
    binary.is_unregistered.store(true, Relaxed);
    UNREGISTERED.lock().push(binary);
    modules.iter().try_for_each(|module| loading::destruct(module))
}

/// From 6.2 on, AMD's runtime waits here, so a program that ends without a wait still sees what its kernels print.
fn finish_queued_work() {
    /// A program has hundreds of binaries, and a kernel that never ends must not hold up each of them.
    static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);
    let Some(platform) = process::started().filter(|platform| !platform.is_at_rest()) else { return };
    if HAS_GIVEN_UP.load(Relaxed) || release::current() < (6, 2) {
        return;
    }
    if !platform.devices.iter().all(|device| services::drain(device) == Ok(true)) {
        HAS_GIVEN_UP.store(true, Relaxed);
    }
}

/// `key` stands for the kernel or the variable on the host.
pub fn register_symbol(binary: Handle, key: Address, name: String) -> Result {
    add_symbol(binary, key, name, None)
}

/// Gives the address at which the variable now lies, for the host and for every device.
pub fn register_managed(binary: Handle, name: String, initial: Variable) -> Result<Address> {
    let managed = loading::allocate_managed(initial)?;
    add_symbol(binary, managed.address, name, Some(managed))?;
    Ok(managed.address)
}

fn add_symbol(binary: Handle, key: Address, name: String, managed: Option<Variable>) -> Result {
    let binary = BINARIES.get(binary).ok_or(Error::InvalidHandle)?;
    binary.symbols.lock().push(key);
    binary.managed.lock().extend(managed.map(|managed| (name.clone(), managed)));
    SYMBOLS.write().entry(key.0).or_insert_with(|| Arc::new(Symbol { binary, name, managed }));
    Ok(())
}

/// The targets of each binary that the process has and that can be read, whether it is registered or not.
pub fn targets() -> Vec<Vec<Target>> {
    let survey = survey::loaded_files();
    let mut all = BINARIES.all();
    all.extend(survey.wrappers.into_iter().map(Binary::new).map(Arc::new));
    all.sort_by_key(|binary| binary.image);
    all.dedup_by_key(|binary| binary.image);
    all.iter().filter_map(|binary| binary.targets()).chain(survey.offloaded).collect()
}

/// Frees what closed libraries had on the devices.
pub fn forget_closed() {
    forget_unregistered(Binary::is_gone);
}

fn forget_unregistered(is_chosen: impl Fn(&Binary) -> bool) {
    // The loader has a lock of its own, which a library holds while it registers.
    let all = std::mem::take(&mut *UNREGISTERED.lock());
    let (chosen, kept): (Vec<_>, _) = all.into_iter().partition(|binary| is_chosen(binary));
    UNREGISTERED.lock().extend(kept);
    chosen.iter().for_each(Binary::forget);
}

fn symbol(key: Address) -> Option<Arc<Symbol>> {
    let found = SYMBOLS.read().get(&key.0).cloned();
    found.filter(|symbol| !symbol.binary.is_gone())
}

/// Their variables start afresh when they are next used.
pub(crate) fn unload_all(device: &Device) {
    let all = [BINARIES.all(), UNREGISTERED.lock().clone()].concat();
    all.iter().for_each(|binary| drop(binary.modules.lock().remove(&device.index)));
}

pub fn kernel(stub: Address, device: &Arc<Device>) -> Result<Arc<Kernel>> {
    let symbol = symbol(stub).ok_or(Error::NoSuchKernel)?;
    let kernel = symbol.binary.module(device, Some(&symbol.name))?.kernel(&symbol.name);
    kernel.map_err(|error| loading::explain(&error, device, None))?.ok_or(Error::NoSuchKernel)
}

/// On the current device. `shadow` is the host's copy, which stands for it.
pub fn variable(shadow: Address) -> Result<Variable> {
    let device = current_device()?;
    let symbol = symbol(shadow).ok_or(Error::NoSuchVariable)?;
    match symbol.managed {
        Some(managed) => Ok(managed),
        None => loading::variable(&*symbol.binary.module(device, None)?, &symbol.name).ok_or(Error::NoSuchVariable),
    }
}
