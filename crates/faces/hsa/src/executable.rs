//! Code objects, the executables that they are loaded into, and their symbols.

use crate::agent::Agent;
use crate::answer::{Answer, answer};
use crate::session::Face;
use crate::status::{Code, Status, require};
use parking_lot::Mutex;
use rukh_aql::kernels;
use rukh_device::{Kernel, LoadError, Module};
use rukh_ffi::{In, Out, export};
use rukh_runtime::process::SPACE;
use rukh_runtime::{Address, Handle, Handles};
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// A code object that has not been loaded.
pub struct Reader {
    pub bytes: Vec<u8>,
    /// Where it came from, as a debugger would have it.
    pub uri: String,
}

pub struct Loaded {
    pub executable: Handle,
    pub agent: Agent,
    pub module: Module,
    pub reader: Arc<Reader>,
}

struct Symbol {
    name: String,
    /// `None` for a variable that all agents share.
    agent: Option<Agent>,
    address: u64,
    size: u64,
    kernel: Option<Arc<Kernel>>,
}

#[derive(Default)]
pub struct Executable {
    profile: u32,
    rounding: u32,
    is_frozen: bool,
    pub loaded: Vec<Handle>,
    /// By name. A name may be there once for each agent.
    symbols: BTreeMap<String, Vec<(Option<Agent>, Handle)>>,
}

pub static READERS: Handles<Reader> = Handles::new();
pub static EXECUTABLES: Handles<Mutex<Executable>> = Handles::new();
pub static LOADED: Handles<Loaded> = Handles::new();
static SYMBOLS: Handles<Symbol> = Handles::new();

pub fn destroy_all() {
    EXECUTABLES.remove_all(|_| true);
    READERS.remove_all(|_| true);
}

impl Executable {
    fn find(&self, name: &str, agent: Option<Agent>) -> Option<Handle> {
        self.symbols.get(name)?.iter().find(|(own, _)| own.is_none() || *own == agent).map(|&(_, symbol)| symbol)
    }

    fn add(&mut self, symbol: Symbol) {
        if let Some(kernel) = &symbol.kernel {
            kernels::add(symbol.address, kernel.clone());
        }
        self.symbols.entry(symbol.name.clone()).or_default().push((symbol.agent, SYMBOLS.add(Arc::new(symbol))));
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let symbols = self.symbols.values().flatten().filter_map(|&(_, symbol)| SYMBOLS.remove(symbol));
        symbols.filter(|symbol| symbol.kernel.is_some()).for_each(|symbol| kernels::remove(symbol.address));
        self.loaded.iter().for_each(|&loaded| drop(LOADED.remove(loaded)));
    }
}

pub fn with_executable<T>(handle: Handle, work: impl FnOnce(&mut Executable) -> Result<T, Code>) -> Result<T, Code> {
    work(&mut EXECUTABLES.get(handle).ok_or(Code::INVALID_EXECUTABLE)?.lock())
}

fn with_unfrozen<T>(handle: Handle, work: impl FnOnce(&mut Executable) -> Result<T, Code>) -> Result<T, Code> {
    with_executable(
        handle,
        |executable| if executable.is_frozen { Err(Code::FROZEN_EXECUTABLE) } else { work(executable) },
    )
}

fn room_for(size: usize) -> Result<Vec<u8>, Code> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|_| Code::OUT_OF_RESOURCES)?;
    bytes.resize(size, 0);
    Ok(bytes)
}

/// Without a size, to the end of the file.
#[allow(unsafe_code, reason = "the program gives a bare descriptor")]
pub fn read_file(descriptor: c_int, offset: u64, size: Option<u64>, reader: Out<Handle>) -> Status {
    reader.require()?;
    (descriptor >= 0).then_some(()).ok_or(Code::INVALID_FILE)?;
    // SAFETY: the descriptor is only duplicated, which fails if it is not open.
    let file = std::fs::File::from(
        unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned().map_err(|_| Code::INVALID_FILE)?,
    );
    let left = file.metadata().ok().filter(|file| file.is_file()).and_then(|file| file.len().checked_sub(offset));
    let size =
        left.map(|left| (left, size.unwrap_or(left))).filter(|(left, size)| size <= left).ok_or(Code::INVALID_FILE)?.1;
    let mut bytes = room_for(size as usize)?;
    file.read_exact_at(&mut bytes, offset).map_err(|_| Code::INVALID_FILE)?;
    let path = std::fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
    let uri = format!("file://{}#offset={offset}&size={size}", path.display());
    Ok(reader.set(READERS.add(Arc::new(Reader { bytes, uri })))?)
}

fn read_memory(address: Address, size: usize, reader: Out<Handle>) -> Status {
    require(size > 0 && !reader.is_null())?;
    let given = address.resolve(size)?;
    let mut bytes = room_for(size)?;
    given.read(0, &mut bytes);
    let uri = format!("memory://{}#offset={:#x}&size={size}", std::process::id(), address.0);
    Ok(reader.set(READERS.add(Arc::new(Reader { bytes, uri })))?)
}

fn create(profile: u32, rounding: u32, is_frozen: bool, handle: Out<Handle>) -> Status {
    require(profile < 2 && rounding < 3 && !handle.is_null())?;
    let loaded = Vec::new();
    let symbols = BTreeMap::new();
    Ok(handle.set(EXECUTABLES.add(Arc::new(Mutex::new(Executable {
        profile,
        rounding,
        is_frozen,
        loaded,
        symbols,
    }))))?)
}

fn load(handle: Handle, agent: Agent, reader: Arc<Reader>) -> Result<Handle, Code> {
    let device = agent.gpu()?;
    let explain = |error: LoadError| {
        error.report(device, None);
        match error {
            LoadError::Damaged(rukh_object::Error::Undefined(_)) => Code::VARIABLE_UNDEFINED,
            LoadError::Damaged(_) => Code::INVALID_CODE_OBJECT,
            LoadError::NoBinary { .. } => Code::INCOMPATIBLE_ARGUMENTS,
            LoadError::OutOfMemory(_) => Code::OUT_OF_RESOURCES,
        }
    };
    with_unfrozen(handle, |executable| {
        let external = |name: &str| Some(SYMBOLS.get(executable.find(name, Some(agent))?)?.address);
        let module = Module::link(&SPACE, device, &reader.bytes, external).map_err(explain)?;
        let mut kernels: BTreeMap<&str, _> = module.object().global_data().map(|name| (name, None)).collect();
        for info in module.object().kernels() {
            kernels.insert(&info.symbol, module.kernel(&info.name).map_err(explain)?);
        }
        let symbol = |(name, kernel): (&str, _)| {
            module.variable(name).map(|(address, size)| Symbol {
                name: name.to_owned(),
                agent: Some(agent),
                address,
                size,
                kernel,
            })
        };
        kernels.into_iter().filter_map(symbol).for_each(|symbol| executable.add(symbol));
        let loaded = LOADED.add(Arc::new(Loaded { executable: handle, agent, module, reader }));
        executable.loaded.push(loaded);
        Ok(loaded)
    })
}

fn define(handle: Handle, agent: Option<Agent>, name: In<c_char>, Address(address): Address) -> Status {
    let name = name.text()?.into_owned();
    agent.map(Agent::device).transpose()?;
    with_unfrozen(handle, |executable| {
        executable.find(&name, agent).map_or(Ok(()), |_| Err(Code::VARIABLE_ALREADY_DEFINED))?;
        executable.add(Symbol { name, agent, address, size: 0, kernel: None });
        Ok(())
    })
}

fn look_up(handle: Handle, name: In<c_char>, agent: Option<Agent>, symbol: Out<Handle>) -> Status {
    let name = name.text()?;
    symbol.require()?;
    Ok(symbol
        .set(with_executable(handle, |executable| executable.find(&name, agent).ok_or(Code::INVALID_SYMBOL_NAME))?)?)
}

/// The program's function runs while no lock is held.
fn visit_symbols(handle: Handle, is_chosen: impl Fn(Option<Agent>) -> bool, visit: impl Fn(Handle) -> Code) -> Status {
    let all: Vec<_> =
        with_executable(handle, |executable| Ok(executable.symbols.values().flatten().copied().collect()))?;
    all.into_iter().filter(|&(agent, _)| is_chosen(agent)).try_for_each(|(_, symbol)| visit(symbol).into_status())
}

type SymbolVisitor = Option<extern "C" fn(Handle, Handle, usize) -> Code>;

fn describe(symbol: &Symbol, attribute: u32, value: Answer) -> Status {
    match (attribute, &symbol.kernel) {
        (0, kernel) => answer(value, u32::from(kernel.is_some())),
        (1, _) => answer(value, symbol.name.len() as u32),
        (2, _) => Ok(value.set_all(symbol.name.bytes())?),
        // It has no module's name. It is linked across the program, and is a definition.
        (3, _) => answer(value, 0u32),
        (4, _) => Ok(()),
        (5, _) => answer(value, 1u32),
        (17, _) => answer(value, true),
        (20, _) => answer(value, symbol.agent.unwrap_or_default()),
        (21 | 22, _) => answer(value, symbol.address),
        // A variable is its agent's or the program's, in global memory; its alignment, size and constness.
        (6, None) => answer(value, u32::from(symbol.agent.is_none())),
        (7, None) | (18, Some(_)) => answer(value, 0u32),
        (8, None) => answer(value, 1u32 << symbol.address.trailing_zeros().min(8)),
        (9, None) => answer(value, symbol.size as u32),
        (10, None) => answer(value, false),
        (11, Some(kernel)) => answer(value, kernel.info.argument_bytes),
        (12, Some(_)) => answer(value, 16u32),
        (13, Some(kernel)) => answer(value, kernel.lds_bytes()),
        (14, Some(kernel)) => answer(value, kernel.private_bytes()),
        (15, Some(kernel)) => answer(value, kernel.has_dynamic_stack()),
        _ => Err(Code::INVALID_ARGUMENT),
    }
}

export!(
    fn hsa_code_object_reader_create_from_file(descriptor: c_int, reader: Out<Handle>) -> Status {
        read_file(descriptor, 0, None, reader)
    }

    fn hsa_code_object_reader_create_from_memory(address: Address, size: usize, reader: Out<Handle>) -> Status {
        read_memory(address, size, reader)
    }

    fn hsa_code_object_reader_destroy(reader: Handle) -> Status {
        READERS.remove(reader).map(drop).ok_or(Code::INVALID_CODE_OBJECT_READER)
    }

    /// In HSA 1.0, a code object does what a reader does later.
    fn hsa_code_object_deserialize(address: Address, size: usize, _options: usize, object: Out<Handle>) -> Status {
        read_memory(address, size, object)
    }

    fn hsa_code_object_destroy(object: Handle) -> Status {
        READERS.remove(object).map(drop).ok_or(Code::INVALID_CODE_OBJECT)
    }

    fn hsa_executable_create(profile: u32, state: u32, _options: usize, executable: Out<Handle>) -> Status {
        require(state < 2).and_then(|()| create(profile, 0, state == 1, executable))
    }

    fn hsa_executable_create_alt(profile: u32, rounding: u32, _options: usize, executable: Out<Handle>) -> Status {
        create(profile, rounding, false, executable)
    }

    fn hsa_executable_destroy(executable: Handle) -> Status {
        EXECUTABLES.remove(executable).map(drop).ok_or(Code::INVALID_EXECUTABLE)
    }

    fn hsa_executable_load_agent_code_object(
        executable: Handle,
        agent: Agent,
        reader: Handle,
        _options: usize,
        loaded: Out<Handle>,
    ) -> Status {
        load(executable, agent, READERS.get(reader).ok_or(Code::INVALID_CODE_OBJECT_READER)?)
            .map(|handle| loaded.offer(handle))
    }

    fn hsa_executable_load_code_object(executable: Handle, agent: Agent, object: Handle) -> Status {
        load(executable, agent, READERS.get(object).ok_or(Code::INVALID_CODE_OBJECT)?).map(drop)
    }

    fn hsa_executable_freeze(executable: Handle) -> Status {
        with_unfrozen(executable, |executable| {
            executable.is_frozen = true;
            Ok(())
        })
    }

    fn hsa_executable_get_info(executable: Handle, attribute: u32, value: Answer) -> Status {
        let all = with_executable(executable, |own| Ok([own.profile, own.is_frozen.into(), own.rounding]))?;
        answer(value, *all.get(attribute.wrapping_sub(1) as usize).ok_or(Code::INVALID_ARGUMENT)?)
    }

    /// All that could be wrong was refused as it was loaded.
    fn hsa_executable_validate(executable: Handle, result: Out<u32>) -> Status {
        with_executable(executable, |_| Ok(result.set(0)?))
    }

    fn hsa_executable_validate_alt(executable: Handle, _options: usize, result: Out<u32>) -> Status {
        with_executable(executable, |_| Ok(result.set(0)?))
    }

    fn hsa_executable_global_variable_define(executable: Handle, name: In<c_char>, address: Address) -> Status {
        define(executable, None, name, address)
    }

    fn hsa_executable_agent_global_variable_define(
        executable: Handle,
        agent: Agent,
        name: In<c_char>,
        address: Address,
    ) -> Status {
        define(executable, Some(agent), name, address)
    }

    fn hsa_executable_readonly_variable_define(
        executable: Handle,
        agent: Agent,
        name: In<c_char>,
        address: Address,
    ) -> Status {
        define(executable, Some(agent), name, address)
    }

    fn hsa_executable_get_symbol(
        executable: Handle,
        _module: usize,
        name: In<c_char>,
        agent: Agent,
        _convention: i32,
        symbol: Out<Handle>,
    ) -> Status {
        look_up(executable, name, Some(agent), symbol)
    }

    fn hsa_executable_get_symbol_by_name(
        executable: Handle,
        name: In<c_char>,
        agent: In<Agent>,
        symbol: Out<Handle>,
    ) -> Status {
        look_up(executable, name, agent.get().ok(), symbol)
    }

    fn hsa_executable_symbol_get_info(symbol: Handle, attribute: u32, value: Answer) -> Status {
        describe(&*SYMBOLS.get(symbol).ok_or(Code::INVALID_EXECUTABLE_SYMBOL)?, attribute, value)
    }

    fn hsa_executable_iterate_symbols(executable: Handle, visitor: SymbolVisitor, data: usize) -> Status {
        let visitor = visitor.ok_or(Code::INVALID_ARGUMENT)?;
        visit_symbols(executable, |_| true, |symbol| visitor(executable, symbol, data))
    }

    fn hsa_executable_iterate_program_symbols(executable: Handle, visitor: SymbolVisitor, data: usize) -> Status {
        let visitor = visitor.ok_or(Code::INVALID_ARGUMENT)?;
        visit_symbols(executable, |agent| agent.is_none(), |symbol| visitor(executable, symbol, data))
    }

    fn hsa_executable_iterate_agent_symbols(
        executable: Handle,
        agent: Agent,
        visitor: Option<extern "C" fn(Handle, Agent, Handle, usize) -> Code>,
        data: usize,
    ) -> Status {
        let visitor = agent.device().and(visitor.ok_or(Code::INVALID_ARGUMENT))?;
        visit_symbols(executable, |own| own == Some(agent), |symbol| visitor(executable, agent, symbol, data))
    }
);
