//! What the JIT attaches to a wave and to a workgroup.

use crate::calls::Site;
use rukh_exec::{AlignedBytes, Fault, Shared, WaveState};
use rukh_ir::Entry;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct WaveData {
    /// The number of the region that the wave is in, whether or not that is compiled.
    pub region: u32,
    /// The workgroup's `work` when the wave came to that region.
    pub work_at_entry: u64,
    /// While the wave is suspended: the identity of the code that it is in, and the point at which it resumes.
    pub suspended_in: u64,
    pub resume_point: u32,
    /// The values that live across that point, in the code's own layout.
    pub frame: AlignedBytes,
}

impl WaveData {
    #[inline]
    pub fn of(wave: &mut WaveState) -> &mut Self {
        let data = wave.attachments.get_or_default::<Self>();
        // The last workgroup's wave may have left these.
        if wave.pc.is_none() {
            data.region = 0;
            data.work_at_entry = 0;
        }
        data
    }
}

/// It goes when the workgroup retires, since the allocations that the sites describe may then be unmapped.
#[derive(Default)]
pub(crate) struct GroupData {
    /// What compiled code has learnt of memory: for each code that has run, its identity and a site for each access.
    sites: Vec<(u64, Vec<Site>)>,
    /// Whether the workgroup began in the second, quicker code of the kernel's first region.
    pub is_in_best_code: bool,
    /// The numbers of the regions that its waves have entered.
    pub regions: FxHashMap<Entry, u32>,
    /// Why compiled code has stopped.
    pub fault: Option<Box<Fault>>,
}

impl GroupData {
    #[inline]
    pub fn of(shared: &mut Shared) -> &mut Self {
        shared.attachments.get_or_default()
    }

    /// The sites of one code, which has so many.
    #[inline]
    pub fn sites(&mut self, code: u64, count: usize) -> &mut [Site] {
        let at = self.sites.binary_search_by_key(&code, |(owner, _)| *owner).unwrap_or_else(|at| {
            self.sites.insert(at, (code, vec![Site::default(); count]));
            at
        });
        &mut self.sites[at].1
    }
}
