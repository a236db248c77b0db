//! Asks for the memory that a later workgroup will use.
//!
//! A worker runs workgroups in order along x. Where an address follows from the workgroup's id alone, it is known for
//! those to come, and the CPU's own prefetcher cannot see it: a tile is many short rows. Nor can it follow a loop that
//! strides over the grid or down a column; there each iteration asks for what the next waves will want in theirs.
//!
//! **Needs** the rows that `addresses` finds.
//!
//! **Sound because** it only adds hints, which change no value and never fault.
//!
//! **Gives up on** addresses that depend on memory or on control flow, and on rows with long strides.

use crate::rebuild::{Terms, rebuild};
use rukh_ir::{Flow, Function, Input, Kind, Loops, Op, Space, Term, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How far ahead to look, in waves: far enough to hide the memory's latency.
const WAVES_AHEAD: u32 = 32;
/// The same in a loop, all of whose rounds must stay in the cache until the later wave comes.
const BYTES_AHEAD: u64 = 1024;
/// In bytes or in elements: either way more than a wave's own.
const LONG_STEP: i64 = 128;
const LINE: u64 = 64;
/// More would only crowd the CPU's buffers.
const MOST_HINTS: usize = 24;
const DEPTH: u32 = 24;

pub(crate) fn add_hints(function: &Function) -> Function {
    let flow = Flow::new(function);
    let loops = Loops::new(function, &flow);
    let follows_group = dependence(function, |value| function[value].kind == Kind::Input(Input::GroupId(0)));
    let leaps = dependence(function, |value| takes_long_steps(function, value));
    rebuild(function, |rebuild| {
        let mut later = FxHashMap::default();
        let mut asked = FxHashSet::default();
        rebuild.run(&flow, |rebuild, value| {
            let Kind::Access(access) = function[value].kind else { return None };
            let rows =
                access.rows.filter(|rows| access.space != Space::Lds && (1..=LINE as i32).contains(&rows.stride))?;
            let args = rebuild.args(value);
            let starts = &access.split(&args).rows[1..];
            let distance = if loops.around(function[value].block).next().is_none() {
                for_later_group(starts[0], &mut later, DEPTH).filter(|&ahead| ahead != starts[0])? - starts[0]
            } else {
                let start = access.split(&function[value].args).rows[1].index();
                (starts.len() == 1 && follows_group[start] && leaps[start]).then(|| starts[0].like(BYTES_AHEAD))?
            };
            let lines = (0..rows.stride as u64 * u64::from(rows.lanes)).step_by(LINE as usize);
            for (start, offset) in starts.iter().flat_map(|&start| lines.clone().map(move |offset| (start, offset))) {
                // Neighbours in a stencil differ by a constant, and share their lines.
                let (root, constant) = start.with_constant(Op::Add).unwrap_or((start, 0));
                let line = constant.wrapping_add(offset + LINE / 2) / LINE;
                if asked.len() < MOST_HINTS && asked.insert((root.value(), line)) {
                    rebuild.builder.effect(Kind::Prefetch, &[start + distance + offset]);
                }
            }
            None
        });
    })
}

/// Whether it is a loop's counter with long steps. One that is no constant is most likely the length of a row or the
/// grid.
fn takes_long_steps(function: &Function, phi: Value) -> bool {
    let mut sums = function[phi].args.iter().filter_map(|&arg| function.args_of(arg, Kind::Op(Op::Add)));
    let is_long = |step| function.constant(step).is_none_or(|bits| function[step].ty.signed(bits) >= LONG_STEP);
    function[phi].kind.is_phi() && sums.any(|[a, b]| (a == phi || b == phi) && is_long(b))
}

/// For each value, whether it is computed from a source, or its loop starts from one.
fn dependence(function: &Function, is_source: impl Fn(Value) -> bool) -> Vec<bool> {
    let mut depends = vec![false; function.values().len()];
    for value in function.values().filter(|&value| !matches!(function[value].kind, Kind::Access(_))) {
        depends[value.index()] = is_source(value) || function[value].args.iter().any(|arg| depends[arg.index()]);
    }
    depends
}

/// `None` if the value depends on memory or on control flow.
fn for_later_group<'b>(term: Term<'b>, known: &mut FxHashMap<Value, Option<Term<'b>>>, depth: u32) -> Option<Term<'b>> {
    if let Some(&later) = known.get(&term.value()) {
        return later;
    }
    let later = match term.kind() {
        Kind::Input(Input::GroupId(0)) => {
            Some(term + u64::from(WAVES_AHEAD.div_ceil(term.builder().header().max_waves)))
        }
        Kind::Const(_) | Kind::Input(_) | Kind::Argument(_) => Some(term),
        Kind::Op(op) if depth > 0 => {
            let args: Option<Terms<'b>> =
                term.args().into_iter().map(|arg| for_later_group(arg, known, depth - 1)).collect();
            args.map(|args| term.builder().op(op, &args))
        }
        _ => None,
    };
    *known.entry(term.value()).or_insert(later)
}
