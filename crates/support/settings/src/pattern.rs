//! Names of functions and files as a user writes them, with `*` for any text.

use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(String);

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() { Err("a pattern is empty".to_owned()) } else { Ok(Self(text.trim().to_owned())) }
    }
}

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        let Some((head, tail)) = self.0.split_once('*') else { return self.0 == text };
        let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
        let inner = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
        inner.and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
    }

    /// Whether it matches the text, or what follows one of its separators.
    fn matches_end(&self, text: &str, separator: &str) -> bool {
        self.matches(text) || text.match_indices(separator).any(|(at, _)| self.matches(&text[at + separator.len()..]))
    }

    /// The demangled name in full, or without its result, outer scopes, template arguments and parameters.
    pub fn matches_function(&self, name: &str) -> bool {
        let named = name.replace("(anonymous namespace)::", "");
        let mut depth = 0;
        let outside_brackets = named.chars().filter(|&c| {
            depth += i32::from(c == '<') - i32::from(c == '>');
            depth == 0 && c != '>'
        });
        let bare: String = outside_brackets.take_while(|&c| c != '(').collect();
        self.matches(name) || self.matches_end(bare.trim_end().rsplit(' ').next().unwrap_or_default(), "::")
    }

    /// The path or its last components, with or without `:line`.
    pub fn matches_source(&self, file: &str, line: Option<u32>) -> bool {
        self.matches_end(file, "/") || line.is_some_and(|line| self.matches_end(&format!("{file}:{line}"), "/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_goes_by_its_short_names_too() {
        let name = "void (anonymous namespace)::lib::Sort<float, lib::Less<int> >::pass<4>(float*, int)";
        let matches = |text: &str| Pattern(text.to_owned()).matches_function(name);
        for text in [name, "pass", "Sort::pass", "lib::Sort::pass", "lib::*", "*Less*", "p*s*s", "*"] {
            assert!(matches(text), "{text}");
        }
        for text in ["pas", "ass", "Sort", "float", "pass*x", "pass*ss"] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn a_file_goes_by_the_end_of_its_path() {
        let matches = |text: &str| Pattern(text.to_owned()).matches_source("/src/app/main.hip", Some(120));
        for text in ["main.hip", "app/main.hip", "main.hip:120", "/src/*", "app/*"] {
            assert!(matches(text), "{text}");
        }
        for text in ["ain.hip", "main.hip:12", "main", "app"] {
            assert!(!matches(text), "{text}");
        }
    }
}
