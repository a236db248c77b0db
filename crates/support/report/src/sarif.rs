//! Findings as a log of SARIF 2.1.0, which code review tools read.

use crate::finding::without_nulls;
use crate::{Finding, Frame, Site};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

pub(crate) fn log(findings: &[Finding]) -> String {
    let root = std::env::current_dir().unwrap_or_default();
    let kinds: BTreeSet<_> = findings.iter().map(|finding| finding.kind).collect();
    let rules: Vec<_> = kinds.into_iter().map(|kind| json!({"id": kind})).collect();
    let results: Vec<_> = findings.iter().map(|finding| result(finding, &root)).collect();
    let driver = json!({"name": "rukh", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let log = json!({"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]});
    format!("{:#}\n", without_nulls(log))
}

/// Those of a log that [`log`] wrote. Any other text has none.
pub(crate) fn findings(log: &[u8]) -> Vec<Finding> {
    let log: Value = serde_json::from_slice(log).unwrap_or_default();
    let results = log["runs"][0]["results"].as_array().into_iter().flatten();
    results.filter_map(|result| serde_json::from_value(result["properties"]["finding"].clone()).ok()).collect()
}

fn result(finding: &Finding, root: &Path) -> Value {
    let mut related: Vec<_> = finding.related.iter().map(|other| (&*other.message, place(&other.site))).collect();
    if let Some(allocation) = &finding.allocation {
        let calls = [("allocated here", &allocation.allocated_at), ("freed here", &allocation.freed_at)];
        related.extend(calls.into_iter().filter_map(|(what, stack)| Some((what, Frame::of_user(stack)?.clone()))));
    }
    let related = related.iter().zip(1..).map(|((message, frame), id)| {
        json!({"id": id, "message": {"text": message}, "physicalLocation": physical(frame, root)})
    });
    let frames = finding.site.stack.iter().map(|frame| json!({"location": location(frame, root)}));
    let own = Frame { function: finding.kernel.clone(), ..place(&finding.site) };
    let sentences: Vec<_> =
        [&finding.message].into_iter().chain(&finding.notes).chain(&finding.help).cloned().collect();
    json!({
        "ruleId": finding.kind,
        "level": "error",
        "message": {"text": sentences.join("\n")},
        "occurrenceCount": finding.count.max(1),
        "locations": [location(&own, root)],
        "relatedLocations": related.collect::<Vec<_>>(),
        "stacks": (frames.len() > 0).then(|| json!([{"frames": frames.collect::<Vec<_>>()}])),
        "properties": {"finding": finding},
    })
}

fn place(site: &Site) -> Frame {
    Frame { file: site.file.clone(), line: site.line, column: site.column, ..Frame::default() }
}

fn location(frame: &Frame, root: &Path) -> Value {
    let logical = frame.function.as_ref().map(|name| json!([{"fullyQualifiedName": name, "kind": "function"}]));
    json!({"physicalLocation": physical(frame, root), "logicalLocations": logical})
}

fn physical(frame: &Frame, root: &Path) -> Option<Value> {
    let region =
        frame.line.filter(|&line| line > 0).map(|line| json!({"startLine": line, "startColumn": frame.column}));
    Some(json!({"artifactLocation": {"uri": uri(frame.file.as_ref()?, root)}, "region": region}))
}

/// Relative where it can be, since that is how a review tool finds the file in its repository.
fn uri(file: &str, root: &Path) -> String {
    let path = Path::new(file).strip_prefix(root).unwrap_or(Path::new(file));
    let escape = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let escaped: String = path.as_os_str().as_encoded_bytes().iter().map(escape).collect();
    if path.is_absolute() { format!("file://{escaped}") } else { escaped }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_becomes_a_uri() {
        assert_eq!(uri("/work/./a b/ü:1.hip", Path::new("/work")), "a%20b/%C3%BC%3A1.hip");
        assert_eq!(uri("/workshop/x.hip", Path::new("/work")), "file:///workshop/x.hip");
    }
}
