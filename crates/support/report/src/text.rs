//! Findings as a person reads them.

use crate::terminal::{Paint, Style, Table, counted, printable};
use crate::{Finding, Frame, Site};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

/// A source line is quoted only from an ordinary file, and only so much of either is read.
const LARGEST_SOURCE: u64 = 64 << 20;
const LONGEST_QUOTE: usize = 240;
const DEEPEST_STACK: usize = 12;
/// Programs allocate through wrappers of their own.
const CALLERS: usize = 3;
const LONGEST_SUMMARY: usize = 40;

struct Writer {
    text: String,
    /// As wide as the numbers of the lines.
    margin: String,
    paint: Paint,
}

impl Writer {
    fn quote(&mut self, number: &str, text: &str) {
        let gutter = format!("{number:>0$} |", self.margin.len());
        self.text += &format!("{} {text}\n", self.paint.apply(Style::Note, &gutter));
    }

    fn fact(&mut self, name: &str, text: &str) {
        let name = self.paint.apply(Style::Heading, name);
        self.text += &format!("{} {} {name}: {}\n", self.margin, self.paint.apply(Style::Note, "="), printable(text));
    }

    fn site(&mut self, site: &Site, kernel: Option<&str>) {
        if let (Some(file), Some(line)) = (&site.file, site.line) {
            let place = printable(&place(file, site.line, site.column));
            self.text += &format!("{}{} {place}\n", self.margin, self.paint.apply(Style::Note, "-->"));
            if let Some(source) = source_line(file, line) {
                self.quote(&line.to_string(), &printable(&source));
                if let Some(before) = site.column.and_then(|column| source.get(..column as usize - 1)) {
                    let indent = " ".repeat(printable(before).chars().count());
                    self.quote("", &(indent + &self.paint.apply(Style::Error, "^")));
                }
            }
        }
        site.disassembly.iter().for_each(|line| self.quote("", &printable(line)));
        let triple = |name, ids: Option<[u32; 3]>| ids.map(|[x, y, z]| format!("{name} ({x}, {y}, {z})"));
        let parts = [kernel.map(str::to_owned), triple("workgroup", site.workgroup), triple("thread", site.thread)];
        let who = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if !who.is_empty() {
            self.fact(if kernel.is_some() { "kernel" } else { "by" }, &who);
        }
        site.instruction.iter().for_each(|instruction| self.fact("instruction", instruction));
        if site.stack.len() > 1 || site.line.is_none() && site.instruction.is_none() {
            // How a header's function does its work is of no interest.
            let inner = site.stack.iter().take_while(|frame| frame.system).count();
            let has_own_line = site.stack.get(inner).is_some();
            self.stack("stack", &site.stack[if has_own_line { inner.saturating_sub(1) } else { 0 }..]);
        }
    }

    fn stack(&mut self, name: &str, stack: &[Frame]) {
        let mut lines: Vec<_> = stack.iter().map(call).collect();
        if lines.len() > DEEPEST_STACK {
            let left_out = DEEPEST_STACK - 4..lines.len() - 3;
            lines.splice(left_out.clone(), [format!("... {} more", left_out.len())]);
        }
        let Some((first, rest)) = lines.split_first() else { return };
        self.fact(name, first);
        let indent = " ".repeat(self.margin.len() + " = : ".len() + name.len());
        rest.iter().for_each(|line| self.text += &format!("{indent}{}\n", printable(line)));
    }
}

pub(crate) fn render(finding: &Finding, is_error: bool, paint: Paint) -> String {
    let sites = [&finding.site].into_iter().chain(finding.related.iter().map(|related| &related.site));
    let margin = " ".repeat(sites.filter_map(|site| site.line).max().unwrap_or(0).to_string().len() + 1);
    let level = match is_error {
        true => paint.apply(Style::Error, &format!("error[{}]", finding.kind.name())),
        false => paint.apply(Style::Note, "note"),
    };
    let text = format!("rukh: {level}: {}\n", paint.apply(Style::Heading, &finding.message));
    let mut out = Writer { text, margin, paint };
    out.site(&finding.site, finding.kernel.as_deref());
    for related in &finding.related {
        out.text += &format!("{}: {}\n", paint.apply(Style::Note, "note"), printable(&related.message));
        out.site(&related.site, None);
    }
    finding.notes.iter().for_each(|note| out.fact("note", note));
    if let Some(allocation) = finding.allocation.as_ref().filter(|_| finding.kind != crate::FindingKind::Leak) {
        for (name, stack) in [("allocated", &allocation.allocated_at), ("freed", &allocation.freed_at)] {
            let own = stack.iter().filter(|frame| !frame.system).take(CALLERS);
            out.stack(name, &own.cloned().collect::<Vec<_>>());
        }
    }
    finding.help.iter().for_each(|help| out.fact("help", help));
    out.text
}

/// A line for each finding. Empty if there are none.
pub fn summary(findings: &[Finding], paint: Paint) -> String {
    if findings.is_empty() {
        return String::new();
    }
    let mut table = Table::new(&["", ">", "", ""]);
    for Finding { kind, count, site, kernel, .. } in findings.iter().take(LONGEST_SUMMARY) {
        let place = site.file.as_ref().map(|file| place(file.rsplit('/').next().unwrap_or(file), site.line, None));
        let place = place.or(site.instruction.clone()).unwrap_or_default();
        table.row([kind.name(), format!("{count}x"), place, kernel.clone().unwrap_or_default()]);
    }
    let rest = findings.len().saturating_sub(LONGEST_SUMMARY);
    let rest = if rest > 0 { format!("  and {rest} more\n") } else { String::new() };
    let total = counted(findings.len(), "finding");
    format!("rukh: {}: {total}\n{}{rest}", paint.apply(Style::Error, "summary"), table.render("  ", paint))
}

fn place(file: &str, line: Option<u32>, column: Option<u32>) -> String {
    [line, column].into_iter().flatten().fold(file.to_owned(), |text, number| format!("{text}:{number}"))
}

fn call(frame: &Frame) -> String {
    let place = frame.file.as_ref().map(|file| place(file, frame.line, frame.column)).or(frame.module.clone());
    frame.function.iter().cloned().chain(place).collect::<Vec<_>>().join(" at ")
}

fn source_line(path: &str, number: u32) -> Option<String> {
    let line = source_lines(path).nth(number.checked_sub(1)? as usize)?;
    Some(line.trim_start_matches('\u{feff}').trim_end().replace('\t', " ").chars().take(LONGEST_QUOTE).collect())
}

/// None if the file cannot be read.
pub fn source_lines(path: &str) -> impl Iterator<Item = String> + use<> {
    let file = std::fs::metadata(path).is_ok_and(|file| file.is_file()).then(|| File::open(path).ok()).flatten();
    let lines = file.into_iter().flat_map(|file| BufReader::new(file.take(LARGEST_SOURCE)).split(b'\n'));
    lines.map_while(Result::ok).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_steer_the_terminal_or_break_the_json() {
        let finding = Finding { kernel: Some("a\"\n\u{1b}[2J".to_owned()), count: 1, ..Finding::default() };
        let text = render(&finding, true, Paint::default());
        assert_eq!(text, "rukh: error[internal]: \n   = kernel: a\"\\n\\u{1b}[2J\n");
        let json = r#"{"count":1,"kernel":"a\"\n\u001b[2J","kind":"internal","message":"","notes":[]}"#;
        assert_eq!(finding.to_json(), json);
        assert!(!summary(&[finding], Paint::default()).contains('\u{1b}'));
    }
}
