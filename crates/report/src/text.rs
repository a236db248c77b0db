//! A finding as a person reads it.

use crate::Finding;
use rukh_terminal::printable;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

/// A source line is quoted only from an ordinary file, and only so much of either is read.
const LARGEST_SOURCE: u64 = 64 << 20;
const LONGEST_QUOTE: usize = 240;

pub(crate) fn render(finding: &Finding) -> String {
    let kind = serde_json::to_value(finding.kind).unwrap_or_default();
    let mut lines = vec![format!("rukh: error[{}]: {}", kind.as_str().unwrap_or_default(), finding.message)];
    let margin = " ".repeat(finding.line.map_or(1, |line| line.to_string().len()) + 1);
    if let (Some(file), Some(line)) = (&finding.file, finding.line) {
        lines.push(format!(
            "{margin}--> {file}:{line}{}",
            finding.column.map(|column| format!(":{column}")).unwrap_or_default()
        ));
        if let Some(source) = source_line(file, line) {
            lines.push(format!(" {line} | {source}"));
            let before = finding.column.and_then(|column| source.get(..column as usize - 1));
            lines.extend(before.map(|before| format!("{margin} | {}^", " ".repeat(printable(before).chars().count()))));
        }
    }
    let triple =
        |name, ids: Option<[u32; 3]>| ids.map(|[x, y, z]| format!(", {name} ({x}, {y}, {z})")).unwrap_or_default();
    let position = triple("workgroup", finding.workgroup) + &triple("thread", finding.thread);
    let facts = [
        finding.kernel.as_ref().map(|kernel| format!("kernel: {kernel}{position}")),
        finding.instruction.as_ref().map(|instruction| format!("instruction: {instruction}")),
    ];
    let notes = finding.notes.iter().map(|note| format!("note: {note}"));
    let help = finding.help.iter().map(|help| format!("help: {help}"));
    lines.extend(facts.into_iter().flatten().chain(notes).chain(help).map(|fact| format!("{margin} = {fact}")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn source_line(path: &str, number: u32) -> Option<String> {
    let file = std::fs::metadata(path).ok()?.is_file().then(|| File::open(path).ok())??;
    let bytes = BufReader::new(file.take(LARGEST_SOURCE)).split(b'\n').nth(number.checked_sub(1)? as usize)?.ok()?;
    let line = String::from_utf8_lossy(&bytes);
    Some(line.trim_start_matches('\u{feff}').trim_end().replace('\t', " ").chars().take(LONGEST_QUOTE).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_steer_the_terminal_or_break_the_json() {
        let finding = Finding { kernel: Some("a\"\n\u{1b}[2J".to_owned()), ..Finding::default() };
        assert_eq!(render(&finding), "rukh: error[internal]: \n   = kernel: a\"\\n\\u{1b}[2J\n");
        assert_eq!(finding.to_json(), r#"{"kernel":"a\"\n\u001b[2J","kind":"internal","message":"","notes":[]}"#);
    }
}
