//! Offers a launch to the accelerator, before any of its workgroups runs on the CPU.

use super::{Dispatch, Worker};
use crate::Failure;
use rukh_exec::{Accelerator, Offer, Refusal, Setback};
use rukh_lift::Lifter;
use rukh_report::{Finding, FindingKind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

pub(super) struct Offload {
    accelerator: Arc<dyn Accelerator>,
    /// Once the launch is over, or has been refused.
    outcome: OnceLock<Result<(), Refusal>>,
}

impl Dispatch {
    /// `refusal` says why this launch must stay on the CPU, whatever its kernel.
    pub fn offer_to(&mut self, accelerator: Arc<dyn Accelerator>, refusal: Option<Refusal>) {
        let outcome = refusal.map_or_else(OnceLock::new, |refusal| Err(refusal).into());
        self.offload = Some(Offload { accelerator, outcome });
    }

    /// `None` without an accelerator, and until it has answered.
    pub(super) fn offload_outcome(&self) -> Option<Result<(), Refusal>> {
        self.offload.as_ref()?.outcome.get().copied()
    }

    /// One worker waits for the accelerator, and others have nothing to do meanwhile.
    pub fn awaits_accelerator(&self) -> bool {
        self.offload.is_some() && self.offload_outcome().is_none()
    }

    pub(super) fn offload(&self, worker: &mut Worker<'_>) {
        if let Some(Offload { accelerator, outcome }) = &self.offload {
            outcome.get_or_init(|| self.run_on(&**accelerator, worker));
        }
    }

    fn run_on(&self, accelerator: &dyn Accelerator, worker: &mut Worker<'_>) -> Result<(), Refusal> {
        let code = self.kernel.code();
        let load =
            || accelerator.load(&Lifter { kernel: code.clone(), shape: self.variant.shape }, code.descriptor.mode);
        let kernel = self.variant.accelerated.get_or_init(load).as_ref().map_err(|&refusal| refusal)?;
        let offer = Offer {
            space: &self.space,
            reach: self.reach,
            data: &Vec::from_iter(self.data.iter().map(|word| word.load(Relaxed))),
            data_address: self.data.as_ptr() as u64,
            code_base: self.kernel.code_map().base(None),
            threads: self.grid.threads,
            block: self.grid.block,
            is_halted: &|| self.device.is_halted(),
        };
        match kernel.run(&offer) {
            Ok(()) => {}
            Err(Setback::Refused(refusal)) => return Err(refusal),
            Err(Setback::Fault(id, fault)) => {
                // The explanation needs a workgroup, and looks at little more than its id.
                let mut group = self.group_without_slots(&mut worker.spare);
                group.start(id, self.grid.size_of(id));
                self.fail(&mut group, &fault);
            }
            Err(Setback::Lost(cause)) => self.device.fail(Failure::Other, || {
                let finding = Finding::new(FindingKind::Internal, format!("the Vulkan device has failed: {cause}"));
                let help = Some("without --engine vulkan, the kernel runs on the CPU".to_owned());
                let kernel = Some(self.kernel.name().to_owned());
                rukh_report::count(format!("lost {kernel:?}"), 1, || Finding { kernel, help, ..finding });
            }),
        }
        self.next.store(self.count, Relaxed);
        Ok(())
    }
}
