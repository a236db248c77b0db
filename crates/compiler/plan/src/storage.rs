//! Decides which values are computed, and where those are kept that live across a barrier or a yield.

use crate::Form;
use crate::access::usable_rows;
use crate::lane_loop::LaneLoop;
use crate::prefix::Prefix;
use crate::shape;
use crate::slots::Slots;
use crate::walk::{self, Walk};
use rukh_ir::{BlockId, End, Function, Kind, Op, Schedule, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    /// Nothing needs it, or it is made afresh wherever it is used.
    Nowhere,
    /// An SSA value of LLVM's.
    Register,
    /// It lives across a yield. Yields are rare, so it is a variable that is copied to the frame only then.
    Variable,
    /// It lives across a barrier, so it goes to the frame when it is made, and each block reads it from there.
    Frame,
    /// A vector that has one of the [`Slots`].
    Slot,
}

pub struct Storage {
    pub homes: Vec<Home>,
    /// How many values, edges and branches read each value.
    pub use_counts: Vec<usize>,
    /// Where a value goes in the frame. A phi's incoming value has a place of its own.
    pub offsets: FxHashMap<(Value, bool), usize>,
    pub frame_bytes: usize,
    /// For each block that a yield resumes in, the variables that are live there.
    pub saved: FxHashMap<BlockId, Vec<Value>>,
    yielding_edges: FxHashSet<(BlockId, BlockId)>,
    /// The elements that each access or product has users for.
    pub elements: FxHashMap<Value, Vec<(u8, Value)>>,
    pub walks: BTreeMap<Value, Walk>,
    pub lane_loops: FxHashMap<BlockId, LaneLoop>,
}

/// Whether a value costs no more to make again than to fetch.
pub fn is_cheap(function: &Function, value: Value) -> bool {
    match function[value].kind {
        Kind::Const(_) | Kind::Table(_) | Kind::Input(_) | Kind::Argument(_) | Kind::LaneBit => true,
        _ => function
            .args_of(value, Kind::Op(Op::Add))
            .is_some_and(|[base, table]| !function[base].varying && matches!(function[table].kind, Kind::Table(_))),
    }
}

/// The stored values that `user` reads. The index of an access by rows is made from uniform values when it is needed.
pub fn stored_operands(function: &Function, user: Value) -> Vec<Value> {
    let inst = &function[user];
    let has_rows = matches!(inst.kind, Kind::Access(access) if usable_rows(&access).is_some());
    let mut found = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending: Vec<_> = inst.args.iter().enumerate().map(|(at, &arg)| (arg, has_rows && at == 2)).collect();
    if let Some(prefix) = Prefix::find(function, user) {
        pending = prefix.operands().map(|operand| (operand, false)).collect();
    } else if let (Kind::Access(_), false) = (inst.kind, has_rows) {
        pending.extend(shape::addends(function, inst.args[2]).into_iter().flatten().map(|part| (part, false)));
    }
    while let Some((value, afresh)) = pending.pop() {
        if !seen.insert((value, afresh)) {
            continue;
        }
        if is_cheap(function, value) || afresh && function[value].varying {
            pending.extend(function[value].args.iter().map(|&arg| (arg, afresh)));
        } else {
            found.push(value);
        }
    }
    found
}

pub fn stored_parts(function: &Function, value: Value) -> Vec<Value> {
    if is_cheap(function, value) { stored_operands(function, value) } else { vec![value] }
}

impl Storage {
    /// No value has a slot yet, or a place in the frame.
    pub(crate) fn new(function: &Function, schedule: &Schedule, form: Form) -> Self {
        let flow = &schedule.flow;
        // A loop that always meets a barrier returns often enough already.
        let yielding_edges: FxHashSet<_> = flow.back_edges_without_barrier(function).into_iter().collect();
        let saved = yielding_edges.iter().map(|&(_, to)| (to, Vec::new())).collect();
        let homes = vec![Home::Nowhere; function.values().len()];
        let offsets = FxHashMap::default();
        let elements = FxHashMap::default();
        let mut storage = Self {
            homes,
            use_counts: Vec::new(),
            offsets,
            frame_bytes: 0,
            saved,
            yielding_edges,
            elements,
            walks: if form == Form::Inline { walk::find(function, schedule) } else { BTreeMap::new() },
            lane_loops: FxHashMap::default(),
        };

        let uses = storage.find_uses(function, schedule);
        for value in function.values() {
            storage.find_home(function, schedule, value, &uses[value.index()]);
            if let (Kind::Extract(at), true) = (function[value].kind, storage.homes[value.index()] != Home::Nowhere) {
                storage.elements.entry(function[value].args[0]).or_default().push((at, value));
            }
        }
        for &block in flow.order.iter().filter(|_| form == Form::Inline && !function.header.is_observed) {
            let is_used_elsewhere = |value: Value| uses[value.index()].iter().any(|&user| user != block);
            if let Some(lane_loop) = LaneLoop::find(function, schedule, block, is_used_elsewhere) {
                // Either way through the loop may make them.
                lane_loop.results.iter().for_each(|(_, value)| {
                    storage.homes[value.index()] = storage.homes[value.index()].max(Home::Variable)
                });
                storage.lane_loops.insert(block, lane_loop);
                storage.walks.retain(|_, walk| walk.header != block);
            }
        }
        storage.use_counts = uses.iter().map(Vec::len).collect();
        storage
    }

    pub fn yields(&self, from: BlockId, to: BlockId) -> bool {
        self.yielding_edges.contains(&(from, to))
    }

    /// Marks what is needed, and gives the blocks in which each value is.
    fn find_uses(&mut self, function: &Function, schedule: &Schedule) -> Vec<Vec<BlockId>> {
        let mut uses = vec![Vec::new(); self.homes.len()];
        let in_block = |block: BlockId| move |value| (value, block);
        let mut pending: Vec<(Value, BlockId)> = Vec::new();
        for &block in &schedule.flow.order {
            pending.extend(
                schedule
                    .body(block)
                    .iter()
                    .copied()
                    .filter(|&value| function[value].kind.has_effect())
                    .map(in_block(block)),
            );
            pending.extend(
                function[block]
                    .end
                    .operand()
                    .into_iter()
                    .flat_map(|value| stored_parts(function, value))
                    .map(in_block(block)),
            );
        }
        while let Some((value, block)) = pending.pop() {
            uses[value.index()].push(block);
            if std::mem::replace(&mut self.homes[value.index()], Home::Register) != Home::Nowhere {
                continue;
            }
            if function[value].kind.is_phi() {
                pending.extend(
                    function
                        .incoming(value)
                        .flat_map(|(from, arg)| stored_parts(function, arg).into_iter().map(in_block(from))),
                );
            } else if let Some(block) = schedule.block_of(value) {
                let counter =
                    self.walks.get(&value).and_then(|walk| walk.counter).map(|counter| stored_parts(function, counter));
                pending.extend(
                    stored_operands(function, value)
                        .into_iter()
                        .chain(counter.into_iter().flatten())
                        .map(in_block(block)),
                );
            }
        }
        uses
    }

    /// Walks back from the uses to the definition, and sees what lies between.
    fn find_home(&mut self, function: &Function, schedule: &Schedule, value: Value, uses: &[BlockId]) {
        let mut pending = uses.to_vec();
        let mut live_in = FxHashSet::default();
        while let Some(block) = pending.pop() {
            if Some(block) != schedule.block_of(value) && live_in.insert(block) {
                if function[block].predecessors.iter().any(|&from| function[from].end == End::Barrier(block)) {
                    self.homes[value.index()] = Home::Frame;
                    return;
                }
                pending.extend(&function[block].predecessors);
            }
        }
        for block in live_in {
            if let Some(saved) = self.saved.get_mut(&block) {
                saved.push(value);
                self.homes[value.index()] = Home::Variable;
            }
        }
    }

    /// The frame starts with its slots.
    pub(crate) fn lay_out(&mut self, function: &Function, slots: &Slots) {
        slots.values().for_each(|value| self.homes[value.index()] = Home::Slot);
        self.saved.values_mut().for_each(|saved| saved.retain(|&value| slots.of(value).is_none()));
        self.frame_bytes = slots.frame_bytes;
        let needed = function.values().filter(|value| !matches!(self.homes[value.index()], Home::Nowhere | Home::Slot));
        let is_saved_phi =
            |value: Value| function[value].kind.is_phi() && self.saved.contains_key(&function[value].block);
        let kept = |&(value, incoming): &(Value, bool)| {
            if incoming { is_saved_phi(value) } else { self.homes[value.index()] >= Home::Variable }
        };
        let size = |value: Value| match (function[value].ty, function[value].varying) {
            (ty @ (Type::I32 | Type::I64), true) => (ty.bits() / 8 * function.header.lanes) as usize,
            _ => 8,
        };
        let mut places: Vec<_> = needed.flat_map(|value| [(value, false), (value, true)]).filter(kept).collect();
        // What a barrier needs comes first and lies close, and vectors stay aligned.
        places.sort_by_key(|&(value, incoming)| {
            (incoming || self.homes[value.index()] != Home::Frame, std::cmp::Reverse(size(value)))
        });
        for place in places {
            let offset = self.frame_bytes.next_multiple_of(size(place.0).min(64));
            self.offsets.insert(place, offset);
            self.frame_bytes = offset + size(place.0);
        }
    }
}
