//! Loads, stores and atomics. All three memories are reached by aligned words, which is all that Vulkan promises.

use super::{Emitter, Parts, ty_of};
use crate::interface::{Event, Launch};
use crate::recipes::Dish;
use crate::writer::{Array, Pointer, Ty, Val};
use rukh_ir::{Access, Action, Atomic, Op, Space, Value};
use spirv::{Capability, MemoryAccess, Op as Code, Scope};
use std::mem::offset_of;

/// One part of an access.
struct Request<'w, 'a> {
    access: &'a Access,
    part: u32,
    data: Vec<Val<'w>>,
    window: Option<usize>,
    event: u32,
    /// Its address is known to be a multiple of 4.
    is_aligned: bool,
}

#[derive(Clone, Copy)]
enum Memory<'w> {
    Global,
    /// With its length in words.
    Lds(Array<'w>, u64),
    Private(Array<'w>),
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

impl<'w> Emitter<'w> {
    pub(super) fn access(&self, value: Value, access: &Access) {
        let function = self.function;
        let inst = &function[value];
        let args = access.split(&inst.args);
        self.keep_order(access);
        let is_global = matches!(access.space, Space::Global | Space::Flat);
        let window = is_global.then(|| self.window_for([args.base, args.index])).flatten();
        let event = self.number(Event::Outside(*access));
        let index_is_aligned = access.scale.is_multiple_of(4) || function[args.index].is_multiple_of(4);
        let is_aligned = function[args.base].is_multiple_of(4) && index_is_aligned;
        let of_part = |part: u32| {
            let index = self.get(args.index, part);
            let is_signed = access.signed && index.ty != Ty::U64;
            let index = if is_signed { index.unary(Code::SConvert, Ty::U64) } else { index.resize(Ty::U64) };
            let address = self.get(args.base, part).resize(Ty::U64) + index * u64::from(access.scale);
            let data = args.data.iter().map(|&data| self.get(data, part)).collect();
            let request = &Request { access, part, data, window, event, is_aligned };
            let is_active = if inst.varying { self.lane_bit(args.mask, part) } else { self.has_lanes(args.mask) };
            self.writer.choose(is_active, || self.in_space(request, address), || self.zeros(access))
        };
        let by_part: Vec<_> = (0..if inst.varying { self.parts } else { 1 }).map(of_part).collect();
        // Invocations that each read a word which others are writing might not agree.
        let settled = |element| if access.coherent && !inst.varying { self.made_uniform(element) } else { element };
        let element = |number| -> Parts<'w> { by_part.iter().map(|elements| settled(elements[number])).collect() };
        self.elements.borrow_mut().insert(value, (0..by_part[0].len()).map(element).collect());
    }

    fn has_lanes(&self, mask: Value) -> Val<'w> {
        match self.function.constant(mask) {
            Some(bits) => self.writer.constant(Ty::Bool, (bits != 0).into()),
            None => self.get(mask, 0).differs(0),
        }
    }

    /// Machine code counts on its lanes being in step, and a driver may reorder what it takes to be independent. A
    /// release is only a wait in machine code, so in a kernel with fences each atomic may be meant as one.
    fn keep_order(&self, access: &Access) {
        if access.space == Space::Private {
            return;
        }
        let writes = access.action != Action::Load;
        let [has_read, has_written] = self.unordered.get();
        if has_written || has_read && writes {
            self.barrier(Scope::Subgroup);
        }
        if self.has_fences && access.space != Space::Lds && matches!(access.action, Action::Atomic(_)) {
            self.fence();
        }
        self.unordered.set([!writes, writes]);
    }

    /// In place of the elements that it reads.
    fn zeros(&self, access: &Access) -> Vec<Val<'w>> {
        let count = if access.action == Action::Store { 0 } else { access.count.into() };
        vec![self.writer.constant(ty_of(access.element_type()), 0); count]
    }

    fn in_space(&self, request: &Request<'w, '_>, address: Val<'w>) -> Vec<Val<'w>> {
        let writer = self.writer;
        let access = request.access;
        let header = self.function.header;
        let outside = || {
            self.note_at(request.event, request.part, address);
            self.zeros(access)
        };
        let global = || {
            let [is_allowed, on_card] = self.translate(request.window, access, address);
            let is_atomic = matches!(access.action, Action::Atomic(_));
            let is_allowed =
                if is_atomic { is_allowed & (address & (access.bytes() - 1)).equals(0) } else { is_allowed };
            writer.choose(is_allowed, || self.at(Memory::Global, on_card, request), outside)
        };
        let lds = || match self.lds {
            Some(array) => {
                self.at(Memory::Lds(array, header.lds_bytes.unwrap_or(0).div_ceil(4).into()), address.low(), request)
            }
            None => self.zeros(access),
        };
        let private = || {
            let starts = (u64::from(header.private_bytes) + 1).saturating_sub(access.bytes());
            let own = || address.low() + u64::from(request.part * header.private_bytes);
            let Some(array) = self.private else { return outside() };
            writer.choose(address.low().is_below(starts), || self.at(Memory::Private(array), own(), request), outside)
        };
        let is_in = |aperture: u32| address.high().equals(u64::from(aperture));
        match access.space {
            Space::Global => global(),
            Space::Lds => lds(),
            Space::Private => private(),
            Space::Flat => writer.choose(is_in(Space::LDS_APERTURE), lds, || {
                writer.choose(is_in(Space::PRIVATE_APERTURE), private, global)
            }),
        }
    }

    fn at(&self, memory: Memory<'w>, address: Val<'w>, request: &Request<'w, '_>) -> Vec<Val<'w>> {
        match request.access.action {
            Action::Load => self.load(memory, address, request),
            Action::Atomic(atomic) => {
                let update = || vec![self.update(memory, address, atomic, request)];
                self.writer.choose(self.holds(memory, address), update, || self.zeros(request.access))
            }
            _ => {
                self.store(memory, address, request);
                Vec::new()
            }
        }
    }

    /// Past the end of LDS, reads give 0 and writes are dropped. The others have been checked as a whole.
    fn holds(&self, memory: Memory<'w>, address: Val<'w>) -> Val<'w> {
        match memory {
            Memory::Lds(_, words) => address.is_below(4 * words),
            _ => self.writer.constant(Ty::Bool, 1),
        }
    }

    fn pointer(&self, memory: Memory<'w>, ty: Ty, address: Val<'w>) -> Pointer<'w> {
        match memory {
            Memory::Global => self.writer.pointer_to(ty, address),
            Memory::Lds(array, _) | Memory::Private(array) => array.at(address >> 2),
        }
    }

    /// SPIR-V's memory operands for an element of so many bytes.
    fn manner(&self, memory: Memory<'w>, bytes: u32, is_coherent: bool) -> Vec<u32> {
        let shared = MemoryAccess::NON_PRIVATE_POINTER;
        let fresh = MemoryAccess::VOLATILE | MemoryAccess::MAKE_POINTER_VISIBLE;
        match memory {
            Memory::Global if is_coherent => {
                vec![(shared | fresh | MemoryAccess::ALIGNED).bits(), bytes, self.scope(Scope::QueueFamily)]
            }
            Memory::Global => vec![(shared | MemoryAccess::ALIGNED).bits(), bytes],
            Memory::Lds(..) => vec![shared.bits()],
            Memory::Private(_) => Vec::new(),
        }
    }

    fn load_words(&self, memory: Memory<'w>, address: Val<'w>, count: u32, is_coherent: bool) -> Vec<Val<'w>> {
        let manner = &self.manner(memory, 4, is_coherent);
        let mut words = Vec::new();
        while let left @ 1.. = count - words.len() as u32 {
            let address = address + 4 * words.len() as u64;
            match memory {
                Memory::Global if left > 1 => {
                    let vector = self.pointer(memory, Ty::Words(left.min(4)), address).load_with(manner);
                    words.extend((0..left.min(4)).map(|number| vector.element(number)));
                }
                Memory::Lds(..) => {
                    let is_inside = self.holds(memory, address);
                    let word = self.pointer(memory, Ty::U32, is_inside.select(address, 0)).load_with(manner);
                    words.push(is_inside.select(word, 0));
                }
                _ => words.push(self.pointer(memory, Ty::U32, address).load_with(manner)),
            }
        }
        words
    }

    fn load(&self, memory: Memory<'w>, address: Val<'w>, request: &Request<'w, '_>) -> Vec<Val<'w>> {
        let writer = self.writer;
        let access = request.access;
        let count = access.bytes().div_ceil(4);
        let start = if request.is_aligned { address } else { address & !3 };
        let mut words = self.load_words(memory, start, count as u32, access.coherent);
        if !request.is_aligned {
            let skipped = address.low() & 3;
            let shifted = || {
                let fits = skipped.is_below(4 * count + 1 - access.bytes());
                let further = || self.load_words(memory, start + 4 * count, 1, access.coherent);
                let last =
                    if access.bytes() == 1 { vec![words[0]] } else { writer.choose(fits, || vec![words[0]], further) };
                let pairs = words.iter().zip(words[1..].iter().chain(&last));
                pairs.map(|(&low, &high)| low >> (skipped << 3) | high << (skipped.like(32) - (skipped << 3))).collect()
            };
            words = writer.choose(skipped.equals(0), || words.clone(), shifted);
        }
        let size = usize::from(access.size);
        let element = |number: usize| match size {
            8 => words[2 * number].pack(words[2 * number + 1]),
            4 => words[number],
            _ => words[number * size / 4] >> (number * size % 4 * 8) as u64 & ((1 << (8 * size)) - 1),
        };
        (0..access.count.into()).map(element).collect()
    }

    fn store(&self, memory: Memory<'w>, address: Val<'w>, request: &Request<'w, '_>) {
        let size = u64::from(request.access.size);
        let by_bytes = || {
            let bytes =
                request.data.iter().flat_map(|&element| (0..size).map(move |byte| (element >> (8 * byte)).low()));
            bytes.zip(0..).for_each(|(byte, offset)| self.store_byte(memory, address + offset, byte & 0xff));
        };
        if size < 4 {
            return by_bytes();
        }
        let is_aligned = if request.is_aligned { self.writer.constant(Ty::Bool, 1) } else { (address & 3).equals(0) };
        let halves = |&element: &Val<'w>| if size == 8 { vec![element.low(), element.high()] } else { vec![element] };
        let by_words = || self.store_words(memory, address, &Vec::from_iter(request.data.iter().flat_map(halves)));
        self.writer.either(is_aligned, by_words, by_bytes);
    }

    fn store_words(&self, memory: Memory<'w>, address: Val<'w>, words: &[Val<'w>]) {
        let together = if matches!(memory, Memory::Global) { 4 } else { 1 };
        for (piece, offset) in words.chunks(together).zip((0..).step_by(4 * together)) {
            let ids: Vec<_> = piece.iter().map(|word| word.id).collect();
            let value = match piece {
                [word] => *word,
                _ => self.writer.op(Code::CompositeConstruct, Ty::Words(ids.len() as u32), &ids),
            };
            let address = address + offset;
            self.writer.when(self.holds(memory, address), || {
                self.pointer(memory, value.ty, address).store_with(value, &self.manner(memory, 4, false));
            });
        }
    }

    fn store_byte(&self, memory: Memory<'w>, address: Val<'w>, byte: Val<'w>) {
        if let Memory::Global = memory {
            let manner = self.manner(memory, 1, false);
            return self.pointer(memory, Ty::U8, address).store_with(byte.resize(Ty::U8), &manner);
        }
        let shift = (address & 3) << 3;
        let [others, own] = [!(byte.like(0xff) << shift), byte << shift];
        self.writer.when(self.holds(memory, address), || {
            let word = self.pointer(memory, Ty::U32, address);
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
        // Mesa 22's software driver aborts on an operand that comes straight from a float operation.
        let zero = self.of_launch(offset_of!(Launch, zero), place.ty);
        // A swap has a second order, for when it fails.
        let orders = operands.iter().map(|_| self.writer.word(0).id);
        let ids =
            [place.id, scope].into_iter().chain(orders).chain(operands.iter().map(|&operand| (operand ^ zero).id));
        self.writer.op(code, place.ty, &Vec::from_iter(ids))
    }

    /// Gives the old value.
    fn update(&self, memory: Memory<'w>, address: Val<'w>, atomic: Atomic, request: &Request<'w, '_>) -> Val<'w> {
        let writer = self.writer;
        let ty = request.access.element_type();
        let [data, second] = [0, atomic.operands() - 1].map(|number| request.data[number]);
        let changed =
            |old| self.cook(Dish::Update(atomic), ty, &[old, data, second]).expect("each atomic has a recipe");
        if let Memory::Private(_) = memory {
            let old = self.load(memory, address, request)[0];
            self.store(memory, address, &Request { data: vec![changed(old)], ..*request });
            return old;
        }
        let place = self.pointer(memory, ty_of(ty), address);
        let swap =
            |new: Val<'w>, expected: Val<'w>| self.atomic(Code::AtomicCompareExchange, memory, place, &[new, expected]);
        if let Some(code) = native(atomic) {
            return self.atomic(code, memory, place, &[data]);
        }
        if atomic == Atomic::CompareExchange {
            return swap(data, second);
        }
        let [guess, has_failed] = [place.ty, Ty::Bool].map(|ty| writer.variable(ty));
        guess.store(writer.constant(place.ty, 0));
        writer.repeat(|| {
            let expected = guess.load();
            let found = swap(changed(expected), expected);
            guess.store(found);
            has_failed.store(found.differs(expected));
            found.differs(expected)
        });
        writer.when(has_failed.load(), || self.note(Event::CutShort));
        guess.load()
    }
}
