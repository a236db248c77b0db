//! Matrix products. Each shape is one function of the module, which works on its operands where they lie on the stack.

use super::Emitter;
use super::values::parameter;
use rukh_ir::{Arithmetic, Product, Value};
use rukh_llvm::writer::{I64, Operand, Writer, as_float, assign, put};

/// So many registers of sums hide the time that a multiply-add takes.
const SUMS_AT_ONCE: usize = 8;

impl Emitter<'_> {
    pub(super) fn product(&mut self, value: Value, product: Product, args: &[Value]) {
        let lanes = self.out.lanes as usize;
        let room = parameter("stack");
        let bytes = lanes * product.element_type().bits() as usize / 8;
        self.stack_bytes = self.stack_bytes.max(args.len() * bytes);
        for (at, &arg) in args.iter().enumerate() {
            let operand = self.get(arg);
            let operand = self.out.per_lane(&operand);
            self.out.store_at(&operand, &room, at * bytes);
        }
        let name = format!("@\"{product:?}\"");
        let head = format!("define internal void {name}(ptr %all) noinline #0 {{\n");
        if !self.out.globals.iter().any(|global| global.starts_with(&head)) {
            let mut function = multiply(product, lanes, self.simd.bits());
            self.out.globals.append(&mut function.globals);
            self.out.globals.insert(format!("{head}{}}}", function.body));
        }
        put!(self.out, "call void {name}({room})");
        let storage = self.storage;
        let first = args.len() - product.results(lanes);
        for &(at, result) in storage.elements.get(&value).into_iter().flatten() {
            let operand = self.out.load_at(self.ty(result), &room, (first + usize::from(at)) * bytes);
            self.define(result, operand);
        }
    }
}

/// The body of that function. It takes a few rows of the result at a time, and leaves them in the place of `C`.
fn multiply(product: Product, lanes: usize, register_bits: u32) -> Writer {
    let [size, depth, blocks] = [product.size, product.depth, product.blocks].map(usize::from);
    let groups = lanes / size;
    let element = super::llvm_type(product.element_type());
    let mut out = Writer::new(lanes as u32);
    let row = element.times(size as u32);
    let row_bits = size as u32 * product.element_type().bits();
    let place = |out: &mut Writer, from: &Operand, at: usize| out.index(from, element, &Operand::new(I64, at));
    let rows: Vec<_> = (0..product.results(lanes) * groups).collect();
    out.start("entry");
    for rows in rows.chunks((SUMS_AT_ONCE / row_bits.div_ceil(register_bits) as usize).max(1)) {
        let homes: Vec<_> =
            rows.iter().map(|at| place(&mut out, &parameter("all"), 2 * depth * lanes + at * size)).collect();
        let starts: Vec<_> = homes.iter().map(|home| (out.load(row, home), out.fresh("%sum"))).collect();
        let before = out.current.clone();
        let [each, done, next] = ["step", "summed", "%next"].map(|hint| out.fresh(hint));
        out.jump(&each);
        out.start(&each);
        let step = assign!(out, I64, "phi i64 [0, %{before}], [{next}, %{each}]");
        let sums = starts
            .iter()
            .map(|(start, sum)| assign!(out, row, "phi {row} [{}, %{before}], [{sum}, %{each}]", start.name));
        let sums: Vec<_> = sums.collect();
        let [holder, value] = ["udiv", "urem"].map(|part| out.with_constant(part, &step, depth));
        let parts = [(holder, blocks * size), (value, lanes)].map(|(part, by)| out.with_constant("mul", &part, by));
        let column = parts.iter().fold(parameter("all"), |pointer, part| out.index(&pointer, element, part));
        for ((at, sum), (_, name)) in rows.iter().zip(&sums).zip(&starts) {
            let (block, number) = product.row(lanes, at / groups, at % groups);
            let [a, b] = [number % size, depth * lanes].map(|at| place(&mut out, &column, block * size + at));
            let a = out.load(element, &a);
            let b = out.load(row, &b);
            let a = out.spread(&a, row);
            let result = if product.arithmetic == Arithmetic::Integer {
                let term = out.binary("mul", &a, &b);
                out.binary("add", &term, sum)
            } else {
                let [a, b, sum] = [&a, &b, sum].map(|bits| as_float(&mut out, bits));
                out.math("fma", &[&a, &b, &sum])
            };
            put!(out, "{name} = bitcast {result} to {row}");
        }
        put!(out, "{next} = add {step}, 1");
        let has_more = out.with_constant("icmp ult", &Operand::new(I64, next), groups.div_ceil(blocks) * depth);
        put!(out, "br {has_more}, label %{each}, label %{done}");
        out.start(&done);
        starts.iter().zip(&homes).for_each(|((_, sum), home)| out.store(&Operand::new(row, sum), home));
    }
    put!(out, "ret void");
    out
}
