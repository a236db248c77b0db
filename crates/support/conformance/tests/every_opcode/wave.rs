//! The model's view of a wave: it reads the state before an instruction, and writes the one that should follow.

use crate::numbers::Type;
use rukh_conformance::State;
use rukh_exec::register_offset;
use rukh_ir::Reg;
use rukh_isa::{Field, Instruction, Operand};

pub const SOURCES: [Field; 3] = [Field::Src0, Field::Src1, Field::Src2];

pub struct Wave<'a> {
    pub instruction: &'a Instruction,
    pub start: &'a State,
    /// Where several results are right, the model takes the one that was found.
    pub found: &'a State,
    pub wanted: State,
    /// The opcode's name without its prefix, its types, and the parts that only later generations add.
    pub operation: String,
    pub types: Vec<Type>,
    pub lane: usize,
}

pub fn read_bits(words: impl Fn(usize) -> u32, first: usize, width: usize) -> u64 {
    let all = (first / 32..(first + width).div_ceil(32)).rev().fold(0, |all, at| all << 32 | u128::from(words(at)));
    (all >> (first % 32) & ((1 << width) - 1)) as u64
}

pub fn write_bits(words: &mut [u32], place: impl Fn(usize) -> usize, first: usize, width: usize, value: u64) {
    for at in first / 32..(first + width).div_ceil(32) {
        let [mask, value] =
            [(1u128 << width) - 1, value.into()].map(|bits| (bits << (first % 32) >> (32 * (at - first / 32))) as u32);
        words[place(at)] = words[place(at)] & !mask | value & mask;
    }
}

impl<'a> Wave<'a> {
    pub fn new(instruction: &'a Instruction, start: &'a State, found: &'a State) -> Self {
        let ty = |part| Type::parse(part, instruction.machine.set.name() == "gfx942");
        let parts = instruction
            .opcode
            .name
            .split('_')
            .skip(1)
            .filter(|part| !["nc", "co", "num", "dual", "s", "rtn"].contains(part));
        let operation = parts.clone().filter(|part| ty(part).is_none()).collect::<Vec<_>>().join("_");
        Self {
            instruction,
            start,
            found,
            wanted: start.clone(),
            operation,
            types: parts.filter_map(ty).collect(),
            lane: 0,
        }
    }

    pub fn ty(&self, name: &'static str) -> Type {
        Type::parse(name, self.instruction.machine.set.name() == "gfx942").expect("a type")
    }

    pub fn result_type(&self) -> Type {
        self.types.first().copied().unwrap_or(self.ty("u32"))
    }

    pub fn source_type(&self) -> Type {
        self.types.last().copied().unwrap_or(self.ty("u32"))
    }

    pub fn lanes(&self) -> usize {
        self.start.lanes as usize
    }

    pub fn has(&self, field: Field) -> bool {
        self.instruction.operand(field).is_some()
    }

    /// Where an operand's words lie among the registers.
    pub fn places(&self, field: Field, lane: usize) -> Vec<usize> {
        let vector = |first: u16, count: u8| {
            (first..first + u16::from(count)).map(|number| self.offset(Reg::Vector(number)) + lane).collect()
        };
        match self.instruction.operand(field) {
            Some(Operand::Scalar { first, count }) => (first.into()..).take(count.into()).collect(),
            Some(Operand::Vector { first, count }) => vector(first, count),
            Some(Operand::Accumulator { first, count }) => vector(256 + first, count),
            _ => Vec::new(),
        }
    }

    pub fn offset(&self, reg: Reg) -> usize {
        register_offset(reg, self.start.lanes)
    }

    /// Element number `at` of an operand, in any lane.
    pub fn bits_in(&self, state: &State, lane: usize, field: Field, width: usize, at: usize) -> u64 {
        let places = self.places(field, lane);
        let word = |at: usize| match self.instruction.operand(field) {
            Some(Operand::Literal(bits)) => bits,
            Some(Operand::Integer(value)) => value as u32,
            _ => places.get(at).map_or(0, |&place| state.registers[place]),
        };
        read_bits(word, at * width, width)
    }

    pub fn bits(&self, field: Field, width: usize, at: usize) -> u64 {
        self.bits_in(self.start, self.lane, field, width, at)
    }

    pub fn integer(&self, field: Field, ty: Type, at: usize) -> i128 {
        ty.integer(self.bits(field, ty.bits, at))
    }

    pub fn float(&self, field: Field, ty: Type, at: usize) -> f64 {
        ty.float(self.bits(field, ty.bits, at))
    }

    pub fn register(&self, reg: Reg, width: usize) -> u64 {
        read_bits(|at| self.start.registers[self.offset(reg) + at], 0, width)
    }

    pub fn set_register(&mut self, reg: Reg, width: usize, value: u64) {
        let first = self.offset(reg);
        write_bits(&mut self.wanted.registers, |at| first + at, 0, width, value);
    }

    pub fn is_active(&self, lane: usize) -> bool {
        self.register(Reg::Exec, self.lanes()) >> lane & 1 != 0
    }

    pub fn active_lanes(&self) -> Vec<usize> {
        (0..self.lanes()).filter(|&lane| self.is_active(lane)).collect()
    }

    pub fn put(&mut self, field: Field, width: usize, at: usize, value: i128) {
        let places = self.places(field, self.lane);
        write_bits(&mut self.wanted.registers, |at| places[at], at * width, width, value as u64);
    }

    /// For a result that does not fill its register. `instructions/*.txt` hold what becomes of the rest.
    pub fn accept_upper_half(&mut self) {
        self.put(Field::Dst, 16, 1, self.bits_in(self.found, self.lane, Field::Dst, 16, 1).into());
    }

    /// Any NaN stands for a NaN, and what was found stands if it is within `tolerance` of the exact value.
    pub fn put_float(&mut self, ty: Type, at: usize, exact: f64, tolerance: f64) {
        let nearest = ty.nearest(exact);
        let found = self.bits_in(self.found, self.lane, Field::Dst, ty.bits, at);
        let is_close = tolerance > 0.0 && (ty.float(found) - exact).abs() <= tolerance;
        let is_any = exact.is_nan() && ty.bits < 8 || ty.float(nearest).is_nan() && ty.float(found).is_nan();
        self.put(Field::Dst, ty.bits, at, if is_close || is_any { found } else { nearest }.into());
    }
}

/// The gap between the floats around a value.
pub fn last_place(ty: Type, value: f64) -> f64 {
    let code = ty.nearest(value.abs());
    [ty.float(code.saturating_add(1)) - ty.float(code), ty.float(code) - ty.float(code.max(1) - 1)]
        .into_iter()
        .find(|gap| gap.is_finite())
        .unwrap_or(0.0)
}
