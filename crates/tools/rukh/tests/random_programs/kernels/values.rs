//! Expressions. None has an effect, so the order in which a compiler evaluates them does not matter.

use super::Generator;

/// As in `host.cpp`.
const INPUT_BYTES: u32 = 32768;

/// The types that memory is read and written as, with their sizes.
pub const ELEMENTS: [(&str, u32); 12] = [
    ("u8", 1),
    ("i8", 1),
    ("u16", 2),
    ("i16", 2),
    ("u32", 4),
    ("u32", 4),
    ("u32", 4),
    ("u32", 4),
    ("u64", 8),
    ("Words<2>", 8),
    ("Words<3>", 12),
    ("Words<4>", 16),
];

const SIMPLE_WORDS: [&str; 10] = ["$V", "$V", "$V", "$V", "$V", "t", "g", "same", "($V >> $K)", "($V + $K)"];

const WORDS: [&str; 14] = [
    "$S",
    "$S",
    "$R",
    "$R",
    "$R",
    "($R + $S)",
    "($R ^ $R)",
    "($S * $S + $K)",
    "($S - ($S << $K))",
    "($C ? $S : $S)",
    "($C ? $R : $S)",
    "least<u32>($S, $R)",
    "u32(float($S & 0xffff) / float(($S & 255) + 1) * 64)",
    "digest(u64($S) * $S + $S)",
];

const CONDITIONS: [&str; 22] = [
    // Tests of a thread's number against a uniform bound, and tests that look like those.
    "g < bound",
    "g < bound",
    "g >= bound",
    "t <= bound / 2",
    "t == bound % threads",
    "x < same % 40",
    "int(g - $K) < int(bound - 64)",
    "g + same > same + bound",
    "t - $K < bound",
    "t < $K",
    "t % $K == 0",
    "y & 1",
    // The same in all of a wave, or all of a workgroup.
    "t / 32 & 1",
    "t / 64 != same % 3",
    "group & 1",
    "same >> $K & 1",
    // By data.
    "$V >> $K & 1",
    "$V >> $K & 1",
    "$V % 8 != 0",
    "int($V) < int($V * 5)",
    "flag",
    "flag != ($V & 1)",
];

/// The input as an array of one of the [`ELEMENTS`], and its length.
pub fn input_as((element, bytes): (&str, u32)) -> (String, u32) {
    (format!("((const {element}*)input)"), INPUT_BYTES / bytes)
}

impl Generator {
    /// `K` is a small number, `V` a variable, `S` a word without a read, `R` a read, `W` any word, and `C` a condition.
    pub(super) fn draw(&mut self, hole: &str) -> String {
        match hole {
            "K" => self.rng.u32(1..32).to_string(),
            "V" => self.pick(&["a", "b", "c", "d"]).to_owned(),
            "S" => self.fill_one(&SIMPLE_WORDS, &[]),
            "W" => self.fill_one(&WORDS, &[]),
            "C" => format!("bool({})", self.fill_one(&CONDITIONS, &[])),
            "R" if self.one_in(3) => self.read_input(),
            "R" => self.read_area(),
            _ => panic!("a template has the unknown hole ${hole}"),
        }
    }

    fn read_input(&mut self) -> String {
        let (array, length) = input_as(self.pick(&ELEMENTS));
        if self.one_in(8) {
            // The lanes that do not read have addresses outside the allocation.
            let shift = self.pick(&["3".to_owned(), "bound".to_owned(), format!("({}u)", 40u32.wrapping_sub(length))]);
            return format!("(g - {shift} < {length} ? digest({array}[int(g - {shift})]) : 1)");
        }
        let index = self.index_below(length);
        format!("digest({})", self.element(&array, &index))
    }
}
