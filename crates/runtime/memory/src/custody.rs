//! Device memory whose bytes are away, on a real GPU.
//!
//! An allocation keeps its addresses while it is away, but the host can neither read nor write there. Whoever is about
//! to use its pages takes a [`HostUse`], which brings it home and keeps it there.
//!
//! A user counts itself and then looks whether the allocation is away, and [`Allocation::leave`] does the two the other
//! way round. So at least one of them sees the other.

use crate::pages::Pages;
use crate::{Allocation, MemoryKind};
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

/// Keeps the bytes of the allocations that are away. It makes one move at a time, and each method waits for that.
pub trait Custodian: Send + Sync {
    /// Does nothing if the allocation with that address is at home.
    fn bring_home(&self, address: u64);

    /// # Safety
    /// Each range lies within an allocation that is away, or is valid on the host. They do not overlap.
    unsafe fn copy(&self, to: u64, from: u64, length: usize);

    /// Repeats the four bytes of `pattern`. Gives false, and does nothing, if the allocation is at home.
    fn fill(&self, to: u64, length: usize, pattern: [u8; 4]) -> bool;
}

static CUSTODIAN: OnceLock<Arc<dyn Custodian>> = OnceLock::new();

/// It must come before the first allocation that may leave. Gives false if the process has one already.
pub fn appoint(custodian: Arc<dyn Custodian>) -> bool {
    CUSTODIAN.set(custodian).is_ok()
}

#[derive(Default)]
pub(crate) struct Whereabouts {
    is_away: AtomicBool,
    host_users: AtomicUsize,
}

/// While it is held, an allocation does not leave.
pub struct HostUse(Arc<Allocation>);

impl HostUse {
    /// `None` if the allocation can never be away.
    pub(crate) fn without_homecoming(allocation: &Arc<Allocation>) -> Option<Self> {
        (CUSTODIAN.get().is_some() && allocation.record.kind == MemoryKind::Device).then(|| Self::of(allocation))
    }

    fn of(allocation: &Arc<Allocation>) -> Self {
        allocation.whereabouts.host_users.fetch_add(1, SeqCst);
        Self(allocation.clone())
    }

    /// If the allocation is away.
    pub(crate) fn custodian(&self) -> Option<&'static dyn Custodian> {
        CUSTODIAN.get().filter(|_| self.0.is_away()).map(|custodian| &**custodian)
    }
}

impl Clone for HostUse {
    fn clone(&self) -> Self {
        Self::of(&self.0)
    }
}

impl Drop for HostUse {
    fn drop(&mut self) {
        self.0.whereabouts.host_users.fetch_sub(1, SeqCst);
    }
}

impl Allocation {
    /// `None` if it can never be away.
    pub fn use_on_host(self: &Arc<Self>) -> Option<HostUse> {
        let host_use = HostUse::without_homecoming(self)?;
        host_use.custodian().inspect(|custodian| custodian.bring_home(self.record.start));
        Some(host_use)
    }

    /// For memory that others are about to map.
    pub(crate) fn stay_home(&self) {
        self.whereabouts.host_users.fetch_add(1, SeqCst);
        CUSTODIAN.get().filter(|_| self.is_away()).inspect(|custodian| custodian.bring_home(self.record.start));
    }

    pub fn is_away(&self) -> bool {
        self.whereabouts.is_away.load(SeqCst)
    }

    /// Whether it is worth a try.
    pub fn may_leave(&self) -> bool {
        self.record.kind == MemoryKind::Device && self.whereabouts.host_users.load(SeqCst) == 0 && !self.is_away()
    }

    /// Hands its pages' bytes to `take`, and gives the pages up if that succeeds. Tells whether it has left.
    ///
    /// # Safety
    /// Only the custodian may call this, for an allocation that is at home, and it must then keep the bytes.
    pub unsafe fn leave(&self, take: impl FnOnce(&[u8]) -> bool) -> bool {
        self.whereabouts.is_away.store(true, SeqCst);
        let is_free = self.whereabouts.host_users.load(SeqCst) == 0;
        let hand_over = |pages: &Pages| pages.hand_over(self.record.pages(), take);
        let has_left = is_free && self.own_pages().is_ok_and(hand_over);
        self.whereabouts.is_away.store(has_left, SeqCst);
        has_left
    }

    /// Gives it pages again, with the bytes that `fill` puts there. Only its custodian has a reason to.
    pub fn come_home(&self, fill: impl FnOnce(&mut [u8])) -> io::Result<()> {
        if self.is_away() {
            self.own_pages()?.renew(self.record.pages(), fill)?;
            self.whereabouts.is_away.store(false, SeqCst);
        }
        Ok(())
    }
}
