//! A device's properties one by one, by their numbers in `hipDeviceAttribute_t`.

use crate::access::device_at;
use crate::error::{Error, Face, Status};
use crate::properties::{ALIGNMENT, COUNTER_KHZ, Facts, MOST_INT, REGISTERS, THREADS};
use rukh_ffi::{Out, export};
use rukh_runtime::release;
use std::ffi::c_int;

/// The attributes were numbered anew in version 5. This has the new number for each old one.
const RENUMBERED: [c_int; 53] = [
    56, 26, 27, 28, 29, 30, 31, 74, 83, 87, 71, 5, 60, 59, 63, 6, 19, 57, 23, 61, 8, 67, 68, 10_002, 17, 16, 10, 11,
    39, 43, 44, 49, 50, 51, 10_005, 10_006, 58, 81, 82, 18, 3, 0, 10_007, 10_008, 10_009, 10_010, 10_012, 24, 13, 9,
    65, 66, 10_013,
];
/// The values of these two are pointers, to registers that rukh lacks.
const FLUSH_REGISTERS: [c_int; 2] = [10_005, 10_006];

fn value(facts: &Facts, number: c_int) -> Option<u64> {
    Some(match number {
        5 => facts.clock_khz,
        16 => facts.is_integrated,
        19 => facts.l2_bytes,
        23 => facts.major,
        25 => facts.blocks_per_multiprocessor,
        26..=28 | 55 | 56 => THREADS,
        29..=31 | 58 => MOST_INT,
        57 => facts.threads_per_multiprocessor,
        59 => facts.bus_bits,
        60 => facts.memory_clock_khz,
        61 => facts.minor,
        63 | 10_015 => facts.multiprocessors,
        67 => facts.pci_bus,
        71 | 72 => REGISTERS,
        74..=76 | 10_002 => facts.lds_bytes,
        79 | 81 | 82 => ALIGNMENT,
        83 => facts.constant_memory,
        84 => facts.memory.min(MOST_INT),
        87 => facts.wave_size,
        10_000 => COUNTER_KHZ,
        10_017 => rukh_device::WALL_CLOCK_HZ / 1000,
        10_003 => facts.gcn_number,
        // How much faster floats are than doubles, and a thread's vector registers.
        77 => 2,
        10_019 => 256,
        // Copy engines, the host's memory and pointers, concurrent kernels, managed memory and cooperative launches.
        2..=4 | 8..=13 | 24 | 10_007..=10_010 => 1,
        // Caches, the host's atomics, priorities, one address space, pools, virtual memory, and registering.
        14 | 15 | 20 | 78 | 85 | 88..=90 => 1,
        // A large BAR, waiting on values, fine-grained memory, and the number of dies.
        10_011 | 10_013 | 10_016 | 10_018 => 1,
        // ECC, an access window, the compute mode, preemption, a board with several GPUs, a timeout, and Windows' ids.
        0 | 1 | 6 | 7 | 17 | 18 | 21 | 22 | 62 | 80 => 0,
        // The sizes of surfaces and textures, and whether there are any.
        41 => facts.most_linear_bytes,
        51 => facts.most_layers,
        32..=54 => facts.most_texels,
        10_014 => facts.most_texels.min(1),
        65 => facts.reaches_pageable,
        // Pools are exported by file descriptors.
        91 => 1,
        // The host's page tables, the rest of the PCI address, and the chip's id and revision.
        66 | 68 | 69 | 10_012 | 10_020 => 0,
        // A persisting cache, and reserved shared memory.
        70 | 73 => 0,
        _ => return None,
    })
}

export!(
    #[by_version]
    fn hipDeviceGetAttribute(result: Out<c_int>, attribute: c_int, device: c_int) -> Status {
        result.require()?;
        let facts = Facts::of(device_at(device)?);
        let number = if release::major() < 5 { RENUMBERED.get(attribute as usize).copied() } else { Some(attribute) };
        match number.ok_or(Error::InvalidValue)? {
            number if FLUSH_REGISTERS.contains(&number) => Ok(result.set_all([0; 2])?),
            number => Ok(result.set(value(&facts, number).ok_or(Error::InvalidValue)? as c_int)?),
        }
    }
);
