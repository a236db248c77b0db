//! Streams and their callbacks.

use super::error::{Error, Status};
use super::export::Manner;
use super::function::{AttributeValue, LaunchAttributes};
use super::graph::Restricted;
use super::operation::{HostCall, Operation};
use super::{current_device, graph, platform, pool, require, version};
use crate::handles::{Handle, Handles};
use crate::pointers::{In, Out};
use parking_lot::Mutex;
use rukh_device::{Device, Point, Stream, Work};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::sync::Arc;

const LEGACY: Handle = Handle(1);
const PER_THREAD: Handle = Handle(2);
const NON_BLOCKING: c_uint = 1;
/// The lower number comes first.
const PRIORITIES: (c_int, c_int) = (-1, 1);

/// What a program can set and read back. None of it changes how work runs here.
#[derive(Clone, Default)]
struct Hints {
    units: Vec<u32>,
    attributes: LaunchAttributes,
}

static STREAMS: Handles<Stream> = Handles::new();
/// By the stream's id.
static HINTS: Mutex<BTreeMap<u64, Hints>> = Mutex::new(BTreeMap::new());

thread_local!(static OWN_STREAMS: RefCell<BTreeMap<usize, Arc<Stream>>> = const { RefCell::new(BTreeMap::new()) });

pub fn find(handle: Handle) -> Result<Arc<Stream>, Error> {
    let (platform, device) = (platform()?, current_device()?);
    let own = |streams: &RefCell<BTreeMap<_, _>>| {
        Arc::clone(streams.borrow_mut().entry(device.index).or_insert_with(|| Stream::new(device.clone(), true, 0)))
    };
    match handle {
        Handle::NULL if !Manner::current().is_per_thread => Ok(platform.null_stream(device).clone()),
        LEGACY => Ok(platform.null_stream(device).clone()),
        // A thread that is ending has lost its own.
        Handle::NULL | PER_THREAD => {
            Ok(OWN_STREAMS.try_with(own).unwrap_or_else(|_| platform.null_stream(device).clone()))
        }
        _ => STREAMS.get(handle).ok_or(Error::ContextIsDestroyed),
    }
}

/// For a call that cannot be captured.
pub fn find_uncaptured(handle: Handle) -> Result<Arc<Stream>, Error> {
    let stream = find(handle)?;
    graph::refuse_capture(&stream).map(|()| stream)
}

fn find_to_wait(handle: Handle) -> Result<Arc<Stream>, Error> {
    let stream = find(handle)?;
    Restricted::StreamWait(&stream).check()?;
    Ok(stream)
}

/// For a library's call. If the stream is capturing, the work is made anew for each launch of the graph.
pub fn enqueue(stream: Handle, make: impl Fn() -> Work + Send + Sync + 'static) -> Status {
    Operation::Library(Arc::new(make)).enqueue(&find(stream)?)
}

pub fn is_capturing(stream: &Stream) -> bool {
    graph::is_capturing(stream) != Ok(false)
}

pub fn destroy_all(device: &Device) {
    STREAMS.all().iter().filter(|stream| stream.device.index == device.index).for_each(|stream| forget(stream));
    STREAMS.remove_all(|stream| stream.device.index == device.index);
}

fn forget(stream: &Stream) {
    graph::abandon_capture(stream);
    HINTS.lock().remove(&stream.id);
}

fn create(handle: &Out<Handle>, flags: c_uint, priority: c_int) -> Result<Arc<Stream>, Error> {
    handle.require()?;
    require(flags <= NON_BLOCKING)?;
    let stream =
        Stream::new(current_device()?.clone(), flags != NON_BLOCKING, priority.clamp(PRIORITIES.0, PRIORITIES.1));
    handle.set(STREAMS.add(stream.clone()))?;
    Ok(stream)
}

fn hints(stream: &Stream) -> Hints {
    let usual = || Hints { units: Vec::new(), attributes: LaunchAttributes::with_priority(stream.priority) };
    HINTS.lock().get(&stream.id).cloned().unwrap_or_else(usual)
}

fn change_hints(stream: &Stream, change: impl FnOnce(&mut Hints) -> Status) -> Status {
    let mut hints = hints(stream);
    change(&mut hints)?;
    HINTS.lock().insert(stream.id, hints);
    Ok(())
}

/// A bit for each of the device's multiprocessors.
fn all_units(device: &Device) -> Vec<u32> {
    let count = device.identity().model.multiprocessors();
    (0..count).step_by(32).map(|first| u32::MAX >> (32 - (count - first).min(32))).collect()
}

/// -1 for a handle that is no stream's.
#[unsafe(export_name = "rukh_hip_hipGetStreamDeviceId")]
extern "C" fn hipGetStreamDeviceId(stream: Handle) -> c_int {
    let found = crate::gate::pass("hipGetStreamDeviceId", || find(stream).ok());
    found.ok().flatten().map_or(-1, |stream| stream.device.index as c_int)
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
        let units =
            mask.to_vec(all.len().min(words as usize))?.iter().zip(all).map(|(chosen, all)| chosen & all).collect();
        change_hints(&*create(&stream, 0, 0)?, |hints| {
            hints.units = units;
            Ok(())
        })
    }

    fn hipExtStreamGetCUMask(stream: Handle, words: u32, mask: Out<u32>) -> Status {
        let stream = find(stream)?;
        let (all, mut chosen) = (all_units(&stream.device), hints(&stream).units);
        require(words as usize >= all.len())?;
        chosen.resize(all.len(), 0);
        Ok(mask.set_all(if chosen.iter().all(|&word| word == 0) { all } else { chosen })?)
    }

    fn hipDeviceGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) -> Status {
        least.offer(PRIORITIES.1);
        greatest.offer(PRIORITIES.0);
        Ok(())
    }

    /// As AMD's does, it returns when the stream's work is done. The stream goes even if that work failed.
    fn hipStreamDestroy(stream: Handle) -> Status {
        let error = if stream <= PER_THREAD { Error::InvalidHandle } else { Error::ContextIsDestroyed };
        let stream = STREAMS.remove(stream).ok_or(error)?;
        forget(&stream);
        platform()?.wait_quietly(&Point::end_of(&stream));
        Ok(())
    }

    #[per_thread]
    fn hipStreamGetFlags(stream: Handle, flags: Out<c_uint>) -> Status {
        Ok(flags.set(if find(stream)?.is_blocking() { 0 } else { NON_BLOCKING })?)
    }

    #[per_thread]
    fn hipStreamGetPriority(stream: Handle, priority: Out<c_int>) -> Status {
        Ok(priority.set(find(stream)?.priority)?)
    }

    fn hipStreamGetDevice(stream: Handle, device: Out<c_int>) -> Status {
        Ok(device.set(find(stream)?.device.index as c_int)?)
    }

    fn hipStreamGetId(stream: Handle, id: Out<u64>) -> Status {
        Ok(id.set(find(stream)?.id)?)
    }

    fn hipStreamGetAttribute(stream: Handle, attribute: c_int, value: Out<AttributeValue>) -> Status {
        hints(&*find(stream)?).attributes.get(attribute, &value)
    }

    fn hipStreamSetAttribute(stream: Handle, attribute: c_int, value: In<AttributeValue>) -> Status {
        change_hints(&*find(stream)?, |hints| hints.attributes.set(attribute, value))
    }

    fn hipStreamCopyAttributes(to: Handle, from: Handle) -> Status {
        let attributes = hints(&*find(from)?).attributes;
        change_hints(&*find(to)?, |hints| {
            hints.attributes = attributes;
            Ok(())
        })
    }

    #[per_thread]
    #[by_version]
    fn hipStreamQuery(stream: Handle) -> Status {
        platform()?.is_idle(&find_to_wait(stream)?)?.then_some(()).ok_or(Error::NotReady)
    }

    #[per_thread]
    #[by_version]
    fn hipStreamSynchronize(stream: Handle) -> Status {
        platform()?.synchronize_stream(&find_to_wait(stream)?)?;
        pool::release_spare();
        Ok(())
    }

    #[per_thread]
    fn hipStreamAddCallback(
        stream: Handle,
        callback: Option<extern "C" fn(Handle, Error, usize)>,
        data: usize,
        flags: c_uint,
    ) -> Status {
        let callback = callback.filter(|_| flags == 0).ok_or(Error::InvalidValue)?;
        let work =
            Work::callback(move |status| callback(stream, status.map_or_else(Error::from, |()| Error::Success), data));
        // Before version 7, a capture takes no notice of it.
        let stream = if version::major() >= 7 { find_uncaptured(stream)? } else { find(stream)? };
        platform()?.submit(&stream, work)?;
        Ok(())
    }

    #[per_thread]
    fn hipLaunchHostFunc(stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) -> Status {
        Operation::host(HostCall { function, data })?.enqueue(&find(stream)?)
    }
);
