//! Runs whole launches on a Vulkan device. Private to rukh.
//!
//! A card imports the memory that lies on the host. One with memory of its own also takes over each allocation of
//! device memory that a launch points to, until the host needs that back.
//!
//! Each module uses only those that are above it in this table.
//!
//! | module | its job |
//! |---|---|
//! | `switches` | what rukh's own tests can ask for |
//! | `choice` | lists the devices, and what each lacks |
//! | `closing` | keeps a forked child, and a process that exits, out of the driver |
//! | `card` | the open device, and its pipelines |
//! | `buffer` | memory that the card reaches |
//! | `queue` | submits dispatches, copies and fills |
//! | `residents` | moves device memory to the card and back |
//! | `touches` | brings it back when the program touches it |
//! | `tables` | leads from the host's pages to the card's addresses |
//! | `stage` | all of those, for one user at a time |
//! | `kernel` | compiles a kernel, describes its launches and explains their reports |
//! | `slices` | cuts a grid into dispatches that end before a driver's watchdog fires |
//! | `launch` | runs short launches together, and long ones in slices |
//! | `probe` | finds the card's instructions that are right in every corner |
//! | `gemm` | a kernel for products of matrices |

mod buffer;
mod card;
mod choice;
mod closing;
mod gemm;
mod kernel;
mod launch;
mod probe;
mod queue;
mod residents;
mod slices;
mod stage;
mod switches;
mod tables;
mod touches;

use card::Card;
use choice::Loader;
pub use choice::{Description, devices};
use kernel::Kernel;
use parking_lot::Mutex;
use rukh_exec::{Accelerated, Accelerator, Float, Gemm, Offer, Refusal, Scope, Setback};
use rukh_ir::{Arithmetic, Entry, Extent, Function, Kind, Op, Source, Type};
use rukh_opt::{Pass, Pipeline};
use rukh_spirv::{Natives, Target};
use stage::SharedStage;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use switches::{SWITCHES, tell};

/// The bits of a wave's mode that keep denormals: of singles, and of doubles and halves.
const DENORMAL_MODES: [(Type, u32); 2] = [(Type::I32, 0x30), (Type::I64, 0xc0)];
const FLUSHES: Refusal = "it keeps denormals, and the card does not (see --vulkan-denormals)";
/// One part in so many of a card's memory is left to the driver and the desktop.
const RESERVED_PART: u64 = 8;

type GemmKernel = Arc<Result<Accelerated, Refusal>>;

pub struct Vulkan {
    card: &'static Card,
    stage: Arc<SharedStage>,
    target: Target,
    /// For singles and doubles.
    keeps_denormals: [bool; 2],
    /// By the types of their input and output.
    gemm_kernels: Mutex<HashMap<[Float; 2], GemmKernel>>,
}

impl Vulkan {
    /// `wanted` is a device's number, or a part of its name. Without it, the best one is taken.
    pub fn open(wanted: Option<&str>) -> Result<Self, String> {
        let loader = Loader::open()?;
        let candidate = loader.choose(wanted)?;
        let name = candidate.description.name.clone();
        let open = || -> Result<Self, Box<dyn std::error::Error>> {
            let card = Card::open(loader, candidate)?;
            closing::open();
            let stage = SharedStage::new(card)?;
            let target = card.candidate.target;
            let mut vulkan = Self { card, stage, target, keeps_denormals: [true; 2], gemm_kernels: Mutex::default() };
            vulkan.examine()?;
            if card.candidate.has_own_memory() || SWITCHES.moves {
                vulkan.stage.start_moving()?;
            }
            let stage = vulkan.stage.clone();
            closing::close_at_exit(move || stage.vacate());
            Ok(vulkan)
        };
        open().map_err(|error| format!("cannot open the Vulkan device {name}: {error}"))
    }

    fn examine(&mut self) -> Result<(), String> {
        let candidate = &self.card.candidate;
        let is_worth_a_try = |&(op, _): &(Op, Type)| match op {
            _ if SWITCHES.plain => false,
            Op::NamedSignedDot | Op::NamedUnsignedDot => candidate.has_dot_products,
            Op::NamedHalfFma => candidate.has_halves,
            // Samples say too little of a polynomial's worst case.
            _ => !op.is_named() || !candidate.is_software(),
        };
        let candidates: Vec<_> = Natives::candidates().filter(is_worth_a_try).collect();
        self.target.allows_unaligned &= !SWITCHES.plain;
        self.target.bounds_lds &= !SWITCHES.plain;
        if SWITCHES.only_compiles {
            // No GPU has a division that is correctly rounded.
            self.target.natives.extend(candidates.into_iter().filter(|&(op, _)| op != Op::FDiv));
            return Ok(());
        }
        let findings = probe::examine(&mut self.stage.0.lock(), &candidates)?;
        self.target.natives = findings.natives;
        self.keeps_denormals = findings.keeps_denormals;
        let natives = candidates.iter().filter(|&&(op, ty)| findings.natives.has(op, ty));
        tell(format_args!("the card's own instructions do for {:?}", Vec::from_iter(natives)));
        Ok(())
    }

    /// From now on it takes the kernels that keep denormals, though it may flush them.
    pub fn allow_flushing(&mut self) {
        self.keeps_denormals = [true; 2];
    }

    fn keeps_denormals(&self, ty: Type) -> bool {
        self.keeps_denormals[usize::from(ty == Type::I64)]
    }

    /// For a function that is optimised already.
    pub fn compile(&self, name: &str, function: &Function) -> Result<Accelerated, Refusal> {
        tell(format_args!("compiling {name}"));
        if SWITCHES.prints {
            tell(format_args!("its IR is\n{function}"));
        }
        let kernel = Kernel::compile(self.card, self.target, function)?;
        if SWITCHES.only_compiles { Err("the driver only compiles") } else { Ok(Box::new(kernel)) }
    }

    /// Those that shape code for a CPU, and the one that leaves flushes to a card which could not do them.
    pub fn skipped_passes(&self) -> &'static [Pass] {
        // The recipe for a multiply-add needs denormals.
        match self.target.floats[0].can_flush_denormals && self.target.natives.has(Op::Fma, Type::I32) {
            true => &[Pass::Addresses, Pass::Prefetch],
            false => &[Pass::Addresses, Pass::Prefetch, Pass::Flushes],
        }
    }

    fn gemm_kernel(&self, input: Float, output: Float) -> GemmKernel {
        let compile = || {
            let lanes = self.target.subgroup_size.max(32);
            Arc::new(self.compile("gemm", &gemm::kernel(lanes, input, output)))
        };
        self.gemm_kernels.lock().entry([input, output]).or_insert_with(compile).clone()
    }
}

/// Whether it has arithmetic on floats of this width.
fn computes_in(function: &Function, ty: Type) -> bool {
    function.values().any(|value| match function[value].kind {
        Kind::Op(op) => op.float_operands() > 0 && function[function[value].args[0]].ty == ty,
        Kind::Product(product) => product.arithmetic != Arithmetic::Integer && product.element_type() == ty,
        Kind::Access(access) => access.element_type() == ty && access.action.reads_floats(),
        _ => false,
    })
}

impl Accelerator for Vulkan {
    fn memory(&self) -> Option<u64> {
        let bytes = self.card.own_bytes();
        self.card.candidate.has_own_memory().then_some(bytes - bytes / RESERVED_PART)
    }

    fn load(&self, name: &str, source: &dyn Source, mode: u32) -> Result<Accelerated, Refusal> {
        let mut passes = Pipeline { skipped: self.skipped_passes(), ..Pipeline::default() };
        let lift = |inlines| source.lift(Entry::Launch, Extent::ForCard { inlines });
        let may_inline = source.fingerprint(Entry::Launch).may_inline;
        let inlined = may_inline.then(|| passes.optimize_inlined(&lift(true))).flatten();
        let function = &inlined.unwrap_or_else(|| passes.optimize(&lift(false)));
        for (ty, bits) in DENORMAL_MODES {
            if mode & bits != 0 && !self.keeps_denormals(ty) && computes_in(function, ty) {
                return Err(FLUSHES);
            }
        }
        self.compile(name, function)
    }

    fn run(&self, scope: &Scope<'_>, offers: &[Offer<'_>]) -> Result<usize, (usize, Setback)> {
        self.stage.0.lock().run(scope, offers)
    }

    fn multiply(&self, scope: &Scope<'_>, gemm: &Gemm) -> Result<(), Setback> {
        const UNFIT: Setback = Setback::Refused("it is empty, too large, or mixes doubles with other types");
        if gemm.lens.contains(&0) || (gemm.input == Float::Double) != (gemm.output == Float::Double) {
            return Err(UNFIT);
        }
        if gemm.input != Float::Half
            && !self.keeps_denormals(if gemm.input == Float::Double { Type::I64 } else { Type::I32 })
        {
            return Err(Setback::Refused(FLUSHES));
        }
        let kernel = self.gemm_kernel(gemm.input, gemm.output);
        let kernel = (*kernel).as_ref().map_err(|refusal| Setback::Refused(refusal))?;
        tell(format_args!("multiplying {:?}", gemm.lens));
        let stage = &mut *self.stage.0.lock();
        for (number, offer) in gemm::launches(kernel, gemm).ok_or(UNFIT)?.into_iter().enumerate() {
            // The last product's pace says nothing, since it depends on the length of the sums.
            Kernel::of(&offer).pace.store(0, Relaxed);
            stage.run(scope, &[offer]).map_err(|(_, setback)| match setback {
                Setback::Refused(refusal) if number > 0 => Setback::Lost(refusal.to_owned()),
                _ => setback,
            })?;
        }
        Ok(())
    }
}
