//! Instruction sets, by their target ids.

use crate::agent::Agent;
use crate::answer::{Answer, Visitor, answer, visit};
use crate::session::Face;
use crate::status::{Code, Status, require};
use parking_lot::Mutex;
use rukh_device::MAX_THREADS;
use rukh_ffi::{In, Out, export, shown_as};
use rukh_object::Target;
use rukh_settings::Model;
use std::ffi::c_char;

const TRIPLE: &str = "amdgcn-amd-amdhsa--";
const FIRST_ISA: u64 = 0xb000_0000;

/// Those that have been named so far.
static TARGETS: Mutex<Vec<Target>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Isa(u64);

shown_as!(Isa: |it| format!("{:#x}", it.0));

impl Isa {
    pub fn of(target: Target) -> Self {
        let mut targets = TARGETS.lock();
        let known = targets.iter().position(|known| *known == target).unwrap_or(targets.len());
        if known == targets.len() {
            targets.push(target);
        }
        Self(FIRST_ISA + known as u64)
    }

    fn target(self) -> Result<Target, Code> {
        TARGETS.lock().get(self.0.wrapping_sub(FIRST_ISA) as usize).cloned().ok_or(Code::INVALID_ISA)
    }
}

/// A card that runs the target's code.
fn model_of(target: &Target) -> Option<&'static Model> {
    rukh_settings::MODELS.iter().find(|model| target.runs_on(&Target::plain(model.processor)))
}

fn wave_size(isa: Isa) -> Result<u32, Code> {
    Ok(model_of(&isa.target()?).map_or(64, Model::wave_size))
}

fn describe(isa: Isa, attribute: u32, value: Answer) -> Status {
    let target = isa.target()?;
    let name = format!("{TRIPLE}{target}\0");
    match attribute {
        // As in AMD's runtime, both count the 0 at the end.
        0 => answer(value, name.len() as u32),
        1 => Ok(value.set_all(name.bytes())?),
        // One calling convention, its wave size, and its waves in a compute unit.
        2 => answer(value, 1u32),
        3 => answer(value, wave_size(isa)?),
        4 => answer(value, 40u32),
        // The large machine model, the base profile, and rounding to the nearest.
        5 => answer(value, [false, true]),
        6 => answer(value, [true, false]),
        7 | 8 => answer(value, [false, false, true]),
        9 => answer(value, target.is_generic() || target.version() >= Some([8, 0, 0])),
        12 => answer(value, [MAX_THREADS as u16; 3]),
        13 => answer(value, MAX_THREADS),
        14 => answer(value, [u32::MAX; 3]),
        16 => answer(value, u64::MAX),
        17 => answer(value, 32u32),
        _ => Err(Code::INVALID_ARGUMENT),
    }
}

export!(
    fn hsa_isa_from_name(name: In<c_char>, isa: Out<Isa>) -> Status {
        isa.require()?;
        let target =
            name.text()?.strip_prefix(TRIPLE).and_then(Target::parse).filter(|target| model_of(target).is_some());
        Ok(isa.set(Isa::of(target.ok_or(Code::INVALID_ISA_NAME)?))?)
    }

    /// Only its own, since older versions of AMD's HIP refuse a device that has more.
    fn hsa_agent_iterate_isas(agent: Agent, visitor: Visitor<Isa>, data: usize) -> Status {
        visit(agent.device()?.map(|device| Isa::of(device.identity().target)), visitor, data)
    }

    fn hsa_isa_get_info(isa: Isa, attribute: u32, index: u32, value: Answer) -> Status {
        if index == 0 { describe(isa, attribute, value) } else { Err(Code::INVALID_INDEX) }
    }

    fn hsa_isa_get_info_alt(isa: Isa, attribute: u32, value: Answer) -> Status {
        describe(isa, attribute, value)
    }

    fn hsa_isa_get_exception_policies(isa: Isa, profile: u32, mask: Out<u16>) -> Status {
        isa.target().and(require(profile < 2))?;
        Ok(mask.set(0)?)
    }

    /// A multiplication and an addition are rounded once.
    fn hsa_isa_get_round_method(isa: Isa, kind: u32, flushing: u32, method: Out<u32>) -> Status {
        isa.target().and(require(matches!(kind, 1 | 2 | 4) && matches!(flushing, 1 | 2)))?;
        Ok(method.set(1)?)
    }

    /// A wavefront's handle is its size.
    fn hsa_isa_iterate_wavefronts(isa: Isa, visitor: Visitor<u64>, data: usize) -> Status {
        visit([wave_size(isa)?.into()], visitor, data)
    }

    fn hsa_wavefront_get_info(wavefront: u64, attribute: u32, value: Answer) -> Status {
        matches!(wavefront, 32 | 64).then_some(()).ok_or(Code::INVALID_WAVEFRONT).and(require(attribute == 0))?;
        answer(value, wavefront as u32)
    }

    fn hsa_isa_compatible(code: Isa, agent: Isa, result: Out<bool>) -> Status {
        Ok(result.set(code.target()?.runs_on(&agent.target()?))?)
    }
);
