//! Writes random functions. Built for the host, the text is a program that loads its build for a device, runs each
//! function on both, and compares the bits.
//!
//! They branch and loop differently in each thread, which is what the passes on masks have to get right.

use fastrand::Rng;

const FUNCTIONS: usize = 10;
const VARIABLES: [&str; 14] = ["a", "b", "c", "h", "s", "u", "z", "q", "r", "f", "g", "d", "x", "p"];

const PRELUDE: &str = r#"using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;
using half = _Float16;
typedef unsigned short pair __attribute__((ext_vector_type(2)));
#ifdef __HIP__
#define BOTH __attribute__((host, device))
#define KERNEL(name)                                                                                    \
  extern "C" __attribute__((global)) void run_##name(u64* out, u32 same, const u32* table, u32 block) { \
    u32 t = __builtin_amdgcn_workgroup_id_x() * block + __builtin_amdgcn_workitem_id_x();               \
    out[t] = name(t, same, table);                                                                      \
  }
#else
#define BOTH
#define KERNEL(name)
#endif
#define CALLED BOTH __attribute__((noinline))
template <class T> BOTH T tame(T x) { return x > -1e9f && x < 1e9f ? x : T(1.5); }
template <class T> BOTH T least(T x, T y) { return x < y ? x : y; }
BOTH half tame_half(float x) {
  auto bits = __builtin_bit_cast(unsigned short, x > -6e4f && x < 6e4f ? half(x) : half(0.75f));
#ifdef __gfx701__
  // It has no arithmetic on halves, and clang keeps their results as floats unless it is made to round them.
  u32 word = bits;
  asm("" : "+v"(word));
  bits = word;
#endif
  return __builtin_bit_cast(half, bits);
}
CALLED u32 called(u32 x, u32* cell) { if (x % 3) *cell += x; return x % 5 ? x * 7 : *cell; }
CALLED u32 other(u32 x, u32* cell) { return *cell ^= x >> 3; }
CALLED u32 nested(u32 x, u32 depth) { return depth ? nested(x * 5 + 1, depth - 1) % 1000003 + x : x; }
"#;

const MAIN: &str = r#"
#ifndef __HIP__
extern "C" {
int printf(const char*, ...);
int hipHostMalloc(void*, u64, u32), hipDeviceSynchronize(), hipModuleLoad(void**, const char*);
int hipModuleGetFunction(void**, void*, const char*);
int hipModuleLaunchKernel(void*, u32, u32, u32, u32, u32, u32, u32, void*, void**, void**);
}

u32* table;
u64* out;
void* module;

bool agrees(const char* name, u64 (*function)(u32, u32, const u32*), u32 block) {
  u32 same = block / 7;
  void *kernel, *arguments[] = {&out, &same, &table, &block};
  if (hipModuleGetFunction(&kernel, module, name) ||
      hipModuleLaunchKernel(kernel, 2, 1, 1, block, 1, 1, 0, 0, arguments, 0) || hipDeviceSynchronize())
    return printf("%s failed\n", name), false;
  for (u32 t = 0; t < 2 * block; t++)
    if (out[t] != function(t, same, table)) return printf("%s differs at %u of %u\n", name, t, block), false;
  return true;
}

int main(int, char** arguments) {
  if (hipModuleLoad(&module, arguments[1]) || hipHostMalloc(&table, 4096, 0) || hipHostMalloc(&out, 4096, 0)) return 1;
  for (u32 i = 0; i < 1024; i++) table[i] = i * 2654435761u >> i % 23;
  bool all = true;
"#;

struct Generator {
    rng: Rng,
    loops: u32,
}

impl Generator {
    fn pick<'t>(&mut self, texts: &[&'t str]) -> &'t str {
        texts[self.rng.usize(..texts.len())]
    }

    /// Fills each `W`, `L`, `H`, `F`, `D` and `C` with a word, a long, a half, a float, a double or a condition.
    fn expand(&mut self, template: &str, depth: u32) -> String {
        let fill = |c| match c {
            // The plus keeps C++ from reading a conversion as a type.
            'W' | 'L' | 'H' | 'F' | 'D' | 'C' => format!("(+{})", self.expression(c, depth)),
            'K' => self.rng.u32(1..32).to_string(),
            other => other.to_string(),
        };
        template.chars().map(fill).collect()
    }

    fn expression(&mut self, kind: char, depth: u32) -> String {
        let is_leaf = depth == 0 || self.rng.u32(..5) == 0;
        let templates: &[&str] = match (kind, is_leaf) {
            ('W', true) => &[
                "a",
                "b",
                "c",
                "t",
                "same",
                "u32(h)",
                "Ku",
                "u32(q)",
                "u32(r >> 32)",
                "u32(s)",
                "u32(u)",
                "u32(z)",
                "u32(p.y)",
            ],
            ('H', true) => &["x", "half(K.5f)", "half(u)"],
            ('L', true) => &["q", "r", "u64(a)", "u64(int(b))", "0x9e3779b97f4a7c15ull"],
            ('F', true) => &["f", "g", "float(same)", "K.25f", "float(int(a))"],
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
                // clang divides short negative numbers as floats even when they are unsigned.
                "(W ^ same) / (W | 1)",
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
                "u32(int(W) / int(W >> 1 | 1))",
                "u32(int(W) % K)",
                "u32(s * z + h)",
                "u32(h / (u | 1))",
                "least<u32>(W, W)",
                "u32(least<int>(W, W))",
                "u32(least<short>(W, W))",
                "__builtin_bswap32(W)",
                "__builtin_rotateleft32(W, W)",
                "u32(bytes[W % 5])",
                "u32(((const short*)table)[W & 1023])",
            ],
            // clang 15 miscompiles 64-bit divisions and products of operands that it knows to be short.
            ('L', _) => &[
                "L + L",
                "L - L",
                "L * L",
                "L ^ L",
                "L << (W & 63)",
                "L >> K",
                "u64(i64(L) >> K)",
                "u64(W ^ same) * W",
                "C ? L : L",
                "(L | 1ull << 62) / K",
                "u64(i64(tame(D)))",
                "(L | 1ull << 63) % (L | 1ull << 33)",
                "u64(__builtin_popcountll(L))",
            ],
            ('H', _) => &["tame_half(H + H)", "tame_half(H * H)", "tame_half(F)", "C ? H : H", "-H"],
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
                "float(H)",
                "float(i64(L))",
                "least<float>(F, F)",
                "__builtin_fmaf(F, F, F)",
            ],
            ('D', _) => &[
                "D + D",
                "D * D",
                "D / D",
                "C ? D : D",
                "double(F)",
                "double(L)",
                "__builtin_fma(D, D, D)",
                "double(int(W))",
                "__builtin_fabs(D)",
                "__builtin_trunc(D)",
            ],
            _ => &["W < W", "W % 4 == 1", "L > L", "F <= F", "D > D", "H < H", "s < z", "C && C", "C || C", "!C"],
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
                    "g" => "tame(float(same) * K.5f + float(same >> 1) / K)",
                    "x" => "H",
                    // clang 22 packs a signed byte for gfx803 without masking it.
                    "p" => "p * pair(W ^ same) + (p.yx >> (unsigned short)(K % 16))",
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
                    "{ u32 y = W; b = called(y, &own[3]); }",
                    "{ u32 i = W % 5; bytes[i] = W; }",
                    "{ u32 y = W; bool which = C; b = (which ? called : other)(y, &own[2]); }",
                    "c = nested(W, W % 4);",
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
                let condition = self.expression('C', 2);
                let then = self.statements(depth - 1, is_in_loop);
                format!("if ({condition}) {{\n{then}}} else {{\n{}}}", self.statements(depth - 1, is_in_loop))
            }
            _ => {
                self.loops += 1;
                let i = format!("i{}", self.loops);
                let count = self.pick(&["W % 7", "same % 5", "t % 6"]);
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
    let mut generator = Generator { rng: Rng::with_seed(seed), loops: 0 };
    let mut text = PRELUDE.to_owned();
    for number in 0..FUNCTIONS {
        text += &format!(
            "BOTH u64 function{number}(u32 t, u32 same, const u32* table) {{
u32 a = table[t], b = t * 40503, c = same, own[7] = {{1, 2, 3}};
unsigned short h = t; short s = a; unsigned char u = b, bytes[5] = {{9}}; signed char z = a >> 8; pair p = {{h, 3}};
u64 q = u64(a) << 20, r = t; half x = u; float f = t, g = same; double d = same;
{}{}return (q * 31 + r) * 31 + (a * 7 + b) * 7 + c + h + s * 3 + u * 5 + z * 11 + own[t % 7] + bytes[t % 5]
  + __builtin_bit_cast(u32, p) + __builtin_bit_cast(unsigned short, x)
  + __builtin_bit_cast(u32, f) + __builtin_bit_cast(u32, g) + __builtin_bit_cast(u64, d);
}}
KERNEL(function{number})
",
            generator.statements(1, false),
            generator.statements([3, 1, 1, 2, 1, 1, 2, 1, 1, 1][number], false),
        );
    }
    let comparisons: String = (0..FUNCTIONS)
        .map(|n| format!("  all &= agrees(\"run_function{n}\", function{n}, {});\n", [128, 100][n % 2]))
        .collect();
    text + MAIN + &comparisons + "  return !all || printf(\"all agree\\n\") < 0;\n}\n#endif\n"
}
