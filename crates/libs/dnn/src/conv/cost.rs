//! Guesses how long each algorithm takes, for callers that choose without trying.

use super::window::{self, Layout};
use super::{Algorithm, Direction, Shape, direct, implicit};
use rukh_tensor::Simd;

/// Cycles for a multiply-add of vectors, for a value that is copied in a vector or alone, and for starting a task.
const PRODUCT: f64 = 0.55;
const COPY: f64 = 0.35;
const LONE_COPY: f64 = 1.5;
const TASK: f64 = 3000.0;

fn count(lens: &[usize]) -> f64 {
    lens.iter().map(|&len| len as f64).product()
}

impl Shape {
    /// In cycles of one core. `None` if the algorithm cannot do it.
    pub fn cost(&self, simd: Simd, direction: Direction, algorithm: Algorithm) -> Option<f64> {
        let lanes = simd.lanes::<f32>();
        let (inputs, outputs) = self.channels();
        let groups = self.groups() as f64;
        let [x, w, y, pixels] = [&self.x[..], &self.w, &self.y, &self.pixels()].map(count);
        let vectors = |channels: usize| channels.div_ceil(lanes) as f64;
        // A single vector leaves the multipliers waiting for loads.
        let row = |channels: usize| vectors(channels).max(1.25) * PRODUCT;
        let passes = |len: f64, most: usize| (len / most as f64).ceil();
        let is_strided = self.axes[2].stride > 1;

        Some(match (direction, algorithm) {
            (_, Algorithm::ImplicitGemm) if self.is_depthwise() => {
                let waste = vectors(self.groups()) * lanes as f64 / groups;
                (w * pixels / lanes as f64 * PRODUCT * 1.2 + (x + y) * 2.0 * COPY) * waste + TASK
            }
            (Direction::Data, Algorithm::Gemm) if !self.is_pointwise() => {
                // A tile's readers reach further than the tile, by as much as the filter is dilated.
                let spread: f64 = (0..3)
                    .map(|axis| {
                        (self.axes[axis].dilation * (self.w[2 + axis] - 1) / self.w[2 + axis])
                            .clamp(1, self.y[2 + axis]) as f64
                    })
                    .product();
                let tasks = passes(x / self.x[1] as f64, implicit::ROWS);
                let products = match self.suits_columns() {
                    true => w * pixels / outputs as f64 * (outputs as f64 / lanes as f64 * PRODUCT + LONE_COPY),
                    false => groups * pixels * self.taps() as f64 * (outputs + 8) as f64 * row(inputs),
                };
                (spread <= 4096.0)
                    .then_some(products + (x + y * spread.sqrt() + w * tasks / 2.0) * COPY + groups * tasks * TASK)?
            }
            (Direction::Data, _) => {
                let (phase, phases) = self.typical_phase();
                let is_one_phase = self.axes.iter().all(|axis| axis.stride == 1);
                let cost = phase
                    .cost(simd, Direction::Forward, algorithm)
                    .filter(|_| is_one_phase || algorithm != Algorithm::Winograd)?;
                cost * phases as f64 + if is_strided { x * LONE_COPY } else { 0.0 }
            }
            (Direction::Forward, Algorithm::Gemm) if self.is_pointwise() => {
                let plane = self.y[2..].iter().product();
                w * self.y[0] as f64 * (row(plane) + COPY * passes(plane as f64, 512))
                    + (x + y) * COPY * 0.7
                    + groups * self.y[0] as f64 * TASK
            }
            (Direction::Weights, Algorithm::Gemm) if self.is_pointwise() => {
                let plane = pixels / self.y[0] as f64;
                groups * (pixels + 16.0 * self.y[0] as f64) * outputs as f64 * row(inputs)
                    + (x * passes(outputs as f64, 256) + y / 2.0) * COPY
                    + groups * self.y[0] as f64 * passes(plane, 2048) * TASK
            }
            (_, Algorithm::Gemm) => return None,
            (_, Algorithm::ImplicitGemm) => {
                let tasks = passes(pixels, implicit::ROWS);
                let products = groups * pixels * (inputs * self.taps()) as f64 * row(outputs);
                products
                    + (x * passes(outputs as f64, implicit::COLUMNS) + y + w * tasks) * COPY
                    + groups * tasks * TASK
            }
            (_, Algorithm::Direct) => {
                let tiles = direct::tiles(self);
                let strips = tiles.count() as f64 * vectors(window::sizes(self, &tiles.size, Layout::Strips).1);
                let product = PRODUCT * (1.15 + 1.0 / outputs.min(8) as f64);
                let read = x * passes(outputs as f64, direct::MOST_OUTPUTS) * if is_strided { LONE_COPY } else { COPY };
                let totals = if direction == Direction::Weights { w * (lanes + tiles.count() * 2) as f64 } else { 0.0 };
                w * strips * product + read + y * COPY + totals + TASK
            }
            (_, Algorithm::Winograd) => {
                let scheme = self.scheme()?;
                let terms = scheme.terms() as f64;
                let pieces = scheme.pieces as f64;
                let squares = count(&scheme.squares);
                let products = squares * terms * pieces * (inputs + 8) as f64 * row(outputs) * 1.15;
                // For each term of a vector of the data, and of the weights.
                let transforms = terms * squares * (pieces * vectors(inputs) + vectors(outputs)) * 7.0
                    + terms * pieces * inputs as f64 * vectors(outputs) * 11.0;
                // With a stride, the terms of all pieces outgrow the cache.
                let spill = if is_strided { 1.3 } else { 1.0 };
                groups * ((products + transforms) * spill + passes(squares * terms, 36 * 32) * 4.0 * TASK)
                    + (x + y) * COPY
            }
        })
    }

    /// The algorithms that can do it, with their costs, the cheapest first. There is always one.
    pub fn algorithms(&self, simd: Simd, direction: Direction) -> Vec<(Algorithm, f64)> {
        let with_cost = |algorithm| Some((algorithm, self.cost(simd, direction, algorithm)?));
        let mut all: Vec<_> = Algorithm::ALL.into_iter().filter_map(with_cost).collect();
        all.sort_by(|a, b| a.1.total_cmp(&b.1));
        all
    }
}
