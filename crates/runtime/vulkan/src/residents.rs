//! Moves device memory to a card that has its own, and back when the host needs it.

use crate::buffer::Buffer;
use crate::card::Card;
use crate::closing;
use crate::queue::{Queue, Spot};
use crate::switches::tell;
use ash::prelude::VkResult;
use rukh_memory::Allocation;
use rukh_report::{Finding, FindingKind};
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

/// With each homecoming, the card must want an allocation so many times more often before it gets it again. So what
/// both sides use by turns soon stays on the host, where the card reaches it over its bus.
const BACK_OFF: u64 = 8;

/// An allocation that the card has wanted.
struct Resident {
    allocation: Weak<Allocation>,
    /// While it is away from the host.
    buffer: Option<Buffer>,
    /// It also counts the times that there was no room for it.
    homecomings: u32,
    /// Since the last of those.
    requests: u64,
}

#[derive(Default)]
pub(crate) struct Residents {
    /// By their addresses on the host.
    all: BTreeMap<u64, Resident>,
}

/// Runs a transfer. If that fails the bytes are gone, which is a finding.
pub(crate) fn or_report(transfer: impl FnOnce() -> VkResult<()>) {
    let outcome = closing::enter().map_err(str::to_owned).and_then(|_driver| transfer().map_err(|it| it.to_string()));
    if let Err(cause) = outcome {
        let message = format!("memory that lies on the Vulkan device cannot be reached: {cause}");
        rukh_report::count(cause, 1, || Finding::new(FindingKind::Internal, message));
    }
}

impl Residents {
    /// Frees the card's memory of the allocations that are gone.
    pub fn tidy(&mut self) {
        self.all.retain(|_, resident| resident.allocation.strong_count() > 0);
    }

    /// Notes that a launch has a pointer to an allocation, and tells whether that should move to the card now.
    pub fn request(&mut self, allocation: &Arc<Allocation>) -> bool {
        if !allocation.may_leave() {
            return false;
        }
        let new = || Resident { allocation: Arc::downgrade(allocation), buffer: None, homecomings: 0, requests: 0 };
        let resident = self.all.entry(allocation.record.start).or_insert_with(new);
        resident.requests += 1;
        resident.requests >= BACK_OFF.saturating_pow(resident.homecomings)
    }

    /// The card must not have imported it. If it cannot move, it stays.
    pub fn admit(&mut self, allocation: &Allocation, card: &'static Card, queue: &mut Queue) {
        let Some(resident) = self.all.get_mut(&allocation.record.start) else { return };
        let pages = allocation.record.pages();
        #[allow(unsafe_code, reason = "only the custodian knows that it keeps the bytes")]
        // SAFETY: it was at home when it was requested, and the buffer is kept below.
        let takes = |buffer: &Buffer| unsafe { allocation.leave(|bytes| queue.write((buffer, 0), bytes).is_ok()) };
        resident.buffer = Buffer::on_card(card, pages.end - pages.start).ok().filter(takes);
        resident.requests = 0;
        match resident.buffer {
            Some(_) => tell(format_args!("{} bytes go to the card", allocation.record.size)),
            None => resident.homecomings += 1,
        }
    }

    fn holder(&self, address: u64) -> Option<(&Resident, Arc<Allocation>)> {
        let (_, resident) = self.all.range(..=address).next_back()?;
        let allocation = resident.allocation.upgrade().filter(|it| it.record.pages().contains(&address))?;
        Some((resident, allocation))
    }

    /// `None` for an address whose bytes are on the host.
    pub fn locate(&self, address: u64) -> Option<Spot<'_>> {
        let (resident, allocation) = self.holder(address)?;
        Some((resident.buffer.as_ref()?, address - allocation.record.start))
    }

    /// The addresses of those that are away.
    pub fn away(&self) -> Vec<u64> {
        self.all.iter().filter(|(_, resident)| resident.buffer.is_some()).map(|(&start, _)| start).collect()
    }

    /// Tells whether the address belongs to a resident, which is at home now.
    pub fn bring_home(&mut self, address: u64, queue: &mut Queue) -> bool {
        let Some((_, allocation)) = self.holder(address) else { return false };
        let Some(resident) = self.all.get_mut(&allocation.record.start) else { return false };
        let Some(buffer) = &resident.buffer else { return true };
        tell(format_args!("{} bytes come home", allocation.record.size));
        if let Err(error) = allocation.come_home(|bytes| or_report(|| queue.read((buffer, 0), bytes))) {
            rukh_report::error(&format!("the host has no room for memory that lies on the Vulkan device: {error}"));
            return false;
        }
        resident.buffer = None;
        resident.homecomings += 1;
        true
    }
}
