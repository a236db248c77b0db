//! The shapes of a launch, and a thread's place in it.

use super::Generator;
use fastrand::Rng;

/// `host.cpp` and `prelude.h` have room for so many.
const MOST_THREADS: u32 = 1024;
const MOST_GROUPS: u32 = 8;

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

impl Shape {
    pub fn draw(rng: &mut Rng, fewest_threads: u32) -> Self {
        loop {
            let block = match rng.u32(..16) {
                0..5 => [64 * rng.u32(1..=4), 1, 1],
                5 => [32 * rng.u32(1..=32), 1, 1],
                6..8 => [rng.u32(1..=260), 1, 1],
                8..11 => [1 << rng.u32(1..=6), 1 << rng.u32(1..=4), 1],
                11..13 => [rng.u32(1..=40), rng.u32(2..=9), 1],
                13 => [1 << rng.u32(..=4), 1 << rng.u32(..=2), 1 << rng.u32(1..=2)],
                _ => [rng.u32(1..=9), rng.u32(1..=6), rng.u32(2..=5)],
            };
            let grid = if rng.bool() { [rng.u32(1..=6), 1, 1] } else { [(); 3].map(|()| rng.u32(1..=3)) };
            let shape = Self { grid, block };
            let fits = (fewest_threads..=MOST_THREADS).contains(&shape.threads()) && shape.groups() <= MOST_GROUPS;
            if fits && shape.all() <= 2 * MOST_THREADS {
                return shape;
            }
        }
    }

    pub fn threads(self) -> u32 {
        self.block.iter().product()
    }

    pub fn groups(self) -> u32 {
        self.grid.iter().product()
    }

    pub fn all(self) -> u32 {
        self.threads() * self.groups()
    }
}

impl Generator {
    /// Defines `t`, the thread's number in its workgroup, and `g`, that in the grid.
    pub(super) fn ids(&mut self) -> String {
        let [width, height, depth] = self.shape.block;
        let [across, down, _] = self.shape.grid;
        let sizes = match self.rng.u32(..5) {
            0 | 1 => format!("width = {width}, height = {height}, depth = {depth}"),
            2 | 3 => "width = SIZE(x), height = SIZE(y), depth = SIZE(z)".to_owned(),
            _ => format!("width = {width} * one, height = {height} * one, depth = {depth}"),
        };
        let is_line = height * depth == 1 && !self.one_in(4);
        let number = if is_line { "x" } else { "(z * height + y) * width + x" };
        format!(
            "const u32 x = THREAD(x), y = THREAD(y), z = THREAD(z), {sizes}, threads = width * height * depth;
const u32 t = {number}, group = (GROUP(z) * {down} + GROUP(y)) * {across} + GROUP(x), g = group * threads + t;"
        )
    }
}
