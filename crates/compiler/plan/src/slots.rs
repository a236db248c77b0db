//! Gives a *slot* of memory to each vector that is not kept in registers.
//!
//! This is register allocation on SSA form, with as many registers as it takes. Blocks are visited with their
//! dominators first, and a value takes a slot that no live value has. Two values that are live at once are both live
//! where the later is made, so they never share one.
//!
//! A phi, its operands and theirs form a *web*, which has a slot set aside. While its members take that in turn, a sum
//! stays in one place from one iteration to the next, and the edges copy nothing.

use crate::storage::{Home, Storage, is_cheap, stored_operands, stored_parts};
use crate::{Form, Step, Steps};
use rukh_ir::{BlockId, Function, Kind, Loops, Schedule, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// The wave's frame outlasts a barrier or a yield. The other slots are on the stack, which all waves use in turn.
    pub is_in_frame: bool,
    pub offset: usize,
    pub bytes: usize,
}

#[derive(Default)]
pub struct Slots {
    by_value: FxHashMap<Value, Slot>,
    pub frame_bytes: usize,
    pub stack_bytes: usize,
}

impl Slots {
    pub fn of(&self, value: Value) -> Option<Slot> {
        self.by_value.get(&value).copied()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Value> {
        self.by_value.keys().copied()
    }

    pub(crate) fn assign(
        function: &Function,
        schedule: &Schedule,
        storage: &Storage,
        steps: &Steps,
        form: Form,
    ) -> Self {
        let wanted = match form {
            Form::Inline => across_barriers(function, schedule, storage),
            Form::Compact => between_steps(function, steps),
        };
        let webs = webs(function, &wanted);
        let lasting = webs.iter().filter(|(value, _)| lasts(function, storage, **value));
        let mut allocator = Allocator {
            function,
            storage,
            lasting_webs: lasting.map(|(_, &web)| web).collect(),
            webs,
            wanted: &wanted,
            slots: Self::default(),
            of_web: FxHashMap::default(),
            shared: FxHashMap::default(),
            taken: FxHashSet::default(),
        };
        let liveness = allocator.liveness(schedule, steps);
        for &block in &schedule.flow.order {
            allocator.visit(block, &steps[&block], &liveness);
        }
        allocator.slots
    }

    fn add(&mut self, is_in_frame: bool, bytes: usize) -> Slot {
        let end = if is_in_frame { &mut self.frame_bytes } else { &mut self.stack_bytes };
        *end += bytes;
        Slot { is_in_frame, offset: *end - bytes, bytes }
    }
}

fn is_vector(function: &Function, value: Value) -> bool {
    function[value].varying && function[value].ty != Type::Void && !is_cheap(function, value)
}

/// Whether it is a phi of a loop that has no barrier, and so may yield on the way to it.
fn is_carried(function: &Function, storage: &Storage, value: Value) -> bool {
    function[value].kind.is_phi() && storage.saved.contains_key(&function[value].block)
}

/// Whether it may be alive while the wave is suspended.
fn lasts(function: &Function, storage: &Storage, value: Value) -> bool {
    storage.homes[value.index()] >= Home::Variable || is_carried(function, storage, value)
}

/// All vectors but those that never leave their run.
fn between_steps(function: &Function, steps: &Steps) -> FxHashSet<Value> {
    let results = steps.values().flatten().flat_map(|step| match step {
        Step::Whole(value) => std::slice::from_ref(value),
        Step::Sliced(sliced) => &sliced.outputs,
    });
    results.copied().filter(|&value| is_vector(function, value)).collect()
}

/// The vectors that live across a barrier, and the rest of their webs. A loop without a barrier keeps its registers.
fn across_barriers(function: &Function, schedule: &Schedule, storage: &Storage) -> FxHashSet<Value> {
    // The scalar code of a lane loop reads more than its vector code does.
    let of_lane_loops = storage.lane_loops.values().flat_map(|lane_loop| &lane_loop.body);
    let of_lane_loops: FxHashSet<Value> =
        of_lane_loops.flat_map(|&value| function[value].args.iter().copied().chain([value])).collect();
    let loops = Loops::new(function, &schedule.flow);
    let is_in_tight_loop = |value: Value| {
        let innermost = schedule.block_of(value).and_then(|block| loops.around(block).next());
        innermost.is_some_and(|header| storage.saved.contains_key(&header))
    };
    let may_have_slot = |&value: &Value| {
        let is_word = is_vector(function, value) && function[value].ty != Type::Bool;
        is_word
            && storage.homes[value.index()] != Home::Nowhere
            && !is_in_tight_loop(value)
            && !of_lane_loops.contains(&value)
    };
    let mut candidates: FxHashSet<Value> = function.values().filter(may_have_slot).collect();
    let webs = webs(function, &candidates);
    let web = |value: Value| webs.get(&value).copied().unwrap_or(value);
    let crossing = candidates.iter().copied().filter(|value| storage.homes[value.index()] == Home::Frame);
    let crossing: FxHashSet<Value> = crossing.map(web).collect();
    candidates.retain(|&value| crossing.contains(&web(value)));
    candidates
}

/// For each of the values that is in a web, the phi that stands for that.
fn webs(function: &Function, values: &FxHashSet<Value>) -> FxHashMap<Value, Value> {
    let phis = || function.values().filter(|value| function[*value].kind.is_phi() && values.contains(value));
    let mut neighbours = FxHashMap::<Value, Vec<Value>>::default();
    for phi in phis() {
        for &arg in function[phi].args.iter().filter(|arg| values.contains(arg)) {
            neighbours.entry(phi).or_default().push(arg);
            neighbours.entry(arg).or_default().push(phi);
        }
    }
    let mut webs = FxHashMap::default();
    for phi in phis() {
        let mut pending = vec![phi];
        while let Some(value) = pending.pop() {
            webs.entry(value).or_insert(phi);
            pending.extend(neighbours.remove(&value).unwrap_or_default());
        }
    }
    webs
}

struct Allocator<'a> {
    function: &'a Function,
    storage: &'a Storage,
    wanted: &'a FxHashSet<Value>,
    webs: FxHashMap<Value, Value>,
    lasting_webs: FxHashSet<Value>,
    slots: Slots,
    of_web: FxHashMap<Value, Slot>,
    /// The slots that any value may take, by whether they are in the frame and by their size.
    shared: FxHashMap<(bool, usize), Vec<Slot>>,
    /// Those of the values that are live now.
    taken: FxHashSet<Slot>,
}

impl Allocator<'_> {
    fn among_wanted(&self, values: impl IntoIterator<Item = Value>) -> Vec<Value> {
        values.into_iter().filter(|value| self.wanted.contains(value)).collect()
    }

    fn reads(&self, step: &Step) -> Vec<Value> {
        match *step {
            Step::Whole(value) if self.function[value].kind.is_phi() => Vec::new(),
            Step::Whole(value) => self.among_wanted(stored_operands(self.function, value)),
            Step::Sliced(ref sliced) => self.among_wanted(sliced.inputs.iter().copied()),
        }
    }

    fn results(&self, step: &Step) -> Vec<Value> {
        match *step {
            Step::Whole(value) => match self.storage.elements.get(&value) {
                Some(elements) => self.among_wanted(elements.iter().map(|&(_, element)| element)),
                None if matches!(self.function[value].kind, Kind::Extract(_)) => Vec::new(),
                None => self.among_wanted([value]),
            },
            Step::Sliced(ref sliced) => self.among_wanted(sliced.outputs.iter().copied()),
        }
    }

    /// What the edges from a block bring to phis.
    fn passed_on(&self, block: BlockId, steps: &Steps) -> Vec<Value> {
        let function = self.function;
        let successors = function[block].end.successors();
        let phis = successors.iter().flat_map(|next| &steps[next]).filter_map(|step| match *step {
            Step::Whole(value) => function[value].kind.is_phi().then_some(value),
            Step::Sliced(_) => None,
        });
        let args = phis.flat_map(|phi| function.incoming(phi)).filter(|&(from, _)| from == block);
        self.among_wanted(args.flat_map(|(_, arg)| stored_parts(function, arg)))
    }

    /// Walks back from each use to the definition.
    fn liveness(&self, schedule: &Schedule, steps: &Steps) -> Liveness {
        let mut liveness = Liveness::default();
        for &block in &schedule.flow.order {
            let passed_on = self.passed_on(block, steps);
            let read = steps[&block].iter().flat_map(|step| self.reads(step)).chain(passed_on.iter().copied());
            let mut pending: Vec<_> = read.map(|value| (value, block)).collect();
            liveness.at_end.entry(block).or_default().extend(passed_on);
            while let Some((value, block)) = pending.pop() {
                if schedule.block_of(value) != Some(block) && liveness.at_start.entry(block).or_default().insert(value)
                {
                    for &from in &self.function[block].predecessors {
                        liveness.at_end.entry(from).or_default().insert(value);
                        pending.push((value, from));
                    }
                }
            }
        }
        liveness
    }

    fn visit(&mut self, block: BlockId, steps: &[Step], liveness: &Liveness) {
        let live = liveness.at_start.get(&block).into_iter().flatten();
        self.taken = live.map(|value| self.slots.by_value[value]).collect();
        let reads: Vec<Vec<Value>> = steps.iter().map(|step| self.reads(step)).collect();
        let numbered = reads.iter().enumerate().flat_map(|(at, values)| values.iter().map(move |&value| (value, at)));
        let last_read: FxHashMap<Value, usize> = numbered.collect();
        for (at, (step, read)) in steps.iter().zip(&reads).enumerate() {
            let ends_here = |value: &&Value| last_read[value] == at && !liveness.at_end[&block].contains(value);
            let ended: Vec<Slot> = read.iter().filter(ends_here).map(|value| self.slots.by_value[value]).collect();
            match *step {
                Step::Whole(value) if matches!(self.function[value].kind, Kind::Product(_)) => {
                    self.place_product(value, ended)
                }
                // Any other step has read a lane's operands before it writes that lane's results.
                _ => {
                    ended.iter().for_each(|slot| _ = self.taken.remove(slot));
                    self.results(step).into_iter().for_each(|result| self.place(result));
                }
            }
        }
    }

    /// A product writes some results before it has read all operands, so only a sum's own addend can make way for it.
    fn place_product(&mut self, value: Value, mut ended: Vec<Slot>) {
        let inst = &self.function[value];
        let Kind::Product(product) = inst.kind else { return };
        let addends = &inst.args[2 * usize::from(product.depth)..];
        for &(at, result) in self.storage.elements.get(&value).into_iter().flatten() {
            let addend = addends[usize::from(at)];
            let is_alone = inst.args.iter().filter(|&&arg| arg == addend).count() == 1;
            let is_fit = |slot: &Slot| {
                is_alone && ended.contains(slot) && (slot.is_in_frame || !lasts(self.function, self.storage, result))
            };
            match self.slots.of(addend).filter(is_fit) {
                _ if !self.wanted.contains(&result) => {}
                Some(slot) if self.webs.get(&result).is_none_or(|web| self.of_web.get(web) == Some(&slot)) => {
                    ended.retain(|&other| other != slot);
                    self.slots.by_value.insert(result, slot);
                }
                _ => self.place(result),
            }
        }
        ended.iter().for_each(|slot| _ = self.taken.remove(slot));
    }

    fn place(&mut self, value: Value) {
        let bytes = (self.function[value].ty.bits().max(32) / 8 * self.function.header.lanes) as usize;
        let is_in_frame = lasts(self.function, self.storage, value);
        let slots = &mut self.slots;
        let slot_of_web =
            |web: &Value| *self.of_web.entry(*web).or_insert_with(|| slots.add(self.lasting_webs.contains(web), bytes));
        let of_web = self.webs.get(&value).map(slot_of_web);
        let shared = self.shared.entry((is_in_frame, bytes)).or_default();
        let free = of_web.iter().chain(&*shared).copied().find(|slot| !self.taken.contains(slot));
        let slot = free.unwrap_or_else(|| {
            let new = slots.add(is_in_frame, bytes);
            shared.push(new);
            new
        });
        self.taken.insert(slot);
        slots.by_value.insert(value, slot);
    }
}

/// The values that are live at each end of each block. A phi is not live before its block.
#[derive(Default)]
struct Liveness {
    at_start: FxHashMap<BlockId, FxHashSet<Value>>,
    at_end: FxHashMap<BlockId, FxHashSet<Value>>,
}
