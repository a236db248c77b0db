//! Asks for the memory that a later workgroup will use.
//!
//! A worker runs workgroups in order along x. Where an address follows from the workgroup's id alone, it is known for
//! those to come, and the CPU's own prefetcher cannot see it: a tile is many short rows.

use super::rebuild::{Terms, rebuild};
use crate::{Flow, Function, Input, Kind, Loops, Space, Term, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How far ahead to look, in waves: far enough to hide the memory's latency.
const WAVES_AHEAD: u32 = 32;
const LINE: u64 = 64;
/// More would only crowd the CPU's buffers.
const MOST_HINTS: usize = 24;
const DEPTH: u32 = 24;

pub(super) fn add_hints(function: &Function) -> Function {
    let flow = Flow::new(function);
    let loops = Loops::new(function, &flow);
    rebuild(function, |rebuild| {
        let (mut later, mut asked) = (FxHashMap::default(), FxHashSet::default());
        rebuild.run(&flow, |rebuild, value| {
            let Kind::Access(access) = function[value].kind else { return None };
            let is_once = loops.around(function[value].block).next().is_none();
            let rows = access
                .rows
                .filter(|rows| is_once && access.space != Space::Lds && (1..=LINE as i32).contains(&rows.stride))?;
            let args = rebuild.args(value);
            let starts = &access.split(&args).rows[1..];
            let distance =
                for_later_group(starts[0], &mut later, DEPTH).filter(|&ahead| ahead != starts[0])? - starts[0];
            let lines = (0..rows.stride as u64 * u64::from(rows.lanes)).step_by(LINE as usize);
            for (start, offset) in starts.iter().flat_map(|&start| lines.clone().map(move |offset| (start, offset))) {
                // Neighbours in a stencil differ by a constant, and share their lines.
                let (root, constant) = start.with_constant(crate::Op::Add).unwrap_or((start, 0));
                let line = constant.wrapping_add(offset + LINE / 2) / LINE;
                if asked.len() < MOST_HINTS && asked.insert((root.value(), line)) {
                    rebuild.builder.effect(Kind::Prefetch, &[start + distance + offset]);
                }
            }
            None
        });
    })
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
