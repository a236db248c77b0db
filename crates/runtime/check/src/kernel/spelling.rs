//! Whether the source of a plain load or store spells an atomic. It takes `-g`.

use crate::Subject;
use rukh_report::{Frame, source_lines};

const BUILTINS: [&str; 5] = ["__atomic_", "__hip_atomic_", "__scoped_atomic_", "__opencl_atomic_", "__sync_"];
const EXCHANGES: [&str; 2] = ["atomicExch", "atomic_exchange"];

/// The source from a frame's column on.
fn text_at(frame: &Frame) -> Option<String> {
    let line = source_lines(frame.file.as_ref()?).nth(frame.line?.checked_sub(1)? as usize)?;
    Some(line.get(frame.column? as usize - 1..)?.to_owned())
}

/// It comes from a header's function with such a name, or from a call of a builtin.
pub(super) fn is_atomic_in_source(subject: &Subject, pc: u64) -> bool {
    let frames = subject.lines(pc);
    let mut of_headers = frames.iter().take_while(|frame| frame.system);
    let is_named = |name: &String| name.split(['(', '<']).next().is_some_and(|name| name.contains("atomic"));
    of_headers.any(|frame| frame.function.as_ref().is_some_and(is_named))
        || frames.first().and_then(text_at).is_some_and(|text| BUILTINS.iter().any(|name| text.starts_with(name)))
}

/// The store that LLVM makes of an unused exchange has lost its line, where a plain one points at its operator.
pub(super) fn is_lost_exchange(subject: &Subject, pc: u64) -> bool {
    let has_exchange = |file: &String| source_lines(file).any(|line| EXCHANGES.iter().any(|name| line.contains(name)));
    !subject.lines(pc).first().and_then(text_at).is_some_and(|text| is_assignment(&text))
        && subject
            .frames(pc)
            .iter()
            .filter(|frame| !frame.system)
            .filter_map(|frame| frame.file.as_ref())
            .any(has_exchange)
}

fn is_assignment(text: &str) -> bool {
    let after_operator = text.trim_start_matches(['+', '-', '*', '/', '%', '&', '|', '^']);
    ["++", "--", "<<=", ">>="].iter().any(|operator| text.starts_with(operator))
        || after_operator.starts_with('=') && !after_operator.starts_with("==")
}
