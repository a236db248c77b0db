//! C's expressions without casts, calls or assignments, and gdb's `@` and `$register`.

use crate::Result;

const DEEPEST: usize = 100;
const MOST_TOKENS: usize = 1000;
/// From the loosest binding to the tightest.
const BINARY: [&[&str]; 11] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["@"],
    &["+", "-"],
    &["*", "/", "%"],
];
const UNARY: [&str; 5] = ["-", "!", "~", "*", "&"];

#[derive(Debug, PartialEq)]
pub enum Expression {
    Integer(u64),
    Float(f64),
    Name(String),
    Member(Box<Self>, String),
    Index(Box<Self>, Box<Self>),
    Unary(&'static str, Box<Self>),
    Binary(&'static str, Box<Self>, Box<Self>),
}

fn is_of_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

fn token_length(text: &str) -> usize {
    let length_while = |holds: &dyn Fn(usize, char) -> bool| {
        text.char_indices().find(|&(at, character)| !holds(at, character)).map_or(text.len(), |(at, _)| at)
    };
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        let is_sign = |at: usize| text[..at].ends_with(['e', 'E']) && !text.starts_with("0x");
        return length_while(&|at, it| {
            it.is_ascii_alphanumeric() || it == '.' || matches!(it, '+' | '-') && is_sign(at)
        });
    }
    if text.starts_with(is_of_word) {
        return length_while(&|_, character| is_of_word(character));
    }
    let is_pair = |pair: &str| pair == "->" || BINARY.iter().any(|level| level.contains(&pair));
    if text.get(..2).is_some_and(is_pair) { 2 } else { length_while(&|at, _| at == 0) }
}

fn number(token: &str) -> Option<Expression> {
    let digits = token.trim_end_matches(['u', 'U', 'l', 'L']);
    if let Some(hexadecimal) = digits.strip_prefix("0x") {
        return u64::from_str_radix(hexadecimal, 16).ok().map(Expression::Integer);
    }
    let float = match token.strip_suffix(['f', 'F']) {
        Some(single) => single.parse::<f32>().map(f64::from),
        None => token.parse(),
    };
    digits.parse().map(Expression::Integer).ok().or(float.map(Expression::Float).ok())
}

struct Parser<'t> {
    rest: &'t str,
    depth: usize,
    tokens: usize,
}

impl<'t> Parser<'t> {
    fn peek(&self) -> &'t str {
        &self.rest[..token_length(self.rest)]
    }

    fn take(&mut self) -> &'t str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_start();
        self.tokens += 1;
        token
    }

    fn accept(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let found = choices.iter().find(|&&choice| choice == self.peek())?;
        self.take();
        Some(found)
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.rest {
            "" => format!("the expression ends where {wanted} should be"),
            rest => format!("expected {wanted} at `{rest}`"),
        }
    }

    fn expect(&mut self, closing: &'static str) -> Result<()> {
        self.accept(&[closing]).map(drop).ok_or_else(|| self.unexpected(&format!("`{closing}`")))
    }

    fn binary(&mut self, level: usize) -> Result<Expression> {
        let Some(operators) = BINARY.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.accept(operators) {
            left = Expression::Binary(operator, left.into(), self.binary(level + 1)?.into());
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expression> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(format!("an expression may nest {DEEPEST} deep"));
        }
        let expression = match self.accept(&UNARY) {
            Some(operator) => Expression::Unary(operator, self.unary()?.into()),
            None => self.postfix()?,
        };
        self.depth -= 1;
        Ok(expression)
    }

    fn postfix(&mut self) -> Result<Expression> {
        let mut expression = self.primary()?;
        while self.tokens <= MOST_TOKENS {
            expression = match self.accept(&[".", "->", "["]) {
                None => return Ok(expression),
                Some("[") => {
                    let index = self.binary(0)?;
                    self.expect("]")?;
                    Expression::Index(expression.into(), index.into())
                }
                Some(_) => Expression::Member(expression.into(), self.name("a member's name")?),
            };
        }
        Err(format!("an expression may have {MOST_TOKENS} tokens"))
    }

    fn name(&mut self, wanted: &str) -> Result<String> {
        if self.peek().starts_with(is_of_word) { Ok(self.take().to_owned()) } else { Err(self.unexpected(wanted)) }
    }

    fn primary(&mut self) -> Result<Expression> {
        if self.accept(&["("]).is_some() {
            let inner = self.binary(0)?;
            return self.expect(")").map(|()| inner);
        }
        if self.rest.starts_with(|first: char| first.is_ascii_digit()) {
            let token = self.take();
            return number(token).ok_or_else(|| format!("`{token}` is no number"));
        }
        self.name("a value").map(Expression::Name)
    }
}

pub fn parse(text: &str) -> Result<Expression> {
    let mut parser = Parser { rest: text.trim(), depth: 0, tokens: 0 };
    let expression = parser.binary(0)?;
    if parser.rest.is_empty() { Ok(expression) } else { Err(parser.unexpected("an operator")) }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn operators_bind_as_in_c() {
        let pairs = [
            ("a+b*c<<1==d&e||f", "((((a+(b*c))<<1)==d)&e)||f"),
            ("-p->x[2].y", "-(((p.x)[2]).y)"),
            ("a-b-c", "(a-b)-c"),
            ("0xe+1e-3", "14 + 0.001"),
        ];
        for (plain, bracketed) in pairs {
            assert_eq!(parse(plain).unwrap(), parse(bracketed).unwrap(), "{plain}");
        }
    }

    #[test]
    fn what_is_wrong_is_named() {
        let error = |text: &str| parse(text).unwrap_err();
        assert_eq!(error("a[1"), "the expression ends where `]` should be");
        assert_eq!(error("a ≠ b"), "expected an operator at `≠ b`");
        assert_eq!(error("12x"), "`12x` is no number");
        assert!(error(&"(".repeat(100_000)).contains("nest"));
        assert!(error(&"a+".repeat(100_000)).contains("tokens"));
    }
}
