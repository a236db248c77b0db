//! Moves data between registers and an address: what all loads, stores and atomics share.

use crate::name::{Class, Number, U32, U64};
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
    pub const WORD: Self = Self { action: Action::Load, bytes: 4, signed: false, half: None };

    /// Reads a name like `load_dwordx2`, `store_d16_hi_b8`, `read2st64_b64` or `atomic_umax_x2`.
    pub fn parse(name: &str) -> Option<Self> {
        let (verb, rest) = name.split_once('_')?;
        let action = match verb.trim_end_matches("st64").trim_end_matches('2') {
            "load" | "read" => Action::Load,
            "store" | "write" if !name.contains("src2") => Action::Store,
            _ => return Self::atomic(name.trim_start_matches("atomic_")),
        };
        let unit = |word: &str| match word {
            "byte" | "ubyte" | "sbyte" => Some((1, word == "sbyte")),
            "short" | "ushort" | "sshort" => Some((2, word == "sshort")),
            "dword" | "block" => Some((4, false)),
            _ => match word.strip_prefix("dwordx") {
                Some(count) => Some((4 * count.parse::<u8>().ok()?, false)),
                None => Number::parse(word).map(|number| ((number.bits / 8) as u8, number.is_signed())),
            },
        };
        let (bytes, signed) = rest.split('_').find_map(unit)?;
        Some(Self { action, bytes, signed, half: rest.contains("d16").then(|| rest.contains("_hi")) })
    }

    fn atomic(name: &str) -> Option<Self> {
        let (first, rest) = name.split_once('_').unwrap_or((name, ""));
        let number = rest.split('_').find_map(Number::parse).unwrap_or(if rest == "x2" { U64 } else { U32 });
        let (class, operation) = match first.split_at_checked(1)? {
            ("s", operation @ ("min" | "max")) => (Class::Signed, operation),
            ("u", operation @ ("min" | "max")) => (Class::Unsigned, operation),
            ("f", operation) => (Class::Float, operation),
            _ => (number.class, first.trim_end_matches("st64").trim_end_matches('2')),
        };
        let by_class = |float, signed, unsigned| match class {
            Class::Float => float,
            Class::Signed => signed,
            Class::Unsigned => unsigned,
        };
        let atomic = match operation {
            "add" => Atomic::Combine(by_class(Op::FAdd, Op::Add, Op::Add)),
            "min" => Atomic::Combine(by_class(Op::FMin, Op::MinS, Op::MinU)),
            "max" => Atomic::Combine(by_class(Op::FMax, Op::MaxS, Op::MaxU)),
            "pk" if rest.ends_with("bf16") => Atomic::AddBrainFloats,
            "pk" => Atomic::AddHalves,
            "sub" if rest.starts_with("clamp") => Atomic::SaturatingSub,
            "sub" => Atomic::Combine(Op::Sub),
            "and" => Atomic::Combine(Op::And),
            "or" => Atomic::Combine(Op::Or),
            "xor" => Atomic::Combine(Op::Xor),
            "swap" | "wrxchg" | "storexchg" | "write" => Atomic::Exchange,
            "cmpswap" | "cmpst" | "cmpstore" if class == Class::Float => Atomic::FloatCompareExchange,
            "cmpswap" | "cmpst" | "cmpstore" => Atomic::CompareExchange,
            "rsub" => Atomic::ReverseSub,
            "csub" => Atomic::SaturatingSub,
            "wrap" | "cond" => Atomic::Wrap,
            "inc" => Atomic::Increment,
            "dec" => Atomic::Decrement,
            "mskor" => Atomic::ClearAndSet,
            _ => return None,
        };
        Some(Self { action: Action::Atomic(atomic), bytes: (number.bits.max(32) / 8) as u8, ..Self::WORD })
    }

    /// How many registers the result fills, or each operand takes.
    pub fn words(self) -> u16 {
        self.bytes.div_ceil(4).into()
    }

    /// The words that go to memory, from the registers of `field`.
    pub fn data<'b>(self, cx: &Context<'_, 'b>, field: Field) -> Vec<Term<'b>> {
        let operands = match self.action {
            Action::Load | Action::Image(_) => 0,
            Action::Store => 1,
            Action::Atomic(atomic) => atomic.operands() as u16,
        };
        // A conditional subtraction adds nothing when it fails.
        let word = |at| if at > 0 && cx.name.contains("cond_sub") { cx.b.word(0) } else { cx.word(field, at) };
        (0..operands * self.words()).map(|at| word(at) >> if self.half == Some(true) { 16 } else { 0 }).collect()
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
        let is_atomic = matches!(self.action, Action::Atomic(_));
        let reads_others = self.action != Action::Store && matches!(at.space, Space::Global | Space::Flat);
        access.coherent = reads_others && (cx.instruction.is_coherent() || is_atomic && self.returns(cx));
        if matches!(self.action, Action::Atomic(Atomic::Combine(Op::FAdd) | Atomic::AddHalves | Atomic::AddBrainFloats))
        {
            cx.approximates();
        }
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

    /// Puts it into LDS instead, where each lane has a word or four.
    pub fn deliver_to_lds<'b>(self, cx: &Context<'_, 'b>, read: &[Term<'b>]) {
        let bytes = self.bytes.max(4);
        let address = (cx.m0() & 0x3_ffff)
            + cx.instruction.offset() as u64
            + cx.b.lane_id() * u64::from(bytes.next_power_of_two());
        let words: Vec<_> =
            read.iter().map(|word| word.keep_low(8 * u32::from(self.bytes.min(4)), self.signed)).collect();
        Self { action: Action::Store, bytes, ..Self::WORD }.run(
            cx,
            Location { space: Space::Lds, address, mask: cx.exec() },
            &words,
        );
    }

    /// Whether the instruction has a result. An atomic has one only if it asks.
    pub fn returns(self, cx: &Context<'_, '_>) -> bool {
        self.action == Action::Load || cx.instruction.returns_old_value()
    }
}
