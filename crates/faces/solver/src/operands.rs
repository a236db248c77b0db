//! Finds a routine's operands, and runs it on each member of its batches.

use rukh_math::blas::Field;
use rukh_math::{Simd, Tensor, Type};
use rukh_operand::blas::{Batch, Call, ElementType, MemberShape, Members, Operation, Spacing};
use rukh_operand::{Status, at_least};
use rukh_runtime::Address;
use std::ffi::c_int;

pub const INTEGERS: ElementType = ElementType::real(Type::I32);

/// Where the program has a matrix, or a batch of them.
#[derive(Clone, Copy)]
pub struct Place {
    address: Address,
    /// The leading dimension.
    leading: c_int,
    spacing: Spacing,
}

impl Place {
    pub fn single(address: Address, leading: c_int) -> Self {
        Self { address, leading, spacing: Spacing::Stride(0) }
    }

    /// `address` is that of a list of pointers.
    pub fn listed(address: Address, leading: c_int) -> Self {
        Self { address, leading, spacing: Spacing::List }
    }
}

pub fn integers(simd: Simd, from: &Tensor<'_>) -> Vec<usize> {
    f64::load(simd, from).into_iter().map(|value| value as usize).collect()
}

pub fn store_integers(simd: Simd, values: &[usize], to: &Tensor<'_>) {
    Field::store(simd, &values.iter().map(|&value| value as f64).collect::<Vec<_>>(), to);
}

/// One call, on elements of one element.
#[derive(Clone, Copy)]
pub struct Solver<'c> {
    pub call: &'c Call,
    pub element: ElementType,
}

impl Solver<'_> {
    pub fn matrices(
        self,
        name: &'static str,
        [rows, columns]: [c_int; 2],
        Place { address, leading, spacing }: Place,
    ) -> Status<Batch> {
        let lens = [at_least("a count of rows", rows, 0)?, at_least("a count of columns", columns, 0)?];
        self.call.batch(MemberShape::matrix(name, lens, leading, Operation::default())?, self.element, address, spacing)
    }

    pub fn vectors(
        self,
        name: &'static str,
        element: ElementType,
        len: c_int,
        (address, stride): (Address, i64),
    ) -> Status<Batch> {
        self.call.batch(MemberShape::vector(name, len.max(0) as usize, 1), element, address, Spacing::Stride(stride))
    }

    /// `body` gets a member of each batch, and gives its `info`. `order` is the largest of its sizes.
    pub fn run<const N: usize>(
        self,
        order: c_int,
        info: Option<Address>,
        batches: [Batch; N],
        body: impl Fn(Simd, [Tensor<'_>; N]) -> usize + Send + Sync + 'static,
    ) -> Status {
        let info = info.map(|info| self.vectors("info", INTEGERS, 1, (info, 1))).transpose()?;
        let count = self.call.count;
        let cycles = if count > 1 { count as f64 * f64::from(order).powi(3) } else { 0.0 };
        self.call.queue.try_run(cycles, move |team| {
            let all = Members::of_all(&batches)?;
            let info = info.as_ref().map(Batch::members).transpose()?;
            team.for_each(count, |index| {
                let outcome = body(team.simd, all.each_ref().map(|members| members.at(index)));
                if let Some(info) = &info {
                    store_integers(team.simd, &[outcome], &info.at(index));
                }
            });
            Ok(())
        })
    }
}
