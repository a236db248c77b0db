//! Splits C++ as its preprocessor does. White space and comments lie between the tokens.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    /// A number, a string or a character.
    Literal,
    /// The name after `#include`, with its brackets or quotes.
    Header,
    /// One byte of punctuation.
    Mark,
}

#[derive(Clone, Copy)]
pub struct Token<'s> {
    pub kind: TokenKind,
    pub text: &'s [u8],
    pub start: usize,
    pub line: usize,
    /// No token stands before it in its logical line.
    pub is_first: bool,
}

impl<'s> Token<'s> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Empty if it is not UTF-8.
    pub fn name(&self) -> &'s str {
        str::from_utf8(self.text).unwrap_or_default()
    }

    /// Of a header.
    pub fn inside(&self) -> &'s [u8] {
        &self.text[1..self.text.len() - 1]
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || byte >= 0x80
}

/// How far `rest` goes up to and with `closer`, or all of it.
fn through(rest: &[u8], from: usize, closer: &[u8]) -> usize {
    rest[from..].windows(closer.len()).position(|it| it == closer).map_or(rest.len(), |at| from + at + closer.len())
}

/// Compilers also take a carriage return alone for a line's end.
fn ends_line(rest: &[u8]) -> bool {
    rest.starts_with(b"\n") || rest.starts_with(b"\r") && !rest.starts_with(b"\r\n")
}

/// The length of a backslash that continues its line.
fn splice(rest: &[u8]) -> Option<usize> {
    [&b"\\\n"[..], b"\\\r\n", b"\\\r"].iter().find(|it| rest.starts_with(it)).map(|it| it.len())
}

/// Up to the end of the logical line, or with the first `closer` in it. A lone apostrophe, as in `#error`, ends there
/// too.
fn within_line(rest: &[u8], closer: Option<u8>) -> usize {
    let mut at = 1;
    while let Some(&byte) = rest.get(at).filter(|_| !ends_line(&rest[at..])) {
        if Some(byte) == closer {
            return at + 1;
        }
        at += splice(&rest[at..]).unwrap_or(if byte == b'\\' && closer.is_some() { 2 } else { 1 });
    }
    at.min(rest.len())
}

fn number(rest: &[u8]) -> usize {
    let goes_on = |at: usize| match rest[at] {
        b'+' | b'-' => b"eEpP".contains(&rest[at - 1]),
        b'\'' => rest.get(at + 1).is_some_and(u8::is_ascii_alphanumeric),
        byte => is_word(byte) || byte == b'.',
    };
    (1..rest.len()).find(|&at| !goes_on(at)).unwrap_or(rest.len())
}

fn word_or_raw_string(rest: &[u8]) -> (TokenKind, usize) {
    const LONGEST_DELIMITER: usize = 16;
    let length = rest.iter().position(|&byte| !is_word(byte)).unwrap_or(rest.len());
    if let (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", [b'"', after @ ..]) = rest.split_at(length)
        && let Some(delimiter) = after.iter().take(LONGEST_DELIMITER + 1).position(|&byte| byte == b'(')
    {
        return (
            TokenKind::Literal,
            through(rest, length + delimiter + 2, &[b")", &after[..delimiter], b"\""].concat()),
        );
    }
    (TokenKind::Word, length)
}

/// The length of a header's name, if one may stand here.
fn header(rest: &[u8], before: &[Token<'_>]) -> Option<usize> {
    let is_expected = match before {
        [.., hash, word] if hash.text == b"#" && hash.is_first => word.text.starts_with(b"include"),
        [.., word, bracket] => word.text == b"__has_include" && bracket.text == b"(",
        _ => false,
    };
    let closer = if rest[0] == b'<' { b'>' } else { b'"' };
    let end = || {
        rest[1..]
            .iter()
            .position(|&byte| byte == closer || b"\r\n".contains(&byte))
            .filter(|&at| rest[at + 1] == closer)
    };
    Some(is_expected.then(end)?? + 2)
}

pub fn split(source: &[u8]) -> Vec<Token<'_>> {
    let mut start = if source.starts_with(crate::BYTE_ORDER_MARK) { crate::BYTE_ORDER_MARK.len() } else { 0 };
    let mut tokens = Vec::new();
    let mut line = 1;
    let mut is_first = true;
    while start < source.len() {
        let rest = &source[start..];
        let token = |(kind, length)| (Some(kind), length);
        let (kind, length) = match (rest, matches!(rest[0], b'<' | b'"').then(|| header(rest, &tokens)).flatten()) {
            (_, Some(length)) => token((TokenKind::Header, length)),
            ([b'/', b'/', ..], _) => (None, within_line(rest, None)),
            ([b'/', b'*', ..], _) => (None, through(rest, 2, b"*/")),
            ([quote @ (b'"' | b'\''), ..], _) => token((TokenKind::Literal, within_line(rest, Some(*quote)))),
            ([b'0'..=b'9', ..], _) => token((TokenKind::Literal, number(rest))),
            _ if is_word(rest[0]) => token(word_or_raw_string(rest)),
            _ if rest[0].is_ascii_whitespace() => (None, 1),
            _ => splice(rest).map_or(token((TokenKind::Mark, 1)), |length| (None, length)),
        };
        let text = &rest[..length];
        tokens.extend(kind.map(|kind| Token { kind, text, start, line, is_first }));
        is_first = ends_line(rest) || is_first && kind.is_none();
        line += (0..length).filter(|&at| ends_line(&rest[at..])).count();
        start += length;
    }
    tokens
}

/// For each opening bracket the one that closes it, and the reverse.
pub fn partners(tokens: &[Token<'_>]) -> Vec<Option<usize>> {
    let mut partners = vec![None; tokens.len()];
    let mut open = Vec::<usize>::new();
    for (at, token) in tokens.iter().enumerate() {
        let opener: &[u8] = match token.text {
            b"(" | b"[" | b"{" => {
                open.push(at);
                continue;
            }
            b")" => b"(",
            b"]" => b"[",
            b"}" => b"{",
            _ => continue,
        };
        if let Some(other) = open.pop_if(|other| tokens[*other].text == opener) {
            partners[at] = Some(other);
            partners[other] = Some(at);
        }
    }
    partners
}
