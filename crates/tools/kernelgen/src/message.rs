//! Errors as a compiler prints them.

/// Of a long line, so much is quoted on each side of the place.
const CONTEXT: usize = 100;

/// What is wrong at a byte of some text.
#[derive(Debug)]
pub struct Located {
    pub at: usize,
    pub message: String,
}

impl Located {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    /// With the line and the column, and the line itself.
    pub fn within(&self, name: &str, text: &str) -> String {
        let (before, after) = text.split_at(self.at);
        let line = before.matches('\n').count() + 1;
        let head = before.rsplit('\n').next().unwrap_or_default();
        let column = head.chars().count() + 1;
        let head = printable(head.chars().skip(column.saturating_sub(CONTEXT)));
        let tail = printable(after.lines().next().unwrap_or_default().chars().take(CONTEXT));
        let first = printable(format!("{name}:{line}:{column}: error: {}", self.message).chars());
        format!("{first}\n{head}{tail}\n{}^", " ".repeat(head.chars().count()))
    }
}

pub fn plain(message: &str) -> String {
    format!("tf_to_kernel: error: {}", printable(message.chars()))
}

/// A name from the input, cut to a length that a message can hold.
pub fn quoted(name: &str) -> String {
    let cut: String = name.chars().take(CONTEXT).collect();
    format!("'{cut}{}'", if cut.len() < name.len() { "..." } else { "" })
}

/// The input must not steer the terminal.
fn printable(text: impl Iterator<Item = char>) -> String {
    let shown = |c: char| if c.is_whitespace() { ' ' } else { char::REPLACEMENT_CHARACTER };
    text.map(|c| if c.is_control() { shown(c) } else { c }).collect()
}
