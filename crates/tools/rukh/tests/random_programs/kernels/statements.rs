//! A kernel's body, and the statements for which a thread needs no other.

use super::{Generator, Theme};

const ACCESSES: [&str; 14] = [
    "$V += $W;",
    "$V ^= $W * 3;",
    "$V = $V * 5 + $R;",
    "flag = flag != $C;",
    "put($place, $W);",
    "put($place, $W);",
    "put($place, $S);",
    "if ($C) put($place, $S);",
    "put($place, digest($place) + $S);",
    // A load whose first use comes after a store that may change what it read.
    "{ u32 before = digest($place); put($other, $S); $V += before; }",
    "{ u32 before = digest($place); put($place, $S); $V += before * 3 + digest($other); }",
    "{ u32 before = digest($place); if ($C) put($other, $S); put($place, before + 1); }",
    "{ u32 before = $R; put($place, $S); if ($C) $V += before; }",
    // One pointer that goes to LDS, to global memory or to a variable, lane by lane.
    "{ u32 local = $S; u32* either = $C ? (u32*)$word : $C ? &local : &out[g]; *either += $S; $V += local + *either; }",
];

const STEPS: [&str; 9] = [
    "$left + $right",
    "$left ^ $right >> $K",
    "$left * $right + $K",
    "$left - ($right << $K)",
    "least($left, $right) + $left",
    "$left < $right ? $left * 3 : $right + $S",
    "$C ? $left : $left + $right",
    "digest(u64($left) * $right)",
    "$left + bits(float($left >> 8) * 0.75f + float($right >> 9))",
];

impl Generator {
    pub(super) fn body(&mut self, theme: Theme) -> String {
        let has_barriers = theme == Theme::Barriers || self.one_in(8);
        let mut body = String::new();
        if self.one_in(4) || theme == Theme::Barriers && !self.one_in(4) {
            body += &self.add_lds_area(has_barriers);
        }
        let is_alone = !has_barriers && !matches!(theme, Theme::Exchanges | Theme::Waits | Theme::Atomics);
        if is_alone && self.one_in(3) {
            body += "if (g >= bound) LEAVE;\n";
        }
        // Nearly all of the test's time is LLVM's, and that grows with the number of accesses.
        let is_long = matches!(theme, Theme::Accesses | Theme::Barriers | Theme::Arithmetic);
        let repeats = if self.one_in(if is_long { 8 } else { 3 }) { 2 } else { 1 };
        for _ in 0..repeats {
            if self.one_in(3) {
                body += &self.statements(0, 1);
            }
            if has_barriers && theme != Theme::Barriers {
                body += &self.barrier();
            }
            body += &self.main_statement(theme);
            body += "\n";
        }
        if self.one_in(6) {
            body += &self.fill("if ($C) { out[g] = $S; LEAVE; }\n", &[]);
        }
        if self.rng.bool() { body + &self.access() } else { body }
    }

    /// All threads of the workgroup come here together.
    fn main_statement(&mut self, theme: Theme) -> String {
        match theme {
            Theme::Accesses => self.statements(1, 3),
            Theme::Loops => self.sometimes_in_branch(Self::any_loop),
            Theme::Atomics if self.one_in(5) => self.histogram(),
            Theme::Atomics if self.one_in(5) => self.counted_loop(Self::atomic),
            Theme::Atomics => self.sometimes_in_branch(Self::atomic),
            Theme::Barriers if self.one_in(3) => self.uniform_loop(Self::two_phases),
            Theme::Barriers => self.two_phases(),
            Theme::Exchanges => self.exchange(),
            Theme::Waits => self.wait(),
            Theme::Arithmetic => self.sometimes_in_branch(Self::long_arithmetic),
        }
    }

    /// It starts with a barrier, so a loop may repeat it.
    fn two_phases(&mut self) -> String {
        [self.barrier(), self.statements(0, 2), self.barrier(), self.statements(0, 2)].join("\n")
    }

    pub(super) fn sometimes_in_branch(&mut self, draw: impl FnOnce(&mut Self) -> String) -> String {
        let inner = draw(self);
        if self.one_in(3) { format!("if ({}) {{\n{inner}\n}}", self.draw("C")) } else { inner }
    }

    pub(super) fn statements(&mut self, depth: u32, most: u32) -> String {
        (0..self.rng.u32(1..=most)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        match self.rng.u32(..16) {
            0..3 if depth > 0 => format!("if ({}) {{\n{}}}", self.draw("C"), self.statements(depth - 1, 2)),
            3 | 4 if depth > 0 => {
                let condition = self.draw("C");
                let then = self.statements(depth - 1, 1);
                format!("if ({condition}) {{\n{then}}} else {{\n{}}}", self.statements(depth - 1, 1))
            }
            5 if depth > 0 => self.any_loop(),
            6 if self.one_in(3) => self.atomic(),
            _ => self.access(),
        }
    }

    pub(super) fn access(&mut self) -> String {
        let place = self.own_place();
        let other = self.own_place();
        let word = self.own_pointer(4).unwrap_or("&out[g]".to_owned());
        self.fill_one(&ACCESSES, &[("place", &place), ("other", &other), ("word", &word)])
    }

    /// More values than the CPU has registers for, so that the JIT cuts the wave into slices.
    fn long_arithmetic(&mut self) -> String {
        let count = self.rng.u32(6..=14);
        let mut text = String::from("{\n");
        for at in 0..count {
            let start = if at < 2 { "$R" } else { "a * ($K * 2 + 1) + $V" };
            text += &format!("u32 r{at} = {};\n", self.fill(start, &[]));
        }
        for step in 0..count * self.rng.u32(2..=3) {
            let left = format!("r{}", step % count);
            let right = format!("r{}", (step + self.rng.u32(1..count)) % count);
            text += &format!("{left} = {};\n", self.fill_one(&STEPS, &[("left", &left), ("right", &right)]));
            if self.one_in(20) {
                let place = self.own_place();
                text += &format!("put({place}, {left});\n{right} += {};\n", self.read_area());
            }
        }
        let all: Vec<_> = (0..count).map(|at| format!("r{at}")).collect();
        text + &format!("{} += {};\n}}", self.draw("V"), all.join(" ^ "))
    }
}
