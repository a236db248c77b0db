//! Reads the lists in the `symbols` folder of `librukh`.
//!
//! | line | meaning |
//! |---|---|
//! | `name` | a function |
//! | `name = other` | a function that goes where one named `other` would, as a C++ name may |
//! | `name = {0 0 first second}` | data: words of 8 bytes, each a number or the address of a function |
//! | `-name` | a function that programs get only from a table, so the shim does not export it |
//! | `VERSION:` | starts a symbol version |
//! | `# text` | a comment |

pub enum Entry<'a> {
    Version(&'a str),
    Function { name: &'a str, target: &'a str },
    Data { name: &'a str, words: Vec<&'a str> },
    Unexported(&'a str),
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Self {
        if let Some(version) = line.strip_suffix(':') {
            return Self::Version(version);
        }
        if let Some(name) = line.strip_prefix('-') {
            return Self::Unexported(name);
        }
        let (name, value) = line.split_once(" = ").unwrap_or((line, line));
        match value.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some(words) => Self::Data { name, words: words.split_whitespace().collect() },
            None => Self::Function { name, target: value },
        }
    }

    /// The functions of a face that it lets programs reach.
    pub fn targets(&self) -> &[&'a str] {
        match self {
            Self::Version(_) => &[],
            Self::Function { target, .. } | Self::Unexported(target) => std::slice::from_ref(target),
            Self::Data { words, .. } => words,
        }
    }
}

pub fn entries(list: &str) -> impl Iterator<Item = Entry<'_>> {
    list.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).map(Entry::parse)
}
