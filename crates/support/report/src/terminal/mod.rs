//! Text for people: tables, colour, sizes, and names that are safe to print.

mod table;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;
pub use table::Table;

/// Names and source come from the program, and must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] }).collect()
}

#[derive(Clone, Copy)]
pub enum Style {
    Heading,
    Faint,
    Good,
    Note,
    Warning,
    Error,
}

/// Whether a stream gets colour.
#[derive(Clone, Copy, Default)]
pub struct Paint(bool);

impl Paint {
    pub fn of(stream: &impl IsTerminal) -> Self {
        let is_set = |name, test: fn(&str) -> bool| std::env::var(name).is_ok_and(|value| test(&value));
        Self(stream.is_terminal() && !is_set("NO_COLOR", |it| !it.is_empty()) && !is_set("TERM", |it| it == "dumb"))
    }

    /// The text is made printable too.
    pub fn apply(self, style: Style, text: &str) -> String {
        let code = match style {
            Style::Heading => "1",
            Style::Faint => "2",
            Style::Good => "1;32",
            Style::Note => "1;36",
            Style::Warning => "1;33",
            Style::Error => "1;31",
        };
        if self.0 { format!("\x1b[{code}m{}\x1b[0m", printable(text)) } else { printable(text) }
    }
}

/// One line of rukh's own on the standard error.
pub fn say(style: Style, level: &str, message: &str) {
    let line = format!("rukh: {}: {}\n", Paint::of(&io::stderr()).apply(style, level), printable(message));
    let _ = io::stderr().write_all(line.as_bytes());
}

pub fn complain(message: &str) {
    say(Style::Error, "error", message);
}

/// Writes to the standard output. A reader that has gone, such as `head`, is no failure.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn print(text: impl AsRef<[u8]>) -> io::Result<()> {
    print_with(|out| out.write_all(text.as_ref()))
}

/// Such as `1 kernel` and `2 kernels`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match noun {
        _ if count == 1 => "",
        _ if noun.ends_with(['s', 'h']) => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let number = format!("{:.1}", bytes as f64 / 1024f64.powi(power as i32));
    format!("{} {}", number.trim_end_matches(".0"), ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}

pub fn duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds >= 1.0 => format!("{seconds:.2} s"),
        seconds if seconds >= 1e-3 => format!("{:.2} ms", seconds * 1e3),
        seconds => format!("{:.1} us", seconds * 1e6),
    }
}
