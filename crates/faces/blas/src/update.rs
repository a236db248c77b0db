//! What most routines do: `output = alpha × f(inputs) + beta × output`.
//!
//! They share rocBLAS's rules. Both factors must be there. If `alpha` is 0 the inputs may be null, and if `beta` is
//! also 1 the output may be too, since nothing happens.

use crate::operands::{Scalar, Shaped};
use rukh_math::blas::{Complex64, Gemm, Matrices, matrix};
use rukh_math::{Team, Tensor};
use rukh_operand::Status;
use rukh_operand::blas::{Call, ElementType, Factor, Members, Triangle};

/// Those of a routine's arguments.
#[derive(Clone, Copy)]
pub struct Types {
    pub input: ElementType,
    pub output: ElementType,
    /// Sums are made in its precision too.
    pub alpha: ElementType,
    pub beta: ElementType,
}

impl Types {
    pub const fn all(element: ElementType) -> Self {
        Self::mixed(element, element, element)
    }

    pub const fn mixed(input: ElementType, output: ElementType, factors: ElementType) -> Self {
        Self { input, output, alpha: factors, beta: factors }
    }
}

pub struct Update<const N: usize> {
    pub types: Types,
    pub alpha: Scalar,
    pub beta: Scalar,
    pub inputs: [Shaped; N],
    pub output: Shaped,
    /// A guess at what one core needs for one member of the batch, if its elements are singles.
    pub cycles: f64,
}

/// An update as one run of its work finds it.
pub struct Work<'w, const N: usize> {
    pub team: &'w Team,
    pub alpha: Complex64,
    pub beta: Complex64,
    pub count: usize,
    types: Types,
    inputs: [Members<'w>; N],
    output: Members<'w>,
}

type Body<const N: usize> = Box<dyn Fn(&Work<'_, N>) + Send + Sync>;

impl<const N: usize> Update<N> {
    pub fn run(self, call: &Call, body: impl Fn(&Work<'_, N>) + Send + Sync + 'static) -> Status {
        self.run_from(call, None, body)
    }

    /// If there is an `old` matrix, `beta` multiplies that in place of the output.
    pub fn run_from(
        self,
        call: &Call,
        old: Option<Shaped>,
        body: impl Fn(&Work<'_, N>) + Send + Sync + 'static,
    ) -> Status {
        self.enqueue(call, old, Box::new(body))
    }

    fn enqueue(self, call: &Call, old: Option<Shaped>, body: Body<N>) -> Status {
        let types = self.types;
        let meets_null = self.inputs.iter().chain([&self.output]).chain(&old).any(Shaped::is_null);
        let alpha = self.alpha.factor(call, types.alpha, meets_null)?;
        let beta = self.beta.factor(call, types.beta, meets_null)?;
        if alpha.is_zero() && beta.is_one() && old.is_none() {
            return Ok(());
        }
        // A null pointer is what AMD's library refuses, so it comes before what only rukh can see.
        if matches!(alpha, Factor::Known(_)) && !alpha.is_zero() {
            self.inputs.iter().try_for_each(|input| input.place.require())?;
        }
        let output = self.output.batch(call, types.output)?;
        let inputs = self.inputs.into_iter().map(|input| input.scaled(call, types.input, &alpha));
        let inputs = inputs.collect::<Status<Vec<_>>>()?;
        let old = old.map(|old| old.scaled(call, types.output, &beta)).transpose()?;
        let count = call.count;
        // A complex product is four real ones, and a vector holds half as many doubles.
        let effort = types.input.parts().pow(2) * types.input.ty.size().div_ceil(size_of::<f32>());
        call.queue.try_run(self.cycles * effort as f64 * count as f64, move |team| {
            let alpha = alpha.get();
            let beta = beta.get();
            if alpha == Complex64::ZERO && beta == Complex64::ONE && old.is_none() {
                return Ok(());
            }
            let inputs = Members::of_all(inputs.first_chunk().expect("there is a batch for each input"))?;
            let output = output.members()?;
            if let Some(old) = old.as_ref().filter(|_| beta != Complex64::ZERO) {
                let old = old.members()?;
                team.share_out(count, |team, index| matrix::copy(team, old.at(index), output.at(index)));
            }
            body(&Work { team, alpha, beta, count, types, inputs, output });
            Ok(())
        })
    }
}

impl<const N: usize> Work<'_, N> {
    /// The inputs and the output of one member of the batch.
    pub fn member(&self, index: usize) -> ([Tensor<'_>; N], Tensor<'_>) {
        (self.inputs.each_ref().map(|input| input.at(index)), self.output.at(index))
    }

    /// Runs `body` on each member, with the whole team if they are few.
    pub fn each(&self, body: impl Fn(&Team, [Tensor<'_>; N], Tensor<'_>) + Sync) {
        self.team.share_out(self.count, |team, index| {
            let (inputs, output) = self.member(index);
            body(team, inputs, output);
        });
    }

    pub fn factors(&self) -> [Complex64; 2] {
        [self.alpha, self.beta]
    }

    pub fn gemm(&self, conjugates: [bool; 2]) -> Gemm {
        Gemm { alpha: self.alpha, beta: self.beta, conjugates }
    }

    /// Runs a product on the matrices that `view` makes of each member, or only on one triangle of each result.
    pub fn multiply(
        &self,
        gemm: Gemm,
        triangle: Option<Triangle>,
        view: for<'a> fn([Tensor<'a>; N], Tensor<'a>) -> Matrices<'a>,
    ) {
        let matrices = &|index| {
            let (inputs, output) = self.member(index);
            view(inputs, output)
        };
        let Self { team, count, .. } = *self;
        // Doubles hold every sum of 8-bit products exactly.
        match (triangle, self.types.alpha.ty.fits_single()) {
            (None, true) => gemm.run::<f32>(team, count, matrices),
            (None, false) => gemm.run::<f64>(team, count, matrices),
            (Some(half), true) => gemm.run_on_triangle::<f32>(team, half == Triangle::Lower, count, matrices),
            (Some(half), false) => gemm.run_on_triangle::<f64>(team, half == Triangle::Lower, count, matrices),
        }
    }
}

impl Work<'_, 2> {
    /// Hands the plain product of the inputs to a real GPU. Gives false if the CPU has to do it.
    pub fn offload_gemm(&self) -> bool {
        let [a, b] = &self.inputs;
        let sums_as_card = self.types.alpha.ty.fits_single() == self.types.input.ty.fits_single();
        sums_as_card && Members::offload_gemm([a, b, &self.output], [self.alpha.re, self.beta.re])
    }
}

/// A guess at what one core needs for a product of `[m, k]` and `[k, n]`.
pub fn product_cycles(lens: [usize; 3]) -> f64 {
    let [m, n, k] = lens.map(|len| len as f64);
    m * n * k / 16.0 + (m * n + m * k + n * k) / 8.0
}
