//! Follows a few workgroups of a launch for a short while, so that the rest can run at full speed.

use crate::Observe;
use crate::module::Variant;
use rukh_exec::Workgroup;
use std::sync::Arc;

/// A workgroup that has taken so many of the interpreter's steps is left alone from then on.
const MOST_STEPS: u64 = 2_000_000;

pub(crate) struct SpotCheck {
    /// The launch's code, for observers.
    pub variant: Arc<Variant>,
    pub observing: Arc<dyn Observe>,
}

impl SpotCheck {
    /// For a workgroup that is about to start. It takes the first two of `count`, and the last.
    pub fn choose(&self, group: &mut Workgroup, number: u64, count: u64) {
        group.shared.observers.clear();
        group.shared.observers.extend((number < 2 || number == count - 1).then(|| self.observing.observer()));
    }

    /// The code for the workgroup's next turn, if it is still followed.
    pub fn variant_for(&self, group: &mut Workgroup) -> Option<&Variant> {
        if group.shared.work > MOST_STEPS {
            group.shared.observers.clear();
            group.shared.needs_interpreter = false;
        }
        (!group.shared.observers.is_empty()).then_some(&self.variant)
    }
}
