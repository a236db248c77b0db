//! The interface between compiled code and the runtime: how it is entered, how it ends, and what it may call.
#![allow(unsafe_code, reason = "compiled code passes raw pointers")]

use crate::state::GroupData;
use rukh_exec::{Fault, LaneData, Shared, Touch};
use rukh_ir::{Access, Action, Atomic, Op, Space, Trap, Type, eval};
use rukh_plan::CopyLayout;

/// Runs `count` waves, from number `first` on, each from its point until it stops. While they all finish or meet a
/// barrier it goes round again, up to `rounds` times in all.
///
/// It returns the position of a wave that stopped otherwise, or else `count`.
pub(crate) type Region = unsafe extern "C" fn(
    shared: *mut Shared,
    first: u32,
    count: u32,
    rounds: u32,
    sites: *mut Site,
    lds: *mut u8,
    waves: *mut WaveContext,
) -> u32;

/// What compiled code has of one wave.
#[repr(C)]
pub(crate) struct WaveContext {
    pub frame: *mut u8,
    pub registers: *mut u32,
    pub private: *mut u8,
    /// Where a jump leads.
    pub pc: u64,
    /// A [`status`]: where the wave goes on, and afterwards how it stopped.
    pub point: u32,
}

/// The odd ones end a call.
pub(crate) mod status {
    pub const START: u32 = 0;
    pub const JUMP: u32 = 1;
    pub const FINISHED: u32 = 2;
    /// The reason is in `GroupData::fault`.
    pub const FAULT: u32 = 3;
    /// From here on, even numbers are barriers and odd ones yields.
    pub const FIRST_POINT: u32 = 4;
}

/// What an access has learnt of the allocation that it last went to.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Site {
    /// The access may start at so many addresses from the lowest on. At first there are none.
    pub lowest: u64,
    pub count: u64,
    /// The observers have been asked whether they take the allocation as an input, and what they said.
    is_asked: bool,
    pub is_input: bool,
}

/// Room for one vector of any type.
pub(crate) const VECTOR_BYTES: usize = 512;

#[repr(C, align(64))]
pub(crate) struct Vector([u8; VECTOR_BYTES]);

impl Vector {
    #[inline]
    fn get(&self, ty: Type, lane: usize) -> u64 {
        match ty {
            Type::I64 => u64::from_ne_bytes(self.0.as_chunks().0[lane % 64]),
            _ => u32::from_ne_bytes(self.0.as_chunks().0[lane % 64]).into(),
        }
    }

    #[inline]
    fn set(&mut self, ty: Type, lane: usize, value: u64) {
        match ty {
            Type::I64 => self.0.as_chunks_mut().0[lane % 64] = value.to_ne_bytes(),
            _ => self.0.as_chunks_mut().0[lane % 64] = (value as u32).to_ne_bytes(),
        }
    }
}

/// On a region's stack: the operands and results of a call.
#[repr(C)]
pub(crate) struct CallBuffer {
    pub index: Vector,
    pub operands: [Vector; rukh_ir::image::MOST_OPERANDS],
    pub results: [Vector; 8],
    pub mask: u64,
    pub base: u64,
    /// Where the first lane's first element goes, for a load with a [`CopyLayout`].
    pub copy: *mut u8,
    pub pc: u32,
    pub faulted: bool,
}

const FIRST_IMAGE_ACTION: u32 = (Action::FIXED.len() + Op::ALL.len()) as u32;

/// What a call needs to know of its access. Compiled code holds it as a constant of 32-bit words.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Description {
    space: u32,
    action: u32,
    size: u32,
    count: u32,
    scale: u32,
    signed: u32,
    /// 0 where the address is all in the base.
    index_bits: u32,
    /// How many bytes from its lowest address the access's own check covers.
    span: u32,
    layout: CopyLayout,
    purpose: u32,
}

/// Why compiled code calls [`access`].
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Make,
    /// Observers are to know that the code is about to make the access.
    TellBefore,
    /// The same, for a plain load that has a site. The call is left out while that is an input which is spared.
    TellOfLoad,
    TellAfter,
}

fn position<T: PartialEq>(all: &[T], one: T) -> u32 {
    all.iter().position(|other| *other == one).expect("the list is complete") as u32
}

pub(crate) fn trap_number(trap: Trap) -> u32 {
    position(&Trap::ALL, trap)
}

impl Description {
    pub fn words(access: &Access, index: Option<Type>, span: u32, layout: CopyLayout, purpose: Purpose) -> [u32; 13] {
        let action = match access.action {
            Action::Atomic(Atomic::Combine(op)) => Action::FIXED.len() as u32 + op as u32,
            Action::Image(operands) => FIRST_IMAGE_ACTION + u32::from(operands),
            action => position(&Action::FIXED, action),
        };
        let Access { space, size, count, scale, signed, .. } = *access;
        [
            position(&Space::ALL, space),
            action,
            size.into(),
            count.into(),
            scale,
            signed.into(),
            index.map_or(0, Type::bits),
            span,
            layout.lanes,
            layout.stride as u32,
            layout.row_pitch,
            layout.element_pitch,
            purpose as u32,
        ]
    }

    fn access(&self, pc: u32) -> Access {
        let combining = || Action::Atomic(Atomic::Combine(Op::ALL[self.action as usize - Action::FIXED.len()]));
        let action = match self.action.checked_sub(FIRST_IMAGE_ACTION) {
            Some(operands) => Action::Image(operands as u8),
            None => Action::FIXED.get(self.action as usize).copied().unwrap_or_else(combining),
        };
        let plain = Access::new(Space::ALL[self.space as usize], action, self.size as u8, self.count as u8, pc);
        Access { scale: self.scale * u32::from(self.index_bits != 0), signed: self.signed != 0, ..plain }
    }
}

struct BufferedLanes<'a> {
    buffer: &'a mut CallBuffer,
    access: &'a Access,
    index: Type,
}

impl LaneData for BufferedLanes<'_> {
    #[inline(always)]
    fn address(&self, lane: usize) -> u64 {
        self.access.address(self.buffer.base, self.buffer.index.get(self.index, lane), self.index)
    }

    #[inline(always)]
    fn operand(&self, number: usize, lane: usize) -> u64 {
        self.buffer.operands[number].get(self.access.element_type(), lane)
    }

    #[inline(always)]
    fn set_result(&mut self, number: usize, lane: usize, value: u64) {
        self.buffer.results[number].set(self.access.element_type(), lane, value);
    }

    #[inline(always)]
    fn read_operand(&self, number: usize, first: usize, words: &mut [u32]) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
        bytes.copy_from_slice(&self.buffer.operands[number].0[4 * first..][..bytes.len()]);
    }

    #[inline(always)]
    fn write_result(&mut self, number: usize, first: usize, words: &[u32]) {
        let bytes: &[u8] = bytemuck::cast_slice(words);
        self.buffer.results[number].0[4 * first..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// Does an access that compiled code could not prove safe, and teaches its site the allocation that it went to.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "no code is compiled there"))]
pub(crate) unsafe extern "C" fn access(
    shared: &mut Shared,
    wave: u32,
    buffer: &mut CallBuffer,
    description: &Description,
    site: *mut Site,
) {
    if description.purpose == Purpose::TellAfter as u32 {
        buffer.faulted = false;
        return shared.observers.iter_mut().for_each(|observer| observer.accessed());
    }
    let access = &description.access(buffer.pc);
    let mask = buffer.mask;
    let mut data =
        BufferedLanes { buffer, access, index: if description.index_bits == 64 { Type::I64 } else { Type::I32 } };
    if description.purpose == Purpose::TellBefore as u32 {
        return tell_of_access(shared, wave, &mut data);
    }
    if description.purpose == Purpose::TellOfLoad as u32 {
        // SAFETY: such a load has a site, and the region was given room for all of them.
        ask_about_input(shared, wave, unsafe { &mut *site });
        return tell_of_access(shared, wave, &mut data);
    }
    // SAFETY: so has an access with a span.
    let site = (description.span != 0).then(|| unsafe { &mut *site });
    // The load was taken to stay within its input, and has not.
    if site.as_ref().is_some_and(|site| site.is_input) {
        tell_of_access(shared, wave, &mut data);
        if data.buffer.faulted {
            return;
        }
    }
    let outcome = shared.access(wave, access, mask, &mut data);
    let has_faulted = outcome.is_err();
    if let Err(mut fault) = outcome {
        // The lanes of a pair run on into its second wave.
        if let Some(lane) = &mut fault.lane {
            fault.wave += *lane / shared.header.lanes;
            *lane %= shared.header.lanes;
        }
        GroupData::of(shared).fault = Some(fault);
    }
    if let Some(site) = site
        && mask != 0
        && let (Space::Global, address) = rukh_exec::locate(access.space, data.address(mask.ilog2() as usize))
        && let Some(span) = shared.view.span(address, rukh_exec::intent_of(access.action))
    {
        let range = span.range();
        let count = (range.end - range.start + 1).saturating_sub(description.span.into());
        *site = Site { lowest: range.start, count, ..Site::default() };
    }
    // SAFETY: the region has set aside the layout's bytes around `copy`, on its own stack.
    unsafe {
        match access.size {
            _ if description.layout.lanes == 0 => {}
            1 => copy_results::<1>(buffer, description),
            2 => copy_results::<2>(buffer, description),
            4 => copy_results::<4>(buffer, description),
            _ => copy_results::<8>(buffer, description),
        }
    }
    buffer.faulted = has_faulted;
}

fn ask_about_input(shared: &mut Shared, wave: u32, site: &mut Site) {
    if shared.spared.inputs && site.count != 0 && !std::mem::replace(&mut site.is_asked, true) {
        site.is_input = true;
        shared.tell_observers(wave, 0, |observer, _, shared| {
            site.is_input &= observer.takes_as_input(site.lowest, shared);
        });
    }
}

#[inline(never)]
fn tell_of_access(shared: &mut Shared, wave: u32, data: &mut BufferedLanes<'_>) {
    let BufferedLanes { buffer, access, index } = &*data;
    let mut addresses = [buffer.base; 64];
    let addresses = &mut addresses[..shared.header.lanes as usize];
    let mut fill = |ty| {
        let of_lane = |lane| access.address(buffer.base, buffer.index.get(ty, lane), ty);
        addresses.iter_mut().enumerate().for_each(|(lane, address)| *address = of_lane(lane));
    };
    // Each arm becomes a loop of its own.
    match index {
        _ if access.scale == 0 => {}
        // Rows come as whole addresses, and SSE has no product of 64 bits.
        Type::I64 if access.scale == 1 => {
            let of_lane = |lane| buffer.base.wrapping_add(buffer.index.get(Type::I64, lane));
            addresses.iter_mut().enumerate().for_each(|(lane, address)| *address = of_lane(lane));
        }
        Type::I64 => fill(Type::I64),
        _ => fill(Type::I32),
    }
    let operand = &|number, lane| data.operand(number, lane);
    let touch = Touch { access, mask: buffer.mask, addresses, operand, is_compiled: true };
    shared.tell_observers(wave, touch.mask, |observer, wave, shared| observer.access(&touch, wave, shared));
    // A fault is the only way out of the code.
    data.buffer.faulted = shared.needs_restart;
    if shared.needs_restart {
        shared.observers.iter_mut().for_each(|observer| observer.accessed());
        GroupData::of(shared).fault = Some(Fault::trap(Trap::Unsupported, data.access.pc, wave));
    }
}

extern "C" fn notice(shared: &mut Shared, wave: u32, pc: u32, active: u64) {
    shared.tell_observers(wave, active, |observer, wave, shared| observer.notice(pc, wave, shared));
}

unsafe fn copy_results<const SIZE: usize>(buffer: &CallBuffer, &Description { layout, count, .. }: &Description) {
    // Adjacent lanes move a row at a time. Nothing reads what that gives the inactive ones.
    let run = if SIZE >= 4 && layout.stride == SIZE as i32 { layout.lanes } else { 1 };
    let run_mask = u64::MAX >> (u64::BITS - run);
    for (results, element) in buffer.results.iter().zip(0..count) {
        for lane in (0..u64::BITS).step_by(run as usize).filter(|lane| buffer.mask >> lane & run_mask != 0) {
            let result = &results.0[lane as usize * SIZE.max(4)..][..SIZE * run as usize];
            let to = buffer.copy.wrapping_offset(layout.offset(lane, element));
            // SAFETY: as the caller promises.
            unsafe {
                match run {
                    1 => to.copy_from_nonoverlapping(result.as_ptr(), SIZE),
                    _ => to.copy_from_nonoverlapping(result.as_ptr(), result.len()),
                }
            }
        }
    }
}

/// An operation that is too rare to be written out. Its operands and result are all widened to 64 bits.
extern "C" fn evaluate(buffer: &mut CallBuffer, op: u32, bits: u32, lanes: u32) {
    let op = Op::ALL[op as usize];
    let ty = if bits == 64 { Type::I64 } else { Type::I32 };
    for lane in 0..lanes as usize {
        let operands = [0, 1, 2].map(|number| buffer.operands[number].get(Type::I64, lane));
        buffer.results[0].set(Type::I64, lane, eval(op, ty, operands));
    }
}

extern "C" fn trap(shared: &mut Shared, wave: u32, trap: u32, pc: u32) {
    GroupData::of(shared).fault = Some(Fault::trap(Trap::ALL[trap as usize], pc, wave));
}

extern "C" fn clock() -> u64 {
    rukh_exec::nanoseconds()
}

pub(crate) const DECLARATIONS: &str = "\
declare void @rukh_evaluate(ptr, i32, i32, i32) nounwind
declare void @rukh_trap(ptr, i32, i32, i32) nounwind cold
declare void @rukh_notice(ptr, i32, i32, i64) nounwind
declare i64 @rukh_clock() nounwind
";

/// The address of a function that compiled code may call.
pub(crate) fn resolve(name: &str) -> Option<u64> {
    let function = match name {
        "rukh_evaluate" => evaluate as *const (),
        "rukh_trap" => trap as *const (),
        "rukh_notice" => notice as *const (),
        "rukh_clock" => clock as *const (),
        "memcpy" => libc::memcpy as *const (),
        "memmove" => libc::memmove as *const (),
        "memset" => libc::memset as *const (),
        _ => return None,
    };
    Some(function as u64)
}
