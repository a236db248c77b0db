//! Makes, keeps and fetches values: everything but lanewise operations and accesses.

use super::Emitter;
use super::area::Place;
use crate::calls::{CallBuffer, VECTOR_BYTES, WaveContext};
use crate::x86;
use rukh_exec::{Inputs, Shared, register_offset};
use rukh_ir::{Input, Kind, Op, Reg, Type, Value};
use rukh_llvm::writer::{BOOL, I32, I64, Operand, POINTER, Ty, assign, put};
use rukh_plan::Form;
use rukh_plan::prefix::Prefix;
use rukh_plan::storage::{Home, is_cheap};
use std::mem::offset_of;

pub(super) fn parameter(name: &str) -> Operand {
    Operand::new(POINTER, format_args!("%{name}"))
}

pub(super) fn wave_context() -> Operand {
    parameter("context")
}

/// The variable that holds a value, or what an edge brings to a phi.
pub(super) fn variable(value: Value, incoming: bool) -> Operand {
    parameter(&format!("{}.{}", if incoming { "incoming" } else { "kept" }, value.index()))
}

/// A vector's room in the [`CallBuffer`].
#[derive(Clone, Copy)]
pub(super) enum Room {
    Index,
    Operand(usize),
    Result(usize),
}

impl Emitter<'_> {
    pub(super) fn ty(&self, value: Value) -> Ty {
        let inst = &self.function[value];
        if inst.varying { super::llvm_type(inst.ty).times(self.out.lanes) } else { super::llvm_type(inst.ty) }
    }

    pub(super) fn room(&mut self, room: Room) -> Operand {
        let offset = match room {
            Room::Index => offset_of!(CallBuffer, index),
            Room::Operand(number) => offset_of!(CallBuffer, operands) + number * VECTOR_BYTES,
            Room::Result(number) => offset_of!(CallBuffer, results) + number * VECTOR_BYTES,
        };
        self.out.offset(&parameter("buffer"), offset)
    }

    /// Puts a value for each lane into the call buffer, and gives its address.
    pub(super) fn spill(&mut self, value: &Operand, room: Room) -> Operand {
        let value = self.out.per_lane(value);
        let room = self.room(room);
        self.out.store(&value, &room);
        room
    }

    /// Room for one more vector on the stack. `taken` counts those in use.
    pub(super) fn stack_room(&mut self, taken: &mut usize) -> Operand {
        *taken += 1;
        self.stack_bytes = self.stack_bytes.max(*taken * VECTOR_BYTES);
        self.out.offset(&parameter("stack"), (*taken - 1) * VECTOR_BYTES)
    }

    pub(super) fn put_on_stack(&mut self, vector: &Operand, taken: &mut usize) -> Operand {
        let room = self.stack_room(taken);
        self.store_vector(vector, &room);
        room
    }

    /// Writes code that does not dominate what follows it.
    pub(super) fn in_side_branch<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.available.clone();
        let result = write(self);
        self.available = before;
        result
    }

    pub(super) fn get(&mut self, value: Value) -> Operand {
        if let Some(known) = self.available.get(&value).or(self.defined.get(&value)) {
            return known.clone();
        }
        let operand = match self.storage.homes[value.index()] {
            Home::Variable => self.out.load(self.ty(value), &variable(value, false)),
            Home::Frame => self.out.load_at(self.ty(value), &parameter("frame"), self.storage.offsets[&(value, false)]),
            Home::Slot => {
                let room = self.room_of(value).expect("it has a slot");
                let vector = self.load_vector(self.ty(value), &room);
                if self.plan.form == Form::Compact {
                    return vector;
                }
                vector
            }
            Home::Nowhere if is_cheap(self.function, value) => return self.make(value, Self::get),
            Home::Nowhere | Home::Register => unreachable!("{value} is used where it does not exist"),
        };
        self.available.insert(value, operand.clone());
        operand
    }

    /// Makes a varying value again from the uniform ones and the tables that it comes from.
    pub(super) fn get_afresh(&mut self, value: Value) -> Operand {
        if !self.function[value].varying || self.available.contains_key(&value) {
            return self.get(value);
        }
        let operand = self.make(value, Self::get_afresh);
        self.available.insert(value, operand.clone());
        operand
    }

    pub(super) fn define(&mut self, value: Value, operand: Operand) {
        let operand = self.out.spread(&operand, self.ty(value));
        match self.storage.homes[value.index()] {
            Home::Variable => self.out.store(&operand, &variable(value, false)),
            Home::Frame => self.out.store_at(&operand, &parameter("frame"), self.storage.offsets[&(value, false)]),
            Home::Slot => {
                let room = self.room_of(value).expect("it has a slot");
                self.store_vector(&operand, &room);
                if self.plan.form == Form::Compact {
                    return;
                }
            }
            Home::Register | Home::Nowhere => return drop(self.defined.insert(value, operand)),
        }
        self.available.insert(value, operand);
    }

    pub(super) fn emit(&mut self, value: Value) {
        self.read_deferred_before(value);
        let lanes = self.out.lanes;
        let is_compact = self.plan.form == Form::Compact;
        let inst = &self.function[value];
        match (inst.kind, &inst.args[..]) {
            (Kind::Access(access), _) => self.access(value, &access),
            (Kind::Extract(_) | Kind::Marker(_), _) => {}
            // The edges have filled it.
            (Kind::Phi { .. }, _) if self.plan.slots.of(value).is_some() => {}
            (Kind::Read(reg), _) if is_compact && inst.varying => {
                let to = self.place_for(value, &mut 0);
                self.copy_vector(Place::of_register(reg, lanes), to, 4 * lanes as usize);
            }
            (Kind::Write(reg @ Reg::Vector(_)), &[written]) if is_compact => {
                let from = self.place_for(written, &mut 0);
                self.copy_vector(from, Place::of_register(reg, lanes), 4 * lanes as usize);
            }
            (Kind::Write(reg), &[written]) => self.write_register(reg, None, written),
            (Kind::WriteIndexed(reg), &[index, written]) => self.write_register(reg, Some(index), written),
            (Kind::Product(product), args) => self.product(value, product, args),
            (Kind::Signal, _) => {
                let own = self.out.binary("shl", &Operand::new(I32, 1), &Operand::new(I32, "%wave"));
                let others = self.signalled();
                let all = self.out.binary("or", &others, &own);
                self.out.store_at(&all, &parameter("shared"), offset_of!(Shared, signalled));
            }
            (Kind::Fence, _) => {
                put!(self.out, "fence seq_cst");
                self.poll();
            }
            (Kind::Prefetch, &[address]) => {
                let address = self.get(address);
                self.prefetch(&address);
            }
            (Kind::Notice(pc), &[active]) => {
                let active = self.get(active);
                let active = self.out.cast("zext", &active, I64);
                put!(self.out, "call void @rukh_notice(ptr %shared, i32 %wave, i32 {}, {active})", pc as i32);
            }
            (Kind::Poll, _) => self.poll(),
            (Kind::Interrupt, _) => self.interrupt(),
            (Kind::TrapIf(trap, pc), &[condition]) => {
                let condition = self.get(condition);
                let rest = self.out.fresh("rest");
                self.out.continue_if(&condition, &rest, false);
                self.trap(trap, pc);
                self.out.start(&rest);
            }
            _ => {
                let operand = self.make(value, Self::get);
                self.define(value, operand);
            }
        }
    }

    fn make(&mut self, value: Value, get: fn(&mut Self, Value) -> Operand) -> Operand {
        let inst = &self.function[value];
        let ty = self.ty(value);
        if inst.kind.is_phi() {
            return self.out.load(ty, &variable(value, true));
        }
        if let Some(prefix) = Prefix::find(self.function, value) {
            return self.prefix(&prefix);
        }
        let args: Vec<_> = inst.args.iter().map(|&arg| get(self, arg)).collect();
        match (inst.kind, &args[..]) {
            (Kind::Const(bits), _) => Operand::new(ty, inst.ty.signed(bits)),
            (Kind::Table(id), _) => {
                Operand::vector(ty.one(), self.function.table(id).iter().map(|&bits| inst.ty.signed(bits)))
            }
            (Kind::Op(op), args) => self.lanewise(value, op, args),
            (Kind::Input(input), _) => self.input(input),
            (Kind::Argument(offset), _) => {
                let data = self.invariant(POINTER, &parameter("shared"), offset_of!(Shared, inputs.launch_data));
                self.invariant(ty, &data, offset as usize)
            }
            (Kind::Signalled, _) => self.signalled(),
            (Kind::Clock, _) => assign!(self.out, I64, "call i64 @rukh_clock()"),
            (Kind::LaneBit, [mask]) => self.lane_bits(mask),
            (Kind::Ballot, [condition, mask]) => self.ballot(condition, mask),
            (Kind::ReadLane, [from, lane]) => {
                let lane = self.wrap_lane(lane);
                self.out.extract(from, &lane)
            }
            (Kind::Shuffle, [from, lane]) => self.shuffle(from, lane, inst.args[1]),
            (Kind::Scatter, [from, lane, mask]) => self.scatter(from, lane, mask),
            (Kind::Read(reg), _) => self.read_register(reg, None, ty),
            (Kind::ReadIndexed(reg), _) => self.read_register(reg, Some(inst.args[0]), ty),
            (kind, _) => unreachable!("{kind:?} has no value"),
        }
    }

    pub(super) fn lanewise(&mut self, value: Value, op: Op, args: &[Operand]) -> Operand {
        self.with_limit(value, op, args)
            .or_else(|| self.two_over_pi_bits(value, op, args))
            .or_else(|| x86::special_instruction(&mut self.out, self.simd, self.function, value, args))
            .unwrap_or_else(|| self.operation(op, self.function.operand_type(value), args))
    }

    pub(super) fn prefetch(&mut self, address: &Operand) {
        let pointer = self.out.convert("inttoptr", address, "ptr");
        let [for_reading, nearest, as_data] = [0, 3, 1].map(|hint| Operand::new(I32, hint));
        self.out.intrinsic("prefetch", &[POINTER], None, &[&pointer, &for_reading, &nearest, &as_data]);
    }

    fn signalled(&mut self) -> Operand {
        self.out.load_at(I32, &parameter("shared"), offset_of!(Shared, signalled))
    }

    /// Reads what stays the same while the function runs.
    pub(super) fn invariant(&mut self, ty: Ty, pointer: &Operand, offset: usize) -> Operand {
        let pointer = self.out.offset(pointer, offset);
        assign!(self.out, ty, "load {ty}, {pointer}, align 1, !invariant.load !1")
    }

    fn input(&mut self, input: Input) -> Operand {
        let (ty, offset) = match input {
            Input::WaveIndex => return Operand::new(I32, "%wave"),
            Input::LaunchData => (I64, offset_of!(Inputs, launch_data)),
            Input::Placement => (I32, offset_of!(Inputs, placement)),
            Input::CodeBase => (I64, offset_of!(Inputs, code_base)),
            Input::GroupId(axis) => (I32, offset_of!(Inputs, group_id) + 4 * usize::from(axis)),
            Input::GroupSize(axis) => (I32, offset_of!(Inputs, group_size) + 4 * usize::from(axis)),
        };
        self.invariant(ty, &parameter("shared"), offset_of!(Shared, inputs) + offset)
    }

    /// Bits beyond the vector's lanes are ignored.
    pub(super) fn lane_bits(&mut self, mask: &Operand) -> Operand {
        let lanes = self.out.lanes;
        if self.simd.has_mask_registers() {
            let bits = self.out.cast("trunc", mask, Ty::integer(lanes));
            return self.out.cast("bitcast", &bits, BOOL.times(lanes));
        }
        // Selection then goes by the sign of each lane, so one shift makes a register's worth of a mask.
        let halves: Vec<_> = (0..lanes.div_ceil(32))
            .map(|half| {
                let shifted = self.out.with_constant("lshr", mask, 32 * half);
                let word = self.out.cast("trunc", &shifted, I32);
                self.out.binary("shl", &word, &Operand::vector(I32, (0..32).rev().take(lanes as usize)))
            })
            .collect();
        let signs = self.out.concatenate(&halves);
        self.out.with_constant("icmp slt", &signs, 0)
    }

    pub(super) fn ballot(&mut self, condition: &Operand, mask: &Operand) -> Operand {
        let condition = self.out.per_lane(condition);
        let bits = self.out.cast("bitcast", &condition, mask.ty);
        // LLVM 22's DAG combiner never ends on some logic of mask registers with a constant, which a short wave has.
        let is_short_wave =
            self.simd.has_mask_registers() && mask.name.parse::<i128>().is_ok_and(|lanes| lanes != 0 && lanes != -1);
        let mask = if is_short_wave { &self.hide_constant(mask) } else { mask };
        self.out.binary("and", &bits, mask)
    }

    /// The same number, which LLVM cannot see through.
    fn hide_constant(&mut self, constant: &Operand) -> Operand {
        self.out.result(constant.ty, &format!("call {} asm \"\", \"=r,0\"({constant}) nounwind readnone", constant.ty))
    }

    pub(super) fn wrap_lane(&mut self, lane: &Operand) -> Operand {
        self.out.with_constant("and", lane, self.out.lanes - 1)
    }

    fn shuffle(&mut self, from: &Operand, lane: &Operand, lane_value: Value) -> Operand {
        let from = self.out.per_lane(from);
        let function = self.function;
        if let Kind::Table(id) = function[lane_value].kind {
            return self.out.shuffle(
                &from,
                None,
                function.table(id).iter().map(|&lane| lane as u32 % function.header.lanes),
            );
        }
        let lane = self.wrap_lane(lane);
        // Picking takes a step for each pair of registers.
        if self.out.lanes <= 4 * self.simd.words() {
            return self.permute(&from, &lane);
        }
        let lane = self.out.per_lane(&lane);
        let room = self.spill(&from, Room::Operand(0));
        self.gather(I32, &[room], (I32, &lane), &Operand::new(I64, -1)).remove(0)
    }

    fn scatter(&mut self, from: &Operand, lane: &Operand, mask: &Operand) -> Operand {
        let lane = self.wrap_lane(lane);
        let rooms = [self.spill(from, Room::Operand(0)), self.spill(&lane, Room::Index)];
        let results = self.spill(&Operand::new(I32, 0), Room::Result(0));
        self.out.for_each_lane(mask, |out, at| {
            let [value, lane] = rooms.map(|room| out.load_element(I32, &room, at));
            let pointer = out.index(&results, I32, &lane);
            out.store(&value, &pointer);
        });
        self.out.load(I32.times(self.out.lanes), &results)
    }

    /// An index past the last register leads to a room of the call buffer.
    fn register(&mut self, reg: Reg, index: Option<Value>) -> Operand {
        let registers = self.invariant(POINTER, &wave_context(), offset_of!(WaveContext, registers));
        let first = self.out.offset(&registers, 4 * register_offset(reg, self.out.lanes));
        let Some(index) = index.map(|index| self.get(index)) else { return first };
        let exists = self.out.with_constant("icmp ult", &index, self.function.header.indexable_registers(reg));
        let element = if matches!(reg, Reg::Vector(_)) { I32.times(self.out.lanes) } else { I32 };
        let indexed = self.out.index(&first, element, &index);
        let zeros = self.spill(&Operand::new(I32, 0), Room::Index);
        self.out.select(&exists, &indexed, &zeros)
    }

    fn read_register(&mut self, reg: Reg, index: Option<Value>, ty: Ty) -> Operand {
        let pointer = self.register(reg, index);
        let stored = self.out.load(if ty == BOOL { I32 } else { ty }, &pointer);
        self.out.cast("trunc", &stored, ty)
    }

    fn write_register(&mut self, reg: Reg, index: Option<Value>, written: Value) {
        let pointer = self.register(reg, index);
        let value = self.get(written);
        let value = match reg {
            Reg::Vector(_) => self.out.per_lane(&value),
            _ if self.function[written].ty == Type::Bool => self.out.cast("zext", &value, I32),
            _ => value,
        };
        self.out.store(&value, &pointer);
    }
}
