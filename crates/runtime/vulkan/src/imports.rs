//! Gives the card the program's allocations, and keeps the tables that lead from the host's pages to them.

use crate::card::{Buffer, Card, Mapped};
use ash::prelude::VkResult;
use rukh_exec::Refusal;
use rukh_memory::{AddressSpace, Allocation, Intent, MemoryKind, PAGE};
use rukh_spirv::interface::{Window, pages};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

const ENTRIES: usize = 1 << pages::TABLE_BITS;
const _: () = assert!(PAGE == 1 << pages::PAGE_BITS);

struct Import {
    pages: Range<u64>,
    is_writable: bool,
    buffer: Buffer,
}

impl Import {
    fn distance(&self) -> u64 {
        self.buffer.address.wrapping_sub(self.pages.start)
    }
}

pub(crate) struct Imports {
    card: &'static Card,
    /// By the allocation's start and its serial number.
    held: BTreeMap<[u64; 2], Import>,
    directory: Mapped,
    /// The directory leads there for each stretch that has no table.
    _empty: Mapped,
    tables: BTreeMap<u64, Mapped>,
}

fn key_of(allocation: &Allocation) -> [u64; 2] {
    [allocation.record.start, allocation.record.serial]
}

impl Imports {
    pub fn new(card: &'static Card) -> VkResult<Self> {
        let empty = card.allocate(ENTRIES)?;
        let mut directory = card.allocate(ENTRIES)?;
        directory.words().fill(empty.buffer.address);
        Ok(Self { card, held: BTreeMap::new(), directory, _empty: empty, tables: BTreeMap::new() })
    }

    /// The card's address of it.
    pub fn directory(&self) -> u64 {
        self.directory.buffer.address
    }

    /// Makes the tables lead to all that these devices reach, and to nothing else. The caller must hold the result
    /// until its dispatches are over.
    pub fn update(&mut self, space: &AddressSpace, reach: u64) -> Result<Vec<Arc<Allocation>>, Refusal> {
        let mut wanted = space.all();
        wanted.retain(|allocation| allocation.is_reached_from(reach) && allocation.host_allows(Intent::Read));
        wanted.retain(|allocation| allocation.record.size > 0);
        let is_wanted = |key: &[u64; 2]| wanted.binary_search_by_key(key, |allocation| key_of(allocation)).is_ok();
        let stale: Vec<_> = self.held.keys().copied().filter(|key| !is_wanted(key)).collect();
        for key in stale {
            self.forget(key);
        }
        for allocation in &wanted {
            // Its neighbours and its rights change without a trace in its record.
            if allocation.record.kind == MemoryKind::Mapped {
                return Err("the program maps memory into reservations");
            }
            if !self.held.contains_key(&key_of(allocation)) {
                self.add(allocation).map_err(|_| "the card cannot import some of the program's memory")?;
            }
        }
        Ok(wanted)
    }

    fn forget(&mut self, key: [u64; 2]) {
        let Some(import) = self.held.remove(&key) else { return };
        for page in import.pages.clone().step_by(PAGE as usize) {
            // Registered allocations may share their first or last page.
            let heir = self.holder(page).map_or(0, |heir| entry_of(heir, page));
            let table = self.tables.get_mut(&stretch_of(page));
            table.into_iter().for_each(|table| table.words()[(page / PAGE) as usize % ENTRIES] = heir);
        }
    }

    fn add(&mut self, allocation: &Allocation) -> VkResult<()> {
        let pages = allocation.record.pages();
        #[allow(unsafe_code, reason = "only here is it known that the pages are there")]
        // SAFETY: a dispatch runs only after an update, whose caller holds every allocation that is still imported.
        let buffer = unsafe { self.card.import(pages.clone()) }?;
        let import = Import { pages: pages.clone(), is_writable: allocation.host_allows(Intent::Write), buffer };
        for stretch in stretch_of(pages.start)..=stretch_of(pages.end - 1) {
            if let Entry::Vacant(room) = self.tables.entry(stretch) {
                self.directory.words()[stretch as usize % ENTRIES] =
                    room.insert(self.card.allocate(ENTRIES)?).buffer.address;
            }
        }
        for page in pages.step_by(PAGE as usize) {
            let table = self.tables.get_mut(&stretch_of(page));
            table
                .into_iter()
                .for_each(|table| table.words()[(page / PAGE) as usize % ENTRIES] = entry_of(&import, page));
        }
        self.held.insert(key_of(allocation), import);
        Ok(())
    }

    fn holder(&self, address: u64) -> Option<&Import> {
        let (_, import) = self.held.range(..=[address | (PAGE - 1), u64::MAX]).next_back()?;
        import.pages.contains(&address).then_some(import)
    }

    /// On the allocation that holds the address. It is empty if there is none.
    pub fn window(&self, address: u64) -> Window {
        self.holder(address).map_or(Window::default(), |import| {
            let readable = import.pages.end - import.pages.start;
            let writable = if import.is_writable { readable } else { 0 };
            Window { start: import.pages.start, readable, writable, distance: import.distance() }
        })
    }
}

fn stretch_of(address: u64) -> u64 {
    address >> (pages::PAGE_BITS + pages::TABLE_BITS)
}

fn entry_of(import: &Import, page: u64) -> u64 {
    let writable = if import.is_writable { pages::WRITABLE } else { 0 };
    let continued = if page + PAGE < import.pages.end { pages::CONTINUED } else { 0 };
    import.distance() | pages::READABLE | writable | continued
}
