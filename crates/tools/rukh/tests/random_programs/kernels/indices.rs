//! Indices with a known bound: rows that can be proved, rows that can only be found, and lanes that lie near or far.

use super::Generator;

/// An expression of type `u32`, and the most that it can be.
#[derive(Clone)]
pub struct Index {
    pub text: String,
    pub most: u32,
}

impl Index {
    pub fn new(text: impl AsRef<str>, most: u32) -> Self {
        Self { text: format!("({})", text.as_ref()), most }
    }

    pub fn constant(value: u32) -> Self {
        Self { text: format!("{value}u"), most: value }
    }

    pub fn plus(&self, other: &Self) -> Self {
        if other.text == "0u" {
            return self.clone();
        }
        Self::new(format!("{} + {}", self.text, other.text), self.most + other.most)
    }

    pub fn times(&self, factor: u32) -> Self {
        if factor == 1 || self.text == "0u" {
            return self.clone();
        }
        Self::new(format!("{} * {factor}", self.text), self.most * factor)
    }

    fn modulo(&self, count: u32) -> Self {
        Self::new(format!("{} % {count}", self.text), self.most.min(count - 1))
    }

    fn reversed(&self) -> Self {
        Self::new(format!("{} - {}", self.most, self.text), self.most)
    }

    fn with_bits_flipped(&self, bits: u32) -> Self {
        Self::new(format!("{} ^ {bits}", self.text), ((self.most | bits) + 1).next_power_of_two() - 1)
    }
}

impl Generator {
    /// A factor that the compilers know, or one that they do not.
    pub(super) fn scaled(&mut self, index: &Index, factor: u32) -> Index {
        let known = index.times(factor);
        if self.one_in(3) { Index::new(format!("{} * ({factor} * one)", index.text), known.most) } else { known }
    }

    /// An index that differs for each thread of a workgroup, and stays the same through the kernel.
    pub(super) fn position(&mut self) -> Index {
        let [width, height, depth] = self.shape.block;
        let threads = self.shape.threads();
        let thread = Index::new("t", threads - 1);
        let column = Index::new("x", width - 1);
        let row = Index::new("z * height + y", height * depth - 1);
        let small = self.rng.u32(1..32);
        match self.rng.u32(..14) {
            0..3 => thread,
            3 => thread.reversed(),
            4 => thread.with_bits_flipped(self.pick(&[1, 2, 4, 16, 32, small])),
            5 => thread.plus(&Index::constant(small)).modulo(threads),
            6 => self.scaled(&thread, 2),
            7 => thread.plus(&Index::new("t / 16", thread.most / 16)),
            8 | 9 => self.scaled(&row, width + small % 4).plus(&column),
            10 => self.scaled(&column, height * depth).plus(&row),
            11 => Index::new(self.pick(&["t * one", "counting[t]"]), thread.most),
            // A row but for one lane.
            12 => Index::new(format!("t == {} ? {threads} : t", self.rng.u32(..threads)), threads),
            _ => thread.times(small | 1).modulo(threads.next_power_of_two()),
        }
    }

    /// An index that several threads may share.
    fn any_start(&mut self) -> Index {
        let [width, height, _] = self.shape.block;
        let [across, down, _] = self.shape.grid;
        let global = Index::new("g", self.shape.all() - 1);
        let thread = if self.rng.bool() { global.clone() } else { self.position() };
        let small = self.rng.u32(1..32);
        let variable = self.draw("V");
        match self.rng.u32(..17) {
            0..4 => thread,
            4 => self.scaled(&thread, small % 9 + 1),
            5 => Index::new(format!("{} / {}", thread.text, self.pick(&[2, 3, 4, 16, 32])), thread.most / 2),
            6 => thread.modulo(self.pick(&[4, 8, 16, 32, small])),
            7 => Index::new(format!("least({}, bound)", thread.text), thread.most),
            8 => Index::new(format!("u32(greatest(int({}) - {small}, 0))", thread.text), thread.most),
            9 => thread.plus(&Index::new(format!("{variable} & {small}"), small)),
            10 => Index::new(format!("{variable} >> 22"), 1023),
            11 => Index::new("same & 63", 63),
            // It wraps within a wave.
            12 => Index::new(format!("u32(u8({} + same))", thread.text), 255),
            13 => self.pick(&[Index::new("x", width - 1), Index::new("y", height - 1)]),
            14 => global.reversed(),
            _ => {
                let row = Index::new("GROUP(y) * height + y", down * height - 1);
                let column = Index::new("GROUP(x) * width + x", across * width - 1);
                self.scaled(&row, across * width + small % 3).plus(&column)
            }
        }
    }

    /// An index into an array of this length. In a loop, it mostly moves with a counter.
    pub(super) fn index_below(&mut self, length: u32) -> Index {
        let mut index = self.any_start();
        if let Some(counter) = self.counter() {
            let step = self.pick(&[1, 1, 1, 2, 3, self.shape.threads()]);
            let row = self.pick(&[1, counter.most + 1, counter.most + 4]);
            let moved = index.times(row).plus(&counter.times(step));
            index = if moved.most < length { moved } else { index.plus(&counter) };
        }
        if index.most >= length {
            return match self.rng.u32(..3) {
                0 => index.modulo(length),
                1 => index.modulo(1 << length.ilog2()),
                _ => Index::new(format!("least({}, {}u)", index.text, length - 1), length - 1),
            };
        }
        // At the array's end, whatever reads ahead or reads whole rows would leave the allocation.
        let room = length - 1 - index.most;
        let inside = self.rng.u32(..=room.min(40));
        index.plus(&Index::constant(self.pick(&[0, inside, room])))
    }

    /// Mostly that of the innermost loop.
    pub(super) fn counter(&mut self) -> Option<Index> {
        let outwards = self.pick(&[0, 0, 0, 0, 1, 2]);
        self.counters.iter().rev().nth(outwards).cloned()
    }

    /// `array[index]`, by one of the ways in which an address can be made of a base and an index.
    pub(super) fn element(&mut self, array: &str, index: &Index) -> String {
        let templates = [
            "$array[$index]",
            "$array[$index]",
            "$array[$index]",
            "$array[int($index)]",
            "$array[int($index)]",
            "($array + 100)[int($index - 100 * one)]",
            "($array + $index / 2)[$index - $index / 2]",
            // The index crosses the sign bit within a wave.
            "($array - u64(0x7ffffff0 * one))[$index + 0x7ffffff0 * one]",
        ];
        self.fill_one(&templates, &[("array", array), ("index", &index.text)])
    }
}
