//! Advice about managed memory. That is the host's and never has to move, so advice is only kept, page by page.

use super::error::{Error, Status};
use super::graph::Restricted;
use super::memory::{HOST_NON_COHERENT, record_of};
use super::{Location, device_at, platform, require, stream};
use crate::handles::Handle;
use crate::pointers::{In, Out};
use parking_lot::Mutex;
use rukh_memory::{Kind, PAGE, Record};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::ops::Range;

const HOST: c_int = -1;
const NOWHERE: c_int = -2;

#[derive(Clone, Copy)]
struct Advice {
    is_read_mostly: bool,
    is_coarse: bool,
    preferred: c_int,
    prefetched: c_int,
    /// A bit for the host, and then one for each device.
    users: u128,
}

/// The advice from each address on, up to the next.
type Stretches = BTreeMap<u64, Advice>;

/// By the allocation's serial number, with its start.
static ADVICE: Mutex<BTreeMap<u64, (u64, Stretches)>> = Mutex::new(BTreeMap::new());

pub fn forget(record: &Record) {
    ADVICE.lock().remove(&record.serial);
}

pub fn forget_freed() {
    ADVICE.lock().retain(|&serial, (start, _)| record_of(*start).is_ok_and(|record| record.serial == serial));
}

/// Gives `visit` the advice for each stretch of the range's pages.
fn visit<T>(address: u64, size: u64, visit: impl FnMut(&mut Advice) -> T) -> Result<Vec<T>, Error> {
    let record = record_of(address)?;
    require(size > 0 && record.holds(address, size))?;
    let is_coarse = match record.kind {
        Kind::Pinned => record.flags & HOST_NON_COHERENT != 0,
        _ => record.is_on_device() && !matches!(record.flags, 1..=3),
    };
    let none = Advice { is_read_mostly: false, is_coarse, preferred: NOWHERE, prefetched: NOWHERE, users: 0 };
    let pages: Range<u64> = address / PAGE * PAGE..(address + size).next_multiple_of(PAGE);
    let mut all = ADVICE.lock();
    let (_, stretches) = all.entry(record.serial).or_insert_with(|| (record.start, Stretches::new()));
    for edge in [pages.start, pages.end] {
        stretches.insert(edge, stretches.range(..=edge).next_back().map_or(none, |(_, advice)| *advice));
    }
    Ok(stretches.range_mut(pages).map(|(_, advice)| advice).map(visit).collect())
}

fn check_place(place: c_int) -> Status {
    if place == HOST { Ok(()) } else { device_at(place).map(drop) }
}

fn place_of(location: Location) -> Result<c_int, Error> {
    match location.kind {
        Location::DEVICE => location.device().map(|device| device.index as c_int),
        2..=4 => Ok(HOST),
        _ => Err(Error::InvalidValue),
    }
}

fn advise(address: u64, size: u64, advice: c_int, place: c_int) -> Status {
    Restricted::SinceVersion7.check()?;
    require(matches!(advice, 1..=6 | 100 | 101))?;
    if matches!(advice, 3 | 5 | 6) {
        check_place(place)?;
    }
    let change = |known: &mut Advice| match advice {
        1 | 2 => known.is_read_mostly = advice == 1,
        3 | 4 => known.preferred = if advice == 3 { place } else { NOWHERE },
        5 => known.users |= 1 << (place + 1),
        6 => known.users &= !(1 << (place + 1)),
        _ => known.is_coarse = advice == 100,
    };
    visit(address, size, change).map(drop)
}

fn prefetch(address: u64, size: u64, place: c_int, stream: Handle) -> Status {
    stream::find(stream)?;
    visit(address, size, |_| ())?;
    check_place(place)?;
    visit(address, size, |known| known.prefetched = place).map(drop)
}

fn get(values: Out<c_int>, bytes: usize, attribute: c_int, address: u64, size: u64) -> Status {
    const ACCESSED_BY: c_int = 3;
    const COHERENCE: c_int = 100;
    const MIXED: c_int = 2;
    let all = visit(address, size, |known| *known)?;
    let common = |of: fn(&Advice) -> c_int, otherwise| {
        if all.iter().all(|known| of(known) == of(&all[0])) { of(&all[0]) } else { otherwise }
    };
    require(attribute == COHERENCE || record_of(address)?.kind == Kind::Managed)?;
    require(bytes == 4 || attribute == ACCESSED_BY && bytes > 0 && bytes.is_multiple_of(4))?;
    Ok(match attribute {
        1 => values.set(common(|known| known.is_read_mostly.into(), 0)),
        2 => values.set(common(|known| known.preferred, NOWHERE)),
        ACCESSED_BY => {
            let places = (0..platform()?.devices.len() as c_int).chain([HOST]);
            let users = places.filter(|place| all.iter().all(|known| known.users >> (place + 1) & 1 != 0));
            values.set_all(users.chain(std::iter::repeat(NOWHERE)).take(bytes / 4))
        }
        4 => values.set(common(|known| known.prefetched, NOWHERE)),
        COHERENCE => values.set(common(|known| known.is_coarse.into(), MIXED)),
        _ => return Err(Error::InvalidValue),
    }?)
}

export!(
    fn hipMemPrefetchAsync(address: u64, size: u64, place: c_int, stream: Handle) -> Status {
        prefetch(address, size, place, stream)
    }

    fn hipMemPrefetchAsync_v2(address: u64, size: u64, location: Location, flags: c_uint, stream: Handle) -> Status {
        require(flags == 0)?;
        prefetch(address, size, place_of(location)?, stream)
    }

    fn hipMemAdvise(address: u64, size: u64, advice: c_int, place: c_int) -> Status {
        advise(address, size, advice, place)
    }

    fn hipMemAdvise_v2(address: u64, size: u64, advice: c_int, location: Location) -> Status {
        advise(address, size, advice, place_of(location)?)
    }

    fn hipMemRangeGetAttribute(values: Out<c_int>, bytes: usize, attribute: c_int, address: u64, size: u64) -> Status {
        get(values, bytes, attribute, address, size)
    }

    fn hipMemRangeGetAttributes(
        values: In<Out<c_int>>,
        bytes: In<usize>,
        attributes: In<c_int>,
        count: usize,
        address: u64,
        size: u64,
    ) -> Status {
        require(count > 0)?;
        let mut all = values.to_vec(count)?.into_iter().zip(bytes.to_vec(count)?).zip(attributes.to_vec(count)?);
        all.try_for_each(|((values, bytes), attribute)| get(values, bytes, attribute, address, size))
    }

    /// Every stream reaches all managed memory at all times.
    fn hipStreamAttachMemAsync(stream: Handle, address: u64, size: u64, flags: c_uint) -> Status {
        const TO_ONE_STREAM: c_uint = 4;
        let (stream, record) = (stream::find(stream)?, record_of(address)?);
        let is_known = matches!(flags, 1 | 2) || flags == TO_ONE_STREAM && !stream.is_null();
        require(is_known && record.kind == Kind::Managed && (size == 0 || size == record.size))
    }
);
