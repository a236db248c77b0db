//! Runs a routine on each member of its batches.

use super::batch::{Batch, Members};
use super::call::Call;
use super::element::ElementType;
use crate::host::put_host_values;
use crate::{Queue, Status, ensure};
use parking_lot::Mutex;
use rukh_ffi::Out;
use rukh_math::blas::{Complex64, Field};
use rukh_math::{Team, Tensor};
use rukh_memory::{Intent, is_accessible};
use rukh_runtime::Address;
use std::sync::Arc;

/// It points to the host's memory or to the device's, as the handle's pointer mode says.
pub type ResultPointer = Out<u8>;

impl Call {
    /// Runs `body` on each member of the batches, with the whole team if they are few.
    pub fn run_each<const N: usize>(
        &self,
        cycles: f64,
        batches: [Batch; N],
        body: impl Fn(&Team, [Tensor<'_>; N]) + Send + Sync + 'static,
    ) -> Status {
        let work = self.for_each_member(batches, move |team, _, members| body(team, members));
        self.queue.try_run(cycles * self.count as f64, work)
    }

    fn for_each_member<const N: usize, Body: Fn(&Team, usize, [Tensor<'_>; N]) + Send + Sync + 'static>(
        &self,
        batches: [Batch; N],
        body: Body,
    ) -> impl Fn(&Team) -> Status + Send + Sync + use<N, Body> {
        let count = self.count;
        move |team| {
            let all = Members::of_all(&batches)?;
            team.share_out(count, |team, index| body(team, index, all.each_ref().map(|members| members.at(index))));
            Ok(())
        }
    }

    /// Writes a number for each member. If they go to the host, it waits for them.
    pub fn run_for_results<const N: usize>(
        &self,
        element: ElementType,
        to: ResultPointer,
        cycles: f64,
        batches: [Batch; N],
        body: impl Fn(&Team, [Tensor<'_>; N]) -> Complex64 + Send + Sync + 'static,
    ) -> Status {
        let cycles = cycles * self.count as f64;
        if self.uses_device_pointers || self.count == 0 {
            let results = self.queue.packed("result", Address(to.address()), element.ty, &element.lens(self.count))?;
            let work = self.for_each_member(batches, move |team, index, members| {
                let value = body(team, members);
                let result = results.tensor().narrowed(0, index..index + 1);
                Field::store(Queue::simd(), &[value.re, value.im][..element.parts()], &result);
            });
            return self.queue.try_run(cycles, work);
        }
        ensure!(!to.is_null(), Pointer, "result is null");
        let bytes = self.count.saturating_mul(element.size()) as u64;
        let has_room = self.count == 1 || is_accessible(to.address(), bytes, Intent::Write);
        ensure!(has_room, Pointer, "result has no room for {} numbers", self.count);
        let values = Arc::new(Mutex::new(vec![Complex64::ZERO; self.count]));
        let shared = values.clone();
        let work = self.for_each_member(batches, move |team, index, members| {
            let value = body(team, members);
            shared.lock()[index] = value;
        });
        self.queue.run_and_wait(cycles, work)?;
        let parts_of = |value: &Complex64| [value.re, value.im].into_iter().take(element.parts());
        let parts: Vec<f64> = values.lock().iter().flat_map(parts_of).collect();
        put_host_values("result", &to, element.ty, &parts)
    }
}
