//! Banded, packed, symmetric and triangular matrices that meet a vector: level 2 of BLAS.
//!
//! Each of these stores one run of rows in each column. So every operation is a walk over the columns that does a
//! little arithmetic on each run, and only [`Structured::panels`] and [`Structured::runs`] know where the runs lie.

use super::Complex64;
use super::number::{Number, Numbers, add, add_multiple, in_numbers, inner_product, with_numbers};
use rukh_tensor::{Simd, Team, Tensor};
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
struct Run {
    column: usize,
    rows: Range<usize>,
    /// Where its first row lies in its panel.
    start: usize,
}

impl Run {
    fn places(&self) -> Range<usize> {
        self.start..self.start + self.rows.len()
    }

    /// In a triangle: where the diagonal lies, and the rest of the run.
    fn split(self) -> (usize, Self) {
        let Range { start, end } = self.rows;
        if start == self.column {
            (self.start, Self { rows: start + 1..end, start: self.start + 1, ..self })
        } else {
            (self.places().end - 1, Self { rows: start..end - 1, ..self })
        }
    }
}

impl<'a> Structured<'a> {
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

    /// Cuts the columns into panels, each with the part of the storage that holds it.
    fn panels(&self, columns: Range<usize>) -> impl DoubleEndedIterator<Item = (Range<usize>, Tensor<'a>)> {
        let is_gapless = !matches!(self.storage, Storage::Triangle { .. });
        let width = if is_gapless { (PANEL / self.longest_run()).max(1) } else { 1 };
        columns.clone().step_by(width).map(move |first| {
            let end = columns.end.min(first + width);
            let stored = match self.storage {
                Storage::Triangle { .. } => self.stored.at(1, first).narrowed(0, self.rows(first..end)),
                Storage::Band { .. } => self.stored.narrowed(1, first..end).swapped(0, 1),
                Storage::Packed { is_lower } => {
                    self.stored.narrowed(0, self.packed_start(is_lower, first)..self.packed_start(is_lower, end))
                }
            };
            (first..end, stored)
        })
    }

    /// Those of a panel that are not empty.
    fn runs(&self, panel: Range<usize>) -> impl DoubleEndedIterator<Item = Run> {
        let first = panel.start;
        panel.filter_map(move |column| {
            let rows = Some(self.rows(column..column + 1)).filter(|rows| !rows.is_empty())?;
            let start = match self.storage {
                Storage::Triangle { .. } => 0,
                Storage::Band { above, .. } => (column - first) * self.longest_run() + above + rows.start - column,
                Storage::Packed { is_lower } => {
                    self.packed_start(is_lower, column) - self.packed_start(is_lower, first)
                }
            };
            Some(Run { column, rows, start })
        })
    }

    /// The columns of each task. They depend only on the shape, so sums are the same with any number of threads.
    fn tasks(&self) -> Vec<Range<usize>> {
        let columns = self.lens[1];
        let width = columns.div_ceil(MOST_TASKS).max(LEAST_TASK.div_ceil(self.longest_run()));
        rukh_tensor::tiles::parts(0..columns, width).collect()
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
        // `conj(a) × x` is the conjugate of `a × conj(x)`.
        let mut x = Numbers::<N>::load(team.simd, &x);
        x.conjugate_if(operation.conjugates);
        let tasks = a.tasks();
        let task = |task: usize| partial_product(a, team.simd, operation.transposes, &tasks[task], &x);
        let mut product = Numbers::<N>::zeroed(result.len());
        for (first, sums) in team.map(tasks.len(), task) {
            add(&mut product[first..], &sums);
        }
        product.conjugate_if(operation.conjugates);
        product.scale(alpha);
        add(&mut result, &product);
    }
    result.store(team.simd, &y);
}

/// What some columns add to a product, with the index of the first element that they add to.
fn partial_product<N: Number>(
    a: &Structured<'_>,
    simd: Simd,
    transposes: bool,
    columns: &Range<usize>,
    x: &[N],
) -> (usize, Numbers<N>) {
    let reached = if transposes { columns.clone() } else { a.rows(columns.clone()) };
    let first = reached.start;
    let is_mirrored = matches!(a.meaning, Meaning::Symmetric | Meaning::Hermitian);
    let mut sums = Numbers::<N>::zeroed(reached.len());
    let mut add_run = |mut run: Run, values: &[N]| {
        let column = run.column;
        if a.meaning != Meaning::Plain {
            let diagonal;
            (diagonal, run) = run.split();
            sums[column - first] += match a.meaning {
                Meaning::UnitDiagonal => x[column],
                Meaning::Hermitian => x[column] * values[diagonal].real_part(),
                Meaning::Plain | Meaning::Symmetric => x[column] * values[diagonal],
            };
        }
        let values = &values[run.places()];
        if transposes || is_mirrored {
            sums[column - first] += inner_product(simd, values, &x[run.rows.clone()], a.meaning == Meaning::Hermitian);
        }
        if !transposes {
            add_multiple(simd, &mut sums[run.rows.start - first..], x[column], values);
        }
    };
    for (panel, stored) in a.panels(columns.clone()) {
        with_numbers(simd, &stored, |values| a.runs(panel).for_each(|run| add_run(run, values)));
    }
    (first, sums)
}

fn in_order<T>(mut items: impl DoubleEndedIterator<Item = T>, is_backwards: bool) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || if is_backwards { items.next_back() } else { items.next() })
}

fn solve<N: Number>(a: &Structured<'_>, simd: Simd, operation: Operation, to: Tensor<'_>) {
    let is_lower = a.widths()[1] == 0;
    let is_backwards = is_lower == operation.transposes;
    // `conj(a) × new = x` is `a × conj(new) = conj(x)`.
    let mut x = Numbers::<N>::load(simd, &to);
    x.conjugate_if(operation.conjugates);
    let mut substitute = |run: Run, values: &[N]| {
        let (diagonal, rest) = run.split();
        let mut solved = x[rest.column];
        if operation.transposes {
            solved -= inner_product(simd, &values[rest.places()], &x[rest.rows.clone()], false);
        }
        if a.meaning != Meaning::UnitDiagonal {
            solved = solved.over(values[diagonal]);
        }
        if !operation.transposes {
            add_multiple(simd, &mut x[rest.rows.clone()], -solved, &values[rest.places()]);
        }
        x[rest.column] = solved;
    };
    for (panel, stored) in in_order(a.panels(0..a.lens[1]), is_backwards) {
        let runs = in_order(a.runs(panel), is_backwards);
        with_numbers(simd, &stored, |values| runs.for_each(|run| substitute(run, values)));
    }
    x.conjugate_if(operation.conjugates);
    x.store(simd, &to);
}

fn update<N: Number>(a: &Structured<'_>, team: &Team, alpha: Complex64, x: Tensor<'_>, y: Option<Tensor<'_>>) {
    assert!(!matches!(a.storage, Storage::Band { .. }), "an update would leave a band");
    let simd = team.simd;
    let is_hermitian = a.meaning == Meaning::Hermitian;
    let alpha = N::of(alpha);
    let x = Numbers::<N>::load(simd, &x);
    let y = y.map(|y| Numbers::<N>::load(simd, &y));
    let update_run = |run: Run, values: &mut [N]| {
        let factor = alpha * y.as_ref().unwrap_or(&x)[run.column].conjugated_if(is_hermitian);
        add_multiple(simd, &mut values[run.places()], factor, &x[run.rows.clone()]);
        if let Some(y) = &y {
            let factor = (alpha * x[run.column]).conjugated_if(is_hermitian);
            add_multiple(simd, &mut values[run.places()], factor, &y[run.rows.clone()]);
        }
        if is_hermitian {
            let (diagonal, _) = run.split();
            values[diagonal] = values[diagonal].real_part();
        }
    };
    let tasks = a.tasks();
    team.for_each(tasks.len(), |task| {
        for (panel, stored) in a.panels(tasks[task].clone()) {
            let mut values = Numbers::<N>::load(simd, &stored);
            a.runs(panel).for_each(|run| update_run(run, &mut values));
            values.store(simd, &stored);
        }
    });
}
