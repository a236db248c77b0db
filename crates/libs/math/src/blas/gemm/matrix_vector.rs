//! A product with one column or one row, whose time goes into reading the matrix.

use super::{Batch, Gemm, Matrices, is_dense, real_rows};
use crate::blas::Complex64;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::simd::Summed;
use rukh_tensor::tiles::{Tiles, even_part};
use rukh_tensor::{Real, Simd, Team};

/// The most results of a task, so that its sums stay in the first cache.
const MOST_BYTES: usize = 16 << 10;

impl Gemm {
    /// Computes the batch, if it has such a shape, and a type and a layout that the inner loops take.
    pub(super) fn try_matrix_vector<T: Real>(
        self,
        team: &Team,
        first: &Matrices<'_>,
        count: usize,
        batch: Batch<'_, '_>,
    ) -> bool {
        if !first.c.lens()[..2].contains(&1) {
            return false;
        }
        let is_transposed = first.c.lens()[1] != 1;
        let Matrices { a, c, .. } = if is_transposed { &first.transposed() } else { first };
        let has_terms = self.alpha != Complex64::ZERO && a.lens()[1] > 0;
        if !has_terms || !Simd::has_matrix_vector::<T>(a.ty()) {
            return false;
        }
        let summed = match [is_dense(a, 0), is_dense(a, 1)] {
            [false, true] => Summed::Columns,
            [true, true] if a.lens()[1] > 1 => Summed::Columns,
            [true, _] => Summed::Rows,
            [false, false] => return false,
        };

        let height = c.lens()[0];
        let most = MOST_BYTES / size_of::<T>() / first.parts().pow(2);
        let parts_of_each = team.threads.div_ceil(count).max(height.div_ceil(most));
        let parts_of_each = if count == 1 { parts_of_each.next_multiple_of(team.threads) } else { parts_of_each };
        let tasks = Tiles::of_size(&[count, height], &[1, even_part(height, height.div_ceil(parts_of_each) + 15, 16)]);
        let gemm = self.transposed_if(is_transposed);
        team.for_each(tasks.count(), |task| {
            let task = tasks.get(task);
            let member = if task[0].start == 0 { first } else { &batch(task[0].start).with_parts() };
            let Matrices { a, b, c } = if is_transposed { &member.transposed() } else { member };
            let a = a.narrowed(0, task[1].clone());
            let c = c.narrowed(0, task[1].clone());
            gemm.matrix_vector::<T>(team.simd, summed, Matrices { a, b: *b, c });
        });
        true
    }

    fn matrix_vector<T: Real>(&self, simd: Simd, summed: Summed, Matrices { a, b, c }: Matrices<'_>) {
        let matrix = if summed == Summed::Columns { a } else { a.swapped(0, 1) };
        let matrix = real_rows(matrix).expect("all members of a batch lie alike");
        let x = Scratch::<T>::of(simd, &b);
        let mut sums = Scratch::<T>::zeroed(c.count());
        if c.lens()[2] == 1 {
            simd.matrix_vector(summed, matrix, 1, &x, &mut sums);
            return self.store(simd, &mut sums, &c);
        }

        // A complex product is two real ones with the same matrix.
        let x = x.as_chunks::<2>().0;
        if summed == Summed::Columns {
            let [a_sign, x_sign] = self.signs::<T>();
            let for_real_parts = x.iter().map(|&[real, imaginary]| [real, -a_sign * x_sign * imaginary]);
            let for_imaginary_parts = x.iter().map(|&[real, imaginary]| [x_sign * imaginary, a_sign * real]);
            let vectors: Vec<[T; 2]> = for_real_parts.chain(for_imaginary_parts).collect();
            let mut dots = Scratch::<T>::new(c.count());
            simd.matrix_vector(summed, matrix, 2, vectors.as_flattened(), &mut dots);
            let (real, imaginary) = dots.split_at(c.count() / 2);
            for ((sum, &real), &imaginary) in sums.as_chunks_mut::<2>().0.iter_mut().zip(real).zip(imaginary) {
                *sum = [real, imaginary];
            }
        } else {
            let vectors: Vec<T> = x.iter().map(|number| number[0]).chain(x.iter().map(|number| number[1])).collect();
            let mut products = Scratch::<T>::zeroed(2 * c.count());
            simd.matrix_vector(summed, matrix, 2, &vectors, &mut products);
            self.transposed_if(true).join_parts(simd, &products, &mut sums);
        }
        self.store(simd, &mut sums, &c);
    }
}
