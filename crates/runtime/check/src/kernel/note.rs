//! What the checks know of each instruction, worked out when a wave first reaches it.

use crate::Subject;
use crate::kernel::role::Role;
use crate::kernel::timing::Timing;
use crate::registers::Uses;
use rukh_ir::{Access, Action, BlockId, End, Exit, Function, Kind, Place};
use rukh_isa::Format;
use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// Three levels of tables with so many entries have room for each word that a pc can name.
const TABLE_ENTRIES: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Step {
    #[default]
    Onward,
    Barrier,
    Finish,
}

#[derive(Default)]
pub(crate) struct Note {
    pub uses: Uses,
    pub step: Step,
    pub timing: Timing,
    pub is_scalar: bool,
    pub has_two_addresses: bool,
    pub waits_for_stores: bool,
    pub invalidates_cache: bool,
    /// Its number among the sources, if it makes an access.
    pub source: Option<usize>,
    /// With the mode that it was lifted for.
    meaning: OnceLock<(u32, Function)>,
}

/// An instruction that makes accesses. Those of a kernel are numbered in the order in which they were met.
pub(crate) struct Source {
    /// Its first.
    pub access: Access,
    role: Role,
    /// A run has shown what the code did not: an atomic follows this read.
    pub is_opening: AtomicBool,
}

impl Source {
    #[inline]
    pub fn role(&self) -> Role {
        if self.is_opening.load(Relaxed) { Role::Opening } else { self.role }
    }
}

type Table<T> = Box<[OnceLock<T>]>;

fn new_table<T>() -> Table<T> {
    (0..TABLE_ENTRIES).map(|_| OnceLock::new()).collect()
}

pub(crate) struct Notes {
    by_word: Table<Table<Table<Arc<Note>>>>,
    sources: boxcar::Vec<Source>,
}

impl Notes {
    pub fn new() -> Self {
        Self { by_word: new_table(), sources: boxcar::Vec::new() }
    }

    pub fn source(&self, number: usize) -> Option<&Source> {
        self.sources.get(number)
    }
}

/// The notes that one observer has asked for lately, which are one step away and not four.
pub(crate) struct RecentNotes([Option<(u32, Arc<Note>)>; 128]);

impl RecentNotes {
    pub fn new() -> Self {
        Self([const { None }; 128])
    }

    #[inline(always)]
    pub fn get(&mut self, subject: &Subject, pc: u32, mode: u32) -> &Note {
        let slot = &mut self.0[pc as usize / 4 % 128];
        slot.take_if(|(own, _)| *own != pc);
        &slot.get_or_insert_with(|| (pc, subject.note(pc, mode).clone())).1
    }
}

impl Subject {
    pub(crate) fn note(&self, pc: u32, mode: u32) -> &Arc<Note> {
        let word = pc as usize / 4;
        let middle = self.notes().by_word[word / TABLE_ENTRIES / TABLE_ENTRIES].get_or_init(new_table);
        let leaf = middle[word / TABLE_ENTRIES % TABLE_ENTRIES].get_or_init(new_table);
        leaf[word % TABLE_ENTRIES].get_or_init(|| Arc::new(self.study(pc, mode)))
    }

    /// No register is read after the instruction has written it.
    pub(crate) fn meaning(&self, pc: u64, mode: u32, full_wave: bool) -> Function {
        rukh_opt::forward(&self.lifter.lift_one(Place { pc, mode }, full_wave))
    }

    /// The same for any exec mask, and kept for the next time.
    pub(crate) fn kept_meaning(&self, pc: u32, mode: u32) -> Cow<'_, Function> {
        let lift = || self.meaning(pc.into(), mode, false);
        let (kept_mode, kept) = self.note(pc, mode).meaning.get_or_init(|| (mode, lift()));
        if *kept_mode == mode { Cow::Borrowed(kept) } else { Cow::Owned(lift()) }
    }

    fn study(&self, pc: u32, mode: u32) -> Note {
        let Ok(instruction) = self.kernel().decode(pc.into()) else { return Note::default() };
        let meaning = self.meaning(pc.into(), mode, true);
        let mut uses = Uses::of(&meaning);
        // Its meaning reads as many coordinates as any image has.
        if instruction.opcode.format.is_image() && !instruction.names_dimension() {
            uses.reads.retain(|register| !register.is_vector());
        }
        let access = first_access(&meaning);
        let source = access.map(|access| {
            let role = Role::of(self, &instruction, &access);
            self.notes().sources.push(Source { access, role, is_opening: AtomicBool::new(false) })
        });
        Note {
            step: match meaning[BlockId::ENTRY].end {
                End::Leave(Exit::Barrier, _) => Step::Barrier,
                End::Finish => Step::Finish,
                _ => Step::Onward,
            },
            timing: Timing::of(&instruction, access, &uses),
            is_scalar: instruction.opcode.format == Format::Smem,
            has_two_addresses: meaning.values().filter(|&it| matches!(meaning[it].kind, Kind::Access(_))).count() > 1,
            waits_for_stores: instruction.waits_for_stores(),
            invalidates_cache: instruction.invalidates_cache(),
            uses,
            source,
            meaning: OnceLock::new(),
        }
    }
}

/// Of those that observers see.
pub(crate) fn first_access(meaning: &Function) -> Option<Access> {
    meaning.values().find_map(|value| match meaning[value].kind {
        Kind::Access(access) if !matches!(access.action, Action::Image(_)) => Some(access),
        _ => None,
    })
}
