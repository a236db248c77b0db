//! Choosing, synchronising and resetting devices.

use super::error::{Error, Status};
use super::graph::Restricted;
use super::{
    CURRENT_DEVICE, array, binaries, current_device, device_at, graph, managed, module, platform, pool, require, stream,
};
use crate::pointers::{In, Out};
use crate::services;
use crate::startup::SPACE;
use parking_lot::Mutex;
use rukh_device::{Device, MAX_PRIVATE_BYTES};
use rukh_memory::Kind;
use std::ffi::{c_int, c_uint};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const STACK_LIMIT: usize = 0;
const HEAP_LIMIT: usize = 2;
/// HSA's number for the kind of link between two devices.
const PCIE: u32 = 2;

/// What a program can set and read back. Only the stack's limit changes anything here.
#[derive(Clone, Copy)]
struct Preferences {
    /// How the host waits, and whether host memory is mapped.
    flags: c_uint,
    /// For the stack, what `printf` buffers, and the heap. The last two grow as they must.
    limits: [Option<u64>; 3],
}

const UNSET: Preferences = Preferences { flags: 0, limits: [Some(1024), Some(1 << 20), None] };
static PREFERENCES: Mutex<[Preferences; rukh_settings::MOST_DEVICES]> =
    Mutex::new([UNSET; rukh_settings::MOST_DEVICES]);

pub fn flags(device: &Device) -> c_uint {
    PREFERENCES.lock()[device.index].flags
}

/// Tells whether that changed anything.
pub fn set_peer_access(peer: &Device, enabled: bool) -> Result<bool, Error> {
    let device = current_device()?;
    if device.index == peer.index { Err(Error::InvalidDevice) } else { Ok(device.set_peer_access(peer, enabled)) }
}

/// Lets the device finish its work, for a caller that must go on even if a kernel never ends. Tells whether it did.
pub fn drain(device: &Device) -> Result<bool, Error> {
    // What a kernel prints is all that outlasts the device, so a kernel that may print gets longer.
    let seconds = if services::may_print(device) { 60 } else { 5 };
    let is_done = platform()?.drain(device, Duration::from_secs(seconds));
    if !is_done {
        let index = device.index;
        rukh_report::note(&format!("no command on device {index} has ended for {seconds} s, so its work is given up"));
    }
    Ok(is_done)
}

fn limit_number(limit: c_int) -> Result<usize, Error> {
    usize::try_from(limit).ok().filter(|&limit| limit <= HEAP_LIMIT).ok_or(Error::UnsupportedLimit)
}

export!(
    fn hipInit(flags: c_uint) -> Status {
        require(flags == 0)?;
        platform().map(drop)
    }

    fn hipGetDeviceCount(count: Out<c_int>) -> Status {
        count.set(0)?;
        Ok(count.set(platform()?.devices.len() as c_int)?)
    }

    fn hipDeviceGet(device: Out<c_int>, index: c_int) -> Status {
        Ok(device.set(device_at(index)?.index as c_int)?)
    }

    #[alias(hipCtxGetDevice)]
    fn hipGetDevice(device: Out<c_int>) -> Status {
        Ok(device.set(current_device()?.index as c_int)?)
    }

    fn hipSetDevice(device: c_int) -> Status {
        device_at(device).map(|device| CURRENT_DEVICE.set(device.index))
    }

    /// The first is chosen, since no device is ever busy.
    fn hipSetValidDevices(devices: In<c_int>, count: c_int) -> Status {
        require((0..=platform()?.devices.len() as c_int).contains(&count))?;
        let devices = devices.to_vec(count as usize)?.into_iter().map(device_at).collect::<Result<Vec<_>, _>>()?;
        devices.first().inspect(|first| CURRENT_DEVICE.set(first.index));
        Ok(())
    }

    #[alias(hipCtxSynchronize)]
    fn hipDeviceSynchronize() -> Status {
        Restricted::DeviceWait.check()?;
        platform()?.synchronize(current_device()?)?;
        pool::release_spare();
        Ok(())
    }

    fn hipDeviceReset() -> Status {
        let device = current_device()?;
        // AMD's runtime lets queued work finish, and programs end with this call to see what their kernels print.
        drain(device)?;
        platform()?.reset(device);
        let owners: [fn(&Device); 7] = [
            stream::destroy_all,
            module::unload,
            binaries::unload,
            array::forget_all,
            pool::reset,
            graph::reset,
            services::reset,
        ];
        owners.into_iter().for_each(|forget| forget(device));
        SPACE.free_all(|record| record.device == device.index && !matches!(record.kind, Kind::Image | Kind::Mapped));
        managed::forget_freed();
        PREFERENCES.lock()[device.index] = UNSET;
        Ok(())
    }

    fn hipSetDeviceFlags(flags: c_uint) -> Status {
        require(flags < 32 && (flags & 7).count_ones() <= 1)?;
        current_device().map(|device| PREFERENCES.lock()[device.index].flags = flags)
    }

    #[alias(hipCtxGetFlags)]
    fn hipGetDeviceFlags(value: Out<c_uint>) -> Status {
        Ok(value.set(flags(current_device()?))?)
    }

    fn hipDeviceGetLimit(value: Out<u64>, limit: c_int) -> Status {
        value.require()?;
        let device = current_device()?;
        Ok(value.set(PREFERENCES.lock()[device.index].limits[limit_number(limit)?].unwrap_or(device.memory.total))?)
    }

    fn hipDeviceSetLimit(limit: c_int, value: u64) -> Status {
        let (device, limit) = (current_device()?, limit_number(limit)?);
        require(value <= if limit == STACK_LIMIT { MAX_PRIVATE_BYTES.into() } else { device.memory.total })?;
        if limit == STACK_LIMIT {
            device.stack_bytes.store(value as u32, Relaxed);
        }
        PREFERENCES.lock()[device.index].limits[limit] = Some(value);
        Ok(())
    }

    /// No AMD GPU acts on this hint, or on the next.
    #[alias(hipCtxSetCacheConfig)]
    fn hipDeviceSetCacheConfig(config: c_uint) -> Status {
        Restricted::SinceVersion7.check()?;
        require(config < 4)?;
        current_device().map(drop)
    }

    #[alias(hipCtxSetSharedMemConfig)]
    fn hipDeviceSetSharedMemConfig(config: c_uint) -> Status {
        Restricted::SinceVersion7.check()?;
        require(config < 3)?;
        current_device().map(drop)
    }

    #[alias(hipCtxGetCacheConfig)]
    fn hipDeviceGetCacheConfig(config: Out<c_int>) -> Status {
        const NO_PREFERENCE: c_int = 0;
        Ok(config.set(NO_PREFERENCE)?)
    }

    #[alias(hipCtxGetSharedMemConfig)]
    fn hipDeviceGetSharedMemConfig(config: Out<c_int>) -> Status {
        const FOUR_BYTE_BANKS: c_int = 1;
        Ok(config.set(FOUR_BYTE_BANKS)?)
    }

    /// The rank of the link's speed, and whether access, atomics and arrays work across it.
    fn hipDeviceGetP2PAttribute(value: Out<c_int>, attribute: c_int, device: c_int, peer: c_int) -> Status {
        value.require()?;
        (device_at(device)?.index != device_at(peer)?.index).then_some(()).ok_or(Error::InvalidDevice)?;
        Ok(value.set(*[0, 1, 1, 1].get(attribute as usize).ok_or(Error::InvalidValue)?)?)
    }

    fn hipExtGetLinkTypeAndHopCount(device: c_int, peer: c_int, kind: Out<u32>, hops: Out<u32>) -> Status {
        require(device != peer && device >= 0 && peer >= 0 && !hops.is_null())?;
        device_at(device).and(device_at(peer))?;
        kind.set(PCIE)?;
        Ok(hops.set(1)?)
    }

    fn hipDeviceCanAccessPeer(can: Out<c_int>, device: c_int, peer: c_int) -> Status {
        Ok(can.set((device_at(device)?.index != device_at(peer)?.index).into())?)
    }

    fn hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint) -> Status {
        require(flags == 0)?;
        set_peer_access(device_at(peer)?, true)?.then_some(()).ok_or(Error::PeerAccessAlreadyEnabled)
    }

    fn hipDeviceDisablePeerAccess(peer: c_int) -> Status {
        set_peer_access(device_at(peer)?, false)?.then_some(()).ok_or(Error::PeerAccessNotEnabled)
    }
);
