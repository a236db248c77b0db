//! MFMA and WMMA, dense and sparse. Each is brought into the one layout of a [`Product`].

use super::element::{BRAIN, Element, HALF};
use super::narrow;
use crate::name::{F32, F64, U32};
use crate::operands::modifiers;
use crate::operands::{Context, SOURCES};
use rukh_ir::{Arithmetic, Op, Product, Term, Type};
use rukh_isa::{Field, Generation, Operand};

struct Matrices<'c, 'i, 'b> {
    cx: &'c Context<'i, 'b>,
    product: Product,
    /// How many elements of `A`, and of `B`, each lane brings.
    depth: usize,
    result: Element,
    sources: [Element; 2],
    is_sparse: bool,
    is_mfma: bool,
    /// `cbsz` and `blgp` name the types of the sources.
    has_any_types: bool,
}

pub(super) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    let matrices = Matrices::parse(cx)?;
    cx.instruction.extension.is_none().then_some(())?;
    cx.enable_all_lanes();
    if matrices.result.is_float() {
        cx.approximates();
    }
    let addends = matrices.addends();
    // The sum of the products alone cannot overflow.
    let saturates = !matrices.is_mfma && cx.clamps() && !matrices.result.is_float();
    let start = addends.iter().map(|&addend| if saturates { addend.like(0) } else { addend }).collect();
    let mut sums = cx.b.product(matrices.product, &[matrices.factors(0), matrices.factors(1), start].concat());
    if saturates {
        sums.iter_mut().zip(addends).for_each(|(sum, addend)| *sum = sum.binary(Op::AddSaturating, addend));
    }
    matrices.write(&sums);
    Some(())
}

impl<'c, 'i, 'b> Matrices<'c, 'i, 'b> {
    /// Reads a name like `mfma_f32_32x32x4bf16_1k`, `mfma_f32_4x4x4_16b_f16` or `wmma_f32_16x16x16_fp8_bf8`.
    fn parse(cx: &'c Context<'i, 'b>) -> Option<Self> {
        let [family, result, rest] = cx.name.splitn(3, '_').collect::<Vec<_>>()[..] else { return None };
        let [size, _, rest] = rest.splitn(3, 'x').collect::<Vec<_>>()[..] else { return None };
        let (depth, types) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let mut types: Vec<_> = types.split('_').filter(|part| part.starts_with(char::is_alphabetic)).collect();
        let has_any_types = types == ["f8f6f4"];
        if has_any_types {
            let [first, _, second] = cx.instruction.matrix_controls();
            let name = |code: u32| ["fp8", "bf8", "fp6", "bf6", "fp4"].get(code as usize).copied();
            types = vec![name(first)?, name(second)?];
        }
        let sources = [Element::parse(cx, types.first()?, 0)?, Element::parse(cx, types.last()?, 1)?];
        let result = Element::parse(cx, result, 2)?;
        let size = size.parse::<u32>().ok()?;
        let lanes = cx.b.header().lanes;
        let is_mfma = family.contains("mfma");
        let blocks =
            if is_mfma { u32::from(cx.width(Field::Dst)) * 32 / result.bits() * lanes / (size * size) } else { 1 };
        let (arithmetic, height) = match (result, cx.generation()) {
            (Element::Plain(F64), _) => (Arithmetic::Double, 1),
            (_, generation) => (
                if result.is_float() { Arithmetic::Single } else { Arithmetic::Integer },
                if generation == Generation::Gfx11 { 1 } else { 256 / lanes },
            ),
        };
        let depth = depth.parse::<u32>().ok()? * size * blocks / lanes;
        let words = if arithmetic == Arithmetic::Integer { depth / 2 } else { depth };
        let product =
            Product { arithmetic, size: size as u8, blocks: blocks as u8, depth: words as u8, height: height as u8 };
        let is_sparse = family.starts_with('s');
        Some(Self { cx, product, depth: depth as usize, result, sources, is_sparse, is_mfma, has_any_types })
    }

    fn moved(&self, value: Term<'b>, from: impl Fn(u32) -> u32) -> Term<'b> {
        let is_in_place = (0..self.cx.b.header().lanes).all(|lane| from(lane) == lane);
        if is_in_place { value } else { value.shuffle(self.cx.b.table(Type::I32, |lane| from(lane).into())) }
    }

    /// For each lane, the one of `values` that `which` names.
    fn chosen(&self, values: impl Iterator<Item = Term<'b>>, which: impl Fn(u32) -> u32) -> Term<'b> {
        let pick =
            |others, (value, at)| self.cx.b.table(Type::Bool, |lane| (which(lane) == at).into()).select(value, others);
        values.zip(0..).fold(self.cx.b.word(0), pick)
    }

    /// The lane from which `lane` takes its part of a source.
    fn origin(&self, source: usize, lane: u32) -> u32 {
        let [cbsz, abid, blgp] = self.cx.instruction.matrix_controls();
        match source {
            // A wide wave of gfx12 has the middle two quarters of the result's rows in each other's place.
            0 if self.cx.generation() == Generation::Gfx12 && self.product.height == 4 => {
                lane & !12 | lane >> 1 & 4 | lane << 1 & 8
            }
            _ if !self.is_mfma || self.is_sparse || self.has_any_types || self.result.bits() == 64 => lane,
            // Of each `2^cbsz` adjacent blocks, number `abid` serves all.
            0 => {
                let chosen = ((1 << cbsz) - 1) * u32::from(self.product.size);
                (lane & !chosen | (abid * u32::from(self.product.size)) & chosen) % 64
            }
            _ if blgp >= 4 => lane % 16 + 16 * (blgp - 4),
            _ => [lane, lane % 32, lane % 32 + 32, (lane + 16) % 64][blgp as usize],
        }
    }

    /// The registers of `A` or `B`, with each lane's elements in a run.
    fn words(&self, source: usize) -> Vec<Term<'b>> {
        let cx = self.cx;
        let size = u32::from(self.product.size);
        let words = (0..cx.width(SOURCES[source]))
            .map(|at| self.moved(cx.word(SOURCES[source], at), |lane| self.origin(source, lane)));
        let words: Vec<_> = words.collect();
        if !self.is_mfma || words.len() != 8 {
            return words;
        }
        // The first four registers hold the first half of the depth.
        let of_run = |at: usize| {
            let from = |lane: u32| (2 * (lane / size) + at as u32 / 4) * size % 64 + lane % size;
            self.chosen([at % 4, at % 4 + 4].into_iter().map(|at| self.moved(words[at], from)), |lane| lane / 32)
        };
        (0..8).map(of_run).collect()
    }

    /// Where a source's registers hold more than a lane works on, the word of the lane's own share.
    fn own_share(&self, shares: usize, word: impl Fn(usize) -> Term<'b>) -> Term<'b> {
        match self.cx.generation() {
            _ if shares == 1 => word(0),
            // Each group of lanes holds the whole matrix.
            Generation::Gfx11 => self.chosen((0..shares).map(word), |lane| lane / 16),
            // Only the first 32 lanes hold any.
            _ => self.chosen((0..shares).map(|share| self.moved(word(share), |lane| lane % 32)), |lane| lane / 32),
        }
    }

    fn factors(&self, source: usize) -> Vec<Term<'b>> {
        let cx = self.cx;
        let element = self.sources[source];
        let words = self.words(source);
        let is_compressed = self.is_sparse && source == 0;
        let count = self.depth / if is_compressed { 2 } else { 1 };
        let own_bits = count * element.bits() as usize;
        let shares = words.len() * 32 / own_bits;
        let own_word = |at: usize| {
            let first_bit = |share: usize| share * own_bits + 32 * at;
            self.own_share(shares, |share| words[first_bit(share) / 32] >> (first_bit(share) % 32) as u64)
        };
        let own: Vec<_> = (0..own_bits.div_ceil(32)).map(own_word).collect();
        if element.is_short_integer() && !is_compressed && own_bits >= 32 {
            return own.into_iter().flat_map(|word| element.as_halves(word)).collect();
        }
        let value = |at: usize| self.modified(source, at, element.value(element.pick(&own, at)));
        let mut values: Vec<_> = (0..count).map(value).collect();
        if is_compressed {
            values = self.expanded(&values, shares);
        }
        if element.is_short_integer() {
            // In the order that whole words give.
            let of_words = values.chunks(32 / element.bits() as usize).map(|word| word.split_at(word.len() / 2));
            let pairs = of_words.flat_map(|(lows, highs)| lows.iter().zip(highs));
            return pairs.map(|(&low, &high)| low & 0xffff | high << 16).collect();
        }
        if let Some(scales) = cx.partner() {
            let [low, high] =
                [Field::OpSel, Field::OpSelHi].map(|field| u64::from(scales.instruction.source_flag(field, source)));
            let is_float = matches!(scales.instruction.operand(SOURCES[source]), Some(Operand::Float(_)));
            let scale = scales.operand(SOURCES[source], U32) >> if is_float { 23 } else { 8 * low + 16 * high } & 255;
            let factor = narrow::scaled(scale.like(1.0), scale, false);
            values.iter_mut().for_each(|value| *value = value.fmul(factor));
        }
        values
    }

    fn modified(&self, source: usize, at: usize, value: Term<'b>) -> Term<'b> {
        let negated_by = |field| if self.cx.instruction.source_flag(field, source) { value.fneg() } else { value };
        match self.sources[source] {
            Element::Plain(F64) => negated_by(Field::Neg),
            Element::Plain(F32) => modifiers::unpack(self.cx.mode(), value, F32),
            Element::Small(HALF | BRAIN) if !self.is_mfma => negated_by([Field::Neg, Field::NegHi][at % 2]),
            _ => value,
        }
    }

    /// Each two values of a sparse `A` stand for four. Two bits for each say where it goes.
    fn expanded(&self, values: &[Term<'b>], shares: usize) -> Vec<Term<'b>> {
        let cx = self.cx;
        let bits = 2 * values.len() as u64;
        let [cbsz, key, _] = cx.instruction.matrix_controls();
        let key = if self.is_mfma && cbsz & 3 != 0 { 0 } else { u64::from(key & 3) };
        let mut indices =
            self.moved(cx.word(Field::Src2, 0), |lane| self.origin(0, lane)) >> (key * bits * shares as u64 % 32);
        if shares > 1 {
            indices =
                self.moved(indices, |lane| lane % 32) >> cx.b.table(Type::I32, |lane| u64::from(lane / 32) * bits);
        }
        let at_place = |place: usize| {
            let first = place / 4 * 2;
            let goes_here = |at: usize| (indices >> (2 * at as u64) & 3).equals(place as u64 % 4);
            goes_here(first).select(values[first], goes_here(first + 1).select(values[first + 1], 0))
        };
        (0..2 * values.len()).map(at_place).collect()
    }

    /// gfx11 keeps each result of 16 bits in a register of its own, in the half that this gives.
    fn lone_half(&self) -> Option<usize> {
        let is_lone = self.result.bits() == 16 && self.cx.generation() == Generation::Gfx11;
        is_lone.then(|| self.cx.instruction.source_flag(Field::OpSel, 2).into())
    }

    fn addends(&self) -> Vec<Term<'b>> {
        let cx = self.cx;
        let field = if self.is_sparse { Field::Dst } else { Field::Src2 };
        let words: Option<Vec<_>> =
            cx.register(field, 0).map(|_| (0..cx.width(field)).map(|at| cx.word(field, at)).collect());
        let has_signs = !self.is_sparse && if self.is_mfma { self.result.bits() == 64 } else { self.result.is_float() };
        let [absolute, negate] = [(Field::NegHi, !self.is_mfma), (Field::Neg, true)]
            .map(|(field, applies)| has_signs && applies && cx.instruction.source_flag(field, 2));
        let addend = |at: usize| {
            let at = self.lone_half().map_or(at, |half| 2 * at + half);
            let bits =
                words.as_ref().map_or_else(|| self.result.constant(cx, field), |words| self.result.pick(words, at));
            modifiers::with_sign(
                self.result.value(bits),
                if self.result.bits() == 64 { F64 } else { F32 },
                absolute,
                negate,
            )
        };
        (0..self.product.results(cx.b.header().lanes as usize)).map(addend).collect()
    }

    fn write(&self, sums: &[Term<'b>]) {
        let rounded = sums.iter().map(|&sum| match self.result {
            Element::Small(HALF) => sum.unary(Op::F32ToF16),
            Element::Small(format) => format.encode(sum, None, false),
            _ => sum,
        });
        let Some(half) = self.lone_half().map(|half| 16 * half as u64) else {
            return self.cx.set_words(Field::Dst, self.result.pack(&rounded.collect::<Vec<_>>()));
        };
        self.cx.set_words(
            Field::Dst,
            (0..).zip(rounded).map(|(at, bits)| self.cx.word(Field::Dst, at) & !(0xffff << half) | bits << half),
        );
    }
}
