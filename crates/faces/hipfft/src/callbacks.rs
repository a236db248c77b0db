//! Load and store callbacks, which are device functions of the program.
//!
//! The transform is native code, and cannot call them. So a kernel calls the load callback for each element and puts
//! the results into a buffer, the transform runs on that, and another kernel hands each result to the store callback.

use crate::buffer::Buffer;
use crate::plan;
use crate::problem::{Layout, Side};
use crate::status::Face;
use parking_lot::Mutex;
use rukh_device::{Device, Kernel, Launch, Module};
use rukh_ffi::{In, enumeration, export};
use rukh_math::Type;
use rukh_operand::{Queue, Status, decode, ensure, refuse};
use rukh_runtime::queueing::launch::{self, Events};
use rukh_runtime::work::{Arguments, Entry, KernelCall, LaunchShape};
use rukh_runtime::{Address, Handle, process, stream};
use std::sync::Arc;

/// Built from `kernels/callbacks.hip`, whose first lines say how.
const CODE: &[u8] = include_bytes!("../kernels/callbacks.co");
const BLOCK: usize = 64;

enumeration! {
    /// `hipfftXtCallbackType`: its side, and the type and the number of an element's parts.
    Kind: (Side, Type, usize) {
        0 => (Side::Input, Type::F32, 2),
        1 => (Side::Input, Type::F64, 2),
        2 => (Side::Input, Type::F32, 1),
        3 => (Side::Input, Type::F64, 1),
        4 => (Side::Output, Type::F32, 2),
        5 => (Side::Output, Type::F64, 2),
        6 => (Side::Output, Type::F32, 1),
        7 => (Side::Output, Type::F64, 1),
    }
}

#[derive(Clone, Copy, Default)]
struct Callback {
    /// Null if there is none.
    function: Address,
    caller_info: Address,
    shared_bytes: usize,
}

/// What one side needs to call back. It is made at the first transform, and lasts as long as the plan.
struct Equipment {
    kernel: Arc<Kernel>,
    buffer: Buffer,
}

/// Those of a plan, for each side.
#[derive(Clone, Default)]
pub struct Callbacks {
    each: [Callback; 2],
    equipment: Arc<[Mutex<Option<Equipment>>; 2]>,
}

/// Where the transform finds its input, or leaves its output.
pub struct Stage {
    pub address: Address,
    pub layout: Layout,
    /// It moves the elements between there and the program's buffer.
    kernel: Option<KernelCall>,
}

/// The fields of the kernels' argument.
struct Words(Vec<u64>);

impl Arguments for Words {
    fn write(self, launch: &mut Launch) -> rukh_runtime::Result {
        let (_, bytes) = launch.arguments();
        bytes.iter_mut().zip(self.0.into_iter().flat_map(u64::to_le_bytes)).for_each(|(byte, given)| *byte = given);
        Ok(())
    }
}

fn load_kernel(device: &Arc<Device>, side: Side, element_size: usize) -> Status<Arc<Kernel>> {
    let name = format!("hipfft_{}_{element_size}", if side == Side::Input { "load" } else { "store" });
    let kernel = Module::load(&process::SPACE, device, CODE).and_then(|module| module.kernel(&name));
    Ok(kernel.map_err(|error| refuse!(Device, "cannot call back: {error}"))?.expect("the code has each kernel"))
}

impl Callbacks {
    pub fn stage(&self, queue: &Queue, side: Side, data: Address, layout: Layout) -> Status<Stage> {
        let Callback { function, caller_info, shared_bytes } = self.each[side as usize];
        if function.is_null() {
            return Ok(Stage { address: data, layout, kernel: None });
        }
        let device = queue.device();
        let packed = layout.packed();
        let mut slot = self.equipment[side as usize].lock();
        let Equipment { kernel, buffer } = match slot.take().filter(|old| old.kernel.device.index == device.index) {
            Some(old) => slot.insert(old),
            None => slot.insert(Equipment {
                kernel: load_kernel(device, side, layout.element_size())?,
                buffer: Buffer::new(device, packed.byte_size()?)?,
            }),
        };
        let on_four_axes = |values: &[usize]| [&[1; 4][values.len()..], values].concat();
        let lens = on_four_axes(&layout.lens);
        let mut words = vec![function.0, caller_info.0, data.0, buffer.address.0, u64::from(shared_bytes > 0)];
        words.extend(lens.iter().chain(&on_four_axes(&layout.strides)).map(|&value| value as u64));
        let threads = [lens[3].next_multiple_of(BLOCK), lens[..3].iter().product(), 1].map(|count| count as u64);
        let shape = LaunchShape { threads, block: [BLOCK as u32, 1, 1], dynamic_lds: shared_bytes as u64 };
        let call = KernelCall::new(kernel.clone(), Address::NULL, Entry::Module, shape, Words(words));
        let call = call.map_err(|_| refuse!(Device, "cannot launch a callback with {shared_bytes} shared bytes"))?;
        Ok(Stage { address: buffer.address, layout: packed, kernel: Some(call) })
    }
}

impl Stage {
    pub fn call_back(&self, stream: Handle) -> Status {
        let Some(call) = self.kernel.clone() else { return Ok(()) };
        let started = stream::find(stream).and_then(|stream| launch::start(call, &stream, Events::default()));
        started.map_err(|_| refuse!(Device, "the device has failed"))
    }
}

fn set(handle: Handle, functions: In<Address>, kind: Kind, infos: In<Address>) -> Status {
    let plan = plan::find(handle)?;
    let (side, ty, parts) = decode!("cbtype", kind)?;
    let transform = plan.problem()?.transform;
    ensure!(transform.ty == ty && transform.parts(side) == parts, Value, "cbtype is not that of the plan's elements");
    let function = functions.get().unwrap_or_default();
    ensure!(function.is_null() || plan.devices.is_empty(), Unsupported, "plan is spread among devices");
    let callback = Callback { function, caller_info: infos.get().unwrap_or_default(), shared_bytes: 0 };
    plan::change(handle, |plan| plan.callbacks.each[side as usize] = callback)
}

export!(
    fn hipfftXtSetCallback(plan: Handle, functions: In<Address>, kind: Kind, infos: In<Address>) -> Status {
        set(plan, functions, kind, infos)
    }

    fn hipfftXtClearCallback(plan: Handle, kind: Kind) -> Status {
        set(plan, In::NULL, kind, In::NULL)
    }

    fn hipfftXtSetCallbackSharedSize(plan: Handle, kind: Kind, bytes: usize) -> Status {
        plan::find(plan)?;
        let (side, ..) = decode!("cbtype", kind)?;
        plan::change(plan, |plan| plan.callbacks.each[side as usize].shared_bytes = bytes)
    }
);
