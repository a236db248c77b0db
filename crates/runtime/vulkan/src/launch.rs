//! Runs launches: short ones together, and long ones in slices.

use crate::closing;
use crate::kernel::Kernel;
use crate::queue::{BATCH_BYTES, Dispatch, LAUNCH_ALIGNMENT};
use crate::slices::next_box;
use crate::stage::Stage;
use crate::switches::tell;
use rukh_exec::{Offer, Scope, Setback};
use rukh_spirv::interface::Report;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// What the card should take over one submission. Drivers reset a card that is busy with one for seconds.
const SLICE: Duration = Duration::from_millis(50);
/// The first slice of a launch has so many workgroups, and each later one at most so many times the last's.
const FIRST_GROUPS: u64 = 256;
const MOST_GROWTH: f64 = 32.0;

/// With the number of the launch.
type Outcome<T> = Result<T, (usize, Setback)>;

fn groups_of(offer: &Offer<'_>) -> [u32; 3] {
    [0, 1, 2].map(|axis| offer.threads[axis].div_ceil(offer.block[axis]))
}

fn count_of(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).product()
}

impl Stage {
    /// As [`rukh_exec::Accelerator::run`].
    pub fn run(&mut self, scope: &Scope<'_>, offers: &[Offer<'_>]) -> Outcome<usize> {
        let refused = |refusal| (0, Setback::Refused(refusal));
        let _driver = closing::enter().map_err(refused)?;
        let starts = self.batch(offers);
        let offers = &offers[..starts.len().max(1)];
        let _reached = self.prepare(scope, offers.iter().flat_map(|offer| &offer.data).copied()).map_err(refused)?;
        self.queue.report.words().fill(0);
        match offers {
            [alone] => self.run_in_slices(scope, alone)?,
            _ => self.run_together(offers, &starts)?,
        }
        Ok(offers.len())
    }

    /// Where each launch starts in the queue's buffer, for those that are expected to be over within a slice.
    fn batch(&self, offers: &[Offer<'_>]) -> Vec<usize> {
        let limits = self.card.candidate.most_groups;
        let mut nanoseconds = 0u64;
        let mut end = 0;
        let admit = |offer: &Offer<'_>| {
            let kernel = Kernel::of(offer);
            let groups = groups_of(offer);
            let pace = kernel.pace.load(Relaxed);
            let start = end;
            nanoseconds = nanoseconds.saturating_add(pace.saturating_mul(count_of(groups)));
            end = (start + kernel.launch_bytes(offer)).next_multiple_of(LAUNCH_ALIGNMENT);
            let is_short = pace > 0 && Duration::from_nanos(nanoseconds) <= SLICE;
            (is_short && end <= BATCH_BYTES && (0..3).all(|axis| groups[axis] <= limits[axis])).then_some(start)
        };
        offers.iter().map_while(admit).collect()
    }

    fn run_together(&mut self, offers: &[Offer<'_>], starts: &[usize]) -> Outcome<()> {
        tell(format_args!("{} launches run together", offers.len()));
        let mut dispatches = Vec::new();
        for (number, (offer, &launch)) in offers.iter().zip(starts).enumerate() {
            let kernel = Kernel::of(offer);
            kernel.describe(offer, number, launch, starts.get(number + 1).copied(), self);
            dispatches.push(Dispatch { pipeline: &kernel.pipeline, launch, first: [0; 3], size: groups_of(offer) });
        }
        if self.time(offers, &dispatches)? > 2 * SLICE {
            // Other arguments have made one of them slower.
            offers.iter().for_each(|offer| Kernel::of(offer).pace.store(0, Relaxed));
        }
        Ok(())
    }

    fn run_in_slices(&mut self, scope: &Scope<'_>, offer: &Offer<'_>) -> Outcome<()> {
        let kernel = Kernel::of(offer);
        kernel.describe(offer, 0, 0, None, self);
        let groups = groups_of(offer);
        let expected = (SLICE.as_nanos() as u64).checked_div(kernel.pace.load(Relaxed));
        let mut most = expected.unwrap_or(0).min(FIRST_GROUPS * MOST_GROWTH as u64);
        let mut done = 0;
        let mut spent = Duration::ZERO;
        while done < count_of(groups) && !(scope.is_halted)() {
            let [first, size] = next_box(groups, self.card.candidate.most_groups, done, most.max(FIRST_GROUPS));
            let dispatch = Dispatch { pipeline: &kernel.pipeline, launch: 0, first, size };
            let time = self.time(std::slice::from_ref(offer), &[dispatch])?;
            done += count_of(size);
            spent += time;
            most = (count_of(size) as f64 * SLICE.div_duration_f64(time).min(MOST_GROWTH)) as u64;
            kernel.pace.store((spent.as_nanos() as u64).div_ceil(done), Relaxed);
        }
        Ok(())
    }

    /// Runs a dispatch of each launch, and tells how long that took.
    fn time(&mut self, offers: &[Offer<'_>], dispatches: &[Dispatch<'_>]) -> Outcome<Duration> {
        let start = Instant::now();
        self.queue.dispatch(dispatches).map_err(|error| (0, Setback::Lost(error.to_string())))?;
        match bytemuck::cast_slice::<_, Report>(self.queue.report.words())[0] {
            Report { event: 0, .. } => Ok(start.elapsed()),
            report => Err((report.launch as usize, Kernel::of(&offers[report.launch as usize]).explain(report, self))),
        }
    }
}
