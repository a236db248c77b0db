//! The *area*: the part of a region's stack that its routines get. It holds what they need of the wave, then the
//! slots that are not in the frame, and then the rooms for passing use.
//!
//! A routine finds a vector by its *place*, which is a constant. With pointers in their stead, LLVM would compute each
//! once, and then have thousands of values alive throughout the function.

use super::Emitter;
use super::values::{parameter, wave_context};
use crate::calls::{VECTOR_BYTES, WaveContext};
use rukh_exec::register_offset;
use rukh_ir::{Reg, Value};
use rukh_llvm::writer::{I32, I64, Operand, POINTER, Ty, Writer, put};
use rukh_plan::slots::Slot;
use std::mem::offset_of;

/// The area starts with a pointer to each of these, less its number.
#[derive(Clone, Copy)]
enum Base {
    Area,
    Frame,
    Registers,
}

const BASE_BITS: u32 = 3;
/// These follow, each in 8 bytes.
const KNOWN: [(&str, Ty); 5] =
    [("shared", POINTER), ("all.sites", POINTER), ("lds", POINTER), ("context", POINTER), ("wave", I32)];
const FIRST_KNOWN: usize = 8 * (Base::Registers as usize + 1);
const HEAD_BYTES: usize = 64;

/// An offset from a [`Base`], whose number is in its lowest bits.
#[derive(Clone, Copy)]
pub(super) struct Place(pub u32);

impl Place {
    fn new(base: Base, offset: usize) -> Self {
        Self(offset as u32 | base as u32)
    }

    pub fn of_slot(slot: Slot) -> Self {
        match slot.is_in_frame {
            true => Self::new(Base::Frame, slot.offset),
            false => Self::new(Base::Area, HEAD_BYTES + slot.offset),
        }
    }

    pub fn of_register(reg: Reg, lanes: u32) -> Self {
        Self::new(Base::Registers, 4 * register_offset(reg, lanes))
    }
}

/// Within a routine: the pointer for a place, which is a word.
pub(super) fn pointer_to(out: &mut Writer, place: &Operand) -> Operand {
    let place = out.cast("zext", place, I64);
    let number = out.with_constant("and", &place, BASE_BITS);
    let base = out.load_element(POINTER, &parameter("area"), &number);
    out.index(&base, Ty::integer(8), &place)
}

/// The same for an entry of the routine's table.
pub(super) fn pointer_from_table(out: &mut Writer, entry: usize) -> Operand {
    let place = out.load_at(I32, &parameter("table"), 4 * entry);
    pointer_to(out, &place)
}

/// Within a routine: gives what the area knows of the wave the names that it has in the region.
pub(super) fn name_known(out: &mut Writer) {
    for (number, (name, ty)) in KNOWN.into_iter().enumerate() {
        let pointer = out.offset(&parameter("area"), FIRST_KNOWN + 8 * number);
        put!(out, "%{name} = load {ty}, {pointer}, !invariant.load !1");
    }
}

impl Emitter<'_> {
    /// For the region's first block, once the rest is written.
    pub(super) fn set_up_area(&mut self) {
        let rooms = HEAD_BYTES + self.plan.slots.stack_bytes;
        put!(self.out, "%area = alloca [{} x i8], align 64", rooms + self.stack_bytes);
        put!(self.out, "%slots = getelementptr i8, ptr %area, i64 {HEAD_BYTES}");
        put!(self.out, "%stack = getelementptr i8, ptr %area, i64 {rooms}");
        if self.routines.is_empty() {
            return;
        }
        let area = parameter("area");
        let registers = self.invariant(POINTER, &wave_context(), offset_of!(WaveContext, registers));
        for (number, base) in [area.clone(), parameter("frame"), registers].iter().enumerate() {
            let lowered = self.out.offset(base, -(number as i64));
            self.out.store_at(&lowered, &area, 8 * number);
        }
        put!(self.out, "%all.sites = bitcast ptr %sites to ptr");
        for (number, (name, ty)) in KNOWN.into_iter().enumerate() {
            self.out.store_at(&Operand { ty, ..parameter(name) }, &area, FIRST_KNOWN + 8 * number);
        }
    }

    /// That of the room of the stack which was taken last, of so many.
    pub(super) fn place_of_room(&self, taken: usize) -> Place {
        Place::new(Base::Area, HEAD_BYTES + self.plan.slots.stack_bytes + (taken - 1) * VECTOR_BYTES)
    }

    /// A value without a slot is put on the stack. `taken` counts the rooms in use there.
    pub(super) fn place_for(&mut self, value: Value, taken: &mut usize) -> Place {
        self.plan.slots.of(value).map(Place::of_slot).unwrap_or_else(|| {
            let vector = self.get(value);
            let vector = self.out.per_lane(&vector);
            self.put_on_stack(&vector, taken);
            self.place_of_room(*taken)
        })
    }

    /// A constant for one call of a routine.
    pub(super) fn table_of_call(&mut self, words: &[u32]) -> Operand {
        let name = self.out.fresh("@call");
        let words = Operand::vector(I32, words.iter().map(|&word| word as i32));
        self.out.globals.insert(format!("{name} = private constant {words}, align 4"));
        Operand::new(POINTER, name)
    }
}
