//! Layer and group normalisation, and T5's, which does not subtract the mean.

use crate::context::{Call, TensorArgument};
use crate::status::Face;
use rukh_dnn::layers::normalisation::{Backward, Forward};
use rukh_ffi::{Out, enumeration, export};
use rukh_math::{MAX_RANK, Tensor};
use rukh_operand::{Operand, Status, decode, ensure};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

enumeration! {
    /// `miopenNormMode_t`: whether there are weights. Each function has a pair of values of its own.
    Mode: bool { 0 => false, 1 => true, 2 => false, 3 => true, 4 => false, 5 => true }
}

/// For one element.
const CYCLES: f64 = 3.0;
const ABSENT: TensorArgument = ("", Handle::NULL, Address::NULL);

/// Which elements are normalised together.
#[derive(Clone, Copy)]
enum Span {
    /// All from this axis on.
    From(c_int),
    /// A row of the last axis, without its mean.
    LastAxis,
    /// Each image's channels, in so many groups.
    Groups(u64),
}

/// The lengths of a layer's tensors.
struct Shapes {
    weights: Vec<usize>,
    statistics: Vec<usize>,
    /// The arithmetic sees an axis for them before that of the channels.
    groups: Option<usize>,
}

impl Shapes {
    fn new(span: Span, x: &[usize]) -> Status<Self> {
        let rank = x.len();
        let only = |axes: std::ops::Range<usize>| -> Vec<usize> {
            (0..rank).map(|axis| if axes.contains(&axis) { x[axis] } else { 1 }).collect()
        };
        let first = match span {
            Span::From(axis) => {
                ensure!(axis as usize <= rank, Size, "normalized_dim is {axis}, and xDesc has {rank} dimensions");
                axis as usize
            }
            Span::LastAxis => rank - 1,
            Span::Groups(groups) => {
                let groups = groups as usize;
                ensure!((2..MAX_RANK).contains(&rank), Size, "xDesc has {rank} dimensions, and not 2 to 7");
                let channels = x[1];
                ensure!(channels.is_multiple_of(groups), Size, "{groups} groups do not divide {channels} channels");
                let mut statistics = only(0..1);
                statistics.insert(1, groups);
                return Ok(Self { weights: only(1..2), statistics, groups: Some(groups) });
            }
        };
        Ok(Self { weights: only(first..rank), statistics: only(0..first), groups: None })
    }

    fn view<'a>(&self, operand: &'a Operand) -> Tensor<'a> {
        self.groups.map_or(operand.tensor(), |groups| operand.tensor().split(1, groups))
    }

    fn weight(&self, call: &Call, mode: Mode, argument: TensorArgument) -> Status<Option<Operand>> {
        (decode!("mode", mode)? && argument != ABSENT).then(|| call.shaped(argument, &self.weights)).transpose()
    }
}

/// A result that a program may decline.
fn optional(call: &Call, argument: TensorArgument, lens: &[usize]) -> Status<Option<Operand>> {
    (!argument.2.is_null()).then(|| call.shaped(argument, lens)).transpose()
}

fn forward(
    handle: Handle,
    mode: Mode,
    span: Span,
    [x, addend, weight, bias, y, mean, inverse]: [TensorArgument; 7],
    epsilon: f32,
) -> Status {
    let call = Call::new(handle)?;
    let addend = (addend != ABSENT).then(|| call.alike([x, addend])).transpose()?.map(|[_, addend]| addend);
    let [x, y] = call.alike([x, y])?;
    let shapes = Shapes::new(span, x.tensor().lens())?;
    let weight = shapes.weight(&call, mode, weight)?;
    let bias = shapes.weight(&call, mode, bias)?;
    let mean = optional(&call, mean, &shapes.statistics)?;
    let inverse = optional(&call, inverse, &shapes.statistics)?;
    call.run(CYCLES * x.count(), move |team| {
        let [addend, weight, bias] = [&addend, &weight, &bias].map(|input| input.as_ref().map(|it| shapes.view(it)));
        let forward = Forward {
            x: shapes.view(&x),
            addend,
            y: shapes.view(&y),
            weight,
            bias,
            statistics: &shapes.statistics,
            is_centred: !matches!(span, Span::LastAxis),
            mean: mean.as_ref().map(Operand::tensor),
            inverse: inverse.as_ref().map(Operand::tensor),
            epsilon: epsilon.into(),
        };
        forward.run(team);
    })
}

fn backward(
    handle: Handle,
    mode: Mode,
    span: Span,
    [dy, x, weight, mean, inverse, dx, dw, db]: [TensorArgument; 8],
) -> Status {
    let call = Call::new(handle)?;
    let data = call.alike([x, dy, dx])?;
    let shapes = Shapes::new(span, data[0].tensor().lens())?;
    let inverse = call.shaped(inverse, &shapes.statistics)?;
    let others = [
        shapes.weight(&call, mode, weight)?,
        (mean != ABSENT).then(|| call.shaped(mean, &shapes.statistics)).transpose()?,
        optional(&call, dw, &shapes.weights)?,
        optional(&call, db, &shapes.weights)?,
    ];
    call.run(2.0 * CYCLES * data[0].count(), move |team| {
        let [x, dy, dx] = data.each_ref().map(Operand::tensor);
        let [weight, mean, weight_gradient, bias_gradient] =
            others.each_ref().map(|it| it.as_ref().map(Operand::tensor));
        Backward { x, dy, dx, weight, mean, inverse: inverse.tensor(), weight_gradient, bias_gradient }.run(team);
    })
}

export!(
    fn miopenLayerNormForward(
        handle: Handle,
        mode: Mode,
        x_desc: Handle,
        x: Address,
        weight_desc: Handle,
        weight: Address,
        bias_desc: Handle,
        bias: Address,
        epsilon: f32,
        axis: c_int,
        y_desc: Handle,
        y: Address,
        mean_desc: Handle,
        mean: Address,
        inverse_desc: Handle,
        inverse: Address,
    ) -> Status {
        let tensors = [
            ("x", x_desc, x),
            ABSENT,
            ("weight", weight_desc, weight),
            ("bias", bias_desc, bias),
            ("y", y_desc, y),
            ("mean", mean_desc, mean),
            ("rstd", inverse_desc, inverse),
        ];
        forward(handle, mode, Span::From(axis), tensors, epsilon)
    }

    fn miopenAddLayerNormForward(
        handle: Handle,
        mode: Mode,
        x_desc: Handle,
        x: Address,
        addend_desc: Handle,
        addend: Address,
        weight_desc: Handle,
        weight: Address,
        bias_desc: Handle,
        bias: Address,
        epsilon: f32,
        axis: c_int,
        y_desc: Handle,
        y: Address,
        mean_desc: Handle,
        mean: Address,
        inverse_desc: Handle,
        inverse: Address,
    ) -> Status {
        let tensors = [
            ("x", x_desc, x),
            ("x2", addend_desc, addend),
            ("weight", weight_desc, weight),
            ("bias", bias_desc, bias),
            ("y", y_desc, y),
            ("mean", mean_desc, mean),
            ("rstd", inverse_desc, inverse),
        ];
        forward(handle, mode, Span::From(axis), tensors, epsilon)
    }

    fn miopenGroupNormForward(
        handle: Handle,
        mode: Mode,
        x_desc: Handle,
        x: Address,
        weight_desc: Handle,
        weight: Address,
        bias_desc: Handle,
        bias: Address,
        groups: u64,
        epsilon: f32,
        y_desc: Handle,
        y: Address,
        mean_desc: Handle,
        mean: Address,
        inverse_desc: Handle,
        inverse: Address,
    ) -> Status {
        let tensors = [
            ("x", x_desc, x),
            ABSENT,
            ("weight", weight_desc, weight),
            ("bias", bias_desc, bias),
            ("y", y_desc, y),
            ("mean", mean_desc, mean),
            ("rstd", inverse_desc, inverse),
        ];
        forward(handle, mode, Span::Groups(groups), tensors, epsilon)
    }

    fn miopenT5LayerNormForward(
        handle: Handle,
        mode: Mode,
        x_desc: Handle,
        x: Address,
        weight_desc: Handle,
        weight: Address,
        epsilon: f32,
        y_desc: Handle,
        y: Address,
        inverse_desc: Handle,
        inverse: Address,
    ) -> Status {
        let tensors = [
            ("x", x_desc, x),
            ABSENT,
            ("weight", weight_desc, weight),
            ABSENT,
            ("y", y_desc, y),
            ABSENT,
            ("rstd", inverse_desc, inverse),
        ];
        forward(handle, mode, Span::LastAxis, tensors, epsilon)
    }

    fn miopenGetLayerNormBackwardWorkspaceSize(
        handle: Handle,
        _mode: Mode,
        _dy_desc: Handle,
        _x_desc: Handle,
        _weight_desc: Handle,
        _mean_desc: Handle,
        _inverse_desc: Handle,
        _axis: c_int,
        _dx_desc: Handle,
        _dw_desc: Handle,
        _db_desc: Handle,
        size: Out<usize>,
    ) -> Status {
        Call::new(handle)?.needs_no_workspace(&size)
    }

    fn miopenLayerNormBackward(
        handle: Handle,
        mode: Mode,
        _workspace: Address,
        _workspace_size: usize,
        dy_desc: Handle,
        dy: Address,
        x_desc: Handle,
        x: Address,
        weight_desc: Handle,
        weight: Address,
        mean_desc: Handle,
        mean: Address,
        inverse_desc: Handle,
        inverse: Address,
        axis: c_int,
        dx_desc: Handle,
        dx: Address,
        dw_desc: Handle,
        dw: Address,
        db_desc: Handle,
        db: Address,
    ) -> Status {
        let tensors = [
            ("dy", dy_desc, dy),
            ("x", x_desc, x),
            ("weight", weight_desc, weight),
            ("mean", mean_desc, mean),
            ("rstd", inverse_desc, inverse),
            ("dx", dx_desc, dx),
            ("dw", dw_desc, dw),
            ("db", db_desc, db),
        ];
        backward(handle, mode, Span::From(axis), tensors)
    }

    fn miopenGetT5LayerNormBackwardWorkspaceSize(
        handle: Handle,
        _mode: Mode,
        _dy_desc: Handle,
        _x_desc: Handle,
        _weight_desc: Handle,
        _inverse_desc: Handle,
        _dx_desc: Handle,
        _dw_desc: Handle,
        size: Out<usize>,
    ) -> Status {
        Call::new(handle)?.needs_no_workspace(&size)
    }

    fn miopenT5LayerNormBackward(
        handle: Handle,
        mode: Mode,
        _workspace: Address,
        _workspace_size: usize,
        dy_desc: Handle,
        dy: Address,
        x_desc: Handle,
        x: Address,
        weight_desc: Handle,
        weight: Address,
        inverse_desc: Handle,
        inverse: Address,
        dx_desc: Handle,
        dx: Address,
        dw_desc: Handle,
        dw: Address,
    ) -> Status {
        let tensors = [
            ("dy", dy_desc, dy),
            ("x", x_desc, x),
            ("weight", weight_desc, weight),
            ABSENT,
            ("rstd", inverse_desc, inverse),
            ("dx", dx_desc, dx),
            ("dw", dw_desc, dw),
            ABSENT,
        ];
        backward(handle, mode, Span::LastAxis, tensors)
    }
);
