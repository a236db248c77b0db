//! Advice about managed memory. That is the host's and never has to move, so advice is only kept, page by page.

use crate::error::require;
use crate::{Address, Result};
use parking_lot::Mutex;
use rukh_memory::{PAGE, Record};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Host,
    Device(usize),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Advice {
    pub is_read_mostly: bool,
    /// `None` while it is as it was allocated.
    pub is_coarse: Option<bool>,
    pub preferred: Option<Place>,
    pub prefetched: Option<Place>,
    /// A bit for each place that will access it.
    users: u128,
}

impl Advice {
    fn bit(place: Place) -> u128 {
        match place {
            Place::Host => 1,
            Place::Device(index) => 2 << index,
        }
    }

    pub fn is_accessed_by(&self, place: Place) -> bool {
        self.users & Self::bit(place) != 0
    }

    pub fn set_accessed_by(&mut self, place: Place, is_accessed: bool) {
        self.users &= !Self::bit(place);
        if is_accessed {
            self.users |= Self::bit(place);
        }
    }
}

struct Advised {
    start: Address,
    /// The advice from each address on, up to the next.
    stretches: BTreeMap<u64, Advice>,
}

/// By the allocation's serial number.
static ADVICE: Mutex<BTreeMap<u64, Advised>> = Mutex::new(BTreeMap::new());

pub(super) fn forget(record: &Record) {
    ADVICE.lock().remove(&record.serial);
}

pub(crate) fn forget_freed() {
    ADVICE.lock().retain(|&serial, advised| advised.start.record().is_ok_and(|record| record.serial == serial));
}

/// Gives `visit` the advice for each stretch of the range's pages.
pub fn visit<T>(address: Address, size: u64, visit: impl FnMut(&mut Advice) -> T) -> Result<Vec<T>> {
    let record = address.record()?;
    require(size > 0 && record.holds(address.0, size))?;
    let pages = address.0 / PAGE * PAGE..(address.0 + size).next_multiple_of(PAGE);
    let mut all = ADVICE.lock();
    let fresh = || Advised { start: Address(record.start), stretches: BTreeMap::new() };
    let stretches = &mut all.entry(record.serial).or_insert_with(fresh).stretches;
    for edge in [pages.start, pages.end] {
        let before = stretches.range(..=edge).next_back();
        stretches.insert(edge, before.map(|(_, advice)| *advice).unwrap_or_default());
    }
    Ok(stretches.range_mut(pages).map(|(_, advice)| advice).map(visit).collect())
}
