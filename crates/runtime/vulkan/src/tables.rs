//! Keeps the tables that lead from the host's pages to the card's addresses, and imports what lies on the host.

use crate::buffer::{Buffer, Mapped, Reader};
use crate::card::Card;
use crate::residents::Residents;
use ash::prelude::VkResult;
use rukh_memory::{Allocation, Intent, PAGE};
use rukh_spirv::interface::pages;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

const ENTRIES: usize = 1 << pages::TABLE_BITS;
const _: () = assert!(PAGE == 1 << pages::PAGE_BITS);

/// What is too large for one buffer is imported in pieces of this size.
/// Every driver can make a buffer that is a page longer.
const PIECE_BYTES: u64 = 1 << 29;

/// The pages of an allocation, of several registered ones that touch each other, or of a piece of either.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Region {
    pub pages: Range<u64>,
    /// Where the card's view of it ends. A piece has the next one's first page too, for accesses that span the two.
    pub end: u64,
    pub is_writable: bool,
    /// The latest of its allocations' serial numbers, since the program may have mapped other memory there.
    serial: u64,
    /// The card's address of it, if it lies there.
    on_card: Option<u64>,
}

struct Known {
    region: Region,
    import: Option<Buffer>,
}

impl Region {
    fn pieces(self, largest_buffer: u64) -> impl Iterator<Item = Self> {
        let bytes = self.end - self.pages.start;
        let step = if bytes <= largest_buffer { bytes } else { PIECE_BYTES };
        self.pages.clone().step_by(step as usize).map(move |start| {
            let end = self.end.min(start + step);
            Self { pages: start..end, end: self.end.min(end + PAGE), ..self }
        })
    }
}

impl Known {
    /// The card's address less the host's.
    fn distance(&self) -> u64 {
        let address = self.import.as_ref().map(|import| import.address).or(self.region.on_card);
        address.unwrap_or(0).wrapping_sub(self.region.pages.start)
    }
}

pub(crate) struct Tables {
    card: &'static Card,
    /// By their starts.
    known: BTreeMap<u64, Known>,
    directory: Mapped,
    /// The directory leads there for each stretch that has no table.
    _empty: Mapped,
    tables: BTreeMap<u64, Mapped>,
}

/// `allocations` are in the order of their addresses.
pub(crate) fn regions(allocations: &[Arc<Allocation>], reach: u64, residents: &Residents) -> Vec<Region> {
    let mut regions: Vec<Region> = Vec::new();
    for allocation in allocations {
        let pages = allocation.record.pages();
        let is_open = allocation.writable_around(pages.start, pages.clone(), reach) == Some(pages.clone());
        let is_writable = is_open && allocation.host_allows(Intent::Write);
        let serial = allocation.record.serial;
        match regions.last_mut() {
            Some(last) if last.pages.end >= pages.start && last.is_writable == is_writable => {
                last.pages.end = pages.end;
                last.end = pages.end;
                last.serial = last.serial.max(serial);
            }
            last => {
                let pages = last.map_or(0, |last| last.pages.end).max(pages.start)..pages.end;
                let on_card = residents.locate(pages.start).map(|(buffer, _)| buffer.address);
                regions.extend((!pages.is_empty()).then_some(Region {
                    end: pages.end,
                    pages,
                    is_writable,
                    serial,
                    on_card,
                }));
            }
        }
    }
    regions
}

impl Tables {
    pub fn new(card: &'static Card) -> VkResult<Self> {
        let empty = Mapped::new(card, 8 * ENTRIES, Reader::Card)?;
        let mut directory = Mapped::new(card, 8 * ENTRIES, Reader::Card)?;
        directory.words().fill(empty.buffer.address);
        Ok(Self { card, known: BTreeMap::new(), directory, _empty: empty, tables: BTreeMap::new() })
    }

    /// The card's address of it.
    pub fn directory(&self) -> u64 {
        self.directory.buffer.address
    }

    /// Makes the tables lead to these regions, which are in order, and to nothing else. The caller must hold their
    /// allocations until its dispatches are over.
    pub fn update(&mut self, wanted: Vec<Region>) -> VkResult<()> {
        let largest = self.card.candidate.largest_buffer;
        let wanted: Vec<_> = wanted.into_iter().flat_map(|region| region.pieces(largest)).collect();
        let is_wanted = |region: &Region| {
            let found = wanted.binary_search_by_key(&region.pages.start, |region| region.pages.start);
            found.is_ok_and(|at| wanted[at] == *region)
        };
        let stale = self.known.iter().filter(|(_, known)| !is_wanted(&known.region)).map(|(&start, _)| start);
        Vec::from_iter(stale).into_iter().for_each(|start| self.forget(start));
        for region in wanted {
            if !self.known.contains_key(&region.pages.start) {
                self.add(region)?;
            }
        }
        Ok(())
    }

    /// The region that starts there, if one does.
    pub fn forget(&mut self, start: u64) {
        if let Some(known) = self.known.remove(&start) {
            self.fill(known.region.pages, |_| 0);
        }
    }

    fn add(&mut self, region: Region) -> VkResult<()> {
        let pages = region.pages.clone();
        let end = region.end;
        #[allow(unsafe_code, reason = "only here is it known that the pages are there")]
        // SAFETY: a dispatch runs only after an update, whose caller holds every allocation that is still imported.
        let import = || unsafe { Buffer::import(self.card, pages.start..end) };
        let known = Known { import: region.on_card.is_none().then(import).transpose()?, region };
        for stretch in stretch_of(pages.start)..=stretch_of(pages.end - 1) {
            if let Entry::Vacant(room) = self.tables.entry(stretch) {
                let table = room.insert(Mapped::new(self.card, 8 * ENTRIES, Reader::Card)?);
                self.directory.words()[stretch as usize % ENTRIES] = table.buffer.address;
            }
        }
        let entry = known.distance() | pages::READABLE | if known.region.is_writable { pages::WRITABLE } else { 0 };
        self.fill(pages.clone(), |page| if page + PAGE < end { entry | pages::CONTINUED } else { entry });
        self.known.insert(pages.start, known);
        Ok(())
    }

    fn fill(&mut self, pages: Range<u64>, entry_of: impl Fn(u64) -> u64) {
        for page in pages.step_by(PAGE as usize) {
            if let Some(table) = self.tables.get_mut(&stretch_of(page)) {
                table.words()[(page / PAGE) as usize % ENTRIES] = entry_of(page);
            }
        }
    }

    /// The region that holds an address, and what turns its addresses into the card's.
    pub fn find(&self, address: u64) -> Option<(&Region, u64)> {
        let (_, known) = self.known.range(..=address).next_back()?;
        known.region.pages.contains(&address).then(|| (&known.region, known.distance()))
    }
}

fn stretch_of(address: u64) -> u64 {
    address >> (pages::PAGE_BITS + pages::TABLE_BITS)
}
