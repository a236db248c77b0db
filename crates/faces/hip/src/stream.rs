//! Streams and their callbacks.

use crate::error::{Error, Face, Status, require};
use crate::function::{self, AttributeValue, PRIORITY};
use rukh_device::{Device, Stream};
use rukh_ffi::{In, Out, Value, export, shown_as};
use rukh_runtime::process::current_device;
use rukh_runtime::stream::{self, Attributes, Hints};
use rukh_runtime::work::{HostCall, Operation};
use rukh_runtime::{Handle, queueing};
use std::ffi::{c_int, c_uint};

const NON_BLOCKING: c_uint = 1;
/// The lower number comes first.
const GREATEST_PRIORITY: c_int = -1;
const LEAST_PRIORITY: c_int = 1;

/// `hipHostFn_t`.
pub type HostFunction = Option<extern "C" fn(usize)>;

pub fn host_call(function: HostFunction, data: usize) -> Result<HostCall, Error> {
    Ok(HostCall { function: function.ok_or(Error::InvalidValue)?, data })
}

/// Without a device, it is -1.
#[repr(transparent)]
struct DeviceId(c_int);

impl Default for DeviceId {
    fn default() -> Self {
        Self(-1)
    }
}

shown_as!(DeviceId: |id| id.0.to_string());

fn create(result: &Out<Handle>, flags: c_uint, priority: c_int) -> Result<Handle, Error> {
    result.require()?;
    require(flags <= NON_BLOCKING)?;
    let handle = stream::create(flags != NON_BLOCKING, priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY))?;
    result.set(handle)?;
    Ok(handle)
}

fn attributes(stream: &Stream) -> Attributes {
    let unset = || Attributes([(PRIORITY, vec![stream.priority as u32])].into());
    stream::hints(stream).attributes.unwrap_or_else(unset)
}

fn set_attributes(stream: &Stream, attributes: Attributes) {
    stream::set_hints(stream, Hints { attributes: Some(attributes), ..stream::hints(stream) });
}

/// A bit for each of the device's multiprocessors.
fn all_units(device: &Device) -> Vec<u32> {
    let count = device.identity().model.multiprocessors();
    (0..count).step_by(32).map(|first| u32::MAX >> (32 - (count - first).min(32))).collect()
}

export!(
    fn hipStreamCreate(stream: Out<Handle>) -> Status {
        create(&stream, 0, 0).map(drop)
    }

    fn hipStreamCreateWithFlags(stream: Out<Handle>, flags: c_uint) -> Status {
        create(&stream, flags, 0).map(drop)
    }

    fn hipStreamCreateWithPriority(stream: Out<Handle>, flags: c_uint, priority: c_int) -> Status {
        create(&stream, flags, priority).map(drop)
    }

    fn hipExtStreamCreateWithCUMask(stream: Out<Handle>, words: u32, mask: In<u32>) -> Status {
        stream.require().map_err(|_| Error::InvalidHandle)?;
        require(words > 0)?;
        let all = all_units(current_device()?);
        let chosen = mask.to_vec(all.len().min(words as usize))?;
        let units = chosen.iter().zip(all).map(|(chosen, all)| chosen & all).collect();
        stream::set_hints(&*stream::find(create(&stream, 0, 0)?)?, Hints { units, attributes: None });
        Ok(())
    }

    fn hipExtStreamGetCUMask(stream: Handle, words: u32, mask: Out<u32>) -> Status {
        let stream = stream::find(stream)?;
        let all = all_units(&stream.device);
        require(words as usize >= all.len())?;
        let mut chosen = stream::hints(&stream).units;
        chosen.resize(all.len(), 0);
        Ok(mask.set_all(if chosen.iter().all(|&word| word == 0) { all } else { chosen })?)
    }

    fn hipDeviceGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) -> Status {
        least.offer(LEAST_PRIORITY);
        greatest.offer(GREATEST_PRIORITY);
        Ok(())
    }

    fn hipStreamDestroy(stream: Handle) -> Status {
        Ok(queueing::destroy_stream(stream)?)
    }

    #[per_thread]
    fn hipStreamGetFlags(stream: Handle, flags: Out<c_uint>) -> Status {
        Ok(flags.set(if stream::find(stream)?.is_blocking() { 0 } else { NON_BLOCKING })?)
    }

    #[per_thread]
    fn hipStreamGetPriority(stream: Handle, priority: Out<c_int>) -> Status {
        Ok(priority.set(stream::find(stream)?.priority)?)
    }

    fn hipStreamGetDevice(stream: Handle, device: Out<c_int>) -> Status {
        Ok(device.set(stream::find(stream)?.device.index as c_int)?)
    }

    fn hipGetStreamDeviceId(stream: Handle) -> Value<DeviceId> {
        Value(stream::find(stream).map(|stream| DeviceId(stream.device.index as c_int)).unwrap_or_default())
    }

    fn hipStreamGetId(stream: Handle, id: Out<u64>) -> Status {
        Ok(id.set(stream::find(stream)?.id)?)
    }

    fn hipStreamGetAttribute(stream: Handle, attribute: c_int, value: Out<AttributeValue>) -> Status {
        function::get_attribute(&attributes(&*stream::find(stream)?), attribute, &value)
    }

    fn hipStreamSetAttribute(stream: Handle, attribute: c_int, value: In<AttributeValue>) -> Status {
        let stream = stream::find(stream)?;
        let mut all = attributes(&stream);
        function::set_attribute(&mut all, attribute, value)?;
        set_attributes(&stream, all);
        Ok(())
    }

    fn hipStreamCopyAttributes(to: Handle, from: Handle) -> Status {
        let all = attributes(&*stream::find(from)?);
        set_attributes(&*stream::find(to)?, all);
        Ok(())
    }

    #[per_thread]
    #[by_version]
    fn hipStreamQuery(stream: Handle) -> Status {
        if queueing::is_idle(&stream::find(stream)?)? { Ok(()) } else { Err(Error::NotReady) }
    }

    #[per_thread]
    #[by_version]
    fn hipStreamSynchronize(stream: Handle) -> Status {
        Ok(queueing::synchronize(&stream::find(stream)?)?)
    }

    #[per_thread]
    fn hipStreamAddCallback(
        stream: Handle,
        callback: Option<extern "C" fn(Handle, Error, usize)>,
        data: usize,
        flags: c_uint,
    ) -> Status {
        let callback = callback.filter(|_| flags == 0).ok_or(Error::InvalidValue)?;
        Ok(queueing::add_callback(&stream::find(stream)?, move |status| {
            callback(stream, status.map_or_else(Error::from, |()| Error::Success), data);
        })?)
    }

    #[per_thread]
    fn hipLaunchHostFunc(stream: Handle, function: HostFunction, data: usize) -> Status {
        Ok(queueing::enqueue(Operation::Host(host_call(function, data)?), &stream::find(stream)?)?)
    }
);
