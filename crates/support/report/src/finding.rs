//! What a finding holds. Its JSON is released: add fields, and keep the ones that are here.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    OutOfBounds,
    UseAfterFree,
    StackOverflow,
    Trap,
    Unsupported,
    Hang,
    Race,
    BarrierDivergence,
    MissingWait,
    Uninitialized,
    Leak,
    NoBinary,
    /// Work was accepted, with a status of success, and later could not be done.
    NotDone,
    /// A fault of rukh's own.
    #[default]
    Internal,
}

impl FindingKind {
    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| Some(name.as_str()?.to_owned())).unwrap_or_default()
    }
}

/// A call, inlined or not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// For the host's code without lines: the program or library, and the offset in it.
    pub module: Option<String>,
    /// The file is one of the system's or HIP's headers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub system: bool,
}

impl Frame {
    /// The one to blame: the innermost with a line of the user's, or else the outermost with a line.
    pub fn of_user(stack: &[Self]) -> Option<&Self> {
        let mut with_lines = stack.iter().filter(|frame| frame.line.is_some());
        with_lines.clone().find(|frame| !frame.system).or(with_lines.next_back())
    }
}

/// Where something happened, in a kernel or on the host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub workgroup: Option<[u32; 3]>,
    pub thread: Option<[u32; 3]>,
    pub instruction: Option<String>,
    /// From the innermost out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    /// Where there is no line. The instruction itself starts with `>`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disassembly: Vec<String>,
}

impl Site {
    pub fn of_stack(stack: Vec<Frame>) -> Self {
        let Frame { file, line, column, .. } = Frame::of_user(&stack).cloned().unwrap_or_default();
        Self { file, line, column, stack, ..Self::default() }
    }
}

/// Another site that belongs to a finding, such as the other access of a race.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Related {
    pub message: String,
    #[serde(flatten)]
    pub site: Site,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allocation {
    pub address: String,
    pub size: u64,
    pub kind: String,
    pub freed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allocated_at: Vec<Frame>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freed_at: Vec<Frame>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub message: String,
    /// How often it happened. Reporting it sets this.
    pub count: u64,
    pub kernel: Option<String>,
    pub device: Option<usize>,
    #[serde(flatten)]
    pub site: Site,
    /// In hexadecimal, like all addresses here, since many readers of JSON lose the low bits of a large number.
    pub address: Option<String>,
    pub allocation: Option<Allocation>,
    /// The targets that the program has code for.
    pub targets: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Related>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl Finding {
    pub fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), ..Self::default() }
    }

    /// `work` is the library's function or the kernel that was asked for. Suppressions match it as they do a kernel.
    pub fn not_done(work: &str, reason: &str) -> Self {
        Self {
            kernel: Some(work.to_owned()),
            ..Self::new(FindingKind::NotDone, format!("{work} was not done: {reason}"))
        }
    }

    /// One line, without the fields that are not known.
    pub fn to_json(&self) -> String {
        without_nulls(serde_json::to_value(self).unwrap_or_default()).to_string()
    }

    /// For one that no instruction is to blame for. The same words about the same kernel count as the same finding.
    pub fn report(self) {
        crate::count(format!("{} {:?}", self.message, self.kernel), 1, || self);
    }

    /// Prints it as a note, which does not count.
    pub fn mention(&self) {
        crate::print(&crate::text::render(self, false, crate::terminal::Paint::of(&std::io::stderr())));
    }
}

pub(crate) fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let known = fields.into_iter().filter(|(_, field)| !field.is_null());
            known.map(|(name, field)| (name, without_nulls(field))).collect()
        }
        other => other,
    }
}
