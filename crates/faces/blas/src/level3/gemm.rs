//! General products of matrices: gemm, and gemmt, which writes only one triangle.

use crate::arguments::Count;
use crate::export::functions;
use crate::operands::{Matrix, Scalar, Shaped};
use crate::update::{Types, Update, product_cycles};
use rukh_math::blas::Matrices;
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{C, Call, D, ElementType, H, Operation, S, Triangle, Z};
use rukh_operand::{Status, refuse};
use rukh_runtime::queueing::event;
use rukh_runtime::{Handle, stream};

/// `output = alpha × a × b + beta × old`, whose sizes have been checked.
pub struct Product {
    /// `[m, n, k]`
    pub lens: [usize; 3],
    pub conjugates: [bool; 2],
    pub factors: [Scalar; 2],
    pub inputs: [Shaped; 2],
    pub output: Shaped,
    /// Unless it is the output.
    pub old: Option<Shaped>,
    pub triangle: Option<Triangle>,
}

impl Product {
    pub fn new(
        operations: [Operation; 2],
        lens: [usize; 3],
        factors: [Scalar; 2],
        [a, b, c]: [Matrix; 3],
    ) -> Status<Self> {
        let [m, n, k] = lens;
        let inputs = [a.after(operations[0], [m, k])?, b.after(operations[1], [k, n])?];
        let conjugates = operations.map(|operation| operation.conjugates);
        Ok(Self { lens, conjugates, factors, inputs, output: c.of([m, n])?, old: None, triangle: None })
    }

    /// The same, with its result in `d`.
    pub fn written_to(self, c: Matrix, d: Matrix) -> Status<Self> {
        let output = d.of([self.lens[0], self.lens[1]])?;
        Ok(Self { old: (!c.is_same(d)).then_some(self.output), output, ..self })
    }

    pub fn start(&self, handle: &Context, count: Count) -> Status<Option<Call>> {
        count.start(handle, &self.lens[..2])
    }

    /// Gives the update, and the matrix that it starts from if that is not its output.
    pub fn update(self, types: Types) -> (Update<2>, Option<Shaped>) {
        let Self { lens, factors: [alpha, beta], inputs, output, old, .. } = self;
        (Update { types, alpha: alpha.of_sum(lens[2]), beta, inputs, output, cycles: product_cycles(lens) }, old)
    }

    pub fn run(self, handle: &Context, call: &Call, types: Types) -> Status {
        let Self { conjugates, triangle, .. } = self;
        let (update, old) = self.update(types);
        record(handle, handle.events[0])?;
        update.run_from(call, old, move |work| {
            if triangle.is_some() || !work.offload_gemm() {
                work.multiply(work.gemm(conjugates), triangle, |[a, b], c| Matrices { a, b, c });
            }
        })?;
        record(handle, handle.events[1])
    }
}

fn record(handle: &Context, event: Handle) -> Status {
    let Some(event) = event.non_null() else { return Ok(()) };
    let recorded = stream::find(handle.stream).and_then(|stream| event::record(event, &stream, false));
    recorded.map_err(|_| refuse!(Value, "the handle's start or stop event cannot be recorded"))
}

functions!(
    #[both(every: hgemm Hgemm(H), sgemm Sgemm(S), dgemm Dgemm(D), cgemm Cgemm(C), zgemm Zgemm(Z))]
    #[rocblas(templates: internal_hgemm(H), internal_sgemm(S), internal_dgemm(D), internal_cgemm(C), internal_zgemm(Z))]
    fn gemm<const element: ElementType>(
        handle: Context,
        trans_a: Operation,
        trans_b: Operation,
        m: usize,
        n: usize,
        k: usize,
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        beta: Scalar,
        c: Matrix,
        count: Count,
    ) -> Status {
        let product = Product::new([trans_a, trans_b], [m, n, k], [alpha, beta], [a, b, c])?;
        let Some(call) = product.start(&handle, count)? else { return Ok(()) };
        product.run(&handle, &call, Types::all(element))
    }

    #[rocblas(every: sgemmt(S), dgemmt(D), cgemmt(C), zgemmt(Z))]
    fn gemmt<const element: ElementType>(
        handle: Context,
        uplo: Triangle,
        trans_a: Operation,
        trans_b: Operation,
        n: usize,
        k: usize,
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        beta: Scalar,
        c: Matrix,
        count: Count,
    ) -> Status {
        let product = Product::new([trans_a, trans_b], [n, n, k], [alpha, beta], [a, b, c])?;
        let Some(call) = product.start(&handle, count)? else { return Ok(()) };
        Product { triangle: Some(uplo), ..product }.run(&handle, &call, Types::all(element))
    }
);
