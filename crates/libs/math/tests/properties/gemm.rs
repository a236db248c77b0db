use crate::array::{Array, packed, up_to};
use crate::for_seeds;
use fastrand::Rng;
use rukh_math::blas::{Complex64, Fused, FusedActivation, FusedInput, Gemm, Matrices};
use rukh_math::{Tensor, Type};

/// A batch of matrices that lie row by row or column by column, or in any other way.
struct Batch {
    array: Array,
    is_transposed: bool,
    lens: [usize; 3],
    parts: usize,
}

impl Batch {
    fn random(random: &mut Rng, ty: Type, lens: [usize; 3], is_complex: bool) -> Self {
        let is_transposed = random.bool();
        let stored = if is_transposed { [lens[0], lens[2], lens[1]] } else { lens };
        let array = Array::random(random, ty, &[&stored[..], &[2][..is_complex.into()]].concat());
        Self { array, is_transposed, lens, parts: 1 + usize::from(is_complex) }
    }

    fn tensor(&mut self) -> Tensor<'_> {
        if self.is_transposed { self.array.tensor().swapped(1, 2) } else { self.array.tensor() }
    }

    /// Where the number that comes at `index`, row by row, is stored.
    fn place(&self, index: usize) -> usize {
        let [_, rows, columns] = self.lens;
        let within = index % (rows * columns);
        if self.is_transposed { index - within + within % columns * rows + within / columns } else { index }
    }

    fn numbers(&self) -> Vec<Complex64> {
        let values = self.array.values();
        let number = |parts: &[f64]| Complex64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
        (0..values.len() / self.parts).map(|at| number(&values[self.place(at) * self.parts..][..self.parts])).collect()
    }

    fn reals(&self) -> Vec<f64> {
        self.numbers().iter().map(|number| number.re).collect()
    }

    #[track_caller]
    fn assert_close(&self, numbers: impl IntoIterator<Item = impl Into<Complex64>>, what: &dyn std::fmt::Debug) {
        let mut expected = self.array.values();
        for (at, number) in numbers.into_iter().map(Into::into).enumerate() {
            let parts = &[number.re, number.im][..self.parts];
            expected[self.place(at) * self.parts..][..self.parts].copy_from_slice(parts);
        }
        self.array.assert_close(&expected, 1.0, what);
    }
}

fn factor(random: &mut Rng, is_complex: bool) -> Complex64 {
    let real = Complex64::from(random.f64() - 1.5);
    let any = Complex64::new(real.re, if is_complex { random.f64() } else { 0.0 });
    [Complex64::ZERO, Complex64::ONE, Complex64::ONE, real, any][random.usize(..5)]
}

/// `[m, n, k]`, often whole vectors, now and then 0.
fn sizes(random: &mut Rng, count: usize, is_square: bool) -> [usize; 3] {
    let mut size = || match random.u8(..30) {
        0 => 0,
        1..8 => 16 * up_to(random, 100),
        _ => up_to(random, 1500),
    };
    let all = std::iter::repeat_with(|| [0; 3].map(|_| size())).map(|[m, n, k]| [m, if is_square { m } else { n }, k]);
    all.into_iter().find(|[m, n, k]| (m + 2) * (n + 2) * (k + 8) * count < 5_000_000).expect("there is no end to them")
}

#[test]
fn products() {
    for_seeds(700, |random, team| {
        let ty = [Type::F16, Type::Bf16, Type::F32, Type::F32, Type::F64, Type::F64][random.usize(..6)];
        let is_complex = ty.size() >= 4 && random.bool();
        let count = up_to(random, 3);
        let is_lower = (random.u8(..4) == 0).then(|| random.bool());
        let [m, n, k] = sizes(random, count, is_lower.is_some());
        let alpha = factor(random, is_complex);
        let beta = factor(random, is_complex);
        let gemm = Gemm { alpha, beta, conjugates: [random.bool(), random.bool()] };
        let mut batches =
            [[count, m, k], [count, k, n], [count, m, n]].map(|lens| Batch::random(random, ty, lens, is_complex));
        let [a, b, mut c] = batches.each_ref().map(Batch::numbers);
        for (batch, factor) in batches.iter_mut().zip([alpha, alpha, beta]) {
            if factor == Complex64::ZERO {
                batch.array.fill(|_| f64::NAN);
            }
        }
        for (at, (c, old)) in c.iter_mut().zip(batches[2].numbers()).enumerate() {
            let which = at / n / m;
            let row = at / n % m;
            let column = at % n;
            let conjugated = |input: usize, value: Complex64| if gemm.conjugates[input] { value.conj() } else { value };
            let term = |step| {
                conjugated(0, a[(which * m + row) * k + step]) * conjugated(1, b[(which * k + step) * n + column])
            };
            let is_outside = is_lower.is_some_and(|is_lower| row != column && (row > column) != is_lower);
            *c = if is_outside { old } else { alpha * (0..k).map(term).sum::<Complex64>() + beta * *c };
        }

        let [a, b, to] = batches.each_mut().map(Batch::tensor);
        let batch = &|which| Matrices { a: a.at(0, which), b: b.at(0, which), c: to.at(0, which) };
        match (is_lower, ty) {
            (None, Type::F64) => gemm.run::<f64>(team, count, batch),
            (None, _) => gemm.run::<f32>(team, count, batch),
            (Some(is_lower), Type::F64) => gemm.run_on_triangle::<f64>(team, is_lower, count, batch),
            (Some(is_lower), _) => gemm.run_on_triangle::<f32>(team, is_lower, count, batch),
        }
        batches[2].assert_close(c, &(ty, is_complex, is_lower, m, n, k));
    });
}

#[test]
fn sums_of_bytes_are_exact() {
    for_seeds(20, |random, team| {
        let [m, n, k] = [up_to(random, 40), up_to(random, 40), 3000 + up_to(random, 3000)];
        // Large values of one sign, so that the sums outgrow a single's digits.
        let [mut a, mut b] = [m, n].map(|len| (0..len * k).map(|_| random.i8(-128..-100)).collect::<Vec<_>>());
        let entry =
            |at: usize| (0..k).map(|step| i32::from(a[at / n * k + step]) * i32::from(b[step * n + at % n])).sum();
        let expected: Vec<i32> = (0..m * n).map(entry).collect();
        let mut c = vec![0; m * n];
        let matrices = Matrices { a: packed(&mut a, &[m, k]), b: packed(&mut b, &[k, n]), c: packed(&mut c, &[m, n]) };
        Gemm::real(1.0, 0.0).run::<f64>(team, 1, &|_| matrices);
        assert_eq!(c, expected);
    });
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

#[test]
fn fused_products() {
    use FusedActivation as Activation;
    let clamp = Activation::Clamp { least: -0.5, most: 0.25 };
    let simple = [Activation::None, Activation::Relu, Activation::Swish, Activation::Sigmoid, clamp];
    let activations = [&simple[..], &[Activation::Gelu, Activation::GeluGradient]].concat();
    for_seeds(150, |random, team| {
        let ty = [Type::F16, Type::F32][random.usize(..2)];
        let [m, n, k] = [up_to(random, 500), up_to(random, 500), up_to(random, 20)];
        let activation = activations[random.usize(..activations.len())];
        let shapes = [[m, k], [k, n], [m, n], [m, n], [m, n], [m, 1], [m, 1], [n, 1], [m, 1]];
        let mut batches = shapes.map(|[rows, columns]| Batch::random(random, ty, [1, rows, columns], false));
        let [a, b, c, _, saved, bias, row_scales, column_scales, _] = batches.each_ref().map(Batch::reals);
        let entry = |at: usize| {
            let sum: f64 = (0..k).map(|step| a[at / n * k + step] * b[step * n + at % n]).sum();
            1.5 * row_scales[at / n] * column_scales[at % n] * sum - 0.5 * c[at] + bias[at / n]
        };
        let before: Vec<f64> = (0..m * n).map(entry).collect();
        let activate = |(&z, &saved): (&f64, &f64)| match activation {
            Activation::None => z,
            Activation::Relu => z.max(0.0),
            Activation::Gelu => gelu(z),
            Activation::GeluGradient => z * (gelu(saved + 1e-5) - gelu(saved - 1e-5)) / 2e-5,
            Activation::Swish => z / (1.0 + (-z).exp()),
            Activation::Sigmoid => 1.0 / (1.0 + (-z).exp()),
            Activation::Clamp { .. } => z.clamp(-0.5, 0.25),
        };
        let after: Vec<f64> = before.iter().zip(&saved).map(activate).collect();

        let [a, b, c, d, saved, vectors @ ..] = batches.each_mut().map(|batch| batch.tensor().at(0, 0));
        let [bias, row_scales, column_scales, row_sums] = vectors.map(|vector| vector.at(1, 0));
        let fused = Fused {
            alpha: 1.5,
            beta: -0.5,
            depth: k,
            inputs: [a, b].map(|matrix| FusedInput { matrix, rounding: None }),
            c,
            d,
            row_scales: vec![row_scales],
            column_scales: Some(column_scales),
            bias: Some(bias),
            activation,
            saved: Some(saved),
            saved_scale: 2.0,
            scale: 3.0,
            row_sums: Some(row_sums),
            wants_largest: true,
        };
        let largest = fused.run(team, Type::F32);
        let what = &(ty, activation, m, n, k);
        assert!((largest - after.iter().fold(0.0, |most, z| z.abs().max(most))).abs() < 1e-5, "{what:?}");
        batches[3].assert_close(after.iter().map(|z| 3.0 * z), what);
        batches[8].assert_close(after.chunks(n).map(|row| row.iter().sum::<f64>()), what);
        if activation != Activation::GeluGradient {
            batches[4].assert_close(before.iter().map(|z| 2.0 * z), what);
        }
    });
}
