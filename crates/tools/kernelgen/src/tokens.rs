//! MLIR's text, a token at a time.

use crate::message::{Located, quoted};

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub at: usize,
    /// With its sigil or its quotes. Empty at the end of the input.
    pub text: &'a str,
}

impl Token<'_> {
    pub fn error(self, message: impl Into<String>) -> Located {
        Located::new(self.at, message)
    }

    pub fn unexpected(self, wanted: &str) -> Located {
        let found = if self.text.is_empty() { "the end of the file".to_owned() } else { quoted(self.text) };
        self.error(format!("expected {wanted}, but found {found}"))
    }
}

#[derive(Clone)]
pub struct Tokens<'a> {
    source: &'a str,
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, rest: source }
    }

    pub fn next(&mut self) -> Token<'a> {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with("//") {
            self.rest = self.rest.trim_start_matches(|c| c != '\n').trim_start();
        }
        let at = self.source.len() - self.rest.len();
        let text;
        (text, self.rest) = self.rest.split_at(length(self.rest));
        Token { at, text }
    }

    pub fn peek(&self) -> Token<'a> {
        self.clone().next()
    }

    pub fn take(&mut self, text: &str) -> bool {
        self.peek().text == text && self.next().text == text
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Located> {
        if self.take(text) { Ok(()) } else { Err(self.peek().unexpected(&quoted(text))) }
    }

    /// Items with commas between them, up to and with `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, Located>,
    ) -> Result<Vec<T>, Located> {
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() && !self.take(",") {
                return Err(self.peek().unexpected(&format!("',' or '{close}'")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes over all up to a comma or a closing bracket, and over brackets whole.
    pub fn skip_item(&mut self) -> Result<(), Located> {
        let mut open = Vec::new();
        loop {
            let token = self.peek();
            match (token.text, open.last()) {
                ("(", _) => open.push(")"),
                ("[", _) => open.push("]"),
                ("{", _) => open.push("}"),
                ("<", _) => open.push(">"),
                ("\"", _) => return Err(token.error("this string does not end")),
                ("," | ")" | "]" | "}" | ">" | "", None) => return Ok(()),
                (text, Some(&close)) if text == close => _ = open.pop(),
                (")" | "]" | "}" | ">" | "", Some(close)) => return Err(token.unexpected(&quoted(close))),
                _ => {}
            }
            self.next();
        }
    }
}

/// Of the token that `text` starts with. A string that does not end is a lone quote.
fn length(text: &str) -> usize {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_$.".contains(c);
    let bytes = text.as_bytes();
    let run = |goes_on: &dyn Fn(usize) -> bool| (1..bytes.len()).find(|&at| !goes_on(at)).unwrap_or(bytes.len());
    match text.chars().next() {
        None => 0,
        Some('-') if text.starts_with("->") => 2,
        Some('"') => {
            let mut at = 1;
            while at < bytes.len() && !b"\"\n".contains(&bytes[at]) {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            if bytes.get(at) == Some(&b'"') { at + 1 } else { 1 }
        }
        Some('%') => run(&|at| is_word(bytes[at].into()) || bytes[at] == b'-'),
        Some('-' | '0'..='9') => {
            run(&|at| is_word(bytes[at].into()) || b"+-".contains(&bytes[at]) && b"eE".contains(&bytes[at - 1]))
        }
        Some(first) if is_word(first) || "@#!".contains(first) => run(&|at| is_word(bytes[at].into())),
        Some(other) => other.len_utf8(),
    }
}
