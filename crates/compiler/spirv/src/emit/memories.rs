//! Loads, stores and atomics of one lane. Vulkan promises only aligned accesses, and has only words in local memory.

use super::{Emitter, ty_of};
use crate::recipes::Dish;
use crate::writer::{Array, Pointer, Ty, Val};
use rukh_ir::{Access, Action, Atomic, Op};
use spirv::{Capability, MemoryAccess, Op as Code, Scope};

pub(super) struct Request<'w, 'a> {
    pub access: &'a Access,
    pub data: Vec<Val<'w>>,
}

#[derive(Clone, Copy)]
pub(super) enum Memory<'w> {
    Global,
    /// With its length, if the shader has to keep to that.
    Lds(Array<'w>, Option<u64>),
    Private(Array<'w>),
}

/// An address whose constant is kept apart, so that a driver can put that into the instruction.
#[derive(Clone, Copy)]
pub(super) struct Place<'w> {
    pub memory: Memory<'w>,
    pub start: Val<'w>,
    pub offset: u64,
    /// Words can be moved there. In local memory, the start and the offset are then multiples of 4.
    pub is_aligned: bool,
}

impl<'w> Place<'w> {
    pub fn further(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    fn address(self) -> Val<'w> {
        self.start + self.offset
    }

    /// That of the word which holds its first byte.
    fn rounded(self) -> Self {
        if self.is_aligned { self } else { Self { start: self.address() & !3, offset: 0, is_aligned: true, ..self } }
    }

    /// Past the end of LDS, reads give 0 and writes are dropped. The others have been checked as a whole.
    fn is_inside(self) -> Val<'w> {
        match self.memory {
            Memory::Lds(_, Some(bytes)) => self.address().is_below(bytes),
            _ => self.start.writer.always(),
        }
    }

    /// In local memory, it must be aligned.
    fn pointer(self, ty: Ty) -> Pointer<'w> {
        match self.memory {
            Memory::Global => self.start.writer.pointer_to(ty, self.address()),
            // The parts of the address may wrap. The card's own bound wraps with them.
            Memory::Lds(array, None) => array.at((self.start >> 2) + (self.offset as i32 >> 2) as u64),
            Memory::Lds(array, Some(_)) | Memory::Private(array) => array.at(self.address() >> 2),
        }
    }
}

/// For SPIR-V's own atomics.
fn native(atomic: Atomic) -> Option<Code> {
    Some(match atomic {
        Atomic::Exchange => Code::AtomicExchange,
        Atomic::Combine(Op::Add) => Code::AtomicIAdd,
        Atomic::Combine(Op::Sub) => Code::AtomicISub,
        Atomic::Combine(Op::And) => Code::AtomicAnd,
        Atomic::Combine(Op::Or) => Code::AtomicOr,
        Atomic::Combine(Op::Xor) => Code::AtomicXor,
        Atomic::Combine(Op::MinS) => Code::AtomicSMin,
        Atomic::Combine(Op::MinU) => Code::AtomicUMin,
        Atomic::Combine(Op::MaxS) => Code::AtomicSMax,
        Atomic::Combine(Op::MaxU) => Code::AtomicUMax,
        _ => return None,
    })
}

/// The type in which an element of less than a word can be moved by itself, if there is one.
fn short_type(place: Place<'_>, access: &Access) -> Option<Ty> {
    match (place.memory, access.size) {
        (Memory::Global, 1) => Some(Ty::U8),
        (Memory::Global, 2) if place.is_aligned => Some(Ty::U16),
        _ => None,
    }
}

impl<'w> Emitter<'w> {
    /// Gives the elements that it reads.
    pub(super) fn perform(&self, place: Place<'w>, request: &Request<'w, '_>) -> Vec<Val<'w>> {
        match request.access.action {
            Action::Load => self.load(place, request.access),
            Action::Atomic(atomic) => {
                let zero = || vec![request.data[0].like(0)];
                self.writer.choose(place.is_inside(), || vec![self.update(place, atomic, request)], zero)
            }
            _ => {
                self.store(place, request);
                Vec::new()
            }
        }
    }

    /// SPIR-V's memory operands for an element of so many bytes.
    fn memory_operands(&self, memory: Memory<'w>, bytes: u8, is_coherent: bool) -> Vec<u32> {
        let shared = MemoryAccess::NON_PRIVATE_POINTER;
        let fresh = MemoryAccess::VOLATILE | MemoryAccess::MAKE_POINTER_VISIBLE;
        match memory {
            Memory::Global if is_coherent => {
                vec![(shared | fresh | MemoryAccess::ALIGNED).bits(), bytes.into(), self.scope(Scope::QueueFamily)]
            }
            Memory::Global => vec![(shared | MemoryAccess::ALIGNED).bits(), bytes.into()],
            Memory::Lds(..) => vec![shared.bits()],
            Memory::Private(_) => Vec::new(),
        }
    }

    fn load_words(&self, first: Place<'w>, count: u32, is_coherent: bool) -> Vec<Val<'w>> {
        let operands = &self.memory_operands(first.memory, 4, is_coherent);
        let mut words = Vec::new();
        while let left @ 1.. = count - words.len() as u32 {
            let place = first.further(4 * words.len() as u64);
            match place.memory {
                Memory::Global if left > 1 => {
                    let vector = place.pointer(Ty::Words(left.min(4))).load_with(operands);
                    words.extend((0..left.min(4)).map(|number| vector.element(number)));
                }
                Memory::Lds(_, Some(_)) => {
                    let is_inside = place.is_inside();
                    let safe = Place { start: is_inside.select(place.address(), 0), offset: 0, ..place };
                    words.push(is_inside.select(safe.pointer(Ty::U32).load_with(operands), 0));
                }
                _ => words.push(place.pointer(Ty::U32).load_with(operands)),
            }
        }
        words
    }

    fn load(&self, place: Place<'w>, access: &Access) -> Vec<Val<'w>> {
        let writer = self.writer;
        if let Some(ty) = short_type(place, access).filter(|_| access.count == 1) {
            let operands = self.memory_operands(place.memory, access.size, access.coherent);
            return vec![place.pointer(ty).load_with(&operands).resize(Ty::U32)];
        }
        let count = access.bytes().div_ceil(4);
        let first = place.rounded();
        let mut words = self.load_words(first, count as u32, access.coherent);
        if !place.is_aligned {
            let skipped = place.address().low() & 3;
            let fits = skipped.is_below(4 * count + 1 - access.bytes());
            let further = || self.load_words(first.further(4 * count), 1, access.coherent);
            let last =
                if access.bytes() == 1 { vec![words[0]] } else { writer.choose(fits, || vec![words[0]], further) };
            let pairs = words.iter().zip(words[1..].iter().chain(&last));
            words = pairs.map(|(&low, &high)| (low.pack(high) >> (skipped << 3).resize(Ty::U64)).low()).collect();
        }
        let size = usize::from(access.size);
        let element = |number: usize| match size {
            8 => words[2 * number].pack(words[2 * number + 1]),
            4 => words[number],
            _ => words[number * size / 4] >> (number * size % 4 * 8) as u64 & ((1 << (8 * size)) - 1),
        };
        (0..access.count.into()).map(element).collect()
    }

    fn store(&self, place: Place<'w>, request: &Request<'w, '_>) {
        let size = u64::from(request.access.size);
        if let Some(ty) = short_type(place, request.access) {
            let operands = self.memory_operands(place.memory, request.access.size, false);
            for (element, number) in request.data.iter().zip(0..) {
                place.further(number * size).pointer(ty).store_with(element.resize(ty), &operands);
            }
            return;
        }
        let by_bytes = || {
            let bytes =
                request.data.iter().flat_map(|&element| (0..size).map(move |byte| (element >> (8 * byte)).low()));
            bytes.zip(0..).for_each(|(byte, offset)| self.store_byte(place.further(offset), byte & 0xff));
        };
        if size < 4 {
            return by_bytes();
        }
        let is_aligned = if place.is_aligned { self.writer.always() } else { (place.address().low() & 3).equals(0) };
        let halves = |&element: &Val<'w>| if size == 8 { vec![element.low(), element.high()] } else { vec![element] };
        let by_words = || self.store_words(place.rounded(), &Vec::from_iter(request.data.iter().flat_map(halves)));
        self.writer.either(is_aligned, by_words, by_bytes);
    }

    fn store_words(&self, first: Place<'w>, words: &[Val<'w>]) {
        let together = if matches!(first.memory, Memory::Global) { 4 } else { 1 };
        let operands = &self.memory_operands(first.memory, 4, false);
        for (piece, offset) in words.chunks(together).zip((0..).step_by(4 * together)) {
            let ids: Vec<_> = piece.iter().map(|word| word.id).collect();
            let value = match piece {
                [word] => *word,
                _ => self.writer.op(Code::CompositeConstruct, Ty::Words(ids.len() as u32), &ids),
            };
            let place = first.further(offset);
            self.writer.when(place.is_inside(), || place.pointer(value.ty).store_with(value, operands));
        }
    }

    fn store_byte(&self, place: Place<'w>, byte: Val<'w>) {
        let memory = place.memory;
        if let Memory::Global = memory {
            return place.pointer(Ty::U8).store_with(byte.resize(Ty::U8), &self.memory_operands(memory, 1, false));
        }
        let shift = (place.address() & 3) << 3;
        let others = !(byte.like(0xff) << shift);
        let own = byte << shift;
        self.writer.when(place.is_inside(), || {
            let word = Place { is_aligned: false, ..place }.rounded().pointer(Ty::U32);
            if let Memory::Private(_) = memory {
                return word.store(word.load() & others | own);
            }
            // Other lanes may be storing the word's other bytes.
            self.atomic(Code::AtomicAnd, memory, word, &[others]);
            self.atomic(Code::AtomicOr, memory, word, &[own]);
        });
    }

    /// A relaxed one.
    fn atomic(&self, code: Code, memory: Memory<'w>, place: Pointer<'w>, operands: &[Val<'w>]) -> Val<'w> {
        if place.ty == Ty::U64 {
            self.writer.require(Capability::Int64Atomics);
        }
        let scope = self.scope(if matches!(memory, Memory::Global) { Scope::QueueFamily } else { Scope::Workgroup });
        // Mesa 22's software driver aborts on a swap's operand that comes straight from a float operation.
        let disguised = |&operand: &Val<'w>| match code {
            Code::AtomicExchange | Code::AtomicCompareExchange => (operand ^ self.hidden_zero(place.ty)).id,
            _ => operand.id,
        };
        // A swap has a second order, for when it fails.
        let orders = operands.iter().map(|_| self.writer.word(0).id);
        let ids = [place.id, scope].into_iter().chain(orders).chain(operands.iter().map(disguised));
        self.writer.op(code, place.ty, &Vec::from_iter(ids))
    }

    /// Gives the old value.
    fn update(&self, place: Place<'w>, atomic: Atomic, request: &Request<'w, '_>) -> Val<'w> {
        let ty = request.access.element_type();
        let memory = place.memory;
        let [data, second] = [0, atomic.operands() - 1].map(|number| request.data[number]);
        let changed =
            |old| self.cook(Dish::Update(atomic), ty, &[old, data, second]).expect("each atomic has a recipe");
        if let Memory::Private(_) = memory {
            let old = self.load(place, request.access)[0];
            self.store(place, &Request { data: vec![changed(old)], ..*request });
            return old;
        }
        let cell = place.rounded().pointer(ty_of(ty));
        let swap =
            |new: Val<'w>, expected: Val<'w>| self.atomic(Code::AtomicCompareExchange, memory, cell, &[new, expected]);
        if let Some(code) = native(atomic) {
            return self.atomic(code, memory, cell, &[data]);
        }
        if atomic == Atomic::CompareExchange {
            return swap(data, second);
        }
        let guess = self.writer.variable(cell.ty);
        guess.store(data.like(0));
        self.repeat(|| {
            let expected = guess.load();
            let found = swap(changed(expected), expected);
            guess.store(found);
            found.differs(expected)
        });
        guess.load()
    }
}
