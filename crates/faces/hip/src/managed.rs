//! Advice about managed memory.

use crate::access::{Location, device_at};
use crate::error::{Error, Face, Status, require};
use crate::memory::HOST_NON_COHERENT;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_memory::{MemoryKind, Record};
use rukh_runtime::graph::Restricted;
use rukh_runtime::memory::advice::{self, Advice, Place};
use rukh_runtime::process::platform;
use rukh_runtime::{Address, Handle, stream};
use std::ffi::{c_int, c_uint};

/// Numbers that stand where a device's would.
const HOST: c_int = -1;
const NOWHERE: c_int = -2;

/// Each is set or unset.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hint {
    ReadMostly(bool),
    PreferredLocation(bool),
    AccessedBy(bool),
    CoarseGrained(bool),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Question {
    ReadMostly,
    PreferredLocation,
    AccessedBy,
    LastPrefetchLocation,
    Coherence,
}

enumeration! {
    /// `hipMemoryAdvise`.
    RawHint: Hint {
        1 => Hint::ReadMostly(true),
        2 => Hint::ReadMostly(false),
        3 => Hint::PreferredLocation(true),
        4 => Hint::PreferredLocation(false),
        5 => Hint::AccessedBy(true),
        6 => Hint::AccessedBy(false),
        100 => Hint::CoarseGrained(true),
        101 => Hint::CoarseGrained(false),
    }

    /// `hipMemRangeAttribute`.
    RangeAttribute: Question {
        1 => Question::ReadMostly,
        2 => Question::PreferredLocation,
        3 => Question::AccessedBy,
        4 => Question::LastPrefetchLocation,
        100 => Question::Coherence,
    }
}

fn place_at(number: c_int) -> Result<Place, Error> {
    if number == HOST { Ok(Place::Host) } else { Ok(Place::Device(device_at(number)?.index)) }
}

fn number_of(place: Option<Place>) -> c_int {
    match place {
        Some(Place::Device(index)) => index as c_int,
        Some(Place::Host) => HOST,
        None => NOWHERE,
    }
}

fn place_of(location: Location) -> Result<c_int, Error> {
    match location.kind {
        Location::DEVICE => location.device().map(|device| device.index as c_int),
        // The host, or one of its NUMA nodes.
        2..=4 => Ok(HOST),
        _ => Err(Error::InvalidValue),
    }
}

fn advise(address: Address, size: u64, hint: RawHint, place: c_int) -> Status {
    Restricted::SinceVersion7.check()?;
    let hint = hint.get().ok_or(Error::InvalidValue)?;
    let needs_place = matches!(hint, Hint::PreferredLocation(true) | Hint::AccessedBy(_));
    let place = if needs_place { place_at(place)? } else { Place::Host };
    advice::visit(address, size, |known| match hint {
        Hint::ReadMostly(is_set) => known.is_read_mostly = is_set,
        Hint::PreferredLocation(is_set) => known.preferred = is_set.then_some(place),
        Hint::AccessedBy(is_set) => known.set_accessed_by(place, is_set),
        Hint::CoarseGrained(is_set) => known.is_coarse = Some(is_set),
    })?;
    Ok(())
}

fn prefetch(address: Address, size: u64, place: c_int, stream: Handle) -> Status {
    stream::find(stream)?;
    // A bad range counts before a bad place.
    advice::visit(address, size, |_| ())?;
    let place = place_at(place)?;
    advice::visit(address, size, |known| known.prefetched = Some(place))?;
    Ok(())
}

/// By the flags that it was allocated with.
fn starts_coarse(record: &Record) -> bool {
    match record.kind {
        MemoryKind::Pinned => record.flags & HOST_NON_COHERENT != 0,
        _ => record.is_on_device() && !matches!(record.flags, 1..=3),
    }
}

fn get(values: Out<c_int>, bytes: usize, attribute: RangeAttribute, address: Address, size: u64) -> Status {
    const MIXED: c_int = 2;
    let all = advice::visit(address, size, |known| *known)?;
    let record = address.record()?;
    let question = attribute.get().ok_or(Error::InvalidValue)?;
    require(question == Question::Coherence || record.kind == MemoryKind::Managed)?;
    require(bytes == 4 || question == Question::AccessedBy && bytes > 0 && bytes.is_multiple_of(4))?;
    // What holds for every page, or else `otherwise`.
    let common = |of: &dyn Fn(&Advice) -> c_int, otherwise| {
        if all.iter().all(|known| of(known) == of(&all[0])) { of(&all[0]) } else { otherwise }
    };
    Ok(match question {
        Question::ReadMostly => values.set(common(&|known| known.is_read_mostly.into(), 0)),
        Question::PreferredLocation => values.set(common(&|known| number_of(known.preferred), NOWHERE)),
        Question::LastPrefetchLocation => values.set(common(&|known| number_of(known.prefetched), NOWHERE)),
        Question::Coherence => {
            values.set(common(&|known| known.is_coarse.unwrap_or(starts_coarse(&record)).into(), MIXED))
        }
        Question::AccessedBy => {
            let places = (0..platform()?.devices.len()).map(Place::Device).chain([Place::Host]);
            let users = places.filter(|&place| all.iter().all(|known| known.is_accessed_by(place)));
            values.set_all(users.map(Some).chain(std::iter::repeat(None)).map(number_of).take(bytes / 4))
        }
    }?)
}

export!(
    fn hipMemPrefetchAsync(address: Address, size: u64, place: c_int, stream: Handle) -> Status {
        prefetch(address, size, place, stream)
    }

    fn hipMemPrefetchAsync_v2(
        address: Address,
        size: u64,
        location: Location,
        flags: c_uint,
        stream: Handle,
    ) -> Status {
        require(flags == 0)?;
        prefetch(address, size, place_of(location)?, stream)
    }

    fn hipMemAdvise(address: Address, size: u64, advice: RawHint, place: c_int) -> Status {
        advise(address, size, advice, place)
    }

    fn hipMemAdvise_v2(address: Address, size: u64, advice: RawHint, location: Location) -> Status {
        advise(address, size, advice, place_of(location)?)
    }

    fn hipMemRangeGetAttribute(
        values: Out<c_int>,
        bytes: usize,
        attribute: RangeAttribute,
        address: Address,
        size: u64,
    ) -> Status {
        get(values, bytes, attribute, address, size)
    }

    fn hipMemRangeGetAttributes(
        values: In<Out<c_int>>,
        bytes: In<usize>,
        attributes: In<RangeAttribute>,
        count: usize,
        address: Address,
        size: u64,
    ) -> Status {
        require(count > 0)?;
        let mut all = values.to_vec(count)?.into_iter().zip(bytes.to_vec(count)?).zip(attributes.to_vec(count)?);
        all.try_for_each(|((values, bytes), attribute)| get(values, bytes, attribute, address, size))
    }

    /// Every stream reaches all managed memory at all times.
    fn hipStreamAttachMemAsync(stream: Handle, address: Address, size: u64, flags: c_uint) -> Status {
        const TO_ONE_STREAM: c_uint = 4;
        let stream = stream::find(stream)?;
        let record = address.record()?;
        let is_known = matches!(flags, 1 | 2) || flags == TO_ONE_STREAM && !stream.is_null();
        require(is_known && record.kind == MemoryKind::Managed && (size == 0 || size == record.size))
    }
);
