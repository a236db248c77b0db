//! What a device says of itself, in each layout of `hipDeviceProp_t`.

use crate::access::device_at;
use crate::error::{Error, Face, Status, require};
use rukh_device::{Device, Identity, MAX_THREADS};
use rukh_ffi::{In, Out, export};
use rukh_runtime::memory::descriptor;
use rukh_runtime::process::platform;
use rukh_runtime::release;
use rukh_settings::HipVersion;
use std::ffi::{c_char, c_int};

/// The bits of `hipDeviceArch_t`: all atomics, doubles, votes, shuffles, system fences and 3-D grids.
const FEATURES: u64 = 0b1001_0111_1111_1111;
pub const REGISTERS: u64 = 65_536;
pub const MOST_INT: u64 = c_int::MAX as u64;
pub const ALIGNMENT: u64 = 256;
/// A kernel's cycle counter counts nanoseconds.
pub const COUNTER_KHZ: u64 = 1_000_000;
pub const THREADS: u64 = MAX_THREADS as u64;

/// What differs between devices.
pub struct Facts {
    pub memory: u64,
    pub constant_memory: u64,
    pub lds_bytes: u64,
    pub wave_size: u64,
    pub clock_khz: u64,
    pub memory_clock_khz: u64,
    pub bus_bits: u64,
    pub major: u64,
    pub minor: u64,
    pub gcn_number: u64,
    pub multiprocessors: u64,
    pub threads_per_multiprocessor: u64,
    pub blocks_per_multiprocessor: u64,
    pub l2_bytes: u64,
    pub pci_bus: u64,
    pub is_integrated: u64,
    pub reaches_pageable: u64,
    /// These three are 0 without images.
    pub most_texels: u64,
    pub most_layers: u64,
    pub most_linear_bytes: u64,
}

impl Facts {
    pub fn of(device: &Device) -> Self {
        let Identity { model, target } = device.identity();
        let [major, minor, stepping] = target.version().unwrap_or_default().map(u64::from);
        let has_images = u64::from(descriptor::has_images(device));
        Self {
            memory: device.memory.total,
            constant_memory: device.memory.total.min(MOST_INT),
            lds_bytes: model.lds_bytes().into(),
            wave_size: model.wave_size().into(),
            clock_khz: u64::from(model.clock_mhz) * 1000,
            memory_clock_khz: u64::from(model.memory_clock_mhz) * 1000,
            bus_bits: model.bus_bits.into(),
            major,
            minor,
            gcn_number: 100 * major + 10 * minor + stepping,
            multiprocessors: model.multiprocessors().into(),
            threads_per_multiprocessor: model.threads_per_multiprocessor().into(),
            blocks_per_multiprocessor: (model.threads_per_multiprocessor() / model.wave_size()).into(),
            l2_bytes: u64::from(model.l2_kib) * 1024,
            pci_bus: device.slot.pci_bus().into(),
            is_integrated: model.is_integrated.into(),
            reaches_pageable: device.reaches_pageable().into(),
            most_texels: has_images * u64::from(rukh_image::MOST_TEXELS),
            most_layers: has_images * u64::from(rukh_image::MOST_LAYERS),
            most_linear_bytes: has_images * MOST_INT,
        }
    }
}

/// A C structure, written field by field.
#[derive(Default)]
struct StructWriter(Vec<u8>);

impl StructWriter {
    fn fields(&mut self, size: usize, values: &[u64]) -> &mut Self {
        self.0.resize(self.0.len().next_multiple_of(size), 0);
        values.iter().for_each(|value| self.0.extend(&value.to_le_bytes()[..size]));
        self
    }

    fn ints(&mut self, values: &[u64]) -> &mut Self {
        self.fields(4, values)
    }

    fn sizes(&mut self, values: &[u64]) -> &mut Self {
        self.fields(8, values)
    }

    fn text(&mut self, text: &str, room: usize) -> &mut Self {
        self.0.extend(text.bytes().chain(std::iter::repeat(0)).take(room));
        self
    }

    fn end(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.sizes(&[]).0)
    }
}

/// The layout that the plain name has. It grew until 4.1.
fn first_layout(device: &Device, version: HipVersion) -> Vec<u8> {
    let facts = Facts::of(device);
    let target = device.identity().target;
    let mut layout = StructWriter::default();
    let since = |first: HipVersion, values: &'static [u64]| if version >= first { values } else { &[] };
    layout.text(&device.card().name(), 256).sizes(&[facts.memory, facts.lds_bytes]);
    layout.ints(&[REGISTERS, facts.wave_size]).ints(&[THREADS; 4]).ints(&[MOST_INT; 3]);
    layout.ints(&[facts.clock_khz, facts.memory_clock_khz, facts.bus_bits]).sizes(&[facts.constant_memory]);
    layout.ints(&[facts.major, facts.minor, facts.multiprocessors, facts.l2_bytes, facts.threads_per_multiprocessor]);
    // The compute mode, the counter, the features, concurrent kernels, and the PCI domain, bus and device.
    layout.ints(&[0, COUNTER_KHZ, FEATURES, 1, 0, facts.pci_bus, 0]).sizes(&[facts.lds_bytes]);
    // A board with several GPUs, and mapping the host's memory.
    layout.ints(&[0, 1, facts.gcn_number]);
    if version >= (3, 6) {
        layout.text(&if version >= (4, 1) { target.to_string() } else { target.processor }, 256);
    }
    // Cooperative launches on one device and on several, and the sizes of textures.
    layout.ints(&[facts.is_integrated, 1, 1]).ints(&[facts.most_linear_bytes][..since((4, 1), &[0]).len()]);
    layout.ints(&[facts.most_texels; 5]).ints(&[facts.most_layers]);
    // Two registers that flush, the greatest pitch, and alignments.
    layout.sizes(&[0, 0, MOST_INT, ALIGNMENT, ALIGNMENT]);
    // A timeout, ECC, a Windows driver, four ways for cooperating launches to differ, a large BAR, and the revision.
    layout.ints(&[0, 0, 0, 1, 1, 1, 1, 1]).ints(since((3, 7), &[0]));
    // Managed memory, which the host reaches, also while kernels run; and pageable memory, twice.
    layout.ints(since((3, 10), if facts.reaches_pageable != 0 { &[1, 1, 1, 1, 0] } else { &[1, 1, 1, 0, 0] })).end()
}

/// The layout of version 6, under the names that end in `R0600`.
fn second_layout(device: &Device) -> Vec<u8> {
    let facts = Facts::of(device);
    let mut layout = StructWriter::default();
    // After the UUID come Windows' id and mask.
    layout
        .text(&device.card().name(), 256)
        .text(&device.slot.uuid(), 16)
        .ints(&[0; 3])
        .sizes(&[facts.memory, facts.lds_bytes]);
    layout.ints(&[REGISTERS, facts.wave_size]).sizes(&[MOST_INT]).ints(&[THREADS; 4]).ints(&[MOST_INT; 3]);
    layout.ints(&[facts.clock_khz]).sizes(&[facts.constant_memory]).ints(&[facts.major, facts.minor]);
    // Copies that overlap kernels, a timeout, mapping the host's memory, and the compute mode.
    layout.sizes(&[ALIGNMENT; 2]).ints(&[1, facts.multiprocessors, 0, facts.is_integrated, 1, 0]);
    let Facts { most_texels: texels, most_layers: layers, most_linear_bytes: linear, .. } = facts;
    // Textures: lines, mipmapped and linear; planes, mipmapped, linear and for gathers; volumes, twice; and cubes.
    layout.ints(&[texels, texels, linear]).ints(&[texels; 6]).ints(&[linear, texels, texels]);
    layout.ints(&[texels, texels, layers, texels, texels, layers, texels]);
    // Layers of lines, of planes and of cubes.
    layout.ints(&[texels, layers, texels, texels, layers, texels, layers]);
    // Surfaces: lines, planes and volumes, layers of lines and of planes, cubes and their layers; and their alignment.
    layout.ints(&[texels; 5]).ints(&[layers, texels, layers, texels, texels, layers, texels, texels, layers]);
    layout.sizes(&[ALIGNMENT]);
    // Concurrent kernels, ECC, the PCI bus, device and domain, a Windows driver, copy engines, and one address space.
    layout.ints(&[1, 0, facts.pci_bus, 0, 0, 0, 1, 1]);
    // Among these are a persisting cache, then priorities, and global and local caches.
    layout.ints(&[
        facts.memory_clock_khz,
        facts.bus_bits,
        facts.l2_bytes,
        0,
        facts.threads_per_multiprocessor,
        1,
        1,
        1,
    ]);
    // Managed memory, a board with several GPUs and its id, the host's atomics, the ratio of floats to doubles.
    layout.sizes(&[facts.lds_bytes]).ints(&[REGISTERS, 1, 0, 0, 1, 2]);
    // Pageable memory, managed memory while kernels run, preemption, registered pointers, and cooperative launches.
    layout.ints(&[facts.reaches_pageable, 1, 0, 1, 1, 1]).sizes(&[facts.lds_bytes]);
    // The host's page tables, the host's reach of managed memory, an access window, and reserved shared memory.
    layout.ints(&[0, 1, facts.blocks_per_multiprocessor, 0]).sizes(&[0]);
    // Registering, sparse arrays, registering to read, semaphores, pools, and RDMA in three fields.
    layout.ints(&[1, 0, 0, 0, 1, 0, 0, 0]);
    // Exporting pools, deferred arrays, and events between processes; then what rukh lacks, and spare room.
    layout.ints(&[1, 0, 1]).ints(&[0; 2 + 63 + 32]);
    layout.text(&device.identity().target.to_string(), 256).sizes(&[facts.lds_bytes]).ints(&[COUNTER_KHZ, FEATURES]);
    // As in the first layout.
    layout.sizes(&[0, 0]).ints(&[1, 1, 1, 1, 1, 0]).end()
}

/// The first of the devices that meet most of the wishes. Each offset is that of a field, which is 0 if not wished.
fn choose(chosen: &Out<c_int>, wanted: In<u8>, [memory, major, multiprocessors]: [usize; 3]) -> Status {
    let bytes = wanted.to_vec(multiprocessors + 4)?;
    let field =
        |at: usize, size: usize| bytes[at..at + size].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
    let misses = |device: &&std::sync::Arc<Device>| {
        let facts = Facts::of(device);
        usize::from((facts.major, facts.minor) < (field(major, 4), field(major + 4, 4)))
            + usize::from(facts.memory < field(memory, 8))
            + usize::from(facts.multiprocessors < field(multiprocessors, 4))
    };
    Ok(chosen.set(platform()?.devices.iter().min_by_key(misses).map_or(0, |device| device.index as c_int))?)
}

export!(
    #[by_version]
    #[alias(hipGetDevicePropertiesR0000)]
    fn hipGetDeviceProperties(properties: Out<u8>, device: c_int) -> Status {
        properties.require()?;
        Ok(properties.set_all(first_layout(device_at(device)?, release::current()))?)
    }

    fn hipGetDevicePropertiesR0600(properties: Out<u8>, device: c_int) -> Status {
        properties.require()?;
        Ok(properties.set_all(second_layout(device_at(device)?))?)
    }

    #[alias(hipChooseDeviceR0000)]
    fn hipChooseDevice(device: Out<c_int>, wanted: In<u8>) -> Status {
        choose(&device, wanted, [256, 328, 336])
    }

    fn hipChooseDeviceR0600(device: Out<c_int>, wanted: In<u8>) -> Status {
        choose(&device, wanted, [288, 360, 388])
    }

    fn hipDeviceGetName(text: Out<c_char>, room: c_int, device: c_int) -> Status {
        require(room > 0)?;
        Ok(text.set_text(&device_at(device)?.card().name(), room as usize)?)
    }

    fn hipDeviceTotalMem(bytes: Out<u64>, device: c_int) -> Status {
        Ok(bytes.set(device_at(device)?.memory.total)?)
    }

    fn hipDeviceComputeCapability(major: Out<c_int>, minor: Out<c_int>, device: c_int) -> Status {
        let facts = Facts::of(device_at(device)?);
        major.set(facts.major as c_int)?;
        Ok(minor.set(facts.minor as c_int)?)
    }

    fn hipDeviceGetUuid(uuid: Out<u8>, device: c_int) -> Status {
        Ok(uuid.set_all(device_at(device)?.slot.uuid().bytes())?)
    }

    fn hipDeviceGetPCIBusId(text: Out<c_char>, room: c_int, device: c_int) -> Status {
        let address = device_at(device)?.slot.pci_address();
        require(room > 0)?;
        text.set_text(&address, room as usize)?;
        require(room as usize > address.len())
    }

    /// The domain and the function may be left out.
    fn hipDeviceGetByPCIBusId(device: Out<c_int>, address: In<c_char>) -> Status {
        let address = address.text()?;
        let parts = address.split('.').next().unwrap_or_default().split(':');
        let numbers: Option<Vec<u32>> = parts.map(|part| u32::from_str_radix(part.trim(), 16).ok()).collect();
        let (Some(&[0, bus, 0]) | Some(&[bus, 0])) = numbers.as_deref() else { return Err(Error::InvalidValue) };
        let found = platform()?.devices.iter().position(|device| device.slot.pci_bus() == bus);
        Ok(device.set(found.ok_or(Error::InvalidValue)? as c_int)?)
    }
);
