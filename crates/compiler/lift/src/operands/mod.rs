//! Reads an instruction's sources and writes its results: registers, constants, modifiers, SDWA, DPP and exec.

pub(crate) mod dpp;
pub(crate) mod modifiers;

use crate::Kernel;
use crate::mode::Mode;
use crate::name::{F16, Number, U32, U64};
use half::f16;
use rukh_ir::{Builder, Kind, Op, Reg, Space, Term, Type};
use rukh_isa::{Extension, Field, Generation, Instruction, Operand, Shape, Special};
use std::cell::Cell;

pub(crate) const SOURCES: [Field; 3] = [Field::Src0, Field::Src1, Field::Src2];

/// One instruction while it is lifted.
pub(crate) struct Context<'i, 'b> {
    pub b: &'b Builder,
    pub instruction: &'i Instruction,
    /// Without the prefix of its family, such as `v_`.
    pub name: &'static str,
    pub pc: u32,
    kernel: &'i Kernel,
    mode: Cell<Mode>,
    /// The lanes that a result goes to, where DPP has made them fewer than the active ones.
    enabled: Cell<Option<Term<'b>>>,
    refused: Cell<bool>,
    approximate: Cell<bool>,
}

impl<'i, 'b> Context<'i, 'b> {
    pub fn new(b: &'b Builder, kernel: &'i Kernel, instruction: &'i Instruction, pc: u32, mode: Mode) -> Self {
        let name = instruction.opcode.name.split_once('_').map_or("", |(_, name)| name.trim_start_matches("dual_"));
        Self {
            b,
            instruction,
            name,
            pc,
            kernel,
            mode: Cell::new(mode),
            enabled: Cell::new(None),
            refused: Cell::new(false),
            approximate: Cell::new(false),
        }
    }

    /// For the other instruction in the same encoding.
    pub fn partner(&self) -> Option<Self> {
        Some(Self::new(self.b, self.kernel, self.instruction.partner.as_deref()?, self.pc, self.mode()))
    }

    pub fn generation(&self) -> Generation {
        self.instruction.generation()
    }

    /// Marks the result as one whose last bits may not be those of hardware.
    pub fn approximates(&self) {
        self.approximate.set(true);
    }

    pub fn is_approximate(&self) -> bool {
        self.approximate.get()
    }

    /// Marks the instruction as unsupported, for an operand or a modifier with no meaning. The result is a stand-in.
    pub fn refuse(&self, ty: Type) -> Term<'b> {
        self.refused.set(true);
        self.b.constant(ty, 0)
    }

    pub fn is_refused(&self) -> bool {
        self.refused.get()
    }

    pub fn mode(&self) -> Mode {
        self.mode.get()
    }

    pub fn set_mode(&self, mode: Mode) {
        self.mode.set(mode);
        self.b.write(Reg::Mode, self.b.word(mode.0));
    }

    pub fn has(&self, field: Field) -> bool {
        self.instruction.operand(field).is_some()
    }

    /// How many registers an operand of this opcode takes.
    pub fn width(&self, field: Field) -> u16 {
        match (self.instruction.operand(field), self.instruction.opcode.shape(field)) {
            (Some(Operand::Vector { count, .. } | Operand::Accumulator { count, .. }), _) => count.into(),
            (_, Some(Shape::Vector(count) | Shape::Accumulator(count))) => count.into(),
            _ => 1,
        }
    }

    pub fn is_constant(&self, field: Field) -> bool {
        matches!(self.instruction.operand(field), Some(Operand::Integer(_) | Operand::Float(_)))
    }

    /// For an instruction that pays no heed to the exec mask.
    pub fn enable_all_lanes(&self) {
        self.enabled.set(Some(self.b.all_lanes()));
    }

    pub fn clamps(&self) -> bool {
        self.instruction.flag(Field::Clamp)
    }

    pub fn exec(&self) -> Term<'b> {
        self.b.read(Reg::Exec)
    }

    pub fn enabled_lanes(&self) -> Term<'b> {
        self.enabled.get().unwrap_or_else(|| self.exec())
    }

    /// The value of the first active lane. With none, the count wraps to lane 0.
    pub fn first_active(&self, value: Term<'b>) -> Term<'b> {
        value.read_lane(self.exec().unary(Op::TrailingZeros).resize(Type::I32))
    }

    pub fn m0(&self) -> Term<'b> {
        self.scalar_register(Operand::M0)
    }

    pub fn vcc(&self) -> Term<'b> {
        let low = self.scalar_register(Operand::VCC);
        if self.kernel.machine.wave64 { low.pack(self.scalar_register(Operand::VCC + 1)) } else { low }
    }

    /// An operand that holds a bit for each lane.
    pub fn mask(&self, field: Field) -> Term<'b> {
        self.scalar(field, if self.kernel.machine.wave64 { U64 } else { U32 })
    }

    /// An operand that must be the same for all lanes.
    pub fn scalar(&self, field: Field, number: Number) -> Term<'b> {
        match self.instruction.operand(field) {
            Some(Operand::Vector { .. } | Operand::Accumulator { .. }) => self.refuse(number.ty()),
            _ => self.operand(field, number),
        }
    }

    pub fn scalar_register(&self, number: u16) -> Term<'b> {
        match (number.checked_sub(Operand::EXEC), self.kernel.machine.wave64) {
            (Some(0), false) => self.exec(),
            (Some(0), true) => self.exec().low(),
            (Some(_), true) => self.exec().high(),
            _ => self.b.read(Reg::Scalar(number)),
        }
    }

    pub fn set_scalar_register(&self, number: u16, value: Term<'b>) {
        match (number.checked_sub(Operand::EXEC), self.kernel.machine.wave64) {
            (Some(0), false) => self.b.write(Reg::Exec, value),
            (Some(0), true) => self.b.write(Reg::Exec, value.pack(self.exec().high())),
            (Some(_), true) => self.b.write(Reg::Exec, self.exec().low().pack(value)),
            _ => self.b.write(Reg::Scalar(number), value),
        }
    }

    /// The register that holds word `at` of an operand, if the kernel has it.
    pub fn register(&self, field: Field, at: u16) -> Option<Reg> {
        let accumulators = self.kernel.accumulators();
        let (number, limit) = match self.instruction.operand(field)? {
            Operand::Scalar { first, count } => return (at < count.into()).then_some(Reg::Scalar(first + at)),
            Operand::Vector { first, .. } => (first + at, accumulators.start),
            Operand::Accumulator { first, .. } => (accumulators.start + first + at, accumulators.end),
            _ => return None,
        };
        (number < limit).then_some(Reg::Vector(number))
    }

    /// One that the kernel lacks reads as 0.
    pub fn vector_register(&self, number: u16) -> Term<'b> {
        if number < self.kernel.accumulators().start { self.b.read(Reg::Vector(number)) } else { self.b.word(0) }
    }

    /// What gfx9's indexing mode adds to a vector register's number.
    fn index(&self, field: Field) -> Option<Term<'b>> {
        let is_arithmetic = self.instruction.opcode.format.is_vector_alu();
        let operand = SOURCES.iter().position(|&source| source == field).unwrap_or(3);
        (is_arithmetic && self.mode().indexes(operand as u32)).then(|| self.m0() & 255)
    }

    /// Word `at` of a register operand.
    pub fn word(&self, field: Field, at: u16) -> Term<'b> {
        match (self.register(field, at), self.index(field)) {
            (Some(Reg::Scalar(number)), _) => self.scalar_register(number),
            (Some(reg), None) => self.b.read(reg),
            (Some(reg), Some(index)) => self.b.push(Kind::ReadIndexed(reg), Type::I32, &[index]),
            (None, _) => self.refuse(Type::I32),
        }
    }

    /// An operand's bits, with no modifier. `number` gives its width, and the format of a constant.
    pub fn operand(&self, field: Field, number: Number) -> Term<'b> {
        let b = self.b;
        let ty = number.ty();
        let is_wide = number.bits == 64;
        let aperture = |high: u32, low: u32| {
            b.constant(ty, if is_wide { u64::from(high) << 32 | u64::from(low) } else { high.into() })
        };
        match self.instruction.operand(field) {
            None | Some(Operand::Null) => b.constant(ty, 0),
            Some(Operand::Integer(value)) => b.constant(ty, value as u64),
            Some(Operand::Float(value)) if number == F16 => b.word(f16::from_f64(value).to_bits().into()),
            Some(Operand::Float(value)) => b.constant(ty, 0).like(value),
            Some(Operand::Literal(bits)) if is_wide && number.is_float() => b.word(0).pack(b.word(bits)),
            Some(Operand::Literal(bits)) if is_wide => b.word(bits).widen(number.is_signed()),
            Some(Operand::Literal(bits)) => b.word(bits),
            Some(Operand::Special(special)) => match special {
                Special::SharedBase => aperture(Space::LDS_APERTURE, 0),
                Special::SharedLimit => aperture(Space::LDS_APERTURE, u32::MAX),
                Special::PrivateBase => aperture(Space::PRIVATE_APERTURE, 0),
                Special::PrivateLimit => aperture(Space::PRIVATE_APERTURE, u32::MAX),
                Special::Vccz => self.vcc().equals(0).to_word().resize(ty),
                Special::Execz => self.exec().equals(0).to_word().resize(ty),
                Special::Scc => b.read(Reg::Scc).to_word().resize(ty),
                Special::PopsExitingWaveId | Special::LdsDirect => self.refuse(ty),
            },
            Some(_) if is_wide => self.word(field, 0).pack(self.word(field, 1)),
            Some(_) => self.word(field, 0),
        }
    }

    /// A source's bits after DPP.
    pub fn moved_source(&self, source: usize, number: Number) -> Term<'b> {
        let bits = self.operand(SOURCES[source], number);
        if source != 0 || !matches!(self.instruction.extension, Some(Extension::Dpp | Extension::Dpp8)) {
            return bits;
        }
        let (moved, enabled) = dpp::dpp(self, bits);
        self.enabled.set(Some(enabled));
        moved
    }

    /// A source's bits after DPP, SDWA, `op_sel`, `abs` and `neg`. Those above `number.bits` may hold anything.
    pub fn source_bits(&self, source: usize, number: Number) -> Term<'b> {
        let instruction = self.instruction;
        let mut bits = self.moved_source(source, number);
        if instruction.extension == Some(Extension::Sdwa) && source < 2 {
            let (shift, width) = self.selected_part([Field::Src0Sel, Field::Src1Sel][source]);
            bits = (bits >> shift).keep_low(width, instruction.source_flag(Field::Sext, source));
        } else if number.bits <= 16 && instruction.source_flag(Field::OpSel, source) {
            bits = bits >> 16;
        }
        let absolute = instruction.source_flag(Field::Abs, source);
        let negate = instruction.source_flag(Field::Neg, source);
        // A selection and a move take the modifiers of a float, though their type is plain bits.
        if number.is_float() || self.name.starts_with("cndmask") || self.name.starts_with("mov") {
            modifiers::with_sign(bits, number, absolute, negate)
        } else {
            bits
        }
    }

    /// A source, ready for arithmetic in `number.ty()`.
    pub fn source(&self, source: usize, number: Number) -> Term<'b> {
        self.unpack(self.source_bits(source, number), number)
    }

    pub fn unpack(&self, bits: Term<'b>, number: Number) -> Term<'b> {
        if number.is_float() {
            modifiers::unpack(self.mode(), bits, number)
        } else {
            bits.keep_low(number.bits, number.is_signed())
        }
    }

    /// The first bit and the width of the part that SDWA selects.
    fn selected_part(&self, field: Field) -> (u64, u32) {
        match u64::from(self.instruction.field(field)) {
            byte @ 0..4 => (8 * byte, 8),
            word @ 4..6 => (16 * (word - 4), 16),
            _ => (0, 32),
        }
    }

    /// Writes a uniform value of one or two words.
    pub fn set_scalar(&self, field: Field, value: Term<'b>) {
        for (at, word) in words(value) {
            self.set_word(field, at, word);
        }
    }

    /// Writes word `at` of an operand; in a vector register, only in the enabled lanes.
    pub fn set_word(&self, field: Field, at: u16, value: Term<'b>) {
        match self.register(field, at) {
            Some(Reg::Scalar(_)) if value.varies() => _ = self.refuse(Type::I32),
            Some(Reg::Scalar(number)) => self.set_scalar_register(number, value),
            Some(reg) => {
                let merged = self.enabled_lanes().lane_bit().select(value, self.word(field, at));
                match self.index(field) {
                    Some(index) => self.b.effect(Kind::WriteIndexed(reg), &[index, merged]),
                    None => self.b.write(reg, merged),
                }
            }
            None if self.instruction.operand(field) == Some(Operand::Null) => {}
            None => _ = self.refuse(Type::I32),
        }
    }

    /// Writes a condition for the enabled lanes, and zeros for the others.
    pub fn set_mask(&self, field: Field, condition: Term<'b>) {
        self.set_scalar(field, condition.ballot(self.enabled_lanes()));
    }

    /// Writes the result of a vector instruction, with `omod`, `clamp` for floats, SDWA and `op_sel`.
    pub fn set(&self, number: Number, value: Term<'b>) {
        self.set_bits(number.bits, if number.is_float() { modifiers::finish(self, value, number) } else { value });
    }

    /// The first word of an operand, with `width` bits from bit `shift` on replaced.
    pub fn inserted(&self, field: Field, bits: Term<'b>, shift: u64, width: u32) -> Term<'b> {
        self.word(field, 0) & !(u64::from(u32::MAX >> (32 - width)) << shift) | bits.keep_low(width, false) << shift
    }

    pub fn set_words(&self, field: Field, words: impl IntoIterator<Item = Term<'b>>) {
        // All are read before the first is written.
        let words: Vec<_> = words.into_iter().collect();
        (0..).zip(words).for_each(|(at, word)| self.set_word(field, at, word));
    }

    pub fn set_bits(&self, width: u32, bits: Term<'b>) {
        let bits = bits.keep_low(width, false);
        let inserted = |shift, width| self.inserted(Field::Dst, bits, shift, width);
        let placed = match width {
            64 => bits,
            _ if self.instruction.extension == Some(Extension::Sdwa) => {
                let (shift, width) = self.selected_part(Field::DstSel);
                match self.instruction.field(Field::DstUnused) {
                    unused @ (0 | 1) => bits.keep_low(width, unused == 1) << shift,
                    _ => inserted(shift, width),
                }
            }
            16 if self.instruction.source_flag(Field::OpSel, 3) => inserted(16, 16),
            16 if self.keeps_high_half() => inserted(0, 16),
            _ => bits,
        };
        words(placed).for_each(|(at, word)| self.set_word(Field::Dst, at, word));
    }

    /// Whether a 16-bit result leaves the rest of its register alone. gfx9 does so only where it has `op_sel`.
    fn keeps_high_half(&self) -> bool {
        let has_op_sel =
            ["ma", "fma", "div_fixup", "min3", "med3", "add_i16", "sub_i16", "bitop3", "ashr_pk", "cvt_pk", "cvt_s"]
                .iter()
                .any(|start| self.name.starts_with(start));
        match self.generation() {
            _ if matches!(self.instruction.opcode.shape(Field::Dst), Some(Shape::Scalar(_))) => false,
            Generation::Gfx7 | Generation::Gfx8 => false,
            Generation::Gfx9 => has_op_sel && !self.name.starts_with("max_") && !self.name.contains("legacy"),
            _ => true,
        }
    }
}

/// The one or two words of a value, each with its position.
pub(crate) fn words(value: Term<'_>) -> impl Iterator<Item = (u16, Term<'_>)> {
    let is_wide = value.ty() == Type::I64;
    (0..).zip(std::iter::once(value.resize(Type::I32)).chain(is_wide.then(|| value.high())))
}
