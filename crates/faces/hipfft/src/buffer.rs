//! Device memory that the library allocates.

use rukh_device::Device;
use rukh_memory::MemoryKind;
use rukh_operand::{Status, refuse};
use rukh_runtime::{Address, memory, process};

/// To drop it waits for the device's work, which may still use it.
pub struct Buffer {
    pub address: Address,
    pub size: usize,
}

impl Buffer {
    pub fn new(device: &Device, size: usize) -> Status<Self> {
        let address = process::with_device(device, || memory::allocate(size as u64, MemoryKind::Device, 0));
        let address = address.map_err(|_| refuse!(Device, "device {} has no room for {size} bytes", device.index))?;
        Ok(Self { address, size })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // A reset of the device has freed it already.
        _ = memory::free(self.address);
    }
}
