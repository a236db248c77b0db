//! Choosing, synchronising and resetting devices.

use super::error::{Error, Status};
use super::{CURRENT_DEVICE, binaries, current_device, device_at, module, platform, require, stream};
use crate::pointers::Out;
use crate::startup::SPACE;
use rukh_memory::Kind;
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// HIP 5.2, in the form of `HIP_VERSION`.
const VERSION: c_int = 50_221_153;
/// How the host waits, and whether host memory is mapped. They are kept, and change nothing here.
static FLAGS: [AtomicU32; rukh_settings::MOST_DEVICES] = [const { AtomicU32::new(0) }; rukh_settings::MOST_DEVICES];

fn set_peer_access(peer: c_int, enabled: bool) -> Result<bool, Error> {
    let (device, peer) = (current_device()?, device_at(peer)?);
    if device.index == peer.index { Err(Error::InvalidDevice) } else { Ok(device.set_peer_access(peer, enabled)) }
}

export!(
    fn hipInit(flags: c_uint) -> Status {
        require(flags == 0)?;
        platform().map(drop)
    }

    fn hipRuntimeGetVersion(version: Out<c_int>) -> Status {
        Ok(version.set(VERSION)?)
    }

    fn hipDriverGetVersion(version: Out<c_int>) -> Status {
        Ok(version.set(VERSION)?)
    }

    fn hipGetDeviceCount(count: Out<c_int>) -> Status {
        count.set(0)?;
        Ok(count.set(platform()?.devices.len() as c_int)?)
    }

    fn hipDeviceGet(device: Out<c_int>, index: c_int) -> Status {
        Ok(device.set(device_at(index)?.index as c_int)?)
    }

    fn hipGetDevice(device: Out<c_int>) -> Status {
        Ok(device.set(current_device()?.index as c_int)?)
    }

    fn hipSetDevice(device: c_int) -> Status {
        device_at(device).map(|device| CURRENT_DEVICE.set(device.index))
    }

    fn hipDeviceSynchronize() -> Status {
        Ok(platform()?.synchronize(current_device()?)?)
    }

    fn hipDeviceReset() -> Status {
        let device = current_device()?;
        platform()?.reset(device);
        stream::destroy_all(device);
        module::unload(device);
        binaries::unload(device);
        SPACE.free_all(|record| record.device == device.index && record.kind != Kind::Image);
        FLAGS[device.index].store(0, Relaxed);
        Ok(())
    }

    fn hipSetDeviceFlags(flags: c_uint) -> Status {
        require(flags < 32 && (flags & 7).count_ones() <= 1)?;
        current_device().map(|device| FLAGS[device.index].store(flags, Relaxed))
    }

    fn hipGetDeviceFlags(flags: Out<c_uint>) -> Status {
        Ok(flags.set(FLAGS[current_device()?.index].load(Relaxed))?)
    }

    /// No AMD GPU acts on this hint, or on the next.
    fn hipDeviceSetCacheConfig() -> Status {
        current_device().map(drop)
    }

    fn hipDeviceSetSharedMemConfig() -> Status {
        current_device().map(drop)
    }

    fn hipDeviceGetCacheConfig(config: Out<c_int>) -> Status {
        const NO_PREFERENCE: c_int = 0;
        Ok(config.set(NO_PREFERENCE)?)
    }

    fn hipDeviceGetSharedMemConfig(config: Out<c_int>) -> Status {
        const FOUR_BYTE_BANKS: c_int = 1;
        Ok(config.set(FOUR_BYTE_BANKS)?)
    }

    fn hipDeviceCanAccessPeer(can: Out<c_int>, device: c_int, peer: c_int) -> Status {
        Ok(can.set((device_at(device)?.index != device_at(peer)?.index).into())?)
    }

    fn hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint) -> Status {
        require(flags == 0)?;
        set_peer_access(peer, true)?.then_some(()).ok_or(Error::PeerAccessAlreadyEnabled)
    }

    fn hipDeviceDisablePeerAccess(peer: c_int) -> Status {
        set_peer_access(peer, false)?.then_some(()).ok_or(Error::PeerAccessNotEnabled)
    }
);
