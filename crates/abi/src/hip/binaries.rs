//! The binaries, kernels and variables that a program registers as it loads. Registering reads none of them.

use super::error::{Error, Status};
use super::{constructors, current_device, memory, platform, version};
use crate::handles::{Handle, Handles};
use crate::host::{end_of_segment, program_section, readable_from};
use crate::pointers::{In, Out};
use crate::startup::SPACE;
use parking_lot::{Mutex, RwLock};
use rukh_device::{Device, Kernel, LoadError, Module};
use rukh_memory::{Budget, Kind, Record};
use rukh_object::Target;
use rustc_hash::FxHashMap;
use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

/// The magic number and the version.
const WRAPPER_SIGNATURE: &[u8] = b"FPIH\x01\0\0\0";

/// A signature, the address of the image, and a word that is not used.
type Wrapper = [u8; 24];

#[derive(Default)]
struct Binary {
    /// 0 if the wrapper was not one.
    image: u64,
    /// By device. A failure is kept too, so that it is explained once.
    modules: Mutex<FxHashMap<usize, Result<Arc<Module>, Error>>>,
    /// The name and the address of each managed variable.
    managed: Mutex<Vec<(String, u64)>>,
    /// The keys of its entries in `SYMBOLS`.
    symbols: Mutex<Vec<u64>>,
    is_unregistered: AtomicBool,
}

struct Symbol {
    binary: Arc<Binary>,
    name: String,
    /// Where a managed variable is, and its size.
    managed: Option<(u64, u64)>,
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

    fn bytes(&self) -> &[u8] {
        // SAFETY: the image is part of the program or a library, and is only read while that is loaded.
        unsafe { readable_from(self.image) }
    }

    fn is_gone(&self) -> bool {
        self.is_unregistered.load(Relaxed) && end_of_segment(self.image).is_none()
    }

    fn forget(self: &Arc<Self>) {
        let (mut symbols, keys) = (SYMBOLS.write(), std::mem::take(&mut *self.symbols.lock()));
        for key in keys {
            if symbols.get(&key).is_some_and(|symbol| Arc::ptr_eq(&symbol.binary, self)) {
                symbols.remove(&key);
            }
        }
        self.managed.lock().iter().for_each(|&(_, address)| _ = SPACE.free(address, |_| true));
    }

    fn module(&self, device: &Arc<Device>, kernel: Option<&str>) -> Result<Arc<Module>, Error> {
        let mut modules = self.modules.lock();
        if let Some(known) = modules.get(&device.index) {
            return known.clone();
        }
        let loaded = Module::load(platform()?, device, self.bytes())
            .map_err(|error| explain(&error, device, kernel))
            .map(Arc::new);
        if let Ok(module) = &loaded {
            self.managed.lock().iter().try_for_each(|(name, address)| bind_managed(module, name, *address))?;
            constructors::construct(module)?;
        }
        if loaded.as_ref().err() != Some(&Error::OutOfMemory) {
            modules.insert(device.index, loaded.clone());
        }
        loaded
    }
}

pub fn explain(error: &LoadError, device: &Device, kernel: Option<&str>) -> Error {
    error.report(device, kernel);
    error.into()
}

/// The targets of each binary that can be read. A static constructor may ask before the program has registered any.
pub fn targets() -> Vec<Vec<Target>> {
    let of = |binary: &Binary| {
        Some(rukh_object::entries(binary.bytes()).ok()?.into_iter().map(|entry| entry.target).collect())
    };
    match &BINARIES.all()[..] {
        [] => program_section(".hipFatBinSegment")
            .unwrap_or_default()
            .as_chunks()
            .0
            .iter()
            .filter_map(|wrapper| of(&Binary::new(*wrapper)))
            .collect(),
        registered => registered.iter().filter_map(|binary| of(binary)).collect(),
    }
}

pub fn first_image() -> Option<u64> {
    BINARIES.all().first().map(|binary| binary.image)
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

fn symbol(key: u64) -> Option<Arc<Symbol>> {
    let found = SYMBOLS.read().get(&key).cloned();
    found.filter(|symbol| !symbol.binary.is_gone())
}

/// Its variables start afresh when they are next used.
pub fn unload(device: &Device) {
    let all = [BINARIES.all(), UNREGISTERED.lock().clone()].concat();
    all.iter().for_each(|binary| drop(binary.modules.lock().remove(&device.index)));
}

pub fn kernel(stub: u64, device: &Arc<Device>) -> Result<Arc<Kernel>, Error> {
    let symbol = symbol(stub).ok_or(Error::InvalidDeviceFunction)?;
    let kernel = symbol.binary.module(device, Some(&symbol.name))?.kernel(&symbol.name);
    kernel.map_err(|error| explain(&error, device, None))?.ok_or(Error::InvalidDeviceFunction)
}

/// The address and size on the current device.
pub fn variable(shadow: u64) -> Result<(u64, u64), Error> {
    let (device, symbol) = (current_device()?, symbol(shadow).ok_or(Error::InvalidSymbol)?);
    symbol
        .managed
        .map_or_else(|| symbol.binary.module(device, None)?.variable(&symbol.name).ok_or(Error::InvalidSymbol), Ok)
}

/// A `__managed__` variable, which starts as a copy of the bytes at `initial`. No device's reset frees it.
pub fn allocate_managed(initial: u64, size: usize) -> Result<u64, Error> {
    let initial = memory::resolve(initial, size)?;
    let unlimited = Budget::new(u64::MAX);
    let address = SPACE.allocate(size.max(1) as u64, Kind::Managed, Record::NO_DEVICE, 0, &unlimited)?.record.start;
    memory::resolve(address, size)?.copy_from(0, &initial, 0, size);
    Ok(address)
}

/// On the device, a managed variable is a pointer to it.
pub fn bind_managed(module: &Module, name: &str, address: u64) -> Status {
    if let Some((pointer, _)) = module.variable(name) {
        memory::resolve(pointer, size_of::<u64>())?.write(0, &address.to_le_bytes());
    }
    Ok(())
}

fn register(binary: Handle, key: u64, name: In<c_char>, managed: Option<(u64, u64)>) -> Status {
    let (binary, name) = (BINARIES.get(binary).ok_or(Error::InvalidHandle)?, name.text()?.into_owned());
    binary.symbols.lock().push(key);
    binary.managed.lock().extend(managed.map(|(address, _)| (name.clone(), address)));
    SYMBOLS.write().entry(key).or_insert_with(|| Arc::new(Symbol { binary, name, managed }));
    Ok(())
}

/// From 6.2 on, AMD's runtime waits here, so a program that ends without a wait still sees what its kernels print.
fn finish_queued_work() {
    /// A program has hundreds of binaries, and a kernel that never ends must not hold up each of them.
    static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);
    let Some(platform) = crate::startup::started().filter(|platform| !platform.is_at_rest()) else { return };
    if HAS_GIVEN_UP.load(Relaxed) || version::current() < (6, 2) {
        return;
    }
    if !platform.devices.iter().all(|device| super::device::drain(device) == Ok(true)) {
        HAS_GIVEN_UP.store(true, Relaxed);
    }
}

#[unsafe(export_name = "rukh_hip___hipRegisterFatBinary")]
extern "C" fn __hipRegisterFatBinary(wrapper: In<Wrapper>) -> Handle {
    let register = || {
        // This library may have taken the addresses of one that was closed.
        forget_unregistered(|_| true);
        BINARIES.add(Arc::new(Binary::new(wrapper.at(0).unwrap_or_default())))
    };
    crate::gate::pass("__hipRegisterFatBinary", register).unwrap_or_default()
}

// Compiled code ignores the results of these, and passes more arguments than they need.
export!(
    fn __hipUnregisterFatBinary(binary: Handle) -> Status {
        let binary = BINARIES.remove(binary).ok_or(Error::InvalidHandle)?;
        finish_queued_work();
        let modules: Vec<_> = binary.modules.lock().values().flatten().cloned().collect();
        binary.is_unregistered.store(true, Relaxed);
        UNREGISTERED.lock().push(binary);
        modules.iter().try_for_each(|module| constructors::destroy(module))
    }

    fn __hipRegisterFunction(binary: Handle, stub: u64, _function: u64, name: In<c_char>) -> Status {
        register(binary, stub, name, None)
    }

    fn __hipRegisterVar(binary: Handle, shadow: u64, _variable: u64, name: In<c_char>) -> Status {
        register(binary, shadow, name, None)
    }

    fn __hipRegisterManagedVar(
        binary: Handle,
        pointer: Out<u64>,
        initial: u64,
        name: In<c_char>,
        size: usize,
    ) -> Status {
        let address = allocate_managed(initial, size)?;
        pointer.set(address)?;
        register(binary, address, name, Some((address, size as u64)))
    }

    fn hipGetSymbolAddress(address: Out<u64>, symbol: u64) -> Status {
        Ok(address.set(variable(symbol)?.0)?)
    }

    fn hipGetSymbolSize(size: Out<u64>, symbol: u64) -> Status {
        Ok(size.set(variable(symbol)?.1)?)
    }
);
