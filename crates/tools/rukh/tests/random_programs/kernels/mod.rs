//! Writes random kernels whose threads share memory, and whose results still cannot depend on timing.
//!
//! At any time, a cell of memory belongs to one thread, is only read, or takes atomics that commute. That changes only
//! at a barrier or a wait. The statements aim at the forms that the optimiser and the emitter recognise, and at forms
//! that just miss them. `prelude.h` has their vocabulary, and `host.cpp` runs them.

mod areas;
mod atomics;
mod exchanges;
mod indices;
mod loops;
mod shape;
mod statements;
mod values;
mod waits;

use areas::Area;
use fastrand::Rng;
use indices::Index;
use shape::Shape;

pub const PRELUDE: &str = include_str!("prelude.h");
pub const KERNELS_PER_PROGRAM: usize = 25;

/// What most of a kernel's statements are about. A kernel with a little of everything would never qualify for the
/// passes that ask something of all of it, such as the pairing of waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Theme {
    Accesses,
    Loops,
    Atomics,
    Barriers,
    Exchanges,
    Waits,
    Arithmetic,
}

/// Draws one kernel.
struct Generator {
    rng: Rng,
    /// The size of a wave.
    lanes: u32,
    shape: Shape,
    /// One in global memory, and perhaps one in LDS.
    areas: Vec<Area>,
    /// The counters of the loops around the statement that is being drawn.
    counters: Vec<Index>,
    /// Those of the arrays in LDS.
    declarations: String,
    names: u32,
    mail_words: u32,
    total_cells: u32,
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Picks from only the first few, if a count is given.
    fn pick_among<T: Clone>(&mut self, choices: &[T], first: Option<usize>) -> T {
        self.pick(&choices[..first.unwrap_or(choices.len())])
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn fresh_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// A pointer to words of global memory that start as zeros.
    fn new_mail(&mut self, words: u32) -> String {
        self.mail_words += words;
        format!("(mail + {})", self.mail_words - words)
    }

    fn new_lds(&mut self, element: &str, count: u32) -> String {
        let name = self.fresh_name("lds");
        self.declarations += &format!("LDS({element}, {name}, {count});\n");
        name
    }

    /// Replaces each `$name` by its binding, which may have holes of its own, and each `$X` by [a draw](Self::draw).
    fn fill(&mut self, template: &str, bindings: &[(&str, &str)]) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_alphabetic() && c != '_').unwrap_or(piece.len());
            let (hole, rest) = piece.split_at(end);
            text += &match bindings.iter().find(|(name, _)| *name == hole) {
                Some((_, bound)) => self.fill(bound, bindings),
                None => self.draw(hole),
            };
            text += rest;
        }
        text
    }

    fn fill_one(&mut self, templates: &[&str], bindings: &[(&str, &str)]) -> String {
        let template = self.pick(templates);
        self.fill(template, bindings)
    }
}

const KERNEL: &str = "// $theme
KERNEL($name, $most_threads) {
$declarations$ids
u32 a = $first_word, b = t * 40503 + same, c = g, d = same;
bool flag = $first_flag;
$body
out[g] = ((a * 31 + b) * 31 + c) * 31 + d + flag$last_reads;
LEAVE;
}
";

/// A kernel's text, and its `Launch`.
fn kernel(name: &str, mut rng: Rng, lanes: u32) -> (String, String) {
    use Theme::*;
    let themes = [Accesses, Accesses, Loops, Loops, Atomics, Atomics, Barriers, Exchanges, Waits, Waits, Arithmetic];
    let theme = themes[rng.usize(..themes.len())];
    let shape = Shape::draw(&mut rng, if theme == Waits { lanes + 1 } else { 1 });
    let mut generator = Generator {
        rng,
        lanes,
        shape,
        areas: Vec::new(),
        counters: Vec::new(),
        declarations: String::new(),
        names: 0,
        mail_words: 0,
        total_cells: 0,
    };
    let (data_bytes, alias_bytes) = generator.add_global_area(theme == Theme::Loops);
    let body = generator.body(theme);
    let last_reads = generator.last_reads();
    let ids = generator.ids();
    let most_threads = generator.pick(&[1024, shape.threads()]).to_string();
    let first_word = generator.pick(&["((const u32*)input)[g]", "(g ^ same) * 2654435761u"]);
    let first_flag = generator.pick(&["false", "a & 4"]);
    let declarations = generator.declarations.clone();
    let text = generator.fill(
        KERNEL,
        &[
            ("theme", &format!("{theme:?}, in a grid of {:?} and blocks of {:?}", shape.grid, shape.block)),
            ("name", name),
            ("most_threads", &most_threads),
            ("declarations", &declarations),
            ("ids", &ids),
            ("first_word", first_word),
            ("first_flag", first_flag),
            ("body", &body),
            ("last_reads", &last_reads),
        ],
    );
    let [grid, block] = [shape.grid, shape.block].map(|[x, y, z]| format!("{{{x}, {y}, {z}}}"));
    let sizes = format!("{data_bytes}, {alias_bytes}, {}, {}", generator.mail_words, generator.total_cells);
    (text, format!("{{\"{name}\", {name}, {grid}, {block}, {sizes}}},\n"))
}

/// Source for both the device and the host.
pub fn generate(seed: u64, lanes: u32) -> String {
    let mut rng = Rng::with_seed(seed);
    let (kernels, launches): (String, String) =
        (0..KERNELS_PER_PROGRAM).map(|number| kernel(&format!("kernel{number}"), rng.fork(), lanes)).unzip();
    format!(
        "{PRELUDE}
constexpr u32 LANES = {lanes};
{kernels}#ifndef __HIP__
extern \"C\" const Launch launches[] = {{
{launches}{{}}}};
#endif
"
    )
}
