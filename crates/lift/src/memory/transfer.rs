//! Moves data between registers and an address: what all loads, stores and atomics share.

use crate::name::Number;
use crate::operands::{Context, words};
use rukh_ir::{Access, Action, Atomic, Kind, Op, Space, Term, Type};
use rukh_isa::Field;

/// What an instruction does to the memory at its address.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub action: Action,
    pub bytes: u8,
    pub signed: bool,
    /// For data in one half of its register, whether that is the high one.
    pub half: Option<bool>,
}

/// Where the lanes of a mask go.
#[derive(Clone, Copy)]
pub(super) struct Location<'b> {
    pub space: Space,
    pub address: Term<'b>,
    pub mask: Term<'b>,
}

impl Transfer {
    /// Reads a name like `load_dwordx2`, `store_byte_d16_hi` or `atomic_umax_x2`.
    pub fn parse(name: &str) -> Option<Self> {
        let (verb, rest) = name.split_once('_')?;
        if verb == "atomic" {
            return Self::parse_atomic(rest);
        }
        let (unit, half) = Self::split_half(rest)?;
        let bytes = match unit {
            "byte" | "ubyte" | "sbyte" => 1,
            "short" | "ushort" | "sshort" => 2,
            "dword" => 4,
            _ => 4 * unit.strip_prefix("dwordx")?.parse::<u8>().ok()?,
        };
        let action = [("load", Action::Load), ("store", Action::Store)].into_iter().find(|&(name, _)| name == verb)?.1;
        Some(Self { action, bytes, signed: matches!(unit, "sbyte" | "sshort"), half })
    }

    pub fn split_half(name: &str) -> Option<(&str, Option<bool>)> {
        match name.split_once('_') {
            None => Some((name, None)),
            Some((unit, suffix @ ("d16" | "d16_hi"))) => Some((unit, Some(suffix == "d16_hi"))),
            Some(_) => None,
        }
    }

    fn parse_atomic(name: &str) -> Option<Self> {
        let (operation, suffix) = name.split_once('_').unwrap_or((name, ""));
        let (class, operation) = match operation.split_at_checked(1)? {
            (class @ ("s" | "u" | "f"), operation @ ("min" | "max")) => {
                (if class == "s" { "i" } else { class }, operation)
            }
            _ => (if suffix.starts_with('f') { "f" } else { "u" }, operation),
        };
        let bits = if matches!(suffix, "x2" | "f64") { 64 } else { 32 };
        matches!(suffix, "" | "x2" | "f32" | "f64").then_some(())?;
        Self::atomic(operation, Number::parse(&format!("{class}{bits}"))?)
    }

    pub fn atomic(operation: &str, number: Number) -> Option<Self> {
        let by_class = |float, signed, unsigned| {
            Atomic::Combine(if number.is_float() {
                float
            } else if number.is_signed() {
                signed
            } else {
                unsigned
            })
        };
        let atomic = match operation {
            "add" => by_class(Op::FAdd, Op::Add, Op::Add),
            "min" => by_class(Op::FMin, Op::MinS, Op::MinU),
            "max" => by_class(Op::FMax, Op::MaxS, Op::MaxU),
            _ if number.is_float() => return None,
            "sub" => Atomic::Combine(Op::Sub),
            "and" => Atomic::Combine(Op::And),
            "or" => Atomic::Combine(Op::Or),
            "xor" => Atomic::Combine(Op::Xor),
            "swap" | "wrxchg" => Atomic::Exchange,
            "cmpswap" | "cmpst" => Atomic::CompareExchange,
            "rsub" => Atomic::ReverseSub,
            "csub" => Atomic::SaturatingSub,
            "inc" => Atomic::Increment,
            "dec" => Atomic::Decrement,
            "mskor" => Atomic::ClearAndSet,
            _ => return None,
        };
        Some(Self { action: Action::Atomic(atomic), bytes: (number.bits / 8) as u8, signed: false, half: None })
    }

    /// How many registers the result fills, or each operand takes.
    pub fn words(self) -> u16 {
        self.bytes.div_ceil(4).into()
    }

    /// The words that go to memory, from the registers of `field`.
    pub fn data<'b>(self, cx: &Context<'_, 'b>, field: Field) -> Vec<Term<'b>> {
        let operands = match self.action {
            Action::Load => 0,
            Action::Store => 1,
            Action::Atomic(atomic) => atomic.operands() as u16,
        };
        (0..operands * self.words())
            .map(|at| cx.word(field, at) >> if self.half == Some(true) { 16 } else { 0 })
            .collect()
    }

    /// Emits the access, and gives the words that it read.
    pub fn run<'b>(self, cx: &Context<'_, 'b>, at: Location<'b>, data: &[Term<'b>]) -> Vec<Term<'b>> {
        if at.space == Space::Private && self.bytes > 4 && !matches!(self.action, Action::Atomic(_)) {
            // The words of one lane are not adjacent there.
            return self.word_by_word(data, |word, offset, data| {
                word.run(cx, Location { address: at.address + offset, ..at }, data)
            });
        }
        // A pair of words moves as one, since a program may rely on not seeing half of it.
        let size = if self.bytes.is_multiple_of(8) { 8 } else { self.bytes.min(4) };
        let mut access = Access::new(at.space, self.action, size, self.bytes / size, cx.pc);
        let reads_others = self.action != Action::Store && matches!(at.space, Space::Global | Space::Flat);
        access.coherent = reads_others && cx.instruction.flag(Field::Glc);
        if access.coherent {
            cx.b.effect(Kind::Poll, &[]);
        }
        let mut args =
            vec![if cx.is_refused() { at.mask.like(0) } else { at.mask }, cx.b.constant(Type::I64, 0), at.address];
        args.extend(
            data.chunks(usize::from(size).div_ceil(4)).filter_map(|element| element.iter().copied().reduce(Term::pack)),
        );
        cx.b.access(access, &args).into_iter().flat_map(words).map(|(_, word)| word).collect()
    }

    /// Splits a load or store of several words. `run` gets each with its offset.
    pub fn word_by_word<'b>(
        self,
        data: &[Term<'b>],
        run: impl Fn(Self, u64, &[Term<'b>]) -> Vec<Term<'b>>,
    ) -> Vec<Term<'b>> {
        if matches!(self.action, Action::Atomic(_)) {
            return run(self, 0, data);
        }
        let word = Self { bytes: self.bytes.min(4), ..self };
        (0..usize::from(self.words()))
            .flat_map(|at| run(word, 4 * at as u64, data.get(at..=at).unwrap_or_default()))
            .collect()
    }

    /// Puts what was read into the registers of `field`.
    pub fn deliver<'b>(self, cx: &Context<'_, 'b>, field: Field, read: &[Term<'b>]) {
        for (at, &word) in (0..).zip(read) {
            let word = word.keep_low(8 * u32::from(self.bytes.min(4)), self.signed);
            let word = match self.half {
                None => word,
                Some(false) => cx.word(field, at) & 0xffff_0000 | word & 0xffff,
                Some(true) => cx.word(field, at) & 0xffff | word << 16,
            };
            cx.set_word(field, at, word);
        }
    }

    /// Whether the instruction has a result. An atomic has one only if it asks.
    pub fn returns(self, cx: &Context<'_, '_>) -> bool {
        self.action == Action::Load || cx.instruction.flag(Field::Glc)
    }
}
