//! What a device says of itself.

use super::error::{Error, Status};
use super::{device_at, platform, require};
use crate::pointers::{In, Out};
use rukh_device::{Device, Identity, MAX_LDS_BYTES, MAX_THREADS};
use std::ffi::{c_char, c_int};

/// `hipDeviceProp_t`.
#[repr(C)]
struct Properties {
    name: [u8; 256],
    memory: usize,
    lds_per_block: usize,
    registers_per_block: c_int,
    wave_size: c_int,
    max_threads: c_int,
    max_block: [c_int; 3],
    max_grid: [c_int; 3],
    clock_khz: c_int,
    memory_clock_khz: c_int,
    bus_bits: c_int,
    constant_memory: usize,
    major: c_int,
    minor: c_int,
    multiprocessors: c_int,
    l2_bytes: c_int,
    threads_per_multiprocessor: c_int,
    compute_mode: c_int,
    counter_khz: c_int,
    features: u32,
    concurrent_kernels: c_int,
    pci_domain: c_int,
    pci_bus: c_int,
    pci_device: c_int,
    lds_per_multiprocessor: usize,
    is_multi_gpu_board: c_int,
    can_map_host_memory: c_int,
    gcn_number: c_int,
    target: [u8; 256],
    is_integrated: c_int,
    can_cooperate: c_int,
    /// Cooperative launches on several devices, and textures, which rukh lacks.
    unsupported: [c_int; 8],
    flush_registers: [usize; 2],
    max_pitch: usize,
    texture_alignments: [usize; 2],
    has_timeout: c_int,
    has_ecc: c_int,
    /// A Windows driver, and kinds of cooperative launch on several devices.
    also_unsupported: [c_int; 5],
    is_large_bar: c_int,
    revision: c_int,
    has_managed_memory: c_int,
    host_reaches_managed_memory: c_int,
    shares_managed_memory: c_int,
    reaches_pageable_memory: [c_int; 2],
}

/// The bits of `hipDeviceArch_t`: all atomics, doubles, votes, shuffles, system fences and 3-D grids.
const FEATURES: u32 = 0b1001_0111_1111_1111;

fn name(device: &Device) -> String {
    format!("rukh software GPU ({})", device.identity().model.card)
}

fn text(text: &str) -> [u8; 256] {
    std::array::from_fn(|at| text.as_bytes().get(at).copied().filter(|_| at < 255).unwrap_or(0))
}

fn pci_address(device: &Device) -> String {
    format!("0000:{:02x}:00.0", Properties::of(device).pci_bus)
}

impl Properties {
    fn of(device: &Device) -> Self {
        let Identity { model, target } = device.identity();
        let [major, minor, stepping] = target.version().unwrap_or_default().map(|part| part as c_int);
        Self {
            name: text(&name(device)),
            memory: device.memory.total as usize,
            lds_per_block: MAX_LDS_BYTES as usize,
            registers_per_block: 65_536,
            wave_size: model.wave_size() as c_int,
            max_threads: MAX_THREADS as c_int,
            max_block: [MAX_THREADS as c_int; 3],
            max_grid: [c_int::MAX; 3],
            clock_khz: model.clock_mhz as c_int * 1000,
            memory_clock_khz: model.memory_clock_mhz as c_int * 1000,
            bus_bits: model.bus_bits as c_int,
            constant_memory: device.memory.total.min(c_int::MAX as u64) as usize,
            major,
            minor,
            multiprocessors: model.multiprocessors() as c_int,
            l2_bytes: model.l2_kib as c_int * 1024,
            threads_per_multiprocessor: model.threads_per_multiprocessor() as c_int,
            compute_mode: 0,
            counter_khz: 1_000_000,
            features: FEATURES,
            concurrent_kernels: 1,
            pci_domain: 0,
            pci_bus: device.index as c_int + 1,
            pci_device: 0,
            lds_per_multiprocessor: MAX_LDS_BYTES as usize,
            is_multi_gpu_board: 0,
            can_map_host_memory: 1,
            gcn_number: 100 * major + 10 * minor + stepping,
            target: text(&target.to_string()),
            is_integrated: model.is_integrated.into(),
            can_cooperate: 1,
            unsupported: [0; 8],
            flush_registers: [0; 2],
            max_pitch: c_int::MAX as usize,
            texture_alignments: [256; 2],
            has_timeout: 0,
            has_ecc: 0,
            also_unsupported: [0; 5],
            is_large_bar: 1,
            revision: 0,
            has_managed_memory: 1,
            host_reaches_managed_memory: 1,
            shares_managed_memory: 1,
            reaches_pageable_memory: [0; 2],
        }
    }

    /// By its number in `hipDeviceAttribute_t`.
    fn attribute(&self, number: c_int) -> Option<c_int> {
        let clamped = |size: usize| size.min(c_int::MAX as usize) as c_int;
        Some(match number {
            0 => self.has_ecc,
            3 => self.can_map_host_memory,
            5 => self.clock_khz,
            6 => self.compute_mode,
            8 => self.concurrent_kernels,
            9 => self.shares_managed_memory,
            10 => self.can_cooperate,
            13 => self.host_reaches_managed_memory,
            16 => self.is_integrated,
            17 => self.is_multi_gpu_board,
            18 => self.has_timeout,
            19 => self.l2_bytes,
            23 => self.major,
            24 => self.has_managed_memory,
            26..=28 => self.max_block[number as usize - 26],
            29..=31 => self.max_grid[number as usize - 29],
            56 => self.max_threads,
            57 => self.threads_per_multiprocessor,
            58 => clamped(self.max_pitch),
            59 => self.bus_bits,
            60 => self.memory_clock_khz,
            61 => self.minor,
            63 | 10_015 => self.multiprocessors,
            65 | 66 => self.reaches_pageable_memory[number as usize - 65],
            67 => self.pci_bus,
            68 => self.pci_device,
            69 => self.pci_domain,
            71 | 72 => self.registers_per_block,
            74 | 75 => clamped(self.lds_per_block),
            76 | 10_002 => clamped(self.lds_per_multiprocessor),
            81 | 82 => clamped(self.texture_alignments[number as usize - 81]),
            83 => clamped(self.constant_memory),
            84 => clamped(self.memory),
            87 => self.wave_size,
            10_000 => self.counter_khz,
            10_003 => self.gcn_number,
            10_011 => self.is_large_bar,
            10_012 => self.revision,
            // Overlapping copies, one address space, and fine-grained memory.
            2 | 4 | 12 | 85 | 10_016 => 1,
            // Cooperative launches on several devices, surfaces and textures, pools, waiting on values, and images.
            11 | 32..=54 | 80 | 88 | 10_007..=10_010 | 10_013 | 10_014 => 0,
            _ => return None,
        })
    }
}

export!(
    fn hipGetDeviceProperties(properties: Out<Properties>, device: c_int) -> Status {
        properties.require()?;
        Ok(properties.set(Properties::of(device_at(device)?))?)
    }

    fn hipDeviceGetAttribute(value: Out<c_int>, attribute: c_int, device: c_int) -> Status {
        Ok(value.set(Properties::of(device_at(device)?).attribute(attribute).ok_or(Error::InvalidValue)?)?)
    }

    fn hipDeviceGetName(text: Out<c_char>, room: c_int, device: c_int) -> Status {
        require(room > 0)?;
        Ok(text.set_text(&name(device_at(device)?), room as usize)?)
    }

    fn hipDeviceTotalMem(bytes: Out<u64>, device: c_int) -> Status {
        Ok(bytes.set(device_at(device)?.memory.total)?)
    }

    fn hipDeviceComputeCapability(major: Out<c_int>, minor: Out<c_int>, device: c_int) -> Status {
        let properties = Properties::of(device_at(device)?);
        major.set(properties.major)?;
        Ok(minor.set(properties.minor)?)
    }

    fn hipDeviceGetUuid(uuid: Out<[u8; 16]>, device: c_int) -> Status {
        let digits = format!("{:016x}", 0x7275_6b68_0000_0000 + device_at(device)?.index as u64);
        Ok(uuid.set(std::array::from_fn(|at| digits.as_bytes()[at]))?)
    }

    fn hipDeviceGetPCIBusId(text: Out<c_char>, room: c_int, device: c_int) -> Status {
        let address = pci_address(device_at(device)?);
        require(room > 0)?;
        text.set_text(&address, room as usize)?;
        require(room as usize > address.len())
    }

    fn hipDeviceGetByPCIBusId(device: Out<c_int>, address: In<c_char>) -> Status {
        let address = address.text()?;
        let found = platform()?.devices.iter().position(|device| pci_address(device).eq_ignore_ascii_case(&address));
        Ok(device.set(found.ok_or(Error::InvalidValue)? as c_int)?)
    }
);
