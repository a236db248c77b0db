//! Choosing, synchronising and resetting devices.

use crate::access::device_at;
use crate::error::{Error, Face, Status, require};
use rukh_device::Device;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_runtime::device::{self, Limit};
use rukh_runtime::graph::Restricted;
use rukh_runtime::process::{current_device, platform, set_current_device};
use std::ffi::{c_int, c_uint};

/// HSA's number for the kind of link between two devices.
const PCIE: u32 = 2;

enumeration! {
    /// `hipLimit_t`.
    RawLimit: Limit { 0 => Limit::Stack, 1 => Limit::PrintBuffer, 2 => Limit::Heap }
}

/// Tells whether that changed anything.
pub fn set_peer_access(peer: &Device, enabled: bool) -> Result<bool, Error> {
    let device = current_device()?;
    if device.index == peer.index { Err(Error::InvalidDevice) } else { Ok(device.set_peer_access(peer, enabled)) }
}

export!(
    fn hipInit(flags: c_uint) -> Status {
        require(flags == 0)?;
        platform()?;
        Ok(())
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
        set_current_device(device_at(device)?);
        Ok(())
    }

    /// The first is chosen, since no device is ever busy.
    fn hipSetValidDevices(devices: In<c_int>, count: c_int) -> Status {
        require((0..=platform()?.devices.len() as c_int).contains(&count))?;
        let devices = devices.to_vec(count as usize)?.into_iter().map(device_at).collect::<Result<Vec<_>, _>>()?;
        if let Some(first) = devices.first() {
            set_current_device(first);
        }
        Ok(())
    }

    #[alias(hipCtxSynchronize)]
    fn hipDeviceSynchronize() -> Status {
        Ok(device::synchronize(current_device()?)?)
    }

    fn hipDeviceReset() -> Status {
        Ok(device::reset(current_device()?)?)
    }

    /// The flags say how the host waits, and whether host memory is mapped.
    fn hipSetDeviceFlags(flags: c_uint) -> Status {
        const WAYS_TO_WAIT: c_uint = 7;
        require(flags < 32 && (flags & WAYS_TO_WAIT).count_ones() <= 1)?;
        device::set_flags(current_device()?, flags);
        Ok(())
    }

    #[alias(hipCtxGetFlags)]
    fn hipGetDeviceFlags(value: Out<c_uint>) -> Status {
        Ok(value.set(device::flags(current_device()?))?)
    }

    fn hipDeviceGetLimit(value: Out<u64>, limit: RawLimit) -> Status {
        value.require()?;
        Ok(value.set(device::limit(current_device()?, limit.get().ok_or(Error::UnsupportedLimit)?))?)
    }

    fn hipDeviceSetLimit(limit: RawLimit, value: u64) -> Status {
        Ok(device::set_limit(current_device()?, limit.get().ok_or(Error::UnsupportedLimit)?, value)?)
    }

    /// No AMD GPU acts on this hint, or on the next.
    #[alias(hipCtxSetCacheConfig)]
    fn hipDeviceSetCacheConfig(config: c_uint) -> Status {
        Restricted::SinceVersion7.check()?;
        require(config < 4)?;
        current_device()?;
        Ok(())
    }

    #[alias(hipCtxSetSharedMemConfig)]
    fn hipDeviceSetSharedMemConfig(config: c_uint) -> Status {
        Restricted::SinceVersion7.check()?;
        require(config < 3)?;
        current_device()?;
        Ok(())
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
