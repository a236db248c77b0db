//! `--check memory` for an index that leaves one shared array or device variable and lands in the next.
//!
//! Machine code does not say which variable an access is meant for. But if threads go through memory in even steps,
//! and their addresses lie in two variables, one index has covered both. The exception is code that chooses between two
//! pointers, so an address that depends on a choice is left alone. Where the two lie end to end in LDS, the compiler
//! may fold that choice away, and only the source still shows it.

use crate::Subject;
use crate::explain::{memory_name, verb};
use crate::moment::{Moment, Part, address_bits};
use crate::registers::Register;
use parking_lot::Mutex;
use rukh_exec::{Touch, lanes_of};
use rukh_ir::{Kind, Space, Value};
use rukh_object::demangle;
use rukh_report::{Finding, FindingKind, Site, source_lines};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Such a bug lies in how the threads' numbers make addresses, so a few launches and workgroups show it.
const LAUNCHES: u32 = 4;
const WORKGROUPS: u32 = 4;
/// How far a choice between two variables may stand from the access that it is for.
const LINES_BEFORE: usize = 8;
const LINES_AFTER: usize = 4;
const MOST_PATTERNS: usize = 1 << 16;

type Named = (Range<u64>, String);

/// In rising order.
pub(crate) struct Variables {
    shared: Vec<Named>,
    /// By their addresses in the code object.
    global: Vec<Named>,
    launches: AtomicU32,
}

impl Variables {
    fn of(subject: &Subject) -> Self {
        let descriptor = &subject.kernel().descriptor;
        let info = (descriptor.lds_bytes > 0).then(|| subject.object.debug_info()).flatten();
        let shared = info.and_then(|info| info.shared_layout(descriptor.entry, descriptor.lds_bytes));
        let end = subject.function(descriptor.entry).map_or(0, |(_, range)| range.end);
        let mut code = subject.kernel().instructions(descriptor.entry).take_while(|&(pc, _)| pc < end);
        let mut global = Vec::new();
        if code.any(|(_, instruction)| instruction.opcode.name.starts_with("s_getpc")) {
            let named = |(name, symbol): (&str, rukh_object::Symbol)| {
                (symbol.address..symbol.address + symbol.size, demangle(name))
            };
            global.extend(subject.object.variables().map(named));
            global.sort_by_key(|(range, _)| range.start);
        }
        Self { shared: shared.unwrap_or_default(), global, launches: AtomicU32::new(0) }
    }
}

/// The address of thread number `n` is `origin + n × step`.
#[derive(PartialEq, Eq, Hash)]
struct Pattern {
    pc: u32,
    origin: u64,
    step: u64,
}

/// Those of one launch.
pub(crate) struct Overruns {
    block_width: u32,
    workgroups: AtomicU32,
    /// The variable that each pattern was first seen in, by its place in the list.
    patterns: Mutex<FxHashMap<Pattern, usize>>,
}

impl Overruns {
    /// `None` if the kernel has no neighbouring variables that are known, or has been looked at enough.
    pub fn of_launch(subject: &Subject, block_width: u32) -> Option<Self> {
        let variables = subject.variables.get_or_init(|| Variables::of(subject));
        let has_neighbours = variables.shared.len() > 1 || variables.global.len() > 1;
        let is_early =
            || variables.launches.fetch_update(Relaxed, Relaxed, |count| (count < LAUNCHES).then_some(count + 1));
        (has_neighbours && is_early().is_ok()).then(|| Self {
            block_width,
            workgroups: AtomicU32::new(0),
            patterns: Mutex::default(),
        })
    }

    pub fn takes_workgroup(&self) -> bool {
        self.workgroups.load(Relaxed) < WORKGROUPS && self.workgroups.fetch_add(1, Relaxed) < WORKGROUPS
    }

    pub fn access(&self, touch: &Touch<'_>, part: Part<'_>, now: &mut Moment<'_>) {
        let Some(variables) = now.subject.variables.get() else { return };
        let inputs = now.shared.inputs;
        let (variables, base, threads_before) = match part.space {
            Space::Lds => (&variables.shared, 0, 0),
            Space::Global => (
                &variables.global,
                now.shared.code.base(None),
                u64::from(inputs.group_id[0]) * u64::from(self.block_width),
            ),
            _ => return,
        };
        let address = |lane: usize| (touch.addresses[lane] & address_bits(part.space)).wrapping_sub(base);
        let first = part.lanes.trailing_zeros() as usize;
        if part.lanes >> first & 2 == 0 {
            return;
        }
        let step = address(first + 1).wrapping_sub(address(first));
        let origin_of =
            |lane| address(lane).wrapping_sub(step.wrapping_mul(threads_before + u64::from(now.thread(lane))));
        let origin = origin_of(first);
        if lanes_of(part.lanes).any(|lane| origin_of(lane) != origin) {
            return;
        }
        let holder = |lane: usize| {
            let at = variables.partition_point(|(range, _)| range.end <= address(lane));
            variables.get(at)?.0.contains(&address(lane)).then_some((lane, at))
        };
        let Some((_, own)) = lanes_of(part.lanes).find_map(holder).filter(|_| step != 0) else { return };
        // Those of an instruction with two addresses may be meant for two variables, and cannot be told apart here.
        let known = {
            let mut patterns = self.patterns.lock();
            let is_kept = patterns.len() < MOST_PATTERNS && !now.note.has_two_addresses;
            if is_kept { *patterns.entry(Pattern { pc: now.pc, origin, step }).or_insert(own) } else { own }
        };
        let Some((lane, other)) = lanes_of(part.lanes).filter_map(holder).find(|&(_, at)| at != known) else { return };
        if now.repeats(FindingKind::OutOfBounds, now.pc) || depends_on_a_choice(now.subject, now.pc) {
            return;
        }
        let [(range, first), (_, second)] = [known, other].map(|at| &variables[at]);
        if source_may_choose(now.site(lane), [first, second]).unwrap_or(part.space == Space::Lds) {
            return;
        }
        now.report(FindingKind::OutOfBounds, now.pc, |now| {
            let access = verb(touch.access.action, touch.access.bytes());
            Finding {
                message: format!("{access} of {} runs from `{first}` into `{second}`", memory_name(part.space)),
                site: now.site(lane),
                notes: vec![format!(
                    "`{first}` has {} bytes, and the threads before this one are within it",
                    range.end - range.start
                )],
                ..Finding::default()
            }
        });
    }
}

/// Whether the lines around the access, or around a call on the way there, have both names and an alternative. `None`
/// if the source is not at hand.
fn source_may_choose(site: Site, names: [&str; 2]) -> Option<bool> {
    let mut verdict = None;
    for frame in site.stack.iter().filter(|frame| !frame.system) {
        let Some((file, line)) = frame.file.as_ref().zip(frame.line) else { continue };
        let lines = source_lines(file).take(line as usize + LINES_AFTER);
        let text: String = lines.skip((line as usize).saturating_sub(LINES_BEFORE)).map(|line| line + "\n").collect();
        let words: BTreeSet<_> = text.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
        let has_both = names.iter().all(|name| name.rsplit("::").next().is_some_and(|bare| words.contains(bare)));
        if has_both && (text.contains('?') || words.contains("else")) {
            return Some(true);
        }
        verdict = verdict.or((!text.is_empty()).then_some(false));
    }
    verdict
}

/// It follows the address's registers back through the text of the function, as far as the loads that filled them.
fn depends_on_a_choice(subject: &Subject, pc: u32) -> bool {
    let mode = subject.kernel().descriptor.mode;
    let meaning = subject.meaning(pc.into(), mode, true);
    let accesses = meaning.values().filter(|&value| matches!(meaning[value].kind, Kind::Access(_)));
    let mut values: Vec<Value> = accesses.flat_map(|access| meaning[access].args[1..3].to_vec()).collect();
    let mut wanted = BTreeSet::new();
    while let Some(value) = values.pop() {
        if let Kind::Read(reg) = meaning[value].kind {
            wanted.extend(Register::of(reg));
        }
        values.extend(&meaning[value].args);
    }
    let start = subject.function(pc.into()).map_or(pc.into(), |(_, range)| range.start);
    let before: Vec<_> = subject.kernel().instructions(start).take_while(|&(at, _)| at < pc.into()).collect();
    for (at, instruction) in before.into_iter().rev() {
        let note = subject.note(at as u32, mode);
        if note.uses.writes.iter().filter(|register| wanted.remove(register)).count() == 0 {
            continue;
        }
        let text = instruction.to_string();
        if text.contains("cndmask") || text.contains("cselect") {
            return true;
        }
        if note.source.is_none() {
            wanted.extend(&note.uses.reads);
        }
    }
    false
}
