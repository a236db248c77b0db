//! Atomics, and loops of compare-and-swap: those that equal one atomic, and those that only look so.
//!
//! On a cell of its own a thread may do anything, and a wrong first guess makes its loop go round. On a shared cell all
//! threads apply one operation that commutes. What each gets back then depends on timing, but the sum of
//! `digest(new) - digest(old)` over all of them does not, so the returned values are checked too.

use super::Generator;

#[derive(Clone, Copy)]
struct Operation {
    /// The new value, from `expected` and `operand`.
    update: &'static str,
    /// The builtin that does it, after `__hip_atomic_`.
    builtin: Option<&'static str>,
    operand: &'static str,
}

const fn operation(update: &'static str, builtin: Option<&'static str>, operand: &'static str) -> Operation {
    Operation { update, builtin, operand }
}

const INTEGER: &str = "T(u64($S) << 32 | $S)";
const ON_INTEGERS: [Operation; 11] = [
    operation("expected + operand", Some("fetch_add"), INTEGER),
    operation("operand + expected", Some("fetch_add"), INTEGER),
    operation("expected - operand", None, INTEGER),
    operation("expected * operand", None, "T($S | 1)"),
    operation("expected & operand", Some("fetch_and"), "~(T($C) << $S % 32)"),
    operation("expected | operand", Some("fetch_or"), "(T($C) << $S % 32)"),
    operation("expected ^ operand", Some("fetch_xor"), INTEGER),
    operation("least(expected, operand)", Some("fetch_min"), INTEGER),
    operation("greatest(expected, operand)", Some("fetch_max"), INTEGER),
    // These commute since all threads have one operand.
    operation("expected * 3 + operand", None, "T(same)"),
    operation("operand - expected", None, "T(same)"),
];
/// Their results are exact, so their order does not show.
const ON_FLOATS: [Operation; 6] = [
    operation("expected + operand", Some("fetch_add"), "T($S & 15)"),
    operation("expected + operand", Some("fetch_add"), "T($S & 15)"),
    operation("expected - operand", None, "T($S & 15)"),
    operation("expected * operand", None, "T(1 + ($S & 1))"),
    operation("T(__builtin_fmin(expected, operand))", None, "T($S & 15)"),
    operation("T(__builtin_fmax(expected, operand))", None, "T($S & 63)"),
];
const ON_OWN_CELLS: [Operation; 3] = [
    operation("operand", Some("exchange"), "T($S & 1023)"),
    operation("operand - expected", None, "T($S & 1023)"),
    operation("expected + expected", None, "T(0)"),
];

/// How a loop differs from the plain one: a statement before the swap, one after it, and its condition.
type Variation = [&'static str; 3];

const FAILED: &str = "bits(old) != bits(expected)";
const PLAIN: Variation = ["", "", FAILED];
/// What these leave in `mark` and `trace` does not depend on how many rounds there were.
const ON_ANY_CELL: [Variation; 8] = [
    PLAIN,
    PLAIN,
    PLAIN,
    ["", "", "old != expected"],
    ["mark |= bits(expected) == bits(guess);", "", FAILED],
    ["", "mark |= bits(old) == bits(expected);", FAILED],
    ["", "trace = bits(old) == bits(expected) ? 7 : 9;", FAILED],
    ["", "if (bits(old) == bits(expected)) break; old = *(volatile T*)cell;", "true"],
];
const ON_OWN_CELL: [Variation; 20] = [
    ["trace++;", "", FAILED],
    ["trace += digest(expected);", "", FAILED],
    ["trace |= digest(expected);", "", FAILED],
    ["trace = digest(earlier); earlier = expected;", "", FAILED],
    ["", "trace = digest(earlier); earlier = next;", FAILED],
    ["", "trace = digest(earlier); earlier = old;", FAILED],
    ["mark |= digest(expected) % 3 == 0;", "", FAILED],
    ["mark = !mark;", "", FAILED],
    ["", "mark |= bits(old) != bits(expected);", FAILED],
    ["", "mark |= next > old;", FAILED],
    ["", "if (bits(old) != bits(expected)) trace = $S;", FAILED],
    ["", "operand += 1;", FAILED],
    ["", "$log[g] += digest(expected) | 1;", FAILED],
    ["", "__hip_atomic_fetch_add($log + g / 8, 1u, __ATOMIC_RELAXED, agent);", FAILED],
    ["if (digest(expected) % 3 == 1) break;", "", FAILED],
    ["", "", "bits(old) != bits(expected) && digest(old) % 3"],
    ["", "", "bits(old) != bits(expected) && ++trace < 1 + t % 2"],
    ["", "", "(bits(old) ^ bits(expected)) & 1"],
    ["", "", "bits(old) == bits(expected) && ++trace < 3"],
    ["", "", "old > expected"],
];

const RETRY: &str = "T guess = $guess, expected, next, earlier = 0;
u32 trace = 0;
bool mark = false;
old = next = guess;
do {
expected = old;
$before
next = $update;
old = compare_and_swap(cell, expected, next);
$after
} while ($again);
$V += trace;
flag ^= mark;
$finally";

const TYPES: [&str; 8] = ["u32", "u32", "int", "u64", "i64", "float", "float", "double"];

fn is_float(element: &str) -> bool {
    matches!(element, "float" | "double")
}

impl Generator {
    pub(super) fn atomic(&mut self) -> String {
        let element = self.pick(&TYPES);
        if self.one_in(3) {
            let cells = self.pick(&[1, 1, 3, 16, 200]);
            let array = self.new_totals(element, cells);
            return self.on_shared_cells(element, &array, cells, "agent");
        }
        self.on_own_cell(element)
    }

    /// Atomics on shared cells of LDS, between two barriers.
    pub(super) fn histogram(&mut self) -> String {
        let element = self.pick(&TYPES);
        let cells = self.pick(&[1, 5, 32, 64]).min(self.shape.threads());
        let array = self.new_lds(element, cells);
        let updates =
            self.sometimes_in_branch(|generator| generator.on_shared_cells(element, &array, cells, "workgroup"));
        self.fill(
            "if (t < $cells) $array[t] = t * 5 + 1;\nBARRIER;\n$updates\nBARRIER;\n$V += digest($array[t % $cells]);",
            &[("cells", &cells.to_string()), ("array", &array), ("updates", &updates)],
        )
    }

    fn new_totals(&mut self, element: &str, cells: u32) -> String {
        let buffer = if is_float(element) { format!("{element}s") } else { "totals".to_owned() };
        self.total_cells += cells;
        format!("(({element}*)({buffer} + {}))", self.total_cells - cells)
    }

    fn commuting_operation(&mut self, element: &str) -> Operation {
        self.pick(if is_float(element) { &ON_FLOATS[..] } else { &ON_INTEGERS[..] })
    }

    fn on_shared_cells(&mut self, element: &str, array: &str, cells: u32, scope: &str) -> String {
        let operation = self.commuting_operation(element);
        let pointer = format!("&{array}[{}]", self.index_below(cells).text);
        let variation = self.pick(&ON_ANY_CELL);
        let update = self.update(operation, variation, scope, "");
        let checksum = self.new_mail(1);
        let check = if self.rng.bool() {
            "T expected = old;
__hip_atomic_fetch_add($checksum, digest(T($update)) - digest(old), __ATOMIC_RELAXED, agent);"
        } else {
            ""
        };
        let check = self.fill(check, &[("checksum", &checksum), ("update", operation.update)]);
        self.with_operands(element, &pointer, operation, &format!("{update}\n{check}"))
    }

    fn on_own_cell(&mut self, element: &str) -> String {
        let operation = if self.one_in(6) { self.pick(&ON_OWN_CELLS) } else { self.commuting_operation(element) };
        let bytes = if element.ends_with("64") { 8 } else { 4 };
        // An area may hold any bits, and the payloads of NaNs differ between processors.
        let in_area = if is_float(element) { None } else { self.own_pointer(bytes) };
        let pointer = in_area.unwrap_or_else(|| format!("&{}[g]", self.new_totals(element, self.shape.all())));
        let variation = if self.one_in(3) { self.pick(&ON_ANY_CELL) } else { self.pick(&ON_OWN_CELL) };
        let finally = self.pick(&["", "", "$V += digest(next);", "$V += digest(expected);"]);
        let update = self.update(operation, variation, "agent", finally);
        let templates = [
            "$update",
            "$update\n$V += digest(old);",
            "$update\n$V += digest(old) * 3 + digest(*cell);",
            "T loaded = *cell;\n$update\n$V += digest(loaded);",
        ];
        let body = self.fill_one(&templates, &[("update", &update)]);
        self.with_operands(element, &pointer, operation, &body)
    }

    fn with_operands(&mut self, element: &str, pointer: &str, operation: Operation, body: &str) -> String {
        let operand = self.fill(operation.operand, &[]);
        format!("{{\nusing T = {element};\nT *cell = (T*){pointer}, operand = {operand}, old;\n{body}\n}}")
    }

    /// Applies the operation to `*cell`, and leaves what was there in `old`. `finally` may use the loop's variables.
    fn update(&mut self, operation: Operation, variation: Variation, scope: &str, finally: &str) -> String {
        if let Some(builtin) = operation.builtin.filter(|_| self.one_in(3)) {
            let order = self.pick(&["RELAXED", "RELAXED", "SEQ_CST"]);
            return format!("old = __hip_atomic_{builtin}(cell, operand, __ATOMIC_{order}, {scope});");
        }
        let [before, after, again] = variation;
        let guess = self.pick(&["*cell", "T(0)", "T($S & 7)", "T($S & 7)", "$C ? *cell : T(2)"]);
        let log = self.new_mail(if after.contains("$log") { self.shape.all() } else { 0 });
        let bindings = [
            ("guess", guess),
            ("before", before),
            ("update", operation.update),
            ("after", after),
            ("again", again),
            ("finally", finally),
            ("log", &log),
        ];
        format!("{{\n{}\n}}", self.fill(RETRY, &bindings))
    }
}
