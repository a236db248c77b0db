//! Transforms whose data is spread among devices.
//!
//! As in AMD's library, each device gets an equal slice of the batch, or of a single transform's outermost axis, and
//! the last gets the remainder too. All devices are the same CPU, so a transform gathers the slices and runs on one.

use crate::buffer::Buffer;
use crate::execute::{BACKWARD, Direction, FORWARD, execute};
use crate::plan::{self, Plan};
use crate::problem::{Side, Transform};
use crate::status::Face;
use parking_lot::Mutex;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_operand::{Queue, Status, decode, ensure, get, put, refuse};
use rukh_runtime::queueing::transfer::{self, When};
use rukh_runtime::work::{self, MemoryCopy};
use rukh_runtime::{Address, Handle, process};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

const MOST_DEVICES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Apart(Side),
    InPlace,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    ToDevices,
    ToHost,
    BetweenDevices,
}

enumeration! {
    /// `hipfftXtSubFormat`. AMD's library has none of the shuffled ones.
    RawFormat: Format { 0 => Format::Apart(Side::Input), 1 => Format::Apart(Side::Output), 2 => Format::InPlace }

    /// `hipfftXtCopyType`.
    RawWay: Way { 0 => Way::ToDevices, 1 => Way::ToHost, 2 => Way::BetweenDevices }
}

/// `hipXtDesc`.
#[repr(C)]
struct RawSlices {
    version: c_int,
    count: c_int,
    devices: [c_int; MOST_DEVICES],
    data: [Address; MOST_DEVICES],
    sizes: [usize; MOST_DEVICES],
    state: usize,
}

/// `hipLibXtDesc`.
#[repr(C)]
struct RawDescriptor {
    version: c_int,
    slices: Address,
    library: c_int,
    format: RawFormat,
    library_descriptor: usize,
}

struct Descriptor {
    format: Format,
    buffers: Vec<Buffer>,
    /// What the program reads. rukh never reads it back.
    _shown: (Box<RawDescriptor>, Box<RawSlices>),
}

/// By the address of their `hipLibXtDesc`.
static DESCRIPTORS: Mutex<BTreeMap<Address, Arc<Descriptor>>> = Mutex::new(BTreeMap::new());

fn find(name: &str, address: Address) -> Status<Arc<Descriptor>> {
    let found = DESCRIPTORS.lock().get(&address).cloned();
    found.ok_or_else(|| refuse!(Value, "{name} is not a descriptor from hipfftXtMalloc, or has been freed"))
}

fn address_of<T>(value: &T) -> Address {
    Address(std::ptr::from_ref(value).expose_provenance() as u64)
}

/// The bytes that each device has of the whole. `side` matters only in place.
fn slices(plan: &Plan, format: Format, side: Side) -> Status<Vec<Range<usize>>> {
    let count = plan.devices.len();
    ensure!(count > 0, Handle, "plan has no devices from hipfftXtSetGPUs");
    let layout = match format {
        Format::Apart(side) => plan.problem()?.layout(side, false),
        Format::InPlace => plan.problem()?.layout(side, true),
    };
    let axis = usize::from(layout.lens[0] == 1);
    let size = layout.byte_size()?;
    let pitch = layout.strides[axis] * layout.element_size();
    ensure!(size <= pitch * layout.lens[axis], Unsupported, "the axis that the devices share is not the outermost");
    let edge = |index: usize| if index == count { size } else { index * (layout.lens[axis] / count) * pitch };
    Ok((0..count).map(|index| edge(index)..edge(index + 1)).collect())
}

fn allocate(plan: &Plan, raw_format: RawFormat) -> Status<Address> {
    let format = raw_format.get().ok_or_else(|| refuse!(Unsupported, "format is {}", raw_format.0))?;
    let mut shown = Box::new(RawSlices {
        version: 0,
        count: plan.devices.len() as c_int,
        devices: [0; _],
        data: [Address::NULL; _],
        sizes: [0; _],
        state: 0,
    });
    let inputs = slices(plan, format, Side::Input)?;
    let outputs = slices(plan, format, Side::Output)?;
    let mut buffers = Vec::new();
    for (index, &device) in plan.devices.iter().enumerate() {
        let found = process::device_at(device).map_err(|_| refuse!(Device, "there is no device {device}"))?;
        let buffer = Buffer::new(found, inputs[index].len().max(outputs[index].len()))?;
        shown.devices[index] = device as c_int;
        shown.data[index] = buffer.address;
        shown.sizes[index] = buffer.size;
        buffers.push(buffer);
    }
    let slices = address_of(&*shown);
    let raw = Box::new(RawDescriptor { version: 0, slices, library: 0, format: raw_format, library_descriptor: 0 });
    let address = address_of(&*raw);
    DESCRIPTORS.lock().insert(address, Arc::new(Descriptor { format, buffers, _shown: (raw, shown) }));
    Ok(address)
}

fn wait_for(devices: impl IntoIterator<Item = usize>) -> Status {
    let wait = |index| Ok::<_, rukh_runtime::Error>(process::platform()?.synchronize(process::device_at(index)?)?);
    devices.into_iter().try_for_each(wait).map_err(|_| refuse!(Device, "a device has failed"))
}

/// It returns when the copy is done.
fn copy(to: Address, from: Address, size: usize) -> Status {
    let copied = transfer::copy(MemoryCopy::linear(to, from, size, Some(work::Direction::Any)), When::Now);
    copied.map_err(|_| refuse!(Value, "cannot copy {size} bytes from {:#x} to {:#x}", from.0, to.0))?;
    wait_for(process::current_device().map(|device| device.index))
}

impl Descriptor {
    /// Each slice's place on its device, and in the whole.
    fn parts(&self, plan: &Plan, side: Side) -> Status<Vec<(Address, Range<usize>)>> {
        let slices = slices(plan, self.format, side)?;
        let fits = slices.iter().zip(&self.buffers).all(|(slice, buffer)| slice.len() <= buffer.size);
        ensure!(fits && slices.len() == self.buffers.len(), Value, "a descriptor is of another plan");
        wait_for(plan.devices.iter().copied())?;
        Ok(self.buffers.iter().map(|buffer| buffer.address).zip(slices).collect())
    }

    fn scatter(&self, plan: &Plan, side: Side, whole: Address) -> Status {
        self.parts(plan, side)?
            .into_iter()
            .try_for_each(|(part, bytes)| copy(part, whole.plus(bytes.start), bytes.len()))
    }

    fn gather(&self, plan: &Plan, side: Side, whole: Address) -> Status {
        self.parts(plan, side)?
            .into_iter()
            .try_for_each(|(part, bytes)| copy(whole.plus(bytes.start), part, bytes.len()))
    }
}

fn run(plan: Handle, transform: Option<Transform>, [input, output]: [Address; 2], direction: Direction) -> Status {
    let plan = &plan::find(plan)?;
    ensure!(!input.is_null() && !output.is_null(), Device, "input or output is null");
    let is_in_place = input == output;
    let input = find("input", input)?;
    let output = find("output", output)?;
    let formats = if is_in_place { [Format::InPlace; 2] } else { Side::BOTH.map(Format::Apart) };
    let mut sizes = [0; 2];
    for (side, descriptor) in Side::BOTH.into_iter().zip([&input, &output]) {
        let wanted = slices(plan, formats[side as usize], side)?;
        ensure!(slices(plan, descriptor.format, side)? == wanted, Value, "a descriptor has the wrong format");
        sizes[side as usize] = wanted.last().map_or(0, |last| last.end);
    }
    let queue = Queue::new(plan.stream)?;
    let offset = if is_in_place { 0 } else { sizes[0].next_multiple_of(size_of::<[f64; 2]>()) };
    let whole = Buffer::new(queue.device(), sizes[0].max(offset + sizes[1]))?;
    input.gather(plan, Side::Input, whole.address)?;
    execute(plan, transform, [whole.address, whole.address.plus(offset)], direction)?;
    wait_for([queue.device().index])?;
    output.scatter(plan, Side::Output, whole.address.plus(offset))
}

export!(
    fn hipfftXtSetGPUs(plan: Handle, count: c_int, devices: In<c_int>) -> Status {
        ensure!(plan::find(plan)?.problem.is_none(), Handle, "plan has been made already");
        ensure!(
            (1..=MOST_DEVICES as c_int).contains(&count),
            Value,
            "count is {count}, and must be 1 to {MOST_DEVICES}"
        );
        let device = |index| {
            let device = get("gpus", devices, index)?;
            process::device_at(device as usize)
                .map(|it| it.index)
                .map_err(|_| refuse!(Value, "there is no device {device}"))
        };
        let devices = (0..count as usize).map(device).collect::<Status<_>>()?;
        plan::change(plan, |plan| plan.devices = devices)
    }

    fn hipfftXtMalloc(plan: Handle, descriptor: Out<Address>, format: RawFormat) -> Status {
        ensure!(plan != Handle::NULL && !descriptor.is_null(), Value, "plan or desc is null");
        put("desc", &descriptor, allocate(&plan::find(plan)?, format)?)
    }

    fn hipfftXtFree(descriptor: Address) -> Status {
        if !descriptor.is_null() {
            // Its memory is freed without the lock, since that waits for the devices.
            let _freed = find("desc", descriptor)?;
            DESCRIPTORS.lock().remove(&descriptor);
        }
        Ok(())
    }

    fn hipfftXtMemcpy(plan: Handle, to: Address, from: Address, way: RawWay) -> Status {
        ensure!(plan != Handle::NULL && !to.is_null() && !from.is_null(), Value, "plan, dest or src is null");
        let plan = &plan::find(plan)?;
        match decode!("type", way)? {
            Way::ToDevices => find("dest", to)?.scatter(plan, Side::Input, from),
            Way::ToHost => find("src", from)?.gather(plan, Side::Output, to),
            Way::BetweenDevices => {
                let to = find("dest", to)?;
                let from = find("src", from)?;
                let sizes = |descriptor: &Descriptor| Vec::from_iter(descriptor.buffers.iter().map(|it| it.size));
                ensure!(sizes(&to) == sizes(&from), Value, "the slices of dest and src have different sizes");
                wait_for(plan.devices.iter().copied())?;
                to.buffers.iter().zip(&from.buffers).try_for_each(|(to, from)| copy(to.address, from.address, to.size))
            }
        }
    }

    fn hipfftXtExecDescriptor(plan: Handle, input: Address, output: Address, direction: Direction) -> Status {
        run(plan, None, [input, output], direction)
    }

    fn hipfftXtExecDescriptorC2C(plan: Handle, input: Address, output: Address, direction: Direction) -> Status {
        run(plan, Some(Transform::C2C), [input, output], direction)
    }

    fn hipfftXtExecDescriptorR2C(plan: Handle, input: Address, output: Address) -> Status {
        run(plan, Some(Transform::R2C), [input, output], FORWARD)
    }

    fn hipfftXtExecDescriptorC2R(plan: Handle, input: Address, output: Address) -> Status {
        run(plan, Some(Transform::C2R), [input, output], BACKWARD)
    }

    fn hipfftXtExecDescriptorZ2Z(plan: Handle, input: Address, output: Address, direction: Direction) -> Status {
        run(plan, Some(Transform::Z2Z), [input, output], direction)
    }

    fn hipfftXtExecDescriptorD2Z(plan: Handle, input: Address, output: Address) -> Status {
        run(plan, Some(Transform::D2Z), [input, output], FORWARD)
    }

    fn hipfftXtExecDescriptorZ2D(plan: Handle, input: Address, output: Address) -> Status {
        run(plan, Some(Transform::Z2D), [input, output], BACKWARD)
    }
);
