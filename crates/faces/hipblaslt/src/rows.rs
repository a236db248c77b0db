//! The few operations on a packed matrix that come with hipBLASLt.

use crate::context::Face;
use crate::enumerations::DataType;
use rukh_dnn::layers::{Softmax, normalisation};
use rukh_ffi::export;
use rukh_math::blas::{Field as _, vector};
use rukh_math::{Blend, Type};
use rukh_operand::{Operand, Queue, Status, ensure, refuse};
use rukh_runtime::{Address, Handle};

/// AMD's library has these operations for few types.
fn one_of(name: &str, raw: DataType, types: &[Type]) -> Status<Type> {
    let known = raw.get().filter(|ty| types.contains(ty));
    known.ok_or_else(|| refuse!(Unsupported, "{name} is {}, which is not supported", raw.0))
}

export!(
    fn hipblasltExtSoftmax(
        ty: DataType,
        m: u32,
        n: u32,
        axis: u32,
        output: Address,
        input: Address,
        stream: Handle,
    ) -> Status {
        let ty = one_of("datatype", ty, &[Type::F32])?;
        ensure!(axis == 1, Unsupported, "dim is {axis}, and must be 1");
        let queue = Queue::new(stream)?;
        let lens = &[m as usize, n as usize];
        let input = queue.packed("input", input, ty, lens)?;
        let output = queue.packed("output", output, ty, lens)?;
        queue.run(10.0 * input.count(), move |team| {
            let softmax = Softmax { is_logarithm: false, is_per_image: false };
            softmax.forward(team, input.tensor(), output.tensor(), Blend::REPLACE);
        })
    }

    fn hipblasltExtLayerNorm(
        ty: DataType,
        output: Address,
        mean: Address,
        inverse_deviation: Address,
        input: Address,
        m: u32,
        n: u32,
        epsilon: f32,
        weight: Address,
        bias: Address,
        stream: Handle,
    ) -> Status {
        let ty = one_of("datatype", ty, &[Type::F32])?;
        ensure!(m > 0 && n > 0, Size, "the matrix is empty");
        let queue = Queue::new(stream)?;
        let lens = [m as usize, n as usize];
        let statistics = [lens[0], 1];
        let input = queue.packed("input", input, ty, &lens)?;
        let output = queue.packed("output", output, ty, &lens)?;
        let mean = queue.packed("mean", mean, ty, &statistics)?;
        let inverse_deviation = queue.packed("invvar", inverse_deviation, ty, &statistics)?;
        let optional = |name, row: Address| (!row.is_null()).then(|| queue.packed(name, row, ty, &[1, lens[1]]));
        let weight = optional("gamma", weight).transpose()?;
        let bias = optional("beta", bias).transpose()?;
        queue.run(4.0 * input.count(), move |team| {
            let forward = normalisation::Forward {
                x: input.tensor(),
                addend: None,
                y: output.tensor(),
                weight: weight.as_ref().map(Operand::tensor),
                bias: bias.as_ref().map(Operand::tensor),
                statistics: &statistics,
                is_centred: true,
                mean: Some(mean.tensor()),
                inverse: Some(inverse_deviation.tensor()),
                epsilon: epsilon.into(),
            };
            forward.run(team);
        })
    }

    fn hipblasltExtAMax(
        ty: DataType,
        result_type: DataType,
        output: Address,
        input: Address,
        m: u32,
        n: u32,
        stream: Handle,
    ) -> Status {
        let ty = one_of("datatype", ty, &[Type::F32, Type::F16])?;
        let result_type = one_of("outDatatype", result_type, &[Type::F32, Type::F16])?;
        ensure!(m > 0 && n > 0, Size, "the matrix is empty");
        let queue = Queue::new(stream)?;
        let input = queue.packed("input", input, ty, &[m as usize * n as usize])?;
        let output = queue.packed("output", output, result_type, &[1])?;
        queue.run(input.count(), move |team| {
            let at = vector::extreme(team, input.tensor(), true).unwrap_or(0);
            let largest = f64::load(team.simd, &input.tensor().narrowed(0, at..at + 1))[0];
            f64::store(team.simd, &[largest.abs()], &output.tensor());
        })
    }
);
