//! Converts CUDA source to HIP, token by token, so that strings, comments and line numbers stay. Private to rukh.
//!
//! It works on bytes, since source comes in any 8-bit encoding.
#![forbid(unsafe_code)]

mod calls;
mod convert;
mod headers;
mod lanes;
mod launch;
mod names;
mod tokens;
mod warnings;

pub use convert::convert;
pub use headers::{hip_header, library_of};
pub use lanes::line_that_assumes_32_lanes;
use std::collections::{BTreeMap, BTreeSet};
pub use warnings::declared_names;

#[derive(Default)]
pub struct Options {
    /// Writes `hipLaunchKernelGGL` for `<<< >>>`.
    pub launches_as_calls: bool,
    /// Names of the user's own, which get no warning.
    pub own_names: BTreeSet<String>,
    /// Headers of CUDA that the caller supplies. Their names stay.
    pub supplied_headers: BTreeSet<String>,
}

pub struct Warning {
    pub line: usize,
    pub message: String,
}

#[derive(Default)]
pub struct Converted {
    pub text: Vec<u8>,
    /// It uses HIP before it includes HIP's header, as nvcc allows.
    pub needs_runtime: bool,
    /// It includes that header somewhere.
    pub has_runtime: bool,
    pub warnings: Vec<Warning>,
    /// How often each name was replaced, and by what.
    pub replaced: BTreeMap<(String, String), usize>,
}

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

impl Converted {
    /// The text, after a line that includes HIP's header if it needs one.
    pub fn with_runtime(&self) -> Vec<u8> {
        if !self.needs_runtime {
            return self.text.clone();
        }
        let (mark, text) =
            self.text.split_at(if self.text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
        let is_dos = text.split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"));
        [mark, b"#include <", headers::RUNTIME.as_bytes(), if is_dos { b">\r\n" } else { b">\n" }, text].concat()
    }
}

/// The files that a source includes, each with whether its name is in quotes.
pub fn includes(source: &[u8]) -> Vec<(String, bool)> {
    let headers = tokens::split(source).into_iter().filter(|token| token.kind == tokens::TokenKind::Header);
    headers.map(|token| (String::from_utf8_lossy(token.inside()).into_owned(), token.text[0] == b'"')).collect()
}
