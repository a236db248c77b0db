//! Vectors in memory: where they lie, and the copies that an edge makes between their slots.

use super::Emitter;
use super::area::{self, Place};
use super::values::parameter;
use rukh_ir::{Kind, Value};
use rukh_llvm::writer::{I32, Operand, POINTER, Ty, Writer, put};
use rukh_plan::Form;
use rukh_plan::slots::Slot;

impl Emitter<'_> {
    pub(super) fn slot_pointer(&mut self, slot: Slot) -> Operand {
        self.out.offset(&parameter(if slot.is_in_frame { "frame" } else { "slots" }), slot.offset)
    }

    /// Where all lanes of a vector lie already, if they do.
    pub(super) fn room_of(&mut self, value: Value) -> Option<Operand> {
        let inst = &self.function[value];
        let Kind::Table(id) = inst.kind else { return self.plan.slots.of(value).map(|slot| self.slot_pointer(slot)) };
        let name = format!("@table.{}", value.index());
        let lanes = self.function.table(id).iter().map(|&bits| inst.ty.signed(bits));
        let lanes = Operand::vector(self.ty(value).one().in_memory(), lanes);
        self.out.globals.insert(format!("{name} = private constant {lanes}, align 64"));
        Some(Operand::new(POINTER, name))
    }

    /// The same, after putting it on the stack if need be. `taken` counts the rooms in use there.
    pub(super) fn room_for(&mut self, value: Value, taken: &mut usize) -> Operand {
        self.room_of(value).unwrap_or_else(|| {
            let vector = self.get(value);
            let vector = self.out.per_lane(&vector);
            self.put_on_stack(&vector, taken)
        })
    }

    /// A boolean lies in memory as a word of all ones or none, by whose sign AVX2 can select.
    pub(super) fn store_vector(&mut self, vector: &Operand, room: &Operand) {
        let stored = self.out.cast("sext", vector, vector.ty.in_memory());
        self.out.store(&stored, room);
    }

    pub(super) fn load_vector(&mut self, ty: Ty, room: &Operand) -> Operand {
        let stored = self.out.load(ty.in_memory(), room);
        if stored.ty == ty { stored } else { self.out.with_constant("icmp slt", &stored, 0) }
    }

    pub(super) fn copy_vector(&mut self, from: Place, to: Place, bytes: usize) {
        let mut out = Writer::new(self.out.lanes);
        let [source, target] = ["%from", "%to"].map(|name| area::pointer_to(&mut out, &Operand::new(I32, name)));
        let vector = out.load(I32.times(bytes as u32 / 4), &source);
        out.store(&vector, &target);
        let name =
            self.routine("void", format!("(ptr %area, i32 %from, i32 %to) noinline #0 {{\n{}  ret void\n}}", out.body));
        put!(self.out, "call void {name}(ptr %area, i32 {}, i32 {})", from.0, to.0);
    }

    /// `None` stands for a room of the stack.
    fn copy_slot(&mut self, ends: [Option<Slot>; 2], bytes: usize) {
        let aside = self.stack_room(&mut 0);
        if self.plan.form == Form::Compact {
            let [from, to] = ends.map(|slot| slot.map_or(self.place_of_room(1), Place::of_slot));
            return self.copy_vector(from, to, bytes);
        }
        let [from, to] = ends.map(|slot| slot.map_or(aside.clone(), |slot| self.slot_pointer(slot)));
        let vector = self.out.load(I32.times(bytes as u32 / 4), &from);
        self.out.store(&vector, &to);
    }

    /// Gives phis with slots their operands, as if all at once.
    pub(super) fn fill_slots(&mut self, phis_and_operands: &[(Slot, Value)]) {
        let slots = &self.plan.slots;
        let with_source = phis_and_operands.iter().filter_map(|&(to, operand)| Some((to, Some(slots.of(operand)?))));
        // A source of `None` has been moved to the stack.
        let mut copies: Vec<(Slot, Option<Slot>)> = with_source.filter(|&(to, from)| from != Some(to)).collect();
        while let Some(&(blocked, _)) = copies.first() {
            let is_free = |&(to, _): &(Slot, _)| copies.iter().all(|&(_, from)| from != Some(to));
            if let Some(at) = copies.iter().position(is_free) {
                let (to, from) = copies.remove(at);
                self.copy_slot([from, Some(to)], to.bytes);
            } else {
                // Only cycles are left. Once one is opened, it is done before any other needs the room.
                self.copy_slot([Some(blocked), None], blocked.bytes);
                copies.iter_mut().for_each(|(_, from)| _ = from.take_if(|from| *from == blocked));
            }
        }
        for &(to, operand) in phis_and_operands.iter().filter(|&&(_, operand)| slots.of(operand).is_none()) {
            let vector = self.get(operand);
            let vector = self.out.per_lane(&vector);
            let target = self.slot_pointer(to);
            self.store_vector(&vector, &target);
        }
    }
}
