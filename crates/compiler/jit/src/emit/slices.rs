//! Writes a [`Sliced`] run of arithmetic as a loop over slices of the wave.

use super::Emitter;
use super::values::parameter;
use rukh_ir::{Access, Kind, Op, Rows, Type, Value};
use rukh_llvm::writer::{I64, Operand, POINTER, Ty, assign, put};
use rukh_plan::run::safe_rows;
use rukh_plan::slices::Sliced;
use rukh_plan::storage::is_cheap;
use rustc_hash::FxHashMap;

/// One round of the loop. A mask that the run makes is a vector of booleans here.
struct Slice {
    first: Operand,
    values: FxHashMap<Value, Operand>,
    /// Where each varying input has all its lanes.
    rooms: FxHashMap<Value, Operand>,
}

impl Emitter<'_> {
    pub(super) fn by_slices(&mut self, sliced: &Sliced) {
        let Sliced { run, lanes, inputs, outputs } = sliced;
        let function = self.function;
        let wave = self.out.lanes;
        self.read_deferred(|_| true);
        let mut values = FxHashMap::default();
        let mut rooms = FxHashMap::default();
        let mut taken = 0;
        for &input in inputs {
            match function[input].varying {
                true => rooms.insert(input, self.room_for(input, &mut taken)),
                false => values.insert(input, self.get(input)),
            };
        }
        let with_room = |value| (value, self.room_of(value).unwrap_or_else(|| self.stack_room(&mut taken)));
        let results: Vec<_> = outputs.iter().copied().map(with_room).collect();
        for (value, room) in results.iter().filter(|(value, _)| !function[*value].varying) {
            self.out.store(&Operand::new(self.ty(*value), 0), room);
        }

        self.for_each_slice(*lanes, &Operand::new(I64, wave), |emitter, first| {
            let mut slice = Slice { first: first.clone(), values, rooms };
            run.members.iter().for_each(|&value| emitter.make_slice(&mut slice, value));
            results.iter().for_each(|(value, room)| emitter.keep_slice(&slice, *value, room));
        });
        let slots = &self.plan.slots;
        for (value, room) in results.into_iter().filter(|&(value, _)| slots.of(value).is_none()) {
            let whole = self.load_vector(self.ty(value), &room);
            self.define(value, whole);
        }
    }

    /// Runs `body` with the number of each slice's first lane, below `end` and at least once. Vectors have `lanes`
    /// there.
    pub(super) fn for_each_slice(&mut self, lanes: u32, end: &Operand, body: impl FnOnce(&mut Self, &Operand)) {
        if end.name == lanes.to_string() && lanes == self.out.lanes {
            return body(self, &Operand::new(I64, 0));
        }
        let [each, latch, done, next] = ["slice", "latch", "sliced", "%next"].map(|hint| self.out.fresh(hint));
        let before = self.out.current.clone();
        let wave = std::mem::replace(&mut self.out.lanes, lanes);
        self.out.jump(&each);
        self.out.start(&each);
        let first = assign!(self.out, I64, "phi i64 [0, %{before}], [{next}, %{latch}]");
        body(self, &first);
        self.out.jump(&latch);
        self.out.start(&latch);
        put!(self.out, "{next} = add {first}, {lanes}");
        let has_more = self.out.binary("icmp ult", &Operand::new(I64, next), end);
        put!(self.out, "br {has_more}, label %{each}, label %{done}");
        self.out.start(&done);
        self.out.lanes = wave;
    }

    fn make_slice(&mut self, slice: &mut Slice, value: Value) {
        let inst = &self.function[value];
        let operand = match (inst.kind, &inst.args[..]) {
            (Kind::Access(access), _) => return self.load_slice(slice, value, &access),
            (Kind::Extract(_), _) => return,
            (Kind::Ballot, &[condition, mask]) => {
                let condition = self.slice_of(slice, condition);
                let within = self.slice_of_mask(slice, mask);
                self.out.binary("and", &within, &condition)
            }
            (Kind::Op(op), &[a, b]) if !inst.varying => {
                let masks = [a, b].map(|mask| self.slice_of_mask(slice, mask));
                self.operation(op, Type::Bool, &masks)
            }
            (Kind::Op(op), args) => {
                let args: Vec<_> = args.iter().map(|&arg| self.slice_of(slice, arg)).collect();
                let result = self.lanewise(value, op, &args);
                self.out.per_lane(&result)
            }
            (kind, _) => unreachable!("{kind:?} is not part of a run"),
        };
        slice.values.insert(value, operand);
    }

    fn load_slice(&mut self, slice: &mut Slice, load: Value, access: &Access) {
        let function = self.function;
        let storage = self.storage;
        let lanes = self.out.lanes;
        let (rows, offset) = safe_rows(function, load).expect("no other load is part of a run");
        let offsets: Vec<_> = (0..function.header.lanes).step_by(lanes as usize).map(offset).collect();
        // Loads with the same offsets share their name, so that LLVM reads them once.
        let name = format!("@\"offsets {offsets:?}\"");
        self.out.globals.insert(format!("{name} = private constant {}", Operand::vector(I64, offsets.iter())));
        let number = self.out.with_constant("udiv", &slice.first, lanes);
        let offset = self.out.load_element(I64, &Operand::new(POINTER, name), &number);
        let first_row = &slice.values[&access.split(&function[load].args).rows[1]];
        let shifted = self.out.index(&parameter("lds"), Ty::integer(8), &offset);
        let start = self.out.index(&shifted, Ty::integer(8), first_row);

        let users = storage.elements.get(&load).map_or(&[][..], Vec::as_slice);
        let wanted: Vec<_> = users.iter().map(|user| user.0).collect();
        let read = self.load_row((access, &wanted), true, Rows { lanes: lanes as u8, ..rows }, &start);
        for (&(_, user), element) in users.iter().zip(read) {
            slice.values.insert(user, self.out.cast("zext", &element, self.ty(user)));
        }
    }

    fn slice_of(&mut self, slice: &Slice, value: Value) -> Operand {
        if let Some([mask]) = self.function.args_of(value, Kind::LaneBit) {
            return self.slice_of_mask(slice, mask);
        }
        if let Some([base, table]) = self.function.args_of(value, Kind::Op(Op::Add))
            && is_cheap(self.function, value)
        {
            let [base, table] = [base, table].map(|part| self.slice_of(slice, part));
            return self.out.binary("add", &base, &table);
        }
        let Some(room) = slice.rooms.get(&value) else { return slice.values[&value].clone() };
        self.load_slice_from(value, room, &slice.first)
    }

    /// `room` has all of the value's lanes.
    pub(super) fn load_slice_from(&mut self, value: Value, room: &Operand, first: &Operand) -> Operand {
        let ty = self.ty(value);
        let pointer = self.out.index(room, ty.one().in_memory(), first);
        self.load_vector(ty, &pointer)
    }

    fn slice_of_mask(&mut self, slice: &Slice, mask: Value) -> Operand {
        let mask = &slice.values[&mask];
        if mask.ty.lanes.is_some() {
            return mask.clone();
        }
        let wide = self.out.cast("zext", mask, I64);
        let lowered = self.out.binary("lshr", &wide, &slice.first);
        self.lane_bits(&lowered)
    }

    fn keep_slice(&mut self, slice: &Slice, value: Value, room: &Operand) {
        let part = &slice.values[&value];
        let ty = self.ty(value);
        if ty.lanes.is_some() {
            let pointer = self.out.index(room, ty.one().in_memory(), &slice.first);
            return self.store_vector(part, &pointer);
        }
        let bits = self.out.cast("bitcast", part, Ty::integer(self.out.lanes));
        let bits = self.out.cast("zext", &bits, ty);
        let first = self.out.cast("trunc", &slice.first, ty);
        let raised = self.out.binary("shl", &bits, &first);
        let earlier = self.out.load(ty, room);
        let all = self.out.binary("or", &earlier, &raised);
        self.out.store(&all, room);
    }
}
