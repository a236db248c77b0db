//! Banded, packed, symmetric and triangular matrices that meet a vector: level 2 of BLAS.
//!
//! Each of these stores one run of rows in each column. So every operation is a walk over the columns that does a
//! little arithmetic on each run, and only [`Structured::walk`] knows where the runs lie.

use super::Complex64;
use super::number::{Number, Numbers, add, add_multiple, in_numbers, inner_product};
use crate::{Simd, Team, Tensor};
use std::ops::Range;

/// About how many elements are in scratch memory at once, where neighbouring columns can be copied together.
const PANEL: usize = 2048;
const LEAST_TASK: usize = 1 << 16;
const MOST_TASKS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// One triangle of a square matrix. The other is never touched.
    Triangle { is_lower: bool },
    /// A vector that holds a triangle's columns, one after another.
    Packed { is_lower: bool },
    /// A matrix with a row for each diagonal, from the highest down.
    Band { below: usize, above: usize },
}

/// What the stored elements stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// All others are 0.
    Plain,
    /// All others are 0, and the diagonal holds ones whatever is stored there.
    UnitDiagonal,
    Symmetric,
    /// The imaginary parts of the diagonal are 0, whatever is stored there.
    Hermitian,
}

#[derive(Clone, Copy, Debug)]
pub struct Structured<'a> {
    pub stored: Tensor<'a>,
    pub storage: Storage,
    pub meaning: Meaning,
    /// The rows and the columns of the matrix that it stands for.
    pub lens: [usize; 2],
}

/// What is done to a matrix before it meets a vector. A symmetric or Hermitian one is used as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operation {
    pub transposes: bool,
    pub conjugates: bool,
}

/// The stored part of one column.
struct Run<'r, N> {
    column: usize,
    rows: Range<usize>,
    values: &'r mut [N],
}

impl<N> Run<'_, N> {
    /// In a triangle: the rows without the diagonal, their values, and the diagonal's.
    fn split(&mut self) -> (Range<usize>, &[N], &mut N) {
        let Range { start, end } = self.rows;
        if start == self.column {
            let (diagonal, rest) = self.values.split_first_mut().expect("a triangle holds its diagonal");
            (start + 1..end, rest, diagonal)
        } else {
            let (diagonal, rest) = self.values.split_last_mut().expect("a triangle holds its diagonal");
            (start..end - 1, rest, diagonal)
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Walk {
    Forwards,
    Backwards,
    /// Forwards, and the runs are written back.
    Updating,
}

impl Structured<'_> {
    fn is_complex(&self) -> bool {
        self.stored.lens().len() == if matches!(self.storage, Storage::Packed { .. }) { 2 } else { 3 }
    }

    /// How many diagonals are stored below the main one, and above it.
    fn widths(&self) -> [usize; 2] {
        match self.storage {
            Storage::Band { below, above } => [below, above],
            Storage::Triangle { is_lower } | Storage::Packed { is_lower } if is_lower => [self.lens[0], 0],
            Storage::Triangle { .. } | Storage::Packed { .. } => [0, self.lens[0]],
        }
    }

    fn longest_run(&self) -> usize {
        let [below, above] = self.widths();
        below + above + 1
    }

    /// The rows that these columns store.
    fn rows(&self, columns: Range<usize>) -> Range<usize> {
        let [below, above] = self.widths();
        let end = self.lens[0].min(columns.end + below);
        columns.start.saturating_sub(above).min(end)..end
    }

    /// Where a column begins in packed storage.
    fn packed_start(&self, is_lower: bool, column: usize) -> usize {
        if is_lower { column * (2 * self.lens[0] + 1 - column) / 2 } else { column * (column + 1) / 2 }
    }

    fn walk<N: Number>(&self, simd: Simd, columns: Range<usize>, walk: Walk, visit: &mut dyn FnMut(Run<'_, N>)) {
        let is_gapless = !matches!(self.storage, Storage::Triangle { .. });
        let width = if is_gapless { (PANEL / self.longest_run()).max(1) } else { 1 };
        let in_order = |count| (0..count).map(move |at| if walk == Walk::Backwards { count - 1 - at } else { at });
        for panel in in_order(columns.len().div_ceil(width)) {
            let first = columns.start + panel * width;
            let end = columns.end.min(first + width);
            let stored = match self.storage {
                Storage::Triangle { .. } => self.stored.at(1, first).narrowed(0, self.rows(first..end)),
                Storage::Band { .. } => self.stored.narrowed(1, first..end).swapped(0, 1),
                Storage::Packed { is_lower } => {
                    self.stored.narrowed(0, self.packed_start(is_lower, first)..self.packed_start(is_lower, end))
                }
            };
            let mut numbers = Numbers::<N>::load(simd, &stored);
            for column in in_order(end - first).map(|at| first + at) {
                let rows = self.rows(column..column + 1);
                if rows.is_empty() {
                    continue;
                }
                let start = match self.storage {
                    Storage::Triangle { .. } => 0,
                    Storage::Band { above, .. } => (column - first) * self.longest_run() + above + rows.start - column,
                    Storage::Packed { is_lower } => {
                        self.packed_start(is_lower, column) - self.packed_start(is_lower, first)
                    }
                };
                visit(Run { column, values: &mut numbers[start..start + rows.len()], rows });
            }
            if walk == Walk::Updating {
                numbers.store(simd, &stored);
            }
        }
    }

    /// The columns of each task. They depend only on the shape, so sums are the same with any number of threads.
    fn tasks(&self) -> Vec<Range<usize>> {
        let columns = self.lens[1];
        let width = columns.div_ceil(MOST_TASKS).max(LEAST_TASK.div_ceil(self.longest_run()));
        crate::tiles::parts(0..columns, width).collect()
    }

    /// `y = alpha × operation(self) × x + beta × y`, where `y` may be `x`. A factor of 0 leaves its term unread.
    pub fn multiply(&self, team: &Team, operation: Operation, factors: [Complex64; 2], x: Tensor<'_>, y: Tensor<'_>) {
        in_numbers!(y.ty(), self.is_complex(), multiply(self, team, operation, factors, x, y));
    }

    /// Solves `operation(self) × new = x` for a triangle, and writes `new` over `x`.
    pub fn solve(&self, simd: Simd, operation: Operation, x: Tensor<'_>) {
        in_numbers!(x.ty(), self.is_complex(), solve(self, simd, operation, x));
    }

    /// Adds `alpha × x × xᵀ`, or with a `y`, `alpha × x × yᵀ` and its transpose. For a Hermitian matrix, each transpose
    /// is the conjugate one.
    pub fn update(&self, team: &Team, alpha: Complex64, x: Tensor<'_>, y: Option<Tensor<'_>>) {
        in_numbers!(x.ty(), self.is_complex(), update(self, team, alpha, x, y));
    }
}

fn multiply<N: Number>(
    a: &Structured<'_>,
    team: &Team,
    operation: Operation,
    [alpha, beta]: [Complex64; 2],
    x: Tensor<'_>,
    y: Tensor<'_>,
) {
    let mut result = Numbers::<N>::load_scaled(team.simd, beta, &y);
    if alpha != Complex64::ZERO {
        let x = Numbers::<N>::load(team.simd, &x);
        let tasks = a.tasks();
        let mut product = Numbers::<N>::zeroed(result.len());
        for (first, sums) in team.map(tasks.len(), |task| partial_product(a, team.simd, operation, &tasks[task], &x)) {
            add(&mut product[first..], &sums);
        }
        product.scale(alpha);
        add(&mut result, &product);
    }
    result.store(team.simd, &y);
}

/// What some columns add to a product, with the index of the first element that they add to.
fn partial_product<N: Number>(
    a: &Structured<'_>,
    simd: Simd,
    operation: Operation,
    columns: &Range<usize>,
    x: &[N],
) -> (usize, Numbers<N>) {
    let reached = if operation.transposes { columns.clone() } else { a.rows(columns.clone()) };
    let first = reached.start;
    let mut sums = Numbers::<N>::zeroed(reached.len());
    a.walk::<N>(simd, columns.clone(), Walk::Forwards, &mut |mut run| {
        let column = run.column;
        if a.meaning != Meaning::Plain {
            let (rows, values, diagonal) = run.split();
            match a.meaning {
                Meaning::UnitDiagonal => *diagonal = N::one(),
                Meaning::Hermitian => *diagonal = diagonal.real_part(),
                Meaning::Plain | Meaning::Symmetric => {}
            }
            if a.meaning != Meaning::UnitDiagonal {
                sums[column - first] += inner_product(values, &x[rows], a.meaning == Meaning::Hermitian);
            }
        }
        if operation.transposes {
            sums[column - first] = inner_product(run.values, &x[run.rows], operation.conjugates);
        } else {
            run.values.iter_mut().for_each(|value| *value = value.conjugated_if(operation.conjugates));
            add_multiple(&mut sums[run.rows.start - first..], x[column], run.values);
        }
    });
    (first, sums)
}

fn solve<N: Number>(a: &Structured<'_>, simd: Simd, operation: Operation, to: Tensor<'_>) {
    let is_lower = a.widths()[1] == 0;
    let walk = if is_lower == operation.transposes { Walk::Backwards } else { Walk::Forwards };
    // `conj(a) × new = x` is `a × conj(new) = conj(x)`.
    let mut x = Numbers::<N>::load(simd, &to);
    x.conjugate_if(operation.conjugates);
    a.walk::<N>(simd, 0..a.lens[1], walk, &mut |mut run| {
        let column = run.column;
        let (rows, values, diagonal) = run.split();
        let mut solved = x[column];
        if operation.transposes {
            solved -= inner_product(values, &x[rows.clone()], false);
        }
        if a.meaning != Meaning::UnitDiagonal {
            solved = solved.over(*diagonal);
        }
        if !operation.transposes {
            add_multiple(&mut x[rows], -solved, values);
        }
        x[column] = solved;
    });
    x.conjugate_if(operation.conjugates);
    x.store(simd, &to);
}

fn update<N: Number>(a: &Structured<'_>, team: &Team, alpha: Complex64, x: Tensor<'_>, y: Option<Tensor<'_>>) {
    assert!(!matches!(a.storage, Storage::Band { .. }), "an update would leave a band");
    let is_hermitian = a.meaning == Meaning::Hermitian;
    let alpha = N::of(alpha);
    let x = Numbers::<N>::load(team.simd, &x);
    let y = y.map(|y| Numbers::<N>::load(team.simd, &y));
    let tasks = a.tasks();
    team.for_each(tasks.len(), |task| {
        a.walk::<N>(team.simd, tasks[task].clone(), Walk::Updating, &mut |mut run| {
            let other = y.as_ref().unwrap_or(&x)[run.column];
            add_multiple(run.values, alpha * other.conjugated_if(is_hermitian), &x[run.rows.clone()]);
            if let Some(y) = &y {
                add_multiple(run.values, (alpha * x[run.column]).conjugated_if(is_hermitian), &y[run.rows.clone()]);
            }
            if is_hermitian {
                let (_, _, diagonal) = run.split();
                *diagonal = diagonal.real_part();
            }
        });
    });
}
