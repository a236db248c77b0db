use crate::array::{Array, packed, up_to};
use crate::for_seeds;
use fastrand::Rng;
use rukh_math::Type;
use rukh_math::blas::{Complex64, Triangular, conjugate_if, vector};

fn random_array(random: &mut Rng, ty: Type, lens: &[usize], is_complex: bool) -> Array {
    Array::random(random, ty, &[lens, &[2][..is_complex.into()]].concat())
}

fn numbers(array: &Array, is_complex: bool) -> Vec<Complex64> {
    let number = |parts: &[f64]| Complex64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
    array.values().chunks(1 + usize::from(is_complex)).map(number).collect()
}

fn parts(numbers: &[Complex64], is_complex: bool) -> Vec<f64> {
    numbers.iter().flat_map(|number| [number.re, number.im].into_iter().take(1 + usize::from(is_complex))).collect()
}

fn factor(random: &mut Rng, is_complex: bool) -> Complex64 {
    let any = Complex64::new(random.f64() - 1.5, if is_complex { random.f64() } else { 0.0 });
    [Complex64::ZERO, Complex64::ONE, any, any][random.usize(..4)]
}

#[test]
fn triangular_systems() {
    for_seeds(150, |random, team| {
        let ty = [Type::F32, Type::F64][random.usize(..2)];
        let m = up_to(random, 150);
        let n = up_to(random, 300);
        let [is_complex, is_lower, is_unit, is_conjugated] = [0; 4].map(|_| random.bool());
        let alpha = factor(random, is_complex);
        let size = 1 + usize::from(is_complex);
        let [mut a, mut b] = [[m, m], [m, n]].map(|lens| random_array(random, ty, &lens, is_complex));
        a.fill(|at| match (at / size / m, at / size % m) {
            (row, column) if row == column && !is_unit => 1.0 + random.f64(),
            (row, column) if row != column && (row > column) == is_lower => (random.f64() - 0.5) / m as f64,
            _ => f64::NAN,
        });
        let entries = numbers(&a, is_complex);
        let mut x = numbers(&b, is_complex);
        let rows: Vec<usize> = if is_lower { (0..m).collect() } else { (0..m).rev().collect() };
        for (column, (done, &row)) in (0..n).flat_map(|column| rows.iter().enumerate().map(move |row| (column, row))) {
            let entry = |at: usize| conjugate_if(is_conjugated, entries[row * m + at]);
            let rest = alpha * x[row * n + column]
                - rows[..done].iter().map(|&at| entry(at) * x[at * n + column]).sum::<Complex64>();
            x[row * n + column] = if is_unit { rest } else { rest / entry(row) };
        }

        let batch = &[(Triangular { a: a.tensor(), is_lower, is_unit, is_conjugated }, b.tensor())];
        if ty == Type::F64 {
            Triangular::solve_all::<f64>(team, alpha, batch)
        } else {
            Triangular::solve_all::<f32>(team, alpha, batch)
        }
        b.assert_close(&parts(&x, is_complex), 1.0, &(ty, is_complex, is_lower, m, n));
    });
}

#[test]
fn the_first_extreme_element_wins_and_a_later_nan_never_does() {
    for_seeds(3, |_, team| {
        let mut values = vec![2.0f32; 50_000];
        values[2048..8192].fill(f32::NAN);
        values[20_000] = -3.0;
        values[40_000] = 3.0;
        values[49_999] = 1.0;
        assert_eq!(vector::extreme(team, packed(&mut values, &[50_000]), true), Some(20_000));
        assert_eq!(vector::extreme(team, packed(&mut values, &[50_000]), false), Some(49_999));
        values[0] = f32::NAN;
        assert_eq!(vector::extreme(team, packed(&mut values, &[50_000]), true), Some(0));
    });
}

#[test]
fn a_norm_neither_overflows_nor_vanishes() {
    for_seeds(3, |_, team| {
        for scale in [2f64.powi(1000), 2f64.powi(-1070), 0.0] {
            let mut values = vec![0.0; 10_000];
            values[0] = 3.0 * scale;
            values[9999] = -4.0 * scale;
            assert_eq!(vector::norm(team, packed(&mut values, &[10_000])), 5.0 * scale);
        }
        assert_eq!(vector::norm(team, packed(&mut [1.0, f64::INFINITY], &[2])), f64::INFINITY);
        for scale in [2f32.powi(100), 2f32.powi(-100)] {
            assert_eq!(vector::norm(team, packed(&mut [3.0 * scale, 4.0 * scale], &[2])), f64::from(5.0 * scale));
        }
        assert!(vector::norm(team, packed(&mut [1.0, f64::NAN], &[2])).is_nan());
    });
}
