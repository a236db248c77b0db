//! Follows calls and returns while a region is lifted, so that each call gets a copy of its callee.
//!
//! A callee's address and a return address are only values in registers. A [`Forecast`] foresees them, and a claim
//! leaves it to the passes to prove that.

use crate::Kernel;
use crate::reach::Reach;
use rukh_ir::{Builder, Forecast, Forecaster, Kind, Reg, Term};
use std::rc::Rc;

/// No more code than this is inlined into one region.
const MOST_BYTES: u64 = 160 << 10;

/// One copy of a function.
struct Instance {
    reach: Rc<Reach>,
    /// The copy that has called it, and the return address.
    caller: Option<(InstanceId, u64)>,
    depth: u8,
}

/// The first is the code that the region starts in.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct InstanceId(usize);

pub(crate) struct Inliner {
    instances: Vec<Instance>,
    /// Without it, nothing is inlined.
    forecaster: Option<Forecaster>,
    /// How many of the function's values it has followed.
    followed: usize,
    bytes: u64,
}

impl Inliner {
    pub fn new(kernel: &Kernel, start: u64, inlines: bool, is_for_card: bool) -> Self {
        let is_uncut = inlines || is_for_card;
        let reach = Rc::new(if is_uncut { Reach::of_function(kernel, start) } else { Reach::new(kernel, start) });
        let bytes = reach.span.end - reach.span.start;
        let instances = vec![Instance { reach, caller: None, depth: 0 }];
        Self { instances, forecaster: inlines.then(Forecaster::default), followed: 0, bytes }
    }

    pub fn reach(&self, instance: InstanceId) -> Rc<Reach> {
        self.instances[instance.0].reach.clone()
    }

    /// Takes a forecast past all that has been lifted since the last time.
    pub fn follow(&mut self, b: &Builder, forecast: &mut Forecast) {
        let Some(forecaster) = &mut self.forecaster else { return };
        let function = b.function();
        function.values().skip(self.followed).for_each(|value| forecaster.follow(&function, value, forecast));
        self.followed = function.values().len();
    }

    /// Where a jump goes on within the region, if it does. `after` is the pc that a call returns to.
    pub fn jump(
        &mut self,
        kernel: &Kernel,
        from: InstanceId,
        target: Term<'_>,
        after: u64,
        forecast: &Forecast,
    ) -> Option<(InstanceId, u64)> {
        let b = target.builder();
        let pc = self.forecaster.as_mut()?.constant(&b.function(), target.value())?;
        let Instance { caller, depth, .. } = self.instances[from.0];
        let to = if forecast.register(Reg::LINK) == Some(after) {
            let callee = self.add_callee(kernel, pc, (from, after))?;
            b.write(Reg::LINK, b.word(0));
            b.write(Reg::Link(depth), b.word(after as u32));
            callee
        } else {
            let (caller, _) = caller.filter(|&(_, return_address)| return_address == pc)?;
            b.write(Reg::Link(depth - 1), b.word(0));
            caller
        };
        b.effect(Kind::Claim, &[target.equals(pc)]);
        Some((to, pc))
    }

    fn add_callee(&mut self, kernel: &Kernel, pc: u64, caller: (InstanceId, u64)) -> Option<InstanceId> {
        let depth = self.instances[caller.0.0].depth + 1;
        let is_own_code = kernel.code.addresses().contains(&pc);
        let reach = (depth <= Reg::LINKS && is_own_code).then(|| Reach::of_function(kernel, pc))?;
        let bytes = self.bytes + (reach.span.end - reach.span.start);
        (bytes <= MOST_BYTES && !reach.has_rare_work).then_some(())?;
        self.bytes = bytes;
        self.instances.push(Instance { reach: Rc::new(reach), caller: Some(caller), depth });
        Some(InstanceId(self.instances.len() - 1))
    }
}
