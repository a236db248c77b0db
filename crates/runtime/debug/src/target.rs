//! A kernel under the debugger: its code for stepping, and where its breakpoints lie.

use crate::Result;
use crate::expression::{Expression, parse};
use parking_lot::Mutex;
use rukh_device::Kernel;
use rukh_exec::{Engine, Program};
use rukh_interp::Stepper;
use rukh_ir::{Entry, Extent, Fingerprint, Function, Header, Source};
use rukh_lift::{Lifter, Shape};
use rukh_object::debug_info::{DebugInfo, Row, Scope, ScopeKind};
use rukh_object::demangle;
use rukh_report::debugging::{Breakpoint, Spot};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// Each of its blocks is one instruction.
struct OneAtATime(Lifter);

impl Source for OneAtATime {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn header(&self) -> Header {
        self.0.header()
    }

    fn lift(&self, entry: Entry, extent: Extent) -> Function {
        match entry {
            Entry::Launch => self.0.lift_prologue(),
            Entry::At(place) => self.0.lift_one(place, extent == Extent::Block { full_wave: true }),
        }
    }

    fn fingerprint(&self, entry: Entry) -> Fingerprint {
        self.0.fingerprint(entry)
    }
}

pub struct Binding {
    pub number: u32,
    pub line: Option<u32>,
    pub condition: Option<Result<Expression>>,
}

/// By their addresses.
pub type Bindings = BTreeMap<u64, Vec<Binding>>;

pub struct Target {
    pub kernel: Arc<Kernel>,
    /// How many instructions have been stepped in it.
    pub steps: AtomicU64,
    programs: Mutex<Vec<(Shape, Arc<dyn Program>)>>,
    /// The code that it may run.
    reach: Vec<Range<u64>>,
}

/// A name without its arguments and those of its template, with or without what it belongs to.
fn is_called(name: &str, wanted: &str) -> bool {
    let bare = name.split(['(', '<']).next().unwrap_or(name);
    name == wanted || bare.strip_suffix(wanted).is_some_and(|before| before.is_empty() || before.ends_with([':', ' ']))
}

impl Target {
    pub fn new(kernel: Arc<Kernel>) -> Self {
        let object = kernel.object();
        let code_of = |symbol: rukh_object::Symbol| symbol.address..symbol.address + symbol.size;
        let own = object.symbol(&kernel.info.name).map_or(0..0, code_of);
        let mut instructions = kernel.code().instructions(own.start).take_while(|(pc, _)| own.contains(pc));
        let makes_calls =
            instructions.any(|(_, it)| ["s_swappc", "s_call"].iter().any(|call| it.opcode.name.starts_with(call)));
        let callees = object.functions().filter(|(name, _)| makes_calls && object.kernel(name).is_none());
        let reach = callees.map(|(_, symbol)| code_of(symbol)).chain([own.clone()]).collect();
        drop(instructions);
        Self { kernel, steps: AtomicU64::new(0), programs: Mutex::default(), reach }
    }

    pub fn program(&self, shape: Shape) -> Arc<dyn Program> {
        let mut programs = self.programs.lock();
        if let Some((_, program)) = programs.iter().find(|(known, _)| *known == shape) {
            return program.clone();
        }
        let lifter = Lifter { kernel: self.kernel.code().clone(), shape: Shape { is_observed: true, ..shape } };
        let program: Arc<dyn Program> = Stepper.load(Arc::new(OneAtATime(lifter))).into();
        programs.push((shape, program.clone()));
        program
    }

    pub fn bind(&self, breakpoints: &[Breakpoint]) -> Bindings {
        let mut bindings = Bindings::new();
        let Some(info) = self.kernel.object().debug_info().filter(|_| !breakpoints.is_empty()) else { return bindings };
        for Breakpoint { number, spot, condition } in breakpoints {
            let addresses = match spot {
                Spot::Line { file, line } => self.starts_of_line(info, file.as_deref(), *line),
                Spot::Function(name) => self.starts_of_function(info, name),
            };
            for address in addresses.into_iter().filter(|address| self.reach.iter().any(|code| code.contains(address)))
            {
                let line = rukh_object::Frame::of_user(&self.kernel.frames(address)).map(|frame| frame.line);
                let condition = condition.as_deref().map(parse);
                bindings.entry(address).or_default().push(Binding { number: *number, line, condition });
            }
        }
        bindings
    }

    /// The first in each function and in each copy of one. A line without code stands for the next that has some.
    fn starts_of_line(&self, info: &DebugInfo, file: Option<&str>, line: u32) -> Vec<u64> {
        let own = info.row_starting_at(self.kernel.code().descriptor.entry).map(|row| &*row.file);
        let Some(file) = file.or(own).map(|file| file.trim_start_matches("./")) else { return Vec::new() };
        let is_candidate = |row: &&Row| row.starts_statement && row.line > 0 && Path::new(&*row.file).ends_with(file);
        let rows: Vec<_> = info.rows.iter().filter(is_candidate).collect();
        let Some(found) = rows.iter().map(|row| row.line).filter(|&other| other >= line).min() else {
            return Vec::new();
        };
        let mut firsts: Vec<(&Scope, u64)> = Vec::new();
        // Compilers move a line's constants up into an earlier line, even at -O0. Such a piece is the last choice.
        let is_stray = |at: usize| {
            let [before, after] = [at.wrapping_sub(1), at + 1].map(|at| rows.get(at).map(|row| row.line));
            before == after && before.is_some_and(|other| other < found)
        };
        let mut pieces: Vec<_> = (0..rows.len()).filter(|&at| rows[at].line == found).collect();
        pieces.sort_by_key(|&at| is_stray(at));
        for row in pieces.into_iter().map(|at| rows[at]) {
            let scopes = info.scopes_at(row.address);
            let Some(&function) = scopes.iter().rfind(|scope| scope.kind != ScopeKind::Block) else { continue };
            // A line before the function is none of its own, and may be the host's.
            let is_within =
                found == line || rows.iter().any(|other| other.line < line && function.holds(other.address));
            if is_within && !firsts.iter().any(|&(known, _)| std::ptr::eq(known, function)) {
                firsts.push((function, row.address.max(info.after_prologue(function))));
            }
        }
        firsts.into_iter().map(|(_, address)| address).collect()
    }

    fn starts_of_function(&self, info: &DebugInfo, name: &str) -> Vec<u64> {
        let scopes = info.functions.iter().flat_map(Scope::with_descendants);
        let described = scopes.filter(|scope| is_called(&scope.name, name)).map(|scope| info.after_prologue(scope));
        let symbols = self
            .kernel
            .object()
            .functions()
            .filter(|&(symbol, _)| symbol == name || is_called(&demangle(symbol), name));
        let start_of =
            |address| info.scopes_at(address).first().map_or(address, |function| info.after_prologue(function));
        let mut starts: Vec<_> = described.chain(symbols.map(|(_, symbol)| start_of(symbol.address))).collect();
        starts.sort_unstable();
        starts.dedup();
        starts
    }
}
