//! Loops: walks along a row, for one length or for each thread's own, and loops that write what they may also read.

use super::Generator;
use super::indices::Index;
use super::values::{ELEMENTS, input_as};

/// What a loop that only reads does with `item`.
const FOLDS: [&str; 11] = [
    "$V += item;",
    "$V += ((const u32*)input)[item & 1023];",
    "$V ^= input[item & 255] * counting[item % 32];",
    "$V += item;",
    "$V = $V * 3 + item;",
    "$V = item;",
    "$V = greatest($V, item) + 1;",
    "flag |= item % 16 == 3; $V ^= item;",
    "if (item % 16 == 5) break; $V += item;",
    "if (item & 2) continue; $V += item;",
    "if (item & 1) $V += $R;",
];
/// The first so many leave the loop one block with one way out.
const PLAIN_FOLDS: usize = 8;

/// The head of a loop along a row, the element that it is at, and what uses its counter afterwards.
const HEADS: [(&str, &str, &str); 10] = [
    ("for (u32 at = first; at < first + count; at += $step)", "$array[at]", ""),
    ("for (int at = first; at < int(first + count); at += $step)", "$array[at]", ""),
    ("for (int at = first, end = at + count; at < end; at++)", "$array[at]", ""),
    ("for (u32 at = 0; at < count; at += $step)", "$array[first + at]", ""),
    ("for (int at = 0; at < int(count); at += $step)", "$array[int(first) + at]", ""),
    ("for (u32 at = 0; at < count; at += $step)", "($array + first)[at]", ""),
    ("for (auto* at = $array + first; at < $array + first + count; at += $step)", "(*at)", ""),
    ("for (; done < count; done += $step)", "$array[first + done]", "$V += done;"),
    ("for (; done < count; done += 1 + (a & 1))", "$array[first + done]", "$V += done;"),
    ("for (int at = count; at-- > 0;)", "$array[first + at]", ""),
];
/// The first so many go forwards by one step for all threads.
const PLAIN_HEADS: usize = 8;

/// How far beyond the elements that a walk reads its row goes.
const AHEAD: u32 = 1;
/// Stores that may change what later rounds read.
const WRITES_AHEAD: [&str; 3] = [
    "put($other[&$at - $array + 1], item + $S);",
    "if (item & 8) put($other[&$at - $array + 1], $S);",
    "put($other[first + $most - 1], item + 1);",
];
const AGAIN: &str = "#pragma nounroll\nfor (u32 round = 0; round < 2 * one; round++) {\n$walk\n$between\n}";

/// Neighbouring elements that a thread may read.
pub struct Row {
    pub array: String,
    /// If the thread may also write them: an expression that may name the same array.
    pub other: Option<String>,
    pub first: Index,
    pub length: u32,
}

impl Generator {
    pub(super) fn any_loop(&mut self) -> String {
        if self.one_in(4) { self.counted_loop(|generator| generator.statements(0, 2)) } else { self.walk() }
    }

    /// `count` is at most `most`.
    fn repeat(&mut self, count: &str, most: u32, body: impl FnOnce(&mut Self) -> String) -> String {
        let name = self.fresh_name("i");
        let head = self.fill_one(
            &[
                "for (u32 $i = 0, end = $count; $i < end; $i++)",
                "for (u32 $i = 0, end = $count; $i < end; $i++)",
                "for (int $i = 0, end = $count; $i < end; $i++)",
                "for (u32 $i = $count; $i-- > 0;)",
            ],
            &[("i", &name), ("count", count)],
        );
        self.counters.push(Index::new(format!("u32({name})"), most - 1));
        let body = body(self);
        self.counters.pop();
        format!("{}\n{head} {{\n{body}\n}}\n", self.unrolling())
    }

    /// Left to itself, clang makes long kernels of short loops.
    fn unrolling(&mut self) -> &'static str {
        if self.one_in(8) { "\n#pragma unroll 2" } else { "\n#pragma nounroll" }
    }

    /// All threads go round it equally often, and at least once.
    pub(super) fn uniform_loop(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        self.repeat("same % 3 + 1", 3, body)
    }

    pub(super) fn counted_loop(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        let most = self.rng.u32(2..=10);
        let count = self.fill_one(&["$most * one", "$S % ($most + 1)"], &[("most", &most.to_string())]);
        self.repeat(&count, most, body)
    }

    /// Each thread reads along a row, of the input or of its own cells.
    fn walk(&mut self) -> String {
        let own_row = if self.rng.bool() { None } else { self.own_row() };
        let row = own_row.unwrap_or_else(|| self.input_row());
        // The JIT's forms ask many things at once, which few loops would have if each were drawn alone.
        let is_plain = !self.one_in(3);
        let is_uneven = !self.one_in(3);
        let count = if is_uneven { "($V ^ t) % ($most + 1)" } else { "$most * one" };
        let (head, at, after) = self.pick_among(&HEADS, is_plain.then_some(PLAIN_HEADS));
        let spoiler = match self.rng.u32(..6) {
            0..3 if row.other.is_some() => self.pick(&WRITES_AHEAD),
            3 => "$V += $R;",
            _ => "",
        };
        let between = if row.other.is_some() { "put($other[first + $K % $most], $S);" } else { "first /= 2;" };
        let bindings = [
            ("walk", "u32 done = 0;$unrolling\n$head {\nu32 item = $read;\n$fold\n$spoiler\n}\n$after"),
            ("array", &row.array),
            ("other", row.other.as_deref().unwrap_or_default()),
            ("first", &row.first.text),
            // Then the JIT cannot prove that the rows are evenly spaced.
            ("hide", if is_plain { "HIDE(first);" } else { "" }),
            ("most", &(row.length - AHEAD).to_string()),
            ("count", count),
            ("unrolling", self.unrolling()),
            ("head", head),
            ("step", if is_plain { "1" } else { self.pick(&["1", "2", "5"]) }),
            ("at", at),
            ("read", if self.one_in(6) { "$V & 4 ? digest($at) : 1" } else { "digest($at)" }),
            ("fold", self.pick_among(&FOLDS, is_plain.then_some(PLAIN_FOLDS))),
            ("spoiler", spoiler),
            ("between", between),
            ("after", after),
            // What was read ahead in one round of an outer loop is stale in the next.
            ("rounds", self.pick(&["$walk", "$walk", "$walk", AGAIN])),
        ];
        self.fill("{\nu32 first = $first, count = $count;\n$hide\n$rounds\n}", &bindings)
    }

    fn input_row(&mut self) -> Row {
        let element = if self.one_in(3) { self.pick(&ELEMENTS) } else { self.pick(&[("u8", 1), ("u32", 4)]) };
        let (array, elements) = input_as(element);
        let length = self.pick(&[9, 12, 21, 42]);
        let start = self.index_below(elements / length);
        let first = if self.rng.bool() { start.times(length) } else { self.index_below(elements - length + AHEAD + 1) };
        Row { array, other: None, first, length }
    }
}
