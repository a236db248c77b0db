//! A group whose sizes and pointers lie in device memory, where a kernel may write them just before it runs.

use super::instance::Instance;
use crate::context::Face;
use crate::enumerations::{DataType, data_type};
use crate::fields::Field;
use crate::problem::{Factor, Problem};
use crate::work::Work;
use rukh_ffi::{In, Out, export};
use rukh_math::Type;
use rukh_math::blas::FusedActivation;
use rukh_operand::{Queue, Status, ensure, put_all};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

const MATRICES: [Field; 4] = [Field::D, Field::C, Field::A, Field::B];
/// Where those lie among a problem's matrices.
const MATRIX_INDICES: [usize; 4] = [3, 2, 0, 1];
const VECTORS: [Field; 6] =
    [Field::ScaleA, Field::ScaleB, Field::ScaleC, Field::ScaleD, Field::AlphaVector, Field::Bias];

/// `UserArguments`
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed)]
pub struct Arguments {
    m: u32,
    n: u32,
    count: u32,
    k: u32,
    matrices: [u64; 4],
    /// The leading dimension and the stride of each.
    spacing: [[u32; 2]; 4],
    alpha: [u64; 2],
    beta: [u64; 2],
    vectors: [u64; 6],
    bias_type: c_int,
    reserved: u32,
    aux: u64,
    aux_spacing: [u32; 2],
    activation_arguments: [f32; 2],
    activation: c_int,
}

/// The numbers that AMD's kernels have for the activations that programs choose this way.
const ACTIVATIONS: [(c_int, FusedActivation); 3] =
    [(0, FusedActivation::None), (3, FusedActivation::Gelu), (5, FusedActivation::Relu)];
/// Stands for any other activation that the problem was set with.
const AS_SET: c_int = -1;

fn bits_of(factor: Factor, ty: Type) -> [u64; 2] {
    let value = if let Factor::Known(value) = factor { value } else { f64::NAN };
    let bits = match ty {
        Type::F64 => value.to_bits(),
        Type::I32 => u64::from(value as i32 as u32),
        _ => (value as f32).to_bits().into(),
    };
    [bits, 0]
}

fn factor_of([bits, _]: [u64; 2], ty: Type) -> Factor {
    Factor::Known(match ty {
        Type::F64 => f64::from_bits(bits),
        Type::I32 => (bits as i32).into(),
        _ => f32::from_bits(bits as u32).into(),
    })
}

impl Arguments {
    fn of(problem: &Problem) -> Self {
        let Problem { operation, matrices, aux, scale_type, .. } = problem;
        let known = ACTIVATIONS.iter().find(|(_, activation)| *activation == problem.epilogue.activation);
        Self {
            m: problem.m as u32,
            n: problem.n as u32,
            count: problem.count as u32,
            k: problem.k as u32,
            matrices: MATRICES.map(|field| operation.bits(field)),
            spacing: MATRIX_INDICES.map(|index| [matrices[index].leading as u32, matrices[index].stride as u32]),
            alpha: bits_of(problem.alpha, *scale_type),
            beta: bits_of(problem.beta, *scale_type),
            vectors: VECTORS.map(|field| operation.bits(field)),
            bias_type: DataType::of(problem.bias_type).unwrap_or_default().0,
            reserved: 0,
            aux: operation.bits(Field::Aux),
            aux_spacing: [aux.leading as u32, aux.stride as u32],
            activation_arguments: [Field::FirstArgument, Field::SecondArgument].map(|field| operation.float(field)),
            activation: known.map_or(AS_SET, |(number, _)| *number),
        }
    }

    fn applied_to(self, mut problem: Problem) -> Status<Problem> {
        let Self { matrices, spacing, vectors, aux_spacing, activation, .. } = self;
        problem.m = self.m as usize;
        problem.n = self.n as usize;
        problem.k = self.k as usize;
        problem.count = self.count as usize;
        let addresses = MATRICES.into_iter().zip(matrices).chain(VECTORS.into_iter().zip(vectors));
        problem.operation = problem.operation.with_all(addresses).with(Field::Aux, self.aux);
        for (index, [leading, stride]) in MATRIX_INDICES.into_iter().zip(spacing) {
            problem.matrices[index].leading = leading as usize;
            problem.matrices[index].stride = stride as usize;
        }
        problem.aux.leading = aux_spacing[0] as usize;
        problem.aux.stride = aux_spacing[1] as usize;
        problem.alpha = factor_of(self.alpha, problem.scale_type);
        problem.beta = factor_of(self.beta, problem.scale_type);
        problem.bias_type = data_type("the bias", self.bias_type)?;
        let known = ACTIVATIONS.iter().find(|(number, _)| *number == activation);
        ensure!(known.is_some() || activation == AS_SET, Unsupported, "the activation {activation} is not supported");
        problem.epilogue.activation = known.map_or(problem.epilogue.activation, |(_, activation)| *activation);
        problem.matrices[3].require_distinct([problem.count, problem.m, problem.n])?;
        Ok(problem)
    }
}

export!(
    fn grouped_default_arguments(this: In<Instance>, arguments: Out<Arguments>) -> Status {
        put_all("hostDeviceUserArgs", &arguments, Instance::problems(this)?.iter().map(Arguments::of))
    }

    fn grouped_run_with_arguments(this: In<Instance>, arguments: Address, stream: Handle) -> Status {
        let problems = Instance::problems(this)?;
        let queue = Queue::new(stream)?;
        let device = queue.device().clone();
        let memory = queue.memory("deviceUserArgs", arguments, problems.len() * size_of::<Arguments>())?;
        // The sizes that were set may be far below the real ones, so all threads are offered.
        queue.try_run(1e12, move |team| {
            let mut all: Vec<Arguments> = problems.iter().map(Arguments::of).collect();
            memory.read(0, bytemuck::cast_slice_mut(&mut all));
            let changed = all.into_iter().zip(&problems).map(|(arguments, problem)| arguments.applied_to(*problem));
            Work::run_all(team, &Work::of_all(&device, &changed.collect::<Status<Vec<_>>>()?)?);
            Ok(())
        })
    }
);
