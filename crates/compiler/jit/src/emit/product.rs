//! Matrix products. Each shape is one routine, which finds its operands and results in memory by a table of places.

use super::Emitter;
use super::area::{self, Place};
use super::values::parameter;
use crate::x86::{self, Simd};
use rukh_ir::{Arithmetic, Product, Value};
use rukh_llvm::writer::{I64, Operand, Ty, Writer, as_bits, as_float, assign, put};
use rustc_hash::FxHashMap;

/// So many registers of sums hide the time that a multiply-add takes.
const SUMS_AT_ONCE: usize = 8;
/// A product with no more steps along its depth has no loop, and one with more does so many in each iteration.
const UNROLLED_STEPS: usize = 4;

impl Emitter<'_> {
    pub(super) fn product(&mut self, value: Value, product: Product, args: &[Value]) {
        let plan = self.plan;
        let mut taken = 0;
        let mut known = FxHashMap::default();
        let place = |&arg: &Value| known.entry(arg).or_insert_with(|| self.place_for(arg, &mut taken)).0;
        let mut places: Vec<_> = args.iter().map(place).collect();
        let users = plan.storage.elements.get(&value).map_or(&[][..], Vec::as_slice);
        let mut without_slots = Vec::new();
        for at in 0..product.results(self.out.lanes as usize) {
            let user = users.iter().find(|user| usize::from(user.0) == at).map(|user| user.1);
            let place = user.and_then(|user| plan.slots.of(user)).map(Place::of_slot).unwrap_or_else(|| {
                without_slots.push((user, self.stack_room(&mut taken)));
                self.place_of_room(taken)
            });
            places.push(place.0);
        }

        let table = self.table_of_call(&places);
        let name = self.routine_of_product(product);
        put!(self.out, "call void {name}(ptr %area, {table})");
        for (user, room) in without_slots.into_iter().filter_map(|(user, room)| Some((user?, room))) {
            let result = self.out.load(self.ty(user), &room);
            self.define(user, result);
        }
    }

    fn routine_of_product(&mut self, product: Product) -> String {
        let name = format!("@\"{product:?}\"");
        if self.routines.insert(name.clone(), name.clone()).is_none() {
            let lanes = self.out.lanes;
            let mut routine =
                Multiplier { out: Writer::new(lanes), product, lanes: lanes as usize, simd: self.plan.simd };
            routine.write();
            let head = format!("define internal void {name}(ptr %area, ptr %table) noinline #0");
            self.out.globals.append(&mut routine.out.globals);
            self.out.globals.insert(format!("{head} {{\n{}}}", routine.out.body));
        }
        name
    }
}

/// Writes the routine. It copies `A` and `B` to one array, and then takes a few rows of the result at a time.
struct Multiplier {
    out: Writer,
    product: Product,
    lanes: usize,
    simd: Simd,
}

impl Multiplier {
    fn element(&self) -> Ty {
        super::llvm_type(self.product.element_type())
    }

    fn row(&self) -> Ty {
        self.element().times(self.product.size.into())
    }

    fn further(&mut self, from: &Operand, elements: usize) -> Operand {
        self.out.index(from, self.element(), &Operand::new(I64, elements))
    }

    fn write(&mut self) {
        let size = usize::from(self.product.size);
        let factors = 2 * usize::from(self.product.depth);
        let results = self.product.results(self.lanes);
        let groups = self.lanes / size;
        let vector = self.element().times(self.lanes as u32);
        self.out.start("entry");
        put!(self.out, "%factors = alloca [{factors} x {vector}], align 64");
        for number in 0..factors {
            let from = area::pointer_from_table(&mut self.out, number);
            let factor = self.out.load(vector, &from);
            let to = self.further(&parameter("factors"), number * self.lanes);
            self.out.store(&factor, &to);
        }

        let row_registers = (size as u32 * self.product.element_type().bits()).div_ceil(self.simd.bits()) as usize;
        let rows: Vec<_> = (0..results * groups).collect();
        for rows in rows.chunks((SUMS_AT_ONCE / row_registers).max(1)) {
            let addends = self.places_of_rows(rows, factors);
            let addends: Vec<_> = addends.iter().map(|place| self.out.load(self.row(), place)).collect();
            let sums = self.all_steps(rows, addends);
            let places = self.places_of_rows(rows, factors + results);
            sums.iter().zip(&places).for_each(|(sum, place)| self.out.store(sum, place));
        }
        put!(self.out, "ret void");
    }

    /// Each row is one group of lanes in one of the values from the table's entry `first` on.
    fn places_of_rows(&mut self, rows: &[usize], first: usize) -> Vec<Operand> {
        let size = usize::from(self.product.size);
        let groups = self.lanes / size;
        let mut places = Vec::new();
        for of_value in rows.chunk_by(|a, b| a / groups == b / groups) {
            let value = area::pointer_from_table(&mut self.out, first + of_value[0] / groups);
            places.extend(of_value.iter().map(|row| self.further(&value, row % groups * size)));
        }
        places
    }

    fn all_steps(&mut self, rows: &[usize], addends: Vec<Operand>) -> Vec<Operand> {
        let groups = self.lanes / usize::from(self.product.size);
        let steps = groups.div_ceil(self.product.blocks.into()) * usize::from(self.product.depth);
        if steps <= UNROLLED_STEPS {
            return (0..steps).fold(addends, |sums, step| self.step(rows, &Operand::new(I64, step), &sums));
        }
        let row = self.row();
        let before = self.out.current.clone();
        let names: Vec<_> = rows.iter().map(|_| self.out.fresh("%sum")).collect();
        let [each, done, next] = ["steps", "summed", "%next"].map(|hint| self.out.fresh(hint));
        self.out.jump(&each);
        self.out.start(&each);
        // LLVM would regroup several steps of integers, and run out of registers.
        let unrolled = if self.product.arithmetic == Arithmetic::Integer { 1 } else { UNROLLED_STEPS };
        let round = assign!(self.out, I64, "phi i64 [0, %{before}], [{next}, %{each}]");
        let carry = |(addend, name): (&Operand, _)| {
            assign!(self.out, row, "phi {row} [{}, %{before}], [{name}, %{each}]", addend.name)
        };
        let carried: Vec<_> = addends.iter().zip(&names).map(carry).collect();
        let first = self.out.with_constant("mul", &round, unrolled);
        let sums = (0..unrolled).fold(carried, |sums, further| {
            let step = self.out.with_constant("or", &first, further);
            self.step(rows, &step, &sums)
        });
        sums.iter().zip(&names).for_each(|(sum, name)| put!(self.out, "{name} = bitcast {sum} to {row}"));
        put!(self.out, "{next} = add {round}, 1");
        let has_more = self.out.with_constant("icmp ult", &Operand::new(I64, next), steps / unrolled);
        put!(self.out, "br {has_more}, label %{each}, label %{done}");
        self.out.start(&done);
        sums
    }

    /// Adds one column of `A` times one row of `B`.
    fn step(&mut self, rows: &[usize], step: &Operand, sums: &[Operand]) -> Vec<Operand> {
        let [size, depth, blocks] = [self.product.size, self.product.depth, self.product.blocks].map(usize::from);
        let groups = self.lanes / size;
        let element = self.element();
        let row = self.row();
        let mut column = parameter("factors");
        for (part, distance) in [("udiv", blocks * size), ("urem", self.lanes)] {
            let number = self.out.with_constant(part, step, depth);
            let offset = self.out.with_constant("mul", &number, distance);
            column = self.out.index(&column, element, &offset);
        }
        let mut rows_of_b = FxHashMap::default();
        let add = |(at, sum): (&usize, &Operand)| {
            let (block, number) = self.product.row(self.lanes, at / groups, at % groups);
            let a = self.further(&column, block * size + number % size);
            // Or LLVM takes it from the vector that was stored, which costs more.
            let a = assign!(self.out, element, "load volatile {element}, {a}");
            let a = self.out.spread(&a, row);
            let b = rows_of_b.entry(block).or_insert_with(|| {
                let b = self.further(&column, block * size + depth * self.lanes);
                assign!(self.out, row, "load volatile {row}, {b}, align 1")
            });
            self.multiply_add(&a, b, sum)
        };
        rows.iter().zip(sums).map(add).collect()
    }

    fn multiply_add(&mut self, a: &Operand, b: &Operand, sum: &Operand) -> Operand {
        let out = &mut self.out;
        if self.product.arithmetic != Arithmetic::Integer {
            let [a, b, sum] = [a, b, sum].map(|bits| as_float(out, bits));
            let result = out.math("fma", &[&a, &b, &sum]);
            return as_bits(out, &result);
        }
        // The shortest rows fill only half a register.
        let size = u32::from(self.product.size);
        let [a, b] = [a, b].map(|row| out.shuffle(row, None, (0..size.max(Simd::Avx2.words())).map(|at| at % size)));
        let terms = x86::dot_halves(out, self.simd, [&a, &b]);
        let terms = out.shuffle(&terms, None, 0..size);
        out.binary("add", &terms, sum)
    }
}
