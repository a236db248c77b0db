//! A code object on a device, and its kernels.

use crate::hidden::Hidden;
use crate::linker::{KernelLinker, Listing};
use crate::{Device, Service};
use parking_lot::Mutex;
use rukh_exec::{Accelerated, CodeMap, CodeRange, Engine, Linker, Program, Refusal};
use rukh_ir::{Header, Source};
use rukh_isa::{InstructionSet, Machine};
use rukh_lift::{Lifter, Shape};
use rukh_memory::{AddressSpace, Allocation, Bytes, MemoryKind};
use rukh_object::{CodeObject, KernelInfo, Target};
use rukh_report::Finding;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

/// A kernel that is launched in more shapes than this gets one version for all the others.
const MOST_SHAPES: usize = 4;

#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    #[error("cannot load a code object: {0}")]
    Damaged(#[from] rukh_object::Error),
    #[error("the program has no code for {}", .device.processor)]
    NoBinary { device: Target, held: Vec<Target> },
    #[error("the device has no room for a code object of {0} bytes")]
    OutOfMemory(u64),
}

impl LoadError {
    /// Tells the user what an error code cannot.
    pub fn report(&self, device: &Device, kernel: Option<&str>) {
        let Self::NoBinary { held, .. } = self else { return rukh_report::error(&self.to_string()) };
        let targets: Vec<_> = held.iter().map(Target::to_string).collect();
        let runnable = held
            .iter()
            .find_map(|code| rukh_settings::MODELS.iter().find(|model| code.runs_on(&Target::plain(model.processor))));
        let rebuild = format!("build it with --offload-arch={}", device.identity().model.processor);
        Finding {
            kind: rukh_report::FindingKind::NoBinary,
            message: format!(
                "{self}; it holds {}",
                if targets.is_empty() { "none".to_owned() } else { targets.join(", ") }
            ),
            kernel: kernel.map(rukh_object::demangle),
            device: Some(device.index),
            targets: Some(targets),
            help: Some(match runnable {
                Some(model) => format!("run it with --gpu {}, or {rebuild}", model.processor),
                None => format!("rukh runs the processors that `rukh gpus` lists; {rebuild}"),
            }),
            ..Finding::default()
        }
        .report();
    }
}

/// What a module's kernels need for as long as they may run.
struct Loaded {
    /// It goes before the image does, whose addresses another may then get.
    _listing: Listing,
    object: Arc<CodeObject>,
    image: Arc<Allocation>,
    space: Arc<AddressSpace>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.space.free(self.image.record.start, |_| true);
    }
}

pub struct Module {
    pub device: Arc<Device>,
    set: InstructionSet,
    loaded: Arc<Loaded>,
    kernels: Mutex<HashMap<String, Arc<Kernel>>>,
}

impl Module {
    /// Loads the device's code from a bundle or a bare code object. No instruction is decoded yet.
    pub fn load(space: &Arc<AddressSpace>, device: &Arc<Device>, image: &[u8]) -> Result<Self, LoadError> {
        Self::link(space, device, image, |_| None)
    }

    /// Also gives the addresses of variables that the code uses and does not define.
    pub fn link(
        space: &Arc<AddressSpace>,
        device: &Arc<Device>,
        image: &[u8],
        external: impl Fn(&str) -> Option<u64>,
    ) -> Result<Self, LoadError> {
        let mut entries = rukh_object::entries(image)?;
        let held: Vec<_> = entries.iter().map(|entry| entry.target.clone()).collect();
        let chosen = device
            .presentation
            .lock()
            .choose(&held)
            .and_then(|at| Some((at, InstructionSet::of(&held[at].processor)?)));
        let (at, set) = chosen.ok_or_else(|| LoadError::NoBinary { device: device.identity().target, held })?;
        let object = Arc::new(CodeObject::parse(&entries.swap_remove(at).bytes()?)?);

        let size = object.image_size.max(1);
        let space = space.clone();
        let image = space
            .allocate(size, MemoryKind::Image, device.index, 0, &device.code_memory)
            .map_err(|_| LoadError::OutOfMemory(size))?;
        let start = image.record.start;
        let listing = device.images.list(start, object.clone());
        let loaded = Arc::new(Loaded { _listing: listing, object, image: image.clone(), space });
        let bytes = Bytes::within(image, start, size as usize).expect("an allocation holds itself");
        loaded.object.load(start, external, |offset, part| bytes.write(offset as usize, part))?;
        Ok(Self { device: device.clone(), set, loaded, kernels: Mutex::default() })
    }

    pub fn kernel(&self, name: &str) -> Result<Option<Arc<Kernel>>, LoadError> {
        let mut kernels = self.kernels.lock();
        let object = &self.loaded.object;
        let (None, Some(info)) = (kernels.get(name), object.kernel(name)) else {
            return Ok(kernels.get(name).cloned());
        };
        let descriptor = object.descriptor(info)?;
        let machine = Machine { set: self.set, wave64: !descriptor.wave32 };
        let code = rukh_lift::Kernel {
            name: rukh_object::demangle(name),
            machine,
            code: object.code.clone(),
            callees: Arc::default(),
            descriptor,
            argument_bytes: info.argument_bytes,
        };
        let kernel = Kernel {
            device: self.device.clone(),
            info: info.clone(),
            most_lds_bytes: self.device.identity().model.lds_bytes(),
            hidden: info.arguments.iter().filter_map(|at| Some((Hidden::of(at)?, at.offset, at.size))).collect(),
            subject: Arc::new(rukh_check::Subject::new(code.clone(), object.clone(), self.device.index)),
            linker: Arc::new(KernelLinker { images: self.device.images.clone(), callees: code.callees.clone() }),
            code,
            loaded: self.loaded.clone(),
            variants: Mutex::default(),
            needs_wave_slots: OnceLock::new(),
        };
        Ok(Some(kernels.entry(name.to_owned()).or_insert(Arc::new(kernel)).clone()))
    }

    pub fn object(&self) -> &CodeObject {
        &self.loaded.object
    }

    /// Where the object lies on the device.
    pub fn addresses(&self) -> std::ops::Range<u64> {
        self.loaded.image.record.start..self.loaded.image.record.end()
    }

    /// The address and size of a variable.
    pub fn variable(&self, name: &str) -> Option<(u64, u64)> {
        let symbol = self.loaded.object.symbol(name)?;
        let address = self.loaded.image.record.start + symbol.address;
        self.loaded.image.note_variable(address, symbol.size);
        Some((address, symbol.size))
    }
}

/// A kernel for one shape of launch.
pub(crate) struct Variant {
    pub shape: Shape,
    pub header: Header,
    pub program: Box<dyn Program>,
    pub accelerated: OnceLock<Result<Accelerated, Refusal>>,
    /// What a workgroup of a small launch took the last time.
    pub group_nanoseconds: std::sync::atomic::AtomicU64,
}

pub struct Kernel {
    pub device: Arc<Device>,
    pub info: KernelInfo,
    /// What a workgroup can have on its device.
    pub most_lds_bytes: u32,
    /// Each with its offset and size.
    pub(crate) hidden: Vec<(Hidden, u32, u32)>,
    pub(crate) code: rukh_lift::Kernel,
    pub subject: Arc<rukh_check::Subject>,
    linker: Arc<dyn Linker>,
    loaded: Arc<Loaded>,
    variants: Mutex<Vec<Arc<Variant>>>,
    needs_wave_slots: OnceLock<bool>,
}

impl Kernel {
    /// As it was written.
    pub fn name(&self) -> &str {
        &self.code.name
    }

    pub fn lds_bytes(&self) -> u32 {
        self.code.descriptor.lds_bytes
    }

    /// The compiler could not bound its stack.
    pub fn has_dynamic_stack(&self) -> bool {
        self.code.descriptor.has_dynamic_stack
    }

    /// Whether it may read a hardware id. Other kernels take no slots, so a small model does not limit their threads.
    pub(crate) fn needs_wave_slots(&self) -> bool {
        *self.needs_wave_slots.get_or_init(|| {
            let function = self.object().symbol(&self.info.name).filter(|function| function.size > 0);
            function.is_none_or(|function| self.code.may_read_hardware_id(function.size))
        })
    }

    pub fn wants(&self, service: Service) -> bool {
        self.hidden.iter().any(|&(hidden, ..)| hidden == Hidden::Service(service))
    }

    /// The offset of the counts, sizes and remainders of the workgroups, if all lie together as LLVM has them.
    pub(crate) fn hidden_grid(&self) -> Option<u32> {
        let nine = &self.hidden[self.hidden.iter().position(|argument| argument.0 == Hidden::BlockCount(0))?..];
        let first = nine[0].1;
        let kinds = [(Hidden::BlockCount as fn(_) -> _, 0, 4), (Hidden::GroupSize, 12, 2), (Hidden::Remainder, 18, 2)];
        let expected =
            kinds.map(|(kind, at, size)| [0, 1, 2].map(|axis| (kind(axis), first + at + size * axis as u32, size)));
        nine.starts_with(expected.as_flattened()).then_some(first)
    }

    pub fn private_bytes(&self) -> u32 {
        self.code.descriptor.private_bytes
    }

    pub fn object(&self) -> &CodeObject {
        &self.loaded.object
    }

    pub fn code(&self) -> &rukh_lift::Kernel {
        &self.code
    }

    /// What the line tables say of an instruction that the kernel has run.
    pub fn frames(&self, pc: u64) -> Vec<rukh_object::Frame> {
        self.subject.source_frames(pc)
    }

    pub(crate) fn code_map(&self) -> CodeMap {
        let own = CodeRange { base: self.loaded.image.record.start, pcs: self.code.code.addresses() };
        CodeMap::new(own, Some(self.linker.clone()))
    }

    pub(crate) fn variant(&self, engine: &dyn Engine, shape: Shape) -> Arc<Variant> {
        let mut variants = self.variants.lock();
        let find = |shape| variants.iter().find(|old| old.shape == shape).cloned();
        let shape = if variants.iter().filter(|old| old.shape.is_observed == shape.is_observed).count() < MOST_SHAPES
            || find(shape).is_some()
        {
            shape
        } else {
            Shape { block: None, lds_bytes: None, ..shape }
        };
        find(shape).unwrap_or_else(|| {
            let source = Arc::new(Lifter { kernel: self.code.clone(), shape });
            let variant = Arc::new(Variant {
                shape,
                header: source.header(),
                program: engine.load(source),
                accelerated: OnceLock::new(),
                group_nanoseconds: u64::MAX.into(),
            });
            variants.push(variant.clone());
            variant
        })
    }
}
