//! Convolution descriptors, and the shape of the output.

use crate::arguments::{ints, list, put_each};
use crate::descriptors::Descriptors;
use crate::status::Face;
use crate::tensor::TENSORS;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_operand::{Status, at_least, decode, ensure, put, put_all};
use rukh_runtime::Handle;
use serde::{Deserialize, Serialize};
use std::ffi::c_int;

enumeration! {
    /// `miopenConvolutionMode_t`: whether it is transposed. The last two are old names for a convolution with groups.
    Mode: bool { 0 => false, 1 => true, 2 => false, 3 => false }

    /// `miopenConvolutionAttrib_t`: where a descriptor keeps the attribute.
    Attribute: usize { 0 => 0, 1 => 1, 2 => 2 }

    /// `miopenConvolutionFindMode_t`: whether Find measures. The others differ in their databases, which rukh lacks.
    FindMode: bool { 1 => true, 2 => false, 3 => true, 5 => true, 6 => true, 7 => true }
}

/// The lists have a value for each spatial dimension.
#[derive(Clone, Serialize, Deserialize)]
pub struct Descriptor {
    pub is_transposed: bool,
    pub pads: Vec<usize>,
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    /// What a transposed convolution adds to the far end of its output.
    pub output_pads: Vec<usize>,
    pub groups: usize,
    /// They are kept and change nothing: every algorithm is deterministic, and computes in `f32`.
    attributes: [c_int; 3],
    find_mode: c_int,
}

pub static CONVOLUTIONS: Descriptors<Descriptor> = Descriptors::new();

impl Descriptor {
    fn new(mode: Mode, [pads, strides, dilations]: [Vec<usize>; 3]) -> Status<Self> {
        let is_transposed = decode!("c_mode", mode)?;
        Ok(Self {
            is_transposed,
            output_pads: vec![0; pads.len()],
            pads,
            strides,
            dilations,
            groups: 1,
            attributes: [-1, 0, 0],
            find_mode: 5,
        })
    }

    pub fn is_measured(&self) -> bool {
        FindMode(self.find_mode).get() != Some(false)
    }

    /// Each tensor is its name and its lengths.
    pub fn output_lens(&self, (x_name, x): (&str, &[usize]), (w_name, w): (&str, &[usize])) -> Status<Vec<usize>> {
        let rank = self.pads.len() + 2;
        let groups = self.groups;
        for (name, lens) in [(x_name, x), (w_name, w)] {
            ensure!(lens.len() == rank, Size, "{name}Desc has {} dimensions, and convDesc needs {rank}", lens.len());
            ensure!(lens.iter().all(|&len| len < 1 << 31), Size, "{name}Desc is {lens:?}, and no length may reach 2³¹");
        }
        ensure!(
            x[1].is_multiple_of(groups),
            Size,
            "convDesc's {groups} groups do not divide the {} channels of {x_name}Desc",
            x[1]
        );
        ensure!(
            w[0].is_multiple_of(groups),
            Size,
            "convDesc's {groups} groups do not divide the {} filters of {w_name}Desc",
            w[0]
        );
        let (inputs, outputs) = if self.is_transposed { (w[0], w[1] * groups) } else { (w[1] * groups, w[0]) };
        ensure!(inputs == x[1], Size, "{x_name}Desc has {} channels, and {w_name}Desc is for {inputs}", x[1]);

        let along = |axis: usize| {
            let stride = self.strides[axis];
            let dilation = self.dilations[axis];
            let extra = self.output_pads[axis];
            let input = x[2 + axis];
            let pads = 2 * self.pads[axis];
            let reach = (w[2 + axis] - 1) * dilation + 1;
            let len = if self.is_transposed {
                ensure!(
                    extra < stride.max(dilation),
                    Size,
                    "convDesc's output padding of {extra} is not below its stride of {stride}"
                );
                ((input - 1) * stride + reach + extra).saturating_sub(pads)
            } else {
                (input + pads).checked_sub(reach).map_or(0, |room| room / stride + 1)
            };
            let name = ["depth", "height", "width"][axis + 5 - rank];
            ensure!(
                len > 0,
                Size,
                "the output is empty: along the {name}, {x_name}Desc has {input}, \
                 {w_name}Desc reaches over {reach}, and convDesc pads by {}",
                pads / 2
            );
            Ok(len)
        };
        [Ok(x[0]), Ok(outputs)].into_iter().chain((0..rank - 2).map(along)).collect()
    }
}

fn output_lens(convolution: Handle, x: Handle, w: Handle) -> Status<Vec<usize>> {
    let x = TENSORS.get("inputTensorDesc", x)?;
    let w = TENSORS.get("filterDesc", w)?;
    CONVOLUTIONS.get("convDesc", convolution)?.output_lens(("inputTensor", &x.lens), ("filter", &w.lens))
}

fn dimensions(count: c_int) -> Status<usize> {
    ensure!((1..=3).contains(&count), Size, "spatialDim is {count}, and must be from 1 to 3");
    Ok(count as usize)
}

fn set_output_pads(descriptor: Handle, pads: Vec<usize>) -> Status {
    CONVOLUTIONS.change("convDesc", descriptor, |own| {
        ensure!(
            pads.len() == own.pads.len(),
            Size,
            "convDesc has {} spatial dimensions, and not {}",
            own.pads.len(),
            pads.len()
        );
        own.output_pads = pads;
        Ok(())
    })
}

export!(
    fn miopenCreateConvolutionDescriptor(descriptor: Out<Handle>) -> Status {
        CONVOLUTIONS.create(
            "convDesc",
            &descriptor,
            Some(Descriptor::new(Mode::default(), [vec![0; 2], vec![1; 2], vec![1; 2]])?),
        )
    }

    fn miopenDestroyConvolutionDescriptor(descriptor: Handle) -> Status {
        CONVOLUTIONS.destroy("convDesc", descriptor)
    }

    fn miopenInitConvolutionDescriptor(
        descriptor: Handle,
        mode: Mode,
        pad_h: c_int,
        pad_w: c_int,
        stride_h: c_int,
        stride_w: c_int,
        dilation_h: c_int,
        dilation_w: c_int,
    ) -> Status {
        let pads = vec![at_least("pad_h", pad_h, 0)?, at_least("pad_w", pad_w, 0)?];
        let strides = vec![at_least("stride_h", stride_h, 1)?, at_least("stride_w", stride_w, 1)?];
        let dilations = vec![at_least("dilation_h", dilation_h, 1)?, at_least("dilation_w", dilation_w, 1)?];
        CONVOLUTIONS.set("convDesc", descriptor, Descriptor::new(mode, [pads, strides, dilations])?)
    }

    fn miopenInitConvolutionNdDescriptor(
        descriptor: Handle,
        count: c_int,
        pads: In<c_int>,
        strides: In<c_int>,
        dilations: In<c_int>,
        mode: Mode,
    ) -> Status {
        let count = dimensions(count)?;
        let lists = [
            list("padA", pads, count, 0)?,
            list("strideA", strides, count, 1)?,
            list("dilationA", dilations, count, 1)?,
        ];
        CONVOLUTIONS.set("convDesc", descriptor, Descriptor::new(mode, lists)?)
    }

    fn miopenGetConvolutionDescriptor(
        descriptor: Handle,
        mode: Out<c_int>,
        pad_h: Out<c_int>,
        pad_w: Out<c_int>,
        stride_h: Out<c_int>,
        stride_w: Out<c_int>,
        dilation_h: Out<c_int>,
        dilation_w: Out<c_int>,
    ) -> Status {
        let own = CONVOLUTIONS.get("convDesc", descriptor)?;
        let values = [vec![own.is_transposed.into()], own.pads, own.strides, own.dilations].concat();
        put_each("convDesc", &[&mode, &pad_h, &pad_w, &stride_h, &stride_w, &dilation_h, &dilation_w], &values)
    }

    fn miopenGetConvolutionNdDescriptor(
        descriptor: Handle,
        room: c_int,
        count: Out<c_int>,
        pads: Out<c_int>,
        strides: Out<c_int>,
        dilations: Out<c_int>,
        mode: Out<c_int>,
    ) -> Status {
        let own = CONVOLUTIONS.get("convDesc", descriptor)?;
        let room = at_least("requestedSpatialDim", room, 0)?;
        // Programs find the number of dimensions by this refusal.
        ensure!(room <= own.pads.len(), Size, "requestedSpatialDim is {room}, and convDesc has {}", own.pads.len());
        count.offer(own.pads.len() as c_int);
        mode.offer(own.is_transposed.into());
        let lists =
            [("padA", &pads, own.pads), ("strideA", &strides, own.strides), ("dilationA", &dilations, own.dilations)];
        let mut wanted = lists.into_iter().filter(|_| room > 0);
        wanted.try_for_each(|(name, to, values)| put_all(name, to, ints(name, &values)?.into_iter().take(room)))
    }

    fn miopenGetConvolutionSpatialDim(descriptor: Handle, count: Out<c_int>) -> Status {
        put("spatialDim", &count, CONVOLUTIONS.get("convDesc", descriptor)?.pads.len() as c_int)
    }

    fn miopenSetConvolutionGroupCount(descriptor: Handle, groups: c_int) -> Status {
        CONVOLUTIONS
            .change("convDesc", descriptor, |own| at_least("groupCount", groups, 1).map(|groups| own.groups = groups))
    }

    fn miopenGetConvolutionGroupCount(descriptor: Handle, groups: Out<c_int>) -> Status {
        put("groupCount", &groups, CONVOLUTIONS.get("convDesc", descriptor)?.groups as c_int)
    }

    fn miopenSetTransposeConvOutputPadding(descriptor: Handle, height: c_int, width: c_int) -> Status {
        set_output_pads(descriptor, vec![at_least("adj_h", height, 0)?, at_least("adj_w", width, 0)?])
    }

    fn miopenSetTransposeConvNdOutputPadding(descriptor: Handle, count: c_int, pads: In<c_int>) -> Status {
        set_output_pads(descriptor, list("adjA", pads, dimensions(count)?, 0)?)
    }

    fn miopenSetConvolutionAttribute(descriptor: Handle, attribute: Attribute, value: c_int) -> Status {
        CONVOLUTIONS
            .change("convDesc", descriptor, |own| decode!("attr", attribute).map(|at| own.attributes[at] = value))
    }

    fn miopenGetConvolutionAttribute(descriptor: Handle, attribute: Attribute, value: Out<c_int>) -> Status {
        let own = CONVOLUTIONS.get("convDesc", descriptor)?;
        put("value", &value, own.attributes[decode!("attr", attribute)?])
    }

    #[alias(miopenHiddenSetConvolutionFindMode)]
    fn miopenSetConvolutionFindMode(descriptor: Handle, mode: FindMode) -> Status {
        CONVOLUTIONS.change("convDesc", descriptor, |own| decode!("findMode", mode).map(|_| own.find_mode = mode.0))
    }

    #[alias(miopenHiddenGetConvolutionFindMode)]
    fn miopenGetConvolutionFindMode(descriptor: Handle, mode: Out<c_int>) -> Status {
        put("findMode", &mode, CONVOLUTIONS.get("convDesc", descriptor)?.find_mode)
    }

    fn miopenConvolutionABBackwardWeightsGetWorkSpaceSize(
        _factors: c_int,
        _x_desc: Handle,
        _y_desc: Handle,
        descriptor: Handle,
        size: Out<usize>,
    ) -> Status {
        CONVOLUTIONS.get("convDesc", descriptor).and_then(|_| put("buffer_size", &size, 0))
    }

    fn miopenGetConvolutionForwardOutputDim(
        descriptor: Handle,
        x: Handle,
        w: Handle,
        n: Out<c_int>,
        c: Out<c_int>,
        height: Out<c_int>,
        width: Out<c_int>,
    ) -> Status {
        put_each("the output", &[&n, &c, &height, &width], &output_lens(descriptor, x, w)?)
    }

    fn miopenGetConvolutionNdForwardOutputDim(
        descriptor: Handle,
        x: Handle,
        w: Handle,
        count: Out<c_int>,
        lens: Out<c_int>,
    ) -> Status {
        let all = ints("the output", &output_lens(descriptor, x, w)?)?;
        put("nDim", &count, all.len() as c_int)?;
        put_all("outputTensorDimA", &lens, all)
    }
);
