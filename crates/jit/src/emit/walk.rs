//! Loads by which each lane walks through a stretch of memory of its own, as a thread does through its row.
//!
//! Such a load is a gather in every round of its loop. In its place, each lane reads the elements of several rounds at
//! once, and they wait in a buffer. That is sound in a loop that writes no memory and waits for nothing.

use super::access::Job;
use super::indexed::Steps;
use super::values::parameter;
use super::writer::{I32, I64, Operand, Ty};
use super::{Emitter, rows};
use rukh_ir::{Action, BlockId, End, Function, Kind, Loops, Op, Schedule, Space, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// How much each lane reads at once.
const WORDS_AHEAD: u32 = 8;
/// A load that moves further in a round would not find enough there.
const LONGEST_STEP: u64 = 8;

pub(super) struct Walk {
    /// The block that opens its loop. What was read is forgotten when the loop is entered.
    pub header: BlockId,
    /// The uniform part of the index, if that moves and not the base.
    pub counter: Option<Value>,
}

pub(super) fn find(function: &Function, schedule: &Schedule) -> BTreeMap<Value, Walk> {
    let (flow, loops) = (&schedule.flow, Loops::new(function, &schedule.flow));
    let earliest = flow.earliest_blocks(function);
    let disturbs = |&value: &Value| match function[value].kind {
        Kind::Access(access) => access.action != Action::Load && matches!(access.space, Space::Global | Space::Flat),
        kind => matches!(kind, Kind::Fence | Kind::Poll | Kind::Interrupt | Kind::Signal),
    };
    let is_disturbed = |&&block: &&BlockId| {
        matches!(function[block].end, End::Barrier(_)) || schedule.body(block).iter().any(disturbs)
    };
    let disturbed: FxHashSet<_> =
        flow.order.iter().filter(is_disturbed).flat_map(|&block| loops.around(block)).collect();

    let walk = |value: Value| {
        let Kind::Access(access) = function[value].kind else { return None };
        let header = loops.around(schedule.block_of(value)?).next().filter(|header| !disturbed.contains(header))?;
        let is_global = matches!(access.space, Space::Global | Space::Flat);
        (is_global && function[value].varying && rows::usable(&access).is_none() && access.bytes() <= LONGEST_STEP)
            .then_some(())?;
        let stays = |value: Value| !loops.holds(header, earliest[value.index()]);
        let args = access.split(&function[value].args);
        let (counter, step) = if stays(args.index) {
            (None, step(function, args.base, header, &stays, &mut FxHashMap::default())?)
        } else {
            let [a, b] = function.args_of(args.index, Kind::Op(Op::Add)).filter(|_| stays(args.base))?;
            let counter =
                Some(if stays(a) { b } else { stays(b).then_some(a)? }).filter(|&part| !function[part].varying)?;
            (
                Some(counter),
                step(function, counter, header, &stays, &mut FxHashMap::default())?.checked_mul(access.scale.into())?,
            )
        };
        (1..=LONGEST_STEP).contains(&step).then_some((value, Walk { header, counter }))
    };
    function.values().filter_map(walk).collect()
}

/// By how much a uniform value grows in each round. It is only a guess at whether reading ahead will pay.
fn step(
    function: &Function,
    value: Value,
    header: BlockId,
    stays: &impl Fn(Value) -> bool,
    known: &mut FxHashMap<Value, Option<u64>>,
) -> Option<u64> {
    if let Some(&step) = known.get(&value) {
        return step;
    }
    let mut of = |value| step(function, value, header, stays, known);
    let found = match (function[value].kind, &function[value].args[..]) {
        _ if stays(value) => Some(0),
        (Kind::Phi { .. }, args) if function[value].block == header => args.iter().find_map(|&next| {
            let [own, amount] = function.args_of(next, Kind::Op(Op::Add))?;
            function.constant(amount).filter(|_| own == value)
        }),
        (Kind::Op(Op::Add), &[a, b]) => of(a)?.checked_add(of(b)?),
        (Kind::Op(Op::Shl), &[a, count]) => of(a)?.checked_shl(function.constant(count)? as u32),
        (Kind::Op(Op::ZeroExtend | Op::SignExtend), &[a]) => of(a),
        _ => None,
    };
    *known.entry(value).or_insert(found)
}

/// The variables of a walk: the position that was read from, the lanes that it was read for, and the buffer.
pub(super) fn variables(load: Value, lanes: u32) -> [(Operand, Ty); 3] {
    [("position", I64), ("readers", Ty::integer(lanes)), ("ahead", I32.times(WORDS_AHEAD * lanes))]
        .map(|(name, ty)| (parameter(&format!("{name}.{}", load.index())), ty))
}

impl Emitter<'_> {
    pub(super) fn forget_what_was_read(&mut self, load: Value) {
        let [_, (readers, ty), _] = variables(load, self.out.lanes);
        self.out.store(&Operand::new(ty, 0), &readers);
    }

    /// The part of the address that all lanes share.
    fn position(&mut self, job: &Job<'_>, walk: &Walk) -> Operand {
        let Some(counter) = walk.counter.map(|counter| self.get(counter)) else { return self.get(job.args.base) };
        let wide = self.out.cast("zext", &counter, I64);
        self.out.with_constant("mul", &wide, job.access.scale)
    }

    pub(super) fn try_what_was_read(&mut self, job: &mut Job<'_>, walk: &Walk) {
        let [start, readers] = [0, 1].map(|at| {
            let (variable, ty) = &variables(job.value, self.out.lanes)[at];
            self.out.load(*ty, variable)
        });
        let (position, alignment) = (self.position(job, walk), job.access.size.min(4));
        let (distance, served) =
            (self.out.binary("sub", &position, &start), self.out.binary("and", &job.mask, &readers));
        let misalignment = self.out.with_constant("and", &distance, alignment - 1);
        let conditions = [
            self.out.with_constant("icmp ule", &distance, u64::from(4 * WORDS_AHEAD) - job.access.bytes()),
            self.out.with_constant("icmp eq", &misalignment, 0),
            self.out.binary("icmp eq", &served, &job.mask),
        ];
        let (holds, missed) = (self.all(&conditions), self.out.fresh("missed"));
        self.out.continue_if(&holds, &missed, false);
        self.take_from_buffer(job, &distance);
        self.out.start(&missed);
    }

    fn take_from_buffer(&mut self, job: &mut Job<'_>, distance: &Operand) {
        let ([.., (buffer, _)], vector) = (variables(job.value, self.out.lanes), I32.times(self.out.lanes));
        let (first, bits) = (self.out.with_constant("lshr", distance, 2), self.out.with_constant("shl", distance, 3));
        let (first, bits) = (self.out.index(&buffer, vector, &first), self.out.cast("trunc", &bits, I32));
        let read = self.elements_of_words(job, &bits, |emitter, word| {
            emitter.out.load_element(vector, &first, &Operand::new(I32, word))
        });
        self.arrive(job, &read);
    }

    /// Near the end of an allocation this does nothing.
    pub(super) fn try_reading_ahead(&mut self, job: &mut Job<'_>, walk: &Walk, steps: &Steps) {
        let further = (u64::from(4 * WORDS_AHEAD) - job.access.bytes()).div_ceil(steps.scale.into());
        let count = self.out.math("usub.sat", &[&steps.count, &Operand::new(steps.count.ty, further)]);
        let is_outside = self.out.binary("icmp uge", &steps.steps, &count);
        let conditions = [self.in_no_lane(job, &is_outside), self.out.with_constant("icmp ne", &count, 0)];
        let (holds, near_end) = (self.all(&conditions), self.out.fresh("near.end"));
        self.out.continue_if(&holds, &near_end, true);

        let safe = self.active_or_zero(job, &steps.steps);
        let (units, unit) = self.in_units(steps, &safe);
        let [(start, _), (readers, _), (buffer, _)] = variables(job.value, self.out.lanes);
        for (at, word) in self.gather_words(&steps.origin, unit, &units, WORDS_AHEAD).iter().enumerate() {
            self.out.store_at(word, &buffer, at * 4 * self.out.lanes as usize);
        }
        let position = self.aside(|emitter| emitter.position(job, walk));
        self.out.store(&position, &start);
        self.out.store(&job.mask, &readers);
        self.take_from_buffer(job, &Operand::new(I64, 0));
        self.out.start(&near_end);
    }
}
