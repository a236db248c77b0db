//! Notes what the running instruction stores, and whether it has a finding.
//!
//! A finding comes in the middle of an instruction, where no workgroup can be put aside. So the instruction goes on,
//! and what it has changed is put back for as long as the workgroup is stopped.

use crate::thread::flat_address;
use rukh_exec::{Observer, Shared, StoreLog, Touch, WaveState, lanes_of, locate};
use rukh_ir::{Action, Space};
use rukh_report::Finding;
use std::cell::RefCell;
use std::ops::Range;

#[derive(Default)]
pub struct Seen {
    /// Each lane that writes, with the flat addresses.
    pub stores: Vec<(u32, Range<u64>)>,
    pub log: StoreLog,
    /// The first.
    pub finding: Option<Finding>,
    /// The wave's registers and the LDS as they were then.
    pub before: Option<(Vec<u32>, Vec<u8>)>,
}

thread_local! {
    /// `None` unless this thread collects its findings.
    static SEEN: RefCell<Option<Seen>> = const { RefCell::new(None) };
}

/// Gives what the action has done on this thread.
pub fn during<T>(action: impl FnOnce() -> T) -> (T, Seen) {
    SEEN.set(Some(Seen::default()));
    let result = action();
    (result, SEEN.take().unwrap_or_default())
}

/// Tells whether this thread collects its findings.
pub fn collect(finding: &Finding) -> bool {
    SEEN.with_borrow_mut(|seen| seen.as_mut().map(|seen| seen.finding.get_or_insert_with(|| finding.clone())).is_some())
}

/// It must come after the checks among the observers.
pub struct Spy;

impl Observer for Spy {
    fn instruction(&mut self, _: u32, wave: &WaveState, shared: &mut Shared) {
        SEEN.with_borrow_mut(|seen| {
            if let Some(seen) = seen.as_mut().filter(|seen| seen.finding.is_some()) {
                seen.before.get_or_insert_with(|| (wave.registers.clone(), shared.lds.to_vec()));
            }
        });
    }

    fn access(&mut self, touch: &Touch<'_>, wave: &WaveState, shared: &mut Shared) {
        self.instruction(touch.access.pc, wave, shared);
        let access = touch.access;
        SEEN.with_borrow_mut(|seen| {
            let Some(seen) = seen.as_mut().filter(|_| access.action != Action::Load) else { return };
            for lane in lanes_of(touch.mask) {
                let start = flat_address(access.space, touch.addresses[lane]);
                let bytes = start..start.saturating_add(access.bytes());
                // To undo an atomic could lose another stream's.
                if locate(Space::Flat, start).0 == Space::Global && access.action == Action::Store {
                    seen.log.note(bytes.clone(), shared);
                }
                seen.stores.push((lane as u32, bytes));
            }
        });
    }
}
