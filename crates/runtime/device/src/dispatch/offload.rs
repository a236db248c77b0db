//! Offers a launch or a product to the accelerator, before any of it runs on the CPU.

use super::{Dispatch, Worker};
use crate::{Device, Failure, Platform};
use rukh_exec::{Accelerator, Gemm, Offer, Refusal, Scope, Setback};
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

    /// Whether the accelerator could take it together with an earlier launch of its stream.
    pub fn may_follow(&self, earlier: &Self) -> bool {
        self.awaits_accelerator()
            && self.reach == earlier.reach
            && matches!(self.variant.accelerated.get(), Some(Ok(_)))
    }

    /// `followers` come next in its stream. Those that the accelerator runs too have no work left when their turn comes.
    pub fn offload(&self, followers: &[&Self], worker: &mut Worker<'_>) {
        let Some(Offload { accelerator, .. }) = &self.offload else { return };
        let code = self.kernel.code();
        let source = &Lifter { kernel: code.clone(), shape: self.variant.shape };
        let load = || accelerator.load(self.kernel.name(), source, code.descriptor.mode);
        if let Err(refusal) = self.variant.accelerated.get_or_init(load) {
            return self.conclude(Err(refusal));
        }
        let launches = [&[self], followers].concat();
        let offers: Vec<_> = launches.iter().map_while(|launch| launch.offer()).collect();
        let scope = &Scope { space: &self.space, reach: self.reach, is_halted: &|| self.device.is_halted() };
        let outcome = accelerator.run(scope, &offers);
        let (&Ok(done) | &Err((done, _))) = &outcome;
        launches[..done].iter().for_each(|launch| launch.conclude(Ok(())));
        if let Err((number, setback)) = outcome {
            launches[number].conclude(launches[number].bear(setback, worker));
        }
    }

    fn offer(&self) -> Option<Offer<'_>> {
        Some(Offer {
            kernel: self.variant.accelerated.get()?.as_ref().ok()?,
            data: self.data.iter().map(|word| word.load(Relaxed)).collect(),
            data_address: self.data.as_ptr() as u64,
            code_base: self.kernel.code_map().base(None),
            threads: self.grid.threads,
            block: self.grid.block,
        })
    }

    fn conclude(&self, outcome: Result<(), Refusal>) {
        if outcome.is_ok() {
            self.next.store(self.count, Relaxed);
        }
        self.offload.iter().for_each(|offload| _ = offload.outcome.set(outcome));
    }

    fn bear(&self, setback: Setback, worker: &mut Worker<'_>) -> Result<(), Refusal> {
        match setback {
            Setback::Refused(refusal) => return Err(refusal),
            Setback::Fault(id, fault) => {
                // The explanation needs a workgroup, and looks at little more than its id.
                let mut group = self.group_without_slots(&mut worker.spare);
                group.start(id, self.grid.size_of(id));
                self.fail(&mut group, &fault);
            }
            Setback::Lost(cause) => self.device.lose_accelerator(&cause, Some(self.kernel.name())),
        }
        Ok(())
    }
}

impl Device {
    fn lose_accelerator(&self, cause: &str, kernel: Option<&str>) {
        self.fail(Failure::Other, || {
            let finding = Finding::new(FindingKind::Internal, format!("the Vulkan device has failed: {cause}"));
            let help = Some("without --engine vulkan, the work runs on the CPU".to_owned());
            let kernel = kernel.map(str::to_owned);
            rukh_report::count(format!("lost {kernel:?}"), 1, || Finding { kernel, help, ..finding });
        });
    }
}

impl Platform {
    /// For a library's work, when its turn has come. Gives false if the CPU has to do it.
    pub fn offload_gemm(&self, device: &Device, describe: impl FnOnce() -> Option<Gemm>) -> bool {
        let Some(accelerator) = &self.accelerator else { return false };
        let Some(gemm) = describe() else { return false };
        let scope = &Scope { space: &self.space, reach: device.reach(), is_halted: &|| device.is_halted() };
        match accelerator.multiply(scope, &gemm) {
            Ok(()) => {}
            Err(Setback::Refused(_)) => return false,
            Err(Setback::Fault(..)) => device.lose_accelerator("a matrix was freed before its product ran", None),
            Err(Setback::Lost(cause)) => device.lose_accelerator(&cause, None),
        }
        true
    }
}
