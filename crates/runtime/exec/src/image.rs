//! Gives an image access to the texture unit, once the whole image is known to be within reach.

use crate::{Cause, Fault, LaneData, Outcome, Shared};
use rukh_image::{LANES, Texels, Unit};
use rukh_ir::image::{ADDRESS, MOST_OPERANDS, SAMPLER_OR_TEXEL};
use rukh_ir::{Access, Action, Space, Trap};
use rukh_memory::{Intent, Span};

impl Shared {
    #[inline(never)]
    pub(crate) fn access_image(
        &mut self,
        wave: u32,
        access: &Access,
        mask: u64,
        data: &mut impl LaneData,
    ) -> Outcome<()> {
        if mask == 0 {
            return Ok(());
        }
        let first = mask.trailing_zeros();
        let unit = Unit::new(|number| data.operand(number, first as usize) as u32);
        let unit = unit.ok_or_else(|| Fault::trap(Trap::Unsupported, access.pc, wave))?;
        let start = unit.image.address;
        let intent = unit.intent();
        let outside = |address| {
            let action = if intent == Intent::Write { Action::Store } else { Action::Load };
            let cause =
                Cause::Outside { space: Space::Global, action, address, bytes: unit.image.format.bytes().into() };
            Box::new(Fault { cause, pc: access.pc, wave, lane: Some(first) })
        };
        // No observer learns which texels are written.
        if intent == Intent::Write {
            self.view.allocation(start).inspect(|allocation| allocation.stop_following_writes());
        }
        let memory = self.view.span(start, intent).ok_or_else(|| outside(start))?;
        if !memory.holds(start, unit.image.bytes()) {
            return Err(outside(memory.range().end));
        }
        for first_lane in [0, LANES] {
            let mask = (mask >> first_lane) as u32;
            if mask != 0 {
                let address_words = access.data_operands() - ADDRESS;
                pulp::Arch::new().dispatch(Lanes { unit: &unit, memory, mask, first_lane, address_words, data });
            }
        }
        Ok(())
    }
}

/// Those that the unit serves at once. This is compiled once for each width of SIMD.
struct Lanes<'a, D> {
    unit: &'a Unit,
    memory: Span<'a>,
    mask: u32,
    first_lane: usize,
    address_words: usize,
    data: &'a mut D,
}

impl<D: LaneData> pulp::WithSimd for Lanes<'_, D> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Self { unit, memory, mask, first_lane, address_words, data } = self;
        let mut texel = Texels::default();
        let mut address = [[0; LANES]; MOST_OPERANDS - ADDRESS];
        let stored = if unit.intent() == Intent::Write { &mut texel[..] } else { &mut [] };
        let operands = (SAMPLER_OR_TEXEL..).zip(stored).chain((ADDRESS..).zip(&mut address[..address_words]));
        for (number, words) in operands {
            data.read_operand(number, first_lane, words);
        }
        for (number, words) in unit.run(memory, mask, &texel, &address).iter().enumerate() {
            data.write_result(number, first_lane, words);
        }
    }
}
