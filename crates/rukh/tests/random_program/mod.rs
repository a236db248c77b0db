//! Writes a program of random functions that runs each on the device and on the host, and compares the bits.
//!
//! They branch and loop differently in each thread, which is what the passes on masks have to get right.

use fastrand::Rng;

const FUNCTIONS: usize = 12;
const VARIABLES: [&str; 8] = ["a", "b", "c", "h", "q", "r", "f", "d"];

const PRELUDE: &str = r#"// cc: -ffp-contract=off -fwrapv -fno-gpu-flush-denormals-to-zero
// prints: all agree
#include <hip/hip_runtime.h>
#include <cstdio>
using u32 = unsigned;
using u64 = unsigned long long;
#define BOTH __host__ __device__
template <class T> BOTH T tame(T x) { return x > -1e9f && x < 1e9f ? x : T(1.5); }
BOTH __attribute__((noinline)) u32 called(u32 x, u32* cell) { if (x % 3) *cell += x; return x % 5 ? x * 7 : *cell; }
"#;

const MAIN: &str = r#"
template <u64 (*function)(u32, u32, const u32*)> __global__ void run(u64* out, u32 same, const u32* table) {
  u32 t = blockIdx.x * blockDim.x + threadIdx.x;
  out[t] = function(t, same, table);
}

u32* table;
u64* out;
#define COMPARE(function)                                                                       \
  for (u32 block : {128, 100}) {                                                                \
    run<function><<<3, block>>>(out, block / 7, table);                                         \
    if (hipDeviceSynchronize()) return 1;                                                       \
    for (u32 t = 0; t < 3 * block; t++)                                                         \
      if (out[t] != function(t, block / 7, table)) return printf(#function " differs at %u\n", t), 1; \
  }

int main() {
  if (hipHostMalloc(&table, 4096) || hipHostMalloc(&out, 4096)) return 1;
  for (u32 i = 0; i < 1024; i++) table[i] = i * 2654435761u >> i % 23;
"#;

struct Generator {
    rng: Rng,
    loops: u32,
}

impl Generator {
    fn pick<'t>(&mut self, texts: &[&'t str]) -> &'t str {
        texts[self.rng.usize(..texts.len())]
    }

    /// Fills each `W`, `L`, `F`, `D` and `C` of a template with a word, a long, a float, a double or a condition.
    fn expand(&mut self, template: &str, depth: u32) -> String {
        let fill = |c| match c {
            // The plus keeps C++ from reading a conversion as a type.
            'W' | 'L' | 'F' | 'D' | 'C' => format!("(+{})", self.expression(c, depth)),
            'K' => self.rng.u32(1..32).to_string(),
            other => other.to_string(),
        };
        template.chars().map(fill).collect()
    }

    fn expression(&mut self, kind: char, depth: u32) -> String {
        let is_leaf = depth == 0 || self.rng.u32(..5) == 0;
        let templates: &[&str] = match (kind, is_leaf) {
            ('W', true) => &["a", "b", "c", "t", "same", "u32(h)", "Ku", "u32(q)", "u32(r >> 32)"],
            ('L', true) => &["q", "r", "u64(a)", "u64(int(b))", "0x9e3779b97f4a7c15ull"],
            ('F', true) => &["f", "K.25f", "float(int(a))"],
            ('D', true) => &["d", "K.125", "double(b)"],
            ('C', true) => &["t % K < 9", "a & 1u << K", "same > K", "int(b) < int(c)", "t < K * 9"],
            ('W', _) => &[
                "W + W",
                "W - W",
                "W * W",
                "W & W",
                "W | W",
                "W ^ W",
                "W << (W & 31)",
                "W >> K",
                "u32(int(W) >> K)",
                "W / (W | 1)",
                "W % K",
                "C ? W : W",
                "u32(short(W))",
                "W & 255",
                "u32(L)",
                "u32(int(tame(F)))",
                "u32(__builtin_popcount(W))",
                "table[W & 1023]",
                "table[t + K]",
                "own[W % 7]",
                "u32(__builtin_clz(W | 1))",
            ],
            // clang 15 miscompiles 64-bit divisions and products of operands that it knows to be short.
            ('L', _) => &[
                "L + L",
                "L - L",
                "L * L",
                "L ^ L",
                "L << (W & 63)",
                "L >> K",
                "u64((long long)L >> K)",
                "u64(W ^ same) * W",
                "C ? L : L",
                "(L | 1ull << 62) / K",
                "u64((long long)tame(D))",
            ],
            ('F', _) => &[
                "F + F",
                "F * F",
                "F - F",
                "F / F",
                "C ? F : F",
                "float(D)",
                "float(W)",
                "__builtin_floorf(F)",
                "-F",
                "__builtin_fmaf(F, F, F)",
            ],
            ('D', _) => &[
                "D + D",
                "D * D",
                "D / D",
                "C ? D : D",
                "double(F)",
                "double(int(W))",
                "__builtin_fabs(D)",
                "__builtin_trunc(D)",
            ],
            _ => &["W < W", "W % 4 == 1", "L > L", "F <= F", "D > D", "C && C", "C || C", "!C"],
        };
        let template = self.pick(templates);
        self.expand(template, depth.saturating_sub(1))
    }

    fn statements(&mut self, depth: u32, is_in_loop: bool) -> String {
        (0..self.rng.u32(1..5)).map(|_| self.statement(depth, is_in_loop) + "\n").collect()
    }

    fn statement(&mut self, depth: u32, is_in_loop: bool) -> String {
        match self.rng.u32(..if depth == 0 { 8 } else { 14 }) {
            0..6 => {
                let variable = self.pick(&VARIABLES);
                let value = match variable {
                    "q" | "r" => "L",
                    "f" => "tame(F)",
                    "d" => "tame(D)",
                    _ => "W",
                };
                format!("{variable} = {};", self.expand(value, 2))
            }
            6 => {
                let template = self.pick(&[
                    "{ u32 i = W % 7; own[i] = W; }",
                    "a += K;",
                    "q += same;",
                    "{ u32 x = W; b = called(x, &own[3]); }",
                ]);
                self.expand(template, 1)
            }
            7 => {
                let exit = self.pick(if is_in_loop {
                    &["break", "continue", "break", "return q ^ a"]
                } else {
                    &["c++", "c ^= a", "return r + b"]
                });
                format!("if ({} && t % 3) {exit};", self.expression('C', 1))
            }
            8..10 => format!("if ({}) {{\n{}}}", self.expression('C', 2), self.statements(depth - 1, is_in_loop)),
            10 | 11 => {
                let (condition, then) = (self.expression('C', 2), self.statements(depth - 1, is_in_loop));
                format!("if ({condition}) {{\n{then}}} else {{\n{}}}", self.statements(depth - 1, is_in_loop))
            }
            _ => {
                self.loops += 1;
                let (i, count) = (format!("i{}", self.loops), self.pick(&["W % 7", "same % 5", "t % 6"]));
                format!(
                    "for (u32 {i} = {}; {i} > 0; {i}--) {{\nc += {i};\n{}}}",
                    self.expand(count, 1),
                    self.statements(depth - 1, true)
                )
            }
        }
    }
}

pub fn generate(seed: u64) -> String {
    let (mut generator, mut text) = (Generator { rng: Rng::with_seed(seed), loops: 0 }, PRELUDE.to_owned());
    for number in 0..FUNCTIONS {
        text += &format!(
            "BOTH u64 function{number}(u32 t, u32 same, const u32* table) {{
u32 a = table[t], b = t * 40503, c = same, own[7] = {{1, 2, 3}};
unsigned short h = t; u64 q = u64(a) << 20, r = t; float f = t; double d = same;
{}{}return (q * 31 + r) * 31 + (a * 7 + b) * 7 + c + h + own[t % 7] + __builtin_bit_cast(u32, f) + __builtin_bit_cast(u64, d);
}}
",
            generator.statements(3, false),
            generator.statements(3, false),
        );
    }
    let comparisons: String = (0..FUNCTIONS).map(|number| format!("  COMPARE(function{number})\n")).collect();
    text + MAIN + &comparisons + "  puts(\"all agree\");\n}\n"
}
