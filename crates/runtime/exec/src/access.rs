//! The meaning of an access, lane by lane. The interpreter always comes here, and compiled code whenever in doubt.

use crate::{Cause, Fault, Outcome, Shared};
use rukh_ir::{Access, Action, Space};
use rukh_memory::{Intent, Span};
use std::sync::atomic::Ordering;

/// The operands and results of an access, as an engine keeps them.
pub trait LaneData {
    fn address(&self, lane: usize) -> u64;
    fn operand(&self, number: usize, lane: usize) -> u64;
    fn set_result(&mut self, number: usize, lane: usize, value: u64);

    /// An operand of 32 bits, for the lanes from `first` on.
    #[inline(always)]
    fn read_operand(&self, number: usize, first: usize, words: &mut [u32]) {
        words.iter_mut().zip(first..).for_each(|(word, lane)| *word = self.operand(number, lane) as u32);
    }

    #[inline(always)]
    fn write_result(&mut self, number: usize, first: usize, words: &[u32]) {
        words.iter().zip(first..).for_each(|(&word, lane)| self.set_result(number, lane, word.into()));
    }
}

/// Memory that only this thread touches.
trait Local {
    /// Where byte `address` lies.
    fn locate(&self, address: u64) -> usize;
    fn bytes(&mut self) -> &mut [u8];
    fn size(&self) -> u64;
    /// Whether the bytes of an element lie together.
    fn is_whole(&self, address: u64, size: u8) -> bool;

    #[inline]
    fn read(&mut self, address: u64, size: u8) -> u64 {
        let at = self.locate(address);
        match (size, self.is_whole(address, size)) {
            _ if address + u64::from(size) > self.size() => 0,
            (4, true) => self.bytes()[at..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word).into()),
            (8, true) => self.bytes()[at..].first_chunk().map_or(0, |pair| u64::from_le_bytes(*pair)),
            _ => (0..u64::from(size)).fold(0, |value, byte| {
                let at = self.locate(address + byte);
                value | u64::from(self.bytes()[at]) << (8 * byte)
            }),
        }
    }

    #[inline]
    fn write(&mut self, address: u64, size: u8, value: u64) {
        let at = self.locate(address);
        match (size, self.is_whole(address, size)) {
            _ if address + u64::from(size) > self.size() => {}
            (4, true) => self.bytes()[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes()),
            (8, true) => self.bytes()[at..at + 8].copy_from_slice(&value.to_le_bytes()),
            _ => (0..u64::from(size)).for_each(|byte| {
                let at = self.locate(address + byte);
                self.bytes()[at] = (value >> (8 * byte)) as u8;
            }),
        }
    }

    #[inline]
    fn run(&mut self, access: &Access, address: u64, lane: usize, data: &mut impl LaneData) {
        for element in 0..usize::from(access.count) {
            let address = address + (element * usize::from(access.size)) as u64;
            let size = access.size;
            match access.action {
                Action::Load => data.set_result(element, lane, self.read(address, size)),
                Action::Store => self.write(address, size, data.operand(element, lane)),
                _ => {
                    let new = apply_atomic(access, self.read(address, size), lane, data);
                    self.write(address, size, new);
                }
            }
        }
    }
}

struct Lds<'a>(&'a mut [u8]);

impl Local for Lds<'_> {
    fn locate(&self, address: u64) -> usize {
        address as usize
    }

    fn bytes(&mut self) -> &mut [u8] {
        self.0
    }

    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn is_whole(&self, _: u64, _: u8) -> bool {
        true
    }
}

/// One lane's private memory, from its first word on.
struct Private<'a> {
    bytes: &'a mut [u8],
    lanes: usize,
    size: u64,
}

impl Local for Private<'_> {
    fn locate(&self, address: u64) -> usize {
        (address as usize & !3) * self.lanes + (address as usize & 3)
    }

    fn bytes(&mut self) -> &mut [u8] {
        self.bytes
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn is_whole(&self, address: u64, size: u8) -> bool {
        address % 4 + u64::from(size) <= 4
    }
}

/// Gives the lane the old value, and returns the new one.
#[inline]
fn apply_atomic(access: &Access, old: u64, lane: usize, data: &mut impl LaneData) -> u64 {
    let Action::Atomic(atomic) = access.action else { return old };
    data.set_result(0, lane, old);
    atomic.apply(access.element_type(), old, [data.operand(0, lane), data.operand(atomic.operands() - 1, lane)])
}

#[inline]
pub fn intent_of(action: Action) -> Intent {
    if action == Action::Load { Intent::Read } else { Intent::Write }
}

/// The lanes of a mask, from the lowest up.
#[inline]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The memory that an address really lies in, which is never `Flat`, and the address there.
#[inline]
pub fn locate(space: Space, address: u64) -> (Space, u64) {
    match (space, (address >> 32) as u32) {
        (Space::Flat, Space::LDS_APERTURE) | (Space::Lds, _) => (Space::Lds, u64::from(address as u32)),
        (Space::Flat, Space::PRIVATE_APERTURE) | (Space::Private, _) => (Space::Private, u64::from(address as u32)),
        _ => (Space::Global, address),
    }
}

impl Shared {
    /// Lanes go from the lowest up, and those before a faulting one have had their effect.
    #[inline]
    pub fn access(&mut self, wave: u32, access: &Access, mut mask: u64, data: &mut impl LaneData) -> Outcome<()> {
        if matches!(access.action, Action::Image(_)) {
            return self.access_image(wave, access, mask, data);
        }
        if access.space == Space::Lds && !self.header.exact_bounds {
            let mut lds = Lds(&mut self.lds);
            lanes_of(mask).for_each(|lane| lds.run(access, data.address(lane), lane, data));
            return Ok(());
        }
        while let Some(lane) = lanes_of(mask).next() {
            let address = data.address(lane);
            let (space, offset) = locate(access.space, address);
            let fault = || {
                let cause = Cause::Outside { space, action: access.action, address: offset, bytes: access.bytes() };
                Box::new(Fault { cause, pc: access.pc, wave, lane: Some(lane as u32) })
            };
            match space {
                Space::Lds if self.header.exact_bounds && offset + access.bytes() > self.lds.len() as u64 => {
                    return Err(fault());
                }
                Space::Lds => Lds(&mut self.lds).run(access, offset, lane, data),
                Space::Private => {
                    let size = u64::from(self.header.private_bytes);
                    let lanes = self.header.lanes as usize;
                    if offset + access.bytes() > size {
                        return Err(fault());
                    }
                    let first = wave as usize * self.private_bytes_per_wave() + 4 * lane;
                    Private { bytes: &mut self.private[first..], lanes, size }.run(access, offset, lane, data);
                }
                Space::Global | Space::Flat => {
                    let Some(span) = self.view.span(address, intent_of(access.action)) else {
                        if access.action != Action::Store || !self.view.drops_store(address) {
                            return Err(fault());
                        }
                        mask &= mask - 1;
                        continue;
                    };
                    if span.holds(address, access.bytes()) {
                        if let (Action::Load | Action::Store, 4, 1) = (access.action, access.size, access.count) {
                            mask = move_words(span, access.action == Action::Load, mask, data);
                        }
                        mask = run_within(span, access, mask, data);
                        continue;
                    }
                    // Compilers widen a scalar load of a byte or two to its whole word. It is the first lane's, of each
                    // wave of a pair.
                    let is_word = (access.action, access.bytes(), address % 4) == (Action::Load, 4, 0);
                    let is_scalar = access.space == Space::Global && mask & !(1 | 1 << 32) == 0;
                    (is_word && is_scalar).then_some(()).ok_or_else(fault)?;
                    let bytes = (0..4).map(|at| span.read(address + at, 1).unwrap_or(0) << (8 * at));
                    data.set_result(0, lane, bytes.sum());
                }
            }
            mask &= mask - 1;
        }
        Ok(())
    }
}

/// Loads or stores all of a lane's elements in one step.
#[inline]
fn move_as_one(span: Span<'_>, access: &Access, address: u64, lane: usize, data: &mut impl LaneData) {
    let bits = 8 * usize::from(access.size);
    let element_mask = u64::MAX >> (64 - bits);
    let elements = 0..usize::from(access.count);
    if access.action == Action::Load {
        let whole = span.read_wide(address, access.bytes() as u8).unwrap_or(0);
        elements.for_each(|element| data.set_result(element, lane, (whole >> (bits * element)) as u64 & element_mask));
    } else {
        let parts = elements.map(|element| u128::from(data.operand(element, lane) & element_mask) << (bits * element));
        span.write_wide(address, access.bytes() as u8, parts.sum());
    }
}

/// Loads or stores one word for each lane, for as long as they are aligned and within the span. It returns the rest.
///
/// Each access of a launch comes here once, before its site is known, so short launches spend much of their time in
/// this loop. On its own it keeps all that it needs in registers.
#[inline(never)]
fn move_words(span: Span<'_>, is_load: bool, mask: u64, data: &mut impl LaneData) -> u64 {
    for lane in lanes_of(mask) {
        let Some([word]) = span.words(data.address(lane), 1) else { return mask >> lane << lane };
        if is_load {
            data.set_result(0, lane, word.load(Ordering::Acquire).into());
        } else {
            word.store(data.operand(0, lane) as u32, Ordering::Release);
        }
    }
    0
}

/// Serves lanes for as long as they stay within the span, and returns those that are left.
#[inline]
fn run_within(span: Span<'_>, access: &Access, mut mask: u64, data: &mut impl LaneData) -> u64 {
    while let Some(lane) = lanes_of(mask).next() {
        let address = data.address(lane);
        let size = access.size;
        if !span.holds(address, access.bytes()) {
            break;
        }
        let elements =
            (0..usize::from(access.count)).map(|element| (element, address + (element * usize::from(size)) as u64));
        match access.action {
            Action::Load | Action::Store if access.is_indivisible_group() && address.is_multiple_of(access.bytes()) => {
                move_as_one(span, access, address, lane, data);
            }
            Action::Load => {
                elements.for_each(|(element, at)| data.set_result(element, lane, span.read(at, size).unwrap_or(0)))
            }
            Action::Store => elements.for_each(|(element, at)| _ = span.write(at, size, data.operand(element, lane))),
            _ => {
                // Neighbours with one address take their turns within one locked operation.
                let together = lanes_of(mask)
                    .take_while(|&other| data.address(other) == address)
                    .fold(0, |all, other| all | 1 << other);
                span.update(address, size, |old| {
                    lanes_of(together).fold(old, |old, lane| apply_atomic(access, old, lane, data))
                });
                mask &= !together;
                continue;
            }
        }
        mask &= mask - 1;
    }
    mask
}
