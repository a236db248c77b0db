//! A running kernel's way into memory.

use crate::{AddressSpace, Allocation, HostMapping, HostUse, Intent, MemoryKind};
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

const MOST_ASKED_FOR: usize = 8;

/// How the checks treat a kernel's accesses.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// An allocation ends at its last byte, and not with its page.
    pub exact_bounds: bool,
    /// An observer notes the bytes that the kernel writes.
    pub writes_are_followed: bool,
    /// The kernel reaches all of the program's own memory.
    pub reaches_pageable: bool,
}

/// Holds every allocation that it has given out, so each [`Span`]'s extent stays mapped until the view is released.
pub struct View {
    space: Arc<AddressSpace>,
    /// A bit for each device whose memory is within reach.
    devices: u64,
    rules: Rules,
    launch_data: Arc<[AtomicU64]>,
    held: BTreeMap<u64, Held>,
    /// Those that observers have asked for last. They do so for each access.
    asked_for: Vec<Arc<Allocation>>,
    pageable: Vec<HostMapping>,
    /// The spans that were last given out for each [`Intent`], with the latest first.
    recent: [[(u64, u64); 4]; 2],
    /// The last registered range that was found to be unmapped.
    lost: Range<u64>,
}

/// An allocation that a kernel has touched, with the answers that would be slow to ask for again.
struct Held {
    allocation: Arc<Allocation>,
    _host_use: Option<HostUse>,
    host_allows_writes: bool,
    /// The kernel may only read a part of it, or all.
    is_protected: bool,
}

/// Addresses that a kernel may touch.
#[derive(Clone, Copy)]
pub struct Span<'v> {
    start: u64,
    end: u64,
    view: PhantomData<&'v mut View>,
}

impl View {
    /// `launch_data` is within reach too, without an entry in the table.
    pub fn new(space: Arc<AddressSpace>, devices: u64, launch_data: Arc<[AtomicU64]>) -> Self {
        Self {
            space,
            devices,
            rules: Rules::default(),
            launch_data,
            held: BTreeMap::new(),
            asked_for: Vec::new(),
            pageable: Vec::new(),
            recent: Default::default(),
            lost: 0..0,
        }
    }

    pub fn with_rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    pub fn space(&self) -> &AddressSpace {
        &self.space
    }

    /// The one that holds `address`, if it is within reach.
    #[inline]
    pub fn allocation(&mut self, address: u64) -> Option<&Allocation> {
        let is_holder = |allocation: &Arc<Allocation>| allocation.record.holds(address, 1);
        if let Some(at) = self.asked_for.iter().position(is_holder) {
            return Some(&self.asked_for[at]);
        }
        self.span(address, Intent::Read)?;
        let (_, Held { allocation, .. }) = self.held.range(..=address).next_back()?;
        is_holder(allocation).then_some(())?;
        self.asked_for.truncate(MOST_ASKED_FOR - 1);
        self.asked_for.insert(0, allocation.clone());
        Some(allocation)
    }

    fn extent(&self, allocation: &Allocation) -> Range<u64> {
        let record = allocation.record;
        if self.rules.exact_bounds && record.kind != MemoryKind::Runtime {
            record.start..record.end()
        } else {
            record.pages()
        }
    }

    /// Lets go of all allocations. No extent that it gave out may be used after this.
    pub fn release(&mut self) {
        self.held.clear();
        self.asked_for.clear();
        self.pageable.clear();
        self.lost = 0..0;
        self.recent = Default::default();
    }

    pub fn launch_data(&self) -> Range<u64> {
        let range = self.launch_data.as_ptr_range();
        range.start as u64..range.end as u64
    }

    /// The span that holds `address`, if the kernel may do this there.
    #[inline]
    pub fn span(&mut self, address: u64, intent: Intent) -> Option<Span<'_>> {
        let known = self.recent[intent as usize].iter().copied().find(|&(start, end)| (start..end).contains(&address));
        let (start, end) = known.or_else(|| self.look_up(address, intent))?;
        Some(Span { start, end, view: PhantomData })
    }

    /// Whether a store to an address that has no span may be left out. That is so for memory that the program has
    /// registered and then freed: a card writes to the pages that its driver pinned, which nothing can read any more.
    #[cold]
    pub fn drops_store(&mut self, address: u64) -> bool {
        if self.rules.exact_bounds {
            return false;
        }
        if !self.lost.contains(&address) {
            let Some(lost) = self.space.find(address).filter(|it| !it.host_allows(Intent::Read)) else { return false };
            self.lost = lost.record.pages();
            rukh_report::note(
                "a kernel wrote to registered memory that the program has freed, and the write was dropped; \
                 call hipHostUnregister before freeing it, and use --check memory to find the line",
            );
        }
        true
    }

    #[cold]
    fn look_up(&mut self, address: u64, intent: Intent) -> Option<(u64, u64)> {
        let range = match self.launch_data() {
            launch_data if launch_data.contains(&address) => launch_data,
            _ => self.allowed_around(address, intent).or_else(|| self.pageable_around(address, intent))?,
        };
        let recent = &mut self.recent[intent as usize];
        recent.rotate_right(1);
        recent[0] = (range.start, range.end);
        Some(recent[0])
    }

    fn allowed_around(&mut self, address: u64, intent: Intent) -> Option<Range<u64>> {
        let before = self.held.range(..=address).next_back();
        let start = match before.filter(|(_, held)| self.extent(&held.allocation).contains(&address)) {
            Some((&start, _)) => start,
            None => self.hold(address)?,
        };
        let held = &self.held[&start];
        let extent = self.extent(&held.allocation);
        match intent {
            Intent::Read => Some(extent),
            Intent::Write if !held.host_allows_writes => None,
            Intent::Write if !held.is_protected => Some(extent),
            Intent::Write => held.allocation.writable_around(address, extent, self.devices),
        }
    }

    fn pageable_around(&mut self, address: u64, intent: Intent) -> Option<Range<u64>> {
        if self.rules.reaches_pageable && !self.pageable.iter().any(|known| known.range.contains(&address)) {
            self.pageable.push(self.space.pageable_around(address)?);
        }
        let mapping = self.pageable.iter().find(|known| known.range.contains(&address))?;
        (intent == Intent::Read || mapping.is_writable).then(|| mapping.range.clone())
    }

    /// Takes the allocation at `address` from the table, if it is within reach, and gives its start.
    fn hold(&mut self, address: u64) -> Option<u64> {
        let allocation = self.space.find(address)?;
        let extent = self.extent(&allocation);
        if !allocation.is_reached_from(self.devices) || !extent.contains(&address) || allocation.is_withdrawn() {
            return None;
        }
        let host_allows_writes = allocation.host_allows(Intent::Write);
        if !host_allows_writes && !allocation.host_allows(Intent::Read) {
            return None;
        }
        if !self.rules.writes_are_followed {
            allocation.stop_following_writes();
        }
        let is_protected = allocation.writable_around(address, extent.clone(), self.devices) != Some(extent);
        let start = allocation.record.start;
        self.held
            .insert(start, Held { _host_use: allocation.use_on_host(), allocation, host_allows_writes, is_protected });
        Some(start)
    }
}

/// Runs `$body` with `$atomic` as a cell of `$size` bytes at `$address`, and `$integer` as its type.
macro_rules! with_cell {
    ($address:expr, $size:expr, |$atomic:ident: $integer:ident| $body:expr) => {
        match $size {
            1 => with_cell!(@ $address, AtomicU8, u8, $atomic, $integer, $body),
            2 => with_cell!(@ $address, AtomicU16, u16, $atomic, $integer, $body),
            4 => with_cell!(@ $address, AtomicU32, u32, $atomic, $integer, $body),
            _ => with_cell!(@ $address, AtomicU64, u64, $atomic, $integer, $body),
        }
    };
    (@ $address:expr, $cell:ty, $ty:ty, $atomic:ident, $integer:ident, $body:expr) => {{
        type $integer = $ty;
        // SAFETY: the caller has checked that the address is aligned and within a span, which its view keeps mapped.
        let $atomic = unsafe { <$cell>::from_ptr($address as *mut $integer) };
        $body
    }};
}

/// Sizes are 1, 2, 4 or 8. An aligned access is indivisible; any other goes byte by byte. Outside the span, each
/// method gives `None`.
#[allow(clippy::useless_conversion, clippy::unnecessary_cast, reason = "one macro serves all sizes")]
impl Span<'_> {
    pub fn range(self) -> Range<u64> {
        self.start..self.end
    }

    #[inline]
    pub fn holds(self, address: u64, size: u64) -> bool {
        address >= self.start && address <= self.end && size <= self.end - address
    }

    #[inline]
    fn is_cell(self, address: u64, size: u8) -> Option<bool> {
        (matches!(size, 1 | 2 | 4 | 8) && self.holds(address, size.into()))
            .then_some(address & (u64::from(size) - 1) == 0)
    }

    #[inline]
    pub fn read(self, address: u64, size: u8) -> Option<u64> {
        Some(match self.is_cell(address, size)? {
            true => with_cell!(address, size, |cell: T| cell.load(Ordering::Acquire).into()),
            false => self.read_bytes(address, size)?,
        })
    }

    /// Those that start at an aligned address, as cells.
    #[inline]
    pub fn words(&self, address: u64, count: usize) -> Option<&[AtomicU32]> {
        let is_inside = address.is_multiple_of(4) && self.holds(address, 4 * count as u64);
        // SAFETY: they are aligned and within the span, which its view keeps mapped.
        is_inside.then(|| unsafe { std::slice::from_raw_parts(address as *const AtomicU32, count) })
    }

    /// A copy for later. Bytes that another thread writes meanwhile may be old or new.
    #[inline]
    pub fn append_to(self, range: Range<u64>, bytes: &mut Vec<u8>) {
        let length = range.end.saturating_sub(range.start);
        if self.holds(range.start, length) {
            // SAFETY: they are within the span, which its view keeps mapped.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(range.start as *const u8, length as usize) });
        }
    }

    #[cold]
    fn read_bytes(self, address: u64, size: u8) -> Option<u64> {
        (0..u64::from(size)).map(|at| Some(self.read(address + at, 1)? << (8 * at))).sum()
    }

    #[inline]
    pub fn write(self, address: u64, size: u8, value: u64) -> Option<()> {
        match self.is_cell(address, size)? {
            true => with_cell!(address, size, |cell: T| cell.store(value as T, Ordering::Release)),
            false => self.write_bytes(address, size, value)?,
        }
        Some(())
    }

    #[cold]
    fn write_bytes(self, address: u64, size: u8, value: u64) -> Option<()> {
        (0..u64::from(size)).try_for_each(|at| self.write(address + at, 1, value >> (8 * at)))
    }

    /// As [`Self::read`], but the size may be 16 too.
    #[inline]
    pub fn read_wide(self, address: u64, size: u8) -> Option<u128> {
        match size {
            // SAFETY: it is aligned and within the span, which its view keeps mapped.
            16 if address.is_multiple_of(16) && self.holds(address, 16) => Some(unsafe { crate::quad::load(address) }),
            16 => Some(u128::from(self.read(address, 8)?) | u128::from(self.read(address + 8, 8)?) << 64),
            _ => self.read(address, size).map(u128::from),
        }
    }

    /// As [`Self::write`], but the size may be 16 too.
    #[inline]
    pub fn write_wide(self, address: u64, size: u8, value: u128) -> Option<()> {
        match size {
            16 if address.is_multiple_of(16) && self.holds(address, 16) => {
                // SAFETY: it is aligned and within the span, which its view keeps mapped.
                unsafe { crate::quad::store(address, value) };
                Some(())
            }
            16 => self.write(address, 8, value as u64).and_then(|()| self.write(address + 8, 8, (value >> 64) as u64)),
            _ => self.write(address, size, value as u64),
        }
    }

    /// Replaces a value by what `change` makes of it, which may be asked more than once.
    #[inline]
    pub fn update(self, address: u64, size: u8, mut change: impl FnMut(u64) -> u64) -> Option<()> {
        if !self.is_cell(address, size)? {
            return self.write(address, size, change(self.read(address, size)?));
        }
        with_cell!(address, size, |cell: T| _ =
            cell.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |old| Some(change(old.into()) as T)));
        Some(())
    }
}
