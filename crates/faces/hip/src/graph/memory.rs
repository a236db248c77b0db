//! What a program can ask about the memory of its graphs.

use crate::access::device_at;
use crate::error::{Error, Face, Status, require};
use rukh_ffi::{In, Out, enumeration, export};
use rukh_runtime::memory::graph_memory;
use std::ffi::c_int;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attribute {
    Used,
    MostUsed,
    Reserved,
    MostReserved,
}

enumeration! {
    /// `hipGraphMemAttributeType`.
    MemoryAttribute: Attribute {
        0 => Attribute::Used,
        1 => Attribute::MostUsed,
        2 => Attribute::Reserved,
        3 => Attribute::MostReserved,
    }
}

export!(
    fn hipDeviceGetGraphMemAttribute(device: c_int, attribute: MemoryAttribute, value: Out<u64>) -> Status {
        let [used, reserved] = graph_memory::with_gauges(device_at(device)?, |used, reserved| [*used, *reserved]);
        Ok(value.set(match attribute.get().ok_or(Error::InvalidValue)? {
            Attribute::Used => used.now,
            Attribute::MostUsed => used.most,
            Attribute::Reserved => reserved.now,
            Attribute::MostReserved => reserved.most,
        })?)
    }

    /// Only the highest marks can be set, to 0.
    fn hipDeviceSetGraphMemAttribute(device: c_int, attribute: MemoryAttribute, value: In<u64>) -> Status {
        graph_memory::with_gauges(device_at(device)?, |used, reserved| {
            let gauge = match attribute.get() {
                Some(Attribute::MostUsed) => used,
                Some(Attribute::MostReserved) => reserved,
                _ => return Err(Error::InvalidValue),
            };
            require(value.get()? == 0)?;
            gauge.most = 0;
            Ok(())
        })
    }

    fn hipDeviceGraphMemTrim(device: c_int) -> Status {
        graph_memory::trim(device_at(device)?);
        Ok(())
    }
);
