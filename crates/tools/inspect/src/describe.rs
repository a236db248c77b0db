//! All that is said of the selected code. Its JSON is released: add fields, and keep the ones that are here.

use crate::code::{self, Function};
use crate::occupancy::{self, Occupancy};
use crate::selection::{Found, Selection};
use rukh_isa::{DecodeError, Machine, Opcode};
use rukh_lift::coverage::{Fidelity, survey};
use rukh_object::{CodeObject, KernelInfo, demangle};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Serialize)]
pub struct Description {
    pub targets: BTreeSet<String>,
    /// The sonames that the files need.
    pub needs: BTreeSet<String>,
    pub code_objects: Vec<Object>,
}

impl Description {
    pub fn objects_for<'d>(&'d self, target: &'d String) -> impl Iterator<Item = &'d Object> {
        self.code_objects.iter().filter(move |object| object.target == *target)
    }
}

#[derive(Serialize)]
pub struct Object {
    pub file: String,
    pub offset: usize,
    pub target: String,
    pub bytes: usize,
    pub compressed: bool,
    pub version: Option<u32>,
    /// Why rukh cannot read or run it.
    pub problem: Option<String>,
    /// Those of its kernels and of all other functions that rukh has no meaning for.
    pub unsupported_opcodes: BTreeSet<String>,
    pub kernels: Vec<Kernel>,
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub symbol: String,
    pub arguments: Vec<Argument>,
    pub argument_bytes: u32,
    pub wave_size: u32,
    pub max_threads: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub dynamic_stack: bool,
    pub code_bytes: usize,
    pub instructions: usize,
    pub occupancy: Option<Occupancy>,
    pub unsupported_opcodes: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct Argument {
    pub name: Option<String>,
    pub kind: String,
    pub offset: u32,
    pub size: u32,
    /// The runtime supplies it.
    pub hidden: bool,
}

/// For each machine that has been met, whether each opcode has a meaning, by its format and number.
#[derive(Default)]
struct Meanings(Vec<(Machine, Vec<Vec<bool>>)>);

impl Meanings {
    fn of(&mut self, machine: Machine) -> impl Fn(&Opcode) -> bool {
        let at = self.0.iter().position(|known| known.0 == machine).unwrap_or_else(|| {
            let mut table = Vec::<Vec<bool>>::new();
            for (opcode, _) in survey(machine).into_iter().filter(|entry| entry.1 != Fidelity::Unsupported) {
                let format = opcode.format as usize;
                let number = opcode.number as usize;
                table.resize(table.len().max(format + 1), Vec::new());
                let row = &mut table[format];
                row.resize(row.len().max(number + 1), false);
                row[number] = true;
            }
            self.0.push((machine, table));
            self.0.len() - 1
        });
        let table = &self.0[at].1;
        // `s_code_end` only pads.
        move |opcode| {
            table.get(opcode.format as usize).and_then(|row| row.get(opcode.number as usize)) == Some(&true)
                || opcode.name == "s_code_end"
        }
    }

    /// How many instructions a function has, and which of them rukh lacks.
    fn survey(&mut self, function: &Function<'_>) -> (usize, BTreeSet<String>) {
        let Some(is_meant) = function.machine().map(|machine| self.of(machine)) else { return Default::default() };
        let mut count = 0;
        let mut lacking = BTreeSet::new();
        for (_, _, decoded) in function.instructions() {
            count += 1;
            lacking.extend(match decoded {
                Ok(instruction) if is_meant(instruction.opcode) => None,
                Ok(instruction) => Some(instruction.opcode.name.to_owned()),
                Err(DecodeError::BadOperand(name)) => Some(name.to_owned()),
                Err(_) => Some("(words that do not decode)".to_owned()),
            });
        }
        (count, lacking)
    }
}

pub fn all(selection: &Selection<'_>) -> Result<Description, String> {
    let mut code_objects = Vec::new();
    let mut meanings = Meanings::default();
    let needs = selection.each(|found| {
        code_objects.push(object(&found, selection, &mut meanings));
        Ok(())
    })?;
    Ok(Description { targets: code_objects.iter().map(|it| it.target.clone()).collect(), needs, code_objects })
}

fn object(found: &Found<'_>, selection: &Selection<'_>, meanings: &mut Meanings) -> Object {
    let is_known = rukh_isa::InstructionSet::of(&found.target.processor).is_some();
    let unknown = (!is_known).then(|| format!("rukh does not run {} code", found.target.processor));
    let mut described = Object {
        file: found.file.to_string_lossy().into_owned(),
        offset: found.offset,
        target: found.target.to_string(),
        bytes: found.bytes.len(),
        compressed: found.is_compressed,
        version: found.object.ok().map(CodeObject::version),
        problem: found.object.err().map(ToString::to_string).or(unknown),
        unsupported_opcodes: BTreeSet::new(),
        kernels: Vec::new(),
    };
    let Ok(object) = found.object else { return described };
    for function in code::functions(object).iter().filter(|function| selection.wants(function.name)) {
        let (instructions, lacking) = meanings.survey(function);
        described.unsupported_opcodes.extend(lacking.iter().cloned());
        match object.kernel(function.name).map(|info| kernel(object, info)) {
            Some(Ok(kernel)) => {
                let code_bytes = function.bytes.len();
                described.kernels.push(Kernel { code_bytes, instructions, unsupported_opcodes: lacking, ..kernel });
            }
            Some(Err(error)) => described.problem = Some(error.to_string()),
            None => {}
        }
    }
    described
}

/// What its metadata and its descriptor say.
fn kernel(object: &CodeObject, info: &KernelInfo) -> Result<Kernel, rukh_object::Error> {
    let descriptor = object.descriptor(info)?;
    let argument = |argument: &rukh_object::Argument| Argument {
        name: argument.name.clone(),
        kind: argument.kind.clone(),
        offset: argument.offset,
        size: argument.size,
        hidden: argument.hidden().is_some(),
    };
    Ok(Kernel {
        name: demangle(&info.name),
        symbol: info.name.clone(),
        arguments: info.arguments.iter().map(argument).collect(),
        argument_bytes: info.argument_bytes,
        wave_size: if descriptor.wave32 { 32 } else { 64 },
        max_threads: info.max_threads,
        vgprs: info.vector_registers,
        agprs: info.accumulation_registers,
        sgprs: info.scalar_registers,
        vgpr_spills: info.vector_spills,
        sgpr_spills: info.scalar_spills,
        lds_bytes: descriptor.lds_bytes,
        scratch_bytes: descriptor.private_bytes,
        dynamic_stack: descriptor.has_dynamic_stack,
        code_bytes: 0,
        instructions: 0,
        occupancy: occupancy::of(&object.target, info, &descriptor),
        unsupported_opcodes: BTreeSet::new(),
    })
}
