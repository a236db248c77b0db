//! Pooling. The workspace holds where each maximum was.

use crate::arguments::{blend, ints, list, put_each};
use crate::context::{Call, TensorArgument};
use crate::descriptors::Descriptors;
use crate::status::Face;
use crate::tensor::{self, TENSORS};
use rukh_dnn::conv::Axis;
use rukh_dnn::layers::{Pooling, PoolingMode};
use rukh_ffi::{In, Out, enumeration, export};
use rukh_math::Type;
use rukh_operand::{Operand, Status, at_least, decode, ensure, put, put_all};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

enumeration! {
    /// `miopenPoolingMode_t`.
    Mode: PoolingMode { 0 => PoolingMode::Max, 1 => PoolingMode::Average, 2 => PoolingMode::AverageInclusive }

    /// `miopenIndexType_t`.
    IndexType: Type { 0 => Type::U8, 1 => Type::U16, 2 => Type::U32, 3 => Type::U64 }

    /// `miopenPoolingWorkspaceIndexMode_t`: whether an index counts within the image, and not within the window.
    IndexMode: bool { 0 => false, 1 => true }
}

#[derive(Clone)]
struct Descriptor {
    mode: PoolingMode,
    index_type: Type,
    indexes_image: bool,
    window: Vec<usize>,
    pads: Vec<usize>,
    strides: Vec<usize>,
}

impl Default for Descriptor {
    fn default() -> Self {
        Self {
            mode: PoolingMode::Max,
            index_type: Type::U8,
            indexes_image: false,
            window: Vec::new(),
            pads: Vec::new(),
            strides: Vec::new(),
        }
    }
}

static POOLINGS: Descriptors<Descriptor> = Descriptors::new();

fn set(handle: Handle, mode: Mode, [window, pads, strides]: [Vec<usize>; 3]) -> Status {
    let mode = decode!("mode", mode)?;
    let indexes_image = window.len() == 3;
    POOLINGS.set("poolDesc", handle, Descriptor { mode, index_type: Type::U8, indexes_image, window, pads, strides })
}

impl Descriptor {
    /// As in MIOpen, a window wider than its input gives one output.
    fn output_lens(&self, x: &[usize]) -> Status<Vec<usize>> {
        ensure!(
            x.len() == self.window.len() + 2,
            Size,
            "xDesc is {x:?}, and poolDesc has {} dimensions",
            self.window.len()
        );
        let along = |axis: usize| {
            (x[2 + axis] + 2 * self.pads[axis]).saturating_sub(self.window[axis]) / self.strides[axis] + 1
        };
        Ok(x[..2].iter().copied().chain((0..self.window.len()).map(along)).collect())
    }

    fn raw_mode(&self) -> c_int {
        Mode::of(self.mode).unwrap_or_default().0
    }

    fn workspace_size(&self, y: &[usize]) -> usize {
        if self.mode == PoolingMode::Max { y.iter().product::<usize>() * self.index_type.size() } else { 0 }
    }
}

struct Problem {
    layer: Pooling,
    x: Operand,
    y: Operand,
    indices: Option<Operand>,
}

impl Problem {
    /// The output may have other lengths than MIOpen would choose: frameworks round up, or pad only the far end.
    fn new(
        call: &Call,
        descriptor: &Descriptor,
        (x_name, x_desc, x): TensorArgument,
        (y_name, y_desc, y): TensorArgument,
        workspace: Option<Address>,
    ) -> Status<Self> {
        let from = tensor::floats(x_name, x_desc)?;
        let to = tensor::floats(y_name, y_desc)?;
        let usual = descriptor.output_lens(&from.lens)?;
        ensure!(
            to.lens.len() == usual.len() && to.lens[..2] == usual[..2],
            Size,
            "{y_name}Desc is {:?}, and the output is {usual:?}",
            to.lens
        );
        let from = from.in_three_dimensions(x_name)?;
        let to = to.in_three_dimensions(y_name)?;

        let mut layer = Pooling {
            mode: descriptor.mode,
            window: [1; 3],
            axes: [Axis::PLAIN; 3],
            indexes_image: descriptor.indexes_image,
        };
        for (own, along) in (3 - descriptor.window.len()..3).enumerate() {
            layer.window[along] = descriptor.window[own];
            layer.axes[along] =
                Axis { stride: descriptor.strides[own], dilation: 1, pad: descriptor.pads[own] as isize };
        }
        let indices = workspace.filter(|_| layer.mode == PoolingMode::Max).map(|address| {
            let ty = descriptor.index_type;
            let range = if layer.indexes_image { &from.lens[2..] } else { &layer.window };
            let count: f64 = range.iter().map(|&len| len as f64).product();
            ensure!(
                count <= 256f64.powi(ty.size() as i32),
                Value,
                "poolDesc's index type, {ty:?}, cannot count to {count}"
            );
            call.queue.packed("workSpace", address, ty, &to.lens)
        });
        Ok(Self {
            layer,
            x: call.operand(x_name, &from, x)?,
            y: call.operand(y_name, &to, y)?,
            indices: indices.transpose()?,
        })
    }

    fn cycles(&self) -> f64 {
        4.0 * self.x.count()
    }
}

export!(
    fn miopenCreatePoolingDescriptor(descriptor: Out<Handle>) -> Status {
        POOLINGS.create("poolDesc", &descriptor, Some(Descriptor::default()))
    }

    fn miopenDestroyPoolingDescriptor(descriptor: Handle) -> Status {
        POOLINGS.destroy("poolDesc", descriptor)
    }

    fn miopenSet2dPoolingDescriptor(
        descriptor: Handle,
        mode: Mode,
        height: c_int,
        width: c_int,
        pad_h: c_int,
        pad_w: c_int,
        stride_h: c_int,
        stride_w: c_int,
    ) -> Status {
        let window = vec![at_least("windowHeight", height, 1)?, at_least("windowWidth", width, 1)?];
        let pads = vec![at_least("pad_h", pad_h, 0)?, at_least("pad_w", pad_w, 0)?];
        set(
            descriptor,
            mode,
            [window, pads, vec![at_least("stride_h", stride_h, 1)?, at_least("stride_w", stride_w, 1)?]],
        )
    }

    fn miopenSetNdPoolingDescriptor(
        descriptor: Handle,
        mode: Mode,
        count: c_int,
        window: In<c_int>,
        pads: In<c_int>,
        strides: In<c_int>,
    ) -> Status {
        ensure!((1..=3).contains(&count), Size, "nbDims is {count}, and must be from 1 to 3");
        let count = count as usize;
        set(
            descriptor,
            mode,
            [
                list("windowDimA", window, count, 1)?,
                list("padA", pads, count, 0)?,
                list("stridesA", strides, count, 1)?,
            ],
        )
    }

    fn miopenGet2dPoolingDescriptor(
        descriptor: Handle,
        mode: Out<c_int>,
        height: Out<c_int>,
        width: Out<c_int>,
        pad_h: Out<c_int>,
        pad_w: Out<c_int>,
        stride_h: Out<c_int>,
        stride_w: Out<c_int>,
    ) -> Status {
        let own = POOLINGS.get("poolDesc", descriptor)?;
        let values = [vec![own.raw_mode() as usize], own.window, own.pads, own.strides].concat();
        put_each("poolDesc", &[&mode, &height, &width, &pad_h, &pad_w, &stride_h, &stride_w], &values)
    }

    fn miopenGetNdPoolingDescriptor(
        descriptor: Handle,
        room: c_int,
        mode: Out<c_int>,
        count: Out<c_int>,
        window: Out<c_int>,
        pads: Out<c_int>,
        strides: Out<c_int>,
    ) -> Status {
        let own = POOLINGS.get("poolDesc", descriptor)?;
        let room = at_least("nbDimsRequested", room, 0)?;
        mode.offer(own.raw_mode());
        count.offer(own.window.len() as c_int);
        for (to, values) in [(&window, own.window), (&pads, own.pads), (&strides, own.strides)] {
            let _ = to.set_all(values.into_iter().take(room).map(|value| value as c_int));
        }
        Ok(())
    }

    fn miopenSetPoolingIndexType(descriptor: Handle, ty: IndexType) -> Status {
        POOLINGS.change("poolDesc", descriptor, |own| decode!("index_type", ty).map(|ty| own.index_type = ty))
    }

    fn miopenGetPoolingIndexType(descriptor: Handle, ty: Out<c_int>) -> Status {
        let own = POOLINGS.get("poolDesc", descriptor)?;
        put("index_type", &ty, IndexType::of(own.index_type).unwrap_or_default().0)
    }

    fn miopenSetPoolingWorkSpaceIndexMode(descriptor: Handle, mode: IndexMode) -> Status {
        POOLINGS
            .change("poolDesc", descriptor, |own| decode!("workspace_index", mode).map(|mode| own.indexes_image = mode))
    }

    fn miopenGetPoolingWorkSpaceIndexMode(descriptor: Handle, mode: Out<c_int>) -> Status {
        put("workspace_index", &mode, POOLINGS.get("poolDesc", descriptor)?.indexes_image.into())
    }

    fn miopenGetPoolingForwardOutputDim(
        descriptor: Handle,
        x_desc: Handle,
        n: Out<c_int>,
        c: Out<c_int>,
        h: Out<c_int>,
        w: Out<c_int>,
    ) -> Status {
        let lens = POOLINGS.get("poolDesc", descriptor)?.output_lens(&TENSORS.get("tensorDesc", x_desc)?.lens)?;
        put_each("the output", &[&n, &c, &h, &w], &lens)
    }

    fn miopenGetPoolingNdForwardOutputDim(descriptor: Handle, x_desc: Handle, room: c_int, lens: Out<c_int>) -> Status {
        let all = POOLINGS.get("poolDesc", descriptor)?.output_lens(&TENSORS.get("tensorDesc", x_desc)?.lens)?;
        put_all("tensorDimArr", &lens, ints("the output", &all)?.into_iter().take(at_least("dims", room, 0)?))
    }

    /// For the indices of one byte that a descriptor starts with.
    fn miopenPoolingGetWorkSpaceSize(y_desc: Handle, size: Out<usize>) -> Status {
        put("workSpaceSize", &size, Descriptor::default().workspace_size(&TENSORS.get("yDesc", y_desc)?.lens))
    }

    fn miopenPoolingGetWorkSpaceSizeV2(descriptor: Handle, y_desc: Handle, size: Out<usize>) -> Status {
        put(
            "workSpaceSize",
            &size,
            POOLINGS.get("poolDesc", descriptor)?.workspace_size(&TENSORS.get("yDesc", y_desc)?.lens),
        )
    }

    fn miopenPoolingForward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: Address,
        beta: In<f32>,
        y_desc: Handle,
        y: Address,
        will_go_back: u8,
        workspace: Address,
        workspace_size: usize,
    ) -> Status {
        let call = Call::new(handle)?;
        let own = POOLINGS.get("poolDesc", descriptor)?;
        let blend = blend(alpha, beta)?;
        let problem =
            Problem::new(&call, &own, ("x", x_desc, x), ("y", y_desc, y), (will_go_back != 0).then_some(workspace))?;
        let needed = own.workspace_size(problem.y.tensor().lens());
        ensure!(
            will_go_back == 0 || workspace_size >= needed,
            Size,
            "workSpaceSize is {workspace_size}, and {needed} are needed"
        );
        call.run(problem.cycles(), move |team| {
            let Problem { layer, x, y, indices } = &problem;
            layer.forward(team, x.tensor(), y.tensor(), indices.as_ref().map(Operand::tensor), blend);
        })
    }

    fn miopenPoolingBackward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        _y_desc: Handle,
        _y: Address,
        dy_desc: Handle,
        dy: Address,
        _x_desc: Handle,
        _x: Address,
        beta: In<f32>,
        dx_desc: Handle,
        dx: Address,
        workspace: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let own = POOLINGS.get("poolDesc", descriptor)?;
        let blend = blend(alpha, beta)?;
        let problem = Problem::new(&call, &own, ("dx", dx_desc, dx), ("dy", dy_desc, dy), Some(workspace))?;
        call.run(problem.cycles(), move |team| {
            let Problem { layer, x, y, indices } = &problem;
            layer.backward(team, y.tensor(), indices.as_ref().map(Operand::tensor), x.tensor(), blend);
        })
    }
);
