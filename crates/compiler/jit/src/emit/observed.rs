//! The calls that tell observers of an access, in code that was lifted for them.

use super::Emitter;
use super::access::PendingAccess;
use super::values::parameter;
use crate::calls::{Purpose, Site};
use rukh_exec::Shared;
use rukh_ir::{Access, Action, Space};
use rukh_llvm::writer::{Operand, Ty};
use std::mem::offset_of;

fn is_plain_load(access: &Access) -> bool {
    access.action == Action::Load && !access.coherent
}

impl Emitter<'_> {
    fn is_told(&self, access: &Access) -> bool {
        let is_image = matches!(access.action, Action::Image(_));
        self.function.header.is_observed && access.space != Space::Private && !is_image
    }

    fn flag(&mut self, record: &str, offset: usize) -> Operand {
        self.out.load_at(Ty::integer(8), &parameter(record), offset)
    }

    pub(super) fn tell_before(&mut self, pending: &PendingAccess<'_>) {
        if !self.is_told(pending.access) {
            return;
        }
        if pending.is_global() && is_plain_load(pending.access) {
            self.sites = pending.site + 1;
            let site = pending.site as usize * size_of::<Site>();
            let is_input = self.flag("sites", site + offset_of!(Site, is_input));
            let are_spared = self.flag("shared", offset_of!(Shared, spared.inputs));
            let is_spared = self.out.binary("and", &is_input, &are_spared);
            self.tell_unless(&is_spared, Purpose::TellOfLoad, pending);
        } else if !pending.is_global() && self.plan.lds_use_repeats {
            let is_spared = self.flag("shared", offset_of!(Shared, spared.repeated_lds));
            self.tell_unless(&is_spared, Purpose::TellBefore, pending);
        } else {
            self.in_side_branch(|emitter| emitter.call_for(Purpose::TellBefore, pending, None));
        }
    }

    fn tell_unless(&mut self, is_spared: &Operand, purpose: Purpose, pending: &PendingAccess<'_>) {
        let told = self.out.fresh("told");
        let is_wanted = self.out.with_constant("icmp eq", is_spared, 0);
        self.out.continue_if(&is_wanted, &told, false);
        self.in_side_branch(|emitter| emitter.call_for(purpose, pending, None));
        self.out.jump(&told);
        self.out.start(&told);
    }

    pub(super) fn tell_after(&mut self, pending: &PendingAccess<'_>) {
        if self.is_told(pending.access) && pending.is_global() && !is_plain_load(pending.access) {
            self.in_side_branch(|emitter| emitter.call_for(Purpose::TellAfter, pending, None));
        }
    }
}
