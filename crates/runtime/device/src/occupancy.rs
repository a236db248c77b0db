//! How many workgroups of a kernel the modelled card would hold at once.

use crate::{Kernel, MAX_THREADS};

/// A kernel on one multiprocessor: a compute unit, or from gfx10 on a pair of them.
pub struct Occupancy {
    pub multiprocessors: u32,
    lanes: u32,
    /// How many of its waves the registers have room for.
    waves: u32,
    /// How many of its workgroups LDS has room for.
    by_lds: u32,
    most_threads: u32,
}

impl Occupancy {
    pub fn of(kernel: &Kernel, dynamic_lds: u64) -> Self {
        const SIMDS: u32 = 4;
        let model = kernel.device.identity().model;
        let lanes = kernel.code.lanes();
        let by_registers = model.waves_by_registers(lanes, kernel.info.vector_registers);
        let lds_bytes = dynamic_lds.saturating_add(kernel.lds_bytes().into());
        Self {
            multiprocessors: model.multiprocessors(),
            lanes,
            waves: (SIMDS * by_registers).min(model.threads_per_multiprocessor() / lanes),
            by_lds: u64::from(model.lds_bytes()).checked_div(lds_bytes).map_or(u32::MAX, |count| count as u32),
            most_threads: kernel.info.max_threads.min(MAX_THREADS),
        }
    }

    /// For each multiprocessor; 0 if the kernel cannot run with such blocks.
    pub fn workgroups(&self, threads: u32) -> u32 {
        if !(1..=self.most_threads).contains(&threads) {
            return 0;
        }
        (self.waves / threads.div_ceil(self.lanes)).max(1).min(self.by_lds)
    }

    /// The largest block of those that keep the most threads alive, with at most `limit` threads.
    pub fn best_block(&self, limit: u32) -> u32 {
        let limit = limit.min(self.most_threads);
        let whole_waves = (self.lanes..=limit).step_by(self.lanes as usize);
        whole_waves.max_by_key(|&threads| threads * self.workgroups(threads)).unwrap_or(limit)
    }
}
