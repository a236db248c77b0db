//! A kernel that is checked, and how its code addresses become the sites of findings.

use crate::kernel::note::Notes;
use crate::overrun::Variables;
use rukh_lift::{Kernel, Lifter, Shape};
use rukh_object::{CodeObject, demangle};
use rukh_report::{Finding, FindingKind, Frame, Site};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

/// Of a deep recursion, so many inner calls are named, and the outermost.
const MOST_CALLS: usize = 32;
/// An instruction that the compiler gave no line borrows one from within so many words.
const NEARBY_WORDS: u64 = 16;
/// How many instructions a disassembly shows on either side.
const CONTEXT: usize = 3;

pub struct Subject {
    pub(crate) lifter: Lifter,
    pub(crate) device: usize,
    pub(crate) object: Arc<CodeObject>,
    notes: OnceLock<Notes>,
    pub(crate) has_all_waits: OnceLock<bool>,
    /// It has read memory that was never written, and only the interpreter can follow that.
    pub(crate) has_met_doubts: AtomicBool,
    /// What was taken as one of its inputs has been written while it ran.
    pub(crate) needs_every_load: AtomicBool,
    pub(crate) variables: OnceLock<Variables>,
}

impl Subject {
    pub fn new(kernel: Kernel, object: Arc<CodeObject>, device: usize) -> Self {
        Self {
            lifter: Lifter { kernel, shape: Shape::default() },
            device,
            object,
            notes: OnceLock::new(),
            has_all_waits: OnceLock::new(),
            has_met_doubts: AtomicBool::new(false),
            needs_every_load: AtomicBool::new(false),
            variables: OnceLock::new(),
        }
    }

    pub(crate) fn kernel(&self) -> &Kernel {
        &self.lifter.kernel
    }

    #[inline]
    pub(crate) fn notes(&self) -> &Notes {
        self.notes.get_or_init(Notes::new)
    }

    /// Reports that the instruction at `pc` was to blame so many times. Only the first time is explained.
    pub(crate) fn count(&self, kind: FindingKind, pc: u32, times: u64, explain: impl FnOnce() -> Finding) {
        let key = format!("{kind:?} {pc} {}", self.kernel().name);
        rukh_report::count(key, times, || self.complete(Finding { kind, ..explain() }));
    }

    /// Adds what all findings about the kernel have.
    pub(crate) fn complete(&self, mut finding: Finding) -> Finding {
        if finding.site.line.is_none() {
            let advice = "build with -g to see the source line";
            finding.help = Some(finding.help.map_or(advice.to_owned(), |help| format!("{help}; {advice}")));
        }
        Finding { kernel: Some(self.kernel().name.clone()), device: Some(self.device), ..finding }
    }

    /// `calls` are return addresses, from the outermost on.
    pub fn site(&self, pc: u32, calls: &[u32]) -> Site {
        let outermost = calls.first().filter(|_| calls.len() > MOST_CALLS);
        let callers = calls.iter().rev().take(MOST_CALLS).chain(outermost).map(|link| link.saturating_sub(4));
        let mut site = Site::of_stack([pc].into_iter().chain(callers).flat_map(|pc| self.frames(pc.into())).collect());
        site.instruction = self.kernel().decode(pc.into()).ok().map(|instruction| instruction.to_string());
        if site.line.is_none() {
            site.disassembly = self.disassembly(pc.into());
        }
        site
    }

    /// The code object that has `pc`, and the address of that instruction in its image.
    fn object_at(&self, pc: u64) -> (Arc<CodeObject>, u64) {
        self.kernel().callees.object_at(pc).unwrap_or_else(|| (self.object.clone(), pc))
    }

    /// What the line tables say of just this instruction.
    pub fn source_frames(&self, pc: u64) -> Vec<rukh_object::Frame> {
        let (object, address) = self.object_at(pc);
        object.frames(address)
    }

    /// The same, for a finding.
    pub(crate) fn lines(&self, pc: u64) -> Vec<Frame> {
        self.source_frames(pc).into_iter().map(source_frame).collect()
    }

    /// The same, or those of a neighbour, or only the function's name.
    pub(crate) fn frames(&self, pc: u64) -> Vec<Frame> {
        let function = self.function(pc);
        let nearby = (0..NEARBY_WORDS).flat_map(|words| [pc.wrapping_sub(4 * words), pc + 4 * words]);
        let mut within = nearby.filter(|at| function.as_ref().map_or(*at == pc, |(_, range)| range.contains(at)));
        let lines = within.find_map(|at| Some(self.lines(at)).filter(|frames| !frames.is_empty()));
        let bare = |(name, _)| vec![Frame { function: Some(name), ..Frame::default() }];
        lines.or_else(|| function.map(bare)).unwrap_or_default()
    }

    /// The name and the pcs of the function that has `pc`.
    pub(crate) fn function(&self, pc: u64) -> Option<(String, Range<u64>)> {
        let (object, address) = self.object_at(pc);
        let around = object.functions().filter(|(_, at)| at.address <= address && address - at.address < at.size);
        let (name, symbol) = around.min_by_key(|&(name, _)| name)?;
        let start = pc.saturating_sub(address - symbol.address);
        Some((demangle(name), start..start.saturating_add(symbol.size)))
    }

    fn disassembly(&self, pc: u64) -> Vec<String> {
        let range = self.function(pc).map_or(pc..u64::MAX, |(_, range)| range);
        let before: Vec<_> = self.kernel().instructions(range.start).take_while(|&(at, _)| at < pc).collect();
        let after = self.kernel().instructions(pc).take_while(|&(at, _)| at < range.end).take(CONTEXT + 1);
        let skipped = before.len().saturating_sub(CONTEXT);
        let line = |(at, instruction)| {
            let (_, address) = self.object_at(at);
            format!("{} {address:06x}: {instruction}", if at == pc { ">" } else { " " })
        };
        before.into_iter().skip(skipped).chain(after).map(line).collect()
    }
}

pub(crate) fn source_frame(frame: rukh_object::Frame) -> Frame {
    let system = frame.is_in_system_header();
    let rukh_object::Frame { function, file, line, column } = frame;
    Frame { function, file: Some(file), line: Some(line), column, module: None, system }
}

/// The id of a thread, from its number in a workgroup of this size.
pub fn thread_id(number: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [number % width, number / width % height, number / width / height]
}
