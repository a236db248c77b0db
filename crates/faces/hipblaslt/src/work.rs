//! A product whose operands have been found in device memory.

use crate::enumerations::Bias;
use crate::fields::Field;
use crate::problem::{Factor, Problem};
use parking_lot::Mutex;
use rukh_device::Device;
use rukh_dnn::layers::sum_to;
use rukh_math::blas::{Field as _, Fused, FusedInput};
use rukh_math::{Blend, Team, Tensor, Type};
use rukh_operand::{Operand, Queue, Status};

/// A number that is read when the work runs.
#[derive(Clone)]
pub enum Scalar {
    Known(f64),
    Stored(Operand),
}

impl Scalar {
    pub fn new(device: &Device, name: &str, ty: Type, factor: Factor) -> Status<Self> {
        Ok(match factor {
            Factor::Known(value) => Self::Known(value),
            Factor::Stored(address) => Self::Stored(Operand::new(device, name, address, ty, &[1], &[1])?),
        })
    }

    pub fn get(&self) -> f64 {
        match self {
            Self::Known(value) => *value,
            Self::Stored(operand) => f64::load(Queue::simd(), &operand.tensor())[0],
        }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Known(0.0))
    }
}

pub struct Work {
    problem: Problem,
    /// A, B, C and D.
    matrices: [Operand; 4],
    aux: Option<Operand>,
    bias: Option<Operand>,
    /// The products of each list are `alpha` and `beta`.
    alpha: Vec<Scalar>,
    beta: [Scalar; 2],
    scale: Scalar,
    aux_scale: Scalar,
    row_scales: Vec<Operand>,
    column_scales: Option<Operand>,
    largest: Option<Operand>,
}

impl Work {
    /// `None` if there is nothing to do.
    pub fn new(device: &Device, problem: &Problem) -> Status<Option<Self>> {
        let Problem { operation, count, m, n, k, scale_type, factor_type, epilogue, .. } = *problem;
        if m == 0 || n == 0 {
            return Ok(None);
        }
        let vector = |name, field, ty, len| Operand::new(device, name, operation.address(field), ty, &[len], &[1]);
        let is_given = |field| !operation.address(field).is_null();
        let scales = |name, field, len| is_given(field).then(|| vector(name, field, scale_type, len)).transpose();
        let scale = |name, field| Ok(scales(name, field, 1)?.map_or(Scalar::Known(1.0), Scalar::Stored));

        let mut alpha = vec![Scalar::new(device, "alpha", factor_type, problem.alpha)?];
        let beta = [Scalar::new(device, "beta", factor_type, problem.beta)?, scale("the scale of C", Field::ScaleC)?];
        let mut row_scales = Vec::from_iter(scales("alpha", Field::AlphaVector, m)?);
        let mut column_scales = None;
        if problem.has_scale_vectors[0] {
            row_scales.extend(scales("the scales of A", Field::ScaleA, m)?);
        } else {
            alpha.push(scale("the scale of A", Field::ScaleA)?);
        }
        if problem.has_scale_vectors[1] {
            column_scales = scales("the scales of B", Field::ScaleB, n)?;
        } else {
            alpha.push(scale("the scale of B", Field::ScaleB)?);
        }

        let matrix = |index: usize, field, lens: [usize; 3], is_read: bool| match &problem.matrices[index] {
            matrix if is_read => matrix.operand(device, operation.address(field), lens),
            matrix => Ok(Operand::placeholder(matrix.ty, &lens)),
        };
        let matrices = [
            matrix(0, Field::A, [count, m, k], !alpha[0].is_zero() || epilogue.bias == Bias::SumOfA)?,
            matrix(1, Field::B, [count, k, n], !alpha[0].is_zero() || epilogue.bias == Bias::SumOfB)?,
            matrix(2, Field::C, [count, m, n], !beta[0].is_zero())?,
            matrix(3, Field::D, [count, m, n], true)?,
        ];
        let aux = epilogue.has_aux.then(|| problem.aux.operand(device, operation.address(Field::Aux), [count, m, n]));
        let bias_len = if epilogue.bias == Bias::SumOfB { n } else { m };
        let bias = (epilogue.bias != Bias::None).then(|| vector("the bias", Field::Bias, problem.bias_type, bias_len));
        Ok(Some(Self {
            problem: *problem,
            matrices,
            aux: aux.transpose()?,
            bias: bias.transpose()?,
            alpha,
            beta,
            scale: scale("the scale of D", Field::ScaleD)?,
            aux_scale: scale("the scale of the auxiliary matrix", Field::ScaleAux)?,
            row_scales,
            column_scales,
            largest: scales("amax", Field::Amax, 1)?,
        }))
    }

    /// Queues the problems, unless one of them is refused.
    pub fn submit(queue: &Queue, problems: &[Problem]) -> Status {
        let all = Self::of_all(queue.device(), problems)?;
        queue.run(problems.iter().map(Problem::cycles).sum(), move |team| Self::run_all(team, &all))
    }

    pub fn of_all(device: &Device, problems: &[Problem]) -> Status<Vec<Self>> {
        problems.iter().filter_map(|problem| Self::new(device, problem).transpose()).collect()
    }

    pub fn run_all(team: &Team, all: &[Self]) {
        team.share_out(all.len(), |team, index| all[index].run(team));
    }

    fn run(&self, team: &Team) {
        let Problem { count, k, sums, roundings, epilogue, .. } = self.problem;
        let bias_for = |purpose| self.bias.as_ref().filter(|_| epilogue.bias == purpose).map(Operand::tensor);
        let largest = Mutex::new(0.0);
        team.share_out(count, |team, member| {
            let [a, b, c, d] = self.matrices.each_ref().map(|matrix| matrix.tensor().at(0, member));
            let fused = Fused {
                alpha: self.alpha.iter().map(Scalar::get).product(),
                beta: self.beta.iter().map(Scalar::get).product(),
                depth: k,
                inputs: [
                    FusedInput { matrix: a, rounding: roundings[0] },
                    FusedInput { matrix: b, rounding: roundings[1] },
                ],
                c,
                d,
                row_scales: self.row_scales.iter().map(Operand::tensor).collect(),
                column_scales: self.column_scales.as_ref().map(Operand::tensor),
                bias: bias_for(Bias::Added),
                activation: epilogue.activation,
                saved: self.aux.as_ref().map(|aux| aux.tensor().at(0, member)),
                saved_scale: self.aux_scale.get(),
                scale: self.scale.get(),
                row_sums: bias_for(Bias::SumOfResults),
                wants_largest: self.largest.is_some(),
            };
            let own = fused.run(team, sums);
            let mut largest = largest.lock();
            *largest = own.max(*largest);
        });
        if let Some(to) = &self.largest {
            f64::store(team.simd, &[largest.into_inner()], &to.tensor());
        }
        let sum_rows = |matrix: Tensor<'_>, to: Tensor<'_>| sum_to(team, matrix, to.repeated(1, 1), Blend::REPLACE);
        if let Some(to) = bias_for(Bias::SumOfA) {
            sum_rows(self.matrices[0].tensor().at(0, 0), to);
        }
        if let Some(to) = bias_for(Bias::SumOfB) {
            sum_rows(self.matrices[1].tensor().at(0, 0).swapped(0, 1), to);
        }
    }
}
