//! A file of the findings that a user has seen and accepts: a line of `KIND: PATTERN` for each.

use crate::{Finding, FindingKind, Site};
use rukh_settings::Pattern;
use std::io::Read;
use std::path::Path;

const LARGEST_FILE: u64 = 16 << 20;

/// A kind of `None` stands for all.
#[derive(Debug, Default)]
pub struct Suppressions(Vec<(Option<FindingKind>, Pattern)>);

impl Suppressions {
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let name = path.display();
        let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        if read.map_err(|error| format!("cannot read the suppressions {name}: {error}"))? as u64 > LARGEST_FILE {
            return Err(format!("the suppressions {name} are larger than {} MiB", LARGEST_FILE >> 20));
        }
        if bytes.contains(&0) {
            return Err(format!("the suppressions {name} are UTF-16, or no text at all; save them as UTF-8"));
        }
        Self::parse(&String::from_utf8_lossy(&bytes)).map_err(|reason| format!("{name}:{reason}"))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let rule = |line: &str| {
            let (kind, pattern) = line.split_once(':').ok_or("expected KIND: PATTERN, such as `race: my_kernel`")?;
            let kind = Some(kind.trim()).filter(|&kind| kind != "*").map(|name| {
                serde_json::from_value(name.into()).map_err(|_| format!("{name:?} is no kind of finding, nor *"))
            });
            Ok((kind.transpose()?, pattern.parse()?))
        };
        // A `#` within a word belongs to it, as in the name of a lambda.
        let lines = text.trim_start_matches('\u{feff}').lines().map(|line| {
            let starts_comment = |&(at, _): &(usize, _)| at == 0 || line[..at].ends_with(char::is_whitespace);
            line[..line.match_indices('#').find(starts_comment).map_or(line.len(), |(at, _)| at)].trim()
        });
        let rules = lines.zip(1..).filter(|(line, _)| !line.is_empty());
        let rules = rules.map(|(line, number)| rule(line).map_err(|reason: String| format!("{number}: {reason}")));
        rules.collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn cover(&self, finding: &Finding) -> bool {
        let mut of_its_kind = self.0.iter().filter(|(kind, _)| kind.is_none_or(|kind| kind == finding.kind));
        of_its_kind.any(|(_, pattern)| {
            pattern.matches_function(finding.kernel.as_deref().unwrap_or_default())
                || names(pattern, &finding.site)
                || finding.related.iter().any(|related| names(pattern, &related.site))
        })
    }
}

fn names(pattern: &Pattern, site: &Site) -> bool {
    let is_file = |file: &Option<String>, line| file.as_ref().is_some_and(|file| pattern.matches_source(file, line));
    is_file(&site.file, site.line)
        || site.stack.iter().any(|frame| {
            let module = frame.module.as_ref().and_then(|module| Some(module.rsplit_once('+')?.0.to_owned()));
            is_file(&frame.file, frame.line)
                || is_file(&module, None)
                || frame.function.as_ref().is_some_and(|function| pattern.matches_function(function))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Frame;

    #[test]
    fn a_rule_names_the_kernel_or_any_frame() {
        let inner = Frame {
            function: Some("lib::step(int)".into()),
            file: Some("/a/b.h".into()),
            line: Some(7),
            ..Frame::default()
        };
        let outer = Frame { module: Some("/lib/libx.so+0x10".into()), ..Frame::default() };
        let finding = Finding {
            kernel: Some("walk(int*)".into()),
            site: Site::of_stack(vec![inner, outer]),
            ..Finding::new(FindingKind::Race, "")
        };
        let covers = |text| Suppressions::parse(text).expect("it is well formed").cover(&finding);
        for text in
            ["race: walk", "\u{feff}# why\r\n\r\n  race :lib::step  # so\r\n", "*: b.h:7", "race: libx.so", "race: *"]
        {
            assert!(covers(text), "{text}");
        }
        for text in ["", "leak: walk", "race: b.h:8", "race: wal", "# race: walk", "race: walk#1"] {
            assert!(!covers(text), "{text}");
        }
    }

    #[test]
    fn work_that_was_not_done_goes_by_the_name_of_its_call() {
        let finding = Finding::not_done("ncclAllReduce", "its ranks disagree");
        let covers = |text| Suppressions::parse(text).expect("it is well formed").cover(&finding);
        assert!(covers("not-done: nccl*"));
        assert!(!covers("not-done: ncclSend"));
        assert!(!covers("hang: nccl*"));
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, message) in
            [("\nwalk", "2: expected KIND"), ("races: x", "1: \"races\" is no kind"), ("race:", "1: a pattern")]
        {
            assert!(Suppressions::parse(text).expect_err(text).starts_with(message), "{text}");
        }
    }
}
