//! Multiplies matrices for the interpreter. Written out in IR, each product would take hundreds of values.

use rukh_ir::{Arithmetic, Op, Product, Type, eval};

/// Each operand's lanes, one operand after another. The results take the place of the last ones.
pub enum Matrices<'a> {
    Words(&'a mut [u32]),
    Doubles(&'a mut [u64]),
}

impl Matrices<'_> {
    pub fn multiply(self, product: Product, lanes: usize) {
        pulp::Arch::new().dispatch(Job { matrices: self, product, lanes });
    }
}

struct Job<'a> {
    matrices: Matrices<'a>,
    product: Product,
    lanes: usize,
}

impl pulp::WithSimd for Job<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Self { matrices, product, lanes } = self;
        match matrices {
            Matrices::Words(words) if product.arithmetic == Arithmetic::Integer => {
                by_size::<Integer>(words, product, lanes)
            }
            Matrices::Words(words) => by_size::<f32>(words, product, lanes),
            Matrices::Doubles(doubles) => by_size::<f64>(doubles, product, lanes),
        }
    }
}

trait Step {
    type Bits: Copy;

    fn step(a: Self::Bits, b: Self::Bits, sum: Self::Bits) -> Self::Bits;
}

struct Integer;

macro_rules! steps {
    ($($name:ident $bits:ident |$a:ident, $b:ident, $sum:ident| $body:expr;)*) => {$(
        impl Step for $name {
            type Bits = $bits;

            #[inline(always)]
            fn step($a: $bits, $b: $bits, $sum: $bits) -> $bits {
                $body
            }
        }
    )*};
}

steps! {
    Integer u32 |a, b, sum| sum.wrapping_add(eval(Op::DotHalves, Type::I32, [a.into(), b.into(), 0]) as u32);
    f32 u32 |a, b, sum| f32::from_bits(a).mul_add(f32::from_bits(b), f32::from_bits(sum)).to_bits();
    f64 u64 |a, b, sum| f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(sum)).to_bits();
}

#[inline(always)]
fn by_size<T: Step>(values: &mut [T::Bits], product: Product, lanes: usize) {
    match product.size {
        4 => by_rows::<T, 4>(values, product, lanes),
        16 => by_rows::<T, 16>(values, product, lanes),
        _ => by_rows::<T, 32>(values, product, lanes),
    }
}

#[inline(always)]
fn by_rows<T: Step, const SIZE: usize>(values: &mut [T::Bits], product: Product, lanes: usize) {
    let groups = lanes / SIZE;
    let depth = usize::from(product.depth);
    let blocks = usize::from(product.blocks);
    let (a, rest) = values.as_chunks_mut::<SIZE>().0.split_at_mut(depth * groups);
    let (b, sums) = rest.split_at_mut(depth * groups);
    for (result, rows) in sums.chunks_exact_mut(groups).enumerate() {
        for (group, row) in rows.iter_mut().enumerate() {
            let (block, number) = product.row(lanes, result, group);
            let mut sums = *row;
            let mut holder = block;
            while holder < groups {
                for at in (0..depth).map(|value| value * groups + holder) {
                    let factor = a[at][number % SIZE];
                    let others = &b[at];
                    for column in 0..SIZE {
                        sums[column] = T::step(factor, others[column], sums[column]);
                    }
                }
                holder += blocks;
            }
            *row = sums;
        }
    }
}
